"""deer-flow's memory on memcli: `Manager` for 2.1's own folder, and `Storage` for JSON files."""

from typing import TYPE_CHECKING, Any

from memcli.deerflow._storage import Storage

if TYPE_CHECKING:
    from memcli.deerflow._manager import Manager

__all__ = ["Manager", "Storage"]


def __getattr__(name: str) -> Any:
    if name != "Manager":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from memcli.deerflow._manager import Manager  # which only 2.1 can import

    return Manager
