"""Making one history of two: an agent's own, and the one that its user's agents share."""

import heapq
from collections.abc import Iterator
from math import inf

from memcli._core.document import DEFAULT_AGENT, Document, entries_of
from memcli._core.history.delta import diff, replay, without_facts
from memcli._core.history.digests import Salt
from memcli._core.history.ledger import AgentPart, Ledger
from memcli._core.history.record import START, Record, Start, start_record
from memcli._core.history.tombstone import Tombstone

_AFTER_ITS_OWN = Start(follows_own_history=True)


def with_tombstones_of(shared: Ledger, own: Ledger, agent: str, latest: float = inf) -> Ledger:
    """Add an agent's `own` tombstones, with their salt: forgotten texts cannot be hashed anew.

    None gets a revision after the `latest`, or it would stop writes that begin later.
    """
    theirs, salt = own.tombstones_of(DEFAULT_AGENT).own, own.salts.as_one()
    dated = [it._replace(revision=int(min(it.revision, latest))) for it in theirs]
    return with_holds(shared, dated, salt, agent)


def with_holds(ledger: Ledger, tombstones: list[Tombstone], salt: Salt, agent: str) -> Ledger:
    """Give an agent `tombstones` from a history that has this `salt`."""
    added = [it._replace(salt=it.salt or salt.value, agent=agent) for it in tombstones]
    salts = ledger.salts.with_those_of(salt, agent)
    return ledger._replace(salts=salts, tombstones=[*ledger.tombstones, *added])


def with_history_of(shared: Ledger, own: Ledger, agent: str) -> Ledger:
    """Add an agent's `own` history to the `shared` one, which knows nothing of it yet."""
    latest = own.latest_document(DEFAULT_AGENT)
    on_json = max((n for n, r in enumerate(own.records, 1) if not r.is_shared), default=0)
    json_records = own.records[:on_json]
    records = [record._replace(owner=agent) for record in own.records[on_json:]]
    part = AgentPart(entries_of(latest), json_records)
    shared = with_tombstones_of(shared, own, agent).with_parts({agent: part})
    if not records:
        revision = max(record.revision for record in [*json_records, *shared.records[-1:]])
        start = start_record(revision, json_records[-1].time, agent, _AFTER_ITS_OWN)
        return appended(shared, start)
    first = records[0]
    if first.command != START:
        revision = first.revision if first.parent is None else first.parent
        # The agent's view begins here. It has no summaries to give: see `_interleaved`.
        records.insert(0, start_record(revision, first.time, agent, _AFTER_ITS_OWN))
    return _interleaved(shared, records, latest)


def appended(shared: Ledger, start: Record) -> Ledger:
    return shared.with_records(_linked([*shared.records, start]))


def _interleaved(shared: Ledger, records: list[Record], latest: Document) -> Ledger:
    """Merge the records by revision, and give each change of a summary to the one that made it.

    Each history has seen some of those changes late, as an outside write. But each record knows
    what the summaries were at its own revision, so the first that shows a change has made it.
    """
    document = shared.load_document()
    both = heapq.merge(
        _with_summaries(shared.records, document),
        _with_summaries(records, latest),
        key=lambda pair: (pair[0].revision, pair[0].time),
    )
    result: list[Record] = []
    before: Document | None = None
    for record, after in both:
        if not (
            record.only_skips
            or (isinstance(record.kind, Start) and record.kind.follows_own_history)
        ):
            if before is not None:
                delta = diff(before, after)
                record = record._replace(delta={**delta, "facts": record.delta["facts"]})
            before = after
        elif before is None:
            before = after
        result.append(record)
    document = {**(before or {}), "facts": entries_of(document)}
    return shared._replace(load_document=document.copy).with_records(_linked(result))


def _with_summaries(records: list[Record], latest: Document) -> Iterator[tuple[Record, Document]]:
    """Each record, with the document as it left it, less the facts."""
    pairs: list[tuple[Record, Document]] = []
    document = {**latest, "facts": []}
    for record in reversed(records):
        pairs.append((record, document))
        document = replay(document, [without_facts(record.delta)], backwards=True)
    yield from reversed(pairs)


def _linked(records: list[Record]) -> list[Record]:
    linked = records[:1]
    for record in records[1:]:
        linked.append(record._replace(parent=linked[-1].revision))
    return linked
