"""The deer-flow that is installed, and which of its calls is under way."""

import logging
import os
import pkgutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from memcli._core.errors import BusyError, InvalidError, MemcliError, SecretError, UnreadableError
from memcli._core.history.skips import explain_skip
from memcli._core.summaries.sections import summaries_of
from memcli._hosts import forms, requirements
from memcli._hosts.callers import PACKAGE, Call, call_from, module_of, stack
from memcli._hosts.note import NO_CONVERSATION
from memcli._store.outcome import Outcome

DEFAULT_AGENT = "__default__"
logger = logging.getLogger("memcli")

_DEERMEM = "backends.deermem."


def _storage_module() -> Any:
    failure = None
    for version in (f"{_DEERMEM}deermem.core.storage", "storage"):  # 2.1 and later, then 2.0.0
        try:
            return import_module(PACKAGE + version)
        except ImportError as error:
            failure = error
    raise ImportError(
        "memcli.deerflow needs deer-flow 2.0.0 to 2.2. Install memcli into the environment of "
        f"deer-flow's backend, which has the package deerflow-harness. ({failure})"
    ) from failure


storage = _storage_module()
IS_2_1 = _DEERMEM in storage.__name__  # or later


def deermem(module: str) -> Any:
    """A module of 2.1's own memory backend."""
    return import_module(PACKAGE + _DEERMEM + module)


def require(adapter: str, needs: requirements.Needs) -> None:
    """Refuse a deer-flow that differs from what the `adapter` relies on."""
    if adapter == "Storage" and IS_2_1:
        raise ImportError(
            "memcli.deerflow.Storage is for deer-flow 2.0.0, and cannot keep a delete private on "
            "this one. In config.yaml, remove `storage_class`, and set `memory.manager_class` to "
            "memcli.deerflow.Manager. memcli's changelog has the steps for custom agents."
        )
    if adapter != "Storage" and not IS_2_1:
        raise ImportError(
            f"memcli.deerflow.{adapter} needs deer-flow 2.1 or later. On 2.0.0, use only "
            "memcli.deerflow.Storage, as `memory.storage_class`."
        )
    if adapter == "Storage" and has_only_the_interface():
        return
    _refuse(adapter, list(requirements.unmet(needs, import_module)))


def require_attributes(manager: Any, names: Iterable[str]) -> None:
    missing = [name for name in names if any(requirements.differences(manager, name))]
    _refuse("Manager", [f"DeerMem.{name} is missing" for name in missing])


def _refuse(adapter: str, unmet: list[str]) -> None:
    if unmet:
        raise ImportError(
            f"memcli.deerflow.{adapter} cannot keep its promises on this deer-flow: "
            f"{'; '.join(unmet)}. Upgrade memcli, or take the adapter out of config.yaml."
        )


def has_only_the_interface() -> bool:
    """Whether the storage module stands alone, so that no caller of deer-flow's can be mistaken."""
    package = sys.modules.get(storage.__name__.rpartition(".")[0])
    return len(list(pkgutil.iter_modules(getattr(package, "__path__", [])))) <= 1


def form(agent: str, user: str | None) -> forms.Form:
    """The form in which this 2.1 or later loads a memory. Its own code shows what it does."""
    blank: dict[str, Any] = getattr(storage, "create_empty_memory", dict)()
    probe = {"category": "medical"}
    if normalize := getattr(storage, "_normalize_category", None):
        normalize(probe)
    keeps_categories = hasattr(storage, "_normalize_fact") and probe["category"] == "medical"
    return forms.of_2_1(agent, user, keeps_categories, tuple(summaries_of(blank)))


def index_setting(config: Any) -> str:
    return os.fspath(getattr(config, "retrieval_index_path", None) or "")


def current_call() -> Call:
    names = ((module_of(frame), frame.f_code.co_name) for frame in stack())
    # LangChain sets this for whatever runs within an agent, in other threads too.
    langchain = sys.modules.get("langchain_core.runnables.config")
    runs = getattr(langchain, "var_child_runnable_config", None)
    return call_from(names, in_agent_run=bool(runs and runs.get()))


def no_conversation() -> list[Any]:
    """The messages of an update that only rewrites the summaries."""
    # A new id each time, or deer-flow would take it for one that it has read.
    name = os.urandom(8).hex()
    return [import_module("langchain_core.messages").HumanMessage(NO_CONVERSATION, id=name)]


def refuse_a_model() -> None:
    """A clear or an import would get past every pin."""
    if current_call().by_model:
        raise ValueError("only a person may clear or import a memory")


def tell_model(outcome: Outcome) -> None:
    """Raise if all was skipped: deer-flow's tools show a ValueError's message to the model."""
    if outcome.change.skipped and not outcome.changed:
        raise ValueError("; ".join(map(explain_skip, outcome.change.skipped)))


def refusal_of_a_secret() -> Exception:
    """To a ValueError, the gateway would answer that the text is empty."""
    message = "This has a password or a key in it, which memory does not keep. Leave that out."
    if "app.gateway.app" in sys.modules:
        answer: Exception = import_module("fastapi").HTTPException(400, message)
        return answer
    return ValueError(message)


@contextmanager
def errors() -> Iterator[None]:
    """Fail as the stock storage does, since that is what the gateway has answers for."""
    try:
        yield
    except UnreadableError as error:
        raise getattr(storage, "MemoryStorageCorruption", OSError)(str(error)) from error
    except SecretError as error:
        raise refusal_of_a_secret() from error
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
