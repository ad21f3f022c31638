"""What Windows, macOS and odd mounts do differently, acted out on any system."""

import ctypes
import errno
import os
import sys
from types import SimpleNamespace

import pytest

from memcli import Memory, StorageError
from memcli._disk import fs, systems
from tests.faults.disk import intercepted
from tests.support import TEA, fact, files_with, load, plus, save, texts

DENIED = PermissionError(errno.EACCES, "Access is denied")


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(systems, "REFUSAL_SECONDS", 60)
    monkeypatch.setattr(fs, "_rename_with_flags", lambda *_: False)


@pytest.mark.parametrize("step", ["replace", "unlink", "open", "stat"])
def test_what_windows_refuses_for_a_moment_is_tried_again(memory, path, notices, windows, step):
    calls = []

    def refuse_every_other(*arguments):
        is_file = not os.path.isdir(arguments[0])  # Windows never syncs a folder
        calls.extend([step] * is_file)
        if is_file and len(calls) % 2:
            raise DENIED
        return getattr(os, step)(*arguments)

    with intercepted(lambda *_: None):
        setattr(fs.os, step, refuse_every_other)
        memory.add("Keeps bees")
        memory.forget(match="bees")
        assert len(memory.facts()) == 6
    assert calls and notices == files_with(path.parent, "bees") == []


def test_an_outside_write_during_a_refusal_is_not_overwritten(memory, path, windows):
    theirs = [plus(memory.snapshot(), fact("theirs", "from outside"))]

    def refuse_while_they_save(step, arguments):
        if step == "replace" and theirs:
            save(path, theirs.pop())
            raise DENIED

    with intercepted(refuse_while_they_save):
        memory.add("ours")
    assert texts(path)[-2:] == ["from outside", "ours"]


def test_a_refusal_that_lasts_is_an_error_and_changes_nothing(memory, path, windows, monkeypatch):
    monkeypatch.setattr(systems, "REFUSAL_SECONDS", 0.01)
    before = memory.snapshot()

    def refuse(step, arguments):
        if step == "replace":
            raise DENIED

    with intercepted(refuse), pytest.raises(StorageError, match="permission is denied"):
        memory.add("ours")
    assert load(path)["facts"] == memory.snapshot()["facts"] == before["facts"]


def test_a_drive_that_does_not_exist_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(os.path, "isdir", lambda _: False)  # not even the root is there
    with pytest.raises(StorageError, match="there is no such drive"):
        Memory(tmp_path / "new/memory.json").add("x")


def test_a_mount_whose_exchange_is_a_plain_rename(memory, path, notices, monkeypatch):
    monkeypatch.setattr(fs, "_rename_with_flags", lambda old, new, _: not os.replace(old, new))
    memory.add("Keeps bees")
    memory.delete(TEA)
    memory.forget(match="bees")
    assert notices == files_with(path.parent, "bees") == []


@pytest.mark.parametrize(
    ("target_exists", "refusal", "flags", "is_exchanged"),
    [(True, 0, 0x2, True), (False, 0, 0x4, False), (True, errno.ENOTSUP, 0x2, False)],
)
def test_macos_swaps_with_renamex_np(
    tmp_path, monkeypatch, target_exists, refusal, flags, is_exchanged
):
    """The flags are RENAME_SWAP and RENAME_EXCL of Apple's <sys/stdio.h>."""
    staged, target, calls = tmp_path / "staged", tmp_path / "target", []
    staged.write_text("new")

    def renamex_np(*arguments):
        calls.append(arguments)
        ctypes.set_errno(refusal)
        return -1 if refusal else 0

    with monkeypatch.context() as patch:
        patch.setattr(ctypes, "CDLL", lambda *_, **__: SimpleNamespace(renamex_np=renamex_np))
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(systems, "flagged_rename", systems.flagged_rename.__wrapped__)
        assert fs.swap(str(staged), str(target), target_exists) == is_exchanged
    assert calls == [(bytes(staged), bytes(target), flags)]
    assert target.exists() == bool(refusal)  # only then does a plain rename follow
