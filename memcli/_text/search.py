"""Ranking facts for a query: BM25 over stemmed words, and over characters and pairs in Chinese."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from memcli._text.folding import UNSPACED, WORD_CHARACTER, fold, normalized, stem, unaccented
from memcli._text.vocabulary import FILLERS, GRAMMAR

_K1, _B = 1.2, 0.75
# One character of a longer Chinese query says little on its own.
_LONE_CHARACTER = 0.3
_IN_SIDE_TEXT = 0.4
_COMMON = FILLERS | GRAMMAR


class _Term(NamedTuple):
    """A part of the query, and how to count it in a text."""

    needle: str  # every text with the term has this, which spares tokenising the others
    count: Callable[[str], int]
    weight: float = 1.0
    is_common: bool = False


def ranked(texts: list[str], side_texts: Mapping[int, str], query: str) -> list[int]:
    """The positions of the texts that share something with the query, best first.

    `side_texts` go with the texts at their positions, and count for less.
    """
    texts = list(map(_plain, texts))
    sides = {position: _plain(text) for position, text in side_texts.items()}
    usual_length = sum(map(len, texts)) / (len(texts) or 1) or 1
    scores: dict[int, float] = {}
    for needle, count, weight, _ in _terms(_plain(query)):
        hits = {i: _IN_SIDE_TEXT for i, side in sides.items() if needle in side and count(side)}
        hits |= {i: n for i, text in enumerate(texts) if needle in text and (n := count(text))}
        rarity = math.log(1 + (len(texts) - len(hits) + 0.5) / (len(hits) + 0.5))
        for position, times in hits.items():
            damping = _K1 * (1 - _B + _B * len(texts[position]) / usual_length)
            score = weight * rarity * times * (_K1 + 1) / (times + damping)
            scores[position] = scores.get(position, 0) + score
    return sorted(scores, key=lambda position: (-scores[position], position))


def matching_summaries(summaries: Mapping[str, str], query: str) -> list[str]:
    """The names of the summaries that have a word of the query, other than one like "the"."""
    terms = [term for term in _terms(_plain(query)) if term.weight == 1]
    telling = [term for term in terms if not term.is_common] or terms
    plain = {name: _plain(text) for name, text in summaries.items() if text}
    return [name for name, text in plain.items() if any(term.count(text) for term in telling)]


def _plain(text: str) -> str:
    """Folded, and without accents or full-width forms."""
    if text.isascii():
        return text.lower()
    return fold(unaccented(normalized("NFKC", text)))


def _terms(query: str) -> Iterator[_Term]:
    words = re.findall(f"{WORD_CHARACTER}+", query)
    runs = re.findall(f"[{UNSPACED}]+", query)
    for root, word in {stem(word): word for word in words}.items():
        yield _word(root)._replace(is_common=word in _COMMON)
    weights = {char: _LONE_CHARACTER for run in runs for char in run}
    weights |= {run[i : i + 2]: 1.0 for run in runs for i in range(len(run) - 1 or 1)}
    for gram, weight in weights.items():
        yield _literal(gram, weight)
    if (whole := query.strip()) not in (*words, *runs):  # a phrase, "C++" or an emoji
        yield _literal(whole, 1.0)


def _word(root: str) -> _Term:
    # Stemming may have changed the last letters: "dying" becomes "die", and "skies" "sky".
    start = root[: 1 if len(root) <= 3 else len(root) - 1]
    find = re.compile(f"(?<!{WORD_CHARACTER}){re.escape(start)}{WORD_CHARACTER}*").findall
    return _Term(start, lambda text: sum(stem(word) == root for word in find(text)))


def _literal(needle: str, weight: float) -> _Term:
    return _Term(needle, lambda text: text.count(needle), weight, needle in _COMMON)
