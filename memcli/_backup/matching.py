"""Which account of the home each user of an archive is. On another server they have another id."""

from collections import Counter, defaultdict
from functools import cached_property

from memcli._backup.archive import Contents, Listed
from memcli._backup.identities import Account, is_one_of_many, is_same_database
from memcli._backup.placement import Placement
from memcli._disk.accounts import has_folder
from memcli._disk.former_ids import FormerIds
from memcli._disk.known_accounts import Accounts, KnownAccounts


class Matching:
    """Of one archive's users with one home's `accounts`."""

    def __init__(self, contents: Contents, known: KnownAccounts, accounts: Accounts) -> None:
        self._users, self._home, self._accounts = contents.users, known.home, accounts
        self._known, self._former_ids = known, FormerIds(known)
        self._has_accounts = bool(accounts.emails) or (
            known.has_deer_flow_run and not known.are_in_postgres()
        )
        self._by_address = _by_unique_address(accounts.emails)
        self._saved_folders = {user.user for user in contents.users}
        self._namesakes: dict[str, list[Listed]] = defaultdict(list)
        for user in contents.users:
            self._namesakes[(user.identity.email or "").casefold()].append(user)

        identities = {it.user: it.identity for it in contents.users if it.user}
        self._may_be_deleted = is_same_database(identities, accounts.users)
        if is_one_of_many(identities, accounts.emails):  # a move, unless it is from this very home
            self._may_be_deleted |= any(has_folder(known.home, folder) for folder in identities)

    @cached_property
    def everyone(self) -> list[Placement]:
        return list(map(self._placement_of, self._users))

    @cached_property
    def lost_ids(self) -> dict[str, Placement]:
        """By address, the users whose accounts went with a lost database."""
        lost = (it for it in self.everyone if it.listed.identity.account is Account.LOST)
        return {it.address: it for it in lost}

    def other_id_of(self, placement: Placement) -> str | None:
        """One that their address also has here, in any of the databases."""
        ids = self._ids_by_address.get(placement.address, ()) if placement.address else ()
        return next((it for it in ids if it != placement.folder), None)

    @cached_property
    def _ids_by_address(self) -> dict[str, list[str]]:
        ids = defaultdict(list)
        for folder, email in self._known.in_all_databases().emails.items():
            ids[email.casefold()].append(folder)
        return ids

    def former_ids_of(self, placements: list[Placement]) -> list[Placement]:
        """The archive's users with one of these addresses, if that has another id here."""
        addresses = {it.address for it in placements}
        namesakes = (it for it in self.everyone if it.address in addresses)
        return [it for it in namesakes if it.listed.user and it.present_folder]

    def has_account(self, folder: str | None) -> bool:
        return folder in self._accounts.users

    def lacks_an_account(self, placement: Placement) -> bool:
        """Never if the home has no accounts that memcli could see."""
        return self._has_accounts and not self.has_account(
            placement.present_folder or placement.folder
        )

    @cached_property
    def has_a_database(self) -> bool:
        return self._known.has_a_database()

    def in_folder(self, placement: Placement, folder: str | None) -> Placement:
        users, emails = self._accounts.users, self._accounts.emails
        return placement._replace(
            folder=folder, user_id=users.get(folder or ""), email=emails.get(folder or "")
        )

    def _counts_as_deleted(self, user: Listed) -> bool:
        """For an id that has no account here. If not, the account is lost, or yet to be made."""
        if user.identity.account is Account.PRESENT:
            return self._may_be_deleted
        return user.identity.account is Account.DELETED

    def _placement_of(self, user: Listed) -> Placement:
        placement = Placement(user, self._home, user.user, None, None, None)
        unmoved = self.in_folder(placement, user.user)
        if not placement.address or self.has_account(user.user):
            return unmoved
        latest = _latest_of(self._namesakes[placement.address])
        if not (user is latest or user.identity.is_former):
            return unmoved

        noted = self._former_ids.present_id_of(user.user or "")
        present = noted if self.has_account(noted) else None
        present = present or self._by_address.get(placement.address) or (latest and latest.user)
        if present in (None, user.user):
            return unmoved

        # An id that was replaced goes wherever the id in its place goes.
        newest = latest if latest and user.identity.account is Account.REPLACED else user
        placement = placement._replace(
            present_folder=present,
            may_be_anothers=self._may_be_anothers(newest, present),
            moved_to_before=None if noted == present else noted,
        )
        is_going = user is latest and not placement.may_be_anothers
        is_free = present not in self._saved_folders
        return self.in_folder(placement, present if is_going and is_free else user.user)

    def _may_be_anothers(self, user: Listed, present: str | None) -> bool:
        """Whether somebody else may have taken the address, and with it the id `present`."""
        noted = self._former_ids.present_id_of(user.user or "")
        if present in (user.user, noted):
            return False
        if noted is not None:  # that was their account here, and it is gone
            return True
        return self._counts_as_deleted(user) or self._former_ids.has_taken_in_another(present or "")


def _latest_of(namesakes: list[Listed]) -> Listed | None:
    """Of the archive's users who have one address, the one that it stands for."""
    latest = [it for it in namesakes if not it.identity.is_former] or namesakes
    return latest[0] if len(latest) == 1 else None


def _by_unique_address(emails: dict[str, str]) -> dict[str, str]:
    """An old database may give an address to a second folder. It then stands for neither."""
    uses = Counter(email.casefold() for email in emails.values())
    return {it.casefold(): folder for folder, it in emails.items() if uses[it.casefold()] == 1}
