"""What a memory keeps when the backup is of another id: whatever the backup never had.

Such a backup is not this memory's past, so it is no reason to take away what was learned here.
"""

from typing import Any

from memcli._backup.saved import Saved, missing_holds, without_what_it_forgot
from memcli._core.changes.change import Change, State
from memcli._core.document import Document, entries_of, facts_of
from memcli._core.errors import Notice
from memcli._core.facts import duplicate_key, id_of, ids_of
from memcli._core.history.tombstone import is_holding
from memcli._core.history.tombstones import Tombstones
from memcli._core.messages import count_of
from memcli._core.summaries.removals import Removed
from memcli._core.summaries.sections import bare_sentences, summaries_of, with_summaries
from memcli._core.times import parse_time


def with_what_was_learned_here(state: State, saved: Saved, change: Change) -> Change:
    """`change` would replace the memory with the backup."""
    present, coming = without_what_it_forgot(state, saved), change.document
    own, deleted = _own_and_deleted(state, saved, present, coming)
    document = {**present, **coming, "facts": [*entries_of(coming), *own]}
    if saved.has_its_summaries and not _is_a_later_version(state, saved):
        joined = _joined_summaries(coming, _mended(present, document, deleted))
        document = with_summaries(document, joined, state.time)
    notices = list(change.notices)
    if own:
        message = f"it keeps {count_of(len(own), 'fact')} that the backup never had"
        notices.append(Notice("not_in_backup", message))
    return change._replace(document=document, notices=notices)


def _own_and_deleted(
    state: State, saved: Saved, present: Document, coming: Document
) -> tuple[list[Any], list[Any]]:
    """Of the `present` facts that are not `coming`: those that stay, and those that go."""
    ids = set(ids_of(entries_of(coming))) - {""}
    texts = set(map(duplicate_key, entries_of(coming)))
    holds = Tombstones(missing_holds(state, saved), saved.tombstones.salt)
    holding = holds.where(lambda it: is_holding(it, state.now))
    own: list[Any] = []
    deleted: list[Any] = []
    for entry in entries_of(present):
        if id_of(entry) not in ids and duplicate_key(entry) not in texts:
            is_deleted = _has_had(saved, entry) or holding.matching(entry)
            (deleted if is_deleted else own).append(entry)
    return own, deleted


def _has_had(saved: Saved, entry: Any) -> bool:
    """The same text under another id was learned anew. A fact with no id has only its text."""
    if fact_id := id_of(entry):
        return fact_id in saved.recorded_ids or fact_id in saved.tombstones.by_id
    return any(key in saved.tombstones.by_text for key in saved.tombstones.salt.keys_of(entry))


def _is_a_later_version(state: State, saved: Saved) -> bool:
    """Whether the two have a past in common, and the backup has changed since they last met.

    That is so on a move back. Its summaries may then lack a present sentence on purpose.
    """
    has_same_history = saved.tombstones.salt.value in (salt.value for salt in state.salt.all)
    if not (has_same_history or any(_has_had(saved, it) for it in entries_of(state.document))):
        return False
    last = state.timeline.newest(lambda it: it.command == "restore" and it.is_this_agents)
    return last is None or (parse_time(last.time) or 0) < saved.changed_at


def _mended(present: Document, result: Document, deleted: list[Any]) -> Document:
    """The `present` summaries, without what they say of the `deleted` facts."""
    if not deleted:
        return present
    from memcli._core.summaries.mending import mend  # slow to import

    removed = list(map(Removed, facts_of({"facts": deleted})))
    return mend({**present, "facts": entries_of(result)}, removed, None).document


def _joined_summaries(first: Document, second: Document) -> dict[str, str]:
    """Each summary of the `first`, and after it the sentences that only the `second` has."""
    joined = summaries_of(first)
    for name, text in summaries_of(second).items():
        known = set(bare_sentences(joined[name]))
        more = [sentence for sentence in bare_sentences(text) if sentence not in known]
        if more:
            joined[name] = " ".join([_with_a_stop(joined[name]), *more]).strip()
    return joined


def _with_a_stop(summary: str) -> str:
    """Without one, its last sentence would run into the next."""
    return f"{summary}." if summary[-1:].isalnum() else summary
