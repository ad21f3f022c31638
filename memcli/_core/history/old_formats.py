"""Reading history formats 1 and 2. Lines are upgraded as they are read; a write stores that."""

import re
from typing import Any

from memcli._core.document import DEFAULT_AGENT
from memcli._core.facts import Erased
from memcli._core.history.digests import OLD
from memcli._core.history.timeline import START, Record, WriterKind
from memcli._core.history.tombstones import NOT_HELD, UNTIL_RELEASED, Tombstone

# Format 1 wrote this in place of each erased value.
_MARKER = "⟦forgotten⟧"
_UPDATES = ("merge", "remember", "consolidate")


def upgrade_record(record: Any, form: int) -> Record:
    if form == 1:
        _upgrade_from_1(record)
    if "tombstones" in record:
        upgrade_tombstones(record["tombstones"], form)
    if record.pop("counted", False):  # on the folder, where each agent had a history to itself
        record["agent"] = DEFAULT_AGENT
    if record["command"] == START and record["digest"] is None:
        record["existing"] = []
    if record["command"] == "dedupe":
        record["duplicates"] = True
    upgraded: Record = record | {"writer": _likely_writer(record)}
    return upgraded


def upgrade_tombstones(tombstones: list[Any], form: int) -> list[Tombstone]:
    for tombstone in tombstones:
        until = tombstone["until"]
        tombstone["until"] = UNTIL_RELEASED if until is None else until or NOT_HELD
        if form == 1 and "texts" in tombstone:
            tombstone["texts"] = [OLD + key for key in tombstone["texts"]]
        if form == 1 and "phrases" in tombstone:
            tombstone["phrases"] = {OLD + key: it for key, it in tombstone["phrases"].items()}
    return tombstones


def _likely_writer(record: Record) -> WriterKind:
    """These formats did not say, so this is the one place that goes by names."""
    command, actor = record["command"], record["actor"]
    by_adapter = actor in ("deer-flow", "crewai") and command in _UPDATES
    if by_adapter or actor.endswith(" (MCP)"):
        return "model"
    return "unknown" if record.get("outside") or command in (START, *_UPDATES) else "person"


def _upgrade_from_1(record: Record) -> None:
    delta = record["delta"]
    for step in delta["facts"]:
        for side in ("before", "after"):
            if side in step:
                step[side] = _upgraded_entry(step[side])
    delta["before"], delta["after"] = _unmarked(delta["before"]), _unmarked(delta["after"])
    if "skipped" in record:
        record["skipped"] = _unmarked(record["skipped"])
    if revives := record.get("revives"):  # ids and digests, in one list
        revives += [OLD + key for key in revives if re.fullmatch("[0-9a-f]{24}", key)]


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
