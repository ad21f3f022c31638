"""At a terminal: a memory's name as a person would say it, and the shortest command that runs.

The library's messages and fixes have absolute paths, which is what a script needs.
"""

import os
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from functools import cache

from memcli import MemcliError
from memcli._cli.output import Names
from memcli._cli.people import People
from memcli._core.diagnostics import Command
from memcli._disk import locate
from memcli._disk.locate import hides_its_id
from memcli._disk.reach import Breadth, resolve

_OVER_ALL_AGENTS = ("forget", "prune", "trace")


class ShortNames(Names):
    """With `by_user`, a memory in a home goes by its user and agent, and else by its path."""

    def __init__(
        self,
        by_user: bool,
        home: Callable[[], str],
        own_memory: Callable[[], str | None] = lambda: None,
        checked: Container[str] = (),
    ) -> None:
        """`own_memory` gives this run's, and `checked` has those that were given as arguments."""
        super().__init__()
        self._own_memory, self._checked = own_memory, checked
        self._by_user, self._home, self._people_in = by_user, home, cache(People)

    def path(self, path: str) -> str:
        with suppress(OSError, ValueError):  # the folder is gone, or on another drive
            if os.path.isabs(path) and os.path.normpath(path) == path:  # `link/..` is no parent
                near = os.path.relpath(path)
                return min(os.path.join(".", near) if near[0] in "-~" else near, path, key=len)
        return path

    def memory(self, path: str) -> str:
        home, place = locate.place_of(path)
        if home and self._by_user and place.user not in (None, locate.DEFAULT_USER):
            return self._people_in(home).name_of(path)
        return self.path(path)

    def one_of_several(self, path: str) -> str:
        """A verdict on the default agent must not pass for one on all of that user's."""
        if _has_other_agents(path):
            return f"{self.memory(path)} (the default agent; --all-files checks all)"
        return self.memory(path)

    def closing_line(self, line: str) -> str:
        return f"`{line}`"  # so that it is not wrapped

    def command(self, command: Command, memory: str | None) -> str:
        if command.file and os.path.isabs(command.file):
            return command.with_place(self._options_for(command.file, command.name))
        if command.home:
            return command.with_place(self._home_options(command.home))
        if command.name == "files":
            home = (memory and locate.place_of(memory)[0]) or self._home()
            return command.with_place(self._home_options(home))
        memory = memory if memory and self._is_a_memory(memory) else self._own_memory()
        if command.file or not memory:
            return command
        return command.with_place(self._options_for(memory, command.name))

    def _is_a_memory(self, path: str) -> bool:
        """A message may also be about a home, an archive or an input."""
        return os.path.isabs(path) and bool(path in self._checked or locate.place_of(path)[0])

    def _options_for(self, path: str, command: str) -> list[str]:
        would_widen = command in _OVER_ALL_AGENTS and _has_other_agents(path)
        forms = [*([] if would_widen else self._by_name(path)), ["--file", self.path(path)]]
        return min(forms, key=lambda words: len(" ".join(words)))

    def _by_name(self, path: str) -> Iterator[list[str]]:
        """The options that lead there, whether or not today's variables are still set.

        One may have been set for this command alone, and the fix would then reach someone else.
        """
        home, place = locate.place_of(path)
        if not (home and place.user):
            return
        name = self._people_in(home).user_name(place.user)
        is_hashed = hides_its_id(name)
        agents = {place.agent, place.agent or os.environ.get("MEMCLI_AGENT") or None}
        for user in [None] if is_hashed else [None, name]:
            users = {user, user or os.environ.get("MEMCLI_USER") or None}
            named = {"--user": user, "--agent": place.agent}
            words = [word for flag, value in named.items() if value for word in (flag, value)]
            words += self._home_options(home)
            with suppress(MemcliError, OSError):
                found = {_path_of(home, u, a) for u in users for a in agents}
                if found == {path} and (words or not os.environ.get("MEMCLI_FILE")):
                    yield words

    def _home_options(self, home: str) -> list[str]:
        with suppress(MemcliError, OSError):
            if home == locate.find_home() == locate.nearest_home():
                return []
        return ["--home", self.path(home)]


def _path_of(home: str, user: str | None, agent: str | None) -> str:
    return resolve(home, user, agent, Breadth.MEMORY, lambda notice: None).path


def _has_other_agents(path: str) -> bool:
    """Whether it is a default agent's memory, and its user's name stands for more than that."""
    home, place = locate.place_of(path)
    with suppress(OSError):
        if home and not place.agent:
            return len(list(locate.places_of(home, place.user, or_history=True))) > 1
    return False
