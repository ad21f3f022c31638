"""The commit routine: the order of writes that docs/files.md gives, step by step."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from memcli._disk import fs, ownership
from memcli._disk.layout import Layout, Replacement, StartOverError, Warn
from memcli._model.changes.change import Recording
from memcli._model.history.skips import notices_for
from memcli._model.history.timeline import met_forgotten_text
from memcli._model.values.document import entries_of
from memcli._model.values.errors import Notice, StorageError, UnreadableError, UnsyncedError
from memcli._store.outcome import Outcome, new_record, outcome_of
from memcli._store.request import Request, Step
from memcli._store.sighting import Sources, look
from memcli._store.upkeep import Upkeep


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
    """Make one commit: of an outside write if one is waiting, and else of the request.

    Raises StartOverError if what it read was overtaken. Nothing is changed then.
    """
    ownership.refuse(layout.obstacles())
    with layout.locked(request.timeout, author.warn) as access:
        # 1. Finish or withdraw what an interrupted write left, and read.
        layout.recover()
        seen = look(layout, author.sources, whole_history)
        if not (seen.exists or request.create):
            raise StartOverError
        upkeep = Upkeep(seen, access, author.warn, request.tidying)
        upkeep.recover()

        # 2. Work out the change.
        step = request.first_step(seen) or upkeep.displaced_write() or request.step_on(seen.state())
        outcome = decided(layout, step)
        if not outcome.needs_record:
            upkeep.leave_as_it_is(outcome)
            for notice in notices_of(outcome):
                author.warn(notice)
            return Committed(outcome, step.is_requested)

        # 3. Check that it can be read back, write the staged file, and append the pending record.
        staged = Staged(upkeep, outcome, author.actor)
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
        with after_commit(author.warn, "erasing" if published.erases else "tidying"):
            published.finish()
        for notice in published.notices:
            _tell(author.warn, notice)
        return Committed(published.outcome, step.is_requested, published.displaced_a_write)


@contextmanager
def after_commit(warn: Warn, what: str = "tidying") -> Iterator[None]:
    """Promise 2: an error says that the change was not made. So once it is made, there is none."""
    try:
        yield
    except Exception as error:
        cause = str(error) or type(error).__name__
        message = f"the change is saved, but {what} after it failed ({cause})."
        _tell(warn, Notice(f"{what}_unfinished", f"{message} Run `memcli sync` to finish."))


def _tell(warn: Warn, notice: Notice) -> None:
    try:
        warn(notice)
    except Exception:
        import logging

        logging.getLogger("memcli").exception("on_warning failed on: %s", notice.message)


def decided(layout: Layout, step: Step) -> Outcome:
    state, change = step.state, step.change
    if change.erases:
        ownership.refuse(layout.obstacles_to_erasing())
    if change.recording is not Recording.HISTORY_ONLY:
        change = change._replace(document=layout.conformed(state.document, change.document))
    return outcome_of(state, change)


def notices_of(outcome: Outcome) -> list[Notice]:
    return [*outcome.change.notices, *notices_for(outcome.change.skipped, outcome.state.document)]


class Staged:
    """A commit before its commit point. Whatever of it is on disk does not count yet."""

    def __init__(self, upkeep: Upkeep, outcome: Outcome, actor: str) -> None:
        self.upkeep, self.seen = upkeep, upkeep.seen
        self.record, document = new_record(outcome, actor)
        self.outcome = outcome._replace(change=outcome.change._replace(document=document))
        self.notices = notices_of(outcome)
        # None if only history has anything to learn.
        self.replacement: Replacement | None = None
        self._mends = outcome.change.recording is Recording.REWRITING_DAMAGE
        if outcome.needs_writing:
            self.replacement = self.seen.layout.prepare(self.seen.reading, document, self._mends)
        self.path = self.seen.layout.sidecar.staged(self.record["id"])
        self._add_digests()

    def write(self) -> None:
        seen, state = self.seen, self.outcome.state
        self.history = self.upkeep.started_history(state)
        if entries_of(self.outcome.change.document):
            seen.layout.make_room_for_facts(self.notices.append)
        if self._mends:
            for raw in seen.reading.originals():
                self.upkeep.keep("damaged", raw, state)
        if self.replacement:
            owned = fs.create(self.path, self.replacement.staged, self.upkeep.access, seen.path)
            # If a power cut took its name, the record would count. A record of a whole file could
            # be replayed all the same; one of several files could not.
            if "staged" in self.record:
                fs.sync_folder(seen.layout.sidecar.folder)
            if not seen.exists:
                self.notices.insert(0, Notice("created", "created a new memory file"))
            elif not owned:
                advice = "Write as its owner or as root to keep them."
                message = f"the file's owner or group has changed. {advice}"
                self.notices.append(Notice("owner_changed", message))
        # The host's commits to other agents raise the revision too, and may have no record yet.
        head = self.history.head
        self.record["parent"] = head["revision"]
        if self.record.get("note"):
            self.record["revision"], self.record["id"] = head["revision"], head["id"]
        self.history.append(self.record)

    def publish(self) -> "Published":
        exchanged = self.replacement is not None and self.replacement.publish(self.path)
        return Published(self, exchanged)

    def withdraw(self) -> None:
        """Take back a pending record, unless an interrupt came just after the commit point."""
        with suppress(OSError):
            history = self.seen.history
            if history and history.pending and self.seen.has_left_staging(self.record):
                return
            # In this order: while the staged file is there, the record is known not to count.
            if history:
                history.settle()
            fs.remove(self.path)

    def _add_digests(self) -> None:
        seen, record, replacement = self.seen, self.record, self.replacement
        record["digest"] = record["replaces"] = seen.digest
        if replacement:
            record["digest"] = seen.salt.of_bytes(replacement.fingerprint)
            if replacement.staged is not replacement.fingerprint:
                record["staged"] = seen.salt.of_bytes(replacement.staged)
        if shared := (replacement or seen.reading).shared:
            record["summaries"] = seen.salt.of_bytes(shared.fingerprint)
        if shared and seen.has_gone_back:
            record["behind"] = dict.fromkeys(self._others_put_back(), seen.restored_to or 0)

    def _others_put_back(self) -> Iterator[str]:
        """Once this commit has raised the revision, only history can tell them of the restore."""
        seen = self.seen
        assert seen.history
        for agent, other in seen.layout.of_each_agent(seen.history.head["digests"]).items():
            with suppress(UnreadableError, OSError):
                if agent == seen.agent or seen.has_facts_as_known(agent, other.read().fingerprint):
                    continue
            yield agent


class Published:
    """A commit after its commit point. The change is made; any later write can finish the rest."""

    def __init__(self, staged: Staged, exchanged: bool) -> None:
        self._staged, self._exchanged = staged, exchanged
        self.outcome, self.notices = staged.outcome, staged.notices
        self.erases = staged.outcome.change.erases or met_forgotten_text(staged.record)
        self.displaced_a_write = False

    def sync(self, is_requested: bool) -> None:
        try:
            if self._staged.replacement:
                self._staged.seen.layout.sync()
        except Exception as error:
            if not is_requested:
                raise StorageError("its folder could not be synced. Check the disk.") from error
            raise UnsyncedError(
                f"the file was replaced, but its folder could not be synced ({error}). "
                "The change is made, and a power cut could lose it. Check the disk."
            ) from error

    def finish(self) -> None:
        staged, seen = self._staged, self._staged.seen
        if self._exchanged and not fs.holds(staged.path, seen.reading.fingerprint):
            seen.layout.sidecar.displace(staged.record["id"])
            self.displaced_a_write = True
        staged.history.mark_done()
        if staged.replacement:
            fs.remove(staged.path)
            staged.replacement.finish()
        staged.upkeep.after_record(self.outcome, self.notices.append)
