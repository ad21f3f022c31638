"""`python -m memcli.deerflow`: exit 0 only if deer-flow, as it is configured, writes by memcli."""

import sys
from importlib import import_module

from memcli.deerflow import _host


def _class_in_use() -> type:
    import_module("deerflow.config").get_app_config()
    if not _host.IS_2_1:
        return type(_host.storage.get_memory_storage())
    manager = import_module("deerflow.agents.memory").get_memory_manager()
    storage = type(getattr(manager, "_storage", None))
    return storage if storage.__module__ == "memcli.deerflow" else type(manager)


used = _class_in_use()
name = f"{used.__module__}.{used.__name__}"
if used.__module__ != "memcli.deerflow":
    setting = "manager_class: memcli.deerflow.Manager"
    setting = setting if _host.IS_2_1 else "storage_class: memcli.deerflow.Storage"
    sys.exit(f"deer-flow uses {name}, not memcli. Put `{setting}` under `memory` in config.yaml.")
print(f"deer-flow uses {name}")
