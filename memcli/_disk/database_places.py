"""Where deer-flow keeps a home's accounts and conversations, as far as its settings tell."""

import os
from collections.abc import Callable
from contextlib import suppress
from itertools import filterfalse
from typing import NamedTuple

from memcli._core.diagnostics import FilePath, Message, about
from memcli._core.errors import NOT_SEARCHED, MemcliError, Notice, Warn, looking_in
from memcli._disk import (
    config_places,
    env_file,
    host_config,
    locate,
    moved_memories,
    noted_databases,
)
from memcli._disk.index_place import INDEX_FOLDER

_OLDER_DATABASE = "checkpoints.db"


class Whereabouts(NamedTuple):
    """Where a home's databases are, and what keeps memcli from knowing them all."""

    found: list[str]
    in_use: list[str]  # those that the settings give to the gateway
    unreached: list[str]  # those that the settings name, and that memcli cannot open
    configs: list[str]
    is_gateway_placed: bool  # whether it is known where each relative path starts

    @property
    def are_accounts_in_postgres(self) -> bool:
        return _says_any(self.configs, host_config.keeps_accounts_in_postgres)

    @property
    def are_agents_in_postgres(self) -> bool:
        return _says_any(self.configs, host_config.keeps_agents_in_postgres)


def whereabouts_of(home: str, warn: Warn = lambda notice: None) -> Whereabouts:
    original = moved_memories.original_home(home) or home  # to which deer-flow's settings belong
    projects = _possible_projects(original)
    configs = _configs_of(original, projects, warn)
    stated: list[str] = []
    for config in configs:
        with looking_in(config, warn):
            stated += host_config.sqlite_databases(config, original)

    gateways = _gateway_folders(configs, projects, stated)
    named, in_use, unreached = list[str](), list[str](), list[str]()
    for database in stated:
        places = _places_of(database, gateways)
        named += [*places, *_places_of(database, projects)]
        in_use += filter(os.path.lexists, places)
        if not (any(map(os.path.lexists, places)) or _may_be_missing(database, home)):
            unreached.append(FilePath(places[0]) if places else database)
    if _says_any(configs, host_config.keeps_conversations_in_postgres):
        unreached.append("PostgreSQL")

    if config_places.are_variables_in_doubt(original) and _are_of_strangers(in_use, home):
        named, in_use, unreached, configs, stated = [], [], [], [], []

    usual: list[str] = []
    for folder in dict.fromkeys([home, original]):
        usual += [locate.database_in(folder), os.path.join(folder, _OLDER_DATABASE)]
        named += _noted_in(folder, warn)
    paths = (*usual, *named, *_in_the_current_folder(stated))
    found = locate.distinct(filter(os.path.lexists, paths))
    is_gateway_placed = bool(gateways) or all(map(os.path.isabs, stated))
    return Whereabouts(found, in_use, unreached, configs, is_gateway_placed)


def databases_to_search(home: str, warn: Warn) -> list[str]:
    """The SQLite files that have the home's conversations. It warns of those out of reach."""
    found, _, unreached, configs, is_gateway_placed = whereabouts_of(home, warn)
    for place in dict.fromkeys(unreached):
        warn(_out_of_reach(home, place))

    # By itself, a database in the home proves nothing: it may be left from before a move.
    are_all_known = configs and is_gateway_placed
    is_in_another_checkout = not configs and any(config_places.projects_around_here())
    if not are_all_known and (is_in_another_checkout or _has_had_conversations(home)):
        warn(_whereabouts_unknown(home, is_config_known=bool(configs)))
    elif not (found or unreached):
        warn(_no_database(home))
    return found


def _are_of_strangers(in_use: list[str], home: str) -> bool:
    """Whether these databases have accounts and the home has users, and none is in both."""
    from memcli._disk import databases

    with suppress(MemcliError, OSError):  # whoever needs them says what is wrong
        accounts = {locate.user_folder(it) for path in in_use for it, _ in databases.emails(path)}
        users = locate.user_folders(home)
        return bool(accounts) and any(map(locate.is_uuid, users)) and accounts.isdisjoint(users)
    return False


def _says_any(configs: list[str], says: Callable[[str], bool]) -> bool:
    for config in configs:
        with suppress(MemcliError):  # a search tells what is wrong with it
            if says(config):
                return True
    return False


def _has_had_conversations(home: str) -> bool:
    """A folder that `storage_path` names has no threads, but deer-flow makes its index there."""
    return os.path.isdir(os.path.join(home, INDEX_FOLDER)) or locate.has_been_served(home)


def _possible_projects(home: str) -> list[str]:
    """The checkout around the current folder counts only if its settings lead to this home."""
    near = config_places.folders_near(home)
    with suppress(MemcliError):
        if not config_places.configs_in(near, home) and _is_of_the_checkout_here(home):
            return [*near, *config_places.projects_around_here()]
    return near


def _is_of_the_checkout_here(home: str) -> bool:
    """A variable may name any home, so it counts only if the checkout has none of its own."""
    own = locate.nearest_home()
    meant = own if locate.is_in_use(own) else locate.find_home()
    return os.path.realpath(meant) == os.path.realpath(home)


def _configs_of(home: str, projects: list[str], warn: Warn) -> list[str]:
    configs = config_places.configs_in(projects, home)
    for path in config_places.env_files(projects, home):
        with looking_in(path, warn):
            if (named := config_places.config_named_in(path)) and os.path.isfile(named):
                configs.append(named)
            elif named:
                message = (
                    "the config that it names is not there, so memcli cannot tell where the "
                    "conversations are. Set DEER_FLOW_CONFIG_PATH to deer-flow's config.yaml."
                )
                warn(Notice(NOT_SEARCHED, about(path, message)))
    return list(dict.fromkeys(configs))


def _gateway_folders(configs: list[str], projects: list[str], databases: list[str]) -> list[str]:
    """Where deer-flow may run: in `backend`, or else beside a config whose databases are there."""
    beside_configs = [os.path.dirname(os.path.abspath(config)) for config in configs]
    backends = (env_file.gateway_folder(os.path.abspath(it)) for it in (*beside_configs, *projects))
    return list(filter(os.path.isdir, dict.fromkeys(backends))) or [
        folder
        for folder in beside_configs
        if all(os.path.lexists(os.path.join(folder, database)) for database in databases)
    ]


def _places_of(database: str, starts: list[str]) -> list[str]:
    if os.path.isabs(database):
        return [os.path.normpath(database)]
    return [os.path.abspath(os.path.join(start, database)) for start in starts]


def _noted_in(home: str, warn: Warn) -> list[str]:
    note, noted = os.path.join(home, noted_databases.NOTE), []
    with looking_in(note, warn):
        noted = noted_databases.noted_in(home)
    for gone in filterfalse(os.path.lexists, noted):
        message = Message(
            "deer-flow has kept conversations in {}, which is not there now. If it has moved, "
            "correct its line in this file. If it is deleted, remove that line.",
            FilePath(gone),
        )
        warn(Notice(NOT_SEARCHED, about(note, message)))
    return noted


def _in_the_current_folder(databases: list[str]) -> list[str]:
    """A script keeps its database where it runs. One that lies in another home is that home's."""
    places = map(os.path.abspath, databases)
    return [it for it in places if not locate.is_in_use(os.path.dirname(os.path.dirname(it)))]


def _may_be_missing(database: str, home: str) -> bool:
    """The usual database is made at deer-flow's first start.

    It may also be the home's own under another path, as in a container.
    """
    folder = os.path.dirname(os.path.normpath(database))
    return folder.endswith(host_config.USUAL_SQLITE_FOLDER) and (
        os.path.lexists(locate.database_in(home)) or not locate.has_been_served(home)
    )


def _out_of_reach(home: str, place: str) -> Notice:
    message = Message(
        "deer-flow keeps its conversations in {}, which memcli cannot search from here. "
        "Look for the text there yourself.",
        place,
    )
    return Notice(NOT_SEARCHED, about(home, message))


def _whereabouts_unknown(home: str, is_config_known: bool) -> Notice:
    other_step = (
        "If it runs without one, make `sqlite_dir` an absolute path in config.yaml."
        if is_config_known
        else "If config.yaml lies elsewhere, set DEER_FLOW_CONFIG_PATH too."
    )
    message = (
        "memcli cannot tell where deer-flow keeps its conversations. "
        "Set DEER_FLOW_PROJECT_ROOT to deer-flow's checkout, and DEER_FLOW_HOME to its home. "
        f"{other_step}"
    )
    return Notice(NOT_SEARCHED, about(home, message))


def _no_database(home: str) -> Notice:
    usual = FilePath(locate.database_in(home))
    message = Message("there is no {}, so deer-flow's conversations were not searched", usual)
    return Notice("no_conversations", about(home, message))
