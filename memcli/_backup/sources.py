"""Reading the memories of an archive, by the same path as any other memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from tempfile import TemporaryDirectory
from typing import NamedTuple

from memcli._backup import archive
from memcli._backup.archive import Contents, Listed
from memcli._backup.saved import NO_TOMBSTONES, Saved, Whose
from memcli._core.document import DEFAULT_AGENT, Document
from memcli._core.errors import (
    DamageError,
    MemcliError,
    Notice,
)
from memcli._core.history.ledger import Ledger
from memcli._core.history.tombstones import Tombstones
from memcli._core.times import parse_time
from memcli._disk import locate
from memcli._disk.folder.bucket import Bucket
from memcli._disk.locate import Located
from memcli._disk.states.base import DiskState
from memcli._store.store import Store


class Source(NamedTuple):
    """One memory of an archive, as it was read."""

    disk: DiskState
    saved: Saved
    trouble: list[Notice]
    agent: str | None

    @property
    def is_shared(self) -> bool:
        return self.disk.layout.is_shared

    @property
    def user_id(self) -> str | None:
        return self.disk.reading.owner


@contextmanager
def unpacked(contents: Contents, user: Listed, workspace: str) -> Iterator[list[Located]]:
    """One user's memories, in a folder of the `workspace` that lasts as long as this block."""
    with TemporaryDirectory(dir=workspace) as temporary:
        home = os.path.join(temporary, "home")
        archive.unpack(contents.path, user, home)
        places = locate.places_of(home, user.user, True)
        yield [place for place in places if _is_saved(place)]


def _is_saved(place: Located) -> bool:
    bucket = Bucket.at(place.path)
    is_empty_agent = place.agent is not None and os.path.isdir(bucket.path_of(bucket.facts))
    return is_empty_agent or locate.has_memory(place.path, or_history=True)


def read_source(place: Located, contents: Contents, user: Listed, whose: Whose) -> Source:
    store, trouble = Store(place.path, on_warning=lambda notice: None), []
    try:
        with store.explain_errors():
            disk = store.read_disk(whole=True)
            document, is_whole = _saved_document(store, disk)
    except MemcliError as error:
        name = os.path.relpath(place.path, Bucket.at(place.path).home)
        what = error.problem.removesuffix(".")
        error.cause = f"{name} cannot be read: {what}. Take it out with tar, and mend it there."
        error.path = contents.path
        raise
    if not is_whole:
        message = "its file is damaged or missing in the backup, so history has filled in for it"
        trouble.append(Notice("saved_damaged", message))
    if disk.history_error:
        message = "its history is damaged in the backup, and only its intact holds come along"
        trouble.append(Notice("saved_damaged", message))
    saved_at = parse_time(contents.time) or 0
    saved = Saved(
        None if disk.layout.has_only_history else document,
        tombstones_of(disk),
        changed_at=min(parse_time(document.get("lastUpdated")) or saved_at, saved_at),
        saved_at=saved_at,
        load_timeline=cache(lambda: disk.timeline() if disk.history else None),
        whose=whose,
        birthmark=user.birthmarks.get(place.agent or DEFAULT_AGENT),
    )
    return Source(disk, saved, trouble, place.agent)


def _saved_document(store: Store, disk: DiskState) -> tuple[Document, bool]:
    """What the memory says, and whether that is from its own files and not from its last commit."""
    try:
        document = store.view(disk).document
    except DamageError:
        if not disk.history:
            raise
        return disk.state().document, False
    if disk.reading.access or not disk.history:
        return document, True
    # On the folder only the manifest may be missing.
    return disk.state().document | ({"facts": document["facts"]} if disk.exists else {}), False


def tombstones_of(disk: DiskState) -> Tombstones:
    if disk.history:
        return disk.history.ledger.tombstones_of(disk.agent)
    salts, tombstones, _ = disk.remains
    saved = Ledger(salts, [], 0, tombstones, dict).tombstones_of(disk.agent)
    return saved if tombstones else NO_TOMBSTONES
