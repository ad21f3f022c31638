"""Finding one agent's rows in deer-flow's search index, which has no key for that."""

import sqlite3
from collections import defaultdict

Scope = tuple[str, str]
Row = tuple[int, str, str]  # its number, the text, and the fact as JSON
_SELECT = "SELECT rowid, raw_content, fact_json, scope_user, scope_agent FROM memory_fts WHERE"


def scanned_rows(database: sqlite3.Connection, scope: Scope) -> list[Row]:
    rows = database.execute(f"{_SELECT} scope_user = ? AND scope_agent = ?", scope)
    return [row[:3] for row in rows]


class RowFinder:
    """Remembers where each agent's rows were at one scan, to spare a scan for every agent.

    A new row is numbered one above the highest. So while the row that was highest is still there,
    later rows come after it. Once it is gone, numbers may be used again, and it takes a new scan.
    """

    def __init__(self) -> None:
        self._numbers: dict[Scope, list[int]] = {}
        self._top: tuple[int, str] | None = None

    def rows(self, database: sqlite3.Connection, scope: Scope) -> list[Row]:
        if self._top is None or self._top != _identity(database, self._top[0]):
            self._scan(database)
        numbers = self._numbers.get(scope, ())
        found = [row for n in numbers for row in database.execute(f"{_SELECT} rowid = ?", [n])]
        if any(row[3:] != scope for row in found):  # the host has rebuilt the index
            self._top = None
            return scanned_rows(database, scope)
        new = list(database.execute(f"{_SELECT} rowid > ?", [self._top[0] if self._top else 0]))
        for number, _, _, user, agent in new:
            self._numbers[user, agent].append(number)
        if new:
            self._top = _identity(database, max(row[0] for row in new))
        return [row[:3] for row in (*found, *new) if row[3:] == scope]

    def _scan(self, database: sqlite3.Connection) -> None:
        self._numbers, number = defaultdict(list), 0
        query = "SELECT rowid, scope_user, scope_agent FROM memory_fts ORDER BY rowid"
        for number, user, agent in database.execute(query):
            self._numbers[user, agent].append(number)
        self._top = _identity(database, number)


def _identity(database: sqlite3.Connection, number: int) -> tuple[int, str] | None:
    row = database.execute("SELECT doc_id FROM memory_fts WHERE rowid = ?", [number]).fetchone()
    return (number, row[0]) if row else None
