"""A legacy file that deer-flow 2.1 will migrate when it next reads it."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from memcli._core.document import DEFAULT_AGENT, Document, empty_document, facts_of
from memcli._core.erasure.scrubbing import Eraser
from memcli._core.errors import Warn
from memcli._core.facts import RawFact, id_of
from memcli._core.summaries.sections import GROUPS, summaries_of
from memcli._disk import fs
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.manifest import Manifest
from memcli._disk.json_file import JsonFile
from memcli._disk.layout import Layout, StartOverError
from memcli._disk.lock import locked
from memcli._disk.ownership import Obstacle, backup_of, clean_copies, copies_beside, links_among

if TYPE_CHECKING:
    from memcli._disk.folder.layout import Folder

# When the host's migration meets a fact that already has a file, these may differ.
_NOT_COMPARED = ("revision", "createdAt", "updatedAt", "title")


class Unmigrated(JsonFile):
    """A JSON file like any other, but a write and the migration must not overlap."""

    has_staleness_review = True

    def __init__(self, path: str, bucket: Bucket, is_migrated: Callable[[], bool]) -> None:
        """`path` is where the file really is. `bucket` is where the host looks for it."""
        super().__init__(path)
        self._bucket, self._is_migrated = bucket, is_migrated

    @property
    def search_index(self) -> str:
        return self._bucket.index_file

    @contextmanager
    def locked(self, timeout: float, warn: Warn) -> Iterator[fs.Access]:
        with (
            super().locked(timeout, warn) as access,
            locked(self.path, timeout, warn, self._bucket.lock),
        ):
            yield access

    def lock_files(self) -> list[str]:
        return [*super().lock_files(), self._bucket.lock]

    def obstacles(self) -> list[Obstacle]:
        recovery = [self._bucket.recovery] if os.path.exists(self._bucket.journal) else []
        return super().obstacles() + links_among(recovery, is_worth_keeping=False)

    def obstacles_to_erasing(self) -> list[Obstacle]:
        folder = self._folder()
        links = [o for o in folder.read().obstacles() if o.code == "link"]
        return folder.obstacles_to_erasing() + links

    def copies(self) -> list[str]:
        return copies_beside(self._bucket.address)

    def recover(self) -> None:

        if os.path.exists(self._bucket.journal):
            from memcli._disk.folder import journal

            journal.recover(self._bucket)
        if self._is_migrated():
            raise StartOverError  # it was migrated while this write waited
        # The backup of a migration that failed would stop the next one, once the file differs.
        path = backup_of(self._bucket.address)
        backup = fs.read(path)
        if backup and fs.has_bytes(self.path, backup.raw):
            fs.remove(path)

    def in_the_way_of_migration(self) -> list[str]:
        """After a return to the legacy file: a backup, and fact files, that say something else."""
        path = backup_of(self._bucket.address)
        backup = fs.read(path)
        found = [path] if backup and not fs.has_bytes(self.path, backup.raw) else []
        if self._bucket.has_fact_files():
            from memcli._disk.folder.normalize import as_read_back

            own = {id_of(fact): fact for fact in facts_of(self.read().document or {})}
            for name, file in self._folder().read().readable.items():
                fact = own.get(id_of(file.fact))
                if fact and _as_compared(as_read_back(fact)) != _as_compared(file.fact):
                    found.append(self._bucket.path_of(name))
        return found

    def has_rival_summaries(self, document: Document) -> bool:
        return any(self._rivals_of(document))

    def normalize(self, before: Document, after: Document) -> Document:
        """The host compares the summaries' times too, so those alone must not differ."""
        for name, users in self._rivals_of(after):
            own = summaries_of({name: after[name]})
            if own == summaries_of({name: users}) or not any(own.values()):
                after = {**after, name: users if any(own.values()) else empty_document()[name]}
        return super().normalize(before, after)

    def _rivals_of(self, document: Document) -> Iterator[tuple[str, Any]]:
        """Each group of summaries that this agent and its user's manifest both have, unequal."""
        file = self._bucket.agent != DEFAULT_AGENT and fs.read(self._bucket.manifest)
        fields = Manifest(file.raw).fields if file else {}
        if "facts" not in fields:
            for name in GROUPS:
                groups = fields.get(name), document.get(name)
                if groups[0] != groups[1] and all(map(_says_something, groups)):
                    yield name, groups[0]

    def erase(self, eraser: Eraser) -> list[str]:
        """Also erase from the fact files that an earlier migration has left."""
        folder = self._folder()
        stale = map(self._bucket.path_of, folder.read().files.facts)
        removed = clean_copies(stale, lambda raw: raw if eraser.cleaned_copy(raw) == raw else None)
        return removed + folder.erase(eraser)

    def of_each_agent(self, also: Collection[str] = ()) -> Mapping[str, Layout]:
        """The default agent's file has the summaries that all agents will share."""
        others = self._folder().of_each_agent(also) if self._bucket.agent == DEFAULT_AGENT else {}
        return {**others, DEFAULT_AGENT: self}

    def _folder(self) -> Folder:
        from memcli._disk.folder.layout import Folder

        return Folder(self._bucket.address)


def _as_compared(fact: RawFact) -> RawFact:
    return {key: value for key, value in fact.items() if key not in _NOT_COMPARED}


def _says_something(value: Any) -> bool:
    return any(map(_says_something, value.values())) if isinstance(value, dict) else bool(value)
