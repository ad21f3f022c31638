"""What a write is: a pure function from a `State` to a `Change`."""

from collections.abc import Callable, Container, Iterable, Sequence
from enum import Enum, auto
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

from memcli._core.diagnostics import Command, Message
from memcli._core.document import DEFAULT_AGENT, Document, entries_of
from memcli._core.embeddings import NO_EMBEDDINGS, EmbeddingOf, Embeddings
from memcli._core.errors import NotFoundError, Notice
from memcli._core.facts import (
    conversation_of,
    has_erased_text,
    id_of,
    revision_of,
    scope_of,
    scopes_above,
    text_of,
)
from memcli._core.history import delta as deltas
from memcli._core.history.delta import Delta
from memcli._core.history.digests import Salt
from memcli._core.history.record import PLAIN_EDIT, Kind, Record, Return, Skip, WriterKind
from memcli._core.history.timeline import Timeline, dates_of
from memcli._core.history.tombstone import NO_HOLD, Cause, Hold, Named, Tombstone
from memcli._core.history.tombstones import Tombstones
from memcli._core.selectors import Selector
from memcli._core.summaries.sections import summaries_of, updated_at
from memcli._core.times import Point, format_time, local_time, parse_time
from memcli._text.folding import fold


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
        agent: str | None = None,
        path: str = "",
    ) -> None:
        self.document, self.revision, self.salt, self.now = document, revision, salt, now
        self._load_timeline, self.random_hex = load_timeline, random_hex
        self.agent = agent  # None unless the memory shares its history with a user's other agents
        self.path = path  # for the commands that a warning advises
        # Lower than `revision` where a read looks past an outside write that is not committed yet.
        self.stored_revision = revision
        self.waiting: Container[str] = ()  # the ids of the facts that such a write has changed
        self.expired: Sequence[Any] = ()  # the facts that a read hides, and the disk still has
        self.has_history = True
        # Whether another program has saved the very bytes of the last commit once more.
        self.was_saved_again: Callable[[], bool] = lambda: False
        # A way to the tombstones that spares reading all of history, if there is one.
        self.load_tombstones: Callable[[], Tombstones] | None = None
        # The timeline, in which the records before a revision may lack their facts.
        self.timeline_from: Callable[[float], Timeline] | None = None
        self.embedding_of: EmbeddingOf = lambda fact: None
        self.has_embedded_vectors = False  # as an earlier release has stored them

    @cached_property
    def timeline(self) -> Timeline:
        return self._load_timeline()

    @cached_property
    def outline(self) -> Timeline:
        """The timeline, for a question that needs none of the facts in its records."""
        return self.whole_from(inf)

    def whole_from(self, revision: float) -> Timeline:
        is_loaded = "timeline" in vars(self)
        return (
            self.timeline_from(revision) if self.timeline_from and not is_loaded else self.timeline
        )

    @cached_property
    def time(self) -> str:
        return format_time(self.now)

    @cached_property
    def tombstones(self) -> Tombstones:
        return self.load_tombstones() if self.load_tombstones else self.outline.tombstones

    @property
    def is_shared(self) -> bool:
        """Whether its history, revision and summaries are those of all its user's agents."""
        return self.agent is not None

    @property
    def is_custom_agent(self) -> bool:
        """Whether it shares its history, and is not its user's default agent."""
        return self.agent not in (None, DEFAULT_AGENT)

    def with_document(self, document: Document) -> "State":
        return self.advanced(document, self.revision, None)

    def with_tombstones(self, tombstones: Tombstones) -> "State":
        state = self.with_document(self.document)
        state.load_tombstones = lambda: tombstones
        return state

    def advanced(self, document: Document, revision: int, timeline: Timeline | None) -> "State":
        load = (lambda: timeline) if timeline else (lambda: self.timeline)
        place = self.agent, self.path
        state = State(document, revision, self.salt, load, self.now, self.random_hex, *place)
        state.embedding_of = self.embedding_of
        return state

    def next_revision(self, document: Document) -> int:
        """Revisions never go back, even if a file comes in that claims a higher one."""
        return max(self.revision, revision_of(self.document), revision_of(document)) + 1

    def new_id(self, is_taken: Callable[[str], bool]) -> str:
        while is_taken(fact_id := f"fact_{self.random_hex(8)}"):
            pass
        return fact_id

    def named(self, gone: Sequence[Any], wordings: Sequence[Any], hold: Hold) -> Named:
        """The ids of the facts that are `gone`, and the texts of the `wordings`."""
        keyed = [
            (self.salt.key_of(entry), entry) for entry in wordings if not has_erased_text(entry)
        ]
        conversations = {}
        if hold.by_conversation:
            for key, entry in keyed:
                # On deer-flow 2.1's folder, every source that names no kind is a thread.
                if thread := conversation_of(entry, any_name=self.is_shared):
                    conversations[self.salt.of_text(key + thread)] = key
        outer_scopes = {}
        if hold.seconds:
            for key, entry in keyed:
                for scope in scopes_above(entry):
                    outer_scopes[self.salt.key_within(entry, scope)] = key
        ids = dict.fromkeys(filter(None, map(id_of, gone)))
        texts = dict.fromkeys(key for key, _ in keyed)
        return Named(list(ids), list(texts), conversations, outer_scopes)

    def record_of(self, revision: int) -> Record:
        """The record of a revision. If several agents share the number, this agent's counts."""
        found = [r for r in self.timeline.records if r.revision == revision and not r.only_skips]
        if not found:
            raise NotFoundError(
                Message("history has no revision {}. {} lists them.", revision, Command("log"))
            )
        found.sort(key=lambda record: (not record.is_start, record.is_this_agents))
        return found[-1]

    def revision_at(self, point: Point) -> int:
        """The revision that was the current one at this point."""
        first = self.timeline.records[0]
        if point.revision is None:
            earlier = [record for record, date in self._dated() if point.includes(date)]
            if earlier:
                return earlier[-1].revision
            if self._is_known_before_history(point):
                return first.revision
        elif point.revision > self.revision:
            raise NotFoundError(
                Message("there is no revision {}. {} lists them.", point.revision, Command("log"))
            )
        elif point.revision >= first.revision:
            return point.revision
        raise NotFoundError(
            f"history reaches back only to revision {first.revision}, of "
            f"{local_time(parse_time(first.time) or 0)}. "
            "Name that or a later one, or use a backup."
        )

    def since(self, point: Point, records: list[Record]) -> list[Record]:
        """Those of the `records` that came after a revision, or from a moment on."""
        if not self.timeline.records[0].is_start or (point.revision or 0) > self.revision:
            self.revision_at(point)  # raises, if history cannot give the whole answer
        if point.revision is not None:
            return [record for record in records if record.revision > point.revision]
        earlier = {id(record) for record, date in self._dated() if date < point.time}
        return [record for record in records if id(record) not in earlier]

    @cached_property
    def oldest_revision(self) -> int:
        """The first to which the memory can go back."""
        if not self.outline.is_pruned:
            return self.outline.records[0].revision
        from memcli._core.history.pruning import oldest_whole_revision

        return oldest_whole_revision(self.timeline.records)

    def require_texts_of(self, revision: int) -> None:
        if max(revision, self.timeline.records[0].revision) < self.oldest_revision:
            raise NotFoundError(
                f"`prune` has erased texts that it had before revision {self.oldest_revision}. "
                "Go back no further than that, or use a backup."
            )

    def document_at(self, revision: int) -> Document:
        return self.timeline.rewind(self.document, revision)

    def as_it_really_was(self, revision: int) -> Document:
        """`document_at`, with what deer-flow had done by then and history learnt later."""
        self.require_texts_of(revision)
        document, late = self.document_at(revision), self.timeline.logged_late(revision)
        if late and late.is_certain:
            document["facts"] = entries_of(self.document_at(late.record.revision))
        return document

    def _dated(self) -> Iterable[tuple[Record, float]]:
        return zip(self.timeline.records, dates_of(self.timeline.records, self.now), strict=True)

    def _is_known_before_history(self, point: Point) -> bool:
        """Whether the memory did not exist yet, and its user's summaries have not changed since."""
        first, start = self.timeline.records[0], self.timeline.start
        if start.had(self.timeline.agent):
            return False
        document = self.document_at(first.revision)
        times = (updated_at(document, name) for name in summaries_of(document))
        return not start.agents or all(point.includes(time) for time in times if time)


class Recording(Enum):
    """When a change makes a revision, and what is written for it."""

    IF_CHANGED = auto()
    ALWAYS = auto()  # also if the document is the same, as for a clear of an empty memory
    REWRITING_DAMAGE = auto()  # always, and flawed files are copied aside and written anew
    HISTORY_ONLY = auto()  # another writer has stored and numbered it already


class Returning(Enum):
    """What happens to a fact's tombstones if a change brings that fact back."""

    KEEPS_TOMBSTONES = auto()  # older writes still cannot bring that fact
    REVIVES = auto()  # it is wanted again, so its tombstones are cancelled


class Doomed(NamedTuple):
    """What a change erases, from history too. `erasure.building` makes its tombstones."""

    cause: Cause
    hold: Hold
    facts: Sequence[Any] = ()  # every version with one of their ids goes
    texts: Sequence[Any] = ()  # the versions whose texts go
    in_summaries: Sequence[Any] = ()  # the versions that go from the summaries too
    sentences: Sequence[str] = ()  # of summaries, which only history still has
    reached: Sequence[str] = ()  # the facts that stay, but lose a side text or an old wording
    selectors: Sequence[Selector] = ()
    spares_summaries: bool = False
    is_released: bool = False  # an import or a restore may bring it back from the start
    to_search_for: Sequence[Any] = ()  # the facts and sentences by which the erasure is checked


class Change(NamedTuple):
    """The document that a write wants, and what else history is to know of it."""

    command: str  # its name in the log. A few rules go by it, such as those of screening.py
    document: Document
    skipped: Sequence[Skip] = ()
    notices: Sequence[Notice] = ()
    # How deleted and reworded texts are held. With None, as for a merge, a delete only stops
    # older writes, and a rewording leaves no tombstone.
    hold: Hold | None = None
    tombstones: Sequence[Tombstone] = ()  # beyond those that follow from the difference
    writer: WriterKind = "person"
    recording: Recording = Recording.IF_CHANGED
    returning: Returning = Returning.KEEPS_TOMBSTONES
    kind: Kind = PLAIN_EDIT
    lookalikes: Sequence[Return] = ()  # new facts that resemble deleted ones
    details: dict[str, Any] | None = None  # what else the caller is told
    stated_facts: Sequence[str] = ()  # the ids of the facts whose revision the caller stated
    doomed: Doomed | None = None
    is_unattended: bool = False  # its person could not act on an error, so a secret is skipped
    embeddings: Embeddings = NO_EMBEDDINGS  # of these, those of the document's facts are stored

    def recorded_if(self, condition: object) -> "Change":
        """This change, made to count as a revision even with no difference if `condition`."""
        return self._replace(recording=Recording.ALWAYS) if condition else self

    @property
    def erased_texts(self) -> Sequence[Any]:
        return self.doomed.to_search_for if self.doomed else ()


Plan = Callable[[State], Change]


def skip(reason: str, entry: Any, **details: Any) -> Skip:
    found: Any = {"reason": reason, "id": id_of(entry) or None}
    if reason != "forgotten" and (text := text_of(entry)):
        found["content"] = text
        if isinstance(entry, dict) and (scope := scope_of(entry)) != "/":
            found["scope"] = scope
    skipped: Skip = found | details
    return skipped


def stopped(entry: Any, tombstone: Tombstone | None, **details: Any) -> Skip:
    if tombstone is None:
        return skip("deleted", entry, **details)
    reason = "forgotten" if tombstone.erasure else "deleted"
    return skip(reason, entry, revision=tombstone.revision, **details)


def with_confirmations(state: State, change: Change) -> Change:
    """Date a person's corrections as confirmed, so that deer-flow does not take them for stale."""
    if change.writer != "person" or change.command not in ("update", "apply", "edit", "replace"):
        return change
    updated = deltas.updated(deltas.diff(state.document, change.document))
    corrected = {id(new) for old, new in updated if fold(text_of(old)) != fold(text_of(new))}
    facts = [
        {**entry, "lastConfirmedAt": state.time} if id(entry) in corrected else entry
        for entry in entries_of(change.document)
    ]
    return change._replace(document={**change.document, "facts": facts}) if corrected else change


def consequences(change: Change, delta: Delta, state: State) -> tuple[list[Tombstone], list[str]]:
    """The tombstones that a change sets, and the ids and keys that it revives."""
    deleted, reworded = deltas.deleted(delta), deltas.reworded(delta)
    lost_texts = list(deleted)
    if change.hold is not None:
        lost_texts += [old for old, _ in reworded]
    tombstones = list(change.tombstones)
    if lost_texts and not change.doomed:  # an erasure has made its own
        hold = change.hold or NO_HOLD
        tombstones.append(Tombstone(state.named(deleted, lost_texts, hold), hold.end(state.now)))

    if change.returning is not Returning.REVIVES:
        return tombstones, []
    brought = deltas.added(delta) + [new for _, new in reworded]
    keys = [key for entry in brought for key in state.salt.keys_of(entry)]
    return tombstones, [*filter(None, map(id_of, brought)), *keys]
