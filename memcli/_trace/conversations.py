"""deer-flow's conversations, which memcli can search and name, but not erase."""

import os
from collections.abc import Callable, Iterator
from glob import iglob

from memcli._core.diagnostics import FilePath, Message, about
from memcli._core.errors import NOT_SEARCHED, Notice, Warn, looking_in
from memcli._core.messages import count_of, listed
from memcli._core.times import format_time, parse_time
from memcli._disk import databases, host_config, locate
from memcli._trace import Trace
from memcli._trace.matching import found_at

_OLDER_DATABASE = "checkpoints.db"


def threads_with(
    database: str, user: str | None, sample: Callable[[bytes], str | None], or_all: bool = False
) -> Iterator[Trace]:
    """Each of the `user`'s threads in which `sample` finds a text. `or_all` adds the others."""
    found: set[str] = set()
    others: dict[str, str | None] = {}

    def is_wanted(thread: str, owner: str | None) -> bool:
        # A thread with no owner may be anyone's.
        if user and owner and locate.user_folder(owner) != user:
            return False
        return thread not in found

    for thread, time, raw in databases.conversation_values(database, is_wanted):
        if thread not in found and (text := sample(raw)) is not None:
            found.add(thread)
            yield found_at(database, "conversation", text, id=thread, time=_in_utc(time))
        elif or_all:
            others.setdefault(thread, time)
    for thread in (thread for thread in others if thread not in found):
        yield found_at(database, "conversation", "", id=thread, time=_in_utc(others[thread]))


def databases_to_search(home: str, warn: Warn) -> list[str]:
    """The SQLite files that have the home's conversations. It warns of those out of reach."""
    usual = locate.database_in(home)
    named: list[str] = []
    unreached: list[str] = []
    configs = _configs_of(home, warn)
    for config in configs:
        with looking_in(config, warn):
            named += host_config.sqlite_databases(config, home)
            if host_config.keeps_conversations_in_postgres(config):
                unreached.append("PostgreSQL")
    unreached += (FilePath(path) for path in named if _is_missing_from_its_place(path))
    for place in dict.fromkeys(unreached):
        message = Message(
            "deer-flow keeps its conversations in {}, which memcli cannot search from here. "
            "Look for the text there yourself.",
            place,
        )
        warn(Notice(NOT_SEARCHED, about(home, message)))
    paths = filter(os.path.lexists, (usual, os.path.join(home, _OLDER_DATABASE), *named))
    found = list({os.path.realpath(path): path for path in paths}.values())
    if not (found or unreached):
        are_only_in_ram = bool(configs) and not named
        warn(_no_database(home, is_elsewhere=_has_been_served(home) and not are_only_in_ram))
    return found


def _configs_of(home: str, warn: Warn) -> list[str]:
    configs = host_config.possible_configs(home)
    for env_file in host_config.env_files(home):
        with looking_in(env_file, warn):
            configs += filter(None, [host_config.config_named_in(env_file)])
    return list(dict.fromkeys(configs))


def _has_been_served(home: str) -> bool:
    """Whether deer-flow has run on this home. It has then kept conversations somewhere."""
    signs = (".jwt_secret", "threads", "users/*/threads")
    return any(any(iglob(sign, root_dir=home)) for sign in signs)


def _no_database(home: str, is_elsewhere: bool) -> Notice:
    message = Message(
        "there is no {}, so deer-flow's conversations were not searched",
        FilePath(locate.database_in(home)),
    )
    if not is_elsewhere:
        return Notice("no_conversations", about(home, message))
    advice = f"Set {host_config.CONFIG_VARIABLE} to the config.yaml in deer-flow's project"
    message = Message("{}. {}, so that memcli can find them.", message, advice)
    return Notice(NOT_SEARCHED, about(home, message))


def _is_missing_from_its_place(database: str) -> bool:
    """The usual folder may be the home under another path, as in a container."""
    is_usual = os.path.dirname(database).endswith(host_config.USUAL_SQLITE_FOLDER)
    return not (is_usual or os.path.lexists(database))


def warn_of(threads: list[str], where: str, is_for_a_text: bool, warn: Warn) -> None:
    if not threads:
        return
    count = count_of(len(threads), "thread")
    if is_for_a_text:
        has = "has" if len(threads) == 1 else "have"
        message = f"memcli cannot erase conversations, and {count} still {has} the text"
    else:
        message = f"only deer-flow can delete conversations, and it still has {count}"
    warn(Notice("in_conversation", f"{where}: {message}: {listed(threads, 20)}"))


def _in_utc(stored: str | None) -> str | None:
    seconds = parse_time(stored)
    return None if seconds is None else format_time(seconds)
