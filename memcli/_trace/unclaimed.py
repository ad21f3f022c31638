"""The ids with no account that have a text in a database. They need not have a folder any more."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress

from memcli._core.errors import MemcliError
from memcli._core.history.texts import Test
from memcli._disk import databases, index_place
from memcli._disk.reach import Reach
from memcli._trace import conversations
from memcli._trace.matching import in_memory


class Databases:
    """A home's search index, and its files `with_threads`.

    It passes over one that cannot be read, since the search for the user's own texts reports that.
    """

    def __init__(self, home: str, with_threads: list[str]) -> None:
        self._indexes = list(filter(os.path.lexists, [index_place.index_in(home)]))
        self._with_threads = with_threads

    def users(self) -> Iterator[str]:
        for path in self._indexes:
            with suppress(MemcliError, OSError):
                yield from databases.indexed_users(path)
        for path in self._with_threads:
            with suppress(MemcliError, OSError):
                yield from databases.thread_owners(path).values()

    def users_with_a_row(self, reaches: list[Reach], is_wanted: Test) -> Iterator[str | None]:
        by_user = {reach.user_folder: reach for reach in reaches}

        def is_theirs(user: str | None, agent: str | None) -> bool:
            return user in by_user and by_user[user].includes_agent(agent)

        for path in self._indexes:
            with suppress(MemcliError, OSError):
                for row in databases.index_rows(path, is_theirs):
                    if in_memory(path, is_wanted, [{"facts": [row.fact]}], []):
                        yield row.user

    def users_with_a_thread(
        self, reaches: list[Reach], sample: Callable[[bytes], str | None], or_all: bool
    ) -> Iterator[str | None]:
        """The arguments are as for `threads_with`. A thread with no known owner gives None."""
        for path in self._with_threads:
            with suppress(MemcliError, OSError):
                owners = databases.thread_owners(path)
                for trace in conversations.threads_with(path, reaches, sample, or_all):
                    yield owners.get(trace["id"] or "")
