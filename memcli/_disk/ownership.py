"""What memcli may remove, rewrite or chown: only what it or deer-flow can be shown to have made.

A file shows that by its name and its place. A link shows nothing, since it can lead anywhere. The
links that are followed are those in the path that the user named, down to the memory file.
"""

import os
import re
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from memcli._core.diagnostics import Command, FilePath, Message
from memcli._core.errors import StorageError
from memcli._disk import fs
from memcli._disk.systems import patiently

# deer-flow's and memcli's names for a file that is about to replace another.
_TEMPORARY = rf"\..+\.[0-9a-f]{{32}}\.tmp|.+{re.escape(fs.TEMPORARY_SUFFIX)}"
_IN_SIDECAR = (
    r"(history\.jsonl|\.gitignore|user-id)(\.tmp)?|(staged|displaced|kept)-.+"
    r"|vectors\.bin(\.memcli\.tmp)?"
    # Not the temporary files of these, which an agent writes under a lock of its own.
    r"|forgets-[\w-]+\.json|marks-.+\.bin"
)
_IN_RECOVERY = r"memory\.json|[\w-]+\.md|next\.tmp"


class Obstacle(NamedTuple):
    """Something on disk that keeps memcli from writing safely."""

    code: str  # under which `doctor` reports it
    path: str
    message: str
    fix: list[list[str]]  # shell commands, to be run one after the other


def refuse(obstacles: Iterable[Obstacle]) -> None:
    for obstacle in obstacles:
        raise StorageError(
            Message("{}. Nothing was changed. See {}.", obstacle.message, Command("doctor"))
        )


def links_among(paths: Iterable[str], is_worth_keeping: bool = True) -> list[Obstacle]:
    """An obstacle for each link among places where memcli has to write."""
    found = []
    for path in map(FilePath, filter(os.path.islink, paths)):
        fix, advice = [["rm", path]], "Remove the link"
        if is_worth_keeping and os.path.exists(path):
            advice = "Put what it leads to in its place, and then remove the original"
            copy = FilePath(f"{path}.unlinked")
            fix = [["test", "!", "-e", copy], ["cp", "-RLp", path, copy], *fix, ["mv", copy, path]]
        message = Message("{} is a link, and memcli does not write through it. {}", path, advice)
        found.append(Obstacle("link", path, message, fix))
    return found


def mounts_between(root: str, folder: str) -> list[Obstacle]:
    """An obstacle if `folder` is mounted apart from `root`: a commit renames across them."""
    while not os.path.isdir(folder) and len(folder) > len(root):
        folder = os.path.dirname(folder)
    if folder == root or not fs.are_mounted_apart(root, folder):
        return []
    message = (
        f"{folder} is not on the same mount as {root}, so a change to it cannot be made in one "
        "step. Mount the user's folder, or the whole home, instead"
    )
    return [Obstacle("mount", folder, message, [["findmnt", "--target", folder]])]


def is_temporary(name: str) -> bool:
    return name.endswith(".tmp") and re.fullmatch(_TEMPORARY, name) is not None


def is_unfinished_save(name: str, memory_name: str) -> bool:
    """Whether it is a `memory.HEX.tmp`, which a crash of deer-flow 2.0.0 leaves behind."""
    stem = re.escape(memory_name.rpartition(".")[0] or memory_name)
    return re.fullmatch(rf"{stem}\.[0-9a-f]{{4,}}\.tmp", name) is not None


def entries_in(folder: str) -> list[os.DirEntry[str]]:
    """What is in one of memcli's or deer-flow's own folders. A link in its place has nothing."""
    try:
        if os.path.islink(folder):
            return []
        with os.scandir(folder) as entries:
            return sorted(entries, key=attrgetter("name"))
    except (FileNotFoundError, NotADirectoryError):
        return []


def sidecar_files(folder: str) -> list[str]:
    """The names of memcli's own files. Whatever else someone has put there is left alone."""
    files = (entry.name for entry in entries_in(folder) if entry.is_file(follow_symlinks=False))
    return list(filter(re.compile(_IN_SIDECAR).fullmatch, files))


def operations_in(recovery: str) -> list[str]:
    """The folders in `.recovery` that hold one commit's copies, and nothing else."""
    named = (entry for entry in entries_in(recovery) if re.fullmatch("[0-9a-f]+", entry.name))
    folders = (entry.path for entry in named if entry.is_dir(follow_symlinks=False))
    return [folder for folder in folders if all(map(_is_recovery_copy, entries_in(folder)))]


def remove_operation(folder: str) -> None:
    entries = entries_in(folder)
    for entry in filter(_is_recovery_copy, entries):
        fs.remove(entry.path)
    if not (entries_in(folder) or os.path.islink(folder)):
        with suppress(FileNotFoundError):
            fs.remove_folder(folder)


def make_folder(path: str, memory: fs.Access | None = None) -> None:
    """Make a folder and its parents, for those who may use the `memory`, if there is one yet."""
    if os.path.isdir(path):
        return
    if (parent := os.path.dirname(path)) != path:
        make_folder(parent, memory)
    fs.make_folder(path, 0o700 if memory else 0o777)
    access = memory.for_folder() if memory else inherited(path)
    passes_on_its_group = os.stat(parent).st_mode & stat.S_ISGID
    give(path, access._replace(mode=access.mode | passes_on_its_group))
    fs.sync_folder(parent)


def inherited(path: str) -> fs.Access:
    """The owner and mode for something new with no memory beside it. Its folder tells."""
    status, folder = patiently(os.stat, path), os.stat(os.path.dirname(path))
    access = fs.Access.of(status)
    is_for_a_group = folder.st_mode & stat.S_ISGID or folder.st_gid != access.gid
    if is_for_a_group and folder.st_mode & (stat.S_IWGRP | stat.S_IWOTH) == stat.S_IWGRP:
        access = access._replace(gid=folder.st_gid, mode=access.mode | (access.mode & 0o700) >> 3)
    # Under sudo it must belong to the folder's owner, not to root.
    return access._replace(uid=folder.st_uid, gid=folder.st_gid) if access.uid == 0 else access


def give(path: str, access: fs.Access) -> None:
    """Set the owner and mode of one of memcli's own files or folders, as far as this user may."""
    with suppress(OSError):
        fd = os.open(path, os.O_RDONLY | fs.NO_FOLLOW)
        try:
            if not _has_another_name(os.fstat(fd)):
                fs.set_owner_and_mode(fd, access)
        finally:
            os.close(fd)


def is_own_lock(status: os.stat_result) -> bool:
    """Whether it has at most the byte that deer-flow writes. `Cargo.lock` is someone's file."""
    return stat.S_ISREG(status.st_mode) and status.st_size <= 1 and not _has_another_name(status)


def _has_another_name(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) and status.st_nlink > 1


def _is_recovery_copy(entry: os.DirEntry[str]) -> bool:
    is_named_so = re.fullmatch(_IN_RECOVERY, entry.name) or is_temporary(entry.name)
    return bool(is_named_so) and entry.is_file(follow_symlinks=False)


def backup_of(path: str) -> str:
    """The path of the backup that deer-flow 2.1 keeps when it migrates a legacy file."""
    return f"{path}.v1.bak"


def copies_beside(path: str) -> list[str]:
    """The backup, what crashes have left of saves, and the damaged files that 2.2 sets aside."""
    folder, own = os.path.split(path)
    backup = backup_of(own)
    backups = (backup, f"{backup}.tmp", backup + fs.TEMPORARY_SUFFIX)

    def is_copy(name: str) -> bool:
        return (
            name in backups or name.startswith(f"{own}.corrupt-") or is_unfinished_save(name, own)
        )

    return [os.path.join(folder, name) for name in filter(is_copy, names_in(folder))]


def clean_copies(paths: Iterable[str], clean: Callable[[bytes], bytes | None]) -> list[str]:
    """Rewrite each, or remove it if `clean` gives None. Returns those removed."""
    removed = []
    for path in paths:
        file = None if os.path.islink(path) or os.path.isdir(path) else fs.read(path)
        if file is None or (raw := clean(file.raw)) == file.raw:
            continue
        if raw is None:
            fs.remove(path)
            fs.sync_folder(os.path.dirname(path))
            removed.append(path)
        else:
            fs.rewrite(path, raw, fs.Access.of(file.stat))
    return removed


def names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
