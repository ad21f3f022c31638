"""crewAI's `StorageBackend`, in terms of `memcli.Memory`."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
from crewai.memory.storage.backend import EmbeddingDimensionMismatchError
from crewai.memory.types import MemoryRecord, ScopeInfo

from memcli import Fact, Memory, NotFoundError, Result
from memcli._disk.locate import StrPath
from memcli._model.changes.change import Change, Plan, State
from memcli._model.hosts import consolidation
from memcli._model.hosts.consolidation import Job
from memcli._model.values.document import facts_of, id_of, normal_scope
from memcli.crewai._records import (
    Vector,
    categories_in,
    created_at,
    fact_of,
    record_of,
    size_of,
    vector_of,
)


class _Running(NamedTuple):
    backend: "Backend"
    job: Job
    by_person: bool


_running: ContextVar[_Running | None] = ContextVar("memcli_job", default=None)


class Backend:
    """`embed` is for facts whose text has no embedding: those added or edited with memcli."""

    def __init__(
        self, path: StrPath, embed: Callable[[list[str]], list[list[float]]] | None = None
    ) -> None:
        self._memory, self._embed = Memory(path, actor="crewai"), embed
        self._embedded: dict[str, Vector] = {}

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a copied crew goes on with the same file

    def save(self, records: list[MemoryRecord]) -> None:
        facts, job = list(map(fact_of, records)), self._current_job()

        def plan(state: State) -> Change:
            stored = islice(filter(None, map(size_of, facts_of(state.document))), 1)
            _expect_one_size([*stored, *map(size_of, facts)])
            return consolidation.inserted(state, job, facts)

        self._commit(job, plan)

    def update(self, record: MemoryRecord) -> None:
        job = self._current_job()
        seen = job.read.get(record.id) or self._find(record.id)
        if seen is None:
            raise ValueError(f"Record not found: {record.id}")
        before = fact_of(record_of(Fact(seen)))
        fields = {k: v for k, v in fact_of(record).items() if v != before.get(k)}
        fields.pop("lastAccessed", None)  # `updatedAt` says that
        if self._is_consolidating():
            # crewAI leaves `source` and `private` out of a rewritten record. They must not be lost.
            wording = {k: v for k, v in fields.items() if k in ("content", "embedding")}
            self._commit(job, lambda state: consolidation.rewritten(state, job, seen, wording))
            return
        try:
            self._commit(job, lambda state: consolidation.corrected(state, record.id, fields))
        except NotFoundError as error:
            raise ValueError(f"Record not found: {record.id}. {error}") from error

    def delete(
        self,
        scope_prefix: str | None = None,
        categories: list[str] | None = None,
        record_ids: list[str] | None = None,
        older_than: datetime | None = None,
        metadata_filter: dict[str, Any] | None = None,
    ) -> int:
        ids = record_ids or []
        if ids and self._is_consolidating():
            job = self._current_job()
            return len(self._commit(job, lambda s: consolidation.dropped(s, job, ids)).deleted)
        if record_ids == []:
            return 0
        any_of: Sequence[str | None] = categories or (None,)
        results = [
            self._memory.forget(
                *ids,
                missing_ok=True,
                scope=scope_prefix or "/",
                category=category,
                older_than=older_than,
                metadata=metadata_filter or None,
            )
            for category in any_of
        ]
        return sum(len(result.deleted) for result in results)

    def reset(self, scope_prefix: str | None = None) -> None:
        self.delete(scope_prefix)

    def search(
        self,
        query_embedding: list[float],
        scope_prefix: str | None = None,
        categories: list[str] | None = None,
        metadata_filter: dict[str, Any] | None = None,
        limit: int = 10,
        min_score: float = 0.0,
    ) -> list[tuple[MemoryRecord, float]]:
        facts = self._memory.facts(scope=scope_prefix or None, metadata=metadata_filter or None)
        if categories:
            facts = [fact for fact in facts if set(categories) & set(categories_in(fact))]
        query = np.asarray(query_embedding, np.float32)
        # The same scale as crewAI's LanceDB storage, which its thresholds are chosen for.
        scored = [
            (fact, 1 / (1 + float((gap := vector - query) @ gap)))
            for fact, vector in self._with_vectors(facts, len(query))
        ]
        best = sorted((pair for pair in scored if pair[1] >= min_score), key=lambda p: -p[1])
        return [(self._handed_out(fact), score) for fact, score in best[:limit]]

    def get_record(self, record_id: str) -> MemoryRecord | None:
        return self._handed_out(fact) if (fact := self._find(record_id)) else None

    def list_records(
        self, scope_prefix: str | None = None, limit: int = 200, offset: int = 0
    ) -> list[MemoryRecord]:
        facts = self._memory.facts(scope=scope_prefix or None, sort="created")
        return list(map(record_of, facts[offset : offset + limit]))

    def get_scope_info(self, scope: str) -> ScopeInfo:
        facts = self._memory.facts(scope=(scope := normal_scope(scope)))
        times, prefix = list(map(created_at, facts)), f"{scope.rstrip('/')}/"
        below = {fact.scope[len(prefix) :].partition("/")[0] for fact in facts} - {""}
        return ScopeInfo(
            path=scope,
            record_count=len(facts),
            categories=sorted({name for fact in facts for name in categories_in(fact)}),
            oldest_record=min(times, default=None),
            newest_record=max(times, default=None),
            child_scopes=sorted(prefix + name for name in below),
        )

    def list_scopes(self, parent: str = "/") -> list[str]:
        return list(self.get_scope_info(parent).child_scopes)

    def list_categories(self, scope_prefix: str | None = None) -> dict[str, int]:
        facts = self._memory.facts(scope=scope_prefix or None)
        return dict(Counter(name for fact in facts for name in categories_in(fact)))

    def count(self, scope_prefix: str | None = None) -> int:
        return len(self._memory.facts(scope=scope_prefix or None))

    async def asave(self, records: list[MemoryRecord]) -> None:
        await asyncio.to_thread(self.save, records)

    async def asearch(self, *args: Any, **kwargs: Any) -> list[tuple[MemoryRecord, float]]:
        return await asyncio.to_thread(self.search, *args, **kwargs)

    async def adelete(self, *args: Any, **kwargs: Any) -> int:
        return await asyncio.to_thread(self.delete, *args, **kwargs)

    @contextmanager
    def _job(self, by_person: bool = False) -> Iterator[None]:
        token = _running.set(_Running(self, Job(self._memory._store.revision()), by_person))
        try:
            yield
        finally:
            _running.reset(token)

    def _note_originals(self, records: list[MemoryRecord]) -> None:
        self._current_job().originals = [fact_of(r) for r in records if r.content.strip()]

    def _own(self) -> _Running | None:
        running = _running.get()
        return running if running and running.backend is self else None

    def _current_job(self) -> Job:
        return running.job if (running := self._own()) else Job(self._memory._store.revision())

    def _is_consolidating(self) -> bool:
        return (running := self._own()) is not None and not running.by_person

    def _commit(self, job: Job, plan: Plan) -> Result:
        if (result := self._memory._commit(plan, {}, create=True)).changed:
            job.revisions.add(result.revision)
        return result

    def _find(self, record_id: str) -> dict[str, Any] | None:
        return next((dict(f) for f in self._memory.facts() if f.get("id") == record_id), None)

    def _handed_out(self, fact: dict[str, Any]) -> MemoryRecord:
        if running := self._own():
            running.job.read.setdefault(id_of(fact), dict(fact))
        return record_of(Fact(fact))

    def _with_vectors(self, facts: list[Fact], size: int) -> Iterator[tuple[Fact, Vector]]:
        stored = list(map(vector_of, facts))
        _expect_one_size([*(len(vector) for vector in stored if vector is not None), size])
        bare = {f.content for f, vector in zip(facts, stored, strict=True) if vector is None}
        if self._embed and (texts := sorted(filter(str.strip, bare - self._embedded.keys()))):
            vectors = (np.asarray(embedding, np.float32) for embedding in self._embed(texts))
            self._embedded.update(zip(texts, vectors, strict=True))
        for fact, vector in zip(facts, stored, strict=True):
            vector = self._embedded.get(fact.content) if vector is None else vector
            if vector is not None and len(vector) == size:
                yield fact, vector


def _expect_one_size(sizes: list[int]) -> None:
    first, *others = [size for size in dict.fromkeys(sizes) if size] or [0]
    if others:
        raise EmbeddingDimensionMismatchError(first, others[0])
