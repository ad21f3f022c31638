"""A tombstone as JSON: one flat object, without the keys that it has no use for."""

from typing import Any, cast

from memcli._core.document import DEFAULT_AGENT
from memcli._core.history.digests import Phrase
from memcli._core.history.tombstone import Batch, Cause, Erasure, Named, Selection, Tombstone


def as_json(tombstone: Tombstone) -> dict[str, Any]:
    named = tombstone.named
    keys: dict[str, Any] = {
        "ids": named.ids,
        "texts": named.texts,
        "conversations": named.conversations,
        "outerScopes": named.outer_scopes,
        "selection": tombstone.selection and _selection_as_json(tombstone.selection),
        "factsOnly": tombstone.spares_summaries,
        "agent": tombstone.agent != DEFAULT_AGENT and tombstone.agent,
        "salt": tombstone.salt,
    }
    if erasure := tombstone.erasure:
        keys |= {"erased": True, "byUser": tombstone.is_a_users_delete}
        keys |= {"phrases": erasure.phrases, "cuts": erasure.cuts, "reached": erasure.reached}
        keys |= {"released": erasure.is_released, "others": erasure.others}
    if batch := tombstone.batch:
        keys |= {"batch": batch.name, "forLaterAgents": batch.for_later_agents}
        keys["untilForOthers"] = batch.until_for_others
    stored: dict[str, Any] = {"revision": tombstone.revision, "until": tombstone.until}
    if tombstone.origin is not None:
        stored["origin"] = tombstone.origin
    return stored | {key: value for key, value in keys.items() if value}


def from_json(stored: dict[str, Any]) -> Tombstone:
    get = stored.get
    stops: Named | Selection
    if "selection" in stored:
        stops = _selection_from_json(stored["selection"])
    else:
        stops = Named(
            get("ids", ()), get("texts", ()), get("conversations", {}), get("outerScopes", {})
        )
    return Tombstone(
        stops,
        stored["until"],
        _erasure_from_json(stored) if "erased" in stored or "batch" in stored else None,
        get("factsOnly", False),
        stored["revision"],
        get("agent", DEFAULT_AGENT),
        get("salt"),
        get("origin"),
    )


def _selection_as_json(selection: Selection) -> dict[str, Any]:
    keys = {
        "without": selection.without,
        "literal": selection.literal,
        "words": selection.whole_words,
        "plurals": selection.plurals,
        "anyAccents": selection.any_accents,
    }
    conditions = {"terms": selection.terms, "bounds": selection.bounds}
    return conditions | {key: value for key, value in keys.items() if value}


def _selection_from_json(stored: dict[str, Any]) -> Selection:
    return Selection(
        terms=tuple(stored["terms"]),
        without=tuple(stored.get("without", ())),
        bounds=stored["bounds"],
        literal=_phrase(stored["literal"]) if "literal" in stored else None,
        whole_words=stored.get("words", False),
        plurals=tuple(map(_phrase, stored.get("plurals", ()))),
        any_accents=stored.get("anyAccents", False),
    )


def _erasure_from_json(stored: dict[str, Any]) -> Erasure:
    get, batch = stored.get, None
    if "batch" in stored:
        batch = Batch(stored["batch"], get("forLaterAgents", False), get("untilForOthers"))
    return Erasure(
        cause=Cause.USERS_DELETE if get("byUser") else Cause.FORGET,
        phrases=get("phrases", {}),
        cuts=get("cuts", {}),
        reached=get("reached", ()),
        is_released=get("released", False),
        batch=batch,
        others=get("others", ()),
    )


def _phrase(stored: Any) -> Phrase:
    return cast(Phrase, tuple(stored))
