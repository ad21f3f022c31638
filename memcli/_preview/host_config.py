"""What `preview` reads of deer-flow's installation: its config.yaml, and tiktoken's table."""

import os
from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256
from typing import Any

from memcli._core import codec
from memcli._core.errors import InvalidError, NotFoundError

_CONFIG_NAME = "config.yaml"

# tiktoken names its copy of cl100k_base after the address that it came from.
_CACHED_NAME = "9b5ad71b2ce5302211f9c61530b329a4922fc6a4"
_SHA256 = "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7"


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
    try:
        status = os.stat(config)
        return _section_in(config, status.st_mtime_ns, status.st_size)
    except FileNotFoundError:
        raise NotFoundError("there is no such file. Check the path.", config) from None
    except OSError as error:
        cause = f"it cannot be read ({error.strerror}). Check the path and its permissions."
        raise InvalidError(cause, config) from None


@lru_cache(maxsize=4)
def _section_in(config: str, *version: int) -> dict[str, Any]:
    from memcli._disk import yaml_text

    with open(config, "rb") as file:
        raw = file.read()
    # The settings are ASCII, so a comment in another encoding does no harm.
    text = raw.decode(codec.encoding_of(raw), "replace")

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


def cached_encoder() -> Callable[[str], list[int]] | None:
    """tiktoken's encoder, but only if that needs no download."""
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", os.environ.get("DATA_GYM_CACHE_DIR"))
    if folder is None:
        import tempfile

        folder = os.path.join(tempfile.gettempdir(), "data-gym-cache")
    try:
        return _encoder_from(os.path.join(folder, _CACHED_NAME)) if folder else None
    except (OSError, ImportError):
        return None


@lru_cache(maxsize=1)
def _encoder_from(table: str) -> Callable[[str], list[int]] | None:
    with open(table, "rb") as file:
        if sha256(file.read()).hexdigest() != _SHA256:
            return None  # tiktoken would delete a damaged copy, and download a new one
    import tiktoken

    encode: Callable[[str], list[int]] = tiktoken.get_encoding("cl100k_base").encode
    return encode
