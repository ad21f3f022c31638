"""The history file: checksummed JSON Lines, as docs/files.md describes them.

Its last line alone says what the memory file should hold, so a plain read or write costs the
same however long history is.
"""

import os
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, TypedDict
from zlib import crc32

import orjson

from memcli._disk import fs
from memcli._model.history.timeline import Record, Timeline, stones_after
from memcli._model.history.tombstones import Salt, Tombstone
from memcli._model.values import codec
from memcli._model.values.document import Document
from memcli._model.values.errors import UnreadableError

FORMAT = 1
KEPT_REVISIONS = 1000

_BODY = len(b'{"crc":"00000000",')
_EDGE = 512  # more than a header or a head line takes


class HistoryDamageError(Exception):
    """History cannot be trusted. That never stops a read, and a write starts it anew."""


class Head(TypedDict):
    """The line that marks the commit before it as done."""

    revision: int
    id: str | None
    digest: str | None
    uncompacted: int  # commits since the checkpoint
    erasing: bool  # the commit is a forget whose texts are still in this file


class Remains(NamedTuple):
    """What a new history takes over from a damaged one."""

    salt: Salt
    stones: list[Tombstone]
    revision: int


class _Contents(NamedTuple):
    records: list[Record]
    checkpoint: int  # how many of the records it includes
    stones: list[Tombstone]
    document: bytes  # the line, parsed only if the memory file is out of step


class History:
    def __init__(self, path: str, salt: Salt, head: Head, end: int, access: fs.Access) -> None:
        self.path, self.salt, self.head, self.access = path, salt, head, access
        self.end = end  # of the last line that counts
        self.size = end
        # A last record with no head after it, and where it ends. It may or may not have landed.
        self.pending: tuple[Record, int] | None = None
        self.is_unmarked = False

    @classmethod
    def open(cls, path: str, whole: bool) -> "History | None":
        """Without `whole`, the rest is read on demand, and may by then have moved on."""
        try:
            with open(path, "rb", buffering=0) as file:
                status = os.fstat(file.fileno())
                salt, access = _salt_in(file.read(_EDGE)), fs.Access.of(status)
                if not whole:
                    file.seek(max(0, status.st_size - _EDGE))
                    tail = file.read(min(_EDGE, status.st_size))
                    last = tail[:-1].rpartition(b"\n")[2]
                    if tail.endswith(b"\n") and _kind(last) == b"head":
                        return cls(path, salt, _value(last, "head"), status.st_size, access)
                file.seek(0)
                return cls._parsed(path, salt, file.readall(), access)
        except FileNotFoundError:
            return None

    @classmethod
    def _parsed(cls, path: str, salt: Salt, raw: bytes, access: fs.Access) -> "History":
        records: list[Record] = []
        head: Head | None = None
        stones, document = None, None
        checkpoint = marked = end = head_end = record_end = record_start = 0
        # Other lines are passed over: a power cut can tear one that was never synced. If one that
        # mattered is among them, the chain of revisions shows it.
        for line in raw.split(b"\n")[:-1]:
            end += len(line) + 1
            kind = _kind(line)
            if kind == b"commit":
                record = _value(line, "commit")
                if records and record["parent"] != records[-1]["revision"]:
                    raise HistoryDamageError(f"revision {record['parent']} is unreadable")
                records.append(record)
                record_start, record_end = end - len(line) - 1, end
            elif kind == b"head":
                head, marked, head_end = _value(line, "head"), len(records), end
            elif kind == b"tombstones":
                stones, checkpoint = _value(line, "tombstones"), len(records)
            elif kind == b"document":
                document = line
        if head is None or stones is None or document is None or not marked:
            raise HistoryDamageError("its checkpoint is unreadable")
        if head["revision"] != records[marked - 1]["revision"]:
            raise HistoryDamageError(f"revision {head['revision']} is unreadable")
        history = cls(path, salt, head, head_end, access)
        history.size = len(raw)
        if len(records) > marked:
            history.pending = (records.pop(), record_end)
        for record in records[marked:]:  # a later record was built on it, so it landed
            history.head, history.end = history._head_after(record), record_start
            history.is_unmarked = True
        history._contents = _Contents(records, checkpoint, stones, document)
        return history

    @cached_property
    def _contents(self) -> _Contents:
        whole = History.open(self.path, whole=True)
        if whole is None or whole.head != self.head:
            raise HistoryDamageError("it has changed since it was opened")
        return whole._contents

    def timeline(self) -> Timeline:
        records, checkpoint, stones, line = self._contents
        return Timeline(self.salt, records, checkpoint, stones, lambda: _value(line, "document"))

    def count_pending(self) -> None:
        """Take the pending record as landed. Nothing is written."""
        assert self.pending
        record, self.end = self.pending
        self._contents.records.append(record)
        self.head, self.pending, self.is_unmarked = self._head_after(record), None, True

    def append(self, record: Record) -> None:
        line = _line("commit", record)
        self.size = self.end + len(line)
        fs.write_at(self.path, self.end, line)
        self.pending = (record, self.size)

    def mark_done(self) -> None:
        assert self.pending
        record, self.end = self.pending
        if "_contents" in vars(self):
            self._contents.records.append(record)
        self.head, self.pending, self.is_unmarked = self._head_after(record), None, True
        self.settle()

    def settle(self) -> None:
        """Make the file end with the head: mark what landed, and withdraw what did not."""
        if self.is_unmarked or self.size != self.end:
            line = _line("head", self.head) if self.is_unmarked else b""
            fs.write_at(self.path, self.end, line)
            self.size = self.end = self.end + len(line)
            self.pending, self.is_unmarked = None, False

    @property
    def needs_compacting(self) -> bool:
        return self.head["uncompacted"] >= KEPT_REVISIONS

    def _head_after(self, record: Record) -> Head:
        erasing = self.head["erasing"] or record["command"] == "forget"
        return _head_of(record, self.head["uncompacted"] + 1, erasing)


def write(
    path: str,
    salt: Salt,
    records: list[Record],
    stones: list[Tombstone],
    document: Document,
    access: fs.Access,
) -> None:
    """Replace history with the newest of these records, and a checkpoint as of the last."""
    commits = [place for place, record in enumerate(records) if not record.get("note")]
    kept = {*commits[-KEPT_REVISIONS - 1 :], *range(len(records))[-KEPT_REVISIONS:]}
    lines = [
        orjson.dumps({"format": FORMAT, "salt": salt.value}) + b"\n",
        *(_line("commit", records[place]) for place in sorted(kept)),
        _line("tombstones", stones),
        _line("salt", salt.value),
        _line("document", document),
        _line("head", _head_of(records[-1], 0, False)),
    ]
    fs.rewrite(path, b"".join(lines), access)


def salvage(path: str) -> Remains | None:
    """The tombstones on the intact lines of a damaged history."""
    raw = b""
    with suppress(FileNotFoundError), open(path, "rb") as file:
        raw = file.read()
    salt, stones, revision = None, [], 0
    records: list[Record] = []
    with suppress(HistoryDamageError):
        salt = _salt_in(raw)
    for line in raw.split(b"\n"):
        kind = _kind(line)
        if kind == b"salt":
            salt = Salt(_value(line, "salt"))
        elif kind == b"tombstones":
            stones, records = _value(line, "tombstones"), []
        elif kind == b"commit":
            records.append(_value(line, "commit"))
            revision = records[-1]["revision"]
    return Remains(salt, stones_after(stones, records), revision) if salt else None


def _head_of(record: Record, uncompacted: int, erasing: bool) -> Head:
    return {
        "revision": record["revision"],
        "id": record["id"],
        "digest": record["digest"],
        "uncompacted": uncompacted,
        "erasing": erasing,
    }


def _salt_in(start: bytes) -> Salt:
    try:
        header = orjson.loads(start[:_EDGE].partition(b"\n")[0])
        if header["format"] > FORMAT:
            raise UnreadableError(
                f"its history is in format {header['format']}, from a newer memcli; "
                f"this one knows format {FORMAT}. Upgrade memcli."
            )
        if header["format"] == FORMAT and isinstance(header["salt"], str):
            return Salt(header["salt"])
    except (ValueError, TypeError, KeyError):
        pass
    raise HistoryDamageError("its first line is unreadable")


def _line(kind: str, value: Any) -> bytes:
    body = codec.dump_line({kind: value})[1:]
    return b'{"crc":"%08x",%b\n' % (crc32(body), body)


def _kind(line: bytes) -> bytes | None:
    """The name of a line's second key, or None if the line is not intact."""
    if line[:_BODY] != b'{"crc":"%08x",' % crc32(memoryview(line)[_BODY:]):
        return None
    return line[_BODY + 1 : line.find(b'"', _BODY + 1)]


def _value(line: bytes, kind: str) -> Any:
    return codec.parse_line(line)[kind]
