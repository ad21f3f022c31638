"""The knowledge graph of MCP's reference memory server: its file, or its `read_graph` reply."""

from collections.abc import Iterator
from typing import Any

from memcli._core.errors import InvalidError, Notice, at
from memcli._core.facts import RawFact, as_text
from memcli._core.fields import Repeats, checked_text
from memcli._core.messages import listed
from memcli._exchange import other_rows

_KEYS = {"entityType", "observations", "relationType"}
_READ = (*_KEYS, "name", "from", "to", "from_entity", "to_entity", "type", "_type")


def is_marker(entry: Any) -> bool:
    """The first line by which a fork of the server marks its files."""
    return isinstance(entry, dict) and entry.get("type") == "_aim"


def is_row(entry: Any) -> bool:
    is_graph = isinstance(entry, dict) and entry.keys() & _KEYS
    return bool(is_graph) and "content" not in entry


def rows_in(reply: dict[str, Any]) -> list[tuple[str, Any]]:
    return [
        (f"{kind} {number}", row)
        for kind, key in (("entity", "entities"), ("relation", "relations"))
        if isinstance(reply.get(key), list)
        for number, row in enumerate(reply[key], 1)
    ]


def facts_in(rows: list[tuple[str, Any]], notices: list[Notice]) -> Iterator[tuple[str, RawFact]]:
    """A fact for each observation and relation. Each names its entity, to make sense alone."""
    bare, dropped = [], dict[str, None]()
    for place, row in rows:
        with at(place):
            if not is_row(row):
                raise InvalidError("it is neither an entity nor a relation. Correct or remove it.")
            facts = [_relation(row)] if "relationType" in row else _observations(row, dropped)
        dropped |= dict.fromkeys(other_rows.unused_keys(row, _READ))
        if not facts:
            bare.append(row["name"])
        yield from ((place, fact) for fact in facts)
    notices += other_rows.dropped_keys_notice(dropped)
    if bare:
        notices.append(Notice("left_out", f"left out entities with no observation: {listed(bare)}"))


def _relation(row: dict[str, Any]) -> RawFact:
    keys = ("from", "relationType", "to")
    words = [checked_text(row.get(key, row.get(f"{key}_entity")), f"`{key}`") for key in keys]
    return {"content": " ".join(words), "metadata": {"entity": words[0]}}


def _observations(row: dict[str, Any], dropped: dict[str, None]) -> list[RawFact]:
    name, observations = checked_text(row.get("name"), "`name`"), row.get("observations") or []
    if not isinstance(observations, list):
        raise InvalidError("`observations` is not a list. Give a list of texts.")
    kind = {"entityType": row["entityType"]} if row.get("entityType") else {}
    facts, repeats, entity = [], Repeats(), name + as_text(kind.get("entityType"))
    for given in observations:
        fact, used = other_rows.fact_in(given) if type(given) is dict else ({"content": given}, ())
        dropped |= dict.fromkeys(other_rows.unused_keys(given, used))
        if text := checked_text(fact["content"], "an observation", may_be_empty=True):
            repeats.count(len(entity), len(text), "the entity's name and type")
            metadata = {**fact.get("metadata", {}), "entity": name, **kind}
            facts.append({**fact, "content": f"{name}: {text}", "metadata": metadata})
    return facts
