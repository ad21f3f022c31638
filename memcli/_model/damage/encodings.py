"""Which encoding to suggest for a file that is not UTF-8. Only a person can confirm it."""

import re
from typing import NamedTuple

from memcli._model.values import codec
from memcli._model.values.quoting import quoted

# The bytes of each encoding's everyday characters. Of two that fit alike, the earlier is suggested.
_EVERYDAY = {
    "utf-8": rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}",
    "cp949": rb"(?:[\xb0-\xc8][\xa1-\xfe])++(?: (?:[\xb0-\xc8][\xa1-\xfe])++)+",
    "gbk": rb"(?:[\xa1\xa3\xb0-\xd7][\xa1-\xfe])+",
    "big5": rb"(?:[\xa1\xa4-\xc6][\x40-\x7e\xa1-\xfe]){2,}",
    "cp932": rb"(?:[\x81-\x83\x88-\x90\x95-\x98][\x40-\xfc]|[\x91-\x94][\x80-\xfc])+",
    "cp1251": rb"[\xa8\xb8\xc0-\xff]{2,}",
    "cp1252": rb"(?<![\x80-\xff])[\x80-\xff]{1,2}(?![\x80-\xff])",
}
_ASCII = bytes(range(128))
_ENOUGH_BYTES = 1 << 15


class Suggestion(NamedTuple):
    """An encoding in which the file can be repaired, and a text as it reads in that."""

    encoding: str
    sample: str


def suggestion_for(raw: bytes) -> Suggestion:
    words = re.sub(rb"(?<=[\0-\x7f]{2})[\0-\x7f]+", b"\n", raw)[:_ENOUGH_BYTES]

    def bytes_that_fit(encoding: str) -> int:
        found = re.findall(_EVERYDAY[encoding], words)
        return len(b"".join(found).translate(None, _ASCII))

    # `repair --encoding utf-8` reads anything: it gives up the values that have stray bytes.
    possible = [name for name in _EVERYDAY if name == "utf-8" or _reads_as(raw, name)]
    declared = codec.encoding_of(raw)  # by a BOM, or by the zeros of UTF-16
    encoding = max(possible, key=bytes_that_fit) if declared == "utf-8" else declared
    texts = (part for part in raw.decode(encoding, "replace").split('"') if not part.isascii())
    return Suggestion(encoding, quoted(next(texts, ""), 40))


def _reads_as(raw: bytes, encoding: str) -> bool:
    try:
        raw.decode(encoding)
    except UnicodeDecodeError as error:
        return error.end == len(raw)  # cut in the middle of its last character
    return True
