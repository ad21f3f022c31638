"""When the memory that an open thread began with has to be replaced.

Only after a change that the model did not make. Any new prompt misses the provider's cache, and
the model writes after nearly every turn.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from memcli._core.changes.expiry import expire
from memcli._core.history import delta as deltas
from memcli._core.history.record import EXPIRE, REWRITE, Record
from memcli._disk.folder.bucket import Bucket
from memcli._hosts.extraction import CLEAR_ALL
from memcli._store.store import Store

# On a message that has the memory: the last edit that it knows. No provider is sent this key.
_AS_OF = "memcli_as_of"
# The message stays when nothing is left, since it could not be put back in its place.
NO_MEMORY = "<memory>\n</memory>"


class Edited(NamedTuple):
    """A name for the memory and its last such change, and the memory's revision."""

    name: str
    revision: int

    def outdates(self, earlier: Any) -> bool:
        """`earlier` is what a thread has kept. A restore with the sidecar leaves no record."""
        is_known = isinstance(earlier, list | tuple) and len(earlier) == len(self)
        return not is_known or earlier[0] != self.name or earlier[1] > self.revision


def is_stale(message: Any, edited: Edited | None) -> bool:
    """`edited` is None for a memory that cannot be read."""
    return edited is None or edited.outdates(message.additional_kwargs.get(_AS_OF))


def renewed(message: Any, content: str, edited: Edited | None) -> Any:
    keys = {**message.additional_kwargs, _AS_OF: edited and list(edited)}
    return message.model_copy(update={"content": content, "additional_kwargs": keys})


def last_edit(store: Store) -> Edited:
    """A thread can go on under another agent. Its copy is then of another memory, and so stale."""
    bucket, edited = Bucket.at(store.path), _last_edit(store)
    return edited._replace(name=f"{bucket.user_folder}/{bucket.agent} {edited.name}")


def _last_edit(store: Store) -> Edited:
    with store.explain_errors():
        disk = store.read_disk()
        if disk.history and disk.is_in_step and not expire(disk.state()):
            records = disk.history.newest_not_by_a_model()
            return Edited(_name_of_last(records, disk.agent), disk.revision)
    state = store.read(lambda state: state, whole=True)
    return Edited(_name_of_last(reversed(state.timeline.records), disk.agent), state.revision)


def _name_of_last(newest_first: Iterable[Record], agent: str) -> str:
    record = next((record for record in newest_first if _is_an_edit(record, agent)), None)
    if record is None:
        return ""
    # An outside write and an expiry get their time only when they are committed.
    is_timeless = record.is_outside or record.command == EXPIRE
    size = len(record.delta["facts"]) if record.command == EXPIRE else ""
    return f"{record.revision} {size if is_timeless else record.time}"


def _is_an_edit(record: Record, agent: str) -> bool:
    delta = record.delta if record.agent == agent else deltas.without_facts(record.delta)
    # These count even if they find nothing: a thread may have what the model has removed since.
    is_sweep = record.command in ("forget", "clear", CLEAR_ALL, REWRITE) and not record.only_skips
    return record.writer != "model" and (is_sweep or not deltas.is_empty(delta))
