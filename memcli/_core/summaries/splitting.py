"""Where a sentence may be split: at its punctuation and its small words.

In doubt it keeps words together. A part that is too large is quoted instead of cut, but one that
is too small would leave nonsense behind.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from memcli._core.summaries import forms, grammar, phrases
from memcli._core.summaries.phrases import Word, Words, without_adverbs

BRACKETED = re.compile(r"\((?:[^()]|\([^()]*\))*\)|（[^（）]*）")
MARKER = re.compile(r"(?:[-•] |\(?\d\d?[).] |[（(]?\d\d?[)）](?=\D)) *")
_QUOTED = r"""\[[^][]*]|`[^`]*`|"[^"]*"|“[^“”]*”|《[^《》]*》|(?<!\w)'[^']*'(?![a-zA-Z])"""
_COMMA_OF_A_DATE = r"([A-Z][a-z]+ \d\d?(?:st|nd|rd|th)?),(?= \d{4}\b)"
_HIDDEN = "\ue000"
_WORD = re.compile(r"[^\s,;:]+")
_LOOK_AHEAD = 60  # characters


class Piece(NamedTuple):
    """The words between two joints, and the joint before them."""

    joint: str
    start: int
    end: int

    @property
    def link(self) -> str:
        """The word in its joint, if there is one."""
        return self.joint.strip(",;: ，；：").lower()

    @property
    def sign(self) -> str:
        return self.joint.strip()[:1].translate(str.maketrans("，；：", ",;:"))


class Splitter:
    """One sentence. `bare` hides what stands in brackets or quotes, where no joint counts."""

    def __init__(self, text: str) -> None:
        self.bare = re.sub(f"{BRACKETED.pattern}|{_QUOTED}", hidden, text)
        self.bare = re.sub(_COMMA_OF_A_DATE, r"\1 ", self.bare)
        self.words = cache(self._words)
        words = _WORD.findall(self.bare.lower())
        self.is_foreign = grammar.is_foreign(words)
        characters = () if text.isascii() else self.bare
        self.is_chinese = sum("\u3040" <= it <= "\u9fff" for it in characters) > len(words) / 2

    def pieces(self, start: int) -> Iterator[Piece]:
        joint = ""
        for found in _joint(self.is_chinese).finditer(self.bare, start):
            piece = Piece(joint, start, found.start())
            if self._can_end(piece, Piece(found[0], found.end(), found.end() + _LOOK_AHEAD)):
                yield piece
                joint, start = found[0], found.end()
        yield Piece(joint, start, len(self.bare))

    def _words(self, start: int, end: int) -> Words:
        found = _WORD.finditer(self.bare, start, end)
        return [
            Word(it[0].lower().replace("’", "'"), it.start(), it[0][0].isupper()) for it in found
        ]

    def subject_length(self, words: Words) -> int:
        return phrases.subject_length(words, self.is_foreign)

    def is_marked(self, piece: Piece) -> bool:
        """Whether it begins with a bullet or a number."""
        return MARKER.match(self.bare, piece.start) is not None

    def describes_the_subject(self, words: Words) -> bool:
        """Whether they are like "She is a nurse", or just "Senior nurse"."""
        predicate = words[self.subject_length(words) :]
        if len(predicate) < len(words) or phrases.has_a_copula(words):
            has_an_article = any(it.is_determiner for it in without_adverbs(predicate)[1:2])
            return phrases.has_a_copula(predicate) and has_an_article
        is_a_statement = any(it.is_verb or it.is_participle or it.is_preposition for it in words)
        return not (is_a_statement or forms.may_be_a_verb(words[0].text))

    def _can_end(self, piece: Piece, ahead: Piece) -> bool:
        """Whether the joint `ahead` ends this piece, and does not stand within a phrase."""
        before, after = self.words(piece.start, piece.end), self.words(ahead.start, ahead.end)
        text = self.bare[piece.start : piece.end]
        if not (before and after):
            return False
        if self.is_marked(ahead) or ahead.sign == ";":
            return True
        if self.is_chinese:
            return not _belong_together_in_chinese(text, ahead, self.bare[ahead.start : ahead.end])
        if ahead.sign == ":":
            return not self.bare[before[-1].start : piece.end].isupper()
        if ahead.joint == " ":
            return self._can_do_without(before, after)
        begins_a_clause = piece.joint in ("", "; ", ": ") and "," not in text
        if begins_a_clause and not ahead.link and phrases.is_an_introduction(before):
            return False
        if ahead.joint == " yet " and before[-1].text.endswith(("not", "n't")):
            return False
        if ahead.link in grammar.CONTRASTS and ahead.sign != ",":
            return not phrases.ends_before_its_noun(before)  # "a warm but formal tone"
        if ahead.link and ahead.link not in grammar.CONJUNCTIONS:
            return True
        if ahead.link and ahead.sign == "," and not phrases.share_an_object(before, after):
            return True
        if ahead.link and phrases.is_half_a_subject(before, after):
            return False
        if self.subject_length(after):
            return True
        return not phrases.belong_together(before, ahead.link, after)

    def _can_do_without(self, before: Words, after: Words) -> bool:
        """Whether words are whole without the tail that follows them with no comma."""
        last, first = without_adverbs(before)[-1], after[0].text
        is_a_verb = phrases.is_a_verb_at(before, before.index(last))
        is_open = (is_a_verb or last.is_participle) and not last.is_capitalised
        is_open |= first not in grammar.RELATIVES and any(
            word.text in grammar.WITH_TWO_OBJECTS for word in before
        )
        is_open |= last.text in grammar.WITH_CIRCUMSTANCES and not last.is_capitalised
        if is_open or last.is_determiner or last.is_preposition or last.text in grammar.PARTICLES:
            return False
        if len(before) == self.subject_length([*before, *after]):
            return False
        if first == "that":
            has_a_verb = any(word.is_verb for word in before[:-1])
            verb = without_adverbs(after[1:] or after)[0]
            goes_on = verb.is_verb or (forms.may_be_a_verb(verb.text) and not verb.is_capitalised)
            return has_a_verb and goes_on and not last.is_adjective
        if first in ("at", "in", "for", "as"):
            is_a_role = first == "at" and self.describes_the_subject(before)
            return is_a_role or phrases.circumstances_in(before) > 0
        goes_on = any(word.begins_an_object or word.is_preposition for word in after[1:2])
        if first in grammar.DESCRIBING and not goes_on:
            return False
        return len(before) > 1 and not forms.is_adverb(before[-1].text)


def _belong_together_in_chinese(before: str, ahead: Piece, after: str) -> bool:
    if ahead.sign == ",":
        return re.fullmatch(grammar.CHINESE_INTRODUCTION, before) is not None
    rest = re.split("[，；：,;]|以及", after)[0]
    if re.fullmatch(grammar.CHINESE_OPEN, before):
        return not ("对" in before[:3] and re.search(grammar.CHINESE_ATTITUDE, rest))
    if not re.fullmatch(grammar.CHINESE_CONJUNCTION, ahead.joint.strip()) or ahead.link == "以及":
        return False
    if re.match(f"(?:{'|'.join(sorted(grammar.CHINESE_PEOPLE))})..", rest):
        return True  # it means "with": "每周和同事踢球"
    return "、" in rest  # the list goes on: "甲和乙、丙"


def hidden(found: re.Match[str]) -> str:
    is_a_marker = re.fullmatch(r"[(（]\d\d?[)）]", found[0])
    return found[0] if is_a_marker else _HIDDEN * len(found[0])


@cache
def _joint(is_chinese: bool) -> re.Pattern[str]:
    if is_chinese:
        signs = f"[，；：,] ?(?:{grammar.CHINESE_LINK}|以及)?|、|[;:] "
        return re.compile(f"{signs}| +(?={MARKER.pattern})| ?(?:{grammar.CHINESE_CONJUNCTION}) ?")
    links = grammar.CONJUNCTIONS | grammar.CONTRASTS | grammar.BEFORE_A_CLAUSE
    link = f"(?:as well as|AND|{'|'.join(sorted(links))}) "
    tail = "|".join(sorted(grammar.BEFORE_ANY_TAIL | grammar.DESCRIBING))
    forms = (
        f" ?[,;:] +(?:so (?!that)|{link})?",
        r":\*\* ",
        f" {link}",
        f" (?=(?:such as|that|{tail}) |before [a-z]+ing |(?:at|in|for) [A-Z]|as an? )",
        f" +(?={MARKER.pattern}[^a-z]|• )",
        " ?(?:—|--) ?| – | - (?=[a-z])",
    )
    return re.compile("|".join(forms))
