"""The summaries under `user` and `history`, by name."""

from collections.abc import Callable
from typing import Any

from memcli._core.acceptance import KEY as ACCEPTED
from memcli._core.facts import as_text
from memcli._core.times import parse_time
from memcli._text.folding import sentences_of

SECTIONS = {
    "workContext": "user",
    "personalContext": "user",
    "topOfMind": "user",
    "recentMonths": "history",
    "earlierContext": "history",
    "longTermBackground": "history",
}
COGNITIVE_STYLE = "cognitiveStyle"  # deer-flow 2.2 adds it to `user`. Older files lack it
GROUPS = ("user", "history")
SECTION_KEYS = frozenset({"summary", "updatedAt", "accepted"})


class Summaries(dict[str, str]):
    """A document's summaries by name. One that it lacks is blank."""

    def __missing__(self, name: str) -> str:
        return ""


def place_of_section(section: str) -> tuple[str, str]:
    """A summary's group and key. Beyond the usual six, a name with no group is in `user`."""
    group, dot, key = section.partition(".")
    return (group, key) if dot and group in GROUPS else (SECTIONS.get(section, "user"), section)


def section_of(document: dict[str, Any], section: str) -> Any:
    name, key = place_of_section(section)
    group = document.get(name)
    return group.get(key) if isinstance(group, dict) else None


def updated_at(document: dict[str, Any], section: str) -> float | None:
    found = section_of(document, section)
    return parse_time(found.get("updatedAt")) if isinstance(found, dict) else None


def summaries_of(document: dict[str, Any]) -> Summaries:
    """The usual six summaries, then whatever else under `user` or `history` has a `summary`."""
    summaries = Summaries(dict.fromkeys(SECTIONS, ""))
    for name in GROUPS:
        group = document.get(name)
        if isinstance(group, dict):
            for key, value in group.items():
                if SECTIONS.get(key) == name:
                    summaries[key] = as_text(
                        value.get("summary") if isinstance(value, dict) else value
                    )
                elif isinstance(value, dict) and "summary" in value:
                    section = key if place_of_section(key) == (name, key) else f"{name}.{key}"
                    summaries[section] = as_text(value["summary"])
    return summaries


def with_summaries(
    document: dict[str, Any], texts: dict[str, str], time: str | None
) -> dict[str, Any]:
    """Set these summaries. Those that change get `time`, if there is one, as their `updatedAt`."""
    present = summaries_of(document)
    for section, text in texts.items():
        if text != present[section]:
            changes = {"summary": text} if time is None else {"summary": text, "updatedAt": time}
            document = with_section(document, section, changes)
    return document


def without_summaries(document: dict[str, Any], time: str) -> dict[str, Any]:
    return with_summaries(document, dict.fromkeys(summaries_of(document), ""), time)


def with_section(document: dict[str, Any], section: str, changes: dict[str, Any]) -> dict[str, Any]:
    name, key = place_of_section(section)
    group, old = document.get(name), section_of(document, section)
    new = {**(old if isinstance(old, dict) else {}), **changes}
    siblings = group if isinstance(group, dict) else {}
    return {**document, name: {**siblings, key: new}}


def without_section(document: dict[str, Any], section: str) -> dict[str, Any]:
    name, key = place_of_section(section)
    group = document.get(name)
    if not isinstance(group, dict):
        return document
    return {**document, name: {other: value for other, value in group.items() if other != key}}


def summary_field(name: str) -> str:
    return ".".join((*place_of_section(name), "summary"))


def with_clean_summaries(keys: Any, clean: Callable[[str], str], time: str | None) -> Any:
    for name, text in summaries_of(keys).items():
        if text and (kept := clean(text)) != text:
            keys = with_summaries(keys, {name: kept}, time)
            section_of(keys, name).pop(ACCEPTED, None)  # a new dict, which nobody else has yet
    return keys


def sentences_in_summaries(document: dict[str, Any]) -> set[str]:
    """Without the space around them."""
    return {it.strip() for text in summaries_of(document).values() for it in sentences_of(text)}


def changed_sections(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    old, new = summaries_of(before), summaries_of(after)
    return [name for name in {**old, **new} if old[name] != new[name]]


def bare_sentences(text: str) -> list[str]:
    """Each without the space around it."""
    return list(filter(None, map(str.strip, sentences_of(text))))
