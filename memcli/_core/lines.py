"""On which line of a JSON file a fact or a summary stands, for an editor or an annotation."""

import re
from bisect import bisect_left
from collections import Counter
from functools import cached_property

from memcli._core import codec

_KEY = re.compile(rf'"id"\s*:\s*({codec.STRING_PATTERN}|\d+)|"(\w+)"\s*:\s*\{{\s*"summary"')


class LineFinder:
    """It reads the bytes only if it is asked."""

    def __init__(self, raw: bytes) -> None:
        self._raw = raw

    def line_of(self, fact_id: str | None = None, section: str | None = None) -> int | None:
        """None unless it is certain: an id may be missing, or be used twice."""
        return self._lines.get((fact_id, section and section.rpartition(".")[2]))

    @cached_property
    def _lines(self) -> dict[tuple[str | None, str | None], int]:
        text = self._raw.decode(codec.encoding_of(self._raw), "replace")
        ends = [end.start() for end in re.finditer("\r\n?|\n", text)]
        found = [((it[1] and _id_in(it[1]), it[2]), it.start()) for it in _KEY.finditer(text)]
        uses = Counter(key for key, _ in found)
        return {key: bisect_left(ends, start) + 1 for key, start in found if uses[key] == 1}


def _id_in(literal: str) -> str:
    return codec.unescaped(literal[1:-1]) if literal.startswith('"') else literal
