"""One call of deer-flow's model: what it is to read, and what may come of its answer."""

from collections.abc import Callable, Container, Sequence
from functools import partial
from math import inf
from typing import Any

from memcli._core.changes.change import Change, Doomed, State
from memcli._core.document import Document, entries_of, facts_of
from memcli._core.erasure.building import erasing
from memcli._core.errors import Notice
from memcli._core.facts import RawFact, id_of, text_of
from memcli._core.history.record import REWRITE, is_of_a_summary
from memcli._core.history.tombstone import NO_HOLD, Cause
from memcli._core.marks import MessageMarks
from memcli._core.merging.late_writes import Base
from memcli._core.summaries.mending import mend
from memcli._core.summaries.sections import (
    sentences_in_summaries,
    summaries_of,
    with_summaries,
)
from memcli._core.summaries.terms import Terms
from memcli._hosts.edits import Edit, Teller, Told, edits_in
from memcli._hosts.extraction import ChangesSinceQueued, extracted
from memcli._hosts.feeding import Feed
from memcli._hosts.note import NOTHING_LEFT, REMINDER, note_of
from memcli._hosts.waiting import Waiting
from memcli._store.outcome import Outcome
from memcli._text.folding import sentences_of

# Applies the model's answer to the present memory, as the host does. Gives the new document, and
# the facts that it has left out because something stops them.
Apply = Callable[[State, ChangesSinceQueued], tuple[Document, Sequence[RawFact]]]
_KEPT_IN_HISTORY = Notice(
    "cannot_tell",
    "the model has dropped more from the summaries than a removal explains. So that `undo` can "
    "bring that back, it stays in history, and may reword what was removed. `prune` erases it.",
)


class OvertakenError(Exception):
    """A person has removed something during the call, so the answer may say it in other words."""


class Update:
    """A turn that was queued before a removal is read with the note of it, or not at all.

    With no `feed` it is a *rewrite*: the model only takes removed texts out of the summaries.
    """

    def __init__(
        self,
        state: State,
        feed: Feed | None,
        marks: MessageMarks,
        waiting: Waiting,
        tells_model: bool,
    ) -> None:
        self.is_rewrite, self._tells_model = feed is None, tells_model
        self.waiting, self._agent_deleted_at = waiting, waiting.agent_deleted_at
        self.given = self.feed = (feed or Feed([], [], 0)).after(self._agent_deleted_at)
        edits = self._edits_in(state)
        self._known = {edit.mark for edit in edits}
        done = marks.among(self._known)

        def is_needed(edit: Edit) -> bool:
            """Also for a turn that was queued while the summaries still waited for it."""
            last_moment = waiting.told_at.get(edit.mark, edit.time)
            return edit.mark not in done or last_moment > (self.feed.queued_at or inf)

        self.seen = waiting.facts
        found = list(Teller(state, self.seen).told(filter(is_needed, edits)))
        # The newest removal that the model cannot be told of.
        self.barrier = next((told.edit for told in found if not told.is_whole), None)
        if self.barrier:
            self.feed = self.feed.after(self.barrier.time)
        self._told: list[Told] = [it for it in found if it.texts and is_needed(it.edit)]
        self.untold = [told for told in self._told if told.edit.mark not in done]
        follows_one = self.feed.follows_a_removal or not all(edit.is_sweep for edit in edits)
        self.note = note_of(self._told, self.feed.newer_than) or (REMINDER if follows_one else "")
        self.has_summaries = any(summaries_of(state.document).values())
        self.outcome: Outcome | None = None  # once the answer is committed
        self.is_overtaken = False

    @property
    def needs_the_model(self) -> bool:
        if self.is_rewrite:
            return bool(self.untold) and self.has_summaries
        return bool(self.feed.turns)

    def change(self, state: State, shown: Document, apply: Apply) -> Change:
        """What the answer comes to. `shown` is the memory as the model saw it."""
        if any(edit.mark not in self._known for edit in self._edits_in(state)):
            raise OvertakenError
        if self.waiting.agent_deleted_at != self._agent_deleted_at:
            raise OvertakenError
        if self.is_rewrite:
            return answered(state, shown, partial(_only_rewriting, apply))
        return answered(state, shown, apply, self.feed.queued_at)

    @property
    def is_settled(self) -> bool:
        """Whether the summaries now follow all that the model can be told."""
        has_landed = self.outcome is not None and not self.has_lost_a_summary
        return has_landed or not (self.has_summaries and self.untold)

    @property
    def has_lost_a_summary(self) -> bool:
        """Whether one of the answer's summaries gave way to a newer one, which is not rewritten."""
        skipped = self.outcome.change.skipped if self.outcome else ()
        return any(it["reason"] == "outdated" and is_of_a_summary(it) for it in skipped)

    @property
    def dropped_sentences(self) -> list[str]:
        if not self.outcome:
            return []
        before, after = self.outcome.state.document, self.outcome.change.document
        return sorted(sentences_in_summaries(before) - sentences_in_summaries(after))

    @property
    def has_an_erasure_to_follow(self) -> bool:
        return self.has_summaries and any(told.edit.is_erased for told in self.untold)

    def settling(self, state: State) -> Change:
        """Log that the summaries follow the edits, and erase what went from them for that."""
        change = Change(REWRITE, state.document).recorded_if(True)
        if not self.has_an_erasure_to_follow:
            return change
        dropped = self.dropped_sentences
        sentences = self._sharing_words(dropped)
        if self._may_be_paraphrases(set(dropped).difference(sentences)):
            sentences = dropped
        elif self.is_rewrite:
            change = change._replace(notices=[_KEPT_IN_HISTORY])
        if not sentences:
            return change
        return erasing(state, change, Doomed(Cause.USERS_DELETE, NO_HOLD, sentences=sentences))

    def _may_be_paraphrases(self, dropped: set[str]) -> bool:
        """Whether these sentences can have gone for the removals alone.

        A conversation changes other things too, and so may a bad model. `undo` needs those.
        Each removal that memcli found in no summary explains one sentence of each, if no name
        or number goes with that.
        """
        if not (self.is_rewrite and self.outcome):
            return False
        before, after = self.outcome.state.document, self.outcome.change.document
        if len(dropped) > 1 and not _says_something(after):
            return False
        removed = [text_of(it.fact) for told in self.untold for it in told.texts]
        known = Terms("\n".join([*removed, *summaries_of(after).values()])).keys
        if any(term.is_distinctive for it in dropped for term in Terms(it).lacking_in(known)):
            return False
        count = sum(len(told.texts) for told in self.untold if not told.edit.record.mends)
        summaries = summaries_of(before).values()
        by_summary = (dropped.intersection(map(str.strip, sentences_of(it))) for it in summaries)
        return all(len(sentences) <= count for sentences in by_summary)

    def _sharing_words(self, sentences: list[str]) -> list[str]:
        removed = [it for told in self.untold if told.edit.is_erased for it in told.texts]
        document = with_summaries({"facts": []}, {"earlierContext": "\n".join(sentences)}, None)
        found = mend(document, removed, None, may_change=lambda _: False).find_left(removed)
        return [left.sentence for left in found]

    def _edits_in(self, state: State) -> list[Edit]:
        return [edit for edit in edits_in(state) if self._tells_model or edit.is_sweep]


def _says_something(document: Document) -> bool:
    return any(text not in ("", NOTHING_LEFT) for text in summaries_of(document).values())


def answered(state: State, shown: Document, apply: Apply, queued_at: float | None = None) -> Change:
    since = ChangesSinceQueued(state, Base(state.revision, shown), queued_at)
    edit, refused = apply(state, since)
    return extracted(state, Base(state.revision, state.document), edit, since, refused)


def _only_rewriting(
    apply: Apply, state: State, since: ChangesSinceQueued
) -> tuple[Document, Sequence[RawFact]]:
    """Take from an answer only the new wordings of the summaries that the memory has."""
    edit, _ = apply(state, since)
    new, old = summaries_of(edit), summaries_of(state.document)
    rewritten = {name: new.get(name, text) for name, text in old.items() if text}
    return with_summaries(state.document, rewritten, None), []


def without_stopped(
    answer: dict[str, Any], thread: str | None, since: ChangesSinceQueued
) -> tuple[dict[str, Any], list[RawFact]]:
    """The model's `answer` with each fact blanked that is stopped, and those facts.

    2.1 passes over a blank text. It then evicts nothing for that fact, and removes nothing
    that it was to replace. The list keeps its length, as removals point into it.
    """
    facts, refused = [], []
    for fact in answer["newFacts"]:
        new = {key: fact[key] for key in ("content", "category", "confidence")}
        new["source"] = thread or "unknown"
        if since.stopping(new):
            refused.append(new)
            fact = {**fact, "content": ""}
        facts.append(fact)
    return {**answer, "newFacts": facts}, refused


def sparing(
    ids: Container[str], document: Document, apply: Callable[[Document], Document]
) -> Document:
    """Have 2.0.0 `apply` an answer without evicting these facts. It keeps the most confident."""
    spared = {id_of(fact): fact for fact in facts_of(document) if id_of(fact) in ids}
    facts = [
        {**it, "confidence": inf} if id_of(it) in spared else it for it in entries_of(document)
    ]
    edit = apply({**document, "facts": facts})
    return {**edit, "facts": [spared.get(id_of(entry), entry) for entry in entries_of(edit)]}
