"""Reading and checking input. Values that are already in the file are never judged here."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from memcli._core import codec
from memcli._core.codec import adopt, has_surrogate
from memcli._core.diagnostics import Command, Message
from memcli._core.errors import DamageError, InvalidError, UnreadableError, bad_argument
from memcli._core.facts import RawFact, normal_scope, number_in
from memcli._core.messages import quoted
from memcli._core.summaries.sections import COGNITIVE_STYLE

MAX_TEXT_BYTES = 64 * 1024
DEFAULTS = {"category": "context", "confidence": 1.0, "source": "manual"}

_LONG, _OUT_OF_PROPORTION, _MOST_FACTS = 1000, 50, 10


def checked_text(value: Any, name: str, may_be_empty: bool = False) -> str:
    if not isinstance(value, str):
        raise bad_argument(name, f"is {quoted(repr(value))}. Give it as text.")
    if has_surrogate(value):
        raise bad_argument(name, "is not valid UTF-8. Convert it, for example with iconv.")
    if len(value) > MAX_TEXT_BYTES // 4 and len(value.encode()) > MAX_TEXT_BYTES:
        raise bad_argument(name, "is over the limit of 64 KiB", "Shorten it, or split it up.")
    if not may_be_empty and not value.strip():
        raise bad_argument(name, "is empty", "Give it some text.")
    return value.strip()


def checked_confidence(value: Any, name: str) -> float:
    number = number_in(value)
    if number is None or not 0 <= number <= 1:
        raise bad_argument(name, f"is {quoted(repr(value))}", "Give a number from 0 to 1.")
    return number


def checked_revision(value: Any, name: str) -> int | None:
    if value is not None and type(value) is not int:
        what = f"{quoted(repr(value))}, of type {type(value).__name__}"
        raise bad_argument(name, f"is {what}. Give it as a whole number, of type int.")
    return value


def checked_etag(value: Any) -> str | None:
    """An unset shell variable, or `jq`'s "null", must not look like a change by someone else."""
    etag = value.strip().strip('"').lower() if isinstance(value, str) else value
    if etag is not None and not (isinstance(etag, str) and etag not in ("", "null")):
        raise bad_argument(
            "if_match",
            Message("is {}. Give the etag from {}.", quoted(repr(value)), Command("status")),
        )
    return etag


def checked_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool):
        raise bad_argument(name, f"is {quoted(repr(value))}. Give true or false.")
    return value


def _checked_metadata(value: Any, name: str) -> Any:
    if not isinstance(value, Mapping):
        raise bad_argument(name, f"is {quoted(repr(value))}. Give an object of keys and values.")
    for key, item in value.items():
        checked_text(key, f"a key of {name}")
        if isinstance(item, str):
            checked_text(item, f"{name} {key!r}", may_be_empty=True)
    return adopt(dict(value), name)


_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "content": checked_text,
    "category": checked_text,
    "confidence": checked_confidence,
    "source": checked_text,
    "scope": lambda value, name: normal_scope(checked_text(value, name)),
    "metadata": _checked_metadata,
    "pinned": checked_flag,
    "expires": lambda value, name: value,  # it is read at the write, by that clock
}


def checked_fields(given: Mapping[str, Any]) -> RawFact:
    """The fields of an add or an update, tidied. `None` means not given."""
    if unknown := given.keys() - _CHECKS.keys():
        raise InvalidError(f"there is no field {min(unknown)!r}. Use {', '.join(_CHECKS)}.")
    return {name: _CHECKS[name](value, name) for name, value in given.items() if value is not None}


def checked_fact(entry: Any, previous: RawFact | None = None) -> RawFact:
    """A whole fact from outside. Only what differs from its `previous` version is judged."""
    if not isinstance(entry, dict):
        raise InvalidError(f"{quoted(repr(entry))} is not a fact. Give an object with `content`.")
    if previous is None and "content" not in entry:
        raise InvalidError("`content` is missing. Give each fact a text.")
    fact = dict(entry)
    for name in ("content", "category", "confidence", "metadata"):
        value = entry.get(name)
        unchanged = previous is not None and previous.get(name) == value
        if not unchanged and (name == "content" or value is not None):
            checked = _CHECKS[name](value, name)
            if name == "confidence" and isinstance(value, str):
                fact[name] = checked
    return fact


def completed(fact: RawFact, fact_id: str, time: str, source: str = "manual") -> RawFact:
    """Give a new fact every field that deer-flow expects, in deer-flow's order."""
    usual = {"id": fact_id, "content": "", **DEFAULTS, "createdAt": time, "source": source}
    usual["source"] = usual.pop("source")
    given = {name: value for name, value in fact.items() if value is not None or name not in usual}
    return {**usual, **given, "id": fact_id}


def section_named(name: str, known: Collection[str]) -> str:
    """The one of the `known` summaries that a person means."""

    def plain(section: str) -> str:
        return re.sub("[-_ ]", "", section.rpartition(".")[2]).lower()

    alike = (other for other in (*known, COGNITIVE_STYLE) if plain(other) == plain(name))
    found = [name] if name in known else list(alike)
    if not found:
        raise InvalidError(f"there is no summary {quoted(name)!r}. Name one of {', '.join(known)}.")
    return found[0]


def input_text(raw: bytes, encoding: str | None = None) -> str:
    try:
        return codec.decode(raw, encoding)
    except DamageError as error:
        advice = "Save it as UTF-8; `import` also takes --encoding."
        raise InvalidError(f"{error.flaw}. {advice}") from None


def empty_input(name: str | None = None) -> InvalidError:
    return InvalidError("it is empty. Check the command that made it.", name)


def input_json(text: str, first_line: int = 1) -> Any:
    try:
        return codec.parse(text.encode())
    except DamageError as error:
        place = f"line {error.line + first_line - 1}, column {error.column}"
        raise InvalidError(f"{place}: {error.what}. Correct that, and try again.") from None
    except UnreadableError as error:
        raise InvalidError(error.cause) from None


def json_lines(text: str) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(re.split("\r\n?|\n", text), 1):
        # Files that were joined with `cat` have a BOM in the middle.
        if line := line.removeprefix("\ufeff").strip():
            yield f"line {number}", input_json(line, number)


def numbered_changes(changes: Iterable[Any] | bytes) -> Iterable[tuple[str, Any]]:
    """Pair each change with its place in the input. Bytes are JSON Lines, or one array."""
    if isinstance(changes, bytes):
        text = input_text(changes)
        if not text.lstrip().startswith("["):
            return json_lines(text)
        changes = input_json(text)
    given = list(changes)
    return [(f"change {n}" if given[1:] else "", change) for n, change in enumerate(given, 1)]


class Repeats:
    """Limits what an import copies into many facts, so that it cannot outgrow its input."""

    def __init__(self) -> None:
        self._facts = 0

    def count(self, copied: int, own: int, what: str) -> None:
        """A fact gets so many `copied` characters, beside its `own`."""
        self._facts += copied > max(_LONG, _OUT_OF_PROPORTION * own)
        if self._facts > _MOST_FACTS:
            raise InvalidError(
                f"{what} would put over {_LONG:,} characters into each of more than {_MOST_FACTS} "
                "short facts, which is the limit. Shorten that."
            )
