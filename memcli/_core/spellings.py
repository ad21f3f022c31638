"""The texts that a file's bytes may spell, for when nothing is known of its format."""

import re
from collections.abc import Iterator

from memcli._core import codec

# In MessagePack a string's length comes before it, and can read as the first letter of a word.
_STRING_LENGTH = rb"(?s)\xd9.|\xda..|\xdb...."
_YAML_ESCAPE = r"\\(?:x([0-9a-fA-F]{2})|U(00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|\r?\n\s*|([ _NLP]))"
# What Windows programs save in, in the West and in China.
_OLDER_ENCODINGS = ("cp1252", "gb18030")
_PIECE, _OVERLAP = 1 << 19, 1 << 17


def readings_of(raw: bytes, with_older_encodings: bool = False) -> Iterator[str]:
    """The bytes as plain text, and with the escapes of JSON, YAML and CSV undone."""
    is_wide = raw.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = raw.decode("utf-16" if is_wide else "utf-8", errors="replace")
    if "\\" in text:
        once = codec.unescaped(text)
        if "\\" in once:
            yield codec.unescaped(once)  # deer-flow stores some messages as JSON inside JSON
        yield once
        if re.search(_YAML_ESCAPE, text):
            yield codec.unescaped(re.sub(_YAML_ESCAPE, _yaml_character, text))
    yield text
    if "''" in text or re.search(r'\w""|""\w', text):
        yield text.replace("''", "'").replace('""', '"')
    if 4 * text.count("\0") > len(text):  # UTF-16 with no BOM
        yield from (raw.decode(name, "replace") for name in ("utf-16-le", "utf-16-be"))
    if "\ufffd" in text:
        yield re.sub(_STRING_LENGTH, b"\0", raw).decode(errors="replace")
        older = _OLDER_ENCODINGS if with_older_encodings else ()
        yield from (raw.decode(name, "replace") for name in older)


def readings_of_index(raw: bytes) -> Iterator[str]:
    """deer-flow's search index has its texts only as they are, and as JSON.

    It has all users' texts, so it comes in pieces, which overlap by more than any text is long.
    """
    for start in range(0, len(raw), _PIECE):
        text = raw[start : start + _PIECE + _OVERLAP].decode(errors="replace")
        yield text
        if "\\" in text:
            yield codec.unescaped(text)


def _yaml_character(escape: re.Match[str]) -> str:
    digits = escape[1] or escape[2]
    return chr(int(digits, 16)) if digits else " " if escape[3] else ""
