"""Taking in facts from another memory, with their ids."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from memcli._core.changes.change import Change, Returning, State, skip, stopped
from memcli._core.changes.draft import Draft
from memcli._core.changes.expiry import expiry_of
from memcli._core.changes.operations import Shown, as_clear, unseen
from memcli._core.diagnostics import Command, Message
from memcli._core.document import (
    ABOUT_THE_FILE,
    Document,
    facts_of,
    with_all_sections,
)
from memcli._core.embeddings import Embeddings, embeddings_of, wording_of
from memcli._core.errors import InvalidError, Notice
from memcli._core.facts import (
    SEED,
    RawFact,
    id_of,
    in_each_scope_upward,
    is_pinned,
    normal_scope,
    revised,
    scope_of,
)
from memcli._core.fields import completed
from memcli._core.history.record import Skip
from memcli._core.history.tombstone import Tombstone, clears_summaries
from memcli._core.history.tombstones import Tombstones
from memcli._core.history.write_filter import first_match
from memcli._core.messages import count_of, listed, quoted
from memcli._core.summaries.sections import (
    GROUPS,
    section_of,
    summaries_of,
    summary_field,
    updated_at,
    with_section,
    with_summaries,
)
from memcli._core.times import parse_time
from memcli._text.folding import sentences_of


class Imported(NamedTuple):
    """What was read from an export."""

    facts: list[RawFact]
    rest: Document  # the summaries and other keys, if the input was a whole document
    notices: Sequence[Notice] = ()
    places: Sequence[str] = ()  # of each fact in the input, such as "line 3"
    owners: Sequence[str] = ()  # of each fact at its source, or ""
    keeps_duplicates: bool = False  # the input is a store, whose records differ by their ids

    def where(self, is_wanted: Sequence[bool], notices: Sequence[Notice] = ()) -> "Imported":
        """With only some of its facts."""
        return self._replace(
            facts=list(compress(self.facts, is_wanted)),
            places=list(compress(self.places, is_wanted)),
            owners=list(compress(self.owners, is_wanted)),
            notices=[*self.notices, *notices],
        )


def of_one_user(imported: Imported, user: str | None) -> Imported:
    """A memory is one user's, so the rows of several never go into it together."""
    users = sorted(set(imported.owners) - {""})
    named = listed([quoted(name, 60) for name in users], 20)
    if user is None and users[1:]:
        raise InvalidError(f"the rows are of several users: {named}. Pick one with --from-user.")
    if user is None:
        return imported
    if user not in users:
        advice = f"Pick one of {named}." if users else "They name no user: leave out --from-user."
        raise InvalidError(f"no row is of the user {quoted(user, 60)}. {advice}")
    other_owners = (owner for owner in imported.owners if owner != user)
    others = Counter("of other users" if owner else "of no user" for owner in other_owners)
    left_out = (f"left out {count_of(count, 'fact')}: {whose}" for whose, count in others.items())
    notices = [Notice("left_out", message) for message in left_out]
    picked = imported.where([owner == user for owner in imported.owners], notices)
    return picked._replace(owners=())  # whose they were is no longer in question


def under_scope(imported: Imported, scope: str) -> Imported:
    facts = [{**it, "scope": normal_scope(f"{scope}/{scope_of(it)}")} for it in imported.facts]
    return imported._replace(facts=facts)


def add_imported(state: State, imported: Imported) -> Change:
    draft = Draft(state)
    skipped: list[Skip] = []
    notices = list(imported.notices)
    if _has_other_summaries(state, imported):
        message = "only facts are imported. `import --replace` takes the summaries too."
        notices.append(Notice("summaries_left_out", message))
    for fact in imported.facts:
        twin = draft.twin_of(fact)
        if twin and imported.keeps_duplicates and not draft.has_id(id_of(fact)):
            twin = None
        if twin:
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
    return Change("import", draft.document(), skipped, notices, returning=Returning.REVIVES)


def with_embeddings(state: State, change: Change, given: Embeddings, replaces: bool) -> Change:
    """An import's `change`, with the `given` embeddings of its facts, whichever ids they have got.

    Unless it `replaces` the memory, a fact that was there keeps the embedding that it has.
    """
    by_text = {text: embedding for (_, text), embedding in given.items()}
    before = embeddings_of(facts_of(state.document), state.embedding_of)
    after = {}
    for fact in facts_of(change.document):
        wording = wording_of(fact)
        kept = None if replaces else before.get(wording)
        found = kept or given.get(wording) or by_text.get(wording[1]) or state.embedding_of(fact)
        if found:
            after[wording] = found
    old_sizes, sizes = (sorted({it.size for it in own.values()}) for own in (before, after))
    if sizes[1:] and sizes != old_sizes:  # crewAI could not search that
        raise InvalidError(
            f"the embeddings would have {sizes[0]} and {sizes[1]} numbers, so they are of "
            "different models, and cannot be compared. Import into another memory."
        )
    return change._replace(embeddings=after)


def without_expired(imported: Imported, now: float) -> Imported:
    is_live = [expiry_of(fact) > now for fact in imported.facts]
    over = is_live.count(False)
    left_out = [Notice("left_out", f"left out {count_of(over, 'fact')}: expired")] if over else []
    return imported.where(is_live, left_out)


def without_forgotten(
    state: State, imported: Imported, forgotten: Tombstones
) -> tuple[Imported, list[Skip]]:
    """Leave out what was `forgotten`, unless a person has added it again since."""
    if not forgotten.of_user.own:
        return imported, []
    draft, facts = Draft(state), []
    skipped: list[Skip] = []
    for fact in imported.facts:
        twin = draft.twin_of(fact)
        if not twin and (tombstone := _forget_of(fact, forgotten)):
            skipped.append(_left_out(fact, tombstone))
            continue
        if twin and id_of(fact) != id_of(twin) and id_of(fact) in forgotten.by_id:
            facts.append(twin)  # only its text was added again, and not what else it had
            continue
        facts.append(forgotten.trimmed(fact, [twin]))
        fields = (key for key in fact if fact[key] != facts[-1].get(key))
        skipped += (skip("forgotten", fact, field=field) for field in fields)
    return imported._replace(facts=facts), skipped


def last_erasure_of_summaries(state: State) -> tuple[Tombstone | None, float]:
    """The last `forget --everything` that is not released, and the latest that it can have been."""
    tombstones = filter(clears_summaries, reversed(state.tombstones.unreleased.of_user.own))
    if (tombstone := next(tombstones, None)) is None:
        return None, 0
    record = state.timeline.newest(lambda it: it.revision == tombstone.revision)
    return tombstone, parse_time((record or state.timeline.records[0]).time) or 0


def _left_out(fact: RawFact | None, tombstone: Tombstone, **details: str) -> Skip:
    advice = Message("to let it in, run {} first", Command("release", str(tombstone.revision)))
    return stopped(fact, tombstone, problem=advice, **details)


def _is_older(document: Document, section: str, moment: float) -> bool:
    written_at = updated_at(document, section)
    return written_at is not None and written_at < moment


def _forget_of(fact: RawFact, forgotten: Tombstones) -> Tombstone | None:
    """Another text may have the id of a forgotten one, so that counts only if no text is known."""
    by_id = forgotten.by_id.get(id_of(fact))
    if by_id and not by_id.named.texts:
        return by_id
    # What was forgotten for a scope does not come back by being put below it.
    found = (first_match(forgotten, it, by_id=False) for it in in_each_scope_upward(fact))
    return next(filter(None, found), None)


def replace_with(state: State, imported: Imported, shown: Shown, takes_summaries: bool) -> Change:
    """Swap the facts, and if it `takes_summaries`, those that the input has. The others stay."""
    document, notices = state.document, list(imported.notices)
    skipped: list[Skip] = []
    if takes_summaries:
        document, skipped = _with_rest(state, imported.rest)
    elif _has_other_summaries(state, imported):
        message = "all of this user's agents share the summaries, so they stay as they are."
        notices.append(Notice("summaries_left_out", message))
    document = {**document, "facts": unseen(state.document, shown)}
    draft = Draft(state)

    def known(fact: RawFact) -> RawFact:
        """A text that the memory has keeps its id and its date, unless the input gives others."""
        twin = draft.twin_of(fact) or {}
        lacking = (key for key in ("id", "createdAt") if key in twin and not fact.get(key))
        return fact | {key: twin[key] for key in lacking}

    facts = imported._replace(facts=list(map(known, imported.facts)), rest={}, notices=notices)
    change = add_imported(state.with_document(document), facts)
    change = change._replace(skipped=[*skipped, *change.skipped])
    return as_clear(change, state, with_summaries=takes_summaries)


def _with_rest(state: State, rest: Document) -> tuple[Document, list[Skip]]:
    """The memory with the input's summaries and other keys, less the forgotten sentences."""
    document, present = dict(state.document), summaries_of(state.document)
    for key, value in rest.items():
        if key in GROUPS and isinstance(value, dict):
            own = document.get(key)
            document[key] = {**(own if isinstance(own, dict) else {}), **value}
        elif key not in (*GROUPS, *ABOUT_THE_FILE):
            document[key] = value
    skipped = []
    erasure, erased_at = last_erasure_of_summaries(state)
    for name, text in summaries_of(rest).items():
        accepted = {sentence.strip() for sentence in sentences_of(present[name])}
        # `forget --everything` keeps no digests of them, so their own dates have to tell.
        if erasure and text not in ("", present[name]) and _is_older(rest, name, erased_at):
            own = section_of(state.document, name)
            document = with_section(document, name, own if type(own) is dict else {"summary": ""})
            skipped.append(_left_out(None, erasure, field=summary_field(name)))
        elif text and (kept := state.tombstones.blocking_content.cleaned(text, accepted)) != text:
            document = with_summaries(document, {name: kept}, None)
            skipped.append(skip("forgotten", None, field=summary_field(name)))
    return with_all_sections(document), skipped


def _has_other_summaries(state: State, imported: Imported) -> bool:
    present = summaries_of(state.document)
    return any(
        text not in ("", present[name]) for name, text in summaries_of(imported.rest).items()
    )
