"""Reading and writing one memory, whatever its layout."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from math import inf
from typing import TypeVar

from memcli._core.changes.change import Change, Plan, State
from memcli._core.changes.expectations import Expected, with_stored_numbers
from memcli._core.changes.expiry import expire, next_expiry
from memcli._core.diagnostics import Command, Message
from memcli._core.document import DEFAULT_AGENT, Document, stamp_of
from memcli._core.errors import (
    BusyError,
    MemcliError,
    NotFoundError,
    Notice,
    UnreadableError,
    Warn,
)
from memcli._core.facts import id_of
from memcli._core.fields import checked_etag, checked_revision
from memcli._core.history import delta as deltas
from memcli._core.history.record import HARMLESS
from memcli._core.history.skips import overruled_notice
from memcli._core.times import Duration, parse_duration
from memcli._disk import fs, ownership
from memcli._disk.accounts import is_deleted_agent, refuse_unknown_address
from memcli._disk.detect import layout_at
from memcli._disk.layout import Layout, StartOverError
from memcli._disk.reach import Reach
from memcli._disk.states.base import DiskState, Sources
from memcli._store.commit import Author, after_commit, commit, decide, notices_of
from memcli._store.disk_state import read_disk
from memcli._store.outcome import Outcome, outcome_of, state_after
from memcli._store.request import (
    OnOutsideWrite,
    Options,
    Request,
    Step,
    Tidying,
    WriteOptions,
    missing_file,
    reconciling,
    unchanged,
)
from memcli._store.results import Receipt, Result, result_of
from memcli._store.sidecar_keeper import EMPTY_FILE, SidecarKeeper
from memcli._store.switches import erases_host_deletes, refuses_secrets

DEFAULT_TIMEOUT = 30.0
# A recovery, a migration, a reconcile and an expiry each take a round, even with no time to wait.
_OWN_ROUNDS = 5

_MERE_NEWS = ("created", "only_account", "summary_matches", "summary_mended", *HARMLESS)

T = TypeVar("T")


class Store:
    """One memory. `read` asks a question of its state, and `write` commits a plan.

    The arguments are those of `Memory`. `layout` is for an adapter whose host decides that;
    otherwise it is detected on every call.
    """

    def __init__(
        self,
        path: str,
        must_exist: bool = False,
        timeout: Duration = DEFAULT_TIMEOUT,
        actor: str | None = None,
        on_warning: Warn | None = None,
        user: str | None = None,
        layout: Callable[[], Layout] | None = None,
    ) -> None:
        self.path, self.must_exist, self.user = path, must_exist, user
        self.layout = layout or self._detected_layout
        self.timeout, self.actor = parse_duration(timeout, "the timeout"), actor or _named_actor()
        self.on_warning, self.sources = on_warning or log_notice, Sources()
        self.reach: Reach | None = None  # of the command, if that named a user and not a path

    def reaches_summaries(self, memory: State | Layout) -> bool:
        """Whether a write to the whole memory takes its summaries.

        Those that a user's agents share go with the default agent, unless that was named.
        """
        if not memory.is_shared:
            return True
        is_named = self.reach is not None and not self.reach.shared_summaries
        return memory.agent == DEFAULT_AGENT and not is_named

    def warn(self, notice: Notice) -> None:
        self.on_warning(notice.about(self.path))

    @contextmanager
    def explain_errors(self) -> Iterator[None]:
        """Turn whatever goes wrong into one of memcli's errors, naming the file."""
        try:
            try:
                yield
            except OSError as error:
                raise fs.explain(error) from error
            except MemoryError:
                cause = "it does not fit in memory. Allow more, or split it."
                raise UnreadableError(cause) from None
        except MemcliError as error:
            error.path = error.path or self.path
            raise

    def read_disk(self, whole: bool = False) -> DiskState:
        return read_disk(self.layout(), self.sources, whole)

    def revision(self) -> int:
        """The last committed revision, which is the base of a write that begins now."""
        with self.explain_errors():
            return self.read_disk().revision

    def read(self, question: Callable[[State], T], whole: bool = False) -> T:
        """Answer from the reconciled memory. `whole` reads history at once, not on demand."""
        return self.read_with_disk(question, whole)[1]

    def read_with_disk(
        self, question: Callable[[State], T], whole: bool = False
    ) -> tuple[DiskState, T]:
        with self.explain_errors():
            disk = self.read_disk(whole)
            self.require(disk)
            try:
                return disk, question(self.view(disk))
            except StartOverError:  # history has moved on, or turns out to be damaged
                disk = self.read_disk(whole=True)
                return disk, question(self.view(disk))

    def require(self, disk: DiskState) -> None:
        """Raise if the memory has to exist, and does not."""
        if self.must_exist and not (disk.exists and disk.layout.has_folder()):
            if disk.history and not disk.is_in_step:
                advice = Message(
                    "{} brings it back from its history",
                    Command("undo", options=["--to", str(disk.revision)]),
                )
                raise NotFoundError(Message("there is no such file. Check the path; {}.", advice))
            raise missing_file()

    def view(self, disk: DiskState) -> State:
        """The state as it will be once any outside write is reconciled, and facts have expired."""
        state, waiting = self._reconciled(disk)
        if expiring := expire(state):
            outcome, nothing = outcome_of(state, expiring), deltas.diff({}, {})
            state = with_stored_numbers(state_after(outcome), state.stored_revision, nothing)
            state.expired = deltas.deleted(outcome.delta)
        state.has_history, state.waiting = disk.history is not None, waiting
        return state

    def next_expiry(self) -> float:
        """When a fact will next expire. For a memory that cannot be read, never."""
        with suppress(MemcliError), self.explain_errors():
            return next_expiry(self.read_disk().state().document)
        return inf

    def _reconciled(self, disk: DiskState) -> tuple[State, set[str]]:
        """The state after any outside write, and the ids of the facts that it has changed."""
        self._warn_of_disk_state(disk)
        step = reconciling(disk)
        if step is None:
            return disk.state(), set()
        state, waiting = self._past(step)
        ids = {id_of(it["after"]) for it in waiting.delta["facts"] if "after" in it}
        if not waiting.needs_writing:  # deer-flow 2.1 has numbered it
            return state, ids
        return with_stored_numbers(state, disk.revision, waiting.delta), ids

    def snapshot(self, timeout: Duration | None = None) -> Document:
        """The document, with a stamp that history knows."""
        with self.explain_errors():
            if document := self.read_disk().settled_document():
                return document
        receipt = self.write(_stamping, {"timeout": timeout}, True, tidying=Tidying.THOROUGH)
        return receipt.outcome.change.document

    def run(self, plan: Plan, options: Options | None = None, create: bool = False) -> Result:
        """`write`, for a caller that only wants to know what its own change did."""
        return result_of([self.write(plan, options, create).outcome])

    def sync(self, options: Options, on_outside_write: OnOutsideWrite = reconciling) -> Receipt:
        """Take in what others have done, and put everything right, even if nothing changes."""

        def plan(state: State) -> Change:
            if state.is_custom_agent and is_deleted_agent(self.path) and erases_host_deletes():
                from memcli._core.erasure.forgetting import erase_deleted_agent

                return erase_deleted_agent(state)
            return unchanged(state).recorded_if(state.has_embedded_vectors)

        return self.write(plan, options, False, on_outside_write, Tidying.THOROUGH)

    def write(
        self,
        plan: Plan,
        options: Options | None = None,
        create: bool = False,
        on_outside_write: OnOutsideWrite = reconciling,
        tidying: Tidying = Tidying.USUAL,
    ) -> Receipt:
        """Commit the change that `plan` makes. With `create`, a missing memory is made."""
        options = options or {}
        if unknown := options.keys() - WriteOptions.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        timeout = self.timeout_from(options)
        revision = checked_revision(options.get("if_revision"), "if_revision")
        expected = Expected(revision, checked_etag(options.get("if_match")))
        request = Request(plan, timeout, expected, create, on_outside_write, tidying)
        with self.explain_errors():
            refuses = refuses_secrets() and not options.get("allow_secrets")
            request = request._replace(refuses_secrets=refuses)
            if self.user and "@" in self.user:
                refuse_unknown_address(self.path, self.user)
            if options.get("dry_run"):
                return self._rehearsed(self.read_disk(whole=True), request)
            receipt, displaced_a_write = self._commit_with_retry(request)
        if displaced_a_write:
            with after_commit(self.warn):
                again = Request(unchanged, timeout, refuses_secrets=request.refuses_secrets)
                later, _ = self._commit_with_retry(again)
                receipt.reconciled.extend(later.reconciled)
        return receipt

    def finish_erasure(self, options: Options, tidying: Tidying) -> None:
        """Do an erasure that an earlier write has put off. An outside write is left for later."""
        self.write(unchanged, options, on_outside_write=lambda disk: None, tidying=tidying)

    def timeout_from(self, options: Options) -> float:
        timeout = options.get("timeout")
        return self.timeout if timeout is None else parse_duration(timeout, "the timeout")

    def keep(self, kind: str, raw: bytes, timeout: float) -> str | None:
        """Copy bytes into the sidecar, where `forget` can reach them."""
        with self.explain_errors():
            layout = self.layout()
            with layout.locked(timeout, self.warn) as access:
                disk = read_disk(layout, self.sources, whole=True)
                state = disk.state(stand_in={"facts": []})
                return SidecarKeeper(disk, access, lambda _: None).keep(kind, raw, state)

    def _detected_layout(self) -> Layout:
        return layout_at(self.path, self.user)

    def _commit_with_retry(self, request: Request) -> tuple[Receipt, bool]:
        """Retry until the request is committed. Also says if that displaced a write."""
        author = Author(self.actor or _account(), self.warn, self.sources)
        deadline, timeout = time.monotonic() + request.timeout, request.timeout
        reconciled: list[Outcome] = []
        races = 0
        for turn in count():
            layout = self.layout()
            if self.must_exist and not (request.create or layout.has_folder()):
                raise missing_file()
            if not layout.exists() and (outcome := self._without_a_file(layout, request)):
                return Receipt(outcome, reconciled), False
            try:
                done = commit(layout, request, author, whole_history=turn > 0)
            except StartOverError:
                races += 1
            else:
                if done.is_requested:
                    return Receipt(done.outcome, reconciled), done.displaced_a_write
                reconciled.append(done.outcome)
                request = request.after(done.outcome)
                races = 0  # to wait now would only let the next outside write in
            if turn >= _OWN_ROUNDS and time.monotonic() >= deadline:
                break
            if races > 1:
                time.sleep(0.001 * 2 ** min(races, 6) * os.urandom(1)[0] / 255)
            request = request._replace(timeout=max(0, round(deadline - time.monotonic(), 2)))
        raise BusyError(
            f"a writer that ignores the lock kept changing it for {timeout:g} s. "
            "Try again, or raise --timeout."
        )

    def _without_a_file(self, layout: Layout, request: Request) -> Outcome | None:
        """The outcome of a write that is not going to create the missing memory; else None.

        A write that would fail, or do nothing, must leave no folder or lock behind.
        """
        disk = read_disk(layout, self.sources, whole=True)
        if disk.exists:
            return None
        if request.create:
            step = None if disk.history else request.next_step(disk.state())
            if step is None or decide(layout, step, request).changed:
                layout.make_folders(self.warn)
                return None
        outcome = self._rehearsed(disk, request, is_quiet=True).outcome
        return outcome._replace(revision=disk.revision, changed=False)

    def _rehearsed(self, disk: DiskState, request: Request, is_quiet: bool = False) -> Receipt:
        """Work out a write without making it. `is_quiet`: say nothing of an outside write."""
        if not request.create:
            self.require(disk)
        ownership.refuse(disk.layout.obstacles())
        self._warn_of_disk_state(disk)
        step, reconciled = request.outside_step(disk) or request.next_step(disk.state()), []
        while not step.is_requested:
            state, outside = self._past(step, is_quiet)
            if not is_quiet:
                reconciled.append(outside)
            request = request.after(outside)
            step = request.next_step(state)
        outcome = decide(disk.layout, step, request)
        if outcome.needs_writing:
            disk.layout.prepare(disk.reading, outcome.change.document)  # to fail as a write would
        for notice in notices_of(outcome):
            self.warn(notice)
        present = disk.revision if disk.history else step.state.revision
        return Receipt(outcome._replace(revision=present), reconciled)

    def _past(self, outside: Step, is_quiet: bool = False) -> tuple[State, Outcome]:
        """The state after an outside write, without committing that write."""
        skipped = outside.change.skipped
        notices = [*outside.change.notices, *([overruled_notice(skipped)] if skipped else [])]
        if not is_quiet:
            for notice in notices:
                self.warn(notice)
        outcome = outcome_of(outside.state, outside.change)
        return state_after(outcome), outcome

    def _warn_of_disk_state(self, disk: DiskState) -> None:
        if error := disk.history_error:
            message = f"its history is unreadable ({error}), so this is the file as it is"
            self.warn(Notice("history_damaged", Message("{}. Run {}.", message, Command("doctor"))))
        if disk.joined:
            for notice in disk.joined.notices:
                self.warn(notice._replace(code="history_damaged"))
        if disk.reading.is_empty and disk.is_in_step:
            self.warn(EMPTY_FILE)


def log_notice(notice: Notice) -> None:
    """Log a warning. This is where they go unless the caller gives `on_warning`."""
    import logging

    level = logging.INFO if notice.code in _MERE_NEWS else logging.WARNING
    logging.getLogger("memcli").log(level, "%s", notice.message)


def _stamping(state: State) -> Change:
    return Change("snapshot", state.document).recorded_if(stamp_of(state.document) is None)


def _named_actor() -> str | None:
    return os.environ.get("MEMCLI_ACTOR") or os.environ.get("SUDO_USER")


@cache
def _account() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
