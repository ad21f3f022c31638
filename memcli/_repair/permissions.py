"""`doctor`'s look around a memory: permissions, leftovers, and whose folder it lies in."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress

from memcli._core.diagnostics import Command, FilePath, Message, Placeholder, ShellCommand
from memcli._core.document import entries_of
from memcli._core.errors import UnreadableError
from memcli._core.history import delta as deltas
from memcli._core.history.record import ACTOR
from memcli._disk import accounts, fs, locate, moved_memories, ownership
from memcli._disk.folder.bucket import Bucket
from memcli._disk.former_ids import FormerIds, has_contents
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.ownership import names_in
from memcli._disk.states.base import DiskState
from memcli._repair import Problem, problem
from memcli._store import moved_history

# A younger temporary file may belong to a write that is under way.
_ABANDONED_AFTER = 2.0


def problems_around(disk: DiskState, path: str) -> Iterator[Problem]:
    """The problems of the files around the memory that the caller knows as `path`."""
    if (owner := disk.reading.access) is None:
        return
    layout = disk.layout
    obstacles = [*layout.obstacles(), *disk.reading.obstacles()]
    for obstacle in obstacles + ownership.links_among(layout.copies()):
        fix = ShellCommand(*obstacle.fix)
        yield problem(obstacle.code, obstacle.message, fix)
    if journal := layout.unfinished_journal():
        message = Message(
            "{} is left from a commit that has yet to be finished or rolled back", FilePath(journal)
        )
        yield problem("unfinished_commit", message, Command("sync", file=path))
    folder, _, name = disk.path.rpartition(os.sep)
    beside, sidecar = names_in(folder or os.sep), disk.layout.sidecar
    stem = f"{name.partition('.')[0]}."
    ours = [f"{folder}{os.sep}{other}" for other in beside if other.lstrip(".").startswith(stem)]
    has_sidecar = bool(disk.history or disk.history_error) or sidecar.folder in ours

    accesses = {disk.path: owner} if name in beside else {}
    # A `chown` follows a link, so none is advised for what may be someone else's file.
    locks = [lock for lock in layout.lock_files() if os.path.lexists(lock)]
    locks = [lock for lock in locks if ownership.is_own_lock(os.lstat(lock))]
    has_sidecar = has_sidecar and not sidecar.obstacles()
    companions = [sidecar.folder, sidecar.history] if has_sidecar else []
    if disk.history and disk.history.access and has_sidecar:
        accesses[sidecar.history] = disk.history.access
    for other in (folder or os.sep, *locks, *companions):
        if other not in accesses and (status := fs.status(other)):
            accesses[other] = fs.Access.of(status)
    for other, access in accesses.items():
        if command := _to_make_writable(access, owner):
            message = Message("the owner cannot write {}", FilePath(other))
            yield problem("not_writable", message, ShellCommand([*command, FilePath(other)]))

    if found := moved_history.find(disk):
        message = Message(
            "it was moved, and its history and holds were left in {}",
            FilePath(found.sidecar.folder),
        )
        yield problem("stranded_sidecar", message, Command("repair", file=path))

    for other in ours:
        if ownership.is_unfinished_save(os.path.basename(other), name):
            yield _leftover(other, ShellCommand(["rm", "-f", FilePath(other)]))
    staged = [sidecar.path_of(n) for n in sidecar.names() if companions and n.endswith(".tmp")]
    for other in filter(_is_abandoned, [*staged, *disk.layout.leftovers()]):
        yield _leftover(other, Command("sync", file=path))
    if layout.are_rows_owed():
        cause = "a write to all files was interrupted, so the search index may be out of date"
        home = Bucket.at(path).home
        yield problem("index_behind", cause, Command("sync", options=["--all-files"], home=home))
    if (disk.history and disk.history.head["erasing"]) or layout.is_purge_owed():
        yield problem("erasure_unfinished", "a forget was interrupted", Command("sync", file=path))


def _leftover(path: str, fix: str) -> Problem:
    return problem(
        "temporary_file", Message("{} is left from an interrupted write", FilePath(path)), fix
    )


def _is_abandoned(path: str) -> bool:
    status = fs.status(path)
    return status is not None and abs(time.time() - status.st_mtime) > _ABANDONED_AFTER


def _to_make_writable(access: fs.Access, memory: fs.Access) -> list[str]:
    """The command that lets the memory's owner write something; none if they can."""
    if access.uid == memory.uid:
        return [] if access.mode & stat.S_IWUSR else ["chmod", "u+w"]
    bit = stat.S_IWGRP if access.gid == memory.gid else stat.S_IWOTH
    return [] if memory.uid == 0 or access.mode & bit else ["chown", str(memory.uid)]


def unknown_owners(
    disk: DiskState, known: KnownAccounts, place: locate.Located
) -> Iterator[Problem]:
    """A mistyped user or agent, whose folder nobody uses."""
    path, user, agent = place
    if not (disk.exists and os.path.isdir(os.path.dirname(path))):
        return
    with suppress(UnreadableError):  # then there is no telling
        if user and user != locate.DEFAULT_USER and _is_unknown_user(known, user):
            yield from _of_an_unknown_user(disk, known, user, agent)
        elif agent and not accounts.is_configured(known, user, agent):
            yield from _of_an_unknown_agent(disk, known, agent, path)


def _is_unknown_user(known: KnownAccounts, user: str) -> bool:
    is_in_no_database = known.are_all_within_reach() and known.lacks(user)
    return is_in_no_database and not accounts.has_threads(known.home, user)


def _of_an_unknown_user(
    disk: DiskState, known: KnownAccounts, user: str, agent: str | None
) -> Iterator[Problem]:
    home, root = known.home, os.path.join(known.home, "users", user)
    if agent is not None and locate.has_memory(locate.path_in(home, user, None)):
        return  # the default agent tells it
    what = f"deer-flow's database has no user for {root}, so nobody can log in as them"
    present = FormerIds(known).present_id_of(user)
    if not present and (_was_only_typed(disk) or not accounts.is_uuid(user)):
        yield _problem("unknown_user", what, root)
    elif not has_contents(home, user):
        return  # it has been erased, and is kept for its holds
    elif present:
        what += f". They are {present} now. Once all of their agents are restored, erase this"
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
        yield _problem("unknown_agent", what, folder)


def _was_only_typed(disk: DiskState) -> bool:
    """Then the user's id may be mistyped. Otherwise an account has had it."""
    has_facts = bool(entries_of(disk.document or {}))
    return has_facts and _is_memclis_alone(disk) and not _was_restored(disk)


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


def _problem(code: str, what: str, folder: str) -> Problem:
    parent, name = os.path.split(folder)
    advice = (
        "If the name is mistyped, `export` its facts to the right one, and set the folder aside"
    )
    fix = ShellCommand(
        ["mv", "-n", FilePath(folder), FilePath(os.path.join(parent, f".{name}.set-aside"))]
    )
    return problem(code, f"{what}. {advice}", fix)
