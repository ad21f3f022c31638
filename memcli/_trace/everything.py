"""`trace --everything`: with no word to look for, telling a text from memcli's own bookkeeping."""

import os
import re
from contextlib import suppress

from memcli._core import codec
from memcli._core.document import Document, as_document
from memcli._core.errors import UnreadableError
from memcli._core.history.texts import texts_of
from memcli._core.messages import shorten
from memcli._disk import index_place
from memcli._disk.sidecar import VECTORS
from memcli._trace.matching import EXCERPT

# Files that hold only ids, digests, counts and settings.
_BOOKKEEPING = re.compile(
    r"\.memcli/(\.gitignore|user-id|marks-[^/]*messages\.bin|forgets-[^/]*\.json)$"
    r"|/\.metadata/(fact-usage|eviction-audit|watermarks)\.json$"
    rf"|/{re.escape(index_place.INDEX_FOLDER)}/memcli-(index-path|uses-json|purge-owed|rows-owed)$"
)
_WORDS = re.compile(r"[^\W\d_]{2,} [^\W\d_]+|[^\0-\u2e7f\ufffd]{2}")
_LOOKED_AT = 1 << 16


def is_bookkeeping(path: str) -> bool:
    is_a_lock = path.endswith(".lock") and os.path.getsize(path) <= 1
    return is_a_lock or bool(_BOOKKEEPING.search(path.replace(os.sep, "/")))


def is_of_vectors(path: str) -> bool:
    """Its numbers spell any short word somewhere, so a search of its bytes would say nothing."""
    return path.endswith(f".memcli{os.sep}{VECTORS}")


def memory_in(raw: bytes) -> Document | None:
    """What a copy says, if the bytes are those of a memory or of one of its fact files."""
    if re.match(rb"(?s)---\r?\n.*?\nagent_name:", raw[:_LOOKED_AT]):
        return {"facts": [raw.decode(errors="replace").strip().rpartition("\n\n")[2]]}
    with suppress(UnreadableError):
        return as_document(codec.parse(raw))
    return None


def sample_of(raw: bytes) -> str | None:
    """A few words from a file's bytes. None only if it is empty, or a memory that has no text."""
    if copy := memory_in(raw):
        return next((shorten(text.text, EXCERPT) for text, _ in texts_of(copy)), None)
    return (words_in(raw) or f"({len(raw):,} bytes)") if raw.strip() else None


def words_in(raw: bytes) -> str | None:
    pieces = re.split(r'[\0-\x1f\ufffd"]+', raw[:_LOOKED_AT].decode(errors="replace"))
    return next((shorten(it.strip(), EXCERPT) for it in pieces if _WORDS.search(it)), None)
