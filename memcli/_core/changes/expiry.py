"""Facts that expire. Reads hide them from that moment, and the next write deletes them."""

from datetime import timedelta
from math import inf
from typing import Any

from memcli._core.changes.change import Change, State
from memcli._core.document import Document, entries_of
from memcli._core.errors import InvalidError, Notice, bad_argument
from memcli._core.facts import EXPIRES_AT, RawFact, id_of
from memcli._core.history.delta import Delta
from memcli._core.history.record import EXPIRE
from memcli._core.messages import listed
from memcli._core.times import (
    format_time,
    is_age,
    local_time,
    parse_duration,
    parse_moment,
    parse_time,
)

_LONGEST = 30 * 366 * 86400


def expiry_of(entry: Any) -> float:
    time = parse_time(entry.get(EXPIRES_AT)) if type(entry) is dict else None
    return inf if time is None else time


def next_expiry(document: Document) -> float:
    dated = [entry for entry in entries_of(document) if type(entry) is dict and EXPIRES_AT in entry]
    return min(map(expiry_of, dated), default=inf)


def expire(state: State) -> Change | None:
    """The delete of the facts whose time has come. It sets no hold."""
    if next_expiry(state.document) > state.now:
        return None
    facts = [entry for entry in entries_of(state.document) if expiry_of(entry) > state.now]
    return Change(EXPIRE, {**state.document, "facts": facts}, writer="unknown")


def with_expiry(fields: RawFact, now: float) -> RawFact:
    """Turn the `expires` of an add or an update into what is stored. None stands for never."""
    if "expires" not in fields:
        return fields
    when, rest = fields["expires"], {key: it for key, it in fields.items() if key != "expires"}
    if isinstance(when, str) and when.strip().lower() == "never":
        return {**rest, EXPIRES_AT: None}
    if isinstance(when, timedelta) or (isinstance(when, str) and is_age(when)):
        age = parse_duration(when, "expires")
        moment = now + age
        if age > _LONGEST:
            raise bad_argument(
                "expires", f"is {when!r}, which is over 30 years. Give a date, or never."
            )
    elif (moment := parse_moment(when, "expires", now)) <= now:
        raise InvalidError(f"{local_time(moment)} has passed. Give a later time, or an age: 7d.")
    return {**rest, EXPIRES_AT: format_time(moment)}


def unexpired(document: Document, now: float) -> Document:
    """For the undo of an expiry, which would otherwise bring back nothing that can be seen."""

    def lasting(entry: Any) -> Any:
        is_over = expiry_of(entry) <= now
        return {key: it for key, it in entry.items() if key != EXPIRES_AT} if is_over else entry

    return {**document, "facts": list(map(lasting, entries_of(document)))}


def expired_on_arrival(delta: Delta, now: float) -> list[Notice]:
    came = (step.get("after") for step in delta["facts"])
    ids = [id_of(entry) for entry in came if expiry_of(entry) <= now]
    message = f"the `{EXPIRES_AT}` of {listed(ids)} has passed, so no read shows it"
    return [Notice("expired", message)] if ids else []
