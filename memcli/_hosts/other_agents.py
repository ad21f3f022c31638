"""A thread can go on under another agent, which then gets all of its earlier turns."""

from collections.abc import Collection

from memcli._core.errors import MemcliError
from memcli._disk import locate
from memcli._disk.marks_file import read_marks
from memcli._hosts.feeding import Turn, has_removals, marked_among
from memcli._store.store import Store


def read_by_other_agents(path: str, turns: Collection[Turn]) -> set[str]:
    """The names of the turns that may have given a fact which was deleted from another agent."""
    home, place = locate.place_of(path)
    if not (home and turns):
        return set()
    others = (it for it in locate.places_of(home, place.user) if it.agent != place.agent)
    return {name for other in others for name in _read_with_removals(other.path, turns)}


def _read_with_removals(path: str, turns: Collection[Turn]) -> set[str]:
    store, read = Store(path, on_warning=lambda notice: None), set[str]()
    try:
        with store.explain_errors():
            read = marked_among(turns, read_marks(store.layout()))
        if read and not store.read(lambda state: has_removals(state.tombstones)):
            return set()
    except MemcliError:
        pass  # its removals are unknown, so it may have some
    return read
