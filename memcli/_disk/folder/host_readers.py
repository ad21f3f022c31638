"""How long a commit waits for the reads that a stock deer-flow may have begun.

Those take no lock, and one that overlaps a change can cache the old facts as current.
"""

import os

from memcli._core.errors import MemcliError
from memcli._disk import config_places, host_config, index_place
from memcli._disk.folder import presence
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.index import Index

# The host reads a fact in 1 or 2 ms. The limit is well within its lock timeout.
_WAIT_PER_FACT, _LONGEST_WAIT = 0.003, 3.0
# For a host that is known to be running. A short read says nothing of how busy the machine is.
_SHORTEST_WAIT = 0.4
# With any other value, a host may run and leave the index closed.
_STOCK_SETTINGS = {"retrieval_adapter": ("fts5",), "storage_class": ("file", "", None)}


def seconds_for_readers(bucket: Bucket, index: Index, facts: int) -> float:
    """Ask once the journal stands: a host that starts later finds it, and waits for the lock."""
    estimate = min(_LONGEST_WAIT, _WAIT_PER_FACT * facts)
    with index.turn():
        if index_place.is_open(index.path) and not presence.has_only_managers(index.path):
            return max(estimate, _SHORTEST_WAIT)
        return 0 if _would_have_the_index_open(bucket, index) else estimate


def is_no_host_running(bucket: Bucket, index: Index) -> bool:
    """True only if that is certain."""
    with index.turn():
        return not index_place.is_open(index.path) and _would_have_the_index_open(bucket, index)


def _would_have_the_index_open(bucket: Bucket, index: Index) -> bool:
    """Whether a running host would show. It opens the index before its first read, and keeps it."""
    if not os.path.normpath(index.path).startswith(os.path.join(bucket.home, "")):
        return False  # the gateway's other machines may each have their own
    try:
        return index.keeps_a_log() and _has_stock_settings(bucket.home)
    except (MemcliError, OSError):
        return False


def _has_stock_settings(home: str) -> bool:
    config = config_places.find_config(home)
    if not (config and any(host_config.mentions(config, key) for key in _STOCK_SETTINGS)):
        return True
    stated = host_config.memory_section(config)
    return all(stated.get(key, usual[0]) in usual for key, usual in _STOCK_SETTINGS.items())
