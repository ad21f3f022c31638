"""Naming a user as a person would: by id, by the start of a UUID, or by email address."""

import os
import re
from collections import Counter
from contextlib import suppress

from memcli._core.errors import InvalidError, MemcliError, Notice, UnreadableError, Warn
from memcli._disk import locate
from memcli._disk.targets import Target, accounts_in
from memcli._text.folding import listed

_UUID = "[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"
_LEAST_DIGITS = 8


def located(home: str, user: str | None, agent: str | None, warn: Warn) -> tuple[str, Target]:
    """The path of a memory, and whose it is."""
    user_id = None if user is None else id_named(home, user, warn)
    path = locate.memory_path(home, user_id, agent)
    if user is None and path != locate.older_path(home, agent):
        user_id = id_named(home, locate.DEFAULT_USER, warn)
    target = Target(home, user_id, agent)
    if user_id and _has_folder(home, user_id) and not os.path.isdir(os.path.dirname(path)):
        with suppress(MemcliError):
            if not target.has_agent():
                message = f"the user {user_id} has no agent {agent}. `memcli files` lists all."
                warn(Notice("no_such_agent", f"{home}: {message}"))
    return path, target


def id_named(home: str, name: str, warn: Warn) -> str:
    """The id that a name stands for. A name that stands for no other id is one itself."""
    if _has_folder(home, name):
        return name
    try:
        folders = locate.user_folders(home)
    except OSError:  # a home may let a user in, and not let them list the others
        folders = []
    found = _by_email(home, name) if "@" in name else _by_prefix(folders, name)
    if not found and re.fullmatch("[0-9a-fA-F-]{8,}", name):
        with suppress(UnreadableError):
            found = _by_prefix(list(accounts_in(home).users), name)
    if len(found) > 1:
        raise InvalidError(
            f"the user {name!r} could be {listed(found)}. Give more of the id.", home
        )
    user_id = found[0] if found else name
    if folders and not _has_folder(home, user_id):
        nearest = listed(_nearest(home, name, folders))
        message = f"the user {name} has no folder. Nearest: {nearest}. `memcli files` lists all."
        warn(Notice("no_such_user", f"{home}: {message}"))
    return user_id


def emails_by_folder(home: str, warn: Warn) -> dict[str, str]:
    """The addresses that deer-flow knows. They are only shown, so trouble is only a warning."""
    from memcli._disk import databases

    try:
        return {locate.user_folder(user): email for user, email in databases.emails(home)}
    except UnreadableError as error:
        warn(Notice("no_emails", str(error)))
        return {}


def short_names(folders: list[str]) -> dict[str, str]:
    """For each folder, a short name that `--user` takes: eight digits, if they are enough."""
    uses = Counter(folder[:_LEAST_DIGITS].lower() for folder in folders)
    clear = (f for f in folders if re.fullmatch(_UUID, f) and uses[f[:_LEAST_DIGITS].lower()] == 1)
    return {f: f for f in folders} | {f: f[:_LEAST_DIGITS] for f in clear}


def _has_folder(home: str, user: str) -> bool:
    return locate.may_exist(os.path.join(home, "users", locate.user_folder(user)))


def _by_prefix(folders: list[str], name: str) -> list[str]:
    if len(start := _digits(name)) < _LEAST_DIGITS:
        return []
    return [f for f in folders if _digits(f).startswith(start) and re.fullmatch(_UUID, f)]


def _digits(uuid: str) -> str:
    return uuid.replace("-", "").lower()


def _by_email(home: str, address: str) -> list[str]:
    from memcli._disk import databases

    try:
        known = databases.emails(home)
    except UnreadableError as error:
        error.cause += " Name the user by id instead."
        raise
    exact = [user for user, email in known if email == address]
    return exact or [user for user, email in known if email.casefold() == address.casefold()]


def _nearest(home: str, name: str, folders: list[str]) -> list[str]:
    from rapidfuzz import fuzz, process

    emails, short = emails_by_folder(home, lambda notice: None), short_names(folders)
    is_hex = re.fullmatch("[0-9a-fA-F-]{4,}", name)
    names = [short[f] if is_hex or f not in emails else emails[f] for f in folders]
    found = process.extract(name, names, scorer=fuzz.ratio, processor=str.lower, limit=3)
    return [match for match, _, _ in found]
