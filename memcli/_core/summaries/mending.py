"""Taking removed facts out of the summaries, or correcting them there."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import cache, partial
from typing import NamedTuple

from memcli._core.document import Document, facts_of
from memcli._core.facts import RawFact, id_of, text_of
from memcli._core.summaries import grammar
from memcli._core.summaries.corpus import LiveFacts, Weights
from memcli._core.summaries.correcting import Correction, corrected
from memcli._core.summaries.cutting import with_sentences, without_spans
from memcli._core.summaries.finding import Search
from memcli._core.summaries.left import Left, left_among
from memcli._core.summaries.pronouns import bound_together, followed_by_it, naming_a_later_subject
from memcli._core.summaries.reading import Branch, Reading
from memcli._core.summaries.removals import Removed
from memcli._core.summaries.sections import bare_sentences, summaries_of, with_summaries
from memcli._core.summaries.subjects import is_introduced_as_another, is_the_user
from memcli._core.summaries.terms import Terms
from memcli._text.folding import Span

# Each cut changes how rare the words are, so it looks again until nothing more is found.
_MOST_ROUNDS = 20


class Manner(Enum):
    """How much a mend may take."""

    CERTAIN = auto()  # a clause stays if it has any word of its own: nobody will see the cut
    CAREFUL = auto()  # a clause stays if a live fact still says it, or if it says much else
    ERASING = auto()  # it goes even if a live fact says it
    ARRIVING = auto()  # it goes even if it says much else: the memory does not have it yet


class Mended(NamedTuple):
    """A document with its summaries mended."""

    document: Document
    cuts: dict[str, list[Span]]  # by the sentence as it was, where the parts are that have gone
    causes: list[tuple[str, Removed]]  # each section that has changed, with each text that it said
    find_left: Callable[[Sequence[Removed]], list[Left]]  # the closest first
    twins_of: Callable[[Removed], list[RawFact]]  # the live facts that say the same
    find_left_despite_twins: Callable[[Sequence[Removed]], list[Left]]


def mend(
    document: Document,
    removed: Sequence[Removed],
    time: str | None,
    may_change: Callable[[str], bool] = lambda sentence: True,
    manner: Manner = Manner.CAREFUL,
    terms_of: Callable[[str], Terms] | None = None,
) -> Mended:
    """Cut or correct each clause that says a `removed` text, which the `document` no longer has.

    `may_change` is asked of each sentence, without the space around it. Several mends for the
    same texts can share a cached `terms_of`.
    """
    mender = _Mender(document, removed, manner, terms_of or cache(Terms))
    for _ in range(_MOST_ROUNDS):
        if not mender.mend_once(may_change):
            break
    mended = with_summaries(document, mender.summaries, time)
    return Mended(
        document=mended,
        cuts=mender.cuts,
        causes=list(mender.causes.values()),
        find_left=mender.left,
        twins_of=mender.twins_of,
        find_left_despite_twins=partial(mender.left, despite_twins=True),
    )


class _Summary:
    """Its sentences, and those of them that the next one refers to."""

    def __init__(self, text: str) -> None:
        self.sentences = bare_sentences(text)
        self.bound = set(bound_together(self.sentences))
        self.followed_by_it = set(followed_by_it(self.sentences))


class _Mender:
    """The summaries, while they are mended."""

    def __init__(
        self,
        document: Document,
        removed: Sequence[Removed],
        manner: Manner,
        terms_of: Callable[[str], Terms],
    ) -> None:
        self.summaries: dict[str, str] = summaries_of(document)
        self.cuts: dict[str, list[Span]] = {}
        self.causes: dict[tuple[str, int], tuple[str, Removed]] = {}
        self._removed, self._manner = removed, manner
        self._live, self._read = LiveFacts(facts_of(document)), cache(Reading)
        self._terms_of, self._is_another_person = terms_of, cache(self._may_be_another)
        self._split = cache(_Summary)  # most summaries are the same in the next round
        self._take_stock()

    def mend_once(self, may_change: Callable[[str], bool]) -> bool:
        """Returns whether anything has changed."""
        doomed: dict[Reading, list[Branch]] = {}
        rest: dict[str, str] = {}
        for removed, search, readings in self._searches(self._removed, to_cut=True):
            correction = Correction(search.fact, removed.correction)
            for reading in (it for it in readings if may_change(it.text)):
                parts, text = self._to_cut(search, reading), reading.text
                if removed.correction:
                    parts, text = corrected(reading, parts, search, correction)
                if text != reading.text:  # whatever else is to go from it waits for the next round
                    rest.setdefault(reading.text, text)
                elif parts:
                    doomed.setdefault(reading, []).extend(parts)
                if parts or text != reading.text:
                    for section in self._sections[reading]:
                        self.causes[section, id(removed)] = section, removed
        for reading, parts in doomed.items():
            if reading.text not in rest:
                self.cuts[reading.text] = spans = sorted({part.span for part in parts})
                rest[reading.text] = without_spans(reading.text, spans)
        if rest:
            for name, summary in self.summaries.items():
                if not rest.keys().isdisjoint(self._split(summary).sentences):
                    self.summaries[name] = with_sentences(summary, lambda it: rest.get(it, it))
            self._take_stock()
        return bool(rest)

    def left(self, of: Sequence[Removed], despite_twins: bool = False) -> list[Left]:
        found: dict[tuple[str, str], Left] = {}
        for removed, search, readings in self._searches(of, despite_twins=despite_twins):
            for reading, close in left_among(readings, removed, search):
                needs_a_person = not removed.correction and self._is_referred_to(reading)
                left = close._replace(is_ambiguous=close.is_ambiguous or needs_a_person)
                for section in self._sections[reading]:
                    known = found.get((section, reading.text))
                    if known is None or known.score < left.score:
                        found[section, reading.text] = left._replace(section=section)
        return sorted(found.values(), key=lambda it: (not it.is_sure, -it.score))

    def twins_of(self, removed: Removed) -> list[RawFact]:
        if not self._live.facts:
            return []
        search = self._search(removed)
        twins = [self._live.facts[position] for position in search.twins]
        if not (twins and removed.correction):
            return twins
        correction = Correction(search.fact, removed.correction)
        return [twin for twin in twins if not correction.is_made_in(Terms(text_of(twin)))]

    def _to_cut(self, search: Search, reading: Reading) -> list[Branch]:
        parts = search.to_cut(reading)
        if self._manner is Manner.CERTAIN:
            parts = [part for part in parts if _takes_only(search.fact, reading, part)]
        if self._manner is Manner.ARRIVING:
            return parts or list(filter(None, [search.saying_more(reading)]))
        if reading.text in self._followed_by_it:
            parts = [part for part in parts if not part.may_be_it]
        if reading.text not in self._bound:
            return parts
        is_the_first = _has_a_being(reading.terms)
        return [part for part in parts if is_the_first and not _has_a_being(part.in_setting)]

    def _is_referred_to(self, reading: Reading) -> bool:
        if reading.text in self._bound or reading.text in self._followed_by_it:
            return True
        summaries = (self._split(self.summaries[name]) for name in self._sections[reading])
        return any(reading.text in naming_a_later_subject(it.sentences) for it in summaries)

    def _take_stock(self) -> None:
        self._sections: dict[Reading, dict[str, None]] = {}
        self._bound: set[str] = set()
        self._followed_by_it: set[str] = set()
        for section, text in self.summaries.items():
            summary = self._split(text)
            self._bound.update(summary.bound)
            self._followed_by_it.update(summary.followed_by_it)
            for sentence in summary.sentences:
                self._sections.setdefault(self._read(sentence), {})[section] = None
        with_key = defaultdict(list)
        for reading in self._sections:
            for key in reading.terms.keys:
                with_key[key].append(reading)
        self._with_key: Mapping[str, list[Reading]] = with_key
        self._weights = Weights(self._live, len(self._sections), with_key)

    def _search(self, removed: Removed, despite_twins: bool = False) -> Search:
        terms, fact_id = self._terms_of(text_of(removed.fact)), id_of(removed.fact)
        despite_twins |= self._manner is Manner.ERASING
        weights, live = self._weights, self._live
        return Search(terms, fact_id, weights, live, despite_twins, self._is_another_person)

    def _may_be_another(self, name: str, is_a_subject: bool) -> bool:
        """Whether this may be somebody other than the user. If so, its clause stays."""
        keys = Terms(name).keys
        texts = [reading.text for key in keys for reading in self._with_key.get(key, ())]
        texts += (text_of(self._live.facts[n]) for key in keys for n in self._live.with_key(key))
        known = "\n".join(texts)
        if is_introduced_as_another(name, known):
            return True
        if not is_a_subject or self._manner is Manner.ARRIVING:
            return False
        return not is_the_user(name, known, self.summaries.values())

    def _searches(
        self, of: Sequence[Removed], to_cut: bool = False, despite_twins: bool = False
    ) -> Iterator[tuple[Removed, Search, list[Reading]]]:
        """Each removed text, with the sentences that may say it."""
        if self._sections:
            for removed in of:
                search = self._search(removed, despite_twins)
                if not search.fact.keys.isdisjoint(self._with_key):
                    yield removed, search, search.candidates(self._with_key, to_cut)


def _has_a_being(text: Terms) -> bool:
    return not grammar.BEINGS.isdisjoint(map(str.lower, text.tokens))


def _takes_only(fact: Terms, reading: Reading, part: Branch) -> bool:
    """Whether the sentence loses no telling word without this part, but for the fact's."""
    rest = Terms(without_spans(reading.text, [part.span]))
    lost = reading.terms.lacking_in(rest.keys)
    return all(term.is_light or term.is_among(fact.keys) for term in lost)
