"""From a change to its history record, before anything is written."""

from typing import NamedTuple

from memcli._core.changes.change import Change, Recording, Returning, State, consequences
from memcli._core.document import Document, facts_of, with_stamp
from memcli._core.facts import revision_of
from memcli._core.history import delta as deltas
from memcli._core.history.delta import Delta
from memcli._core.history.record import (
    EXPIRE,
    HARMLESS,
    OUTSIDE_WRITER,
    Digests,
    Outside,
    Record,
    Skip,
    base_of,
)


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
        """Whether to log it. A write that changes nothing still notes what it dropped."""
        # But not an import: a seed runs again and again, and would fill the log.
        logs_a_drop = self.drops_something and self.change.command != "import"
        return self.changed or logs_a_drop or self._vouches_for_a_fact

    @property
    def _vouches_for_a_fact(self) -> bool:
        if self.change.writer != "person" or not self.change.skipped:
            return False
        from memcli._core.history import vouching

        ids = vouching.duplicates_among(self.change.skipped)
        if not ids:
            return False
        ids -= vouching.plainly_by_people(facts_of(self.state.document))  # to spare reading history
        return bool(ids) and vouching.awaits_a_person(ids, self.state.timeline.records)

    @property
    def needs_writing(self) -> bool:
        return self.changed and self.change.recording is not Recording.HISTORY_ONLY


def outcome_of(state: State, change: Change) -> Outcome:
    delta = deltas.diff(state.document, change.document)
    if change.recording is Recording.IF_CHANGED and deltas.is_empty(delta):
        return Outcome(state.revision, False, change, delta, state)
    document = change.document
    is_numbered = change.recording is Recording.HISTORY_ONLY
    revision = revision_of(document) if is_numbered else state.next_revision(document)
    return Outcome(revision, True, change, delta, state)


def new_record(outcome: Outcome, actor: str) -> tuple[Record, Document]:
    """The record, still without its digests, and the document with its new stamp."""
    state, change = outcome.state, outcome.change
    stamp = state.salt.lineage + state.random_hex(16)
    writer = change.writer
    if isinstance(change.kind, Outside):
        actor, writer = OUTSIDE_WRITER, "unknown"
    elif change.command == EXPIRE:
        actor = "expiry"
    record = Record(
        revision=outcome.revision,
        parent=state.revision,
        id=stamp,
        time=state.time,
        command=change.command,
        actor=actor,
        writer=writer,
        kind=change.kind,
        delta=outcome.delta,
        owner=state.agent,
        skipped=_fit_to_keep(outcome) if change.skipped else (),
        returned=change.lookalikes,
    )
    if not outcome.changed:
        return record._replace(only_skips=True), change.document
    tombstones, revives = consequences(change, outcome.delta, state)
    tombstones = [it._replace(revision=record.revision, agent=record.agent) for it in tombstones]
    record = record._replace(tombstones=tombstones, revives=revives)
    if record.is_shared:
        stamp += f"@{record.agent}"  # see `Timeline.record_with_stamp`
    return record, with_stamp(change.document, outcome.revision, stamp, state.time)


def state_after(outcome: Outcome) -> State:
    """The state as it will be once `outcome` is committed."""
    state = outcome.state
    record, document = new_record(outcome, "")
    del document["revisionId"]  # nobody may take a stamp that is never written for a base
    if outcome.needs_writing and record.is_shared:
        record = record._replace(digests=Digests(staged=""))  # memcli will have numbered it
    return state.advanced(document, outcome.revision, state.timeline.followed_by(record, document))


def _fit_to_keep(outcome: Outcome) -> list[Skip]:
    """The skips without forgotten texts, which a stale writer may have brought."""
    state, skipped = outcome.state, list(outcome.change.skipped)
    if outcome.change.returning is Returning.REVIVES and not outcome.drops_something:
        return skipped  # a person's own words, and no need to read history
    from memcli._core.erasure.scrubbing import Eraser

    # A text is as old as its writer's base, or as the delete that stopped it.
    base = base_of(outcome.change.kind)
    base = state.revision if base is None else base
    base = min(base, *(skip.get("revision", base) for skip in skipped))
    return list(map(Eraser(state.tombstones.applicable_since(base), state.document).skip, skipped))
