"""Facts that repeat or contradict each other."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from memcli._core.acceptance import accepted_neighbours
from memcli._core.changes.duplicates import rank_among_twins
from memcli._core.facts import RawFact, audience_of, confidence_of, id_of, is_pinned, text_of
from memcli._core.times import parse_time
from memcli._text.likeness import Neighbours, Wording, closeness, disagree, interchangeable

_MOST_COMPARED = 6


class Clash(NamedTuple):
    """Facts that repeat or contradict the first of them, which is the one to keep."""

    code: str
    facts: list[RawFact]


def clashes_in(facts: list[RawFact], doomed: Collection[str]) -> Iterator[Clash]:
    """The repeats and conflicts. A `doomed` fact, which another fix removes, is never kept."""

    def rank(fact: RawFact) -> tuple[bool, bool, float, float]:
        # The newer comes first even among repeats: what looks like one may be a correction.
        created = parse_time(fact.get("createdAt")) or 0
        return id_of(fact) in doomed, not is_pinned(fact), -created, -confidence_of(fact)

    scopes: dict[str, list[RawFact]] = {}
    latest_first = reversed(facts)  # among equals, too
    for fact in sorted(latest_first, key=rank):
        scopes.setdefault(audience_of(fact), []).append(fact)
    positions = {id(fact): position for position, fact in enumerate(facts)}

    def rank_as_dedupe(fact: RawFact) -> tuple[bool, bool, float, int]:
        return id_of(fact) in doomed, *rank_among_twins(fact), positions[id(fact)]

    for ranked in scopes.values():
        for code, group in _clashes(ranked):
            if code == "repeat":  # among those that `dedupe` would join, keep what it would keep
                kept = min(_twins_of_first(group), key=rank_as_dedupe)
                group = [kept, *(fact for fact in group if fact is not kept)]
            yield Clash(code, group)


def _twins_of_first(facts: list[RawFact]) -> list[RawFact]:
    first = Wording(text_of(facts[0]))
    return [fact for fact in facts if interchangeable(first, Wording(text_of(fact)))]


def close_to(fact: RawFact, wordings: list[tuple[RawFact, Wording]]) -> list[RawFact]:
    own, scope = Wording(text_of(fact)), audience_of(fact)
    close = (other for other, wording in wordings if closeness(own, wording))
    return [other for other in close if id_of(other) != id_of(fact) and audience_of(other) == scope]


def _clashes(facts: list[RawFact]) -> Iterator[Clash]:
    """Each fact is named with the closest before it that it contradicts, and that it repeats."""
    index = Neighbours(Wording(text_of(fact)) for fact in facts)
    repeats: dict[int, Clash] = {}
    leaders: dict[int, int] = {}  # for each fact that repeats another, the position of that one
    for position, (fact, wording) in enumerate(zip(facts, index.wordings, strict=True)):
        close = (p for p in index.of(wording, before=position) if not _settled(fact, facts[p]))
        verdicts = {p: disagree(wording, index.wordings[p]) for p in islice(close, _MOST_COMPARED)}
        if rivals := [p for p, differs in verdicts.items() if differs]:
            yield Clash("conflict", [facts[rivals[0]], fact])
        # A like B and B like C does not make A like C, so a fact joins only one that stays.
        for twin in (leaders.get(p, p) for p, differs in verdicts.items() if not differs):
            other = index.wordings[twin]
            if closeness(wording, other) and not disagree(wording, other):
                if not _settled(fact, facts[twin]):
                    repeats.setdefault(twin, Clash("repeat", [facts[twin]])).facts.append(fact)
                    leaders[position] = twin
                break
    yield from repeats.values()


def _settled(first: RawFact, second: RawFact) -> bool:
    pairs = ((first, second), (second, first))
    return any(id_of(other) in accepted_neighbours(one, text_of(one)) for one, other in pairs)
