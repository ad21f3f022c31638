"""Leaving word of where this process keeps conversations, so that `trace` can search them."""

from importlib import import_module

from memcli._core.errors import MemcliError
from memcli._disk import noted_databases
from memcli.deerflow import _host


def note_the_database() -> None:
    config = import_module("deerflow.config.app_config").get_app_config()
    if config.database.backend != "sqlite":
        return
    home = import_module("deerflow.config.paths").get_paths().base_dir
    memories = home / (getattr(config.memory, "backend_config", {}).get("storage_path") or "")
    for folder in {home, memories}:
        try:
            noted_databases.note(str(folder), config.database.sqlite_path)
        except (OSError, MemcliError) as error:
            _host.logger.error("a search may miss %s: %s", config.database.sqlite_path, error)
