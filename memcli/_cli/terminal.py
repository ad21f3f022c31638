"""Keeping a fact's text from acting on a terminal, and knowing when colour is wanted."""

import os
import re
from typing import TextIO

# What a terminal would act on, and what some readers take for the end of a line.
_CONTROLS = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_SHORT_ESCAPES = {"\t": "\\t", "\n": "\\n", "\r": "\\r"}


def harmless(text: str) -> str:
    """The text on one line, with escapes for whatever a terminal would act on."""
    return text if text.isprintable() else re.sub(f"[\0-\x1f{_CONTROLS}]", _escape, text)


def harmless_lines(text: str) -> str:
    """Like `harmless`, but tabs and line ends stay."""
    return re.sub(f"[\0-\x08\x0b-\x1f{_CONTROLS}]", _escape, text)


def has_colour(stream: TextIO | None) -> bool:
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return is_wanted and stream is not None and stream.isatty()


def _escape(found: re.Match[str]) -> str:
    return _SHORT_ESCAPES.get(found[0]) or f"\\u{ord(found[0]):04x}"
