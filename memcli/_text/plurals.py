"""The plurals of an English word, for `--word`."""

import re

_IRREGULAR = {
    "child": "children",
    "foot": "feet",
    "knife": "knives",
    "man": "men",
    "mouse": "mice",
    "tooth": "teeth",
    "wife": "wives",
    "woman": "women",
}
# These only look like the plural of a shorter word, and a `forget` must not take them for one.
_OTHER_WORDS = {"as", "does", "goes", "has", "his", "is", "its", "news", "us", "was", "yes"}


def plurals_of(folded: str) -> tuple[str, ...]:
    """The folded phrase with its last word in the plural, in each way that this may be spelled."""
    if not re.fullmatch("[a-z\u00df-\u017f]", folded[-1:]):
        return ()
    word = re.split(r"\W", folded)[-1]
    start = folded.removesuffix(word)
    return tuple(start + plural for plural in _spellings(word) if plural not in _OTHER_WORDS)


def _spellings(word: str) -> list[str]:
    if word in _IRREGULAR:
        return [_IRREGULAR[word]]
    if word.endswith("sis"):
        return [f"{word[:-2]}es"]
    if word.endswith(("s", "x", "z", "sh")):
        return [f"{word}es"]
    if word.endswith(("ch", "o")):  # churches but stomachs, tomatoes but pianos
        return [f"{word}es", f"{word}s"]
    if re.search("[^aeiou]y$", word):  # a name keeps its y
        return [f"{word[:-1]}ies", f"{word}s"]
    return [f"{word}s"]
