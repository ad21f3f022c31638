"""The lock beside a memory file. It is never removed, so `flock FILE.lock CMD` cooperates."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from memcli._disk import fs
from memcli._model.values.errors import BusyError, Notice

ANNOUNCE_AFTER = 5.0


@contextmanager
def locked(
    path: str, timeout: float, warn: Callable[[Notice], None], lock_path: str | None = None
) -> Iterator[fs.Access]:
    """Hold the lock of the memory file at `path`. Gives the owner and mode for that file."""
    from filelock import lock_descriptor, unlock_descriptor

    lock_path = lock_path or f"{path}.lock"
    # A descriptor of its own for each write keeps threads and forked children apart.
    fd, access = _open(path, lock_path)
    try:
        if not lock_descriptor(fd, blocking=False):
            wait = _queue_for(fd)
            if not wait(min(timeout, ANNOUNCE_AFTER)):
                if timeout > ANNOUNCE_AFTER:
                    message = f"waiting up to {timeout:g} s for another writer to free {lock_path}"
                    warn(Notice("waiting", message))
                if not wait(max(0.0, timeout - ANNOUNCE_AFTER)):
                    raise BusyError(
                        f"another writer held {lock_path} for over {timeout:g} s. "
                        "Find it with `fuser -v` on that path, or raise --timeout."
                    )
        try:
            yield access
        finally:
            with suppress(OSError):  # the change is made by now
                unlock_descriptor(fd)  # closing is not enough if a forked child has the descriptor
    finally:
        with suppress(OSError):
            os.close(fd)


def _open(path: str, lock_path: str) -> tuple[int, fs.Access]:
    found = fs.status(path)
    try:
        fd = os.open(lock_path, os.O_RDWR | os.O_CREAT | fs.NO_FOLLOW, 0o666)
    except PermissionError:
        if not os.path.exists(lock_path):
            raise
        fd = os.open(lock_path, os.O_RDONLY | fs.NO_FOLLOW)  # as left by `sudo flock`
    access = fs.Access.of(found) if found else fs.inherited(lock_path)
    fs.conform(fd, access.for_companion())
    return fd, access


def _queue_for(fd: int) -> Callable[[float], bool]:
    """Start waiting for the lock. The result waits for so many seconds, and says if it is held."""
    if sys.platform == "win32":
        return lambda seconds: _poll(fd, time.monotonic() + seconds)
    import fcntl

    # Polling starves writers under load, and the kernel's own queue has no timeout. So a thread
    # waits there, on a duplicate: if the caller has given up, closing that frees the lock again.
    duplicate, ended = os.dup(fd), threading.Event()

    def wait_in_kernel() -> None:
        with suppress(OSError):
            fcntl.flock(duplicate, fcntl.LOCK_EX)
        os.close(duplicate)
        ended.set()

    try:
        threading.Thread(target=wait_in_kernel, name="memcli-lock", daemon=True).start()
    except RuntimeError:  # no thread can start while the interpreter exits
        os.close(duplicate)
        ended.set()

    def wait(seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        return ended.wait(min(seconds, threading.TIMEOUT_MAX)) and _poll(fd, deadline)

    return wait


def _poll(fd: int, deadline: float) -> bool:
    from filelock import lock_descriptor

    while not lock_descriptor(fd, blocking=False):
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.005)
    return True
