"""One fact: its fields, read tolerantly, and its side texts."""

import re
from collections.abc import Callable
from contextlib import suppress
from operator import itemgetter
from typing import Any

from memcli._core.codec import dump_line
from memcli._text.folding import fold

RawFact = dict[str, Any]
FACT_BOOKKEEPING = ("revision", "updatedAt")
EXPIRES_AT, SEED = "expiresAt", "seed"
# What a read shows as the revision of a fact that memcli has not taken in. It never passes.
NO_REVISION = 0
FACT_KEYS = frozenset(
    {
        *("id", "category", "categories", "otherCategories", "categoryExtension", "source"),
        *("scope", "status", "confidence", "pinned", "accepted", "user_id", "agent_name"),
        *("createdAt", "lastConfirmedAt", "consolidatedFrom", "embedding", *FACT_BOOKKEEPING),
        *("lastAccessed", "content", "sourceError", "title", "metadata", EXPIRES_AT, SEED),
    }
)
# Known keys that hold a text of the writer's choice.
LABELS = ("source", "category", "scope")
# What deer-flow assumes for a fact that has no usable confidence.
UNKNOWN_CONFIDENCE = 0.5
# A fact's text, and what is made from it.
MISTAKE = "sourceError"  # what the assistant had got wrong. deer-flow shows it beside the fact
WORDING = ("content", "title", "embedding")
# The sources that deer-flow 2.1 does not take for the id of a conversation.
SOURCE_KINDS = ("manual", "consolidation", "import", "unknown")
UUID = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


_ODD_SPACES = (*"\t\n\v\f\r\x1c\x1d\x1e\x1f", "  ")  # without these, folding ASCII only lowers it
_MOST_SCOPES_ABOVE = 16  # a tombstone has a digest for each


class ErasedVersion(dict[str, Any]):
    """A version of a fact whose text `forget` has taken. Only history has these.

    Of a forgotten fact the id is left. Of a forgotten wording, all but the wording is.
    """


def revision_of(holder: dict[str, Any], absent: int = 0) -> int:
    """The revision of a document, or with `absent=1` of a fact."""
    value = holder.get("revision")
    if isinstance(value, str | float) and re.fullmatch(r"[0-9]{1,18}(\.0)?", str(value)):
        return int(str(value).removesuffix(".0"))
    return value if type(value) is int and 0 <= value < 2**62 else absent


def revised(fact: RawFact, previous: RawFact, time: str) -> RawFact:
    return {**fact, "revision": revision_of(previous, 1) + 1, "updatedAt": time}


def without_bookkeeping(entry: Any) -> Any:
    if not isinstance(entry, dict) or entry.keys().isdisjoint(FACT_BOOKKEEPING):
        return entry
    return {key: value for key, value in entry.items() if key not in FACT_BOOKKEEPING}


def as_text(value: Any) -> str:
    if type(value) is str:
        return value
    return "" if value is None else dump_line(value).decode()


def id_of(entry: Any) -> str:
    value = entry.get("id") if isinstance(entry, dict) else ""
    return value if type(value) is str else as_text(value)


def text_of(entry: Any) -> str:
    return as_text(entry.get("content") if isinstance(entry, dict) else entry)


def ids_of(entries: list[Any]) -> list[str]:
    return _column(entries, "id", id_of)


def folded_texts_of(entries: list[Any]) -> list[str]:
    texts = _column(entries, "content", text_of)
    joined = " ".join(["", *texts, ""])
    is_plain = joined.isascii() and not any(space in joined for space in _ODD_SPACES)
    return list(map(str.lower if is_plain else fold, texts))


def _column(entries: list[Any], key: str, read: Callable[[Any], str]) -> list[str]:
    """`read` of each entry. Every add comes here, so plain texts are taken without that call."""
    with suppress(KeyError, TypeError):
        values = list(map(itemgetter(key), entries))
        if set(map(type, values)) == {str}:
            return values
    return list(map(read, entries))


def is_manual(entry: Any) -> bool:
    """Whether its source says that a person typed it."""
    return isinstance(entry, dict) and source_of(entry) == "manual"


def source_of(fact: RawFact) -> str:
    source = fact.get("source")
    if isinstance(source, dict):  # deer-flow 2.1 writes {"type": ..., "threadId": ...}
        source = source.get("threadId") or source.get("type") or source
    return as_text(source)


def conversation_of(entry: Any, any_name: bool = False) -> str | None:
    """The conversation that a fact was extracted from: a `threadId`, or a UUID in its source.

    With `any_name`, a plain source that names no kind is taken for a `threadId` too.
    """
    source = entry.get("source") if isinstance(entry, dict) else None
    if isinstance(source, dict):
        source, any_name = source.get("threadId"), True
    name = as_text(source).lower()
    if found := re.search(UUID, name):
        return found[0]
    return name if any_name and name not in ("", *SOURCE_KINDS) else None


def is_pinned(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.get("pinned") is True


def has_erased_text(entry: Any) -> bool:
    return type(entry) is ErasedVersion


def is_wholly_erased(entry: Any) -> bool:
    """Whether all of this version is erased, and not only its wording."""
    return has_erased_text(entry) and entry.keys() <= {"id"}


def categories_of(fact: RawFact) -> list[str]:
    others = fact.get("otherCategories")  # a crewAI record may have several
    return list(map(as_text, [fact.get("category"), *(others if type(others) is list else ())]))


def scope_of(fact: RawFact) -> str:
    scope = fact.get("scope")
    return normal_scope(scope) if isinstance(scope, str) else "/"


def normal_scope(scope: str) -> str:
    return "/" + "/".join(filter(None, scope.strip().split("/")))


def scopes_above(entry: Any) -> list[str]:
    """For a fact in /a/b, those are / and /a. Of a very deep scope, it gives only the outermost."""
    scope = scope_of(entry) if isinstance(entry, dict) else "/"
    if scope == "/":
        return []
    parts = scope.split("/", _MOST_SCOPES_ABOVE)
    return ["/".join(parts[:depth]) or "/" for depth in range(1, len(parts))]


def in_each_scope_upward(fact: RawFact) -> list[RawFact]:
    """The fact, and copies of it in the scopes above its own. A recall in any of them finds it."""
    return [fact, *({**fact, "scope": scope} for scope in scopes_above(fact))]


def is_within(scope: str, outer: str) -> bool:
    return f"{normal_scope(scope)}/".startswith(f"{normal_scope(outer).rstrip('/')}/")


def metadata_of(fact: RawFact) -> dict[str, Any]:
    metadata = fact.get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def number_in(value: Any) -> float | None:
    """A finite number, also if it is written as text: "0.9", "0,9" or "90%"."""
    try:
        if isinstance(value, str):
            text = value.strip().replace(",", ".")
            value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300:
            return float(value)
    except ValueError:
        pass
    return None


def confidence_of(fact: RawFact) -> float:
    value = fact.get("confidence")
    if type(value) is float and 0 <= value <= 1:
        return value
    number = number_in(value)
    return UNKNOWN_CONFIDENCE if number is None else number


def valid_confidence(fact: RawFact) -> float:
    """The nearest confidence that deer-flow takes. A number such as 30 is meant in percent."""
    number = confidence_of(fact)
    return number / 100 if 10 < number <= 100 else min(1.0, max(0.0, number))


def text_in_scope(entry: Any) -> tuple[str, str]:
    return fold(text_of(entry)), scope_of(entry) if type(entry) is dict else "/"


def audience_of(entry: Any) -> str:
    """Who is shown a fact: its scope, and for crewAI's private records only their source."""
    if type(entry) is not dict:
        return "/"
    is_private = entry.get("private") is True
    return f"{scope_of(entry)}\n{source_of(entry)}" if is_private else scope_of(entry)


def duplicate_key(entry: Any) -> tuple[str, str]:
    """Two facts are duplicates if this is equal: the same text, for the same audience."""
    return fold(text_of(entry)), audience_of(entry)
