"""A thread can go on under another agent, which then gets all of its earlier turns."""

import os
from collections.abc import Collection

from memcli._core.document import DEFAULT_AGENT
from memcli._core.errors import MemcliError
from memcli._disk.folder.bucket import Bucket
from memcli._disk.marks_file import marks_of_other_agents
from memcli._hosts.feeding import Turn, has_removals, marked_among
from memcli._store.store import Store


def read_by_other_agents(store: Store, turns: Collection[Turn]) -> set[str]:
    """The names of the turns that may have given a fact which was deleted from another agent."""
    names: set[str] = set()
    for other, marks in marks_of_other_agents(store.layout()):
        read = marked_among(turns, marks)
        if read and _may_have_removals(other):
            names |= read
    return names


def _may_have_removals(other: Bucket) -> bool:
    if other.agent != DEFAULT_AGENT and not os.path.isdir(other.agent_folder):
        return True  # a person has deleted the agent, and with it all its facts
    try:
        store = Store(other.address, on_warning=lambda notice: None)
        return store.read(lambda state: has_removals(state.tombstones))
    except MemcliError:
        return True
