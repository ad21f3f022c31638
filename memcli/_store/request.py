"""What a caller asks of the store, and what comes back."""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple, TypedDict

from memcli._core.changes import expectations
from memcli._core.changes.change import Change, Plan, State
from memcli._core.changes.expectations import Expected
from memcli._core.changes.expiry import expire
from memcli._core.diagnostics import Command, Message
from memcli._core.errors import ConflictError, DamageError, NotFoundError
from memcli._core.facts import id_of
from memcli._core.history.delta import Delta
from memcli._core.history.record import EXPIRE
from memcli._core.times import Duration
from memcli._disk.states.base import DiskState
from memcli._store.outcome import Outcome

Options = Mapping[str, Any]  # `WriteOptions`, as they are passed on


class WriteOptions(TypedDict, total=False):
    """What every write takes.

    With `dry_run`, the result is worked out and nothing is written. `if_match` (an etag) and
    `if_revision` make the write a ConflictError if the memory has changed since that was read.
    `timeout` is how long to wait for other writers. With `allow_secrets`, a password or a key is
    stored like any other text.
    """

    dry_run: bool
    if_revision: int | None
    if_match: str | None
    timeout: Duration | None
    allow_secrets: bool


class Step(NamedTuple):
    """A change, and the state that it was worked out on. One commit makes one step."""

    state: State
    change: Change
    # False for an outside write, which has to be committed before the caller's change.
    is_requested: bool


# How a write takes in contents that the last commit did not write. None: there is nothing to do.
OnOutsideWrite = Callable[[DiskState], Step | None]


def reconciling(disk: DiskState) -> Step | None:
    """Merge an outside write. This is the default."""
    found = disk.outside_write()
    return found and Step(*found, is_requested=False)


def accepting(disk: DiskState) -> Step | None:
    """Take an outside write as it is, for `sync --accept`."""
    found = disk.outside_write(accept=True)
    return found and Step(*found, is_requested=True)


class Tidying(Enum):
    """How much a write puts right, once its change is made."""

    THOROUGH = auto()  # even if nothing changes: start history, and mend what the host derives
    USUAL = auto()  # what is known to be owed
    # The other two are for a `forget` on many memories, which ends by doing the rest once.
    ALL_BUT_THE_INDEX = auto()
    NONE = auto()


class Request(NamedTuple):
    """One write, with its options checked."""

    plan: Plan
    timeout: float
    expected: Expected = Expected()
    create: bool = False  # whether it may bring a missing memory into being
    on_outside_write: OnOutsideWrite = reconciling
    tidying: Tidying = Tidying.USUAL
    outside: tuple[Delta, ...] = ()  # the outside writes that it has had to take in first
    is_numbered: bool = False  # whether the last of those has got its number from memcli
    refuses_secrets: bool = True

    def after(self, outside: Outcome) -> "Request":
        if outside.change.command == EXPIRE:  # no read has shown those facts since
            is_current = self.expected.revision == outside.state.revision
            expected = self.expected._replace(revision=outside.revision)
            return self._replace(expected=expected) if is_current else self
        taken_in = (*self.outside, outside.delta)
        return self._replace(outside=taken_in, is_numbered=outside.needs_writing)

    def next_step(self, state: State) -> Step:
        """The plan's change, or one that has to precede it: an expiry, or a renumbering."""
        needs_a_sure_number = self.expected.has_only_a_number and not self.is_numbered
        if needs_a_sure_number and not expectations.is_number_sure(state):
            return Step(state, expectations.taking_in(state.document), is_requested=False)
        if expiring := expire(state):
            return Step(state, expiring, is_requested=False)
        self.expected.check_revision(state.revision, self.outside)
        self.expected.check_etag(state.document)
        try:
            change = self.plan(state)
        except ConflictError:
            # So that the number which the caller reads next is one that will pass.
            if not state.has_history:
                return Step(state, expectations.taking_in(state.document), is_requested=False)
            steps = (step for delta in self.outside for step in delta["facts"])
            touched = {id_of(step.get("after")) for step in steps}
            if touched and (renumbering := expectations.renumbered(state, touched - {""})):
                return Step(state, renumbering, is_requested=False)
            raise
        if ids := set(change.stated_facts):
            if renumbering := expectations.renumbered(state, ids):
                return Step(state, renumbering, is_requested=False)
            expectations.check_facts(ids, self.outside)
        return Step(state, change, is_requested=True)

    def outside_step(self, disk: DiskState) -> Step | None:
        """The step that takes in what another program has written, if there is any."""
        step = self.on_outside_write(disk)
        if not (step and step.is_requested) or self.expected == Expected():
            return step
        # The outside write is the very change that is asked for, so it cannot be taken in first.
        if self.expected.has_only_a_number:
            raise ConflictError(
                Message(
                    "another program has changed it, so no revision can be checked. State the etag "
                    "from {} instead.",
                    Command("status"),
                )
            )
        self.expected.check_revision(disk.revision if disk.history else step.state.revision, ())
        self.expected.check_etag(_as_shown(disk, step).document)
        return step


def _as_shown(disk: DiskState, step: Step) -> State | Change:
    """What a read would show. For a damaged memory, that is the last commit."""
    try:
        return (reconciling(disk) or step).change
    except DamageError:
        return step.state


def unchanged(state: State) -> Change:
    """A plan that changes nothing. The write still takes in outside writes, and tidies up."""
    return Change("sync", state.document)


def missing_file() -> NotFoundError:
    return NotFoundError(
        Message("there is no such file. Check the path; {} creates one.", Command("add", "TEXT"))
    )
