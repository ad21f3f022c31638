"""What the host keeps beside the facts: its index and notes, backups, and what crashes leave."""

import os
from collections.abc import Callable, Iterable

from memcli._disk import fs
from memcli._disk.folder.bucket import Bucket, names_in
from memcli._disk.folder.files import is_temporary
from memcli._disk.folder.index import Index
from memcli._disk.folder.journal import remove_all
from memcli._disk.folder.reading import FolderReading
from memcli._disk.folder.usage import drop_usage, metadata_folder
from memcli._model.values.document import RawFact


def bring_in_line(reading: FolderReading, facts: list[RawFact]) -> None:
    """Under the lock: make it all agree with `facts`, which have taken the place of `reading`."""
    bucket = reading.bucket
    remove_durably(orphans(bucket, reading.files.temporary))
    gone = {fact["id"] for fact in reading.facts()} - {fact["id"] for fact in facts}
    drop_usage(bucket, gone)
    Index(bucket, reading.owner).match(facts)


def orphans(bucket: Bucket, among_facts: list[str]) -> list[str]:
    """Copies and temporary files. With no commit under way, nothing needs them."""
    found = [os.path.join(bucket.recovery, name) for name in names_in(bucket.recovery)]
    for folder in (bucket.root, bucket.agent_folder, metadata_folder(bucket)):
        found += [os.path.join(folder, name) for name in names_in(folder) if is_temporary(name)]
    return found + among_facts


def backups(bucket: Bucket) -> list[str]:
    """Whole copies of the legacy file: the host's backup, and what 2.0.0's crashes left."""
    folder, name = os.path.split(bucket.address)
    stem = name.partition(".")[0]
    return [
        os.path.join(folder, other)
        for other in names_in(folder)
        if other == f"{name}.v1.bak" or (other.startswith(f"{stem}.") and other.endswith(".tmp"))
    ]


def files_in(paths: Iterable[str]) -> list[str]:
    """These paths, with each folder replaced by the files below it."""
    found = []
    for path in paths:
        if os.path.isfile(path):
            found.append(path)
        found += [os.path.join(at, name) for at, _, names in os.walk(path) for name in names]
    return found


def clean_copies(paths: Iterable[str], clean: Callable[[bytes], bytes | None]) -> list[str]:
    """Rewrite each, or remove it if `clean` gives None. Returns those removed."""
    removed = []
    for path in paths:
        if (file := fs.read(path)) is None or (raw := clean(file.raw)) == file.raw:
            continue
        if raw is None:
            remove_durably([path])
            removed.append(path)
        else:
            fs.rewrite(path, raw, fs.Access.of(file.stat))
    return removed


def remove_durably(paths: list[str]) -> None:
    remove_all(paths)
    for folder in set(map(os.path.dirname, paths)):
        fs.sync_folder(folder)
