"""`prune`: a commit that changes nothing, and makes history owe an erasure."""

from collections.abc import Collection

from memcli._core.changes.change import Change, State
from memcli._core.erasure.pruner import Pruner
from memcli._core.errors import InvalidError
from memcli._core.history.pruning import count_until
from memcli._core.history.record import Prune
from memcli._core.history.texts import Text, as_loss, lost_between
from memcli._core.history.timeline import dates_of
from memcli._core.times import Moment, format_time, local_time, parse_moment

_INSTANT = 1e-6  # history dates its records to the microsecond


def moment_of(older_than: Moment, now: float) -> float:
    if (moment := parse_moment(older_than, "older_than", now)) > now:
        raise InvalidError(f"{local_time(moment)} has not come yet. For everything, give 0s.")
    return moment


def prune(
    state: State,
    older_than: Moment,
    with_summaries: bool,
    shown: Collection[str] | None = None,
    batch: str | None = None,
) -> Change:
    """An age counts from this commit, so that `0s` also takes in what was reconciled for it.

    If the texts that were `shown` are given, it stops short of the first other one.
    """
    moment = moment_of(older_than, state.now)
    count, lost = _pruned_until(state, moment, with_summaries)
    unseen = [at for text, at in lost.items() if shown is not None and text.text not in shown]
    if unseen:
        moment = dates_of(state.timeline.records, state.now)[min(unseen)] - _INSTANT
        count, lost = _pruned_until(state, moment, with_summaries)
    details = {
        "pruned": count,
        "moments": {"older_than": format_time(moment)},
        "erased": [as_loss(text, is_live=False, is_named=True) for text in lost],
    }
    kind = Prune(format_time(moment), spares_summaries=not with_summaries, batch=batch)
    change = Change("prune", state.document, kind=kind, details=details)
    return change.recorded_if(count)


def _pruned_until(state: State, moment: float, with_summaries: bool) -> tuple[int, dict[Text, int]]:
    """How many versions would go, and their texts."""
    records = state.timeline.records
    end = count_until(records, format_time(moment), state.time)
    pruner, is_custom = Pruner(records[end:], state.document), state.is_custom_agent
    # While it was a JSON file, a custom agent had summaries of its own.
    pruned = [
        pruner.record(record, True, with_summaries or (is_custom and not record.is_shared))
        for record in records[:end]
    ]
    count = len(pruner.of_facts) + len(pruner.of_summaries)
    return count, lost_between(records, [*pruned, *records[end:]], state.document)
