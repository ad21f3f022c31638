"""What the host keeps beside the facts: its index and notes, and what crashes leave."""

import os

from memcli._core.document import RawFact
from memcli._disk import fs, ownership
from memcli._disk.copies import names_in
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.index import Index
from memcli._disk.folder.reading import FolderReading
from memcli._disk.folder.usage import drop_usage, metadata_folder


def bring_in_line(reading: FolderReading, facts: list[RawFact], index: Index) -> None:
    """Under the lock: make it all agree with `facts`, which have taken the place of `reading`."""
    bucket = reading.bucket
    _remove_durably(orphans(bucket, reading.files.temporary))
    gone = {fact["id"] for fact in reading.facts()} - {fact["id"] for fact in facts}
    drop_usage(bucket, gone)
    index.match(facts)


def orphans(bucket: Bucket, among_facts: list[str]) -> list[str]:
    """Copies and temporary files. With no commit under way, nothing needs them."""
    paths = [entry.path for entry in ownership.entries_in(metadata_folder(bucket))]
    for folder in (bucket.root, bucket.agent_folder):
        paths += [os.path.join(folder, name) for name in names_in(folder)]
    temporary = [path for path in paths if ownership.is_temporary(os.path.basename(path))]
    temporary += [] if os.path.islink(bucket.path_of(bucket.facts)) else among_facts
    return [*ownership.operations_in(bucket.recovery), *filter(os.path.isfile, temporary)]


def _remove_durably(paths: list[str]) -> None:
    for path in paths:
        (ownership.remove_operation if os.path.isdir(path) else fs.remove)(path)
    for folder in set(map(os.path.dirname, paths)):
        fs.sync_folder(folder)
