"""`doctor`'s look around a memory: permissions and leftovers."""

import os
import stat
import time
from collections.abc import Iterator

from memcli._core.diagnostics import Command, FilePath, Message, ShellCommand
from memcli._disk import fs, ownership
from memcli._disk.folder.bucket import Bucket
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
