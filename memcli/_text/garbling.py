"""Text that was decoded wrongly, or that holds characters which a reader cannot see."""

import re

from memcli._text.folding import normalized

_RIGHT_TO_LEFT = "[\u0590-\u08ff]"
_DIRECTION_MARKS = "[\u200e\u200f\u202a-\u202c\u2066-\u2069]"
_UNSEEN = (
    "\x1b\\[[0-9;]*m|[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202d\u202e\u2060\ufeff\ud800-\udfff]"
    # Thai and its neighbours mark the ends of words with U+200B.
    "|(?<![\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff])\u200b"
    # Emoji, Persian and Indic scripts need the joiners. Latin and Chinese letters never do.
    "|(?<=[A-Za-z\u4e00-\u9fff])[\u200c\u200d]+"
    # Tag characters spell a region's flag, or else a message that only a model can read.
    "|(?P<flag>\U0001f3f4[\U000e0030-\U000e007a]{2,7}\U000e007f)|[\U000e0000-\U000e007f]"
)
# What a decoder leaves in place of bytes that it could not read.
_LOST = re.compile("\ufffd|锟斤拷")
# UTF-8 that was read as a one-byte encoding has odd characters in runs.
_ODD_CHARACTERS = "[\x80-\u25ff]{2,}"
_ONE_BYTE_ENCODINGS = "1250 1251 1252 1253 1254 1257 437 latin1 latin2 macroman"  # as in ftfy
_LONG_CHARACTER = rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}"
# A byte that such an encoding lacks, or that was retyped, leaves no whole character.
_BROKEN_CHARACTER = "[^\0-\x7f][\x80-\x9f\ufffd]|[ÂÃ] |â€"


def garbling_in(text: str) -> str | None:
    """What is wrong with a text's characters, if anything."""
    if text.isascii() and text.isprintable():
        return None
    if _decoded(text) != text:
        return "text in the wrong encoding"
    if _LOST.search(text):
        return "characters that were lost in decoding"
    if unseen := sorted(set(text) - set(visible(text))):
        codes = [f"U+{ord(character):04X}" for character in unseen if not character.isprintable()]
        return f"invisible characters ({', '.join(codes[:3])})"
    return "invisible characters" if visible(text) != text else None


def ungarble(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    return visible(_LOST.sub("", _decoded(text)))


def visible(text: str) -> str:
    if text.isprintable():
        return text
    if not re.search(_RIGHT_TO_LEFT, text):
        text = re.sub(_DIRECTION_MARKS, "", text)
    return re.sub(_UNSEEN, lambda found: found["flag"] or "", text)


def _decoded(text: str) -> str:
    composed = normalized("NFC", text)
    if not _may_be_mojibake(composed):
        return text
    try:
        import ftfy
    except ImportError:  # an adapter is installed without it, and only quotes texts
        return text
    # The last byte of a dash or a closing quote is often retyped or lost, and then ftfy gives up.
    decoded = ftfy.fix_encoding(composed).replace('â€"', "—").replace("â€", "”")
    return text if decoded == composed else decoded


def _may_be_mojibake(text: str) -> bool:
    """Loading ftfy takes half as long as a whole `add`. Russian or Polish must not pay for that."""
    if re.search(_BROKEN_CHARACTER, text):
        return True
    odd = " ".join(re.findall(_ODD_CHARACTERS, text))
    as_bytes = (odd.encode(name, "replace") for name in _ONE_BYTE_ENCODINGS.split())
    return bool(odd) and any(re.search(_LONG_CHARACTER, raw) for raw in as_bytes)
