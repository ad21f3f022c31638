"""The one answer to "what does this command reach?": which users, agents and summaries."""

import glob
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from memcli._core.diagnostics import Command, Message, about
from memcli._core.document import DEFAULT_AGENT
from memcli._core.errors import (
    InvalidError,
    MemcliError,
    NotFoundError,
    Notice,
    Warn,
    looking_in,
)
from memcli._core.messages import listed
from memcli._disk import fs, locate, moved_memories
from memcli._disk.accounts import has_folder, id_named, is_configured, no_database_for
from memcli._disk.former_ids import FormerIds
from memcli._disk.known_accounts import Accounts, KnownAccounts, accounts_in
from memcli._disk.locate import DEFAULT_USER, Located
from memcli._disk.sidecar import Sidecar
from memcli._disk.stored_users import users_in_databases


class Breadth(Enum):
    """What a command takes where no user or no agent is named."""

    MEMORY = auto()  # one user's default agent
    USER = auto()  # all of one user's agents
    HOME = auto()  # all agents of all users


class Reach(NamedTuple):
    """The memories of a home that a command may read or change."""

    home: str
    # The user's id. None stands for `every_user`, or else for the home's own memory, which is from
    # before deer-flow had users.
    user: str | None
    agent: str | None  # None stands for every agent
    every_user: bool = False
    # Whether it includes the summaries that a user's agents share. Naming an agent leaves them out.
    shared_summaries: bool = True
    user_as_named: str | None = None  # for finding the user in a backup, where the id may differ

    @property
    def user_folder(self) -> str | None:
        return None if self.user is None else locate.user_folder(self.user)

    @property
    def custom_agent(self) -> str | None:
        return None if self.agent == DEFAULT_AGENT else self.agent

    @property
    def path(self) -> str:
        """The path of its one memory, or of its one user's default agent."""
        return locate.path_in(self.home, self.user_folder, self.custom_agent)

    @property
    def is_default(self) -> bool:
        """Whether it is what a command takes in a home that has no users yet."""
        return self.user == DEFAULT_USER and self.custom_agent is None

    def includes_user(self, folder: str | None) -> bool:
        return self.every_user or folder == self.user_folder

    def includes_agent(self, agent: str | None) -> bool:
        return self.agent in (None, (agent or DEFAULT_AGENT).lower())

    def includes(self, user_folder: str | None, agent: str | None) -> bool:
        return self.includes_user(user_folder) and self.includes_agent(agent)

    def user_folders(self) -> list[str | None]:
        return [None, *locate.user_folders(self.home)] if self.every_user else [self.user_folder]

    def places(
        self, on_error: Callable[[OSError], None], or_history: bool = False
    ) -> list[Located]:
        """Each place that has a folder, whether or not it has a memory yet."""
        try:
            folders = self.user_folders()
        except OSError as error:
            on_error(error)
            return []
        found: list[Located] = []
        for folder in folders:
            try:
                own = locate.places_of(self.home, folder, or_history)
                found += (place for place in own if self.includes_agent(place.agent))
            except OSError as error:
                on_error(error)
        return found

    def places_to_search(self, warn: Warn) -> list[Located]:
        with looking_in(self.home, warn):
            return self.places(_raise, or_history=True)
        return []

    def places_of_accounts(self) -> Iterator[Located]:
        """Where each of its users whom the database knows has a memory, or would get one."""
        agent, known = self.custom_agent, KnownAccounts(self.home)
        for folder in filter(self.includes_user, known.in_all_databases().users):
            if agent is None or is_configured(known, folder, agent):
                yield Located(locate.path_in(self.home, folder, agent), folder, agent)

    def in_the_original_home(self) -> list["Reach"]:
        """If the memories have been moved here, the same reach where the users' other files are."""
        original = moved_memories.original_home(self.home)
        return [self._replace(home=original)] if original else []

    def of_former_ids(self, warn: Warn) -> list["Reach"]:
        """The same reach under each id that its one user had before a restore."""
        if self.every_user or self.user_folder is None:
            return []
        former = FormerIds(KnownAccounts(self.home))
        with looking_in(former.path, warn):
            return list(map(self._under, former.of(self.user_folder)))
        return []

    def of_unclaimed_ids(self) -> list["Reach"]:
        """For a user named by address, the same reach under each id that may have been theirs."""
        if "@" not in (self.user_as_named or "") or self.user_folder is None:
            return []
        with suppress(MemcliError, OSError):  # the rest of the search tells of those
            return list(map(self._under, FormerIds(KnownAccounts(self.home)).unclaimed()))
        return []

    def require(self, or_deleted: bool = False) -> None:
        """Raise unless it is there. With `or_deleted`, an agent that only history knows is too."""
        home = self.home
        if not locate.may_exist(home):
            raise NotFoundError("there is no such folder. Check --home.", home)
        if self.user is not None and not self._has_user(self.user):
            raise NotFoundError(_no_such_user(home, self.user), home)
        if not self.has_agent(or_deleted):
            whose = "no user has an" if self.user is None else f"the user {self.user} has no"
            raise NotFoundError(
                Message("{} agent {}. {} lists them.", whose, self.agent, Command("files")), home
            )
        if not (self.user or locate.is_home(home) or self._has_any_memory()):
            raise NotFoundError("it is no deer-flow home, and has no memory. Check --home.", home)

    def require_for_a_change(self, or_deleted: bool = False) -> None:
        """`require`, but in a home with no users yet, the first save may be under way."""
        is_new = self.is_default and os.path.isdir(self.home) and not locate.user_folders(self.home)
        if not is_new:
            self.require(or_deleted)

    def has_agent(self, or_deleted: bool) -> bool:
        agent = self.custom_agent
        if agent is None or self.places(_raise, or_deleted):
            return True
        return is_configured(KnownAccounts(self.home), self.user_folder, agent)

    def _under(self, user: str) -> "Reach":
        return self._replace(user=user, user_as_named=user)

    def _has_user(self, user: str) -> bool:
        if has_folder(self.home, user) or self.user_folder in accounts_in(self.home).users:
            return True
        return user in users_in_databases(self.home)

    def _has_any_memory(self) -> bool:
        places = self.places(_raise, or_history=True)
        return any(locate.has_memory(place.path, or_history=True) for place in places)


def resolve(home: str, user: str | None, agent: str | None, breadth: Breadth, warn: Warn) -> Reach:
    """The reach of a command that names this `user` and this `agent`, or with None does not."""
    named_agent = None if agent is None else locate.agent_folder(agent)
    unnamed_agent = DEFAULT_AGENT if breadth is Breadth.MEMORY else None
    reach = Reach(home, None, named_agent or unnamed_agent, shared_summaries=agent is None)
    if user is not None:
        reach = reach._replace(user=id_named(home, user, warn), user_as_named=user)
    elif breadth is Breadth.HOME:
        reach = reach._replace(every_user=True)
    else:
        reach = reach._replace(user=_unnamed_user(reach, warn))
    if breadth is Breadth.MEMORY:
        moved_memories.refuse(home, reach.custom_agent)
        _warn_of_unknown_agent(reach, warn)
    return reach


def reach_of_file(path: str, user: str | None) -> Reach | None:
    """For a memory that was named by its path. None unless it lies in a home."""
    home, place = locate.place_of(path)
    if home is None:
        return None
    # The folder's name stands for itself, also where it hides the user's id.
    is_its_id = user is not None and locate.user_folder(user) == place.user
    agent = place.agent or DEFAULT_AGENT
    return Reach(home, user if is_its_id else place.user, agent, False, place.agent is None)


def refuse_a_mistyped_path(path: str) -> None:
    """A `forget` creates a missing memory, to stop a first save. A typo must not pass for that."""
    is_usual_name = os.path.basename(path) == locate.FILE_NAME
    if is_usual_name and locate.has_memory(path, or_history=True):
        return
    if locate.may_exist(path) or locate.may_exist(Sidecar(path).folder):
        return
    if reach := reach_of_file(path, None):
        reach.require_for_a_change(or_deleted=True)
        return
    folder = glob.escape(os.path.dirname(path))
    if any(glob.glob(os.path.join(folder, name)) for name in (locate.FILE_NAME, ".*.memcli")):
        raise NotFoundError("there is no such file, but another memory beside it. Check it.", path)


def _unnamed_user(reach: Reach, warn: Warn) -> str | None:
    """Whose memory is meant where nobody is named. None is the home's own."""
    home, agent = reach.home, reach.custom_agent
    # Without the database there is no telling, so one that cannot be read raises.
    if not has_folder(home, DEFAULT_USER) and (accounts := accounts_in(home)).users:
        return _only_account(home, accounts, warn)
    has_default = locate.has_memory(locate.path_in(home, DEFAULT_USER, agent))
    if not has_default and locate.has_memory(locate.path_in(home, None, agent)):
        return None
    with suppress(MemcliError):
        if accounts_in(home).users:
            message = "no user is named, so this is the user `default`, who has no account."
            warn(Notice("default_user", about(home, f"{message} To name another, give --user.")))
    return id_named(home, DEFAULT_USER, warn)


def _only_account(home: str, accounts: Accounts, warn: Warn) -> str:
    names = [accounts.emails.get(folder, user) for folder, user in accounts.users.items()]
    if len(names) > 1:
        cause = f"no user is named, and there are several: {listed(sorted(names))}. Give --user."
        raise InvalidError(cause, home)
    warn(
        Notice(
            "only_account", about(home, f"no user is named, so this is {names[0]}, the only one.")
        )
    )
    return next(iter(accounts.users.values()))


def _warn_of_unknown_agent(reach: Reach, warn: Warn) -> None:
    if reach.user is None or not has_folder(reach.home, reach.user):
        return
    with suppress(MemcliError):
        if not (os.path.isdir(os.path.dirname(reach.path)) or reach.has_agent(or_deleted=True)):
            message = Message(
                "the user {} has no agent {}. {} lists all.",
                reach.user,
                reach.agent,
                Command("files"),
            )
            warn(Notice("no_such_agent", about(reach.home, message)))


def _raise(error: OSError) -> None:
    raise fs.explain(error) from error


def _no_such_user(home: str, user: str) -> Message:
    if "@" in user and not KnownAccounts(home).has_a_database():
        return no_database_for(user)
    return Message("there is no user {}. {} lists them.", user, Command("files"))
