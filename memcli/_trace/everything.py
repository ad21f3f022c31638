"""`trace --everything`: with no word to look for, telling a text from memcli's own bookkeeping."""

import os
import re
from contextlib import suppress

from memcli._core import codec
from memcli._core.document import as_document
from memcli._core.errors import UnreadableError
from memcli._core.history.timeline import PRUNED
from memcli._core.messages import shorten
from memcli._disk import index_place
from memcli._disk.folder.bucket import PURGE_NOTE
from memcli._trace.matching import EXCERPT, in_memory

# Files that hold only ids, digests, counts and settings.
_BOOKKEEPING = re.compile(
    r"\.memcli/(\.gitignore|user-id|marks-[^/]*messages\.bin)$"
    r"|/\.metadata/(fact-usage|eviction-audit|watermarks)\.json$"
    rf"|/{re.escape(index_place.INDEX_FOLDER)}/(memcli-index-path|memcli-uses-json|{PURGE_NOTE})$"
)
_WORDS = re.compile(r"[^\W\d_]{2,} [^\W\d_]+|[^\0-\u2e7f\ufffd]{2}")
_LOOKED_AT = 1 << 16


def is_text(text: str) -> bool:
    return text.strip() not in ("", PRUNED)


def is_bookkeeping(path: str) -> bool:
    is_a_lock = path.endswith(".lock") and os.path.getsize(path) <= 1
    return is_a_lock or bool(_BOOKKEEPING.search(path.replace(os.sep, "/")))


def sample_of(raw: bytes) -> str | None:
    """A few words from a file's bytes. None only if it is empty, or a memory that has no text."""
    with suppress(UnreadableError):
        found = in_memory("", is_text, [as_document(codec.parse(raw))], [])
        return shorten(found[0]["text"], EXCERPT) if found else None
    return (words_in(raw) or f"({len(raw):,} bytes)") if raw.strip() else None


def words_in(raw: bytes) -> str | None:
    pieces = re.split(r'[\0-\x1f\ufffd"]+', raw[:_LOOKED_AT].decode(errors="replace"))
    return next((shorten(it.strip(), EXCERPT) for it in pieces if _WORDS.search(it)), None)
