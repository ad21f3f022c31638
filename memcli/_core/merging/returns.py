"""Extracted facts that resemble one deleted before them.

They are let in and flagged, because no test of wording tells a rewording from a correction.
"""

from bisect import bisect_left
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from memcli._core.changes.change import Change, State
from memcli._core.diagnostics import Command, Message
from memcli._core.document import facts_of
from memcli._core.errors import Notice
from memcli._core.facts import RawFact, id_of, scope_of, source_of, text_of
from memcli._core.history import delta as deltas
from memcli._core.history.record import EXPIRE, Edit, GoBack, Record, Return, Rollback, Undo
from memcli._core.summaries.removals import removals

# A write holds the lock meanwhile, so it compares only so many facts a side. `audit` takes all.
_MOST_PER_WRITE = 1000


class Dated(NamedTuple):
    """A fact, and the revision in which it came or went."""

    revision: int
    fact: RawFact


class Comeback(NamedTuple):
    """A live fact, and the deleted one that it resembles."""

    fact: RawFact
    deleted: Dated


def flagged(state: State, change: Change, but: Container[int] = ()) -> Change:
    """`change`, with a notice and a mark for each fact that it brings back in other words.

    It goes by the deletes of all revisions `but` these.
    """
    if not state.tombstones.by_id:
        return change
    added = deltas.added(deltas.diff(state.document, change.document))
    arrivals = [Dated(state.revision + 1, fact) for fact in added if _is_extracted(fact)]
    if not arrivals:
        return change
    gone = [it for it in deleted_facts(state) if it.revision not in but][-_MOST_PER_WRITE:]
    if not (returns := list(_returns(arrivals[:_MOST_PER_WRITE], gone))):
        return change
    lookalikes: list[Return] = [
        {"id": id_of(fact), "of": id_of(deleted.fact), "revision": deleted.revision}
        for fact, deleted in returns
    ]
    notices = [*change.notices, *map(_notice, returns)]
    return change._replace(lookalikes=lookalikes, notices=notices)


def returned_in(state: State) -> list[Comeback]:
    """The live facts that came back, as far as history reaches."""
    if not (gone := deleted_facts(state)):
        return []
    came = {
        id_of(fact): record
        for record in state.timeline.records
        if not isinstance(record.kind, Undo | Rollback | GoBack)  # they bring back another's
        for fact in deltas.added(record.delta)
    }
    arrivals = [
        Dated(record.revision, fact)
        for fact in filter(_is_extracted, facts_of(state.document))
        if (record := came.get(id_of(fact))) and record.writer != "person"
    ]
    return list(_returns(arrivals, gone))


def deleted_facts(state: State) -> list[Dated]:
    """The facts that someone chose to delete, oldest first, unless forgotten or revived."""
    still_deleted = state.tombstones.by_id
    records = (r for r in state.timeline.records if r.tombstones and _deletes_by_choice(r))
    deletes = (it for it in removals(records, {}) if it.is_a_delete)
    found = (Dated(it.record.revision, it.removed.fact) for it in deletes)
    return [
        deleted
        for deleted in found
        if (tombstone := still_deleted.get(id_of(deleted.fact)))
        and tombstone.revision == deleted.revision
    ]


def _deletes_by_choice(record: Record) -> bool:
    """Whether a record's deletes were meant as such, and not to reword or to make room."""
    if record.writer == "person":
        return not (isinstance(record.kind, Edit) and record.kind.drops_duplicates)
    return record.command != EXPIRE and not deltas.added(record.delta)


def _is_extracted(entry: Any) -> bool:
    return type(entry) is dict and source_of(entry) != "manual"


def _returns(arrivals: list[Dated], gone: list[Dated]) -> Iterator[Comeback]:
    if not (arrivals and gone):
        return
    from memcli._text.likeness import Neighbours, Wording

    neighbours = Neighbours(Wording(text_of(deleted.fact)) for deleted in gone)
    for revision, fact in arrivals:
        if earlier := bisect_left(gone, revision, key=lambda deleted: deleted.revision):
            close = (gone[position] for position in neighbours.of(Wording(text_of(fact)), earlier))
            if deleted := next((d for d in close if scope_of(d.fact) == scope_of(fact)), None):
                yield Comeback(fact, deleted)


def _notice(found: Comeback) -> Notice:
    fact_id, deleted = id_of(found.fact), found.deleted
    return Notice(
        "returned",
        Message(
            "{} resembles {}, which was deleted in revision {}. It was let in, since it may be "
            "a correction. See {}.",
            fact_id or "a new fact",
            id_of(deleted.fact),
            deleted.revision,
            Command("audit"),
        ),
    )
