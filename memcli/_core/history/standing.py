"""Which tombstones still stand: after releases and revivals, and for an agent that came later."""

from collections.abc import Iterable, Sequence

from memcli._core.history.record import Record, Release
from memcli._core.history.tombstone import NOT_HELD, Batch, Erasure, Named, Tombstone


def standing(tombstones: list[Tombstone], records: Sequence[Record]) -> list[Tombstone]:
    """The tombstones after these records, which set some, cancel some, and end some holds."""
    made: list[Tombstone] = []
    released: set[tuple[str, int | None]] = set()  # agents and revisions
    released_batches: set[str] = set()
    revivals: dict[str, dict[str, int]] = {}  # by agent: when each id or key was last revived
    for record in records:
        made += record.tombstones
        if isinstance(record.kind, Release):
            released.add((record.kind.holder or record.agent, record.kind.revision))
            released_batches.update(record.kind.batches)
        if record.revives:
            revived = revivals.setdefault(record.agent, {})
            revived |= dict.fromkeys(record.revives, record.revision)

    left = []
    for tombstone in (*tombstones, *made):
        if released_batches and tombstone.batch_name in released_batches:
            tombstone = as_released(tombstone)
        elif released and (tombstone.agent, tombstone.revision) in released:
            tombstone = _released_for_its_agent(tombstone)
        revived, named = revivals.get(tombstone.agent, {}), tombstone.named
        if not revived.keys().isdisjoint([*named.ids, *named.texts]):
            before, tombstone = tombstone, _without_revived(tombstone, revived)
            left += _for_older_summaries(before, tombstone)
        if tombstone.names_something or tombstone.batch:
            left.append(tombstone)
    return left


def for_later_agents(
    tombstones: Iterable[Tombstone], known: Iterable[Tombstone] = ()
) -> list[Tombstone]:
    """Those that an agent takes over. Its `known` ones show which forgets have reached it."""
    passing = [
        _passed_on(it, it.batch) for it in tombstones if it.batch and it.batch.for_later_agents
    ]
    if not passing:
        return []
    batches = {tombstone.batch_name for tombstone in known}
    return [it for it in passing if it.batch_name not in batches and it.names_something]


def for_one_agent(tombstone: Tombstone) -> Tombstone:
    """A copy that no other agent takes over."""
    batch = tombstone.batch
    return (
        tombstone.with_erasure(batch=batch._replace(for_later_agents=False)) if batch else tombstone
    )


def released_part_of(batch: str) -> Tombstone:
    """It stops nothing. It only keeps an agent from taking over the tombstones of this batch."""
    return Tombstone(Named(), NOT_HELD, Erasure(is_released=True, batch=Batch(batch)))


def as_released(tombstone: Tombstone) -> Tombstone:
    stops = tombstone.selection or tombstone.named._replace(conversations={}, outer_scopes={})
    ended = tombstone._replace(stops=stops, until=NOT_HELD)
    if not ended.erasure:
        return ended
    batch = ended.batch and ended.batch._replace(until_for_others=None)
    return ended.with_erasure(is_released=True, batch=batch)


def _passed_on(tombstone: Tombstone, batch: Batch) -> Tombstone:
    """An id means nothing in another agent's memory."""
    stops = tombstone.selection or tombstone.named._replace(ids=())
    passed = tombstone._replace(stops=stops).with_erasure(reached=())
    if batch.until_for_others is None:
        return passed
    passed = passed._replace(until=batch.until_for_others)
    return passed.with_erasure(is_released=False, batch=batch._replace(until_for_others=None))


def _released_for_its_agent(tombstone: Tombstone) -> Tombstone:
    if not (tombstone.batch and tombstone.batch.for_later_agents):
        return as_released(tombstone)
    if tombstone.is_released:
        return tombstone
    batch = tombstone.batch._replace(until_for_others=tombstone.until)
    return as_released(tombstone).with_erasure(batch=batch)


def _without_revived(tombstone: Tombstone, revived: dict[str, int]) -> Tombstone:
    def stands(key: str) -> bool:
        return revived.get(key, -1) < tombstone.revision

    named = tombstone.named
    ids, texts = list(filter(stands, named.ids)), list(filter(stands, named.texts))
    conversations = {digest: key for digest, key in named.conversations.items() if stands(key)}
    outer_scopes = {digest: key for digest, key in named.outer_scopes.items() if stands(key)}
    left = tombstone._replace(stops=Named(ids, texts, conversations, outer_scopes))
    if not left.erasure:
        return left
    phrases = {key: phrase for key, phrase in left.erasure.phrases.items() if stands(key)}
    return left.with_erasure(phrases=phrases, cuts=left.erasure.cuts if texts else {})


def _for_older_summaries(before: Tombstone, after: Tombstone) -> list[Tombstone]:
    """Keep the phrases of a text that is added again: its erased sentences stay out."""
    if not (before.erasure and after.erasure):
        return []
    kept = after.erasure.phrases
    lost = {key: phrase for key, phrase in before.erasure.phrases.items() if key not in kept}
    if not lost:
        return []
    lasting = before._replace(stops=Named(), until=NOT_HELD, origin=None)
    cuts = {} if after.erasure.cuts else before.erasure.cuts
    batch = before.batch and Batch(before.batch.name)
    return [lasting.with_erasure(phrases=lost, cuts=cuts, reached=(), batch=batch)]
