import subprocess
import sys
import threading

import pytest

from memcli import InvalidError, UnreadableError
from tests.support import PATIENCE, TEA, files_with, real, reasons, texts

pytestmark = pytest.mark.both_layouts

CANARY = {"scope": "/crew", "metadata": {"marker": "canary"}}


class Held:
    """A `prepare` step that waits to be released."""

    def __init__(self, result=None):
        self.entered, self.released, self.result = threading.Event(), threading.Event(), result

    def __call__(self, given):
        self.entered.set()
        assert self.released.wait(PATIENCE)
        return self.result or given


def held_save(memory, given, result=None, **fields):
    pending = memory.remember_many(given, prepare=(step := Held(result)), **fields)
    assert step.entered.wait(PATIENCE)
    return pending, step.released.set


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize("who", ["this object", "another process"])
def test_a_forget_stops_a_pending_save_but_not_a_later_one(memory, path, who, exists):
    if not exists:
        path.unlink()
    pending, release = held_save(memory, ["Falcon ships on Friday"], **CANARY)
    unrelated = memory.remember_many(["Owl ships too"], scope="/crewmate")
    if who == "this object":
        memory.forget(**CANARY)
    else:
        assert real("forget", "--scope", "/crew", "--meta", "marker=canary", "--yes").code == 0
    release()
    assert memory.recall("Falcon") == files_with(path.parent, "Falcon") == []
    assert reasons(pending.result()) == ["forgotten"]
    assert unrelated.result().changed is True
    memory.remember_many(["Falcon ships on Friday"], **CANARY)
    assert len(memory.recall("Falcon")) == 1


def test_a_forget_of_a_word_stops_later_saves_until_a_release(memory, path):
    revision = memory.forget(word="Falcon").revision
    assert reasons(memory.remember_many(["Falcon ships on Friday"]).result()) == ["forgotten"]
    assert files_with(path.parent, "Falcon") == []
    memory.release(revision)
    assert memory.remember_many(["Falcon ships on Friday"]).result().added


@pytest.mark.parametrize("who", ["this object", "another process"])
@pytest.mark.parametrize("change", ["update", "clear"])
def test_so_do_update_and_clear(memory, who, change):
    pending, release = held_save(memory, ["Prefers tea to coffee"])
    if who == "another process":
        real(*(["clear", "--yes"] if change == "clear" else ["update", TEA, "--content", "Cocoa"]))
    elif change == "clear":
        memory.clear()
    else:
        memory.update(TEA, content="Cocoa")
    release()
    assert memory.recall("coffee") == []
    assert reasons(pending.result()) == ["deleted"]
    memory.remember_many(["Prefers tea to coffee"])
    assert len(memory.recall("coffee")) == 1


@pytest.mark.parametrize(
    ("given", "prepared", "stored"),
    [
        (["Falcon flies", "Owl naps"], ["It flies", "It naps"], ["It naps"]),
        (["It flies"], ["Falcon flies", "Owl naps"], ["Owl naps"]),
        (["Falcon flies", "Owl naps"], ["Birds do things"], []),
    ],
)
def test_a_forget_is_tested_before_and_after_prepare(memory, given, prepared, stored):
    pending, release = held_save(memory, given, prepared)
    memory.forget(match="falcon")
    release()
    assert [found.content for found in pending.result().added] == stored


def test_drain_raises_what_failed_once(memory):
    memory.remember_many(["one"], prepare=lambda _: 1 / 0)
    memory.remember_many(["two"], prepare=lambda given: [*given, *memory.recall("nothing")])
    with pytest.raises(ZeroDivisionError):
        memory.drain_writes()
    memory.drain_writes()
    assert "two" in texts(memory)
    with pytest.raises(InvalidError):
        memory.remember_many("not a list")


def test_a_normal_exit_drains_and_tells_of_failures(path):
    program = (
        "import memcli, sys, threading\n"
        "memory = memcli.Memory(sys.argv[1])\n"
        "exiting = threading.Event()\n"
        "memory.remember_many(['late'], prepare=lambda texts: exiting.wait() and texts)\n"
        "threading._register_atexit(exiting.set)\n"
        "memory.remember_many(['broken'], prepare=lambda t: 1 / 0)\n"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, path], capture_output=True, timeout=PATIENCE
    )
    assert "late" in texts(path)
    assert b"ZeroDivisionError" in done.stderr


def test_trouble_with_the_file_comes_through_the_future(memory, path):
    path.write_text("{oops")
    assert isinstance(memory.remember_many(["one"]).exception(), UnreadableError)
    with pytest.raises(UnreadableError):
        memory.drain_writes()
