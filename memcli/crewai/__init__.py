"""crewAI's `Memory` on a memcli file: `Memory(path="memory.json")`."""

from concurrent.futures import Future
from pathlib import Path
from typing import Any

try:
    from crewai.memory.types import MemoryRecord, embed_texts
    from crewai.memory.unified_memory import Memory as CrewMemory
except ImportError as error:
    raise ImportError(
        f"memcli.crewai needs crewAI. Install it with: pip install 'memcli[crewai]' ({error})"
    ) from error

from memcli.crewai._backend import Backend

__all__ = ["Backend", "Memory"]


class Memory(CrewMemory):
    """Notes the revision at which each save is submitted, which a backend alone cannot see."""

    path: str | Path

    def model_post_init(self, context: Any, /) -> None:
        if not isinstance(self.storage, str):
            raise ValueError("`path` is this memory's storage. Leave out `storage`.")
        self.storage = Backend(self.path, lambda texts: embed_texts(self._embedder, texts))
        super().model_post_init(context)
        self.storage = "memcli"  # a dump of the model has to be plain data

    def update(self, *args: Any, **kwargs: Any) -> MemoryRecord:
        with self._backend._job(by_person=True):
            return super().update(*args, **kwargs)

    def _submit_save(self, fn: Any, *args: Any, **kwargs: Any) -> Future[Any]:
        with self._backend._job():  # crewAI copies context variables to its worker
            return super()._submit_save(fn, *args, **kwargs)

    def _encode_batch(
        self,
        contents: list[str],
        scope: str | None = None,
        categories: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        importance: float | None = None,
        source: str | None = None,
        private: bool = False,
        root_scope: str | None = None,
    ) -> list[MemoryRecord]:
        shared: dict[str, Any] = {"categories": categories or [], "metadata": metadata or {}}
        shared |= {"scope": f"{root_scope or ''}/{scope or ''}", "source": source}
        self._backend._note_originals([MemoryRecord(content=text, **shared) for text in contents])
        return super()._encode_batch(
            contents, scope, categories, metadata, importance, source, private, root_scope
        )

    @property
    def _backend(self) -> Backend:
        assert isinstance(self._storage, Backend)
        return self._storage
