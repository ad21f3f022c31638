"""Choosing facts. A selector is data, so that a tombstone can keep one in digested form."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypedDict

from memcli._model.values.codec import adopt
from memcli._model.values.document import (
    RawFact,
    as_text,
    categories_of,
    confidence_of,
    is_pinned,
    metadata_of,
    normal_scope,
    scope_of,
    source_of,
    text_of,
)
from memcli._model.values.errors import InvalidError
from memcli._model.values.exact import exact_terms_of
from memcli._model.values.fields import checked_confidence, checked_flag, checked_text
from memcli._model.values.moments import parse_moment
from memcli._model.values.text import Needle, fold
from memcli._model.values.times import Moment, parse_time


class Selectors(TypedDict, total=False):
    """Conditions on facts, combined with AND. `None` means no condition."""

    match: str | None
    word: str | None
    category: str | None
    source: str | None
    scope: str | None
    metadata: Mapping[str, Any] | None
    below: float | None
    min_confidence: float | None
    older_than: Moment | None
    since: Moment | None
    pinned: bool | None


class Selector(NamedTuple):
    """`Selectors`, checked and folded."""

    needle: Needle | None
    terms: frozenset[str]  # each must be among the fact's `terms_of`
    bounds: dict[str, float]
    without: frozenset[str] = frozenset()  # none of these may be
    second_needle: Needle | None = None  # if both `match` and `word` are given

    @property
    def is_empty(self) -> bool:
        return not (self.needle or self.terms or self.bounds or self.without)

    def selects(self, fact: RawFact) -> bool:
        needles = filter(None, (self.needle, self.second_needle))
        return all(needle.is_in(text_of(fact)) for needle in needles) and self.admits(fact)

    def admits(self, fact: RawFact) -> bool:
        """Whether the fact meets every condition but the one on its text."""
        return (
            (not self.terms or self.terms.issubset(terms_of(fact)))
            and (not self.without or self.without.isdisjoint(terms_of(fact)))
            and within(self.bounds, fact)
        )


EVERYTHING = Selector(None, frozenset(), {})
TIME_BOUNDS = ("since", "older_than")
_PINNED = "pinned"


def build_selector(given: Mapping[str, Any], now: float) -> Selector:
    if unknown := given.keys() - Selectors.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given = {name: value for name, value in given.items() if value is not None}
    for name, value in given.items():
        # An unset shell variable must not select everything.
        if value == {} or (isinstance(value, str) and not fold(value)):
            raise InvalidError(f"the selector `{name}` is empty. Give it a value, or leave it out.")
        if name in ("match", "word", "category", "source", "scope") and not isinstance(value, str):
            raise InvalidError(f"the selector `{name}` is {value!r}. Give it as text.")
        if name in ("match", "word"):
            checked_text(value, f"the selector `{name}`")
    terms = {f"{name}:{fold(given[name])}" for name in ("category", "source") if name in given}
    if "scope" in given:
        terms.add(f"scope:{normal_scope(given['scope'])}")
    if "metadata" in given:
        terms.update(_metadata_terms(adopt(dict(given["metadata"]), "the selector `metadata`")))
    readers: dict[str, Callable[[Any, str], float]] = {
        "below": checked_confidence,
        "min_confidence": checked_confidence,
        "older_than": lambda value, name: parse_moment(value, name, now),
        "since": lambda value, name: parse_moment(value, name, now),
    }
    bounds = {name: read(given[name], name) for name, read in readers.items() if name in given}
    without: set[str] = set()
    if "pinned" in given:
        (terms if checked_flag(given["pinned"], "the selector `pinned`") else without).add(_PINNED)
    needles = (
        Needle.of(given[name], name == "word") for name in ("match", "word") if name in given
    )
    first, second = next(needles, None), next(needles, None)
    return Selector(first, frozenset(terms), bounds, frozenset(without), second)


def terms_of(fact: RawFact) -> Iterator[str]:
    yield from (f"category:{fold(name)}" for name in categories_of(fact))
    yield f"source:{fold(source_of(fact))}"
    yield "scope:/"
    scope = scope_of(fact).rstrip("/")
    while scope:
        yield f"scope:{scope}"
        scope = scope.rpartition("/")[0]
    yield from _metadata_terms(metadata_of(fact))
    if is_pinned(fact):
        yield _PINNED
    yield from exact_terms_of(fact)


def within(bounds: Mapping[str, float], fact: RawFact) -> bool:
    if not bounds:
        return True
    infinity = float("inf")
    if (
        not bounds.get("min_confidence", -infinity)
        <= confidence_of(fact)
        < bounds.get("below", infinity)
    ):
        return False
    if "since" not in bounds and "older_than" not in bounds:
        return True
    created = parse_time(fact.get("createdAt"))
    earliest, latest = bounds.get("since", -infinity), bounds.get("older_than", infinity)
    return created is not None and earliest <= created < latest


def _metadata_terms(metadata: Mapping[str, Any]) -> Iterator[str]:
    # Values compare as text, so that `--meta n=3` finds the number 3.
    return (f"metadata:{key!r}={as_text(value)}" for key, value in metadata.items())
