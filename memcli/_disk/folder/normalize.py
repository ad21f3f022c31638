"""From any document to the one that a folder will give back for it."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from memcli._core import codec, host_facts
from memcli._core.document import Document, entries_of, facts_of
from memcli._core.errors import InvalidError
from memcli._core.facts import RawFact, id_of, revision_of, text_of
from memcli._core.messages import quoted
from memcli._disk.folder.bucket import FACT_ID
from memcli._disk.folder.reading import document_of


def normalize(before: Document, after: Document, read: Iterable[RawFact]) -> Document:
    """`after` as it will read back. Facts that were `read` from the folder need no work."""
    if not isinstance(after.get("facts"), list | None):
        raise InvalidError("`facts` is not a list. Give a list of facts.")
    old = {id_of(fact): fact for fact in facts_of(before)}
    known = set(map(id, read))
    facts = [
        entry if id(entry) in known else _normalize_fact(entry, old.get(id_of(entry)))
        for entry in entries_of(after)
    ]
    for fact_id, uses in Counter(map(id_of, facts)).most_common(1):
        if uses > 1:
            raise InvalidError(f"{uses} facts share the id {fact_id}. Give each its own.")
    return document_of(after, facts)


def as_read_back(fact: RawFact) -> RawFact:
    return host_facts.to_fact(host_facts.to_stored(fact))


def _normalize_fact(entry: Any, previous: RawFact | None) -> RawFact:
    fact = {**_checked(entry), "id": id_of(entry)}
    if previous is None:
        return as_read_back(fact)
    # Both describe the value that they came with, and must not outlive it.
    for derived, origin in (("title", "content"), ("categoryExtension", "category")):
        if fact.get(derived) == previous.get(derived) and fact.get(origin) != previous.get(origin):
            fact.pop(derived, None)
    fact = as_read_back(fact)
    if codec.same(fact, as_read_back(previous)):
        return fact
    # The host refuses a stale change to a fact only if its revision has risen.
    return as_read_back({**fact, "revision": _next_revision(fact, previous)})


def _next_revision(fact: RawFact, previous: RawFact) -> int:
    return max(revision_of(fact, 1), revision_of(previous, 1) + 1)


def _checked(entry: Any) -> RawFact:
    name = quoted(id_of(entry) or text_of(entry))
    if type(entry) is not dict or not text_of(entry).strip():
        raise InvalidError(f"{name!r} is not a fact with a text. Give it one, or leave it out.")
    if not FACT_ID.fullmatch(id_of(entry)):
        raise InvalidError(
            f"deer-flow 2.1 names a file after each fact's id, so it cannot hold {name!r}. "
            "Give an id of up to 200 ASCII letters, digits, `_` and `-`, or none."
        )
    if codec.has_surrogate(json.dumps(entry, ensure_ascii=False)):
        raise InvalidError(f"{name} has half a character in it. Convert it to valid UTF-8.")
    return entry
