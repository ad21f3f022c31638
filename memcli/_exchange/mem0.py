"""Memories from mem0, and from its OpenMemory server."""

from collections.abc import Iterator
from typing import Any

from memcli._core.errors import InvalidError, Notice, at
from memcli._core.facts import RawFact, as_text, number_in
from memcli._core.messages import count_of, listed, quoted
from memcli._core.times import format_time, parse_time

# Where the rows are in mem0's replies, in OpenMemory's pages, and in OpenMemory's backup.
LIST_KEYS = ("results", "items", "memories")
_STATES = ("active", "paused", "archived", "deleted")
_LAST_SECOND = 253402300799  # of the year 9999. A larger Unix time is in milliseconds.


def is_row(entry: Any) -> bool:
    if not isinstance(entry, dict) or "createdAt" in entry:
        return False
    if "content" in entry:
        return "created_at" in entry and entry.get("state") in _STATES
    return "memory" in entry


def facts_in(rows: list[tuple[str, Any]], notices: list[Notice]) -> Iterator[tuple[str, RawFact]]:
    states, users = [], set()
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
        yield place, fact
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
        "createdAt": _time_in(row, "created_at"),
        "updatedAt": _time_in(row, "updated_at"),
        "metadata": row.get("metadata") or row.get("metadata_"),
    }
    text = row.get("memory", row.get("content"))
    return {"content": text, **{name: value for name, value in fields.items() if value}}


def _time_in(row: dict[str, Any], key: str) -> str | None:
    if (value := row.get(key)) in (None, ""):
        return None
    seconds = parse_time(value)
    if seconds is None and (seconds := number_in(value)) and seconds > _LAST_SECOND:
        seconds /= 1000
    if seconds is None or not 0 <= seconds <= _LAST_SECOND:
        raise InvalidError(f"{key} is {quoted(repr(value))}. Give an ISO or a Unix time.")
    return format_time(seconds)
