"""A memory's live facts and sentences, for telling how rare a word is and who else has it."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence, Sized
from functools import cache, cached_property
from itertools import accumulate, islice, pairwise

from memcli._core.facts import RawFact, text_of
from memcli._core.summaries.terms import Term, Terms
from memcli._text.folding import unaccented

# These keep a large memory quick. So many facts tell how rare a word is, and so many of those
# that have a word are compared.
_SAMPLE, _MOST_WITH_A_WORD = 1000, 100
_RAREST = 4
_SCANS_FOR_AN_INDEX = 150  # about so many take as long as building one
_UNSEEN = 10  # texts, since a small memory says little about which words are rare
_ALL_BUT_WORDS_TO_SPACES = re.sub(rb"[^0-9A-Za-z]", b" ", bytes(range(256)))


class LiveFacts:
    """It scans their texts for a word, and takes apart only those that have it."""

    def __init__(self, facts: Sequence[RawFact]) -> None:
        self.facts = facts
        self.terms_at = cache(lambda position: Terms(text_of(facts[position])))
        self.with_key = cache(self._with_key)

    @cached_property
    def sample(self) -> "LiveFacts":
        return self if len(self.facts) <= _SAMPLE else LiveFacts(self.facts[-_SAMPLE:])

    def like(self, terms: Collection[Term]) -> list[int]:
        """The positions of the facts that have one of the rarest of these terms."""
        keys = [key for term in terms if not term.is_light for key in term.keys]
        keys.sort(key=lambda key: len(self.sample.with_key(key)))
        rarest = islice(filter(None, map(self.with_key, keys)), _RAREST)
        return sorted({position for positions in rarest for position in positions})

    def with_any_of(self, terms: Collection[Term]) -> list[int]:
        return sorted({n for term in terms for key in term.keys for n in self.with_key(key)})

    @cached_property
    def _joined(self) -> tuple[bytes, list[int]]:
        """All the texts as one, each after a space, and where each ends."""
        texts = [
            f" {unaccented(text_of(it)).lower()}".encode(errors="replace") for it in self.facts
        ]
        return b"".join(texts), list(accumulate(map(len, texts)))

    @cached_property
    def _spaced(self) -> bytes:
        """The same, with a space before each word of ASCII letters."""
        return self._joined[0].translate(_ALL_BUT_WORDS_TO_SPACES)

    @cached_property
    def _index(self) -> tuple[list[bytes], dict[bytes, list[int]]]:
        """The words of ASCII letters in order, and the positions of the facts that have each."""
        positions: dict[bytes, list[int]] = {}
        for position, (start, end) in enumerate(pairwise([0, *self._joined[1]])):
            for word in self._spaced[start:end].split():
                positions.setdefault(word, []).append(position)
        return sorted(positions), positions

    def _with_key(self, key: str) -> list[int]:
        sought = key.encode(errors="replace")
        if not (key.isascii() and key.isalnum()):
            return self._scan(self._joined[0], sought)
        if self.with_key.cache_info().currsize < _SCANS_FOR_AN_INDEX:
            return self._scan(self._spaced, b" " + sought)
        words, positions = self._index
        alike = words[bisect_left(words, sought) : bisect_left(words, sought + b"\xff")]
        return sorted({n for word in alike for n in positions[word]})[:_MOST_WITH_A_WORD]

    def _scan(self, text: bytes, sought: bytes) -> list[int]:
        ends, found, start = self._joined[1], list[int](), 0
        while len(found) < _MOST_WITH_A_WORD and (start := text.find(sought, start)) >= 0:
            found.append(bisect_right(ends, start))
            start = ends[found[-1]]
        return found


class Weights:
    """A term weighs more the fewer of the memory's facts and sentences have it."""

    def __init__(self, live: LiveFacts, sentences: int, with_key: Mapping[str, Sized]) -> None:
        """`with_key` has, of that many `sentences`, those that have each key."""
        self._live, self._sentences_with = live.sample, with_key
        self._total = len(self._live.facts) + sentences + _UNSEEN
        self._of_term = cache(self._weigh)

    def of(self, terms: Iterable[Term]) -> float:
        return sum(map(self._of_term, terms))

    def share(self, text: Terms, keys: Collection[str]) -> float:
        """How much of the text is said by one that has these keys, up to 1."""
        return self.of(text.found_in(keys)) / (self.of(text.distinct) or 1)

    def heaviest(self, text: Terms, more_than: float) -> list[Term]:
        """As few of its terms as make up more than this share of it, and the next one."""
        rest = sorted(text.distinct, key=self._of_term)
        needed, taken = more_than * self.of(rest), list[Term]()
        while rest and self.of(taken) <= needed:
            taken.append(rest.pop())
        return taken + rest[-1:]  # a scan for one of the others would miss its synonyms

    def _weigh(self, term: Term) -> float:
        uses = max(map(self._uses_of, term.keys))
        return term.size * math.log(1 + self._total / (uses + 1))

    def _uses_of(self, key: str) -> int:
        return len(self._live.with_key(key)) + len(self._sentences_with.get(key, ()))
