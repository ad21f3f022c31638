"""`Manager`: deer-flow 2.1's own memory, with a storage, an updater and a queue that use memcli."""

import os
from contextlib import suppress
from typing import Any

from memcli._disk.detect import JSON_MARKER
from memcli.deerflow import _host
from memcli.deerflow._folder import FolderStorage
from memcli.deerflow._updater import Queue, Updater

_DeerMem: Any = _host.deermem("deer_mem").DeerMem


class Manager(_DeerMem):  # type: ignore[misc]
    """Set `memory.manager_class` to this. Every setting of the stock manager works as before."""

    __module__ = "memcli.deerflow"

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        config = self._config
        stock: Any = self._storage
        if type(stock) is not _host.storage.FileMemoryStorage:
            raise ValueError(
                f"memcli.deerflow.Manager keeps deer-flow's own folder, so it cannot use the "
                f"storage {config.storage_class}. Remove `storage_class` from config.yaml."
            )
        self._storage: Any = FolderStorage(config, stock._retrieval)
        options = {"prompts_dir": config.prompts_dir, "callbacks": self.callbacks}
        self._updater = Updater(config, self._storage, self._llm, **options)
        self._queue = Queue(config, self._updater)
        with suppress(OSError):
            os.remove(os.path.join(config.storage_path, JSON_MARKER))  # which `Storage` left
        _host.logger.info("deer-flow's memory is stored through memcli")
