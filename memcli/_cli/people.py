"""Naming a memory as a person would: `ann@example.com/coder`."""

import os
import re
from contextlib import suppress
from functools import cached_property

from memcli._cli.output import with_options
from memcli._disk import locate
from memcli._disk.accounts import emails_by_folder, short_names
from memcli._disk.locate import Located


class People:
    """The users of one home."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._about = re.compile(rf"({re.escape(home + os.sep)}\S*?memory\.json): ")

    @cached_property
    def _emails(self) -> dict[str, str]:
        return emails_by_folder(self._home, lambda notice: None)

    @cached_property
    def _names(self) -> dict[str, str]:
        with suppress(OSError):
            return short_names(locate.user_folders(self._home))
        return {}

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

    def retold(self, message: str, is_error: bool, by_name: bool) -> str:
        """A message about one of many memories. Its advice has to name the file."""
        if not (found := self._about.match(message)):
            return message
        rest = with_options(message[found.end() :], {"file": (path := found[1])})
        if not by_name:
            return f"{path}: {rest}"
        name = self.name_of(path)
        return f"{name} ({path}): {rest}" if is_error else f"{name}: {rest}"
