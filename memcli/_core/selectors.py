"""Choosing facts. A selector is data, so that a tombstone can keep one in digested form."""

import json
from collections.abc import Iterator, Mapping
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple, TypedDict

from memcli._core.codec import ExactNumber, adopt
from memcli._core.diagnostics import ArgumentName, Message
from memcli._core.errors import InvalidError
from memcli._core.facts import (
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
from memcli._core.fields import checked_confidence, checked_flag, checked_text
from memcli._core.times import Moment, parse_moment, parse_time
from memcli._text.folding import Needle, fold

TIME_BOUNDS, _CONFIDENCES = ("since", "older_than"), ("below", "min_confidence")
_PINNED = "pinned"
NO_CATEGORY = "uncategorized"  # deer-flow's shape wants a category, where crewAI allows none


class Selectors(TypedDict, total=False):
    """Conditions on facts, combined with AND. `None` means no condition.

    The text has `match`, in any case, or has `word` as whole words. The fact has this `category`
    and `source`, lies in or below `scope`, has each pair of `metadata`, and is `pinned` or not. Its
    confidence is `below` a number, or at least `min_confidence`. It was created `since` a moment,
    or is `older_than` one.
    """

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
    """`Selectors` after checking and folding, in the form that tests a fact."""

    needle: Needle | None
    terms: frozenset[str]  # each must be among the fact's `terms_of`
    bounds: dict[str, float]
    without: frozenset[str] = frozenset()  # none of these may be
    second_needle: Needle | None = None  # if both `match` and `word` are given

    @property
    def is_empty(self) -> bool:
        return not (self.needle or self.terms or self.bounds or self.without)

    def selects(self, fact: RawFact) -> bool:
        if self.needle and not self.needle.is_in_a_fact(text_of(fact)):
            return False
        if self.second_needle and not self.second_needle.is_in_a_fact(text_of(fact)):
            return False
        return self.admits(fact)

    def admits(self, fact: RawFact) -> bool:
        """Whether the fact meets every condition but the one on its text."""
        return (
            (not self.terms or self.terms.issubset(terms_of(fact)))
            and (not self.without or self.without.isdisjoint(terms_of(fact)))
            and within(self.bounds, fact)
        )


EVERYTHING = Selector(None, frozenset(), {})


def build_selector(given: Mapping[str, Any], now: float) -> Selector:
    if unknown := given.keys() - Selectors.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given = {name: value for name, value in given.items() if value is not None}
    for name, value in given.items():
        # An unset shell variable must not select everything.
        if value == {} or (isinstance(value, str) and not fold(value)):
            raise InvalidError(
                Message(
                    "{} is empty. Give it a value, or leave it out.",
                    ArgumentName(name, "the selector `{}`"),
                )
            )
        if name in ("match", "word", "category", "source", "scope") and not isinstance(value, str):
            raise InvalidError(
                Message(
                    "{} is {}. Give it as text.",
                    ArgumentName(name, "the selector `{}`"),
                    f"{value!r}",
                )
            )
        if name in ("match", "word"):
            checked_text(value, f"the selector `{name}`")
    terms = {f"{name}:{fold(given[name])}" for name in ("category", "source") if name in given}
    if "scope" in given:
        terms.add(f"scope:{normal_scope(given['scope'])}")
    if "metadata" in given:
        terms.update(_metadata_terms(adopt(dict(given["metadata"]), "the selector `metadata`")))
    bounds = {key: checked_confidence(given[key], key) for key in _CONFIDENCES if key in given}
    bounds |= {key: parse_moment(given[key], key, now) for key in TIME_BOUNDS if key in given}
    without: set[str] = set()
    if "pinned" in given:
        (terms if checked_flag(given["pinned"], "the selector `pinned`") else without).add(_PINNED)
    needles = (Needle.of(given[key], key == "word") for key in ("match", "word") if key in given)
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
    if not bounds.get("min_confidence", -inf) <= confidence_of(fact) < bounds.get("below", inf):
        return False
    if "since" not in bounds and "older_than" not in bounds:
        return True
    created = parse_time(fact.get("createdAt"))
    earliest, latest = bounds.get("since", -inf), bounds.get("older_than", inf)
    return created is not None and earliest <= created < latest


def _metadata_terms(metadata: Mapping[str, Any]) -> Iterator[str]:
    # Values compare as text, so that `--meta n=3` finds the number 3.
    return (f"metadata:{key!r}={as_text(value)}" for key, value in metadata.items())


def categories_in(fact: RawFact) -> list[str]:
    """A fact's categories as crewAI sees them."""
    first, others = as_text(fact.get("category")), fact.get("otherCategories")
    names = list(map(as_text, others)) if type(others) is list else []
    return names if first in ("", NO_CATEGORY) else [first, *names]


def exact_terms_of(fact: RawFact) -> Iterator[str]:
    """crewAI compares exactly, where the command line ignores case and type."""
    yield from map(category_term, categories_in(fact))
    for key, value in metadata_of(fact).items():
        if value is not None:
            yield from (_key_term(key), _value_term(key, value))


def category_term(name: str) -> str:
    return f"category=={name}"


def metadata_terms(wanted: Mapping[str, Any]) -> tuple[frozenset[str], frozenset[str]]:
    """For crewAI: the terms that a fact must have, and those that it must lack."""
    return (
        frozenset(_value_term(key, value) for key, value in wanted.items() if value is not None),
        frozenset(_key_term(key) for key, value in wanted.items() if value is None),
    )


def _key_term(key: str) -> str:
    return f"metadata has {key!r}"


def _value_term(key: str, value: Any) -> str:
    return f"metadata {key!r}=={_spelled(value)}"


def _spelled(value: Any) -> str:
    """The same text for any two values that are equal."""
    if isinstance(value, dict):
        return "{" + ",".join(sorted(f"{k!r}:{_spelled(v)}" for k, v in value.items())) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_spelled, value)) + "]"
    if isinstance(value, str):
        return str.__repr__(value)
    if isinstance(value, ExactNumber):
        # A stored NaN keeps a spelling of its own, since nothing is equal to it.
        return value.text if value.text == "NaN" else _spelled(json.loads(value.text))
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real):
        number = float(value)
        return str(int(number)) if number.is_integer() else repr(number)
    return repr(value)
