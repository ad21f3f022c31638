"""Reading one value out of a damaged file. A guess counts only if it is sure to be whole."""

import json
import re
from typing import Any

from memcli._core import codec
from memcli._core.document import as_text
from memcli._core.errors import InvalidError
from memcli._core.fields import MAX_TEXT_BYTES
from memcli._core.history.delta import ABSENT

_DECODER = codec.exact_decoder(strict=False)  # takes a line end that was typed inside a text
_CLOSING_QUOTE = {'"': '"”', "'": "'", "“": '”"'}
# What may follow a value: punctuation, or the start of a key that was cut off.
_STRAY = r"""[\s,;]*|\s*,[\s,]*["'][\w-]*["']?"""


def valid_at(text: str, position: int) -> tuple[Any, int | None]:
    """The valid JSON value that starts there, and its end."""
    # In growing slices, because reporting an error costs as much as the text before it.
    for size in (4_000, 200_000, len(text)):
        piece = text[position : position + size]
        try:
            value, length = _DECODER.raw_decode(piece)
        except json.JSONDecodeError as error:
            if error.pos >= size - 100 or error.msg.startswith("Unterminated"):
                continue
        except (ValueError, RecursionError):
            pass
        else:
            if "\0" not in piece[:length] and not codec.is_too_deep(value):
                return value, position + length
        break
    return ABSENT, None


def exact(source: str, is_cut: bool) -> Any:
    value, end = valid_at(source, 0)
    may_be_half = is_cut and end == len(source) and isinstance(value, int | float)
    return value if re.fullmatch(_STRAY, source[end:]) and not may_be_half else ABSENT


def guessed(source: str, may_lack_quote: bool) -> Any:
    """`may_lack_quote`: what follows is what should follow, so a piece of the file is not gone."""
    source = source.rstrip(",; \t\r\n")
    if not source or len(source) > 2 * MAX_TEXT_BYTES:
        return ABSENT
    if source[0] not in _CLOSING_QUOTE and source[-1] == '"' and may_lack_quote:
        source = f'"{source}'
    if source[0] not in _CLOSING_QUOTE:
        return _by_json_repair(source)
    if len(source) > 1 and source[-1] in _CLOSING_QUOTE[source[0]]:
        text = source[1:-1]
    elif may_lack_quote and "\n" not in source:
        text = source[1:]
    else:
        return ABSENT
    is_spliced = source[0] == '"' and len(re.findall(r'(?<![\\\d])"', text)) % 2
    if is_spliced and not may_lack_quote:
        return ABSENT
    return codec.unescaped(re.sub(r"\\(.)", lambda m: "'" if m[1] == "'" else m[0], text))


def _by_json_repair(source: str) -> Any:
    from json_repair import loads

    try:
        answer = loads(f'{{"value": {source}}}')
        value = codec.adopt(answer["value"], "") if isinstance(answer, dict) else ABSENT
    except (ValueError, LookupError, RecursionError, AssertionError, InvalidError):
        return ABSENT
    is_faithful = value is not ABSENT and _letters(as_text(value)) == _letters(source)
    return value if is_faithful else ABSENT


def _letters(text: str) -> str:
    return re.sub(r"\W|null|none", "", codec.unescaped(text).lower())
