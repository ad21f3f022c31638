"""The sidecar's file of embeddings, as docs/formats.md describes it. A save only appends to it.

Each entry has its own marker and checksum, so damage costs only the entries that it touches.
"""

import os
import struct
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from zlib import crc32

from memcli._core.codec import MAX_FILE_BYTES
from memcli._core.embeddings import Embedding, Embeddings, Wording
from memcli._core.errors import InvalidError
from memcli._disk import fs

_MARKER = b"\xffmemvec1"
# The marker, a checksum of all that follows, the key, the bytes of a number, and those of all.
_HEADER = struct.Struct("<8sI16sII")
_CHECKED_FROM = len(_MARKER) + 4


class VectorFile:
    """What the file had when it was last read. Reading again takes only what was appended."""

    def __init__(self) -> None:
        self._guard, self._path = threading.Lock(), ""
        self._by_key: dict[bytes, Embedding] = {}
        self._last_entry, self._end = b"", 0  # the last sound entry that was read, and its end
        self.generation = 0  # it rises whenever an embedding that was read may no longer count

    def get(self, wording: Wording) -> Embedding | None:
        return self._by_key.get(_key_of(wording)) if self._by_key else None

    def read_again(self) -> None:
        """Let go of what the file no longer has."""
        if self._by_key:
            self.read(self._path)

    def read(self, path: str) -> None:
        """A file that cannot be read is as good as lost, and stops nothing."""
        with self._guard:
            self._path = path
            by_key, start = self._by_key, self._end - len(self._last_entry)
            raw = _readable_from(path, start)
            if not raw.startswith(self._last_entry):  # it was written anew, or is gone
                by_key, start, raw = {}, 0, _readable_from(path, 0)
                self._last_entry, self._end = b"", 0
            is_outdated, last = by_key is not self._by_key, None
            for key, embedding, end in _entries_in(raw, len(self._last_entry)):
                is_outdated |= key in by_key
                by_key[key], last, self._end = embedding, key, start + end
            if last:
                self._last_entry = _entry(last, by_key[last])
            self._by_key = by_key
            self.generation += is_outdated


def append(path: str, embeddings: Embeddings, live: Iterable[Wording], access: fs.Access) -> None:
    """Under the lock. If the file is full, only the `live` facts keep their embeddings."""
    new = {_key_of(wording): embedding for wording, embedding in embeddings.items()}
    raw, found = _encoded(new), fs.status(path)
    if found and found.st_size + len(raw) <= MAX_FILE_BYTES:
        fs.write_at(path, found.st_size, raw)
        return
    if found:
        raw = _encoded(_among(_bytes_from(path, 0), live) | new)
    if len(raw) > MAX_FILE_BYTES:
        raise InvalidError("its embeddings would be over the limit of 256 MiB. Use two memories.")
    fs.rewrite(path, raw, access)


def keep_only(path: str, wordings: Iterable[Wording], access: fs.Access) -> None:
    """Under the lock: erase every other embedding, and whatever cannot be read."""
    fs.remove(path + fs.TEMPORARY_SUFFIX)
    if not (old := _bytes_from(path, 0)):
        return
    new = _encoded(_among(old, wordings))
    if not new:
        fs.remove(path)
        fs.sync_folder(os.path.dirname(path))
    elif new != old:
        fs.rewrite(path, new, access)


def _among(raw: bytes, wordings: Iterable[Wording]) -> dict[bytes, Embedding]:
    wanted = set(map(_key_of, wordings))
    return {key: embedding for key, embedding, _ in _entries_in(raw, 0) if key in wanted}


def _key_of(wording: Wording) -> bytes:
    return sha256("\0".join(wording).encode(errors="surrogatepass")).digest()[:16]


def _readable_from(path: str, start: int) -> bytes:
    with suppress(OSError):
        return _bytes_from(path, start)
    return b""


def _bytes_from(path: str, start: int) -> bytes:
    try:
        with open(path, "rb", opener=fs.opener) as file:
            file.seek(start)
            return file.read()
    except FileNotFoundError:
        return b""


def _entries_in(raw: bytes, position: int) -> Iterator[tuple[bytes, Embedding, int]]:
    """Each sound entry from `position` on: its key, its embedding, and where it ends."""
    view = memoryview(raw)
    while 0 <= (position := raw.find(_MARKER, position)) <= len(raw) - _HEADER.size:
        _, checksum, key, width, length = _HEADER.unpack_from(raw, position)
        end = position + _HEADER.size + length
        if end <= len(raw) and crc32(view[position + _CHECKED_FROM : end]) == checksum:
            yield key, Embedding(width, raw[end - length : end]), end
            position = end
        else:
            position += len(_MARKER)


def _encoded(by_key: Mapping[bytes, Embedding]) -> bytes:
    return b"".join(map(_entry, by_key, by_key.values()))


def _entry(key: bytes, embedding: Embedding) -> bytes:
    fields = key, embedding.width, len(embedding.data)
    checksum = crc32(embedding.data, crc32(_HEADER.pack(_MARKER, 0, *fields)[_CHECKED_FROM:]))
    return _HEADER.pack(_MARKER, checksum, *fields) + embedding.data
