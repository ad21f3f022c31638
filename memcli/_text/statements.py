"""What a fact says, apart from what it is filed under; and the evidence that two cannot both hold.

Evidence is narrow on purpose: two texts have to be the same but for one thing. So each text gives
a few keys, and only texts with an equal key are compared.
"""

import re
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import NamedTuple
from zlib import crc32

from memcli._text import vocabulary as known
from memcli._text.folding import fold
from memcli._text.likeness import Wording, essentials

# A heading, a lead-in or an entity, as `import` puts it in front of a text.
_LEAD_END = re.compile(r"(?<=\S)[*_]*(?::[*_]* |：[*_]* ?)(?=\S)")
_TABLE_ROW = re.compile(r"[^:;]+: [^;]*(; [^:;]+: [^;]*)+")
# A path, an address or an identifier is one word, however many others it shares a part with.
_OPAQUE = re.compile(r"[\w.~@+-]*(?:[/\\_]|\w[.@]\w)[\w./\\~@:%?=&#+-]*", re.ASCII)
_NO_IDENTIFIER = re.compile(r"[\d.,/_]*|\w+/\w+\.?|_+[^_]+_*|[^_]+_+")

_MONTH = "january|february|march|april|may|june|july|august|september|october|november|december"
_THERE_IS_ONE = (
    r"(?P<what>(?:(?:first|last|full|family|real|legal) )?name|surname|age|birthday|birthplace"
    r"|date of birth|time ?zone|blood type|home ?town|home address|wife|husband|spouse"
    r"|favou?rite \w+|名字|姓名|生日|年龄|时区|血型|家乡)"
)
# Whose it is, what there is one of, and its value. The second kind has to be a name.
_ONE_VALUE = re.compile(
    rf"(?P<whose>(?:.{{0,60}}(?:'s|的)|my|his|her|their|用户|我)? ?){_THERE_IS_ONE}"
    r"(?: is | ?[是叫为:] ?)(?P<value>[^,;()，；]{1,40})",
    re.IGNORECASE,
)
_ONE_PLACE = re.compile(
    r"(?P<whose>.{0,60}?)(?<![a-z])(?P<what>(?:lives?|resides?|based) in|married to"
    rf"|born in(?! (?:{_MONTH})\b)|is called|is named|(?:居住|住|定居|出生)在)(?: |(?<=在))"
    r"(?P<value>(?-i:[A-Z][^ ,;]*(?: [A-Z][^ ,;]*){0,2})|"
    r"[\u4e00-\u9fff]{2,3}(?<![省区县镇村街路楼家里边舍寓]))",
    re.IGNORECASE | re.ASCII,
)
# "His wife is Italian" and "Her favourite cafe is on Main Street" name nobody and nothing.
_DESCRIBES = re.compile(r"(?i)(in|on|at|near|from) .*|\w{3,}(ian|can|ese|ish|ic|ed)")
# "Non-fiction" denies nothing, and "5k races" counts nothing.
_NAMES_A_KIND = re.compile(r"(?i)\b(no|non|not)-\w|\d[a-z]{1,2} [a-z]{3,}s\b")
_PLACE = r"home.*|born in|birthplace|出生在|家乡"  # one may lie in the other, or have two names
_HOME = r"(lives?|resides?|based) in|(居住|住|定居)在"


class Evidence(NamedTuple):
    """Two texts cannot both be true if they have the same `key`, and different `value`s."""

    kind: str
    key: Hashable
    value: frozenset[str]

    def contradicts(self, other: "Evidence") -> bool:
        # "Lisbon" and "Portugal" are no rivals, nor are "Ann" and "Ann Lee".
        is_region = [not it.value.isdisjoint(known.REGIONS) for it in (self, other)]
        return self.value.isdisjoint(other.value) and is_region[0] == is_region[1]


class Statement:
    """A fact's text. `subject` is the entity that a knowledge graph has it under."""

    def __init__(self, text: str, subject: str = "", has_leads: bool = True) -> None:
        self.text, self.is_row, self._is_relation = text, False, False
        if row := _TABLE_ROW.search(text) if "; " in text and len(text) < 2000 else None:
            self.is_row = row.end() == len(text)
        *leads, body = _LEAD_END.split(text.partition("; ")[0] if self.is_row else text)
        if not (has_leads or self.is_row):
            leads, body = [], text
        elif self.is_row:  # its first cell says what the row is about
            leads, body = [*leads, body], text.partition("; ")[2]
        elif subject and text.startswith(f"{subject} "):
            leads, body, self._is_relation = [subject], text.removeprefix(subject), True
        self.leads, self._body = tuple(fold(lead).strip("*_ ") for lead in leads), body

    @property
    def topic(self) -> tuple[str, ...]:
        """Facts with different leads are about different things, and so are any two relations."""
        return (fold(self.text),) if self._is_relation else self.leads

    @cached_property
    def wording(self) -> Wording:
        """What it says, without its leads."""
        return Wording(_OPAQUE.sub(_as_one_word, self._body))

    def evidence(self) -> Iterator[Evidence]:
        if self.is_row or self._is_relation or len(self._body) > 400:
            return
        words = essentials(self.wording)
        if known.OF_ANOTHER_TIME.intersection(words) and "born" not in words:
            return
        if known.UNSPECIFIC.intersection(words) or _NAMES_A_KIND.search(self._body):
            return
        yield from self._denial(words)
        if known.DENIALS.isdisjoint(words):
            yield from self._numbers(words)
            yield from self._single_value()

    def _denial(self, words: list[str]) -> Iterator[Evidence]:
        """The same statement, denied in one of the two."""
        plain = [part for word in words for part in known.OPPOSITES.get(word, (word,))]
        rest = tuple(word.removesuffix("s") for word in plain if word != "not")
        denials = plain.count("not")
        is_a_choice = "instead" in words or ", not " in self._body
        if denials < 2 and rest and not is_a_choice and (rest[1:] or not self.leads):
            yield Evidence("denial", (self.leads, rest), frozenset([str(denials)]))

    def _numbers(self, words: list[str]) -> Iterator[Evidence]:
        """The same statement with another amount. A number that only names a thing is no amount."""
        tokens = [token for token in self.wording.tokens if token.isalnum() or token[0].isdigit()]
        is_about_now = known.PRESENT_TENSE.intersection(tokens[:6]) and not any(
            map(_is_past, tokens)
        )
        places = [place for place, token in enumerate(tokens) if _is_an_amount(token)]
        if is_about_now:
            for place in places:
                before, after = tokens[place - 1] if place else "", tokens[place + 1 : place + 2]
                if before in known.BEFORE_AN_AMOUNT | known.PRESENT_TENSE or after == ["岁"]:
                    others = tuple(word if word != tokens[place] else "" for word in words)
                    amount = re.sub(r"^0+|,|[.:]0+$", "", tokens[place])
                    yield Evidence("number", (self.leads, others), frozenset([amount]))

    def _single_value(self) -> Iterator[Evidence]:
        """Another value for something of which there is one."""
        body = self._body.strip("*_ .。!").replace("’", "'")
        leads, found = self.leads, _ONE_VALUE.fullmatch(body) or _ONE_PLACE.fullmatch(body)
        if not found and leads and len(leads) < 3:
            leads, found = leads[:-1], _ONE_VALUE.fullmatch(f"{leads[-1]}: {body}")
        if found:
            whose = [it for it in essentials(Wording(found["whose"])) if it not in known.SPEAKERS]
            what = re.sub(_HOME, "home", fold(found["what"]))
            value, kind = Wording(found["value"]), what.replace("favourite", "favorite")
            is_plain = found["value"].istitle() or not found["value"].isascii() or value.numbers
            if re.match("favorite|wife|husband|spouse", kind) and _DESCRIBES.fullmatch(value.text):
                return
            if is_plain or (value.words and kind.startswith("favorite")):
                names = frozenset([fold(found["value"])] if value.numbers else value.tokens)
                names |= {fold(found["value"])}
                key = leads, tuple(whose), kind, _form_of(value.text)
                yield Evidence("place" if re.fullmatch(_PLACE, kind) else "value", key, names)


def _form_of(value: str) -> str:
    """A date that is written otherwise, or a name in another script, may be the same one."""
    latin = re.sub(r"(?:[^\W\d\u0370-\U0010ffff]|['’.-](?!\d))+", "a", value)
    return re.sub(r"(.)(?: ?\1)+", r"\1", re.sub(r"[^\Wa0]", "字", re.sub(r"\d", "0", latin)))


def _as_one_word(found: re.Match[str]) -> str:
    """A word with digits, which no stemmer joins with another."""
    name = found[0].rstrip(".:")
    if _NO_IDENTIFIER.fullmatch(name):
        return found[0]
    return f"x{crc32(name.lower().encode()):08x}0{found[0][len(name) :]}"


def _is_an_amount(token: str) -> bool:
    is_a_year = len(token) == 4 and token[:2] in ("19", "20")
    return token[0].isdigit() and not is_a_year


def _is_past(token: str) -> bool:
    return len(token) > 4 and token.endswith("ed") and not token.endswith("eed")
