"""Seeing a memory and its history at one moment, and making one state of them."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from memcli._disk import fs
from memcli._disk.history import History, HistoryDamageError, Remains
from memcli._disk.layout import Layout
from memcli._model.changes.change import Change, State
from memcli._model.history.digests import Salt
from memcli._model.history.timeline import START, Record, Timeline
from memcli._model.values.document import Document, empty_document, revision_of, stamp_of, stamped
from memcli._model.values.errors import DamageError, UnreadableError

# How long a writer that is half-way through the file gets to go on, and how often.
SECOND_LOOK, _MOST_WAITS = 0.05, 10


def random_hex(digits: int) -> str:
    return os.urandom(digits // 2).hex()


class Sources(NamedTuple):
    """Where time and chance come from, so that a test can drive both."""

    clock: Callable[[], float] = time.time
    random_hex: Callable[[int], str] = random_hex


class Sighting:
    """A reading of a layout, and the history beside it. The two are *in step* if the reading is
    what the last commit wrote. If not, a writer that ignores the lock has been there.
    """

    def __init__(self, layout: Layout, sources: Sources, whole: bool) -> None:
        self.layout, self.path, self.sources = layout, layout.path, sources
        self.reading = layout.read()
        self.history: History | None = None
        self.history_error: HistoryDamageError | OSError | None = None
        try:
            self.history = History.open(layout.sidecar.history, whole)
        except (HistoryDamageError, OSError) as error:
            self.history_error = error
        self.salt = self.history.salt if self.history else Salt(sources.random_hex(32))
        self._remains = Remains(self.salt, [], 0)
        if self.history and self.history.pending and self._has_landed(self.history.pending[0]):
            self.history.count_pending()

    @property
    def exists(self) -> bool:
        return self.reading.fingerprint is not None

    @cached_property
    def digest(self) -> str | None:
        fingerprint = self.reading.fingerprint
        return None if fingerprint is None else self.salt.of_bytes(fingerprint)

    @property
    def is_in_step(self) -> bool:
        if self.history is None:
            return True
        head, counter = self.history.head, self.reading.counter
        # A counter that went back has to be raised again, even if the contents are right.
        return head["digest"] == self.digest and (counter is None or counter >= head["revision"])

    @property
    def document(self) -> Document | None:
        """What the layout itself holds; None if it is missing. Damage raises."""
        if self.reading.is_empty and self.is_in_step:
            return empty_document()
        return self.reading.document

    @property
    def revision(self) -> int:
        """The last committed one."""
        if self.history is None:
            return self.state().revision
        return max(self.history.head["revision"], self.reading.counter or 0)

    def settled_document(self) -> Document | None:
        """The document, if history knows its stamp and there is nothing to reconcile."""
        if not (self.history and self.is_in_step and self.exists):
            return None
        return document if stamp_of(document := self.state().document) else None

    def inherit(self, remains: Remains) -> None:
        """Let a new history go on from what is left of a damaged one."""
        self._remains, self.salt = remains, remains.salt
        vars(self).pop("digest", None)

    def is_doubtful(self) -> bool:
        """Whether an editor or a shell redirection may be in the middle of saving a file."""
        if not self.exists:
            return not self.is_in_step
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
            if self.reading.counter is not None:  # such a layout stores no stamp
                document = {**document, "revision": self.revision, "revisionId": head["id"]}
            return self._state(document, self.revision, self.history.timeline)
        timeline = self.history.timeline()
        latest = timeline.latest_document()
        # Replaying brings back everything but the stamp.
        if last := timeline.newest(lambda record: record["command"] != START):
            latest = stamped(latest, self.revision, last["id"] or "", last["time"])
        return self._state(
            {**latest, "revision": self.revision}, head["revision"], lambda: timeline
        )

    def outside_write(self, accept: bool = False) -> tuple[State, Change] | None:
        """What the last commit wrote, and the change that takes in what is there instead."""
        if self.is_in_step:
            is_new_among_neighbours = self.history is None and self.reading.counter is not None
            return self._summaries_overruled() if is_new_among_neighbours else None
        from memcli._model.merging.reconcile import Arrival, reconcile

        reading, document = self.reading, self.document
        is_checked_out = self.exists and reading.is_checked_out()
        arrival = Arrival(document, self.digest, reading.written, reading.counter, is_checked_out)
        return (state := self.state()), reconcile(state, arrival, accept)

    def has_left_staging(self, record: Record) -> bool:
        """Only the commit point takes a commit's staged file away."""
        staged = fs.read(self.layout.sidecar.staged(record["id"]))
        expected = record.get("staged", record["digest"])
        return staged is None or self.salt.of_bytes(staged.raw) != expected

    def _has_landed(self, record: Record) -> bool:
        """Whether a commit that was never marked done got past its commit point."""
        if self.digest in (record["digest"], record["replaces"]):
            return self.digest == record["digest"] and (
                "staged" not in record or self.has_left_staging(record)
            )
        if record["id"] and record["id"].encode() in (self.reading.fingerprint or b""):
            return True  # an outside writer has read the file with this stamp in it
        return self.has_left_staging(record)

    def _summaries_overruled(self) -> tuple[State, Change] | None:
        """An agent with no history of its own still must not show what its neighbours forgot."""
        from memcli._model.merging.summaries import admitted_by_neighbours

        document, skipped = admitted_by_neighbours(self.state())
        change = Change("sync", document, skipped, force=True, marks={"outside": True})
        return (self._first_state(document), change) if skipped else None

    def _state(self, document: Document, revision: int, timeline: Callable[[], Timeline]) -> State:
        clock, random_hex = self.sources
        beside = (self._neighbours, self.reading.sources_are_threads)
        return State(document, revision, self.salt, timeline, clock(), random_hex, *beside)

    def _first_state(self, document: Document) -> State:
        revision = max(revision_of(document), self.reading.counter or 0, self._remains.revision)

        def timeline() -> Timeline:
            stamp = stamp_of(document)
            start: Record = {
                "revision": revision,
                "parent": None,
                "id": stamp,
                "time": state.time,
                "command": START,
                "actor": "",
                "digest": self.digest,
                "replaces": None,
                "delta": {"facts": [], "before": {}, "after": {}},
                "unstamped": stamp is None,
            }
            if self.reading.counter == revision:
                start["counted"] = True
            return Timeline(self.salt, [start], 1, self._remains.stones, document.copy)

        state = self._state(document, revision, timeline)
        return state

    def _neighbours(self) -> list[Timeline]:
        found = []
        for layout in self.layout.neighbours():
            # Trouble with another agent's history is for a command on that agent to report.
            with suppress(HistoryDamageError, UnreadableError, OSError):
                history = History.open(layout.sidecar.history, whole=True)
                if history and history.pending:
                    history = Sighting(layout, self.sources, whole=True).history
                if history:
                    found.append(history.timeline())
        return found


def look(layout: Layout, sources: Sources, whole: bool = False) -> Sighting:
    """See a memory and its history as they stood together at some moment. Takes no lock."""
    waits, last_change = 0, None
    for _ in range(1000):
        before = _history_signature(layout)
        seen = Sighting(layout, sources, whole)
        if not seen.is_in_step or seen.history_error:
            if seen.history and not whole:
                whole = True
                continue
            if not layout.still_has(seen.reading) or _history_signature(layout) != before:
                continue  # a commit was passing
        if (seen.history and seen.is_in_step) or not seen.is_doubtful():
            break
        changed = seen.reading.written
        # `slow-command > FILE` leaves the file empty, and still, until the command is done.
        is_still = changed == last_change and not (seen.history and seen.reading.is_empty)
        if is_still or waits == _MOST_WAITS or (seen.exists and abs(time.time() - changed) > 2):
            break
        time.sleep(SECOND_LOOK)
        waits, last_change = waits + 1, changed
    return seen


def _history_signature(layout: Layout) -> object:
    try:
        return fs.signature(layout.sidecar.history)
    except OSError:
        return None
