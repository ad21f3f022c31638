"""Has deer-flow load the adapter when it builds an agent, if its config names the adapter.

Left alone, 2.0.0 loads its storage at first use, and 2.1 loads extensions only in the gateway. An
old thread would then go on with a memory that a person has corrected. Neither has a setting for it.

`memcli.pth` runs this when Python starts. It is installed as `_memcli_hook`, outside the package,
so that a program that builds no agent imports nothing of memcli.
"""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_LEAD_AGENT = "deerflow.agents.lead_agent.agent"
_Builder = Callable[..., list[object]]


def install() -> None:
    # In a virtual environment, Python reads a .pth file twice.
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _LEAD_AGENT:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        names = vars(module)
        # A deer-flow without it starts as usual, and `python -m memcli.deerflow` reports that.
        if "build_middlewares" in names:
            names["build_middlewares"] = _with_adapter(names["build_middlewares"])


def _with_adapter(stock: _Builder) -> _Builder:
    @wraps(stock)
    def build_middlewares(*arguments: object, **given: object) -> list[object]:
        middlewares = stock(*arguments, **given)
        if _config_names_the_adapter():
            import_module("memcli.deerflow._extension").attach_to(middlewares)
        return middlewares

    return build_middlewares


def _config_names_the_adapter() -> bool:
    config = import_module("deerflow.config.memory_config").get_memory_config()
    chosen = getattr(config, "manager_class", None) or getattr(config, "storage_class", "")
    return str(chosen).startswith("memcli.")
