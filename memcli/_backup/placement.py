"""One user of an archive, and the folder that they have in the home that is restored."""

import os
from typing import NamedTuple

from memcli._backup.archive import Listed
from memcli._backup.identities import Account
from memcli._backup.saved import Whose
from memcli._core.diagnostics import about
from memcli._core.errors import Notice, Warn
from memcli._disk import locate
from memcli._disk.accounts import by_prefix
from memcli._disk.locate import Located
from memcli._disk.reach import Reach

Turn = tuple[Located | None, str]  # what the archive has for a memory, and that memory's path


class Placement(NamedTuple):
    """`user_id` and `email` are those of the folder's account, if the home's database has one."""

    listed: Listed
    home: str
    folder: str | None
    user_id: str | None
    email: str | None
    present_folder: str | None  # which has their address, if that is another than in the backup
    may_be_anothers: bool = False  # nothing but the address says that `present_folder` is theirs
    moved_to_before: str | None = None  # by an earlier restore, if that account is gone too

    @property
    def old_folder(self) -> str | None:
        """Their folder in the backup, if they go to another one."""
        return self.listed.user if self.listed.user != self.folder else None

    @property
    def address(self) -> str:
        """The one in the backup, for comparing. It is blank if there is none."""
        return (self.listed.identity.email or "").casefold()

    @property
    def stays_behind(self) -> bool:
        """Whether it is a former id, which is restored apart from that person's present one."""
        return self.present_folder not in (None, self.folder)

    @property
    def was_deleted(self) -> bool:
        """Whether the account was deleted before the backup. To skip such a user is no failure."""
        return self.listed.identity.account is Account.DELETED

    def whose(self, reach: Reach) -> Whose:
        return Whose(has_other_id=bool(self.old_folder), is_named=reach.user_as_named is not None)

    def path_of(self, agent: str | None) -> str:
        """Unlike `locate.path_in`, it keeps the capitals in the name of an agent's folder."""
        root = os.path.dirname(locate.path_in(self.home, self.folder, None))
        return os.path.join(root, *(("agents", agent) if agent else ()), locate.FILE_NAME)

    def turns(self, saved: list[Located], reach: Reach, warn: Warn) -> list[Turn]:
        """Each path within `reach`, with what is `saved` for it, in the order to restore them in.

        An agent that is only here goes first. In a shared history, it could not tell afterwards
        which forgets are new to it.
        """
        by_agent = {place.agent: place for place in saved if reach.includes_agent(place.agent)}
        only_here: list[Turn] = []
        for path, _, agent in locate.places_of(self.home, self.folder):
            place = by_agent.get(agent)
            is_saved = place and os.path.isdir(os.path.dirname(place.path))
            if reach.includes_agent(agent) and not is_saved and locate.has_memory(path):
                message = (
                    "the backup does not have this memory, so it keeps all but what was forgotten"
                )
                warn(Notice("not_in_backup", about(path, message)))
                only_here.append((by_agent.pop(agent, None), path))
        return [*only_here, *((place, self.path_of(agent)) for agent, place in by_agent.items())]


def is_named_by_id(name: str | None, folder: str | None) -> bool:
    """Whether the `name` that the operator gave is this folder's id, and no address."""
    if name is None or folder is None:
        return False
    return locate.user_folder(name) == folder or bool(by_prefix([folder], name))
