"""Which home, user and agent a person means, and whether they are there.

A user goes by id, by the start of a UUID, or by email address. A mistyped name must not pass.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from memcli._core.errors import (
    InvalidError,
    MemcliError,
    NotFoundError,
    Notice,
    UnreadableError,
    Warn,
)
from memcli._core.messages import listed
from memcli._disk import fs, locate
from memcli._disk.locate import Located

_UUID = "[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"
_LEAST_DIGITS = 8


class Target(NamedTuple):
    """What a caller named. None stands for any."""

    home: str
    user: str | None  # the id
    agent: str | None

    @property
    def is_default(self) -> bool:
        return (self.user, self.agent) == (locate.DEFAULT_USER, None)

    def require(self) -> None:
        home = self.home
        if not locate.may_exist(home):
            raise NotFoundError("there is no such folder. Check --home.", home)
        if self.user is not None and not self._has_user(self.user):
            raise NotFoundError(f"there is no user {self.user}. `memcli files` lists them.", home)
        if not self.has_agent():
            whose = "no user has an" if self.user is None else f"the user {self.user} has no"
            raise NotFoundError(f"{whose} agent {self.agent}. `memcli files` lists them.", home)
        if not (self.user or locate.is_home(home) or self._has_any_memory()):
            raise NotFoundError("it is no deer-flow home, and has no memory. Check --home.", home)

    def require_unless_first(self) -> None:
        """`require`, but in a home with no user yet any name may be a first save's."""
        if locate.user_folders(self.home):
            self.require()

    def places_of_accounts(self) -> Iterator[Located]:
        """Where each of these users whom the database knows has a memory, or would get one."""
        agent = self.agent and self.agent.lower()
        for folder, user in accounts_in(self.home).users.items():
            is_named = self.user is None or locate.user_folder(self.user) == folder
            if is_named and (agent is None or is_configured(self.home, folder, agent)):
                yield Located(locate.memory_path(self.home, user, agent), folder, agent)

    def has_agent(self) -> bool:
        if self.agent is None or self._places():
            return True
        folder = self.user and locate.user_folder(self.user)
        return is_configured(self.home, folder, self.agent.lower())

    def _has_user(self, user: str) -> bool:
        folder = locate.user_folder(user)
        has_folder = locate.may_exist(os.path.join(self.home, "users", folder))
        return has_folder or folder in accounts_in(self.home).users

    def _has_any_memory(self) -> bool:
        return any(locate.has_memory(place.path, or_history=True) for place in self._places())

    def _places(self) -> list[Located]:
        def fail(error: OSError) -> None:
            raise fs.explain(error) from error

        return locate.places(self.home, self.user, self.agent, fail, or_history=True)


class Accounts(NamedTuple):
    """Whom deer-flow's database knows. Users go by the names of their folders."""

    users: dict[str, str]  # each one's id
    agents: frozenset[tuple[str, str]]  # a user, and the agent's name


def accounts_in(home: str) -> Accounts:
    path = locate.database_in(home)
    if not os.path.lexists(path):
        return Accounts({}, frozenset())
    return _accounts(home, fs.signature(path), fs.signature(f"{path}-wal"))


def is_configured(home: str, user_folder: str | None, agent: str) -> bool:
    """Whether deer-flow has this agent: for this user, or with None for any, or for all of them."""
    roots = [home, *([os.path.join(home, "users", user_folder)] if user_folder else [])]
    if any(os.path.isfile(os.path.join(root, "agents", agent, "config.yaml")) for root in roots):
        return True
    known = accounts_in(home).agents
    return (user_folder, agent) in known if user_folder else any(agent == n for _, n in known)


def refuse_unknown_address(path: str, user: str) -> None:
    """Refuse to make a folder for an address that has no account to log in with."""
    home, place = locate.place_of(path)
    if home is None or locate.may_exist(os.path.join(home, "users", place.user or "")):
        return
    if (users := accounts_in(home).users) and place.user not in users:
        raise NotFoundError(
            f"deer-flow's database has no user {user}. Check the address: `memcli files` has all.",
            home,
        )


@lru_cache(maxsize=2)
def _accounts(home: str, *versions: object) -> Accounts:
    from memcli._disk import databases

    users = {locate.user_folder(user): user for user, _ in databases.emails(home)}
    agents = ((locate.user_folder(user), name.lower()) for user, name in databases.agents(home))
    return Accounts(users, frozenset(agents))


def path_and_target(
    home: str, user: str | None, agent: str | None, warn: Warn
) -> tuple[str, Target]:
    """The path of a memory, and whose it is."""
    user_id = None if user is None else id_named(home, user, warn)
    path = locate.memory_path(home, user_id, agent)
    if user is None and path != locate.older_path(home, agent):
        user_id = id_named(home, locate.DEFAULT_USER, warn)
    target = Target(home, user_id, agent)
    if user_id and _has_folder(home, user_id) and not os.path.isdir(os.path.dirname(path)):
        with suppress(MemcliError):
            if not target.has_agent():
                message = f"the user {user_id} has no agent {agent}. `memcli files` lists all."
                warn(Notice("no_such_agent", f"{home}: {message}"))
    return path, target


def id_named(home: str, name: str, warn: Warn) -> str:
    """The id that a name stands for. A name that stands for no other id is one itself."""
    if _has_folder(home, name):
        return name
    try:
        folders = locate.user_folders(home)
    except OSError:  # a home may let a user in, and not let them list the others
        folders = []
    found = _by_email(home, name) if "@" in name else by_prefix(folders, name)
    if not found and re.fullmatch("[0-9a-fA-F-]{8,}", name):
        with suppress(UnreadableError):
            found = by_prefix(list(accounts_in(home).users), name)
    if len(found) > 1:
        raise InvalidError(
            f"the user {name!r} could be {listed(found)}. Give more of the id.", home
        )
    user_id = found[0] if found else name
    if folders and not _has_folder(home, user_id):
        nearest = listed(_nearest(home, name, folders))
        message = f"the user {name} has no folder. Nearest: {nearest}. `memcli files` lists all."
        warn(Notice("no_such_user", f"{home}: {message}"))
    return user_id


def emails_by_folder(home: str, warn: Warn) -> dict[str, str]:
    """The addresses that deer-flow knows. They are only shown, so trouble is only a warning."""
    from memcli._disk import databases

    try:
        return {locate.user_folder(user): email for user, email in databases.emails(home)}
    except UnreadableError as error:
        warn(Notice("no_emails", str(error)))
        return {}


def short_names(folders: list[str]) -> dict[str, str]:
    """For each folder, a short name that `--user` takes: eight digits, if they are enough."""
    uses = Counter(folder[:_LEAST_DIGITS].lower() for folder in folders)
    clear = (f for f in folders if re.fullmatch(_UUID, f) and uses[f[:_LEAST_DIGITS].lower()] == 1)
    return {f: f for f in folders} | {f: f[:_LEAST_DIGITS] for f in clear}


def _has_folder(home: str, user: str) -> bool:
    return locate.may_exist(os.path.join(home, "users", locate.user_folder(user)))


def by_prefix(folders: list[str], name: str) -> list[str]:
    if len(start := _digits(name)) < _LEAST_DIGITS:
        return []
    return [f for f in folders if _digits(f).startswith(start) and re.fullmatch(_UUID, f)]


def _digits(uuid: str) -> str:
    return uuid.replace("-", "").lower()


def _by_email(home: str, address: str) -> list[str]:
    from memcli._disk import databases

    try:
        known = databases.emails(home)
    except UnreadableError as error:
        error.cause += " Name the user by id instead."
        raise
    exact = [user for user, email in known if email == address]
    return exact or [user for user, email in known if email.casefold() == address.casefold()]


def _nearest(home: str, name: str, folders: list[str]) -> list[str]:
    from rapidfuzz import fuzz, process

    emails, short = emails_by_folder(home, lambda notice: None), short_names(folders)
    is_hex = re.fullmatch("[0-9a-fA-F-]{4,}", name)
    names = [short[f] if is_hex or f not in emails else emails[f] for f in folders]
    found = process.extract(name, names, scorer=fuzz.ratio, processor=str.lower, limit=3)
    return [match for match, _, _ in found]
