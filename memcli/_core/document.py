"""The shape of deer-flow's legacy file, and tolerant access to its parts.

Documents and facts are plain dicts, so that unknown keys survive. They are never changed in
place: a new version shares whatever it did not touch.
"""

import re
from typing import Any

from memcli._core.errors import DamageError, UnreadableError
from memcli._core.facts import FACT_BOOKKEEPING, RawFact, as_text, text_of
from memcli._core.messages import secrets_named_among, shorten
from memcli._core.summaries.sections import (
    GROUPS,
    SECTION_KEYS,
    SECTIONS,
    place_of_section,
    summaries_of,
)

Document = dict[str, Any]

# deer-flow 2.1's name for a user's main agent. A JSON file's history knows no other.
DEFAULT_AGENT = "__default__"
# Recomputed by every commit, never merged.
STAMP_KEYS = ("lastUpdated", "revision", "revisionId")
# These describe where an export came from, not what it remembers.
ABOUT_THE_FILE = ("version", *STAMP_KEYS)
# The keys that memcli gives a meaning to. Any other may hold anything.
DOCUMENT_KEYS = frozenset({"version", "facts", *GROUPS, *STAMP_KEYS})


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
        advice = "If it is an export, `memcli import` reads it."
        if "facts" in value:
            advice += " If it is deer-flow 2.1's own, move `facts` to a new file to import."
        raise UnreadableError(
            f"its version is {shorten(as_text(value['version']))}, so it is no legacy memory file, "
            f"and memcli leaves it alone. {advice}"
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


def stamp_of(document: Document) -> str | None:
    stamp = document.get("revisionId")
    return stamp if isinstance(stamp, str) and stamp else None


def with_stamp(document: Document, revision: int, stamp: str, time: str) -> Document:
    return {**document, "lastUpdated": time, "revision": revision, "revisionId": stamp}


def is_bookkeeping(owner: str, path: tuple[str, ...]) -> bool:
    """Whether a field of the fact with the id `owner`, or with "" of the document, is derived."""
    if len(path) == 1:
        return path[0] in (FACT_BOOKKEEPING if owner else ("facts", *STAMP_KEYS))
    return not owner and len(path) == 3 and path[0] in GROUPS and path[2] == "updatedAt"


def unknown_parts(document: Document) -> dict[str, Any]:
    """By dotted name, whatever a document has beside its facts, summaries and stamp."""
    parts = {key: value for key, value in document.items() if key not in DOCUMENT_KEYS}
    sections = set(map(place_of_section, summaries_of(document)))
    for name in GROUPS:
        group = document.get(name)
        if not isinstance(group, dict):
            parts |= {name: group} if group else {}
            continue
        for key, value in group.items():
            if (name, key) not in sections:
                parts[f"{name}.{key}"] = value
            elif isinstance(value, dict):
                parts |= {f"{name}.{key}.{k}": v for k, v in value.items() if k not in SECTION_KEYS}
    return parts


def secrets_in_memory(document: Document) -> set[str]:
    """The words that one of its texts calls a password, and that another may repeat."""
    texts = [*map(text_of, entries_of(document)), *summaries_of(document).values()]
    return secrets_named_among(texts)


def is_blank(document: Document) -> bool:
    return not entries_of(document) and not any(summaries_of(document).values())
