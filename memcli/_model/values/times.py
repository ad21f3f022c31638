"""Times and durations, as seconds since the epoch inside and as text outside."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from memcli._model.values.errors import InvalidError

Duration = str | float | timedelta
Moment = str | datetime | timedelta
When = int | Moment  # a revision, an age or a date

_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "y": 31536000}
_DURATION = r"(\d{1,9}(?:\.\d*)?|\.\d+)\s*([smhdwy]?)"


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")[:-6] + "Z"


def parse_time(value: object) -> float | None:
    """Read any ISO spelling of a time. One without a zone is in UTC, as both hosts write it."""
    try:
        if isinstance(value, str):
            # Appending "Z" to an aware time, "+00:00Z", is a common slip in writers.
            value = datetime.fromisoformat(
                re.sub(r"(?<=[+-]\d\d:\d\d)Z", "", value.strip().upper())
            )
        if isinstance(value, datetime):
            return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        pass
    return None


def parse_duration(value: Duration, name: str) -> float:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, int | float) and 0 <= value <= 1e9:
        return float(value)
    if isinstance(value, str) and (found := re.fullmatch(_DURATION, value.strip().lower())):
        return min(float(found[1]) * _UNIT_SECONDS[found[2]], 1e10)
    raise InvalidError(f"{name} is {value!r}. Give a duration such as 30s, 15m, 2h or 30d.")


def parse_moment(value: Moment, name: str, now: float) -> float:
    """Read a date, or an age such as `30d`. A bare number could be either, so it is refused."""
    if isinstance(value, timedelta):
        return now - value.total_seconds()
    if (
        isinstance(value, str)
        and (age := re.fullmatch(_DURATION, value.strip().lower()))
        and age[2]
    ):
        return now - parse_duration(value, name)
    if (moment := parse_time(value)) is None:
        raise InvalidError(f"{name} is {value!r}. Give an age such as 30d, or a date: 2026-01-31.")
    return moment


class Point(NamedTuple):
    """A point in history: by its revision, or else by its time."""

    revision: int | None
    time: float = 0


def parse_point(value: When, name: str, now: float) -> Point:
    """Here a bare number is a revision."""
    if isinstance(value, str) and re.fullmatch("[0-9]{1,18}", value.strip()):
        value = int(value)
    if isinstance(value, int):
        return Point(int(value))
    try:
        return Point(None, parse_moment(value, name, now))
    except InvalidError:
        advice = "Give a revision, an age such as 2h, or a date: 2026-01-31."
        raise InvalidError(f"{name} is {value!r}. {advice}") from None
