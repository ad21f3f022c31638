"""What both layouts have in common, when a memory is read together with its history."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from memcli._core.changes.change import Change, State
from memcli._core.changes.expiry import next_expiry
from memcli._core.document import (
    DEFAULT_AGENT,
    Document,
    empty_document,
    stamp_of,
    with_stamp,
)
from memcli._core.embeddings import Embedding, wording_of
from memcli._core.errors import DamageError, Notice
from memcli._core.facts import RawFact, revision_of
from memcli._core.history.digests import Salts
from memcli._core.history.ledger import Ledger
from memcli._core.history.record import Digests, Record, Start, start_record
from memcli._core.history.timeline import Timeline
from memcli._core.history.tombstones import Tombstones
from memcli._core.times import format_time, parse_time
from memcli._disk import fs, history
from memcli._disk.history import (
    Head,
    HistoryDamageError,
    HistoryFile,
    KnownLines,
    KnownTombstones,
    Remains,
)
from memcli._disk.layout import Layout, Replacement
from memcli._disk.sidecar import Sidecar
from memcli._disk.vector_file import VectorFile

if TYPE_CHECKING:
    from memcli._core.merging.reconcile import Arrival


def random_hex(digits: int) -> str:
    return os.urandom(digits // 2).hex()


class Sources(NamedTuple):
    """Where time and chance come from, so that a test can drive both, and an adapter's caches."""

    clock: Callable[[], float] = time.time
    random_hex: Callable[[int], str] = random_hex
    known_lines: KnownLines | None = None
    known_tombstones: KnownTombstones | None = None
    known_vectors: VectorFile | None = None
    is_file_to_come: bool = False  # a restore has put its history in place first


class Joined(NamedTuple):
    """A history that has yet to be stored, and what is to be done along with that."""

    history: HistoryFile
    may_owe: list[Record]  # among them are the records whose erasure is owed
    # The sidecars to be emptied, by agent, and whether their copies have yet to be taken over.
    sidecars: dict[str, tuple[Sidecar, bool]]
    notices: list[Notice]


class DiskState(ABC):
    """The memory and its history, read together.

    They are *in step* if the memory is what the last commit wrote. If not, another program has
    changed it, and that must be merged first.
    """

    def __init__(self, layout: Layout, sources: Sources, whole: bool) -> None:
        self.layout, self.path, self.sources = layout, layout.path, sources
        self.reading = layout.read()
        self.history: HistoryFile | None = None
        self.history_error: HistoryDamageError | OSError | None = None
        self.joined: Joined | None = None  # if its history is not stored yet
        try:
            self.history = HistoryFile.open(layout.sidecar.history, whole, sources.known_lines)
        except (HistoryDamageError, OSError) as error:
            self.history_error = error
        self.remains = self._remains()
        self.salt = self.remains.salts.of(self.agent)
        if self.history and self.history.pending and self._has_landed(self.history.pending[0]):
            self.history.count_pending()

    @property
    @abstractmethod
    def is_in_step(self) -> bool: ...

    @abstractmethod
    def arrival(self, state: State, document: Document | None) -> "Arrival":
        """Describe an outside write. `document` is what the layout holds, or is left of that."""

    @property
    def host_revision(self) -> int | None:
        """The revision that deer-flow itself counts, where it does."""
        return None

    @property
    def restored_to(self) -> int | None:
        """The revision that a restore has set that back to, until this agent has taken it in."""
        return None

    def keep_forgets(self, ledger: Ledger, access: fs.Access) -> None:  # noqa: B027
        """Under the lock: copy them to where they outlast this history, if it can go."""

    @property
    def agent(self) -> str:
        """The agent's name in history."""
        return self.layout.agent or DEFAULT_AGENT

    @property
    def exists(self) -> bool:
        return self.reading.fingerprint is not None

    @cached_property
    def digest(self) -> str | None:
        return self.reading.digest(self.salt)

    @property
    def document(self) -> Document | None:
        """What the layout itself holds; None if it is missing. Damage raises."""
        if self.reading.is_empty and self.is_in_step:
            return empty_document()
        return self.reading.document

    @property
    def revision(self) -> int:
        """The last committed revision."""
        if self.history is None:
            return self.state().revision
        return max(self.history.head["revision"], self.host_revision or 0)

    def timeline(self) -> Timeline:
        assert self.history
        return self.history.ledger.timeline(self.agent)

    @cached_property
    def stored_vectors(self) -> VectorFile:
        """Read after the facts, and so with the embedding of each that was saved with one."""
        vectors = self.sources.known_vectors or VectorFile()
        vectors.read(self.layout.sidecar.vectors)
        return vectors

    def embedding_of(self, fact: RawFact) -> Embedding | None:
        wording = wording_of(fact)
        return self.stored_vectors.get(wording) or self.reading.embedded.get(wording)

    def settled_document(self) -> Document | None:
        """The document, if history knows its stamp and there is nothing to reconcile."""
        if not (self.history and self.is_in_step and self.exists):
            return None
        state = self.state()
        is_settled = stamp_of(state.document) and next_expiry(state.document) > state.now
        return state.document if is_settled else None

    def is_doubtful(self) -> bool:
        """Whether an editor or a shell redirection may be in the middle of saving a file."""
        if not self.exists:
            return not (self.is_in_step or self.sources.is_file_to_come)
        try:
            return self.reading.is_empty or self.document is None
        except DamageError:
            return True

    def state(self, stand_in: Document | None = None) -> State:
        """What the last commit wrote. With no history: what is there, or else the `stand_in`."""
        if self.history is None:
            return self._first_state(stand_in or self.document or empty_document())
        head = self.history.head
        if self.is_in_step and stand_in is None:
            document = self._with_stamp(self.document or empty_document(), head)
            state = self._state(document, self.revision, self.timeline)
            if self.history.is_large and not self.sources.known_lines:
                state.timeline_from = self._timeline_from
            if known := self.sources.known_tombstones:
                state.load_tombstones = partial(self._tombstones, known)
            state.was_saved_again = self._was_saved_again
            return state
        timeline = self.timeline()
        latest = timeline.latest_document()
        # Replaying brings back everything but the stamp.
        if last := timeline.newest(lambda record: not record.is_start):
            latest = with_stamp(latest, self.revision, last.id or "", last.time)
        latest = {**latest, "revision": self.revision}
        return self._state(latest, head["revision"], lambda: timeline)

    def outside_write(self, accept: bool = False) -> tuple[State, Change] | None:
        """What the last commit wrote, and the change that takes in what is there instead."""
        if self.is_in_step:
            return None
        from memcli._core.merging.reconcile import reconcile

        state = self.state()
        return state, reconcile(state, self.arrival(state, self.document), accept)

    def has_left_staging(self, record: Record) -> bool:
        return self.layout.sidecar.has_left_staging(record, self.salt)

    def first_ledger(self, document: Document) -> Ledger:
        """The history that begins with `document`."""
        salts, tombstones, _ = self.remains
        has_a_time = parse_time(document.get("lastUpdated")) is not None
        kind = Start(
            agents=[self.agent] if self.exists else [],
            last_updated=document["lastUpdated"] if has_a_time else None,
            is_unstamped=stamp_of(document) is None,
        )
        start = start_record(self._first_revision(document), self._now, self.layout.agent, kind)
        start = start._replace(id=stamp_of(document), digests=Digests(self.digest))
        return Ledger(salts, [start], 1, tombstones, document.copy)

    def new_history(self, document: Document) -> tuple[Ledger, Head]:
        """What to store, for a history that begins with `document`."""
        ledger = self.first_ledger(document)
        return ledger, history.head_after(None, ledger.records[0])

    def digests_of(self, replacement: Replacement | None) -> Digests:
        """For the record of a commit that writes this, or with None only history."""
        if replacement is None:
            return Digests(after=self.digest, before=self.digest)
        is_staged_as_it_is = replacement.staged is replacement.fingerprint
        staged = None if is_staged_as_it_is else self.salt.of_bytes(replacement.staged)
        return Digests(replacement.digest(self.salt), self.digest, staged)

    def _remains(self) -> Remains:
        """What a new history would start with."""
        salts = self.history.salts if self.history else Salts(self.sources.random_hex(32))
        is_damaged = isinstance(self.history_error, HistoryDamageError)
        saved = history.salvage(self.layout.sidecar.history) if is_damaged else None
        return saved or Remains(salts, [], 0)

    def _with_stamp(self, document: Document, head: Head) -> Document:
        return document

    def _has_landed(self, record: Record) -> bool:
        """Whether a commit that was never confirmed got past its commit point."""
        return self.has_left_staging(record)

    @cached_property
    def _now(self) -> str:
        return format_time(self.sources.clock())

    def _was_saved_again(self) -> bool:
        """A commit ends by writing history, so a file that is newer has been written since."""
        assert self.history
        # A time that has not come yet is from before the clock was set back.
        return any(self.history.written < it <= time.time() for it in self.layout.times_of_change())

    def _state(self, document: Document, revision: int, timeline: Callable[[], Timeline]) -> State:
        clock, random_hex = self.sources.clock, self.sources.random_hex
        agent = self.layout.agent
        state = State(
            document, revision, self.salt, timeline, clock(), random_hex, agent, self.path
        )
        state.embedding_of = self.embedding_of
        state.has_embedded_vectors = bool(self.reading.embedded)
        return state

    def _timeline_from(self, revision: float) -> Timeline:
        assert self.history
        return self.history.ledger_from(revision).timeline(self.agent)

    def _tombstones(self, known: KnownTombstones) -> Tombstones:
        assert self.history
        return Tombstones.of(self.agent, known.standing_in(self.history), self.salt)

    def _first_state(self, document: Document) -> State:
        def timeline() -> Timeline:
            return self.first_ledger(document).timeline(self.agent)

        state = self._state(document, self._first_revision(document), timeline)
        state.has_history = False
        return state

    def _first_revision(self, document: Document) -> int:
        return max(revision_of(document), self.host_revision or 0, self.remains.revision)


class PartlyReadError(Exception):
    """History has moved on, or is damaged, beyond the part that was read."""
