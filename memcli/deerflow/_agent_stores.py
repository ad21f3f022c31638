"""2.1's stores of custom agents, wrapped so that `Manager` learns when a user deletes one."""

from functools import cache, wraps
from importlib import import_module
from typing import Any

from memcli._hosts.requirements import AGENT_STORES


@cache
def wrap_agent_stores() -> None:
    for module, name in AGENT_STORES.items():
        store_class = getattr(import_module(module), name)
        store_class.delete = _with_its_memory(store_class.delete)


def _with_its_memory(stock: Any) -> Any:
    @wraps(stock)
    def delete(self: Any, name: str, *, user_id: str | None = None, **given: Any) -> Any:
        outcome = stock(self, name, user_id=user_id, **given)
        manager = import_module("deerflow.agents.memory").get_memory_manager()
        storage: Any = getattr(manager, "_storage", None)
        if outcome == "deleted" and hasattr(storage, "agent_deleted"):  # if `Manager` is in use
            user = user_id or import_module("deerflow.runtime.user_context").get_effective_user_id()
            folder = import_module("deerflow.config.paths").get_paths().user_agent_dir(user, name)
            storage.agent_deleted(name.lower(), user, str(folder))
        return outcome

    return delete
