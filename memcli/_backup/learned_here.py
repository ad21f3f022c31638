"""What a memory keeps when the backup is of another memory: whatever the backup never had.

Such a backup is not this memory's past, so it is no reason to take away what was learned here.
"""

from collections.abc import Mapping
from typing import Any

from memcli._backup.common_past import CommonPast, time_of
from memcli._backup.saved import Saved, missing_holds, without_the_backups_forgets
from memcli._core.changes.change import Change, State
from memcli._core.changes.expiry import expiry_of
from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, entries_of, facts_of
from memcli._core.errors import Notice
from memcli._core.facts import EXPIRES_AT, FACT_BOOKKEEPING, RawFact, duplicate_key, id_of, text_of
from memcli._core.history import delta as deltas
from memcli._core.history.lives import lives_in, name_of
from memcli._core.history.record import PRUNED
from memcli._core.history.timeline import Timeline
from memcli._core.history.tombstone import is_holding
from memcli._core.history.tombstones import Tombstones
from memcli._core.messages import count_of
from memcli._core.summaries.removals import removed_by
from memcli._core.summaries.sections import (
    bare_sentences,
    sentences_in_summaries,
    summaries_of,
    updated_at,
    with_summaries,
)

_Lives = Mapping[str, list[RawFact]]  # by id, each version of a fact


def with_what_was_learned_here(
    state: State, saved: Saved, past: CommonPast, change: Change
) -> Change:
    """Take a `change` that has only the backup's contents, and add what is to stay."""
    present, coming = without_the_backups_forgets(state, saved), change.document
    own = _own_facts(state, saved, past, present, coming)
    facts = [*_coming_facts(state, saved, present, coming), *own]
    present = _mended(state, present, facts)
    if saved.has_its_summaries:
        joined = _joined_summaries(state, past, present, coming)
        document = with_summaries({**present, **coming, "facts": facts}, joined, state.time)
    else:  # as after any delete, the summaries that this agent reads are mended
        document = with_summaries({**coming, "facts": facts}, summaries_of(present), state.time)
    notices = list(change.notices)
    if own:
        message = f"it keeps {count_of(len(own), 'fact')} that the backup never had"
        if not saved.whose.has_other_id:
            advice = "{}. To have only the backup's facts, run {}, and restore again."
            message = Message(advice, message, Command("clear"))
        notices.append(Notice("not_in_backup", message))
    return change._replace(document=document, notices=notices)


def _own_facts(
    state: State, saved: Saved, past: CommonPast, present: Document, coming: Document
) -> list[Any]:
    ids = set(map(id_of, entries_of(coming))) - {""}
    texts = set(map(duplicate_key, entries_of(coming)))
    holds = Tombstones(missing_holds(state, saved), saved.tombstones.salt)
    holding = holds.where(lambda it: is_holding(it, state.now))
    others = (it for it in entries_of(present) if id_of(it) not in ids)
    others = (it for it in others if duplicate_key(it) not in texts)
    return [it for it in others if not (past.has_had(it) or holding.matching(it))]


def _coming_facts(state: State, saved: Saved, present: Document, coming: Document) -> list[Any]:
    """The backup's facts, with what has been done to them here."""
    by_name = {name_of(fact): fact for fact in facts_of(present)}
    by_text = {duplicate_key(fact): fact for fact in facts_of(present)}
    if not by_name:
        return entries_of(coming)
    history = saved.load_timeline()
    lives_there = lives_in(history, []) if history else {}
    corrected_here, corrected_there = _corrections_in(state.timeline), _corrections_of(saved)

    def version_of(entry: Any) -> Any:
        if type(entry) is not dict:
            return entry
        name = name_of(entry)
        here = by_name.get(name)
        is_later_here = corrected_here.get(name, 0) > corrected_there.get(name, 0)
        if here and is_later_here and text_of(here) != text_of(entry):
            return here
        here = here or by_text.get(duplicate_key(entry))
        return _with_own_fields(entry, here, lives_there) if here else entry

    return list(map(version_of, entries_of(coming)))


def _corrections_in(timeline: Timeline) -> dict[str, float]:
    """By id, when each fact last got another text. That is known after a `prune` too."""
    return {
        id_of(new): time_of(record)
        for record in timeline.records
        if record.command not in ("restore", "undo")
        for old, new in deltas.updated(record.delta)
        if text_of(old) != text_of(new)
    }


def _corrections_of(saved: Saved) -> dict[str, float]:
    """With those that deer-flow has made since the backup's last commit."""
    if not (history := saved.load_timeline()):
        return {}
    unrecorded = deltas.reworded(deltas.diff(history.latest_document(), saved.document or {}))
    return _corrections_in(history) | {id_of(new): saved.changed_at for _, new in unrecorded}


def _with_own_fields(there: RawFact, here: RawFact, lives_there: _Lives) -> RawFact:
    """A field that the backup's fact never had, such as a pin, was added here."""
    versions = [there, *lives_there.get(name_of(there), ())]
    known = {*FACT_BOOKKEEPING, *(key for version in versions for key in version)}
    is_same_text = duplicate_key(here) == duplicate_key(there)
    added = (key for key in here if key not in known and (is_same_text or key == "pinned"))
    joined = there | {key: here[key] for key in added}
    is_a_longer_lasting_twin = id_of(here) != id_of(there) and expiry_of(here) > expiry_of(there)
    if is_a_longer_lasting_twin:
        del joined[EXPIRES_AT]
        joined |= {key: it for key, it in here.items() if key == EXPIRES_AT}
    return joined


def _mended(state: State, present: Document, facts: list[Any]) -> Document:
    """With summaries that no longer speak of the facts that go, or that get another text."""
    removed = removed_by(deltas.diff({"facts": entries_of(state.document)}, {"facts": facts}))
    if not removed:
        return present
    from memcli._core.summaries.mending import mend  # slow to import

    return mend({**present, "facts": facts}, removed, None).document


def _joined_summaries(
    state: State, past: CommonPast, present: Document, coming: Document
) -> dict[str, str]:
    """Each summary of the backup, and after it the present sentences that it never had."""
    here, there = summaries_of(present), summaries_of(coming)
    known_there = past.sentences()
    rewritten = _rewritten_here(state, coming) if past.exists else set()
    joined = {}
    for name in filter(here.get, here):
        ours, theirs = bare_sentences(here[name]), bare_sentences(there[name])
        kept = [it for it in theirs if it in ours or it not in rewritten]
        own = [it for it in ours if it not in theirs and it not in known_there]
        if {*kept, *own} == set(ours):
            joined[name] = here[name]
        elif own or kept != theirs:
            joined[name] = _as_text([*kept, *own])
    return joined


def _rewritten_here(state: State, coming: Document) -> set[str]:
    """The sentences that this memory has had, and has cut or put in other words since."""
    found: set[str] = set()
    restored_at = 0.0
    for record in state.timeline.records:
        before, after = record.delta["before"], record.delta["after"]
        if record.command == "restore":
            restored_at = time_of(record)
        elif before and record.command not in ("undo", "clear"):
            found |= sentences_in_summaries(before) - sentences_in_summaries(after)
            # A `prune` has taken the text. The backup's was here, if it is older than a restore.
            for name in (name for name, text in summaries_of(before).items() if text == PRUNED):
                if (updated_at(coming, name) or 0) < restored_at:
                    found.update(bare_sentences(summaries_of(coming)[name]))
    return found


def _as_text(sentences: list[str]) -> str:
    """One with no full stop would run into the next."""
    closed = [f"{it}." if it[-1].isalnum() else it for it in sentences[:-1]]
    return " ".join([*closed, *sentences[-1:]])
