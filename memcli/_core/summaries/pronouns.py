"""Sentences that hang together by an "it", or by a "he" or a "she" which is not the user."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from memcli._core.summaries import grammar
from memcli._core.summaries.subjects import is_a_subject

_FORMS = ({"he", "his", "him"}, {"she", "her"})


def bound_together(sentences: Sequence[str]) -> Iterator[str]:
    """Each of a pair like "User has a sister. She is a nurse.".

    The second is not about the user, and without the first it would seem to be.
    """
    for first, second in pairwise(sentences):
        opening = second.partition(" ")[0].lower()
        forms = next((it for it in _FORMS if opening in it), None)
        if forms and first.partition(" ")[0].lower() not in forms:
            words = set(re.findall(r"\w+", first.lower()))
            if forms.isdisjoint(words) and not grammar.BEINGS.isdisjoint(words):
                yield from (first, second)


def followed_by_it(sentences: Sequence[str]) -> Iterator[str]:
    """The first of each pair like "User is building a kiln. It has two chambers."."""
    return (first for first, second in pairwise(sentences) if re.match("Its? |它", second))


def naming_a_later_subject(sentences: Sequence[str]) -> Iterator[str]:
    """The first of each pair like "Mia is five. She starts school.", whoever Mia is."""
    for first, second in pairwise(sentences):
        if re.match("S?[Hh]e ", second) and is_a_subject(first.partition(" ")[0], first):
            yield first
