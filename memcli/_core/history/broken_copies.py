"""Erasing from a kept copy that is no valid JSON, and so has no structure to go by."""

import re
from collections.abc import Callable, Container
from typing import NamedTuple

from memcli._core import codec
from memcli._core.errors import UnreadableError
from memcli._core.spellings import readings_of

_STRING = codec.STRING_PATTERN
_FACT_START = re.compile(rf'\{{\s*"id"\s*:\s*({_STRING}|\d+)')
# Also in YAML, and with its punctuation mistyped.
_ANY_ID = re.compile(rf"""(?<!\w)id["'”]?[\s:=]+(?:({_STRING})|['"“]?([^\s,'"”}}]+))""")
_TEXT = re.compile(rf'("content"\s*:\s*)?({_STRING})')


class BrokenCopies(NamedTuple):
    """What is known of the forgotten texts, and of the memory that stays."""

    doomed_ids: Container[str]  # the facts that are forgotten, or lose a part
    live_ids: Container[str]
    live_texts: Container[str]
    is_mentioned_in: Callable[[str], bool]

    def cleaned(self, raw: bytes) -> bytes | None:
        """None unless it is certain that nothing forgotten is left."""
        try:
            text = codec.decode(raw)
        except UnreadableError:
            return None
        rest = self._without_doomed_facts(text)
        ids = (_value_of(found[1]) if found[1] else found[2] for found in _ANY_ID.finditer(rest))
        if any(fact_id in self.doomed_ids for fact_id in ids) or self._has_a_fact_with_no_id(rest):
            return None  # where that fact begins and ends cannot be told
        clean = re.sub(_STRING, lambda found: '""' if self._is_hit(found[0]) else found[0], rest)
        result = raw if clean == text else clean.encode(errors="replace")
        return None if any(map(self.is_mentioned_in, readings_of(result))) else result

    def _without_doomed_facts(self, text: str) -> str:
        """Each goes whole, with its keys and numbers: up to its end, or else to a live fact."""
        parts, position, is_cutting = [], 0, False
        for start in _FACT_START.finditer(text):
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
        contents = (found[2] for found in _TEXT.finditer(text) if found[1])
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
