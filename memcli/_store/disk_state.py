"""Seeing a memory and its history at one moment, with no lock."""

import time

from memcli._disk import fs
from memcli._disk.layout import Layout
from memcli._disk.states.base import DiskState, PartlyReadError, Sources
from memcli._disk.states.choosing import state_of

# How long a writer that is half-way through the file gets to go on, and how often.
SECOND_LOOK, _MOST_WAITS = 0.05, 10


def read_disk(layout: Layout, sources: Sources, whole: bool = False) -> DiskState:
    """See a memory and its history as they stood together at some moment. Takes no lock."""
    waits, last_change = 0, None
    for _ in range(1000):
        before = _history_signature(layout)
        try:
            disk = state_of(layout, sources, whole)
        except PartlyReadError:
            whole = True
            continue
        if not disk.is_in_step or disk.history_error or disk.joined:
            if disk.history and not whole:
                whole = True
                continue
            if not layout.still_has(disk.reading) or _history_signature(layout) != before:
                continue  # a commit was passing
        if (disk.history and disk.is_in_step) or not disk.is_doubtful():
            break
        changed = disk.reading.written
        # `slow-command > FILE` leaves the file empty, and still, until the command is done.
        is_still = changed == last_change and not (disk.history and disk.reading.is_empty)
        if is_still or waits == _MOST_WAITS or (disk.exists and abs(time.time() - changed) > 2):
            break
        time.sleep(SECOND_LOOK)
        waits, last_change = waits + 1, changed
    return disk


def _history_signature(layout: Layout) -> object:
    try:
        return fs.signature(layout.sidecar.history)
    except OSError:
        return None
