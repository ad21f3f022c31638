"""The telling words of a text."""

import re
from collections.abc import Collection
from functools import cache, cached_property, lru_cache
from itertools import pairwise, takewhile
from typing import NamedTuple

from memcli._core.summaries import forms, grammar
from memcli._text import vocabulary as known
from memcli._text.folding import UNSPACED, WORD_CHARACTER, fold, unaccented
from memcli._text.roots import root_of

# What a word such as "uses", and a Chinese character, count for beside any other word.
_LIGHT, _CHARACTER = 0.35, 0.6
_LIGHT_ROOTS = {*map(root_of, known.LIGHT_VERBS), "used", "own"}
_LETTERS = frozenset("ADLS")  # as in "vitamin A": no article or ending
_DENIAL_REACH = 2  # terms
_DATE = r"\d{4}-[01]\d-[0-3]\d(?!\d)"
_ORDINAL = r"\d+(?:st|nd|rd|th)\b"


class Term(NamedTuple):
    """A word, or a Chinese character. A text has it if it has one of the `keys`."""

    keys: tuple[str, ...]  # a word's root and that of its kin, or a character with each neighbour
    size: float = 1.0
    is_value: bool = False  # a name or a number
    is_denied: bool = False

    @property
    def is_light(self) -> bool:
        return self.size <= _LIGHT

    @property
    def is_a_name(self) -> bool:
        return self.is_value and self.keys[0].isalpha()

    @property
    def is_a_number(self) -> bool:
        return self.keys[0][0].isdigit()

    @property
    def may_be_of_a_date(self) -> bool:
        return self.is_a_number or self.keys[0].startswith("month ")

    @property
    def is_distinctive(self) -> bool:
        """Whether it is a name, or a number that is no mere count."""
        return self.is_a_name or (self.is_value and self.size == 1 and len(self.keys[0]) > 2)

    def is_among(self, keys: Collection[str]) -> bool:
        return self.keys[0] in keys or self.keys[-1] in keys  # it has one key, or two


class Terms:
    """A text's terms, in order."""

    def __init__(self, text: str, begins_a_sentence: bool = True) -> None:
        self.text = text
        plain = text.replace("’", "'").replace("not only ", "").replace("every other", "alternate")
        self.tokens = _tokeniser(text.isascii()).findall(unaccented(plain))
        self.all = _terms_in(self.tokens, begins_a_sentence)
        self.keys = frozenset([key for term in self.all for key in term.keys])

    @cached_property
    def distinct(self) -> list[Term]:
        return list({term.keys: term for term in self.all}.values())

    @cached_property
    def denied(self) -> frozenset[str]:
        """The keys that it has only after a denial."""
        return self.keys - {key for term in self.all if not term.is_denied for key in term.keys}

    @property
    def first_token(self) -> str:
        return self.tokens[0] if self.tokens else ""

    @property
    def has_a_denial(self) -> bool:
        return any(term.is_denied for term in self.all)

    def tokens_before(self, other: "Terms", at_most: int | None = None) -> list[str]:
        """Its tokens up to the first one that the `other` text has too."""
        return list(takewhile(lambda token: not other.has(token), self.tokens[:at_most]))

    def has(self, token: str) -> bool:
        return not self.keys.isdisjoint(Terms(token).keys)

    def found_in(self, keys: Collection[str]) -> list[Term]:
        return [term for term in self.distinct if term.is_among(keys)]

    def lacking_in(self, keys: Collection[str]) -> list[Term]:
        return [term for term in self.distinct if not term.is_among(keys)]


def size_of(terms: Collection[Term]) -> float:
    """About how many words they are."""
    return sum(term.size for term in terms)


def telling_size_of(terms: Collection[Term]) -> float:
    """The same without the light words."""
    return size_of([term for term in terms if not term.is_light])


def _terms_in(tokens: list[str], is_first: bool) -> list[Term]:
    terms: list[Term] = []
    reach = 0
    for token, following in pairwise([*tokens, ""]):
        word = token.lower() if token.isascii() else fold(token)
        if word in grammar.DENIALS:
            reach = _DENIAL_REACH
        elif word in known.CLAUSE_STARTS:
            reach = 0
        elif word not in grammar.SILENT or token == "May" or (token in _LETTERS and not is_first):
            small_word = following if following in forms.AFTER_A_VERB else ""
            own = _terms_of(word, token[0].isupper() and not is_first, small_word)
            if reach:
                own = [*(term._replace(is_denied=True) for term in own[:reach]), *own[reach:]]
                reach = max(0, reach - len(own))
            terms += own
        is_first = word in ".!?:;"
    return terms


@lru_cache(maxsize=1 << 16)
def _terms_of(word: str, is_name: bool, small_word: str) -> list[Term]:
    if not word.isascii() and re.match(f"[{UNSPACED}]", word):
        if word in grammar.LIGHT_CHINESE:
            return [Term((known.SYNONYMS.get(word) or known.KINDRED.get(word, word),), _LIGHT)]
        if len(word) == 2:
            return [Term((word,), 2 * _CHARACTER)]
        pairs = ["", *map("".join, pairwise(word)), ""]
        return [Term(tuple(filter(None, own)) or (word,), _CHARACTER) for own in pairwise(pairs)]
    if word[0].isdigit() and re.fullmatch(_DATE, word):  # so that it equals "3 May 2026"
        year, month, day = map(int, word.split("-"))
        return [Term((key,), _CHARACTER, True) for key in (f"{day}", f"month {month}", f"{year}")]
    if word[0].isdigit() and re.fullmatch(_ORDINAL, word):
        return [Term((word[:-2],), is_value=True)]
    if word in grammar.MONTHS:
        return [Term((f"month {grammar.MONTHS.index(word) + 1}",), _CHARACTER, True)]
    usual = known.SYNONYMS.get(word) or known.NUMBERS.get(word) or word
    root, kindred = root_of(forms.IRREGULAR.get(usual, usual)), known.KINDRED.get(word)
    kin = root_of(kindred) if kindred else forms.kin_of(word, small_word)
    is_light = not is_name and (word in grammar.PADDING or root in _LIGHT_ROOTS)
    keys = (root, kin) if kin else (root,)
    return [Term(keys, _LIGHT if is_light else 1.0, is_name or usual[0].isdigit())]


@cache
def _tokeniser(is_ascii: bool) -> re.Pattern[str]:
    """Words, numbers and stops. A run of Chinese ends at each word that memcli knows."""
    letter = "[a-zA-Z0-9]" if is_ascii else f"(?:(?!_){WORD_CHARACTER})"
    forms = [r"[a-zA-Z]{2,6}(?=n't)|n't", _DATE, _ORDINAL, r"\d+(?:[.,:]\d+)*"]
    forms += [f"{letter}+[+#]*", "[,;:.!?()，；。、]"]
    if not is_ascii:
        listed = (*grammar.SILENT, *grammar.DENIALS, *grammar.LIGHT_CHINESE, *grammar.PEOPLE)
        # Most single characters are also a part of other words.
        words = (
            it for it in listed if it > "\u3000" and (it[1:] or it in "的了是在和与及不没未无")
        )
        stop = "|".join(sorted(words, key=lambda word: (-len(word), word)))
        forms += [stop, f"(?:(?!{stop})[{UNSPACED}])+"]
    return re.compile("|".join(forms))
