"""From a change to its history record, before anything is written."""

from typing import NamedTuple, cast

from memcli._model.changes.change import Change, State, consequences
from memcli._model.history import delta as deltas
from memcli._model.history.delta import Delta
from memcli._model.history.erasure import Eraser
from memcli._model.history.timeline import HARMLESS, Marks, Record, Skip, Timeline
from memcli._model.values.document import Document, revision_of, stamped


class Outcome(NamedTuple):
    revision: int
    changed: bool
    change: Change
    delta: Delta
    state: State  # that it was made on

    @property
    def drops_something(self) -> bool:
        return any(skipped["reason"] not in HARMLESS for skipped in self.change.skipped)


def outcome_of(state: State, change: Change) -> Outcome:
    delta = deltas.diff(state.document, change.document)
    if not change.force and deltas.is_empty(delta):
        return Outcome(state.revision, False, change, delta, state)
    return Outcome(
        max(state.revision, revision_of(change.document)) + 1, True, change, delta, state
    )


def record_of(state: State, outcome: Outcome, actor: str) -> tuple[Record, Document]:
    """The record, still without its digests, and the stamped document."""
    change = outcome.change
    stamp = state.salt.lineage + state.random_hex(16)
    record: Record = {
        "revision": outcome.revision,
        "parent": state.revision,
        "id": stamp,
        "time": state.time,
        "command": change.command,
        "actor": "outside writer" if change.marks and change.marks.get("outside") else actor,
        "digest": None,
        "replaces": None,
        "delta": outcome.delta,
    }
    cast(Marks, record).update(change.marks or {})
    stones, revives = consequences(change, outcome.delta, state)
    if stones:
        record["tombstones"] = [{**stone, "revision": outcome.revision} for stone in stones]
    if revives:
        record["revives"] = revives
    if change.skipped:
        record["skipped"] = _fit_to_keep(state, outcome)
    return record, stamped(change.document, outcome.revision, stamp, state.time)


def state_after(state: State, outcome: Outcome) -> State:
    """The state as it will be once `outcome` is committed."""
    record, document = record_of(state, outcome, "")
    del document["revisionId"]  # nobody may take a stamp that is never written for a base
    old = state.timeline
    records = [*old.records, record]
    timeline = Timeline(state.salt, records, len(old.records), old.graveyard.stones, document.copy)
    return State(
        document, outcome.revision, state.salt, lambda: timeline, state.now, state.random_hex
    )


def _fit_to_keep(state: State, outcome: Outcome) -> list[Skip]:
    """What a stale writer brought may quote a forgotten text."""
    skipped = list(outcome.change.skipped)
    if outcome.change.revives and not outcome.drops_something:
        return skipped  # a person's own words, and no need to read history
    return list(map(Eraser(state.graveyard).skip, skipped))
