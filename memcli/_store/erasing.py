"""Erasing forgotten texts from history, from memcli's copies, and from deer-flow's.

It works from tombstones alone, so that any later write can finish one that was interrupted.
"""

from collections.abc import Callable, Iterator
from functools import cache

from memcli._core.changes.change import State
from memcli._core.history.erasure import Eraser, SummaryEraser
from memcli._core.history.ledger import AgentPart, Ledger
from memcli._core.history.timeline import Record, is_erasure, met_forgotten_text
from memcli._core.history.tombstones import DEFAULT_AGENT, Tombstone, Tombstones, agent_of
from memcli._disk import fs
from memcli._disk.copies import clean_copies
from memcli._disk.layout import Layout


def erase(layout: Layout, ledger: Ledger, recent: list[Record]) -> tuple[Ledger, list[str]]:
    """Erase what the `recent` records forgot, or met again, from every copy.

    Returns the ledger without it, and the paths of the copies that had to be removed.
    """
    owing = [record for record in recent if is_erasure(record) or met_forgotten_text(record)]
    forgets = {(agent_of(record), record["revision"]) for record in owing}
    met = {skip["revision"] for r in recent for skip in r.get("skipped", ()) if "revision" in skip}
    fresh = [t for t in ledger.tombstones if (agent_of(t), t["revision"]) in forgets]
    # The host can store a forgotten text again at any time, so its copies lose them all.
    forgotten = ledger.tombstones_of(DEFAULT_AGENT).forgotten.of_user.own
    again = [tombstone for tombstone in ledger.tombstones if tombstone["revision"] in met]
    eraser_of, for_host = _erasers(ledger, fresh), _erasers(ledger, [*fresh, *again, *forgotten])
    removed, owing_agents = [], set(map(agent_of, owing))
    for agent, path in layout.sidecar.copies_by_agent():
        removed += clean_copies([path], eraser_of(agent).copy)
    fs.sync_folder(layout.sidecar.folder)
    for agent, other in layout.of_each_agent(owing_agents).items():
        if agent in owing_agents:
            removed += other.erase(for_host(agent))
        elif copies := other.copies():
            removed += clean_copies(copies, for_host(agent).copy)
    parts = {}
    for name, load in ledger.load_parts.items():
        facts, json_records = load()
        parts[name] = AgentPart(facts, list(map(eraser_of(name).record, json_records)))
    records = [eraser_of(agent_of(record)).record(record) for record in ledger.records]
    return ledger.with_records(records).with_parts(parts), removed


def copies_with_forgotten_text(layout: Layout, state: State) -> Iterator[str]:
    eraser = Eraser(state.tombstones.forgotten, state.document)
    for path in layout.copies():
        if (file := fs.read(path)) and eraser.copy(file.raw) != file.raw:
            yield path


def _erasers(ledger: Ledger, tombstones: list[Tombstone]) -> Callable[[str], Eraser]:
    salts = ledger.salts
    summaries = SummaryEraser(
        Tombstones(tombstones, salts.of(DEFAULT_AGENT)), ledger.load_document()
    )

    @cache
    def eraser_of(agent: str) -> Eraser:
        own = Tombstones.of(agent, tombstones, salts.of(agent))
        return Eraser(own, ledger.latest_document(agent), summaries)

    return eraser_of
