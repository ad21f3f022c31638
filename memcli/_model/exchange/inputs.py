"""Reading what a user hands in. A flaw there is bad input, not damage to memory."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from memcli._model.values import codec
from memcli._model.values.errors import DamageError, InvalidError, UnreadableError


def input_text(raw: bytes, encoding: str | None = None) -> str:
    try:
        return codec.decode(raw, encoding)
    except DamageError as error:
        advice = "Save it as UTF-8; `import` also takes --encoding."
        raise InvalidError(f"{error.flaw}. {advice}") from None


def input_json(text: str, first_line: int = 1) -> Any:
    try:
        return codec.parse(text.encode())
    except DamageError as error:
        place = f"line {error.line + first_line - 1}, column {error.column}"
        raise InvalidError(f"{place}: {error.what}. Correct that, and try again.") from None
    except UnreadableError as error:
        raise InvalidError(error.cause) from None


def json_lines(text: str) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(re.split("\r\n?|\n", text), 1):
        # Files that were joined with `cat` have a BOM in the middle.
        if line := line.removeprefix("\ufeff").strip():
            yield f"line {number}", input_json(line, number)


def numbered(changes: Iterable[Any]) -> list[tuple[str, Any]]:
    given = list(changes)
    return [(f"change {n}" if given[1:] else "", change) for n, change in enumerate(given, 1)]


def changes_in(raw: bytes) -> Iterable[tuple[str, Any]]:
    """JSON Lines, or one array, as `jq` gives without `-c`."""
    text = input_text(raw)
    return numbered(input_json(text)) if text.lstrip().startswith("[") else json_lines(text)
