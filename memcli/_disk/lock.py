"""The lock beside a memory file. It is never removed, so `flock FILE.lock CMD` cooperates."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from memcli._core.errors import BusyError, Notice, Warn
from memcli._disk import fs, ownership

ANNOUNCE_AFTER = 5.0
_FINDING_THE_HOLDER = (
    "Let it finish" if sys.platform == "win32" else "Find it with `fuser -v` on that path"
)

_claims: set["_Claim"] = set()  # all that are open in this process
_guard = threading.RLock()  # over `_claims` and the state of each


@contextmanager
def locked(path: str, timeout: float, warn: Warn, lock_path: str = "") -> Iterator[fs.Access]:
    """Hold the lock of the memory file at `path`. Gives the owner and mode for that file."""
    lock_path = lock_path or f"{path}.lock"
    found = fs.status(path)
    claim = _Claim.on(lock_path)
    try:
        access = fs.Access.of(found) if found else ownership.inherited(lock_path)
        if ownership.is_own_lock(os.fstat(claim.fd)):
            fs.set_owner_and_mode(claim.fd, access.for_companion())
        elif not found:  # someone's file says nothing of who may write a new memory
            access = access._replace(mode=access.mode & 0o644)
        if not claim.wait(min(timeout, ANNOUNCE_AFTER)):
            if timeout > ANNOUNCE_AFTER:
                message = f"waiting up to {timeout:g} s for another writer to free {lock_path}"
                warn(Notice("waiting", message))
            if not claim.wait(max(0.0, timeout - ANNOUNCE_AFTER)):
                raise BusyError(
                    f"another writer held {lock_path} for over {timeout:g} s. "
                    f"{_FINDING_THE_HOLDER}, or raise --timeout."
                )
        yield access
    finally:
        claim.give_up()


def is_held(lock_path: str) -> bool:
    """Whether a writer has the lock at this moment. It creates nothing."""
    from filelock import lock_descriptor, unlock_descriptor

    try:
        fd = fs.opener(lock_path, os.O_RDONLY | fs.NO_FOLLOW)
    except OSError:
        return False
    try:
        if is_free := lock_descriptor(fd, blocking=False):
            unlock_descriptor(fd)
        return not is_free
    finally:
        os.close(fd)


class _Claim:
    """One descriptor of a lock file, through which one write waits for the lock and holds it.

    Polling starves writers under load, and the kernel's own queue has no timeout, so a thread
    waits there. That thread cannot be called back. After a timeout the next write takes its claim
    over, so that threads do not pile up. If no write does, the thread frees the lock at once.
    """

    def __init__(self, fd: int) -> None:
        self.fd, self._is_wanted = fd, True
        self._queued: threading.Event | None = None  # there for as long as the thread waits

    @classmethod
    def on(cls, lock_path: str) -> "_Claim":
        with _guard:
            for old in _claims:
                if not old._is_wanted and old._is_on(lock_path):
                    old._is_wanted = True
                    return old
            new = cls(_open(lock_path))
            _claims.add(new)
            return new

    def wait(self, seconds: float) -> bool:
        """Whether the lock is held within so many seconds."""
        from filelock import lock_descriptor

        deadline = time.monotonic() + seconds
        if self._queued is None and lock_descriptor(self.fd, blocking=False):
            return True
        queued = self._queue() if seconds else self._queued
        if queued and not queued.wait(min(seconds, threading.TIMEOUT_MAX)):
            return False
        while not lock_descriptor(self.fd, blocking=False):
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.005)
        return True

    def give_up(self) -> None:
        """Never raises: the change may be made by now."""
        from filelock import unlock_descriptor

        with _guard:
            self._is_wanted = False
            if self._queued or self not in _claims:
                return
            _claims.remove(self)
            with suppress(OSError):
                unlock_descriptor(self.fd)  # closing is not enough while a new process has a copy
            with suppress(OSError):
                os.close(self.fd)

    def _is_on(self, lock_path: str) -> bool:
        with suppress(OSError):
            return os.path.samestat(os.fstat(self.fd), os.lstat(lock_path))
        return False

    def _queue(self) -> threading.Event | None:
        """Wait in the kernel, if that can be done. The event is set when that wait is over."""
        with _guard:
            if self._queued is None and sys.platform != "win32":
                thread = threading.Thread(None, self._wait_in_kernel, "memcli-lock", daemon=True)
                self._queued = threading.Event()
                try:
                    thread.start()
                except RuntimeError:  # no thread can start while the interpreter exits
                    self._queued = None
            return self._queued

    def _wait_in_kernel(self) -> None:
        import fcntl

        with suppress(OSError):
            fcntl.flock(self.fd, fcntl.LOCK_EX)
        with _guard:
            assert self._queued
            self._queued.set()
            self._queued = None
            if not self._is_wanted:
                self.give_up()


def _open(lock_path: str) -> int:
    try:
        return os.open(lock_path, os.O_RDWR | os.O_CREAT | fs.NO_FOLLOW, 0o666)
    except PermissionError:
        if not os.path.exists(lock_path):
            raise
        return fs.opener(lock_path, os.O_RDONLY | fs.NO_FOLLOW)  # as left by `sudo flock`


def _drop_inherited_claims() -> None:
    """A forked child shares its parent's locks. It must neither keep them nor free them."""
    while _claims:
        with suppress(OSError):
            os.close(_claims.pop().fd)
    _guard.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=_guard.acquire, after_in_parent=_guard.release, after_in_child=_drop_inherited_claims
    )
