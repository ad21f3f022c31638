"""`preview`: what deer-flow puts in the prompt, and which facts it evicts."""

from typing import Literal, TypedDict

Reason = Literal["budget", "guaranteed_budget", "cut", "no_text", "tool_mode", "disabled"]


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
