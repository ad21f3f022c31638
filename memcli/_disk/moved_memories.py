"""deer-flow's `storage_path`, which keeps the memories somewhere other than in the home.

On 2.1 it names a folder for all memories. On 2.0.0 it names one file for every default agent.
"""

import os
from contextlib import suppress
from functools import partial

from memcli._core.diagnostics import FilePath, Message, about
from memcli._core.errors import NOT_SEARCHED, InvalidError, MemcliError, Notice
from memcli._disk import config_places, host_config, locate
from memcli._disk.index_place import INDEX_FOLDER


def refuse(home: str, custom_agent: str | None) -> None:
    """Raise if a command on this home would miss what deer-flow reads."""
    place = _moved_to(home, custom_agent)
    # One that is not there may be this very home, by the path that it has in a container.
    if place and os.path.exists(place):
        raise InvalidError(_advice(place), home)


def out_of_reach(home: str, custom_agent: str | None) -> list[Notice]:
    """A warning if a search of this home may miss what deer-flow reads."""
    place = _moved_to(home, custom_agent)
    return [Notice(NOT_SEARCHED, about(home, _advice(place)))] if place else []


def original_home(folder: str) -> str | None:
    """If the memories have been moved to this folder, the home that has the agents' settings."""
    homes = [os.path.dirname(os.path.dirname(os.path.realpath(locate.database_in(folder))))]
    beside_the_config = partial(_home_beside_the_config, folder)
    for find in (
        locate.find_home,
        locate.home_of_the_project,
        locate.nearest_home,
        beside_the_config,
    ):
        with suppress(MemcliError):
            homes.append(find())
    for home in filter(os.path.isdir, dict.fromkeys(homes)):
        place = _moved_to(home, None)
        if place and os.path.realpath(place) == os.path.realpath(folder):
            return home
    return None


def may_be_of_an_unknown_home(folder: str) -> bool:
    """Whether it looks as if memories were moved here: it has the index, and no other sign."""
    if not os.path.isdir(os.path.join(folder, INDEX_FOLDER)) or locate.has_been_served(folder):
        return False
    if original_home(folder):
        return False
    config = config_places.find_config(folder)
    return config is None or _is_named_by(config, folder)


def home_unknown(folder: str) -> list[Notice]:
    """A warning if the config has moved memories here, from a home that memcli cannot find."""
    with suppress(MemcliError):  # a search says what is wrong with the config
        if config_places.find_config(folder) and may_be_of_an_unknown_home(folder):
            message = (
                "deer-flow's `storage_path` keeps the memories here, and memcli cannot find the "
                "home that has the users' other files. Set DEER_FLOW_HOME to that, and name this "
                "folder with --home."
            )
            return [Notice(NOT_SEARCHED, about(folder, message))]
    return []


def has_moved_only_the_default_agents(home: str) -> bool:
    """Whether only the default agents' memory has moved."""
    return os.path.isfile(_moved_to(home, None) or "")


def _moved_to(home: str, custom_agent: str | None) -> str | None:
    setting = ""
    with suppress(MemcliError):  # a search says what is wrong with the config
        config = config_places.find_config(home)
        setting = host_config.storage_path(config) if config else ""
    if not setting:
        return None
    if setting.endswith(".json"):
        is_on_2_1 = os.path.isdir(os.path.join(home, INDEX_FOLDER))  # which ignores such a setting
        return setting if os.path.isabs(setting) and not (is_on_2_1 or custom_agent) else None
    place = os.path.normpath(os.path.join(home, setting))
    has_its_name = home.endswith(os.sep + os.path.normpath(setting))
    is_the_place_itself = has_its_name and not os.path.isdir(os.path.join(place, "users"))
    if is_the_place_itself or os.path.realpath(place) == os.path.realpath(home):
        return None
    return place


def _home_beside_the_config(folder: str) -> str:
    config = config_places.find_config(folder)
    return (config and locate.home_in(os.path.dirname(os.path.abspath(config)))) or folder


def _is_named_by(config: str, folder: str) -> bool:
    setting = host_config.storage_path(config)
    place = os.path.realpath(setting) if os.path.isabs(setting) else ""
    return place == os.path.realpath(folder)


def _advice(place: str) -> Message:
    if not os.path.exists(place):
        step = "That is not on this machine. Run the command where deer-flow runs."
    elif os.path.isdir(place):
        step = (
            "Name that with --home. Set DEER_FLOW_PROJECT_ROOT to deer-flow's checkout, "
            "and DEER_FLOW_HOME to this home."
        )
    else:
        step = "Name that with --file, in place of the user."
    return Message("deer-flow's `storage_path` keeps the memory in {}. {}", FilePath(place), step)
