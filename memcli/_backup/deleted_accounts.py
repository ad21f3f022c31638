"""What a user who moves back has erased here before, under an account that is gone.

Its address has gone with it, so the facts have to say whose it was. Their ids are random, and a
backup or an export that has one of them is of the same person's memory.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from memcli._backup.common_past import CommonPast
from memcli._backup.erased_under_id import ErasedUnderId
from memcli._backup.later_forgets import AccountsForgets
from memcli._backup.placement import Placement
from memcli._backup.saved import Saved
from memcli._core.changes.change import State
from memcli._core.diagnostics import Command, Message
from memcli._core.document import facts_of
from memcli._core.errors import NOT_RESTORED, MemcliError, Notice, Warn
from memcli._core.history.lives import lives_in
from memcli._disk import locate
from memcli._disk.former_ids import FormerIds
from memcli._disk.known_accounts import KnownAccounts
from memcli._store.store import Store

SavedMemories = Callable[[], Iterable[tuple[str | None, Saved]]]  # each with its agent

_MAY_BE_THEIRS = (
    "the id {} has no account. It had imported some of these facts too, and has erased some of "
    "those. memcli cannot tell whether that was this user, or somebody who got the same file, so "
    "it keeps nothing out. If it was this user, `forget` those texts again."
)
_UNKNOWN = (
    "the id {} has no account, and memcli cannot read what was erased under it. If that was this "
    "user's, erased texts may be back. To see what is wrong, run {}."
)


class EarlierAccounts(NamedTuple):
    """One user's deleted accounts, each with the names of the forgets that do not count.

    Those are of facts that a later id of theirs has had here. They only tidied up after a move.
    """

    tidying: Mapping[ErasedUnderId, Collection[Hashable]] = {}

    def forgets_for(self, agent: str | None, saved: Saved) -> list[AccountsForgets]:
        each = (it.forgets_for(agent, saved, tidying) for it, tidying in self.tidying.items())
        return [it for it in each if it.tombstones.of_user.own]


class DeletedAccounts:
    """Those of one home. They are read only if a memory arrives that is new to its account."""

    def __init__(self, known: KnownAccounts, in_the_archive: Collection[str | None] = ()) -> None:
        """An id that is `in_the_archive` too is older than the memories that are beside it."""
        self._home, self._ids, self._in_the_archive = known.home, FormerIds(known), in_the_archive
        self._erased_under = cache(partial(ErasedUnderId.read, known.home))

    def for_a_restore(
        self, placement: Placement, coming: SavedMemories, warn: Warn
    ) -> EarlierAccounts:
        old, present = placement.old_folder, placement.folder
        if present is None:
            return EarlierAccounts()
        others = [it for it in self._ids.may_have_been(present) if it not in self._in_the_archive]
        if not old and (not others or _is_its_own_past(placement, coming)):
            return EarlierAccounts()

        memories = (saved for _, saved in coming())
        later_ids = [present, old] if old else [present]
        tidying = self._of_that_person(others, memories, later_ids, warn)
        # The backup's own id needs no fact to show whose it was.
        if old and (account := ErasedUnderId.read(self._home, old)):
            tidying[account] = self._tidying_of(account, [present])
        return EarlierAccounts(tidying)

    def for_an_import(self, present: str, coming: Saved, warn: Warn) -> EarlierAccounts:
        others = self._ids.may_have_been(present)
        return EarlierAccounts(self._of_that_person(others, [coming], [present], warn))

    def _of_that_person(
        self, folders: list[str], coming: Iterable[Saved], later_ids: list[str], warn: Warn
    ) -> dict[ErasedUnderId, set[Hashable]]:
        """Those of the `folders` that have had one of the `coming` facts, with their tidying."""
        accounts = list(self._erasers_among(folders, warn))
        if not accounts:
            return {}
        coming_ids = {fact_id for saved in coming for fact_id in saved.fact_ids()}
        tidying = {}
        for account in accounts:
            if not account.own_ids.isdisjoint(coming_ids):
                tidying[account] = self._tidying_of(account, later_ids)
            elif account.forgets_of(coming_ids):
                warn(Notice("cannot_tell", _MAY_BE_THEIRS.format(account.folder)))
        return tidying

    def _tidying_of(self, account: ErasedUnderId, later_ids: list[str]) -> set[Hashable]:
        return account.forgets_of(account.own_ids.intersection(self._fact_ids_under(later_ids)))

    def _erasers_among(self, folders: list[str], warn: Warn) -> Iterator[ErasedUnderId]:
        for folder in folders:
            try:
                account = self._erased_under(folder)
            except MemcliError:
                warn(self._notice_of_unreadable(folder))
                continue
            if account and account.is_damaged:
                warn(self._notice_of_unreadable(folder))
            if account:
                yield account

    def _notice_of_unreadable(self, folder: str) -> Notice:
        doctor = Command("doctor", options=["--all-files", "--user", folder], home=self._home)
        return Notice(NOT_RESTORED, Message(_UNKNOWN, folder, doctor))

    def _fact_ids_under(self, folders: Iterable[str]) -> Iterator[str]:
        places = (locate.places_of(self._home, folder) for folder in folders)
        for path, _, _ in chain.from_iterable(places):
            with suppress(MemcliError):  # a write to that memory will tell
                store = _quiet_store(path)
                yield from store.read(lambda it: lives_in(it.timeline, facts_of(it.document)))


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
