"""What an adapter does around deer-flow's queue and its model. Both adapters have these rules."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from memcli._core.changes.change import Change, Plan, State, skip
from memcli._core.document import Document, facts_of
from memcli._core.errors import MemcliError, Notice
from memcli._core.history import delta as deltas
from memcli._core.messages import count_of
from memcli._core.summaries.removals import removed_by
from memcli._disk.marks_file import read_marks
from memcli._hosts.deleted_agents import remove_memory
from memcli._hosts.erasing import leaving_no_text
from memcli._hosts.extraction import BY_MODEL
from memcli._hosts.feeding import Turn, feed_of, turns_of
from memcli._hosts.hosted import HostedMemory
from memcli._hosts.model_call import Apply, OvertakenError, Update, answered
from memcli._hosts.other_agents import read_by_other_agents
from memcli._hosts.switches import Switches
from memcli._hosts.waiting import WaitingByMemory
from memcli._store.outcome import Outcome

REWRITE_THREAD = "memcli-rewrite"  # under this name a rewrite waits in deer-flow's queue
_MOST_CALLS = 5  # for one conversation, while a person goes on deleting

_logger = logging.getLogger("memcli")


class Target(NamedTuple):
    """One memory, as an adapter reaches it."""

    memory: HostedMemory
    write: Callable[[Plan], Outcome]
    queue_rewrite: Callable[[], None]
    no_conversation: Callable[[], list[Any]]  # the messages of a rewrite
    timeout: float | None = None


# The update that is under way. deer-flow passes nothing of it from one step to the next.
_current: ContextVar[Update | None] = ContextVar("memcli_update", default=None)


class Updates:
    """One worker's updates."""

    def __init__(self, switches: Switches) -> None:
        self.switches, self._waiting = switches, WaitingByMemory()

    def queued(
        self,
        target: Target,
        thread: str,
        messages: Sequence[Any],
        is_compaction: bool = False,
        time: float | None = None,
    ) -> None:
        """Note that the last turn has just ended, and which facts the memory has now."""
        store, waiting = target.memory.store, self._waiting[target.memory.path]
        ending = turns_of(messages, thread)[-1:]
        if is_compaction:  # it drops old turns, and perhaps the start of one that is under way
            ending = [turn for turn in ending if turn.messages[-1].type == "human"]
        waiting.look_for_the_agent(store)
        waiting.add(thread, ending, time or store.sources.clock())
        with suppress(MemcliError):  # the update will say what is wrong
            waiting.see(store.read(lambda state: facts_of(state.document)))

    def edit(self, target: Target, plan: Plan) -> Outcome:
        """Commit a person's delete, correction or clear, and have the summaries rewritten."""
        waiting = self._waiting[target.memory.path]

        def private(state: State) -> Change:
            change = plan(state)
            if self.switches.tells_model and not change.tombstones:  # which only a clear has
                removed = removed_by(deltas.diff(state.document, change.document))
                waiting.see(fact for fact, _ in removed)
            return leaving_no_text(state, change) if self.switches.erases else change

        outcome = target.write(private)
        # Also with no summaries: after the debounce, that lets go of the text.
        is_one_fact = outcome.change.command in ("delete", "update")
        if self.switches.tells_model and is_one_fact and removed_by(outcome.delta):
            self._queue_rewrite(target)
        return outcome

    def agent_deleted(self, memory: HostedMemory, removed_folder: str) -> None:
        """Remove its memory, and let none of its queued conversations make that again."""
        self._waiting[memory.path].note_agent_deleted(memory.store.sources.clock())
        remove_memory(memory.store, removed_folder, self.switches.erases)

    def run(
        self,
        target: Target,
        thread: str,
        messages: list[Any],
        ask: Callable[[list[Any]], bool],
        is_compaction: bool = False,
        queued_at: float | None = None,
    ) -> bool:
        """Update the memory from a conversation that leaves the queue, or rewrite its summaries.

        `ask` is the host's own update, which never raises either.
        """
        waiting, turns = self._waiting[target.memory.path], None
        if thread != REWRITE_THREAD:
            if not waiting.take(thread):  # it has come past the queue
                self.queued(target, thread, messages, is_compaction, queued_at)
                waiting.take(thread)
            turns = waiting.dated(thread, turns_of(messages, thread))
        try:
            update = self._run(target, thread, turns, ask)
        except Exception:
            _logger.exception("the memory is not updated from thread %s", thread)
            return False
        if update and update.is_settled:
            waiting.let_go(update.seen)
        return update is not None

    def _run(
        self, target: Target, thread: str, turns: list[Turn] | None, ask: Callable[[Any], bool]
    ) -> Update | None:
        """The update, if it is done. With no `turns` it is a rewrite."""
        plan = partial(self._planned, target.memory, thread, turns)
        update = target.memory.store.read(plan, whole=True)
        if turns is not None and update.has_an_erasure_to_follow:
            # By itself, so that what it drops can be told from what the conversation changes.
            self._run(target, thread, None, ask)
            update = target.memory.store.read(plan, whole=True)
        for _ in range(_MOST_CALLS):
            messages = target.no_conversation() if update.is_rewrite else update.feed.messages
            token = _current.set(update)
            try:
                is_done = not update.needs_the_model or ask(messages)
            finally:
                _current.reset(token)
            if not update.is_overtaken:
                break
            update = target.memory.store.read(plan, whole=True)
        else:
            _logger.warning("each answer was overtaken by a delete, so the next update reads it")
            return None
        if not is_done:
            return None
        self._finish(target, thread, update)
        return update

    def _planned(
        self, memory: HostedMemory, thread: str, turns: list[Turn] | None, state: State
    ) -> Update:
        marks = read_marks(memory.store.layout())
        feed = None
        if turns is not None:
            read_elsewhere = partial(read_by_other_agents, memory.path)
            feed = feed_of(turns, marks, state.tombstones, thread, read_elsewhere)
        waiting = self._waiting[memory.path]
        waiting.look_for_the_agent(memory.store)
        return Update(state, feed, marks, waiting, self.switches.tells_model)

    def _finish(self, target: Target, thread: str, update: Update) -> None:
        """Mark what the model has read and been told."""
        _say_what_was_not_read(target, thread, update)
        told = [it.edit.mark for it in update.untold] if update.is_settled else []
        now = target.memory.store.sources.clock()
        self._waiting[target.memory.path].told_at.update(dict.fromkeys(told, now))
        if marks := [*update.feed.marks, *told]:
            target.memory.mark(marks, target.timeout)
        if update.untold and update.dropped_sentences:
            target.write(update.settling)
        if update.untold and update.has_lost_a_summary:
            self._queue_rewrite(target)

    def _queue_rewrite(self, target: Target) -> None:
        try:
            target.queue_rewrite()
        except Exception as error:  # the delete is made, and must not be reported as failed
            _logger.warning("the summaries are rewritten only at the next update: %s", error)


def is_managed() -> bool:
    """Whether this is within `Updates.run`."""
    return _current.get() is not None


def current_note() -> str:
    update = _current.get()
    return update.note if update else ""


def commit_answer(target: Target, shown: Document, apply: Apply) -> Outcome | None:
    """Commit the model's answer to the memory that it was `shown`, in the host's form.

    None: the answer is void, and `Updates.run` asks again.
    """
    update = _current.get()

    def plan(state: State) -> Change:
        seen = target.memory.form.edit_of(state.document, shown)
        # With no update, some program is taking the host's steps one by one.
        return update.change(state, seen, apply) if update else answered(state, seen, apply)

    if update is None:
        return target.write(plan)
    if read_by_other_agents(target.memory.path, update.feed.turns):
        update.is_overtaken = True  # during the call, a person has removed something there
        return None
    update.waiting.look_for_the_agent(target.memory.store)
    try:
        outcome = target.write(plan)
    except OvertakenError:
        update.is_overtaken = True
        return None
    update.outcome = outcome
    return outcome


def _say_what_was_not_read(target: Target, thread: str, update: Update) -> None:
    if count := update.feed.passed_over:
        what = f"{count_of(count, 'earlier turn')} of the thread {thread}"
        message = f"the model is not given {what}, which may be where a deleted fact came from"
        target.memory.store.warn(Notice("not_read", message))
    if update.barrier and (count := len(update.given.turns) - len(update.feed.turns)):
        what = f"{count_of(count, 'turn')} of the thread {thread}"
        skipped = [skip("not_read", None, field=what, revision=update.barrier.record.revision)]
        target.write(lambda state: Change(BY_MODEL, state.document, skipped, writer="model"))
