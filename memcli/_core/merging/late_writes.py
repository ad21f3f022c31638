"""Writes that began at an earlier revision: an edited snapshot, or a queued save.

A late save by another program comes here from `reconcile`, which has found its base.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from memcli._core.changes.change import Change, State, skip, stopped
from memcli._core.changes.draft import Draft
from memcli._core.changes.following import with_mended_summaries
from memcli._core.changes.operations import new_fact
from memcli._core.codec import adopt, same
from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, entries_of, stamp_of
from memcli._core.embeddings import split_off
from memcli._core.errors import ConflictError, InvalidError, at
from memcli._core.facts import RawFact, has_erased_text, id_of, ids_of
from memcli._core.fields import checked_fact, checked_text, completed
from memcli._core.history import delta as deltas
from memcli._core.history.record import Edit, Skip
from memcli._core.history.tombstone import how_to_name
from memcli._core.history.write_filter import PERSON, QUEUED, UPDATER, Writer, filter_for
from memcli._core.merging.merge import Field, merge, rules_for, side_texts_dropped
from memcli._core.merging.returns import flagged
from memcli._core.summaries.sections import GROUPS, summaries_of


class Base(NamedTuple):
    """Where a late writer started from."""

    revision: int
    document: Document


class Queued(NamedTuple):
    """New facts that were submitted at revision `base`."""

    base: int
    facts: Sequence[RawFact]
    # What they were made from. If one of these was deleted, so is what came of it.
    originals: Sequence[RawFact] = ()


def base_named_by(state: State, edit: Document) -> Base:
    stamp = stamp_of(edit)
    if stamp is not None and stamp == stamp_of(state.document):
        return Base(state.revision, state.document)
    if record := state.timeline.record_with_stamp(stamp):
        return Base(record.revision, state.document_at(record.revision))
    _, _, agent = (stamp or "").partition("@")
    if state.is_shared and agent not in ("", state.agent):
        raise ConflictError(f"it is a snapshot of another agent. {how_to_name(agent)}.")
    cause = f"history has no base {stamp}" if stamp else "the document has no `revisionId`"
    raise ConflictError(
        Message(
            "{}, so its changes cannot be told from later ones. Make them again on a fresh {}, "
            "or add its facts with `memcli import`.",
            cause,
            Command("snapshot"),
        )
    )


def merged_from(state: State, base: Base, edit: Document, command: str, writer: Writer) -> Change:
    rules = rules_for(state, base.revision, writer)
    rules = rules._replace(yielding=_set_by_siblings(state, base.revision))
    document, skipped, notices = merge(base.document, edit, state.document, rules)
    change = Change(
        command, document, skipped, notices, writer=writer.kind, kind=Edit(base.revision)
    )
    return change if writer == PERSON else flagged(state, change)


def as_edit(given: object) -> Document:
    if not isinstance(given, Mapping):
        raise InvalidError("the document is not an object. Hand back the whole snapshot.")
    edit: Document = adopt(dict(given), "the document")
    return split_off(edit)[0] if type(edit.get("facts")) is list else edit


def merge_edit(state: State, edit: Document) -> Change:
    """Merge a document from a caller, who can still be told that it is wrong."""
    base = base_named_by(state, edit)
    edit = _checked_edit(state, base.document, edit, "unknown")
    return merged_from(state, base, edit, "merge", UPDATER)


def merge_typed(state: State, base: Base, edit: Document) -> Change:
    """Merge what a person typed in an editor. The base is known, whatever became of the stamp."""
    edit = _checked_edit(state, base.document, edit, "manual")
    return with_mended_summaries(state, merged_from(state, base, edit, "edit", PERSON))


def remember(state: State, queued: Queued) -> Change:
    binding = state.tombstones.for_a_program(queued.base)
    write_filter = filter_for(binding, queued.base, QUEUED, state.now)
    tombstones = [write_filter.stopping(original) for original in queued.originals]
    # Unless texts map one to one, any of the results may stem from any of the originals.
    if len(tombstones) != len(queued.facts):
        tombstones = [next(filter(None, tombstones), None)] * len(queued.facts)
    draft = Draft(state)
    skipped: list[Skip] = []
    for fields, tombstone in zip(queued.facts, tombstones, strict=True):
        fact = new_fact(draft, fields)
        if tombstone := tombstone or write_filter.stopping(fact):
            skipped.append(stopped(fields, tombstone))
        elif twin := draft.twin_of(fact):
            skipped.append(skip("duplicate", twin))
        else:
            clean = write_filter.trimmed(fact)
            draft.put(None, clean)
            skipped += side_texts_dropped(fact, clean)
    return Change("remember", draft.document(), skipped, writer=QUEUED.kind)


def _set_by_siblings(state: State, base: int) -> set[Field]:
    """The fields whose latest value came from another merge from this base."""
    fields: set[Field] = set()
    for record in state.timeline.after(base):
        is_sibling = record.base == base
        if not (is_sibling or fields):
            continue
        delta = record.delta
        pairs: list[tuple[str, Any, Any]] = [("", delta["before"], delta["after"])]
        pairs += [(id_of(new), old, new) for old, new in deltas.updated(delta)]
        pairs += [(id_of(new), {}, new) for new in deltas.added(delta)]
        changed = ((owner, deltas.changed_fields(old, new)) for owner, old, new in pairs)
        touched = {(owner, path) for owner, changes in changed for path, _, _ in changes}
        fields = fields | touched if is_sibling else fields - touched
    return fields


def _checked_edit(state: State, base: Document, edit: Document, source: str) -> Document:
    """Judge what the edit changed, and give its new facts the fields that they lack."""
    for key, kind in {"facts": list, **dict.fromkeys(GROUPS, dict)}.items():
        if isinstance(base.get(key), kind) and not isinstance(edit.get(key), kind):
            raise InvalidError(f"the document has lost its `{key}`. Hand back the whole snapshot.")
    before = summaries_of(base)
    for section, text in summaries_of(edit).items():
        if text != before[section]:
            checked_text(text, section, may_be_empty=True)
    old, new = deltas.keyed(entries_of(base), entries_of(edit))
    taken = {"", *ids_of([entry for key, entry in new.items() if key in old])}
    entries = []
    for number, (match, entry) in enumerate(new.items(), 1):
        previous = old.get(match)
        if match in old and same(previous, entry):
            entry = previous  # the same object, which the merge need not compare again
        elif not has_erased_text(previous):
            with at(f"fact {number}"):
                entry = checked_fact(entry, previous)
            if previous is None:
                fact_id = id_of(entry)
                fact_id = state.new_id(taken.__contains__) if fact_id in taken else fact_id
                taken.add(fact_id)
                entry = completed(entry, fact_id, state.time, source)
        entries.append(entry)
    return {**edit, "facts": entries}
