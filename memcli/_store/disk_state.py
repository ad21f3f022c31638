"""Seeing a memory and its history at one moment, and making one state of them."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, cast

from memcli._core import codec
from memcli._core.changes.change import Change, State
from memcli._core.changes.expiry import next_expiry
from memcli._core.document import (
    DEFAULT_AGENT,
    Document,
    as_document,
    empty_document,
    entries_of,
    stamp_of,
    stamped,
)
from memcli._core.embeddings import Embedding, split_off, wording_of
from memcli._core.errors import DamageError, UnreadableError
from memcli._core.facts import RawFact, ids_of, revision_of
from memcli._core.history.digests import Salts
from memcli._core.history.ledger import Ledger
from memcli._core.history.record import Digests, Record, SharedDigests, Start, start_record
from memcli._core.history.timeline import Timeline
from memcli._core.history.tombstones import Tombstones
from memcli._core.times import format_time, parse_time
from memcli._disk import fs, history
from memcli._disk.history import History, HistoryDamageError, KnownLines, KnownTombstones, Remains
from memcli._disk.layout import Layout
from memcli._disk.ownership import backup_of
from memcli._disk.vector_file import VectorFile
from memcli._store import kept_forgets

if TYPE_CHECKING:
    from memcli._core.merging.reconcile import Arrival
    from memcli._disk.folder.layout import Folder
    from memcli._store.joining import Joined

# How long a writer that is half-way through the file gets to go on, and how often.
SECOND_LOOK, _MOST_WAITS = 0.05, 10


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


class DiskState:
    """The memory and its history, read together.

    They are *in step* if the memory is what the last commit wrote. If not, another program has
    changed it, and that must be merged first.
    """

    def __init__(self, layout: Layout, sources: Sources, whole: bool) -> None:
        self.layout, self.path, self.sources = layout, layout.path, sources
        self.reading = layout.read()
        self.history: History | None = None
        self.history_error: HistoryDamageError | OSError | None = None
        self.joined: Joined | None = (
            None  # if history exists only in memory, and has yet to be stored
        )
        try:
            self.history = History.open(layout.sidecar.history, whole, sources.known_lines)
        except (HistoryDamageError, OSError) as error:
            self.history_error = error
        salts = self.history.salts if self.history else Salts(sources.random_hex(32))
        self.remains = Remains(salts, [], 0)
        if isinstance(self.history_error, HistoryDamageError):
            self.remains = history.salvage(layout.sidecar.history) or self.remains
        elif not (self.history or self.history_error or layout.agent):
            self.remains = kept_forgets.inherited_by(self.path, salts)
        self.salt = self.remains.salts.of(self.agent)
        if self.history and self.history.pending and self._has_landed(self.history.pending[0]):
            self.history.count_pending()
        if layout.agent and not isinstance(self.history_error, OSError):
            self._join_agents(whole)
        elif self.remains.tombstones and not self.history_error:
            self._begin_before_the_file()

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

    @cached_property
    def summaries_digest(self) -> str | None:
        shared = self.reading.shared
        return self.salt.of_bytes(shared.fingerprint) if shared and self.exists else None

    @property
    def is_in_step(self) -> bool:
        if self.history is None:
            return True
        if self.reading.shared is None:
            return self.history.head["digests"].get(DEFAULT_AGENT) == self.digest
        has_its_facts = self.has_facts_as_known(self.agent, self.reading.fingerprint)
        return has_its_facts and self._has_its_summaries() and self.restored_to is None

    def has_facts_as_known(self, agent: str, fingerprint: bytes | None) -> bool:
        """Whether an agent on the folder has the facts that history last saw, if any."""
        assert self.history
        known = self.history.head["digests"].get(agent)
        return not fingerprint if known is None else known == self.salt.of_bytes(fingerprint or b"")

    @property
    def has_gone_back(self) -> bool:
        """Whether the manifest's revision is lower than it was. Only a restore does that."""
        shared, head = self.reading.shared, self.history and self.history.head.get("folder")
        return bool(shared and head and not shared.is_damaged and shared.revision < head["counter"])

    @property
    def restored_to(self) -> int | None:
        """The revision that a restore went back to, until this agent has taken that in."""
        shared, head = self.reading.shared, self.history and self.history.head.get("folder")
        if not (shared and head):
            return None
        return shared.revision if self.has_gone_back else head["behind"].get(self.agent)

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
        return max(self.history.head["revision"], self._counter)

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
            document = self.document or empty_document()
            if self.reading.shared:  # the folder stores no stamp
                stamp = head["id"] and f"{head['id']}@{self.agent}"
                document = {**document, "revision": self.revision, "revisionId": stamp}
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
            latest = stamped(latest, self.revision, last.id or "", last.time)
        latest = {**latest, "revision": self.revision}
        return self._state(latest, head["revision"], lambda: timeline)

    def outside_write(self, accept: bool = False) -> tuple[State, Change] | None:
        """What the last commit wrote, and the change that takes in what is there instead."""
        if self.is_in_step:
            return None
        from memcli._core.merging.reconcile import reconcile

        state = self.state()
        return state, reconcile(state, self.arrival(state, self.document), accept)

    def arrival(self, state: State, document: Document | None) -> "Arrival":
        """Describe an outside write. `document` is what the layout holds, or is left of that."""
        from memcli._core.merging.reconcile import Arrival, FolderSigns, is_migrated_since

        if self.reading.shared is None:
            is_checked_out = self.exists and self.reading.is_checked_out()
            return Arrival(document, self.digest, self.reading.written, is_checked_out)
        folder = cast("Folder", self.layout)
        signs = FolderSigns(
            self._counter,
            self.restored_to,
            None if self._has_its_summaries() else self.summaries_digest,
            is_agent_removed=folder.was_removed(ids_of(entries_of(state.document))),
            legacy=self._unseen_legacy_file(state) if is_migrated_since(state) else None,
        )
        return Arrival(document, self.digest, self.reading.written, folder=signs)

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
        shared = SharedDigests(self.summaries_digest) if self.reading.shared else None
        start = start._replace(id=stamp_of(document), digests=Digests(self.digest, shared=shared))
        ledger = Ledger(salts, [start], 1, tombstones, document.copy)
        return ledger.with_facts(self.agent, document["facts"]) if self.layout.agent else ledger

    @cached_property
    def _now(self) -> str:
        return format_time(self.sources.clock())

    @property
    def _counter(self) -> int:
        return self.reading.shared.revision if self.reading.shared else 0

    def _has_its_summaries(self) -> bool:
        head = self.history and self.history.head.get("folder")
        return bool(head and head["summaries"] == self.summaries_digest)

    def _join_agents(self, whole: bool) -> None:
        from memcli._store.joining import join_agents

        try:
            folder = cast("Folder", self.layout)
            self.joined = join_agents(folder, self.history, self.remains, self._now)
        except HistoryDamageError:
            if whole:
                raise
            raise _PartlyReadError from None
        if self.joined:
            self.history = self.joined.history
            self.salt = self.history.salts.of(self.agent)

    def _begin_before_the_file(self) -> None:
        """If a new agent's file has what its user has forgotten, take it as an outside write."""
        from memcli._core.merging.reconcile import replaced
        from memcli._store.joining import Joined

        with suppress(UnreadableError):
            if (
                self.document
                and replaced(self._first_state(empty_document()), self.document).skipped
            ):
                ledger = self.first_ledger(empty_document())
                start = ledger.records[0]._replace(
                    digests=Digests(), kind=Start([], is_unstamped=True)
                )
                ledger = ledger.with_records([start])
                head = history.head_after(None, ledger.records[0])
                self.history = History(
                    self.layout.sidecar.history, history.FORMAT, ledger.salts, head
                )
                self.history.ledger = ledger
                self.joined = Joined(self.history, [], {}, [])

    def _was_saved_again(self) -> bool:
        """A commit ends by writing history, so a file that is newer has been written since."""
        assert self.history
        # A time that has not come yet is from before the clock was set back.
        return any(self.history.written < it <= time.time() for it in self.layout.times_of_change())

    def _unseen_legacy_file(self, state: State) -> "Arrival | None":
        """The JSON file as the host found it, unless that is what memcli's last commit wrote."""
        from memcli._core.merging.reconcile import Arrival

        with suppress(UnreadableError):
            if backup := fs.read(backup_of(self.path)):
                digests = [salt.of_bytes(backup.raw) for salt in self.salt.all]
                last = state.timeline.newest(lambda record: not record.is_shared)
                if last and last.digests.after not in digests:
                    document, _ = split_off(as_document(codec.parse(backup.raw)))
                    return Arrival(document, digests[-1], backup.stat.st_mtime)
        return None

    def _has_landed(self, record: Record) -> bool:
        """Whether a commit that was never marked done got past its commit point."""
        if not record.is_shared and self.reading.shared is None:
            if self.digest in (record.digests.after, record.digests.before):
                return self.digest == record.digests.after
            if record.id and record.id.encode() in (self.reading.fingerprint or b""):
                return True  # an outside writer has read the file with this stamp in it
        return self.has_left_staging(record)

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
        return max(revision_of(document), self._counter, self.remains.revision)


class _PartlyReadError(Exception):
    """History has moved on, or is damaged, beyond the part that was read."""


def read_disk(layout: Layout, sources: Sources, whole: bool = False) -> DiskState:
    """See a memory and its history as they stood together at some moment. Takes no lock."""
    waits, last_change = 0, None
    for _ in range(1000):
        before = _history_signature(layout)
        try:
            disk = DiskState(layout, sources, whole)
        except _PartlyReadError:
            whole = True
            continue
        if not disk.is_in_step or disk.history_error or disk.joined:
            if disk.history and not whole:
                whole = True
                continue
            if not layout.still_has(disk.reading) or _history_signature(layout) != before:
                continue  # a commit was passing
        if (disk.history and disk.is_in_step) or not disk.is_doubtful():
            break
        changed = disk.reading.written
        # `slow-command > FILE` leaves the file empty, and still, until the command is done.
        is_still = changed == last_change and not (disk.history and disk.reading.is_empty)
        if is_still or waits == _MOST_WAITS or (disk.exists and abs(time.time() - changed) > 2):
            break
        time.sleep(SECOND_LOOK)
        waits, last_change = waits + 1, changed
    return disk


def _history_signature(layout: Layout) -> object:
    try:
        return fs.signature(layout.sidecar.history)
    except OSError:
        return None
