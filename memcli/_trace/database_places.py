"""Where deer-flow keeps a home's conversations, as far as its settings tell."""

import os
from glob import iglob

from memcli._core.diagnostics import FilePath, Message, about
from memcli._core.errors import NOT_SEARCHED, Notice, Warn, looking_in
from memcli._disk import env_file, host_config, locate

_OLDER_DATABASE = "checkpoints.db"
_SIGNS_OF_A_GATEWAY = (".jwt_secret", "threads", "users/*/threads", "data/deerflow.db")


def databases_to_search(home: str, warn: Warn) -> list[str]:
    """The SQLite files that have the home's conversations. It warns of those out of reach."""
    projects = host_config.possible_projects(home)
    configs = _configs_of(projects, warn)
    stated: list[str] = []
    unreached: list[str] = []
    for config in configs:
        with looking_in(config, warn):
            stated += host_config.sqlite_databases(config, home)
            if host_config.keeps_conversations_in_postgres(config):
                unreached.append("PostgreSQL")

    gateways = _gateway_folders([*map(os.path.dirname, configs), *projects])
    named = []
    for database in stated:
        places = _places_of(database, gateways)
        named += places
        if not (any(map(os.path.lexists, places)) or _is_usual(database)):
            unreached.append(FilePath(places[0]) if places else database)
    for place in dict.fromkeys(unreached):
        warn(_out_of_reach(home, place))

    paths = (locate.database_in(home), os.path.join(home, _OLDER_DATABASE), *named)
    found = list({os.path.realpath(it): it for it in filter(os.path.lexists, paths)}.values())
    # A database in the home proves nothing: it may be left from before a move.
    are_all_known = configs and (gateways or all(map(os.path.isabs, stated)))
    if not are_all_known and _has_been_served(home):
        warn(_whereabouts_unknown(home))
    elif not (found or unreached):
        warn(_no_database(home))
    return found


def _configs_of(projects: list[str], warn: Warn) -> list[str]:
    configs = host_config.configs_in(projects)
    for path in host_config.env_files(projects):
        with looking_in(path, warn):
            if (named := host_config.config_named_in(path)) and os.path.isfile(named):
                configs.append(named)
            elif named:
                message = (
                    "the config that it names is not there, so memcli cannot tell where the "
                    "conversations are. Set DEER_FLOW_CONFIG_PATH to deer-flow's config.yaml."
                )
                warn(Notice(NOT_SEARCHED, about(path, message)))
    return list(dict.fromkeys(configs))


def _gateway_folders(projects: list[str]) -> list[str]:
    folders = (env_file.gateway_folder(os.path.abspath(project)) for project in projects)
    return list(filter(os.path.isdir, dict.fromkeys(folders)))


def _places_of(database: str, gateways: list[str]) -> list[str]:
    if os.path.isabs(database):
        return [os.path.normpath(database)]
    return [os.path.normpath(os.path.join(gateway, database)) for gateway in gateways]


def _is_usual(database: str) -> bool:
    """The usual folder may be the home under another path, as in a container."""
    return os.path.dirname(os.path.normpath(database)).endswith(host_config.USUAL_SQLITE_FOLDER)


def _has_been_served(home: str) -> bool:
    """Whether deer-flow has run on this home. It has then kept conversations somewhere."""
    return any(any(iglob(sign, root_dir=home)) for sign in _SIGNS_OF_A_GATEWAY)


def _out_of_reach(home: str, place: str) -> Notice:
    message = Message(
        "deer-flow keeps its conversations in {}, which memcli cannot search from here. "
        "Look for the text there yourself.",
        place,
    )
    return Notice(NOT_SEARCHED, about(home, message))


def _whereabouts_unknown(home: str) -> Notice:
    message = (
        "memcli cannot tell where deer-flow keeps its conversations. Set DEER_FLOW_PROJECT_ROOT "
        "to deer-flow's checkout. If config.yaml lies elsewhere, set DEER_FLOW_CONFIG_PATH too."
    )
    return Notice(NOT_SEARCHED, about(home, message))


def _no_database(home: str) -> Notice:
    usual = FilePath(locate.database_in(home))
    message = Message("there is no {}, so deer-flow's conversations were not searched", usual)
    return Notice("no_conversations", about(home, message))
