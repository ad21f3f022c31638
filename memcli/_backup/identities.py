"""What an archive says of who each user is, so that a restore can find them under another id."""

from collections.abc import Mapping
from typing import NamedTuple

from memcli._core.errors import Warn
from memcli._disk.accounts import emails_by_folder
from memcli._disk.former_ids import FormerIds
from memcli._disk.known_accounts import KnownAccounts

Addresses = Mapping[str, str]  # by the name of a user's folder


class Identity(NamedTuple):
    """One user's."""

    email: str | None = None
    former_ids: tuple[str, ...] = ()


def identities_in(known: KnownAccounts, warn: Warn, earlier: Addresses) -> dict[str, Identity]:
    """By folder. `earlier` has the addresses in the archive that is about to be replaced."""
    emails = {} if known.are_in_postgres() else emails_by_folder(known, warn)
    former = FormerIds(known).by_present_id()
    moved = {folder for ids in former.values() for folder in ids}
    earlier = {folder: email for folder, email in earlier.items() if folder not in moved}
    if not known.are_in_postgres() and _is_database_lost(emails, earlier):
        emails = {**earlier, **emails}
    return {
        folder: Identity(emails.get(folder), tuple(former.get(folder, ())))
        for folder in (emails.keys() | former.keys()) - moved
    }


def as_in_the_earlier_archive(earlier: Addresses) -> dict[str, Identity]:
    return {folder: Identity(email) for folder, email in earlier.items()}


def _is_database_lost(emails: Addresses, earlier: Addresses) -> bool:
    """A few accounts may have been deleted, but not most of them."""
    return 2 * len(earlier.keys() - emails.keys()) > len(earlier)
