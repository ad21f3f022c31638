"""What people have removed from a memory, and how much of that its model can be told."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from memcli._core.changes.change import State
from memcli._core.document import facts_of
from memcli._core.facts import RawFact, id_of, text_of
from memcli._core.history import delta as deltas
from memcli._core.history.record import Record
from memcli._core.history.tombstone import TOLD_FOR, Tombstone, is_clear, is_holding
from memcli._core.history.tombstones import Tombstones
from memcli._core.summaries.removals import Removed, removed_by
from memcli._core.times import parse_time
from memcli._hosts.extraction import CLEAR_ALL
from memcli._text.folding import fold

MOST_TEXTS = 100  # in one note. That is deer-flow's usual limit on facts


class Edit(NamedTuple):
    """A person's commit that has removed something."""

    record: Record
    tombstones: list[Tombstone]
    is_sweep: bool  # a forget or a clear, of which the model is never told

    @property
    def time(self) -> float:
        return parse_time(self.record.time) or 0

    @property
    def mark(self) -> str:
        """Among the memory's marks, this says that the summaries have been rewritten for it."""
        return f"told {self.record.id}"

    @property
    def is_erased(self) -> bool:
        return any(tombstone.erasure for tombstone in self.tombstones)


class Told(NamedTuple):
    """An edit, and the texts that it has removed."""

    edit: Edit
    texts: list[Removed]
    is_whole: bool  # False if the model cannot be given all of them


def edits_in(state: State) -> Iterator[Edit]:
    """Those that still bear on the model's updates, newest first."""
    made: dict[int, list[Tombstone]] = {}
    for tombstone in state.tombstones.own:
        made.setdefault(tombstone.revision, []).append(tombstone)
    for record in reversed(state.timeline.records):
        if record.writer != "person" or record.only_skips:
            continue
        command, own = record.command, made.get(record.revision, [])
        if command == CLEAR_ALL or any(map(is_clear, own)):
            yield Edit(record, own, is_sweep=True)
            if command != "import":  # an import may bring a summary that says an earlier one
                return
        elif command == "forget":
            if _has_forgotten_something(record, own):
                yield Edit(record, own, is_sweep=True)
        elif held := [it for it in own if it.named.texts and is_holding(it, state.now - TOLD_FOR)]:
            yield Edit(record, held, is_sweep=False)


def _has_forgotten_something(record: Record, tombstones: list[Tombstone]) -> bool:
    standing = [tombstone for tombstone in tombstones if not tombstone.is_released]
    names_a_fact = any(it.named.ids or it.named.texts for it in standing)
    return bool(standing) and (names_a_fact or not deltas.is_empty(record.delta))


class Teller:
    """Finds the texts of edits: in history, or if they are erased, among the facts `seen`."""

    def __init__(self, state: State, seen: Sequence[RawFact]) -> None:
        self._state, self._seen = state, seen

    def told(self, edits: Iterable[Edit]) -> Iterator[Told]:
        room = MOST_TEXTS
        for edit in edits:
            if edit.is_sweep:
                yield Told(edit, [], is_whole=False)
                continue
            gone = [removed for removed in self._removed_by(edit) if self._is_gone(removed)]
            texts = [removed for removed in gone if not self._is_forgotten(removed, edit)][:room]
            room -= len(texts)
            yield Told(edit, texts, len(texts) == len(gone) and self._is_known(edit))

    def _removed_by(self, edit: Edit) -> Iterator[Removed]:
        """Each with the text that its fact has today, however often that was corrected."""
        held = Tombstones(edit.tombstones, self._state.salt)
        in_history = [removed.fact for removed in removed_by(edit.record.delta)]
        for fact in self._seen if edit.is_erased else in_history:
            if held.matching(fact, by_id=False):
                yield Removed(fact, self._live.get(id_of(fact), ""))

    def _is_known(self, edit: Edit) -> bool:
        if edit.is_erased:
            return any(self._removed_by(edit))
        return all(text_of(removed.fact) for removed in removed_by(edit.record.delta))

    def _is_gone(self, removed: Removed) -> bool:
        return not (fold(text_of(removed.fact)) in self._said or removed.is_still_true)

    def _is_forgotten(self, removed: Removed, edit: Edit) -> bool:
        """An erasure may still be owed, and a deleted text may contain a forgotten one."""
        if self._forgets.after(edit.record.revision).matching(removed.fact):
            return True
        return self._forgets.is_mentioned_in(text_of(removed.fact))

    @cached_property
    def _forgets(self) -> Tombstones:
        return self._state.tombstones.erasing.where(lambda it: not it.is_a_users_delete)

    @cached_property
    def _live(self) -> dict[str, str]:
        return {id_of(it): text_of(it) for it in facts_of(self._state.document) if id_of(it)}

    @cached_property
    def _said(self) -> set[str]:
        return {fold(text_of(fact)) for fact in facts_of(self._state.document)}
