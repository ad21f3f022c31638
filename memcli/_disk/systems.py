"""Where Linux, macOS and Windows differ in replacing a file, and in dating one."""

import errno
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TypeVar, TypeVarTuple

NO_REPLACE, EXCHANGE = 1, 2  # the flags of Linux's renameat2
_ON_MACOS = {NO_REPLACE: 4, EXCHANGE: 2}  # RENAME_EXCL and RENAME_SWAP
_AT_FDCWD = -100
# Linux's statx: the bit that stands for the time of birth, and where the answer has that time.
_STATX_BTIME, _BTIME_OFFSET, _STATX_SIZE = 0x800, 80, 256

# Windows refuses to replace or remove a file that anyone has open, be it a reader or a virus
# scanner, and to open one that is being replaced. The error is that of a missing permission.
REFUSAL_SECONDS = 5.0 if sys.platform == "win32" else 0.0

_Result = TypeVar("_Result")
_Arguments = TypeVarTuple("_Arguments")


def patiently(call: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
    """Make a call on a file, again and again while the system may be refusing it for a moment."""
    deadline, pause = 0.0, 0.001
    while True:
        try:
            return call(*arguments)
        except PermissionError:
            if (deadline := deadline or time.monotonic() + REFUSAL_SECONDS) <= time.monotonic():
                raise
        time.sleep(pause)
        pause = min(pause * 1.5, 0.02)


@cache
def flagged_rename() -> Callable[[bytes, bytes, int], int]:
    """This system's rename that takes NO_REPLACE or EXCHANGE. It returns an errno, or 0."""
    if sys.platform in ("linux", "darwin"):
        with suppress(ImportError, OSError, AttributeError):
            import ctypes

            library, failure = ctypes.CDLL(None, use_errno=True), ctypes.get_errno
            if sys.platform == "darwin":
                call = library.renamex_np
                return lambda old, new, flag: call(old, new, _ON_MACOS[flag]) and failure()
            call = library.renameat2
            return lambda old, new, flag: call(_AT_FDCWD, old, _AT_FDCWD, new, flag) and failure()
    return lambda old, new, flag: errno.ENOSYS


@cache
def _statx() -> Callable[..., int]:
    import ctypes

    return ctypes.CDLL(None).statx


def birth_time(path: str) -> float | None:
    """When a file was created. None where the system or the filesystem does not say."""
    if sys.platform != "linux":
        status = os.stat(path)
        born: float | None = getattr(status, "st_birthtime", None)
        return status.st_ctime if born is None and sys.platform == "win32" else born
    with suppress(ImportError, OSError, AttributeError):
        import ctypes
        import struct

        answer = ctypes.create_string_buffer(_STATX_SIZE)
        failed = _statx()(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, answer)
        if not failed and struct.unpack_from("I", answer)[0] & _STATX_BTIME:
            seconds, nanoseconds = struct.unpack_from("qI", answer, _BTIME_OFFSET)
            return float(seconds + nanoseconds / 1e9) or None
    return None
