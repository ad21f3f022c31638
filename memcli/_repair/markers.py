"""The conflict markers that git leaves in a file, and the versions that stand between them."""

import re
from typing import NamedTuple

# No line of valid JSON starts like this, because a text cannot span lines.
_MARKER = re.compile(r"^(<{7,}|\|{7,}|={7,}|>{7,})(?:[ \t][^\n]*)?\r?(?:\n|\Z)", re.MULTILINE)
_VERSION_AFTER = {"<": "ours", "|": "base", "=": "theirs", ">": None}


class Versions(NamedTuple):
    """The whole text, once for each side of its conflicts."""

    ours: str
    theirs: str
    base: str | None  # only the styles diff3 and zdiff3 show it
    line: int  # of the first marker


def versions_in(text: str) -> Versions | None:
    """None if there is no conflict. A marker that someone left after resolving one is dropped."""
    parts: dict[str, list[str]] = {"ours": [], "theirs": [], "base": []}
    within: str | None = None
    opened = with_base = size = position = 0
    markers = list(_MARKER.finditer(text))
    for marker in (*markers, None):
        for version in [within] if within else parts:
            parts[version].append(text[position : marker.start() if marker else None])
        if marker is None:
            break
        position, sign = marker.end(), marker[1][0]
        if within is None and sign == "<":
            within, size, opened = "ours", len(marker[1]), opened + 1
        elif within and len(marker[1]) == size:  # longer ones are a conflict within the base
            within, with_base = _VERSION_AFTER[sign], with_base + (sign == "|")
    if not opened:
        return None
    ours, theirs, base = map("".join, parts.values())
    line = text.count("\n", 0, markers[0].start()) + 1
    return Versions(ours, theirs, base if with_base == opened else None, line)
