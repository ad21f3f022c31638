"""From a change to its history record, before anything is written."""

from typing import NamedTuple, cast

from memcli._model.changes.change import Change, State, consequences
from memcli._model.history import delta as deltas
from memcli._model.history.delta import Delta
from memcli._model.history.erasure import Eraser
from memcli._model.history.timeline import HARMLESS, Marks, Record, Skip, Timeline
from memcli._model.values.document import Document, revision_of, stamped


class Outcome(NamedTuple):
    """A change, with what it comes to on the state that it was made on."""

    revision: int
    changed: bool
    change: Change
    delta: Delta
    state: State

    @property
    def drops_something(self) -> bool:
        return any(skipped["reason"] not in HARMLESS for skipped in self.change.skipped)

    @property
    def needs_record(self) -> bool:
        """A write that changes nothing still leaves a note of what it dropped: promise 5."""
        return self.changed or self.drops_something

    @property
    def needs_writing(self) -> bool:
        return self.changed and not self.change.is_stored


def outcome_of(state: State, change: Change) -> Outcome:
    delta = deltas.diff(state.document, change.document)
    if not change.force and deltas.is_empty(delta):
        return Outcome(state.revision, False, change, delta, state)
    document = change.document
    revision = revision_of(document) if change.is_stored else state.next_revision(document)
    return Outcome(revision, True, change, delta, state)


def new_record(outcome: Outcome, actor: str) -> tuple[Record, Document]:
    """The record, still without its digests, and the document with its new stamp."""
    state, change = outcome.state, outcome.change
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
    if change.skipped:
        record["skipped"] = _fit_to_keep(outcome)
    if not outcome.changed:
        record["note"] = True
        return record, change.document
    stones, revives = consequences(change, outcome.delta, state)
    if stones:
        record["tombstones"] = [{**stone, "revision": outcome.revision} for stone in stones]
    if revives:
        record["revives"] = revives
    return record, stamped(change.document, outcome.revision, stamp, state.time)


def state_after(outcome: Outcome) -> State:
    """The state as it will be once `outcome` is committed."""
    state, old = outcome.state, outcome.state.timeline
    record, document = new_record(outcome, "")
    del document["revisionId"]  # nobody may take a stamp that is never written for a base
    records = [*old.records, record]
    timeline = Timeline(state.salt, records, len(old.records), old.graveyard.stones, document.copy)
    return state.advanced(document, outcome.revision, timeline)


def _fit_to_keep(outcome: Outcome) -> list[Skip]:
    """What a stale writer brought may quote a forgotten text."""
    state, skipped = outcome.state, list(outcome.change.skipped)
    if outcome.change.revives and not outcome.drops_something:
        return skipped  # a person's own words, and no need to read history
    # A text is as old as its writer's base, or as the delete that stopped it.
    base = (outcome.change.marks or {}).get("base", state.revision)
    base = min(base, *(skip.get("revision", base) for skip in skipped))
    skipped = list(map(Eraser(state.graveyard.erased_for(base), state.document).skip, skipped))
    if any("value" in skip for skip in skipped):
        for other in state.neighbours:
            skipped = list(map(Eraser(other.graveyard.erased_for(base)).skip, skipped))
    return skipped
