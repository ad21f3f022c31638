"""The ids that one person has had, as `restore` has noted them in the home.

After a lost database, people sign up again and get new ids. What is kept under the old ones stays,
and is still theirs.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from memcli._core.errors import UnreadableError
from memcli._disk import fs, ownership
from memcli._disk.known_accounts import KnownAccounts

NOTE = ".memcli-former-ids"  # on each line, the folders of one person, with the newest last
_FOLDER_NAME = "[A-Za-z0-9_-]+"


class FormerIds:
    """Reads one home's note, once. Ids go by the names of their folders."""

    def __init__(self, known: KnownAccounts) -> None:
        self._known, self.path = known, os.path.join(known.home, NOTE)

    def of(self, folder: str) -> list[str]:
        """The user's other ids. Only the id that they log in with has any."""
        ids = self._people.get(folder, [])
        in_use = [it for it in ids if it in self._with_an_account] or ids[-1:]
        return [it for it in ids if it not in in_use] if folder in in_use else []

    def by_present_id(self) -> dict[str, list[str]]:
        return {folder: ids for folder in self._people if (ids := self.of(folder))}

    def note(self, people: list[list[str]]) -> None:
        new = [ids for ids in people if ids[1:] and ids != self._people.get(ids[-1])]
        if not new:
            return
        ownership.make_folder(self._known.home)
        is_first = not os.path.exists(self.path)
        with open(self.path, "ab", opener=fs.opener) as file:  # no other process's line is lost
            file.write("".join(f"\n{' '.join(ids)}" for ids in new).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        if is_first:
            home = fs.Access.of(os.stat(self._known.home))
            ownership.give(self.path, home.for_companion())

    @cached_property
    def _people(self) -> dict[str, list[str]]:
        """For each id, all of that person's."""
        people: dict[str, list[str]] = {}
        for line in self._lines():
            earlier = dict.fromkeys(it for one in line for it in people.get(one, ()))
            ids = [*(it for it in earlier if it not in line), *line]
            people |= dict.fromkeys(ids, ids)
        return people

    def _lines(self) -> Iterator[list[str]]:
        note = fs.read(self.path)
        for line in note.raw.decode(errors="replace").splitlines() if note else []:
            yield list(dict.fromkeys(re.findall(_FOLDER_NAME, line)))

    @cached_property
    def _with_an_account(self) -> set[str]:
        with suppress(UnreadableError):  # then the newest id is taken to have it
            return set(self._known.present().users)
        return set()
