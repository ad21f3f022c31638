"""crewAI's `scope()` and `slice()`, kept to their scopes, and on their file after a restore.

To copy an agent or write a checkpoint, crewAI dumps only a view's own fields. It then binds the
restored view to whichever memory it finds, or to a new LanceDB one. So the dumped scopes carry a
label that names the memory, and a view with that label takes no other.
"""

import json
from typing import Any, Self
from weakref import WeakValueDictionary

from crewai.memory.memory_scope import MemoryScope, MemorySlice
from crewai.memory.utils import join_scope_paths

from memcli._core.facts import is_within

IMPORT_FIRST = "<import memcli.crewai before restoring this "  # how each of our labels begins
_LABEL = f"/{IMPORT_FIRST}view>"

_memories: WeakValueDictionary[str, Any] = WeakValueDictionary()  # by label, the newest


def offer(memory: Any) -> None:
    """Let restored views find this memory."""
    _memories[_label_of(memory)] = memory


def _label_of(memory: Any) -> str:
    return _LABEL + json.dumps([memory._backend.path, memory.root_scope, memory.read_only])


def _memory_for(label: str, offered: Any) -> Any:
    """A view's own memory. A new one would have another embedder, and send it the texts."""
    if hasattr(offered, "_backend") and _label_of(offered) == label:
        return offered
    if (memory := _memories.get(label)) is None:
        path, root_scope, _ = json.loads(label.removeprefix(_LABEL))
        root = f", root_scope={root_scope!r}" if root_scope else ""
        raise ValueError(
            f"this view is of the memory in {path}. Before you restore it, make that memory as "
            f"you did at first, and keep it: `memory = Memory(path={path!r}{root})`."
        )
    return memory


class Scope(MemoryScope):
    """Its field `root_path` ends in the label, and its attribute does not."""

    @classmethod
    def of(cls, memory: Any, root_path: str) -> Self:
        fields = {"memory": memory, "root_path": root_path + _label_of(memory)}
        return cls.model_validate(fields)

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        return value.partition(_LABEL)[0] if name == "root_path" else value

    def bind(self, memory: Any) -> Self:
        return super().bind(_memory_for(_label_in(self), memory))

    def subscope(self, path: str) -> MemoryScope:
        return Scope.of(self._require_memory(), super().subscope(path).root_path)


class Slice(MemorySlice):
    """The last of the `scopes` in its field is the label, which its attribute leaves out."""

    @classmethod
    def of(cls, memory: Any, scopes: list[str], **fields: Any) -> Self:
        fields |= {"memory": memory, "scopes": [*scopes, _label_of(memory)]}
        return cls.model_validate(fields)

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        return [it for it in value if not it.startswith(_LABEL)] if name == "scopes" else value

    def bind(self, memory: Any) -> Self:
        return super().bind(_memory_for(_label_in(self), memory))

    def recall(self, query: str, scope: str | None = None, *args: Any, **kwargs: Any) -> Any:
        """`scope` is one within the slice, or else a path below each of its scopes."""
        if scope and self._has(scope):
            scopes = [scope]
        else:
            scopes = [join_scope_paths(own, scope) for own in self.scopes]
        fields = {"memory": self._memory, "scopes": scopes, "categories": self.categories}
        return MemorySlice.model_validate(fields).recall(query, None, *args, **kwargs)

    def remember(self, content: str, scope: str, *args: Any, **kwargs: Any) -> Any:
        if not (self.read_only or self._has(scope)):
            raise ValueError(f"{scope} is outside this slice. Give one within {self.scopes}.")
        return super().remember(content, scope, *args, **kwargs)

    def _has(self, scope: str) -> bool:
        return any(is_within(scope, own) for own in self.scopes)


def _label_in(view: MemoryScope | MemorySlice) -> str:
    fields = vars(view)
    for path in fields["scopes"] if isinstance(view, MemorySlice) else [fields["root_path"]]:
        if _LABEL in path:
            return _LABEL + str(path.partition(_LABEL)[2])
    return ""


def rebuild_views() -> None:
    """From now on, one of crewAI's views that has a label becomes the adapter's."""
    _rebuild_as(MemoryScope, Scope)
    _rebuild_as(MemorySlice, Slice)


def _rebuild_as(stock: Any, adapter: type) -> None:
    original = stock.model_post_init

    def model_post_init(self: Any, context: Any, /) -> None:
        original(self, context)
        if type(self) is stock and (label := _label_in(self)):
            object.__setattr__(self, "__class__", adapter)
            self._memory = _memories.get(label)

    stock.model_post_init = model_post_init
