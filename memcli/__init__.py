"""Edit an AI agent's long-term memory with no lost write, and deletes that stay deleted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memcli._model.audit.finding import Finding
    from memcli._model.damage.problems import Problem
    from memcli._model.history.timeline import Return, Skip
    from memcli._model.prompt.report import Preview, PreviewedFact
    from memcli._model.queries.reports import Diff, FieldChange, HoldInfo, LogEntry, Status
    from memcli._model.queries.traces import Trace
    from memcli._model.values.errors import (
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
    from memcli._model.values.selectors import Selectors
    from memcli._model.values.times import Duration, Moment, When
    from memcli._services.git_merge import git_merge
    from memcli._services.home import FileInfo, Home
    from memcli._services.memory import Memory
    from memcli._services.results import Fact, Result
    from memcli._store.request import WriteOptions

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
    "_model.audit.finding": "Finding",
    "_model.damage.problems": "Problem",
    "_model.history.timeline": "Return Skip",
    "_model.prompt.report": "Preview PreviewedFact",
    "_model.queries.reports": "Diff FieldChange HoldInfo LogEntry Status",
    "_model.queries.traces": "Trace",
    "_model.values.errors": (
        "BusyError ConflictError InvalidError MemcliError NotFoundError Notice StorageError "
        "UnreadableError UnsyncedError"
    ),
    "_model.values.selectors": "Selectors",
    "_model.values.times": "Duration Moment When",
    "_services.git_merge": "git_merge",
    "_services.home": "FileInfo Home",
    "_services.memory": "Memory",
    "_services.results": "Fact Result",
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
