"""One user of an archive, and the folder that they have in the home that is restored."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from memcli._backup.archive import Listed
from memcli._core.diagnostics import about
from memcli._core.errors import Notice, Warn
from memcli._disk import locate
from memcli._disk.locate import Located
from memcli._disk.reach import Reach


class Arrival(NamedTuple):
    """`user_id` and `email` are those of the folder's account, if the home's database has one."""

    listed: Listed
    home: str
    folder: str | None
    user_id: str | None
    email: str | None

    @property
    def old_folder(self) -> str | None:
        """Their folder in the backup, if they go to another one."""
        return self.listed.user if self.listed.user != self.folder else None

    @property
    def all_folders(self) -> list[str]:
        """Each that they are known to have had, with the one that they go to last."""
        older = dict.fromkeys([*self.listed.identity.former_ids, self.listed.user])
        return [it for it in (*(it for it in older if it != self.folder), self.folder) if it]

    def path_of(self, agent: str | None) -> str:
        root = os.path.join(self.home, "users", self.folder) if self.folder else self.home
        return os.path.join(root, *(("agents", agent) if agent else ()), locate.FILE_NAME)

    def lacking(self, saved: list[Located], reach: Reach) -> list[str]:
        """The paths of the user's memories within `reach` that are not among the `saved`."""
        names = {place.agent for place in saved}
        places = (it for it in locate.places_of(self.home, self.folder) if it.agent not in names)
        wanted = (place.path for place in places if reach.includes_agent(place.agent))
        return list(filter(locate.has_memory, wanted))

    def pairs(
        self, saved: list[Located], reach: Reach, warn: Warn
    ) -> Iterator[tuple[Located, str]]:
        """Each of the `saved` memories that is within `reach`, with the path that it goes to."""
        for path in self.lacking(saved, reach):
            message = "the backup does not have this memory, so its facts stay as they are"
            warn(Notice("not_in_backup", about(path, message)))
        wanted = (place for place in saved if reach.includes_agent(place.agent))
        return ((place, self.path_of(place.agent)) for place in wanted)
