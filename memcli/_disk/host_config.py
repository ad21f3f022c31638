"""What deer-flow's config.yaml says, and an agent's."""

import os
import re
from functools import lru_cache
from typing import Any

from memcli._core import codec
from memcli._core.errors import InvalidError, NotFoundError

CONFIG_NAME = "config.yaml"
_STOCK_STORAGE_PATH = r"""storage_path: +(""|''|memory\.json)(?!\S)"""
_STOCK_DATABASE = r"(?m)^database:\s+backend: sqlite\s+sqlite_dir: \.deer-flow/data\s*$"
USUAL_SQLITE_FOLDER = os.path.join(".deer-flow", "data")


def memory_section(config: str) -> dict[str, Any]:
    """The settings under `memory`. As in 2.1, one in `backend_config` beats one beside it."""
    section = _parsed(config).get("memory") or {}
    if not isinstance(section, dict):
        raise _not_a_config(config)
    backend = section.get("backend_config")
    return {**section, **(backend if isinstance(backend, dict) else {})}


def storage_path(config: str) -> str:
    """The setting, unless it is as deer-flow ships it. Every command asks, and parsing is slow."""
    if "storage_path" not in re.sub(_STOCK_STORAGE_PATH, "", _without_comments(_text_of(config))):
        return ""
    setting = memory_section(config).get("storage_path") or ""
    return os.path.expandvars(str(setting)).replace("\0", "")


def keeps_accounts_in_postgres(config: str) -> bool:
    return (
        mentions(config, "postgres") and _section(config, "database").get("backend") == "postgres"
    )


def keeps_agents_in_postgres(config: str) -> bool:
    if not keeps_accounts_in_postgres(config):
        return False
    return _section(config, "agent_storage").get("backend") == "db"


def keeps_conversations_in_postgres(config: str) -> bool:
    if not mentions(config, "postgres"):
        return False
    sections = (_section(config, name) for name in ("database", "checkpointer"))
    kinds = (section.get("backend") or section.get("type") for section in sections)
    return "postgres" in kinds


def sqlite_databases(config: str, home: str) -> list[str]:
    """The SQLite files in which the config has deer-flow keep conversations.

    A relative one starts from the folder in which the gateway runs.
    """
    if _has_the_stock_database(config):
        return [os.path.join(USUAL_SQLITE_FOLDER, "deerflow.db")]
    found = []
    database, checkpointer = _section(config, "database"), _section(config, "checkpointer")
    if database.get("backend", "sqlite") == "sqlite":
        folder = os.path.expandvars(str(database.get("sqlite_dir") or USUAL_SQLITE_FOLDER))
        found.append(os.path.join(folder, "deerflow.db"))
    name = checkpointer.get("connection_string") or "store.db"
    if checkpointer.get("type") == "sqlite" and name != ":memory:":
        found.append(os.path.join(home, os.path.expandvars(str(name))))
    return found


def _has_the_stock_database(config: str) -> bool:
    """Every command with an email address asks, and parsing is slow."""
    text = _without_comments(_text_of(config))
    is_stated_once = text.count("sqlite_dir") == 1
    return is_stated_once and "checkpointer" not in text and bool(re.search(_STOCK_DATABASE, text))


def version_of(config: str) -> int:
    version = _parsed(config).get("config_version")
    return version if isinstance(version, int) else 0


def mentions(config: str, key: str) -> bool:
    """Whether the key stands outside a comment. Every write asks, and parsing is slow."""
    return key in _without_comments(_text_of(config))


def is_memory_enabled(home: str, user_folder: str, agent: str) -> bool | None:
    """What the agent's own config.yaml says, if anything. The user's agent hides a shared one."""
    paths = (os.path.join(root, "agents", agent, CONFIG_NAME) for root in (user_folder, home))
    config = next(filter(os.path.isfile, paths), None)
    if not (config and mentions(config, "memory_enabled")):
        return None
    return _parsed(config).get("memory_enabled") is not False


def _section(config: str, name: str) -> dict[str, Any]:
    section = _parsed(config).get(name)
    return section if isinstance(section, dict) else {}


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
    return raw.decode(codec.encoding_of(raw), "replace")


@lru_cache(maxsize=4)
def _without_comments(text: str) -> str:
    return "\n".join([line for line in text.split("\n") if not line.lstrip().startswith("#")])


def _parsed(config: str) -> dict[str, Any]:
    return _loaded(config, _text_of(config))


@lru_cache(maxsize=4)
def _loaded(config: str, text: str) -> dict[str, Any]:
    from memcli._disk import yaml_text

    try:
        whole = yaml_text.load(text)
    except yaml_text.YamlError as error:
        # Only the place is told: the error's own text quotes the file, which holds API keys.
        line, column = (error.line or 0) + 1, (error.column or 0) + 1
        place = "" if error.line is None else f"line {line}, column {column}: "
        raise InvalidError(f"{place}it is not valid YAML. Correct that.", config) from None
    if not isinstance(whole, dict | None):
        raise _not_a_config(config)
    return whole or {}


def _not_a_config(config: str) -> InvalidError:
    cause = "it has no `memory` section of keys and values. Name deer-flow's config.yaml."
    return InvalidError(cause, config)
