"""The YAML at the top of a fact file, as JSON values and back."""

import json
import math
import re
from functools import lru_cache
from typing import Any

import yaml

from memcli._disk import yaml_text
from memcli._disk.yaml_text import UnquotedTime, YamlError
from memcli._model.values.codec import MAX_DEPTH, ExactNumber
from memcli._model.values.document import as_text
from memcli._model.values.errors import DamageError

_DEEPEST = MAX_DEPTH - 3  # a fact lies three levels down in its document
_FIRST_LINE = 2
_NOT_PLAIN = object()
# A key, at the margin or one level in, with nothing, a text in single quotes, or one word.
_PLAIN_LINE = re.compile(
    r"^(  |)([A-Za-z]\w{0,99}):(?: ('[ -&(-~]*')| (\[\]|\w[\w.-]*))?$", re.MULTILINE | re.ASCII
)


def _represent_text(dumper: Any, text: str) -> Any:
    # Only double quotes keep YAML from folding these line breaks.
    style = None if set(text).isdisjoint("\x85\u2028\u2029") else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


# A subclass, because the host may be using PyYAML's own classes in this process.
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
        fields = yaml_text.load(text)
        if not isinstance(fields, dict):
            raise DamageError("its front matter is not a list of `key: value`", line=_FIRST_LINE)
        unquoted = [key for key, value in fields.items() if type(value) is UnquotedTime]
        return _as_json(fields, 0), unquoted
    except YamlError as error:
        what = "its front matter is not valid YAML" + f" ({error.problem})" * bool(error.problem)
        line, column = (error.line or 0) + _FIRST_LINE, (error.column or 0) + 1
        raise DamageError(what, "syntax", line, column) from None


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
    patterns = yaml_text.Loader.yaml_implicit_resolvers.get(word[:1], ())
    if not any(pattern.match(word) for _, pattern in patterns):
        return word
    try:
        value = yaml_text.load(word)
    except YamlError:  # such as `0x_`
        return _NOT_PLAIN
    return _NOT_PLAIN if type(value) is UnquotedTime or value == math.inf else value


def _as_json(value: Any, depth: int) -> Any:
    """Turn what only YAML has into JSON."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else ExactNumber(json.dumps(value))
    if depth > _DEEPEST:
        raise YamlError(f"it nests over the limit of {MAX_DEPTH} levels")
    if isinstance(value, dict):
        return {as_text(_as_json(k, depth + 1)): _as_json(v, depth + 1) for k, v in value.items()}
    if isinstance(value, set | list | tuple):
        items = sorted(value, key=repr) if isinstance(value, set) else value
        return [_as_json(item, depth + 1) for item in items]
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
