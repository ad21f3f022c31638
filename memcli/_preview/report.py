"""What `preview` returns."""

from typing import NamedTuple, TypedDict

from memcli._core.document import (
    Document,
    RawFact,
    facts_of,
    id_of,
    is_pinned,
    summaries_of,
    text_of,
)
from memcli._preview.eviction import Usage, next_to_go
from memcli._preview.injection import Count, Injection, Reason, inject, shown_confidence
from memcli._preview.loading import as_loaded
from memcli._preview.settings import Settings


class PreviewedFact(TypedDict):
    """One fact, and why it is not in the prompt. `reason` is None if it is."""

    id: str
    content: str
    confidence: float
    pinned: bool
    reason: Reason | None


class Preview(TypedDict):
    """What deer-flow puts in the prompt, what it leaves out, and what it evicts next."""

    text: str
    tokens: int
    budget: int
    counting: str  # the one that was used
    included: list[str]
    omitted: list[str]
    evictedNext: list[str]
    keptByPin: list[str]  # those that deer-flow would evict next, but for their pins
    summaryTokens: int
    summariesCut: bool
    maxFacts: int
    evictionPolicy: str
    host: str
    config: str | None
    facts: list[PreviewedFact]


class Host(NamedTuple):
    """One deer-flow, as far as it can be known from outside."""

    settings: Settings
    config: str | None  # the file that the settings are from
    count: Count
    usage: Usage
    now: float
    evicts: bool = True  # not from the memory of crewAI or of an MCP client

    def injection(self, document: Document) -> Injection:
        facts = as_loaded(facts_of(document), self.settings)
        return inject(summaries_of(document), facts, self.settings, self.count)

    def next_to_go(self, document: Document, spares_pins: bool = False) -> list[RawFact]:
        """deer-flow knows nothing of pins, unless memcli is its manager."""
        facts = as_loaded(facts_of(document), self.settings) if self.evicts else []
        spares_pins |= self.settings.has_memcli_manager
        return next_to_go(facts, self.settings, self.usage, self.now, spares_pins)

    def excess(self, document: Document, spares_pins: bool = False) -> list[str]:
        """The ids of those that go at the next update, even if it brings no new fact."""
        is_over = len(facts_of(document)) > self.settings.max_facts
        going = self.next_to_go(document, spares_pins) if is_over else []
        return [id_of(fact) for fact in going if id_of(fact) and not is_pinned(fact)]


def preview_of(document: Document, host: Host) -> Preview:
    injection, going = host.injection(document), host.next_to_go(document)
    return Preview(
        text=injection.text,
        tokens=host.count(injection.text),
        budget=host.settings.max_injection_tokens,
        counting=host.settings.token_counting,
        included=list(map(id_of, injection.included)),
        omitted=[id_of(fact) for fact, _ in injection.omitted],
        evictedNext=[id_of(fact) for fact in going if not is_pinned(fact)],
        keptByPin=[id_of(fact) for fact in going if is_pinned(fact)],
        summaryTokens=host.count(injection.summary_part),
        summariesCut=injection.is_summary_cut,
        maxFacts=host.settings.max_facts,
        evictionPolicy=host.settings.fact_eviction_policy,
        host=host.settings.host,
        config=host.config,
        facts=[_previewed(fact, None) for fact in injection.included]
        + [_previewed(fact, reason) for fact, reason in injection.omitted],
    )


def _previewed(fact: RawFact, reason: Reason | None) -> PreviewedFact:
    return PreviewedFact(
        id=id_of(fact),
        content=text_of(fact),
        confidence=shown_confidence(fact),
        pinned=is_pinned(fact),
        reason=reason,
    )
