"""Reading deer-flow's SQLite databases: users, conversations, and the whole search index."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from memcli._core.errors import UnreadableError
from memcli._core.facts import RawFact
from memcli._disk import fs
from memcli._disk.locate import user_folder

T = TypeVar("T")


ConversationValue = tuple[str, str | None, bytes]  # its thread, its time, and its bytes


class IndexRow(NamedTuple):
    """One fact in the search index. `user` is the raw id."""

    user: str | None
    agent: str | None
    fact: RawFact


def emails(path: str) -> list[tuple[str, str]]:
    """Each user's id and email address. No other column of `users` is read."""
    with _reading(path) as database:
        if "users" not in _columns(database):
            return []
        rows = database.execute("SELECT id, email FROM users WHERE email IS NOT NULL")
        return [(str(user), str(email)) for user, email in rows]


def agents(path: str) -> list[tuple[str, str]]:
    """The user's id and the name of each agent, where deer-flow is set to keep them here."""
    with _reading(path) as database:
        if not {"user_id", "name"} <= set(_columns(database).get("agents", ())):
            return []
        rows = database.execute("SELECT user_id, name FROM agents WHERE user_id != ''")
        return [(str(user), str(name)) for user, name in rows]


def conversation_values(
    path: str, is_wanted: Callable[[str, str | None], bool]
) -> Iterator[ConversationValue]:
    """The values in every table that has a `thread_id`, for the wanted threads.

    `is_wanted` gets a thread and its owner, if known. It is asked anew for each row.
    """
    with _reading(path) as database:
        tables = {name: own for name, own in _columns(database).items() if "thread_id" in own}
        tables.pop("users", None)
        owners = _owners(database)
        database.create_function("is_wanted", 1, lambda t: is_wanted(str(t), owners.get(str(t))))
        for table, columns in sorted(tables.items(), key=lambda it: "created_at" not in it[1]):
            time = "created_at" if "created_at" in columns else "NULL"
            values = ", ".join(f"CAST({_quoted(name)} AS BLOB)" for name in columns)
            query = f"SELECT thread_id, {time}, {values} FROM {_quoted(table)}"
            for thread, when, *row in database.execute(f"{query} WHERE is_wanted(thread_id)"):
                for name, raw in zip(columns, row, strict=True):
                    if raw and not name.endswith(("_id", "_at")):
                        yield str(thread), when and str(when), raw


def thread_owners(path: str) -> dict[str, str]:
    """By thread, the id of its user, if that is known."""
    with _reading(path) as database:
        return _owners(database)


def _owners(database: sqlite3.Connection) -> dict[str, str]:
    tables, owners = _columns(database), dict[str, str]()
    # Deleting a thread in deer-flow leaves its `runs`, which still name the owner.
    for table in ("runs", "threads_meta"):
        if {"thread_id", "user_id"}.issubset(tables.get(table, ())):
            query = f"SELECT thread_id, user_id FROM {table} WHERE user_id IS NOT NULL"
            owners.update((str(thread), str(user)) for thread, user in database.execute(query))
    return owners


def index_rows(
    path: str, is_wanted: Callable[[str | None, str | None], bool]
) -> Iterator[IndexRow]:
    """The index's rows. `is_wanted` gets the folder of each one's user, and its agent."""
    with _reading(path) as database:
        if "memory_fts_content" not in _columns(database):
            return
        query = "SELECT scope_user, scope_agent, raw_content, fact_json FROM memory_fts"
        for scope_user, scope_agent, text, stored in database.execute(query):
            user, agent = _decoded(scope_user, str), _decoded(scope_agent, str)
            if is_wanted(user_folder(user) if user else None, agent):
                yield IndexRow(user, agent, (_decoded(stored, dict) or {}) | {"content": text})


def indexed_users(path: str) -> list[str]:
    with _reading(path) as database:
        if "memory_fts_content" not in _columns(database):
            return []
        rows = database.execute("SELECT DISTINCT scope_user FROM memory_fts")
        return list(filter(None, (_decoded(user, str) for (user,) in rows)))


def indexed_texts(path: str, user: str | None, agent: str) -> list[str]:
    """The index's texts for one agent. SQLite picks them, which is quicker than `index_rows`."""
    with _reading(path) as database:
        if "memory_fts_content" not in _columns(database):
            return []
        query = "SELECT raw_content FROM memory_fts WHERE scope_user = ? AND scope_agent = ?"
        scope = [json.dumps(name, ensure_ascii=False) for name in (user, agent)]
        return [str(text) for (text,) in database.execute(query, scope)]


def index_contents(path: str) -> tuple[bytes, bytes]:
    """The bytes of the index's live rows, and all its bytes, with those of deleted rows."""
    with _reading(path) as database:
        tables = ("sqlite_master", *{"memory_fts_content"}.intersection(_columns(database)))
        rows = (row for table in tables for row in database.execute(f"SELECT * FROM {table}"))
        live = "\n".join(str(cell) for row in rows for cell in row).encode()
        # Not by `open`: closing the file would drop the locks of a host in this process.
        whole = database.serialize() if live else b""
    log = fs.read(f"{path}-wal")
    return live, whole + (log.raw if log else b"")


def _decoded(text: object, kind: type[T]) -> T | None:
    try:
        value = json.loads(str(text))
        return value if isinstance(value, kind) else None
    except ValueError:
        return None


@contextmanager
def _reading(path: str) -> Iterator[sqlite3.Connection]:
    real = os.path.realpath(path)
    # With no log beside it, nobody has it open, and a plain read would create a log.
    is_in_use = any(os.path.exists(real + log) for log in ("-wal", "-journal"))
    address = f"{Path(real).as_uri()}?mode=ro{'' if is_in_use else '&immutable=1'}"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=2)) as database:
            database.text_factory = lambda raw: raw.decode(errors="replace")
            yield database
    except sqlite3.Error as error:
        raise UnreadableError(f"this database cannot be read ({error}).", path) from None


def _columns(database: sqlite3.Connection) -> dict[str, list[str]]:
    tables: dict[str, list[str]] = {}
    for table, column in database.execute(
        "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c"
        " WHERE t.type = 'table' AND t.rootpage > 0"
    ):
        tables.setdefault(table, []).append(column)
    return tables


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))
