"""Forgotten texts in the host's own copies, which can get there long after the `forget`."""

from collections.abc import Iterator

from memcli._disk import fs
from memcli._disk.layout import Layout
from memcli._model.changes.change import State
from memcli._model.history.erasure import Eraser
from memcli._model.history.timeline import Record, Timeline
from memcli._model.history.tombstones import Graveyard
from memcli._model.values.document import Document


def eraser_for_host(timeline: Timeline, recent: list[Record], live: Document) -> Eraser:
    """For the forgets among the `recent` records, and those whose texts they met again."""
    revisions = {record["revision"] for record in recent}
    revisions |= {s["revision"] for r in recent for s in r.get("skipped", ()) if "revision" in s}
    dead = timeline.graveyard
    stones = dead.where(lambda stone: stone["revision"] in revisions).stones + dead.forgotten.stones
    return Eraser(Graveyard(stones, dead.salt), live)


def erasers_of(state: State) -> Iterator[Eraser]:
    """For all that this memory has forgotten, and what other agents forgot of its summaries."""
    yield Eraser(state.graveyard.forgotten, state.document)
    yield from (Eraser(other.graveyard.forgotten) for other in state.neighbours)


def copies_with_forgotten_text(layout: Layout, state: State) -> Iterator[str]:
    for path in layout.copies():
        file = fs.read(path)
        if file and any(eraser.copy(file.raw) != file.raw for eraser in erasers_of(state)):
            yield path
