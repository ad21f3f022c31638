"""What an adapter keeps between calls never hides a write, and never outlasts a `forget`."""

import os
import random

import pytest

from memcli import Memory
from memcli._core import codec
from memcli._core.changes.change import Change
from memcli._disk.history import HistoryFile, KnownTombstones
from memcli._disk.remembered import RememberedFile
from memcli._disk.states.base import Sources
from memcli._store.store import Store
from tests.support import fact, load, plus, texts_held_by


@pytest.fixture
def store(path):
    file = RememberedFile(str(path))
    store = Store(str(path), layout=lambda: file, on_warning=lambda notice: None)
    store.sources = Sources(known_tombstones=KnownTombstones())
    return store


def adding(new):
    return lambda state: Change("add", plus(state.document, new))


def shown(store):
    return store.read(lambda state: state.document)


def test_an_edit_that_keeps_the_size_and_the_times_is_seen(store, path):
    store.run(adding(fact("mine", "Keeps bees")))
    assert "Keeps bees" in str(shown(store))
    before = path.stat()
    with open(path, "r+b") as file:
        file.seek(path.read_bytes().index(b"Keeps bees"))
        file.write(b"Keeps hens")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "Keeps hens" in str(shown(store))


def test_its_own_write_is_not_parsed_again_and_is_what_the_file_says(store, path, monkeypatch):
    store.run(adding(new := fact("mine", "Keeps bees", metadata={"hives": (1, 2)})))
    new["metadata"]["later"] = True
    monkeypatch.setattr(codec, "inspect", None)
    assert shown(store) == load(path)


def test_a_write_that_fails_is_not_shown(store, monkeypatch):
    store.run(adding(fact("first", "Keeps bees")))
    monkeypatch.setattr("memcli._disk.fs.swap", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        store.run(adding(fact("second", "Keeps hens")))
    assert "Keeps hens" not in str(shown(store))


def test_a_forgotten_text_is_let_go_at_the_next_call(store, path):
    store.run(adding(fact("mine", "Keeps bees")))
    store.read(lambda state: state.tombstones)
    assert texts_held_by(store, "Keeps bees")
    Memory(path).forget("mine")
    shown(store)
    assert not texts_held_by(store, "Keeps bees")


@pytest.mark.parametrize("seed", range(3))
def test_the_known_tombstones_are_those_of_the_whole_history(store, path, seed):
    chance, other = random.Random(seed), Memory(path, on_warning=lambda notice: None)
    shortcuts = 0

    def step():
        added = other.add(f"Text {chance.randrange(6)}")
        kind = chance.choice(["add", "delete", "undo", "release", "forget", "prune", "torn"])
        if kind in ("delete", "undo", "release", "prune"):
            revision = other.delete(added.id).revision
        if kind == "undo":
            other.undo()
        elif kind == "release":
            other.release(revision)
        elif kind == "prune":
            other.prune("0s")
        elif kind == "forget":
            other.forget(added.id)
        elif kind == "torn":
            with open(store.layout().sidecar.history, "ab") as file:
                file.write(b'{"crc":"000')

    for _ in range(25):
        for _ in range(chance.randint(1, 2)):
            step()
        disk = store.read_disk()
        found = disk.state().tombstones.own
        shortcuts += "ledger" not in vars(disk.history)
        assert found == HistoryFile.open(disk.history.path, True).ledger.standing_tombstones()
    assert shortcuts
