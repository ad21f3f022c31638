"""Edit an AI agent's long-term memory with no lost write, and deletes that stay deleted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memcli._api.home import FileInfo, Home
    from memcli._api.memory import Memory
    from memcli._audit.finding import Finding
    from memcli._core.errors import (
        BusyError,
        ConflictError,
        InvalidError,
        MemcliError,
        NotFoundError,
        Notice,
        StorageError,
        UnreadableError,
        UnsyncedError,
    )
    from memcli._core.history.timeline import Return, Skip
    from memcli._core.reports import Diff, FieldChange, HoldInfo, LogEntry, Status
    from memcli._core.selectors import Selectors
    from memcli._core.times import Duration, Moment, When
    from memcli._preview.report import Preview, PreviewedFact
    from memcli._repair.git_merge import git_merge
    from memcli._repair.problems import Problem
    from memcli._store.request import WriteOptions
    from memcli._store.results import Fact, Result
    from memcli._trace.matching import Trace

__version__ = "0.2.0"

__all__ = [
    "BusyError",
    "ConflictError",
    "Diff",
    "Duration",
    "Fact",
    "FieldChange",
    "FileInfo",
    "Finding",
    "HoldInfo",
    "Home",
    "InvalidError",
    "LogEntry",
    "MemcliError",
    "Memory",
    "Moment",
    "NotFoundError",
    "Notice",
    "Preview",
    "PreviewedFact",
    "Problem",
    "Result",
    "Return",
    "Selectors",
    "Skip",
    "Status",
    "StorageError",
    "Trace",
    "UnreadableError",
    "UnsyncedError",
    "When",
    "WriteOptions",
    "git_merge",
]

# Each name is imported on first use, because start-up time is a feature.
_HOMES = {
    "_audit.finding": "Finding",
    "_repair.problems": "Problem",
    "_core.history.timeline": "Return Skip",
    "_preview.report": "Preview PreviewedFact",
    "_core.reports": "Diff FieldChange HoldInfo LogEntry Status",
    "_trace.matching": "Trace",
    "_core.errors": (
        "BusyError ConflictError InvalidError MemcliError NotFoundError Notice StorageError "
        "UnreadableError UnsyncedError"
    ),
    "_core.selectors": "Selectors",
    "_core.times": "Duration Moment When",
    "_repair.git_merge": "git_merge",
    "_api.home": "FileInfo Home",
    "_api.memory": "Memory",
    "_store.results": "Fact Result",
    "_store.request": "WriteOptions",
}

if not TYPE_CHECKING:  # or a type checker would take any misspelled name for one of these

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(f"memcli.{module}"), name))
        raise AttributeError(f"module 'memcli' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
