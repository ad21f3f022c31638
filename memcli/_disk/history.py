"""The history file: checksummed JSON Lines, as docs/files.md describes them.

Its last line alone says what the memory file should hold, so a plain read or write costs the
same however long history is.
"""

import os
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, TypedDict, cast
from zlib import crc32

import orjson

from memcli._disk import fs
from memcli._disk.layout import StartOverError
from memcli._model.history.digests import OLD, Salt
from memcli._model.history.timeline import (
    Record,
    Timeline,
    is_erasure,
    met_forgotten_text,
    stones_after,
)
from memcli._model.history.tombstones import Graveyard, Tombstone
from memcli._model.values import codec
from memcli._model.values.document import Document, Erased, is_erased
from memcli._model.values.errors import UnreadableError

FORMAT = 2
KEPT_REVISIONS = 1000

_BODY = len(b'{"crc":"00000000",')
_EDGE = 512  # more than a header or a head line takes


class HistoryDamageError(StartOverError):
    """History cannot be trusted. That never stops a read, and a write starts it anew."""


class Head(TypedDict):
    """The line that marks the commit before it as done."""

    revision: int
    id: str | None
    digest: str | None
    uncompacted: int  # commits since the checkpoint
    erasing: bool  # forgotten texts may still be in this file, or in the host's copies


class Remains(NamedTuple):
    """What a new history takes over from a damaged one."""

    salt: Salt
    stones: list[Tombstone]
    revision: int


class _Header(NamedTuple):
    """The first line. The checkpoint has a second copy."""

    format: int
    salt: Salt


class _Contents(NamedTuple):
    """Everything between the first line and the last."""

    records: list[Record]
    checkpoint: int  # how many of the records it includes
    stones: list[Tombstone]
    document: bytes  # the line, parsed only if the memory file is out of step


class History:
    """One memory's history file, as it was when it was opened."""

    def __init__(
        self, path: str, header: _Header, head: Head, end: int, status: os.stat_result
    ) -> None:
        self.path, self.head = path, head
        self.access, self.written = fs.Access.of(status), status.st_mtime
        self.format, self.salt = header
        self.end = end  # of the last line that counts
        self.size = end
        # A last record with no head after it, and where it ends. It may or may not have landed.
        self.pending: tuple[Record, int] | None = None
        self.is_unmarked = False

    @classmethod
    def open(cls, path: str, whole: bool) -> "History | None":
        """Without `whole`, the rest is read on demand, and may by then have moved on."""
        try:
            with open(path, "rb", buffering=0, opener=fs.opener) as file:
                status = os.fstat(file.fileno())
                header = _header_in(file.read(_EDGE))
                if not whole:
                    file.seek(max(0, status.st_size - _EDGE))
                    tail = file.read(min(_EDGE, status.st_size))
                    last = tail[:-1].rpartition(b"\n")[2]
                    if tail.endswith(b"\n") and _kind(last) == b"head":
                        return cls(path, header, _value(last, "head"), status.st_size, status)
                file.seek(0)
                return cls._parsed(path, header, file.readall(), status)
        except FileNotFoundError:
            return None

    @classmethod
    def _parsed(cls, path: str, header: _Header, raw: bytes, status: os.stat_result) -> "History":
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
                record = _record_in(line, header)
                if records and record["parent"] != records[-1]["revision"]:
                    raise HistoryDamageError(f"revision {record['parent']} is unreadable")
                records.append(record)
                record_start, record_end = end - len(line) - 1, end
            elif kind == b"head":
                head, marked, head_end = _value(line, "head"), len(records), end
            elif kind == b"tombstones":
                stones, checkpoint = _stones_in(line, header), len(records)
            elif kind == b"document":
                document = line
        if head is None or stones is None or document is None or not marked:
            raise HistoryDamageError("its checkpoint is unreadable")
        if head["revision"] != records[marked - 1]["revision"]:
            raise HistoryDamageError(f"revision {head['revision']} is unreadable")
        history = cls(path, header, head, head_end, status)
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
        line = _record_line(record)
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
        erasing = self.head["erasing"] or is_erasure(record) or met_forgotten_text(record)
        return _head_of(record, self.head["uncompacted"] + 1, erasing)


def newest(records: list[Record]) -> list[Record]:
    """Those that a compaction keeps. However many notes there are, they push out no commit."""
    commits = [number for number, record in enumerate(records) if not record.get("note")]
    kept = {*commits[-KEPT_REVISIONS - 1 :], *range(len(records))[-KEPT_REVISIONS:]}
    return [records[number] for number in sorted(kept)]


def write(
    path: str,
    records: list[Record],
    dead: Graveyard,
    document: Document,
    access: fs.Access,
    head: Head | None = None,
) -> None:
    """Replace history with these records, and a checkpoint as of the last."""
    header: dict[str, Any] = {"format": FORMAT, "salt": dead.salt.value}
    if any(key.startswith(OLD) for stone in dead.stones for key in stone.get("texts", ())):
        header["oldKeys"] = True
    lines = [
        orjson.dumps(header) + b"\n",
        *map(_record_line, records),
        _line("tombstones", dead.stones),
        _line("header", header),
        _line("document", document),
        _line("head", head or _head_of(records[-1], 0, False)),
    ]
    fs.rewrite(path, b"".join(lines), access)


def salvage(path: str) -> Remains | None:
    """The tombstones on the intact lines of a damaged history."""
    lines = []
    with suppress(FileNotFoundError), open(path, "rb", opener=fs.opener) as file:
        lines = file.read().split(b"\n")
    header = None
    with suppress(HistoryDamageError, IndexError):
        header = _header_in(lines[0])
    kinds = list(zip(map(_kind, lines), lines, strict=True))
    for kind, line in kinds:
        if kind == b"header":
            header = _header_in(orjson.dumps(_value(line, "header")))
        elif kind == b"salt":  # format 1's second copy
            header = _Header(1, Salt(_value(line, "salt"), has_old_keys=True))
    if header is None:
        return None
    stones: list[Tombstone] = []
    records: list[Record] = []
    revision = 0
    for kind, line in kinds:
        if kind == b"tombstones":
            stones, records = _stones_in(line, header), []
        elif kind == b"commit":
            records.append(_record_in(line, header))
            revision = records[-1]["revision"]
    return Remains(header.salt, stones_after(stones, records), revision)


def _record_line(record: Record) -> bytes:
    """JSON has no type for an erased version, so its step names the sides that are."""
    steps: list[Any] = record["delta"]["facts"]
    if any(is_erased(value) for step in steps for value in step.values()):
        marked = [(step, [side for side in step if is_erased(step[side])]) for step in steps]
        steps = [{**step, "erased": sides} if sides else step for step, sides in marked]
    return _line("commit", {**record, "delta": {**record["delta"], "facts": steps}})


def _record_in(line: bytes, header: _Header) -> Record:
    record = _value(line, "commit")
    if header.format == 1:
        from memcli._model.history.format_1 import upgraded_record

        return upgraded_record(record)
    for step in record["delta"]["facts"]:
        for side in step.pop("erased", ()):
            step[side] = Erased(step[side])
    return cast(Record, record)


def _stones_in(line: bytes, header: _Header) -> list[Tombstone]:
    stones: list[Tombstone] = _value(line, "tombstones")
    if header.format == 1:
        from memcli._model.history.format_1 import upgraded_stones

        return upgraded_stones(stones)
    return stones


def _head_of(record: Record, uncompacted: int, erasing: bool) -> Head:
    return {
        "revision": record["revision"],
        "id": record["id"],
        "digest": record["digest"],
        "uncompacted": uncompacted,
        "erasing": erasing,
    }


def _header_in(start: bytes) -> _Header:
    try:
        header = orjson.loads(start[:_EDGE].partition(b"\n")[0])
        if header["format"] > FORMAT:
            raise UnreadableError(
                f"its history is in format {header['format']}, from a newer memcli; "
                f"this one knows format {FORMAT}. Upgrade memcli."
            )
        if header["format"] >= 1 and isinstance(header["salt"], str):
            has_old_keys = header["format"] == 1 or "oldKeys" in header
            return _Header(header["format"], Salt(header["salt"], has_old_keys))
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
