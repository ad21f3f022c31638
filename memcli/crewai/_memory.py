"""crewAI's `Memory`, with what a storage backend alone cannot see."""

from concurrent.futures import Future
from pathlib import Path
from typing import Any

from crewai.events.event_bus import crewai_event_bus
from crewai.events.types.memory_events import MemorySaveFailedEvent, MemorySaveStartedEvent
from crewai.memory.types import MemoryRecord, embed_texts
from crewai.memory.unified_memory import Memory as CrewMemory
from crewai.memory.utils import join_scope_paths

from memcli._core.facts import is_within
from memcli._core.messages import quoted
from memcli._hosts.callers import module_of, stack
from memcli._hosts.crewai_writes import Job
from memcli.crewai import _views
from memcli.crewai._backend import Backend
from memcli.crewai._records import Audience, checked

# Without memcli, crewAI takes `storage` for a LanceDB folder. No system can make this one, so the
# result is an error that quotes it, and never a second store.
_PREFIX = f"/dev/null/{_views.IMPORT_FIRST}memory>/"
_MEMORY_TOOLS = "crewai.tools.memory_tools"


class Memory(CrewMemory):
    """crewAI's `Memory` on the file at `path`. It notes when each save is submitted."""

    path: str | Path

    def model_post_init(self, context: Any, /) -> None:
        if not isinstance(self.storage, str):
            raise ValueError("`path` is this memory's storage. Leave out `storage`.")
        self.storage = backend = Backend(self.path, lambda t: embed_texts(self._embedder, t))
        backend._is_read_only = self.read_only
        super().model_post_init(context)
        self.storage = storage_for(backend.path)  # a dump of the model has to be plain data
        _views.offer(self)

    def remember(self, *args: Any, **kwargs: Any) -> MemoryRecord | None:
        record = super().remember(*args, **kwargs)
        # crewAI's own tool takes a record for granted. It shows its model the text of an error.
        if record is None and _MEMORY_TOOLS in map(module_of, stack()):
            raise ValueError("This was not saved, because it has been deleted from the memory.")
        return record

    def recall(self, query: str, scope: str | None = None, *args: Any, **kwargs: Any) -> Any:
        with self._backend._within(join_scope_paths(self.root_scope, scope)):
            return super().recall(query, scope, *args, **kwargs)

    def update(
        self,
        record_id: str,
        content: str | None = None,
        scope: str | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> MemoryRecord:
        """It reaches only the records under `root_scope`, and keeps them there."""
        root = self.root_scope or "/"
        if scope is not None and not is_within(scope, root):
            scope = join_scope_paths(root, scope)
        with self._backend._job(by_person=True):
            record = self._backend.get_record(record_id)
            if record and not is_within(record.scope, root):
                raise ValueError(f"Record not found: {record_id}")
            if record and content not in (None, record.content):
                checked({"content": content})  # before the embedder is sent a secret
            return super().update(record_id, content, scope, *args, **kwargs)

    def scope(self, path: str) -> Any:
        return _views.Scope.of(self, root_path=path)

    def slice(
        self, scopes: list[str], categories: list[str] | None = None, read_only: bool = True
    ) -> Any:
        return _views.Slice.of(self, scopes=scopes, categories=categories, read_only=read_only)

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
        """What cannot be stored goes first, or the model might drop a record in favour of it."""
        shared: dict[str, Any] = {"categories": categories or [], "metadata": metadata or {}}
        shared |= {"scope": f"{root_scope or ''}/{scope or ''}", "source": source}
        given = [MemoryRecord(id="", content=text, **shared) for text in contents]
        recall_scope = join_scope_paths(self._without_the_agent(root_scope), scope)
        texts, refused = self._backend._admit(given, recall_scope)
        for record, error in refused:
            self._report(record, error)
        if not texts:
            return []
        audience = Audience.of(private, source)
        with self._backend._within(join_scope_paths(root_scope, scope), audience):
            results = super()._encode_batch(
                texts, scope, categories, metadata, importance, source, private, root_scope
            )
        job = self._backend._current_job()
        self._backend._drop(job)
        lost = _lost_among(results, job)
        stored = [record for place, record in enumerate(results) if place not in lost]
        if lost:
            target = results[lost[0]]
            shared |= {"scope": target.scope, "private": private}
            shared["categories"] = categories or target.categories
            shared["importance"] = target.importance if importance is None else importance
            # crewAI gives no result for a text that repeats another. Then any text may be lost.
            is_each_known = len(results) == len(texts)
            if is_each_known:
                landed = {text for place, text in enumerate(texts) if place not in lost}
                texts = [text for text in texts if text not in landed]
            stored += self._store_as_given(list(dict.fromkeys(texts)), shared)
        return self._backend._really_stored(stored)

    def _without_the_agent(self, root_scope: str | None) -> str | None:
        """A task's results are saved under ROOT/agent/ROLE, but all agents recall from ROOT."""
        agents = join_scope_paths(self.root_scope, "agent")
        is_an_agents = self.root_scope and root_scope and is_within(root_scope, agents)
        return self.root_scope if is_an_agents else root_scope

    def _store_as_given(self, texts: list[str], fields: dict[str, Any]) -> list[MemoryRecord]:
        """Store each as a record of its own, unless there is one already."""
        audience = Audience.of(fields["private"], fields["source"])
        present = self._backend._with_texts(texts, fields["scope"], audience)
        new = [text for text in texts if text not in {record.content for record in present}]
        if not new:
            return present
        records = [
            MemoryRecord(content=text, embedding=embedding or None, **fields)
            for text, embedding in zip(new, embed_texts(self._embedder, new), strict=True)
        ]
        self._backend.save(records)
        return [*present, *records]

    def _report(self, record: MemoryRecord, error: Exception) -> None:
        about: dict[str, Any] = {"value": quoted(record.content), "source_type": "unified_memory"}
        crewai_event_bus.emit(self, MemorySaveStartedEvent(**about))  # events come in pairs
        crewai_event_bus.emit(self, MemorySaveFailedEvent(error=str(error), **about))

    @property
    def _backend(self) -> Backend:
        assert isinstance(self._storage, Backend)
        return self._storage


def _lost_among(results: list[MemoryRecord], job: Job) -> list[int]:
    """The places of the texts that were to go into a record, but have not.

    A record refuses a text if it is pinned, or if the merged wording is held. Of two merges into
    one record, crewAI makes only the first.
    """
    first_places = {record.id: place for place, record in reversed(list(enumerate(results)))}
    return [
        place
        for place, record in enumerate(results)
        if record.id in job.refusing
        or (record.id in job.merged and place > first_places[record.id])
    ]


def storage_for(path: str) -> str:
    return _PREFIX + path


def rebuild_copies_as(adapter: type[CrewMemory]) -> None:
    """From now on, a crewAI `Memory` whose `storage` names a memcli file becomes an `adapter`.

    To copy an agent or restore a checkpoint, crewAI dumps the fields of its own `Memory` class, and
    builds that class from them again. So the file is named in the `storage` field. crewAI's storage
    factory would not do: that gives a backend alone, and an application has only one.
    """
    original = CrewMemory.model_post_init

    def model_post_init(self: CrewMemory, context: Any, /) -> None:
        storage = self.storage if type(self) is CrewMemory else None
        if not isinstance(storage, str) or not storage.startswith(_PREFIX):
            return original(self, context)
        object.__setattr__(self, "__class__", adapter)
        vars(self)["path"] = storage.removeprefix(_PREFIX)
        return self.model_post_init(context)

    CrewMemory.model_post_init = model_post_init  # type: ignore[method-assign, assignment]
