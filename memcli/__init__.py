"""Edit an AI agent's long-term memory with no lost write, and deletes that stay deleted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memcli._api.home import Home as Home
    from memcli._api.home_reads import FileInfo as FileInfo
    from memcli._api.memory import Memory as Memory
    from memcli._audit import Finding as Finding
    from memcli._audit.files import audit_data as audit_data
    from memcli._backup import Backup as Backup
    from memcli._core.errors import BusyError as BusyError
    from memcli._core.errors import ConflictError as ConflictError
    from memcli._core.errors import InvalidError as InvalidError
    from memcli._core.errors import MemcliError as MemcliError
    from memcli._core.errors import NotFoundError as NotFoundError
    from memcli._core.errors import Notice as Notice
    from memcli._core.errors import StorageError as StorageError
    from memcli._core.errors import UnreadableError as UnreadableError
    from memcli._core.errors import UnsyncedError as UnsyncedError
    from memcli._core.history.record import Return as Return
    from memcli._core.history.record import Skip as Skip
    from memcli._core.history.texts import Loss as Loss
    from memcli._core.reports import Diff as Diff
    from memcli._core.reports import FieldChange as FieldChange
    from memcli._core.reports import HoldInfo as HoldInfo
    from memcli._core.reports import LogEntry as LogEntry
    from memcli._core.reports import Status as Status
    from memcli._core.selectors import Selectors as Selectors
    from memcli._core.times import Duration as Duration
    from memcli._core.times import Moment as Moment
    from memcli._core.times import When as When
    from memcli._preview import Preview as Preview
    from memcli._preview import PreviewedFact as PreviewedFact
    from memcli._repair import Problem as Problem
    from memcli._repair.git_merge import git_merge as git_merge
    from memcli._store.request import WriteOptions as WriteOptions
    from memcli._store.results import Fact as Fact
    from memcli._store.results import Result as Result
    from memcli._trace import Trace as Trace

__version__ = "0.2.0"


# Each name is imported on first use, because start-up time is a feature.
_NAMES_BY_MODULE = {
    "_audit": "Finding",
    "_audit.files": "audit_data",
    "_repair": "Problem",
    "_core.history.texts": "Loss",
    "_core.history.record": "Return Skip",
    "_preview": "Preview PreviewedFact",
    "_core.reports": "Diff FieldChange HoldInfo LogEntry Status",
    "_trace": "Trace",
    "_core.errors": (
        "BusyError ConflictError InvalidError MemcliError NotFoundError Notice StorageError "
        "UnreadableError UnsyncedError"
    ),
    "_core.selectors": "Selectors",
    "_core.times": "Duration Moment When",
    "_repair.git_merge": "git_merge",
    "_api.home": "Home",
    "_api.home_reads": "FileInfo",
    "_backup": "Backup",
    "_api.memory": "Memory",
    "_store.results": "Fact Result",
    "_store.request": "WriteOptions",
}
__all__ = sorted(name for names in _NAMES_BY_MODULE.values() for name in names.split())

if not TYPE_CHECKING:  # or a type checker would take any misspelled name for one of these

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(f"memcli.{module}"), name))
        raise AttributeError(f"module 'memcli' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
