"""What a write is: a pure function from a `State` to a `Change`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from memcli._model.history import delta as deltas
from memcli._model.history.delta import Delta
from memcli._model.history.digests import Salt
from memcli._model.history.timeline import Marks, Record, Skip, Timeline
from memcli._model.history.tombstones import NO_HOLD, Graveyard, Hold, Tombstone, tombstone_for
from memcli._model.values.document import (
    Document,
    duplicate_key,
    id_of,
    revision_of,
    scope_of,
    text_of,
)
from memcli._model.values.errors import NotFoundError, Notice
from memcli._model.values.moments import Point, local_time
from memcli._model.values.times import format_time, parse_time


class State:
    """The memory as a write finds it. History is loaded only if the write asks for it."""

    def __init__(
        self,
        document: Document,
        revision: int,
        salt: Salt,
        load_timeline: Callable[[], Timeline],
        now: float,
        random_hex: Callable[[int], str],
        load_neighbours: Callable[[], list[Timeline]] = list,
        sources_are_threads: bool = False,
    ) -> None:
        self.document, self.revision, self.salt, self.now = document, revision, salt, now
        self._load_timeline, self._load_neighbours = load_timeline, load_neighbours
        self.random_hex, self._sources_are_threads = random_hex, sources_are_threads
        # Lower than `revision` where a read looks past an outside write that is not committed yet.
        self.stored_revision = revision

    @cached_property
    def timeline(self) -> Timeline:
        return self._load_timeline()

    @cached_property
    def neighbours(self) -> list[Timeline]:
        """The histories of the other agents that share this memory's summaries."""
        return self._load_neighbours()

    @cached_property
    def time(self) -> str:
        return format_time(self.now)

    @property
    def graveyard(self) -> Graveyard:
        return self.timeline.graveyard

    def with_document(self, document: Document) -> "State":
        return self.advanced(document, self.revision, None)

    def advanced(self, document: Document, revision: int, timeline: Timeline | None) -> "State":
        return State(
            document,
            revision,
            self.salt,
            lambda: timeline or self.timeline,
            self.now,
            self.random_hex,
            lambda: self.neighbours,
            self._sources_are_threads,
        )

    def next_revision(self, document: Document) -> int:
        """Revisions never go back, even if a file comes in that claims a higher one."""
        return max(self.revision, revision_of(self.document), revision_of(document)) + 1

    def new_id(self, is_taken: Callable[[str], bool]) -> str:
        while is_taken(fact_id := f"fact_{self.random_hex(8)}"):
            pass
        return fact_id

    def tombstone_for(self, gone: Sequence[Any], wordings: Sequence[Any], hold: Hold) -> Tombstone:
        return tombstone_for(self.salt, gone, wordings, hold, self.now, self._sources_are_threads)

    def record_of(self, revision: int) -> Record:
        record = self.timeline.newest(lambda record: record["revision"] == revision)
        if record is None:
            raise NotFoundError(f"history has no revision {revision}. `memcli log` lists them.")
        return record

    def revision_at(self, point: Point) -> int:
        """The revision that was the current one at this point."""
        first, *later = self.timeline.records
        if point.revision is None:
            earlier = [r for r in (first, *later) if point.includes(parse_time(r["time"]) or 0)]
            if earlier:
                return earlier[-1]["revision"]
        elif point.revision > self.revision:
            raise NotFoundError(f"there is no revision {point.revision}. `memcli log` lists them.")
        elif point.revision >= first["revision"]:
            return point.revision
        raise NotFoundError(
            f"history reaches back only to revision {first['revision']}, of "
            f"{local_time(parse_time(first['time']) or 0)}. "
            "Name that or a later one, or use a backup."
        )

    def document_at(self, revision: int) -> Document:
        return self.timeline.rewind(self.document, revision)


class Change(NamedTuple):
    """The document that a write wants, and what else history is to know of it."""

    command: str
    document: Document
    skipped: Sequence[Skip] = ()
    notices: Sequence[Notice] = ()
    # How deleted and reworded texts are held. With None, as for a merge, a delete only stops
    # older writes, and a rewording leaves no tombstone.
    hold: Hold | None = None
    tombstones: Sequence[Tombstone] = ()  # beyond those that follow from the difference
    revives: bool = False  # whether the facts that it brings cancel their tombstones
    force: bool = False  # commit even if the document is the same
    marks: Marks | None = None
    keep_original: bool = False  # copy the damaged bytes aside first
    details: dict[str, Any] | None = None  # what else the caller is told
    settles: bool = False  # even if nothing changes, start history and put derived files right
    is_stored: bool = False  # another writer has stored and numbered it: only history is behind
    stated_facts: Sequence[str] = ()  # the ids of the facts whose revision the caller stated
    erased: Sequence[Any] = ()  # the facts and sentences that a `forget` takes, to check on it

    @property
    def erases(self) -> bool:
        return any(stone.get("erased") for stone in self.tombstones)


Plan = Callable[[State], Change]


def skip(reason: str, entry: Any, **details: Any) -> Skip:
    found: Any = {"reason": reason, "id": id_of(entry) or None}
    if reason != "forgotten" and (text := text_of(entry)):
        found["content"] = text
        if isinstance(entry, dict) and (scope := scope_of(entry)) != "/":
            found["scope"] = scope
    skipped: Skip = found | details
    return skipped


def stopped(entry: Any, stone: Tombstone | None, **details: Any) -> Skip:
    if stone is None:
        return skip("deleted", entry, **details)
    reason = "forgotten" if stone.get("erased") else "deleted"
    return skip(reason, entry, revision=stone["revision"], **details)


def consequences(change: Change, delta: Delta, state: State) -> tuple[list[Tombstone], list[str]]:
    """The tombstones that a change sets, and the ids and keys that it revives."""
    pairs = deltas.updated(delta)
    reworded = [(old, new) for old, new in pairs if duplicate_key(old) != duplicate_key(new)]
    gone = deltas.deleted(delta)
    wordings = gone if change.hold is None else gone + [old for old, _ in reworded]
    stones = list(change.tombstones)
    if wordings and not change.erases:
        stones.append(state.tombstone_for(gone, wordings, change.hold or NO_HOLD))
    brought = deltas.added(delta) + [new for _, new in reworded] if change.revives else []
    keys = [key for entry in brought for key in state.salt.keys_of(entry)]
    return stones, [*filter(None, map(id_of, brought)), *keys]
