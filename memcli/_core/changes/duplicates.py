"""Finding facts that say the same, and dropping all but the best one."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from memcli._core.changes.change import Change, State
from memcli._core.changes.expiry import expiry_of
from memcli._core.document import entries_of
from memcli._core.facts import confidence_of, duplicate_key, folded_texts_of, is_pinned, text_of
from memcli._core.history.record import Edit
from memcli._text.folding import UNSPACED, WORD_CHARACTER

# Up to this many texts, each is compared with every other. That grows with the square, so in a
# larger memory only texts that share a pair of words, a start or an end are compared.
COMPARE_ALL_UP_TO = 2000
_PER_BLOCK = 8
_MOST_CANDIDATES = 5

Group = list[int]  # positions in `facts`; the first one stays


def dedupe(state: State, similar: float | None) -> Change:
    entries = entries_of(state.document)
    groups = duplicate_groups(entries, similar)
    dropped = {position for group in groups for position in group[1:]}
    kept = [entry for position, entry in enumerate(entries) if position not in dropped]
    shown = [{"kept": entries[g[0]], "deleted": [entries[p] for p in g[1:]]} for g in groups]
    change = Change("dedupe", {**state.document, "facts": kept}, details={"groups": shown})
    return change._replace(kind=Edit(drops_duplicates=True))


def duplicate_groups(entries: list[Any], similar: float | None = None) -> list[Group]:
    if similar is None and len(set(folded_texts_of(entries))) == len(entries):
        return []
    by_text: dict[tuple[str, str], Group] = {}
    for position, entry in enumerate(entries):
        if type(entry) is dict and (key := duplicate_key(entry))[0]:
            by_text.setdefault(key, []).append(position)

    def rank(position: int) -> tuple[bool, float, float, int]:
        return *rank_among_twins(entries[position]), position

    groups: Iterable[Group] = by_text.values()
    if similar is not None:
        best_first = sorted(by_text.items(), key=lambda item: min(map(rank, item[1])))
        groups = _joined(best_first, similar, entries)
    ranked = (it for group in groups for it in _by_lifetime(sorted(group, key=rank), entries))
    return sorted(group for group in ranked if len(group) > 1)


def rank_among_twins(fact: Any) -> tuple[bool, float, float]:
    """A sort key. The lowest stays: a pinned one, else the most lasting, else the surest."""
    return not is_pinned(fact), -expiry_of(fact), -confidence_of(fact)


def _by_lifetime(group: Group, entries: list[Any]) -> Iterator[Group]:
    """Those that outlast the first, which is pinned, are a group of their own: one has to stay."""
    while group:
        end = expiry_of(entries[group[0]])
        yield [position for position in group if expiry_of(entries[position]) <= end]
        group = [position for position in group if expiry_of(entries[position]) > end]


def _joined(
    groups: list[tuple[tuple[str, str], Group]], similar: float, entries: list[Any]
) -> Iterable[Group]:
    """Each group joins the closest one that stays and says the same.

    A like B and B like C does not make A like C, so a group that has joined attracts no other.
    """
    from rapidfuzz import fuzz, process

    from memcli._text.likeness import Wording, interchangeable

    @cache
    def wording(position: int) -> Wording:
        return Wording(text_of(entries[position]))

    def twin_of(group: Group, others: Iterable[Group]) -> Group | None:
        if any(is_pinned(entries[position]) for position in group):
            return None  # a person chose this very wording
        own = wording(group[0])
        return next((other for other in others if interchangeable(own, wording(other[0]))), None)

    numbers_in = re.compile(r"\d+").findall
    words_in = re.compile(f"{WORD_CHARACTER}+|[{UNSPACED}]").findall
    cutoff = similar * 100 - 1e-6
    staying: dict[tuple[str, str], Group] = {}
    blocks: dict[int, list[str]] = {}
    compare_all = len(groups) <= COMPARE_ALL_UP_TO
    for (text, scope), group in groups:
        kind = (scope, *numbers_in(text))
        marks = [None] if compare_all else [text[:12], text[-12:], *pairwise(words_in(text))]
        keys = [hash((kind, mark)) for mark in marks]
        candidates = [other for key in keys for other in blocks.get(key, ())]
        if process.extractOne(text, candidates, scorer=fuzz.ratio, score_cutoff=cutoff):
            unique = list(dict.fromkeys(candidates))
            close = process.extract(
                text, unique, scorer=fuzz.ratio, score_cutoff=cutoff, limit=_MOST_CANDIDATES
            )
            if twin := twin_of(group, (staying[other, scope] for other, _, _ in close)):
                twin += group
                continue
        staying[text, scope] = group
        for key in keys:
            block = blocks.setdefault(key, [])
            if compare_all or len(block) < _PER_BLOCK:
                block.append(text)
    return staying.values()
