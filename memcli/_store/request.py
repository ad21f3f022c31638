"""What a caller asks of the store, and what comes back."""

from collections.abc import Callable
from typing import NamedTuple, TypedDict

from memcli._model.changes.change import Change, Plan, State
from memcli._model.values.errors import ConflictError, NotFoundError
from memcli._model.values.times import Duration
from memcli._store.outcome import Outcome
from memcli._store.sighting import Sighting


class WriteOptions(TypedDict, total=False):
    """What every write takes."""

    dry_run: bool
    if_revision: int | None
    timeout: Duration | None


class Step(NamedTuple):
    """A change, and the state that it was worked out on. One commit makes one step."""

    state: State
    change: Change
    # False for an outside write, which has to be committed before the caller's change.
    is_requested: bool


# How a write takes in contents that the last commit did not write. None: there is nothing to do.
Intake = Callable[[Sighting], Step | None]


def reconciling(seen: Sighting, accept: bool = False) -> Step | None:
    """The usual intake. `sync --accept` and `repair` have their own."""
    found = seen.outside_write(accept)
    return found and Step(*found, is_requested=False)


class Request(NamedTuple):
    """One write, with its options checked."""

    plan: Plan
    timeout: float
    if_revision: int | None = None
    create: bool = False  # whether it may bring a missing memory into being
    intake: Intake = reconciling

    def step_on(self, state: State) -> Step:
        self.expect_revision(state)
        return Step(state, self.plan(state), is_requested=True)

    def first_step(self, seen: Sighting) -> Step | None:
        step = self.intake(seen)
        if step and step.is_requested:
            self.expect_revision(step.state)
        return step

    def expect_revision(self, state: State) -> None:
        if self.if_revision not in (None, state.revision):
            raise ConflictError(
                f"it is at revision {state.revision}, not {self.if_revision}. "
                "See what changed with `memcli log`, and try again."
            )


class Receipt(NamedTuple):
    """What a write did."""

    outcome: Outcome
    reconciled: list[Outcome]  # the outside writes that were committed along with it


def unchanged(state: State) -> Change:
    """The plan of a write that is made only for what comes before it."""
    return Change("sync", state.document, settles=True)


def missing_file() -> NotFoundError:
    return NotFoundError("there is no such file. Check the path; `memcli add` creates one.")
