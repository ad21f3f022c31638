"""What history keeps of one commit. Each record has a kind, with the fields that only it needs."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from memcli._core.document import DEFAULT_AGENT
from memcli._core.history.delta import Delta
from memcli._core.history.tombstone import Tombstone
from memcli._core.summaries.sections import GROUPS

START, EXPIRE = "start", "expire"
REWRITE = "rewrite"  # a host's model has updated the summaries, knowing of a person's removal
# In place of a pruned summary. A blank would pass for one that an older write may fill again.
PRUNED = "⟦pruned⟧"
# Who chose a commit's contents. `unknown` is any other program, and whatever wrote past memcli.
WriterKind = Literal["person", "model", "unknown"]
OUTSIDE_WRITER, ACTOR = "outside writer", "deer-flow"  # the second is the adapters' name in the log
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


class Start(NamedTuple):
    """History knows the memory from here on. Nothing is changed."""

    agents: Sequence[str] | None = None  # those that had a memory then, if that is known
    last_updated: str | None = None  # when the memory had been written before
    is_unstamped: bool = False  # the file had no stamp, and a late writer may still hold it
    follows_own_history: bool = False  # the agent's earlier history has joined this one

    def had(self, agent: str) -> bool:
        return self.agents is None or agent in self.agents


class Edit(NamedTuple):
    """An ordinary write, by a person or by a model."""

    base: int | None = None  # the revision that it was made on, if it had to be merged
    mends: bool = False  # it changes the summaries only to follow its facts
    drops_duplicates: bool = False  # the facts that it deletes live on in their twins


class Replacing(NamedTuple):
    """A whole memory is put in place: a backup, or a document that a host was given."""

    is_unstamped: bool = False
    lacks_its_log: bool = False  # this history does not know who wrote the backup's facts
    is_move: bool = False  # the records before it came with the backup


class Outside(NamedTuple):
    """It takes in what another program has written."""

    base: int | None = None
    is_unstamped: bool = False
    digest: str | None = None  # of that program's file, if it was taken in whole


class Undo(NamedTuple):
    """It reverses one revision."""

    revision: int


class GoBack(NamedTuple):
    """It puts the memory back as it was at a revision."""

    revision: int


class Rollback(NamedTuple):
    """`undo --since`: the revisions whose facts it reverses, and those whose summaries."""

    facts: Sequence[int]
    summaries: Sequence[int]


class BatchForget(NamedTuple):
    """One memory's part of a forget over many. Any other forget is an `Edit` with tombstones."""

    batch: str


class Prune(NamedTuple):
    """It erases the texts that left the memory up to a time."""

    until: str
    spares_summaries: bool = False
    batch: str | None = None


class Release(NamedTuple):
    """It ends holds: those that a revision made, and those of some forgets over all agents."""

    revision: int | None = None
    batches: Sequence[str] = ()
    holder: str | None = None  # the agent that has the holds, if that is another one


Kind = Start | Edit | Replacing | Outside | Undo | GoBack | Rollback | BatchForget | Prune | Release
PLAIN_EDIT = Edit()


class SharedDigests(NamedTuple):
    """What a commit has left in the file that a user's agents share."""

    summaries: str | None
    # The other agents that a restore has put back, and to which revision.
    put_back: Mapping[str, int] = {}


class Digests(NamedTuple):
    """Of the bytes on disk. They tell whether a commit landed, and whether others wrote."""

    after: str | None = None  # the memory's file, or the agent's fact files, as it left them
    before: str | None = None
    staged: str | None = None  # the staged file, if that is not what was written
    shared: SharedDigests | None = None


class Record(NamedTuple):
    """One commit."""

    revision: int
    parent: int | None
    id: str | None  # the revision's stamp
    time: str
    command: str
    actor: str
    writer: WriterKind
    kind: Kind
    delta: Delta
    digests: Digests = Digests()
    # Whose facts it changes, if it was made in a history that a user's agents share.
    owner: str | None = None
    skipped: Sequence[Skip] = ()
    tombstones: Sequence[Tombstone] = ()
    revives: Sequence[str] = ()  # the ids and keys whose tombstones it cancels
    returned: Sequence[Return] = ()
    only_skips: bool = False  # the memory and its revision stayed as they were
    # Never stored. In one agent's view it marks another's record, and says what that changed.
    foreign: Literal["facts", "summaries"] | None = None

    @property
    def agent(self) -> str:
        return self.owner or DEFAULT_AGENT

    @property
    def is_shared(self) -> bool:
        """Whether its revision and its summaries are those of all the user's agents."""
        return self.owner is not None

    @property
    def is_this_agents(self) -> bool:
        return self.foreign is None

    @property
    def is_start(self) -> bool:
        return isinstance(self.kind, Start)

    @property
    def is_outside(self) -> bool:
        return isinstance(self.kind, Outside)

    @property
    def is_numbered_by_memcli(self) -> bool:
        """A shared revision is the host's own, unless memcli has staged something for it."""
        return not self.is_shared or self.digests.staged is not None

    @property
    def is_unstamped(self) -> bool:
        """Whether it took in a file with no stamp, of which a late writer may still hold a copy."""
        return isinstance(self.kind, Start | Replacing | Outside) and self.kind.is_unstamped

    @property
    def base(self) -> int | None:
        return base_of(self.kind)

    @property
    def mends(self) -> bool:
        return isinstance(self.kind, Edit) and self.kind.mends

    @property
    def erases(self) -> bool:
        is_a_release = isinstance(self.kind, Release)  # see `released_part_of`
        return not is_a_release and any(tombstone.erasure for tombstone in self.tombstones)

    @property
    def met_forgotten_text(self) -> bool:
        """Whether deer-flow 2.1 had stored a forgotten text again, and so in its index too."""
        was_on_disk = self.is_shared and (self.is_outside or self.command == "repair")
        return was_on_disk and any(skip["reason"] == "forgotten" for skip in self.skipped)

    @property
    def owes_an_erasure(self) -> bool:
        """Whether history, or the host's copies, have to be rewritten after this commit."""
        return self.erases or self.met_forgotten_text or isinstance(self.kind, Prune)


def base_of(kind: Kind) -> int | None:
    return kind.base if isinstance(kind, Edit | Outside) else None


def start_record(revision: int, time: str, owner: str | None, kind: Start | None = None) -> Record:
    nothing: Delta = {"facts": [], "before": {}, "after": {}}
    start = Record(revision, None, None, time, START, "", "unknown", kind or Start(), nothing)
    return start._replace(owner=owner)


def is_by(actor: str | None, record: Record) -> bool:
    """Whether `--actor` selects it. With None, every record is selected."""
    # An adapter commits under one name for the model and for a person at deer-flow's interface.
    if actor == ACTOR and record.writer == "person":
        return False
    return actor in (None, record.actor)


def is_of_a_summary(skipped: Skip) -> bool:
    return skipped["id"] is None and skipped.get("field", "").startswith(GROUPS)


def is_move(record: Record) -> bool:
    """Whether it is the restore with which the memory and its history came to this home."""
    return isinstance(record.kind, Replacing) and record.kind.is_move
