"""The system calls that change a memory or its sidecar. Tests inject faults and power cuts here."""

import errno
import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from memcli._core.codec import MAX_FILE_BYTES
from memcli._core.diagnostics import Command, Message
from memcli._core.errors import MemcliError, StorageError, UnreadableError
from memcli._disk import systems
from memcli._disk.systems import EXCHANGE, NO_REPLACE, patiently

_IS_POSIX = sys.platform != "win32"
_BINARY = getattr(os, "O_BINARY", 0)
# Opening a named pipe by mistake must not hang.
_READ = os.O_RDONLY | _BINARY | getattr(os, "O_NONBLOCK", 0)
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY
# Root may be writing in a folder that someone else controls.
NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0) | _BINARY
TEMPORARY_SUFFIX = ".memcli.tmp"
# Beside its commits, history has a copy of the memory. And one commit can hold all of that twice.
MAX_HISTORY_BYTES = 4 * MAX_FILE_BYTES
_CHUNK = 1 << 17  # it stays in the processor's cache while it is compared

_NOT_A_FILE = "this is not a regular file. Name the memory.json itself."
_DENIED = "permission is denied. " + (
    "Check the owner and mode of the file and its folder"
    if _IS_POSIX
    else "Close any program that keeps the file open, check that you may write to it"
)
_ADVICE = {
    errno.ENOSPC: "the disk is full. Free some space",
    errno.EDQUOT: "the disk quota is used up. Free some space",
    errno.EFBIG: "a file would exceed the size limit of this process. Raise `ulimit -f`",
    errno.EROFS: "the filesystem is read-only. Mount it read-write",
    errno.EACCES: _DENIED,
    errno.EPERM: _DENIED,
    errno.EBUSY: "a single-file bind mount cannot be replaced safely. Mount the folder instead",
    errno.ENOTDIR: "part of the path is not a folder. Check the path",
    errno.ENODEV: "there is no such drive. Check the path",
}


class File(NamedTuple):
    """A file as it was read."""

    raw: bytes
    stat: os.stat_result


class Access(NamedTuple):
    """The owner and mode that memcli gives to what it writes."""

    uid: int
    gid: int
    mode: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Access":
        return cls(status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode))

    def for_companion(self) -> "Access":
        return self._replace(mode=self.mode & 0o666 | 0o600)

    def for_folder(self) -> "Access":
        mode = self.for_companion().mode
        return self._replace(mode=mode | (mode & 0o444) >> 2)


def explain(error: OSError) -> StorageError:
    cause = f"{(error.strerror or str(error)).lower()}. Check the path and the disk"
    return StorageError(f"{_ADVICE.get(error.errno or 0, cause)}, then try again. ({error})")


@contextmanager
def errors_about(path: str) -> Iterator[None]:
    """Turn the system's errors into memcli's. Each names the `path`, unless it has one already."""
    try:
        try:
            yield
        except OSError as trouble:
            raise explain(trouble) from trouble
    except MemcliError as error:
        error.path = error.path or path
        raise


def status(path: str) -> os.stat_result | None:
    try:
        return patiently(os.stat, path)
    except FileNotFoundError:
        return None


def files_named(name: str, folders: list[str]) -> list[str]:
    """The file of this name in each folder that has one."""
    paths = [os.path.join(folder, name) for folder in folders]
    # Most are not there, and `access` says so without the cost of an exception.
    return [path for path in paths if os.access(path, os.F_OK) and os.path.isfile(path)]


def signature(path: str) -> tuple[int, ...] | None:
    """Differs once a file has changed. Equal signatures are a hint only: times can be coarse."""
    found = status(path)
    return found and signature_of(found)


def signature_of(found: os.stat_result) -> tuple[int, ...]:
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def opener(path: str, flags: int) -> int:
    """Open a file that another process may be replacing. It also serves as `open`'s opener."""
    return patiently(os.open, path, flags, 0o600)


def most_bytes_of(path: str) -> int:
    return MAX_HISTORY_BYTES if _is_history(path) else MAX_FILE_BYTES


def _too_large(path: str) -> UnreadableError:
    if _is_history(path):
        advice = Message("{} shortens it.", Command("sync"))
        return UnreadableError("its history is over the limit of 1 GiB", advice=advice)
    advice_on_memory = "Split it, for example with jq."
    return UnreadableError("it is over the limit of 256 MiB", advice=advice_on_memory)


def _is_history(path: str) -> bool:
    return path.replace(os.sep, "/").endswith(".memcli/history.jsonl")


def read(path: str, expected: bytes | None = None) -> File | None:
    """If the file has the `expected` bytes, it gives that very object, and makes no copy."""
    if not _IS_POSIX and os.path.isdir(path):  # opening it would look like a passing refusal
        raise UnreadableError(_NOT_A_FILE)
    try:
        fd = opener(path, _READ)
    except FileNotFoundError:
        return None
    try:
        found = os.fstat(fd)
        if not stat.S_ISREG(found.st_mode):
            raise UnreadableError(_NOT_A_FILE)
        if found.st_size > MAX_FILE_BYTES and found.st_size > most_bytes_of(path):
            raise _too_large(path)
        if expected is not None and len(expected) == found.st_size:
            if _goes_on_with(fd, expected):
                return File(expected, found)
            os.lseek(fd, 0, os.SEEK_SET)
        parts = [os.read(fd, found.st_size)]
        while part := os.read(fd, 1 << 14):
            parts.append(part)
        return File(b"".join(parts), found)
    finally:
        os.close(fd)


def read_small(path: str) -> bytes | None:
    """`read`, for the many files that a listing has shown to be regular. It spares a `stat`."""
    try:
        fd = opener(path, _READ)
    except FileNotFoundError:
        return None
    try:
        raw, more = os.read(fd, 1 << 14), os.read(fd, 1)
    finally:
        os.close(fd)
    return (file := read(path)) and file.raw if more else raw


def has_bytes(path: str, raw: bytes | None) -> bool:
    """Whether the file has exactly these bytes, or with None is missing."""
    try:
        fd = opener(path, _READ)
    except FileNotFoundError:
        return raw is None
    try:
        return raw is not None and _goes_on_with(fd, raw)
    finally:
        os.close(fd)


def _goes_on_with(fd: int, raw: bytes) -> bool:
    position = 0
    while chunk := os.read(fd, min(_CHUNK, len(raw) - position + 1)):
        if not raw.startswith(chunk, position):
            return False
        position += len(chunk)
    return position == len(raw)


def create(path: str, raw: bytes, access: Access, attributes_of: str | None = None) -> bool:
    """Write and sync a new file. Returns whether it could be given its owner."""
    fd = opener(path, _CREATE)
    try:
        if attributes_of:
            _copy_attributes(attributes_of, fd)
        owned = set_owner_and_mode(fd, access)
        _write_all(fd, raw)
        _sync(fd)
        return owned
    finally:
        os.close(fd)


def write_at(path: str, offset: int, raw: bytes) -> None:
    """Cut a file off at `offset`, append `raw`, and sync."""
    fd = opener(path, os.O_WRONLY | os.O_APPEND | NO_FOLLOW)
    try:
        if os.fstat(fd).st_size > offset:
            os.ftruncate(fd, offset)
        _write_all(fd, raw)
        _sync(fd)
    finally:
        os.close(fd)


def rewrite(path: str, raw: bytes, access: Access) -> None:
    """Replace one of memcli's own files, atomically and durably."""
    temporary = path + TEMPORARY_SUFFIX
    remove(temporary)
    try:
        create(temporary, raw, access)
        move(temporary, path)
    except OSError:
        with suppress(OSError):
            remove(temporary)
        raise


class NewFile:
    """A large file beside `path` that only its owner may read. It is gone unless published."""

    def __init__(self, path: str) -> None:
        self._temporary = f"{path}.{os.urandom(4).hex()}{TEMPORARY_SUFFIX}"
        self._fd: int | None = opener(self._temporary, _CREATE)
        self._synced = 0

    @staticmethod
    def remove_abandoned(path: str) -> None:
        """Those that a killed process has left. One that is younger may still be written."""
        import glob

        pattern = f"{glob.escape(path)}.{'[0-9a-f]' * 8}{TEMPORARY_SUFFIX}"
        for temporary in glob.glob(pattern):
            with suppress(OSError):
                if os.lstat(temporary).st_mtime < time.time() - 3600:
                    remove(temporary)

    def __enter__(self) -> "NewFile":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._close()
            remove(self._temporary)

    def write(self, raw: bytes) -> None:
        """In one call, so that forked workers, which share its position, can each add a part."""
        assert self._fd is not None
        if (written := os.write(self._fd, raw)) < len(raw):
            _write_all(self._fd, raw[written:])  # for its error. Another's part may lie in between
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def catch_up(self) -> None:
        """Sync while workers go on writing, so that `publish` has little left to wait for."""
        assert self._fd is not None
        if (size := os.fstat(self._fd).st_size) > self._synced + (1 << 22):
            _sync(self._fd)
            self._synced = size

    def publish(self, path: str) -> int:
        """Give it its name, durably. Returns its size."""
        assert self._fd is not None
        _sync(self._fd)
        size = os.fstat(self._fd).st_size
        self._close()
        move(self._temporary, path)
        return size

    def _close(self) -> None:
        fd, self._fd = self._fd, None
        if fd is not None:
            os.close(fd)


def move(source: str, target: str) -> None:
    replace(source, target)
    sync_folder(os.path.dirname(target))


def replace(source: str, target: str) -> None:
    """A move that is durable only once the caller has synced the target's folder."""
    patiently(os.replace, source, target)


def swap(staged: str, target: str, target_exists: bool) -> bool:
    """Put `staged` in place. Returns whether what stood there is now at `staged`.

    Where the system can tell, a target that came or went meanwhile is a FileExistsError or a
    FileNotFoundError.
    """
    if _rename_with_flags(staged, target, EXCHANGE if target_exists else NO_REPLACE):
        # Some mounts accept an exchange, and do a plain rename.
        return target_exists and not _is_gone(staged)
    compared = signature(target)

    def replace_if_unchanged() -> None:
        if signature(target) != compared:  # whoever had it open has written to it
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target)
        os.replace(staged, target)

    patiently(replace_if_unchanged)
    return False


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        patiently(os.unlink, path)


def remove_folder(path: str) -> None:
    patiently(os.rmdir, path)


def touch(path: str) -> None:
    patiently(os.utime, path)


def sync_folder(path: str) -> None:
    if not _IS_POSIX:
        return
    fd = os.open(path, os.O_RDONLY)
    try:
        _sync(fd)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some filesystems have no such sync
            raise
    finally:
        os.close(fd)


def make_folder(path: str, mode: int) -> None:
    if os.path.dirname(path) == path:
        raise OSError(errno.ENODEV, os.strerror(errno.ENODEV), path)
    with suppress(FileExistsError):
        os.mkdir(path, mode)


def are_mounted_apart(folder: str, other: str) -> bool:
    """Whether a rename between them would fail. A bind mount has the same device number."""
    nothing = f"{os.urandom(16).hex()}{TEMPORARY_SUFFIX}"
    try:
        os.rename(os.path.join(folder, nothing), os.path.join(other, nothing))
    except OSError as error:
        if error.errno == errno.EXDEV:
            return True
    return os.stat(folder).st_dev != os.stat(other).st_dev


def set_owner_and_mode(fd: int, access: Access) -> bool:
    """Set owner and mode as far as this user may. Returns whether the owner is right."""
    actual = Access.of(os.fstat(fd))
    if actual == access or not _IS_POSIX:
        return True
    if actual[:2] != access[:2]:
        for uid in (access.uid, -1):
            with suppress(OSError):
                os.fchown(fd, uid, access.gid)
                break
        actual = Access.of(os.fstat(fd))
    # Rights that were meant for one group must not pass to another.
    for_another_group = access.mode & ~0o070 | (access.mode & 7) << 3
    mode = access.mode if actual.gid == access.gid else for_another_group
    with suppress(OSError):
        os.fchmod(fd, mode)
    return actual[:2] == access[:2]


def _copy_attributes(source: str, fd: int) -> None:
    """Copy extended attributes, among which are access lists and security labels."""
    with suppress(OSError, AttributeError):
        for name in os.listxattr(source):
            with suppress(OSError):
                os.setxattr(fd, name, os.getxattr(source, name))


def _write_all(fd: int, raw: bytes) -> None:
    rest = memoryview(raw)
    while rest:
        rest = rest[os.write(fd, rest) :]


def _sync(fd: int) -> None:
    if sys.platform == "darwin":  # there, fsync stops at the drive's cache
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
            return
    os.fsync(fd)


def _is_gone(path: str) -> bool:
    """Opens the file, since a shared mount may answer `stat` from its cache. Never raises."""
    try:
        os.close(os.open(path, _READ))
    except OSError as error:
        return error.errno in (errno.ENOENT, errno.ESTALE)
    return False


def _rename_with_flags(source: str, target: str, flags: int) -> bool:
    """Returns False where the system or the filesystem has no such rename."""
    code = systems.flagged_rename()(os.fsencode(source), os.fsencode(target), flags)
    if code and code not in (errno.ENOSYS, errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP):
        raise OSError(code, os.strerror(code), target)
    return not code
