"""How far back a `prune` has taken the texts out of history."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from math import inf
from typing import Any

from memcli._core.facts import has_erased_text
from memcli._core.history.record import PRUNED, Prune, Record
from memcli._core.history.timeline import dates_of
from memcli._core.times import parse_time


def count_until(records: Sequence[Record], moment: str, now: str | None) -> int:
    """How many of the records were made up to the `moment`, as it looked at the time `now`."""
    return bisect_right(dates_of(records, parse_time(now) or inf), parse_time(moment) or 0)


def oldest_whole_revision(records: Sequence[Record]) -> int:
    """The first revision of which history still has every text that was not forgotten."""
    prunes = [
        (it, it.kind.until) for it in records if isinstance(it.kind, Prune) and it.is_this_agents
    ]
    furthest = sorted(prunes, key=lambda prune: prune[1])[-1:]
    end = max((count_pruned(records, *prune) for prune in (*furthest, *prunes[-1:])), default=0)
    for position in reversed(range(len(records))):
        delta = records[position].delta
        has_lost_a_fact = position < end and any(
            has_erased_text(s.get("before")) for s in delta["facts"]
        )
        if has_lost_a_fact or PRUNED in leaves(delta["before"]):
            return records[position].revision
    return records[0].revision


def count_pruned(records: Sequence[Record], prune: Record, until: str) -> int:
    """How many of the records a `prune` has taken for old. It may not be among them."""
    ids = [record.id for record in records]
    if prune.id not in ids:
        return count_until(records, until, None)
    return count_until(records[: ids.index(prune.id)], until, prune.time)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        for item in value.values():
            yield from leaves(item)
    else:
        yield value
