"""`Manager`: deer-flow's own memory, with a storage, an updater and a queue that use memcli."""

import os
from contextlib import suppress
from typing import Any

from memcli._disk import index_place
from memcli._disk.detect import JSON_MARKER
from memcli._disk.folder.presence import Presence
from memcli._hosts import requirements
from memcli.deerflow import _host
from memcli.deerflow._agent_stores import wrap_agent_stores
from memcli.deerflow._folder import FolderStorage
from memcli.deerflow._updater import Queue, Updater

_DeerMem: Any = _host.deermem("deer_mem").DeerMem
# 2.2's `markdown` storage writes the same files, and only reads damaged ones differently.
_STOCK_STORAGES = ("storage.FileMemoryStorage", "markdown_storage.MarkdownMemoryStorage")


class Manager(_DeerMem):  # type: ignore[misc]
    """Set `memory.manager_class` to this. Every setting of the stock manager works as before."""

    __module__ = "memcli.deerflow"

    def model_post_init(self, context: Any) -> None:
        _host.require("Manager", requirements.MANAGER)
        super().model_post_init(context)
        _host.require_attributes(self, requirements.OF_THE_STOCK_MANAGER)
        config = self._config
        stock: Any = self._storage
        name = f"{type(stock).__module__}.{type(stock).__name__}"
        if name.removeprefix(f"{requirements.CORE}.") not in _STOCK_STORAGES:
            raise ValueError(
                f"memcli.deerflow.Manager keeps deer-flow's own folder, so it cannot use the "
                f"storage {config.storage_class}. Remove `storage_class` from config.yaml."
            )

        self._storage: Any = FolderStorage(config, stock._retrieval)
        options = {"prompts_dir": config.prompts_dir, "callbacks": self.callbacks}
        self._updater: Any = Updater(config, self._storage, self._llm, **options)
        self._queue: Any = Queue(config, self._updater, self._storage)
        self._storage.queue_rewrite = self._queue.add_rewrite
        wrap_agent_stores()
        if config.storage_path:
            index_place.note_setting(config.storage_path, _host.index_setting(config))
            self._storage.presence = Presence(index_place.index_in(config.storage_path))
        with suppress(OSError):
            os.remove(os.path.join(config.storage_path, JSON_MARKER))
        _host.logger.info("deer-flow's memory is stored through memcli")
