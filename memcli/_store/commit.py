"""The commit routine: the order of writes that docs/design.md gives, step by step."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from memcli._core.changes.change import Recording, with_confirmations
from memcli._core.changes.expiry import expired_on_arrival
from memcli._core.changes.screening import screened
from memcli._core.diagnostics import Command, Message
from memcli._core.document import entries_of
from memcli._core.errors import Notice, StorageError, UnsyncedError, Warn
from memcli._core.history.skips import skip_notices
from memcli._disk import fs, ownership
from memcli._disk.layout import Layout, Replacement, StartOverError
from memcli._disk.states.base import DiskState, Sources
from memcli._store import vectors
from memcli._store.disk_state import read_disk
from memcli._store.outcome import Outcome, new_record, outcome_of
from memcli._store.request import Request, Step
from memcli._store.sidecar_keeper import SidecarKeeper


class Author(NamedTuple):
    """Who commits, and how they are told things."""

    actor: str
    warn: Warn
    sources: Sources


class Committed(NamedTuple):
    """What one commit did."""

    outcome: Outcome
    is_requested: bool
    # Its swap took out an outside write, which now waits in the sidecar for the next commit.
    displaced_a_write: bool = False


def commit(layout: Layout, request: Request, author: Author, whole_history: bool) -> Committed:
    """Make one commit. That is the request's own, unless something has to be committed before it.

    Raises StartOverError if what it read is out of date, because another program has written, or
    because recovery has rewritten history. The request is not committed then.
    """
    ownership.refuse(layout.obstacles())
    with layout.locked(request.timeout, author.warn) as access:
        # 1. Finish or withdraw what an interrupted write left, and read.
        layout.recover()
        disk = read_disk(layout, author.sources, whole_history)
        if not (disk.exists or request.create):
            raise StartOverError
        keeper = SidecarKeeper(disk, access, author.warn, request.tidying)
        keeper.recover()

        # 2. Work out the change.
        step = _next_step(disk, request, keeper)
        outcome = decide(layout, step, request)
        if not outcome.needs_record:
            keeper.leave_as_it_is(outcome)
            for notice in notices_of(outcome):
                author.warn(notice)
            return Committed(outcome, step.is_requested)

        # 3. Check that it can be read back, write the staged file, and append the pending record.
        staged = Staged(keeper, outcome, author.actor)
        try:
            staged.write()
            # 4. Compare, and swap. THIS IS THE COMMIT POINT.
            published = staged.publish()
        except (Exception, KeyboardInterrupt):
            staged.withdraw()
            raise

        # 5. Make it durable. If that fails, the error says that the change is made.
        published.sync(step.is_requested)

        # 6. Mark the record as done, tidy up and erase. From here on nothing raises.
        with after_commit(author.warn, "erasing" if published.owes_an_erasure else "tidying"):
            published.finish()
        for notice in published.notices:
            _tell(author.warn, notice)
        return Committed(published.outcome, step.is_requested, published.displaced_a_write)


def _next_step(disk: DiskState, request: Request, keeper: SidecarKeeper) -> Step:
    """Other programs' writes come first, each as a commit of its own. The caller then loops."""
    if outside := request.outside_step(disk):
        return outside
    if displaced := keeper.displaced_write():
        return displaced
    return request.next_step(disk.state())


@contextmanager
def after_commit(warn: Warn, what: str = "tidying", fix: Command | None = None) -> Iterator[None]:
    """Turn errors into warnings. An error would tell the caller that nothing was changed."""
    try:
        yield
    except Exception as error:
        cause = str(error) or type(error).__name__
        message = f"the change is saved, but {what} after it failed ({cause})."
        again = "this again" if what == "restoring" else fix or Command("sync")
        _tell(warn, Notice(f"{what}_unfinished", Message("{} Run {} to finish.", message, again)))


def _tell(warn: Warn, notice: Notice) -> None:
    try:
        warn(notice)
    except Exception:
        import logging

        logging.getLogger("memcli").exception("on_warning failed on: %s", notice.message)


def decide(layout: Layout, step: Step, request: Request) -> Outcome:
    state, change = step.state, step.change
    if change.doomed:
        ownership.refuse(layout.obstacles_to_erasing())
    if layout.has_staleness_review:
        change = with_confirmations(state, change)
    if change.recording is not Recording.HISTORY_ONLY:
        change = change._replace(document=layout.normalize(state.document, change.document))
    outcome = outcome_of(state, change)
    clean = screened(state, change, outcome.delta, request.refuses_secrets)
    if clean.document is change.document:
        return outcome._replace(change=clean)
    document = layout.normalize(state.document, clean.document)
    return outcome_of(state, clean._replace(document=document))


def notices_of(outcome: Outcome) -> list[Notice]:
    change, state = outcome.change, outcome.state
    expired = expired_on_arrival(outcome.delta, state.now) if change.writer == "person" else []
    return [*change.notices, *skip_notices(change.skipped, state.document), *expired]


class Staged:
    """A commit before its commit point. Whatever of it is on disk does not count yet."""

    def __init__(self, keeper: SidecarKeeper, outcome: Outcome, actor: str) -> None:
        self.keeper, self.disk = keeper, keeper.disk
        self.record, document = new_record(outcome, actor)
        self.outcome = outcome._replace(change=outcome.change._replace(document=document))
        self.notices = [*notices_of(outcome), *self.disk.layout.doubts()]
        # None if only history has anything to learn.
        self.replacement: Replacement | None = None
        self._mends = outcome.change.recording is Recording.REWRITING_DAMAGE
        if outcome.needs_writing:
            self.replacement = self.disk.layout.prepare(self.disk.reading, document, self._mends)
        self.path = self.disk.layout.sidecar.staged(self.record.id)

    def write(self) -> None:
        disk, state = self.disk, self.outcome.state
        self.history = self.keeper.started_history(state)
        vectors.store_new(disk, self.outcome, self.keeper.access)
        if entries_of(self.outcome.change.document):
            disk.layout.make_room_for_facts(self.notices.append)
        if self._mends:
            for raw in disk.reading.originals():
                self.keeper.keep("damaged", raw, state)
        if replacement := self.replacement:
            with replacement.digesting(disk.salt):
                owned = fs.create(self.path, replacement.staged, self.keeper.access, disk.path)
            # If a power cut took its name, the record would count. A record of a whole file could
            # be replayed all the same; one of several files could not.
            if replacement.staged is not replacement.fingerprint:
                fs.sync_folder(disk.layout.sidecar.folder)
            if not disk.exists:
                self.notices.insert(0, Notice("created", "created a new memory file"))
            elif not owned:
                advice = "Write as its owner or as root to keep them."
                message = f"the file's owner or group has changed. {advice}"
                self.notices.append(Notice("owner_changed", message))
        # The host's commits to other agents raise the revision too, and may have no record yet.
        head = self.history.head
        digests = disk.digests_of(self.replacement)
        self.record = self.record._replace(parent=head["revision"], digests=digests)
        if self.record.only_skips:
            self.record = self.record._replace(revision=head["revision"], id=head["id"])
        self.history.append(self.record)

    def publish(self) -> "Published":
        exchanged = self.replacement is not None and self.replacement.publish(self.path)
        return Published(self, exchanged)

    def withdraw(self) -> None:
        """Take back a pending record, unless an interrupt came just after the commit point."""
        with suppress(OSError):
            history = self.disk.history
            if history and history.pending and self.disk.has_left_staging(self.record):
                return
            # In this order: while the staged file is there, the record is known not to count.
            if history:
                history.settle()
            fs.remove(self.path)


class Published:
    """A commit after its commit point. The change is made; any later write can finish the rest."""

    def __init__(self, staged: Staged, exchanged: bool) -> None:
        self._staged, self._exchanged = staged, exchanged
        self.outcome, self.notices = staged.outcome, staged.notices
        self.owes_an_erasure = staged.record.owes_an_erasure
        self.displaced_a_write = False

    def sync(self, is_requested: bool) -> None:
        try:
            if self._staged.replacement:
                self._staged.disk.layout.sync()
        except Exception as error:
            if not is_requested:
                raise StorageError("its folder could not be synced. Check the disk.") from error
            raise UnsyncedError(
                f"the file was replaced, but its folder could not be synced ({error}). "
                "The change is made, and a power cut could lose it. Check the disk."
            ) from error

    def finish(self) -> None:
        staged, disk = self._staged, self._staged.disk
        if self._exchanged and not fs.has_bytes(staged.path, disk.reading.fingerprint):
            disk.layout.sidecar.displace(staged.record.id)
            self.displaced_a_write = True
        staged.history.confirm()
        if staged.replacement:
            fs.remove(staged.path)
            staged.replacement.finish()
        staged.keeper.after_record(self.outcome, self.notices.append)
