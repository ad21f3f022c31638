"""Knowing a memory again that was moved away from its history."""

from memcli._model.history.timeline import Timeline
from memcli._model.values.document import Document, entries_of, ids_of


def goes_on_from(document: Document, timeline: Timeline) -> bool:
    """Whether it has most of the facts that this history ends with, and none that it deleted."""
    had, has = (set(ids_of(entries_of(d))) - {""} for d in (timeline.latest_document(), document))
    return 2 * len(had & has) > len(had) and has.isdisjoint(timeline.graveyard.by_id)
