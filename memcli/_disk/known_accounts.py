"""The accounts of a home, as deer-flow's databases have them.

The gateway's database may lie outside the home, and the home may still have an older one.
"""

import os
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from memcli._core.errors import UnreadableError
from memcli._disk import fs, locate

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
        self.home, self._own = home, locate.database_in(home)

    def in_each_database(self) -> Iterator[Accounts]:
        """The home's own comes first. A caller who stops there is spared the search for others."""
        if os.path.lexists(self._own):
            yield _accounts_at(self._own)
        for path, is_in_use in self._others.items():
            try:
                yield _accounts_at(path)
            except UnreadableError:
                if is_in_use:  # a script's damaged database must not stop every command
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

    def has_a_database(self) -> bool:
        return os.path.lexists(self._own) or bool(self.in_all_databases().users)

    def lacks(self, user_folder: str) -> bool:
        """Whether deer-flow has accounts, and none of them is this user's."""
        has_accounts = False
        for accounts in self.in_each_database():
            if user_folder in accounts.users:
                return False
            has_accounts |= bool(accounts.users)
        return has_accounts

    def former_users(self) -> set[str]:
        """The folders of the users who are only in a database that the gateway no longer uses."""
        in_use = map(_accounts_at, self._whereabouts.in_use)
        present = {folder for accounts in in_use for folder in accounts.users}
        return self.in_all_databases().users.keys() - present if present else set()

    @cached_property
    def _others(self) -> dict[str, bool]:
        """Each database but the home's own, and whether the gateway uses it."""
        real, where = os.path.realpath, self._whereabouts
        in_use = set(map(real, where.in_use))
        return {it: real(it) in in_use for it in where.found if real(it) != real(self._own)}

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
