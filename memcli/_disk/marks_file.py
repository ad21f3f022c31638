"""The file that has one memory's marks.

On both layouts it lies in the user's sidecar, so it outlasts the agent's folder.
"""

import os
from collections.abc import Iterable

from memcli._core.errors import Warn
from memcli._core.marks import SALT_BYTES, MessageMarks
from memcli._disk import fs, ownership
from memcli._disk.folder.bucket import Bucket
from memcli._disk.layout import Layout
from memcli._disk.sidecar import Sidecar


def read_marks(layout: Layout) -> MessageMarks:
    file = fs.read(_sidecar_of(layout).marks)
    has_salt = file and len(file.raw) >= SALT_BYTES
    return MessageMarks(file.raw if file and has_salt else os.urandom(SALT_BYTES))


def add_marks(layout: Layout, names: Iterable[str], timeout: float, warn: Warn) -> None:
    """Add to the file under the lock, since each worker of a gateway adds its own."""
    ownership.refuse(layout.obstacles())
    layout.make_folders(warn)
    with layout.locked(timeout, warn) as access:
        _write(_sidecar_of(layout), read_marks(layout).with_more(names), access)


def copy_marks(source: Layout, target: Layout, access: fs.Access) -> None:
    """Under the lock of the `target`."""
    if file := fs.read(_sidecar_of(source).marks):
        _write(_sidecar_of(target), file.raw, access)


def _sidecar_of(layout: Layout) -> Sidecar:
    bucket = Bucket.at(layout.path)
    return Sidecar(bucket.manifest, bucket.agent)


def _write(sidecar: Sidecar, raw: bytes, access: fs.Access) -> None:
    sidecar.create(access)
    fs.rewrite(sidecar.marks, raw, access.for_companion())
