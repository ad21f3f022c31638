"""History as one agent sees it: its records, and the documents and tombstones that follow."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from memcli._core.document import Document
from memcli._core.history.delta import replay
from memcli._core.history.digests import Salt
from memcli._core.history.record import (
    OUTSIDE_WRITER,
    PLAIN_EDIT,
    Prune,
    Record,
    Start,
    start_record,
)
from memcli._core.history.standing import standing
from memcli._core.history.tombstone import Tombstone
from memcli._core.history.tombstones import Tombstones
from memcli._core.times import parse_time


class LateRecord(NamedTuple):
    """A host's commit that was logged after some revision, but may have happened before it."""

    record: Record
    is_certain: bool  # that it happened before


class Timeline:
    """The `records` are oldest first."""

    def __init__(
        self,
        agent: str,
        salt: Salt,
        records: list[Record],
        load_tombstones: Callable[[], list[Tombstone]],
        latest_document: Callable[[], Document],
    ) -> None:
        self.agent, self.salt, self.records = agent, salt, records
        self._load_tombstones = load_tombstones
        # What the last commit left, for when the memory no longer has it.
        self.latest_document = latest_document

    @cached_property
    def tombstones(self) -> Tombstones:
        return Tombstones.of(self.agent, self._load_tombstones(), self.salt)

    @cached_property
    def is_pruned(self) -> bool:
        return any(isinstance(record.kind, Prune) for record in self.records)

    @property
    def start(self) -> Start:
        """What is known of the time before the oldest record."""
        kind = self.records[0].kind
        return kind if isinstance(kind, Start) else Start()

    def followed_by(self, record: Record, document: Document) -> "Timeline":
        def load_tombstones() -> list[Tombstone]:
            return standing(self._load_tombstones(), [record])

        records = [*self.records, record]
        return Timeline(self.agent, self.salt, records, load_tombstones, document.copy)

    def after(self, revision: int) -> list[Record]:
        return [record for record in self.records if record.revision > revision]

    def rewind(self, latest: Document, revision: int) -> Document:
        deltas = [record.delta for record in self.after(revision)]
        return replay(latest, deltas, backwards=True)

    def newest(self, wanted: Callable[[Record], Any] = lambda record: True) -> Record | None:
        """Among those that made a revision."""
        for record in self.records[::-1]:
            if not record.only_skips and wanted(record):
                return record
        return None

    def record_with_stamp(self, stamp: str | None) -> Record | None:
        """In a shared history, a snapshot's stamp ends in its agent's name, and fits no other."""
        if not stamp:
            return None
        shared = stamp.removesuffix(f"@{self.agent}")
        if shared != stamp:
            return self.newest(lambda record: record.id == shared)
        return self.newest(lambda record: record.id == stamp and record.is_this_agents)

    def latest(self, revision: int, time: str) -> Record:
        """The record of the present revision. For a host's commit that has none yet, a stand-in."""
        last = self.records[-1]
        if last.revision >= revision:
            return self.newest() or last
        unseen = start_record(revision, time, self.agent)._replace(kind=PLAIN_EDIT)
        return unseen._replace(command="sync", parent=last.revision, actor=OUTSIDE_WRITER)

    def logged_late(self, revision: int) -> LateRecord | None:
        """Find a host's commit that was logged after `revision`, but may have happened before it.

        deer-flow 2.1's commit to an agent is logged only at that agent's next write. But it has
        taken a revision number, and memcli has made no commit with that number.
        """
        later = (it for it in self.after(revision) if it.is_this_agents and not it.only_skips)
        late = next(later, None)
        if not (late and late.is_shared and late.is_outside and late.command == "sync"):
            return None
        last = (
            self.newest(lambda it: it.is_this_agents and it.revision <= revision) or self.records[0]
        )
        memclis = {it.revision for it in self.records if it.digests.staged is not None}

        def has_host_commit(after: int, until: int) -> bool:
            return sum(after < number <= until for number in memclis) < until - after

        if not has_host_commit(last.revision, revision):
            return None
        return LateRecord(late, is_certain=not has_host_commit(revision, late.revision))


def dates_of(records: Sequence[Record], now: float) -> list[float]:
    """When each record was made, as far as can be told: a clock may have been set back.

    No record is older than the one before it. One that is dated after `now` counts as made just
    before the next.
    """
    times = [parse_time(record.time) or 0 for record in records]
    for position in reversed(range(len(times))):
        if times[position] > now:
            times[position] = times[position + 1] if position + 1 < len(times) else now
    return list(accumulate(times, max))
