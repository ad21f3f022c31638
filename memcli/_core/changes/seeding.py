"""`import --seed`: making the facts of one seed equal to a file, and touching no others."""

from memcli._core.changes.change import Change, Returning, State, skip
from memcli._core.changes.draft import Draft
from memcli._core.changes.importing import Imported, add_imported
from memcli._core.errors import Notice
from memcli._core.facts import (
    EXPIRES_AT,
    FACT_BOOKKEEPING,
    SEED,
    WORDING,
    RawFact,
    duplicate_key,
    id_of,
    text_of,
)
from memcli._core.fields import completed
from memcli._core.history.record import Skip
from memcli._core.history.tombstone import DEFAULT_HOLD
from memcli._core.messages import listed

# If the file does not give one of these, the fact does not have it. Any other key stays.
_OF_THE_FILE = ("category", "confidence", "source", "scope", "metadata", "otherCategories")


def seed(state: State, imported: Imported, name: str) -> Change:
    """A line is the fact that has its id, or else its text. An edited line replaces its fact."""
    draft = Draft(state)
    own = [at for at in draft.positions() if draft.entries[at].get(SEED) == name]
    by_id = {id_of(draft.entries[at]): at for at in own}
    by_text = {duplicate_key(draft.entries[at]): at for at in reversed(own)}
    wanted = [{**fact, SEED: name} for fact in imported.facts]
    named = {by_id[id_of(fact)] for fact in wanted if id_of(fact) in by_id.keys() - {""}}
    unmatched, new, seen = set(own), [], set()
    skipped: list[Skip] = []
    for fact in wanted:
        key = duplicate_key(fact)
        twin = by_text.get(key)
        position = by_id.get(id_of(fact) or "\0", None if twin in named else twin)
        if key in seen:
            skipped.append(skip("duplicate", fact))
        elif position is not None and position in unmatched:
            unmatched.remove(position)
            draft.put(position, _as_in_the_file(draft.entries[position], fact, state.time))
        else:
            new.append(fact)
        seen.add(key)
    for position in unmatched:
        draft.remove(position)
    change = add_imported(state.with_document(draft.document()), imported._replace(facts=new))
    twins = [it["of"] for it in change.skipped if it.get("of")]
    message = (
        f"the text of {listed(twins)} is in the file too, but no such fact is of this seed. "
        "The seed does not pin, change or keep it. To make it the seed's, delete it and run again."
    )
    return change._replace(
        skipped=[*skipped, *change.skipped],
        notices=[*change.notices, *([Notice("not_seeded", message)] if twins else [])],
        hold=DEFAULT_HOLD,
        returning=Returning.REVIVES,
    )


def _as_in_the_file(old: RawFact, given: RawFact, time: str) -> RawFact:
    outdated = (*_OF_THE_FILE, EXPIRES_AT, *(WORDING if text_of(old) != text_of(given) else ()))
    kept = {key: value for key, value in old.items() if key not in outdated}
    stated = {k: v for k, v in given.items() if v is not None and k not in FACT_BOOKKEEPING}
    new = completed(kept | stated, id_of(old), time)
    return {key: new[key] for key in (*old, *new) if key in new}
