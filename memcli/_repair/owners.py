"""`doctor`'s check that deer-flow knows the user and the agent whose memory it is."""

import os
from collections.abc import Iterator
from contextlib import suppress

from memcli._core.diagnostics import Command, FilePath, Placeholder, ShellCommand
from memcli._core.document import entries_of
from memcli._core.errors import UnreadableError
from memcli._core.history import delta as deltas
from memcli._core.history.record import ACTOR
from memcli._disk import accounts, locate, moved_memories
from memcli._disk.former_ids import FormerIds, has_contents, only_under
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.states.base import DiskState
from memcli._repair import Problem, problem


def unknown_owners(
    disk: DiskState, known: KnownAccounts, place: locate.Located
) -> Iterator[Problem]:
    """A user or an agent that is mistyped or gone, so that nobody uses the folder."""
    path, user, agent = place
    if not (disk.exists and os.path.isdir(os.path.dirname(path))):
        return
    with suppress(UnreadableError):  # then there is no telling
        if user and user != locate.DEFAULT_USER and _is_unknown_user(known, user):
            yield from _of_an_unknown_user(known, user, agent)
        elif agent and not accounts.is_configured(known, user, agent):
            yield from _of_an_unknown_agent(disk, known, agent, path)


def _is_unknown_user(known: KnownAccounts, user: str) -> bool:
    is_in_no_database = known.are_all_within_reach() and known.lacks(user)
    return is_in_no_database and not accounts.has_threads(known.home, user)


def _of_an_unknown_user(known: KnownAccounts, user: str, agent: str | None) -> Iterator[Problem]:
    home, root = known.home, os.path.join(known.home, "users", user)
    if agent is not None and locate.has_memory(locate.path_in(home, user, None)):
        return  # the default agent tells it
    what = f"deer-flow's database has no user for {root}, so nobody can log in as them"
    present = FormerIds(known).present_id_of(user)
    if not (present or locate.is_uuid(user)):
        yield _perhaps_mistyped("unknown_user", what, root)
    elif not has_contents(home, user):
        return  # it has been erased, and is kept for its holds
    elif present and (lacking := only_under(home, user, present)):
        what += (
            f". They are {present} now, but only this id has {lacking}. "
            "Erase it if that is not wanted. Otherwise restore a new backup"
        )
        restoring = Command(
            "restore", Placeholder("<ARCHIVE>"), options=["--user", user], home=home
        )
        yield problem("unknown_user", what, restoring)
    elif present:
        what += f". They are {present} now, and have all of this there. Erase it"
        erasing = Command("forget", options=["--everything", "--user", user], home=home)
        yield problem("unknown_user", what, erasing)
    else:
        what += ". If they have left, erase it. Once they have signed up again, restore a backup"
        options = ["--user", Placeholder("<ADDRESS>")]
        restoring = Command("restore", Placeholder("<ARCHIVE>"), options=options, home=home)
        yield problem("unknown_user", what, restoring)


def _of_an_unknown_agent(
    disk: DiskState, known: KnownAccounts, agent: str, path: str
) -> Iterator[Problem]:
    if not (known.in_all_databases().users or _is_memclis_alone(disk)):
        return  # its settings may be in a database that memcli cannot read
    if moved_memories.may_be_of_an_unknown_home(known.home):
        return  # which would have the settings
    if moved_memories.original_home(known.home):
        # Without the adapter, deer-flow deletes only the agent's folder in its own home.
        what = (
            f"memcli finds no settings for the agent {agent}. If it was deleted, clear its memory, "
            "because a new agent of that name would get these facts"
        )
        if entries_of(disk.document or {}):
            yield problem("unknown_agent", what, Command("clear", file=path))
        return
    what = (
        f"the folder of the agent {agent} has no config.yaml. "
        "While it is there, deer-flow refuses to create an agent of that name"
    )
    folder = os.path.dirname(path)
    if _was_restored(disk):  # then its name is not mistyped
        fix = ShellCommand(["cp", Placeholder("<CONFIG>"), FilePath(folder)])
        advice = "A backup has no config.yaml, so copy the agent's from the old home"
        yield problem("unknown_agent", f"{what}. {advice}", fix)
    else:
        yield _perhaps_mistyped("unknown_agent", what, folder)


def _was_restored(disk: DiskState) -> bool:
    return bool(disk.history) and any(it.command == "restore" for it in disk.timeline().records)


def _is_memclis_alone(disk: DiskState) -> bool:
    """Whether the memory had no facts before memcli wrote it, and the host has added none."""
    if disk.history is None or not disk.is_in_step:
        return False
    timeline = disk.timeline()
    start = timeline.records[0]
    by_host = (r for r in timeline.records if r.is_outside or r.actor == ACTOR)
    if not start.is_start or any(deltas.added(record.delta) for record in by_host):
        return False
    return not entries_of(timeline.rewind(timeline.latest_document(), start.revision))


def _perhaps_mistyped(code: str, what: str, folder: str) -> Problem:
    parent, name = os.path.split(folder)
    advice = (
        "If the name is mistyped, `export` its facts to the right one, and set the folder aside"
    )
    fix = ShellCommand(
        ["mv", "-n", FilePath(folder), FilePath(os.path.join(parent, f".{name}.set-aside"))]
    )
    return problem(code, f"{what}. {advice}", fix)
