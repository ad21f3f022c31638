"""Finding facts that say the same, and dropping all but the most confident."""

import re
from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise
from typing import Any

from memcli._model.changes.change import Change, State
from memcli._model.values.document import confidence_of, duplicate_key, entries_of, folded_texts_of
from memcli._model.values.text import UNSPACED, WORD_CHARACTER

# Up to this many texts, each is compared with every other. That grows with the square, so in a
# larger memory only texts that share a pair of words, a start or an end are compared.
COMPARE_ALL_UP_TO = 2000
_PER_BLOCK = 8

Group = list[int]  # places in `facts`; the first one stays


def dedupe(state: State, similar: float | None) -> Change:
    entries = entries_of(state.document)
    groups = duplicate_groups(entries, similar)
    dropped = {place for group in groups for place in group[1:]}
    kept = [entry for place, entry in enumerate(entries) if place not in dropped]
    shown = [{"kept": entries[g[0]], "deleted": [entries[p] for p in g[1:]]} for g in groups]
    return Change("dedupe", {**state.document, "facts": kept}, details={"groups": shown})


def duplicate_groups(entries: list[Any], similar: float | None = None) -> list[Group]:
    if similar is None and len(set(folded_texts_of(entries))) == len(entries):
        return []
    by_text: dict[tuple[str, str], Group] = {}
    for place, entry in enumerate(entries):
        if type(entry) is dict and (key := duplicate_key(entry))[0]:
            by_text.setdefault(key, []).append(place)

    def rank(place: int) -> tuple[float, int]:
        return -confidence_of(entries[place]), place

    groups: Iterable[Group] = by_text.values()
    if similar is not None:
        best_first = sorted(by_text.items(), key=lambda item: min(map(rank, item[1])))
        groups = _joined(best_first, similar)
    return sorted(sorted(group, key=rank) for group in groups if len(group) > 1)


def _joined(groups: list[tuple[tuple[str, str], Group]], similar: float) -> Iterable[Group]:
    """Each group joins the closest one that stays. Likeness is never passed along a chain."""
    from rapidfuzz import fuzz, process

    staying: dict[tuple[str, str], Group] = {}
    blocks: dict[int, list[str]] = {}
    compare_all = len(groups) <= COMPARE_ALL_UP_TO
    for (text, scope), group in groups:
        # "Meets at 3" and "Meets at 4" are alike only in spelling.
        kind = (scope, *re.findall(r"\d+", text))
        keys = [hash((kind, mark)) for mark in ([None] if compare_all else _marks(text))]
        candidates = [other for key in keys for other in blocks.get(key, ())]
        cutoff = similar * 100 - 1e-6
        if found := process.extractOne(text, candidates, scorer=fuzz.ratio, score_cutoff=cutoff):
            staying[found[0], scope] += group
            continue
        staying[text, scope] = group
        for key in keys:
            block = blocks.setdefault(key, [])
            if compare_all or len(block) < _PER_BLOCK:
                block.append(text)
    return staying.values()


def _marks(text: str) -> Iterator[Hashable]:
    yield from (text[:12], text[-12:])
    yield from pairwise(re.findall(f"{WORD_CHARACTER}+|[{UNSPACED}]", text))
