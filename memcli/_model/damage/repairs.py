"""`repair`: from what was salvaged, and from history, to a sound document."""

from collections.abc import Iterator
from typing import Any

from memcli._model.changes.change import Change, State, stopped
from memcli._model.damage.flaws import mended
from memcli._model.damage.salvage import Salvage
from memcli._model.history import delta as deltas
from memcli._model.history.gate import QUEUED, Gate
from memcli._model.history.timeline import Skip, Timeline
from memcli._model.history.tombstones import is_holding
from memcli._model.merging.merge import Rules, merge
from memcli._model.merging.reconcile import Arrival, reconcile
from memcli._model.values.codec import dump_line
from memcli._model.values.document import (
    GROUPS,
    SECTIONS,
    STAMP_KEYS,
    Document,
    empty_document,
    entries_of,
    facts_of,
    id_of,
    summaries_of,
    text_of,
    with_all_sections,
    with_summaries,
)


def mend(state: State, found: Change, file_flaws: list[str]) -> Change:
    """Mend the document that `found` arrives at. `file_flaws` need it written out anew."""
    document, flaws = mended(state, found.document)
    told = [*file_flaws, *(flaw.message for flaw in flaws)]
    details = {"mended": told, "facts": len(document["facts"]), "lost": [], **(found.details or {})}
    return found._replace(
        command="repair",
        document=document,
        force=bool(told),
        keep_original=bool(told),
        details=details,
    )


def in_usual_shape(salvaged: Salvage) -> Document:
    return empty_document() | with_all_sections(salvaged.document)


def restored(state: State, salvaged: Salvage, written: float) -> Change:
    """`state` is what the last commit wrote, and the damaged file is an outside write after it."""
    if salvaged.is_whole:
        change = reconcile(state, Arrival(salvaged.document, None, written))
        change = change._replace(marks=None, notices=())
    else:
        change = _laid_over(state, salvaged.document)
    saved = set(map(id_of, entries_of(salvaged.document)))
    back = [id_of(fact) for fact in facts_of(change.document) if id_of(fact) not in saved]
    return change._replace(details={"restored": back, "lost": _still_lost(salvaged, state)})


def _laid_over(state: State, found: Document) -> Change:
    """Take what is new in a part of a file whose base is unknown, and keep everything else."""
    current, dead = state.document, state.graveyard
    past = set(_past_values(state.timeline))
    entries = list(entries_of(current))
    places = {id_of(entry) or text_of(entry): place for place, entry in enumerate(entries)}
    texts = set(map(text_of, entries))
    skipped: list[Skip] = []
    changed: set[int] = set()
    for fact in facts_of(found):
        fact_id = id_of(fact)
        place = places.get(fact_id or text_of(fact))
        if place is not None and place not in changed and isinstance(entries[place], dict):
            news = {k: v for k, v in fact.items() if (fact_id, k, dump_line(v)) not in past}
            entries[place] = {**entries[place], **news}
            changed.add(place)
        elif stone := dead.by_id.get(fact_id):
            skipped.append(stopped(fact, stone))
        elif text_of(fact) not in texts:
            entries.append(fact if place is None else {**fact, "id": None})
    summaries = {
        name: text
        for name, text in summaries_of(found).items()
        if text and ("", name, dump_line(text)) not in past
    }
    others = {
        key: value
        for key, value in found.items()
        if key not in (*GROUPS, *STAMP_KEYS) and ("", key, dump_line(value)) not in past
    }
    edit = {**with_summaries(current, summaries, None), **others, "facts": entries}
    barring = dead.where(lambda stone: "selection" not in stone or is_holding(stone, state.now))
    rules = Rules(state, Gate(barring, dead.where(lambda _: False), QUEUED, 0, state.now))
    document, overruled, _ = merge(current, edit, current, rules)
    return Change("repair", document, skipped + overruled)


def _past_values(timeline: Timeline) -> Iterator[tuple[str, str, bytes]]:
    """Values that were changed on purpose. A stale copy must not bring them back."""
    for record in timeline.records:
        before: dict[str, Any] = record["delta"]["before"]
        for key, value in {**before, **summaries_of(before)}.items():
            yield "", key, dump_line(value)
        for old, _ in deltas.updated(record["delta"]):
            if isinstance(old, dict):
                yield from ((id_of(old), key, dump_line(value)) for key, value in old.items())


def _still_lost(salvaged: Salvage, state: State) -> list[str]:
    known = {*SECTIONS, *map(id_of, entries_of(state.document)), *state.graveyard.by_id}
    return [what for what in salvaged.lost if what.rpartition(" ")[2] not in known]
