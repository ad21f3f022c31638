"""What of a late writer's summaries may be merged. They may still say what was removed since."""

from collections.abc import Iterator

from memcli._core.changes.change import State, skip, stopped
from memcli._core.changes.importing import last_erasure_of_summaries
from memcli._core.document import Document, entries_of, facts_of
from memcli._core.facts import (
    id_of,
    text_of,
)
from memcli._core.history.record import Skip
from memcli._core.history.tombstone import Tombstone, is_clear
from memcli._core.history.write_filter import WriteFilter
from memcli._core.summaries.removals import Removed, is_a_persons_removal, removals
from memcli._core.summaries.sections import (
    summaries_of,
    summary_field,
    updated_at,
    with_summaries,
)
from memcli._core.summaries.stale import without_removed
from memcli._text.folding import sentences_of


def admitted_summaries(
    state: State, write_filter: WriteFilter, base: Document, edit: Document
) -> tuple[Document, list[Skip]]:
    """`edit` without forgotten sentences, and with no new summary if a clear came after `base`."""
    old, ours = summaries_of(base), summaries_of(state.document)
    theirs = {n: t for n, t in summaries_of(edit).items() if t and t not in (old[n], ours[n])}
    if not theirs:
        return edit, []
    removed = [*_stopped_in(state, write_filter, base, edit), *_held(state, write_filter)]
    mended = summaries_of(without_removed(edit, removed, state.document))
    admitted, skipped = {}, []
    for name, text in theirs.items():
        field = summary_field(name)
        # What the memory says already has passed a filter, or comes from a person.
        accepted = {sentence.strip() for sentence in sentences_of(ours[name])}
        kept = write_filter.erased.cleaned(text, spared=accepted)
        if kept != text:
            skipped.append(skip("forgotten", None, field=field))
        elif mended[name] != text:
            skipped.append(skip("in_part", None, field=field))
        if mended[name] != text:
            kept = write_filter.erased.cleaned(mended[name], spared=accepted)

        clear = write_filter.clearing() or _erasure_after(state, edit, name)
        if clear and kept not in ("", old[name]):
            lost = {} if clear.erasure else {"value": kept}
            skipped.append(stopped(None, clear, field=field, **lost))
            kept = old[name]
        admitted[name] = kept
    return with_summaries(edit, admitted, None), skipped


def _stopped_in(
    state: State, write_filter: WriteFilter, base: Document, edit: Document
) -> Iterator[Removed]:
    """The facts of a stale copy that were removed one by one. Its summaries may say them too."""
    live, read = ({id_of(e): text_of(e) for e in entries_of(it)} for it in (state.document, base))
    for fact in facts_of(edit):
        now = live.get(id_of(fact), "") if id_of(fact) else ""
        if text_of(fact) == now:
            continue
        if tombstone := write_filter.stopping(fact):
            if not (is_clear(tombstone) or tombstone.spares_summaries):
                yield Removed(fact, now)
        elif now and text_of(fact) == read.get(id_of(fact)):
            yield Removed(fact, now)


def _held(state: State, write_filter: WriteFilter) -> Iterator[Removed]:
    """What people have removed, and this writer may not bring as a fact."""
    revisions = write_filter.revisions - state.tombstones.where(is_clear).revisions
    records = state.timeline.records if revisions else []
    chosen = (it for it in records if it.revision in revisions and is_a_persons_removal(it))
    for removal in removals(chosen, state.document):
        if not removal.is_back and write_filter.stopping({**removal.removed.fact, "source": ""}):
            yield removal.removed


def _erasure_after(state: State, edit: Document, name: str) -> Tombstone | None:
    """A `forget --everything` since this summary was written, by the summary's own date.

    On the folder, a commit by the host can hide that a backup was put back just before it.
    """
    if not state.is_shared:
        return None
    tombstone, erased_at = last_erasure_of_summaries(state)
    theirs, ours = updated_at(edit, name), updated_at(state.document, name)
    return tombstone if theirs and ours and theirs < erased_at <= ours else None
