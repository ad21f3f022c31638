"""A legacy file that deer-flow 2.1 will migrate when it next reads it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from memcli._disk import fs
from memcli._disk.folder.bucket import Bucket
from memcli._disk.json_file import JsonFile
from memcli._disk.layout import StartOverError, Warn
from memcli._disk.lock import locked

if TYPE_CHECKING:
    from memcli._model.history.erasure import Eraser


class Unmigrated(JsonFile):
    """A JSON file like any other, but a write and the migration must not overlap."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._bucket = Bucket.at(path)

    @contextmanager
    def locked(self, timeout: float, warn: Warn) -> Iterator[fs.Access]:
        with (
            locked(self.path, timeout, warn) as access,
            locked(self.path, timeout, warn, self._bucket.lock),
        ):
            yield access

    def recover(self) -> None:
        from memcli._disk.detect import layout_at

        if os.path.exists(self._bucket.journal):
            from memcli._disk.folder import journal

            journal.recover(self._bucket)
        if not isinstance(layout_at(self.path), Unmigrated):
            raise StartOverError  # it was migrated while this write waited
        # The backup of a migration that failed would stop the next one, once the file differs.
        backup = fs.read(f"{self.path}.v1.bak")
        if backup and fs.holds(self.path, backup.raw):
            fs.remove(f"{self.path}.v1.bak")

    def erase(self, eraser: Eraser) -> list[str]:
        """Someone who went back to the legacy file still has all that the migration made."""
        from memcli._disk.folder.derived import clean_copies, files_in
        from memcli._disk.folder.layout import Folder

        stale = files_in([self._bucket.path_of(self._bucket.facts)])
        removed = clean_copies(stale, lambda raw: raw if eraser.copy(raw) == raw else None)
        return removed + Folder(self.path).erase(eraser)
