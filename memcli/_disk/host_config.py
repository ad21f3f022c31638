"""deer-flow's config.yaml, and an agent's."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from memcli._core import codec
from memcli._core.errors import InvalidError, MemcliError, NotFoundError
from memcli._disk import env_file, fs

_CONFIG_NAME = "config.yaml"
_CONFIG_VARIABLE = "DEER_FLOW_CONFIG_PATH"
_ROOT_VARIABLE = "DEER_FLOW_PROJECT_ROOT"
_STOCK_STORAGE_PATH = r"""storage_path: +(""|''|memory\.json)(?!\S)"""
_STOCK_DATABASE = r"(?m)^database:\s+backend: sqlite\s+sqlite_dir: \.deer-flow/data\s*$"
USUAL_SQLITE_FOLDER = os.path.join(".deer-flow", "data")


def find_config(home: str | None) -> str | None:
    """The config.yaml that deer-flow would use: by its variables, or else near its home."""
    folders = folders_near(home)
    for path in env_files(folders, home):
        if (named := config_named_in(path)) and os.path.isfile(named):
            return named
    return next(iter(configs_in(folders, home)), None)


def projects_around_here() -> Iterator[str]:
    """The checkouts of deer-flow that the current folder lies in."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        with suppress(MemcliError):
            if mentions(str(folder / _CONFIG_NAME), "config_version"):
                yield str(folder)


def configs_in(folders: list[str], home: str | None) -> list[str]:
    """Which of them deer-flow takes depends on how it is started. Its variable beats them all."""
    if stated := _variable_for(home, _CONFIG_VARIABLE):
        return [stated]
    return fs.files_named(_CONFIG_NAME, folders)


def env_files(folders: list[str], home: str | None) -> list[str]:
    """Those that may name the config. None counts if the variable is set here."""
    return [] if _variable_for(home, _CONFIG_VARIABLE) else env_file.beside(folders)


def config_named_in(path: str) -> str | None:
    if named := env_file.paths_named(_CONFIG_VARIABLE, path):
        return next(filter(os.path.isfile, named), named[0])
    return next(
        iter(fs.files_named(_CONFIG_NAME, env_file.paths_named(_ROOT_VARIABLE, path))), None
    )


def folders_near(home: str | None) -> list[str]:
    """Those that may be deer-flow's checkout, by its variable or by where the home lies."""
    folders = [_variable_for(home, _ROOT_VARIABLE), *(_folders_around(home) if home else ())]
    return [folder for folder in dict.fromkeys(folders) if folder]


def _folders_around(home: str) -> list[str]:
    parent = os.path.dirname(home)
    above, name = os.path.split(parent)
    return [parent, above, home] if name == "backend" else [parent, home]


def _variable_for(home: str | None, name: str) -> str | None:
    """None if the variables lead to another home, which is in use.

    So it is when a shell that is set up for one server restores a backup into another's home.
    """
    from memcli._disk import locate  # which needs this module to find the search index

    value = os.environ.get(name)
    if value and home and are_variables_in_doubt(home):
        return None if any(map(locate.is_in_use, _homes_of_the_variables())) else value
    return value


def are_variables_in_doubt(home: str) -> bool:
    """Whether they name a checkout, and nothing shows that this home belongs to it."""
    project, real = _project_of_the_variables(), os.path.realpath
    if project is None or os.environ.get("DEER_FLOW_HOME") == home:
        return False
    if real(project) in map(real, _folders_around(home)):
        return False
    theirs = _homes_of_the_variables()
    return real(home) not in map(real, chain(theirs, map(_with_storage_path, theirs)))


def _project_of_the_variables() -> str | None:
    config = os.environ.get(_CONFIG_VARIABLE)
    return os.environ.get(_ROOT_VARIABLE) or (os.path.dirname(config) if config else None)


def _homes_of_the_variables() -> list[str]:
    from memcli._disk import locate

    homes = [locate.find_home()] if os.environ.get("DEER_FLOW_HOME") else []
    with suppress(MemcliError):  # a command that needs that home says what is wrong
        if own := locate.home_in(os.path.abspath(_project_of_the_variables() or "")):
            homes.append(own)
    return homes


def _with_storage_path(home: str) -> str:
    with suppress(MemcliError):  # a search says what is wrong with the config
        if config := find_config(home):
            return os.path.join(home, storage_path(config))
    return home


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
    paths = (os.path.join(root, "agents", agent, _CONFIG_NAME) for root in (user_folder, home))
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
