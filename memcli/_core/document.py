"""The shape of deer-flow's legacy file, and tolerant access to its parts.

Documents and facts are plain dicts, so that unknown keys survive. They are never changed in
place: a new version shares whatever it did not touch.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from memcli._core.codec import dump_line
from memcli._core.errors import DamageError, UnreadableError
from memcli._text.folding import fold, shorten

Document = dict[str, Any]
RawFact = dict[str, Any]

SECTIONS = {
    "workContext": "user",
    "personalContext": "user",
    "topOfMind": "user",
    "recentMonths": "history",
    "earlierContext": "history",
    "longTermBackground": "history",
}
GROUPS = ("user", "history")
# Recomputed by every commit, never merged.
STAMP_KEYS = ("lastUpdated", "revision", "revisionId")
FACT_BOOKKEEPING = ("revision", "updatedAt")
# The keys that memcli gives a meaning to. Any other may hold anything.
DOCUMENT_KEYS = frozenset({"version", "facts", *GROUPS, *STAMP_KEYS})
SECTION_KEYS = frozenset({"summary", "updatedAt", "accepted"})
FACT_KEYS = frozenset(
    {
        *("id", "category", "categories", "otherCategories", "categoryExtension", "source"),
        *("scope", "status", "confidence", "pinned", "accepted", "user_id", "agent_name"),
        *("createdAt", "lastConfirmedAt", "consolidatedFrom", "embedding", *FACT_BOOKKEEPING),
        *("content", "sourceError", "title", "metadata"),
    }
)
# What deer-flow assumes for a fact that has no usable confidence.
UNKNOWN_CONFIDENCE = 0.5

# A fact's text, and what is made from it.
WORDING = ("content", "title", "embedding")

# The sources that deer-flow 2.1 does not take for the id of a conversation.
SOURCE_KINDS = ("manual", "consolidation", "import", "unknown")
_UUID = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class Erased(dict[str, Any]):
    """A version of a fact whose text `forget` has taken. Only history has these.

    Of a forgotten fact the id is left. Of a forgotten wording, all but the wording is.
    """


class Summaries(dict[str, str]):
    """A document's summaries by name. One that it lacks is blank."""

    def __missing__(self, name: str) -> str:
        return ""


def empty_document() -> Document:
    document: Document = {"version": "1.0", "lastUpdated": "", "user": {}, "history": {}}
    for section, group in SECTIONS.items():
        document[group][section] = {"summary": "", "updatedAt": ""}
    return {**document, "facts": []}


def with_all_sections(partial: Document) -> Document:
    """`partial`, with blank summaries for those that it lacks."""
    blank, result = empty_document(), dict(partial)
    for group in GROUPS:
        found = partial.get(group)
        result[group] = blank[group] | (found if isinstance(found, dict) else {})
    return result


def as_document(value: Any) -> Document:
    """Accept a parsed file as memory, or say what else it is."""
    if value == {}:
        return empty_document()
    if not isinstance(value, dict) or not ("facts" in value or has_summaries(value)):
        raise UnreadableError(
            "this is not a memory file: it has no `facts`, and no summary in `user` or `history`. "
            "Check the path; `memcli import` reads a plain list of facts."
        )
    # With facts and a stamp, it is memcli's own file under the wrong label.
    if is_newer_version(value) and not ("facts" in value and stamp_of(value)):
        raise UnreadableError(
            f"its version is {shorten(as_text(value['version']))}, so it is no legacy memory file, "
            "and memcli leaves it alone. If it is an export, `memcli import` reads it."
        )
    if not isinstance(value.get("facts"), list | None):
        raise DamageError("`facts` is not a list")
    return value


def has_summaries(value: dict[str, Any]) -> bool:
    """Whether `user` or `history` is what a memory has. Many other files have such keys too."""
    groups = [value[group] for group in GROUPS if group in value]
    if any(isinstance(group, dict) and group.keys() & SECTIONS.keys() for group in groups):
        return True
    is_bare = value.keys() <= {"version", *GROUPS, *STAMP_KEYS} and not any(groups)
    return bool(groups) and (is_bare or len(summaries_of(value)) > len(SECTIONS))


def is_newer_version(document: Document) -> bool:
    version = document.get("version")
    major = None if version == "1.0" else re.match(r"\d{1,9}", str(version))
    return major is not None and int(major[0]) >= 2


def entries_of(document: Document) -> list[Any]:
    """Everything in `facts`, whether or not it is a proper fact."""
    return document.get("facts") or []


def facts_of(document: Document) -> list[RawFact]:
    return [entry for entry in entries_of(document) if type(entry) is dict]


def revision_of(holder: dict[str, Any], absent: int = 0) -> int:
    """The revision of a document, or with `absent=1` of a fact."""
    value = holder.get("revision")
    if isinstance(value, str | float) and re.fullmatch(r"[0-9]{1,18}(\.0)?", str(value)):
        return int(str(value).removesuffix(".0"))
    return value if type(value) is int and 0 <= value < 2**62 else absent


def stamp_of(document: Document) -> str | None:
    stamp = document.get("revisionId")
    return stamp if isinstance(stamp, str) and stamp else None


def stamped(document: Document, revision: int, stamp: str, time: str) -> Document:
    return {**document, "lastUpdated": time, "revision": revision, "revisionId": stamp}


def revised(fact: RawFact, previous: RawFact, time: str) -> RawFact:
    return {**fact, "revision": revision_of(previous, 1) + 1, "updatedAt": time}


def without_bookkeeping(entry: Any) -> Any:
    if not isinstance(entry, dict) or entry.keys().isdisjoint(FACT_BOOKKEEPING):
        return entry
    return {key: value for key, value in entry.items() if key not in FACT_BOOKKEEPING}


def is_bookkeeping(owner: str, path: tuple[str, ...]) -> bool:
    """Whether a field of the fact with the id `owner`, or with "" of the document, is derived."""
    if len(path) == 1:
        return path[0] in (FACT_BOOKKEEPING if owner else ("facts", *STAMP_KEYS))
    return not owner and len(path) == 3 and path[0] in GROUPS and path[2] == "updatedAt"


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
    return list(map(id_of, entries))


def folded_texts_of(entries: list[Any]) -> list[str]:
    return [fold(text_of(entry)) for entry in entries]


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
    if found := re.search(_UUID, name):
        return found[0]
    return name if any_name and name not in ("", *SOURCE_KINDS) else None


def is_pinned(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.get("pinned") is True


def is_erased(entry: Any) -> bool:
    return type(entry) is Erased


def is_forgotten(entry: Any) -> bool:
    """Whether all of this version is erased, and not only its wording."""
    return is_erased(entry) and entry.keys() <= {"id"}


def categories_of(fact: RawFact) -> list[str]:
    others = fact.get("otherCategories")  # a crewAI record may have several
    return list(map(as_text, [fact.get("category"), *(others if type(others) is list else ())]))


def scope_of(fact: RawFact) -> str:
    scope = fact.get("scope")
    return normal_scope(scope) if isinstance(scope, str) else "/"


def normal_scope(scope: str) -> str:
    return "/" + "/".join(filter(None, scope.strip().split("/")))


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
    if type(value := fact.get("confidence")) is float and 0 <= value <= 1:
        return value
    number = number_in(value)
    return UNKNOWN_CONFIDENCE if number is None else number


def text_in_scope(entry: Any) -> tuple[str, str]:
    return fold(text_of(entry)), scope_of(entry) if type(entry) is dict else "/"


def audience_of(entry: Any) -> str:
    """Who is shown a fact: its scope, and for crewAI's private records only their source."""
    if type(entry) is not dict:
        return "/"
    return (
        f"{scope_of(entry)}\n{source_of(entry)}"
        if entry.get("private") is True
        else scope_of(entry)
    )


def duplicate_key(entry: Any) -> tuple[str, str]:
    """Two facts are duplicates if this is equal: the same text, for the same audience."""
    return fold(text_of(entry)), audience_of(entry)


def place_of_section(section: str) -> tuple[str, str]:
    """Its group and its key. Beyond the usual six, a name with no group before it is in `user`."""
    group, dot, key = section.partition(".")
    return (group, key) if dot and group in GROUPS else (SECTIONS.get(section, "user"), section)


def section_of(document: Document, section: str) -> Any:
    name, key = place_of_section(section)
    group = document.get(name)
    return group.get(key) if isinstance(group, dict) else None


def summaries_of(document: Document) -> Summaries:
    """The usual six, and then whatever else under `user` or `history` has a `summary`."""
    summaries = Summaries(dict.fromkeys(SECTIONS, ""))
    for name in GROUPS:
        group = document.get(name)
        for key, value in group.items() if isinstance(group, dict) else ():
            if SECTIONS.get(key) == name:
                summaries[key] = as_text(value.get("summary") if isinstance(value, dict) else value)
            elif isinstance(value, dict) and "summary" in value:
                section = key if place_of_section(key) == (name, key) else f"{name}.{key}"
                summaries[section] = as_text(value["summary"])
    return summaries


def with_summaries(document: Document, texts: dict[str, str], time: str | None) -> Document:
    """Set these summaries. Those that change get `time`, if there is one, as their `updatedAt`."""
    present = summaries_of(document)
    for section, text in texts.items():
        if text != present[section]:
            changes = {"summary": text} if time is None else {"summary": text, "updatedAt": time}
            document = with_section(document, section, changes)
    return document


def with_section(document: Document, section: str, changes: dict[str, Any]) -> Document:
    name, key = place_of_section(section)
    group, old = document.get(name), section_of(document, section)
    new = {**(old if isinstance(old, dict) else {}), **changes}
    siblings = group if isinstance(group, dict) else {}
    return {**document, name: {**siblings, key: new}}


def unknown_parts(document: Document) -> dict[str, Any]:
    """By dotted name, whatever a document has beside its facts, summaries and stamp."""
    parts = {key: value for key, value in document.items() if key not in DOCUMENT_KEYS}
    sections = set(map(place_of_section, summaries_of(document)))
    for name in GROUPS:
        if not isinstance(group := document.get(name), dict):
            parts |= {name: group} if group else {}
            continue
        for key, value in group.items():
            if (name, key) not in sections:
                parts[f"{name}.{key}"] = value
            elif isinstance(value, dict):
                parts |= {f"{name}.{key}.{k}": v for k, v in value.items() if k not in SECTION_KEYS}
    return parts


def is_blank(document: Document) -> bool:
    return not entries_of(document) and not any(summaries_of(document).values())


_FIELDS = ("sourceError", "title")


def side_texts_of(entry: Any) -> Iterator[str]:
    if isinstance(entry, dict):
        for field in (*_FIELDS, "metadata"):
            if field in entry:
                yield from texts_in(entry[field])


def without_side_texts(entry: Any, is_unwanted: Callable[[str], Any]) -> Any:
    """The entry itself if it has none that is unwanted. A metadata key goes with its value."""
    if not any(map(is_unwanted, side_texts_of(entry))):
        return entry
    clean = type(entry)(entry)
    metadata = metadata_of(entry).items()
    kept = {k: v for k, v in metadata if not any(map(is_unwanted, texts_in({k: v})))}
    if kept:
        clean["metadata"] = kept
    for field in (*_FIELDS, "metadata"):
        if any(map(is_unwanted, texts_in(clean.get(field)))):
            del clean[field]
    return clean


def texts_in(value: Any) -> Iterator[str]:
    """Each key and value, at any depth. A number counts: it may be a telephone's."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from texts_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)
    elif value is not None and not isinstance(value, bool):
        yield as_text(value)
