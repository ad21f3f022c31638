"""The installed deer-flow, run with its own settings, a fake model and a temporary home."""

import json
import os
import uuid
from collections.abc import Callable
from importlib import import_module
from types import SimpleNamespace
from typing import Any, Self

from memcli._api.memory import Memory
from memcli._core.document import Document
from memcli._core.summaries.sections import place_of_section, summaries_of
from memcli._hosts import callers
from memcli._hosts.callers import PACKAGE
from memcli.deerflow import _host
from memcli.deerflow._extension import listed_by_hand

# These lead out of the temporary home, or to a service.
_LEFT_OUT = (
    *("storage_path", "retrieval_index_path"),
    *("model", "model_name", "prescreen", "signal_classification"),
)
# With `tiktoken`, deer-flow would download its table.
_FIXED = {"token_counting": "char", "debounce_seconds": 300}
_LABELS = {"scope": "user", "durability": "durable", "authority": "descriptive"}
_NAMES_IN_2_0 = {
    "get_memory": "get_memory_data",
    "create_fact": callers.CREATE,
    "update_fact": callers.UPDATE,
    "delete_fact": callers.DELETE,
    "clear_memory": callers.CLEAR,
    "import_memory": callers.IMPORT,
}
_SANDBOX = {"use": "deerflow.sandbox.local:LocalSandboxProvider"}


class Broken(Exception):
    """A promise that does not hold."""


class Trial:
    """Does what deer-flow's gateway, its agent and its model would do, for one user at a time."""

    manager: Any = None  # 2.0.0 has none
    storage: Any

    def __init__(self, folder: str) -> None:
        configs = import_module("deerflow.config.app_config")
        real = configs.get_app_config()
        self.middlewares = listed_by_hand(real)
        self.displaced = _displaced_middlewares(real) if self.middlewares else []
        plugins = getattr(real, "plugins", None) or ()
        self.plugins = [it for it in plugins if it.enabled and it.use.startswith("memcli.")]
        self.home, self.config = os.path.join(folder, "home"), os.path.join(folder, "config.yaml")
        self._write_config(real)
        os.environ.update(DEER_FLOW_HOME=self.home, DEER_FLOW_CONFIG_PATH=self.config)
        configs.reload_app_config()
        self.user, self.prompts = "", list[str]()
        self._answer: dict[str, Any] = {}
        self._meanwhile: Callable[[], object] = lambda: None
        self.is_model_down = False
        self.restart()
        used = type(self.manager if self.has_manager else self.storage)
        self.adapter = f"{used.__module__}.{used.__name__}"
        if used.__module__ != "memcli.deerflow":
            raise Broken(_advice_without_adapter(type(self.manager or self.storage)))
        self.storage.load(user_id="check")  # on 2.0.0, `Storage` refuses an unknown host only now

    def restart(self) -> None:
        """Make deer-flow's memory anew, as a new process would."""
        if _host.IS_2_1:
            managers: Any = import_module(f"{PACKAGE}manager")
            managers._host_default_llm = lambda: self
            managers._collect_host_hooks = _without_tracing(managers._collect_host_hooks)
            managers.reset_memory_manager()
            self.manager = managers.get_memory_manager()
            self.storage = getattr(self.manager, "_storage", None)
        else:
            import_module(f"{PACKAGE}updater").MemoryUpdater._get_model = lambda _: self
            import_module(f"{PACKAGE}queue").reset_memory_queue()
            _host.storage._storage_instance = None
            self.storage = _host.storage.get_memory_storage()

    @property
    def has_manager(self) -> bool:
        return type(self.manager).__module__ == "memcli.deerflow"

    def as_user(self, user: str) -> Self:
        self.flush()  # so that nothing of the last user's is left in the queue
        self.user = user
        vars(import_module("deerflow.runtime.user_context"))["DEFAULT_USER_ID"] = user
        return self

    @property
    def memory(self) -> Memory:
        """The same memory, as the `memcli` command finds it."""
        return Memory.locate(self.user, home=self.home, on_warning=lambda notice: None)

    @property
    def runtime(self) -> Any:
        """What LangGraph hands to a middleware or a tool."""
        return SimpleNamespace(context={"user_id": self.user, "thread_id": "thread"})

    def call(self, name: str, *arguments: Any) -> Any:
        """Make one of a person's calls, by the name that 2.1's manager has for it."""
        if self.manager:
            return getattr(self.manager, name)(*arguments, user_id=self.user)
        updater = import_module(f"{PACKAGE}updater")
        return getattr(updater, _NAMES_IN_2_0[name])(*arguments, user_id=self.user)

    def served(self) -> Document:
        document: Document = self.call("get_memory")
        return document

    def texts(self) -> list[str]:
        return sorted(fact["content"] for fact in self.served()["facts"])

    def create(self, text: str) -> str:
        self.call("create_fact", text, "knowledge", 1.0)
        return str(next(fact["id"] for fact in self.served()["facts"] if fact["content"] == text))

    def prompt(self) -> str:
        """The memory that a new thread begins with."""
        block = import_module("deerflow.agents.lead_agent.prompt")._get_memory_context()
        return str(block).strip().removeprefix("<memory>").removesuffix("</memory>").strip()

    def invoke(self, prompt: Any, config: Any = None) -> Any:
        """The fake model."""
        self.prompts.append(str(prompt))
        meanwhile, self._meanwhile = self._meanwhile, lambda: None
        meanwhile()
        if self.is_model_down:
            raise TimeoutError
        return SimpleNamespace(content=json.dumps(self._answer))

    def chat(
        self,
        messages: list[Any],
        facts: tuple[str, ...] = (),
        summary: str = "",
        removing: str = "",
        meanwhile: Callable[[], object] = lambda: None,
    ) -> str:
        """Have a conversation extracted, and return the model's prompt.

        The model finds these `facts`, writes this `summary` into each one that deer-flow has, and
        removes one id. `meanwhile` runs during its call.
        """
        self.will_answer(facts, summary, removing)
        self._meanwhile = meanwhile
        self.enqueue(messages)
        if not (prompts := self.flush()):
            raise Broken("deer-flow did not ask its model")
        return prompts[-1]

    def will_answer(
        self, facts: tuple[str, ...] = (), summary: str = "", removing: str = ""
    ) -> None:
        found = [{"content": it, "category": "context", "confidence": 1, **_LABELS} for it in facts]
        removal = {"id": removing, "scope": "user", "reason": "x"} if _host.IS_2_1 else removing
        self._answer = {"user": {}, "history": {}, "newFacts": found}
        self._answer["factsToRemove"] = [removal] if removing else []
        if summary:
            for section in sections_of_host():
                group, key = place_of_section(section)
                self._answer[group][key] = {"summary": summary, "shouldUpdate": True, **_LABELS}

    def enqueue(self, messages: list[Any]) -> None:
        """End a turn, as the agent does."""
        ending = import_module("deerflow.agents.middlewares.memory_middleware")
        ending.MemoryMiddleware().after_agent({"messages": messages}, self.runtime)

    def flush(self) -> list[str]:
        """Let the debounce run out, and return the prompts that the model gets."""
        self.prompts = []
        if self.manager:
            self.manager.shutdown_flush(60)
        else:
            import_module(f"{PACKAGE}queue").get_memory_queue().flush()
        return self.prompts

    def _write_config(self, real: Any) -> None:
        def tamed(settings: dict[str, Any]) -> dict[str, Any]:
            return {key: value for key, value in settings.items() if key not in _LEFT_OUT}

        memory = tamed(real.memory.model_dump(mode="json", exclude_unset=True))
        if _host.IS_2_1:
            manager = real.memory.manager_class
            if not (manager.startswith("memcli.") or manager.lower().endswith("deermem")):
                raise Broken(_advice_without_adapter(manager))  # to start it may call a service
            backend = tamed(memory.get("backend_config") or {}) | _FIXED
            if backend.get("retrieval_adapter"):
                backend["retrieval_adapter"] = "fts5"
            memory["backend_config"] = backend
        else:
            memory |= _FIXED
        memory |= {"enabled": True, "injection_enabled": True}
        config: dict[str, Any] = {"models": [], "sandbox": _SANDBOX, "memory": memory}
        config["extensions"] = {"middlewares": self.middlewares}
        config["config_version"] = getattr(real, "config_version", 0)
        with open(self.config, "w") as file:
            json.dump(config, file)


def sections_of_host() -> list[str]:
    return list(summaries_of(_host.storage.create_empty_memory()))


def turn(said: str) -> list[Any]:
    messages = import_module("langchain_core.messages")
    question = messages.HumanMessage(said, id=str(uuid.uuid4()))
    return [question, messages.AIMessage("I will keep that in mind.", id=str(uuid.uuid4()))]


def _displaced_middlewares(real: Any) -> list[str]:
    """A list in config.yaml takes the place of the one in extensions_config.json."""
    in_json = import_module("deerflow.config.extensions_config").ExtensionsConfig.from_file()
    is_only_refresh = listed_by_hand(real) == list(real.extensions.middlewares)
    hidden = [name for name in in_json.middlewares if name not in real.extensions.middlewares]
    return hidden if is_only_refresh else []


def _without_tracing(collect: Callable[[], dict[str, Any]]) -> Callable[[], dict[str, Any]]:
    return lambda: {**collect(), "callbacks": None, "extraction_callback": None}


def _advice_without_adapter(used: type | str) -> str:
    name = used if isinstance(used, str) else f"{used.__module__}.{used.__name__}"
    setting = "manager_class: memcli.deerflow.Manager"
    setting = setting if _host.IS_2_1 else "storage_class: memcli.deerflow.Storage"
    return f"deer-flow uses {name}, not memcli. Put `{setting}` under `memory` in config.yaml."
