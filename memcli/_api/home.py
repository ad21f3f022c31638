"""`Home`, the public class for all the memories under one deer-flow data folder."""

from __future__ import annotations

import dataclasses
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Unpack

from memcli._api import arguments
from memcli._api.home_reads import HomeReads
from memcli._api.memory import Facts, Memory
from memcli._api.visits import (
    OnResult,
    Visit,
    collected,
)
from memcli._core.changes import operations
from memcli._core.errors import InvalidError, MemcliError
from memcli._core.history.tombstones import DEFAULT_AGENT
from memcli._core.selectors import Selectors
from memcli._core.times import Duration, Moment
from memcli._disk import locate
from memcli._disk.locate import Located, StrPath
from memcli._store.request import Options, Tidying, WriteOptions
from memcli._store.results import Result, with_moments
from memcli._store.store import Store


class Home(HomeReads):
    """Every memory under deer-flow's data folder at `path`, or those of a `user` or an `agent`.

    Work is spread over at most `workers` processes, and comes back in order. `on_progress` gets how
    many memories are done, and their total. One that fails stops no other: its error goes to
    `on_error`, or else is raised after the last. `timeout`, `actor` and `on_warning` are as for
    `Memory`, and so are the methods' arguments. Results that go to `on_result` are not kept.
    With `dry_run`, a write only says what it would do.

        Home("backend/.deer-flow", user="ann@example.com").forget(word="Exampleton")
    """

    def __repr__(self) -> str:
        return f"Home({self.path!r})"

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
        return self._write(
            self._memories(), lambda it: it.sync(accept=accept, **options), on_result
        )

    def delete(
        self,
        *,
        hold: Duration | None = None,
        summaries: bool = False,
        only: Mapping[str, Facts] | None = None,
        on_result: OnResult | None = None,
        dry_run: bool = False,
        timeout: Duration | None = None,
        **selectors: Unpack[Selectors],
    ) -> dict[str, Result]:
        """`Memory.delete` of what `Selectors` choose, on each memory, with `only` by path."""
        targets, _ = arguments.targets_from((), selectors, None, False, None)
        targets, held = targets._replace(summaries=summaries), arguments.hold_from(hold)

        def delete(memory: Memory) -> Result:
            own = targets._replace(shown=_shown_in(memory.path, only))
            plan = partial(operations.delete, targets=own, hold=held)
            result = memory._store.run(plan, {"dry_run": dry_run, "timeout": timeout})
            return with_moments(result, targets.selector)

        self._require_target()
        return self._write(self._memories(), delete, on_result)

    def import_facts(
        self,
        data: bytes | Mapping[str, bytes],
        *,
        format: str | None = None,
        encoding: str | None = None,
        replace: bool = False,
        seed: str | None = None,
        pin: bool = False,
        only: Mapping[str, Facts] | None = None,
        name: str = "the input",
        on_result: OnResult | None = None,
        dry_run: bool = False,
        timeout: Duration | None = None,
    ) -> dict[str, Result]:
        """`Memory.import_facts`, on each memory, and for each user whom only the database knows."""
        from memcli._api import importing

        imported = importing.read(data, format, encoding, name, pin)
        job = importing.Import(imported._replace(notices=()), replace, seed)
        self._require_target()
        for notice in imported.notices:
            self._warn(notice)

        def add(memory: Memory) -> Result:
            options = {"dry_run": dry_run, "timeout": timeout}
            return job.run(memory._store, _shown_in(memory.path, only), options)

        return self._write(self._memories(or_accounts=True), add, on_result)

    def repair(
        self,
        *,
        encoding: str | None = None,
        max_facts: int | None = None,
        on_result: OnResult | None = None,
        dry_run: bool = False,
        timeout: Duration | None = None,
    ) -> dict[str, Result]:
        """`Memory.repair`, on each memory."""

        def repair(memory: Memory) -> Result:
            options = WriteOptions(dry_run=dry_run, timeout=timeout)
            return memory.repair(encoding=encoding, max_facts=max_facts, **options)

        self._require_target()
        return self._write(self._memories(), repair, on_result)

    def undo(
        self,
        *,
        since: Moment | None = None,
        actor: str | None = None,
        to: Moment | None = None,
        on_result: OnResult | None = None,
        dry_run: bool = False,
        timeout: Duration | None = None,
    ) -> dict[str, Result]:
        """`Memory.undo` with `since` or `to`, on each memory.

        home.undo(since="yesterday 14:00", actor="deer-flow", dry_run=True)
        """
        if since is None and to is None:
            raise InvalidError("a revision belongs to one memory. For all, give `since` or `to`.")
        start, end = (None if it is None else self._moment(it, "the time") for it in (since, to))
        plan = arguments.undo_plan(None, start, end, actor, time.time())

        def undo(memory: Memory) -> Result:
            own = partial(plan, with_summaries=self._has_the_summaries(memory._store))
            return memory._store.run(own, {"dry_run": dry_run, "timeout": timeout}, create=True)

        def note(path: str, result: Result) -> None:
            actors.update(result.get("actors", ()))
            (on_result or results.__setitem__)(path, result)

        self._require_target()
        actors: set[str] = set()
        results: dict[str, Result] = {}
        self._write(self._memories(), undo, note)
        arguments.require_actor(actor, actors, self.path)
        return results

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

        targets, _ = arguments.targets_from((), selectors, None, False, None, everything)
        options = {"dry_run": dry_run, "timeout": timeout}
        for_all = forgetting.Forget(targets, everything, options)

        def forget(store: Store, tidying: Tidying) -> Callable[[], Result]:
            own = targets._replace(shown=_shown_in(store.path, only))
            job = dataclasses.replace(for_all, targets=own)
            return partial(job.check, store, job.commit(store, tidying), self._agent is not None)

        self._require_target()
        places = self._memories(or_history=True)
        results = self._erase(places, forget, options, on_result)
        forgetting.warn_of_unreached_index(self.path, self._warn)
        if not dry_run and (forgotten := forgetting.Forgotten.by(targets, [])):
            everywhere = locate.places(self.path, self._user, self._agent, lambda error: None)
            bare = sorted(place.path for place in set(everywhere).difference(places))
            forgetting.check_rest_of_home(self.path, bare, forgotten, self._warn)
        return results

    def prune(
        self,
        older_than: Moment,
        *,
        on_result: OnResult | None = None,
        dry_run: bool = False,
        timeout: Duration | None = None,
    ) -> dict[str, Result]:
        """`Memory.prune`, on each memory, and on the histories of deleted agents."""
        from memcli._api import pruning

        job = pruning.Prune(older_than, {"dry_run": dry_run, "timeout": timeout}, time.time())

        def prune(store: Store, tidying: Tidying) -> Callable[[], Result]:
            outcome = job.commit(store, tidying, self._has_the_summaries(store))
            return partial(job.finish, store, outcome)

        self._require_target()
        return self._erase(self._memories(or_history=True), prune, job.options, on_result)

    def restore(
        self,
        archive: StrPath,
        *,
        on_result: OnResult | None = None,
        dry_run: bool = False,
        timeout: Duration | None = None,
    ) -> dict[str, Result]:
        """`Memory.restore`, for each memory in the `archive`. The home need not exist yet."""
        from memcli._backup import restoring, sources, users

        options = {"dry_run": dry_run, "timeout": timeout}
        wanted = self._target._replace(user=self._user_as_named)
        contents, arrivals = users.arrivals_from(arguments.absolute(archive), wanted, self._warn)
        row_finder = self._row_finder()

        def restore_user(group: list[Located], visit: Visit) -> None:
            arrival = arrivals[group[0]]
            with (
                visit.attempt(group[0].path),
                sources.unpacked(contents, arrival.listed) as found,
            ):
                job = restoring.UserRestore(contents, found, options, all_of_them=not self._agent)
                for saved, path in arrival.pairs(found, self._agent, visit.notices.append):
                    with visit.attempt(path):
                        source = job.source(saved)
                        user = arrival.user_id or source.user_id
                        store = self._open(path, visit.notices.append, row_finder, user)._store
                        if result := job.memory(store, source):
                            visit.values.append((path, Result(result, email=arrival.listed.email)))

        groups = [[place] for place in arrivals]
        return collected(self._visit_groups(groups, restore_user, self._writers()), on_result)

    def watch(
        self, stop: threading.Event, on_ready: Callable[[], None] = lambda: None
    ) -> Iterator[tuple[str, Result | MemcliError]]:
        """`Memory.watch`, on each memory. New ones are found too."""
        from memcli._api.watch import Watcher

        watcher = Watcher(
            lambda: [place.path for place in self._places()],
            lambda path: self._open(path, self._warn)._store,
        )
        return watcher.events(stop, on_ready)

    def _has_the_summaries(self, store: Store) -> bool:
        """Those that a user's agents share are left to the default one, unless it is left out."""
        with store.explain_errors():
            return self._agent is not None or store.layout().agent in (None, DEFAULT_AGENT)

    def _write(
        self, places: list[Located], work: Callable[[Memory], Result], on_result: OnResult | None
    ) -> dict[str, Result]:
        row_finder = self._row_finder()

        def write_for_user(own: list[Located], visit: Visit) -> None:
            for path, user, _ in own:
                with visit.attempt(path):
                    memory = self._open(path, visit.notices.append, row_finder, self._id_of(user))
                    visit.values.append((path, work(memory)))

        return collected(self._visit_users(places, write_for_user), on_result)

    def _erase(
        self,
        places: list[Located],
        commit: Callable[[Store, Tidying], Callable[[], Result]],
        options: Options,
        on_result: OnResult | None,
    ) -> dict[str, Result]:
        """`commit` to each memory, and call what it returns once that user's history is erased.

        Erasing rewrites all of a history, and wiping all of the index, so each is done only once.
        """
        from memcli._api.forgetting import finish_erasing
        from memcli._disk.folder.index import erased_at_the_end

        row_finder, is_dry = self._row_finder(), options["dry_run"]
        tidying = Tidying.ALL_BUT_THE_INDEX if row_finder else Tidying.USUAL

        def erase_for_user(own: list[Located], visit: Visit) -> None:
            made, owing = [], []
            for path, _, _ in own:
                store = self._open(path, visit.notices.append, row_finder)._store
                with visit.attempt(path), store.explain_errors():
                    is_shared = len(own) > 1 and store.layout().agent is not None
                    made.append((path, commit(store, Tidying.NONE if is_shared else tidying)))
                    owing += [store] if is_shared and not is_dry else []
            for store in owing[-1:]:
                finish_erasing(store, tidying, options)
            visit.values += [(path, result()) for path, result in made]

        with ExitStack() as batch:
            if row_finder and not is_dry:
                batch.enter_context(erased_at_the_end(self.path, self._whose, self._warn))
            return collected(self._visit_users(places, erase_for_user), on_result)


def _shown_in(path: str, only: Mapping[str, Facts] | None) -> operations.Shown:
    return None if only is None else arguments.shown_from(only.get(path, ()))
