"""A commit to a folder, by the steps of the host's own."""

import errno
import os
import time
from collections.abc import Callable
from contextlib import suppress

from memcli._core import codec
from memcli._core.document import Document
from memcli._core.errors import DamageError, InvalidError
from memcli._core.facts import RawFact, revision_of
from memcli._disk import fs, ownership
from memcli._disk.folder import fact_file, manifest
from memcli._disk.folder.derived import bring_in_line, tidy_files
from memcli._disk.folder.host_readers import is_no_host_running, seconds_for_readers
from memcli._disk.folder.index import Index
from memcli._disk.folder.journal import Contents, Journal, recover
from memcli._disk.folder.manifest import Manifest
from memcli._disk.folder.reading import FolderReading, checked_owner, fingerprint_of
from memcli._disk.layout import Replacement, Shared, StartOverError


class FolderCommit(Replacement):
    """The staged file is the journal in its `committed` state.

    Its rename over the `prepared` journal is the commit point for the host and for history alike.
    """

    def __init__(
        self,
        reading: FolderReading,
        document: Document,
        mending: bool,
        index: Index,
        waits: bool,
        match_later: Callable[[], None],
    ) -> None:
        self._index, self._match_later = index, match_later
        self._reading, self._bucket, self._facts = reading, reading.bucket, document["facts"]
        changes = _changed_files(reading, self._facts, mending)
        paths = set(map(self._bucket.path_of, changes))
        ownership.refuse(o for o in reading.obstacles() if o.path in paths or os.path.isdir(o.path))
        revision = max(reading.manifest.revision + 1, revision_of(document))
        new = Manifest(manifest.render(document, revision))
        facts = {name: raw for name, raw in {**reading.files.facts, **changes}.items() if raw}
        self.fingerprint, self.shared = fingerprint_of(facts), Shared(revision, new.fingerprint)

        old = {name: reading.files.facts.get(name) for name in changes}
        self._journal = Journal.planned(self._bucket, reading.manifest.revision, revision, old)
        self.staged = self._journal.dump("committed")
        name = self._bucket.manifest_name
        self._old, self._new = {**old, name: reading.manifest.raw}, {**changes, name: new.raw}
        self._replaced = {fact_file.stem_of(name) for name, raw in old.items() if raw is not None}
        only_adds = not self._replaced and new.fingerprint == reading.manifest.fingerprint
        self._waits = waits and not only_adds

    def publish(self, staged_path: str) -> bool:
        bucket, journal = self._bucket, self._journal
        self._check_files()
        self._index.before_a_commit()
        access = self._reading.access or fs.Access.of(os.stat(staged_path))
        try:
            journal.prepare(self._old, access)
            count = len(self._reading.facts())
            pause = seconds_for_readers(bucket, self._index, count) if self._waits else 0
            with suppress(OSError):  # `finish` tries again, and reports it
                if self._replaced and not self._can_postpone():
                    self._index.remove(self._replaced)
                    self._replaced = set()
            time.sleep(pause)  # new readers now wait for the journal; let the earlier ones finish
            journal.put(self._new, access)
            fs.replace(staged_path, bucket.journal)
        except BaseException:
            # A journal that stays is rolled back by the next writer, and readers see through it.
            with suppress(OSError):
                if os.path.exists(staged_path):
                    recover(bucket)  # only a journal on disk vouches that the copies are whole
                    bring_in_line(self._reading, self._reading.facts(), self._index)
            raise
        return False

    def finish(self) -> None:
        self._journal.remove()
        tidy_files(self._reading, self._facts)
        if self._can_postpone():
            self._index.postpone(self._replaced, self._match_later)
        else:
            self._index.remove(self._replaced)
            self._index.match(self._facts)

    def _can_postpone(self) -> bool:
        return self._index.may_postpone and is_no_host_running(self._bucket, self._index)

    def _check_files(self) -> None:
        for name, raw in self._old.items():
            path = self._bucket.path_of(name)
            if os.path.islink(path) and not os.path.exists(path):
                continue
            if not fs.has_bytes(path, raw):  # an editor takes no lock
                raise StartOverError
            if raw is not None and not os.access(path, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES), path)


def _changed_files(reading: FolderReading, facts: list[RawFact], mending: bool) -> Contents:
    """Each fact file to write, or with None to remove. The others are left as they are."""
    bucket, unfit = reading.bucket, reading.flawed if mending else {}
    names = {file.fact["id"]: name for name, file in reading.readable.items()}
    changes: dict[str, bytes | None] = dict.fromkeys(reading.files.facts)
    for fact in facts:
        name = names.get(fact["id"])
        if name and name not in unfit and codec.same(fact, reading.readable[name].fact):
            del changes[name]
        else:
            changes[bucket.name_of(fact["id"])] = _readable_file(reading, fact)
    return changes


def _readable_file(reading: FolderReading, fact: RawFact) -> bytes:
    """Render a fact's file and parse it again: one unreadable file blocks the whole agent."""
    bucket = reading.bucket
    try:
        raw = fact_file.render(fact, checked_owner(bucket, reading.owner), bucket.agent)
        fact_file.parse(bucket, bucket.name_of(fact["id"]), raw)
    except (DamageError, RecursionError, ValueError):
        raise InvalidError(
            f"{fact['id']} could not be read back from a fact file: a value nests too deep, "
            "or is a number that is too long. Simplify it."
        ) from None
    return raw
