"""Selector terms that compare as Python does, which is how crewAI selects records.

The command line's terms ignore case and compare values as text. Here "US" is not "us", "7" is not
7, but 1 is 1.0, and the order of an object's keys does not count.
"""

import json
from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any

from memcli._model.values.codec import ExactNumber
from memcli._model.values.document import RawFact, as_text, metadata_of

NO_CATEGORY = "uncategorized"  # deer-flow's shape wants a category, where crewAI allows none


def categories_in(fact: RawFact) -> list[str]:
    """A fact's categories as crewAI sees them."""
    first, others = as_text(fact.get("category")), fact.get("otherCategories")
    names = list(map(as_text, others)) if type(others) is list else []
    return names if first in ("", NO_CATEGORY) else [first, *names]


def exact_terms_of(fact: RawFact) -> Iterator[str]:
    yield from map(category_term, categories_in(fact))
    for key, value in metadata_of(fact).items():
        if value is not None:
            yield _key_term(key)
            yield _value_term(key, value)


def category_term(name: str) -> str:
    return f"category=={name}"


def metadata_terms(wanted: Mapping[str, Any]) -> tuple[frozenset[str], frozenset[str]]:
    """The terms that a fact must have, and must not have. None also matches a missing key."""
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
        return str(int(number)) if (number := float(value)).is_integer() else repr(number)
    return repr(value)
