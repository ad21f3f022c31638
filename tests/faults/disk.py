"""Standing between memcli's filesystem layer and the system, to count steps and spoil one."""

import os
import stat
from contextlib import contextmanager
from pathlib import Path

import pytest

from memcli._disk import fs

STEPS = ("write", "fsync", "ftruncate", "replace", "unlink", "mkdir", "rmdir")


class _System:
    def __getattr__(self, name):
        return getattr(os, name)


@contextmanager
def intercepted(on_step):
    """Call `on_step(name, arguments)` before each call that changes the disk."""

    def wrapped(name, call):
        def step(*arguments):
            on_step(name, arguments)
            return call(*arguments)

        return step

    system = _System()
    for name in STEPS:
        setattr(system, name, wrapped(name, getattr(os, name)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fs, "os", system)
        patch.setattr(fs, "_rename_with_flags", wrapped("exchange", fs._rename_with_flags))
        yield


class Platter:
    """What a disk has for certain: a file's bytes and a folder's names as of their last sync."""

    def __init__(self, root):
        self.root, self.handles, self.synced = Path(root), {}, {}
        self.synced = self.now()

    def now(self):
        """For each inode ever seen, its bytes or its names. An open handle stops its reuse."""
        for path in (self.root, *self.root.rglob("*")):
            if (inode := path.stat().st_ino) not in self.handles:
                self.handles[inode] = os.open(path, os.O_RDONLY)
        return {inode: self._state(fd) for inode, fd in self.handles.items()}

    def sync(self, fd):
        inode, now = os.fstat(fd).st_ino, self.now()
        self.synced[inode] = now[inode]
        # What was renamed into a synced folder has left its old one for certain.
        arrived = set(now[inode].values()) if isinstance(now[inode], dict) else ()
        for other, names in self.synced.items():
            if other != inode and isinstance(names, dict):
                self.synced[other] = {k: v for k, v in names.items() if v not in arrived}

    def after_cut(self, chance):
        """Paths and their bytes, or None for a folder. Without `chance`, all unsynced is lost."""
        now = self.now()
        # One toss for each file, since a rename from one folder to another is atomic too.
        is_lost = {inode: not chance or chance.random() < 0.5 for inode in now}

        def walk(inode, path):
            new = now[inode]
            old = self.synced.get(inode, type(new)())
            if isinstance(new, bytes):
                yield path, _torn(old, new, chance) if chance else old
                return
            yield path, None
            for name in sorted({*old, *new}):
                if child := (old if is_lost[new.get(name) or old[name]] else new).get(name):
                    yield from walk(child, path / name)

        return dict(walk(self.root.stat().st_ino, Path()))

    def close(self):
        for fd in self.handles.values():
            os.close(fd)

    @staticmethod
    def _state(fd):
        if stat.S_ISDIR((status := os.fstat(fd)).st_mode):
            return {name: os.stat(name, dir_fd=fd).st_ino for name in os.listdir(fd)}
        return os.pread(fd, status.st_size, 0)


def _torn(old, new, chance):
    shared = len(old) if new.startswith(old) else 0
    cut = chance.randint(shared, len(new))
    holed = new[:shared] + bytes(cut - shared) + new[cut:]
    return (
        old
        if old == new
        else chance.choice([old, new, new[:cut], new[:cut].ljust(len(new), b"\0"), holed])
    )
