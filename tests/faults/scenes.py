"""The writes that faults are aimed at, and what has to be true after each fault."""

import json
import os
import shutil
from collections.abc import Callable
from typing import NamedTuple

from memcli import Memory
from tests.support import (
    CELLO,
    FIXTURES,
    TEA,
    TOWN,
    fact,
    files_with,
    load,
    plus,
    save,
    sidecar,
    texts,
)

KEPT_REVISIONS = 3  # so that one more write compacts history
CHANGE = [{"op": "add", "content": "Keeps bees"}, {"op": "delete", "id": TOWN}]


def opened(path):
    return Memory(path, on_warning=lambda _: None, timeout=5)


class Scene(NamedTuple):
    prepare: Callable
    write: Callable


def _with_history(memory, path):
    memory.delete(CELLO)


def _nearly_full(memory, path):
    memory.delete(CELLO)
    memory.update(TEA, confidence=0.5)


def _out_of_step(memory, path):
    stale = memory.snapshot()
    memory.delete(CELLO)
    save(path, plus(stale, fact("dog", "Has a dog")))


def _damaged(memory, path):
    memory.delete(CELLO)
    path.write_bytes(path.read_bytes()[:1300])
    os.utime(path, (0, 0))


def _with_kept_copy(memory, path):
    _damaged(memory, path)
    memory.repair()


SCENES = {
    "first commit": Scene(lambda *_: None, lambda memory: memory.apply(CHANGE)),
    "commit": Scene(_with_history, lambda memory: memory.apply(CHANGE)),
    "compaction": Scene(_nearly_full, lambda memory: memory.apply(CHANGE)),
    "reconcile": Scene(_out_of_step, lambda memory: memory.apply(CHANGE)),
    "erasure": Scene(_with_kept_copy, lambda memory: memory.forget(TOWN)),
    "repair": Scene(_damaged, lambda memory: memory.repair()),
}


class Stage:
    """A scene that is set up once, and copied for each fault."""

    def __init__(self, name, tmp_path):
        self.name, self.write = name, SCENES[name].write
        self.template, self.folder = tmp_path / "template", tmp_path / "stage"
        self.path = self.folder / "memory.json"
        self.template.mkdir()
        path = shutil.copyfile(FIXTURES / "memory.json", self.template / "memory.json")
        self.stale = load(path)
        SCENES[name].prepare(opened(path), path)
        self.original = path.read_bytes()
        self.reset()
        if name == "repair":
            self.write(opened(self.path))
        self.before = set(texts(opened(self.path)))
        self.write(opened(self.path))
        self.after = set(texts(self.path))

    def reset(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(self.template, self.folder)

    def check(self, outcome, then_stale_write):
        """`outcome` is "acknowledged", "failed" or "unknown"."""
        memory, raw = opened(self.path), self.path.read_bytes()
        if self.name == "repair":
            assert outcome != {True: "acknowledged", False: "failed"}[raw == self.original]
            if raw == self.original and not then_stale_write:
                memory.repair()
        else:
            json.loads(raw)
        allowed = {"acknowledged": [self.after], "failed": [self.before]}
        allowed = allowed.get(outcome, [self.before, self.after])
        extra = {"afterwards"}
        if then_stale_write:
            save(self.path, plus(self.stale, fact("cat", "Has a cat")))
            extra.add("Has a cat")
            if raw == self.original:  # one outside writer has overwritten another
                allowed = [state - {"Has a dog"} for state in allowed] + allowed
        view = set(texts(memory))
        assert view - extra in allowed
        memory.add("afterwards")
        assert set(texts(self.path)) == view | extra
        assert [p for p in memory.doctor() if p["severity"] == "error"] == []
        assert [name for name in os.listdir(sidecar(self.path)) if name.endswith(".tmp")] == []
        if self.name == "erasure" and "Lives in Exampleton" not in view:
            assert files_with(self.folder, "Lives in Exampleton") == []
