"""A fact as memcli sees it, and as deer-flow 2.1 stores it.

memcli leaves out the fields that the host adds to every fact, as long as they say nothing. So a
fact looks the same before and after the host migrates it.
"""

from collections.abc import Iterator
from typing import Any

from memcli._core.facts import (
    SOURCE_KINDS,
    RawFact,
    as_text,
    revision_of,
    scope_of,
    valid_confidence,
)

Stored = dict[str, Any]  # a file's front matter, with `title` and `content`

# deer-flow 2.1 files any other category under `other`.
HOST_CATEGORIES = (
    *("preference", "correction", "context", "goal", "behavior"),
    *("identity", "constraint", "decision", "other"),
)
# Those that deer-flow 2.0.0's model is told to use.
USUAL_CATEGORIES = ("preference", "knowledge", "context", "behavior", "goal", "correction")
# The host overwrites or refuses these keys, so a fact's own values go under other names.
_RENAMED = {
    "scope": "memcliScope",
    "status": "memcliStatus",
    "user_id": "memcliUserId",
    "agent_name": "memcliAgentName",
}
_ORIGINAL = {stored: name for name, stored in _RENAMED.items()}
_HOSTS_OWN = ("schemaVersion", *_RENAMED)
_LISTS = ("topics", "consolidatedFrom")
_TEXTS = ("category", "createdAt", "updatedAt", "lastConfirmedAt")
_TITLE_LENGTH = 160


def title_for(text: str) -> str:
    return "".join(text.strip().splitlines()[:1])[:_TITLE_LENGTH].strip()


def to_fact(stored: Stored) -> RawFact:
    fact: RawFact = {key: stored[key] for key in ("id", "content") if key in stored}
    fact |= {_ORIGINAL.get(k, k): value for k, value in stored.items() if k not in _HOSTS_OWN}
    if fact.get("category") == "other" and is_extension(fact.get("categoryExtension")):
        fact["category"] = fact.pop("categoryExtension")
    if "source" in fact:
        fact["source"] = _short_source(fact["source"])
    silent: Stored = {"revision": 1, "updatedAt": fact.get("createdAt")}
    silent |= {key: [] for key in _LISTS}
    silent["title"] = title_for(fact["content"])
    for key, value in silent.items():
        if key in fact and fact[key] == value:
            del fact[key]
    return fact


def to_stored(fact: RawFact) -> Stored:
    """The fact as the host stores it, with values that it accepts, and without its owner."""
    own = dict(fact)
    if own.get("status") in ("active", None):
        own.pop("status", None)
    if not isinstance(own.get("scope"), str):  # an export of the host names the owner there
        own.pop("scope", None)
    stored = {_RENAMED.get(key, key): value for key, value in own.items()}
    stored = accepted(stored)
    if is_extension(stored.get("category")):
        stored.pop("categoryExtension", None)
    if isinstance(stored.get("source"), str):
        stored["source"] = _long_source(stored["source"])
    stored |= {"schemaVersion": 2, "status": "active"}
    stored |= {key: stored.get(key, []) for key in _LISTS}
    if "createdAt" in stored:
        stored.setdefault("updatedAt", stored["createdAt"])
    stored.setdefault("revision", 1)
    stored["content"] = stored_text(as_text(fact.get("content")))
    title = " ".join(as_text(fact.get("title")).splitlines())
    stored["title"] = title_for(title) or title_for(stored["content"])
    return stored


def to_api(owner: dict[str, str | None], fact: RawFact) -> Stored:
    """The fact as the host's gateway gives it. memcli's own scope travels inside the host's."""
    path = {} if scope_of(fact) == "/" else {"path": fact["scope"]}
    return {**to_stored(fact), "scope": owner | path}


def filed_as_in_2_1(stored: Stored) -> Stored:
    """What 2.1 makes of a category that it does not know, as it loads the fact. 2.2 keeps it."""
    if is_extension(stored.get("category")):
        return {**stored, "category": "other", "categoryExtension": stored["category"]}
    return stored


def from_api(fact: Stored) -> RawFact:
    scope = fact.get("scope")
    if isinstance(scope, dict) and "path" in scope:
        fact = {**fact, "scope": scope["path"]}
    return to_fact(to_stored(fact))


def stored_text(text: str) -> str:
    return "\n".join(text.splitlines()).strip()


def refused_in(stored: Stored) -> Iterator[tuple[str, str, Any]]:
    """Each key whose value the host refuses, what it wants, and the nearest such value or None."""
    for key in _TEXTS:
        value = stored.get(key, "")
        if type(value) is not str and (value is not None or key != "lastConfirmedAt"):
            yield key, "text", as_text(value) or None
    value = stored.get("confidence", 0)
    if type(value) not in (int, float) or not 0 <= value <= 1:
        yield "confidence", "a number from 0 to 1", valid_confidence(stored)
    for key in _LISTS:
        value = stored.get(key, [])
        if type(value) is not list or any(type(item) is not str for item in value):
            items = value if type(value) is list else [value]
            yield key, "a list of texts", [as_text(item) for item in items if item is not None]
    for key in ("revision", "confirmationCount"):
        value = stored.get(key, 1)
        if (type(value) is not int or value < 1) and (value is not None or key == "revision"):
            yield key, "a whole number from 1", revision_of({"revision": value}) or None
    source = stored.get("source")
    if isinstance(source, dict):
        kind, thread = source.get("type", ""), source.get("threadId")
        if type(kind) is not str or not isinstance(thread, str | None):
            right = {"type": as_text(kind) or "unknown", "threadId": as_text(thread) or None}
            yield "source", "a `type` and a `threadId` that are texts", source | right
    if stored.get("status", "active") != "active":
        yield "status", "`active`", None


def accepted(stored: Stored) -> Stored:
    result = dict(stored)
    for key, _, value in refused_in(stored):
        if key == "status":
            result[_RENAMED[key]] = stored[key]
        if value is None:
            del result[key]
        else:
            result[key] = value
    return result


def is_extension(category: Any) -> bool:
    return isinstance(category, str) and category not in ("", *HOST_CATEGORIES)


def _long_source(source: str) -> dict[str, str | None]:
    if source in SOURCE_KINDS:
        return {"type": source, "threadId": None}
    return {"type": "conversation", "threadId": source}


def _short_source(source: Any) -> Any:
    if isinstance(source, dict):
        short = source.get("type") if source.get("threadId") is None else source["threadId"]
        if isinstance(short, str) and _long_source(short) == {"threadId": None, **source}:
            return short
    return source
