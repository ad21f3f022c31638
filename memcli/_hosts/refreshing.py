"""When the memory that an open thread began with has to be replaced.

Only after a change that the model did not make. Any new prompt misses the provider's cache, and
the model writes after nearly every turn.
"""

from collections.abc import Iterable

from memcli._core.history import delta as deltas
from memcli._core.history.timeline import Record
from memcli._core.history.tombstones import agent_of
from memcli._store.store import Store


def last_edit(store: Store) -> str:
    """A name for the last such change. A thread's memory is stale if it was made under another."""
    with store.explain_errors():
        disk = store.read_disk()
        if disk.history and disk.is_in_step:
            return _name_of_last(disk.history.newest_not_by_a_model(), disk.agent)
    return store.read(lambda state: _name_of_last(state.timeline.records[::-1], disk.agent), True)


def _name_of_last(newest_first: Iterable[Record], agent: str) -> str:
    record = next((record for record in newest_first if _is_an_edit(record, agent)), None)
    if record is None:
        return ""
    # An outside write gets its time only when it is taken in.
    return f"{record['revision']} {'' if record.get('outside') else record['time']}"


def _is_an_edit(record: Record, agent: str) -> bool:
    delta = record["delta"] if agent_of(record) == agent else deltas.without_facts(record["delta"])
    # These count even if they find nothing: a thread may have what the model has removed since.
    is_sweep = record["command"] in ("forget", "clear", "clear-all") and not record.get("note")
    return record["writer"] != "model" and (is_sweep or not deltas.is_empty(delta))
