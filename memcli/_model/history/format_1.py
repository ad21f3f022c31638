"""Reading history format 1. Its lines are upgraded as they are read; the next write stores that."""

import re
from typing import Any

from memcli._model.history.digests import OLD
from memcli._model.history.timeline import Record
from memcli._model.history.tombstones import Tombstone
from memcli._model.values.document import Erased

# Format 1 wrote this in place of each erased value.
_MARKER = "⟦forgotten⟧"


def upgraded_record(record: Record) -> Record:
    delta = record["delta"]
    for step in delta["facts"]:
        for side in ("before", "after"):
            if side in step:
                step[side] = _upgraded_entry(step[side])
    delta["before"], delta["after"] = _unmarked(delta["before"]), _unmarked(delta["after"])
    if "skipped" in record:
        record["skipped"] = _unmarked(record["skipped"])
    if "tombstones" in record:
        record["tombstones"] = upgraded_stones(record["tombstones"])
    if revives := record.get("revives"):  # ids and digests, in one list
        revives += [OLD + key for key in revives if re.fullmatch("[0-9a-f]{24}", key)]
    return record


def upgraded_stones(stones: list[Tombstone]) -> list[Tombstone]:
    for stone in stones:
        if "texts" in stone:
            stone["texts"] = [OLD + key for key in stone["texts"]]
        if "phrases" in stone:
            stone["phrases"] = {OLD + key: phrase for key, phrase in stone["phrases"].items()}
    return stones


def _upgraded_entry(entry: Any) -> Any:
    if entry == _MARKER:
        return Erased()
    is_erased = isinstance(entry, dict) and entry.get("content") == _MARKER
    return Erased(_unmarked(entry)) if is_erased else _unmarked(entry)


def _unmarked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unmarked(item) for key, item in value.items() if item != _MARKER}
    if isinstance(value, list):
        return [_unmarked(item) for item in value if item != _MARKER]
    return value
