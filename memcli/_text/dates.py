"""The dates in a text, English or Chinese: those that it names, and those such as "tomorrow"."""

import re
from calendar import monthrange
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from memcli._text.vocabulary import CHINESE_DIGITS, NUMBERS

_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
_MONTH = rf"(?P<name>{'|'.join(_MONTHS)}|(?:Jan|Feb|Mar|Apr|Ju[nl]|Aug|Sept?|Oct|Nov|Dec)\.?)"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>20\d\d)"
# The longest come first. Of two that overlap, the first counts.
_NAMED = (
    rf"(?<![\w/.-]){_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?![\d_/-]|\.\w)",
    rf"(?:{_YEAR} ?年 ?)?(?P<month>\d\d?) ?月"
    r"(?: ?(?:\d\d?日? ?[-至到~] ?)?(?P<day>\d\d?) ?[日号])?",
    rf"\b{_MONTH} (?:\d\d? ?[-–] ?)?{_DAY}\b(?!:)(?:,? {_YEAR}\b)?",
    rf"\b{_DAY} (?:of )?{_MONTH}(?!\w)(?:,? {_YEAR}\b)?",
    rf"\b{_MONTH},? {_YEAR}\b",
)

_WEEKDAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_COUNT = rf"\d{{1,3}}|an?|{'|'.join(NUMBERS)}"
_ENGLISH = (
    r"(?i)(?<![\w/.-])(?:"
    r"(?P<word>the day after tomorrow|the day before yesterday|tomorrow|yesterday|today|tonight)"
    r"|(?<!the )(?<!her )(?<!his )(?<!their )(?<!'s )(?<!my )(?P<which>this|next|last) "
    rf"(?P<unit>morning|afternoon|evening|night|weekend|week|month|year|{_WEEKDAY})(?! of\b)"
    rf"|(?P<ago>{_COUNT}) (?P<back>day|week|month)s? ago"
    rf"|in (?P<ahead>{_COUNT}) (?P<forth>day|week|month)s?(?:'? time)?"
    r")(?P<possessive>['’]s\b)?(?![\w/(-]|\.\w)"
)
_CHINESE = (
    r"(?P<word>大后天|(?<![然之以最前])后天(?![性的])|(?<![说证表聪发声透])明(?:天|晚|早)|(?<!如)今(?:天|晚|早)"
    r"|昨(?:天|晚)|(?<![之以目提当])前天|(?<![说证表聪发声透])明年|(?<!如)今年|(?<!过)去年)"
    r"|(?<![以之线一早晚马加台上下成版基样文脚日])(?P<which>下下|上上|下|上|本|这)个?"
    r"(?P<unit>周末|(?:周|星期|礼拜)(?P<weekday>[一二三四五六日天](?![起直些次共定个]))?(?![期边围年报])|月(?!子))"
    r"|(?<![\d十])(?P<count>\d{1,3}|[一两二三四五六七八九])(?P<span>天|周|个月)[之以]?(?P<way>[前后])"
)
_DAYS_AHEAD = {
    "today": 0,
    "tonight": 0,
    "tomorrow": 1,
    "the day after tomorrow": 2,
    "yesterday": -1,
    "the day before yesterday": -2,
    "今": 0,
    "明": 1,
    "后": 2,
    "大": 3,
    "昨": -1,
    "前": -2,
    "去": -1,
}
_STEPS = {
    "this": 0,
    "next": 1,
    "last": -1,
    "本": 0,
    "这": 0,
    "下": 1,
    "上": -1,
    "下下": 2,
    "上上": -2,
}
_UNITS = {"天": "day", "周": "week", "个月": "month"}
_AFTER_A_PREPOSITION = (
    r"(?i)\b(of|by|for|from|until|till|since|before|after|than|to|through|on|in|about|around"
    r"|early|late|earlier|later|mid)[ -]$"
)


class Period(NamedTuple):
    """Some days, as a text names them between `start` and `end`."""

    start: int
    end: int
    first_day: date
    last_day: date
    has_a_year: bool = True


class Relative(NamedTuple):
    """Words such as "next week", and the real date to put in their place."""

    start: int
    end: int
    real: str
    right_until: date  # on any later day, the words mean other days than they did


def named_in(text: str, written_on: date | None) -> list[Period]:
    """A date with no year is the one that is nearest to the day on which it was written."""
    periods: list[Period] = []
    taken: set[int] = set()
    for found in (it for form in _NAMED for it in re.finditer(form, text, re.ASCII)):
        if found.start() not in taken and found.end() - 1 not in taken:
            taken.update(range(*found.span()))
            with suppress(ValueError):  # there is no such day
                periods += _period(found, written_on)
    return sorted(periods)


def relative_in(text: str, written_on: date) -> Iterator[Relative]:
    for found in re.finditer(_ENGLISH, text):
        yield _in_english(found, written_on)
    if not text.isascii():
        for found in re.finditer(_CHINESE, text):
            yield _in_chinese(found, written_on)


def _period(found: re.Match[str], written_on: date | None) -> list[Period]:
    parts = found.groupdict()
    names = [name[:3] for name in _MONTHS]
    month = int(parts["month"]) if "month" in parts else names.index(parts["name"][:3]) + 1
    if parts["year"]:
        year = int(parts["year"])
    elif written_on:
        years = range(written_on.year - 1, written_on.year + 2)
        year = min(years, key=lambda it: abs(date(it, month, 15) - written_on))
    else:
        return []
    day = parts.get("day")
    first, last = (int(day), int(day)) if day else (1, monthrange(year, month)[1])
    days = date(year, month, first), date(year, month, last)
    return [Period(*found.span(), *days, has_a_year=bool(parts["year"]))]


def _in_english(found: re.Match[str], today: date) -> Relative:
    words = found[0].lower().removesuffix(found["possessive"] or "")
    unit = (found["unit"] or found["back"] or found["forth"] or "day").lower()
    if found["word"]:
        steps = _DAYS_AHEAD[words]
    elif found["which"]:
        steps = _STEPS[found["which"].lower()]
    else:
        count = (found["ago"] or found["ahead"]).lower()
        steps = int(NUMBERS.get(count, count)) if count not in ("a", "an") else 1
        steps = -steps if found["ago"] else steps
    preposition, real, right_until = _english_date(unit, steps, today, bool(found["which"]))
    if words == "tonight":
        real = f"the evening of {real}"
    if not real:  # people differ on which day "next Friday" is
        return Relative(*found.span(), f"{found[0]} (as of {today})", right_until)
    before = found.string[max(0, found.start() - 10) : found.start()]
    if not (found["possessive"] or re.search(_AFTER_A_PREPOSITION, before)):
        real = f"{preposition} {real}"
    real = real[0].upper() + real[1:] if found[0][0].isupper() else real
    return Relative(*found.span(), real + (found["possessive"] or ""), right_until)


def _english_date(
    unit: str, steps: int, today: date, is_of_the_calendar: bool
) -> tuple[str, str, date]:
    """The preposition, the date, and the last day on which the relative words are right."""
    monday = _monday(today)
    if unit == "year":
        return "in", str(today.year + steps), date(today.year, 12, 31)
    if unit == "month":
        month = _month(today, steps)
        return "in", f"{_MONTHS[month.month - 1]} {month.year}", _month(today, 1) - timedelta(1)
    if unit == "week" and is_of_the_calendar:
        return "in", f"the week of {monday + timedelta(weeks=steps)}", monday + timedelta(6)
    if unit == "week":
        return "around", str(today + timedelta(weeks=steps)), today + timedelta(3)
    if unit in ("morning", "afternoon", "evening", "night"):
        return "on", f"the {unit} of {today + timedelta(steps)}", today
    if unit == "day":
        return "on", str(today + timedelta(steps)), today
    return "", "", today + timedelta(7)


def _in_chinese(found: re.Match[str], today: date) -> Relative:
    monday, right_until = _monday(today), today
    if word := found["word"]:
        steps = _DAYS_AHEAD[word[0]]
        if word.endswith("年"):
            return Relative(*found.span(), f"{today.year + steps}年", date(today.year, 12, 31))
        part = {"晚": "晚上", "早": "早上"}.get(word[-1], "")
        return Relative(*found.span(), _chinese_day(today + timedelta(steps)) + part, today)
    if found["which"]:
        unit, steps = "month" if found["unit"] == "月" else "week", _STEPS[found["which"]]
    else:
        unit, count = _UNITS[found["span"]], CHINESE_DIGITS.get(found["count"]) or found["count"]
        steps = int(count) if found["way"] == "后" else -int(count)
    if unit == "month":
        month, right_until = _month(today, steps), _month(today, 1) - timedelta(1)
        real = f"{month.year}年{month.month}月"
    elif unit == "day":
        real = _chinese_day(today + timedelta(steps))
    elif not found["which"]:
        real, right_until = (
            f"{_chinese_day(today + timedelta(weeks=steps))}前后",
            today + timedelta(3),
        )
    else:
        start, right_until = monday + timedelta(weeks=steps), monday + timedelta(6)
        if found["weekday"]:
            real = _chinese_day(
                start + timedelta(min("一二三四五六日天".index(found["weekday"]), 6))
            )
        elif found["unit"] == "周末":
            real = f"{_chinese_day(start + timedelta(5))}那个周末"
        else:
            real = f"{_chinese_day(start)}那一周"
    return Relative(*found.span(), real, right_until)


def _chinese_day(day: date) -> str:
    return f"{day.year}年{day.month}月{day.day}日"


def _monday(day: date) -> date:
    return day - timedelta(day.weekday())


def _month(day: date, steps: int) -> date:
    """The first of the month that is so many after this day's."""
    year, month = divmod(day.year * 12 + day.month - 1 + steps, 12)
    return date(year, month + 1, 1)
