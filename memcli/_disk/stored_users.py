"""The users of whom deer-flow's databases keep something. They may have no folder any more."""

import os
from collections.abc import Iterator
from contextlib import suppress

from memcli._core.errors import MemcliError
from memcli._disk import index_place
from memcli._disk.database_places import databases_to_search


def users_in_databases(home: str) -> Iterator[str]:
    """The ids in the search index, and the owners of threads, as far as it can read them."""
    from memcli._disk import databases  # SQLite is slow to import

    if os.path.lexists(index := index_place.index_in(home)):
        with suppress(MemcliError, OSError):
            yield from databases.indexed_users(index)
    for path in databases_to_search(home, lambda notice: None):
        with suppress(MemcliError, OSError):
            yield from set(databases.thread_owners(path).values())
