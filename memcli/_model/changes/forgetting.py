"""`forget`: deleting facts, and finding everything in history that has to go with them."""

from collections.abc import Iterator
from typing import Any

from memcli._model.changes.change import Change, State
from memcli._model.changes.draft import Draft
from memcli._model.changes.operations import Targets, take
from memcli._model.history.erasure import strings_in
from memcli._model.history.timeline import Skip, Timeline
from memcli._model.history.tombstones import Graveyard, Tombstone, digested
from memcli._model.values.document import (
    RawFact,
    facts_of,
    id_of,
    summaries_of,
    text_of,
    with_summaries,
)
from memcli._model.values.errors import Notice
from memcli._model.values.text import ERASED, drop_sentences, fold, listed, mentions, phrase_of


def forget(state: State, targets: Targets) -> Change:
    """Commits even if nothing matches yet, so that it stops the writes that are under way."""
    draft = Draft(state)
    skipped: list[Skip] = []
    gone = take(draft, targets, skipped)
    document = draft.document()
    versions = gone + _past_versions(state, targets, gone, skipped, facts_of(document))
    texts = {fold(text_of(version)) for version in versions} - {"", ERASED}
    salt, revision = state.salt, state.revision + 1
    stones: list[Tombstone] = [
        {
            "revision": revision,
            "until": None,
            "erased": True,
            "ids": sorted(set(map(id_of, versions)) - {""}),
            "texts": sorted(map(salt.of_text, texts)),
            "phrases": {salt.of_text(text): salt.of_phrase(phrase_of(text)) for text in texts},
        }
    ]
    if not targets.ids:
        until = None if targets.selector.literal else 0
        selection = digested(targets.selector, salt)
        stones.append(
            {"revision": revision, "until": until, "erased": True, "selection": selection}
        )
    find = Graveyard(stones, salt).find
    summaries = {name: drop_sentences(text, find) for name, text in summaries_of(document).items()}
    document = with_summaries(document, summaries, state.time)
    notices = _leftovers(document, texts, targets.selector.literal)
    return Change("forget", document, skipped, notices, tombstones=stones, force=True)


def _past_versions(
    state: State, targets: Targets, gone: list[RawFact], skipped: list[Skip], live: list[RawFact]
) -> list[Any]:
    """Earlier wordings of the forgotten facts, and chosen facts that were deleted before."""
    alive = set(map(id_of, live)) - {""}
    past = [version for version in _versions_in(state.timeline) if id_of(version) not in alive]
    named = [{"id": skip["id"]} for skip in skipped if skip["reason"] == "already_deleted"]
    chosen = [] if targets.ids else [v for v in past if targets.selector.selects(v)]
    texts = {fold(text_of(fact)) for fact in gone}
    chosen += [version for version in past if fold(text_of(version)) in texts]
    ids = set(map(id_of, [*gone, *named, *chosen])) - {""}
    return [*named, *chosen, *(version for version in past if id_of(version) in ids)]


def _versions_in(timeline: Timeline) -> Iterator[RawFact]:
    for record in timeline.records:
        for step in record["delta"]["facts"]:
            if isinstance(before := step.get("before"), dict):
                yield before
        for skipped in record.get("skipped", ()):
            if "content" in skipped:
                yield {"id": skipped["id"], "content": skipped["content"]}
            if skipped.get("field") == "content":
                yield {"id": skipped["id"], "content": skipped.get("value")}


def _leftovers(document: Any, texts: set[str], literal: str | None) -> list[Notice]:
    """Name what was not chosen, but says the same. Only a person can decide to lose that too."""
    # Searching every string for thousands of phrases would take minutes; equal texts always count.
    phrases = [phrase_of(text) for text in texts] if len(texts) <= 20 else []

    def repeats(value: Any) -> bool:
        return any(
            folded in texts
            or (literal is not None and literal in folded)
            or any(phrase in folded and mentions(folded, phrase) for phrase in phrases)
            for folded in map(fold, strings_in(value))
        )

    places = [id_of(fact) or "a fact with no id" for fact in facts_of(document) if repeats(fact)]
    places += [f"`{key}`" for key, value in document.items() if key != "facts" and repeats(value)]
    if not places:
        return []
    advice = "Forget or edit those too, if it has to go entirely."
    return [
        Notice("still_mentioned", f"the forgotten text also stands in {listed(places)}. {advice}")
    ]
