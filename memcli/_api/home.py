"""`Home`, the public class for all the memories under one deer-flow data folder."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Unpack

from memcli._api import arguments
from memcli._api.arguments import Facts, SelectingWrite
from memcli._api.home_erasures import HomeErasures
from memcli._api.home_reads import HomeReads
from memcli._api.memory import Memory
from memcli._api.visits import (
    OnResult,
    Visit,
    bug_as_error,
    collected,
)
from memcli._core.changes import operations
from memcli._core.diagnostics import ArgumentName, Message
from memcli._core.errors import InvalidError, MemcliError
from memcli._core.fields import checked_text
from memcli._core.selectors import Selectors
from memcli._core.times import Duration, Moment
from memcli._disk.former_ids import FormerIds
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.locate import Located, StrPath
from memcli._store.request import WriteOptions
from memcli._store.results import Result, with_moments
from memcli._store.store import Store


class Home(HomeReads, HomeErasures):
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
        self._require_target(or_deleted=True)
        places = self._memories(or_history=True)  # so that it sees which agents were deleted
        is_dry = bool(options.get("dry_run"))
        return self._write(places, lambda it: it.sync(accept=accept, **options), on_result, is_dry)

    def delete(
        self,
        *,
        hold: Duration | None = None,
        summaries: bool = True,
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
        return self._write(self._memories(), delete, on_result, dry_run)

    def replace(
        self,
        old: str,
        new: str,
        *,
        hold: Duration | None = None,
        only: Mapping[str, Facts] | None = None,
        on_result: OnResult | None = None,
        dry_run: bool = False,
        timeout: Duration | None = None,
        **selectors: Unpack[Selectors],
    ) -> dict[str, Result]:
        """`Memory.replace`, on each memory, with `only` by path."""
        old, new = checked_text(old, "the old text"), checked_text(new, "the new text")
        arguments.selector_from(selectors)  # raises, before any file is opened

        def replace(memory: Memory) -> Result:
            own = None if only is None else only.get(memory.path, ())
            options = WriteOptions(dry_run=dry_run, timeout=timeout)
            return memory.replace(old, new, hold=hold, only=own, **options, **selectors)

        self._require_target()
        return self._write(self._memories(), replace, on_result, dry_run)

    def import_facts(
        self,
        data: bytes | Mapping[str, bytes] | StrPath,
        *,
        format: str | None = None,
        encoding: str | None = None,
        replace: bool = False,
        seed: str | None = None,
        pin: bool = False,
        scope: str | None = None,
        from_user: str | None = None,
        only: Mapping[str, Facts] | None = None,
        name: str = "the input",
        on_result: OnResult | None = None,
        dry_run: bool = False,
        timeout: Duration | None = None,
    ) -> dict[str, Result]:
        """`Memory.import_facts`, on each memory, and for each user whom only the database knows."""
        from memcli._api import importing

        imported = importing.read(data, format, encoding, name, from_user)
        job = importing.Import(imported, replace=replace, seed=seed, pin=pin, scope=scope)
        self._require_target()
        if self._reach.user is None:
            job.expect_no_owner()
        for notice in job.take_notices():
            self._warn(notice)

        def add(memory: Memory) -> Result:
            options = {"dry_run": dry_run, "timeout": timeout}
            return job.run(memory._store, _shown_in(memory.path, only), options)

        return self._write(self._memories(or_accounts=True), add, on_result, dry_run)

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
        return self._write(self._memories(), repair, on_result, dry_run)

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
            raise InvalidError(
                Message(
                    "a revision belongs to one memory. For all, give {} or {}.",
                    ArgumentName("since"),
                    ArgumentName("to"),
                )
            )
        start, end = (None if it is None else self._moment(it, "the time") for it in (since, to))
        plan = arguments.undo_plan(None, start, end, actor, time.time())

        def undo(memory: Memory) -> Result:
            return arguments.undone(memory._store, plan, {"dry_run": dry_run, "timeout": timeout})

        def note(path: str, result: Result) -> None:
            actors.update(result.get("actors", ()))
            (on_result or results.__setitem__)(path, result)

        self._require_target()
        actors: set[str] = set()
        results: dict[str, Result] = {}
        self._write(self._memories(), undo, note, dry_run)
        arguments.require_actor(actor, actors, self.path)
        return results

    def forget(
        self,
        *ids: str,
        everything: bool = False,
        missing_ok: bool = False,
        if_fact_revision: int | None = None,
        summaries: bool = True,
        secrets: bool = True,
        only: Mapping[str, Facts] | None = None,
        on_result: OnResult | None = None,
        **given: Unpack[SelectingWrite],
    ) -> dict[str, Result]:
        """`Memory.forget` on each memory, with `only` by path.

        Unless an agent was named, the holds also count for each user's later agents. `ids` need
        one user, and may be those of any of their agents. A stated revision or etag is about the
        memory that has the ids, or else about the default agent.
        """
        from memcli._api.forgetting import ForgetJob, ForgetRequest

        targets, options = arguments.targets_from(
            ids, given, None, missing_ok, if_fact_revision, everything
        )
        wanted = ForgetRequest(
            targets._replace(summaries=summaries, secrets=secrets), everything, only
        )
        if ids and self._reach.every_user:
            raise InvalidError(
                Message(
                    "an id belongs to one user. For all, name the text with {}.",
                    ArgumentName("word"),
                )
            )
        over_all_agents = self._reach.agent is None
        new_job = partial(ForgetJob, wanted, options, over_all_agents=over_all_agents)
        # A user who has no memory yet must not learn the text either.
        with_each_account = over_all_agents and wanted.needle is not None
        return self._erase(new_job, on_result, over_all_agents, with_each_account)

    def prune(
        self,
        older_than: Moment,
        *,
        only: Mapping[str, Facts] | None = None,
        on_result: OnResult | None = None,
        **options: Unpack[WriteOptions],
    ) -> dict[str, Result]:
        """`Memory.prune`, on each memory and on the histories of deleted agents, `only` by path."""
        from memcli._api.pruning import PruneJob
        from memcli._core.erasure.pruning import moment_of

        moment_of(older_than, time.time())  # raises, before any file is opened
        new_job = partial(PruneJob, older_than, only, options)
        return self._erase(new_job, on_result, with_each_default=False)

    def restore(
        self,
        archive: StrPath,
        *,
        on_result: OnResult | None = None,
        dry_run: bool = False,
        timeout: Duration | None = None,
    ) -> dict[str, Result]:
        """`Memory.restore`, for each memory in the `archive`. The home need not exist yet."""
        from memcli._backup import id_warnings, restoring, sources, users
        from memcli._backup.archive import check
        from memcli._backup.deleted_accounts import DeletedAccounts
        from memcli._backup.workspace import workspace

        self._refuse_if_moved()
        options = {"dry_run": dry_run, "timeout": timeout}
        reach, known = self._reach, KnownAccounts(self.path)
        contents = check(arguments.absolute(archive))
        placements, moves = users.find_restorable(contents, reach, known, self._warn)
        if not dry_run:
            with bug_as_error(self.path):
                FormerIds(known).note(moves)
        index_run = self._index_run(postpones_for=len(placements))
        deleted_accounts = DeletedAccounts(known, {user.user for user in contents.users})

        def quiet_store(user: str | None, path: str) -> Store:
            return self._open(path, lambda notice: None, None, user)._store

        def restore_user(group: list[Located], visit: Visit) -> None:
            placement = placements[group[0]]
            email = None if placement.stays_behind else placement.listed.identity.email
            with (
                visit.attempt(group[0].path),
                sources.unpacked(contents, placement.listed, temporary) as found,
            ):
                whose = placement.whose(reach)
                job = restoring.UserRestore(
                    contents, placement.listed, found, options, known, not reach.agent, whose
                )
                turns = placement.turns(found, reach, visit.notices.append)
                job.heed_deleted_accounts(deleted_accounts, placement, visit.notices.append)
                job.refuse_an_erasure_unasked(turns, partial(quiet_store, placement.user_id))
                for saved, path in turns:
                    with visit.attempt(path):
                        user = placement.user_id or (saved and job.source(saved).user_id)
                        store = self._open(path, visit.notices.append, index_run, user)._store
                        if result := job.take_turn(store, saved):
                            visit.values.append((path, Result(result, email=email)))
                if not (dry_run and any(result.changed for _, result in visit.values)):
                    id_warnings.after_restoring(placement, visit.notices.append)

        with workspace() as temporary:
            return collected(
                self._visit_users(list(placements), restore_user, index_run, dry_run), on_result
            )

    def watch(
        self, stop: threading.Event, on_ready: Callable[[], None] = lambda: None
    ) -> Iterator[tuple[str, Result | MemcliError]]:
        """`Memory.watch`, on each memory. New ones are found too."""
        from memcli._api.watch import Watcher

        watcher = Watcher(
            lambda: [place.path for place in self._places(or_history=True)],
            lambda path: self._open(path, self._warn)._store,
        )
        self._refuse_if_moved()
        return watcher.events(stop, on_ready)

    def _write(
        self,
        places: list[Located],
        work: Callable[[Memory], Result],
        on_result: OnResult | None,
        is_dry: bool,
    ) -> dict[str, Result]:
        index_run, known = self._index_run(postpones_for=len(places)), KnownAccounts(self.path)

        def write_for_user(own: list[Located], visit: Visit) -> None:
            for path, folder, _ in own:
                with visit.attempt(path):
                    user = self._id_of(folder, known)
                    memory = self._open(path, visit.notices.append, index_run, user)
                    visit.values.append((path, work(memory)))

        return collected(self._visit_users(places, write_for_user, index_run, is_dry), on_result)


def _shown_in(path: str, only: Mapping[str, Facts] | None) -> operations.Shown:
    return None if only is None else arguments.shown_from(only.get(path, ()))
