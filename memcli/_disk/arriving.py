"""The layout in which a memory from a backup arrives."""

import os
from collections.abc import Callable
from functools import partial

from memcli._disk import locate
from memcli._disk.detect import JSON_MARKER
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.layout import Folder
from memcli._disk.json_file import JsonFile
from memcli._disk.layout import Layout
from memcli._disk.sidecar import Sidecar


class ArrivingUser:
    """A user who is new here keeps their layout. deer-flow migrates JSON files itself."""

    def __init__(self) -> None:
        self.is_new: bool | None = None  # as it was before the first of their memories came

    def layout_for(
        self, path: str, user: str | None, found: Layout, saved: Layout
    ) -> Callable[[], Layout] | None:
        """What to use in place of the layout that is `found` at `path`, if anything."""
        bucket = Bucket.at(path)
        is_missing = not any(locate.has_memory(agent.address) for agent in bucket.agents())
        if self.is_new is None:
            self.is_new = is_missing and not Sidecar(bucket.manifest).names()
        takes_json = os.path.exists(os.path.join(bucket.home, JSON_MARKER))
        if bucket.manifest_name != locate.FILE_NAME or takes_json:
            return None
        if saved.is_shared and not found.is_shared and (is_missing or self.is_new):
            return partial(Folder, path, user)
        if found.is_shared and not saved.is_shared and self.is_new:
            return partial(JsonFile, path)
        return None
