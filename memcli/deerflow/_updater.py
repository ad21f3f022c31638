"""2.1's updater and queue, for `Manager`.

The host's own code makes each change, on a copy of the memory as it is under memcli's lock. So it
keeps all of its rules, and never meets a conflict. memcli then commits what came of it.
"""

import time
from collections.abc import Callable, Collection
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from memcli._core import codec
from memcli._core.changes.change import Change, State
from memcli._core.document import Document
from memcli._core.facts import RawFact, id_of, is_pinned
from memcli._core.merging.slow_writes import Base
from memcli._hosts import callers, host_saves
from memcli._hosts.extraction import ChangesSinceQueued, extracted
from memcli._hosts.feeding import Arrivals, turns_of
from memcli._hosts.forms import Form
from memcli._hosts.note import note_of
from memcli.deerflow import _host

_StockUpdater: Any = _host.deermem("deermem.core.updater").MemoryUpdater
_StockQueue: Any = _host.deermem("deermem.core.queue").MemoryUpdateQueue

_Plan = Callable[[State, "_DryRunUpdater"], Change]


class _Extraction(NamedTuple):
    """What the steps of one update have to know, and the host does not pass along."""

    queued_at: float | None = None
    note: str = ""


_extraction = ContextVar("extraction", default=_Extraction())  # noqa: B039 - it is a tuple


class _Conversation(list[Any]):
    """Messages that know when the first of them was queued. The host passes the list along."""

    queued_at: float


class Queue(_StockQueue):  # type: ignore[misc]
    """Notes when each conversation was queued."""

    def __init__(self, config: Any, updater: "Updater") -> None:
        super().__init__(config, updater)
        self._note_arrival = updater.note_arrival

    def _enqueue_locked(self, **given: Any) -> Any:
        before = list(self._items)
        context = super()._enqueue_locked(**given)
        self._note_arrival(**given)
        # A further message replaces the waiting conversation, which is no younger for that.
        waiting = set(map(id, self._items))
        replaced = [_time_of(old.messages) for old in before if id(old) not in waiting]
        context.messages = _Conversation(context.messages)
        context.messages.queued_at = min(replaced, default=time.time())
        return context


class Updater(_StockUpdater):  # type: ignore[misc]
    """Each method that writes says what it means, so nothing is guessed from a difference."""

    def __init__(self, *arguments: Any, **given: Any) -> None:
        super().__init__(*arguments, **given)
        self._arrivals = Arrivals()

    def create_memory_fact(
        self,
        content: str,
        category: str = "context",
        confidence: float = 0.5,
        agent_name: str | None = None,
        *,
        user_id: str | None = None,
    ) -> tuple[Document, str | None]:
        arguments = (content, category, confidence, agent_name)
        _, fact_id = self._edit(callers.CREATE, arguments, agent_name, user_id)
        return self.get_memory_data(agent_name, user_id=user_id), fact_id

    def update_memory_fact(
        self,
        fact_id: str,
        content: str | None = None,
        category: str | None = None,
        confidence: float | None = None,
        agent_name: str | None = None,
        *,
        user_id: str | None = None,
    ) -> Any:
        arguments = (fact_id, content, category, confidence, agent_name)
        self._edit(callers.UPDATE, arguments, agent_name, user_id)
        return self.get_memory_data(agent_name, user_id=user_id)

    def delete_memory_fact(
        self, fact_id: str, agent_name: str | None = None, *, user_id: str | None = None
    ) -> Any:
        self._edit(callers.DELETE, (fact_id, agent_name), agent_name, user_id)
        return self.get_memory_data(agent_name, user_id=user_id)

    def clear_memory_data(
        self, agent_name: str | None = None, *, user_id: str | None = None
    ) -> Any:
        if not self._storage.has_history(agent_name, user_id):
            return super().clear_memory_data(agent_name, user_id=user_id)
        self._storage.clear(agent_name, user_id, partial(host_saves.cleared, summaries=False))
        return self.get_memory_data(agent_name, user_id=user_id)

    def import_memory_data(
        self,
        memory_data: Document,
        agent_name: str | None = None,
        *,
        user_id: str | None = None,
        replace_shared_summaries: bool = True,  # only 2.2 passes this
    ) -> Any:
        _host.refuse_a_model()
        if not self._storage.has_history(agent_name, user_id):
            flag = {} if replace_shared_summaries else {"replace_shared_summaries": False}
            return super().import_memory_data(memory_data, agent_name, user_id=user_id, **flag)

        def plan(state: State, dry_run: _DryRunUpdater) -> Change:
            dry_run.import_memory_data(memory_data, agent_name, user_id=user_id)
            return host_saves.imported(state, dry_run.imported(), replace_shared_summaries)

        self._commit(plan, agent_name, user_id)
        return self.get_memory_data(agent_name, user_id=user_id)

    def note_arrival(self, messages: list[Any], **given: Any) -> None:
        """The last turn has just ended, unless these are old messages that a compaction drops."""
        if not given.get("bypass_watermark"):
            turns = turns_of(messages, given.get("thread_id") or "")
            self._arrivals.note(_place_of(given), turns, time.time())

    def _do_update_memory_sync_impl(self, messages: list[Any], **given: Any) -> Any:
        thread, agent, user = _place_of(given)
        if not self._storage.has_history(agent, user):
            return super()._do_update_memory_sync_impl(messages, **given)
        self.note_arrival(messages, **given)  # for a caller that goes past the queue
        turns = self._arrivals.dated(_place_of(given), turns_of(messages, thread))
        try:
            memory = self._storage.migrated(agent, user)
            feed, removals = memory.to_feed(turns, thread, self._storage.switches.tells_model)
        except Exception:  # the host's own method never raises either
            _host.logger.exception("the memory is not updated from thread %s", thread)
            return False
        note = "\n".join(note_of(removals, feed.newer_than))
        token = _extraction.set(_Extraction(_time_of(messages), note))
        try:
            unread = [message for turn in feed.turns for message in turn.messages]
            is_saved = super()._do_update_memory_sync_impl(unread, **given)
        finally:
            _extraction.reset(token)
        if is_saved:
            memory.mark(feed, self._storage.timeout)
        return is_saved

    def _prepare_update_prompt(self, *arguments: Any, **given: Any) -> Any:
        """The note goes at the very end, so that it survives a custom prompt."""
        prepared = super()._prepare_update_prompt(*arguments, **given)
        if not (prepared and (note := _extraction.get().note)):
            return prepared
        memory, (*earlier, last) = prepared
        return memory, [*earlier, last.model_copy(update={"content": f"{last.content}\n\n{note}"})]

    def _finalize_update(
        self,
        current_memory: Document,
        response_content: Any,
        thread_id: str | None,
        agent_name: str | None,
        user_id: str | None = None,
        **given: Any,
    ) -> Any:
        answer = (response_content, thread_id, agent_name, user_id)
        if not self._storage.has_history(agent_name, user_id):
            return super()._finalize_update(current_memory, *answer, **given)

        def plan(state: State, dry_run: _DryRunUpdater) -> Change:
            seen = Base(state.revision, dry_run.edit(current_memory))
            since_queued = ChangesSinceQueued(state, seen, _extraction.get().queued_at)
            dry_run.spared, dry_run.is_stopped = since_queued.facts, since_queued.stopping
            dry_run._finalize_update(dry_run.document, *answer, **given)
            return extracted(state, dry_run.base, dry_run.edit(), since_queued, dry_run.refused)

        self._commit(plan, agent_name, user_id)
        return True

    def _edit(
        self, method: str, arguments: tuple[Any, ...], agent: str | None, user: str | None
    ) -> Any:
        if not self._storage.has_history(agent, user):
            return getattr(super(), method)(*arguments, user_id=user)
        by_model = _host.current_call().by_model
        meaning = host_saves.created if method == callers.CREATE else host_saves.edited
        results = []

        def plan(state: State, dry_run: _DryRunUpdater) -> Change:
            results.append(getattr(dry_run, method)(*arguments, user_id=user))
            return meaning(state, dry_run.base, dry_run.edit(), by_model)

        self._commit(plan, agent, user, by_model)
        return results[-1]

    def _commit(self, plan: _Plan, agent: Any, user: str | None, by_model: bool = False) -> None:
        # A write may have to go again, and only its last try counts.
        dry_runs: list[_DryRunUpdater] = []

        def tried(state: State) -> Change:
            dry_runs.append(_DryRunUpdater(self._config, self._storage, state, agent, user))
            return plan(state, dry_runs[-1])

        outcome = self._storage.write(agent, user, tried)
        if by_model:
            _host.tell_model(outcome)
        for decisions, given in dry_runs[-1].evictions:
            self._record_capacity_decision(*decisions, **given)


class _DryRunUpdater(_StockUpdater):  # type: ignore[misc]
    """The host's updater, working on one state and writing nothing."""

    def __init__(
        self, config: Any, folder: Any, state: State, agent: str, user: str | None
    ) -> None:
        self.form: Form = folder.memory(agent, user).form
        self.base = Base(state.revision, state.document)
        self.document = codec.parse_line(codec.dump_line(self.form.served(state.document)))
        self.spared: Collection[str] = ()  # beside pinned facts, those that are not to be evicted
        self.is_stopped: Callable[[RawFact], Any] = lambda fact: False
        self.refused: list[RawFact] = []
        self.evictions: list[tuple[Any, Any]] = []
        self._scope = {"userId": user, "agentName": agent}
        super().__init__(config, _InMemoryStorage(self.document, folder))

    def edit(self, given: Document | None = None) -> Document:
        """What the host saved, or else `given`, in the form in which memcli keeps facts."""
        return self.form.edit_of(self.base.document, given or self._storage.saved)

    def imported(self) -> Document:
        """The host checks an import only as it writes, so its checks are made here."""
        given: Document = self._storage.saved
        facts = given["facts"]
        if len(set(map(id_of, facts))) < len(facts):
            raise ValueError("two facts of the import have the same id")
        for fact in facts:
            _host.storage._normalize_fact(fact, scope=self._scope)
        return self.form.taken(given)

    def _apply_updates(
        self, memory: Document, answer: dict[str, Any], thread_id: str | None, **given: Any
    ) -> Any:
        # The host passes over a blank text. It then evicts nothing for that fact, and removes
        # nothing that it was to replace. The list keeps its length, as removals point into it.
        facts = []
        for fact in answer["newFacts"]:
            new = {key: fact[key] for key in ("content", "category", "confidence")}
            if self.is_stopped(new := {**new, "source": thread_id or "unknown"}):
                self.refused.append(new)
                fact = {**fact, "content": ""}
            facts.append(fact)
        # It also passes over a consolidation that has lost a source. The log is to say so.
        sources = {key for group in answer["factsToConsolidate"] for key in group["sourceIds"]}
        self.refused += [{"id": key} for key in sorted(sources - set(map(id_of, memory["facts"])))]
        return super()._apply_updates(memory, {**answer, "newFacts": facts}, thread_id, **given)

    def _select_for_capacity(self, facts: list[RawFact], **scope: Any) -> Any:
        spared = [fact for fact in facts if is_pinned(fact) or id_of(fact) in self.spared]
        others = [fact for fact in facts if not (is_pinned(fact) or id_of(fact) in self.spared)]
        room = max(0, self._config.max_facts - len(spared))
        stock = _StockUpdater(self._config.model_copy(update={"max_facts": room}), self._storage)
        kept, *decisions = stock._select_for_capacity(others, **scope)
        return [*spared, *kept], *decisions

    def _record_capacity_decision(self, *decisions: Any, **given: Any) -> None:
        self.evictions.append((decisions, given))


class _InMemoryStorage(_host.storage.MemoryStorage):  # type: ignore[misc]
    """A storage that holds one document in memory."""

    def __init__(self, document: Document, folder: Any) -> None:
        self.saved, self.get_fact_usage = document, folder.get_fact_usage

    def load(self, agent_name: str | None = None, *, user_id: str | None = None) -> Document:
        return self.saved

    reload = load

    def save(
        self,
        memory_data: Document,
        agent_name: str | None = None,
        *,
        user_id: str | None = None,
        expected_revision: int | None = None,  # memcli holds the lock, so it always fits
    ) -> bool:
        self.saved = memory_data
        return True


def _time_of(messages: list[Any]) -> float:
    return messages.queued_at if isinstance(messages, _Conversation) else time.time()


def _place_of(given: dict[str, Any]) -> tuple[str, Any, str | None]:
    return given.get("thread_id") or "", given.get("agent_name"), given.get("user_id")
