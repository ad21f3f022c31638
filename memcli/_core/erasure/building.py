"""The one way in which a change comes to erase something."""

from collections.abc import Iterator

from memcli._core.changes.change import Change, Doomed, State
from memcli._core.document import entries_of
from memcli._core.erasure.clauses import FEWEST_BYTES_TO_BAR, ErasedClauses, sentence_cuts
from memcli._core.facts import id_of, text_of
from memcli._core.history.tombstone import (
    NOT_HELD,
    UNTIL_RELEASED,
    Batch,
    Cause,
    Erasure,
    Named,
    Selection,
    Tombstone,
    is_clear,
)
from memcli._core.history.tombstones import Tombstones
from memcli._core.summaries.sections import with_clean_summaries
from memcli._text.folding import phrase_of


def erasing(state: State, change: Change, doomed: Doomed) -> Change:
    """`change`, with the tombstones that erase what is `doomed`, and summaries without it."""
    erasure = Erasure(doomed.cause)
    others = [it._replace(erasure=erasure) for it in _others(state, change, doomed)]
    tombstones = [_of_the_facts(state, doomed), *others]
    if doomed.spares_summaries:
        tombstones = [tombstone._replace(spares_summaries=True) for tombstone in tombstones]
    else:
        clauses = ErasedClauses(state, change.document, doomed.in_summaries)
        # A `forget` tells its person of the sentences that it is unsure of, so it can leave those.
        # After a delete in deer-flow nobody is told, so they go from history whole.
        is_told = doomed.cause is Cause.FORGET
        tombstones[0] = tombstones[0].with_erasure(others=clauses.other_people(in_doubt=is_told))
        if is_told:
            cuts = clauses.cuts(tombstones)
        else:
            cuts = clauses.cuts_in_history(tombstones) | sentence_cuts(state, doomed.sentences)
        tombstones[0] = tombstones[0].with_erasure(cuts=cuts)
    cleaned = Tombstones(tombstones, state.salt).cleaned
    document = with_clean_summaries(change.document, cleaned, state.time)
    change = change._replace(document=document, tombstones=tombstones, doomed=doomed)
    return change.recorded_if(True)


def in_batch(change: Change, name: str, for_later_agents: bool) -> Change:
    """Mark a forget as one agent's part of a forget over all of them."""
    batch = Batch(name, for_later_agents)
    return change._replace(tombstones=[it.with_erasure(batch=batch) for it in change.tombstones])


def _of_the_facts(state: State, doomed: Doomed) -> Tombstone:
    salt, versions = state.salt, list(filter(text_of, doomed.in_summaries))
    if doomed.cause is Cause.USERS_DELETE:  # nobody would see what else a short phrase takes
        versions = [it for it in versions if len(text_of(it).encode()) >= FEWEST_BYTES_TO_BAR]
    phrases = {salt.key_of(it): salt.of_phrase(phrase_of(text_of(it))) for it in versions}
    erasure = Erasure(doomed.cause, phrases, reached=doomed.reached, is_released=doomed.is_released)
    named = state.named(doomed.facts, doomed.texts, doomed.hold)
    return Tombstone(named, doomed.hold.end(state.now), erasure)


def _others(state: State, change: Change, doomed: Doomed) -> Iterator[Tombstone]:
    for selector in doomed.selectors:
        selection = Selection.of(selector, state.salt)
        yield Tombstone(selection, UNTIL_RELEASED if selector.needle else NOT_HELD)
    for clear in filter(is_clear, change.tombstones):
        yield clear
        # Only an old copy has one of these ids, so they can stay out for good.
        live = map(id_of, entries_of(change.document))
        if ids := {*map(id_of, doomed.facts), *state.tombstones.by_id} - {"", *live}:
            yield Tombstone(Named(sorted(ids)), UNTIL_RELEASED)
