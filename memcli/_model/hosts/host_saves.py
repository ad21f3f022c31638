"""What a host that only knows "load" and "save" means by a save."""

from memcli._model.changes.change import Change, State
from memcli._model.changes.operations import clear, clearing_stone
from memcli._model.damage.flaws import servable
from memcli._model.history import delta as deltas
from memcli._model.history.gate import QUEUED, UPDATER
from memcli._model.history.tombstones import DEFAULT_HOLD, is_clear
from memcli._model.merging.reconcile import replaced
from memcli._model.merging.slow_writes import Base, merged_from
from memcli._model.values.document import Document, entries_of, is_blank, is_bookkeeping


def saved_from(state: State, base: Base, document: Document) -> Change:
    """A merge. One that only deletes facts, or only corrects one, is a person's command."""
    delta = deltas.diff(servable(base.document), document)
    fields = deltas.changed_fields(delta["before"], delta["after"])
    deleted, updated = len(deltas.deleted(delta)), len(deltas.updated(delta))
    brings_news = deltas.added(delta) or any(not is_bookkeeping("", path) for path, _, _ in fields)
    if brings_news or (deleted and updated) or updated > 1:
        return merged_from(state, base, document, "merge", UPDATER)
    # Without a hold, the conversation that is still queued would bring the text back.
    change = merged_from(state, base, document, "delete" if deleted else "update", QUEUED)
    return change._replace(hold=DEFAULT_HOLD, revives=True, marks=None)


def replaced_by(state: State, document: Document) -> Change:
    """A document with no stamp: the host's clear, or its import."""
    if is_blank(document):
        return clear(state, DEFAULT_HOLD)
    # Clearing and then importing a backup is usual. What was deleted one by one stays out.
    clears = {stone["revision"] for stone in state.graveyard.stones if is_clear(stone)}
    return replaced(state, document, "import", lifted=clears)._replace(revives=True)


def clear_facts(state: State) -> Change:
    """The second half of a clear whose first half, a save with no facts, looked like a delete."""
    stones, last = [clearing_stone(state)], state.timeline.records[-1]
    change = Change("clear", {**state.document, "facts": []}, hold=DEFAULT_HOLD, force=True)
    if last["command"] == "delete" and not entries_of(state.document):
        stones += last.get("tombstones", ())  # its holds become the clear's, which import passes
        change = change._replace(marks={"releases": last["revision"]})
    return change._replace(tombstones=stones)
