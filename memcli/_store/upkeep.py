"""Looking after the sidecar, under the lock: recovery, starting and compacting history, erasure.

An erasure is owed until it is done. History's head says so, and every write ends by paying it.
"""

import os

from memcli._disk import fs, history
from memcli._disk.copies import clean_copies
from memcli._disk.history import Head, History
from memcli._disk.layout import Layout, StartOverError, Warn
from memcli._model.changes.change import State
from memcli._model.history.erasure import Eraser, age_of
from memcli._model.history.timeline import Record, is_erasure
from memcli._model.history.tombstones import Graveyard
from memcli._model.values import codec
from memcli._model.values.document import Document, as_document
from memcli._model.values.errors import Notice, UnreadableError
from memcli._store import owed
from memcli._store.outcome import Outcome
from memcli._store.request import Step
from memcli._store.sighting import Sighting

EMPTY_FILE = Notice("empty_file", "the file is empty, and is taken as an empty memory")


class Upkeep:
    """What one holder of the lock does to the sidecar, apart from the commit itself."""

    def __init__(self, seen: Sighting, access: fs.Access, warn: Warn) -> None:
        self.seen, self._sidecar, self._warn = seen, seen.layout.sidecar, warn
        self.access = seen.reading.access or access
        self._displaced: list[str] = []
        self._taken_in: str | None = None  # the displaced write that is being committed

    def recover(self) -> None:
        """Finish or undo whatever an interrupted write left behind."""
        seen = self.seen
        if isinstance(seen.history_error, OSError):
            raise seen.history_error
        if seen.history_error and (remains := history.salvage(self._sidecar.history)):
            seen.inherit(remains)
        if seen.reading.is_empty and seen.is_in_step:
            self._warn(EMPTY_FILE)
        if (log := seen.history) is None:
            from memcli._store.stranded import follow_stamp

            if follow_stamp(seen, self.access, self._warn):
                raise StartOverError  # the file was moved, and now its history is here too
            return
        if log.access != self.access.for_companion():
            self._sidecar.conform(self.access)
        self._settle_history(log)
        self._displaced = self._sidecar.sweep()
        if log.head["erasing"] or log.format < history.FORMAT:
            self._rewrite(log, log.timeline().latest_document(), self._warn)
            raise StartOverError  # history is a new file now

    def displaced_write(self) -> Step | None:
        """An outside write that landed in the instant before an earlier commit's swap."""
        for path in self._displaced:
            from memcli._model.merging.reconcile import Arrival, reconcile

            file, state = fs.read(path), self.seen.state()
            if file is None:
                continue
            self._taken_in = path
            try:
                document = as_document(codec.parse(file.raw))
            except UnreadableError:
                self.keep("overwritten", file.raw, state)
                self._drop_taken_in()
                continue
            arrival = Arrival(document, state.salt.of_bytes(file.raw), file.stat.st_mtime)
            return Step(state, reconcile(state, arrival), is_requested=False)
        return None

    def started_history(self, state: State) -> History:
        """The history, begun with `state` if there is none or it is damaged."""
        seen = self.seen
        if seen.history is None:
            seen.layout.make_folders(self._warn)
            self._sidecar.create(self.access)
            self._write(state.timeline.records, state.graveyard, state.document)
            seen.history = History.open(self._sidecar.history, whole=False)
            if damage := seen.history_error:
                seen.history_error = None
                message = f"its history was damaged ({damage}): it starts anew"
                self._warn(Notice("history_damaged", message))
        assert seen.history
        seen.layout.note_owner(seen.reading, self.access)
        return seen.history

    def leave_as_it_is(self, outcome: Outcome) -> None:
        """End a write that has nothing to record."""
        seen, settles = self.seen, outcome.change.settles and self.seen.exists
        # An agent with no folder still has the user's summaries, but is not to get a folder for it.
        has_folder = settles and seen.layout.has_folder()
        if seen.history_error or (has_folder and not seen.reading.is_empty):
            self.started_history(outcome.state)
        if settles:
            seen.layout.settle()
        if seen.exists:
            self._tidy_hosts_files(outcome.state, self._warn, is_thorough=settles)

    def after_record(self, outcome: Outcome, warn: Warn) -> None:
        """End a write whose record is done."""
        log = self.seen.history
        assert log
        self._drop_taken_in()
        if log.head["erasing"] or log.needs_compacting:
            self._rewrite(log, outcome.change.document, warn)
        now = outcome.state.advanced(outcome.change.document, outcome.revision, None)
        self._tidy_hosts_files(now, warn, is_thorough=outcome.change.settles)

    def keep(self, kind: str, raw: bytes, state: State, warn: Warn | None = None) -> str | None:
        """Copy bytes aside, without what was forgotten."""
        warn = warn or self._warn
        clean = Eraser(
            state.graveyard.erased_for(age_of(raw, state.timeline)), state.document
        ).copy(raw)
        if clean is None:
            message = f"the {kind} file is not kept: it may have forgotten text"
            warn(Notice("not_kept", message))
            return None
        moment = state.time[:19].replace(":", "").replace("-", "")
        path = self._sidecar.keep(f"{kind}-{moment}-{state.random_hex(4)}", clean, self.access)
        warn(Notice("kept", f"the {kind} file is kept as {path}"))
        return path

    def _tidy_hosts_files(self, state: State, warn: Warn, is_thorough: bool) -> None:
        """Unless it `is_thorough`, a write looks only where there is a sign of something new."""
        layout, log = self.seen.layout, self.seen.history
        removed = layout.purge() if layout.is_purge_owed() else []
        if log and (is_thorough or layout.has_backup_newer_than(log.written)) and layout.copies():
            for eraser in owed.erasers_of(self._as_committed(state)):
                removed += clean_copies(layout.copies(), eraser.copy)
        _tell_removed(removed, warn)
        if log and (outdated := layout.in_the_way_of_migration()):
            self._set_aside(outdated, self._as_committed(state), warn)

    def _set_aside(self, paths: list[str], state: State, warn: Warn) -> None:
        for path in paths:
            if not os.path.islink(path) and (file := fs.read(path)):
                self.keep("outdated", file.raw, state, warn)
                fs.remove(path)
                fs.sync_folder(os.path.dirname(path))

    def _as_committed(self, state: State) -> State:
        """`state`, with history as it is on disk now."""
        log = History.open(self._sidecar.history, whole=True)
        return state.advanced(state.document, state.revision, log.timeline() if log else None)

    def _settle_history(self, log: History) -> None:
        if log.is_unmarked:
            self._finish_landed(log.timeline().records[-1])
        log.settle()

    def _finish_landed(self, record: Record) -> None:
        """The writer of this record got past its commit point, and no further."""
        self.seen.layout.sync()
        staged = fs.read(self._sidecar.staged(record["id"]))
        expected = (record.get("staged"), record["digest"], record["replaces"])
        if staged and self.seen.salt.of_bytes(staged.raw) not in expected:
            self._sidecar.displace(record["id"])

    def _drop_taken_in(self) -> None:
        if self._taken_in:
            fs.remove(self._taken_in)
            fs.sync_folder(self._sidecar.folder)
            self._taken_in = None

    def _rewrite(self, log: History, document: Document, warn: Warn) -> None:
        """Replace history: in today's format, without what was forgotten, and not too long."""
        timeline = log.timeline()
        records = timeline.records
        if log.head["erasing"]:
            recent = records[-log.head["uncompacted"] :]
            unerased = {record["revision"] for record in recent}
            eraser = Eraser(timeline.graveyard.where(lambda s: s["revision"] in unerased), document)
            # History goes last: until it is replaced, it says that the erasure is unfinished.
            removed = self._sidecar.clean_copies(eraser.copy)
            removed += self.seen.layout.erase(owed.eraser_for_host(timeline, recent, document))
            for other in self.seen.layout.neighbours() if any(map(is_erasure, recent)) else ():
                removed += self._erase_summaries_of(other, eraser.of_summaries(), warn)
            _tell_removed(removed, warn)
            records = list(map(eraser.record, records))
        if log.format == history.FORMAT:  # a migration keeps every revision
            records = history.newest(records)
        self._write(records, timeline.graveyard, document)

    def _erase_summaries_of(self, neighbour: Layout, eraser: Eraser, warn: Warn) -> list[str]:
        """Another agent's sidecar has the same summaries. Returns the copies that were removed."""
        if not neighbour.sidecar.names():
            return []
        seen = Sighting(neighbour, self.seen.sources, whole=True)
        if log := seen.history:
            other = Upkeep(seen, self.access, warn)
            other._settle_history(log)
            timeline = log.timeline()
            records = list(map(eraser.record, timeline.records))
            document = eraser.document(timeline.latest_document())
            other._write(records, timeline.graveyard, document, log.head)
        elif seen.history_error:
            message = f"{neighbour.sidecar.history} is unreadable, and may still have the text"
            warn(Notice("history_damaged", f"{message}. Run `memcli repair` on that agent."))
        return neighbour.sidecar.clean_copies(eraser.copy)

    def _write(
        self, records: list[Record], dead: Graveyard, document: Document, head: Head | None = None
    ) -> None:
        access = self.access.for_companion()
        history.write(self._sidecar.history, records, dead, document, access, head)


def _tell_removed(paths: list[str], warn: Warn) -> None:
    for path in paths:
        warn(Notice("not_kept", f"removed {path}: it may have had the forgotten text"))
