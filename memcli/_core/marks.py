"""Marks: which of a user's messages the model has already read for one memory.

A mark is a salted digest, so no message can be read from it. They are kept oldest first.
"""

import sys
from array import array
from collections.abc import Iterable
from hashlib import blake2b
from itertools import filterfalse

MOST_MARKS = 50_000
SALT_BYTES, _MARK_BYTES = 16, 8


class MessageMarks:
    """`raw` is a salt, and then eight bytes for each mark."""

    def __init__(self, raw: bytes) -> None:
        self._salt, rest = raw[:SALT_BYTES], raw[SALT_BYTES:]
        self._marks = array("Q", rest[: len(rest) - len(rest) % _MARK_BYTES])

    def among(self, names: Iterable[str]) -> set[str]:
        """Those of the `names` that are marked."""
        by_digest = {self._digest(name): name for name in names}
        return {by_digest[digest] for digest in set(by_digest).intersection(self._marks)}

    def with_more(self, names: Iterable[str]) -> bytes:
        """A mark that is there becomes the newest, so a thread in use keeps all of its own."""
        new = dict.fromkeys(map(self._digest, names))
        raw, present = self._marks.tobytes(), set(new).intersection(self._marks)
        # Those that are there are mostly near the end, so the rest is not gone through.
        places = (raw.rfind(it.to_bytes(_MARK_BYTES, sys.byteorder)) for it in present)
        start = min(places, default=len(raw)) // _MARK_BYTES
        tail = array("Q", [*filterfalse(new.__contains__, self._marks[start:]), *new])
        return self._salt + (self._marks[:start] + tail)[-MOST_MARKS:].tobytes()

    def _digest(self, name: str) -> int:
        raw = name.encode(errors="surrogatepass")
        digest = blake2b(raw, digest_size=_MARK_BYTES, salt=self._salt).digest()
        return int.from_bytes(digest, sys.byteorder)  # as `array` does, so the bytes stay the same
