"""How an agent comes to refresh its open threads. No other middleware is displaced.

The gateway of 2.1 loads memcli as an extension. `_startup` calls `attach_to` in every process, and
that adds the middleware only where the extension has not.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from memcli.deerflow import _host
from memcli.deerflow._databases import note_the_database


def install(registry: Any, config: Mapping[str, Any]) -> None:
    """The extension's entry point. deer-flow passes its `registry`, and a `config` of no use."""
    registry.middlewares(_Middlewares())


def attach_to(middlewares: list[Any]) -> None:
    """Have the agent that is being built from these refresh its threads."""
    if not _host.IS_2_1:
        note_the_database()
        _host.storage.get_memory_storage()  # `Storage` wraps the middleware that brings the memory
        return
    names = names_of(middlewares)
    if "Refresh" not in names:
        place = names.index("DynamicContextMiddleware") + 1
        middlewares.insert(place, import_module("memcli.deerflow").Refresh())


def names_of(middlewares: list[Any]) -> list[str]:
    """deer-flow puts an extension's middleware inside one of its own."""
    return [type(getattr(middleware, "inner", middleware)).__name__ for middleware in middlewares]


def listed_by_hand(app_config: Any) -> list[str]:
    """The names under `extensions.middlewares` that are memcli's."""
    named = getattr(app_config.extensions, "middlewares", None) or ()
    return [name for name in named if str(name).startswith("memcli.")]


class _Middlewares:
    """deer-flow asks this for each agent that it builds."""

    def contribute_middlewares(self, store: Any, context: Any) -> list[Any]:
        app_config = import_module("deerflow.config.app_config").get_app_config()
        if not app_config.memory.manager_class.startswith("memcli.") or listed_by_hand(app_config):
            return []
        refresh = import_module("memcli.deerflow").Refresh()  # which checks the host first
        api = import_module("deerflow_extension_api")
        # Of the places on offer, this one comes after the middleware that brings the memory.
        return [api.MiddlewarePlacement(refresh, api.Placement.TOOL_RAW, api.AgentScope.LEAD)]
