"""What a user who moves back has erased here before, under an account that is gone.

Its address has gone with it, so the facts have to say whose it was. Their ids are random, and a
backup that has one of them is of the same person's memory.
"""

import os
import shlex
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import chain
from typing import NamedTuple

from memcli._backup.common_past import CommonPast
from memcli._backup.later_forgets import AccountsForgets, Clears, clears_in
from memcli._backup.placement import Placement
from memcli._backup.saved import Saved, forgets_since, origin_of
from memcli._backup.sources import tombstones_of
from memcli._core.changes.change import State
from memcli._core.diagnostics import Command, Message
from memcli._core.document import DEFAULT_AGENT, entries_of, facts_of
from memcli._core.errors import NOT_RESTORED, MemcliError, Notice, UnreadableError, Warn
from memcli._core.facts import ids_of
from memcli._core.history import delta as deltas
from memcli._core.history.lives import lives_in
from memcli._core.history.tombstone import Tombstone, is_clear
from memcli._disk import locate
from memcli._disk.accounts import has_folder, is_uuid
from memcli._disk.former_ids import FormerIds
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.states import kept_forgets
from memcli._store.store import Store

SavedMemories = Callable[[], Iterable[tuple[str | None, Saved]]]  # each with its agent

_UNKNOWN = (
    "the id {} has no account, and memcli cannot read what was erased under it. If that was this "
    "user's, erased texts may be back. To see what is wrong, run {}."
)


class _LeftMemory:
    """One agent's, under an id with no account."""

    def __init__(self, path: str) -> None:
        store = _quiet_store(path)
        with store.explain_errors():
            disk = store.read_disk(whole=True)
        self.is_shared, self.is_damaged = disk.layout.is_shared, disk.history_error is not None
        self.tombstones = tombstones_of(disk)
        self._timeline = disk.timeline() if disk.history else None

    @cached_property
    def fact_ids(self) -> set[str]:
        """All that it has had, but for imported ones: other users may have got those too."""
        ids = set(self.tombstones.by_id)
        if self._timeline:
            ids.update(ids_of(entries_of(self._timeline.latest_document())))
            for record in (it for it in self._timeline.records if it.command == "import"):
                ids.difference_update(ids_of(deltas.added(record.delta)))
        return ids - {""}

    @property
    def clears(self) -> Clears:
        return clears_in(self._timeline) if self._timeline else {}

    def name_of(self, forget: Tombstone) -> Hashable:
        """The same for all the tombstones of one forget."""
        return forget.batch_name or origin_of(forget, self.tombstones.salt)

    def forgets_of(self, fact_ids: Collection[str]) -> set[Hashable]:
        """The names of those that have erased one of these facts."""
        had = self.fact_ids.intersection(fact_ids)
        forgets = self.tombstones.erasing.own if had else []
        return {self.name_of(it) for it in forgets if is_clear(it) or had & set(it.named.ids)}


class DeletedAccount:
    """The memories that an id has left in the home."""

    def __init__(self, home: str, folder: str) -> None:
        self._home, self._folder = home, folder
        places = locate.places_of(home, folder, or_history=True)
        self._memories = {place.agent: _LeftMemory(place.path) for place in places}
        self._deleted_agents = kept_forgets.deleted_agents(home, folder)
        for agent in self._deleted_agents:
            self._memories[agent] = _LeftMemory(locate.path_in(home, folder, agent))
        self.is_damaged = any(it.is_damaged for it in self._memories.values())
        self.has_erased = any(it.tombstones.unreleased.own for it in self._memories.values())

    def has_had_one_of(self, fact_ids: set[str]) -> bool:
        return any(not it.fact_ids.isdisjoint(fact_ids) for it in self._memories.values())

    def forgets_of(self, fact_ids: Collection[str]) -> set[Hashable]:
        return {name for it in self._memories.values() for name in it.forgets_of(fact_ids)}

    def forgets_for(
        self, agent: str | None, saved: Saved, but_for: Collection[Hashable]
    ) -> AccountsForgets:
        """Those that the backup does not know. An agent that it never had has its user's."""
        path = locate.path_in(self._home, self._folder, agent)
        memory = self._memories.get(agent) or _LeftMemory(path)
        forgets = forgets_since(memory.tombstones, saved)
        forgets = forgets.where(lambda it: memory.name_of(it) not in but_for)
        releases = {
            it.revision: self._release_of(it, it.agent if memory.is_shared else agent)
            for it in forgets.of_user.own
        }
        clears = {**self._memories[None].clears, **memory.clears}
        return AccountsForgets(self._folder, forgets, clears, releases)

    def _release_of(self, forget: Tombstone, agent: str | None) -> str:
        """One over all agents is released as the default agent's, since the others may be gone."""
        options = ["--user", self._folder]
        if revision := self._revisions_of_batches.get(forget.batch_name):
            return Command("release", str(revision), options=options, home=self._home)
        options += ["--agent", agent or DEFAULT_AGENT]
        release = Command("release", str(forget.revision), options=options, home=self._home)
        if agent not in self._deleted_agents:
            return release
        folder = os.path.dirname(locate.path_in(self._home, self._folder, agent))
        return Message("`mkdir -p {}` and {}", shlex.quote(folder), release)

    @cached_property
    def _revisions_of_batches(self) -> dict[str | None, int]:
        forgets = self._memories[None].tombstones.unreleased.own
        return {it.batch_name: it.revision for it in forgets if it.batch}


class EarlierAccounts(NamedTuple):
    """One user's deleted accounts, each with the names of the forgets that do not count.

    Those are of facts that a later id of theirs has had here. They only tidied up after a move.
    """

    tidying: Mapping[DeletedAccount, Collection[Hashable]] = {}

    def forgets_for(self, agent: str | None, saved: Saved) -> list[AccountsForgets]:
        each = (it.forgets_for(agent, saved, tidying) for it, tidying in self.tidying.items())
        return [it for it in each if it.tombstones.of_user.own]


class DeletedAccounts:
    """Those of one home. They are read only if a memory arrives that is new to its account."""

    def __init__(self, known: KnownAccounts, in_the_archive: Collection[str | None]) -> None:
        """An id that is `in_the_archive` too is older than the memories that are beside it."""
        self._known, self._home, self._former_ids = known, known.home, FormerIds(known)
        self._in_the_archive = in_the_archive
        self._read_once = cache(self._read)

    def of(self, placement: Placement, coming: SavedMemories, warn: Warn) -> EarlierAccounts:
        old, present = placement.old_folder, placement.folder
        if present is None:
            return EarlierAccounts()
        others = [*self._without_an_account, *self._former_ids.of(present)]
        others = [it for it in dict.fromkeys(others) if it not in self._in_the_archive]
        if not old and (not others or _is_its_own_past(placement, coming)):
            return EarlierAccounts()

        theirs = self._erasers_among(others, self._read_once, warn)
        if theirs:
            in_backup = {fact_id for _, saved in coming() for fact_id in saved.fact_ids()}
            theirs = [it for it in theirs if it.has_had_one_of(in_backup)]
        here = self._fact_ids_under(present, old) if theirs else set()
        tidying = {it: it.forgets_of(here) for it in theirs}
        if old and has_folder(self._home, old):
            for account in self._erasers_among([old], self._read, warn):
                tidying[account] = account.forgets_of(self._fact_ids_under(present))
        return EarlierAccounts(tidying)

    @cached_property
    def _without_an_account(self) -> list[str]:
        known = self._known
        folders = filter(is_uuid, locate.user_folders(self._home))
        others = [it for it in folders if it not in self._in_the_archive]
        if not (others and known.has_a_database() and known.are_all_within_reach()):
            return []
        with suppress(UnreadableError):  # the restore has been stopped, if that matters
            return [it for it in others if it not in known.present.users]
        return []

    def _erasers_among(
        self, folders: list[str], read: Callable[[str], DeletedAccount | None], warn: Warn
    ) -> list[DeletedAccount]:
        accounts = []
        for folder in folders:
            try:
                account = read(folder)
            except MemcliError:
                warn(self._notice_of_unreadable(folder))
                continue
            if account and account.is_damaged:
                warn(self._notice_of_unreadable(folder))
            if account:
                accounts.append(account)
        return accounts

    def _read(self, folder: str) -> DeletedAccount | None:
        """None if it has erased nothing."""
        account = DeletedAccount(self._home, folder)
        return account if account.has_erased or account.is_damaged else None

    def _notice_of_unreadable(self, folder: str) -> Notice:
        doctor = Command("doctor", options=["--all-files", "--user", folder], home=self._home)
        return Notice(NOT_RESTORED, Message(_UNKNOWN, folder, doctor))

    def _fact_ids_under(self, *folders: str | None) -> set[str]:
        found: set[str] = set()
        places = (locate.places_of(self._home, folder) for folder in folders if folder)
        for path, _, _ in chain.from_iterable(places):
            with suppress(MemcliError):  # its turn will tell
                store = _quiet_store(path)
                found.update(store.read(lambda it: lives_in(it.timeline, facts_of(it.document))))
        return found


def _is_its_own_past(placement: Placement, coming: SavedMemories) -> bool:
    """Then all that the backup has was on this server, and under this id."""
    for agent, saved in coming():
        with suppress(MemcliError):  # its turn will tell
            store = _quiet_store(placement.path_of(agent))
            if store.read(partial(_is_past_of, saved), whole=True):
                return True
    return False


def _is_past_of(saved: Saved, state: State) -> bool:
    return not CommonPast(state, saved).is_of_another_memory


def _quiet_store(path: str) -> Store:
    return Store(path, on_warning=lambda notice: None)
