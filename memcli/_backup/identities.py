"""What an archive says of who each user is, so that a restore can find them under another id."""

from collections.abc import Container, Mapping
from enum import StrEnum
from typing import NamedTuple

from memcli._core.diagnostics import about
from memcli._core.errors import Notice, Warn
from memcli._disk.accounts import emails_by_folder, has_folder
from memcli._disk.former_ids import FormerIds, has_contents
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.locate import is_uuid


class Account(StrEnum):
    """What has become of an id's account. An archive has these words."""

    PRESENT = "present"
    REPLACED = "replaced"  # a restore has given the same person another id, with this address
    LOST = "lost"  # with all the others, in the loss of the database
    DELETED = "deleted"  # whoever has the address now may be somebody else


class Identity(NamedTuple):
    """One user's."""

    email: str | None = None
    account: Account = Account.PRESENT

    @property
    def is_former(self) -> bool:
        return self.account is not Account.PRESENT


def is_same_database(saved: Mapping[str, Identity], with_an_account: Container[str]) -> bool:
    """Whether a user of an archive still has their account. Then the database was not lost."""
    return any(it in with_an_account and not saved[it].is_former for it in saved if saved[it].email)


def is_one_of_many(saved: Mapping[str, Identity], emails: Mapping[str, str]) -> bool:
    """Whether it is the archive of one user, in a home of more. It cannot show a lost database."""
    addresses = {it.email.casefold() for it in saved.values() if it.email}
    return len(addresses) == 1 and any(it.casefold() not in addresses for it in emails.values())


class Identities:
    """Those of an archive's users, who go by the names of their folders.

    With no home to ask, each user keeps their identity from the archive that is replaced.
    """

    def is_given_up(self, folder: str) -> bool:
        return False

    def of(self, folders: list[str], earlier: Mapping[str, Identity]) -> Mapping[str, Identity]:
        """`earlier` is what that archive says."""
        return earlier


class IdentitiesInHome(Identities):
    """As the home's accounts have them."""

    def __init__(self, known: KnownAccounts, warn: Warn) -> None:
        self._known, self._warn, self._former_ids = known, warn, FormerIds(known)

    def is_given_up(self, folder: str) -> bool:
        """Whether its user has moved to another id, and the folder has been removed since."""
        has_moved = self._former_ids.present_id_of(folder) is not None
        return has_moved and not has_folder(self._known.home, folder)

    def of(self, folders: list[str], earlier: Mapping[str, Identity]) -> Mapping[str, Identity]:
        """A folder with no account keeps its `earlier` address until it is erased.

        The database may have been lost, and then nothing else says whose memory it is.
        """
        if self._known.are_in_postgres():
            return {}
        emails = emails_by_folder(self._known, self._warn)
        found = {folder: Identity(emails[folder]) for folder in folders if folder in emails}
        may_be_deleted = is_same_database(earlier, emails) or is_one_of_many(earlier, emails)
        missing = Account.DELETED if may_be_deleted else Account.LOST
        for folder in (it for it in folders if it not in emails):
            before = earlier.get(folder, Identity())
            if email := emails.get(self._former_ids.present_id_of(folder) or ""):
                identity = Identity(email, Account.REPLACED)
            elif before.account in (Account.LOST, Account.DELETED):
                identity = before
            else:
                identity = Identity(before.email, missing)
            if identity.email and has_contents(self._known.home, folder):
                found[folder] = identity
        self._warn_of_unknown([it for it in folders if it not in found])
        return found

    def _warn_of_unknown(self, folders: list[str]) -> None:
        home, of_accounts = self._known.home, list(filter(is_uuid, folders))
        is_in_use = bool(of_accounts) and self._known.has_deer_flow_run
        if is_in_use and any(has_contents(home, folder) for folder in of_accounts):
            message = (
                "some memories belong to no account, so this backup has no address for them. "
                "If an older backup has those addresses, keep it."
            )
            self._warn(Notice("no_emails", about(home, message)))
