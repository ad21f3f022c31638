"""Which of a slow write's summaries get in."""

from memcli._model.changes.change import State, skip, stopped
from memcli._model.history.gate import Gate
from memcli._model.history.timeline import Skip
from memcli._model.history.tombstones import Tombstone, is_clear
from memcli._model.values.document import (
    Document,
    place_of_section,
    section_of,
    summaries_of,
    with_summaries,
)
from memcli._model.values.text import sentences_of
from memcli._model.values.times import parse_time


def admitted_summaries(
    state: State, gate: Gate, base: Document, edit: Document
) -> tuple[Document, list[Skip]]:
    """`edit` without forgotten sentences, and with no new summary if a clear came after `base`."""
    old, ours = summaries_of(base), summaries_of(state.document)
    theirs = {n: t for n, t in summaries_of(edit).items() if t and t not in (old[n], ours[n])}
    if not theirs:
        return edit, []
    admitted, skipped = {}, []
    for name, text in theirs.items():
        clearing = gate.clearing() or _erasure_after(state, edit, name)
        # What the memory says already has passed a gate, or comes from a person.
        accepted = {sentence.strip() for sentence in sentences_of(ours[name])}
        field, kept = summary_field(name), gate.erased.cleaned(text, spared=accepted)
        if kept != text:
            skipped.append(skip("forgotten", None, field=field))
        if clearing and kept not in ("", old[name]):
            lost = {} if clearing.get("erased") else {"value": kept}
            skipped.append(stopped(None, clearing, field=field, **lost))
            kept = old[name]
        admitted[name] = kept
    return with_summaries(edit, admitted, None), skipped


def _erasure_after(state: State, edit: Document, name: str) -> Tombstone | None:
    """A `forget --everything` since this summary was written, by the summary's own date.

    On the folder, a commit by the host can hide that a backup was put back just before it.
    """
    stone = next(filter(is_clear, reversed(state.graveyard.erased.of_user.stones)), None)
    record = stone and state.timeline.newest(lambda r: r["revision"] == stone["revision"])
    if state.agent is None or not record:
        return None
    sections = (section_of(document, name) for document in (edit, state.document))
    theirs, ours = (isinstance(s, dict) and parse_time(s.get("updatedAt")) for s in sections)
    return stone if theirs and ours and theirs < (parse_time(record["time"]) or 0) <= ours else None


def summary_field(name: str) -> str:
    return ".".join((*place_of_section(name), "summary"))
