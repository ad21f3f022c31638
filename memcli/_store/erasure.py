"""Finishing an erasure: cleaning the copies, and the ledger that `SidecarKeeper` then writes.

It works from records and tombstones alone, so that any later write can finish an interrupted one.
"""

from collections.abc import Callable, Iterator
from functools import cache

from memcli._core.changes.change import State
from memcli._core.document import DEFAULT_AGENT
from memcli._core.erasure.scrubbing import Eraser, SummaryEraser
from memcli._core.history.ledger import AgentPart, Ledger
from memcli._core.history.record import Prune, Record
from memcli._core.history.tombstone import Tombstone
from memcli._core.history.tombstones import Tombstones
from memcli._disk import fs
from memcli._disk.history import HistoryFile
from memcli._disk.layout import Layout
from memcli._disk.ownership import clean_copies


def erase(layout: Layout, ledger: Ledger, recent: list[Record]) -> tuple[Ledger, list[str]]:
    """Erase what the `recent` records forgot, and what the host has stored again after a forget.

    Returns the clean ledger, and the paths of the copies that could not be cleaned and are removed.
    """
    owing, fresh = _owing(recent), _made_by(ledger, recent)
    met = {skip["revision"] for r in recent for skip in r.skipped if "revision" in skip}
    # The host can store a forgotten text again at any time, so its copies lose them all.
    forgotten = ledger.tombstones_of(DEFAULT_AGENT).blocking_content.of_user.own
    again = [tombstone for tombstone in ledger.tombstones if tombstone.revision in met]
    eraser_of, for_host = _erasers(ledger, fresh), _erasers(ledger, [*fresh, *again, *forgotten])
    removed, owing_agents = [], {record.agent for record in owing}
    for agent, path in layout.sidecar.copies_by_agent():
        removed += clean_copies([path], eraser_of(agent).cleaned_copy)
    fs.sync_folder(layout.sidecar.folder)
    for agent, other in layout.of_each_agent(owing_agents).items():
        if agent in owing_agents:
            removed += other.erase(for_host(agent))
        elif copies := other.copies():
            removed += clean_copies(copies, for_host(agent).cleaned_copy)
    return _erased(ledger, recent, eraser_of), removed


def without_what_is_owed(history_file: HistoryFile) -> Ledger:
    """History as it will be once its erasure is done. No file is touched."""
    ledger, recent = history_file.ledger.with_checkpoint(), history_file.may_owe_an_erasure()
    return _erased(ledger, recent, _erasers(ledger, _made_by(ledger, recent))) if recent else ledger


def _owing(recent: list[Record]) -> list[Record]:
    return [record for record in recent if record.erases or record.met_forgotten_text]


def _made_by(ledger: Ledger, recent: list[Record]) -> list[Tombstone]:
    forgets = {(record.agent, record.revision) for record in _owing(recent)}
    return [it for it in ledger.tombstones if (it.agent, it.revision) in forgets]


def _erased(ledger: Ledger, recent: list[Record], eraser_of: Callable[[str], Eraser]) -> Ledger:
    parts = {}
    for name, load in ledger.load_parts.items():
        facts, json_records = load()
        parts[name] = AgentPart(facts, list(map(eraser_of(name).record, json_records)))
    records = [eraser_of(record.agent).record(record) for record in ledger.records]
    ledger = ledger.with_records(records).with_parts(parts)
    for record in recent:
        if isinstance(record.kind, Prune):
            from memcli._core.erasure.pruner import pruned

            ledger = pruned(ledger, record, record.kind)
    return ledger


def copies_with_forgotten_text(layout: Layout, state: State) -> Iterator[str]:
    eraser = Eraser(state.tombstones.blocking_content, state.document)
    for path in layout.copies():
        if (file := fs.read(path)) and eraser.cleaned_copy(file.raw) != file.raw:
            yield path


def _erasers(ledger: Ledger, tombstones: list[Tombstone]) -> Callable[[str], Eraser]:
    salts = ledger.salts
    of_user = Tombstones(tombstones, salts.of(DEFAULT_AGENT))
    summaries = SummaryEraser(of_user, ledger.load_document())

    @cache
    def eraser_of(agent: str) -> Eraser:
        own = Tombstones.of(agent, tombstones, salts.of(agent))
        return Eraser(own, ledger.latest_document(agent), summaries)

    return eraser_of
