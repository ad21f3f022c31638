"""A memory that was moved away from its history: knowing it again, and joining two histories."""

from memcli._model.history.timeline import Timeline
from memcli._model.history.tombstones import Graveyard, Hold, Tombstone, tombstone_for
from memcli._model.values.document import Document, entries_of, ids_of, is_erased


def goes_on_from(document: Document, timeline: Timeline) -> bool:
    """Whether it has most of the facts that this history ends with, and none that it deleted."""
    had, has = (set(ids_of(entries_of(d))) - {""} for d in (timeline.latest_document(), document))
    return 2 * len(had & has) > len(had) and has.isdisjoint(timeline.graveyard.by_id)


def with_deletes_of(kept: Timeline, other: Timeline) -> Graveyard:
    """The tombstones of `kept`, and those of `other` as far as its records still have the texts."""
    steps = (step for record in other.records for step in record["delta"]["facts"])
    versions = (s["before"] for s in steps if "before" in s and not is_erased(s["before"]))
    by_key = {key: version for version in versions for key in other.salt.keys_of(version)}

    def remade(stone: Tombstone) -> Tombstone:
        wordings = [by_key[key] for key in stone.get("texts", ()) if key in by_key]
        new = tombstone_for(kept.salt, [], wordings, Hold(0, "conversations" in stone), 0)
        new["ids"], new["until"] = stone.get("ids", []), stone["until"]
        new["revision"] = kept.records[-1]["revision"]
        return new

    return Graveyard([*kept.graveyard.stones, *map(remade, other.graveyard.stones)], kept.salt)
