"""Giving up on the lock leaves nothing that piles up, and nothing that keeps it."""

import errno
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from memcli import BusyError
from memcli._disk import lock
from memcli._disk.lock import locked
from tests.support import PATIENCE, texts

fcntl = pytest.importorskip("fcntl")


@pytest.fixture
def holder(path):
    """Another program's hold on the lock. Calling the result frees it."""
    with open(f"{path}.lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield lambda: fcntl.flock(file, fcntl.LOCK_UN)


def time_out(path):
    with pytest.raises(BusyError), locked(str(path), 0.001, print):
        pass


def is_free(path):
    with open(f"{path}.lock") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def descriptors():
    return len(os.listdir("/dev/fd"))


def idle_child(stack):
    """Fork a child that lives until `stack` is closed."""
    (started, tell), (stop, end) = os.pipe(), os.pipe()
    if (pid := os.fork()) == 0:
        os.close(end)
        os.write(tell, b".")
        os.read(stop, 1)
        os._exit(0)
    os.read(started, 1)
    stack.callback(os.waitpid, pid, 0)
    for fd in (started, tell, stop, end):
        stack.callback(os.close, fd)


def test_200_timeouts_cost_one_thread_and_one_descriptor(path, holder):
    threads, before = set(threading.enumerate()), descriptors()
    for _ in range(200):
        time_out(path)
    (waiter,) = set(threading.enumerate()) - threads
    assert descriptors() <= before + 1
    holder()
    waiter.join(PATIENCE)
    assert is_free(path) and descriptors() <= before


def test_a_write_after_a_timeout_gets_the_lock_and_has_it_alone(path, holder, monkeypatch):
    monkeypatch.setattr(lock, "ANNOUNCE_AFTER", 0.001)
    time_out(path)
    with locked(str(path), PATIENCE, lambda waiting: holder()):
        assert not is_free(path)
        time_out(path)


def test_threads_that_keep_giving_up_never_hold_it_together(path):
    inside = threading.Lock()

    def work(_):
        entered = 0
        while entered < 25:
            try:
                with locked(str(path), 0.0002, print):
                    assert inside.acquire(blocking=False)
                    entered += 1
                    assert not is_free(path)
                    inside.release()
            except BusyError:
                pass

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))


def test_a_child_forked_after_a_timeout_does_not_keep_the_lock(path, holder):
    threads = set(threading.enumerate())
    time_out(path)
    (waiter,) = set(threading.enumerate()) - threads
    with ExitStack() as stack:
        idle_child(stack)
        holder()
        waiter.join(PATIENCE)
        assert is_free(path)


def test_a_child_does_not_keep_the_lock_of_a_parent_that_is_killed(path):
    stop, end = os.pipe()
    if (parent := os.fork()) == 0:
        try:
            os.close(end)
            started, tell = os.pipe()
            with locked(str(path), 0, print):
                if os.fork() == 0:
                    os.write(tell, b".")
                    os.read(stop, 1)
                else:
                    os.read(started, 1)
                    os.kill(os.getpid(), signal.SIGKILL)
        finally:
            os._exit(0)
    try:
        assert os.waitpid(parent, 0)[1] == signal.SIGKILL
        assert is_free(path)
    finally:
        os.close(stop)
        os.close(end)


def test_a_child_that_leaves_the_block_does_not_free_its_parents_lock(path):
    child = None
    try:
        with locked(str(path), 0, print):
            if child := os.fork():
                os.waitpid(child, 0)
                assert not is_free(path)
    finally:
        if child == 0:
            os._exit(0)


def test_a_failure_to_unlock_does_not_fail_the_write(memory, path, monkeypatch):
    def fail(fd):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr("filelock.unlock_descriptor", fail)
    memory.add("made")
    assert texts(path)[-1] == "made" and is_free(path)


def test_another_lock_file_can_be_named(path):
    with locked(str(path), 0, print, lock_path=str(path.parent / ".memory.lock")):
        assert not is_free(path.parent / ".memory")
    assert sorted(os.listdir(path.parent)) == [".memory.lock", "memory.json"]
