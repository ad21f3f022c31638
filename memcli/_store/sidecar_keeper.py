"""Looking after the sidecar, under the lock: recovery, starting and compacting history, erasure.

An erasure is owed until it is done, and history's head says so. The write that owes it does it at
its end. If that write was killed or has put it off, the next one does it before anything else.
"""

import os

from memcli._core import codec
from memcli._core.changes.change import State
from memcli._core.diagnostics import FilePath, Message
from memcli._core.document import Document, as_document
from memcli._core.embeddings import split_off
from memcli._core.errors import Notice, UnreadableError, Warn
from memcli._core.history.ledger import Ledger
from memcli._core.history.record import Record
from memcli._disk import fs, history
from memcli._disk.history import HistoryFile
from memcli._disk.layout import StartOverError
from memcli._disk.ownership import clean_copies
from memcli._disk.states.base import DiskState, Joined
from memcli._store import vectors
from memcli._store.outcome import Outcome
from memcli._store.request import Step, Tidying

EMPTY_FILE = Notice("empty_file", "the file is empty, and is taken as an empty memory")


class SidecarKeeper:
    """What one holder of the lock does to the sidecar, apart from the commit itself."""

    def __init__(
        self, disk: DiskState, access: fs.Access, warn: Warn, tidying: Tidying = Tidying.USUAL
    ) -> None:
        self._tidying = tidying
        self.disk, self._sidecar, self._warn = disk, disk.layout.sidecar, warn
        self.access = disk.reading.access or access
        self._displaced: list[str] = []
        self._taken_in: str | None = None  # the displaced write that is being committed

    def recover(self) -> None:
        """Finish or undo whatever an interrupted write left behind."""
        disk = self.disk
        if isinstance(disk.history_error, OSError):
            raise disk.history_error
        if disk.reading.is_empty and disk.is_in_step:
            self._warn(EMPTY_FILE)
        if (history_file := disk.history) is None:
            from memcli._store.moved_history import follow_stamp

            if follow_stamp(disk, self.access, self._warn):
                raise StartOverError  # the file was moved, and now its history is here too
            return
        if disk.joined:
            self._store_joined(disk.joined)
            raise StartOverError
        if history_file.access != self.access.for_companion():
            self._sidecar.set_owner_and_mode(self.access)
        if history_file.lacks_its_head:
            self._secure_landed(history_file.ledger.records[-1])
        history_file.settle()
        self._displaced = self._sidecar.displaced(sweep=True)
        is_overdue = self._tidying is Tidying.THOROUGH and history_file.is_overlong
        if history_file.is_outdated or self._owes_now(history_file) or is_overdue:
            self._erase_and_rewrite(
                history_file, history_file.may_owe_an_erasure(), None, self._warn
            )
            raise StartOverError  # history is a new file now

    def displaced_write(self) -> Step | None:
        """An outside write that landed in the instant before an earlier commit's swap."""
        for path in self._displaced:
            from memcli._core.merging.reconcile import Arrival, reconcile

            file, state = fs.read(path), self.disk.state()
            if file is None:
                continue
            self._taken_in = path
            try:
                document, _ = split_off(as_document(codec.parse(file.raw)))
            except UnreadableError:
                self.keep("overwritten", file.raw, state)
                self._drop_taken_in()
                continue
            arrival = Arrival(document, state.salt.of_bytes(file.raw), file.stat.st_mtime)
            return Step(state, reconcile(state, arrival), is_requested=False)
        return None

    def started_history(self, state: State) -> HistoryFile:
        """The history, begun with `state` if there is none or it is damaged."""
        disk = self.disk
        if disk.history is None:
            disk.layout.make_folders(self._warn)
            self._sidecar.create(self.access)
            ledger, head = disk.new_history(state.document)
            history.write(self._sidecar.history, ledger, head, self.access.for_companion())
            disk.history = HistoryFile.open(self._sidecar.history, whole=False)
            self._tell_of_new_history()
        assert disk.history
        disk.layout.note_owner(disk.reading, self.access)
        return disk.history

    def leave_as_it_is(self, outcome: Outcome) -> None:
        """End a write that has nothing to record."""
        disk, settles = self.disk, self._tidying is Tidying.THOROUGH and self.disk.exists
        # An agent with no folder still has the user's summaries, but may be a mistyped name.
        has_folder = settles and disk.layout.has_folder()
        if disk.history_error or (has_folder and not disk.reading.is_empty):
            self.started_history(outcome.state)
        if settles:
            disk.layout.settle()
        if disk.exists:
            vectors.store_new(disk, outcome, self.access)
            self._tidy_hosts_files(outcome.state, self._warn)

    def after_record(self, outcome: Outcome, warn: Warn) -> None:
        """End a write whose record is done."""
        history_file = self.disk.history
        assert history_file
        self._drop_taken_in()
        may_compact = history_file.needs_compacting and not history_file.head["erasing"]
        if self._owes_now(history_file) or may_compact:
            may_owe = history_file.may_owe_an_erasure()
            self._erase_and_rewrite(history_file, may_owe, outcome.change.document, warn)
        elif outcome.change.command == "release":
            self.disk.keep_forgets(history_file.ledger, self.access)
        now = outcome.state.advanced(outcome.change.document, outcome.revision, None)
        self._tidy_hosts_files(now, warn)

    def keep(self, kind: str, raw: bytes, state: State, warn: Warn | None = None) -> str | None:
        """Copy bytes aside, without what was forgotten."""
        from memcli._core.erasure.copies import age_of
        from memcli._core.erasure.scrubbing import Eraser

        warn = warn or self._warn
        forgotten = state.tombstones.applicable_since(age_of(raw, state.timeline))
        clean = Eraser(forgotten, state.document).cleaned_copy(raw)
        if clean is None:
            message = f"the {kind} file is not kept: it may have forgotten text"
            warn(Notice("not_kept", message))
            return None
        moment = state.time[:19].replace(":", "").replace("-", "")
        path = self._sidecar.keep(f"{kind}-{moment}-{state.random_hex(4)}", clean, self.access)
        warn(Notice("kept", Message("the {} file is kept as {}", kind, FilePath(path))))
        return path

    def take_over(self, ledger: Ledger, forgets: list[Record]) -> None:
        """Store a `ledger` that has gained tombstones, and erase what its new `forgets` name."""
        assert self.disk.history
        self.disk.history.ledger = ledger
        self._erase_and_rewrite(self.disk.history, forgets, None, self._warn)

    def _tidy_hosts_files(self, state: State, warn: Warn) -> None:
        """Erase from the host's index and copies, where there is a sign of something new."""
        layout, history_file = self.disk.layout, self.disk.history
        is_thorough = self._tidying is Tidying.THOROUGH
        removed = self._purge_if_owed()
        if (
            history_file
            and (is_thorough or layout.has_backup_newer_than(history_file.written))
            and layout.copies()
        ):
            from memcli._core.erasure.scrubbing import Eraser

            eraser = Eraser(self._as_committed(state).tombstones.blocking_content, state.document)
            removed += clean_copies(layout.copies(), eraser.cleaned_copy)
        _tell_removed(removed, warn)
        if history_file and (outdated := layout.in_the_way_of_migration()):
            self._set_aside(outdated, self._as_committed(state), warn)

    def _set_aside(self, paths: list[str], state: State, warn: Warn) -> None:
        for path in paths:
            if not os.path.islink(path) and (file := fs.read(path)):
                self.keep("outdated", file.raw, state, warn)
                fs.remove(path)
                fs.sync_folder(os.path.dirname(path))

    def _as_committed(self, state: State) -> State:
        """`state`, with history as it is on disk now."""
        history_file = HistoryFile.open(self._sidecar.history, whole=True)
        timeline = history_file.ledger.timeline(self.disk.agent) if history_file else None
        return state.advanced(state.document, state.revision, timeline)

    def _purge_if_owed(self) -> list[str]:
        """Wipe forgotten words from the search index. Returns it, if it had to be removed."""
        layout = self.disk.layout
        if self._tidying not in (Tidying.THOROUGH, Tidying.USUAL) or not layout.is_purge_owed():
            return []
        from memcli._disk.folder.index import purge

        return purge(layout.search_index or "")

    def _owes_now(self, history_file: HistoryFile) -> bool:
        return history_file.head["erasing"] and self._tidying is not Tidying.NONE

    def _store_joined(self, joined: Joined) -> None:
        """Store the joined history, and then remove the agents' own sidecars."""
        from memcli._disk.states.joining import take_over_copies

        self._sidecar.create(self.access)
        self.disk.layout.sync()  # a last commit of theirs may have landed, and not be synced
        take_over_copies(joined, self._sidecar, self.access)
        self._erase_and_rewrite(joined.history, joined.may_owe, None, self._warn)
        for notice in joined.notices:
            self._warn(notice)
        self._tell_of_new_history()
        for sidecar, _ in joined.sidecars.values():
            sidecar.remove()

    def _tell_of_new_history(self) -> None:
        if damage := self.disk.history_error:
            self.disk.history_error = None
            message = f"its history was damaged ({damage}): it starts anew"
            self._warn(Notice("history_damaged", message))

    def _secure_landed(self, record: Record) -> None:
        """A writer died just after its commit point. Sync its file, and save what it displaced."""
        self.disk.layout.sync()
        staged = fs.read(self._sidecar.staged(record.id))
        expected = (record.digests.staged, record.digests.after, record.digests.before)
        if staged and self.disk.salt.of_bytes(staged.raw) not in expected:
            self._sidecar.displace(record.id)

    def _drop_taken_in(self) -> None:
        if self._taken_in:
            fs.remove(self._taken_in)
            fs.sync_folder(self._sidecar.folder)
            self._taken_in = None

    def _erase_and_rewrite(
        self,
        history_file: HistoryFile,
        may_owe: list[Record],
        document: Document | None,
        warn: Warn,
    ) -> None:
        """Replace history: in today's format, without what was forgotten, and not too long.

        `document` is what the last commit wrote, if that is at hand.
        """
        disk = self.disk
        ledger = history_file.ledger.with_checkpoint(disk.agent, document)
        if may_owe:
            from memcli._store.erasure import erase

            # History goes last: until it is replaced, it says that the erasure is unfinished.
            if disk.layout.search_index:
                from memcli._disk.folder.index import flag_purge_owed

                flag_purge_owed(disk.layout.search_index)
            ledger, removed = erase(disk.layout, ledger, may_owe)
            _tell_removed(removed + self._purge_if_owed(), warn)
        is_a_migration = history_file.is_outdated or disk.joined
        if history_file.is_overlong or not is_a_migration:  # which keeps every revision that fits
            ledger = history_file.within_bounds(ledger)
        disk.keep_forgets(ledger, self.access)
        vectors.follow_history(disk, history_file, ledger, self.access)
        history.write(self._sidecar.history, ledger, history_file.head, self.access.for_companion())


def _tell_removed(paths: list[str], warn: Warn) -> None:
    for path in paths:
        warn(
            Notice(
                "not_kept",
                Message("removed {}: it may have had the forgotten text", FilePath(path)),
            )
        )
