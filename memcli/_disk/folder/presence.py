"""How a running `Manager` says that it is there, so that no command waits for its reads.

It holds a shared lock on the folder of the search index, which ends with its process. A stock host
may run beside it, so that is not enough: every process that has the index open has to hold one.
"""

import os
import sys
from collections import defaultdict
from contextlib import suppress

_LOCKS = "/proc/locks"


class Presence:
    """One manager's lock. If it cannot be taken, commands wait as they do for a stock host."""

    def __init__(self, index: str) -> None:
        self._fd: int | None = None
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):
                self._fd = os.open(os.path.dirname(index), os.O_RDONLY | os.O_DIRECTORY)
                fcntl.flock(self._fd, fcntl.LOCK_SH | fcntl.LOCK_NB)

    def end(self) -> None:
        fd, self._fd = self._fd, None
        if fd is not None:
            os.close(fd)

    __del__ = end


def has_only_managers(index: str) -> bool:
    """Whether some process has the index open, and each that does is a `Manager`'s.

    It is False where that cannot be seen: on other systems than Linux, and from another container.
    """
    with suppress(OSError):
        holders = _holders_by_inode()
        # SQLite keeps a shared lock on each of these two for as long as a connection is open.
        users = holders[os.stat(index).st_ino] | holders[os.stat(f"{index}-shm").st_ino]
        return bool(users) and users <= holders[os.stat(os.path.dirname(index)).st_ino]
    return False


def _holders_by_inode() -> dict[int, set[str]]:
    """The device is left out, since some filesystems give `stat` another one."""
    holders = defaultdict(set)
    with open(_LOCKS, encoding="ascii") as locks:
        for line in locks:
            *_, process, file, _, _ = line.split()  # "1: POSIX ADVISORY READ 42 fe:00:1234 0 EOF"
            inode = file.rpartition(":")[2]
            if inode.isdigit():
                holders[int(inode)].add(process)
    return holders
