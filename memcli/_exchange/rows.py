"""A row of any tool as a fact: in JSON or CSV, in a graph, or in a note's front matter."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from unicodedata import normalize

from memcli._core import codec
from memcli._core.errors import InvalidError, Notice, UnreadableError, at
from memcli._core.facts import (
    EXPIRES_AT,
    FACT_KEYS,
    RawFact,
    as_text,
    id_of,
    normal_scope,
    number_in,
)
from memcli._core.messages import count_of, listed, quoted
from memcli._core.times import format_time, parse_time
from memcli._exchange import field_names as names
from memcli._exchange.field_names import Field

_IN_EACH_OF_DEER_FLOWS = {"id", "content", "category", "confidence", "createdAt", "source"}
_KNOWN_KEYS = FACT_KEYS | {
    *("schemaVersion", "topics", "confirmationCount", "expected_valid_days"),
    *("private", "lastAccessed", "hasSource"),
    *("memcliScope", "memcliStatus", "memcliUserId", "memcliAgentName"),
}
_ALL = frozenset(Field)
# What a tool may also keep in a row's metadata, and a note in a comment or its front matter.
LIFETIME = (Field.CREATED, Field.UPDATED, Field.EXPIRY, Field.STATE, Field.ENDED, Field.LIVE)


class Row(NamedTuple):
    """A fact, and what its source says about it."""

    fact: RawFact
    place: str = ""  # in the input, such as "line 3"
    owner: str = ""
    ending: str = ""  # such as "superseded", if it no longer holds at the source
    supersedes: Collection[str] = ()  # ids
    is_an_update: bool = False  # in a log, of the earlier row with its id

    def within(self, outer: "Row") -> "Row":
        """With what it does not say itself from what it stands in, such as its entity."""
        fact = self.fact | {key: it for key, it in outer.fact.items() if key not in self.fact}
        owner, ending = self.owner or outer.owner, self.ending or outer.ending
        return self._replace(fact=fact, owner=owner, ending=ending)


def has_a_text(entry: Any) -> bool:
    return isinstance(entry, dict) and Field.TEXT in map(names.field_named, entry)


class RowReader:
    """Reads the rows of one file, and remembers what it did not understand."""

    def __init__(self) -> None:
        self._dropped: dict[str, None] = {}
        self._kept: dict[str, None] = {}
        self._unread: dict[str, tuple[Any, Field]] = {}  # by key, the first such value

    def rows_in(self, entries: Iterable[tuple[str, Any]], is_foreign: bool) -> Iterator[Row]:
        """A row that has `content` may be deer-flow's, and keeps its keys, unless `is_foreign`."""
        for place, entry in entries:
            if isinstance(entry, str):
                yield Row({"content": entry}, place)
                continue
            with at(place):
                if not isinstance(entry, dict):
                    what = f"{quoted(repr(entry))} is not a fact"
                    raise InvalidError(f"{what}. Give an object with `content`.")
                if not has_a_text(entry) and has_a_text(entry.get("value")):  # LangGraph's
                    entry = _without(entry, ["value"]) | entry["value"]
                if not has_a_text(entry):
                    raise InvalidError("`content` is missing. Give each fact a text.")
                is_like_ours = "content" in entry and not is_foreign
                row = self._whole(entry) if is_like_ours else self.translated(entry)
            yield row._replace(place=place)

    def translated(self, entry: Mapping[str, Any], fields: Collection[Field] = _ALL) -> Row:
        """The row with only those of the `fields` that memcli understands."""
        row, rest = self._understood(entry, fields)
        self._dropped |= dict.fromkeys(key for key in rest if names.has_a_value(rest[key]))
        return self._with_its_metadata(row)

    def live(self, rows: Iterable[Row], notices: list[Notice]) -> list[Row]:
        """The rows that still hold. `notices` gets all that there is to say of the file."""
        rows = _with_later_endings(list(rows))
        endings = Counter(row.ending for row in rows if row.ending)
        for ending, count in sorted(endings.items()):
            places = dict.fromkeys(row.place for row in rows if row.ending == ending)
            message = f"left out {count_of(count, 'fact')}: {ending} ({listed(list(places))})"
            notices.append(Notice("left_out", message))
        notices += self._notices()
        return [row for row in rows if not row.ending]

    def _whole(self, entry: RawFact) -> Row:
        """memcli's own keys stay as they are, and so do those that it gives no meaning to."""
        is_deer_flows = entry.keys() >= _IN_EACH_OF_DEER_FLOWS
        if is_deer_flows and _is_plain(entry):
            return Row(entry, owner=_owner_in_the_scope(entry))
        row, rest = self._understood(entry, _ALL)
        own = {key: it for key, it in entry.items() if key in _KNOWN_KEYS}
        for key in ("createdAt", "updatedAt", EXPIRES_AT):
            if key in row.fact and parse_time(own.get(key)) != parse_time(row.fact[key]):
                own.pop(key, None)
        if not is_deer_flows:
            vectors = [key for key in ("embedding", "vector") if type(entry.get(key)) is list]
            self._dropped |= dict.fromkeys(vectors)
            own, rest = (_without(it, vectors) for it in (own, rest))
        self._kept |= dict.fromkeys(key for key in rest if key not in _KNOWN_KEYS and rest[key])
        row = row._replace(fact=row.fact | rest | own)
        # In memcli's own export, the metadata is the user's, and means nothing to memcli.
        return row if is_deer_flows else self._with_its_metadata(row)

    def _with_its_metadata(self, row: Row) -> Row:
        metadata = row.fact.get("metadata")
        if not isinstance(metadata, dict):
            return row
        # There, a plain `date` is often that of an event.
        inner, _ = self._understood(_without(metadata, ["date", "time"]), (*LIFETIME, Field.OWNER))
        return row.within(inner)

    def _understood(
        self, entry: Mapping[str, Any], fields: Collection[Field]
    ) -> tuple[Row, RawFact]:
        """What the entry says in these fields, and its other keys."""
        keys = {field: own for field, own in names.keys_by_field(entry).items() if field in fields}
        rest = dict(entry)

        def take(field: Field, read: Callable[[Any], Any]) -> Any:
            for key in keys.get(field, ()):
                if (value := read(entry[key])) is not None:
                    del rest[key]
                    return value
                if field in (Field.CREATED, Field.EXPIRY):
                    self._unread.setdefault(key, (entry[key], field))
            return None

        def take_all(field: Field, read: Callable[[str, Any], str | None]) -> list[str]:
            said = {key: read(key, entry[key]) for key in keys.get(field, ())}
            for key, ending in said.items():
                if ending is None:
                    self._unread.setdefault(key, (entry[key], field))
                else:
                    del rest[key]
            return list(filter(None, said.values()))

        text = take(Field.TEXT, lambda value: value)
        categories = take(Field.CATEGORY, _categories) or [None]
        created, updated = take(Field.CREATED, names.time_in), take(Field.UPDATED, names.time_in)
        fact = {
            "content": "" if text is None and Field.TEXT in fields else text,
            "id": take(Field.ID, as_text),
            "category": categories[0],
            "otherCategories": categories[1:] or None,
            "confidence": take(Field.IMPORTANCE, _share),
            "createdAt": _written(updated if created is None else created),
            "updatedAt": _written(updated),
            EXPIRES_AT: _written(take(Field.EXPIRY, _expiry) or None),
            "scope": take(Field.SCOPE, _scope),
            "private": take(Field.PRIVATE, names.truth_of) or None,
            "metadata": take(Field.METADATA, _object),
        }
        endings = [
            *take_all(Field.STATE, names.ending_of_state),
            *take_all(Field.ENDED, names.ending_of_flag),
            *take_all(Field.LIVE, names.ending_of_live_flag),
        ]
        row = Row(
            {key: value for key, value in fact.items() if value is not None},
            owner=take(Field.OWNER, _name) or _owner_in_the_scope(entry),
            is_an_update=as_text(entry.get("event")).lower() == "update",
            ending=endings[0] if endings else "",
            supersedes=take(Field.SUPERSEDES, _ids) or (),
        )
        return row, rest

    def _notices(self) -> Iterator[Notice]:
        for key, (value, field) in self._unread.items():
            what = f"`{quoted(key, 30)}` is {quoted(repr(value), 40)}"
            if field is Field.CREATED:
                result = "no time that memcli can be sure of. Such a fact may not get its real date"
            elif field is Field.EXPIRY:
                result = "no time that memcli can be sure of. Such a fact does not expire"
            else:
                result = "no state that memcli knows. Such a fact is taken as live"
            yield Notice("not_understood", f"{what}, which is {result}.")
        if kept := [key for key in self._kept if key not in self._unread]:
            yield Notice("not_understood", f"kept the keys {_listed(kept)}, but does not use them")
        if self._dropped:
            yield Notice("left_out", f"left out the keys {_listed(self._dropped)}")


def _is_plain(fact: RawFact) -> bool:
    """Whether a fact of deer-flow's has nothing to translate. Most have not, and that is quick."""
    has_an_expiry = EXPIRES_AT in fact and parse_time(fact[EXPIRES_AT]) is None
    is_active = fact.get("status", "active") == "active"
    is_usual = fact.keys() <= _KNOWN_KEYS and fact.keys().isdisjoint(("user_id", "categories"))
    return is_usual and is_active and not has_an_expiry and bool(parse_time(fact["createdAt"]))


def _owner_in_the_scope(entry: Mapping[str, Any]) -> str:
    """It may be `{"user_id": "ann"}`, as in deer-flow 2.1, or "user:ann", or LangGraph's list."""
    scope = entry.get("scope") or entry.get("namespace")
    if isinstance(scope, dict):
        keys = names.keys_by_field(scope).get(Field.OWNER)
        return as_text(scope[keys[0]]) if keys else ""
    if isinstance(scope, list):  # which of its parts is the user cannot be told
        return "/".join(map(as_text, scope))
    return scope.removeprefix("user:") if isinstance(scope, str) and scope[:5] == "user:" else ""


def _with_later_endings(rows: list[Row]) -> list[Row]:
    """A row also ends if another supersedes it, or a later one of its id updates or deletes it."""
    superseded = {key for row in rows for key in row.supersedes if key != id_of(row.fact)}
    later: dict[tuple[str, str], Row] = {}
    ended = []
    for row in reversed(rows):
        key = row.owner, id_of(row.fact)
        is_overtaken = key in later and _time_of(later[key]) >= _time_of(row)
        if key[1] and (row.is_an_update or row.ending == "deleted"):
            later.setdefault(key, row)
        is_superseded = not row.ending and (is_overtaken or key[1] in superseded)
        ended.append(row._replace(ending="superseded") if is_superseded else row)
    return ended[::-1]


def _time_of(row: Row) -> float:
    return parse_time(row.fact.get("updatedAt") or row.fact.get("createdAt")) or 0


def _without(entry: RawFact, keys: Collection[str]) -> RawFact:
    return {key: value for key, value in entry.items() if key not in keys}


def _listed(keys: Iterable[str]) -> str:
    """Those that look like a time, an owner or a state come first, so that a long list has them."""
    first = sorted(keys, key=lambda key: not names.may_matter(key))
    return listed([f"`{quoted(key, 30)}`" for key in first], 30)


def _written(time: float | None) -> str | None:
    return None if time is None else format_time(time)


def _expiry(value: Any) -> float | None:
    """0 stands for never."""
    is_never = names.is_nothing(value) or names.truth_of(value) is False
    return 0 if is_never else names.expiry_in(value)


def _share(value: Any) -> float | None:
    """An 8 may be out of 10 or out of 100, so only a number up to 1 is understood."""
    number = number_in(value)
    return number if number is not None and 0 <= number <= 1 else None


def _categories(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    named = (as_text(item.get("name") if isinstance(item, dict) else item) for item in items)
    return [name for name in named if name.strip()]


def _scope(value: Any) -> str | None:
    """LangGraph's namespace is a list of the path's parts."""
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        value = "/".join(value)
    return normal_scope(value) if isinstance(value, str) else None


def _name(value: Any) -> str | None:
    if isinstance(value, dict):
        value = value.get("id") or value.get("name")
    return normalize("NFC", as_text(value).strip()) if type(value) in (str, int) else None


def _ids(value: Any) -> list[str]:
    return list(map(as_text, value if isinstance(value, list) else [value]))


def _object(value: Any) -> RawFact | None:
    """A database often has it as JSON in a text."""
    if isinstance(value, str):
        with suppress(UnreadableError):
            value = codec.parse(value.encode(errors="replace"))
    return value if isinstance(value, dict) else None
