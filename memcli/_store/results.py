"""What a write returns. `Fact` and `Result` are dicts in the shape that `--json` prints."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from memcli._core import facts
from memcli._core.history import delta as deltas
from memcli._core.history.record import Skip
from memcli._core.reports import described
from memcli._core.selectors import TIME_BOUNDS, Selector
from memcli._core.times import format_time
from memcli._store.outcome import Outcome


class Fact(dict[str, Any]):
    """A fact as it is stored. The attributes read it tolerantly, and always have their type."""

    __slots__ = ()

    @property
    def id(self) -> str:
        return facts.id_of(self)

    @property
    def content(self) -> str:
        return facts.as_text(self.get("content"))

    @property
    def category(self) -> str:
        return facts.as_text(self.get("category"))

    @property
    def confidence(self) -> float:
        return facts.confidence_of(self)

    @property
    def source(self) -> str:
        return facts.source_of(self)

    @property
    def scope(self) -> str:
        return facts.scope_of(self)

    @property
    def metadata(self) -> dict[str, Any]:
        return facts.metadata_of(self)

    @property
    def revision(self) -> int:
        return facts.revision_of(self, 1)

    @property
    def pinned(self) -> bool:
        return facts.is_pinned(self)


class Result(dict[str, Any]):
    """What a write did."""

    __slots__ = ()

    @property
    def revision(self) -> int:
        return int(self["revision"])

    @property
    def changed(self) -> bool:
        return bool(self["changed"])

    @property
    def added(self) -> list[Fact]:
        return list(self["added"])

    @property
    def updated(self) -> list[Fact]:
        return list(self["updated"])

    @property
    def deleted(self) -> list[Fact]:
        return list(self["deleted"])

    @property
    def skipped(self) -> list[Skip]:
        return list(self["skipped"])


def result_of(outcomes: Sequence[Outcome]) -> Result:
    """One result for commits that followed each other."""
    result = Result(revision=outcomes[-1].revision, changed=any(o.changed for o in outcomes))
    result.update(added=[], updated=[], deleted=[], skipped=[], changes=[])
    for outcome in outcomes:
        if not deltas.is_empty(outcome.delta):
            told = described(outcome.delta)
            result["changes"] += told["changes"]
            for part in ("added", "updated", "deleted"):
                result[part] += map(as_fact, told[part])
        result["skipped"] += outcome.change.skipped
        result.update(outcome.change.details or {})
    return result


def with_moments(result: Result, selector: Selector) -> Result:
    """Name the instants that `since` and `older_than` were taken for."""
    bounds = selector.bounds
    if moments := {name: format_time(bounds[name]) for name in TIME_BOUNDS if name in bounds}:
        result["moments"] = moments
    return result


def as_fact(entry: Any) -> Fact:
    return Fact(entry) if isinstance(entry, dict) else Fact(content=entry)


class Receipt(NamedTuple):
    """All the commits of one write."""

    outcome: Outcome
    reconciled: list[Outcome]  # the outside writes that were committed along with it

    def result(self) -> Result:
        return result_of([*self.reconciled, self.outcome])
