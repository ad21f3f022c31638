"""Deciding what a write that ignored the lock meant, and what the memory is after it."""

from collections.abc import Container
from typing import NamedTuple

from memcli._model.changes.change import Change, State, skip, stopped
from memcli._model.changes.operations import clearing_stone, identity
from memcli._model.history import delta as deltas
from memcli._model.history.timeline import START, Marks, Skip
from memcli._model.history.tombstones import Gate, gate_for, is_holding
from memcli._model.merging.merge import without_forgotten
from memcli._model.merging.slow_writes import Base, merged_from
from memcli._model.values.document import (
    SECTIONS,
    Document,
    empty_document,
    entries_of,
    id_of,
    is_blank,
    revision_of,
    stamp_of,
    summaries_of,
    text_of,
)
from memcli._model.values.errors import Notice
from memcli._model.values.times import parse_time

# How long after the first stamp a writer may still hold the file as it was without one.
UNSTAMPED_WINDOW = 3600.0


class Arrival(NamedTuple):
    """A file that is not what the last commit wrote."""

    document: Document | None  # None: it is missing
    digest: str | None
    written: float


def reconcile(state: State, arrival: Arrival, accept: bool = False) -> Change:
    """`state` is what the last commit wrote."""
    document, digest = arrival.document, arrival.digest
    marks: Marks = {"outside": True}
    if document is None:
        change = Change(
            "restore", empty_document(), notices=[_accepted(state, "restored", "was removed")]
        )
    elif accept:
        change = Change("accept", document, revives=True)
    elif record := state.timeline.newest(
        lambda r: digest in (r["digest"], r.get("arrived")) and digest
    ):
        change = _restored(state, document, record["revision"])
    elif base := _base_of(state, document, arrival.written):
        change = _merged_late(state, base, document)
        return change._replace(force=True, marks={**marks, "base": base.revision})
    else:
        change = replaced(state, document, "replace")
        if state.timeline.records[-1]["id"] is not None:
            change = change._replace(
                notices=[_accepted(state, "replaced", "was replaced by another one")]
            )
    if digest is not None:
        marks["arrived"] = digest
    if document is None or stamp_of(document) is None:
        marks["unstamped"] = True
    return change._replace(force=True, marks=marks)


def replaced(state: State, document: Document, command: str, lifted: Container[int] = ()) -> Change:
    """Take a document with no known base as the whole memory. Holds apply, unless `lifted`."""
    # A stamp of this history that is too old to merge from still dates the write.
    is_ours = (stamp_of(document) or "").startswith(state.salt.lineage)
    base = revision_of(document) if is_ours else state.revision
    barring = state.graveyard.where(
        lambda stone: (
            stone["revision"] > base or (stone.get("erased") and is_holding(stone, state.now))
        )
    )
    holding = state.graveyard.where(lambda stone: stone["revision"] not in lifted)
    gate = gate_for(holding, base, state.now)._replace(barring=barring)
    kept, skipped = _passed(state, document, gate)
    stones = [clearing_stone(state)] if is_blank(document) else []
    return Change(command, kept, skipped, tombstones=stones, force=bool(stones))


def _restored(state: State, document: Document, revision: int) -> Change:
    kept, skipped = _passed(state, document, gate_for(state.graveyard.erased, revision, None))
    notice = _accepted(state, "restored", f"was put back as it was in revision {revision}")
    return Change("restore", kept, skipped, [notice], revives=True)


def _accepted(state: State, code: str, what_happened: str) -> Notice:
    return Notice(
        code,
        f"the file {what_happened}, and memcli takes that as intended. "
        f"If it was not, run `memcli undo {state.revision + 1}`.",
    )


def _passed(state: State, document: Document, gate: Gate) -> tuple[Document, list[Skip]]:
    document, skipped = without_forgotten(document, gate.erased(), [state.document])
    present = set(map(identity, entries_of(state.document)))
    kept = []
    for entry in entries_of(document):
        if identity(entry) not in present and (stone := gate.stopping(entry)):
            skipped.append(stopped(entry, stone))
        else:
            kept.append(entry)
    return {**document, "facts": kept}, skipped


def _base_of(state: State, document: Document, written: float) -> Base | None:
    timeline = state.timeline
    if stamp := stamp_of(document):
        record = timeline.stamped(stamp)
        return Base(record["revision"], state.document_at(record["revision"])) if record else None
    origin = timeline.newest(lambda record: record.get("unstamped"))
    if origin is None:
        return None
    since = timeline.after(origin["revision"])
    stamping = next(iter(since), None) if origin["command"] == START else origin
    if stamping is None or abs(written - (parse_time(stamping["time"]) or 0)) > UNSTAMPED_WINDOW:
        return None
    base = state.document_at(origin["revision"])
    had, has = (
        {id_of(entry) or text_of(entry) for entry in entries_of(version)}
        for version in (base, document)
    )
    commands = (record for record in since if not record.get("outside"))
    added = {id_of(entry) for record in commands for entry in deltas.added(record["delta"])} - had
    related = had & has if had else not is_blank(document)
    return Base(origin["revision"], base) if related and not added & has else None


def _merged_late(state: State, base: Base, document: Document) -> Change:
    change = merged_from(state, base, document, "sync")
    merged = change.document
    in_file_order = {key: merged[key] for key in (*document, *merged) if key in merged}
    skipped = [*change.skipped, *_rolled_back(state, document, change)]
    return change._replace(document=in_file_order, skipped=skipped)


def _rolled_back(state: State, document: Document, change: Change) -> list[Skip]:
    """What the writer undid merely by saving an old copy."""
    delta = deltas.diff(change.document, document)
    dead = state.graveyard.by_id
    found = [stopped(entry, dead.get(id_of(entry))) for entry in deltas.added(delta)]
    found += [skip("missing", entry) for entry in deltas.deleted(delta)]
    found += [
        skip("outdated", theirs)
        for ours, theirs in deltas.updated(delta)
        if any(
            path[0] not in ("revision", "updatedAt")
            for path, _, _ in deltas.changed_fields(ours, theirs)
        )
    ]
    merged = summaries_of(change.document)
    found += [
        skip("outdated", None, field=f"{SECTIONS[name]}.{name}.summary")
        for name, text in summaries_of(document).items()
        if text != merged[name]
    ]
    reported = {item["id"] or item.get("field") for item in change.skipped}
    return [item for item in found if (item["id"] or item.get("field")) not in reported]
