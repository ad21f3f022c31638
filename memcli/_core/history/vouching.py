"""A person who adds what an updater has added already *vouches* for it.

That changes nothing in the memory. History notes it all the same, so that a rollback of the
updater's writes keeps the fact.
"""

from collections.abc import Iterable, Iterator, Sequence

from memcli._core.facts import SEED, RawFact, has_erased_text, id_of, is_manual
from memcli._core.history import delta as deltas
from memcli._core.history.record import Record, Skip


def duplicates_among(skipped: Iterable[Skip]) -> set[str]:
    """The ids of the facts that had the text of an add or an import already."""
    ids = (skip.get("of") or skip["id"] for skip in skipped if skip["reason"] == "duplicate")
    return set(filter(None, ids))


def plainly_by_people(facts: Iterable[RawFact]) -> set[str]:
    return {id_of(fact) for fact in facts if is_manual(fact) or SEED in fact}


def awaits_a_person(ids: set[str], records: Sequence[Record]) -> bool:
    """Whether an updater wrote one of these facts, and no person has vouched for it since."""
    for record in reversed(records):
        written = {id_of(fact) for fact in _texts_written(record)}
        if record.writer == "person":
            ids = ids - written - _vouched_in(record)
        elif not ids.isdisjoint(written):
            return True
    return False


def vouched_for(records: Iterable[Record], reversed_ones: set[int]) -> list[RawFact]:
    """The facts of some commits that a person has vouched for, as they were at that time.

    Those commits are given by `id()`. A fact that another commit changed later is not among them.
    """
    written: dict[str, RawFact] = {}
    vouched: dict[str, RawFact] = {}
    for record in records:
        if id(record) in reversed_ones:
            written |= {id_of(fact): fact for fact in _texts_written(record)}
            continue
        updated = (old for old, _ in deltas.updated(record.delta))
        for old in (*updated, *deltas.deleted(record.delta)):
            written.pop(id_of(old), None)
            vouched.pop(id_of(old), None)
        vouched |= {it: written[it] for it in _vouched_in(record) if it in written}
    return [fact for fact in vouched.values() if not has_erased_text(fact)]


def _vouched_in(record: Record) -> set[str]:
    is_a_persons = record.writer == "person" and record.is_this_agents
    return duplicates_among(record.skipped) if is_a_persons else set()


def _texts_written(record: Record) -> Iterator[RawFact]:
    yield from deltas.added(record.delta)
    yield from (new for _, new in deltas.reworded(record.delta))
