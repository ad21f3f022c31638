"""What an archive says of who each user is, so that a restore can find them under another id."""

from collections.abc import Mapping
from typing import NamedTuple

from memcli._core.diagnostics import about
from memcli._core.errors import Notice, Warn
from memcli._disk.accounts import emails_by_folder, has_folder, is_uuid
from memcli._disk.former_ids import FormerIds, has_contents
from memcli._disk.known_accounts import KnownAccounts


class Identity(NamedTuple):
    """One user's."""

    email: str | None = None
    is_former: bool = False  # the address was this id's, which has no account any more


class Identities:
    """Those of one home's users. Users go by the names of their folders."""

    def __init__(self, known: KnownAccounts, warn: Warn) -> None:
        self._known, self._warn, self._former_ids = known, warn, FormerIds(known)

    def is_given_up(self, folder: str) -> bool:
        """Whether its user has moved to another id, and the folder has been removed since."""
        has_moved = self._former_ids.present_id_of(folder) is not None
        return has_moved and not has_folder(self._known.home, folder)

    def of(self, folders: list[str], earlier: Mapping[str, Identity]) -> Mapping[str, Identity]:
        """`earlier` is what the archive says that is about to be replaced.

        A folder with no account keeps its address until it is erased. The database may have been
        lost, and then nothing else says whose memory it is.
        """
        if self._known.are_in_postgres():
            return {}
        emails = emails_by_folder(self._known, self._warn)
        found = {folder: Identity(emails[folder]) for folder in folders if folder in emails}
        for folder in (it for it in folders if it not in emails):
            before = earlier.get(folder, Identity())
            email = emails.get(self._former_ids.present_id_of(folder) or "") or before.email
            if email and has_contents(self._known.home, folder):
                found[folder] = Identity(email, is_former=True) if emails else before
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
