"""2.1's updater and queue, for `Manager`.

The host's own code makes each change, on a copy of the memory as it is under memcli's lock. So it
keeps all of its rules, and never meets a conflict. memcli then commits what came of it.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from memcli._core import codec
from memcli._core.changes.change import Change, State
from memcli._core.document import Document
from memcli._core.facts import RawFact, id_of, is_pinned
from memcli._core.merging.late_writes import Base
from memcli._hosts import callers, host_saves
from memcli._hosts.extraction import ChangesSinceQueued
from memcli._hosts.forms import Form
from memcli._hosts.model_call import without_stopped
from memcli._hosts.updates import REWRITE_THREAD, commit_answer, current_note
from memcli.deerflow import _host

_StockUpdater: Any = _host.deermem("deermem.core.updater").MemoryUpdater
_StockQueue: Any = _host.deermem("deermem.core.queue").MemoryUpdateQueue

_Plan = Callable[[State, "_DryRunUpdater"], Change]


class Queue(_StockQueue):  # type: ignore[misc]
    """Notes when each conversation is queued, and takes the rewrites of summaries too."""

    def __init__(self, config: Any, updater: "Updater", storage: Any) -> None:
        super().__init__(config, updater)
        self._memcli_storage = storage

    def add(
        self,
        thread_id: str,
        messages: list[Any],
        agent_name: str | None = None,
        user_id: str | None = None,
        *arguments: Any,
        **given: Any,
    ) -> Any:
        self._note(thread_id, messages, agent_name, user_id, is_compaction=False)
        return super().add(thread_id, messages, agent_name, user_id, *arguments, **given)

    def add_nowait(
        self,
        thread_id: str,
        messages: list[Any],
        agent_name: str | None = None,
        user_id: str | None = None,
        *arguments: Any,
        **given: Any,
    ) -> Any:
        self._note(thread_id, messages, agent_name, user_id, is_compaction=True)
        return super().add_nowait(thread_id, messages, agent_name, user_id, *arguments, **given)

    def add_rewrite(self, agent: str, user: str | None) -> None:
        signals = frozenset({"correction"})  # a full queue takes only what has a signal
        super().add(REWRITE_THREAD, _host.no_conversation(), agent, user, signals=signals)

    def _note(
        self, thread: str, messages: list[Any], agent: Any, user: str | None, is_compaction: bool
    ) -> None:
        storage = self._memcli_storage
        with suppress(Exception):  # the agent's turn must not fail, and the update will say why
            if storage.has_history(agent, user):
                storage.updates.queued(storage.target(agent, user), thread, messages, is_compaction)


class Updater(_StockUpdater):  # type: ignore[misc]
    """Each method that writes says what it means, so nothing is guessed from a difference."""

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

    def _do_update_memory_sync_impl(self, messages: list[Any], **given: Any) -> Any:
        thread, is_compaction = given.get("thread_id") or "", bool(given.get("bypass_watermark"))
        agent, user = given.get("agent_name"), given.get("user_id")
        if not self._storage.has_history(agent, user):
            return super()._do_update_memory_sync_impl(messages, **given)
        try:
            target = self._storage.target(agent, user)
        except Exception:  # the host's own method never raises either
            _host.logger.exception("the memory is not updated from thread %s", thread)
            return False
        ask = partial(super()._do_update_memory_sync_impl, **given)
        return self._storage.updates.run(target, thread, messages, ask, is_compaction)

    def _prepare_update_prompt(self, *arguments: Any, **given: Any) -> Any:
        """The note goes at the very end, so that it survives a custom prompt."""
        prepared = super()._prepare_update_prompt(*arguments, **given)
        if not (prepared and (note := current_note())):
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

        target = self._storage.target(agent_name, user_id)
        dry_runs = _DryRuns(self._config, self._storage, agent_name, user_id)

        def apply(state: State, since: ChangesSinceQueued) -> tuple[Document, list[RawFact]]:
            dry_run = dry_runs.on(state)
            dry_run.since = since
            dry_run._finalize_update(dry_run.document, *answer, **given)
            return dry_run.edit(), dry_run.refused

        outcome = commit_answer(target, current_memory, apply)
        if outcome and outcome.delta["facts"]:  # a rewrite evicts nothing
            dry_runs.record_evictions(self)
        return outcome is not None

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

        self._commit(plan, agent, user, by_model, is_a_removal=method != callers.CREATE)
        return results[-1]

    def _commit(
        self,
        plan: _Plan,
        agent: Any,
        user: str | None,
        by_model: bool = False,
        is_a_removal: bool = False,
    ) -> None:
        target = self._storage.target(agent, user)
        dry_runs = _DryRuns(self._config, self._storage, agent, user)

        def tried(state: State) -> Change:
            return plan(state, dry_runs.on(state))

        if by_model:
            _host.tell_model(target.write(tried))
        elif is_a_removal:
            self._storage.updates.edit(target, tried)
        else:
            target.write(tried)
        dry_runs.record_evictions(self)


class _DryRuns:
    """Those of one write. It may have to go again, and only its last try counts."""

    def __init__(self, config: Any, folder: Any, agent: Any, user: str | None) -> None:
        self._make = partial(_DryRunUpdater, config, folder, agent=agent, user=user)

    def on(self, state: State) -> "_DryRunUpdater":
        self._last = self._make(state)
        return self._last

    def record_evictions(self, updater: Updater) -> None:
        for decisions, given in self._last.evictions:
            updater._record_capacity_decision(*decisions, **given)


class _DryRunUpdater(_StockUpdater):  # type: ignore[misc]
    """The host's updater, working on one state and writing nothing."""

    def __init__(
        self, config: Any, folder: Any, state: State, agent: str, user: str | None
    ) -> None:
        self.form: Form = folder.memory(agent, user).form
        self.base = Base(state.revision, state.document)
        self.document = codec.parse_line(codec.dump_line(self.form.served(state.document)))
        self.since: ChangesSinceQueued | None = None  # for an extraction
        self.refused: list[RawFact] = []
        self.evictions: list[tuple[Any, Any]] = []
        self._scope = {"userId": user, "agentName": agent}
        super().__init__(config, _InMemoryStorage(self.document, folder))

    def edit(self) -> Document:
        """What the host saved, in the form in which memcli keeps facts."""
        return self.form.edit_of(self.base.document, self._storage.saved)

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
        assert self.since
        answer, self.refused = without_stopped(answer, thread_id, self.since)
        # The host passes over a consolidation that has lost a source. The log is to say so.
        sources = {key for group in answer["factsToConsolidate"] for key in group["sourceIds"]}
        self.refused += [{"id": key} for key in sorted(sources - set(map(id_of, memory["facts"])))]
        return super()._apply_updates(memory, answer, thread_id, **given)

    def _select_for_capacity(self, facts: list[RawFact], **scope: Any) -> Any:
        newer = self.since.facts if self.since else ()
        spared = [fact for fact in facts if is_pinned(fact) or id_of(fact) in newer]
        others = [fact for fact in facts if not (is_pinned(fact) or id_of(fact) in newer)]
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
