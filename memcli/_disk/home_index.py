"""deer-flow 2.1's one search index, during a `forget` on many memories."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from memcli._core.errors import Notice, UnreadableError, Warn
from memcli._core.history.tombstones import DEFAULT_AGENT
from memcli._disk import databases, locate
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.index import Index, purge
from memcli._disk.locate import Located


@contextmanager
def erased_at_the_end(home: str, only: Located, warn: Warn) -> Iterator[None]:
    """Wiping the index rewrites all of it, so it is done once, and not for each memory."""
    path = locate.index_in(home)
    try:
        with _warning_of_trouble(path, warn), suppress(UnreadableError):  # the purge removes it
            _drop_rows_without_memory(home, only)
        yield
    finally:
        with _warning_of_trouble(path, warn):
            purge(path)


@contextmanager
def _warning_of_trouble(index: str, warn: Warn) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"deleted words may linger in it ({error}). Run this `forget` again."
        warn(Notice("erasing_unfinished", f"{index}: {message}"))


def _drop_rows_without_memory(home: str, only: Located) -> None:
    """The host leaves those of a deleted agent."""
    rows = databases.index_rows(locate.index_in(home), only)
    for user, agent in {(row.user, row.agent) for row in rows}:
        root = os.path.join(home, "users", locate.user_folder(user)) if user else home
        bucket = Bucket(os.path.join(root, locate.FILE_NAME), agent or DEFAULT_AGENT)
        if not locate.has_memory(bucket.address):
            Index(bucket, user).match([])
