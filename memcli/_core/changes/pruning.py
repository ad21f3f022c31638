"""`prune`: a commit that changes nothing, and makes history owe an erasure."""

from memcli._core.changes.change import Change, State
from memcli._core.errors import InvalidError
from memcli._core.history.delta import only_facts
from memcli._core.history.pruning import Pruner
from memcli._core.history.timeline import Record, is_of_a_summary
from memcli._core.times import Moment, format_time, local_time, parse_moment


def moment_of(older_than: Moment, now: float) -> float:
    if (moment := parse_moment(older_than, "older_than", now)) > now:
        raise InvalidError(f"{local_time(moment)} has not come yet. For everything, give 0s.")
    return moment


def prune(state: State, older_than: Moment, with_summaries: bool = True) -> Change:
    """An age counts from this commit, so that `0s` also takes in what was reconciled for it."""
    moment, records = format_time(moment_of(older_than, state.now)), state.timeline.records
    pruner = Pruner(moment, records, state.document)
    for record in records:
        # While it was a JSON file, an agent had summaries of its own.
        is_counted = with_summaries or "agent" not in record
        pruner.record(record if is_counted else _without_summaries(record))
    count = len(pruner.of_facts) + len(pruner.of_summaries)
    details = {"pruned": count, "moments": {"older_than": moment}}
    change = Change("prune", state.document, details=details)
    return change.marked(prunes=moment).recorded_if(count)


def _without_summaries(record: Record) -> Record:
    skipped = [it for it in record.get("skipped", ()) if not is_of_a_summary(it)]
    return {**record, "delta": only_facts(record["delta"]), "skipped": skipped}
