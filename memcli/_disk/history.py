"""The history file: checksummed JSON Lines, as docs/formats.md describes them.

Its last line alone says what the memory should hold, so a plain read or write costs the same
however long history is.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from io import BytesIO
from math import inf
from typing import Any, BinaryIO, NamedTuple, NotRequired, TypedDict, cast

import orjson

from memcli._core import codec
from memcli._core.document import DEFAULT_AGENT
from memcli._core.errors import UnreadableError
from memcli._core.facts import RawFact
from memcli._core.history.digests import Salts
from memcli._core.history.ledger import Ledger, as_others_see
from memcli._core.history.record import Record
from memcli._core.history.standing import standing
from memcli._core.history.tombstone import Tombstone
from memcli._disk import fs, stored_records, stored_tombstones, upgrade
from memcli._disk.history_lines import (
    agent_named_in,
    chain_link_of,
    kind_of,
    line_for,
    outline_of,
    part_in,
    record_in_line,
    tombstones_in,
    value_of,
)
from memcli._disk.layout import StartOverError

FORMAT = 4
KEPT_REVISIONS, KEPT_BYTES = 1000, 64 << 20
_LARGE = 4 << 20  # below this, parsing all of it costs less than perhaps parsing it twice
_LONGEST_HEADER, _USUAL_HEAD = 1 << 20, 4096

_RecordIn = Callable[[bytes, int], Record]  # from a line, and the format


class HistoryDamageError(StartOverError):
    """History is damaged, or has changed since it was opened.

    The caller reads again. Damage that is still there stops no read, and a write starts anew.
    """


class FolderHead(TypedDict):
    """What the last commit to deer-flow 2.1's folder left in the manifest."""

    counter: int
    summaries: str | None  # their digest
    # The agents that a restore has put back, and that have yet to take that in: to which revision.
    behind: dict[str, int]


class Head(TypedDict):
    """The line that marks the commit before it as done."""

    revision: int
    id: str | None
    digests: dict[str, str | None]  # by agent
    uncompacted: int  # commits since the checkpoint
    compactedBytes: NotRequired[int]  # the size of the file up to the checkpoint's head
    erasing: bool  # forgotten texts may still be in this file, or in the host's copies
    folder: NotRequired[FolderHead]


class Remains(NamedTuple):
    """What a new history takes over from a damaged one."""

    salts: Salts
    tombstones: list[Tombstone]
    revision: int


class _Header(NamedTuple):
    """The first line. The checkpoint has a second copy."""

    format: int
    salts: Salts
    agents: list[str]  # those that have a line in the checkpoint


class KnownLines:
    """The records of the history that was read last, for a process that reads it again and again.

    Most of its lines are the same each time. Whoever gets a record must not change it.
    """

    def __init__(self) -> None:
        self.records: dict[bytes, Record] = {}


class KnownTombstones:
    """The tombstones as of one head, so that later ones take only the lines that came after it.

    They have digests and no text, so keeping them keeps nothing that is forgotten.
    """

    def __init__(self) -> None:
        self._last: tuple[int, int, bytes, list[Tombstone]] | None = None

    def standing_in(self, history: "HistoryFile") -> list[Tombstone]:
        if history.is_outdated or history.lacks_its_head or "ledger" in vars(history):
            return history.ledger.standing_tombstones()
        found = self._brought_up_to(history)
        if found is None:
            found = history.ledger_from(inf).standing_tombstones()
        self._last = history.inode, history.end, line_for("head", history.head), found
        return found

    def _brought_up_to(self, history: "HistoryFile") -> list[Tombstone] | None:
        """None unless the file has only grown, by whole commits."""
        if self._last is None:
            return None
        inode, end, head, tombstones = self._last
        if inode != history.inode or end > history.end:
            return None
        with open(history.path, "rb", opener=fs.opener) as file:
            file.seek(end - len(head))
            lines = file.read(history.end - end + len(head)).splitlines(keepends=True)
        if lines[:1] != [head] or lines[-1] != line_for("head", history.head):
            return None
        commits = [line[:-1] for line in lines[1::2]]
        if any(kind_of(line) != b"commit" for line in commits):
            return None
        if any(kind_of(line[:-1]) != b"head" for line in lines[::2]):
            return None
        return standing(tombstones, [record_in_line(line, FORMAT) for line in commits])


class HistoryFile:
    """One history file, as it was when it was opened."""

    def __init__(self, path: str, form: int, salts: Salts, head: Head) -> None:
        self.path, self.format, self.salts, self.head = path, form, salts, head
        self.access: fs.Access | None = None
        self.written, self.inode = 0.0, 0
        self.end = self.size = 0  # of the last line that counts, and of the file
        # A last record with no head after it, and where it ends. It may or may not have landed.
        self.pending: tuple[Record, int] | None = None
        self.lacks_its_head = False
        self._known: KnownLines | None = None

    @classmethod
    def open(
        cls,
        path: str,
        whole: bool,
        known: KnownLines | None = None,
        record_in: _RecordIn | None = None,
    ) -> "HistoryFile | None":
        """Open it. Without `whole`, all but the head is read on demand, and may have moved on."""
        try:
            with open(path, "rb", opener=fs.opener) as file:
                status = os.fstat(file.fileno())
                header = _header_in(file.readline(_LONGEST_HEADER))
                if not whole and kind_of(last := _last_line(file, status.st_size)) == b"head":
                    history = cls(path, header.format, header.salts, _head_in(last))
                    history.end = history.size = status.st_size
                else:
                    file.seek(0)
                    history = cls._parsed(path, header, file, known, record_in or record_in_line)
        except FileNotFoundError:
            return None
        history.access, history.written = fs.Access.of(status), status.st_mtime
        history.inode, history._known = status.st_ino, known
        return history

    @classmethod
    def _parsed(
        cls,
        path: str,
        header: _Header,
        file: Iterable[bytes],
        known: KnownLines | None,
        record_in: _RecordIn,
    ) -> "HistoryFile":
        records: list[Record] = []
        lines: dict[bytes, bytes] = {}  # the last of each kind
        parts, earlier, by_line = {}, known.records if known else {}, {}
        checkpoint = marked = end = head_end = record_end = record_start = 0
        # Other lines are passed over: a power cut can tear one that was never synced. If one that
        # mattered is among them, the chain of revisions shows it.
        for line in file:
            end += len(line)
            if not line.endswith(b"\n"):
                break
            line = line[:-1]
            lines[kind := b"commit" if earlier and line in earlier else kind_of(line)] = line
            if kind == b"commit":
                record = (earlier and earlier.get(line)) or record_in(line, header.format)
                if known:
                    by_line[line] = record
                if records and record.parent != records[-1].revision:
                    raise HistoryDamageError(f"revision {record.parent} is unreadable")
                records.append(record)
                record_start, record_end = end - len(line) - 1, end
            elif kind == b"head":
                marked, head_end = len(records), end
            elif kind == b"tombstones":
                checkpoint = len(records)
            elif kind == b"agent":
                parts[agent_named_in(line)] = cache(partial(part_in, line, FORMAT))
        if known:
            known.records = by_line
        is_whole = lines.keys() >= {b"head", b"tombstones", b"document"}
        if not (is_whole and marked and parts.keys() >= set(header.agents)):
            raise HistoryDamageError("its checkpoint is unreadable")
        history = cls(path, header.format, header.salts, _head_in(lines[b"head"]))
        if history.head["revision"] != records[marked - 1].revision:
            raise HistoryDamageError(f"revision {history.head['revision']} is unreadable")
        history.end, history.size = head_end, end
        if len(records) > marked:
            history.pending = (records.pop(), record_end)
        for record in records[marked:]:  # a later record was built on it, so it landed
            history.head, history.end = head_after(history.head, record), record_start
            history.lacks_its_head = True
        tombstones = tombstones_in(lines[b"tombstones"], header.format)
        load_document = partial(value_of, lines[b"document"])
        history.ledger = Ledger(header.salts, records, checkpoint, tombstones, load_document, parts)
        return history

    @cached_property
    def ledger(self) -> Ledger:
        return self._ledger_of(HistoryFile.open(self.path, True, self._known))

    def ledger_from(self, revision: float) -> Ledger:
        """The ledger, in which the records before this revision may lack their facts.

        Those are nearly all of a large history, and neither the holds nor the dates need them.
        """
        if "ledger" in vars(self) or not self.is_large:
            return self.ledger
        return self._ledger_of(
            HistoryFile.open(self.path, True, None, partial(outline_of, revision))
        )

    def _ledger_of(self, whole: "HistoryFile | None") -> Ledger:
        if whole is None or whole.head != self.head:
            raise HistoryDamageError("it has changed since it was opened")
        return whole.ledger

    def newest_not_by_a_model(self) -> Iterator[Record]:
        """The other commits, newest first. The model's are most of history, and are not parsed."""
        file = fs.read(self.path)
        for line in reversed(file.raw.split(b"\n") if file else []):
            is_by_model = line.startswith(b'"writer":"model"', line.find(b'"writer":"'))
            if not is_by_model and kind_of(line) == b"commit":
                record = record_in_line(line, self.format)
                # A commit may have begun since the head was read.
                if record.revision <= self.head["revision"]:
                    yield record

    def may_owe_an_erasure(self) -> list[Record]:
        """The recent records, if an erasure is owed for one of them."""
        return self.ledger.records[-self.head["uncompacted"] :] if self.head["erasing"] else []

    def count_pending(self) -> None:
        """Take the pending record as landed. Nothing is written."""
        assert self.pending
        record, self.end = self.pending
        if "ledger" in vars(self):
            self.ledger.records.append(record)
        self.head, self.pending, self.lacks_its_head = head_after(self.head, record), None, True

    def append(self, record: Record) -> None:
        line = line_for("commit", stored_records.as_json(record))
        self.size = self.end + len(line)
        fs.write_at(self.path, self.end, line)
        self.pending = (record, self.size)

    def confirm(self) -> None:
        self.count_pending()
        self.settle()

    def settle(self) -> None:
        """Make the file end with the head: mark what landed, and withdraw what did not."""
        if self.lacks_its_head or self.size != self.end:
            line = line_for("head", self.head) if self.lacks_its_head else b""
            fs.write_at(self.path, self.end, line)
            self.size = self.end = self.end + len(line)
            self.pending, self.lacks_its_head = None, False

    @property
    def is_outdated(self) -> bool:
        """Whether it is stored in an older format, which the next write replaces."""
        return self.format < FORMAT

    @property
    def is_large(self) -> bool:
        return self.size > _LARGE

    @property
    def is_overlong(self) -> bool:
        # After a large commit it stays large, and must not be rewritten for each small one.
        has_grown = self.size - self.head.get("compactedBytes", 0) > KEPT_BYTES // 4
        return has_grown and self.size > KEPT_BYTES

    @property
    def needs_compacting(self) -> bool:
        return self.head["uncompacted"] >= KEPT_REVISIONS or self.is_overlong

    def within_bounds(self, ledger: Ledger) -> Ledger:
        """Its next `ledger`, without the oldest records. The newest always stays, to be undone."""
        count = size = 0
        for record in reversed(ledger.records if self.size > KEPT_BYTES else ()):
            count += not record.only_skips
            size += len(codec.dump_line(stored_records.as_json(record)))
            if size > KEPT_BYTES and 0 < count < KEPT_REVISIONS:
                return ledger.with_newest(count)
        return ledger.with_newest(KEPT_REVISIONS)


def head_after(head: Head | None, record: Record) -> Head:
    agent, digests = record.agent, dict(head["digests"] if head else {})
    # A `sync` under a mistyped name may take in the summaries. That makes no agent of the name.
    if agent in digests or record.delta["facts"] or not record.is_outside:
        digests[agent] = record.digests.after
    new: Head = {
        "revision": record.revision,
        "id": record.id,
        "digests": digests,
        "uncompacted": head["uncompacted"] + 1 if head else 0,
        "erasing": bool(head and head["erasing"]) or record.owes_an_erasure,
    }
    if head and "compactedBytes" in head:
        new["compactedBytes"] = head["compactedBytes"]
    folder = head.get("folder") if head else None
    if record.digests.shared and not record.only_skips:
        summaries, put_back = record.digests.shared
        behind = dict(folder["behind"] if folder else {})
        behind.pop(agent, None)
        behind |= put_back
        new["folder"] = FolderHead(counter=record.revision, summaries=summaries, behind=behind)
    elif folder and record.is_shared:
        new["folder"] = folder
    return new


def write(path: str, ledger: Ledger, head: Head, access: fs.Access) -> None:
    """Replace history with a ledger whose checkpoint is at its last record."""
    salts, parts = ledger.salts, {name: load() for name, load in ledger.load_parts.items()}
    header: dict[str, Any] = {"format": FORMAT, "salt": salts.main}
    has_old = any(map(upgrade.has_old_keys, ledger.tombstones))
    optional = {"oldKeys": has_old, "joinedSalts": salts.joined, "agents": list(parts)}
    header |= {key: value for key, value in optional.items() if value}
    lines = [
        orjson.dumps(header) + b"\n",
        *(line_for("commit", stored_records.as_json(record)) for record in ledger.records),
        line_for("tombstones", list(map(stored_tombstones.as_json, ledger.tombstones))),
        line_for("header", header),
        line_for("document", ledger.load_document()),
        *(
            line_for(
                "agent",
                {
                    "name": name,
                    "facts": facts,
                    "records": list(map(stored_records.as_json, records)),
                },
            )
            for name, (facts, records) in parts.items()
        ),
    ]
    last: dict[str, Any] = {**head, "uncompacted": 0, "erasing": False}
    last.pop("compactedBytes", None)
    if (size := sum(map(len, lines))) > KEPT_BYTES // 4:
        last["compactedBytes"] = size
    lines.append(line_for("head", last))
    fs.rewrite(path, b"".join(lines), access)


def is_sound(raw: bytes) -> bool:
    """Whether these are the bytes of a history that opens whole."""
    try:
        HistoryFile._parsed(
            "", _header_in(raw[: raw.find(b"\n") + 1]), BytesIO(raw), None, chain_link_of
        )
    except (HistoryDamageError, UnreadableError):
        return False
    return True


def salvage(path: str) -> Remains | None:
    """The tombstones on the intact lines of a damaged history."""
    lines = []
    with suppress(FileNotFoundError), open(path, "rb", opener=fs.opener) as file:
        lines = file.read().split(b"\n")
    header = None
    with suppress(HistoryDamageError, IndexError):
        header = _header_in(lines[0])
    kinds = list(zip(map(kind_of, lines), lines, strict=True))
    for kind, line in kinds:
        if kind in (b"header", upgrade.SALT_LINE):
            header = _header_in(orjson.dumps(upgrade.copy_of_header(kind, value_of(line))))
    if header is None:
        return None
    tombstones: list[Tombstone] = []
    records: list[Record] = []
    revision = 0
    for kind, line in kinds:
        if kind == b"tombstones":
            tombstones, records = tombstones_in(line, header.format), []
        elif kind == b"commit":
            records.append(record_in_line(line, header.format))
            revision = records[-1].revision
    return Remains(header.salts, standing(tombstones, records), revision)


def agents_in(path: str) -> list[str]:
    """The agents other than the default one that a history knows. None, if it cannot be read."""
    with suppress(HistoryDamageError, UnreadableError, OSError):
        if history := HistoryFile.open(path, whole=False):
            pending = [history.pending[0].agent] if history.pending else []
            return sorted({*history.head["digests"], *pending} - {DEFAULT_AGENT})
    return []


def facts_with_embeddings(path: str) -> Iterator[RawFact]:
    """The versions in which format 3 has stored one. Every other reader gets them without it."""
    with suppress(FileNotFoundError), open(path, "rb", opener=fs.opener) as file:
        for line in file:
            if upgrade.SIGN_OF_EMBEDDINGS in line and kind_of(line.removesuffix(b"\n")):
                _, (kind, value) = codec.parse_line(line).items()
                yield from upgrade.facts_with_embeddings(kind, value)


def lines_about(path: str, agent: str) -> Iterator[bytes]:
    """For a search of its bytes: the file, less the facts that are plainly another agent's."""
    others = {DEFAULT_AGENT, *agents_in(path)} - {agent}
    with open(path, "rb", opener=fs.opener) as file:
        form = FORMAT
        with suppress(HistoryDamageError, UnreadableError):
            form = _header_in(file.readline(_LONGEST_HEADER)).format
        file.seek(0)
        for line in file:
            kind = kind_of(line.removesuffix(b"\n")) if others else b""
            if kind == b"commit" and value_of(line).get("agent", DEFAULT_AGENT) in others:
                seen = as_others_see(record_in_line(line, form))
                yield codec.dump_line(stored_records.as_json(seen))
            elif kind == b"document" and DEFAULT_AGENT in others:
                yield codec.dump_line({**value_of(line), "facts": []})
            elif kind != b"agent" or agent_named_in(line) not in others:
                yield line


def _head_in(line: bytes) -> Head:
    return cast(Head, upgrade.head(value_of(line)))


def _header_in(line: bytes) -> _Header:
    try:
        header = orjson.loads(line)
        if header["format"] > FORMAT:
            raise UnreadableError(
                f"its history is in format {header['format']}, from a newer memcli; "
                f"this one knows format {FORMAT}. Upgrade memcli."
            )
        if header["format"] >= 1 and isinstance(header["salt"], str):
            has_old_keys = "oldKeys" in upgrade.header(header)
            salts = Salts(header["salt"], has_old_keys, dict(header.get("joinedSalts", {})))
            return _Header(header["format"], salts, list(header.get("agents", ())))
    except (ValueError, TypeError, KeyError):
        pass
    raise HistoryDamageError("its first line is unreadable")


def _last_line(file: BinaryIO, size: int) -> bytes:
    """The file's last line. Empty if that is torn, or far longer than a head."""
    for length in (_USUAL_HEAD, _LONGEST_HEADER):
        file.seek(max(0, size - length))
        tail = file.read(min(length, size))
        _, line_end, last = tail[:-1].rpartition(b"\n")
        if line_end:
            return last if tail.endswith(b"\n") else b""
    return b""
