"""Letting the summaries follow a delete or a correction, in the same revision."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from memcli._core.changes.change import Change, State
from memcli._core.document import entries_of
from memcli._core.facts import MISTAKE, as_text, id_of, text_of
from memcli._core.history import delta as deltas
from memcli._core.history.record import Edit
from memcli._core.messages import likely_secrets_in
from memcli._core.summaries.removals import Removed, removals, removed_by
from memcli._core.summaries.sections import changed_sections, sentences_in_summaries
from memcli._core.summaries.showing import change_notices


def with_mended_summaries(
    state: State,
    change: Change,
    removed: Sequence[Removed] | None = None,
    mends: bool = True,
    certain_only: bool = False,
) -> Change:
    """`change`, with what it has `removed` taken out of the summaries, and a warning of the rest.

    Without `mends` it only warns. A sentence that the change itself brings always stays.
    """
    if removed is None:
        removed = removed_by(deltas.diff(state.document, change.document))
    removed = [it for it in removed if text_of(it.fact)]
    if not removed:
        return change
    from memcli._core.summaries.mending import Manner, mend
    from memcli._core.summaries.telling import Remains, mending_advice

    if mends:
        change = _without_outdated_mistakes(change, removed)
    manner = Manner.CERTAIN if certain_only else Manner.CAREFUL
    mended = mend(change.document, removed, state.time, _may_change(state, change, mends), manner)
    before = {**change.document, "facts": entries_of(state.document)}
    remains = Remains(before, mended, removed)
    notices = remains.notices(state.path, mending_advice(state.path, mended.document))
    details = {**(change.details or {}), **remains.details()}
    if mended.document is not change.document:
        secrets = remains.secrets | likely_secrets_in([text_of(it.fact) for _, it in mended.causes])
        notices[:0] = change_notices(before, mended.document, secrets)
        if isinstance(change.kind, Edit) and not changed_sections(state.document, change.document):
            change = change._replace(kind=change.kind._replace(mends=True))
    notices = [*change.notices, *notices]
    return change._replace(document=mended.document, notices=notices, details=details)


def removed_earlier(state: State, ids: Collection[str]) -> list[Removed]:
    """The text that each of these facts lost last, by a delete or a correction."""
    if not ids:
        return []
    found = (it.removed for it in removals(state.timeline.records, state.document))
    return list({id_of(it.fact): it for it in found if id_of(it.fact) in ids}.values())


def _without_outdated_mistakes(change: Change, removed: Sequence[Removed]) -> Change:
    """A corrected fact loses its `sourceError`, if that has a word which is no longer true."""
    from memcli._core.summaries.correcting import Correction
    from memcli._core.summaries.terms import Terms

    corrected = {id_of(it.fact): it for it in removed if it.correction and MISTAKE in it.fact}

    def updated(entry: Any) -> Any:
        old, new_text = corrected[id_of(entry)]
        lost = Correction(Terms(text_of(old)), new_text).lost
        if entry.get(MISTAKE) != old[MISTAKE] or lost.isdisjoint(Terms(as_text(old[MISTAKE])).keys):
            return entry
        return {key: value for key, value in entry.items() if key != MISTAKE}

    if not corrected:
        return change
    facts = [updated(it) if id_of(it) in corrected else it for it in entries_of(change.document)]
    return change._replace(document={**change.document, "facts": facts})


def _may_change(state: State, change: Change, mends: bool) -> Callable[[str], bool]:
    typed = set()
    if changed_sections(state.document, change.document):
        typed = sentences_in_summaries(change.document) - sentences_in_summaries(state.document)
    return lambda sentence: mends and sentence not in typed
