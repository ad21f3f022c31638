"""What the commit routine needs from a way of laying memory out on disk.

There are two layouts: one JSON file, and deer-flow 2.1's folder. Either holds one document.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from threading import Thread
from typing import TYPE_CHECKING, NamedTuple

from memcli._core.document import DEFAULT_AGENT, Document
from memcli._core.embeddings import NO_EMBEDDINGS, split_off
from memcli._core.errors import DamageError, Notice, Warn
from memcli._core.history.digests import Salt
from memcli._disk import fs
from memcli._disk.folder.bucket import ROWS_FLAG, purge_flags
from memcli._disk.ownership import Obstacle, clean_copies, copies_beside, links_among
from memcli._disk.sidecar import Sidecar

if TYPE_CHECKING:
    from memcli._core.erasure.scrubbing import Eraser

_LARGE = 1 << 20


class StartOverError(Exception):
    """What was read no longer holds. The only way to say "go again"; callers never see it."""


class Shared(NamedTuple):
    """What deer-flow 2.1's manifest says. It has no stamp, and the host raises its revision too."""

    revision: int
    fingerprint: bytes  # of the summaries
    is_damaged: bool = False  # so that its revision may be lost


class _Fingerprinted(ABC):
    """Its digests are kept, since that of a large file takes longer than reading it."""

    fingerprint: bytes | None

    @cached_property
    def digests(self) -> dict[str, str]:
        return {}

    def digest(self, salt: Salt) -> str | None:
        if self.fingerprint is not None and salt.value not in self.digests:
            self.digests[salt.value] = salt.of_bytes(self.fingerprint)
        return self.digests.get(salt.value)


class Reading(_Fingerprinted):
    """What a layout held at one moment. Nothing is parsed until it is asked for."""

    # Equal exactly if the contents are, and None if there is no memory. History keeps its digest.
    fingerprint: bytes | None
    # When it was last written, and the owner and mode that it has.
    written: float
    access: fs.Access | None
    # What this agent shares with its user's others. None for a JSON file, which is all its own.
    shared: Shared | None = None
    # A file with no bytes: new if it has no history, and otherwise damaged.
    is_empty = False
    # What an earlier release has stored in the facts. Known once the document has been asked for.
    embedded = NO_EMBEDDINGS

    @cached_property
    def document(self) -> Document | None:
        """None if there is no memory. Damage raises."""
        if self.fingerprint is None:
            return None
        document, self.embedded = split_off(self.parse())
        return document

    @abstractmethod
    def parse(self) -> Document: ...

    @abstractmethod
    def flaws(self) -> list[DamageError]:
        """What memcli reads past, but the host does not. Writing it out anew mends these."""

    @abstractmethod
    def originals(self) -> list[bytes]:
        """The damaged or flawed files, for `repair` to keep."""

    @property
    def owner(self) -> str | None:
        """The user's id, if its files state that."""
        return None

    @property
    def whole_file(self) -> bytes:
        """Its bytes if it is one file, for naming a line of that. Otherwise empty."""
        return b""

    def beside_the_facts(self) -> Document:
        """The summaries and other keys. Where facts have their own files, none of those is read."""
        return {**(self.document or {}), "facts": []}

    def obstacles(self) -> list[Obstacle]:
        """What `Layout.prepare` may refuse a change for."""
        return []

    def texts_only_in_index(self) -> list[str]:
        """What the host's search index has for this memory, and no fact does."""
        return []

    def ids_filed_under_other(self) -> set[str]:
        """The facts whose file has their category only as a `categoryExtension`."""
        return set()

    def is_checked_out(self) -> bool:
        """Whether version control put it there, which makes it a deliberate restore."""
        return False


class Replacement(_Fingerprinted):
    """A document in a layout's own form, ready to take the place of a reading."""

    # Of the reading that will follow.
    fingerprint: bytes
    shared: Shared | None = None
    # The bytes of the staged file. That file has to leave the sidecar at the commit point and at
    # no other time: after a crash, this is how history tells whether the change was made.
    staged: bytes

    @contextmanager
    def digesting(self, salt: Salt) -> Iterator[None]:
        """Work out a large file's digest on another core, while this one waits for the disk."""
        thread = None
        if len(self.fingerprint) > _LARGE:
            with suppress(RuntimeError):  # no thread can start while the interpreter exits
                starting = Thread(target=self.digest, args=[salt])
                starting.start()
                thread = starting
        try:
            yield
        finally:
            if thread:
                thread.join()

    @abstractmethod
    def publish(self, staged_path: str) -> bool:
        """Make the change, in one last step. If this raises, the change is not made.

        Raises StartOverError if the reading no longer holds. Returns whether the staged file was
        exchanged for the old one, so that a write which came in between can be found there.
        """

    def finish(self) -> None:
        """Tidy up once the change is made. `Layout.recover` and `settle` do what this leaves."""


class Layout(ABC):
    """One memory's place on disk. `path` is where its legacy file is, or would be."""

    # Its name in the history that it shares with its user's other agents. None for a JSON file.
    agent: str | None = None

    # Whether deer-flow 2.1 or later reads it, whose model may remove facts for their age.
    has_staleness_review = False

    def __init__(self, path: str) -> None:
        self.path, self.sidecar = path, Sidecar(path)

    @property
    def is_shared(self) -> bool:
        """Whether its history, revision and summaries are those of all its user's agents."""
        return self.agent is not None

    @property
    def main_file(self) -> str:
        """The file with the summaries."""
        return self.path

    @property
    def facts_folder(self) -> str | None:
        """Where each fact has a file of its own. None if the facts are in the `main_file`."""
        return None

    @property
    def has_only_history(self) -> bool:
        """Whether only history is left of it."""
        return False

    @property
    def search_index(self) -> str | None:
        """Where deer-flow 2.1 or later would have it."""
        return None

    @abstractmethod
    def exists(self) -> bool:
        """Whether a reading would find a memory."""

    @abstractmethod
    def read(self) -> Reading:
        """Takes no lock and writes nothing."""

    @abstractmethod
    def still_has(self, reading: Reading) -> bool:
        """Whether a new reading would find the same."""

    @abstractmethod
    def make_folders(self, warn: Warn) -> None:
        """Make whatever a missing memory needs to be locked."""

    def make_room_for_facts(self, warn: Warn) -> None:  # noqa: B027
        """Under the lock: make the agent's folder, where that is not the sidecar's."""

    @abstractmethod
    def locked(self, timeout: float, warn: Warn) -> AbstractContextManager[fs.Access]:
        """Keep other writers out. Gives the owner and mode for new files."""

    @abstractmethod
    def normalize(self, before: Document, after: Document) -> Document:
        """`after` as it will read back, so that history records what is really stored."""

    @abstractmethod
    def prepare(self, reading: Reading, document: Document, mending: bool = False) -> Replacement:
        """Encode a stamped document, and write nothing. Refuses what could not be read back.

        With `mending`, flawed files are written anew even where the document has not changed.
        """

    @abstractmethod
    def sync(self) -> None:
        """Make the last `publish` survive a power cut."""

    def times_of_change(self) -> list[float]:
        """When each of its files was last written, renamed or put back, whatever date it kept."""
        return change_times([self.path])

    def doubts(self) -> list[Notice]:
        """What a commit may not have reached."""
        return []

    def has_folder(self) -> bool:
        """Whether the agent has a folder. Without one it still has its user's summaries."""
        return os.path.isdir(os.path.dirname(self.path))

    def obstacles(self) -> list[Obstacle]:
        """What keeps memcli from writing anything here."""
        return self.sidecar.obstacles() + links_among(self.lock_files(), is_worth_keeping=False)

    def lock_files(self) -> list[str]:
        return [f"{self.path}.lock"]

    def obstacles_to_erasing(self) -> list[Obstacle]:
        """What would keep a forgotten text out of memcli's reach."""
        return links_among(self.copies())

    def copies(self) -> list[str]:
        """The whole copies of this memory that the host has left beside it."""
        return copies_beside(self.path)

    def has_backup_newer_than(self, time: float) -> bool:
        return False

    def in_the_way_of_migration(self) -> list[str]:
        """The host's own files that would make it refuse to migrate this memory."""
        return []

    def has_rival_summaries(self, document: Document) -> bool:
        """Whether the host would refuse to migrate it, since the user has other summaries."""
        return False

    def note_owner(self, reading: Reading, access: fs.Access) -> None:  # noqa: B027
        """Under the lock: keep in the sidecar what only the fact files say of their user."""

    def recover(self) -> None:  # noqa: B027
        """Under the lock: finish or roll back what an interrupted writer left."""

    def settle(self) -> None:  # noqa: B027
        """Under the lock: bring whatever the host derives from memory in line with it."""

    def erase(self, eraser: Eraser) -> list[str]:
        """Under the lock: clean the host's own copies. Returns those that had to be removed."""
        return clean_copies(self.copies(), eraser.cleaned_copy)

    def is_purge_owed(self) -> bool:
        """Whether forgotten words may linger in the host's search index."""
        return bool(self.search_index and purge_flags(os.path.dirname(self.search_index)))

    def are_rows_owed(self) -> bool:
        """Whether an interrupted write to many memories may have left the search index behind."""
        folder = self.search_index and os.path.dirname(self.search_index)
        return bool(folder) and os.path.exists(f"{folder}{os.sep}{ROWS_FLAG}")

    def match_index_later(self) -> None:  # noqa: B027
        """In a write to many memories: bring this one's rows in line at the end of the batch."""

    def unfinished_journal(self) -> str | None:
        """The journal of a commit that was interrupted, which `recover` finishes."""
        return None

    def leftovers(self) -> list[str]:
        """What crashes have left among the host's own files. `settle` removes it."""
        return []

    def of_each_agent(self, also: Collection[str] = ()) -> Mapping[str, Layout]:
        """The memories that have this one's history. Those named in `also` may have no folder."""
        return {DEFAULT_AGENT: self}


def change_times(paths: Iterable[str]) -> list[float]:
    return [max(it.st_mtime, it.st_ctime) for it in map(fs.status, paths) if it]
