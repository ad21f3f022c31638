"""The difference between two documents: as small as the change, and playable both ways."""

import operator
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import compress, count
from typing import Any, TypedDict

from memcli._core.codec import same
from memcli._core.document import STAMP_KEYS, Document, entries_of
from memcli._core.facts import ids_of, text_in_scope, text_of

# An entry of `facts` that was added (no "before"), removed (no "after"), changed or moved.
FactStep = TypedDict("FactStep", {"from": int, "before": Any, "to": int, "after": Any}, total=False)
FieldPath = tuple[str, ...]
ABSENT: Any = object()


class Delta(TypedDict):
    """What one commit changed."""

    facts: list[FactStep]
    before: dict[str, Any]  # the other top-level keys that differ
    after: dict[str, Any]


def keyed(*versions: list[Any]) -> list[dict[Hashable, Any]]:
    """Index versions of a list of facts so that one fact has one key in all of them.

    That is its id. Where the id is missing or shared, the text has to tell facts apart.
    """
    ids = list(map(ids_of, versions))
    unclear = {""}
    for column in ids:
        if len(set(column)) < len(column):
            unclear.update(fact_id for fact_id, uses in Counter(column).items() if uses > 1)
    indexes: list[dict[Hashable, Any]] = []
    for column, entries in zip(ids, versions, strict=True):
        if unclear.isdisjoint(column):
            indexes.append(dict(zip(column, entries, strict=True)))
            continue
        index: dict[Hashable, Any] = {}
        twins: dict[tuple[str, str], int] = {}
        for fact_id, entry in zip(column, entries, strict=True):
            if fact_id in unclear:
                pair = (fact_id, text_of(entry))
                twins[pair] = twins.get(pair, 0) + 1
                index[(*pair, twins[pair])] = entry
            else:
                index[fact_id] = entry
        indexes.append(index)
    return indexes


def diff(before: Document, after: Document) -> Delta:
    keys = (key for key in {**before, **after} if key != "facts" and key not in STAMP_KEYS)
    changed = [key for key in keys if not same(before.get(key, ABSENT), after.get(key, ABSENT))]
    return {
        "facts": _diff_entries(entries_of(before), entries_of(after)),
        "before": {key: before[key] for key in changed if key in before},
        "after": {key: after[key] for key in changed if key in after},
    }


def without_facts(delta: Delta) -> Delta:
    return {**delta, "facts": []}


def only_facts(delta: Delta) -> Delta:
    return {**delta, "before": {}, "after": {}}


def is_empty(delta: Delta) -> bool:
    return not (delta["facts"] or delta["before"] or delta["after"])


def replay(document: Document, deltas: list[Delta], backwards: bool = False) -> Document:
    result = {**document, "facts": list(entries_of(document))}
    for delta in map(_inverted, reversed(deltas)) if backwards else deltas:
        for key in delta["before"].keys() - delta["after"].keys():
            result.pop(key, None)
        result.update(delta["after"])
        result["facts"] = _spliced(result["facts"], delta["facts"])
    return result


def added(delta: Delta) -> list[Any]:
    return [step["after"] for step in delta["facts"] if "before" not in step]


def deleted(delta: Delta) -> list[Any]:
    return [step["before"] for step in delta["facts"] if "after" not in step]


def updated(delta: Delta) -> list[tuple[Any, Any]]:
    kept = (step for step in delta["facts"] if "before" in step and "after" in step)
    return [(s["before"], s["after"]) for s in kept if not same(s["before"], s["after"])]


def reworded(delta: Delta) -> list[tuple[Any, Any]]:
    return [(old, new) for old, new in updated(delta) if text_in_scope(old) != text_in_scope(new)]


def changed_fields(
    before: Any, after: Any, path: FieldPath = ()
) -> Iterator[tuple[FieldPath, Any, Any]]:
    """Each innermost field that differs, with its old and new value (or `ABSENT`)."""
    old: Any = {} if before is ABSENT else before
    new: Any = {} if after is ABSENT else after
    if isinstance(old, dict) and isinstance(new, dict) and (old or new):
        for key in {**old, **new}:
            yield from changed_fields(old.get(key, ABSENT), new.get(key, ABSENT), (*path, key))
    elif not same(before, after):
        yield path, before, after


def _diff_entries(before: list[Any], after: list[Any]) -> list[FactStep]:
    # Untouched facts are the same objects, so one add to a large file compares nothing.
    shorter = min(len(before), len(after))
    start = next(compress(count(), map(operator.is_not, before, after)), shorter)
    tail = next(compress(count(), map(operator.is_not, reversed(before), reversed(after))), shorter)
    tail = min(tail, shorter - start)
    before, after = before[start : len(before) - tail], after[start : len(after) - tail]

    old, new = keyed(before, after)
    unpaired = dict(zip(old, count()))
    origins = [unpaired.pop(key, None) for key in new]
    moved = _out_of_order([origin for origin in origins if origin is not None])
    steps: list[FactStep] = [{"from": start + n, "before": before[n]} for n in unpaired.values()]
    for position, (origin, entry) in enumerate(zip(origins, after, strict=True), start):
        if origin is None:
            steps.append({"to": position, "after": entry})
        elif origin in moved or not same(before[origin], entry):
            old_side: FactStep = {"from": start + origin, "before": before[origin]}
            steps.append({**old_side, "to": position, "after": entry})
    return steps


def _out_of_order(numbers: list[int]) -> set[int]:
    """The fewest numbers that have to move: those outside the longest ascending run."""
    if numbers == sorted(numbers):
        return set()
    ends: list[int] = []
    previous: dict[int, int] = {}
    for number in numbers:
        length = bisect_left(ends, number)
        previous[number] = ends[length - 1] if length else -1
        ends[length : length + 1] = [number]
    run, number = set(), ends[-1]
    while number >= 0:
        run.add(number)
        number = previous[number]
    return set(numbers) - run


def _inverted(delta: Delta) -> Delta:
    other = {"from": "to", "to": "from", "before": "after", "after": "before"}
    steps: Any = [{other[key]: value for key, value in step.items()} for step in delta["facts"]]
    return {"facts": steps, "before": delta["after"], "after": delta["before"]}


def _spliced(entries: list[Any], steps: list[FactStep]) -> list[Any]:
    leaving = {step["from"] for step in steps if "from" in step}
    arriving = {step["to"]: step["after"] for step in steps if "to" in step}
    if len(steps) < 100:  # or replaying a long history would rebuild the list for each commit
        for position in sorted(leaving, reverse=True):
            del entries[position]
        for position in sorted(arriving):
            entries.insert(position, arriving[position])
        return entries
    staying = (entry for position, entry in enumerate(entries) if position not in leaving)
    size = len(entries) - len(leaving) + len(arriving)
    return [arriving[n] if n in arriving else next(staying) for n in range(size)]
