"""deer-flow's search index. Its search never checks a hit against the files.

The host keeps the database open, so it is changed in place, and never made anew.
"""

import json
import os
import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson

from memcli._disk import fs
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.fields import to_fact, to_stored
from memcli._model.values import codec
from memcli._model.values.document import UNKNOWN_CONFIDENCE, RawFact

_PATIENCE = 5.0
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
_HAN_RUN = re.compile("[\u4e00-\u9fd5]{2,}")
_LONGEST_WORD = 4
_COLUMNS = (
    "doc_id, content, raw_content, category, scope_user, scope_agent, created_at, confidence, "
    "source, fact_json"
)
# Each index as its last purge left it. One serves all users, and a forget may visit thousands.
_purged: dict[str, object] = {}


class _NoIndexError(Exception):
    """There is none that the host could search."""


class _DamagedIndexError(_NoIndexError):
    """The host makes a new one when it starts."""


class Index:
    """One agent's rows. Whatever else goes wrong in SQLite is an `OSError`."""

    def __init__(self, bucket: Bucket, user: str | None) -> None:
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
            for row, found in self._rows(database):
                if wanted.get(found["id"]) == found:
                    del wanted[found["id"]]
                else:
                    wrong.append(row)
            _delete(database, wrong)
            database.executemany(
                f"INSERT INTO memory_fts({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                map(self._row_for, wanted.values()),
            )

    def purge(self) -> list[str]:
        """Wipe the deleted words that linger in segments, free pages and the log.

        A damaged index cannot be cleaned, and serves nobody: it is removed, and returned.
        """
        try:
            with self._opened() as database:
                if _purged.get(self.path) != self._version(database):
                    database.execute("INSERT INTO memory_fts(memory_fts) VALUES ('optimize')")
                    database.execute("VACUUM")
                if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    raise sqlite3.OperationalError("a reader keeps its log from being emptied")
                _purged[self.path] = self._version(database)
        except _DamagedIndexError:
            for ending in ("-wal", "-shm", ""):
                fs.remove(self.path + ending)
            return [self.path]
        except _NoIndexError:
            pass
        return []

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        with self._opened() as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        if not os.path.exists(self.path):
            raise _NoIndexError
        address = f"{Path(self.path).as_uri()}?mode=rw"
        try:
            with closing(
                sqlite3.connect(address, _PATIENCE, isolation_level=None, uri=True)
            ) as database:
                database.execute("PRAGMA secure_delete = ON")
                if not database.execute("PRAGMA table_info(memory_fts)").fetchall():
                    raise _NoIndexError
                yield database
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
                raise _DamagedIndexError from error
            raise OSError(f"the search index {self.path}: {error}") from error

    def _version(self, database: sqlite3.Connection) -> object:
        """FTS5 keeps its totals in row 1, and its segments and a count of its writes in row 10."""
        records = database.execute("SELECT block FROM memory_fts_data WHERE id IN (1, 10)")
        return records.fetchall(), fs.signature(self.path)

    def _rows(self, database: sqlite3.Connection) -> list[tuple[int, RawFact]]:
        rows = database.execute(
            "SELECT rowid, raw_content, fact_json FROM memory_fts "
            "WHERE scope_user = ? AND scope_agent = ?",
            self._keys,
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
