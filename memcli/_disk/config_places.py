"""Which config.yaml is a home's: by deer-flow's variables, its `.env`, or where the home lies."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from memcli._core.errors import MemcliError
from memcli._disk import env_file, fs
from memcli._disk.host_config import CONFIG_NAME, mentions, storage_path

_CONFIG_VARIABLE = "DEER_FLOW_CONFIG_PATH"
_ROOT_VARIABLE = "DEER_FLOW_PROJECT_ROOT"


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
            if mentions(str(folder / CONFIG_NAME), "config_version"):
                yield str(folder)


def configs_in(folders: list[str], home: str | None) -> list[str]:
    """Which of them deer-flow takes depends on how it is started. Its variable beats them all."""
    if stated := _variable_for(home, _CONFIG_VARIABLE):
        return [stated]
    return fs.files_named(CONFIG_NAME, folders)


def env_files(folders: list[str], home: str | None) -> list[str]:
    """Those that may name the config. None counts if the variable is set here."""
    return [] if _variable_for(home, _CONFIG_VARIABLE) else env_file.beside(folders)


def config_named_in(path: str) -> str | None:
    if named := env_file.paths_named(_CONFIG_VARIABLE, path):
        return next(filter(os.path.isfile, named), named[0])
    projects = env_file.paths_named(_ROOT_VARIABLE, path)
    return next(iter(fs.files_named(CONFIG_NAME, projects)), None)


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
        return None if any(map(locate.is_in_use, _places_of_the_variables())) else value
    return value


def are_variables_in_doubt(home: str) -> bool:
    """Whether they name a checkout, and nothing shows that this home belongs to it."""
    project, real = _project_of_the_variables(), os.path.realpath
    if project is None or os.environ.get("DEER_FLOW_HOME") == home:
        return False
    if real(project) in map(real, _folders_around(home)):
        return False
    return real(home) not in map(real, _places_of_the_variables())


def _project_of_the_variables() -> str | None:
    config = os.environ.get(_CONFIG_VARIABLE)
    return os.environ.get(_ROOT_VARIABLE) or (os.path.dirname(config) if config else None)


def _places_of_the_variables() -> Iterator[str]:
    """The homes that they lead to, and then the folders that `storage_path` names for those."""
    from memcli._disk import locate

    homes = [locate.find_home()] if os.environ.get("DEER_FLOW_HOME") else []
    with suppress(MemcliError):  # a command that needs that home says what is wrong
        if own := locate.home_in(os.path.abspath(_project_of_the_variables() or "")):
            homes.append(own)
    # Lazily: to find the config of one of these homes, this is asked about that home again.
    return chain(homes, map(_with_storage_path, homes))


def _with_storage_path(home: str) -> str:
    with suppress(MemcliError):  # a search says what is wrong with the config
        if config := find_config(home):
            return os.path.join(home, storage_path(config))
    return home
