"""Whole copies of a memory that deer-flow leaves beside it, and taking texts out of any copy."""

import os
from collections.abc import Callable, Iterable

from memcli._disk import fs, ownership


def backup_of(path: str) -> str:
    """deer-flow 2.1 keeps this when it migrates a legacy file."""
    return f"{path}.v1.bak"


def copies_beside(path: str) -> list[str]:
    """The backup, and what crashes have left of saves."""
    folder, own = os.path.split(path)
    backup = backup_of(own)
    return [
        os.path.join(folder, name)
        for name in names_in(folder)
        if name in (backup, f"{backup}.tmp", backup + fs.TEMPORARY_SUFFIX)
        or ownership.is_unfinished_save(name, own)
    ]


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
