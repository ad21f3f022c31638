"""From the flags and variables that name a memory to what the command reaches."""

import os
from functools import cached_property
from typing import NamedTuple

from memcli import InvalidError, Notice
from memcli._core.diagnostics import about
from memcli._core.errors import Warn
from memcli._disk import locate
from memcli._disk.reach import Breadth, Reach, resolve

_FILE, _USER, _AGENT = "MEMCLI_FILE", "MEMCLI_USER", "MEMCLI_AGENT"


class Flags(NamedTuple):
    """What was typed."""

    file: str | None = None
    home: str | None = None
    user: str | None = None
    agent: str | None = None


class Naming:
    """A variable means what its flag means, and a flag beats any variable."""

    def __init__(self, flags: Flags, warn: Warn) -> None:
        self.flags, self._warn = flags, warn
        self.user = _variable(_USER) if flags.user is None else flags.user
        self.agent = _variable(_AGENT) if flags.agent is None else flags.agent

    @cached_property
    def home(self) -> str:
        return locate.find_home(self.flags.home)

    @property
    def has_file(self) -> bool:
        return self.flags.file is not None or self._file_variable is not None

    def file(self) -> str | None:
        """The one file that is named, if any."""
        flags = self.flags
        if flags.file is not None and (flags.user, flags.agent) != (None, None):
            raise InvalidError("--file cannot go with --user or --agent. Give one or the other.")
        if self._file_variable and (self.user or self.agent):
            other = _USER if self.user else _AGENT
            raise InvalidError(f"{_FILE} and {other} are both set. Unset one, or give its flag.")
        return self._file_variable or flags.file

    def reach(self, breadth: Breadth) -> Reach:
        if self.flags.file is not None:
            raise InvalidError("--file names one file, but this runs on all. Give --home instead.")
        return resolve(self.home, self.user, self.agent, breadth, self._warn)

    def refuse_empty_variables(self) -> None:
        """Before a wide write: `MEMCLI_USER=$who` with no `who` must not stand for everyone."""
        for name, named in ((_USER, self.user), (_AGENT, self.agent)):
            if named is None and name in os.environ:
                raise InvalidError(f"{name} is set, but empty. Give it a name, or unset it.")

    def warn_of_all_users(self, refuse: bool = False) -> None:
        """Before a write to all files, say that MEMCLI_FILE does not narrow it."""
        if self._file_variable is None or self.user:
            return
        message = f"{_FILE} is set, but does not narrow --all-files. Give --user, or unset it."
        if refuse:
            raise InvalidError(message, self.home)
        self._warn(Notice("all_users", about(self.home, message)))

    @property
    def _file_variable(self) -> str | None:
        return _variable(_FILE) if self.flags == Flags() else None


def _variable(name: str) -> str | None:
    return os.environ.get(name) or None
