"""`repair`: from what was salvaged, and from history, to a sound document."""

from typing import Any

from memcli._core.changes.change import Change, Recording, Returning, State
from memcli._core.document import Document, empty_document, entries_of, facts_of, with_all_sections
from memcli._core.facts import id_of
from memcli._core.flaws import mend_flaws
from memcli._core.history.record import PLAIN_EDIT
from memcli._core.merging.reconcile import Arrival, reconcile, restored, restored_without
from memcli._core.messages import count_of, listed
from memcli._core.summaries.sections import summaries_of
from memcli._preview.host import Host
from memcli._repair.branches import Conflict, resolved
from memcli._repair.overlay import Past, laid_over
from memcli._repair.salvage import Salvage


def mend(
    state: State, found: Change, file_flaws: list[str], history_flaws: list[str], limit: Host | None
) -> Change:
    """Mend the document that `found` arrives at. `file_flaws` need it written out anew."""
    document, flaws, lost = mend_flaws(state, found.document)
    told = [*history_flaws, *file_flaws, *flaws]
    if flaws:  # a text that was under a wrong key has passed no hold yet
        passed = restored_without(state, document, state.tombstones.blocking_content)
        document = passed.document
        found = found._replace(skipped=[*found.skipped, *passed.skipped])
    if limit and (evicted := set(limit.excess(document, spares_pins=True))):
        max_facts = limit.settings.max_facts
        over = f"it has {count_of(len(evicted), 'fact')} over the limit of {max_facts}"
        told.append(f"{over}: it loses {listed(sorted(evicted), 20)}")
        document = {**document, "facts": [f for f in document["facts"] if f["id"] not in evicted]}
    details: dict[str, Any] = {
        "mended": told,
        "facts": len(document["facts"]),
        "lost": [],
        **(found.details or {}),
    }
    details["lost"] = [*details["lost"], *lost]
    recording = Recording.ALWAYS if told else Recording.IF_CHANGED
    recording = Recording.REWRITING_DAMAGE if file_flaws or flaws else recording
    mended = found._replace(command="repair", document=document, writer="person")
    return mended._replace(recording=recording, details=details)


def without_history(state: State, salvaged: Salvage) -> Change:
    """The change to a salvaged memory. `state` has at most a damaged history's tombstones."""
    if salvaged.conflict:
        change = _settled(state, salvaged.conflict)
    else:
        change = restored(state, _in_usual_shape(salvaged.document))
    lost = [it.what for it in salvaged.lost]
    if salvaged.may_lack_facts:
        lost.append("any facts after the place where the file is cut short")
    return change._replace(returning=Returning.KEEPS_TOMBSTONES, details={"lost": lost})


def with_history(state: State, salvaged: Salvage, arrival: Arrival) -> Change:
    """The change to a salvaged memory, taken as an outside write after the last commit."""
    if not salvaged.is_whole:
        change = laid_over(state, salvaged.document)
    elif salvaged.conflict:
        change = _settled(state, salvaged.conflict)
    else:
        change = reconcile(state, arrival)._replace(kind=PLAIN_EDIT, lookalikes=())
        # A sound file from elsewhere replaces the memory. But damage may have taken the stamp.
        if change.command == "replace":
            change = laid_over(state, salvaged.document)
    saved = set(map(id_of, entries_of(salvaged.document)))
    back = [id_of(fact) for fact in facts_of(change.document) if id_of(fact) not in saved]
    current = state.document
    known = {*summaries_of(current), *map(id_of, entries_of(current)), *state.tombstones.by_id}
    lost = []
    for what, part_of in salvaged.lost:
        if part_of == "" and back:
            lost.append(f"{what} (unless it is one of those from history)")
        elif not part_of or part_of not in known:
            lost.append(what)
    return change._replace(details={"restored": back, "lost": lost})


def _settled(state: State, conflict: Conflict) -> Change:
    """A person made this merge, so it is the memory now. Only what was forgotten stays out."""
    # Switching branches is logged as a restore, and makes nothing out of date.
    past = Past(record for record in state.timeline.records if record.command != "restore")
    merged = resolved(conflict, past)
    change = restored(state, _in_usual_shape(merged.document))
    return change._replace(skipped=[*merged.skipped, *change.skipped], notices=merged.notices)


def _in_usual_shape(document: Document) -> Document:
    return empty_document() | with_all_sections(document)
