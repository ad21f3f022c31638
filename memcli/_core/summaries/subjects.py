"""Whether a clause is about the user, or about some other person or thing."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import pairwise, takewhile

from memcli._core.summaries import forms, grammar
from memcli._core.summaries.terms import Terms
from memcli._text.folding import sentences_of, unaccented

_LONGEST_SUBJECT, _LONGEST_NAME = 12, 3  # tokens. An adverb may follow the name
_OPENERS = (grammar.DETERMINERS - grammar.ARTICLES) | grammar.QUANTIFIERS
_CHINESE_POSSESSIVE = r"\s*(?:该?用户|[他她])\s*的"
_POSSESSIVE = r"(?:her|his|their|my|(?:the )?user['’]s)"


def person_in(opening: str) -> str | None:
    """The other person of whom a clause speaks, if it begins with these words."""
    person, has_a_verb = None, False
    for word in re.findall(r"[^\W\d]+", opening.lower()):
        if word in grammar.PERSONAL_PRONOUNS:
            person, has_a_verb = None, False
        elif word in grammar.CONJUNCTIONS and not person:
            has_a_verb = False
        elif forms.is_known_verb(word) or forms.is_past(word):
            has_a_verb = True
        elif not has_a_verb and (word in grammar.PEOPLE or word[-2:] in grammar.CHINESE_PEOPLE):
            person = word
    return person


def has_another_subject(text: Terms, fact: Terms) -> bool:
    """Whether it begins with some thing that the fact does not name: "her cat is ill"."""
    if re.match(_CHINESE_POSSESSIVE, text.text):
        return bool(text.all) and not text.all[0].is_among(fact.keys)
    words = [token.lower() for token in text.tokens[:_LONGEST_SUBJECT]]
    subject = _before_a_verb(words)
    if subject == words or not _is_not_the_user(subject):
        return False
    return Terms(" ".join(subject)).keys.isdisjoint(fact.keys)


def thing_spoken_of(fact: Terms) -> frozenset[str]:
    """The keys of its subject, unless that is the user: "shop" in "Her shop sells tea"."""
    words = [token.lower() for token in fact.tokens[:_LONGEST_SUBJECT]]
    subject = _before_a_verb(words)
    if not subject or subject == words or not _may_begin_a_subject(subject[0]):
        return frozenset()
    is_the_user = subject[-1] in grammar.USERS | grammar.PERSONAL_PRONOUNS
    if is_the_user or forms.is_adverb(subject[-1]) or subject[-1] in grammar.PREPOSITIONS:
        return frozenset()
    is_finite = words[len(subject)].endswith("s") or words[len(subject)] in grammar.AUXILIARIES
    return Terms(" ".join(subject)).keys if is_finite else frozenset()


def _may_begin_a_subject(word: str) -> bool:
    return not (forms.is_past(word) or forms.may_be_a_verb(word) or forms.is_adverb(word))


def is_a_subject(name: str, sentence: str) -> bool:
    """Whether the word is used like "Tom" in "Tom Reed also rows", and so may be a name."""
    pattern = rf"\b{re.escape(unaccented(name))}(?: [A-Z]\w+)? (\w+)(?: (\w+))?"
    found = re.search(pattern, unaccented(sentence))
    if not found or _is_a_common_word(name):
        return False
    verb = found[2] if forms.is_adverb(found[1]) and found[2] else found[1]
    if forms.is_plural_verb(verb) or verb in grammar.SAID_OF_THINGS:
        return False
    return forms.is_known_verb(verb) or forms.is_past(verb)


def describes_another_thing(text: Terms, fact: Terms) -> bool:
    """Whether the fact's words only follow a "that is": "has a dog that is 12 years old"."""
    if "that" not in text.tokens:
        return False
    opening = text.tokens_before(fact)
    pairs = pairwise(text.tokens[: len(opening) + 1])
    has_one = any(word == "that" and forms.is_known_verb(verb) for word, verb in pairs)
    return has_one and len(opening) < len(text.tokens)


def is_only_an_object(text: Terms, fact: Terms) -> bool:
    """As "a nurse" is in "is married to a nurse", and "gout" in "has a family history of gout"."""
    words = [word.lower() for word in text.tokens_before(fact)]
    if not 1 < len(words) < len(text.tokens):
        return False
    if re.match(r"(?i)(?:(?:the )?user |s?he )?is an? ", fact.text):
        return words[-1] in grammar.ARTICLES and words[-2] in grammar.PREPOSITIONS - {"as"}
    return words[-2:] in (["history", "of"], ["risk", "of"], ["fear", "of"])


def is_said_of_another(summary: str, start: int, is_anothers_name: Callable[[str], bool]) -> bool:
    """Whether the words from `start` on are about somebody else."""
    opening = summary[max(0, start - 80) : start]
    if person_in(re.split(r"[,;:.!?。、]", opening[-40:])[-1]):
        return True
    words = [token.lower() for token in Terms(re.split(r"[;:.!?。]", opening)[-1]).tokens]
    name = words[0] if 0 < len(words) <= _LONGEST_NAME else None
    if name and (is_anothers_name(name) or is_introduced_as_another(name, summary)):
        return True
    return words == _before_a_verb(words) and _is_not_the_user(words)


def others_among(summaries: Collection[str], facts: Iterable[str], in_doubt: bool) -> list[str]:
    """The names, in lower case, that open a sentence and are not the user's.

    With `in_doubt`, also those that only may not be.
    """
    sentences = [sentence for summary in summaries for sentence in sentences_of(summary)]
    openings = ((Terms(sentence[:40]).first_token, sentence) for sentence in sentences)
    names = {first for first, sentence in openings if is_a_subject(first, sentence)}
    known = "\n".join([*sentences, *facts]) if names else ""
    others = {name for name in names if is_introduced_as_another(name, known)}
    if in_doubt:
        others |= {it for it in names if it.istitle() and not is_the_user(it, known, summaries)}
    return sorted(map(str.lower, others))


def is_the_user(name: str, known: str, summaries: Iterable[str]) -> bool:
    """Whether the `known` texts say so, or the summaries use this name throughout."""
    opened = sum(unaccented(summary).startswith(f"{name} ") for summary in summaries)
    return opened > 1 or _is_introduced_as_the_user(name, known)


def is_introduced_as_another(name: str, text: str) -> bool:
    """As in "her brother Tom", "her brother is Tom" and "Tom, her brother"."""
    name, being = re.escape(name), "|".join(sorted(grammar.BEINGS))
    relation = rf"(?:{being})(?:,| is| is called| named| called)?|(?:married|engaged) to|dating"
    before = rf"\b(?:{relation}) \(?{name}\b"
    after = rf"\b{name}(?:,| is)? \(?{_POSSESSIVE} (?:\w+ )?(?:{being})\b"
    return re.search(f"(?i){before}|{after}", unaccented(text)) is not None


def _is_introduced_as_the_user(name: str, text: str) -> bool:
    """As in "the user's name is Tom Reed", "goes by Tom" and "the user (Tom)"."""
    name, first_name = re.escape(name), r"(?:[A-Z]\w+ )?"
    naming = r"(?:^|[Uu]ser(?:['’]s)? |[Hh]er |[Hh]is |[Tt]heir |[Mm]y )(?:\w+ )?[Nn]ame(?: is|:)"
    calling = r"(?:^|[Uu]ser |[Ss]?[Hh]e )(?:[Ii]s (?:called|named)|[Gg]oes by)|to be called"
    before = rf"(?:{naming}|{calling}|[Uu]ser(?:,| is)?) \(?{first_name}{name}\b"
    after = rf"\b{name}{first_name}(?:,| is)? \(?the user\b(?!['’])"
    return re.search(f"{before}|{after}", unaccented(text), re.MULTILINE) is not None


def _before_a_verb(words: Sequence[str]) -> list[str]:
    return list(takewhile(lambda word: not forms.is_known_verb(word), words))


def _is_a_common_word(word: str) -> bool:
    word = word.lower()
    return (
        forms.is_any_verb_form(word)
        or word in grammar.SILENT | grammar.TOPICS
        or forms.is_adverb(word)
    )


def _is_not_the_user(subject: list[str]) -> bool:
    if not subject or not grammar.PERSONAL_PRONOUNS.isdisjoint(subject):
        return False
    if subject[0] not in _OPENERS and subject[1:2] != ["s"]:  # the "s" of "Ann's cat"
        return False
    follows_the_user = subject[subject.index("user") + 1 :][:1] if "user" in subject else ["s"]
    if follows_the_user != ["s"] or subject[-1] in grammar.USERS:
        return False
    return any(not term.is_light for term in Terms(" ".join(subject)).all)
