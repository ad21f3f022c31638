"""Which layout a memory has. It is asked on every call, since the host may migrate at any time."""

import os

from memcli._disk.json_file import JsonFile
from memcli._disk.layout import Layout


def layout_at(path: str, user: str | None = None) -> Layout:
    """`user` is the raw id of the memory's user, if the caller named one."""
    return JsonFile(os.path.realpath(path))
