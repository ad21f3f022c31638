"""Which of a slow write's summaries get in."""

from memcli._model.changes.change import State, skip, stopped
from memcli._model.history.gate import UPDATER, Gate, gate_for
from memcli._model.history.timeline import Skip
from memcli._model.values.document import Document, place_of_section, summaries_of, with_summaries
from memcli._model.values.text import sentences_of


def admitted_summaries(
    state: State, gate: Gate, base: Document, edit: Document
) -> tuple[Document, list[Skip]]:
    """`edit` without forgotten sentences, and with no new summary if a clear came after `base`.

    Where agents share their summaries, what one of them forgot stays out for all.
    """
    old, ours = summaries_of(base), summaries_of(state.document)
    theirs = {n: t for n, t in summaries_of(edit).items() if t and t not in (old[n], ours[n])}
    if not theirs:
        return edit, []
    gates = [gate, *(gate.in_another(other.graveyard) for other in state.neighbours)]
    # These, like our own, have passed a gate already, or come from a person.
    committed = [summaries_of(other.latest_document()) for other in state.neighbours]
    clearing = next(filter(None, map(Gate.clearing, gates)), None)
    admitted, skipped = {}, []
    for name, text in theirs.items():
        field, kept = summary_field(name), text
        if any(text == summaries[name] for summaries in committed) and not gate.clearing():
            continue
        accepted = {s.strip() for known in (ours, *committed) for s in sentences_of(known[name])}
        for each in gates:
            kept = each.erased.cleaned(kept, spared=accepted)
        if kept != text:
            skipped.append(skip("forgotten", None, field=field))
        if clearing and kept not in ("", old[name]):
            lost = {} if clearing.get("erased") else {"value": kept}
            skipped.append(stopped(None, clearing, field=field, **lost))
            kept = old[name]
        admitted[name] = kept
    return with_summaries(edit, admitted, None), skipped


def admitted_by_neighbours(state: State) -> tuple[Document, list[Skip]]:
    """The same for the summaries that are there already, as if an updater had just written them."""
    gate = gate_for(state.graveyard, state.revision, UPDATER, state.now)
    return admitted_summaries(state.with_document({}), gate, {}, state.document)


def summary_field(name: str) -> str:
    return ".".join((*place_of_section(name), "summary"))
