"""What the host keeps beside the facts: its index, its notes on usage, and what crashes leave.

The notes say which facts were searched for and evicted. They hold ids, never text.
"""

import os
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from memcli._core import codec
from memcli._core.errors import UnreadableError
from memcli._core.facts import RawFact
from memcli._disk import fs, ownership
from memcli._disk.folder.bucket import Bucket
from memcli._disk.index_place import WATERMARKS
from memcli._disk.ownership import names_in

if TYPE_CHECKING:
    from memcli._disk.folder.index import Index
    from memcli._disk.folder.reading import FolderReading

_USAGE, _AUDIT = "fact-usage.json", "eviction-audit.json"


def bring_in_line(reading: "FolderReading", facts: list[RawFact], index: "Index") -> None:
    """Under the lock: make it all agree with `facts`, which have taken the place of `reading`."""
    tidy_files(reading, facts)
    index.match(facts)


def tidy_files(reading: "FolderReading", facts: list[RawFact]) -> None:
    """All of that but the index."""
    _remove_durably(orphans(reading.bucket, reading.files.temporary))
    gone = {fact["id"] for fact in reading.facts()} - {fact["id"] for fact in facts}
    drop_usage(reading.bucket, gone)


def orphans(bucket: Bucket, among_facts: list[str]) -> list[str]:
    """Copies and temporary files. With no commit under way, nothing needs them."""
    paths = [entry.path for entry in ownership.entries_in(metadata_folder(bucket))]
    for folder in (bucket.root, bucket.agent_folder):
        paths += [os.path.join(folder, name) for name in names_in(folder)]
    temporary = [path for path in paths if ownership.is_temporary(os.path.basename(path))]
    if not os.path.islink(bucket.path_of(bucket.facts)):
        temporary += among_facts
    return [*ownership.operations_in(bucket.recovery), *filter(os.path.isfile, temporary)]


def _remove_durably(paths: list[str]) -> None:
    for path in paths:
        (ownership.remove_operation if os.path.isdir(path) else fs.remove)(path)
    for folder in set(map(os.path.dirname, paths)):
        fs.sync_folder(folder)


def usage_of(bucket: Bucket) -> dict[str, dict[str, Any]]:
    """By fact id: `accessHeat`, `accessCount` and `lastAccessedAt`."""
    found = _load(bucket, _USAGE)
    entries = found.items() if isinstance(found, dict) else ()
    return {fact_id: entry for fact_id, entry in entries if isinstance(entry, dict)}


def drop_usage(bucket: Bucket, ids: Collection[str]) -> None:
    """Drop deleted facts from the host's notes, as it does itself."""
    if ids and not os.path.islink(metadata_folder(bucket)):
        for name in (_USAGE, _AUDIT):
            found = _load(bucket, name)
            # A full memory evicts a fact at each update, and the audit of that is long.
            may_have_one = len(ids) > 1 or min(ids).encode() in codec.dump_line(found)
            if may_have_one and (rest := _without(found, ids)) != found:
                path = os.path.join(metadata_folder(bucket), name)
                fs.rewrite(path, codec.dump(rest), fs.Access.of(os.stat(path)))


def has_watermarks(bucket: Bucket) -> bool:
    """Only 2.2 keeps these."""
    return os.path.exists(os.path.join(bucket.agent_folder, WATERMARKS))


def metadata_folder(bucket: Bucket) -> str:
    return os.path.join(bucket.agent_folder, ".metadata")


def _load(bucket: Bucket, name: str) -> Any:
    """One of the notes. None if it is missing or damaged: the host passes over such a file too."""
    try:
        file = fs.read(os.path.join(metadata_folder(bucket), name))
        return codec.parse(file.raw) if file else None
    except UnreadableError:
        return None


def _without(value: Any, ids: Collection[str]) -> Any:
    def is_about_one(item: Any) -> bool:
        fact_id = item.get("factId") if isinstance(item, dict) else item
        return isinstance(fact_id, str) and fact_id in ids

    if isinstance(value, dict):
        return {key: _without(item, ids) for key, item in value.items() if key not in ids}
    if isinstance(value, list):
        return [_without(item, ids) for item in value if not is_about_one(item)]
    return value
