"""deer-flow's memory storage on memcli: set `storage_class` to `memcli.deerflow.Storage`."""

import glob
import logging
import os
from functools import lru_cache
from importlib import import_module
from typing import Any

from memcli._disk import locate
from memcli._model.values.document import MIGRATION_ADVICE, empty_document
from memcli._model.values.errors import MemcliError, UnreadableError
from memcli._services.hosted import HostedMemory

__all__ = ["Storage"]

_DEFAULT_AGENT = "__default__"
_logger = logging.getLogger("memcli")


def _find_host() -> Any:
    failure = None
    for version in ("backends.deermem.deermem.core.storage", "storage"):  # 2.1, then 2.0.0
        try:
            return import_module(f"deerflow.agents.memory.{version}")
        except ImportError as error:
            failure = error
    raise ImportError(
        "memcli.deerflow needs deer-flow 2.0.0 or 2.1. Install memcli into the environment of "
        f"deer-flow's backend, which has the package deerflow-harness. ({failure})"
    ) from failure


_host = _find_host()


class Storage(_host.MemoryStorage):  # type: ignore[misc,name-defined]
    """`save` merges from the stamp that `load` gave out, so no concurrent change is lost."""

    def __init__(self, config: Any = None) -> None:
        self._config = config  # 2.0.0 passes none
        self._open = lru_cache(maxsize=256)(self._open_file)
        _logger.info("deer-flow's memory is stored through memcli")

    def load(self, agent_name: str | None = None, *, user_id: str | None = None) -> dict[str, Any]:
        try:
            return self._memory(agent_name, user_id).load()
        except UnreadableError as error:
            if corruption := getattr(_host, "MemoryStorageCorruption", None):
                raise corruption(str(error)) from error
            raise

    def reload(
        self, agent_name: str | None = None, *, user_id: str | None = None
    ) -> dict[str, Any]:
        return self.load(agent_name, user_id=user_id)

    def save(
        self,
        memory_data: dict[str, Any],
        agent_name: str | None = None,
        *,
        user_id: str | None = None,
        expected_revision: int | None = None,  # the stamp says the same, and is merged from
    ) -> bool:
        try:
            self._memory(agent_name, user_id).save(memory_data)
        except MemcliError as error:
            _logger.error("memory was not saved: %s", error)
            return False
        return True

    def clear_all(self, *, user_id: str | None = None) -> dict[str, Any]:
        """2.1: clear a user's memory, and that of each of their agents."""
        own = self._memory(None, user_id)
        agents = os.path.join(glob.escape(os.path.dirname(own.memory.path)), "agents", "*")
        for path in glob.glob(os.path.join(agents, locate.FILE_NAME)):
            self._open(path, None).save(empty_document())
        own.save(empty_document())
        return own.load()

    def clear_fact_metadata(
        self, *, agent_name: str, user_id: str | None = None, fact_ids: list[str] | None = None
    ) -> None:
        """2.1 ends the clear of one agent with this call. Its save alone looks like a delete."""
        if fact_ids is None:
            self._memory(agent_name, user_id).clear_facts()

    def _memory(self, agent: str | None, user: str | None) -> HostedMemory:
        agent = None if agent == _DEFAULT_AGENT else agent
        if self._config is None:
            return self._open(_path_in_2_0(agent, user), None)
        if user is None and getattr(self._config, "strict_user_scope", False):
            raise ValueError("strict_user_scope is set, so memory needs a user id.")
        usual = os.environ.get("DEERMEM_DATA_DIR") or "~/.deermem"
        home = locate.find_home(self._config.storage_path or usual)
        user_folder = os.path.dirname(_path(home, None, user))
        return self._open(_path(home, agent, user), user_folder)

    def _open_file(self, path: str, user_folder: str | None) -> HostedMemory:
        markdown = os.path.join(glob.escape(user_folder or ""), "agents", "*", "facts", "*", "*.md")
        if user_folder and any(glob.iglob(markdown)):
            cause = f"deer-flow 2.1 has moved its facts to Markdown files. {MIGRATION_ADVICE}"
            raise UnreadableError(cause, user_folder)
        return HostedMemory(path, actor="deer-flow")


def _path(home: str, agent: str | None, user: str | None) -> str:
    """No user means the place from before users, unless only the newer one exists."""
    newer = locate.memory_path(home, user, agent)
    older = locate.older_path(home, agent)
    return older if user is None and (os.path.exists(older) or not os.path.exists(newer)) else newer


def _path_in_2_0(agent: str | None, user: str | None) -> str:
    stock = getattr(_host, "FileMemoryStorage", None)
    if not hasattr(stock, "_get_memory_file_path"):
        return _path(locate.find_home(), agent, user)
    # deer-flow's own answer follows its `storage_path` setting and its idea of the home.
    path = str(_host.FileMemoryStorage()._get_memory_file_path(agent, user_id=user))
    home = path.removesuffix(locate.older_path(os.sep, agent)) if user is None else path
    return path if home == path else _path(home, agent, user)
