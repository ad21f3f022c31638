"""One deer-flow as `preview` and `doctor` see it: what it injects, and what it evicts."""

from typing import NamedTuple

from memcli._core.document import Document, facts_of
from memcli._core.errors import DamageError
from memcli._core.facts import RawFact, id_of, is_pinned, text_of
from memcli._preview import Preview, PreviewedFact, Reason
from memcli._preview.eviction import Usage, next_to_go
from memcli._preview.injection import Count, Injection, inject, shown_confidence
from memcli._preview.settings import Settings, as_loaded


class Host(NamedTuple):
    """One deer-flow, as far as it can be known from outside."""

    settings: Settings
    config: str | None  # the file that the settings are from
    count: Count
    usage: Usage
    now: float
    evicts: bool = True  # not from the memory of crewAI or of an MCP client

    def injection(self, document: Document) -> Injection:
        return inject(document, self.settings, self.count)

    def minds(self, flaw: DamageError) -> bool:
        return flaw.kind != "bom" or self.settings.host != "2.2"

    def next_to_go(self, document: Document, spares_pins: bool = False) -> list[RawFact]:
        """The facts that it evicts next. It ignores pins, unless memcli is its manager."""
        facts = as_loaded(facts_of(document), self.settings) if self.evicts else []
        spares_pins |= self.settings.has_memcli_manager
        return next_to_go(facts, self.settings, self.usage, self.now, spares_pins)

    def excess(self, document: Document, spares_pins: bool = False) -> list[str]:
        """The ids of the facts that go at the next update, even if it brings no new fact."""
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
