"""The YAML at the top of a fact file, as JSON values and back."""

import json
import math
import re
from functools import lru_cache
from typing import Any

import yaml

from memcli._model.values.codec import MAX_DEPTH, ExactNumber
from memcli._model.values.document import as_text
from memcli._model.values.errors import DamageError

# libyaml is eight times faster than PyYAML's own parser.
_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_DEEPEST = MAX_DEPTH - 3  # a fact lies three levels down in its document
_TOO_SHORT_TO_BE_DEEP = 1000
_FIRST_LINE = 2
_NOT_PLAIN = object()
# A key, at the margin or one level in, with nothing, a text in single quotes, or one word.
_PLAIN_LINE = re.compile(
    r"^(  |)([A-Za-z]\w{0,99}):(?: ('[ -&(-~]*')| (\[\]|\w[\w.-]*))?$", re.MULTILINE | re.ASCII
)


class UnquotedTime(str):
    """A time as it is spelled in the file, where deer-flow sees a date instead of a text."""


def _represent_text(dumper: Any, text: str) -> Any:
    # Only double quotes keep YAML from folding these line breaks.
    style = None if set(text).isdisjoint("\x85\u2028\u2029") else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


# Subclasses, because the host may be using PyYAML's own classes in this process.
_Loader: Any = type("_Loader", (_SafeLoader,), {})
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: UnquotedTime(node.value))
_Dumper: Any = type("_Dumper", (yaml.SafeDumper,), {"ignore_aliases": lambda *_: True})
_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(ExactNumber, lambda dumper, number: dumper.represent_float(float(number)))


def dump(fields: dict[str, Any]) -> str:
    return str(yaml.dump(fields, Dumper=_Dumper, allow_unicode=True, sort_keys=False))


def parse(text: str) -> tuple[dict[str, Any], list[str]]:
    """The fields, and the names of those that are unquoted times."""
    if (plain := _parse_plain(text)) is not None:
        return plain, []
    try:
        if len(text) > _TOO_SHORT_TO_BE_DEEP:
            _check_depth(text)
        fields = yaml.load(text, _Loader)
        if not isinstance(fields, dict):
            raise DamageError("its front matter is not a list of `key: value`", line=_FIRST_LINE)
        unquoted = [key for key, value in fields.items() if type(value) is UnquotedTime]
        return _Converter(len(text)).as_json(fields, 0), unquoted
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line, column = (mark.line, mark.column) if mark else (0, 0)
        what = f"its front matter is not valid YAML ({error.problem})"
        raise DamageError(what, "syntax", line + _FIRST_LINE, column + 1) from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError):
        # PyYAML lets a value that does not fit its tag, such as `!!int x`, raise any of these.
        raise DamageError("its front matter is not valid YAML", line=_FIRST_LINE) from None


def _parse_plain(text: str) -> dict[str, Any] | None:
    """Nearly every file has only simple values, and reads several times faster line by line."""
    lines = _PLAIN_LINE.findall(text)
    if len(lines) != text.count("\n") + 1:
        return None
    fields: dict[str, Any] = {}
    opened = None  # the key before, if indented lines may follow it
    for indent, key, quoted, word in lines:
        value = quoted[1:-1] if quoted else [] if word == "[]" else _meaning_of(word)
        if value is _NOT_PLAIN or _meaning_of(key) != key:
            return None
        if not indent:
            fields[key], opened = value, None if quoted or word else key
        elif opened:
            fields[opened] = {**(fields[opened] or {}), key: value}
        else:
            return None
    return fields


@lru_cache(maxsize=4096)
def _meaning_of(word: str) -> Any:
    """PyYAML decides what a bare word is: `no` is false, and `1e-05` is a text."""
    patterns = _Loader.yaml_implicit_resolvers.get(word[:1], ())
    if not any(pattern.match(word) for _, pattern in patterns):
        return word
    try:
        value = yaml.load(word, _Loader)
    except ValueError:  # such as `0x_`
        return _NOT_PLAIN
    return _NOT_PLAIN if type(value) is UnquotedTime or value == math.inf else value


def _check_depth(text: str) -> None:
    """Loading recurses in C, where too deep a text would crash the process."""
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEEPEST:
            raise RecursionError


class _Converter:
    """Turns what only YAML has into JSON. Aliases can repeat a list without end, so it counts."""

    def __init__(self, length: int) -> None:
        self._values_left = 100 * length

    def as_json(self, value: Any, depth: int) -> Any:
        self._values_left -= 1
        if value is None or type(value) in (str, int, bool):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else ExactNumber(json.dumps(value))
        if depth > _DEEPEST or self._values_left < 0:
            raise RecursionError
        if isinstance(value, dict):
            return {
                as_text(self.as_json(key, depth + 1)): self.as_json(item, depth + 1)
                for key, item in value.items()
            }
        if isinstance(value, set | list | tuple):
            items = sorted(value, key=repr) if isinstance(value, set) else value
            return [self.as_json(item, depth + 1) for item in items]
        return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
