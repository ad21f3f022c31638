"""At a terminal: a memory's name as a person would say it, and the shortest command that runs.

The library's messages and fixes have absolute paths, which is what a script needs.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise

from memcli import MemcliError
from memcli._cli.output import Names
from memcli._cli.people import People
from memcli._core.messages import shell_line
from memcli._disk import locate
from memcli._disk.reach import Breadth, resolve

_SHELL_WORD = r"""(?:'[^']*'|"[^"]*"|[^\s'"])+"""
# What a message quotes, which is a stored text and stays as it is; or a command that it advises.
_QUOTE_OR_ADVICE = r'("[^"]*")|(?<=`)(memcli [^`]*)(?=`)|(?<=: )(memcli forget .*)'
_PLACES = {"--file", "--home", "--user", "--agent", "--all-files"}
_OVER_ALL_AGENTS = ("forget", "prune", "trace")


class ShortNames(Names):
    """With `by_user`, a memory in a home goes by its user and agent, and else by its path."""

    def __init__(self, by_user: bool, home: Callable[[], str]) -> None:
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

    def message(self, text: str, about: str | None) -> str:
        """`about` is the memory on which an advised command is to act."""
        path, colon, rest = text.partition(": ")
        if colon and os.path.isabs(path):
            return f"{self.memory(path)}: {self.message(rest, about)}"
        parts = []
        for number, part in enumerate(re.split(_QUOTE_OR_ADVICE, text)):
            if part and number % 4 == 0:
                part = self._without_this_folder(part)
            elif part and number % 4 > 1:
                part = self.fix(part, about)
                part = f"`{part}`" if number % 4 == 3 else part  # so that it is not wrapped
            parts.append(part or "")
        return "".join(parts)

    def fix(self, line: str, about: str | None = None) -> str:
        words = re.findall(_SHELL_WORD, line)
        if " ".join(words) != line or "$(" in line:
            return line
        if words[0] != "memcli":
            return " ".join(map(self._shell_path, words))
        flags = words[: words.index("--")] if "--" in words else words
        for at, (flag, word) in enumerate(pairwise(flags)):
            if flag in ("--file", "--home") and os.path.isabs(path := shlex.split(word)[0]):
                is_file = flag == "--file"
                place = self._options_for(path, words[1]) if is_file else self._home_options(path)
                return " ".join([*words[:at], *map(shell_line, place), *words[at + 2 :]])
        # Advice to `import` is about a file that is no memory, so it says nothing of where to.
        if words[1] == "import" or _PLACES.intersection(flags):
            return line
        if words[1] == "files":
            place = self._home_options((about and locate.place_of(about)[0]) or self._home())
        else:
            place = self._options_for(about, words[1]) if about else []
        return " ".join([line, *map(shell_line, place)])

    def _shell_path(self, word: str) -> str:
        is_a_path = word.lstrip("'").startswith(os.sep)
        return shell_line(self.path(shlex.split(word)[0])) if is_a_path else word

    def _without_this_folder(self, text: str) -> str:
        with suppress(OSError):
            if (here := os.getcwd()) != os.path.dirname(here):
                return re.sub(rf"(?<![^ (']){re.escape(here + os.sep)}(?=[\w.])", "", text)
        return text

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
        is_hashed = re.search(r"-[0-9a-f]{16}$", name)  # that is not the user's id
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
