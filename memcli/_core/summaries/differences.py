"""Signs that two texts with the same words do not say the same."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import groupby, pairwise, product, takewhile
from typing import NamedTuple

from memcli._core.summaries import forms, grammar
from memcli._core.summaries.subjects import has_another_subject, person_in
from memcli._core.summaries.terms import Term, Terms, size_of, telling_size_of
from memcli._text.roots import root_of
from memcli._text.vocabulary import CHINESE_DIGITS, ROLES

SHORT = 5  # words. In a longer text, another word beside a shared one is mostly a rewording
_LONGEST_OPENING, _LONGEST_VALUE, _LONGEST_SUBSTITUTE = 12, 3, 4
_MANY_NAMES = 5
_IDENTIFIER = r"[a-zA-Z]+(?:_[a-zA-Z]+)+"
_DEEDS = {root_of(word): kind for kind, words in forms.DEEDS.items() for word in words}


class _Stretch(NamedTuple):
    """A run of terms that the other text lacks, between the keys of its neighbours."""

    left: Sequence[str]
    terms: list[Term]
    right: Sequence[str]

    @property
    def neighbours(self) -> list[tuple[str, str]]:
        return [*(("left", key) for key in self.left), *(("right", key) for key in self.right)]

    @property
    def could_be_a_word(self) -> bool:
        return 0 < self._size <= _LONGEST_SUBSTITUTE

    @property
    def _size(self) -> float:
        return telling_size_of(self.terms)

    @property
    def places(self) -> list[tuple[str, str]]:
        """Each pair of keys that it stands between, if it is about as long as a name."""
        is_a_numeral = len(self.terms) == 1 and self.terms[0].keys[0][-1] in CHINESE_DIGITS
        could_be_one = self.could_be_a_word and (is_a_numeral or self._size >= 1)
        return list(product(self.left, self.right)) if could_be_one else []


def are_contrary(first: Terms, second: Terms) -> bool:
    """Whether one denies what the other says, says it of somebody else, or turns it round."""
    pairs = (first, second), (second, first)
    is_contrary = any(_denies(*pair) or _is_about_another(*pair) for pair in pairs)
    return is_contrary or (len(first.all) <= 2 * SHORT and _swap_roles(first, second))


def differ(fact: Terms, other: Terms) -> bool:
    if is_a_look_alike(fact, other) or are_contrary(fact, other) or has_another_value(fact, other):
        return True
    return differ_as_a_list(fact, other)


def is_a_look_alike(fact: Terms, other: Terms) -> bool:
    """Whether it says the same of another time or another thing."""
    if are_of_other_times(fact, other):
        return True
    ours, theirs = _own_stretches(fact, other.keys), _own_stretches(other, fact.keys)
    has_a_substitute = _has_a_substitute(ours, theirs) or _differs_in_one_place(fact, ours, theirs)
    return (
        (has_a_substitute and not _are_of_one_matter(fact, other))
        or _is_of_another_relative(fact, ours, theirs)
        or _counts_another(fact, other)
        or is_another_deed(fact, other)
    )


def differ_as_a_list(fact: Terms, other: Terms) -> bool:
    """The differences that show in a whole list, though the fact has the words of each item."""
    return is_short_and_of_another(fact, other) or _swap_numbers(fact, other)


def are_of_other_times(first: Terms, second: Terms) -> bool:
    if is_past_or_planned(first.text) != is_past_or_planned(second.text):
        return True
    return _is_only_wished(first, second)


def _is_only_wished(fact: Terms, other: Terms) -> bool:
    """Whether a short fact's words follow a "wants to", which the fact does not have."""
    if size_of(fact.distinct) > SHORT or re.search(grammar.ANY_WISH, fact.text):
        return False
    return re.search(grammar.WISH, " ".join(other.tokens_before(fact))) is not None


def is_past_or_planned(text: str) -> bool:
    return re.search(grammar.ANOTHER_TIME, text.lower()) is not None


def has_another_value(fact: Terms, other: Terms) -> bool:
    """Whether each has something of its own beside the same neighbour: "tea" for "coffee"."""
    is_short = min(size_of(fact.distinct), size_of(other.distinct) + 1) <= SHORT
    beside: dict[tuple[str, str], set[str]] = {}  # the kinds of words that stand beside each key
    for stretch in _own_stretches(other, fact.keys):
        kinds = _kinds_of_value(stretch) | (
            {"any"} if is_short and size_of(stretch.terms) >= 1 else set()
        )
        for neighbour in stretch.neighbours:
            beside.setdefault(neighbour, set()).update(kinds)
    return any(
        not beside.get(neighbour, set()).isdisjoint({"any", *_kinds_of_value(stretch)})
        for stretch in _own_stretches(fact, other.keys)
        for neighbour in stretch.neighbours
    )


def _are_of_one_matter(fact: Terms, other: Terms) -> bool:
    """Whether they share a path or the like, or many names, and `other` has no value of its own."""
    if any(term.is_value for term in other.lacking_in(fact.keys)):
        return False
    names = sum(term.is_a_name for term in fact.found_in(other.keys))
    identifiers = set(re.findall(_IDENTIFIER, fact.text)) & set(re.findall(_IDENTIFIER, other.text))
    return names >= _MANY_NAMES or bool(identifiers)


def _has_a_substitute(ours: list[_Stretch], theirs: list[_Stretch]) -> bool:
    """Whether each has its own words between the same two: "moves the (billing) service"."""
    ours_at = {place: it for it in ours for place in it.places}
    for stretch in theirs:
        for own in filter(None, map(ours_at.get, stretch.places)):
            shorter, longer = sorted((it.terms[0].keys[0] for it in (own, stretch)), key=len)
            if not (shorter.isalpha() and longer.startswith(shorter)):  # "exam", "examination"
                return True
    return False


def _differs_in_one_place(fact: Terms, ours: list[_Stretch], theirs: list[_Stretch]) -> bool:
    """A copy of a long fact but for a word is no rewording, unless that is its opening verb."""
    if len(ours) != 1 or not ours[0].left or size_of(fact.distinct) <= SHORT:
        return False
    (own,) = ours
    beside = (it for it in theirs if {*it.neighbours} & {*own.neighbours})
    return own.could_be_a_word and any(it.could_be_a_word for it in beside)


def _is_of_another_relative(fact: Terms, ours: list[_Stretch], theirs: list[_Stretch]) -> bool:
    """As "her older son" and "her younger son" are."""
    described = (
        {key for it in stretches if it.could_be_a_word for key in it.right}
        for stretches in (ours, theirs)
    )
    return bool(_keys_of(fact, lambda word: word in grammar.BEINGS).intersection(*described))


def is_another_deed(fact: Terms, other: Terms) -> bool:
    """Whether they do different things with the same object: "writes" or "reviews" it."""
    ours, theirs = _first_deed(fact, other), _first_deed(other, fact)
    return bool(ours and theirs) and ours != theirs


def _first_deed(text: Terms, other: Terms) -> str | None:
    """The kind of the last such verb before the first telling word that both have."""
    opening = takewhile(lambda term: term.is_light or not term.is_among(other.keys), text.all)
    kinds = [_DEEDS[key] for term in opening for key in term.keys if key in _DEEDS]
    return kinds[-1] if kinds else None


def _counts_another(fact: Terms, other: Terms) -> bool:
    """Whether a short fact's number is that of something else: "20 mg of A", "B 20 mg"."""
    shares_a_number = any(term.is_a_number for term in fact.found_in(other.keys))
    if size_of(fact.distinct) > SHORT or not shares_a_number:
        return False
    verbs = _keys_of(fact, forms.is_known_verb)
    own = fact.lacking_in(other.keys | verbs), other.lacking_in(fact.keys)
    return all(any(not term.is_light for term in terms) for terms in own)


def _swap_numbers(fact: Terms, other: Terms) -> bool:
    """Whether the same words have their numbers in other places: "2 cats and 3 dogs"."""
    ours = _counted(fact)
    for thing, numbers in _counted(other).items():
        if numbers <= fact.keys and numbers.isdisjoint(ours.get(thing, numbers)):
            return True
    theirs = [term for term in other.all if term.is_a_number or term.is_among(fact.keys)]
    if len(fact.all) != len(theirs):
        return False
    unlike = [pair for pair in zip(fact.all, theirs, strict=True) if pair[0].keys != pair[1].keys]
    return bool(unlike) and all(one.is_a_number and two.is_a_number for one, two in unlike)


def _counted(text: Terms) -> dict[str, set[str]]:
    """The numbers that go with each word, as in "2 cats" and "her son is 5"."""
    numbers: dict[str, set[str]] = {}
    pairs: list[tuple[Term, Term]] = []
    for subject, value in re.findall(r"(\w+) +(?:is|are|was) +(\d+)", text.text):
        pairs += zip(Terms(subject).all, Terms(value).all, strict=False)
    pairs = pairs or [(thing, number) for number, thing in pairwise(text.all)]
    for thing, number in pairs:
        if number.is_a_number and not thing.is_a_number:
            numbers.setdefault(thing.keys[0], set()).add(number.keys[0])
    return numbers


def adds_a_statement(fact: Terms, other: Terms) -> bool:
    """Whether its own words say another thing, and give no mere detail of the fact.

    They do beside a conjunction: "lives and works in Lisbon". So they do if the fact's words only
    describe them: "a Lisbon-based designer".
    """
    if joins_more(fact, other):
        return True
    following = list(takewhile(lambda token: not fact.has(token), reversed(other.tokens)))
    word = "".join(following[-1:]).lower()
    if word == "的":  # "住在成都的插画师"
        return any(map(_is_telling, following))
    if forms.is_known_verb(word):  # "since her car needs a new clutch"
        return any(map(_is_telling, following))
    return word.isascii() and _is_telling(word) and not forms.may_be_a_detail(word)


def joins_more(fact: Terms, other: Terms) -> bool:
    """Whether it has words of its own, and a conjunction that the fact lacks."""
    links = [sum(it.lower() in grammar.LINKS for it in text.tokens) for text in (fact, other)]
    return links[1] > links[0] and bool(other.lacking_in(fact.keys))


def _denies(one: Terms, other: Terms) -> bool:
    has_one_too = other.has_a_denial or "over" in other.tokens  # "prefers tea over coffee"
    return not (one.denied.isdisjoint(other.keys) or has_one_too)


def _is_about_another(one: Terms, other: Terms) -> bool:
    """Whether it names a person, before any word that they share, whom the other does not."""
    tokens = one.tokens[:_LONGEST_OPENING]
    opening = one.tokens_before(other, at_most=_LONGEST_OPENING)
    person = person_in(" ".join(opening))
    following = tokens[len(opening) : len(opening) + 1]
    is_named = opening[-1:] == [person] and any(map(str.istitle, following))  # "her wife Ana"
    return person is not None and not is_named


def is_short_and_of_another(fact: Terms, other: Terms) -> bool:
    """Many words are seldom true of two subjects, so there another one is a rewording."""
    is_short = size_of(fact.distinct) <= SHORT or size_of(fact.found_in(other.keys)) <= 3
    return is_short and has_another_subject(other, fact)


def _swap_roles(first: Terms, second: Terms) -> bool:
    """As in "prefers tea to coffee" and "prefers coffee to tea", or "Dave owes the user"."""
    if _is_the_user_an_object(first) != _is_the_user_an_object(second):
        return True
    if _has_its_object_as_an_agent(first, second) or _has_its_object_as_an_agent(second, first):
        return True
    ours, theirs = _roles(first), _roles(second)
    pairs = ({ours[role], theirs[role]} for role in ours.keys() & theirs.keys())
    shared = (pair for pair in pairs if len(pair) == 2 and pair <= first.keys & second.keys)
    return any(_first_of(pair, first) != _first_of(pair, second) for pair in shared)


def _has_its_object_as_an_agent(active: Terms, passive: Terms) -> bool:
    """As in "manages Tom" and "is managed by Tom"."""
    if "by" in active.tokens or "by" not in passive.tokens:
        return False
    verbs = (pair for pair in pairwise(active.tokens) if forms.is_known_verb(pair[0].lower()))
    ours = {Terms(f"{verb} {name}").keys for verb, name in verbs if name.istitle()}
    theirs = (Terms(it).keys for it in re.findall(r"\w+ed by \w+", passive.text))
    return not ours.isdisjoint(theirs)


def _is_the_user_an_object(text: Terms) -> bool:
    words = [token.lower() for token in text.tokens[:6]]
    if ("the", "user") not in pairwise(words[2:]) or words[0] in grammar.INTRODUCTIONS:
        return False
    return "," not in words and "s" not in words and not forms.is_adverb(words[0])


def _first_of(keys: set[str], text: Terms) -> str:
    return next(key for term in text.all for key in term.keys if key in keys)


def _roles(text: Terms) -> dict[str, str]:
    """The key of the word after each "from", "to", "over" and the like."""
    pairs = ((role, Terms(word).all) for role, word in pairwise(text.tokens) if role in ROLES)
    return {role: terms[0].keys[0] for role, terms in pairs if terms}


def _keys_of(text: Terms, is_wanted: Callable[[str], bool]) -> frozenset[str]:
    return Terms(" ".join(token for token in text.tokens if is_wanted(token.lower()))).keys


def _is_telling(token: str) -> bool:
    return any(not term.is_light for term in Terms(token).all)


def _own_stretches(text: Terms, keys: Collection[str]) -> list[_Stretch]:
    runs = [(has, list(run)) for has, run in groupby(text.all, lambda term: term.is_among(keys))]
    runs = [(True, [Term(())]), *runs, (True, [Term(())])]
    return [
        _Stretch(runs[place - 1][1][-1].keys, run, runs[place + 1][1][0].keys)
        for place, (has, run) in enumerate(runs)
        if not has
    ]


def _kinds_of_value(stretch: _Stretch) -> set[str]:
    if len(stretch.terms) > _LONGEST_VALUE:
        return set()
    return {"name" if term.is_a_name else "number" for term in stretch.terms if term.is_value}
