"""All that one history says, and each agent's view of it.

A JSON file has a history to itself. On deer-flow 2.1's folder, a user's agents share one revision
and one set of summaries, so they share a history too. Each record names the agent whose facts it
changed, and its changes to the summaries count for all of them.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from memcli._core.document import DEFAULT_AGENT, Document, entries_of
from memcli._core.history.delta import replay, without_facts
from memcli._core.history.digests import Salts
from memcli._core.history.record import (
    PLAIN_EDIT,
    Edit,
    GoBack,
    Kind,
    Outside,
    Prune,
    Record,
    Release,
    Replacing,
    Rollback,
    Start,
    Undo,
    is_of_a_summary,
)
from memcli._core.history.standing import standing
from memcli._core.history.timeline import Timeline
from memcli._core.history.tombstone import Tombstone
from memcli._core.history.tombstones import Tombstones


class AgentPart(NamedTuple):
    """What a checkpoint has for an agent other than the default one."""

    facts: list[Any]
    # From when the agent had a JSON file, with revisions and summaries of its own.
    json_records: list[Record]


class Ledger(NamedTuple):
    """Records, oldest first, and a checkpoint: the tombstones and contents as of one of them."""

    salts: Salts
    records: list[Record]
    checkpoint: int  # how many of the records it includes
    tombstones: list[Tombstone]
    load_document: Callable[[], Document]  # the default agent's facts, and the summaries
    load_parts: Mapping[str, Callable[[], AgentPart]] = {}

    def timeline(self, agent: str) -> Timeline:
        records = self._records_for(agent)
        latest = partial(self.latest_document, agent)
        return Timeline(agent, self.salts.of(agent), records, self.standing_tombstones, latest)

    def tombstones_of(self, agent: str) -> Tombstones:
        return Tombstones.of(agent, self.standing_tombstones(), self.salts.of(agent))

    def standing_tombstones(self) -> list[Tombstone]:
        """The tombstones of all agents, as of the last record."""
        return standing(self.tombstones, self.records[self.checkpoint :])

    def latest_document(self, agent: str) -> Document:
        document = self.load_document()
        if agent != DEFAULT_AGENT:
            document = {**document, "facts": self._part(agent).facts}
        recent = self.records[self.checkpoint :]
        deltas = [r.delta if r.agent == agent else without_facts(r.delta) for r in recent]
        return replay(document, deltas)

    def agents(self) -> list[str]:
        named = [*self.load_parts, *(record.agent for record in self.records[self.checkpoint :])]
        return list(dict.fromkeys([DEFAULT_AGENT, *named]))

    def versions(self) -> Iterator[Any]:
        """Every version of a fact that it has, of all agents. Many come more than once."""
        parts = [load() for load in self.load_parts.values()]
        yield from entries_of(self.load_document())
        yield from (fact for part in parts for fact in part.facts)
        for record in chain(self.records, *(part.json_records for part in parts)):
            for step in record.delta["facts"]:
                yield from (step[side] for side in ("before", "after") if side in step)

    def with_checkpoint(self, agent: str = "", document: Document | None = None) -> "Ledger":
        """Move the checkpoint to the last record. The `agent`'s `document` may spare a replay."""
        default = (agent == DEFAULT_AGENT and document) or self.latest_document(DEFAULT_AGENT)
        parts = {name: self._latest_part(name) for name in self.agents()[1:]}
        tombstones = self.standing_tombstones()
        ledger = Ledger(self.salts, self.records, len(self.records), tombstones, default.copy)
        return ledger.with_parts(parts)

    def with_parts(self, parts: Mapping[str, AgentPart]) -> "Ledger":
        loaders = {name: partial(AgentPart, *part) for name, part in parts.items()}
        return self._replace(load_parts={**self.load_parts, **loaders})

    def with_facts(self, agent: str, facts: list[Any]) -> "Ledger":
        """Set an agent's facts. From here on, the checkpoint has to be at the last record."""
        if agent != DEFAULT_AGENT:
            return self.with_parts({agent: self._part(agent)._replace(facts=facts)})
        return self._replace(load_document={**self.load_document(), "facts": facts}.copy)

    def with_records(self, records: list[Record]) -> "Ledger":
        return self._replace(records=records, checkpoint=len(records))

    def with_newest(self, count: int) -> "Ledger":
        """Keep the last `count` commits. However many notes there are, they push out none."""
        numbers = range(len(self.records))
        commits = [number for number in numbers if not self.records[number].only_skips]
        kept = [self.records[n] for n in sorted({*commits[-count - 1 :], *numbers[-count:]})]
        started = {record.agent for record in kept if record.is_start}
        outlived = [name for name in self.load_parts if name not in started]
        parts = {name: self._part(name)._replace(json_records=[]) for name in outlived}
        return self.with_records(kept).with_parts(parts)

    def _part(self, agent: str) -> AgentPart:
        return self.load_parts[agent]() if agent in self.load_parts else AgentPart([], [])

    def _latest_part(self, agent: str) -> AgentPart:
        part = self._part(agent)
        own = [r.delta for r in self.records[self.checkpoint :] if r.agent == agent]
        return part._replace(facts=entries_of(replay({"facts": part.facts}, own)))

    def _records_for(self, agent: str) -> list[Record]:
        """The records as one agent sees them. If it joined later, they begin at its own start."""
        records: list[Record] = []
        for record in self.records:
            if record.agent != agent:
                shared = as_others_see(record)
                if shared.skipped or not record.only_skips:
                    records.append(shared)
            elif record.is_start:
                records = [*self._part(agent).json_records, record]
            else:
                records.append(record)
        return records


def as_others_see(record: Record) -> Record:
    """What an agent is shown of another's record: all but what is about that one's facts."""
    has_facts = record.delta["facts"] or record.tombstones
    return Record(
        record.revision,
        record.parent,
        record.id,
        record.time,
        record.command,
        record.actor,
        record.writer,
        kind=_without_private_parts(record.kind),
        delta=without_facts(record.delta),
        digests=record.digests._replace(after=None, before=None),
        owner=record.agent,
        skipped=list(filter(is_of_a_summary, record.skipped)),
        only_skips=record.only_skips,
        foreign="facts" if has_facts else "summaries",
    )


def _without_private_parts(kind: Kind) -> Kind:
    match kind:
        case Edit(base):
            return Edit(base)
        case Outside(base):
            return Outside(base)
        case Start(agents, last_updated):
            return Start(agents, last_updated)
        case Release(revision) if revision is not None:
            return Release(revision)
        case Replacing(is_move=True):
            return Replacing(is_move=True)
        case Undo() | GoBack() | Rollback() | Prune():
            return kind
    return PLAIN_EDIT
