"""Where Linux, macOS and Windows differ in replacing a file."""

import errno
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TypeVar, TypeVarTuple

NO_REPLACE, EXCHANGE = 1, 2  # the flags of Linux's renameat2
_ON_MACOS = {NO_REPLACE: 4, EXCHANGE: 2}  # RENAME_EXCL and RENAME_SWAP
_AT_FDCWD = -100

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
