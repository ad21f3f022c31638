"""The sentences that a mend leaves, though they may say what was removed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memcli._core.summaries import differences
from memcli._core.summaries.correcting import Correction
from memcli._core.summaries.finding import Search
from memcli._core.summaries.needing import is_needed
from memcli._core.summaries.parts import Role
from memcli._core.summaries.reading import Branch, Reading
from memcli._core.summaries.removals import Removed
from memcli._core.summaries.terms import Terms, size_of


class Left(NamedTuple):
    """One such sentence."""

    sentence: str
    wordings: list[str]  # of the part that comes closest: by itself, and with what leads to it
    corrected: str  # the first of those with the correction made, if it can be
    removed: Removed
    score: float  # up to 1
    is_sure: bool  # it does say it
    is_a_neighbour: bool  # it says the same of something else: "allergic to eggs"
    section: str = ""
    is_ambiguous: bool = False  # only a person can tell which of its words to change
    says_more: bool = False  # a cut would take other words too


def left_among(
    readings: Iterable[Reading], removed: Removed, search: Search
) -> Iterator[tuple[Reading, Left]]:
    correction = Correction(search.fact, removed.correction) if removed.correction else None
    is_short = size_of(search.fact.distinct) <= differences.SHORT
    for reading in readings:
        close = _outdated(reading, search, correction) if correction else search.to_quote(reading)
        if close is None:
            continue
        part, score = close
        corrected = correction.made_in(part.text) if correction else part.text
        has_another_value = is_short and differences.has_another_value(search.fact, part.in_setting)
        # Beside the new value, the old one is more likely that of something else.
        is_beside_the_new = correction is not None and correction.is_begun_in(reading.terms)
        lacks_the_object = has_another_value and not search.fact.all[-1].is_among(part.keys)
        seems_another = is_beside_the_new or lacks_the_object
        says_it = search.to_cut(reading) or search.saying_more(reading)
        left = Left(
            sentence=reading.text,
            wordings=part.wordings(),
            corrected=corrected if corrected != part.text and Terms(corrected).all else "",
            removed=removed,
            score=score,
            is_sure=bool(says_it) and not is_beside_the_new,
            is_a_neighbour=has_another_value,
            is_ambiguous=seems_another or _needs_a_person(reading, part, search, correction),
            says_more=search.has_words_of_its_own(part),
        )
        yield reading, left


def _needs_a_person(
    reading: Reading, part: Branch, search: Search, correction: Correction | None
) -> bool:
    """Whether a cut, or a swap of the words, could make the sentence say what is not so."""
    if search.may_be_another_matter(part) or part.part.role is Role.ENDING:
        return True
    if correction is None:
        return is_needed(part) or search.has_more_to_lose(part)
    if reading.text.count(part.text) > 1 or correction.is_spelt_out_in(reading.text):
        return True
    return correction.is_ambiguous_in(part) or correction.is_described_in(part.text)


def _outdated(
    reading: Reading, search: Search, correction: Correction
) -> tuple[Branch, float] | None:
    """`Search.to_quote` for a correction, which makes only some of the old words wrong."""
    if correction.is_made_in(reading.terms):
        return None
    if differences.is_past_or_planned(reading.text) and correction.is_said_in(reading):
        return None  # it tells of the change: "Once based in Exampleton, she now lives in Lisbon"
    close = search.to_quote(reading)
    if close and not _is_settled(reading, close[0], search, correction):
        closest, score = close
        if correction.is_made_in(closest.terms):  # so the old words are in another part
            return next(correction.with_old_words_in(reading.top), closest), score
        return close
    # A town that was wrong in one place may be wrong wherever it is named.
    names = {term.keys[0] for term in search.fact.all if term.is_a_name} & correction.lost
    parts = (it for it in reading.top.walk() if not names.isdisjoint(it.own.keys))
    part = None if correction.reverses else next(parts, None)
    return (part, 0.0) if part else None


def _is_settled(reading: Reading, closest: Branch, search: Search, correction: Correction) -> bool:
    """Whether the sentence has the correction, and the old words only for something else."""
    setting = closest.in_setting
    if correction.is_begun_in(setting) and correction.is_made_in(setting):
        return True
    return differences.is_a_look_alike(search.fact, setting) and correction.is_said_in(reading)
