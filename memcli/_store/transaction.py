"""One try at a write, under the lock: the order of writes that docs/files.md gives."""

import errno
import os
from collections.abc import Callable
from contextlib import suppress

from memcli._disk import fs, history
from memcli._disk.history import History
from memcli._disk.sidecar import DISPLACED, STAGED
from memcli._model.changes.change import Change, State
from memcli._model.history.erasure import Eraser
from memcli._model.history.timeline import Record, Timeline
from memcli._model.history.tombstones import Graveyard
from memcli._model.merging.reconcile import Arrival, reconcile
from memcli._model.values import codec
from memcli._model.values.document import Document, as_document
from memcli._model.values.errors import Notice, StorageError, UnreadableError
from memcli._store.outcome import Outcome, outcome_of, record_of
from memcli._store.sighting import Sighting


class RaceError(Exception):
    """A writer that ignores the lock changed the file after it was read."""


class UnsyncedError(StorageError):
    """The one error after which the change is in the file."""


class Transaction:
    def __init__(
        self, seen: Sighting, access: fs.Access, actor: str, warn: Callable[[Notice], None]
    ) -> None:
        self.seen, self.sidecar, self.actor, self.warn = seen, seen.sidecar, actor, warn
        self.access = fs.Access.of(seen.file.stat) if seen.file else access
        self.displaced: list[str] = []

    def recover(self) -> None:
        """Finish or undo whatever an interrupted write left behind."""
        log = self.seen.history
        if log is None:
            return
        if log.access != self.access.for_companion():
            self.sidecar.conform(self.access)
        if log.is_unmarked:
            self._rescue_displaced(log.timeline().records[-1])
        log.settle()
        for name in self.sidecar.names():
            if name.startswith(DISPLACED):
                self.displaced.append(self.sidecar.path_of(name))
            elif name.startswith(STAGED) or name.endswith(".tmp"):
                fs.remove(self.sidecar.path_of(name))
        if log.head["erasing"]:
            timeline = log.timeline()
            self._compact(log, timeline, timeline.latest_document())
            raise RaceError  # history is a new file now, so look again

    def commit(self, state: State, change: Change) -> Outcome:
        outcome = outcome_of(state, change)
        if not outcome.changed:
            if outcome.drops_something:
                self._note(state, outcome)
            return outcome
        if self.seen.file and not os.access(self.seen.path, os.W_OK):
            code = errno.EROFS if _is_read_only(self.seen.path) else errno.EACCES
            raise OSError(code, os.strerror(code), self.seen.path)
        record, document = record_of(state, outcome, self.actor)
        raw = codec.dump_checked(document)
        record["digest"], record["replaces"] = state.salt.of_bytes(raw), self.seen.digest
        log = self.start_history(state)
        if change.keep_original and self.seen.file:
            self.keep("damaged", self.seen.file.raw, state)
        exchanged = self._swap_in(log, record, raw)
        # From here on the change is made, and no failure may say otherwise.
        self._finish(log, record, exchanged, document)
        return outcome._replace(change=change._replace(document=document))

    def start_history(self, state: State) -> History:
        if self.seen.history is None:
            self.sidecar.create(self.access)
            self._write_history(state.timeline.records, state.graveyard, state.document)
            self.seen.history = History.open(self.sidecar.history, whole=False)
            self.seen.history_error = None
        assert self.seen.history
        return self.seen.history

    def keep(self, kind: str, raw: bytes, state: State) -> str | None:
        """Copy bytes aside, without what was forgotten."""
        clean = Eraser(state.graveyard).copy(raw)
        if clean is None:
            self.warn(
                Notice("not_kept", f"the {kind} file is not kept: it may have forgotten text")
            )
            return None
        moment = state.time[:19].replace(":", "").replace("-", "")
        path = self.sidecar.keep(f"{kind}-{moment}-{state.random_hex(4)}", clean, self.access)
        self.warn(Notice("kept", f"the {kind} file is kept as {path}"))
        return path

    def take_displaced(self, state: State) -> Outcome | None:
        """Reconcile an outside write that landed in the instant before a swap."""
        path, outcome = self.displaced[0], None
        if file := fs.read(path):
            try:
                document = as_document(codec.parse(file.raw))
            except UnreadableError:
                self.keep("overwritten", file.raw, state)
            else:
                arrival = Arrival(document, state.salt.of_bytes(file.raw), file.stat.st_mtime)
                outcome = self.commit(state, reconcile(state, arrival))
        fs.remove(path)
        fs.sync_folder(self.sidecar.folder)
        return outcome

    def _swap_in(self, log: History, record: Record, raw: bytes) -> bool:
        path, staged = self.seen.path, self.sidecar.staged(record["id"])
        try:
            owned = fs.create(staged, raw, self.access, attributes_of=path)
            log.append(record)
            if not fs.holds(path, self.seen.raw):
                raise RaceError
            try:
                exchanged = fs.swap(staged, path, target_exists=self.seen.file is not None)
            except (FileExistsError, FileNotFoundError):
                raise RaceError from None
        except (OSError, RaceError):
            # In this order: while the staged file is there, the record is known not to count.
            with suppress(OSError):
                log.settle()
                fs.remove(staged)
            raise
        if not owned and self.seen.file:
            advice = "Write as its owner or as root to keep them."
            self.warn(Notice("owner_changed", f"the file's owner or group has changed. {advice}"))
        return exchanged

    def _finish(self, log: History, record: Record, exchanged: bool, document: Document) -> None:
        staged = self.sidecar.staged(record["id"])
        unsynced = None
        try:
            fs.sync_folder(os.path.dirname(self.seen.path))
        except OSError as error:
            unsynced = error
        try:
            if exchanged and not fs.holds(staged, self.seen.raw):
                self.sidecar.displace(record["id"])
                self.displaced.append(staged)
            if unsynced is None:
                log.mark_done()
                fs.remove(staged)
                if log.head["erasing"] or log.needs_compacting:
                    self._compact(log, log.timeline(), document)
        except (OSError, history.HistoryDamageError) as error:
            what = "erasing" if record["command"] == "forget" else "tidying"
            message = f"the change is saved, but {what} its history failed ({error})."
            self.warn(Notice(f"{what}_unfinished", f"{message} Run `memcli sync` to finish."))
        if unsynced:
            raise UnsyncedError(
                f"the file was replaced, but its folder could not be synced ({unsynced}). "
                "The change is made, and a power cut could lose it. Check the disk."
            )

    def _note(self, state: State, outcome: Outcome) -> None:
        log = self.start_history(state)
        record, _ = record_of(state, outcome, self.actor)
        record["note"], record["id"] = True, log.head["id"]
        record["digest"] = record["replaces"] = self.seen.digest
        log.append(record)
        log.mark_done()
        if log.needs_compacting:
            self._compact(log, log.timeline(), state.document)

    def _rescue_displaced(self, record: Record) -> None:
        fs.sync_folder(os.path.dirname(self.seen.path))
        staged = fs.read(self.sidecar.staged(record["id"]))
        expected = (record["digest"], record["replaces"])
        if staged and self.seen.salt.of_bytes(staged.raw) not in expected:
            self.sidecar.displace(record["id"])

    def _compact(self, log: History, timeline: Timeline, document: Document) -> None:
        """Rewrite history without its oldest records, and without what was just forgotten."""
        records = timeline.records
        if log.head["erasing"]:
            unerased = {r["revision"] for r in records[-log.head["uncompacted"] :]}
            eraser = Eraser(timeline.graveyard.where(lambda stone: stone["revision"] in unerased))
            records = list(map(eraser.record, records))
            for path in self.sidecar.clean_copies(eraser.copy, self.access):
                self.warn(Notice("not_kept", f"removed {path}: it may have had the forgotten text"))
        self._write_history(records, timeline.graveyard, document)

    def _write_history(self, records: list[Record], dead: Graveyard, document: Document) -> None:
        access = self.access.for_companion()
        history.write(self.sidecar.history, dead.salt, records, dead.stones, document, access)


def _is_read_only(path: str) -> bool:
    return hasattr(os, "statvfs") and bool(os.statvfs(path).f_flag & os.ST_RDONLY)
