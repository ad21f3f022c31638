"""A summary's sentence, prepared for comparing with facts."""

import re
from collections.abc import Iterator
from functools import cached_property

from memcli._core.summaries import forms, grammar
from memcli._core.summaries.parsing import parse
from memcli._core.summaries.parts import Part, Role, Sentence
from memcli._core.summaries.terms import Terms, size_of
from memcli._text.folding import Span

_DETAIL = 0.8  # what a tail or an aside counts for, beside the words that it hangs on
_LONGEST_CHINESE_NOUN = 3.1  # in words


class Reading:
    """A sentence is taken apart only if a fact comes close to it."""

    def __init__(self, text: str) -> None:
        self.text, self.terms = text, Terms(text)

    @cached_property
    def sentence(self) -> Sentence:
        return parse(self.text)

    @cached_property
    def top(self) -> "Branch":
        return Branch(self.sentence, self.sentence.root, None)


class Branch:
    """A part with all that depends on it, in the setting that the parts above it give."""

    def __init__(self, sentence: Sentence, part: Part, parent: "Branch | None") -> None:
        self._sentence, self.part, self.parent = sentence, part, parent
        self.own = Terms(sentence.words_of(part), _may_have_a_capital(sentence, part))
        self.children = [Branch(sentence, child, self) for child in part.children]

    @cached_property
    def span(self) -> Span:
        return self.part.start, max(it.end for it in self.part.with_dependents())

    @property
    def text(self) -> str:
        return self._sentence.text[slice(*self.span)]

    @property
    def text_after(self) -> str:
        return self._sentence.text[self.span[1] :]

    @cached_property
    def leads(self) -> list["Branch"]:
        """The subject and the verb that it shares with others, outermost first."""
        if self.parent is None or self.part.role is Role.OPENING:
            return []
        if self.parent.part.is_lead or self.part.role is Role.ASIDE:
            return [*self.parent.leads, self.parent]
        return self.parent.leads[:2]  # a tail shares only the subject

    @cached_property
    def in_setting(self) -> Terms:
        """Its words after those of its leads."""
        parts = [part for lead in self.leads for part in (*lead.part.openings(), lead.part)]
        parts += self.part.with_dependents()
        parts += (it for lead in self.leads for it in lead.part.endings() if it is not self.part)
        if self.own_subject is not None:
            own = map(self._sentence.words_of, self.part.with_dependents())
            return Terms(" ".join([self.own_subject.text, *own]))
        return Terms(" ".join(map(self._sentence.words_of, parts)))

    @cached_property
    def own_subject(self) -> Terms | None:
        """For a relative clause, what it is about: "her son" in "cares for her son, who rows"."""
        is_a_relative = self.part.role is Role.TAIL and self.own.first_token in grammar.RELATIVES
        if self.parent is None or not is_a_relative:
            return None
        words = self.parent.own.text.split()
        leading = (n for n, word in enumerate(words[:-1]) if forms.is_known_verb(word.lower()))
        noun = " ".join(words[max(leading, default=-1) + 1 :])
        before = self.parent.parent if self.parent.part.role is Role.TAIL else None
        is_a_name = before is not None and noun.istitle()  # "her dog, Rex, who"
        return Terms(f"{before.own.text} {noun}" if before and is_a_name else noun, False)

    @property
    def is_an_opening(self) -> bool:
        return self.part.role is Role.OPENING

    @cached_property
    def weighted_texts(self) -> list[tuple[Terms, float]]:
        """What goes if it is cut, and how much each piece of that counts."""
        found = [(self.own, 1.0)]
        for child in self.children:
            if child.part.role is not Role.LOOSE:
                most = 1.0 if child.part.role is Role.MEMBER else _DETAIL
                found += ((terms, min(most, factor)) for terms, factor in child.weighted_texts)
        return found

    @cached_property
    def keys(self) -> set[str]:
        """Those of the terms that go if it is cut."""
        return {key for terms, _ in self.weighted_texts for key in terms.keys}

    @property
    def keys_in_setting(self) -> set[str]:
        """Those of `in_setting`, without the time that it takes to read its words once more."""
        if self.own_subject is not None:
            return self.keys | self.own_subject.keys
        roles = Role.OPENING, Role.ENDING
        shared = (it for lead in self.leads for it in lead.children if it.part.role in roles)
        return self.keys.union(*(it.own.keys for it in (*self.leads, *shared)))

    @cached_property
    def terms(self) -> Terms:
        return Terms(self.text)

    @property
    def whole_sentence(self) -> Terms:
        return self.parent.whole_sentence if self.parent else self.terms

    @property
    def is_a_whole_aside(self) -> bool:
        """Then it has to say a fact by itself, and not with the words that it explains."""
        above = self.parent
        is_all_of_one = (
            above is not None and above.part.role is Role.ASIDE and not above.children[1:]
        )
        return is_all_of_one or self.part.role is Role.ASIDE

    @property
    def antecedent(self) -> Terms | None:
        """The words that it describes, if it is in a tail like "who rows" or "based in Lisbon"."""
        if self.parent is None:
            return None
        first = self.own.first_token.lower()
        describes = first in grammar.RELATIVES or (
            first in grammar.PLACING and self.part.joint == " "
        )
        follows_a_being = self.parent.own.text.endswith(tuple(grammar.CHINESE_BEINGS))
        if self.part.role is Role.TAIL and (describes or follows_a_being):
            return self.parent.own
        return self.parent.antecedent

    @property
    def is_about_a_person(self) -> bool:
        """Whether it is a tail like "who rows", "where she was born" or "with his wife"."""
        words = [token.lower() for token in self.own.tokens]
        has_one = words[:1] in (["who"], ["whose"], ["where"]) or not grammar.BEINGS.isdisjoint(
            words
        )
        return self.part.role is Role.TAIL and has_one

    @property
    def is_one_statement(self) -> bool:
        """Any part is but a lead. So is the lead of "is (a nurse) (at Acme)", which is no list."""
        return not self.part.is_lead or any(it.part.joint == " " for it in self.members())

    @property
    def gives_examples(self) -> bool:
        return self.own.first_token in grammar.BEFORE_EXAMPLES

    @property
    def may_be_it(self) -> bool:
        """Whether a later "it" may stand for something in this part: "a kiln", "一台窑"."""
        if self.part.role is Role.ASIDE or self.explained is not None:
            return False
        return re.search(grammar.A_THING, self.text) is not None

    @property
    def has_a_verb(self) -> bool:
        """Whether it begins with one. In Chinese, memcli takes any long part to have one."""
        first = self.own.first_token
        if not first.isascii():
            return size_of(self.own.all) > _LONGEST_CHINESE_NOUN
        return first.islower() and (forms.is_participle(first) or forms.is_known_verb(first))

    @property
    def preceding(self) -> "Branch | None":
        """The part that it hangs on, or else the predicate before it."""
        if self.parent is None or self.part.is_item:
            return None
        if self.part.role is not Role.MEMBER:
            return self.parent
        earlier = self.parent.members()[: self.parent.members().index(self)]
        return earlier[-1] if earlier else None

    @property
    def explained(self) -> Terms | None:
        """The words before the brackets, if it is in some."""
        if self.parent is None:
            return None
        return self.parent.own if self.part.role is Role.ASIDE else self.parent.explained

    def wordings(self) -> list[str]:
        """Ways to name it, each of which would cut just this part."""
        text, (start, end) = self._sentence.text, self.span
        if self.parent and self.parent.part.is_lead and not self.part.joint:
            start = self.parent.part.start
        elif self.part.role is not Role.ASIDE:
            start -= len(self.part.joint)
        return [self.text, text[start:end].strip()]

    def members(self) -> list["Branch"]:
        return [child for child in self.children if child.part.role is Role.MEMBER]

    def later_members(self) -> list["Branch"]:
        """Those after it, of the lead that it is a member of."""
        members = self.parent.members() if self.parent else [self]
        return members[members.index(self) + 1 :]

    def ancestors(self) -> Iterator["Branch"]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors()

    def equivalents(self) -> list["Branch"]:
        """It, and the parts whose cut comes to the same: a lead goes with its only member."""
        top = self
        while top.parent and top.parent.part.is_lead and top.parent.members() == [top]:
            top = top.parent
        found = [top]
        while found[-1].part.is_lead and len(found[-1].members()) == 1:
            found += found[-1].members()
        return found

    def dependents(self) -> Iterator["Branch"]:
        """Those below it that go if it is cut, but for what is in brackets."""
        for child in self.children:
            if child.part.role not in (Role.LOOSE, Role.ASIDE):
                yield child
                yield from child.dependents()

    def orphans(self) -> Iterator["Branch"]:
        """Those below it that stay if it is cut."""
        for child in self.children:
            yield from [child] if child.part.role is Role.LOOSE else child.orphans()

    def walk(self) -> Iterator["Branch"]:
        yield self
        for child in self.children:
            yield from child.walk()


def _may_have_a_capital(sentence: Sentence, part: Part) -> bool:
    """Whether a capital at its start says nothing: that of a sentence, or of a bullet."""
    return sentence.text[: part.start].rstrip()[-1:] in ("", "-", "*", "•", ")", ".", ":")
