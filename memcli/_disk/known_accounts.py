"""The accounts of a home, as deer-flow's databases have them.

The gateway's database may lie outside the home, and the home may still have an older one.
"""

import os
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from memcli._core.errors import UnreadableError
from memcli._disk import fs, locate


class Accounts(NamedTuple):
    """Whom deer-flow knows. Users go by the names of their folders."""

    users: dict[str, str]  # each one's id
    emails: dict[str, str]
    agents: frozenset[tuple[str, str]]  # a user, and the agent's name


def accounts_in(home: str) -> Accounts:
    found = list(in_each_database(home))
    if len(found) == 1:
        return found[0]
    return Accounts(
        users={folder: user for it in found for folder, user in it.users.items()},
        emails={folder: email for it in found for folder, email in it.emails.items()},
        agents=frozenset(agent for it in found for agent in it.agents),
    )


def in_each_database(home: str) -> Iterator[Accounts]:
    """The home's own comes first. A caller who stops there is spared the search for the others."""
    own = locate.database_in(home)
    if os.path.lexists(own):
        yield _accounts_at(own)
    from memcli._disk.database_places import whereabouts_of

    whereabouts = whereabouts_of(home)
    for path in whereabouts.found:
        if os.path.realpath(path) == os.path.realpath(own):
            continue
        try:
            yield _accounts_at(path)
        except UnreadableError:
            # A script's damaged database must not stop every command.
            if os.path.realpath(path) in map(os.path.realpath, whereabouts.in_use):
                raise


def has_a_database(home: str) -> bool:
    return os.path.lexists(locate.database_in(home)) or bool(accounts_in(home).users)


def former_users(home: str) -> set[str]:
    """The folders of those whom only a database knows that the gateway no longer uses."""
    from memcli._disk.database_places import whereabouts_of

    in_use = map(_accounts_at, whereabouts_of(home).in_use)
    present = {folder for accounts in in_use for folder in accounts.users}
    return accounts_in(home).users.keys() - present if present else set()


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
