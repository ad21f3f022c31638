"""Warnings for new facts that deer-flow will not show or will soon drop, with what would help."""

from bisect import bisect_left
from collections.abc import Iterator

from memcli._core.diagnostics import Command, FilePath, Message, joined
from memcli._core.document import Document, entries_of
from memcli._core.errors import Notice
from memcli._core.facts import RawFact, id_of, is_pinned
from memcli._core.messages import count_of, listed
from memcli._preview import Reason
from memcli._preview.host import Host
from memcli._preview.injection import injected, shown_confidence

# The setting behind each reason, and the most that deer-flow accepts for it.
_BUDGETS = {
    "budget": ("max_injection_tokens", 8000),
    "cut": ("max_injection_tokens", 8000),
    "guaranteed_budget": ("guaranteed_token_budget", 2000),
}


def advice_on(new: list[RawFact], document: Document, host: Host, path: str) -> Iterator[Notice]:
    """Warn of new facts that the host will omit or evict, in one notice of each kind."""
    ids, total = set(map(id_of, new)), len(entries_of(document))
    weakest = host.next_to_go(document)
    # The others that go at deer-flow's next update will not compete for the prompt.
    leaving = {id_of(f) for f in weakest if total > host.settings.max_facts and not is_pinned(f)}
    if leaving - ids:
        staying = [e for e in entries_of(document) if id_of(e) in ids or id_of(e) not in leaving]
        document = {**document, "facts": staying}
    omitted = [
        (fact, reason)
        for fact, reason in host.injection(document).omitted
        if id_of(fact) in ids and reason != "tool_mode"  # there the model searches for facts
    ]
    if omitted:
        names = listed([id_of(fact) for fact, _ in omitted])
        advice = _way_in(*omitted[0], document, host, path)
        yield Notice(
            "not_in_prompt", Message("{} will not reach deer-flow's prompt: {}", names, advice)
        )
    if going := [id_of(f) for f in weakest if id_of(f) in ids and not is_pinned(f)]:
        what = (
            f"deer-flow will evict {listed(going)} next: it keeps {host.settings.max_facts:,} "
            f"facts, and memory has {total:,}"
        )
        pinning = Command("update", going[0], options=["--pin"], file=path)
        message = Message("{}. To keep it, run {}.", what, pinning)
        yield Notice("evicted_next", message)


def _way_in(fact: RawFact, reason: Reason, document: Document, host: Host, path: str) -> str:
    """Why the fact is left out, and each remedy that works when it is tried on a copy."""
    config, fact_id = (
        FilePath(host.config) if host.config else "deer-flow's config.yaml",
        id_of(fact),
    )
    if not host.settings.memory_enabled:
        return "memory_enabled is false. Set it to true in the agent's own config.yaml."
    if reason not in _BUDGETS:
        key = "injection_enabled" if host.settings.enabled else "enabled"
        return Message("memory.{} is false. Set it to true in {}.", key, config)
    key, most = _BUDGETS[reason]
    budget = getattr(host.settings, key)

    def gets_in(candidate: Document, tokens: int = budget) -> bool:
        settings = host.settings._replace(**{key: tokens})  # type: ignore[arg-type]
        return fact_id in map(id_of, host._replace(settings=settings).injection(candidate).included)

    remedies: list[str] = []
    surer = [{**e, "confidence": 1.0} if id_of(e) == fact_id else e for e in entries_of(document)]
    if shown_confidence(fact) < 1 and gets_in({**document, "facts": surer}):
        update = Command("update", fact_id, options=["--confidence", "1"], file=path)
        remedies.append(Message("run {}", update))
    elif gets_in({"facts": entries_of(document)}):
        sizes = {name: host.count(it) for name, it in injected(document, host.settings).items()}
        longest = max(sizes, key=sizes.__getitem__)
        remedies.append(
            Message(
                "shorten the summaries, which take {} ({} shows the longest)",
                count_of(sum(sizes.values()), "token"),
                Command("summary", longest, file=path),
            )
        )
    elif gets_in({**document, "facts": [fact]}):
        remedies.append("delete facts that rank above it")
    else:
        remedies.append("shorten it")
    larger = range(budget // 100 * 100 + 100, most + 1, 100)
    if enough := larger[bisect_left(larger, True, key=lambda size: gets_in(document, size)) :]:
        remedies.append(Message("set {} to {} in {}", key, enough[0], config))
    how = "by estimate, " if host.settings.token_counting == "char" else ""
    cause = f"{how}the budget of {budget:,} tokens runs out before it"
    return Message("{}. To get it in, {}.", cause, joined(", or ", remedies))
