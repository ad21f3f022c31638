"""Memories from mem0, and from its OpenMemory server."""

from collections.abc import Iterator
from typing import Any

from memcli._core.errors import InvalidError, Notice, at
from memcli._core.facts import RawFact, as_text
from memcli._core.messages import count_of, listed
from memcli._exchange.other_rows import dropped_keys_notice, time_in, unused_keys

# Where the rows are in mem0's replies, in OpenMemory's pages, and in OpenMemory's backup.
LIST_KEYS = ("results", "items", "memories")
_STATES = ("active", "paused", "archived", "deleted")
_KEPT = ("id", "memory", "content", "categories", "created_at", "updated_at", "metadata")
_KEPT_OR_READ = (*_KEPT, "metadata_", "state", "event")


def is_row(entry: Any) -> bool:
    if not isinstance(entry, dict) or "createdAt" in entry:
        return False
    if "content" in entry:
        return "created_at" in entry and entry.get("state") in _STATES
    return "memory" in entry


def is_like_a_row(entry: Any) -> bool:
    """For a list that stands under one of mem0's keys, which other tools use too."""
    return isinstance(entry, dict) and bool(entry.keys() & {"memory", "state", "categories"})


def facts_in(rows: list[tuple[str, Any]], notices: list[Notice]) -> Iterator[tuple[str, RawFact]]:
    states, users, dropped = [], set(), dict[str, None]()
    for place, row in rows:
        with at(place):
            if not isinstance(row, dict) or not row.keys() & {"memory", "content"}:
                raise InvalidError("it has no `memory`, so it is not from mem0. Export again.")
            # OpenMemory shows apps only active rows; mem0's `add` also reports what it deleted.
            state = "deleted" if row.get("event") == "DELETE" else row.get("state") or "active"
            if state != "active":
                states.append(as_text(state))
                continue
            users.add(as_text(row.get("user_id")))
            fact = _fact_in(row)
            dropped |= dict.fromkeys(unused_keys(row, _KEPT_OR_READ))
        yield place, fact
    notices += dropped_keys_notice(dropped)
    if states:
        kinds = " or ".join(sorted(set(states)))
        notices.append(Notice("left_out", f"left out {count_of(len(states), 'row')}: {kinds}"))
    if len(users := users - {""}) > 1:
        message = f"the rows are of several users ({listed(sorted(users))}), and go into one memory"
        notices.append(Notice("several_users", message))


def notices_about(reply: dict[str, Any], rows: int) -> Iterator[Notice]:
    total = reply.get("count", reply.get("total"))
    if type(total) is int and total > rows:
        message = f"this page has {rows:,} of {total:,} rows. Import the other pages too."
        yield Notice("one_page", message)
    if reply.get("relations"):
        yield Notice("left_out", "left out `relations`, which mem0 derives from the same texts")


def _fact_in(row: dict[str, Any]) -> RawFact:
    given = row.get("categories") or []
    items = given if isinstance(given, list) else [given]
    names = (as_text(item.get("name") if isinstance(item, dict) else item) for item in items)
    categories = list(filter(None, names))
    fields = {
        "id": as_text(row.get("id")),
        "category": categories[0] if categories else None,
        "otherCategories": categories[1:],
        "createdAt": time_in(row, "created_at"),
        "updatedAt": time_in(row, "updated_at"),
        "metadata": row.get("metadata") or row.get("metadata_"),
    }
    text = row.get("memory", row.get("content"))
    return {"content": text, **{name: value for name, value in fields.items() if value}}
