"""Going through a home's memories, so that one that fails stops no other."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from copy import copy
from functools import partial
from importlib import import_module
from itertools import groupby
from typing import TYPE_CHECKING, Any, Self, TypeVar

from memcli._api import workers
from memcli._api.memory import Memory
from memcli._core.diagnostics import Command, about
from memcli._core.errors import InvalidError, MemcliError, Notice, UnsyncedError, Warn, bug
from memcli._core.times import Duration, Moment, Point, parse_point
from memcli._disk import fs, index_place, locate, moved_memories
from memcli._disk.detect import layout_at
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.locate import Located, StrPath
from memcli._disk.reach import Breadth, Reach, resolve
from memcli._disk.sidecar import Sidecar
from memcli._store.commit import after_commit
from memcli._store.results import Result
from memcli._store.store import DEFAULT_TIMEOUT, log_notice

if TYPE_CHECKING:
    from memcli._disk.folder.index import IndexRun

_SLOW_TO_IMPORT = ("filelock", "memcli._core.summaries.mending")  # which most writes need

T = TypeVar("T")
Results = Generator[tuple[str, T], None, None]
_Group = list[Located]
OnResult = Callable[[str, Result], None]


class Visit:
    """The results, warnings and errors of work on some memories, in a form that pickles."""

    def __init__(self) -> None:
        self.values: list[tuple[str, Any]] = []  # each path, with the result of the work on it
        self.notices: list[Notice] = []
        # Each error's class and attributes: one with its own constructor would not unpickle.
        self._failures: list[tuple[type[MemcliError], dict[str, Any]]] = []

    def fail(self, error: MemcliError) -> None:
        if isinstance(error, InvalidError) and error.path is None:
            raise error  # the arguments are wrong, so every memory would say the same
        self._failures.append((type(error), vars(error)))

    @contextmanager
    def attempt(self, path: str) -> Iterator[None]:
        """Even a file that trips a bug must not keep the work from the files after it."""
        try:
            with bug_as_error(path):
                yield
        except MemcliError as error:
            self.fail(error)

    def errors(self) -> Iterator[MemcliError]:
        for kind, attributes in self._failures:
            error = kind.__new__(kind, attributes["cause"])
            vars(error).update(attributes)
            yield error


class Visits:
    """The part of `Home` that finds its memories, and runs work on them."""

    def __init__(
        self,
        path: StrPath | None = None,
        *,
        user: str | None = None,
        agent: str | None = None,
        timeout: Duration = DEFAULT_TIMEOUT,
        actor: str | None = None,
        workers: int | None = None,
        on_warning: Warn | None = None,
        on_error: Callable[[MemcliError], None] | None = None,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> None:
        if workers is not None and (type(workers) is not int or workers < 1):
            raise InvalidError(f"workers is {workers!r}. Give a count, from 1 up.")
        self._timeout, self._actor, self._workers = timeout, actor, workers
        self._warn, self._on_error = on_warning or log_notice, on_error
        self._on_progress = on_progress or (lambda done, total: None)
        self.path = locate.find_home(path)
        self._reach = resolve(self.path, user, agent, Breadth.HOME, self._warn)

    @classmethod
    def _within(cls, reach: Reach, **options: Any) -> Self:
        home = cls(reach.home, **options)
        home._reach = reach
        return home

    def _count_users(self) -> int:
        places = self._reach.places(lambda error: None, or_history=True)
        return len({place.user for place in places if locate.has_memory(place.path, True)})

    def _refuse_if_moved(self) -> None:
        """Erasures and `trace` go on: the home still has threads, and maybe old memories."""
        moved_memories.refuse(self.path, self._reach.custom_agent)

    def _require_target(self, or_deleted: bool = False) -> None:
        try:
            self._reach.require(or_deleted)
        except OSError as trouble:
            raise fs.explain(trouble) from trouble

    def _check(self, work: Callable[[Memory], T], or_missing: bool = False) -> Results[T]:
        self._require_target(or_deleted=True)
        return self._each(
            self._memories(or_missing=or_missing), stopping_no_other(work), self._workers
        )

    def _places(self, or_history: bool = False) -> list[Located]:
        def fail(trouble: OSError) -> None:
            error = fs.explain(trouble)
            error.path = trouble.filename
            if self._on_error is None:
                raise error from trouble
            self._on_error(error)

        return self._reach.places(fail, or_history)

    def _memories(
        self, or_history: bool = False, or_missing: bool = False, or_accounts: bool = False
    ) -> list[Located]:
        """`or_missing` adds files that are gone but for their history; `or_history` agents too."""

        def is_wanted(path: str) -> bool:
            is_missing = or_missing and os.path.exists(Sidecar(path).history)
            return is_missing or locate.has_memory(path, or_history)

        self._refuse_if_moved()
        found = [place for place in self._places(or_history) if is_wanted(place.path)]
        if or_accounts:
            everyone = {*found, *self._reach.places_of_accounts()}
            found = sorted(everyone, key=lambda place: (place.user or "", place.agent or ""))
        if not found:
            self._warn_of_no_files()
        return found

    def _id_of(self, folder: str | None, known: KnownAccounts) -> str | None:
        """A first fact on the folder needs the user's id, which the folder's name may hide."""
        if self._reach.user or not (folder and locate.hides_its_id(folder)):
            return self._reach.user
        with suppress(MemcliError):
            ids = (accounts.users.get(folder) for accounts in known.in_each_database())
            return next(filter(None, ids), None)
        return None

    def _moment(self, when: Moment, name: str) -> Point:
        """One instant for all memories, however long they take."""
        point = parse_point(when, name, time.time())
        if point.revision is not None:
            raise InvalidError("a revision belongs to one memory. For all, give a time or an age.")
        return point

    @contextmanager
    def _errors_last(self) -> Iterator[Self]:
        """A home that, with no `on_error`, raises the files' errors only after this block."""
        errors: list[MemcliError] = []
        patient = copy(self)
        patient._on_error = self._on_error or errors.append
        try:
            yield patient
        except MemcliError as error:
            errors.append(error)
        _raise_first(errors)

    def _warn_of_no_files(self) -> None:
        is_narrowed = self._reach.user_as_named or self._reach.agent
        advice = "the user and the agent" if is_narrowed else "--home"
        self._warn(Notice("no_files", about(self.path, f"no memory files. Check {advice}.")))

    def _open(
        self, path: str, warn: Warn, rows: IndexRun | None = None, user: str | None = None
    ) -> Memory:
        timeout, actor, user = self._timeout, self._actor, user or self._reach.user
        memory = Memory(path, timeout=timeout, actor=actor, on_warning=warn, user=user)
        memory._store.layout = partial(layout_at, path, user, rows)
        memory._store.reach = self._reach
        return memory

    def _index_run(self, postpones_for: int = 0) -> IndexRun | None:
        """`postpones_for` is the number of memories, if their rows need not follow at once."""
        from memcli._disk.folder.index import IndexRun

        path = index_place.index_in(self.path)
        return IndexRun(path, postpones_for >= workers.FEW) if os.path.exists(path) else None

    def _writers(self) -> int:
        return self._workers or workers.for_writing()

    def _each(self, places: _Group, work: Callable[[Memory], T], most: int | None) -> Results[T]:
        def on_memory(place: Located, visit: Visit) -> T:
            return work(self._open(place.path, visit.notices.append))

        return self._visit(places, on_memory, most)

    def _visit(
        self, places: list[Located], work: Callable[[Located, Visit], T], most_workers: int | None
    ) -> Results[T]:
        def on_one(group: list[Located], visit: Visit) -> None:
            try:
                visit.values.append((group[0].path, work(group[0], visit)))
            except MemcliError as error:
                visit.fail(error)

        return self._visit_groups([[place] for place in places], on_one, most_workers)

    def _visit_users(
        self,
        places: list[Located],
        write: Callable[[_Group, Visit], None],
        run: IndexRun | None,
        is_dry: bool,
    ) -> Results[Any]:
        """One process writes all of a user's memories, in their order."""
        users = [list(own) for _, own in groupby(places, lambda place: place.user)]
        known = KnownAccounts(self.path)
        last_ones = {own[0] for own in workers.last_of_each_batch(users)}
        if len(users) >= workers.FEW:
            for module in _SLOW_TO_IMPORT:  # once, and not in each worker
                import_module(module)

        def write_and_catch_up(own: _Group, visit: Visit) -> None:
            write(own, visit)
            if run and run.follows_an_interruption and not is_dry:
                with suppress(MemcliError, OSError):  # the write has reported a damaged memory
                    layout = layout_at(own[0].path, self._id_of(own[0].user, known), run)
                    for agent in layout.of_each_agent().values():
                        agent.match_index_later()
            if run and own[0] in last_ones:
                self._catch_up(run, visit.notices.append)

        try:
            yield from self._visit_groups(users, write_and_catch_up, self._writers())
        finally:
            if run:  # for a batch that this process has not finished
                self._catch_up(run, self._warn)
        if run and not is_dry:
            run.finish(has_matched_all=self._reach.every_user and self._reach.agent is None)

    def _catch_up(self, run: IndexRun, warn: Warn) -> None:
        sync = Command("sync", options=["--all-files"], home=self.path)
        guarded = partial(after_commit, lambda notice: warn(notice.about(self.path)), fix=sync)
        if run.postponed:
            with guarded(), run.catching_up() as calls:
                for catch_up in calls:
                    with guarded():
                        catch_up()

    def _visit_groups(
        self, groups: list[_Group], work: Callable[[_Group, Visit], None], most_workers: int | None
    ) -> Results[Any]:
        def visited(group: list[Located]) -> Visit:
            visit = Visit()
            work(group, visit)
            return visit

        errors: list[MemcliError] = []
        done, total = 0, sum(map(len, groups))
        self._on_progress(done, total)
        with closing(workers.mapped(visited, groups, most_workers)) as visits:
            for group, visit in zip(groups, visits, strict=True):
                for notice in visit.notices:
                    self._warn(notice)
                for error in visit.errors():
                    (self._on_error or errors.append)(error)
                for _ in group:
                    done += 1
                    self._on_progress(done, total)
                yield from visit.values
        _raise_first(errors)


def _raise_first(errors: list[MemcliError]) -> None:
    # An UnsyncedError says that the change is made, so it must not stand for one that was not.
    errors = sorted(errors, key=lambda error: isinstance(error, UnsyncedError))
    if errors:
        for other in errors[1:]:
            errors[0].add_note(f"Also: {other}")
        raise errors[0]


def collected(results: Results[T], on_result: Callable[[str, T], None] | None) -> dict[str, T]:
    kept: dict[str, T] = {}
    with closing(results):  # if `on_result` raises, the workers stop writing at once
        for path, result in results:
            (on_result or kept.__setitem__)(path, result)
    return kept


@contextmanager
def bug_as_error(path: str) -> Iterator[None]:
    try:
        yield
    except (MemcliError, TypeError):  # the second is the caller's wrong argument
        raise
    except OSError as trouble:
        error = fs.explain(trouble)
        error.path = path
        raise error from trouble
    except Exception as other:
        raise bug(other, path) from other


def stopping_no_other(work: Callable[[Memory], T]) -> Callable[[Memory], T]:
    def guarded(memory: Memory) -> T:
        with bug_as_error(memory.path):
            return work(memory)

    return guarded
