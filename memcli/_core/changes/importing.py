"""Taking in facts from another memory, with their ids."""

from collections.abc import Sequence
from typing import NamedTuple

from memcli._core.changes.change import Change, Returning, State, skip
from memcli._core.changes.draft import Draft
from memcli._core.changes.expiry import expiry_of
from memcli._core.changes.operations import Shown, as_clear, unseen
from memcli._core.document import STAMP_KEYS, Document, entries_of, with_all_sections
from memcli._core.errors import Notice
from memcli._core.facts import SEED, RawFact, id_of, is_pinned, revised
from memcli._core.fields import completed
from memcli._core.history.timeline import Skip
from memcli._core.messages import count_of, listed
from memcli._core.summaries import summaries_of

# These describe where an export came from, not what it remembers.
ABOUT_THE_FILE = ("version", *STAMP_KEYS)


class Imported(NamedTuple):
    """What was read from an export."""

    facts: list[RawFact]
    rest: Document  # the summaries and other keys, if the input was a whole document
    notices: Sequence[Notice] = ()
    places: Sequence[str] = ()  # of each fact in the input, such as "line 3"


def add_imported(state: State, imported: Imported) -> Change:
    draft = Draft(state)
    skipped: list[Skip] = []
    notices = list(imported.notices)
    present = summaries_of(state.document)
    if any(text not in ("", present[name]) for name, text in summaries_of(imported.rest).items()):
        message = "only facts are imported. `import --replace` takes the summaries too."
        notices.append(Notice("summaries_left_out", message))
    for fact in imported.facts:
        if twin := draft.twin_of(fact):
            if is_pinned(fact) and not is_pinned(twin) and SEED not in fact:
                pinned = revised({**twin, "pinned": True}, twin, state.time)
                draft.put(draft.entries.index(twin), pinned)
            else:
                skipped.append(skip("duplicate", fact, of=id_of(twin)))
            continue
        fact_id = id_of(fact)
        if not fact_id.strip() or draft.has_id(fact_id):
            fact_id = draft.new_id()
            if id_of(fact).strip():
                message = f"another fact has the id {id_of(fact)}, so the new one is {fact_id}"
                notices.append(Notice("id_taken", message))
        draft.put(None, completed(fact, fact_id, state.time))
    notices += forgotten_among(state, draft.entries[len(entries_of(state.document)) :], {})
    return Change("import", draft.document(), skipped, notices, returning=Returning.REVIVES)


def without_expired(imported: Imported, now: float) -> Imported:
    """For an import that is run again and again: each run would add, and then delete, these."""
    facts = [fact for fact in imported.facts if expiry_of(fact) > now]
    over = len(imported.facts) - len(facts)
    left_out = [Notice("left_out", f"left out {count_of(over, 'fact')}: expired")] if over else []
    return imported._replace(facts=facts, notices=[*imported.notices, *left_out])


def replace_with(state: State, imported: Imported, shown: Shown) -> Change:
    rest = {key: value for key, value in imported.rest.items() if key not in ABOUT_THE_FILE}
    document = {**state.document, **with_all_sections(rest), "facts": unseen(state.document, shown)}
    draft = Draft(state)

    def known(fact: RawFact) -> RawFact:
        """A text that the memory has keeps its id and its date, unless the input gives others."""
        twin = draft.twin_of(fact) or {}
        lacking = (key for key in ("id", "createdAt") if key in twin and not fact.get(key))
        return fact | {key: twin[key] for key in lacking}

    imported = imported._replace(facts=list(map(known, imported.facts)))
    change = add_imported(state.with_document(document), imported)
    notices = [*change.notices, *forgotten_among(state, [], summaries_of(document))]
    return as_clear(change._replace(notices=notices), state)


def forgotten_among(state: State, facts: list[RawFact], summaries: dict[str, str]) -> list[Notice]:
    """Warn that a person's import brings forgotten texts back, which they may not know."""
    erased = state.tombstones.forgotten
    back = [id_of(f) for f in facts if erased.matching(f) or erased.trimmed(f) is not f]
    back += [f"the summary {n}" for n, text in summaries.items() if erased.is_mentioned_in(text)]
    message = (
        f"this brings back what was forgotten, in {listed(back, 20)}. "
        "If it is to stay out, `memcli forget` it again."
    )
    return [Notice("was_forgotten", message)] if back else []
