"""A sidecar that stayed behind when its memory file was moved, and bringing it along.

deer-flow's `migrate_user_isolation.py` does that: it moves `memory.json` to `users/USER/`.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from memcli._core.document import DEFAULT_AGENT, Document, entries_of
from memcli._core.erasure.scrubbing import Eraser
from memcli._core.errors import Notice, UnreadableError, Warn
from memcli._core.facts import ids_of
from memcli._core.history.joining import with_tombstones_of
from memcli._core.history.timeline import Timeline
from memcli._disk import fs, history
from memcli._disk.detect import layout_at
from memcli._disk.history import HistoryDamageError, HistoryFile
from memcli._disk.ownership import names_in
from memcli._disk.sidecar import KEPT, Sidecar
from memcli._disk.states.base import DiskState

_SUFFIX = ".memcli"


class LeftBehind(NamedTuple):
    """The sidecar of the place where a memory used to be."""

    sidecar: Sidecar
    history: HistoryFile


def find(disk: DiskState) -> LeftBehind | None:
    if disk.history_error or not disk.exists:
        return None
    for found in _candidates(disk.path):
        with suppress(HistoryDamageError, UnreadableError):
            if _has_its_stamp(disk, found) or _has_its_facts(disk, found):
                return found
    return None


def follow_stamp(disk: DiskState, access: fs.Access, warn: Warn) -> bool:
    """Under the lock, before a history is begun: bring along the one that stamped this file."""
    if disk.history_error or b"revisionId" not in (disk.reading.fingerprint or b""):
        return False
    for found in _candidates(disk.path):
        if _has_its_stamp(disk, found):
            bring_along(disk, found, access, warn)
            return True
    return False


def bring_along(disk: DiskState, found: LeftBehind, access: fs.Access, warn: Warn) -> None:
    """Move a history here, under the lock. The old sidecar goes last, so a rerun can finish."""
    # An agent on the folder gets it as its own, from where it joins the user's.
    old, new = found.sidecar, Sidecar(disk.path)
    is_taken = disk.history is not None and new.folder == disk.layout.sidecar.folder
    disk.layout.make_folders(warn)
    new.create(access)
    # In this order, so that history never arrives without a staged file that it refers to.
    names = sorted(old.names(), key=lambda name: old.path_of(name) == old.history)
    eraser = is_taken and Eraser(disk.timeline().tombstones, disk.state().document)
    for name in names:
        file = fs.read(old.path_of(name))
        raw = file.raw if file else None
        if raw and eraser:
            raw = eraser.cleaned_copy(raw) if name.startswith(KEPT) else None
        if raw:
            fs.rewrite(new.path_of(name), raw, access.for_companion())
    if is_taken and disk.history and not _has_salt_of(disk.history, found.history):
        _join(disk.history, found.history, access, warn)
    old.remove()
    warn(Notice("history_moved", f"it was moved, and its history has followed from {old.folder}"))


def _has_salt_of(history: HistoryFile, other: HistoryFile) -> bool:
    return other.salts.main in (salt.value for salt in history.salts.of(DEFAULT_AGENT).all)


def _join(newer: HistoryFile, older: HistoryFile, access: fs.Access, warn: Warn) -> None:
    """Keep one of two histories, with the other's holds: their records do not fit together."""
    # The older one may have what the newer has forgotten, and knows of no other agents.
    has_forgets = newer.ledger.tombstones_of(DEFAULT_AGENT).erasing.own
    is_newer_needed = has_forgets or newer.ledger.agents()[1:]
    kept, other = (newer, older) if is_newer_needed else (older, newer)
    ledger = kept.ledger.with_checkpoint()
    ledger = with_tombstones_of(ledger, other.ledger, DEFAULT_AGENT, kept.head["revision"])
    history.write(newer.path, ledger, kept.head, access.for_companion())
    when = "before" if other is older else "since"
    message = f"it had two histories. The log of the time {when} the move is gone"
    if other.ledger.tombstones_of(DEFAULT_AGENT).blocking_content.own:
        message += ". In case a text that was forgotten then has come back, run those forgets again"
    warn(Notice("lost", f"{message}."))


def _candidates(path: str) -> Iterator[LeftBehind]:
    """The sidecars of missing files, in the same folder and at the place from before users."""
    folder = os.path.dirname(path)
    names = (name[1 : -len(_SUFFIX)] for name in names_in(folder) if name.endswith(_SUFFIX))
    home, users, within = path.rpartition(f"{os.sep}users{os.sep}")
    before_users = [f"{home}{os.sep}{within.partition(os.sep)[2]}"] if users else []
    for old in (*(f"{folder}{os.sep}{name}" for name in names), *before_users):
        sidecar = Sidecar(old)
        if old != path and os.access(sidecar.history, os.R_OK) and not sidecar.obstacles():
            try:
                history_file = (
                    None if layout_at(old).exists() else HistoryFile.open(sidecar.history, False)
                )
            except (HistoryDamageError, UnreadableError):
                continue
            if history_file:
                yield LeftBehind(sidecar, history_file)


def _has_its_stamp(disk: DiskState, found: LeftBehind) -> bool:
    lineage = found.history.salts.of(DEFAULT_AGENT).lineage
    first = disk.timeline().records[0].id if disk.history else None
    # In the bytes, so that it is also found in a damaged file.
    is_in_file = f'"{lineage}'.encode() in (disk.reading.fingerprint or b"")
    return is_in_file or (first or "").startswith(lineage)


def _has_its_facts(disk: DiskState, found: LeftBehind) -> bool:
    """Whether the history fits a file that has lost its stamp, as in an import or a migration."""
    state = disk.state()
    start = state.timeline.records[0]
    first = state.document_at(start.revision)
    return start.id is None and goes_on_from(first, found.history.ledger.timeline(DEFAULT_AGENT))


def goes_on_from(document: Document, timeline: Timeline) -> bool:
    """Whether it has most of the facts that this history ends with, and none that it deleted."""
    had, has = (set(ids_of(entries_of(d))) - {""} for d in (timeline.latest_document(), document))
    return 2 * len(had & has) > len(had) and has.isdisjoint(timeline.tombstones.by_id)
