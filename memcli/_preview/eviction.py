"""Which facts deer-flow drops to stay within `max_facts`."""

import math
from collections.abc import Mapping
from typing import Any

from memcli._core.facts import RawFact, as_text, confidence_of, id_of, is_pinned, number_in
from memcli._core.times import parse_time
from memcli._preview.settings import Settings, bounded

# 2.1's record of the facts that searches have found: by id, `accessHeat` and `lastAccessedAt`.
Usage = Mapping[str, Any]

_DAY = 86400
_FULL_HEAT = 8


def next_to_go(
    facts: list[RawFact], settings: Settings, usage: Usage, now: float, spares_pins: bool
) -> list[RawFact]:
    """deer-flow's next eviction, weakest first.

    Over the limit, that is the excess. At the limit, it is the fact that makes way for a new one.
    """
    if spares_pins:
        unpinned = [fact for fact in facts if not is_pinned(fact)]
        room = max(0, settings.max_facts - (len(facts) - len(unpinned)))
        facts, settings = unpinned, settings._replace(max_facts=room)
    if len(facts) < settings.max_facts:
        return []
    # The sort is stable, so among equals the last one goes.
    ranked = sorted(facts, key=lambda fact: _score(fact, settings, usage, now), reverse=True)
    if settings.is_hybrid:
        ranked = _reserved_first(ranked, settings)
    return ranked[min(settings.max_facts, len(facts) - 1) :][::-1]


def _score(fact: RawFact, settings: Settings, usage: Usage, now: float) -> float:
    if settings.host == "2.0":
        return confidence_of(fact) if "confidence" in fact else 0.0
    confidence = bounded(fact.get("confidence"))
    if not settings.is_hybrid:
        return confidence
    return (
        settings.eviction_confidence_weight * confidence
        + settings.eviction_confirmation_weight * _freshness(fact, settings, now)
        + settings.eviction_access_weight * _heat(usage.get(id_of(fact)), settings, now)
    )


def _freshness(fact: RawFact, settings: Settings, now: float) -> float:
    for field, worth in (("lastConfirmedAt", 1.0), ("createdAt", 0.5)):
        if (time := parse_time(fact.get(field))) is not None:
            return worth * _faded(now - time, settings.eviction_confirmation_half_life_days)
    return 0.0


def _heat(use: Any, settings: Settings, now: float) -> float:
    if not isinstance(use, dict) or (time := parse_time(use.get("lastAccessedAt"))) is None:
        return 0.0
    heat = max(0.0, number_in(use.get("accessHeat")) or 0.0)
    heat *= _faded(now - time, settings.eviction_access_half_life_days)
    return min(1.0, math.log1p(heat) / math.log1p(_FULL_HEAT))


def _faded(seconds: float, half_life_days: int) -> float:
    return math.pow(0.5, max(0.0, seconds) / _DAY / half_life_days)


def _reserved_first(ranked: list[RawFact], settings: Settings) -> list[RawFact]:
    """`hybrid-v1` keeps some places for the strongest corrections."""
    share = math.ceil(settings.max_facts * settings.eviction_correction_reserved_fraction)
    places = min(share, settings.eviction_correction_reserved_max)
    reserved: list[RawFact] = []
    others: list[RawFact] = []
    for fact in ranked:
        is_correction = as_text(fact.get("category")).strip().lower() == "correction"
        (reserved if is_correction and len(reserved) < places else others).append(fact)
    return reserved + others
