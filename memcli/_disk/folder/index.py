"""deer-flow's search index. Its search never checks a hit against the files.

The host keeps the database open, so it is changed in place, and never made anew.
"""

import json
import os
import re
import sqlite3
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from memcli._core import codec
from memcli._core.diagnostics import about
from memcli._core.document import DEFAULT_AGENT
from memcli._core.errors import Notice, UnreadableError, Warn
from memcli._core.facts import UNKNOWN_CONFIDENCE, RawFact
from memcli._core.host_facts import to_fact, to_stored
from memcli._disk import databases, fs, index_place, locate
from memcli._disk.folder.bucket import PURGE_FLAG, ROWS_FLAG, Bucket, purge_flags
from memcli._disk.folder.index_rows import RowFinder, Scope, scanned_rows
from memcli._disk.reach import Reach

_PATIENCE = 5.0
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
_HAN_RUN = re.compile("[\u4e00-\u9fd5]{2,}")
_LONGEST_WORD, _FEW = 4, 10
_COLUMNS = (
    "doc_id, content, raw_content, category, scope_user, scope_agent, created_at, confidence, "
    "source, fact_json"
)


class _NoIndexError(Exception):
    """There is none that the host could search."""


class _DamagedIndexError(_NoIndexError):
    """The host makes a new one when it starts."""


class Postponed(NamedTuple):
    """What one agent's rows have missed."""

    replaced: set[str]  # the ids of the facts that were changed or deleted
    catch_up: Callable[[], None]


class IndexRun:
    """What the writes to many memories share of their index, also in forked workers.

    If it `may_postpone`, a commit with no host running leaves its rows to `catching_up`. Opening
    and closing the index takes a quarter of a commit's time, and a host rebuilds it as it starts.
    """

    def __init__(self, path: str, may_postpone: bool) -> None:
        import tempfile

        self.path, self.may_postpone = path, may_postpone
        self._flag = os.path.join(os.path.dirname(path), ROWS_FLAG)
        self.follows_an_interruption = os.path.exists(self._flag)
        self.finder, self.keeps_a_log = RowFinder(), cache(_keeps_a_log)
        self.postponed: dict[Scope, Postponed] = {}
        self.database: sqlite3.Connection | None = None  # while it catches up
        self._lock = tempfile.TemporaryFile() if sys.platform == "linux" else None  # noqa: SIM115

    def before_a_commit(self) -> None:
        """Workers are killed at an interruption, so the next run has to learn of that from disk."""
        if self.may_postpone:
            _raise_flag(self.path, ROWS_FLAG)

    def finish(self, has_matched_all: bool) -> None:
        if has_matched_all or not self.follows_an_interruption:
            with suppress(OSError):  # the writes are made, and a flag that stays only costs time
                fs.remove(self._flag)

    @contextmanager
    def catching_up(self) -> Iterator[list[Callable[[], None]]]:
        """Open the index once, for the calls that this gives. Closing it syncs them all."""
        calls = [postponed.catch_up for postponed in self.postponed.values()]
        try:
            with ExitStack() as stack:
                with suppress(_NoIndexError):
                    stack.enter_context(self.turn())
                    self.database = stack.enter_context(_opened(self.path))
                    self.database.execute("PRAGMA synchronous = NORMAL")
                yield calls if self.database else []
        finally:
            self.database, self.postponed = None, {}

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Only one worker has the index open at a time, or another would take it for a host."""
        if self._lock is None:
            yield
            return
        import fcntl

        fcntl.lockf(self._lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.lockf(self._lock, fcntl.LOCK_UN)


class Index:
    """One agent's rows. Whatever else goes wrong in SQLite is an `OSError`."""

    def __init__(self, bucket: Bucket, user: str | None, run: IndexRun | None = None) -> None:
        self._run, self._find_rows = run, run.finder.rows if run else scanned_rows
        self.path, self._scope = bucket.index_file, {"userId": user, "agentName": bucket.agent}
        self._keys = _compact(user), _compact(bucket.agent)

    def turn(self) -> AbstractContextManager[None]:
        return self._run.turn() if self._run else nullcontext()

    def keeps_a_log(self) -> bool:
        """Whether there is an index, and it has a write-ahead log for as long as it is open."""
        return (self._run.keeps_a_log if self._run else _keeps_a_log)(self.path)

    def remove(self, ids: Collection[str]) -> None:
        if ids:
            with suppress(_NoIndexError), self._changing() as database:
                rows = self._find_rows(database, self._keys)
                # Most commits replace a fact or two, and parsing every row is slow.
                rows = [r for r in rows if len(ids) > _FEW or any(i in str(r[2]) for i in ids)]
                _delete(
                    database, [n for n, text, fact in rows if _fact_in(text, fact)["id"] in ids]
                )

    @property
    def may_postpone(self) -> bool:
        return self._run is not None and self._run.may_postpone

    def before_a_commit(self) -> None:
        if self._run:
            self._run.before_a_commit()

    def postpone(self, replaced: set[str], catch_up: Callable[[], None]) -> None:
        assert self._run
        postponed = self._run.postponed.setdefault(self._keys, Postponed(set(), catch_up))
        postponed.replaced.update(replaced)

    def match(self, facts: list[RawFact]) -> None:
        """Make the rows say what `facts` say. A right row stays, as the host segmented it."""
        if self._run and (postponed := self._run.postponed.pop(self._keys, None)):
            self.remove(postponed.replaced)
        with suppress(_NoIndexError), self._changing() as database:
            wanted, wrong = {fact["id"]: fact for fact in facts}, []
            texts = {fact["content"] for fact in facts}
            for row, found in self._rows(database):
                if wanted.get(found["id"]) == found:
                    del wanted[found["id"]]
                else:
                    wrong.append(row)
                    if found["content"] not in texts:  # as in an index from before a `forget`
                        flag_purge_owed(self.path)
            _delete(database, wrong)
            database.executemany(
                f"INSERT INTO memory_fts({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                map(self._row_for, wanted.values()),
            )

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        with ExitStack() as stack:
            database = self._run.database if self._run else None
            if database is None:
                stack.enter_context(self.turn())
                database = stack.enter_context(_opened(self.path))
            with _as_os_errors(self.path), database:
                database.execute("BEGIN IMMEDIATE")
                yield database

    def _rows(self, database: sqlite3.Connection) -> list[tuple[int, RawFact]]:
        rows = self._find_rows(database, self._keys)
        return [(row, _fact_in(text, payload)) for row, text, payload in rows]

    def _row_for(self, fact: RawFact) -> tuple[Any, ...]:
        stored = {**to_stored(fact), "scope": self._scope}
        return (
            _compact([*self._keys, fact["id"]]),
            _searchable(fact["content"]),
            fact["content"],
            stored.get("category") or "context",
            *self._keys,
            stored.get("createdAt"),
            stored.get("confidence") or UNKNOWN_CONFIDENCE,
            codec.dump_line(stored.get("source")).decode(),
            codec.dump_line(stored).decode(),
        )


def purge(path: str) -> list[str]:
    """Wipe the deleted words that linger in segments, free pages and the log.

    A damaged index cannot be cleaned, and serves nobody: it is removed, and returned.
    """
    # Each flag gets a new name first, so that whoever deletes rows meanwhile leaves another.
    folder = os.path.dirname(path)
    flags = purge_flags(folder)
    taken = [os.path.join(folder, f"{PURGE_FLAG}-{os.urandom(8).hex()}") for _ in flags]
    for old, new in zip(flags, taken, strict=True):
        with suppress(FileNotFoundError):
            fs.replace(old, new)
    removed = []
    try:
        with _opened(path) as database:
            database.execute("INSERT INTO memory_fts(memory_fts) VALUES ('optimize')")
            database.execute("VACUUM")
            _empty_log(database)
    except _DamagedIndexError:
        for ending in ("-wal", "-shm", ""):
            fs.remove(path + ending)
        removed.append(path)
    except _NoIndexError:
        pass
    for flag in taken:
        fs.remove(flag)
    return removed


def _keeps_a_log(path: str) -> bool:
    with suppress(_NoIndexError), _opened(path) as database:
        return bool(database.execute("PRAGMA journal_mode").fetchone() == ("wal",))
    return False


def flag_purge_owed(path: str) -> None:
    _raise_flag(path, PURGE_FLAG)


def _raise_flag(path: str, name: str) -> None:
    """Leave a file beside the index, for whoever writes next if this process is killed."""
    folder = os.path.dirname(path)
    flag = os.path.join(folder, name)
    if not os.path.exists(flag) and (index := fs.status(path)):
        with suppress(FileExistsError):
            fs.create(flag, b"", fs.Access.of(index))
        fs.sync_folder(folder)


def _empty_log(database: sqlite3.Connection) -> None:
    """SQLite waits for readers and writers here, but not for another checkpoint."""
    deadline = time.monotonic() + _PATIENCE
    while database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() >= deadline:
            raise sqlite3.OperationalError("a reader keeps its log from being emptied")
        time.sleep(0.01)


@contextmanager
def _opened(path: str) -> Iterator[sqlite3.Connection]:
    if not os.path.exists(path):
        raise _NoIndexError
    uri = f"{Path(path).absolute().as_uri()}?mode=rw"
    with _as_os_errors(path):
        connection = sqlite3.connect(uri, timeout=_PATIENCE, isolation_level=None, uri=True)
        with closing(connection) as database:
            database.execute("PRAGMA secure_delete = ON")
            if not database.execute("PRAGMA table_info(memory_fts)").fetchall():
                raise _NoIndexError
            yield database


@contextmanager
def _as_os_errors(path: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
            raise _DamagedIndexError from error
        raise OSError(f"the search index {path}: {error}") from error


def _delete(database: sqlite3.Connection, rows: list[int]) -> None:
    database.executemany("DELETE FROM memory_fts WHERE rowid = ?", zip(rows))


def _fact_in(text: str, payload: str) -> RawFact:
    try:
        return to_fact(orjson.loads(payload))
    except (ValueError, TypeError, KeyError, AttributeError):
        return {"id": "", "content": text}


def _searchable(text: str) -> str:
    """A host with jieba looks for Chinese word by word, so add whatever may be a word."""
    words = dict.fromkeys(
        run[start : start + length]
        for run in _HAN_RUN.findall(text)
        for length in range(1, _LONGEST_WORD + 1)
        for start in range(len(run) - length + 1)
    )
    return " ".join([text, *words])


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


@contextmanager
def erased_at_the_end(reach: Reach, warn: Warn) -> Iterator[None]:
    """For a `forget` on many memories: wipe the index once, since that rewrites all of it."""
    path = index_place.index_in(reach.home)
    try:
        with _warning_of_trouble(path, warn), suppress(UnreadableError):  # the purge removes it
            for own in (reach, *reach.of_former_ids(lambda notice: None)):
                _drop_rows_without_memory(own)
        yield
    finally:
        with _warning_of_trouble(path, warn):
            purge(path)


@contextmanager
def _warning_of_trouble(index: str, warn: Warn) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"deleted words may linger in it ({error}). Run this `forget` again."
        warn(Notice("erasing_unfinished", about(index, message)))


def _drop_rows_without_memory(reach: Reach) -> None:
    """Delete the rows of deleted agents and users, which the host leaves."""
    home = reach.home
    rows = databases.index_rows(index_place.index_in(home), reach.includes)
    for user, agent in {(row.user, row.agent) for row in rows}:
        root = os.path.join(home, "users", locate.user_folder(user)) if user else home
        bucket = Bucket(os.path.join(root, locate.FILE_NAME), agent or DEFAULT_AGENT)
        if not locate.has_memory(bucket.address):
            Index(bucket, user).match([])
