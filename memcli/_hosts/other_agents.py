"""A thread can go on under another agent, which then gets all of its earlier turns."""

import os
from collections.abc import Collection

from memcli._core.document import DEFAULT_AGENT
from memcli._core.errors import MemcliError
from memcli._disk import locate
from memcli._disk.accounts import is_deleted_agent
from memcli._disk.folder.bucket import Bucket
from memcli._disk.marks_file import read_marks
from memcli._disk.sidecar import Sidecar
from memcli._hosts.feeding import Turn, has_removals, marked_among
from memcli._store.store import Store


def read_by_other_agents(path: str, turns: Collection[Turn]) -> set[str]:
    """The names of the turns that may have given a fact which was deleted from another agent."""
    home, place = locate.place_of(path)
    if not (home and turns):
        return set()
    own = Bucket.at(os.path.abspath(path))
    agents = {it.agent or DEFAULT_AGENT for it in locate.places_of(home, place.user)}
    agents.update(Sidecar(own.manifest).agents_with_marks())  # deleted ones too
    others = (own._replace(agent=agent).address for agent in agents - {own.agent})
    return {name for other in others for name in _read_with_removals(other, turns)}


def _read_with_removals(path: str, turns: Collection[Turn]) -> set[str]:
    store, read = Store(path, on_warning=lambda notice: None), set[str]()
    try:
        with store.explain_errors():
            read = marked_among(turns, read_marks(store.layout()))
        if not read or is_deleted_agent(path):  # that has removed all of its facts
            return read
        return read if store.read(lambda state: has_removals(state.tombstones)) else set()
    except MemcliError:
        return read  # its removals are unknown, so it may have some
