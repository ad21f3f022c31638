"""How much a fact and a part of a sentence share, and whether a cut would take more than that."""

import re
from collections.abc import Collection
from functools import cached_property

from memcli._core.summaries import differences, forms, grammar
from memcli._core.summaries.corpus import Weights
from memcli._core.summaries.lists import is_last_of_bare_items
from memcli._core.summaries.needing import is_needed
from memcli._core.summaries.parts import Role
from memcli._core.summaries.reading import Branch
from memcli._core.summaries.subjects import thing_spoken_of
from memcli._core.summaries.terms import Terms, size_of, telling_size_of

HALF, MOST, ALL = 0.5, 0.7, 0.95  # of a text's weight
FEW = 4.5  # shared words, which do not outweigh a statement of the part's own
_MOST_OWN_WORDS, _LONG_LEAD = 4, 3  # in words
_A_STATEMENT = 3  # words of its own, in one part


class Overlap:
    """One fact, to compare parts with."""

    def __init__(self, fact: Terms, weights: Weights) -> None:
        self.fact, self._weights = fact, weights

    @cached_property
    def _subject(self) -> frozenset[str]:
        return thing_spoken_of(self.fact)

    def of_fact(self, keys: Collection[str]) -> float:
        """How much of the fact is said by a text that has these keys."""
        return self._weights.share(self.fact, keys)

    def of_part(self, text: Terms, branch: Branch) -> float:
        """How much of the part is said by this text."""
        weigh, said, total = self._weights.of, 0.0, 0.0
        for terms, factor in branch.weighted_texts:
            said += factor * weigh(terms.found_in(text.keys))
            total += factor * weigh(terms.distinct)
        return said / total if total else 0.0

    def can_go(self, branch: Branch) -> bool:
        if self._is_said_by_its_tail(branch):
            return False
        return not (self.says_more(branch) or self._spoils_the_rest(branch))

    def says_more(self, branch: Branch) -> bool:
        return self._takes_more(branch) or self._has_a_statement_below(branch)

    def has_another_statement(self, branch: Branch) -> bool:
        """Whether a cut would take more than the fact and what hangs on it."""
        heads = (it.own for it in branch.equivalents() if not it.part.is_lead)
        is_short = size_of(self.fact.distinct) <= 2 * differences.SHORT
        if is_short and differences.joins_more(self.fact, next(heads, branch.terms)):
            return True
        return self._is_said_by_its_tail(branch) or self._only_has_its_subject(branch)

    def _is_said_by_its_tail(self, branch: Branch) -> bool:
        """Then its own words are about something else, and only the tail has to go."""
        if branch.part.is_lead:
            only_one = branch.members() if len(branch.members()) == 1 else []
            return any(map(self._is_said_by_its_tail, only_one))
        if not branch.children:
            return False
        if any(self._describes_the_subject(tail) for tail in branch.children):
            return True
        of_head = self._weights.share(branch.own, self.fact.keys)
        if of_head < min(self.of_part(self.fact, branch), HALF):
            return True
        in_head = self.of_fact(branch.own.keys)
        is_short = size_of(self.fact.distinct) <= differences.SHORT
        has_its_own = is_short and telling_size_of(branch.own.lacking_in(self.fact.keys)) >= 1
        details = (it for it in branch.children if it.part.role in (Role.TAIL, Role.ASIDE))
        details = (it for it in details if it.part.joint.strip() or has_its_own)
        return of_head < ALL and any(self.of_fact(it.keys) > in_head for it in details)

    def _describes_the_subject(self, tail: Branch) -> bool:
        """As "who has asthma" does for "Her son has asthma"."""
        if tail.own_subject is None or self._subject.isdisjoint(tail.own_subject.keys):
            return False
        return not (self.fact.keys - self._subject).isdisjoint(tail.keys)

    def _has_a_statement_below(self, branch: Branch) -> bool:
        """Whether a part that would go with it says something else: "who needs insulin"."""
        openings = (it for lead in branch.equivalents() for it in lead.children if it.is_an_opening)
        for opening in openings:
            own_terms = opening.own.lacking_in(self.fact.keys)
            if telling_size_of([it for it in own_terms if not it.may_be_of_a_date]) >= _A_STATEMENT:
                return True
        for below in branch.dependents():
            own = telling_size_of(below.own.lacking_in(self.fact.keys))
            shared = telling_size_of(below.own.found_in(self.fact.keys))
            if own >= _A_STATEMENT + shared or (_stands_apart(below) and own and not shared):
                return True
            if below.own.tokens[:1] == ["which"] and not shared and _has_a_name(below):
                return True
            if below.gives_examples and self.only_names_the_topic(below):
                return True
        return False

    def only_names_the_topic(self, branch: Branch) -> bool:
        """Whether it is an item that the fact is about, while the sentence says another thing."""
        subject = self._subject
        if subject and self.fact.keys - subject and branch.keys & self.fact.keys <= subject:
            return True  # "with her sister" does not say that "Her sister studies law"
        if not (branch.gives_examples or (branch.part.is_item and not branch.has_a_verb)):
            return False
        if branch.explained is not None or not any(it.own.all for it in branch.ancestors()):
            return False
        words = (term for it in branch.ancestors() for term in it.own.all)
        above = {key for term in words if not term.may_be_of_a_date for key in term.keys}
        is_related = not above.isdisjoint(self.fact.keys)
        is_long = size_of(self.fact.distinct) > differences.SHORT
        needed = MOST if is_related and is_long else HALF
        return self.of_fact(branch.keys | above) < needed

    def is_outdone_by_a_sibling(self, branch: Branch) -> bool:
        """Whether another item, or the opening, says all of the fact, and it only shares that."""
        openings = (it for lead in branch.leads for it in lead.children if it.is_an_opening)
        if any(self.of_fact(it.keys) >= ALL for it in openings):
            return True
        if not (branch.parent and branch.part.is_item):
            return False
        shares = {it: self.of_fact(it.keys_in_setting) for it in branch.parent.members()}
        return shares[branch] < ALL <= max(shares.values())

    def _takes_more(self, branch: Branch) -> bool:
        """Whether it has more words of its own than a rewording has, or names and numbers."""
        terms = [term for text, _ in branch.weighted_texts for term in text.distinct]
        own = [term for term in terms if not (term.is_light or term.is_among(self.fact.keys))]
        values = size_of([term for term in own if term.is_value])
        shared = size_of(self.fact.found_in(branch.keys))
        beings = Terms(" ".join(it for it in branch.own.tokens if it in grammar.BEINGS))
        if beings.lacking_in(self.fact.keys):
            return True  # "a car that he has from his father"
        if any(
            it not in self.fact.text for it in re.findall(grammar.CHINESE_CITY, branch.own.text)
        ):
            return True  # no capital shows that it is a name
        if any(map(self._ends_in_an_addition, branch.equivalents())):
            return True
        if shared < 2 * FEW and any(map(self._only_has_its_subject, branch.equivalents())):
            return True
        before_of = Terms(branch.own.text.partition(" of ")[0] if " of " in branch.own.text else "")
        if size_of(before_of.all) >= 2 and before_of.keys.isdisjoint(self.fact.keys):
            return True  # "shares custody of" what the fact names
        opens_with_a_name = any(term.is_a_name and term in own for term in branch.own.all[:1])
        if opens_with_a_name and shared < FEW:
            return True  # the fact's words only follow it: "Rust who uses Docker"
        # One value may be a detail, if it has much of the fact: "lives in Seattle, Washington".
        may_have_a_value = shared >= FEW or self.of_fact(branch.keys_in_setting) >= MOST
        return size_of(own) > _MOST_OWN_WORDS or values > (1 if may_have_a_value else 0)

    def _only_has_its_subject(self, branch: Branch) -> bool:
        """Then it adds what the user has to do with that: "runs" a shop, which "sells tea"."""
        words = [word for word in branch.own.tokens if not forms.is_adverb(word)]
        verb = next((word for word in words if word not in grammar.AUXILIARIES), "")
        is_its_own = forms.is_any_verb_form(verb) and Terms(verb).keys.isdisjoint(self.fact.keys)
        return is_its_own and verb.islower() and not self._subject.isdisjoint(branch.own.keys)

    def _ends_in_an_addition(self, branch: Branch) -> bool:
        """As in "served in the navy before joining the post"."""
        tokens, known, openers = branch.own.tokens, self.fact.tokens, grammar.BEFORE_AN_ADDITION
        if is_last_of_bare_items(branch):  # they may all share it: "uses A and B for work"
            openers |= grammar.PREPOSITIONS
        for place, token in enumerate(tokens):
            if token in openers and token not in known:
                before, after = (Terms(" ".join(it)) for it in (tokens[:place], tokens[place:]))
                is_mostly_new = self._weights.share(after, self.fact.keys) < HALF
                if after.all and is_mostly_new and self.of_fact(before.keys) >= HALF:
                    return True
                is_all_new = telling_size_of(before.all) >= 2 and not before.keys & self.fact.keys
                if is_all_new and token in grammar.BEFORE_AN_ADDITION:
                    return True  # the fact is the addition: "moved to Leeds to study law"
        return False

    def _spoils_the_rest(self, branch: Branch) -> bool:
        """Whether the rest of its sentence would be wrong without it."""
        lead = branch.parent
        if lead is None:
            return False
        if is_needed(branch):
            return True
        # A long lead that says the fact itself was more likely a part of this item.
        said = telling_size_of(lead.own.found_in(self.fact.keys))
        return branch.part.is_item and not branch.part.joint and said >= _LONG_LEAD


def _stands_apart(branch: Branch) -> bool:
    """Whether it is of a kind that says something by itself, however short it is."""
    if branch.part.is_item or branch.part.joint.strip() in grammar.DASHES:
        return True
    if branch.own.first_token in ("before", "that"):
        return True
    return branch.is_about_a_person or branch.gives_examples or branch.has_a_verb


def _has_a_name(branch: Branch) -> bool:
    return any(term.is_a_name for term in branch.own.all)
