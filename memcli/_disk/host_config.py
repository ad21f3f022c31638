"""Finding and reading the `memory` section of deer-flow's config.yaml."""

import os
import re
from functools import lru_cache
from typing import Any

from memcli._model.values import codec
from memcli._model.values.errors import InvalidError, NotFoundError

_CONFIG_NAME = "config.yaml"
# A setting that can keep a fact out, followed by anything but its default.
_UNUSUAL_LIMIT = r"""(?x) [{*] | \b(?:
    (?:injection_)?enabled (?!:\ +true\s)
    | max_facts (?!:\ +100\s)
    | max_injection_tokens (?!:\ +2000\s)
    | guaranteed_token_budget (?!:\ +500\s)
    | guaranteed_categories (?!:\s+-\ correction\s+(?![\s-]))
)"""


def find_config(home: str | None) -> str | None:
    """The config.yaml that deer-flow would use: by its variables, or else near its home."""
    if stated := os.environ.get("DEER_FLOW_CONFIG_PATH"):
        return stated
    folders = [os.environ.get("DEER_FLOW_PROJECT_ROOT")]
    if home is not None:
        above, name = os.path.split(parent := os.path.dirname(home))
        folders += [parent, above if name == "backend" else None, home]
    paths = (os.path.join(folder, _CONFIG_NAME) for folder in folders if folder)
    return next(filter(os.path.isfile, paths), None)


def memory_section(config: str) -> dict[str, Any]:
    return _section_in(_text_of(config), config)


def keeps_usual_limits(config: str) -> bool:
    """True only if a glance shows deer-flow's default limits. It spares `add` importing PyYAML."""
    return _has_usual_limits(_text_of(config))


def _text_of(config: str) -> str:
    try:
        status = os.stat(config)
        return _read(config, status.st_mtime_ns, status.st_size)
    except FileNotFoundError:
        raise NotFoundError("there is no such file. Check the path.", config) from None
    except OSError as error:
        cause = f"it cannot be read ({error.strerror}). Check the path and its permissions."
        raise InvalidError(cause, config) from None


@lru_cache(maxsize=4)
def _read(config: str, *version: int) -> str:
    with open(config, "rb") as file:
        raw = file.read()
    # The settings are ASCII, so a comment in another encoding does no harm.
    return raw.decode(codec.encoding_of(raw), "replace").removeprefix("\ufeff")


@lru_cache(maxsize=4)
def _has_usual_limits(text: str) -> bool:
    section = re.search(r"\nmemory:((?:.*\n(?=[\s#]))*.*)", f"\n{text}")
    if section is None:
        return "memory" not in text
    return not re.search(_UNUSUAL_LIMIT, re.sub("#.*", "", section[1]) + "\n")


@lru_cache(maxsize=4)
def _section_in(text: str, config: str) -> dict[str, Any]:
    from memcli._disk import yaml_text

    try:
        whole = yaml_text.load(text)
    except yaml_text.YamlError as error:
        # Only the place is told: the error's own text quotes the file, which holds API keys.
        line, column = (error.line or 0) + 1, (error.column or 0) + 1
        place = "" if error.line is None else f"line {line}, column {column}: "
        raise InvalidError(f"{place}it is not valid YAML. Correct that.", config) from None
    section = (whole or {}).get("memory") if isinstance(whole, dict | None) else whole
    if not isinstance(whole, dict | None) or not isinstance(section, dict | None):
        cause = "it has no `memory` section of keys and values. Name deer-flow's config.yaml."
        raise InvalidError(cause, config)
    return section or {}
