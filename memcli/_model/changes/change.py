"""What a write is: a pure function from a `State` to a `Change`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from memcli._model.history import delta as deltas
from memcli._model.history.delta import Delta
from memcli._model.history.timeline import Marks, Record, Skip, Timeline
from memcli._model.history.tombstones import Graveyard, Salt, Tombstone
from memcli._model.values.document import Document, id_of, text_of
from memcli._model.values.errors import NotFoundError, Notice
from memcli._model.values.text import ERASED, fold
from memcli._model.values.times import format_time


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
    ) -> None:
        self.document, self.revision, self.salt, self.now = document, revision, salt, now
        self._load_timeline, self.random_hex = load_timeline, random_hex

    @cached_property
    def timeline(self) -> Timeline:
        return self._load_timeline()

    @cached_property
    def time(self) -> str:
        return format_time(self.now)

    @property
    def graveyard(self) -> Graveyard:
        return self.timeline.graveyard

    def with_document(self, document: Document) -> "State":
        return State(
            document, self.revision, self.salt, lambda: self.timeline, self.now, self.random_hex
        )

    def new_id(self, is_taken: Callable[[str], bool]) -> str:
        while is_taken(fact_id := f"fact_{self.random_hex(8)}"):
            pass
        return fact_id

    def record_of(self, revision: int) -> Record:
        record = self.timeline.newest(lambda record: record["revision"] == revision)
        if record is None:
            raise NotFoundError(f"history has no revision {revision}. `memcli log` lists them.")
        return record

    def document_at(self, revision: int) -> Document:
        return self.timeline.rewind(self.document, revision)


class Change(NamedTuple):
    command: str
    document: Document
    skipped: Sequence[Skip] = ()
    notices: Sequence[Notice] = ()
    # How long deleted and reworded texts are held. None, for merges: deletes stop older writes.
    hold: float | None = None
    tombstones: Sequence[Tombstone] = ()  # beyond those that follow from the difference
    revives: bool = False  # whether the facts that it brings cancel their tombstones
    force: bool = False  # commit even if the document is the same
    marks: Marks | None = None
    keep_original: bool = False  # copy the file's bytes aside first
    details: dict[str, Any] | None = None  # what else the caller is told


Plan = Callable[[State], Change]


def skip(reason: str, entry: Any, **details: Any) -> Skip:
    found: Any = {"reason": reason, "id": id_of(entry) or None}
    if reason != "forgotten" and (text := text_of(entry)):
        found["content"] = text
    skipped: Skip = found | details
    return skipped


def stopped(entry: Any, stone: Tombstone | None) -> Skip:
    if stone is None:
        return skip("deleted", entry)
    reason = "forgotten" if stone.get("erased") else "deleted"
    return skip(reason, entry, revision=stone["revision"])


def consequences(change: Change, delta: Delta, state: State) -> tuple[list[Tombstone], list[str]]:
    """The tombstones that a change sets, and the ids and text digests that it revives."""
    reworded = [
        pair for pair in deltas.updated(delta) if fold(text_of(pair[0])) != fold(text_of(pair[1]))
    ]
    gone = deltas.deleted(delta)
    texts = gone if change.hold is None else gone + [old for old, _ in reworded]
    stones = list(change.tombstones)
    if texts and not any(stone.get("erased") for stone in stones):
        stones.append(
            {
                "revision": state.revision + 1,
                "until": state.now + change.hold if change.hold else 0,
                "ids": list(filter(None, map(id_of, gone))),
                "texts": [state.salt.of_content(old) for old in texts if text_of(old) != ERASED],
            }
        )
    brought = deltas.added(delta) + [new for _, new in reworded] if change.revives else []
    return stones, [*filter(None, map(id_of, brought)), *map(state.salt.of_content, brought)]
