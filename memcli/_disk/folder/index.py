"""deer-flow's search index. Its search never checks a hit against the files.

The host keeps the database open, so it is changed in place, and never made anew.
"""

import json
import os
import re
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson

from memcli._core import codec
from memcli._core.document import UNKNOWN_CONFIDENCE, RawFact
from memcli._core.host_facts import to_fact, to_stored
from memcli._disk import fs
from memcli._disk.folder.bucket import PURGE_NOTE, Bucket, purge_notes
from memcli._disk.folder.row_finder import RowFinder, scanned_rows

_PATIENCE = 5.0
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
_HAN_RUN = re.compile("[\u4e00-\u9fd5]{2,}")
_LONGEST_WORD = 4
_COLUMNS = (
    "doc_id, content, raw_content, category, scope_user, scope_agent, created_at, confidence, "
    "source, fact_json"
)


class _NoIndexError(Exception):
    """There is none that the host could search."""


class _DamagedIndexError(_NoIndexError):
    """The host makes a new one when it starts."""


class Index:
    """One agent's rows. Whatever else goes wrong in SQLite is an `OSError`."""

    def __init__(
        self, bucket: Bucket, user: str | None, row_finder: RowFinder | None = None
    ) -> None:
        """Work on many memories shares one `survey`."""
        self._row_finder = row_finder
        self.path, self._scope = bucket.index_file, {"userId": user, "agentName": bucket.agent}
        self._keys = _compact(user), _compact(bucket.agent)

    def remove(self, ids: Collection[str]) -> None:
        if ids:
            with suppress(_NoIndexError), self._changing() as database:
                _delete(database, [row for row, fact in self._rows(database) if fact["id"] in ids])

    def match(self, facts: list[RawFact]) -> None:
        """Make the rows say what `facts` say. A right row stays, as the host segmented it."""
        with suppress(_NoIndexError), self._changing() as database:
            wanted, wrong = {fact["id"]: fact for fact in facts}, []
            texts = {fact["content"] for fact in facts}
            for row, found in self._rows(database):
                if wanted.get(found["id"]) == found:
                    del wanted[found["id"]]
                else:
                    wrong.append(row)
                    if found["content"] not in texts:  # as in an index from before a `forget`
                        note_purge_owed(self.path)
            _delete(database, wrong)
            database.executemany(
                f"INSERT INTO memory_fts({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                map(self._row_for, wanted.values()),
            )

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        with _opened(self.path) as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    def _rows(self, database: sqlite3.Connection) -> list[tuple[int, RawFact]]:
        row_finder = self._row_finder
        rows = (
            row_finder.rows(database, self._keys)
            if row_finder
            else scanned_rows(database, self._keys)
        )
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
    # Each note gets a new name first, so that whoever deletes rows meanwhile leaves another.
    notes = purge_notes(folder := os.path.dirname(path))
    taken = [os.path.join(folder, f"{PURGE_NOTE}-{os.urandom(8).hex()}") for _ in notes]
    for old, new in zip(notes, taken, strict=True):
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
    for note in taken:
        fs.remove(note)
    return removed


def note_purge_owed(path: str) -> None:
    """Leave word beside the index, for whoever writes next if this process is killed."""
    note = os.path.join(folder := os.path.dirname(path), PURGE_NOTE)
    if (index := fs.status(path)) and not os.path.exists(note):
        with suppress(FileExistsError):
            fs.create(note, b"", fs.Access.of(index))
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
    try:
        connection = sqlite3.connect(uri, timeout=_PATIENCE, isolation_level=None, uri=True)
        with closing(connection) as database:
            database.execute("PRAGMA secure_delete = ON")
            if not database.execute("PRAGMA table_info(memory_fts)").fetchall():
                raise _NoIndexError
            yield database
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
