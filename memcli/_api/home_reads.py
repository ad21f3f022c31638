"""The half of `Home` that changes no memory."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import cache
from typing import Any, TypedDict, TypeVar, Unpack

from memcli._api import arguments
from memcli._api.arguments import checked_limit
from memcli._api.memory import Memory
from memcli._api.visits import (
    Results,
    Visit,
    Visits,
    bug_as_error,
)
from memcli._audit import Finding
from memcli._backup import Backup
from memcli._core import codec
from memcli._core.document import unknown_parts
from memcli._core.errors import InvalidError
from memcli._core.reports import LogEntry, LogFilter
from memcli._core.selectors import Selectors
from memcli._core.summaries.sections import summaries_of
from memcli._core.times import Duration, Moment, parse_duration, parse_time
from memcli._disk import locate, moved_memories
from memcli._disk.accounts import emails_by_folder
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.locate import Located, StrPath
from memcli._repair import Problem
from memcli._store.results import Fact
from memcli._trace import Trace

T = TypeVar("T")
# Highest first.
_ORDERS: dict[str, Callable[[Any], float]] = {
    "facts": lambda file: file["facts"] or 0,
    "tokens": lambda file: file["tokens"] or 0,
    "updated": lambda file: parse_time(file["lastUpdated"]) or 0,
}


class FileInfo(TypedDict):
    """One memory under a home. `revision` and `facts` are None if it cannot be read."""

    path: str
    user: str | None
    agent: str | None
    email: str | None
    revision: int | None
    facts: int | None
    maxFacts: int | None  # at which deer-flow evicts
    tokens: int | None  # in the prompt, as `preview` counts them
    lastUpdated: str | None


class HomeReads(Visits):
    """An iterator does its work as it is read."""

    def each(self, work: Callable[[Memory], T]) -> Iterator[tuple[str, T]]:
        """Each path, with what `work` returns for its memory. It starts when it is iterated.

        `work` may run in another process: its result must pickle, and it can change no variable.
        """
        return self._each(self._memories(), work, self._workers)

    def files(self, *, sort: str | None = None) -> list[FileInfo]:
        """Whose memories there are, and how large. `sort` is facts, tokens or updated."""
        from memcli._preview.service import size_of

        if sort is not None and sort not in _ORDERS:
            raise InvalidError(f"files cannot be sorted by {sort!r}. Use {', '.join(_ORDERS)}.")
        places, emails = self._memories(), emails_by_folder(KnownAccounts(self.path), self._warn)
        sizes = dict(self._each(places, lambda memory: size_of(memory._store), self._workers))
        found: list[FileInfo] = []
        for path, user, agent in places:
            whose = {"path": path, "user": user, "agent": agent, "email": emails.get(user or "")}
            unknown: Any = dict.fromkeys(FileInfo.__annotations__)
            found.append(unknown | whose | sizes.get(path, {}))
        return sorted(found, key=_ORDERS[sort], reverse=True) if sort else found

    def facts(
        self, *, sort: str | None = None, limit: int | None = None, **selectors: Unpack[Selectors]
    ) -> Iterator[tuple[str, list[Fact]]]:
        """`Memory.facts`, for each memory."""
        return self.each(lambda memory: memory.facts(sort=sort, limit=limit, **selectors))

    def search(
        self, query: str, *, limit: int | None = None, **selectors: Unpack[Selectors]
    ) -> Iterator[tuple[str, list[Fact]]]:
        """`Memory.search`, for each memory."""
        return self.each(lambda memory: memory.search(query, limit=limit, **selectors))

    def export(
        self, *, at: Moment | None = None, **selectors: Unpack[Selectors]
    ) -> Iterator[dict[str, Any]]:
        """`Memory.export`, for each memory: its `user`, `agent`, `facts` and `summaries`."""
        if at is not None:
            self._moment(at, "at")  # refuses a revision
        self._require_target()
        places, known = {place.path: place for place in self._memories()}, KnownAccounts(self.path)

        def export(memory: Memory) -> dict[str, Any]:
            place, document = places[memory.path], codec.parse(memory.export(at=at, **selectors))
            return {
                "user": self._id_of(place.user, known) or place.user,
                "agent": place.agent,
                "file": place.path,
                "facts": document["facts"],
                "summaries": {name: it for name, it in summaries_of(document).items() if it},
                "other": unknown_parts(document),
            }

        return (entry for _, entry in self._each([*places.values()], export, self._workers))

    def doctor(self, *, max_facts: int | None = None) -> Iterator[tuple[str, list[Problem]]]:
        """`Memory.doctor`, for each memory."""
        accounts_of = cache(KnownAccounts)
        return self._check(lambda memory: memory._doctor(max_facts, accounts_of), or_missing=True)

    def audit(
        self, *, only: Iterable[str] = (), ignore: Iterable[str] = (), history: bool = True
    ) -> Iterator[tuple[str, list[Finding]]]:
        """`Memory.audit`, for each memory."""
        # An iterator would be used up by the first memory.
        only, ignore = (it if isinstance(it, str) else list(it) for it in (only, ignore))
        return self._check(lambda memory: memory.audit(only=only, ignore=ignore, history=history))

    def log(
        self, *, since: Moment | None = None, actor: str | None = None, limit: int | None = None
    ) -> Iterator[LogEntry]:
        """`Memory.log`, as one timeline, newest first. Each entry has its `file`."""
        point = None if since is None else self._moment(since, "since")
        # A change to the summaries is told once: for the agent through which it was made.
        wanted = LogFilter(None, point, actor, checked_limit(limit), self._reach.agent is None)
        self._require_target(or_deleted=True)
        places = self._memories(or_history=True)

        def entries() -> Iterator[LogEntry]:
            with self._errors_last() as home:
                logs = home._each(places, lambda memory: memory._log(wanted, True), self._workers)
                yield from _newest_first(logs, limit)

        return entries()

    def trace(
        self, text: str | None = None, *, word: str | None = None, everything: bool = False
    ) -> Iterator[Trace]:
        """`Memory.trace`, in every memory, the files beside them, and conversations."""
        from memcli._trace import service

        needle = service.needle_from(text, word, everything)
        self._require_target(or_deleted=True)
        # Even a folder with no memory may have copies of one.
        places = self._places(or_history=True)
        if not any(locate.has_memory(place.path, or_history=True) for place in places):
            self._warn_of_no_files()

        def find(place: Located, visit: Visit) -> list[Trace]:
            tracer = service.Tracer(needle, visit.notices.append)
            store = self._open(place.path, visit.notices.append)._store
            return tracer.memory(store, self._reach.agent is not None, visit.fail)

        def everywhere() -> Iterator[Trace]:
            with self._errors_last() as home:
                for _, found in home._visit(places, find, self._workers):
                    yield from found
                tracer = service.Tracer(needle, self._warn)
                yield from tracer.rest_of_home(self._reach)

        return everywhere()

    def backup(self, archive: StrPath, *, timeout: Duration | None = None) -> Backup:
        """Write the memories, histories and holds to the tar file `archive`, user by user."""
        from memcli._backup import identities, saving

        if self._reach.agent is not None:
            raise InvalidError("a user's agents are backed up together. Leave out the agent.")
        if moved_memories.has_moved_only_the_default_agents(self.path):
            self._warn(*moved_memories.out_of_reach(self.path, None))
        else:
            self._refuse_if_moved()
        self._require_target()
        wait = parse_duration(self._timeout if timeout is None else timeout, "the timeout")
        with bug_as_error(self.path):
            folders = self._reach.user_folders()
        users = {folder: saving.UserFiles.in_home(self.path, folder) for folder in folders}
        places = [Located(user.path, folder, None) for folder, user in users.items()]

        def packing(add: saving.Add) -> Generator[Any, None, None]:
            def pack(place: Located, visit: Visit) -> Any:
                return add(saving.pack(users[place.user], wait, visit.notices.append))

            with closing(home._visit(places, pack, self._workers)) as parts:
                yield from (part for _, part in parts)

        who = identities.IdentitiesInHome(KnownAccounts(self.path), self._warn)
        with self._errors_last() as home:
            saved = saving.save(arguments.absolute(archive), [*users.values()], packing, who)
        return saved  # noqa: RET504 - the block may end by raising


def _newest_first(logs: Results[list[LogEntry]], limit: int | None) -> Iterator[LogEntry]:
    """SQLite sorts what does not fit in memory, in a file that has no name."""
    import sqlite3

    def rows() -> Iterator[tuple[float | None, bytes]]:
        for path, entries in logs:
            for entry in entries:
                yield parse_time(entry["time"]), codec.dump_line({"file": path, **entry})

    with closing(sqlite3.connect("")) as database, closing(logs):
        database.execute("CREATE TABLE log (time, entry)")
        database.executemany("INSERT INTO log VALUES (?, ?)", rows())
        query = "SELECT entry FROM log ORDER BY time DESC, rowid LIMIT ?"
        for (raw,) in database.execute(query, [-1 if limit is None else limit]):
            yield codec.parse_line(raw)
