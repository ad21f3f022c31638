"""The private folder in which a restore unpacks memories. None may stay there afterwards."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from memcli._disk import fs
from memcli._disk.lock import is_held, locked

_PREFIX, _IN_USE = "memcli-restore-", "in-use"


@contextmanager
def workspace() -> Iterator[str]:
    """The process that starts the workers holds it, since those are killed at an interruption."""
    _remove_abandoned()
    try:
        folder = tempfile.mkdtemp(prefix=_PREFIX)
    except OSError as trouble:
        raise fs.explain(trouble) from trouble
    try:
        with locked(os.path.join(folder, _IN_USE), 1, lambda notice: None):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned() -> None:
    """Remove what a killed restore has left. One that runs takes its lock before it unpacks."""
    for folder in glob.glob(os.path.join(glob.escape(tempfile.gettempdir()), f"{_PREFIX}*")):
        with suppress(OSError):
            lock = f"{_IN_USE}.lock"
            has_memories = any(name != lock for name in os.listdir(folder))
            if has_memories and not is_held(os.path.join(folder, lock)):
                shutil.rmtree(folder)  # it refuses a link
