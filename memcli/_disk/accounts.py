"""The users and agents that deer-flow knows, and which user a name stands for.

A user goes by id, by the start of a UUID, or by email address. A mistyped name must not pass.
"""

import os
import re
from collections import Counter
from contextlib import suppress

from memcli._core.diagnostics import Command, Message, about
from memcli._core.document import DEFAULT_AGENT
from memcli._core.errors import (
    InvalidError,
    NotFoundError,
    Notice,
    UnreadableError,
    Warn,
)
from memcli._core.messages import listed
from memcli._disk import locate, moved_memories
from memcli._disk.folder.bucket import Bucket
from memcli._disk.known_accounts import KnownAccounts

_LEAST_DIGITS = 8


def is_configured(known: KnownAccounts, user_folder: str | None, agent: str) -> bool:
    """Whether deer-flow has this agent: for this user, or with None for any, or for all of them."""
    if _has_a_config_file(known.home, user_folder, agent):
        return True
    original = moved_memories.original_home(known.home)
    if original and _has_a_config_file(original, user_folder, agent):
        return True
    stored = (accounts.agents for accounts in known.in_each_database())
    if user_folder:
        return any((user_folder, agent) in agents for agents in stored)
    return any(name == agent for agents in stored for _, name in agents)


def _has_a_config_file(home: str, user_folder: str | None, agent: str) -> bool:
    roots = [home, *([os.path.join(home, "users", user_folder)] if user_folder else [])]
    return any(os.path.isfile(os.path.join(root, "agents", agent, "config.yaml")) for root in roots)


def is_deleted_agent(path: str) -> bool:
    """Whether this is a custom agent's memory, and neither its folder nor its config is there."""
    bucket = Bucket.at(path)
    if bucket.agent == DEFAULT_AGENT or locate.may_exist(bucket.agent_folder):
        return False
    return not is_configured(KnownAccounts(bucket.home), bucket.user_folder, bucket.agent)


def refuse_unknown_address(path: str, user: str) -> None:
    """Refuse to make a folder for an address that has no account to log in with."""
    home, place = locate.place_of(path)
    if home is None or locate.may_exist(os.path.join(home, "users", place.user or "")):
        return
    if KnownAccounts(home).lacks(place.user or ""):
        raise NotFoundError(
            Message(
                "deer-flow's database has no user {}. Check the address: {} has all.",
                user,
                Command("files"),
            ),
            home,
        )


def id_named(home: str, name: str, warn: Warn) -> str:
    """The id that a name stands for. A name that stands for no other id is one itself."""
    # A folder that is named after an address may be from before the account was made.
    if has_folder(home, name) and ("@" not in name or has_threads(home, locate.user_folder(name))):
        return name
    try:
        folders = locate.user_folders(home)
    except OSError:  # a home may let a user in, and not let them list the others
        folders = []
    known = KnownAccounts(home)
    found = _by_email(known, name) if "@" in name else by_prefix(folders, name)
    if not found and "@" in name and _lacks_its_database(known, folders):
        raise NotFoundError(no_database_for(name), home)
    if not found and re.fullmatch("[0-9a-fA-F-]{8,}", name):
        with suppress(UnreadableError):
            found = by_prefix(list(known.in_all_databases().users), name)
    former = known.former_users() if found and "@" in name else ()
    if len(found) > 1:
        ids = [f"{it} (a former account)" if it in former else it for it in found]
        raise InvalidError(f"the user {name!r} could be {listed(ids)}. Give more of the id.", home)
    user_id = found[0] if found else name
    if user_id in former:
        cause = f"only an old database has {name}, so nobody can log in as them."
        raise NotFoundError(f"{cause} To reach that memory, give the id {user_id}.", home)
    if folders and not has_folder(home, user_id):
        message = Message("the user {} has an account, but no memory yet", name)
        if not found:
            nearest, files = listed(_nearest(known, name, folders)), Command("files")
            message = Message(
                "the user {} has no folder. Nearest: {}. {} lists all.", name, nearest, files
            )
        warn(Notice("no_such_user", about(home, message)))
    return user_id


def no_database_for(address: str) -> Message:
    return Message(
        "memcli finds no database to look {} up in. Give the user's id, which {} lists. "
        "If deer-flow uses SQLite, you can also set DEER_FLOW_PROJECT_ROOT and DEER_FLOW_HOME to "
        "those of that server, or make `data` a link to its `sqlite_dir`.",
        address,
        Command("files"),
    )


def has_threads(home: str, user_folder: str) -> bool:
    """One who comes through a chat app has no account, but has conversations."""
    home = moved_memories.original_home(home) or home
    return os.path.isdir(os.path.join(home, "users", user_folder, "threads"))


def _lacks_its_database(known: KnownAccounts, folders: list[str]) -> bool:
    """Whether the home has accounts, whose folders are UUIDs, but no database that lists them."""
    if known.has_a_database():
        return False
    return any(map(locate.is_uuid, folders)) or locate.has_been_served(known.home)


def emails_by_folder(known: KnownAccounts, warn: Warn) -> dict[str, str]:
    """The addresses that deer-flow knows. They are only shown, so trouble is only a warning."""
    try:
        return known.in_all_databases().emails
    except UnreadableError as error:
        warn(Notice("no_emails", str(error)))
        return {}


def short_names(folders: list[str]) -> dict[str, str]:
    """For each folder, a short name that `--user` takes: eight digits, if they are enough."""
    uses = Counter(folder[:_LEAST_DIGITS].lower() for folder in folders)
    clear = (f for f in folders if locate.is_uuid(f) and uses[f[:_LEAST_DIGITS].lower()] == 1)
    return {f: f for f in folders} | {f: f[:_LEAST_DIGITS] for f in clear}


def has_folder(home: str, user: str) -> bool:
    return locate.may_exist(os.path.join(home, "users", locate.user_folder(user)))


def by_prefix(folders: list[str], name: str) -> list[str]:
    start = _digits(name)
    if len(start) < _LEAST_DIGITS:
        return []
    return [f for f in folders if _digits(f).startswith(start) and locate.is_uuid(f)]


def _digits(uuid: str) -> str:
    return uuid.replace("-", "").lower()


def _by_email(known: KnownAccounts, address: str) -> list[str]:
    try:
        accounts = known.in_all_databases()
    except UnreadableError as error:
        error.cause += " Name the user by id instead."
        raise
    pairs = [(accounts.users[folder], email) for folder, email in accounts.emails.items()]
    exact = [user for user, email in pairs if email == address]
    return exact or [user for user, email in pairs if email.casefold() == address.casefold()]


def _nearest(known: KnownAccounts, name: str, folders: list[str]) -> list[str]:
    from rapidfuzz import fuzz, process

    emails, short = emails_by_folder(known, lambda notice: None), short_names(folders)
    is_hex = re.fullmatch("[0-9a-fA-F-]{4,}", name)
    names = [short[f] if is_hex or f not in emails else emails[f] for f in folders]
    found = process.extract(name, names, scorer=fuzz.ratio, processor=str.lower, limit=3)
    return [match for match, _, _ in found]
