"""What has happened to a memory that the model's answer could not take into account."""

from collections.abc import Iterable, Sequence
from typing import Any

from memcli._core.changes.change import State
from memcli._core.document import entries_of, id_of, is_pinned, summaries_of
from memcli._core.history import delta as deltas
from memcli._core.history.timeline import START, Record, is_own
from memcli._core.history.tombstones import DEFAULT_HOLD, NOT_HELD, Tombstone, is_clear
from memcli._core.history.write_filter import MODEL, Writer, filter_for
from memcli._core.merging.slow_writes import Base
from memcli._core.times import parse_time

# How the log names a write by deer-flow's model, and the clear of all of a user's agents.
BY_MODEL, CLEAR_ALL = "merge", "clear-all"


class ChangesSinceQueued:
    """The facts and summaries that are newer than a conversation, and the deletes that stop it.

    `seen` is what the model was shown. `queued_at` is when the conversation was queued, if the
    host tells.
    """

    def __init__(
        self,
        state: State,
        seen: Base,
        queued_at: float | None = None,
        writer: Writer = MODEL,
    ) -> None:
        self._state, self.writer = state, writer
        since = _since(state.timeline.records, queued_at)
        own = list(filter(is_own, since))
        unseen = deltas.diff(seen.document, state.document)
        changes = [unseen, *(record["delta"] for record in own)]
        self.replaced = [old for delta in changes for old in _replaced_in(delta)]
        self.facts = _ids_in(changes) | {
            id_of(entry) for entry in entries_of(state.document) if is_pinned(entry)
        }
        commands = [record for record in since if not record.get("outside")]
        self.sections = _sections_in([unseen, *(record["delta"] for record in commands)])
        clears = {
            tombstone["revision"]
            for tombstone in state.tombstones.of_user.own
            if is_clear(tombstone)
        }
        if any(record["revision"] in clears for record in commands):
            self.sections |= summaries_of(state.document).keys()
        others = (record for record in since if not is_own(record))
        self._cleared = next((r for r in others if r["command"] == CLEAR_ALL), None)
        # What the model removed, a later conversation may state again.
        removals = {r["revision"] for r in state.timeline.records if is_own(r) and _is_by_model(r)}
        tombstones = state.tombstones.where(lambda tombstone: tombstone["revision"] not in removals)
        base = min([seen.revision, *(record["revision"] - 1 for record in own)])
        self._filter = filter_for(tombstones, base, writer, state.now)

    def stopping(self, fact: Any) -> Tombstone | None:
        if self._cleared:
            return {"revision": self._cleared["revision"], "until": NOT_HELD}
        return self._filter.stopping(fact)

    def facts_newer_than(self, tombstones: Iterable[Tombstone]) -> set[str]:
        """A conversation that brings a deleted text is older than what took that text's place."""
        revisions = {tombstone["revision"] for tombstone in tombstones}
        records = self._state.timeline.records if revisions else []
        recent = _since(records, self._state.now - DEFAULT_HOLD.seconds)
        corrections = [record for record in records if record["revision"] in revisions]
        commands = (record for record in (*recent, *corrections) if not record.get("outside"))
        return _ids_in(record["delta"] for record in commands)


def _is_by_model(record: Record) -> bool:
    return record["writer"] == "model" and not record.get("note")


def _since(records: Sequence[Record], time: float | None) -> list[Record]:
    """The commits after `time` that the model did not make."""
    return [
        record
        for record in (records if time is not None else ())
        if record["command"] != START
        and not (record.get("note") or _is_by_model(record))
        and (parse_time(record["time"]) or 0) > (time or 0)
    ]


def _ids_in(changes: Iterable[deltas.Delta]) -> set[str]:
    return {
        id_of(entry) for delta in changes for entry in (*deltas.added(delta), *_replaced_in(delta))
    }


def _replaced_in(delta: deltas.Delta) -> list[Any]:
    return [*deltas.deleted(delta), *(old for old, _ in deltas.updated(delta))]


def _sections_in(changes: Iterable[deltas.Delta]) -> set[str]:
    pairs = [(summaries_of(delta["before"]), summaries_of(delta["after"])) for delta in changes]
    return {name for old, new in pairs for name in {*old, *new} if old[name] != new[name]}
