"""Times and durations, as seconds since the epoch inside and as text outside."""

import re
from datetime import UTC, datetime, timedelta

from memcli._core.errors import InvalidError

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
        if value.strip().endswith("M"):
            raise InvalidError(f"{name} is {value!r}. Give 30d for a month, or 1m for a minute.")
        return min(float(found[1]) * _UNIT_SECONDS[found[2]], 1e10)
    raise InvalidError(f"{name} is {value!r}. Give a duration such as 30s, 15m, 2h or 30d.")
