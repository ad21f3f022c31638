"""When two texts are the same, and where a phrase occurs in one."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise

Span = tuple[int, int]
Finder = Callable[[str], Iterator[Span]]

# What history shows in place of an erased text.
ERASED = "⟦forgotten⟧"
# Scripts that are written without spaces between words.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
WORD_CHARACTER = f"[^\\W{UNSPACED}]"

# The full stop of a list number, as in "2. Hive repairs", ends no sentence.
_SENTENCE_END = r"(?:(?<!^\d)(?<!^\d\d)[.!?]+[\"')\]”’]*(?=\s|$)|[。！？；]+[”’」』）]*|\n)\s*"


def fold(text: str) -> str:
    """The form in which texts are compared: trimmed, NFC-normalised and case-folded."""
    return text.strip().lower() if text.isascii() else fold_untrimmed(text.strip())


def fold_untrimmed(text: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFC", text).casefold())


def phrase_of(text: str) -> str:
    """A fact's text as it would stand inside a longer sentence."""
    return fold(text).rstrip(".!?。！？ ") or fold(text)


def shorten(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def windows(folded: str, lengths: Collection[int], whole_words: bool) -> Iterator[Span]:
    """Every span of `folded` that has one of these lengths."""
    size = len(folded)
    edges: Collection[int] = range(size + 1)
    if whole_words:
        inside = f"(?<={WORD_CHARACTER})(?={WORD_CHARACTER})"
        edges = set(edges) - {found.start() for found in re.finditer(inside, folded)}
    for length in lengths:
        if length <= size:
            yield from ((start, start + length) for start in edges if start + length in edges)


def mentions(text: str, phrase: str) -> bool:
    """Whether `text` has the folded `phrase`, other than as part of a longer word."""
    folded = fold(text)
    return phrase in folded and any(
        folded[start:end] == phrase for start, end in windows(folded, [len(phrase)], True)
    )


def drop_sentences(text: str, find: Finder) -> str:
    """Remove each sentence that overlaps something that `find` reports in the folded text."""
    cuts = [0, *(end.end() for end in re.finditer(_SENTENCE_END, text, re.MULTILINE)), len(text)]
    sentences = [text[start:end] for start, end in pairwise(cuts)]
    folded = [fold_untrimmed(sentence) for sentence in sentences]
    spans = list(find("".join(folded)))
    if not spans:
        return text
    kept, position = [], 0
    for sentence, form in zip(sentences, folded, strict=True):
        if not any(start < position + len(form) and end > position for start, end in spans):
            kept.append(sentence)
        position += len(form)
    return "".join(kept).strip()
