"""Reading and writing one memory file: lock, reconcile, change, compare and swap, retry."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import NamedTuple, TypeVar

from memcli._disk import fs, history, locate
from memcli._disk.history import HistoryDamageError
from memcli._disk.lock import locked
from memcli._disk.sidecar import Sidecar
from memcli._model.changes.change import Change, Plan, State
from memcli._model.history.skips import notices_for, overruled_notice
from memcli._model.values.errors import (
    BusyError,
    ConflictError,
    MemcliError,
    NotFoundError,
    Notice,
    StorageError,
    UnreadableError,
)
from memcli._store.outcome import Outcome, outcome_of, state_after
from memcli._store.sighting import Sighting, Sources, look
from memcli._store.transaction import RaceError, Transaction, UnsyncedError

# A recovery, a new history and a reconcile may each take a round, even with no time to wait.
_OWN_ROUNDS = 3

T = TypeVar("T")
Rescue = Callable[[Sighting], tuple[State, Change] | None]


class Write(NamedTuple):
    plan: Plan
    timeout: float
    create: bool = False
    dry_run: bool = False
    if_revision: int | None = None
    accept: bool = False  # take an outside write as it is
    rescue: Rescue | None = None  # makes a change out of a damaged file
    watch_from_here: bool = False  # start history even if nothing changes


class Receipt(NamedTuple):
    outcome: Outcome
    reconciled: list[Outcome]  # the outside writes that were committed first


class Store:
    def __init__(
        self,
        path: str,
        must_exist: bool,
        actor: str,
        warn: Callable[[Notice], None],
    ) -> None:
        self.path, self.must_exist, self.actor = path, must_exist, actor
        self._on_warning, self.sources = warn, Sources()

    def warn(self, notice: Notice) -> None:
        self._on_warning(notice._replace(message=f"{self.path}: {notice.message}"))

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn whatever goes wrong into one of memcli's errors, naming the file."""
        try:
            try:
                yield
            except OSError as error:
                raise fs.explain(error) from error
            except MemoryError:
                raise UnreadableError(
                    "it does not fit in memory. Allow more, or split it."
                ) from None
        except MemcliError as error:
            error.path = error.path or self.path
            raise

    def sidecar(self) -> Sidecar:
        return Sidecar(os.path.realpath(self.path))

    def look(self, whole: bool = False) -> Sighting:
        path = os.path.realpath(self.path)
        return look(path, Sidecar(path), self.sources, whole)

    def read(self, question: Callable[[State], T], whole: bool = False) -> T:
        """Answer from the reconciled memory. `whole` reads history at once, not on demand."""
        with self.explained():
            seen = self.look(whole)
            if seen.file is None and self.must_exist:
                raise missing_file()
            try:
                return question(self.view(seen))
            except HistoryDamageError:  # found late, or history has moved on: see both afresh
                return question(self.view(self.look(whole=True)))

    def view(self, seen: Sighting) -> State:
        return self._view(seen)[0]

    def revision(self) -> int:
        with self.explained():
            return self.look().revision

    def write(self, write: Write) -> Receipt:
        with self.explained():
            path = os.path.realpath(self.path)
            is_missing = fs.status(path) is None
            if is_missing or write.dry_run:
                seen = self.look(whole=True)
                is_missing = seen.file is None
                if is_missing and self.must_exist and not write.create:
                    raise missing_file()
                if write.dry_run or (is_missing and not write.create):
                    return self._rehearse(seen, write, really=not write.dry_run)
                # A write that would fail, or do nothing, must leave no folder or lock behind.
                if is_missing and seen.history is None:
                    if not outcome_of(state := seen.state(), _planned(state, write)).changed:
                        return self._rehearse(seen, write, really=True)
                    self._make_folder(os.path.dirname(path))
            deadline = time.monotonic() + write.timeout
            with locked(path, write.timeout, self.warn) as access:
                return self._retry(path, access, write, deadline)

    def keep(self, kind: str, raw: bytes, timeout: float) -> str | None:
        """Copy bytes into the sidecar, where `forget` can reach them."""
        with self.explained(), locked(os.path.realpath(self.path), timeout, self.warn) as access:
            seen = self.look(whole=True)
            state = seen.state(stand_in={"facts": []})
            return Transaction(seen, access, self.actor, lambda _: None).keep(kind, raw, state)

    def _retry(self, path: str, access: fs.Access, write: Write, deadline: float) -> Receipt:
        sidecar, reconciled = Sidecar(path), list[Outcome]()
        whole, races = False, 0
        for attempt in count():
            seen = look(path, sidecar, self.sources, whole)
            transaction = Transaction(seen, access, self.actor, self.warn)
            try:
                if outcome := self._attempt(transaction, write, reconciled):
                    break
                races = 0  # it reconciled. Waiting now would only let the next outside write in
            except HistoryDamageError:
                whole = True  # the next look finds the damage, and starts history anew
            except RaceError:
                races += 1
            if attempt >= _OWN_ROUNDS and time.monotonic() >= deadline:
                raise BusyError(
                    f"a writer that ignores the lock kept changing it for {write.timeout:g} s. "
                    "Try again, or raise --timeout."
                )
            if races > 1:
                time.sleep(0.001 * 2 ** min(races, 6) * os.urandom(1)[0] / 255)
        assert outcome
        if transaction.displaced:
            with suppress(MemcliError, OSError):  # the change is made; any write can finish this
                later = self._retry(path, access, Write(unchanged, write.timeout), deadline)
                reconciled += later.reconciled
        return Receipt(outcome, reconciled)

    def _attempt(self, tx: Transaction, write: Write, reconciled: list[Outcome]) -> Outcome | None:
        """Commit the write, or else one thing that has to come before it."""
        seen = tx.seen
        if seen.file is None and not write.create:
            if self.must_exist:
                raise missing_file()
            return self._rehearse(seen, write, really=True).outcome
        damage = self._take_over_damaged_history(seen)
        tx.recover()
        if rescued := _rescued(seen, write):
            return self._commit(tx, *rescued)
        state = self._state(seen)
        if damage:
            tx.start_history(state)
            self.warn(
                Notice("history_damaged", f"its history was damaged ({damage}): it starts anew")
            )
        outside = seen.outside_write(state, write.accept)
        if outside is None and not tx.displaced:
            outcome = self._commit(tx, state, _planned(state, write))
            if write.watch_from_here and not seen.is_empty:
                tx.start_history(state)
            return outcome
        try:
            done = tx.commit(state, outside) if outside else tx.take_displaced(state)
        except UnsyncedError as error:
            raise StorageError("its folder could not be synced. Check the disk.") from error
        if done:
            reconciled.append(done)
            self._announce(seen, done.change)
        return None

    def _commit(self, tx: Transaction, state: State, change: Change) -> Outcome:
        outcome = tx.commit(state, change)
        self._announce(tx.seen, change, created=outcome.changed)
        return outcome

    def _announce(self, seen: Sighting, change: Change, created: bool = True) -> None:
        if seen.file is None and created:
            self.warn(Notice("created", "created a new memory file"))
        for notice in (*change.notices, *notices_for(change.skipped)):
            self.warn(notice)

    def _rehearse(self, seen: Sighting, write: Write, really: bool) -> Receipt:
        """Work out a write without making it. `really`: there is no file, so nothing to change."""
        revision = seen.history.head["revision"] if seen.history else 0
        reconciled: list[Outcome] = []
        if rescued := _rescued(seen, write):
            state, change = rescued
        else:
            state, reconciled = self._view(seen, write.accept, quiet=really)
            change = _planned(state, write)
        outcome = outcome_of(state, change)
        self._announce(seen, change, created=False)
        if really:
            return Receipt(outcome._replace(revision=revision, changed=False), [])
        return Receipt(outcome._replace(revision=state.revision), reconciled)

    def _view(
        self, seen: Sighting, accept: bool = False, quiet: bool = False
    ) -> tuple[State, list[Outcome]]:
        """The state once the file is reconciled, and what reconciling it would commit."""
        if seen.history_error:
            message = (
                f"its history is unreadable ({seen.history_error}), so this is the file as it is"
            )
            self.warn(Notice("history_damaged", f"{message}. Run `memcli doctor`."))
        state = self._state(seen)
        if (outside := seen.outside_write(state, accept)) is None:
            return state, []
        overruled = [overruled_notice(outside.skipped)] if outside.skipped else []
        for notice in [] if quiet else [*outside.notices, *overruled]:
            self.warn(notice)
        outcome = outcome_of(state, outside)
        return state_after(state, outcome), [outcome]

    def _state(self, seen: Sighting) -> State:
        seen.document  # noqa: B018 - damage is to be raised before anything is concluded
        if seen.is_empty:
            self.warn(Notice("empty_file", "the file is empty, and is taken as an empty memory"))
        return seen.state()

    def _take_over_damaged_history(self, seen: Sighting) -> Exception | None:
        if isinstance(seen.history_error, OSError):
            raise seen.history_error
        if seen.history_error and (remains := history.salvage(seen.sidecar.history)):
            seen.inherit(remains)
        return seen.history_error

    def _make_folder(self, folder: str) -> None:
        if os.path.isdir(folder):
            return
        fs.make_folder(folder)
        if locate.is_agent_folder(folder):
            message = (
                f"created the agent folder {folder}. In deer-flow, a folder that holds only "
                "memory.json can hide that agent's configuration: check the agent's name."
            )
            self.warn(Notice("agent_folder_created", message))


def unchanged(state: State) -> Change:
    return Change("sync", state.document)


def _planned(state: State, write: Write) -> Change:
    _expect_revision(state, write.if_revision)
    return write.plan(state)


def _rescued(seen: Sighting, write: Write) -> tuple[State, Change] | None:
    if rescued := write.rescue and write.rescue(seen):
        _expect_revision(rescued[0], write.if_revision)
    return rescued


def _expect_revision(state: State, expected: int | None) -> None:
    if expected is not None and expected != state.revision:
        raise ConflictError(
            f"it is at revision {state.revision}, not {expected}. "
            "See what changed with `memcli log`, and try again."
        )


def missing_file() -> NotFoundError:
    return NotFoundError("there is no such file. Check the path; `memcli add` creates one.")
