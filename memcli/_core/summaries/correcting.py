"""Making in a summary the change of words that a fact has had."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from memcli._core.summaries import differences, grammar
from memcli._core.summaries.finding import Search
from memcli._core.summaries.needing import ends_a_shared_statement, is_in_a_joint_statement
from memcli._core.summaries.reading import Branch, Reading
from memcli._core.summaries.terms import Terms, size_of
from memcli._text.replacing import occurrences, replaced

# Beyond these, a fact was written anew, and has no few words to swap.
_MOST_SWAPS, _LONGEST_SWAP, _LONGEST_FACT = 3, 8, 400  # in words
_TOKEN = r"[\u3040-\u9fff]|\d+(?:[.,:/-]\d+)+|[^\W\u3040-\u9fff]+(?:[-'’][a-zA-Z]{2,})*[+#]*|\S"
_YEAR = r"(?<!\d)(?:19|20)\d\d(?!\d)"
_AFTER_A_NAME = r", (?:an? |the |[A-Z]|where |which )| [(\d]"


class Swap(NamedTuple):
    """Words of the old text, and those that the new one has in their place."""

    old: str
    new: str
    is_first: bool  # so its capital may be only that of a sentence

    @property
    def may_be_of_a_name(self) -> bool:
        return not (self.is_first or self.old[0].islower() or self.old[0].isdigit())

    @property
    def is_of_a_number(self) -> bool:
        return any(term.is_a_number for term in Terms(self.old).all)

    def made_in(self, text: str) -> str:
        def wording(found: str) -> str:
            if self.is_first and found[0].islower() and self.old[0].isupper():
                return self.new[:1].lower() + self.new[1:]
            if self.old.islower() and found == self.old.capitalize() and text.startswith(found):
                return self.new[:1].upper() + self.new[1:]
            return self.new

        spans = occurrences(text, self.old.lower(), unless_within=self.new)
        if not self.new:
            spans = [(len(text[:start].rstrip(", ")), end) for start, end in spans]
        return replaced(text, spans, wording)


class Correction:
    """How a fact's new text differs from its old one."""

    def __init__(self, old: Terms, new: str) -> None:
        self._old, self.new = old, Terms(new)

    @cached_property
    def reverses(self) -> bool:
        """Whether it says that the old text no longer holds: "Used to live in Exampleton"."""
        is_of_another_time = differences.are_of_other_times(self._old, self.new)
        return is_of_another_time or differences.are_contrary(self._old, self.new)

    @cached_property
    def lost(self) -> set[str]:
        """The keys of what is no longer true."""
        if self.reverses:
            return set(self._old.keys)
        lacking = self._old.lacking_in(self.new.keys)
        swapped = (Terms(swap.old).all for swap in self.swaps if swap.old in swap.new)
        return {key for terms in (lacking, *swapped) for term in terms for key in term.keys}

    @cached_property
    def swaps(self) -> list[Swap]:
        """Empty unless a few words have changed, and the rest is as it was."""
        old, new = (_tokens(it.text) for it in (self._old, self.new))
        if self.reverses or max(len(old), len(new)) > _LONGEST_FACT:
            return []
        old_words, new_words = ([token[0].lower() for token in own] for own in (old, new))
        matcher = SequenceMatcher(None, old_words, new_words, autojunk=False)
        swaps = []
        for kind, start, end, new_start, new_end in matcher.get_opcodes():
            if kind == "insert" and (wider := _with_rest_of_name(new, new_start, new_end)):
                start, end = start + wider[0] - new_start, end + wider[1] - new_end
                new_start, new_end = wider
            if kind != "equal" and start < end:
                if start and new_start and not Terms(_text_of(old[start:end])).all:
                    start, new_start = start - 1, new_start - 1  # a small word alone is too common
                if max(end - start, new_end - new_start) > _LONGEST_SWAP:
                    return []
                words = _text_of(old[start:end]), _text_of(new[new_start:new_end])
                swaps.append(Swap(*words, is_first=start == 0))
        kept = self._old.found_in(self.new.keys)
        is_only_a_value = len(swaps) == 1 and not swaps[0].is_first
        return swaps if len(swaps) <= _MOST_SWAPS and (size_of(kept) or is_only_a_value) else []

    def made_in(self, text: str) -> str:
        for swap in self.swaps:
            if Terms(swap.old).all:
                text = swap.made_in(text)
        return text

    def is_ambiguous_in(self, part: Branch) -> bool:
        """Whether the old value may also be that of something else: "A 20 mg with B 20 mg"."""
        for number in (swap.old for swap in self.swaps if swap.old[0].isdigit()):
            if len(occurrences(part.text, number)) > len(occurrences(self._old.text, number)):
                return True
        outdated = self.with_old_words_in(part)
        return any(ends_a_shared_statement(it) or is_in_a_joint_statement(it) for it in outdated)

    def with_old_words_in(self, part: Branch) -> Iterator[Branch]:
        """Each part below it, and it too, whose own words have what is no longer true."""
        return (it for it in part.walk() if not self.is_made_in(it.own))

    def is_begun_in(self, text: Terms) -> bool:
        """Whether a text has the new words, whatever else it has."""
        gained = self.new.lacking_in(self._old.keys)
        return bool(gained) and all(term.is_among(text.keys) for term in gained)

    def is_described_in(self, text: str) -> bool:
        """Whether an old name has details that fit no other: "Vue 3", "Seattle, Washington"."""
        names = (swap.old for swap in self.swaps if swap.may_be_of_a_name)
        places = [span for name in names for span in occurrences(text, name)]
        details = re.findall(_YEAR, text) if places else []  # "at Acme since 2015"
        for start, end in places:
            if re.match(_AFTER_A_NAME, text[end:]) and text[start].isupper():
                return True
            # One character may be all that differs: "苏州" and "杭州".
            details += re.findall(f"(?:{grammar.CHINESE_REGION}).?$", text[:start])
            details += re.findall(f"^{grammar.CHINESE_DISTRICT}", text[end:])
        return any(detail not in self._old.text for detail in details)

    def is_spelt_out_in(self, text: str) -> bool:
        """Whether what an old number counts is listed: "two children, Ava and Leo"."""
        counts = (swap.old for swap in self.swaps if swap.is_of_a_number)
        ends = (end for count in counts for _, end in occurrences(text, count))
        return any(re.match(r" [a-z]+(?:, [A-Z]|:| \()", text[end:]) for end in ends)

    def is_said_in(self, reading: Reading) -> bool:
        """Whether a part of the sentence says the new text already."""
        if self.reverses or self.new.keys <= self._old.keys:
            return False
        leaves = (part for part in reading.top.walk() if not part.part.is_lead)
        return any(self.new.keys <= part.keys_in_setting for part in leaves)

    def is_made_in(self, text: Terms) -> bool:
        """Whether a text has nothing that is no longer true."""
        if self.reverses:
            return False
        has_grown_names = any(swap.old in swap.new for swap in self.swaps)
        if has_grown_names and self.made_in(text.text) == text.text:
            return True
        return self.lost.isdisjoint(text.keys)


def corrected(
    reading: Reading, parts: list[Branch], search: Search, correction: Correction
) -> tuple[list[Branch], str]:
    """Those of the `parts` that have to be cut, and the sentence with the others corrected."""
    text, stating = reading.text, parts
    if not correction.lost:
        return [], text
    if not parts and (wider := search.saying_more(reading)):
        # In "lives and works in Exampleton", only one of the two was corrected.
        stating = [] if differences.joins_more(search.fact, wider.terms) else [wider]
    outdated = [it for part in stating for it in _outdated_in(part, correction)]
    if correction.is_said_in(reading):  # "uses Python and Go", where Go replaces Python
        return outdated if parts else [], text
    doomed = []
    for part in sorted(outdated, key=lambda it: it.span, reverse=True):
        if correction.is_ambiguous_in(part) or correction.is_spelt_out_in(reading.text):
            continue
        new = Terms(correction.made_in(part.text))
        if new.all and correction.is_made_in(new) and not correction.is_described_in(part.text):
            text = text[: part.span[0]] + new.text + text[part.span[1] :]
        elif parts:
            doomed.append(part)
    return doomed, text


def _outdated_in(part: Branch, correction: Correction) -> Iterator[Branch]:
    """The smallest parts that have what is no longer true."""
    if correction.is_made_in(part.own) or (part.part.is_lead and not part.own.all):
        for child in part.children:
            yield from _outdated_in(child, correction)
    else:
        yield part


def _tokens(text: str) -> list[re.Match[str]]:
    return list(re.finditer(_TOKEN, text.rstrip(".!。 ")))


def _text_of(tokens: list[re.Match[str]]) -> str:
    return tokens[0].string[tokens[0].start() : tokens[-1].end()] if tokens else ""


def _with_rest_of_name(tokens: list[re.Match[str]], start: int, end: int) -> tuple[int, int] | None:
    """Most added words leave the old ones true. "New" before "York" does not."""
    is_a_name = [bool(place) and token[0][0].isupper() for place, token in enumerate(tokens)]
    if not all(is_a_name[start:end]):
        return None
    if is_a_name[end : end + 1] == [True]:
        return start, end + 1
    return (start - 1, end) if start and is_a_name[start - 1] else None
