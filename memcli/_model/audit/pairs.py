"""Facts that repeat or contradict each other."""

from collections.abc import Iterator
from typing import NamedTuple

from memcli._model.values.acceptance import accepted_neighbours
from memcli._model.values.document import (
    RawFact,
    confidence_of,
    id_of,
    is_pinned,
    scope_of,
    text_of,
)
from memcli._model.values.likeness import Neighbours, Wording, closeness, disagree
from memcli._model.values.times import parse_time


class Clash(NamedTuple):
    """Facts that repeat or contradict the first of them, which is the one to keep."""

    code: str
    facts: list[RawFact]


def clashes_in(facts: list[RawFact]) -> list[Clash]:
    """A fact is named with the closest one that it repeats, and the closest that it contradicts."""
    conflicts: list[Clash] = []
    repeats: dict[int, Clash] = {}
    repeating: set[int] = set()
    for fact, neighbours in _with_close_facts(facts):
        unsettled = [(other, differs) for other, differs in neighbours if not _settled(fact, other)]
        if rivals := [other for other, differs in unsettled if differs]:
            conflicts.append(Clash("conflict", [rivals[0], fact]))
        # A like B and B like C does not make A like C, so a fact joins only one that stays.
        twins = [other for other, differs in unsettled if not (differs or id(other) in repeating)]
        if twins:
            repeats.setdefault(id(twins[0]), Clash("repeat", [twins[0]])).facts.append(fact)
            repeating.add(id(fact))
    return [*repeats.values(), *conflicts]


def close_to(fact: RawFact, wordings: list[tuple[RawFact, Wording]]) -> list[RawFact]:
    own, scope = Wording(text_of(fact)), scope_of(fact)
    close = (other for other, wording in wordings if closeness(own, wording))
    return [other for other in close if id_of(other) != id_of(fact) and scope_of(other) == scope]


def _with_close_facts(facts: list[RawFact]) -> Iterator[tuple[RawFact, list[tuple[RawFact, bool]]]]:
    """Each fact, with the close ones in its scope that outrank it, and whether they disagree."""
    scopes: dict[str, list[RawFact]] = {}
    for _, fact in sorted(enumerate(facts), key=lambda item: _rank(*item)):
        scopes.setdefault(scope_of(fact), []).append(fact)
    for ranked in scopes.values():
        index = Neighbours(Wording(text_of(fact)) for fact in ranked)
        for position, wording in enumerate(index.wordings):
            if close := index.of(wording, before=position):
                others = [(ranked[p], disagree(wording, index.wordings[p])) for p in close]
                yield ranked[position], others


def _rank(position: int, fact: RawFact) -> tuple[bool, float, float, int]:
    """The newer comes first even among repeats: what looks like one may be a correction."""
    created = parse_time(fact.get("createdAt")) or 0
    return not is_pinned(fact), -created, -confidence_of(fact), -position


def _settled(first: RawFact, second: RawFact) -> bool:
    return any(
        id_of(other) in accepted_neighbours(one, text_of(one))
        for one, other in ((first, second), (second, first))
    )
