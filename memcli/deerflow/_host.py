"""The deer-flow that is installed, and which of its calls is under way."""

import inspect
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from memcli._core.errors import BusyError, InvalidError, MemcliError, UnreadableError
from memcli._core.history.skips import explain_skip
from memcli._store.outcome import Outcome

DEFAULT_AGENT = "__default__"
logger = logging.getLogger("memcli")

_PACKAGE = "deerflow.agents.memory."
_DEERMEM = "backends.deermem."

CREATE, UPDATE, DELETE = "create_memory_fact", "update_memory_fact", "delete_memory_fact"
CLEAR, IMPORT, EXTRACT = "clear_memory_data", "import_memory_data", "_finalize_update"
PROMPT = "get_context"


def _storage_module() -> Any:
    failure = None
    for version in (f"{_DEERMEM}deermem.core.storage", "storage"):  # 2.1, then 2.0.0
        try:
            return import_module(_PACKAGE + version)
        except ImportError as error:
            failure = error
    raise ImportError(
        "memcli.deerflow needs deer-flow 2.0.0 or 2.1. Install memcli into the environment of "
        f"deer-flow's backend, which has the package deerflow-harness. ({failure})"
    ) from failure


storage = _storage_module()
IS_2_1 = _DEERMEM in storage.__name__


def deermem(module: str) -> Any:
    """A module of 2.1's own memory backend."""
    if not IS_2_1:
        raise ImportError(
            "memcli.deerflow.Manager needs deer-flow 2.1. On 2.0.0, set `memory.storage_class` "
            "to memcli.deerflow.Storage."
        )
    return import_module(_PACKAGE + _DEERMEM + module)


class Call(NamedTuple):
    """Why deer-flow loads or saves."""

    function: str | None  # one of the names above. None: some other program is calling
    by_model: bool  # through the model's tools, and not for a person


def current_call() -> Call:
    """deer-flow passes no reason down, and its tools share their methods with its gateway.

    Both versions do name their functions alike, so the stack tells what the arguments cannot.
    """
    function, frame = None, inspect.currentframe()
    while frame:
        module, name = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        if module == f"{_PACKAGE}tools":
            return Call(function, by_model=True)
        is_known = name in (CREATE, UPDATE, DELETE, CLEAR, IMPORT, EXTRACT, PROMPT)
        if function is None and is_known and module.startswith(_PACKAGE):
            function = name
        frame = frame.f_back
    return Call(function, by_model=False)


def tell_model(outcome: Outcome) -> None:
    """Raise if all was skipped: deer-flow's tools show a ValueError's message to the model."""
    if outcome.change.skipped and not outcome.changed:
        raise ValueError("; ".join(map(explain_skip, outcome.change.skipped)))


@contextmanager
def errors() -> Iterator[None]:
    """Fail as the stock storage does, since that is what the gateway has answers for."""
    try:
        yield
    except UnreadableError as error:
        raise getattr(storage, "MemoryStorageCorruption", OSError)(str(error)) from error
    except InvalidError as error:
        raise ValueError(str(error)) from error
    except BusyError as error:
        raise TimeoutError(str(error)) from error
    except MemcliError as error:
        raise OSError(str(error)) from error


def lock(manifest: Path, config: Any) -> Any:
    """2.1's own way to take a user's lock."""
    path = manifest.with_name(".memory.lock")
    return storage._process_file_lock(path, config.file_lock_timeout_seconds)
