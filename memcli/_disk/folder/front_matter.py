"""The YAML at the top of a fact file, as JSON values and back."""

import json
import math
from typing import Any

import yaml

from memcli._core.codec import MAX_DEPTH, ExactNumber
from memcli._core.document import as_text
from memcli._core.errors import DamageError
from memcli._disk import yaml_text
from memcli._disk.yaml_text import UnquotedTime, YamlError

_DEEPEST = MAX_DEPTH - 3  # a fact lies three levels down in its document
_FIRST_LINE = 2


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
