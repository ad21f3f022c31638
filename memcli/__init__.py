"""Edit an AI agent's long-term memory file with no lost write, and deletes that stay deleted."""

from memcli._model.values.errors import (
    BusyError,
    ConflictError,
    InvalidError,
    MemcliError,
    NotFoundError,
    Notice,
    StorageError,
    UnreadableError,
)
from memcli._services.memory import Memory
from memcli._services.results import Fact, Result

__version__ = "0.1.0"

__all__ = [
    "BusyError",
    "ConflictError",
    "Fact",
    "InvalidError",
    "MemcliError",
    "Memory",
    "NotFoundError",
    "Notice",
    "Result",
    "StorageError",
    "UnreadableError",
]
