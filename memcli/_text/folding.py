"""When two texts are the same, and where a phrase occurs in one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import Literal, NamedTuple, Self

from memcli._text.plurals import plurals_of

_FEW_PHRASES = 20

Span = tuple[int, int]
Finder = Callable[[str], Iterable[Span]]

# Scripts that are written without spaces between words.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
# Accents and vowel signs, which `\w` leaves out: Latin to Arabic, the Indic scripts, and beyond.
_MARKS = (
    "\u0300-\u036f\u0483-\u0489\u0591-\u05bd\u05bf\u05c1\u05c2\u0610-\u061a\u064b-\u065f\u0670"
    "\u06d6-\u06dc\u0900-\u0963\u0971-\u0df3\u0eb1-\u0ecd\u0f71-\u0fbc\u102b-\u103e\u17b4-\u17d3"
)
WORD_CHARACTER = f"(?:[^\\W{UNSPACED}]|[{_MARKS}])"

FULL_STOPS = (".", "。")
# The full stop of a list number, as in "2. Hive repairs", ends no sentence. Nor does a title's.
_NO_END = (
    *(r"^\d", r"^\d\d", r"[:;.] \d", r"['(]\d", r"\be\.g", r"\bi\.e", r"\bvs"),
    *(r"\bDr", r"\bM[rs]", r"\bMrs", r"\bProf", r"\b(?:at|in|of|to) St", r"\bfrom St"),
)
_STOP = "[.!?]" + "".join(f"(?<!{it}[.])" for it in _NO_END) + r"[.!?]*[\"')\]”’]*(?=\s|$)"
# Nor does one that a word in lower case follows, after "Ph.D.", "Inc." or "Yahoo!".
_STOP += r"(?!(?:(?<=[A-Z][.])|(?<=Inc[.])|(?<=etc[.])|(?<=[!?])) [a-z])"
# A model sometimes leaves out the space. "torch.Tensor" must not pass for that.
_OPENER = (
    "(?:She|He|Her|His|They|Their|The|This|User|It|In|On|Also|Is|Has|[A-Z][a-z]+(?:s|ed|ing|ly))"
)
# Nor does a middle initial: "Ursula K. Le Guin".
_INITIAL = "|".join(f"(?<=[A-Z][a-z]{{{length}}} [A-Z][.])" for length in range(2, 9))
_STOP += rf"(?!(?:{_INITIAL}) (?!{_OPENER}\b)[A-Z])"
_STOP_WITHOUT_SPACE = rf"[.!?](?<=[a-z]{{3}}.)(?={_OPENER},? [a-zA-Z])"
_SENTENCE_END = (
    rf"(?=[.!?。！？；\n])(?:{_STOP}|{_STOP_WITHOUT_SPACE}|[。！？；]+[”’」』）]*|\n)\s*"
)
# What a keyboard gives for each typographic form. The last group cannot be seen at all.
_AS_TYPED = {
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe58\ufe63",
    "'": "\u2018\u2019\u201a\u201b\u2032\u02bc",
    '"': "\u201c\u201d\u201e\u201f\u2033\u00ab\u00bb",
    "...": "\u2026",
    "": "\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067"
    "\u2068\u2069\ufe0e\ufe0f\ufeff",
}


def fold(text: str) -> str:
    """The form in which texts are compared: as a reader sees them, and in any case."""
    return " ".join((text.lower() if text.isascii() else _as_typed(text)).split())


def fold_untrimmed(text: str) -> str:
    """`fold` for a piece of a longer text, which keeps a space at either end."""
    return re.sub(r"\s+", " ", _as_typed(text))


def _as_typed(text: str) -> str:
    text = normalized("NFC", _with_typed_forms()(text)).casefold()
    return normalized("NFC", text.replace("i\u0307", "i"))  # what İ folds to


def normalized(form: Literal["NFC", "NFD", "NFKC"], text: str) -> str:
    """Unicode normalisation, in pieces: Python takes quadratic time on a long run of marks."""
    if len(text) <= 1000:
        return unicodedata.normalize(form, text)
    pieces = re.split(r"([^\0-\x7f](?<!\w)[^\w\0-\x7f]{99})", text)
    return "".join([unicodedata.normalize(form, piece) for piece in pieces])


@cache
def _with_typed_forms() -> Callable[[str], str]:
    # Only the block of full-width forms: NFKC on everything would also make 10² equal to 102.
    widths = {it: unicodedata.normalize("NFKC", it) for it in map(chr, range(0xFF01, 0xFFEF))}
    return _replacing(widths | {it: typed for typed, forms in _AS_TYPED.items() for it in forms})


@cache
def _without_strokes() -> Callable[[str], str]:
    return _replacing(dict(zip("øłđħØŁĐĦ", "oldhOLDH", strict=True)))  # Unicode keeps these whole


def _replacing(table: dict[str, str]) -> Callable[[str], str]:
    """`str.translate` looks up every character, and takes ten times as long where few change."""
    return partial(re.compile(f"[{''.join(table)}]").sub, lambda found: table[found[0]])


def unaccented(text: str) -> str:
    if text.isascii():
        return text
    bare = re.sub("[\u0300-\u036f]", "", normalized("NFD", text))
    return _without_strokes()(normalized("NFC", bare))


# The stemmer is slow, and leaves a word with any other ending as it is.
_INFLECTED = (*"seyil", "ed", "ing", "er", "ator", "ic", "nt", "ist", "ism", "ion")


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    if word.isalpha() and not word.endswith(_INFLECTED):
        return word
    from snowballstemmer.english_stemmer import EnglishStemmer

    return str(EnglishStemmer().stemWord(word))


def phrase_of(text: str) -> str:
    """A fact's text as it would stand inside a longer sentence."""
    folded = fold(text)
    return folded.rstrip(".!?。 ") or folded


@cache
def _inside_a_word() -> re.Pattern[str]:
    return re.compile(f"(?<={WORD_CHARACTER}){WORD_CHARACTER}")


def splits_a_word(folded: str, position: int) -> bool:
    """Whether there is a letter of one word on each side of this position."""
    return _inside_a_word().match(folded, position) is not None


def are_whole_words(folded: str, start: int, end: int) -> bool:
    """Whether this span splits no word. Nor may it end at the point in a number like 3.1."""
    if folded[end - 1] == "." and re.fullmatch(r"\d\.\d", folded[end - 2 : end + 1]):
        return False
    return not (splits_a_word(folded, start) or splits_a_word(folded, end))


class Needle(NamedTuple):
    """What `--match` and `--word` look for."""

    folded: str
    whole_words: bool
    ignores_accents: bool = False
    plurals: tuple[str, ...] = ()  # which count as the word itself

    @classmethod
    def of(cls, text: str, whole_words: bool) -> Self:
        """A whole word is also found in the plural, and with accents unless it has its own."""
        folded = fold(text)
        if not whole_words:
            return cls(folded, whole_words=False)
        return cls(folded, True, unaccented(folded) == folded, plurals_of(folded))

    def in_any_accents(self) -> Self:
        if not (bare := unaccented(self.folded)):
            return self
        plurals = tuple(map(unaccented, self.plurals))
        return self._replace(folded=bare, ignores_accents=True, plurals=plurals)

    @property
    def has_a_stop(self) -> bool:
        return len(self.folded) > 1 and self.folded.endswith(FULL_STOPS)

    def without_its_stop(self, whole_words: bool) -> Self:
        return self.of(self.folded[:-1], whole_words) if self.has_a_stop else self

    def form_of(self, text: str) -> str:
        return unaccented(fold(text)) if self.ignores_accents else fold(text)

    def is_in(self, text: str) -> bool:
        folded = self.form_of(text)
        return (self.folded in folded or bool(self.plurals)) and any(self.spans(folded))

    def is_in_a_fact(self, text: str) -> bool:
        """A fact ends a sentence, with whichever mark its writer has put there, or with none."""
        if self.is_in(text):
            return True
        return self.has_a_stop and self.is_in(phrase_of(text) + self.folded[-1])

    def has_its_words_in(self, text: str) -> bool:
        """With or without its full stop."""
        if self.is_in(text):
            return True
        return self.has_a_stop and self.without_its_stop(whole_words=True).is_in(text)

    def spans(self, folded: str) -> Iterator[Span]:
        for form in (self.folded, *self.plurals):
            start = -1
            while form and (start := folded.find(form, start + 1)) >= 0:
                end = start + len(form)
                if not self.whole_words or are_whole_words(folded, start, end):
                    yield start, end

    def longer_words(self, text: str) -> Iterator[str]:
        """The words of `text` of which this is only a part."""
        folded = fold(text)
        for span in self.spans(folded):
            start, end = span
            while splits_a_word(folded, start):
                start -= 1
            while splits_a_word(folded, end):
                end += 1
            if (start, end) != span:
                yield folded[start:end]


def mentions(text: str, phrase: str) -> bool:
    """Whether `text` has the folded `phrase`, other than as part of a longer word."""
    return Needle(phrase, whole_words=True).is_in(text)


class Phrases:
    """Many folded phrases, filed under their rarest word, so that a text meets only a few."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._words = re.compile(f"{WORD_CHARACTER}+|\\S").findall
        words = {phrase: self._words(phrase) for phrase in phrases if phrase}
        self._phrases = list(words)
        uses = Counter(word for own in words.values() for word in own)
        self._by_word: dict[str, list[str]] = {}
        for phrase, own in words.items():
            rarest = min(own, key=lambda word: (uses[word], -len(word)))
            self._by_word.setdefault(rarest, []).append(phrase)

    def any_in(self, text: str) -> bool:
        return any(self.found_in(text))

    def found_in(self, text: str) -> Iterator[str]:
        folded, candidates = fold(text) if self._phrases else "", self._phrases
        if len(candidates) > _FEW_PHRASES:  # with fewer, splitting a long text would take longer
            words = self._by_word.keys() & self._words(folded)
            candidates = [phrase for word in words for phrase in self._by_word[word]]
        return (phrase for phrase in candidates if phrase in folded and mentions(folded, phrase))


def sentences_of(text: str) -> list[str]:
    """Split into sentences. Each keeps the space after it, so that they join into the text."""
    cuts = [0, *(end.end() for end in re.finditer(_SENTENCE_END, text, re.MULTILINE)), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]
