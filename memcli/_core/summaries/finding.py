"""Which parts of a sentence say what a fact says.

A part does if the fact has most of its words, it has enough of the fact's, and no live fact
accounts for it better. The thresholds were chosen on public files: see docs/summaries.md.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property
from operator import ge
from typing import NamedTuple

from memcli._core.facts import id_of
from memcli._core.summaries import differences, forms
from memcli._core.summaries.corpus import LiveFacts, Weights
from memcli._core.summaries.overlap import ALL, FEW, HALF, MOST, Overlap
from memcli._core.summaries.parts import Role
from memcli._core.summaries.reading import Branch, Reading
from memcli._core.summaries.subjects import (
    describes_another_thing,
    is_a_subject,
    is_only_an_object,
    person_in,
)
from memcli._core.summaries.terms import Terms, size_of, telling_size_of


class _Shared(NamedTuple):
    """What a part and a fact share: how many words, and how much of each one's weight."""

    words: float
    of_part: float
    of_fact: float


# Any one of these will do. The more words they share, the more of their own they may have.
_TO_CUT = (
    _Shared(0.6, of_part=0.9, of_fact=0.6),
    _Shared(1.0, of_part=0.45, of_fact=0.95),
    _Shared(1.3, of_part=0.33, of_fact=0.95),
    _Shared(1.7, of_part=0.6, of_fact=0.35),
    _Shared(3.0, of_part=0.5, of_fact=0.3),
    _Shared(3.5, of_part=0.6, of_fact=0.2),
    _Shared(4.5, of_part=0.45, of_fact=0.4),
)
_LEAST = _Shared(*map(min, zip(*_TO_CUT, strict=True)))
_THE_SAME = 0.8
_TO_QUOTE, _TO_QUOTE_FOR_ONE_WORD = 0.18, 0.45
_LEAST_TO_QUOTE = 0.06  # of the fact
_LEAST_TOGETHER = 0.3  # of the fact, since single words of a list are often there by chance
_MARGIN = 0.05  # by which one fact has to account for a part better than another


class Search:
    """Looks for one removed fact in sentences.

    A *twin*, a live fact that says the same, keeps its parts in, unless `despite_twins`.
    """

    def __init__(
        self,
        fact: Terms,
        fact_id: str,
        weights: Weights,
        live: LiveFacts,
        despite_twins: bool,
        is_another_person: Callable[[str, bool], bool],
    ) -> None:
        self._is_another_person = is_another_person
        self.fact, self._id, self._overlap = fact, fact_id, Overlap(fact, weights)
        self._weights, self._live, self._despite_twins = weights, live, despite_twins
        self._share_with = cache(self._overlap.of_fact)  # many facts have the same few of its words

    @cached_property
    def twins(self) -> list[int]:
        """Their positions among the live facts."""
        # A twin cannot lack all of the fact's heaviest words, so only those are looked up.
        heaviest = self._weights.heaviest(self.fact, more_than=1 - _THE_SAME)
        others = self._without_itself(self._live.with_any_of(heaviest))
        return [n for n in others if self._is_twin(self._live.terms_at(n))]

    def candidates(self, with_key: Mapping[str, Sequence[Reading]], to_cut: bool) -> list[Reading]:
        """The sentences that have enough of the fact to be cut, or else to be quoted."""
        shares: dict[Reading, float] = {}
        for term in self.fact.distinct:
            weight = self._weights.of([term])
            for reading in dict.fromkeys(it for key in term.keys for it in with_key.get(key, ())):
                shares[reading] = shares.get(reading, 0) + weight
        least = _LEAST.of_fact if to_cut else _LEAST_TO_QUOTE
        needed = least * self._weights.of(self.fact.distinct)
        return [reading for reading, share in shares.items() if share >= needed]

    def to_cut(self, reading: Reading) -> list[Branch]:
        """The parts that say it, and little else."""
        if self._overlap.of_fact(reading.terms.keys) < _LEAST.of_fact:
            return []
        return [it for it in self._saying_it(reading.top) if not self._follows_a_look_alike(it)]

    def saying_more(self, reading: Reading) -> Branch | None:
        """A part that says it among much else."""
        if self._overlap.of_fact(reading.terms.keys) < MOST or not (best := self.closest(reading)):
            return None
        keys = best.keys_in_setting
        is_telling = size_of(self.fact.found_in(keys)) > 1 or len(self.fact.all) == 1
        has_most = is_telling and self._overlap.of_fact(keys) >= MOST
        return best if has_most and self._is_the_same(best) else None

    def to_quote(self, reading: Reading) -> tuple[Branch, float] | None:
        """The part that may say it, and a score up to 1."""
        shared = self.fact.found_in(reading.terms.keys)
        is_telling = size_of(shared) >= 1.3 or any(term.is_distinctive for term in shared)
        if len(self.fact.all) <= differences.SHORT:  # it is mostly about its first or last word
            ends = *self.fact.all[:1], *self.fact.all[-1:]
            is_telling |= any(not it.is_light and it in shared for it in ends)
        needed = _TO_QUOTE if is_telling else _TO_QUOTE_FOR_ONE_WORD
        in_sentence = self._overlap.of_fact(reading.terms.keys)
        if size_of(shared) < 1 or in_sentence < max(needed**2, _LEAST_TO_QUOTE):
            return None
        if not (best := self.closest(reading)):
            return None
        score = math.sqrt(in_sentence * max(in_sentence, self._overlap.of_part(self.fact, best)))
        if score < needed or self._is_plainly_contrary(best) or self._is_kept_by_a_twin(best):
            return None
        return best, score

    def may_be_another_matter(self, branch: Branch) -> bool:
        """Whether it seems to be of another time or deed, or about another person or thing."""
        signs = differences.are_of_other_times, differences.is_another_deed
        if any(sign(self.fact, branch.in_setting) for sign in signs):
            return True
        return self._is_about_something_else(branch)

    def has_more_to_lose(self, branch: Branch) -> bool:
        """Whether it also says a live fact, or has other items or statements."""
        if any(it.keys.isdisjoint(self.fact.keys) for it in branch.members()):
            return True
        return self._overlap.has_another_statement(branch) or self._says_a_live_fact(branch)

    def has_words_of_its_own(self, branch: Branch) -> bool:
        return self._overlap.says_more(branch) or self._overlap.of_part(self.fact, branch) < MOST

    def closest(self, reading: Reading) -> Branch | None:
        """The smallest of the parts that have the most of the fact."""
        sharing = [it for it in reading.top.walk() if not it.keys.isdisjoint(self.fact.keys)]
        sharing = [it for it in sharing if it.part.role is not Role.ENDING]
        if not sharing:  # a Chinese word may lie across a lead and its first item
            leads = [it for it in reading.top.walk() if it.terms.keys & self.fact.keys]
            return min(leads, key=lambda it: len(it.text), default=None)
        parts = [it for it in sharing if it.is_one_statement] or sharing[1:]

        def closeness(branch: Branch) -> tuple[float, int]:
            return self._overlap.of_fact(branch.keys_in_setting), -len(branch.text)

        return max(parts, key=closeness, default=None)

    def _saying_it(self, branch: Branch) -> Iterator[Branch]:
        members = branch.members()
        # Of a list that says it, an item that says something else stays.
        if branch.parent and self._says_it(branch) and not any(map(self._says_more, members)):
            yield branch
            for orphan in branch.orphans():
                yield from self._saying_it(orphan)
            return
        together = self._saying_it_together(members)
        found: list[Branch] = []
        for child in branch.children:
            found += [child] if child in together else self._saying_it(child)
        takes_the_lead = all(it.part.is_item and it in found for it in members)
        if members and takes_the_lead and self._overlap.says_more(branch):
            return
        # Half of "an engineer at Acme" would leave the other half of the fact, as a fragment.
        halves = (it for it in members if it.part.joint == " " and it not in found)
        if not any(term.is_a_name for it in halves for term in it.own.found_in(self.fact.keys)):
            yield from found

    def _says_it(self, branch: Branch) -> bool:
        if (of_part := self._overlap.of_part(self.fact, branch)) < _LEAST.of_part:
            return False
        if not self._overlap.can_go(branch) or self._overlap.only_names_the_topic(branch):
            return False
        if of_part < ALL and self._overlap.is_outdone_by_a_sibling(branch):
            return False
        keys = branch.keys if branch.is_a_whole_aside else branch.in_setting.keys
        if not (self._is_enough(keys, of_part) and self._is_the_same(branch)):
            return False
        shares_few = size_of(self.fact.found_in(keys)) < FEW
        if shares_few and differences.adds_a_statement(self.fact, branch.terms):
            return False
        if not self._despite_twins and self._says_a_live_fact(branch):
            return False
        return not self._is_anothers(branch, of_part, self._overlap.of_fact(keys))

    def _says_a_live_fact(self, branch: Branch) -> bool:
        """Whether its own words, beyond this fact's, are most of what another fact says."""
        own = branch.terms.lacking_in(self.fact.keys)
        others = map(self._live.terms_at, self._without_itself(self._live.like(own)))
        own_keys = {key for term in own if not term.is_light for key in term.keys}
        return any(
            self._weights.share(other, branch.keys) >= MOST and not other.keys.isdisjoint(own_keys)
            for other in others
        )

    def _says_more(self, member: Branch) -> bool:
        of_part = self._overlap.of_part(self.fact, member)
        if of_part < _LEAST.of_part:
            return bool(member.keys)
        if members := member.members():
            return any(map(self._says_more, members))
        is_in_doubt = of_part < (ALL if len(self.fact.all) <= 2 * differences.SHORT else HALF)
        return (is_in_doubt or self._is_contrary(member)) and not self._says_it(member)

    def _saying_it_together(self, members: list[Branch]) -> set[Branch]:
        """A fact that lists things may be spread over the items of a list."""
        stated = {it for it in members if self._overlap.of_part(self.fact, it) >= MOST}
        stated -= {it for it in stated if self._says_more(it) or self._is_contrary(it)}
        stated -= {it for it in stated if differences.is_a_look_alike(self.fact, it.in_setting)}
        stated = set(filter(self._overlap.can_go, stated))
        keys = {key for member in stated for key in member.in_setting.keys}
        if len(stated) < 2 or any(map(self._is_kept_by_a_twin, stated)):
            return set()
        if lead := members[0].parent:
            is_of_another = self._is_about_something_else(lead)
            if is_of_another or differences.differ_as_a_list(self.fact, lead.in_setting):
                return set()
        is_enough = self._overlap.of_fact(keys) >= _LEAST_TOGETHER and self._is_enough(keys, MOST)
        return stated if is_enough else set()

    def _is_enough(self, keys: Collection[str], of_part: float) -> bool:
        terms = self.fact.found_in(keys)
        shared = _Shared(size_of(terms), of_part, self._overlap.of_fact(keys))
        if shared.of_fact < ALL and all(it.may_be_of_a_date for it in terms):
            return False  # they only have the same dates
        if not any(term.keys[0] in keys for term in terms):
            return False  # "Runs" is not "manages a shop"
        return any(all(map(ge, shared, enough)) for enough in _TO_CUT)

    def _is_the_same(self, branch: Branch) -> bool:
        if differences.differ(self.fact, branch.in_setting):
            return False
        return not (self._is_about_something_else(branch) or self._is_kept_by_a_twin(branch))

    def _follows_a_look_alike(self, branch: Branch) -> bool:
        """Then it is a detail of that: "takes another drug, prescribed by Dr. Patel"."""
        before = branch.preceding
        if before is None or self._overlap.of_part(self.fact, before) < HALF:
            return False
        is_a_detail = self._overlap.of_fact(branch.keys) < MOST
        return is_a_detail and differences.is_a_look_alike(self.fact, before.in_setting)

    def _is_contrary(self, branch: Branch) -> bool:
        return differences.are_contrary(self.fact, branch.in_setting)

    def _is_plainly_contrary(self, branch: Branch) -> bool:
        """With more words, the denial or the other person may be about something else."""
        if size_of(self.fact.distinct) > differences.SHORT:
            return False
        setting = branch.in_setting
        own = telling_size_of(setting.lacking_in(self.fact.keys))
        is_plain = own < (1.5 if person_in(setting.text) else 0.5)
        return is_plain and {"and", "both"}.isdisjoint(setting.tokens) and self._is_contrary(branch)

    def _is_about_something_else(self, branch: Branch) -> bool:
        """As in "has a friend who lives in Lisbon", and "her son, Tom, lives in Lisbon"."""
        antecedent = branch.antecedent
        if antecedent and antecedent.keys and antecedent.keys.isdisjoint(self.fact.keys):
            return True
        if self._measures_something_else(branch):
            return True
        signs = describes_another_thing, is_only_an_object
        if any(sign(branch.in_setting, self.fact) for sign in signs):
            return True
        setting = branch.in_setting
        if setting.tokens and forms.is_known_verb(setting.tokens[0].lower()):
            setting = branch.whole_sentence  # which has the subject that it lacks
            if differences.is_short_and_of_another(self.fact, setting):
                return True
        first = setting.first_token
        if not (first.istitle() and Terms(first).lacking_in(self.fact.keys)):
            return False
        return self._is_another_person(first, is_a_subject(first, branch.whole_sentence.text))

    def _measures_something_else(self, branch: Branch) -> bool:
        """The brackets of "lisinopril (20 mg daily)" do not give the dose of another drug."""
        explained = branch.explained
        if explained is None or not explained.keys.isdisjoint(self.fact.keys):
            return False
        has_a_number = any(term.is_a_number for term in branch.terms.all)
        return has_a_number and self._overlap.of_fact(branch.keys) < MOST

    def _is_anothers(self, branch: Branch, of_part: float, of_fact: float) -> bool:
        """Whether a live fact accounts for it better, or as well if this one's claim is weak."""
        if of_fact >= ALL:
            return False
        similar = self._live.like(branch.in_setting.found_in(self.fact.keys))
        others = map(self._live.terms_at, self._without_itself(similar))
        rivals = (it for it in others if not (self._despite_twins and self._is_twin(it)))
        best = max((self._overlap.of_part(rival, branch) for rival in rivals), default=0.0)
        is_weak = of_part < 0.6 or of_fact < HALF
        return best > of_part + (-_MARGIN if is_weak else _MARGIN)

    def _is_kept_by_a_twin(self, branch: Branch) -> bool:
        if self._despite_twins:
            return False
        needed = _THE_SAME * self._overlap.of_part(self.fact, branch)
        return any(
            self._overlap.of_part(self._live.terms_at(n), branch) >= needed for n in self.twins
        )

    def _is_twin(self, other: Terms) -> bool:
        if self._share_with(self.fact.keys & other.keys) < _THE_SAME:
            return False
        if size_of(self.fact.distinct) < 2 and self._weights.share(other, self.fact.keys) < HALF:
            return False  # it only has the word
        return not differences.differ(self.fact, other)

    def _without_itself(self, positions: list[int]) -> list[int]:
        """A corrected fact is still live, and no rival to its own old wording."""
        return [n for n in positions if not self._id or id_of(self._live.facts[n]) != self._id]
