"""History and state as plain data: what `log`, `diff` and `status` say."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from memcli._model.changes.change import State
from memcli._model.changes.draft import Draft
from memcli._model.history import delta as deltas
from memcli._model.history.delta import ABSENT, Delta
from memcli._model.history.timeline import START, Record
from memcli._model.history.tombstones import is_holding
from memcli._model.values.document import as_text, facts_of, id_of, is_bookkeeping, summaries_of
from memcli._model.values.times import format_time

Report = dict[str, Any]
_TOLD = ("revision", "parent", "time", "command", "actor", "base", "undoes", "releases", "note")


def log(state: State, fact: str | None, limit: int | None) -> list[Report]:
    records = (r for r in reversed(state.timeline.records) if r["command"] != START)
    entries = map(_entry, records)
    return list(islice(entries if fact is None else _about(state, fact, entries), limit))


def diff(state: State, start: int | None, end: int | None) -> Report:
    for revision in (start, end):
        if revision is not None and revision != state.revision:
            state.record_of(revision)
    end = state.revision if end is None else end
    if start is None:
        parent = state.record_of(end)["parent"]
        start = end if parent is None else parent
    delta = deltas.diff(state.document_at(start), state.document_at(end))
    return {"from": start, "to": end, **described(delta)}


def status(state: State) -> Report:
    facts = facts_of(state.document)
    holds: dict[int, Report] = {}
    for stone in state.graveyard.stones:
        if is_holding(stone, state.now):
            until = None if stone["until"] is None else format_time(stone["until"])
            hold = holds.setdefault(stone["revision"], {"revision": stone["revision"], "texts": 0})
            hold["until"] = until
            hold["texts"] += len(stone.get("texts", ())) + ("selection" in stone)
    return {
        "revision": state.revision,
        "facts": len(facts),
        "categories": dict(Counter(as_text(fact.get("category")) for fact in facts).most_common()),
        "summaries": sum(map(bool, summaries_of(state.document).values())),
        "lastUpdated": state.document.get("lastUpdated"),
        "oldestRevision": state.timeline.records[0]["revision"],
        "holds": list(holds.values()),
    }


def described(delta: Delta) -> Report:
    """The facts that came, changed and went, and each field that changed."""
    pairs = deltas.updated(delta)
    versions = [(id_of(new) or "(no id)", old, new) for old, new in pairs]
    changes = [
        {"id": owner or None, "field": ".".join(path)}
        | {side: value for side, value in (("before", old), ("after", new)) if value is not ABSENT}
        for owner, before, after in [*versions, ("", delta["before"], delta["after"])]
        for path, old, new in deltas.changed_fields(before, after)
        if not is_bookkeeping(owner, path) and not (old is ABSENT and new == "")
    ]
    return {
        "added": deltas.added(delta),
        "updated": [new for _, new in pairs],
        "deleted": deltas.deleted(delta),
        "changes": changes,
    }


def _entry(record: Record) -> Report:
    told = {key: record.get(key) for key in _TOLD if key in record}
    return {**told, **described(record["delta"]), "skipped": record.get("skipped", [])}


def _about(state: State, fact: str, entries: Iterator[Report]) -> Iterator[Report]:
    draft = Draft(state)
    fact_id, is_known = draft.full_id(fact), False
    for entry in entries:
        parts = ("added", "updated", "deleted", "changes", "skipped")
        own = {part: [item for item in entry[part] if id_of(item) == fact_id] for part in parts}
        if any(own.values()):
            is_known = True
            yield entry | own
    if not (is_known or draft.has_id(fact_id) or draft.deleted_in(fact_id) is not None):
        raise draft.not_found(fact_id)
