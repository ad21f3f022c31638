"""History as data: the records of commits, and the documents and tombstones that follow."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NotRequired, TypedDict

from memcli._model.history.delta import Delta, replay
from memcli._model.history.digests import Salt
from memcli._model.history.tombstones import Graveyard, Tombstone, standing
from memcli._model.values.document import Document

START = "start"
# Skips that say "it was already so". Nothing was dropped, so they are no reason for a record.
HARMLESS = frozenset({"duplicate", "already_deleted", "not_found"})


class Skip(TypedDict):
    """Something that a writer brought and memcli did not take, and why."""

    reason: str
    id: str | None
    field: NotRequired[str]
    content: NotRequired[str]
    scope: NotRequired[str]
    value: NotRequired[Any]
    of: NotRequired[str]  # the fact that it duplicates
    problem: NotRequired[str]  # why it could not be stored
    revision: NotRequired[int]  # of the delete that stood in the way


class Return(TypedDict):
    """A new fact that resembles a deleted one."""

    id: str
    of: str
    revision: int  # in which that one was deleted


class Marks(TypedDict, total=False):
    """How a commit relates to others."""

    outside: bool  # it reconciles a write that ignored the lock
    base: int  # it merges a document from this revision
    unstamped: bool  # it took in a file with no stamp, which slow writers may still hold
    arrived: str  # the digest of a file that it took in whole
    note: bool  # it only records what was skipped: the file and its revision stayed as they were
    counted: bool  # it was made on a layout that counts revisions for itself
    returned: list[Return]
    undoes: int
    to: int  # it goes back to this revision
    releases: int


class Record(Marks):
    """What history keeps of one commit."""

    revision: int
    parent: int | None
    id: str | None
    time: str
    command: str
    actor: str
    digest: str | None  # of the bytes written
    replaces: str | None  # of the bytes that they replaced
    staged: NotRequired[str]  # of the staged file, if that is not what was written
    delta: Delta
    skipped: NotRequired[list[Skip]]
    tombstones: NotRequired[list[Tombstone]]
    revives: NotRequired[list[str]]  # ids and keys whose tombstones it cancels


class Timeline:
    """Records, oldest first, with the tombstones and the document as of one of them."""

    def __init__(
        self,
        salt: Salt,
        records: list[Record],
        checkpoint: int,
        stones: list[Tombstone],
        load_document: Callable[[], Document],
    ) -> None:
        self.salt, self.records = salt, records
        self._since_checkpoint = records[checkpoint:]
        self._stones, self._load_document = stones, load_document

    @cached_property
    def graveyard(self) -> Graveyard:
        return Graveyard(stones_after(self._stones, self._since_checkpoint), self.salt)

    def latest_document(self) -> Document:
        """What the last commit wrote, for when the file no longer has it."""
        deltas = [record["delta"] for record in self._since_checkpoint]
        return replay(self._load_document(), deltas)

    def after(self, revision: int) -> list[Record]:
        return [record for record in self.records if record["revision"] > revision]

    def rewind(self, latest: Document, revision: int) -> Document:
        deltas = [record["delta"] for record in self.after(revision)]
        return replay(latest, deltas, backwards=True)

    def newest(self, wanted: Callable[[Record], Any]) -> Record | None:
        commits = (record for record in reversed(self.records) if not record.get("note"))
        return next(filter(wanted, commits), None)

    def stamped(self, stamp: str | None) -> Record | None:
        return self.newest(lambda record: record["id"] == stamp) if stamp else None


def is_erasure(record: Record) -> bool:
    return any(stone.get("erased") for stone in record.get("tombstones", ()))


def met_forgotten_text(record: Record) -> bool:
    """Whether deer-flow 2.1 had stored one again. Its index or its backup then has it too."""
    was_on_disk = record.get("counted") and (record.get("outside") or record["command"] == "repair")
    return bool(was_on_disk) and any(s["reason"] == "forgotten" for s in record.get("skipped", ()))


def stones_after(stones: list[Tombstone], records: list[Record]) -> list[Tombstone]:
    made = [stone for record in records for stone in record.get("tombstones", ())]
    revived = {key: record["revision"] for record in records for key in record.get("revives", ())}
    released = {record["releases"] for record in records if "releases" in record}
    return standing([*stones, *made], revived, released)
