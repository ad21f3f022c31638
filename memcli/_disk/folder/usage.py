"""The host's notes on which facts were searched for and evicted. They hold ids, never text."""

import os
from collections.abc import Collection
from typing import Any

from memcli._core import codec
from memcli._core.errors import UnreadableError
from memcli._disk import fs
from memcli._disk.folder.bucket import Bucket

_USAGE, _AUDIT = "fact-usage.json", "eviction-audit.json"


def usage_of(bucket: Bucket) -> dict[str, dict[str, Any]]:
    """By fact id: `accessHeat`, `accessCount` and `lastAccessedAt`."""
    found = _load(bucket, _USAGE)
    entries = found.items() if isinstance(found, dict) else ()
    return {fact_id: entry for fact_id, entry in entries if isinstance(entry, dict)}


def drop_usage(bucket: Bucket, ids: Collection[str]) -> None:
    """As the host does after a delete."""
    for name in (_USAGE, _AUDIT) if ids and not os.path.islink(metadata_folder(bucket)) else ():
        found = _load(bucket, name)
        if (rest := _without(found, ids)) != found:
            path = os.path.join(metadata_folder(bucket), name)
            fs.rewrite(path, codec.dump(rest), fs.Access.of(os.stat(path)))


def metadata_folder(bucket: Bucket) -> str:
    return os.path.join(bucket.agent_folder, ".metadata")


def _load(bucket: Bucket, name: str) -> Any:
    """None if it is missing or damaged: the host passes over such a file too."""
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
