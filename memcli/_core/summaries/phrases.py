"""What a run of words is: a subject, a predicate, the lead of a list. It goes by the first few."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from memcli._core.summaries import forms, grammar

_LONGEST_SUBJECT = 8
_ENDS_A_SUBJECT = ("that", "to", "which", "who", "how", "what", "whether")


class Word(NamedTuple):
    """`text` is in lower case. `start` is its place in the sentence."""

    text: str
    start: int
    is_capitalised: bool

    @property
    def is_verb(self) -> bool:
        return forms.is_known_verb(self.text) or forms.is_past(self.text)

    @property
    def is_participle(self) -> bool:
        return forms.is_participle(self.text)

    @property
    def is_adjective(self) -> bool:
        return not self.is_capitalised and forms.is_adjective(self.text)

    @property
    def is_preposition(self) -> bool:
        return self.text in grammar.PREPOSITIONS

    @property
    def is_determiner(self) -> bool:
        return self.text in grammar.DETERMINERS

    @property
    def may_lead_a_list(self) -> bool:
        is_a_verb = forms.is_known_verb(self.text)
        return is_a_verb or self.is_preposition or self.text in grammar.BEFORE_A_LIST

    @property
    def begins_an_object(self) -> bool:
        return self.is_capitalised or self.is_determiner or not self.text[0].isalpha()


Words = Sequence[Word]


def without_adverbs(words: Words) -> Words:
    return [word for word in words if not forms.is_adverb(word.text)] or words


def starts_with_a_verb(words: Words) -> bool:
    return any(word.is_verb for word in without_adverbs(words)[:1])


def has_a_copula(words: Words) -> bool:
    return any(word.text in grammar.COPULAS for word in without_adverbs(words)[:1])


def is_a_state(words: Words) -> bool:
    """Whether it is like "allergic to nuts" or "based in Lisbon"."""
    first, *rest = without_adverbs(words)
    return first.is_adjective and bool(rest) and rest[0].is_preposition


def may_go_on_with_a_list(tail: Words) -> bool:
    """Whether it is like "including A" or "reviewing A"."""
    gives_examples = any(word.text in grammar.BEFORE_EXAMPLES for word in tail[:1])
    return gives_examples or any(word.is_participle for word in without_adverbs(tail)[:1])


def has_its_own_subject(tail: Words) -> bool:
    """Whether it is like "who rows", "where she rows" or "during which she rowed"."""
    is_a_relative = any(word.text in (*grammar.RELATIVES, "where") for word in tail[:2])
    return is_a_relative or _has_a_pronoun(tail[:2])


def is_more_like(item: Words, head: Words, than: Words) -> bool:
    """As "a novel" is more like "a dispute" than like "with his landlord"."""
    articles = [any(it.text in grammar.ARTICLES for it in words) for words in (item[:1], head)]
    return all(articles) and any(it.text in grammar.POSSESSIVES for it in than[1:2])


def is_a_description(words: Words) -> bool:
    """Whether it is like "a plan he later dropped"."""
    return bool(words) and words[0].text in grammar.ARTICLES and _has_a_pronoun(words[2:4])


def leads_a_fragment(words: Words) -> bool:
    """Whether they can stay by themselves, without the first: "with a demo due on Friday"."""
    if len(words) < 2 or words[0].is_capitalised:
        return False
    if words[0].text == "as":
        return words[1].text in grammar.ARTICLES
    states_something = any(forms.is_any_verb_form(it.text) or it.text == "due" for it in words[2:])
    return words[0].text == "with" and states_something


def may_be_a_predicate(words: Words) -> bool:
    first = without_adverbs(words)[0]
    return first.is_verb or first.is_participle or is_a_state(words)


class Setting(NamedTuple):
    """What comes before some words, in their clause."""

    predicate: Words
    has_a_subject: bool
    is_in_a_list: bool
    is_foreign: bool
    is_plural: bool


def is_a_predicate(words: Words, joint: str, setting: Setting) -> bool:
    """Whether they begin with a verb, where they could also be the next item of a list."""
    first, *rest = without_adverbs(words)
    before, following = setting.predicate, rest[:1]
    ends_in_a_name = any(word.is_capitalised for word in before[-1:])
    has_an_object = any(word.begins_an_object for word in following)
    if first.begins_an_object or first.is_participle or first.is_preposition:
        return False
    if forms.is_known_verb(first.text) or any(it.text in grammar.PARTICLES for it in following):
        return True
    may_be_a_verb = setting.is_plural or first.is_verb or forms.may_be_a_verb(first.text)
    if words[0].text in grammar.BEFORE_A_VERB and may_be_a_verb:
        return True
    if [word.text for word in rest[:2]] == ["to", "be"]:
        return False  # "wants typos to be fixed and idioms to be explained"
    if is_a_state(words):
        return not has_a_copula(before)
    if forms.is_past(first.text):  # or an adjective: "structured logs"
        has_an_object |= any(word.text in grammar.SUBORDINATORS for word in following)
        return not rest or has_an_object or any(forms.is_past(it.text) for it in before[:2])
    if setting.is_foreign:
        return ends_in_a_name or has_an_object or any(word.is_preposition for word in following)
    if forms.may_be_a_verb(first.text) and not setting.is_plural:
        # A list of two has no comma before its "and".
        is_set_off = joint.startswith(", ") and joint != ", " and not setting.is_in_a_list
        return ends_in_a_name or is_set_off or any(it.text not in ("of", "for") for it in following)
    if not (setting.has_a_subject or starts_with_a_verb(before)) and joint == ", ":
        return ends_in_a_name or any(word.is_preposition for word in rest)
    return any(word.is_determiner for word in following) and not setting.is_in_a_list


def after_shared_auxiliary(subject: Words, before: Words, link: str, verb: Words) -> int | None:
    """Where "smoke" begins in "does not smoke", if a further `verb` needs what is before it."""
    denials = [
        n
        for n, word in enumerate(before[:-1])
        if re.fullmatch(r"not|never|cannot|.+n't", word.text)
    ]
    if denials and link in ("or", "nor"):
        return before[denials[0] + 1].start
    first = without_adverbs(verb)[0]
    perfects = [n for n, word in enumerate(before[:-1]) if word.text in ("has", "have")]
    if first.text in forms.ONLY_AFTER_HAVE:
        return before[perfects[0] + 1].start if perfects else None
    is_bare = forms.is_bare_verb(first.text) or not (first.is_verb or first.text.endswith("s"))
    if not is_bare or is_a_state(verb) or any(word.text in ("they", "i", "we") for word in subject):
        return None
    helpers = [n for n, word in enumerate(before[:-1]) if word.text in grammar.BEFORE_A_BARE_VERB]
    places = [n for n in (*helpers, *denials) if not before[n + 1].begins_an_object]
    return before[max(places) + 1].start if places else None


def progressive_in(predicate: Words) -> int | None:
    """Where "packing" begins in "has been packing" or "Currently packing"."""
    for word in predicate:
        if word.text not in grammar.AUXILIARIES and not forms.is_adverb(word.text):
            return word.start if word.is_participle else None
    return None


def circumstances_in(words: Words) -> int:
    """Where "at Acme" begins in "She works at Acme". 0 if they are not of that kind."""
    prepositions = [n for n, word in enumerate(words) if word.is_preposition]
    if len(prepositions) != 1 or not prepositions[0]:
        return 0
    verb = without_adverbs(words[: prepositions[0]])[-1]
    return prepositions[0] if verb.text in grammar.WITH_CIRCUMSTANCES else 0


def is_an_introduction(words: Words) -> bool:
    """Whether it is like "Recently" or "In April"."""
    if len(words) == 1 and forms.is_adverb(words[0].text):
        return True
    if not words or words[0].text not in grammar.INTRODUCTIONS:
        return False
    if _has_a_pronoun(words[:-1]) and words[0].text not in grammar.SUBORDINATORS:
        return False  # the main clause has begun: "At work he uses Python"
    return not any(word.is_verb for word in words[1:3] if not words[1].is_participle)


def subject_length(words: Words, is_foreign: bool) -> int:
    """How many of the words are a subject, with what comes before it. 0 if there is none."""
    if not words or starts_with_a_verb(words) or without_adverbs(words)[0].is_participle:
        return 0
    for place in range(1, min(len(words), _LONGEST_SUBJECT)):
        if words[place].text in _ENDS_A_SUBJECT:
            return 0
        if _ends_in_a_subject(words[:place], words[place], is_foreign):
            return place
    return 0


def _ends_in_a_subject(words: Words, following: Word, is_foreign: bool) -> bool:
    last, verb = words[-1], following.text
    may_be_a_verb = following.is_verb or forms.may_be_a_verb(verb)
    is_the_user = last.text.removeprefix("l'") in grammar.USERS and (
        len(without_adverbs(words)) == 1 or words[-2].is_determiner
    )
    if verb == "and":
        return False
    if last.text in grammar.PERSONAL_PRONOUNS:
        is_an_object = is_foreign and len(words) == 2 and not words[0].is_capitalised
        return not is_an_object  # "betreibt sie"
    if is_the_user or last.text in grammar.OTHER_PRONOUNS:
        return is_foreign or may_be_a_verb or forms.is_adverb(verb)
    if following.is_capitalised or last.is_determiner or last.is_preposition:
        return False
    if verb in grammar.AUXILIARIES:
        return verb not in ("be", "been", "being")
    if last.text in grammar.PEOPLE:
        return may_be_a_verb or is_foreign
    is_a_name = all(word.is_capitalised for word in words)
    if is_a_name and forms.is_past(verb) and verb not in grammar.DESCRIBING:
        return not any(forms.is_adverb(word.text) for word in words)
    is_finite = verb.endswith("s") and forms.is_known_verb(verb)
    return is_finite and (is_a_name or words[0].is_determiner)


def belong_together(before: Words, link: str, after: Words) -> bool:
    """Whether a comma or a conjunction stands within one phrase: "short, plain answers"."""
    last, first, texts = before[-1], after[0], [word.text for word in before]
    if link and "between" in texts and link not in texts[texts.index("between") :]:
        return not starts_with_a_verb(after) and not first.text.endswith("ly")
    if link == "nor" and "neither" in texts:
        return True
    if last.text[0].isdigit() and first.text.isdigit():  # "in 2019 and 2020"
        return len(first.text) == 4
    if last.is_capitalised or first.is_capitalised or first.is_determiner:
        return False
    if starts_with_a_verb(after):  # "built and tested it", "lives and works in Lisbon"
        if {last.text, first.text} <= grammar.WITH_CIRCUMSTANCES:
            return True
        return share_an_object(before, after)
    if (
        link
        and not first.is_participle
        and any(it.text in grammar.AFTER_TWO_NOUNS for it in after[1:2])
    ):
        return True  # "the costs and benefits of it"
    if last.text in grammar.HOW_OFTEN and any(text[0].isdigit() for text in texts[-3:]):
        return False  # "20 mg daily and"
    if first.is_participle:
        return bool(link) and last.is_participle and len(after) > 1
    if not link and len(texts) > 1 and texts[-2] in grammar.ARTICLES:
        return last.is_adjective
    return last.is_adjective and not has_a_copula(before[-2:]) and not has_a_copula(before[-3:])


def share_an_object(before: Words, after: Words) -> bool:
    """As the verbs of "built and tested it" do."""
    return forms.is_past(before[-1].text) and forms.is_past(after[0].text)


def is_half_a_subject(before: Words, after: Words) -> bool:
    """As in "he and his wife are" and "was told that her iron and zinc are low"."""
    if _has_a_pronoun(before[-1:]):
        return after[0].is_determiner
    return _awaits_a_verb(before) and not (starts_with_a_verb(after) or _has_a_pronoun(after[:2]))


def ends_before_its_noun(words: Words) -> bool:
    """Whether they end like "in a warm"."""
    return len(words) > 1 and words[-2].text in grammar.ARTICLES and words[-1].is_adjective


def is_a_verb_at(words: Words, place: int) -> bool:
    """A verb with no ending may be a noun, unless it stands where a verb does: "a home cook"."""
    word, before = words[place], without_adverbs(words[:place])[-1:]
    if not forms.is_bare_verb(word.text) or not before or forms.is_adverb(before[0].text):
        return word.is_verb
    helpers = grammar.BEFORE_A_BARE_VERB | grammar.AUXILIARIES | grammar.OTHER_PRONOUNS
    return before[0].text in helpers or before[0].text.endswith("s") or _has_a_pronoun(before)


def _awaits_a_verb(words: Words) -> bool:
    """Whether they end in "that" and the start of a subject."""
    texts = [word.text for word in words]
    if "that" not in texts[1:-1]:
        return False
    place = texts.index("that", 1)
    has_a_verb = any(it.is_verb or forms.may_be_a_verb(it.text) for it in words[place + 1 :])
    return words[place - 1].is_verb and not has_a_verb


def _has_a_pronoun(words: Words) -> bool:
    return any(word.text in grammar.PERSONAL_PRONOUNS | grammar.USERS for word in words)


def first_item_of(words: Words, second: Words, is_a_predicate: bool) -> int:
    """Where a list begins among the `words`: where the rest is most like its `second` item."""
    after_the_verb = words.index(without_adverbs(words)[0]) + 1
    opens_with_a_verb = is_a_predicate or starts_with_a_verb(words)
    opens_with_a_verb |= words[after_the_verb - 1].is_participle
    leading = [_may_lead_a_list(words, place) for place in range(len(words))]
    if len(second) > 2:  # "of" leads only short items
        leading = [it and word.text != "of" for it, word in zip(leading, words, strict=True)]
    leading[after_the_verb - 1] |= opens_with_a_verb
    starts = [n for n in range(1, len(words)) if leading[n - 1] and not leading[n]]
    if second and (alike := _places_like(without_adverbs(second)[0], words)):
        starts = [
            n for n in alike if n or not opens_with_a_verb or words[0].is_participle
        ] or starts
    elif second and words[after_the_verb:] and has_a_copula(words) and _may_follow_a_copula(second):
        starts = [after_the_verb]
    if second and second[0].begins_an_object and second[0].text not in grammar.ARTICLES:
        starts = [n for n in starts if not is_a_state(words[n:])] or starts
    best = min(reversed(starts), key=lambda n: abs(len(words) - n - len(second)), default=0)
    while has_a_copula(words) and best < len(words) - 1 and words[best].text in grammar.SHARED:
        best += 1
    return best


def _may_lead_a_list(words: Words, place: int) -> bool:
    word = words[place]
    if word.text == "of" and all(it.is_capitalised for it in words[place - 1 : place + 2 : 2]):
        return False  # "the Gulf of Mexico"
    return word.may_lead_a_list and (
        word.is_preposition or not word.is_verb or is_a_verb_at(words, place)
    )


def _may_follow_a_copula(words: Words) -> bool:
    return is_a_state(words) or without_adverbs(words)[0].is_participle


def _places_like(first: Word, words: Words) -> list[int]:
    """The places of the words that can begin an item as `first` does."""
    places = range(len(words))
    if first.is_capitalised:  # a name at the very end
        is_a_name = [word.is_capitalised and bool(n) for n, word in enumerate(words)]
        return [n for n in places if all(is_a_name[n:])][:1]
    if first.is_determiner:
        return [n for n in places if n and words[n].is_determiner][:1]
    if first.is_preposition:
        plain = grammar.plain_preposition
        return [n for n in places if plain(words[n].text) == plain(first.text)]
    participles = [n for n in places if first.is_participle and words[n].is_participle][:1]
    return [n for n in participles if not (n > 1 and _begins_a_compound(words[n - 1]))]


def _begins_a_compound(word: Word) -> bool:
    """As "rock" does in "rock climbing", and "weekends" does not in "spends weekends rowing"."""
    is_a_noun = not (word.may_lead_a_list or forms.is_adverb(word.text))
    return is_a_noun and not word.text.endswith(("s", "time"))
