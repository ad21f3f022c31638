"""Loading YAML that anyone may have written: it gives a value, or one kind of error."""

import re
from functools import lru_cache
from typing import Any

import yaml

from memcli._core.codec import MAX_DEPTH

DEEPEST = MAX_DEPTH - 3  # a fact lies three levels down in its document
_TOO_SHORT_TO_BE_DEEP = 1000
_MOST_GROWTH_BY_ALIASES = 10
# Python refuses to write a number of much over 4,000 decimal digits.
_MOST_DIGITS, _MOST_BITS = 4000, 13_290
_CONSTANTS = {"": None, "null": None, "true": True, "false": False}
# An indent, a key, and perhaps a value: a text in quotes, a number, or else a word or `[]`.
_PLAIN_LINE = re.compile(
    r"(?m)^(  )?([A-Za-z_][A-Za-z0-9_]{0,99}):"
    r"(?: ('[ -&(-~]*')| ((?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,20})?)| (\w[-.@\w]*|\[\]))?$",
    re.ASCII,
)


class YamlError(Exception):
    """`line` and `column` count from 0, and are None if the place is not known."""

    def __init__(self, problem: str | None, mark: Any = None) -> None:
        self.problem = problem
        self.line: int | None = mark.line if mark else None
        self.column: int | None = mark.column if mark else None


class UnquotedTime(str):
    """A time as it is spelled in the file, where deer-flow sees a date instead of a text."""


def _whole_number(loader: Any, node: Any) -> int:
    if len(node.value) <= _MOST_DIGITS:
        number: int = loader.construct_yaml_int(node)
        if number.bit_length() <= _MOST_BITS:
            return number
    raise YamlError("a number is over the limit of 4,000 digits", node.start_mark)


# A subclass, because the host may be using PyYAML's own classes in this process.
# libyaml is eight times faster than PyYAML's own parser.
Loader: Any = type("Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: UnquotedTime(node.value))
Loader.add_constructor("tag:yaml.org,2002:int", _whole_number)


def load(text: str) -> Any:
    if fields := _plain_fields(text):
        return fields
    try:
        if len(text) > _TOO_SHORT_TO_BE_DEEP or "*" in text:
            _check_limits(text)
        return yaml.load(text, Loader)
    except yaml.MarkedYAMLError as error:
        raise YamlError(error.problem, error.problem_mark) from None
    except (YamlError, MemoryError):
        raise
    except Exception:  # a value that does not fit its tag, as `!!bool maybe`, can raise anything
        raise YamlError(None) from None


def _plain_fields(text: str) -> dict[str, Any] | None:
    """The fields, if all are in the few simple forms that deer-flow writes for nearly every fact.

    Even libyaml takes five times as long, and a command reads every fact's file.
    """
    fields: dict[str, Any] = {}
    parent = None
    lines = _PLAIN_LINE.findall(text)
    if len(lines) == text.count("\n") + 1:
        for indent, key, quoted, number, word in lines:
            if _is_special(key) or (word not in _CONSTANTS and _is_special(word)):
                return None
            if quoted:
                value: Any = quoted[1:-1]
            elif number:
                value = float(number) if "." in number else int(number)
            else:
                value = [] if word == "[]" else _CONSTANTS.get(word, word)
            if not indent:
                fields[key], parent = value, None if quoted or number or word else key
            elif parent is None:
                return None
            else:
                fields[parent] = fields[parent] or {}
                fields[parent][key] = value
    return fields


@lru_cache(maxsize=128)  # every fact has the same keys
def _is_special(word: str) -> bool:
    """Whether YAML takes it for something other than a text."""
    return any(it.match(word) for _, it in Loader.yaml_implicit_resolvers.get(word[:1], ()))


def _check_limits(text: str) -> None:
    """Before anything is built: loading recurses in C, and aliases can repeat a value endlessly."""
    most = _MOST_GROWTH_BY_ALIASES * max(len(text), _TOO_SHORT_TO_BE_DEEP)
    size = 0
    sizes: dict[str | None, int] = {}  # of the values that have an anchor
    opened: list[tuple[str | None, int]] = []  # each open collection's anchor, and `size` before it
    for event in yaml.parse(text, Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = size - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, most)  # with no size yet, it names a list that it is in
        if len(opened) > DEEPEST:
            raise YamlError(f"it nests over the limit of {MAX_DEPTH} levels", event.start_mark)
        if size > most:
            raise YamlError(
                "its aliases are over the limit of ten times its size", event.start_mark
            )
