"""A kill, a failed call or a power cut at every step of a backup, and of a move to another home."""

import errno
import os
import random
import shutil
import signal
from contextlib import suppress

import pytest

from memcli import Home, MemcliError, Memory
from tests.faults.disk import Platter, intercepted
from tests.faults.test_faults import spoiling
from tests.home.deployment import create_agent
from tests.support import create, document, fact, files_with, forking, texts


def quiet(home):
    return Home(home, on_warning=lambda _: None)


def seen(home):
    def of(memory):
        return texts(memory), sum(hold["texts"] for hold in memory.status()["holds"])

    return [found for _, found in quiet(home).each(of)]


@pytest.fixture
def old(layout, tmp_path):
    """Ann and her coder, with a forget and a delete."""
    (user := tmp_path / "old/users/ann").mkdir(parents=True)
    value = document(fact("a", "Prefers tea"), fact("b", "Lives in Exampleton"))
    path = create(user if layout == "json" else tmp_path / "old", layout, value)
    coder = Memory(user / "agents/coder/memory.json", on_warning=lambda _: None)
    Memory(path).forget("b")
    coder.add("Writes Go")
    coder.delete(coder.add("Writes Rust").id)
    return tmp_path / "old"


def killed():
    os.kill(os.getpid(), signal.SIGKILL)


def failed():
    raise OSError(errno.EIO, os.strerror(errno.EIO))


def each_interruption(work, folder, reset):
    """Leaves `folder` as each fault would, and yields whether the work had reported success."""
    reset()
    steps, platter, chance, images = [], Platter(folder), random.Random(0), {}

    def on_step(name, arguments):
        steps.append(name)
        for luck in (None, chance, chance):
            images[False, tuple(platter.after_cut(luck).items())] = None
        if name == "fsync":
            platter.sync(arguments[0])

    with intercepted(on_step):
        work()
    images[True, tuple(platter.after_cut(None).items())] = None
    platter.close()
    assert {"write", "fsync", "replace"} <= set(steps)

    def spoiled(target, spoil):
        with suppress(MemcliError), spoiling(target.__eq__, spoil):
            work()

    for target in range(len(steps)):
        reset()
        spoiled(target, failed)
        yield False
        reset()
        (victim := forking.Process(target=spoiled, args=[target, killed])).start()
        victim.join()
        yield False
    for is_done, image in images:
        shutil.rmtree(folder)
        for name, raw in image:
            (folder / name).mkdir() if raw is None else (folder / name).write_bytes(raw)
            os.utime(folder / name, (0, 0))
        yield is_done


def test_an_archive_is_the_earlier_one_or_the_new_one(old, tmp_path):
    (shelf := tmp_path / "shelf").mkdir()
    quiet(old).backup(archive := shelf / "memory.tar")
    earlier = archive.read_bytes()
    Memory.locate("ann", home=old).add("Rows")

    def reset():
        archive.write_bytes(earlier)

    for is_done in each_interruption(lambda: quiet(old).backup(archive), shelf, reset):
        if is_done or archive.read_bytes() != earlier:
            assert not any(it.changed for it in quiet(old).restore(archive, dry_run=True).values())
        for leftover in shelf.glob("*.tmp"):
            leftover.unlink()


@pytest.mark.long
@pytest.mark.both_layouts
@pytest.mark.parametrize("has_a_memory", [False, True])
def test_a_rerun_finishes_a_move(old, tmp_path, has_a_memory, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # a kill leaves its folder behind
    quiet(old).backup(archive := tmp_path / "memory.tar")
    new = tmp_path / "new"

    def reset():
        shutil.rmtree(new, ignore_errors=True)
        new.mkdir()
        if has_a_memory:
            Memory.locate("ann", home=new, on_warning=lambda _: None).add("Lives in Exampleton")
            create_agent(new, "ann", "coder")

    for is_done in each_interruption(lambda: quiet(new).restore(archive), new, reset):
        if not is_done:
            quiet(new).restore(archive)
        quiet(new).sync()
        assert (seen(new), files_with(new, "Exampleton")) == (seen(old), [])
        assert "outside writer" not in {entry["actor"] for entry in quiet(new).log()}
        assert [p for _, own in quiet(new).doctor() for p in own if p["severity"] == "error"] == []
