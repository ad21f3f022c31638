"""crewAI's `StorageBackend`, on one memory."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple, Self
from weakref import WeakSet

import numpy as np
from crewai.flow.flow_context import current_flow_method_name
from crewai.memory.types import MemoryRecord, ScopeInfo

from memcli import InvalidError, MemcliError, NotFoundError, Result
from memcli._api.arguments import absolute
from memcli._core.changes.change import Change, Plan, State, skip
from memcli._core.codec import dump_line
from memcli._core.document import facts_of
from memcli._core.embeddings import Embedding, wording_of
from memcli._core.errors import Notice
from memcli._core.facts import RawFact, id_of, is_within, normal_scope, scope_of, text_of
from memcli._core.history.record import Skip
from memcli._core.history.tombstone import DEFAULT_HOLD, LASTING_HOLD, NO_HOLD, Hold
from memcli._core.messages import count_of
from memcli._core.selectors import Selector, categories_in
from memcli._disk.history import KnownTombstones
from memcli._disk.locate import StrPath
from memcli._disk.remembered import RememberedLayout
from memcli._disk.states.base import Sources
from memcli._hosts import crewai_writes
from memcli._hosts.callers import is_from_a_crews_agent, module_of, stack
from memcli._hosts.crewai_writes import Job
from memcli._store.request import unchanged
from memcli._store.results import result_of
from memcli._store.store import Store
from memcli.crewai._records import (
    Audience,
    Embed,
    Vector,
    audience_of,
    checked,
    created_at,
    embeddings_in,
    expect_size_of,
    fact_of,
    is_from_a_person,
    record_of,
    selectors_for,
)
from memcli.crewai._vectors import Vectors

Refusal = tuple[MemoryRecord, InvalidError]


class _Running(NamedTuple):
    """The save or update that the current call is a part of."""

    backend: "Backend"
    job: Job
    by_person: bool


class _Confined(NamedTuple):
    """The scope of the recall or the save that the current call is a part of."""

    backend: "Backend"
    scope: str
    audience: Audience | None  # of what a save stores

    @property
    def is_a_recall(self) -> bool:
        return self.audience is None


_confined: ContextVar[_Confined | None] = ContextVar("memcli_scope", default=None)
_running: ContextVar[_Running | None] = ContextVar("memcli_job", default=None)


class Backend:
    """crewAI's storage on the file at `path`. `embed` is for texts that memcli wrote."""

    def __init__(self, path: StrPath, embed: Embed | None = None) -> None:
        self.path = absolute(path)
        self._vectors = Vectors(embed)
        self._store = Store(self.path, actor="crewai", layout=RememberedLayout(self.path))
        self._store.sources = Sources(
            known_tombstones=KnownTombstones(), known_vectors=self._vectors.file
        )
        self._queue, self._queue_guard = WeakSet[Job](), threading.Lock()
        self._recalled: dict[str, datetime] = {}
        self._is_read_only = self._has_warned = False

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a copied crew goes on with the same file

    def save(self, records: list[MemoryRecord]) -> None:
        """A record that cannot be stored is skipped, with a warning. If none can, that raises."""
        job = self._current_job()
        facts, refused = self._sorted_out(records)
        left_out = {id(record) for record, _ in refused}
        stored = [record for record in records if id(record) not in left_out]
        plan = partial(crewai_writes.inserted, job=job, facts=facts, refused=_skips(refused))
        _note_skips(job, self._commit(plan, stored))

    def update(self, record: MemoryRecord) -> None:
        job = self._current_job()
        seen = job.read.get(record.id) or _find(self._read(), record.id)
        if seen is None:
            raise ValueError(f"Record not found: {record.id}")
        with self._store.explain_errors():
            before, after = fact_of(record_of(seen)), fact_of(record)
        fields = {k: v for k, v in after.items() if dump_line(v) != dump_line(before.get(k))}
        if self._is_consolidating():
            self._rewrite(job, seen, record, fields)
            return
        try:
            self._commit(lambda s: crewai_writes.corrected(s, record.id, checked(fields)), [record])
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
        if record_ids and self._is_consolidating():
            job = self._current_job()
            job.to_drop += record_ids
            # crewAI deletes first. `Memory` says when the rest of its save is stored.
            return len(record_ids) if self._own() else self._drop(job)
        any_of = selectors_for(scope_prefix, categories, metadata_filter, older_than)
        # A filter may be mere housekeeping, so it does not bar its texts for good.
        return self._erase(record_ids, any_of, LASTING_HOLD if record_ids else DEFAULT_HOLD)

    def reset(self, scope_prefix: str | None = None) -> None:
        """Nothing is held, since a crew is reset in order to learn it all anew."""
        self._erase(None, selectors_for(scope_prefix), NO_HOLD)

    def search(
        self,
        query_embedding: list[float],
        scope_prefix: str | None = None,
        categories: list[str] | None = None,
        metadata_filter: dict[str, Any] | None = None,
        limit: int = 10,
        min_score: float = 0.0,
    ) -> list[tuple[MemoryRecord, float]]:
        state, query = self._read(), np.asarray(query_embedding, np.float32)
        expect_size_of(state, [len(query)])
        is_wanted = self._searched(scope_prefix, categories, metadata_filter)
        facts = facts_of(state.document)
        found = self._vectors.search(facts, state.embedding_of, query, is_wanted, max(limit, 0))
        self._make_up_for([it for it in found.lacking if not is_from_a_person(it[0])])
        # The same scale as crewAI's LanceDB storage, which its thresholds are chosen for.
        scored = ((fact, 1 / (1 + distance)) for fact, distance in found.nearest)
        return [(self._found(state, fact), score) for fact, score in scored if score >= min_score]

    def touch_records(self, record_ids: list[str]) -> None:
        """Only this object knows these times. A revision for each recall would drown history."""
        self._recalled |= dict.fromkeys(record_ids, _now())

    def get_record(self, record_id: str) -> MemoryRecord | None:
        state = self._read()
        fact = _find(state, record_id)
        return self._handed_out(state, fact) if fact else None

    def list_records(
        self, scope_prefix: str | None = None, limit: int = 200, offset: int = 0
    ) -> list[MemoryRecord]:
        if limit <= 0 or offset < 0:
            return []
        state = self._read()
        newest_first = sorted(_facts_in(state, scope_prefix), key=created_at)[::-1]
        return [self._record_of(state, fact) for fact in newest_first[offset : offset + limit]]

    def get_scope_info(self, scope: str) -> ScopeInfo:
        scope = normal_scope(scope)
        facts = self._facts(scope)
        times, prefix = list(map(created_at, facts)), f"{scope.rstrip('/')}/"
        below = {scope_of(fact)[len(prefix) :].partition("/")[0] for fact in facts} - {""}
        return ScopeInfo(
            path=scope,
            record_count=len(facts),
            categories=sorted({name for fact in facts for name in categories_in(fact)}),
            oldest_record=min(times, default=None),
            newest_record=max(times, default=None),
            child_scopes=sorted(prefix + name for name in below),
        )

    def list_scopes(self, parent: str = "/") -> list[str]:
        return list(self.get_scope_info(self._narrowed(parent)).child_scopes)

    def list_categories(self, scope_prefix: str | None = None) -> dict[str, int]:
        facts = self._facts(self._narrowed(scope_prefix))
        return dict(Counter(name for fact in facts for name in categories_in(fact)))

    def count(self, scope_prefix: str | None = None) -> int:
        return len(self._facts(scope_prefix))

    async def asave(self, records: list[MemoryRecord]) -> None:
        await asyncio.to_thread(self.save, records)

    async def asearch(self, *args: Any, **kwargs: Any) -> list[tuple[MemoryRecord, float]]:
        return await asyncio.to_thread(self.search, *args, **kwargs)

    async def adelete(self, *args: Any, **kwargs: Any) -> int:
        return await asyncio.to_thread(self.delete, *args, **kwargs)

    @contextmanager
    def _job(self, by_person: bool = False) -> Iterator[None]:
        """Whatever is called or submitted inside this block has this moment as its base."""
        job = Job(self._store.revision(), is_from_a_crews_agent(map(module_of, stack())))
        with self._queue_guard:
            self._queue.add(job)
        token = _running.set(_Running(self, job, by_person))
        try:
            yield
        finally:
            _running.reset(token)

    @contextmanager
    def _within(self, scope: str, audience: Audience | None = None) -> Iterator[None]:
        token = _confined.set(_Confined(self, scope, audience))
        try:
            yield
        finally:
            _confined.reset(token)

    def _confinement(self) -> _Confined | None:
        confined = _confined.get()
        return confined if confined and confined.backend is self else None

    def _narrowed(self, scope: str | None) -> str:
        """crewAI asks for whichever scope its model names, or for all. None may lead outside."""
        confined, scope = self._confinement(), scope or "/"
        return confined.scope if confined and not is_within(scope, confined.scope) else scope

    def _searched(
        self, scope: str | None, categories: list[str] | None, metadata: dict[str, Any] | None
    ) -> Callable[[RawFact], bool]:
        in_scope = selectors_for(self._narrowed(scope), categories, metadata)
        confined = self._confinement()
        if confined is None:
            return partial(_is_selected, in_scope)
        if not confined.is_a_recall:  # a private text must not be merged into a public record
            return lambda it: _is_selected(in_scope, it) and audience_of(it) == confined.audience
        # A recall searches only some child scopes. That must not hide what a person has added.
        in_recall = selectors_for(confined.scope, categories, metadata)
        return lambda fact: _is_selected(in_recall if is_from_a_person(fact) else in_scope, fact)

    def _found(self, state: State, fact: RawFact) -> MemoryRecord:
        """A recall prefers what is recent. What a person has added holds until they change it."""
        record, confined = self._handed_out(state, fact), self._confinement()
        if confined and confined.is_a_recall and is_from_a_person(fact):
            record.created_at = _now()
        return record

    def _admit(
        self, records: list[MemoryRecord], recall_scope: str
    ) -> tuple[list[str], list[Refusal]]:
        """Begin a save. Gives the texts that can be stored, and logs the others."""
        facts, refused = self._sorted_out(records)
        job = self._current_job()
        job.recall_scope = normal_scope(recall_scope)
        if skipped := [*_skips(refused), *job.admit(self._read(), facts)]:
            self._log(skipped)
        return list(map(text_of, job.originals)), refused

    def _sorted_out(self, records: list[MemoryRecord]) -> tuple[list[RawFact], list[Refusal]]:
        facts, refused = [], []
        for record in records:
            try:
                facts.append(checked(fact_of(record)))
            except InvalidError as error:
                refused.append((record, error))
        if refused and not facts:
            with self._store.explain_errors():
                raise refused[0][1]
        return facts, refused

    def _rewrite(self, job: Job, seen: RawFact, record: MemoryRecord, fields: RawFact) -> None:
        # crewAI leaves `source` and `private` out of a rewritten record. They must not be lost.
        wording = {key: value for key, value in fields.items() if key == "content"}
        try:
            checked(wording)
        except InvalidError as error:  # raising would lose the rest of the batch
            self._log(_skips([(record, error)]))
            job.has_skipped = True
        else:
            plan = partial(crewai_writes.rewritten, job=job, seen=seen, fields=wording)
            result = self._commit(plan, [record])
            _note_skips(job, result)
            if not result.skipped:
                job.merged.add(record.id)

    def _erase(self, ids: list[str] | None, any_of: list[Selector], hold: Hold) -> int:
        result = self._commit(lambda state: crewai_writes.forgotten(state, ids, any_of, hold))
        return len(result.deleted)

    def _drop(self, job: Job) -> int:
        """Delete what the model has dropped in this save."""
        if not job.to_drop:
            return 0
        result = self._commit(partial(crewai_writes.dropped, job=job, ids=job.to_drop))
        _note_skips(job, result)
        return len(result.deleted)

    def _with_texts(self, texts: list[str], scope: str, audience: Audience) -> list[MemoryRecord]:
        state = self._read()
        facts = (it for it in facts_of(state.document) if text_of(it) in texts)
        alike = (it for it in facts if scope_of(it) == scope and audience_of(it) == audience)
        return [self._record_of(state, fact) for fact in alike]

    def _really_stored(self, records: list[MemoryRecord]) -> list[MemoryRecord]:
        """crewAI takes for granted that each of its writes was made."""
        ids = {record.id for record in records}
        facts = (fact for fact in facts_of(self._read().document) if id_of(fact) in ids)
        present = {(id_of(fact), text_of(fact)) for fact in facts}
        stored = [record for record in records if (record.id, record.content) in present]
        if len(stored) < len(records) and not self._current_job().has_skipped:
            message = "a text was not stored: the record that said the same has been removed"
            self._store.warn(Notice("skipped", message))
        return stored

    def _log(self, skipped: list[Skip]) -> None:
        self._commit(lambda state: Change("remember", state.document, skipped))

    def _make_up_for(self, lacking: list[tuple[RawFact, Vector | None]]) -> None:
        """Store the vectors that a search has made for crewAI's own records, which had none."""
        made = {wording_of(f): Embedding.of(it) for f, it in lacking if it is not None and len(it)}
        if made and not self._is_read_only:
            # A search must not wait or fail for this. The next one tries again.
            with suppress(MemcliError):
                self._store.write(lambda s: unchanged(s)._replace(embeddings=made), {"timeout": 0})
        if len(made) < len(lacking) and not self._has_warned:
            self._has_warned = True
            message = (
                f"a search cannot find {count_of(len(lacking) - len(made), 'record')} with no "
                "embedding. Give `Backend` an `embed`, or use `memcli.crewai.Memory`."
            )
            self._store.warn(Notice("no_embedding", message))

    def _commit(self, plan: Plan, records: Sequence[MemoryRecord] = ()) -> Result:
        """The `records` bring their embeddings."""
        embeddings = embeddings_in(records)

        def with_embeddings(state: State) -> Change:
            expect_size_of(state, (embedding.size for embedding in embeddings.values()))
            return plan(state)._replace(embeddings=embeddings)

        outcome = self._store.write(with_embeddings, create=True).outcome
        self._let_go(facts_of(outcome.change.document))
        result = result_of([outcome])
        if result.changed and self._is_consolidating():
            with self._queue_guard:
                for job in self._queue:
                    job.own_revisions.add(result.revision)
        return result

    def _own(self) -> _Running | None:
        running = _running.get()
        return running if running and running.backend is self else None

    def _current_job(self) -> Job:
        running = self._own()
        return running.job if running else Job(self._store.revision())

    def _is_consolidating(self) -> bool:
        if running := self._own():
            return not running.by_person
        return current_flow_method_name.get() == "execute_plans"  # under crewAI's own `Memory`

    def _read(self) -> State:
        state = self._store.read(lambda state: state)
        self._let_go(facts_of(state.document))
        return state

    def _facts(self, scope: str | None) -> list[RawFact]:
        return _facts_in(self._read(), scope)

    def _let_go(self, live: list[RawFact]) -> None:
        """Keep nothing in RAM of what has been forgotten."""
        self._vectors.keep_only(live)
        self._vectors.file.read_again()

    def _handed_out(self, state: State, fact: RawFact) -> MemoryRecord:
        if running := self._own():
            running.job.read.setdefault(id_of(fact), fact)
        return self._record_of(state, fact)

    def _record_of(self, state: State, fact: RawFact) -> MemoryRecord:
        recalled = self._recalled.get(id_of(fact), datetime.min)
        return record_of(fact, state.embedding_of(fact), recalled)


def _facts_in(state: State, scope: str | None) -> list[RawFact]:
    facts = facts_of(state.document)
    return list(filter(partial(_is_selected, selectors_for(scope)), facts)) if scope else facts


def _find(state: State, record_id: str) -> RawFact | None:
    return next((f for f in facts_of(state.document) if record_id and id_of(f) == record_id), None)


def _is_selected(any_of: list[Selector], fact: RawFact) -> bool:
    return any(selector.selects(fact) for selector in any_of)


def _note_skips(job: Job, result: Result) -> None:
    job.has_skipped |= bool(result.skipped)
    job.refusing |= {it["id"] for it in result.skipped if it["id"] and _is_a_refusal(it)}


def _is_a_refusal(skipped: Skip) -> bool:
    is_held = skipped["reason"] in ("deleted", "forgotten") and skipped.get("field") == "content"
    return is_held or skipped["reason"] == "pinned"


def _skips(refused: list[Refusal]) -> list[Skip]:
    return [skip("invalid", {"id": record.id}, problem=error.cause) for record, error in refused]


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)
