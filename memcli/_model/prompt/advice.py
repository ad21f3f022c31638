"""Warnings for new facts that deer-flow will not show or will soon drop, with what would help."""

import heapq
import shlex
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import itemgetter

from memcli._model.prompt.injection import Reason, shown_confidence
from memcli._model.prompt.report import Host
from memcli._model.prompt.settings import Settings
from memcli._model.values.document import (
    SECTIONS,
    Document,
    RawFact,
    entries_of,
    id_of,
    is_pinned,
    summaries_of,
)
from memcli._model.values.errors import Notice
from memcli._model.values.text import count_of, listed

# The setting behind each reason, and the most that deer-flow accepts for it.
_BUDGETS = {
    "budget": ("max_injection_tokens", 8000),
    "cut": ("max_injection_tokens", 8000),
    "guaranteed_budget": ("guaranteed_token_budget", 2000),
}
_MANY_FACTS = 1000


def notices_for(
    new: Sequence[RawFact], document: Document, host: Host, path: str
) -> Iterator[Notice]:
    """One notice of each kind at most. Its advice is for the first fact that it names."""
    ids, total = set(map(id_of, new)), len(entries_of(document))
    document = _contenders(document, new, host.settings)
    omitted = [
        (fact, reason)
        for fact, reason in host.injection(document).omitted
        if id_of(fact) in ids and reason != "tool_mode"  # there the model searches for facts
    ]
    if omitted:
        names = listed([id_of(fact) for fact, _ in omitted])
        advice = _way_in(*omitted[0], document, host, path)
        yield Notice("not_in_prompt", f"{names} will not reach deer-flow's prompt: {advice}")
    if going := [
        id_of(f) for f in host.next_to_go(document) if id_of(f) in ids and not is_pinned(f)
    ]:
        message = (
            f"deer-flow will evict {listed(going)} next: it keeps {host.settings.max_facts:,} "
            f"facts, and memory has {total:,}. To keep it, run {_update(going[0], '--pin', path)}."
        )
        yield Notice("evicted_next", message)


def _contenders(document: Document, new: Sequence[RawFact], settings: Settings) -> Document:
    """Of a large memory, only the new facts and those that deer-flow's next update keeps."""
    entries = entries_of(document)
    if len(entries) > _MANY_FACTS and not (settings.has_fact_files or settings.is_hybrid):
        with suppress(KeyError, TypeError):  # a flawed file takes the long way
            best = heapq.nlargest(settings.max_facts + 1, entries, key=itemgetter("confidence"))
            ids = set(map(id_of, best))
            return {**document, "facts": best + [fact for fact in new if id_of(fact) not in ids]}
    return document


def _way_in(fact: RawFact, reason: Reason, document: Document, host: Host, path: str) -> str:
    """The cause, and each remedy that works when it is tried on a copy."""
    config, fact_id = host.config or "deer-flow's config.yaml", id_of(fact)
    if reason not in _BUDGETS:
        key = "injection_enabled" if host.settings.enabled else "enabled"
        return f"memory.{key} is false. Set it to true in {config}."
    key, most = _BUDGETS[reason]
    budget = getattr(host.settings, key)

    def gets_in(trial: Document, tokens: int = budget) -> bool:
        settings = host.settings._replace(**{key: tokens})  # type: ignore[arg-type]
        return fact_id in map(id_of, host._replace(settings=settings).injection(trial).included)

    remedies = []
    surer = [{**e, "confidence": 1.0} if id_of(e) == fact_id else e for e in entries_of(document)]
    if shown_confidence(fact) < 1 and gets_in({**document, "facts": surer}):
        remedies.append(f"run {_update(fact_id, '--confidence 1', path)}")
    elif gets_in({"facts": entries_of(document)}):
        summaries = summaries_of(document)
        sizes = {name: host.count(summaries[name]) for name in SECTIONS}  # it injects no other
        longest = max(sizes, key=sizes.__getitem__)
        remedies.append(
            f"shorten the summaries, which take {count_of(sum(sizes.values()), 'token')} "
            f"(`memcli summary {longest} --file {shlex.quote(path)}` shows the longest)"
        )
    elif gets_in({**document, "facts": [fact]}):
        remedies.append("delete facts that rank above it")
    else:
        remedies.append("shorten it")
    larger = range(budget // 100 * 100 + 100, most + 1, 100)
    if enough := larger[bisect_left(larger, True, key=lambda size: gets_in(document, size)) :]:
        remedies.append(f"set {key} to {enough[0]} in {config}")
    how = "by estimate, " if host.settings.token_counting == "char" else ""
    cause = f"{how}the budget of {budget:,} tokens runs out before it"
    return f"{cause}. To get it in, {', or '.join(remedies)}."


def _update(fact_id: str, flags: str, path: str) -> str:
    return f"`memcli update {shlex.quote(fact_id)} {flags} --file {shlex.quote(path)}`"
