"""Breaking a line to a terminal's width: between words, or between Chinese characters.

A command in backticks and a path are never broken, so that they can be copied.
"""

import os
import re
from contextlib import suppress
from typing import TextIO

_WIDE = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
_OPENING, _CLOSING = '（「『《【“"', '，。、；：！？）」』》】”…",.:;)'
_CODE = r"`memcli (?:'[^']*'|[^`'])*+`|`[^` ]*`"
# What has to stay on one line, with the spaces after it.
_PIECE = rf"(?:[{_OPENING}]*[{_WIDE}][{_CLOSING}]*|(?:{_CODE}|[^ {_WIDE}])+| ) *"
# Later lines start under the text: after an indent, and a change's sign and id.
_LEAD = r" *(?:[-+~!] (?:\S{1,16}  )?)?"
_USUAL_WIDTH, _LEAST_WIDTH = 80, 20


def width_of(stream: TextIO) -> int:
    """As rich has it, so that tables and lines agree."""
    stated = os.environ.get("COLUMNS", "")
    if stated.isdecimal():
        return max(int(stated), _LEAST_WIDTH)
    with suppress(OSError, ValueError):
        return max(os.get_terminal_size(stream.fileno()).columns or _USUAL_WIDTH, _LEAST_WIDTH)
    return _USUAL_WIDTH


def wrapped(text: str, width: int) -> str:
    if len(text) * (1 if text.isascii() else 2) <= width:
        return text
    from rich.cells import cell_len

    lead = re.match(_LEAD, text)[0]  # type: ignore[index]
    indent = " " * min(cell_len(lead) if lead.strip() else len(lead) + 2, width // 2)
    lines, used = [[lead]], cell_len(lead)
    for piece in re.findall(_PIECE, text[len(lead) :]):
        if used + cell_len(piece.rstrip(" ")) > width and lines[-1][1:]:
            lines.append([indent])
            used = len(indent)
        lines[-1].append(piece)
        used += cell_len(piece)
    return "\n".join("".join(line).rstrip(" ") for line in lines)
