"""Taking out of history the texts that left the memory before some moment.

The records stay, with who did what when, so that an older write can still be merged.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from memcli._core.codec import dump_sorted
from memcli._core.document import Document, entries_of
from memcli._core.facts import FACT_KEYS, ErasedVersion, id_of, text_of
from memcli._core.history.delta import FactStep
from memcli._core.history.ledger import AgentPart, Ledger, as_others_see
from memcli._core.history.pruning import count_pruned, leaves
from memcli._core.history.record import PRUNED, Prune, Record, Skip, is_of_a_summary
from memcli._core.side_texts import side_texts_of, texts_in

_NO_TEXTS = ("version", "updatedAt")


class Pruner:
    """Erases from old records whatever the memory has not had since.

    `later` has the records after those, as one agent sees them, and `latest` is what they end in.
    """

    def __init__(self, later: Sequence[Record], latest: Document) -> None:
        deltas = [record.delta for record in later]
        steps = [step for delta in deltas for step in delta["facts"] if "before" in step]
        self._kept_versions: dict[str, list[Any]] = defaultdict(list)  # by id
        for entry in (*entries_of(latest), *(step["before"] for step in steps)):
            self._kept_versions[id_of(entry)].append(entry)
        self._kept: dict[str, set[str]] = {}
        tops = ({**latest, "facts": None}, *(delta["before"] for delta in deltas))
        self._kept_values = {dump_sorted(value) for top in tops for value in leaves(top)}
        # What it has erased so far.
        self.of_facts: set[tuple[str, ...]] = set()
        self.of_summaries: set[bytes] = set()

    def record(self, record: Record, with_facts: bool, with_summaries: bool) -> Record:
        def skip(skipped: Skip) -> Skip:
            is_wanted = with_summaries if is_of_a_summary(skipped) else with_facts
            return self._skip(skipped) if is_wanted else skipped

        delta = record.delta.copy()
        if with_facts:
            delta["facts"] = list(map(self._step, delta["facts"]))
        if with_summaries:
            delta["before"], delta["after"] = map(self._value, (delta["before"], delta["after"]))
        return record._replace(delta=delta, skipped=list(map(skip, record.skipped)) or ())

    def _step(self, step: FactStep) -> FactStep:
        clean = step.copy()
        for side in ("before", "after"):
            entry = step.get(side)
            if lost := _texts_of(entry) - self._kept_texts(id_of(entry)):
                self.of_facts.add((id_of(entry), *sorted(lost)))
                clean[side] = (
                    ErasedVersion(id=step[side]["id"]) if id_of(entry) else ErasedVersion()
                )
        return clean

    def _kept_texts(self, fact_id: str) -> set[str]:
        if fact_id not in self._kept:
            self._kept[fact_id] = set().union(*map(_texts_of, self._kept_versions[fact_id]))
        return self._kept[fact_id]

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: it if key in _NO_TEXTS else self._value(it) for key, it in value.items()}
        if value in (None, "", [], PRUNED) or (raw := dump_sorted(value)) in self._kept_values:
            return value
        self.of_summaries.add(raw)
        return PRUNED

    def _skip(self, skipped: Skip) -> Skip:
        clean = skipped.copy()
        texts = {*texts_in([clean.pop("content", None), clean.pop("value", None)])} - {""}
        field = skipped.get("field", "")
        if field.startswith("metadata."):
            clean["field"], texts = "metadata", texts | {field.partition(".")[2]}
        if is_of_a_summary(skipped):
            self.of_summaries.update(map(dump_sorted, texts))
        elif lost := texts - self._kept_texts(skipped["id"] or ""):
            self.of_facts.add((skipped["id"] or "", *sorted(lost)))
        return clean


def pruned(ledger: Ledger, prune: Record, kind: Prune) -> Ledger:
    """Erase what a `prune` takes: its agent's facts, and maybe the summaries that all share."""
    agent, records = prune.agent, ledger.records
    part = ledger.load_parts[agent]() if agent in ledger.load_parts else AgentPart([], [])
    end, json_end = (
        count_pruned(records, prune, kind.until),
        count_pruned(part.json_records, prune, kind.until),
    )
    later = [r if r.agent == agent else as_others_see(r) for r in records[end:]]
    pruner = Pruner([*part.json_records[json_end:], *later], ledger.latest_document(agent))
    if part.json_records:
        old = [pruner.record(record, True, True) for record in part.json_records[:json_end]]
        part = part._replace(json_records=[*old, *part.json_records[json_end:]])
        ledger = ledger.with_parts({agent: part})
    with_summaries = not kind.spares_summaries
    old = [pruner.record(r, r.agent == agent, with_summaries) for r in records[:end]]
    return ledger.with_records([*old, *records[end:]])


def _texts_of(entry: Any) -> set[str]:
    unknown = [v for k, v in entry.items() if k not in FACT_KEYS] if isinstance(entry, dict) else []
    return {text_of(entry), *side_texts_of(entry), *texts_in(unknown)} - {""}
