"""What a backup has had of the present memory, as far as their two histories tell."""

from collections.abc import Iterable
from functools import cached_property
from math import inf
from typing import Any

from memcli._backup.birthmarks import birthmark_of
from memcli._backup.saved import Saved, tombstones_new_to
from memcli._core.changes.change import State
from memcli._core.document import entries_of, facts_of
from memcli._core.facts import RawFact, id_of, ids_of
from memcli._core.history import delta as deltas
from memcli._core.history.lives import name_of
from memcli._core.history.pruning import leaves
from memcli._core.history.record import PRUNED, Record, Replacing, is_move
from memcli._core.history.timeline import Timeline
from memcli._core.history.tombstone import Tombstone, is_clear
from memcli._core.summaries.sections import (
    bare_sentences,
    sentences_in_summaries,
    summaries_of,
    updated_at,
)
from memcli._core.times import parse_time

_BRINGING_OLD_FACTS = ("restore", "undo", "import")


class CommonPast:
    """It `exists` if one of the two memories has come from the other, by an earlier restore."""

    def __init__(self, state: State, saved: Saved) -> None:
        self._state, self._saved = state, saved

    @cached_property
    def exists(self) -> bool:
        facts = entries_of(self._state.document)
        return self._has_its_salt or any(map(self._has_on_record, facts))

    @cached_property
    def is_of_another_memory(self) -> bool:
        """Whether the backup is no earlier state of this memory. The id may be the same."""
        saved = self._saved
        if saved.is_moving:
            return False
        if saved.whose.has_other_id:
            return True
        if self._has_one_history:
            return self._has_parted()
        if saved.tombstones.salt.value:
            return not self._has_its_history_within()
        return not self._was_made_here()

    def has_had(self, entry: Any) -> bool:
        """Whether the backup has had this very fact. Its text may have been learned twice."""
        return self._has_on_record(entry) or id_of(entry) in self._ids_that_came

    def sentences(self) -> set[str]:
        """Those of summaries that the backup has had, and those that it may have had."""
        if not self.exists:
            return set()
        found = {it for record in self._arrivals for it in _brought_by(record)}
        if history := self._saved.load_timeline():
            found |= sentences_in_summaries(history.latest_document())
            found |= _sentences_in(history.records)
            if gap := _end_of_gaps_in(history):
                found |= self.sentences_until(min(gap, self.last_taken_from_here(history)))
        return found

    def sentences_until(self, moment: float) -> set[str]:
        """Those that the present memory's summaries have had by that moment."""
        state, first = self._state, self._state.timeline.records[0]
        found = _sentences_in(it for it in state.timeline.records if time_of(it) <= moment)
        oldest = state.document_at(first.revision)
        for name, text in summaries_of(oldest).items():
            if min(updated_at(oldest, name) or time_of(first), time_of(first)) <= moment:
                found.update(bare_sentences(text))
        return found - {PRUNED}

    def last_taken_from_here(self, history: Timeline) -> float:
        """When the backup's memory, whose `history` this is, last took in this one. 0 if never."""
        stamps = {record.id for record in self._state.timeline.records if record.id}
        ids = {*ids_of(entries_of(self._state.document)), *self._state.tombstones.by_id}

        def has_taken(record: Record) -> bool:
            if record.id in stamps:  # it is in both histories
                return True
            has_our_facts = not ids.isdisjoint(ids_of(deltas.added(record.delta)))
            return record.command == "restore" and (has_our_facts or self._has_one_history)

        moments = list(map(time_of, filter(has_taken, history.records)))
        first = history.records[0]
        if self._has_one_history or not first.is_start:  # what came before it may be from here
            moments.append(time_of(first))
        return max(moments, default=0)

    @cached_property
    def erasures_of_everything(self) -> list[Tombstone]:
        """The backup's, of which the present memory knows nothing."""
        clears = self._saved.tombstones.unreleased.where(is_clear)
        batches = {it.batch_name for it in self._state.tombstones.own if it.batch}
        new = tombstones_new_to(self._state, clears).own
        return [it for it in new if it.batch_name not in batches]

    @property
    def _has_one_history(self) -> bool:
        """Whether one of the two has moved with its history."""
        return self._saved.tombstones.salt.value == self._state.salt.value

    def _has_parted(self) -> bool:
        """Whether the backup has gone on by itself, or is the very one that this memory left."""
        last = self._last_record_there
        here = [record for record in self._state.timeline.records if not record.only_skips]
        if not (last and here) or last.revision < here[0].revision:  # dropped here since
            return False
        stamps = [record.id or record.revision for record in here]  # a start has no stamp
        stamp = last.id or last.revision
        if stamp not in stamps:
            return True
        later = here[stamps.index(stamp) + 1 :]
        return bool(later) and is_move(later[0])

    def _has_its_history_within(self) -> bool:
        """As when deer-flow 2.1 has joined an agent's memory to its user's."""
        last = self._last_record_there
        if last and last.id:
            return any(record.id == last.id for record in self._state.timeline.records)
        return self._has_its_salt and not self._arrivals

    def _was_made_here(self) -> bool:
        """For a backup with no history. Its birthmark tells, or else its facts have to."""
        in_backup, there = self._saved.document or {}, self._saved.birthmark
        here = birthmark_of(self._state.path) if there and self._state.path else None
        if here not in (None, there):
            return False
        if self._state.timeline.start.last_updated == in_backup.get("lastUpdated", ""):
            return True
        shares_facts = not self._learned_here.isdisjoint(self._names_there)
        # A clone of a whole disk has the same birthmarks, so the facts must not speak against it.
        return (here is not None or shares_facts) and not self._lacks_an_older_fact()

    def _lacks_an_older_fact(self) -> bool:
        only_here = self._learned_here - self._names_there
        lacking = (it for it in facts_of(self._state.document) if name_of(it) in only_here)
        return any(map(self._is_older, lacking))

    @cached_property
    def _learned_here(self) -> set[str]:
        """The names of those facts."""
        timeline = self._state.timeline
        learned = list(entries_of(self._state.document_at(timeline.records[0].revision)))
        for record in (it for it in timeline.records if it.command not in _BRINGING_OLD_FACTS):
            learned += deltas.added(record.delta)
        return {name_of(it) for it in learned if isinstance(it, dict)}

    @cached_property
    def _names_there(self) -> set[str]:
        return set(map(name_of, facts_of(self._saved.document or {})))

    def _is_older(self, fact: RawFact) -> bool:
        return (parse_time(fact.get("createdAt")) or inf) < self._saved.saved_at

    @cached_property
    def _last_record_there(self) -> Record | None:
        there = self._saved.load_timeline()
        return there.newest(lambda record: not record.only_skips) if there else None

    @property
    def _has_its_salt(self) -> bool:
        return self._saved.tombstones.salt.value in (it.value for it in self._state.salt.all)

    def _has_on_record(self, entry: Any) -> bool:
        tombstones = self._saved.tombstones
        if fact_id := id_of(entry):
            return fact_id in self._ids_there
        return any(key in tombstones.by_text for key in tombstones.salt.keys_of(entry))

    @cached_property
    def _ids_there(self) -> set[str]:
        return self._saved.fact_ids()

    @cached_property
    def _arrivals(self) -> list[Record]:
        """The restores here of earlier backups of that memory. It may have kept no history."""
        return [
            record
            for record in self._state.timeline.records
            if isinstance(record.kind, Replacing) and record.kind.lacks_its_log
            if any(map(self._has_on_record, deltas.added(record.delta)))
        ]

    @cached_property
    def _ids_that_came(self) -> set[str]:
        return {it for r in self._arrivals for it in ids_of(deltas.added(r.delta))} - {""}


def time_of(record: Record) -> float:
    return parse_time(record.time) or 0


def _end_of_gaps_in(history: Timeline) -> float:
    """From when on it has every version of the summaries."""
    gaps = [it for it in history.records if PRUNED in leaves(it.delta["before"])]
    if not history.records[0].is_start:
        gaps.append(history.records[0])
    return max(map(time_of, gaps), default=0)


def _sentences_in(records: Iterable[Record]) -> set[str]:
    sides = (side for record in records for side in (record.delta["before"], record.delta["after"]))
    return {sentence for side in sides if side for sentence in sentences_in_summaries(side)}


def _brought_by(record: Record) -> set[str]:
    """Of a summary whose earlier text is pruned, nothing is known to have been brought."""
    before, after = summaries_of(record.delta["before"]), summaries_of(record.delta["after"])
    return {
        sentence
        for name, text in after.items()
        if before[name] != PRUNED
        for sentence in set(bare_sentences(text)).difference(bare_sentences(before[name]))
    }
