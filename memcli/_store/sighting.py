"""Seeing a memory file and its history at one moment, and making one state of them."""

import os
import time
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from memcli._disk import fs
from memcli._disk.history import History, HistoryDamageError, Remains
from memcli._disk.sidecar import Sidecar
from memcli._model.changes.change import Change, State
from memcli._model.history.timeline import START, Record, Timeline
from memcli._model.history.tombstones import Salt
from memcli._model.merging.reconcile import Arrival, reconcile
from memcli._model.values import codec
from memcli._model.values.document import (
    Document,
    as_document,
    empty_document,
    revision_of,
    stamp_of,
    stamped,
)
from memcli._model.values.errors import DamageError

# How long a writer that is half-way through the file gets to go on, and how often.
SECOND_LOOK, _MOST_WAITS = 0.05, 10


def random_hex(digits: int) -> str:
    return os.urandom(digits // 2).hex()


class Sources(NamedTuple):
    """Where time and chance come from, so that a test can drive both."""

    clock: Callable[[], float] = time.time
    random_hex: Callable[[int], str] = random_hex


class Sighting:
    def __init__(self, path: str, sidecar: Sidecar, sources: Sources, whole: bool) -> None:
        self.path, self.sidecar, self.sources = path, sidecar, sources
        self.file = fs.read(path)
        self.is_plain = False  # known once `document` has been read
        self.history: History | None = None
        self.history_error: HistoryDamageError | OSError | None = None
        try:
            self.history = History.open(sidecar.history, whole)
        except (HistoryDamageError, OSError) as error:
            self.history_error = error
        self.salt = self.history.salt if self.history else Salt(sources.random_hex(32))
        self._remains = Remains(self.salt, [], 0)
        if self.history and self.history.pending and self._has_landed(self.history.pending[0]):
            self.history.count_pending()

    @property
    def raw(self) -> bytes | None:
        return self.file.raw if self.file else None

    @cached_property
    def digest(self) -> str | None:
        return self.salt.of_bytes(self.file.raw) if self.file else None

    @property
    def is_in_step(self) -> bool:
        return self.history is None or self.history.head["digest"] == self.digest

    @property
    def is_empty(self) -> bool:
        return self.file is not None and not self.file.raw.strip(b"\xef\xbb\xbf \t\r\n")

    @cached_property
    def document(self) -> Document | None:
        """What the file itself says; None if it is missing."""
        if self.file is None:
            return None
        if self.is_empty and self.is_in_step:
            return empty_document()
        value, self.is_plain = codec.inspect(self.file.raw)
        return as_document(value)

    @property
    def revision(self) -> int:
        """The last committed one: the base of a write that begins now."""
        return self.history.head["revision"] if self.history else self.state().revision

    def settled_document(self) -> Document | None:
        """The document, if history knows its stamp and there is nothing to reconcile."""
        document = self.document if self.history and self.is_in_step else None
        return document if document and stamp_of(document) else None

    def inherit(self, remains: Remains) -> None:
        """Let a new history go on from what is left of a damaged one."""
        self._remains, self.salt = remains, remains.salt
        vars(self).pop("digest", None)

    def is_doubtful(self) -> bool:
        """Whether an editor or a shell redirection may be in the middle of saving the file."""
        if self.file is None:
            return not self.is_in_step
        try:
            return self.is_empty or self.document is None
        except DamageError:
            return True

    def state(self, stand_in: Document | None = None) -> State:
        """What the last commit wrote. With no history: the file, or else the `stand_in`."""
        now, random_hex = self.sources.clock(), self.sources.random_hex
        if history := self.history:
            revision = history.head["revision"]
            if self.is_in_step and stand_in is None:
                document = self.document or empty_document()
                return State(document, revision, self.salt, history.timeline, now, random_hex)
            timeline = history.timeline()
            latest = timeline.latest_document()
            # Replaying brings back everything but the stamp.
            if last := timeline.newest(lambda record: record["command"] != START):
                latest = stamped(latest, revision, last["id"] or "", last["time"])
            return State(latest, revision, self.salt, lambda: timeline, now, random_hex)
        document = stand_in or self.document or empty_document()
        revision = max(revision_of(document), self._remains.revision)

        def start() -> Timeline:
            return Timeline(
                self.salt, [self._start_record(state)], 1, self._remains.stones, document.copy
            )

        state = State(document, revision, self.salt, start, now, random_hex)
        return state

    def outside_write(self, state: State, accept: bool = False) -> Change | None:
        """The change that reconciles the file with `state`, if they differ."""
        if self.is_in_step:
            return None
        written = self.file.stat.st_mtime if self.file else state.now
        return reconcile(state, Arrival(self.document, self.digest, written), accept)

    def _start_record(self, state: State) -> Record:
        stamp = stamp_of(state.document)
        return {
            "revision": state.revision,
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

    def _has_landed(self, record: Record) -> bool:
        """Whether a commit that was never marked done got as far as its swap."""
        if self.digest in (record["digest"], record["replaces"]):
            return self.digest == record["digest"]
        if self.file and record["id"] and record["id"].encode() in self.file.raw:
            return True
        # An outside write has covered the tracks, but only a swap takes the staged file away.
        staged = fs.read(self.sidecar.staged(record["id"]))
        return staged is None or self.salt.of_bytes(staged.raw) != record["digest"]


def look(path: str, sidecar: Sidecar, sources: Sources, whole: bool = False) -> Sighting:
    """See file and history as they stood together at some moment. Takes no lock."""
    waits, last_change = 0, None
    for _ in range(1000):
        before = _history_signature(sidecar)
        seen = Sighting(path, sidecar, sources, whole)
        if not seen.is_in_step or seen.history_error:
            if seen.history and not whole:
                whole = True
                continue
            if not fs.holds(path, seen.raw) or _history_signature(sidecar) != before:
                continue  # a commit was passing
        if (seen.history and seen.is_in_step) or not seen.is_doubtful():
            break
        changed = seen.file.stat.st_mtime if seen.file else 0
        # `slow-command > FILE` leaves the file empty, and still, until the command is done.
        is_still = changed == last_change and not (seen.history and seen.is_empty)
        if is_still or waits == _MOST_WAITS or (seen.file and abs(time.time() - changed) > 2):
            break
        time.sleep(SECOND_LOOK)
        waits, last_change = waits + 1, changed
    return seen


def _history_signature(sidecar: Sidecar) -> object:
    try:
        return fs.signature(sidecar.history)
    except OSError:
        return None
