"""Whether a home, a user and an agent are there. A check of a mistyped name must not pass."""

import os
from functools import lru_cache
from typing import NamedTuple

from memcli._core.errors import NotFoundError
from memcli._disk import fs, locate
from memcli._disk.locate import Located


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
        """In a home with no user yet, any name may be that of a first save which is under way."""
        if locate.user_folders(self.home):
            self.require()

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
    """A folder for an email address that has no account would belong to nobody who can log in."""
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
