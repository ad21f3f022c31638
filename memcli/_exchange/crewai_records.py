"""crewAI's records as facts: those that its adapter saves, and the rows of its own store."""

from collections.abc import Iterable, Mapping
from typing import Any

from memcli._core.changes.importing import Imported
from memcli._core.embeddings import Embedding, with_field
from memcli._core.errors import InvalidError, Notice, at
from memcli._core.facts import RawFact, normal_scope
from memcli._core.fields import checked_fact, input_json
from memcli._core.messages import count_of, listed, quoted
from memcli._core.selectors import NO_CATEGORY
from memcli._core.times import format_time, parse_time

NO_SOURCE = "crewai"  # deer-flow's shape wants a source, where crewAI allows none
COLUMNS = (
    *("id", "content", "scope", "categories_str", "metadata_str", "importance", "created_at"),
    *("last_accessed", "source", "private", "vector"),
)


def fact_of(record: Mapping[str, Any]) -> RawFact:
    """`record` has the fields of a `MemoryRecord`. Its embedding is left to the caller."""
    first, *others = record["categories"] or [NO_CATEGORY]
    if not first.strip() or first == NO_CATEGORY:
        first, others = NO_CATEGORY, list(record["categories"])
    fact = {
        "id": record["id"],
        "content": record["content"],
        "category": first,
        "confidence": record["importance"],
        "createdAt": format_time(parse_time(record["created_at"]) or 0),
        "source": record["source"] or NO_SOURCE,
        "scope": normal_scope(record["scope"]),
        "metadata": record["metadata"],
        "otherCategories": others,
        "private": record["private"],
        "lastAccessed": format_time(parse_time(record["last_accessed"]) or 0),
    }
    if record["source"] == NO_SOURCE:
        fact["hasSource"] = True
    return fact


def imported_from(rows: Iterable[Mapping[str, Any]]) -> Imported:
    """The rows of crewAI's LanceDB table. They are hard to edit, so a bad one stops no other."""
    facts, refused = [], dict[str, list[str]]()
    for row in rows:
        try:
            facts.append(_fact_in(row))
        except InvalidError as error:
            refused.setdefault(error.problem, []).append(quoted(str(row["id"])))
    notices = [
        Notice("left_out", f"left out {count_of(len(ids), 'record')}: {cause} ({listed(ids)})")
        for cause, ids in refused.items()
    ]
    return Imported(facts, {}, notices, keeps_duplicates=True)


def _fact_in(row: Mapping[str, Any]) -> RawFact:
    with at("its categories or metadata"):
        categories = input_json(row["categories_str"] or "[]")
        metadata = input_json(row["metadata_str"] or "{}")
    record = {**row, "categories": categories, "metadata": metadata, "scope": row["scope"] or "/"}
    fact = checked_fact(fact_of(record))
    # crewAI stores zeros for no embedding. Rounding could swap two records that are about as near.
    if row["vector"] and any(row["vector"]):
        return with_field(fact, Embedding.of(row["vector"], is_exact=True))
    return fact
