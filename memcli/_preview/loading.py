"""A memory's facts as deer-flow has them once it has loaded them."""

import math
from typing import Any

from memcli._core.document import UNKNOWN_CONFIDENCE, RawFact, id_of
from memcli._core.host_facts import is_extension, stored_text
from memcli._preview.settings import Settings


def as_loaded(facts: list[RawFact], settings: Settings) -> list[RawFact]:
    if not settings.has_fact_files:
        return facts
    return sorted(map(_from_fact_file, facts), key=id_of)


def bounded(value: Any, otherwise: float) -> float:
    """A confidence as deer-flow reads it. Unlike memcli, it does not understand "90%"."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return otherwise
    return max(0.0, min(1.0, number)) if math.isfinite(number) else otherwise


def _from_fact_file(fact: RawFact) -> RawFact:
    loaded = {"confidence": UNKNOWN_CONFIDENCE, **fact}
    if is_extension(fact.get("category")):
        loaded["category"] = "other"
    if isinstance(text := fact.get("content"), str):
        loaded["content"] = stored_text(text)
    return loaded
