"""Knowing a memory again by the folder that it lies in, where no history says which it is."""

import os
from contextlib import suppress

from memcli._disk import systems


def birthmark_of(path: str) -> str | None:
    """It outlasts every write and a rename of the home, and a copy of the folder has another.

    The path would not do: two servers may have the same. Nor would the inode alone, which a new
    folder can get from a removed one. None if the filesystem does not say when a folder was made.
    """
    folder, name = os.path.split(os.path.realpath(path) if os.path.islink(path) else path)
    with suppress(OSError):
        if born := systems.birth_time(folder):
            return f"{born:.6f} {os.stat(folder).st_ino} {name!a}"
    return None
