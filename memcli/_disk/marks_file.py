"""The file in the sidecar that has one memory's marks."""

import os
from collections.abc import Iterable

from memcli._core.errors import Warn
from memcli._core.marks import SALT_BYTES, MessageMarks
from memcli._disk import fs, ownership
from memcli._disk.layout import Layout


def read_marks(layout: Layout) -> MessageMarks:
    file = fs.read(layout.sidecar.marks)
    has_salt = file and len(file.raw) >= SALT_BYTES
    return MessageMarks(file.raw if file and has_salt else os.urandom(SALT_BYTES))


def add_marks(layout: Layout, names: Iterable[str], timeout: float, warn: Warn) -> None:
    """Add to the file under the lock, since each worker of a gateway adds its own."""
    ownership.refuse(layout.obstacles())
    layout.make_folders(warn)
    with layout.locked(timeout, warn) as access:
        raw = read_marks(layout).with_more(names)
        layout.sidecar.create(access)
        fs.rewrite(layout.sidecar.marks, raw, access.for_companion())
