"""Taking forgotten texts out of what memcli keeps.

It works from tombstones alone, never from the texts, so that a later process can finish an
erasure that was interrupted.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from memcli._model.history.delta import Step
from memcli._model.history.timeline import Record, Skip
from memcli._model.history.tombstones import Graveyard
from memcli._model.values import codec
from memcli._model.values.document import (
    STAMP_KEYS,
    Document,
    as_document,
    entries_of,
    id_of,
    summaries_of,
    with_summaries,
)
from memcli._model.values.errors import UnreadableError
from memcli._model.values.text import ERASED, drop_sentences

_NOT_PROSE = frozenset({"id", "createdAt", "updatedAt", "version", "embedding", *STAMP_KEYS})


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in _NOT_PROSE:
                yield from strings_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)


class Eraser:
    def __init__(self, graveyard: Graveyard) -> None:
        self._erased = graveyard.erased
        self._is_tainted = cache(self._erased.is_mentioned_in)

    def record(self, record: Record) -> Record:
        delta = record["delta"]
        clean = record.copy()
        clean["delta"] = {
            "facts": list(map(self._step, delta["facts"])),
            "before": self._top_level(delta["before"]),
            "after": self._top_level(delta["after"]),
        }
        if "skipped" in record:
            clean["skipped"] = list(map(self.skip, record["skipped"]))
        return clean

    def skip(self, skipped: Skip) -> Skip:
        clean = skipped.copy()
        forgotten = skipped["id"] in self._erased.by_id
        for key in ("content", "value"):
            if key in skipped:
                clean[key] = ERASED if forgotten else self._value(skipped[key])
        return clean

    def copy(self, raw: bytes) -> bytes | None:
        """A kept file without the forgotten texts; None if that cannot be made sure of."""
        if not self._erased.stones:
            return raw
        try:
            document = as_document(codec.parse(raw))
        except UnreadableError:
            return self._broken_copy(raw)
        clean = self._top_level(document)
        return raw if codec.same(clean, document) else codec.dump(clean)

    def _broken_copy(self, raw: bytes) -> bytes | None:
        try:
            text = codec.decode(raw)
        except UnreadableError:
            return None
        clean = re.sub(codec.STRING_PATTERN, self._string_literal, text)
        clean = "".join(map(self._piece, re.split(r'(?="id"\s*:)', clean)))
        if any(map(self._is_tainted, map(codec.unescaped, clean.splitlines()))):
            return None
        return raw if clean == text else clean.encode()

    def _piece(self, piece: str) -> str:
        """From a forgotten id to the next id every text goes, even one retyped or cut short."""
        start = re.match(r'"id"\s*:\s*"([^"\n]*)"', piece)
        if start is None or start[1] not in self._erased.by_id:
            return piece
        texts = r'"(?:[^"\\\n]|\\.?)*+"?(\s*:)?'
        return start[0] + re.sub(
            texts, lambda m: m[0] if m[1] else f'"{ERASED}"', piece[start.end() :]
        )

    def _string_literal(self, found: re.Match[str]) -> str:
        return f'"{ERASED}"' if self._is_tainted(codec.unescaped(found[0][1:-1])) else found[0]

    def _step(self, step: Step) -> Step:
        clean = step.copy()
        for side in ("before", "after"):
            if side in step:
                clean[side] = self._entry(step[side])
        return clean

    def _entry(self, entry: Any) -> Any:
        stone = self._erased.by_id.get(id_of(entry))
        return {"id": entry["id"], "content": ERASED} if stone else self._value(entry)

    def _top_level(self, keys: Document) -> Document:
        find = self._erased.find
        summaries = {name: drop_sentences(text, find) for name, text in summaries_of(keys).items()}
        clean: Document = self._value({**with_summaries(keys, summaries, None), "facts": None})
        if "facts" in keys:
            return {**clean, "facts": list(map(self._entry, entries_of(keys)))}
        return {key: clean[key] for key in keys}

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {k: v if k in _NOT_PROSE else self._value(v) for k, v in value.items()}
        if isinstance(value, list):
            return list(map(self._value, value))
        return ERASED if isinstance(value, str) and self._is_tainted(value) else value
