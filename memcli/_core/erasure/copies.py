"""Kept copies of a memory, which may be no valid JSON: their age, and erasing from them."""

import re
from collections.abc import Callable, Container
from typing import NamedTuple

from memcli._core import codec
from memcli._core.errors import UnreadableError
from memcli._core.facts import id_of
from memcli._core.history.delta import added
from memcli._core.history.timeline import Timeline
from memcli._core.spellings import readings_of

_STRING = codec.STRING_PATTERN
_FACT_START = rf'\{{\s*"id"\s*:\s*({_STRING}|\d+)'
# Also in YAML, and with its punctuation mistyped.
_ANY_ID = rf"""(?<!\w)id["'”]?[\s:=]+(?:({_STRING})|['"“]?([^\s,'"”}}]+))"""
_TEXT = rf'("content"\s*:\s*)?({_STRING})'


def is_a_facts_file(raw: bytes) -> bool:
    return raw.lstrip().startswith(b"---") or b"\nagent_name:" in raw


def age_of(raw: bytes, timeline: Timeline) -> int:
    """The revision that a copy stems from: by its stamp, or else the earliest that it can be."""
    found = re.findall(rb'(?:"id"|"revisionId"|(?m:^id))\s*:\s*"?([^"\s@]+)', raw)
    names = {name.decode(errors="replace") for name in found}
    if stamped := timeline.newest(lambda record: record.id in names):
        return stamped.revision
    if not names and (counted := re.search(rb'"revision"\s*:\s*(\d{1,18})', raw)):
        return int(counted[1])  # it has no facts, so this is the document's own
    newest_first = reversed(timeline.records)
    first_added = {id_of(entry): r.revision for r in newest_first for entry in added(r.delta)}
    return max((first_added[name] for name in names & first_added.keys()), default=-1)


class BrokenCopies(NamedTuple):
    """Erases from a kept copy that is no valid JSON, and so has no structure to go by."""

    doomed_ids: Container[str]  # the facts that are forgotten, or lose a part
    live_ids: Container[str]
    live_texts: Container[str]
    is_mentioned_in: Callable[[str], bool]

    def cleaned(self, raw: bytes) -> bytes | None:
        """The copy without the forgotten texts, or None unless that is certain."""
        try:
            text = codec.decode(raw)
        except UnreadableError:
            return None
        rest = self._without_doomed_facts(text)
        ids = (_value_of(it[1]) if it[1] else it[2] for it in re.finditer(_ANY_ID, rest))
        if any(fact_id in self.doomed_ids for fact_id in ids) or self._has_a_fact_with_no_id(rest):
            return None  # where that fact begins and ends cannot be told
        clean = re.sub(_STRING, lambda found: '""' if self._is_hit(found[0]) else found[0], rest)
        result = raw if clean == text else clean.encode(errors="replace")
        return None if any(map(self.is_mentioned_in, readings_of(result))) else result

    def _without_doomed_facts(self, text: str) -> str:
        """Cut out each forgotten fact whole: up to its end, or else up to a live fact."""
        parts, position, is_cutting = [], 0, False
        for start in re.finditer(_FACT_START, text):
            fact_id = _value_of(start[1])
            if start.start() < position or (is_cutting and fact_id not in self.live_ids):
                continue
            if is_cutting:
                position, is_cutting = start.start(), False
            if fact_id in self.doomed_ids:
                parts += [text[position : start.start()], "{}"]
                end = _end_of_object(text, start.start())
                position, is_cutting = end or start.end(), end is None
        return "".join(parts) + ("" if is_cutting else text[position:])

    def _has_a_fact_with_no_id(self, text: str) -> bool:
        contents = (found[2] for found in re.finditer(_TEXT, text) if found[1])
        return any(self._is_hit(c) and _value_of(c) not in self.live_texts for c in contents)

    def _is_hit(self, string: str) -> bool:
        return self.is_mentioned_in(_value_of(string))


def _value_of(literal: str) -> str:
    return codec.unescaped(literal[1:-1]) if literal.startswith('"') else literal


def _end_of_object(text: str, start: int) -> int | None:
    # Only so much is tried, because reporting an error costs as much as the text before it.
    try:
        return start + codec.exact_decoder().raw_decode(text[start : start + 200_000])[1]
    except (ValueError, RecursionError):
        return None
