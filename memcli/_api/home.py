"""`Home`, the public class for all the memories under one deer-flow data folder."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import groupby
from typing import Any, TypedDict, TypeVar, Unpack

from memcli._api import arguments, workers
from memcli._api.memory import Facts, Memory
from memcli._audit import Finding
from memcli._core.errors import InvalidError, MemcliError, Notice, Warn, bug
from memcli._core.selectors import Selectors
from memcli._core.times import Duration
from memcli._disk import fs, index_place, locate
from memcli._disk.detect import layout_at
from memcli._disk.locate import Located, StrPath
from memcli._disk.targets import Target, emails_by_folder, id_named
from memcli._repair import Problem
from memcli._store.request import Tidying, WriteOptions
from memcli._store.results import Fact, Result
from memcli._store.store import DEFAULT_TIMEOUT, Store, log_notice
from memcli._trace import Trace

T = TypeVar("T")
_Results = Generator[tuple[str, T], None, None]
_Group = list[Located]
OnResult = Callable[[str, Result], None]


class FileInfo(TypedDict):
    """One memory under a home. `revision` and `facts` are None if it cannot be read."""

    path: str
    user: str | None
    agent: str | None
    email: str | None
    revision: int | None
    facts: int | None


class _Visit:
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
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except MemcliError as error:
            self.fail(error)

    def errors(self) -> Iterator[MemcliError]:
        for kind, attributes in self._failures:
            vars(error := kind.__new__(kind, attributes["cause"])).update(attributes)
            yield error


class Home:
    """Every memory under deer-flow's data folder at `path`, or those of a `user` or an `agent`.

    Work is spread over at most `workers` processes, and comes back in order. `on_progress` gets how
    many memories are done, and their total. One that fails stops no other: its error goes to
    `on_error`, or else is raised after the last. `timeout`, `actor` and `on_warning` are as for
    `Memory`, and so are the methods' arguments. Results that go to `on_result` are not kept.

        Home("backend/.deer-flow", user="ann@example.com").forget(word="Exampleton")
    """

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
        self.path = locate.find_home(path)
        self._timeout, self._actor, self._workers = timeout, actor, workers
        self._warn, self._on_error = on_warning or log_notice, on_error
        self._on_progress = on_progress or (lambda done, total: None)
        self._user = None if user is None else id_named(self.path, user, self._warn)
        self._agent, self._target = agent, Target(self.path, self._user, agent)
        self._whose = Located(self.path, self._user and locate.user_folder(self._user), agent)

    def __repr__(self) -> str:
        return f"Home({self.path!r})"

    def each(self, work: Callable[[Memory], T]) -> Iterator[tuple[str, T]]:
        """Each path, with what `work` returns for its memory. It starts when it is iterated.

        `work` may run in another process: its result must pickle, and it can change no variable.
        """
        return self._each(self._memories(), work, self._workers)

    def files(self) -> list[FileInfo]:
        """Whose memories there are, and how large."""

        def size(memory: Memory) -> tuple[int, int]:
            status = memory.status()
            return status["revision"], status["facts"]

        places, emails = self._memories(), emails_by_folder(self.path, self._warn)
        sizes = dict(self._each(places, size, self._workers))
        found: list[FileInfo] = []
        for path, user, agent in places:
            revision, facts = sizes.get(path, (None, None))
            email = emails.get(user or "")
            whose: Any = {"path": path, "user": user, "agent": agent, "email": email}
            found.append(whose | {"revision": revision, "facts": facts})
        return found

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

    def doctor(self, *, max_facts: int | None = None) -> Iterator[tuple[str, list[Problem]]]:
        """`Memory.doctor`, for each memory."""
        return self._check(lambda memory: memory.doctor(max_facts=max_facts))

    def audit(
        self, *, only: Iterable[str] = (), ignore: Iterable[str] = ()
    ) -> Iterator[tuple[str, list[Finding]]]:
        """`Memory.audit`, for each memory."""
        # An iterator would be used up by the first memory.
        only, ignore = (it if isinstance(it, str) else list(it) for it in (only, ignore))
        return self._check(lambda memory: memory.audit(only=only, ignore=ignore))

    def trace(self, text: str | None = None, *, word: str | None = None) -> Iterator[Trace]:
        """`Memory.trace`, in every memory, the files beside them, and conversations."""
        from memcli._trace import service

        needle = service.needle_from(text, word)
        self._require_target()
        # Even a folder with no memory may have copies of one.
        places = self._places(or_history=True)
        if not any(locate.has_memory(place.path, or_history=True) for place in places):
            self._warn_of_no_files()

        def find(place: Located, visit: _Visit) -> list[Trace]:
            tracer = service.Tracer(needle, visit.notices.append)
            if place is self._whose:  # the last turn
                return tracer.databases(self.path, place)
            store = Store(place.path, on_warning=visit.notices.append, user=self._user)
            return tracer.memory(store, self._agent is not None, visit.fail)

        visits = self._visit([*places, self._whose], find, self._workers)
        return (trace for _, found in visits for trace in found)

    def sync(
        self,
        *,
        accept: bool = False,
        on_result: OnResult | None = None,
        **options: Unpack[WriteOptions],
    ) -> dict[str, Result]:
        """`Memory.sync`, on each memory."""
        if options.get("if_match") is not None:
            raise InvalidError("an etag belongs to one memory, so it cannot go with all files.")
        work = _stopping_no_other(lambda memory: memory.sync(accept=accept, **options))
        return _collected(self._each(self._memories(), work, self._writers()), on_result)

    def forget(
        self,
        *,
        everything: bool = False,
        only: Mapping[str, Facts] | None = None,
        on_result: OnResult | None = None,
        dry_run: bool = False,
        timeout: Duration | None = None,
        **selectors: Unpack[Selectors],
    ) -> dict[str, Result]:
        """`Memory.forget` on each memory, with `only` by path. `dry_run` shows what would go."""
        from memcli._api import forgetting
        from memcli._disk.folder.index import RowFinder, erased_at_the_end

        targets, _ = arguments.targets_from((), selectors, None, False, None, everything)
        options = {"dry_run": dry_run, "timeout": timeout}

        self._require_target()
        places, has_index = self._memories(or_history=True), self._has_index()
        # Wiping the index rewrites all of it, and so does erasing from a user's history.
        tidying = Tidying.ALL_BUT_THE_INDEX if has_index else Tidying.USUAL
        row_finder = RowFinder() if has_index else None

        def forget_for_user(own: list[Located], visit: _Visit) -> None:
            made, owing = [], []
            for path, _, _ in own:
                store = self._open(path, visit.notices.append)._store
                store.layout = partial(layout_at, path, self._user, row_finder)
                shown = None if only is None else arguments.shown_from(only.get(path, ()))
                forget = forgetting.Forget(targets._replace(shown=shown), everything, options)
                with visit.attempt(), _bug_as_error(path), store.explain_errors():
                    is_shared = len(own) > 1 and store.layout().agent is not None
                    outcome = forget.commit(store, Tidying.NONE if is_shared else tidying)
                    made.append((store, forget, outcome))
                    owing += [store] if is_shared and not dry_run else []
            for store in owing[-1:]:
                forgetting.finish_erasing(store, tidying, options)
            for store, forget, outcome in made:
                result = forget.check(store, outcome, with_other_agents=self._agent is not None)
                visit.values.append((store.path, result))

        with ExitStack() as batch:
            if has_index and not dry_run:
                batch.enter_context(erased_at_the_end(self.path, self._whose, self._warn))
            users = [list(own) for _, own in groupby(places, lambda place: place.user)]
            visits = self._visit_groups(users, forget_for_user, self._writers())
            results = _collected(visits, on_result)
        forgetting.warn_of_unreached_index(self.path, self._warn)
        if not dry_run and (forgotten := forgetting.Forgotten.by(targets, [])):
            everywhere = locate.places(self.path, self._user, self._agent, lambda error: None)
            bare = sorted(place.path for place in set(everywhere).difference(places))
            forgetting.check_rest_of_home(self.path, bare, forgotten, self._warn)
        return results

    def watch(
        self, stop: threading.Event, on_ready: Callable[[], None] = lambda: None
    ) -> Iterator[tuple[str, Result | MemcliError]]:
        """`Memory.watch`, on each memory. New ones are found too."""
        from memcli._api.watch import Watcher

        watcher = Watcher(
            lambda: [place.path for place in self._places()],
            lambda path, timeout: self._open(path, self._warn).sync(timeout=timeout),
        )
        return watcher.events(stop, on_ready)

    def _count_users(self) -> int:
        places = locate.places(self.path, self._user, self._agent, lambda error: None, True)
        return len({place.user for place in places if locate.has_memory(place.path, True)})

    def _require_target(self) -> None:
        try:
            self._target.require()
        except OSError as trouble:
            raise fs.explain(trouble) from trouble

    def _check(self, work: Callable[[Memory], T]) -> _Results[T]:
        self._require_target()
        return self._each(self._memories(), _stopping_no_other(work), self._workers)

    def _places(self, or_history: bool = False) -> list[Located]:
        def fail(trouble: OSError) -> None:
            error = fs.explain(trouble)
            error.path = trouble.filename
            if self._on_error is None:
                raise error from trouble
            self._on_error(error)

        return locate.places(self.path, self._user, self._agent, fail, or_history)

    def _memories(self, or_history: bool = False) -> list[Located]:
        places = self._places(or_history)
        if not (found := [p for p in places if locate.has_memory(p.path, or_history)]):
            self._warn_of_no_files()
        return found

    def _warn_of_no_files(self) -> None:
        advice = "the user and the agent" if self._user or self._agent else "--home"
        self._warn(Notice("no_files", f"{self.path}: no memory files. Check {advice}."))

    def _open(self, path: str, warn: Warn) -> Memory:
        timeout, actor = self._timeout, self._actor
        return Memory(path, timeout=timeout, actor=actor, on_warning=warn, user=self._user)

    def _has_index(self) -> bool:
        return os.path.exists(index_place.index_in(self.path))

    def _writers(self) -> int | None:
        """The index takes one writer at a time, so more workers would only keep each other out."""
        return 1 if self._has_index() else self._workers

    def _each(self, places: _Group, work: Callable[[Memory], T], most: int | None) -> _Results[T]:
        def on_memory(place: Located, visit: _Visit) -> T:
            return work(self._open(place.path, visit.notices.append))

        return self._visit(places, on_memory, most)

    def _visit(
        self, places: list[Located], work: Callable[[Located, _Visit], T], most_workers: int | None
    ) -> _Results[T]:
        def on_one(group: list[Located], visit: _Visit) -> None:
            with visit.attempt():
                visit.values.append((group[0].path, work(group[0], visit)))

        return self._visit_groups([[place] for place in places], on_one, most_workers)

    def _visit_groups(
        self, groups: list[_Group], work: Callable[[_Group, _Visit], None], most_workers: int | None
    ) -> _Results[Any]:
        def visited(group: list[Located]) -> _Visit:
            work(group, visit := _Visit())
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
                    self._on_progress(done := done + 1, total)
                yield from visit.values
        if errors:
            for other in errors[1:]:
                errors[0].add_note(f"Also: {other}")
            raise errors[0]


def _collected(results: _Results[Result], on_result: OnResult | None) -> dict[str, Result]:
    kept: dict[str, Result] = {}
    with closing(results):  # if `on_result` raises, the workers stop writing at once
        for path, result in results:
            (on_result or kept.__setitem__)(path, result)
    return kept


@contextmanager
def _bug_as_error(path: str) -> Iterator[None]:
    """Even a file that trips a bug must not keep the work from the files after it."""
    try:
        yield
    except (MemcliError, TypeError):  # the second is the caller's wrong argument
        raise
    except Exception as error:
        raise bug(error, path) from error


def _stopping_no_other(work: Callable[[Memory], T]) -> Callable[[Memory], T]:
    def guarded(memory: Memory) -> T:
        with _bug_as_error(memory.path):
            return work(memory)

    return guarded
