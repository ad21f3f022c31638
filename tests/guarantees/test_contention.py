"""Nobody loses a race."""

import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from memcli import BusyError, Memory
from memcli._disk import fs
from memcli._disk.lock import locked
from tests.support import (
    PATIENCE,
    TEA,
    document,
    fact,
    forking,
    in_processes,
    load,
    plus,
    posix_only,
    real,
    save,
    sidecar,
    texts,
)

WRITERS, EACH = 8, 50


def add_and_delete(memory, writer):
    for number in range(EACH):
        memory.add(f"new {writer} {number}")
        memory.delete(f"old-{writer}-{number}")


@pytest.mark.parametrize("kind", ["processes", "threads"])
def test_eight_writers_lose_nothing(path, notices, kind):
    memory = Memory(path, on_warning=notices.append, timeout=10 * PATIENCE)
    pairs = [(writer, number) for writer in range(WRITERS) for number in range(EACH)]
    save(path, document(*(fact(f"old-{w}-{n}", f"old {w} {n}") for w, n in pairs)))
    if kind == "processes":
        assert in_processes(lambda writer: add_and_delete(memory, writer), WRITERS) == [0] * WRITERS
    else:
        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(lambda writer: add_and_delete(memory, writer), range(WRITERS)))
    assert sorted(texts(path)) == sorted(f"new {w} {n}" for w, n in pairs)
    assert [entry["revision"] for entry in memory.log()] == list(range(2 * len(pairs), 0, -1))
    assert {notice.code for notice in notices} <= {"waiting", "in_other_fact"}


def before(monkeypatch, step, action, times=1):
    """Run `action` just before a step of the filesystem layer."""
    original, left = getattr(fs, step), [None] * times

    def interposed(*arguments, **options):
        if left:
            left.pop()
            action()
        return original(*arguments, **options)

    monkeypatch.setattr(fs, step, interposed)


def test_a_second_writer_cannot_enter_while_one_commits(memory, path, monkeypatch):
    tries = []
    before(monkeypatch, "swap", lambda: tries.append(real("add", "second", "--timeout", "0").code))
    memory.add("first")
    assert tries == [5]


@pytest.mark.parametrize("exchange", [True, False])
@pytest.mark.parametrize("touched", [True, False])
def test_a_file_replaced_before_the_swap_is_retried(memory, path, monkeypatch, touched, exchange):
    if touched:
        memory.snapshot()
    if not exchange:
        monkeypatch.setattr(fs, "_rename_with_flags", lambda *_: False)
    theirs = plus(load(path), fact("theirs", "from outside"))
    before(monkeypatch, "write_at", lambda: save(path, theirs))
    memory.add("ours")
    assert texts(path)[-2:] == ["from outside", "ours"]
    assert [entry["command"] for entry in memory.log()].count("add") == 1


def _can_exchange(tmp_path):
    for name in "ab":
        (tmp_path / name).touch()
    return fs.swap(str(tmp_path / "a"), str(tmp_path / "b"), target_exists=True)


@pytest.mark.parametrize("how", ["rename", "in place"])
def test_a_write_between_compare_and_rename_is_not_lost(memory, path, tmp_path, monkeypatch, how):
    if not _can_exchange(tmp_path):
        pytest.skip("this filesystem cannot exchange two files")
    save(theirs := tmp_path / "theirs", plus(memory.snapshot(), fact("theirs", "from outside")))
    before(
        monkeypatch,
        "swap",
        lambda: (os.replace if how == "rename" else shutil.copyfile)(theirs, path),
    )
    memory.delete(TEA)
    assert "from outside" in texts(path)
    assert len(texts(path)) == 6
    assert sorted(os.listdir(sidecar(path))) == [".gitignore", "history.jsonl"]


@pytest.mark.parametrize("killed_at", ["sync_folder", "move", "write_at", "remove"])
def test_a_write_that_the_swap_displaced_outlives_a_kill(memory, path, tmp_path, killed_at):
    if not _can_exchange(tmp_path):
        pytest.skip("this filesystem cannot exchange two files")
    theirs, swap = plus(memory.snapshot(), fact("theirs", "from outside")), fs.swap

    def swap_late(*arguments, **options):
        save(path, theirs)
        setattr(fs, killed_at, lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
        fs.swap = swap
        return swap(*arguments, **options)

    def delete(_):
        fs.swap = swap_late
        memory.delete(TEA)

    assert in_processes(delete, 1) == [-signal.SIGKILL]
    memory.add("afterwards")
    assert texts(path)[-2:] == ["from outside", "afterwards"]
    assert len(texts(path)) == 7
    assert sorted(os.listdir(sidecar(path))) == [".gitignore", "history.jsonl"]


def test_a_file_created_just_before_the_swap_is_not_lost(memory, path, tmp_path, monkeypatch):
    if not _can_exchange(tmp_path):
        pytest.skip("this filesystem cannot exchange two files")
    path.unlink()
    before(monkeypatch, "swap", lambda: save(path, document(fact("theirs", "from outside"))))
    memory.add("ours")
    assert texts(path) == ["from outside", "ours"]


def test_no_quiet_moment_is_busy_and_the_change_never_appears(memory, path, monkeypatch):
    theirs = memory.snapshot()
    with monkeypatch.context() as patch:
        before(patch, "write_at", lambda: save(path, theirs), times=10_000)
        with pytest.raises(BusyError, match="kept changing"):
            memory.add("ours", timeout=0.05)
    memory.sync()
    assert "ours" not in texts(path)


def test_a_change_follows_its_reconcile_at_once(memory, path, monkeypatch):
    """A writer that saves during every pause must not starve memcli."""
    theirs = memory.snapshot()
    before(monkeypatch, "create", lambda: save(path, theirs), times=6)
    monkeypatch.setattr(time, "sleep", lambda _: save(path, theirs))
    memory.add("ours", timeout=PATIENCE)
    assert texts(path)[-1] == "ours"


@pytest.mark.skipif(not shutil.which("flock"), reason="needs flock")
def test_flock_cooperates(memory, path):
    memory.add("one")
    inode = os.stat(f"{path}.lock").st_ino
    assert real("add", "two", "--timeout", "0", prefix=["flock", f"{path}.lock"]).code == 5
    with locked(str(path), 0, print):
        assert subprocess.call(["flock", "--nonblock", f"{path}.lock", "true"]) == 1
    assert os.stat(f"{path}.lock").st_ino == inode


@posix_only
def test_a_stopped_holder_gives_exit_5_and_a_waiter_that_gave_up_holds_nothing(memory, path):
    def hold():
        with locked(str(path), 0, print):
            os.kill(os.getpid(), signal.SIGSTOP)

    (holder := forking.Process(target=hold)).start()
    try:
        os.waitpid(holder.pid, os.WUNTRACED)
        assert real("add", "x", "--timeout", "0.2").code == 5
        with pytest.raises(BusyError):
            memory.add("x", timeout=0.05)
    finally:
        holder.kill()
    assert real("add", "afterwards").code == 0


@posix_only
def test_64_writers_while_some_are_killed_holding_the_lock(memory, path):
    writers, readers, steps = 64, 2, ["create", "write_at", "swap", "sync_folder", "remove"]
    finished = forking.Value("i", 0)
    memory.snapshot()

    def work(number):
        warnings = []
        own = Memory(path, on_warning=warnings.append, timeout=10 * PATIENCE)
        if number >= writers:
            counts = [0]
            while finished.value < writers:
                counts.append(len(own.facts()))
                assert load(path)["facts"] and own.status()["facts"] >= counts[-1] >= counts[-2]
        else:
            try:
                for turn in range(5):
                    own.add(f"writer {number} turn {turn}")
            finally:
                with finished.get_lock():
                    finished.value += 1
            if number % 4 == 0:
                setattr(fs, steps[number // 4 % 5], lambda *_, **__: os.kill(os.getpid(), 9))
                own.add(f"victim {number}")
        assert {notice.code for notice in warnings} <= {"waiting"}  # said on a slow machine

    codes = in_processes(work, writers + readers)
    assert codes == [0 if number % 4 else -9 for number in range(writers)] + [0] * readers
    memory.sync()
    acknowledged = {
        f"writer {number} turn {turn}" for number in range(writers) for turn in range(5)
    }
    assert acknowledged <= set(texts(path))
    assert len(texts(path)) - 6 == load(path)["revision"] - 1


@pytest.mark.parametrize("question", ["facts", "log"])
def test_a_reader_overtaken_by_a_commit_reads_again(memory, path, notices, monkeypatch, question):
    memory.snapshot()
    read, others = fs.read, [lambda: real("delete", TEA)]

    def overtaken(name):
        file = read(name)
        while others:
            others.pop()()
        return file

    monkeypatch.setattr(fs, "read", overtaken)
    assert len(getattr(memory, question)()) == {"facts": 5, "log": 2}[question]
    assert notices == []
