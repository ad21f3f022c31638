"""The accounts of a home, as deer-flow's databases have them.

The gateway's database may lie outside the home, and the home may still have an older one.
"""

import os
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from memcli._core.errors import UnreadableError
from memcli._disk import fs, locate, moved_memories
from memcli._disk.index_place import INDEX_FOLDER, INDEX_NAME

if TYPE_CHECKING:
    from memcli._disk.database_places import Whereabouts


class Accounts(NamedTuple):
    """Whom deer-flow knows. Users go by the names of their folders."""

    users: dict[str, str]  # each one's id
    emails: dict[str, str]
    agents: frozenset[tuple[str, str]]  # a user, and the agent's name


class KnownAccounts:
    """Asks one home's databases. It looks for them only once, so it serves only one command."""

    def __init__(self, home: str) -> None:
        self.home = home

    def in_each_database(self) -> Iterator[Accounts]:
        for path, is_the_gateways in self._databases.items():
            try:
                yield _accounts_at(path)
            except UnreadableError:
                if is_the_gateways:  # a script's damaged database must not stop every command
                    raise

    def in_all_databases(self) -> Accounts:
        found = list(self.in_each_database())
        if len(found) == 1:
            return found[0]
        return Accounts(
            users={folder: user for it in found for folder, user in it.users.items()},
            emails={folder: email for it in found for folder, email in it.emails.items()},
            agents=frozenset(agent for it in found for agent in it.agents),
        )

    @cached_property
    def present(self) -> Accounts:
        """Those that one can log in with: not those of a database that is no longer used."""
        everyone, former = self.in_all_databases(), self.former_users()
        return everyone._replace(
            users={it: user for it, user in everyone.users.items() if it not in former},
            emails={it: email for it, email in everyone.emails.items() if it not in former},
        )

    @cached_property
    def has_deer_flow_run(self) -> bool:
        """If not, nobody can have made an account or an agent there yet."""
        original = moved_memories.original_home(self.home) or self.home
        if self.has_a_database() or locate.has_been_served(original):
            return True
        has_an_index = os.path.exists(os.path.join(self.home, INDEX_FOLDER, INDEX_NAME))
        return has_an_index and moved_memories.may_be_of_an_unknown_home(self.home)

    def has_a_database(self) -> bool:
        return any(self._databases.values()) or bool(self.in_all_databases().users)

    def are_borrowed_from(self, other_home: str) -> bool:
        """Whether deer-flow has run on this home, and its only accounts are that other home's."""
        if os.path.lexists(locate.database_in(self.home)) or not locate.has_been_served(self.home):
            return False
        theirs = os.path.realpath(locate.database_in(other_home))
        return set(map(os.path.realpath, self._databases)) == {theirs}

    def are_all_within_reach(self) -> bool:
        return not self._whereabouts.unreached

    def are_in_postgres(self) -> bool:
        return self._whereabouts.are_accounts_in_postgres

    def are_agents_in_postgres(self) -> bool:
        return self._whereabouts.are_agents_in_postgres

    def lacks(self, user_folder: str) -> bool:
        """Whether deer-flow has accounts, and none of them is this user's."""
        users = [accounts.users for accounts in self.in_each_database()]
        return any(users) and not any(user_folder in some for some in users)

    def former_users(self) -> set[str]:
        """The folders of the users who are only in a database that the gateway no longer uses."""
        in_use = map(_accounts_at, self._whereabouts.in_use)
        present = {folder for accounts in in_use for folder in accounts.users}
        return self.in_all_databases().users.keys() - present if present else set()

    @cached_property
    def _databases(self) -> dict[str, bool]:
        """Each one that may have accounts, and whether the gateway may be using it."""
        where = self._whereabouts
        if not where.found or where.are_accounts_in_postgres:  # then these are left from before
            return {}
        gateways = set(map(os.path.realpath, [locate.database_in(self.home), *where.in_use]))
        return {path: os.path.realpath(path) in gateways for path in where.found}

    @cached_property
    def _whereabouts(self) -> "Whereabouts":
        from memcli._disk.database_places import whereabouts_of

        return whereabouts_of(self.home)


def accounts_in(home: str) -> Accounts:
    return KnownAccounts(home).in_all_databases()


def _accounts_at(path: str) -> Accounts:
    return _read(path, fs.signature(path), fs.signature(f"{path}-wal"))


@lru_cache(maxsize=8)
def _read(path: str, *versions: object) -> Accounts:
    from memcli._disk import databases

    known = databases.emails(path)
    agents = ((locate.user_folder(user), name.lower()) for user, name in databases.agents(path))
    return Accounts(
        users={locate.user_folder(user): user for user, _ in known},
        emails={locate.user_folder(user): email for user, email in known},
        agents=frozenset(agents),
    )
