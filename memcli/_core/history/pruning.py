"""Taking out of history the texts that left the memory before some moment.

The records stay, with who did what when, so that an older write can still be merged.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from memcli._core.codec import dump_sorted
from memcli._core.document import Document, entries_of
from memcli._core.facts import FACT_KEYS, Erased, id_of, is_erased, text_of
from memcli._core.history.delta import FactStep
from memcli._core.history.ledger import Ledger, as_others_see
from memcli._core.history.timeline import PRUNED, Record, Skip, is_of_a_summary, is_own
from memcli._core.history.tombstones import agent_of
from memcli._core.side_texts import side_texts_of, texts_in
from memcli._core.times import parse_time

_NO_TEXTS = ("version", "updatedAt")


class Pruner:
    """Erases from the records up to a `moment` whatever the memory has not had since.

    `records` are one agent's view of history, and `latest` is what they end in.
    """

    def __init__(self, moment: str, records: Sequence[Record], latest: Document) -> None:
        self._moment = parse_time(moment) or 0
        later = [record["delta"] for record in records if not self._is_old(record)]
        steps = [step for delta in later for step in delta["facts"] if "before" in step]
        self._kept: dict[str, set[str]] = defaultdict(set)  # by id
        for entry in (*entries_of(latest), *(step["before"] for step in steps)):
            self._kept[id_of(entry)].update(_texts_of(entry))
        tops = ({**latest, "facts": None}, *(delta["before"] for delta in later))
        self._kept_values = {dump_sorted(value) for top in tops for value in _leaves(top)}
        # What it has erased so far.
        self.of_facts: set[tuple[str, ...]] = set()
        self.of_summaries: set[bytes] = set()

    def record(self, record: Record, with_facts: bool = True) -> Record:
        if not self._is_old(record):
            return record
        delta, clean = record["delta"], record.copy()
        clean["delta"] = {
            "facts": list(map(self._step, delta["facts"])) if with_facts else delta["facts"],
            "before": self._value(delta["before"]),
            "after": self._value(delta["after"]),
        }
        if "skipped" in record:
            clean["skipped"] = [self._skip(skipped, with_facts) for skipped in record["skipped"]]
        return clean

    def _is_old(self, record: Record) -> bool:
        return (parse_time(record["time"]) or 0) <= self._moment

    def _step(self, step: FactStep) -> FactStep:
        clean = step.copy()
        for side in ("before", "after"):
            entry = step.get(side)
            if lost := _texts_of(entry) - self._kept[id_of(entry)]:
                self.of_facts.add((id_of(entry), *sorted(lost)))
                clean[side] = Erased(id=step[side]["id"]) if id_of(entry) else Erased()
        return clean

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: it if key in _NO_TEXTS else self._value(it) for key, it in value.items()}
        if value in (None, "", [], PRUNED) or (raw := dump_sorted(value)) in self._kept_values:
            return value
        self.of_summaries.add(raw)
        return PRUNED

    def _skip(self, skipped: Skip, with_facts: bool) -> Skip:
        is_summary = is_of_a_summary(skipped)
        if not (is_summary or with_facts):
            return skipped
        clean = skipped.copy()
        texts = {*texts_in([clean.pop("content", None), clean.pop("value", None)])} - {""}
        if (field := skipped.get("field", "")).startswith("metadata."):
            clean["field"], texts = "metadata", texts | {field.partition(".")[2]}
        if is_summary:
            self.of_summaries.update(map(dump_sorted, texts))
        elif lost := texts - self._kept[skipped["id"] or ""]:
            self.of_facts.add((skipped["id"] or "", *sorted(lost)))
        return clean


def pruned(ledger: Ledger, agent: str, moment: str) -> Ledger:
    """Prune one agent's facts, and the summaries that it shares with the others."""
    part = ledger.load_parts[agent]() if agent in ledger.load_parts else None
    view = [r if agent_of(r) == agent else as_others_see(r) for r in ledger.records]
    view += part.json_records if part else ()
    pruner = Pruner(moment, view, ledger.latest_document(agent))
    if part:
        json_records = list(map(pruner.record, part.json_records))
        ledger = ledger.with_parts({agent: part._replace(json_records=json_records)})
    return ledger.with_records([pruner.record(r, agent_of(r) == agent) for r in ledger.records])


def oldest_whole_revision(records: Sequence[Record]) -> int:
    """The first revision of which history still has every text that was not forgotten."""
    own = (parse_time(r["prunes"]) or 0 for r in records if "prunes" in r and is_own(r))
    moment = max(own, default=None)

    def has_lost_a_text(record: Record) -> bool:
        if PRUNED in _leaves(record["delta"]["before"]):
            return True
        is_old = moment is not None and (parse_time(record["time"]) or 0) <= moment
        return is_old and any(is_erased(step.get("before")) for step in record["delta"]["facts"])

    return next(filter(has_lost_a_text, reversed(records)), records[0])["revision"]


def _texts_of(entry: Any) -> set[str]:
    unknown = [v for k, v in entry.items() if k not in FACT_KEYS] if isinstance(entry, dict) else []
    return {text_of(entry), *side_texts_of(entry), *texts_in(unknown)} - {""}


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        for item in value.values():
            yield from _leaves(item)
    else:
        yield value
