"""Reading the files of one agent as they stood together, with no lock."""

import os
from typing import NamedTuple

from memcli._core.errors import BusyError
from memcli._disk import fs
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.journal import Journal
from memcli._disk.folder.manifest import Manifest
from memcli._disk.ownership import is_temporary

_MOST_TRIES = 1000


class Files(NamedTuple):
    """The bytes of the last whole commit."""

    manifest: fs.File | None
    facts: dict[str, bytes]  # by name within the user's folder
    temporary: list[str]  # the paths of the host's temporary files among the facts
    links: list[str]  # the paths of the fact files and folders that are links


def read_files(bucket: Bucket) -> Files:
    """Every commit changes the manifest while its journal exists, and so does every rollback.

    So if both are the same after the read as before it, no commit began or ended meanwhile.
    """
    for _ in range(_MOST_TRIES):
        manifest, journal = fs.read(bucket.manifest), fs.read(bucket.journal)
        originals = Journal.parse(bucket, journal.raw).originals() if journal else {}
        files = Files(manifest, {}, [], [])
        _collect(bucket, bucket.facts, files)
        if not (_is_still(bucket.journal, journal) and _is_still(bucket.manifest, manifest)):
            continue
        if originals and Manifest(originals.get(bucket.manifest_name)).is_legacy:
            return files  # a migration has all but ended, and changes nothing that a fact says
        for name, raw in originals.items():
            if name == bucket.manifest_name:
                old = manifest._replace(raw=raw) if manifest and raw is not None else None
                files = files._replace(manifest=old)
            elif raw is None:
                files.facts.pop(name, None)
            elif name.startswith(f"{bucket.facts}/"):
                files.facts[name] = raw
        return files
    raise BusyError("its files kept changing while they were read. Try again.")


def _collect(bucket: Bucket, folder: str, files: Files) -> None:
    """Like the host, take every `.md` file at any depth."""
    try:
        entries = list(os.scandir(bucket.path_of(folder)))
    except FileNotFoundError:
        return
    for entry in entries:
        name = f"{folder}/{entry.name}"
        if entry.is_symlink() and (entry.is_dir() or (name.endswith(".md") and entry.is_file())):
            files.links.append(entry.path)
        if entry.is_dir(follow_symlinks=False):
            _collect(bucket, name, files)
        elif name.endswith(".md"):
            if file := fs.read(entry.path):
                files.facts[name] = file.raw
            elif entry.is_symlink():  # a link to nothing, as Emacs makes, stops the host too
                files.facts[name] = b""
        elif is_temporary(entry.name):
            files.temporary.append(entry.path)


def _is_still(path: str, before: fs.File | None) -> bool:
    now = fs.read(path)
    if now is None or before is None:
        return now is before
    return now.raw == before.raw and all(
        getattr(now.stat, field) == getattr(before.stat, field)
        for field in ("st_ino", "st_mtime_ns")
    )
