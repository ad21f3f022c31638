"""Deciding what a write by another program meant, and what the memory is after it."""

from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from memcli._core.changes.change import Change, Recording, Returning, State, skip, stopped
from memcli._core.changes.operations import identity
from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, empty_document, entries_of, facts_of, is_blank, stamp_of
from memcli._core.errors import Notice
from memcli._core.facts import (
    FACT_BOOKKEEPING,
    duplicate_key,
    id_of,
    is_pinned,
    revision_of,
    scope_of,
)
from memcli._core.history import delta as deltas
from memcli._core.history.lives import lives_in
from memcli._core.history.record import Outside, Record, Skip, Start
from memcli._core.history.tombstone import NOT_HELD, UNTIL_RELEASED, Tombstone, tombstone_of_clear
from memcli._core.history.tombstones import Tombstones
from memcli._core.history.write_filter import PERSON, UPDATER, WriteFilter, Writer
from memcli._core.merging.bases import base_of_save
from memcli._core.merging.late_summaries import admitted_summaries
from memcli._core.merging.late_writes import Base, merged_from
from memcli._core.merging.merge import side_texts_dropped
from memcli._core.merging.returns import flagged
from memcli._core.messages import count_of, listed
from memcli._core.summaries.sections import summaries_of, summary_field
from memcli._core.times import parse_time


class Arrival(NamedTuple):
    """What is on disk, where that is not what the last commit wrote."""

    document: Document | None  # None: the memory is missing
    digest: str | None
    written: float
    is_checked_out: bool = False  # version control put it there
    folder: "FolderSigns | None" = None


class FolderSigns(NamedTuple):
    """What deer-flow 2.1's folder shows of a write, in place of a stamp."""

    counter: int  # the revision in the manifest
    restored_to: int | None = None  # the lower one that it has been seen to go back to
    summaries: str | None = None  # their digest, unless they are as the last commit left them
    is_agent_removed: bool = False
    legacy: Arrival | None = None  # the JSON file that the host has migrated, from its backup


def reconcile(state: State, arrival: Arrival, accept: bool = False) -> Change:
    """The change that takes in an `arrival`. `state` is what the last commit wrote.

    A save from a known revision is merged, and so is a commit to deer-flow 2.1's folder. A copy
    that was put back by hand, or a file whose base is unknown, takes the memory's place.
    """
    document, folder = arrival.document, arrival.folder
    if document is None:
        change = _announced(state, Change("restore", empty_document()), "restored", "was removed")
    elif accept:  # `sync --accept`: a person wants the file just as it is
        back = _forgotten_in(state, document)
        change = Change("accept", document, notices=back, returning=Returning.REVIVES)
    elif folder and folder.restored_to is not None:
        how = f"was put back as it was in revision {folder.restored_to}"
        change = _announced(state, _restored_folder(state, document, arrival), "restored", how)
    elif folder:
        return _merged_host_commit(state, document, folder)
    elif restore := _as_restore(state, document, arrival):
        change = restore
    elif base := base_of_save(state, document, arrival.written):
        return _with_losses_announced(state, base, document, _merged_late(state, base, document))
    else:
        change = flagged(state, replaced(state, document))
        has_been_stamped = state.timeline.records[-1].id is not None
        if has_been_stamped:
            change = _announced(state, change, "replaced", "was replaced by another one")
    is_unstamped = document is None or stamp_of(document) is None
    kind = Outside(is_unstamped=is_unstamped, digest=arrival.digest)
    return change._replace(kind=kind, recording=Recording.ALWAYS, writer="unknown")


def is_migrated_since(state: State) -> bool:
    """For a memory on the folder: whether its last commit was to a JSON file."""
    last = state.timeline.newest(lambda record: record.is_this_agents)
    if last is None:
        return False
    return not last.is_shared or (isinstance(last.kind, Start) and last.kind.follows_own_history)


def replaced(
    state: State, document: Document, lifted: Container[int] = (), writer: Writer = UPDATER
) -> Change:
    """Take a document with no known base as the whole memory. Holds apply, unless `lifted`."""
    base = _revision_behind(state, document)
    base = state.revision if base is None else base

    def is_later(tombstone: Tombstone) -> bool:
        is_forgotten = tombstone.erasure is not None and tombstone.until == UNTIL_RELEASED
        return tombstone.revision > base or is_forgotten

    tombstones = state.tombstones
    earlier = tombstones.where(lambda it: not is_later(it) and it.revision not in lifted)
    last = state.timeline.newest()
    seen = parse_time(last.time) if last else None  # what a person typed before then is on record
    write_filter = WriteFilter(tombstones.where(is_later), earlier, writer, state.now, seen)
    kept, skipped = _filtered(state, document, write_filter)
    cleared = [tombstone_of_clear()] if is_blank(document) else []
    # History's name for a whole file that was replaced. `memcli replace` has the same name there.
    change = Change("replace", kept, skipped, tombstones=cleared, writer=writer.kind)
    return change.recorded_if(cleared)


def restored(state: State, document: Document, base: int | None = None) -> Change:
    """A person has put back the memory of revision `base`. Only what was forgotten stays out."""
    base = _revision_behind(state, document) if base is None else base
    # Of a copy whose age is unknown, only a `release` can say that a forget no longer applies.
    erased = state.tombstones.unreleased
    later = erased.where(lambda it: it.until != NOT_HELD) if base is None else erased.after(base)
    return restored_without(state, document, later)


def restored_without(state: State, document: Document, forgotten: Tombstones) -> Change:
    write_filter = WriteFilter(forgotten, Tombstones([], state.salt), PERSON, state.now)
    return Change("restore", *_filtered(state, document, write_filter), returning=Returning.REVIVES)


def _forgotten_in(state: State, document: Document) -> list[Notice]:
    """Warn that a file which is taken as it is has forgotten texts, as a person may not know."""
    erased, summaries = state.tombstones.blocking_content, summaries_of(document)
    back = [id_of(fact) for fact in facts_of(document) if erased.bear_on(fact)]
    back += [f"the summary {n}" for n, text in summaries.items() if erased.is_mentioned_in(text)]
    message = Message(
        "this brings back what was forgotten, in {}. If it is to stay out, {} it again.",
        listed(back, 20),
        Command("forget"),
    )
    return [Notice("was_forgotten", message)] if back else []


def _restored_folder(state: State, document: Document, arrival: Arrival) -> Change:
    """A restore of the folder. Its revision only limits its age: the host may have raised it."""
    assert arrival.folder
    base, summaries = arrival.folder.restored_to or 0, arrival.folder.summaries
    own = state.timeline.newest(lambda record: record.is_this_agents and record.revision <= base)
    last = state.timeline.newest(lambda record: record.revision <= base)
    is_known = own and last and own.digests.after == arrival.digest
    if (
        is_known
        and last
        and summaries in (None, last.digests.shared and last.digests.shared.summaries)
    ):
        return restored(state, document, base)
    erased = state.tombstones.unreleased
    forgotten = erased.where(lambda it: it.revision > base or it.until == UNTIL_RELEASED)
    document, skipped = _without_new_held_facts(state, document)
    change = restored_without(state, document, forgotten)
    return change._replace(skipped=[*change.skipped, *skipped])


def _without_new_held_facts(state: State, document: Document) -> tuple[Document, list[Skip]]:
    """A held text under an id that history never had is no part of a backup: the host added it."""
    tombstones = state.tombstones
    known = {*lives_in(state.timeline, facts_of(state.document)), *tombstones.by_id}
    holds = WriteFilter(Tombstones([], state.salt), tombstones.not_erasing, UPDATER, state.now)
    kept, skipped = [], []
    for entry in entries_of(document):
        if id_of(entry) not in known and (tombstone := holds.stopping(entry)):
            skipped.append(stopped(entry, tombstone))
        else:
            kept.append(entry)
    return {**document, "facts": kept}, skipped


def _as_restore(state: State, document: Document, arrival: Arrival) -> Change | None:
    # The first of them: to restore a copy a second time does not make it any newer.
    records = state.timeline.records if arrival.digest else []
    first = next((r for r in records if arrival.digest in _files_known_to(r)), None)
    base = first.revision if first and first.digests.after == arrival.digest else None
    if arrival.is_checked_out:  # an `undo` would carry one branch's facts into another
        change = restored(state, document, base)
        notice = Notice(
            "restored", "the file is what git has at HEAD, so memcli goes on from there"
        )
        return change._replace(notices=[notice, *change.notices])
    if first is None:
        return None
    how = f"was put back as it was in revision {first.revision}"
    return _announced(state, restored(state, document, base), "restored", how)


def _files_known_to(record: Record) -> tuple[str | None, str | None]:
    """The digests of the file that it wrote, and of another program's that it took in."""
    return record.digests.after, record.kind.digest if isinstance(record.kind, Outside) else None


def _revision_behind(state: State, document: Document) -> int | None:
    """The revision that a document stems from, even if that is too old to merge from."""
    stamp = stamp_of(document)
    if record := state.timeline.record_with_stamp(stamp):
        return record.revision
    return revision_of(document) if (stamp or "").startswith(state.salt.lineage) else None


def _announced(state: State, change: Change, code: str, what_happened: str) -> Change:
    message = Message(
        "the file {}, and memcli takes that as intended. If it was not, run {}.",
        what_happened,
        Command("undo", str(state.next_revision(change.document))),
    )
    return change._replace(notices=[Notice(code, message), *change.notices])


def _with_losses_announced(state: State, base: Base, document: Document, change: Change) -> Change:
    """A file that has lost its stamp may be a filtered export, and not a save."""
    record = state.timeline.newest(lambda it: it.revision == base.revision)
    if stamp_of(document) or (record and record.is_unstamped):
        return change
    if not (lost := deltas.deleted(deltas.diff(state.document, change.document))):
        return change
    return _announced(state, change, "replaced", f"was saved without {count_of(len(lost), 'fact')}")


def _filtered(state: State, document: Document, by: WriteFilter) -> tuple[Document, list[Skip]]:
    """Filter a document that takes the place of the whole memory."""
    document, skipped = admitted_summaries(state, by, state.document, document)
    present = {identity(entry): entry for entry in entries_of(state.document)}
    by_id = {fact_id: entry for (fact_id, _), entry in present.items() if fact_id}
    pinned = {key: e for key, e in present.items() if by.writer.obeys_pins and is_pinned(e)}
    kept: list[Any] = []
    left_out: list[Any] = []
    for entry in entries_of(document):
        fact_id, _ = key = identity(entry)
        ours, is_new_text = present.get(key, by_id.get(fact_id)), key not in present
        is_protected = is_pinned(ours) and pinned.pop(identity(ours), None) is not None
        if is_protected and (is_new_text or not is_pinned(entry)):
            skipped.append(skip("pinned", entry))
            kept.append(ours)
            continue
        tombstone = by.stopping(entry) if is_new_text else None
        if tombstone:
            skipped.append(stopped(entry, tombstone))
            left_out.append(entry)
            if ours:  # only the wording is stopped, not the fact
                kept.append(ours)
            continue
        clean = by.trimmed(entry, [ours])
        skipped += side_texts_dropped(entry, clean)
        kept.append(clean)
    # What is left of the pinned facts, the document has dropped.
    skipped += [skip("pinned", entry) for entry in pinned.values()]
    added_again = _added_again(left_out, present.values(), [*kept, *pinned.values()])
    return {**document, "facts": [*kept, *added_again, *pinned.values()]}, skipped


def _added_again(left_out: list[Any], present: Iterable[Any], staying: list[Any]) -> list[Any]:
    """The present facts that say what the document wants, but may not have under its old id."""
    if not left_out:
        return []
    taken_ids = set(map(id_of, staying)) - {""}
    going = [it for it in present if id_of(it) not in taken_ids]
    if not going:
        return []
    wanted = set(map(duplicate_key, left_out)).difference(map(duplicate_key, staying))
    return [it for it in going if duplicate_key(it) in wanted]


def _merged_host_commit(state: State, document: Document, folder: FolderSigns) -> Change:
    """A commit by deer-flow 2.1, which takes the lock, so that only holds and pins apply."""
    stored, base = document, state.document
    if is_migrated_since(state):
        if (legacy := folder.legacy) and legacy.document:
            # Someone wrote the JSON file past memcli before it was migrated, so its stamp counts.
            stamp = {"revisionId": stamp_of(legacy.document)}
            document = _with_scopes_of(legacy.document, document) | stamp
            return reconcile(state, legacy._replace(document=document))
        document = _with_scopes_of(state.document, document)
    elif folder.is_agent_removed and entries_of(base):
        # No pin outlasts its agent: to put the fact back would make the agent's folder again.
        base = {**base, "facts": []}
    start = Base(max(state.revision, folder.counter), base)
    change = _merged_late(state.with_document(base), start, document)._replace(
        kind=Outside(state.revision)
    )
    if change.skipped or document is not stored or not _can_reuse_host_revision(state, folder):
        return change
    document = {**document, "revision": folder.counter}
    return change._replace(document=document, recording=Recording.HISTORY_ONLY)


def _can_reuse_host_revision(state: State, folder: FolderSigns) -> bool:
    """True if deer-flow already numbered this change, so memcli need not rewrite the manifest."""
    if folder.counter != state.revision or folder.summaries or folder.is_agent_removed:
        return folder.counter > state.revision
    sharing = state.timeline.after(folder.counter - 1)
    return all(
        not r.is_this_agents and r.is_outside and not r.is_numbered_by_memcli for r in sharing
    )


def _with_scopes_of(last: Document, migrated: Document) -> Document:
    """Put back each fact's scope from history: the host's migration overwrites it."""
    scopes = {id_of(f): {"scope": f["scope"]} for f in facts_of(last) if scope_of(f) != "/"}
    facts = [fact | scopes.get(id_of(fact), {}) for fact in facts_of(migrated)]
    return {**migrated, "facts": facts} if scopes else migrated


def _merged_late(state: State, base: Base, document: Document) -> Change:
    """Apply only what the writer changed since `base`. The keys keep the writer's order."""
    change = merged_from(state, base, document, "sync", UPDATER)
    merged = change.document
    return change._replace(
        kind=Outside(base.revision),
        document={key: merged[key] for key in (*document, *merged) if key in merged},
        skipped=[*change.skipped, *_differences_to_report(state, document, change)],
        recording=Recording.ALWAYS,
    )


def _differences_to_report(state: State, document: Document, change: Change) -> list[Skip]:
    """Where the writer's old copy differs from the merged result. This is only for the log."""
    delta = deltas.diff(change.document, document)
    tombstones = state.tombstones.by_id
    found = [stopped(entry, tombstones.get(id_of(entry))) for entry in deltas.added(delta)]
    found += [skip("missing", entry) for entry in deltas.deleted(delta)]
    for ours, theirs in deltas.updated(delta):
        if any(path[0] not in FACT_BOOKKEEPING for path, *_ in deltas.changed_fields(ours, theirs)):
            found.append(skip("outdated", theirs))
    merged = summaries_of(change.document)
    outdated = (name for name, text in summaries_of(document).items() if text != merged[name])
    found += [skip("outdated", None, field=summary_field(name)) for name in outdated]
    reported = {item["id"] or item.get("field") for item in change.skipped}
    return [item for item in found if (item["id"] or item.get("field")) not in reported]
