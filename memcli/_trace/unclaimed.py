"""Which of the ids with no account have a text in a database.

One that cannot be read is passed over, since the search for the user's own texts reports it.
"""

import os
from collections.abc import Callable
from contextlib import suppress

from memcli._core.errors import MemcliError
from memcli._core.history.texts import Test
from memcli._disk import databases, index_place
from memcli._disk.database_places import databases_to_search
from memcli._disk.reach import Reach
from memcli._trace import conversations
from memcli._trace.matching import in_memory


def with_a_row(ids: list[Reach], is_wanted: Test) -> set[str | None]:
    """Those who have the text in the search index."""
    by_folder, found = {reach.user_folder: reach for reach in ids}, set[str | None]()

    def is_theirs(folder: str | None, agent: str | None) -> bool:
        return folder in by_folder and by_folder[folder].includes_agent(agent)

    if ids and os.path.lexists(index := index_place.index_in(ids[0].home)):
        with suppress(MemcliError, OSError):
            for row in databases.index_rows(index, is_theirs):
                if in_memory(index, is_wanted, [{"facts": [row.fact]}], []):
                    found.add(row.user)
    return found


def with_a_thread(
    ids: list[Reach], sample: Callable[[bytes], str | None], or_all: bool = False
) -> set[str | None]:
    """Those who own a thread that `conversations.threads_with` finds."""
    found: set[str | None] = set()
    if not ids:
        return found
    for path in databases_to_search(ids[0].home, lambda notice: None):
        with suppress(MemcliError, OSError):
            owners = databases.thread_owners(path)
            threads = conversations.threads_with(path, ids, sample, or_all)
            found.update(owners.get(trace["id"] or "") for trace in threads)
    return found
