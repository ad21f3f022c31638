"""The path of an erasure, for each user of a home."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from itertools import groupby
from typing import TYPE_CHECKING

from memcli._api.visits import OnResult, Visit, Visits, collected
from memcli._core.diagnostics import about
from memcli._core.errors import InvalidError, Notice
from memcli._disk import fs, locate
from memcli._disk.accounts import emails_by_folder
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.locate import Located
from memcli._store.commit import after_commit
from memcli._store.request import Tidying
from memcli._store.results import Result

if TYPE_CHECKING:
    from memcli._api.erasure import ErasureJob, ErasureResult


class HomeErasures(Visits):
    """The part of `Home` behind `forget` and `prune`."""

    def _erase(
        self,
        new_job: Callable[[str], "ErasureJob"],
        on_result: OnResult | None,
        with_each_default: bool,
        with_each_account: bool = False,
    ) -> dict[str, Result]:
        """`new_job` gets the name of this run's batch, and makes the job for one user.

        Wiping the search index rewrites all of it, so that is done once, at the end.
        """
        from memcli._api.erasure import check_home, erase_user
        from memcli._disk.folder.index import erased_at_the_end

        batch, began = os.urandom(8).hex(), time.time()
        whole = new_job(batch)  # it collects all users' texts, for the search of the home
        if whole.is_conditional and self._reach.every_user:
            raise InvalidError(
                "a revision or an etag belongs to one memory, and cannot go with all."
            )
        places = self._erasable(with_each_default, with_each_account)
        index_run = self._index_run()
        tidying = Tidying.ALL_BUT_THE_INDEX if index_run else Tidying.USUAL
        results: dict[str, Result] = {}
        is_begun = False
        # A default agent that gets a memory only to carry the holds is no news to the caller.
        new = {it.path for it in places if not locate.has_memory(it.path, or_history=True)}

        def for_user(own: list[Located], visit: Visit) -> None:
            stores = [self._open(it.path, visit.notices.append, index_run)._store for it in own]
            with visit.attempt(own[0].path):
                visit.values += erase_user(new_job(batch), stores, tidying, visit.attempt).items()

        def note(path: str, erased: "ErasureResult") -> None:
            nonlocal is_begun
            is_begun = True
            whole.texts.add(erased.texts)
            (on_result or results.__setitem__)(path, erased.result)

        try:
            with self._errors_last() as home:
                with ExitStack() as stack:
                    if index_run and not whole.is_dry:
                        stack.enter_context(erased_at_the_end(self._reach, self._warn))
                    collected(home._visit_users(places, for_user, index_run, whole.is_dry), note)
                if is_begun or not places:
                    with nullcontext() if whole.is_dry else after_commit(self._warn, "checking"):
                        check_home(whole, self._reach, self._warn)
        except KeyboardInterrupt:
            if not whole.is_dry:
                self._say_who_is_erased(places, batch, began)
            raise
        return {path: results[path] for path in results if path not in new} or results

    def _erasable(self, with_each_default: bool, with_each_account: bool) -> list[Located]:
        """The memories, deleted agents included. A user's holds lie with their default agent."""
        reach = self._reach
        try:
            reach.require_for_a_change(or_deleted=True)
        except OSError as trouble:
            raise fs.explain(trouble) from trouble
        found = [it for it in self._places(True) if locate.has_memory(it.path, or_history=True)]
        users = {user: list(own) for user, own in groupby(found, lambda place: place.user)}
        if reach.agent is None and not reach.every_user:
            users.setdefault(reach.user_folder, [])
        if with_each_account:
            for account in reach.places_of_accounts():
                users.setdefault(account.user, [])
        for user, own in users.items():
            if not own or (with_each_default and own[0].agent is not None):
                own.insert(0, Located(locate.path_in(self.path, user, None), user, None))
        if not (found or (users and with_each_default)):
            self._warn_of_no_files()
        return [place for own in users.values() for place in own]

    def _say_who_is_erased(self, places: list[Located], batch: str, began: float) -> None:
        """Workers are stopped at once, so only the histories know how far they have come."""
        from memcli._api.erasure import is_finished

        emails = emails_by_folder(KnownAccounts(self.path), self._warn)
        names: dict[bool | None, list[str]] = {True: [], False: [], None: []}
        for path, user, agent in places:
            store = self._open(path, lambda notice: None)._store
            name = emails.get(user or "", user or "(no user)") + (f"/{agent}" if agent else "")
            names[is_finished(store, batch, began)].append(name)
        message = f"interrupted. Already erased: {', '.join(names[True]) or 'nobody'}."
        if names[False]:
            message += f" Deleted, but not yet erased from history: {', '.join(names[False])}."
        self._warn(
            Notice("interrupted", about(self.path, f"{message} Run this again for the rest."))
        )
