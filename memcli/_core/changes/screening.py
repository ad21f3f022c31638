"""Keeping secrets out of a write. One that may be a plain word only gets a warning."""

import re
from collections.abc import Iterator
from typing import Any

from memcli._core.changes.change import Change, Recording, State
from memcli._core.diagnostics import ArgumentName, Command, Message
from memcli._core.document import Document, entries_of
from memcli._core.errors import Notice, SecretError
from memcli._core.facts import (
    FACT_KEYS,
    LABELS,
    UUID,
    WORDING,
    RawFact,
    conversation_of,
    id_of,
    metadata_of,
    text_of,
)
from memcli._core.history import delta as deltas
from memcli._core.history.delta import Delta
from memcli._core.history.record import Outside, Skip
from memcli._core.messages import listed, masked, quoted, secrets_of
from memcli._core.side_texts import side_texts_of, texts_in, without_side_texts
from memcli._core.summaries.cutting import cut
from memcli._core.summaries.sections import summaries_of, summary_field, with_summaries
from memcli._text.folding import Needle
from memcli._text.secret_signs import may_have_a_secret

# A person's command is checked unless it is in one of these lists.
_GOING_BACK = ("restore", "accept")
_ONLY_REMOVING = ("delete", "forget", "clear", "clear-all", "dedupe")
_BRINGING_NO_NEW_TEXT = (*_ONLY_REMOVING, "undo", "git-merge")


def screened(state: State, change: Change, delta: Delta, refuses: bool) -> Change:
    """`change` itself, unless its `delta` brings a secret that the memory does not have there."""
    if change.command in _GOING_BACK:
        return change
    if change.writer != "person" or change.is_unattended:
        return _without_secrets(state, change, delta) if refuses else change
    if change.command == "repair":  # which drops no readable text
        return _warned(state, change, _places(delta, by_form=True))
    if change.command in _BRINGING_NO_NEW_TEXT or not refuses:
        return change
    if places := _places(delta, by_form=True):
        problem = f"{listed(places)} has a password or a key in it, so nothing was stored"
        advice = "Leave that out. To store it all the same, give {}."
        raise SecretError(problem, advice=Message(advice, ArgumentName("allow_secrets")))
    return _warned(state, change, _places(delta, by_form=False))


def _places(delta: Delta, by_form: bool) -> list[str]:
    """The facts and summaries that have gained a secret."""
    places = []
    for old, new in _versions(delta):
        if secrets := _new_secrets(old, new, by_form):
            text = f'"{quoted(text_of(new), 40, secrets)}"'
            places.append(text if old is None else f"{id_of(new)} {text}")
    return places + [f"the summary {name}" for name, _ in _summary_secrets(delta, by_form)]


def _warned(state: State, change: Change, places: list[str]) -> Change:
    if not places:
        return change
    line = Command("audit", options=["--only", "secret"], file=state.path)
    message = Message(
        "{} may have a secret. If it does, {} shows how to erase it.", listed(places), line
    )
    return change._replace(notices=[*change.notices, Notice("secret", message)])


def _without_secrets(state: State, change: Change, delta: Delta) -> Change:
    gained = [(old, new, _new_secrets(old, new, by_form=True)) for old, new in _versions(delta)]
    in_summaries = list(_summary_secrets(delta, by_form=True))
    if isinstance(change.kind, Outside):
        # It is stored already, and a person who typed it may have no other copy. So only what a
        # model has extracted goes.
        extracted = (it for old, new, it in gained if old is None and conversation_of(new, True))
        doomed = set[str]().union(*extracted)
        staying = [id_of(new) or "a fact" for _, new, it in gained if it - doomed]
        staying += [f"the summary {name}" for name, it in in_summaries if it - doomed]
        change = _warned(state, change, staying)
        gained = [(old, new, secrets & doomed) for old, new, secrets in gained]
        in_summaries = [(name, it & doomed) for name, it in in_summaries if it & doomed]
    skipped: list[Skip] = []
    # By the identity of a new version. None leaves the fact out.
    clean = {id(new): _fact_without(old, new, it, skipped) for old, new, it in gained if it}
    facts = [clean.get(id(entry), entry) for entry in entries_of(change.document)]
    kept = [it for it, was in zip(facts, entries_of(change.document), strict=True) if it or not was]
    document: Document = {**change.document, "facts": kept}
    for name, secrets in in_summaries:
        text = summaries_of(document)[name]
        for secret in sorted(secrets):
            text = cut(text, Needle.of(secret, whole_words=False).spans)
        document = with_summaries(document, {name: text}, None)
        skipped.append({"reason": "secret", "id": None, "field": summary_field(name)})
    earlier = list(map(_skip_without_secrets, change.skipped))
    if not skipped:
        return change if earlier == list(change.skipped) else change._replace(skipped=earlier)
    # The host has stored it already, so it has to be written anew.
    recording = Recording.ALWAYS if change.recording is Recording.HISTORY_ONLY else change.recording
    return change._replace(document=document, skipped=earlier + skipped, recording=recording)


def _fact_without(old: Any, new: Any, secrets: set[str], skipped: list[Skip]) -> Any:
    def has_one(text: str) -> bool:
        return masked(text, secrets) != text or bool(secrets_of(text) & secrets)

    clean = new
    if any(map(has_one, (*_labels_of(new), *texts_in(_unknown_keys_of(new))))):
        skipped.append({"reason": "secret", "id": id_of(new) or None})
        return old
    if has_one(text_of(new)):
        if type(old) is not dict or type(new) is not dict:
            skipped.append({"reason": "secret", "id": id_of(new) or None})
            return None
        rest = {key: value for key, value in new.items() if key not in WORDING}
        clean = rest | {key: old[key] for key in WORDING if key in old}
    clean = without_side_texts(clean, has_one)
    fields = (key for key in new if key in ("content", "sourceError", "metadata"))
    changed = [key for key in fields if new[key] != clean.get(key)] or ["title"]
    skipped += [{"reason": "secret", "id": id_of(new) or None, "field": key} for key in changed]
    return clean


def _skip_without_secrets(skipped: Skip) -> Skip:
    if not secrets_of(skipped.get("content"), skipped.get("value")):
        return skipped
    clean = skipped.copy()
    clean.pop("content", None)
    clean.pop("value", None)
    return clean


def has_a_secret(fact: RawFact) -> bool:
    return bool(_secrets_in(fact, by_form=True))


def _versions(delta: Delta) -> list[tuple[Any, Any]]:
    return [*((None, new) for new in deltas.added(delta)), *deltas.updated(delta)]


def _new_secrets(old: Any, new: Any, by_form: bool) -> set[str]:
    found = _secrets_in(new, by_form)
    return found - _secrets_in(old, by_form) if found else found


def _secrets_in(entry: Any, by_form: bool) -> set[str]:
    unknown = _unknown_keys_of(entry)
    texts = [text_of(entry), *side_texts_of(entry), *_labels_of(entry), *texts_in(unknown)]
    if not any(map(may_have_a_secret, texts)):
        return set()
    metadata = metadata_of(entry) if isinstance(entry, dict) else {}
    return secrets_of(*texts, metadata, unknown, by_form=by_form)


def _unknown_keys_of(entry: Any) -> dict[str, Any]:
    """Such as an imported column."""
    keys = entry.keys() - FACT_KEYS if isinstance(entry, dict) else ()
    return {key: entry[key] for key in keys}


def _labels_of(entry: Any) -> list[str]:
    """A conversation's id, which most facts have for a source, is no secret."""
    labels = map(entry.get, LABELS) if type(entry) is dict else ()
    return [it for it in labels if type(it) is str and not re.fullmatch(UUID, it)]


def _summary_secrets(delta: Delta, by_form: bool) -> Iterator[tuple[str, set[str]]]:
    before = summaries_of(delta["before"]) if delta["after"] else {}
    if delta["after"]:
        for name, text in summaries_of(delta["after"]).items():
            if text != before.get(name, "") and (
                secrets := _new_secrets(before.get(name), text, by_form)
            ):
                yield name, secrets
