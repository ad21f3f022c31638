"""Edit an AI agent's long-term memory with no lost write, and deletes that stay deleted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from memcli._model.history.timeline import Return, Skip
from memcli._model.queries.reports import Diff, FieldChange, HoldInfo, LogEntry, Status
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
from memcli._services.memory import Memory
from memcli._services.results import Fact, Result
from memcli._store.request import WriteOptions

if TYPE_CHECKING:
    from memcli._model.audit.finding import Finding
    from memcli._model.damage.problems import Problem
    from memcli._model.prompt.report import Preview, PreviewedFact
    from memcli._model.queries.traces import Trace
    from memcli._services.git_merge import git_merge
    from memcli._services.home import FileInfo, Home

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

# Imported on first use, so that a command which needs none of them starts no slower.
_LAZY = {
    "FileInfo": "_services.home",
    "Finding": "_model.audit.finding",
    "Home": "_services.home",
    "Preview": "_model.prompt.report",
    "PreviewedFact": "_model.prompt.report",
    "Problem": "_model.damage.problems",
    "Trace": "_model.queries.traces",
    "git_merge": "_services.git_merge",
}

if not TYPE_CHECKING:  # or a type checker would take any misspelled name for one of these

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'memcli' has no attribute {name!r}")
        return getattr(import_module(f"memcli.{_LAZY[name]}"), name)
