"""What each of deer-flow's calls means. `edit` is the document `base` as the host changed it."""

from memcli._core.changes.change import Change, Returning, State, skip, stopped
from memcli._core.changes.following import with_mended_summaries
from memcli._core.changes.operations import as_clear
from memcli._core.codec import same
from memcli._core.document import (
    ABOUT_THE_FILE,
    Document,
    entries_of,
    is_blank,
    is_bookkeeping,
    with_all_sections,
)
from memcli._core.facts import EXPIRES_AT, SEED, RawFact, id_of, is_pinned, revised
from memcli._core.history import delta as deltas
from memcli._core.history.delta import keyed
from memcli._core.history.record import PLAIN_EDIT, Replacing, Skip
from memcli._core.history.tombstone import DEFAULT_HOLD, is_clear
from memcli._core.history.write_filter import MODEL, PERSON, UPDATER
from memcli._core.merging.late_writes import Base, merged_from
from memcli._core.merging.merge import differs
from memcli._core.merging.reconcile import replaced
from memcli._core.summaries.sections import GROUPS, summaries_of, with_section
from memcli._hosts.extraction import BY_MODEL, ChangesSinceQueued, extracted

# The gateway's export leaves these out, so its import does not mean to remove them.
_NOT_EXPORTED = ("scope", "metadata", "pinned", EXPIRES_AT, SEED)


def created(state: State, base: Base, edit: Document, by_model: bool) -> Change:
    """One new fact, and on 2.1 those that it evicts. The host has ruled on duplicates."""
    old, new, now = keyed(*map(entries_of, (base.document, edit, state.document)))
    added = [entry for key, entry in new.items() if key not in old]
    change = Change("add", state.document, returning=Returning.REVIVES)
    if by_model:
        change = Change(BY_MODEL, state.document, writer="model")
    if by_model:
        for fact in added:
            if tombstone := ChangesSinceQueued(state, base).stopping(fact):
                return change._replace(skipped=[stopped(fact, tombstone)])
    skipped: list[Skip] = []
    for key in [key for key in old if key in now and key not in new]:
        if is_pinned(now[key]) or not same(old[key], now[key]):
            skipped.append(skip("pinned" if is_pinned(now[key]) else "conflict", now[key]))
        else:
            del now[key]
    document = {**state.document, "facts": [*now.values(), *added]}
    return change._replace(document=document, skipped=skipped)


def edited(state: State, base: Base, edit: Document, by_model: bool) -> Change:
    """The delete or the update of a fact. The model's is made whole or not at all."""
    if by_model:
        change = merged_from(state, base, edit, BY_MODEL, MODEL)
        return change._replace(document=state.document) if change.skipped else change
    is_delete = len(entries_of(edit)) < len(entries_of(base.document))
    change = merged_from(state, base, edit, "delete" if is_delete else "update", PERSON)
    # Without a hold, the conversation that is still queued would bring the text back.
    change = change._replace(hold=DEFAULT_HOLD, returning=Returning.REVIVES, kind=PLAIN_EDIT)
    # Nobody is there to read of what is left, and a log is no place for it.
    return with_mended_summaries(state, change, certain_only=True)._replace(notices=change.notices)


def cleared(state: State, summaries: bool, command: str = "clear") -> Change:
    """A clear of the facts, and maybe of the `summaries`. It stops updates that are under way."""
    document = {**state.document, "facts": []}
    if summaries:
        for section in summaries_of(document):
            document = with_section(document, section, {"summary": "", "updatedAt": ""})
    # On a JSON file the summaries are this agent's own, so none that is under way may pass.
    return as_clear(
        Change(command, document), state, with_summaries=summaries or not state.is_shared
    )


def imported(state: State, given: Document, with_summaries: bool = True) -> Change:
    """A person's import. Only what was forgotten stays out: no warning could reach them."""
    if not with_summaries:
        given = {**given, **{group: state.document.get(group) for group in GROUPS}}
    # They may bring back what they have deleted here themselves, though that was erased.
    state = state.with_tombstones(state.tombstones.where(lambda it: not it.is_a_users_delete))
    deletes = state.tombstones.where(lambda tombstone: not tombstone.erasure).revisions
    writer = MODEL._replace(kind="person", obeys_pins=False)
    change = as_clear(replaced(state, _as_import(state, given), deletes, writer), state)
    return change._replace(command="import", returning=Returning.REVIVES, is_unattended=True)


def saved_from(state: State, base: Base, edit: Document) -> Change:
    """A save by an unknown caller. It is a person's only if it deletes, or corrects one fact."""
    delta = deltas.diff(with_all_sections(base.document), with_all_sections(edit))
    fields = deltas.changed_fields(delta["before"], delta["after"])
    deleted, updated = len(deltas.deleted(delta)), len(deltas.updated(delta))
    brings_news = deltas.added(delta) or any(not is_bookkeeping("", path) for path, _, _ in fields)
    # That it is a person is only a guess, which is not enough to get past a pin.
    pinned = {id_of(entry) for entry in entries_of(state.document) if is_pinned(entry)}
    meets_a_pin = any(id_of(step.get("before")) in pinned for step in delta["facts"])
    if brings_news or (deleted and updated) or updated > 1 or meets_a_pin:
        return extracted(state, base, edit, ChangesSinceQueued(state, base, writer=UPDATER))
    return edited(state, base, edit, by_model=False)


def replaced_by(state: State, given: Document) -> Change:
    """An unknown caller's document with no stamp. What was deleted one by one stays out."""
    if is_blank(given):
        return cleared(state, summaries=True)
    clears = state.tombstones.where(is_clear).revisions
    change = replaced(state, _as_import(state, given), lifted=clears)._replace(
        kind=Replacing(is_unstamped=True)
    )
    return change._replace(command="import", returning=Returning.REVIVES)


def _as_import(state: State, given: Document) -> Document:
    deleted = (old for record in state.timeline.records for old in deltas.deleted(record.delta))
    earlier = {id_of(entry): entry for entry in deleted if type(entry) is dict}
    present = {id_of(entry): entry for entry in entries_of(state.document) if type(entry) is dict}

    def restored(fact: RawFact) -> RawFact:
        current = present.get(id_of(fact))
        known = current or earlier.get(id_of(fact), {})
        fact = fact | {key: known[key] for key in _NOT_EXPORTED if key in known and key not in fact}
        if current is None:
            return fact
        return revised(fact, current, state.time) if differs(fact, current) else current

    facts = [restored(e) if id_of(e) else e for e in entries_of(given)]
    rest = {key: value for key, value in given.items() if key not in ABOUT_THE_FILE}
    return {**state.document, **with_all_sections(rest), "facts": facts}
