"""Times and durations. Inside they are seconds; a person types and reads them in local time."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from memcli._core.errors import InvalidError, bad_argument

Duration = str | float | timedelta
Moment = str | datetime | timedelta
When = int | Moment  # a revision, an age or a date

_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "y": 31536000}
_DURATION = r"(\d{1,9}(?:\.\d*)?|\.\d+)\s*([smhdwy]?)"

_AGE = r"(\d{1,9}(\.\d*)?|\.\d+)\s*[smhdwy]"
_DAY_AND_CLOCK = r"(?P<day>today|yesterday|tomorrow)?\s*(?P<clock>\d{1,2}(:\d\d){1,2})?"
_WITH_ZONE = r"(?P<time>.*:\d\d)\s+(?P<zone>[a-z]{1,6}|[+-]\d\d(:?\d\d)?)"
_DAYS_AHEAD = {"yesterday": -1, "tomorrow": 1}
_UTC = ("Z", "UTC", "GMT")
_TO_THE_SECOND = r"\d:\d\d:\d\d(?![.,]\d)"
_FIRST_MOMENT, _LAST_MOMENT = -62_135_596_800.0, 253_402_300_799.0  # that a `datetime` can hold
_FORMS = "an age such as 30d, a date such as 2026-01-31, or a time such as 'yesterday 14:00'"


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")[:-6] + "Z"


def parse_time(value: object) -> float | None:
    """Read any ISO spelling of a time. One without a zone is in UTC, as both hosts write it."""
    try:
        if isinstance(value, str):
            value = _from_iso(value.strip())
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
            raise bad_argument(name, f"is {value!r}. Give 30d for a month, or 1m for a minute.")
        return min(float(found[1]) * _UNIT_SECONDS[found[2]], 1e10)
    raise bad_argument(name, f"is {value!r}. Give a duration such as 30s, 15m, 2h or 30d.")


class Point(NamedTuple):
    """A point in history: by its revision, or else by its time."""

    revision: int | None
    time: float = 0
    # `log` prints whole seconds, so a time that is copied from it stands for all of its second.
    is_whole_second: bool = False

    def includes(self, time: float) -> bool:
        return time < self.time + 1 if self.is_whole_second else time <= self.time


def local_time(seconds: float) -> str:
    """How a time is printed for a person. `parse_moment` reads it back."""
    moment = datetime.fromtimestamp(seconds, UTC)
    with suppress(ValueError, OverflowError, OSError):  # at the ends of the calendar
        moment = moment.astimezone()
    # Windows has long names for zones, such as "W. Europe Standard Time".
    is_clear = re.fullmatch(r"[\w+-]{1,6}", moment.tzname() or "") and not _poses_as_utc(moment)
    zone = moment.tzname() if is_clear else f"{moment:%z}"
    return f"{moment:%Y-%m-%d %H:%M:%S} {zone}"


def parse_moment(value: Moment, name: str, now: float) -> float:
    """Read a date, a time or an age. A bare number could be any, so it is refused."""
    if (moment := _moment(value, name, now)) is None:
        raise bad_argument(name, f"is {value!r}. Give {_FORMS}.")
    return moment


def is_age(text: str) -> bool:
    return re.fullmatch(_AGE, text.strip().lower()) is not None


def parse_point(value: When, name: str, now: float) -> Point:
    """Read a point in history: a date, a time, an age, or as a bare number a revision."""
    if isinstance(value, str) and re.fullmatch("[0-9]{1,18}", value.strip()):
        value = int(value)
    if isinstance(value, int):
        return Point(int(value))
    if (moment := _moment(value, name, now)) is None:
        raise bad_argument(name, f"is {value!r}. Give a revision, {_FORMS}.")
    return Point(None, moment, isinstance(value, str) and bool(re.search(_TO_THE_SECOND, value)))


def _moment(value: object, name: str, now: float) -> float | None:
    moment = _any_moment(value, name, now)
    return None if moment is None else min(max(moment, _FIRST_MOMENT), _LAST_MOMENT)


def _any_moment(value: object, name: str, now: float) -> float | None:
    if isinstance(value, timedelta):
        return now - value.total_seconds()
    try:
        if isinstance(value, datetime):
            return value.timestamp()
        if not isinstance(value, str):
            return None
        text = value.strip().lower()
        if is_age(text):
            return now - parse_duration(value, name)
        if re.match(r"\d{4}-\d\d-\d\d[+-]", text):  # Python would take the offset for a time of day
            return None
        zoned = re.fullmatch(_WITH_ZONE, text)
        typed = _typed(zoned["time"] if zoned else text, now)
        if typed.tzinfo:
            return None if zoned else typed.timestamp()
        return _in_zone(typed, zoned["zone"].upper() if zoned else None, f"{name} is {value!r}")
    except (ValueError, OverflowError, OSError):
        return None


def _poses_as_utc(moment: datetime) -> bool:
    """`TZ=UTC+3` names a zone UTC that is three hours from it."""
    return moment.tzname() in _UTC and bool(moment.utcoffset())


def _from_iso(text: str) -> datetime:
    # Appending "Z" to an aware time, "+00:00Z", is a common slip in writers.
    return datetime.fromisoformat(re.sub(r"(?<=[+-]\d\d:\d\d)Z", "", text.upper()))


def _typed(text: str, now: float) -> datetime:
    if not (text and (found := re.fullmatch(_DAY_AND_CLOCK, text))):
        return _from_iso(text)
    day = datetime.fromtimestamp(now).date() + timedelta(days=_DAYS_AHEAD.get(found["day"], 0))
    hour, _, rest = (found["clock"] or "0:00").partition(":")
    return datetime.fromisoformat(f"{day}T{hour:0>2}:{rest}")


def _in_zone(typed: datetime, zone: str | None, what: str) -> float | None:
    if zone in _UTC and _poses_as_utc(local := typed.astimezone()) and zone == local.tzname():
        raise InvalidError(f"{what}, and TZ calls {local:%z} {zone}. Give Z, or that offset.")
    if zone and (zone in _UTC or zone[0] in "+-"):
        return parse_time(typed.isoformat() + (zone if zone[0] in "+-" else "Z"))
    # Where the clocks go back, an hour comes twice. Where they go forward, one is missing.
    readings = sorted({typed.replace(fold=fold).timestamp() for fold in (0, 1)})
    fitting = [t for t in readings if not zone or local_time(t).upper().endswith(f" {zone}")]
    if not fitting:
        raise InvalidError(
            f"{what}, and {zone} is not the local zone then. Give its offset, as +HH:MM."
        )
    if fitting[1:] and datetime.fromtimestamp(fitting[0]) == typed:
        raise InvalidError(
            f"{what}, which came twice. Give {' or '.join(map(local_time, fitting))}."
        )
    return fitting[-1]
