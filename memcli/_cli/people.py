"""Naming a memory as a person would: `ann@example.com/coder`."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from memcli._cli.output import Names
from memcli._disk import locate
from memcli._disk.accounts import emails_by_folder, short_names
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.locate import Located


class People:
    """The users of one home."""

    def __init__(self, home: str) -> None:
        self._home = home

    @cached_property
    def _emails(self) -> dict[str, str]:
        return emails_by_folder(KnownAccounts(self._home), lambda notice: None)

    @cached_property
    def _names(self) -> dict[str, str]:
        with suppress(OSError):
            return short_names(locate.user_folders(self._home))
        return {}

    def has_memory_at(self, path: str) -> bool:
        return path.startswith(self._home + os.sep) and os.path.basename(path) == locate.FILE_NAME

    def whose(self, path: str) -> Located:
        parts = os.path.relpath(path, self._home).split(os.sep)
        user = parts[1] if parts[0] == "users" else None
        return Located(path, user, parts[-2] if parts[-3:-2] == ["agents"] else None)

    def name_of(self, path: str, email: str | None = None) -> str:
        _, user, agent = self.whose(path)
        name = "(no user)" if user is None else self.user_name(user, email)
        return f"{name}/{agent}" if agent else name

    def user_name(self, folder: str, email: str | None = None) -> str:
        return self._emails.get(folder) or email or self._names.get(folder, folder)


class NamesAmongMany(Names):
    """For a pipe, in a run on many memories: each advised command has to name its file."""

    def __init__(self, place: Sequence[str], people: People, by_name: bool, is_error: bool) -> None:
        super().__init__(place)
        self._people, self._by_name, self._is_error = people, by_name, is_error

    def memory(self, path: str) -> str:
        if not (self._by_name and self._people.has_memory_at(path)):
            return path
        name = self._people.name_of(path)
        return f"{name} ({path})" if self._is_error else name

    def place_of(self, memory: str | None) -> Sequence[str]:
        if memory and self._people.has_memory_at(memory):
            return ["--file", memory]
        return super().place_of(memory)
