"""A kill, a failed call or a power cut at every step that changes the disk."""

import errno
import itertools
import os
import random
import shutil
import signal

import pytest

from memcli import Home, MemcliError, Memory, UnsyncedError
from memcli._disk import fs, history
from tests.faults.disk import Platter, intercepted
from tests.faults.scenes import ALL_FILES, JOINING, KEPT_REVISIONS, SCENES, Stage
from tests.host_folder import HostFolder
from tests.support import create, document, fact, files_with, forking, real, texts

# A JSON file is swapped in by an exchange, or where the system has none by a plain rename.
ON_JSON = [
    *((name, "json", "exchange") for name in SCENES if name not in (ALL_FILES, JOINING)),
    *((name, "json", "rename") for name in ("commit", "reconcile")),
]
ON_THE_FOLDER = [
    ("erasure", "agent", "journal"),
    *((name, "folder", "journal") for name in ("commit", "repair", ALL_FILES, JOINING)),
    *((name, "folder", "journal") for name in ("restore", "prune")),
]
IN_EVERY_RUN = ("commit", "first commit", "reconcile", "erasure")
GOUT = fact("gout", "Has gout")
STAGES = [
    *(pytest.param(it, marks=[] if it[0] in IN_EVERY_RUN else pytest.mark.long) for it in ON_JSON),
    *(pytest.param(it, marks=pytest.mark.long) for it in ON_THE_FOLDER),
]


@pytest.fixture(params=STAGES, ids=", ".join)
def stage(request, tmp_path, monkeypatch):
    name, layout, swap = request.param
    monkeypatch.setattr(history, "KEPT_REVISIONS", KEPT_REVISIONS if name == "compaction" else 1000)
    if swap == "rename":
        monkeypatch.setattr(fs, "_rename_with_flags", lambda *_: False)
    return Stage(name, layout, tmp_path)


def each_fault(stage, but=None):
    stage.reset()
    steps = []
    with intercepted(lambda name, _: steps.append(name)):
        stage.run()
    assert {"write", "fsync", "replace" if stage.host else "exchange", "unlink"} <= set(steps)
    targets = [number for number, name in enumerate(steps) if name != but]
    for target, then_host_writes in itertools.product(targets, (False, True)):
        stage.reset()
        print(f"step {target} of {steps}, then the host writes: {then_host_writes}")
        yield target, then_host_writes


def spoiling(is_target, spoil):
    numbers = itertools.count()

    def on_step(name, arguments):
        if is_target(next(numbers)):
            if name == "write":
                os.write(arguments[0], arguments[1][: len(arguments[1]) // 2])
            spoil()

    return intercepted(on_step)


def test_a_kill(stage):
    def write_until_killed(target):
        with spoiling(target.__eq__, lambda: os.kill(os.getpid(), signal.SIGKILL)):
            stage.run()

    # A kill at a sync leaves the same files as one at the next step.
    for target, then_host_writes in each_fault(stage, but="fsync"):
        (victim := forking.Process(target=write_until_killed, args=[target])).start()
        victim.join()
        assert victim.exitcode == -signal.SIGKILL
        stage.check("unknown", then_host_writes)


@pytest.mark.parametrize(
    ("code", "lasting"),
    [(errno.EIO, False), (errno.ENOSPC, True)],
    ids=["one I/O error", "a full disk from then on"],
)
def test_a_failed_call(stage, code, lasting):
    fail_each_step(stage, OSError(code, os.strerror(code)), lasting, exit_code=7)


@pytest.mark.parametrize(
    "stage",
    [("erasure", "json", "exchange"), ("commit", "folder", "journal")],
    ids=", ".join,
    indirect=True,
)
def test_running_out_of_memory(stage):
    fail_each_step(stage, MemoryError(), lasting=False, exit_code=6)


def fail_each_step(stage, failure, lasting, exit_code):
    def fail():
        raise failure.with_traceback(None)

    for target, then_host_writes in each_fault(stage):
        outcome = "acknowledged"
        try:
            with spoiling(target.__le__ if lasting else target.__eq__, fail):
                stage.run()
        except UnsyncedError:
            pass
        except MemcliError as error:
            assert error.exit_code == exit_code
            outcome = "failed"
        stage.check(outcome, then_host_writes)


def test_a_power_cut(stage):
    stage.reset()
    platter, chance, images = Platter(stage.folder), random.Random(0), {}

    def cut(outcome):
        for luck in (None, *[chance] * 6):
            # SQLite keeps its log safe by calls that the platter does not see.
            image = platter.after_cut(luck).items()
            image = (file for file in image if not file[0].name.endswith(("-wal", "-shm")))
            images[outcome, tuple(image)] = None

    def on_step(name, arguments):
        for database in stage.folder.rglob("*.sqlite3"):  # SQLite syncs its file itself
            with open(database, "rb") as file:
                platter.sync(file.fileno())
        cut("unknown")
        if name == "fsync":
            platter.sync(arguments[0])

    with intercepted(on_step):
        stage.run()
    cut("acknowledged")
    platter.close()
    for (outcome, image), then_host_writes in itertools.product(images, (False, True)):
        shutil.rmtree(stage.folder)
        for name, raw in image:
            if raw is None:
                (stage.folder / name).mkdir()
            else:
                (stage.folder / name).write_bytes(raw)
        for name, _ in image:  # folders too: a machine takes a while to come back
            os.utime(stage.folder / name, (0, 0))
        stage.check(outcome, then_host_writes)


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.parametrize("fault", ["error=EIO", "signal=KILL"])
def test_the_real_command_with_each_real_sync_spoiled(memory, path, fault):
    """The same without memcli's own layer in between."""
    if real("--version", prefix=["strace", "-o", os.devnull]).code:
        pytest.skip("strace may not trace here")
    memory.snapshot()
    for number in range(1, 5):
        strace = ["strace", "-o", os.devnull, "-e", f"inject=fsync:{fault}:when={number}"]
        ran = real("add", f"try {number}", prefix=strace)
        memory.add(f"after {number}")
        if ran.code != -signal.SIGKILL:
            is_made = ran.code == 0 or "The change is made" in ran.err
            assert (f"try {number}" in texts(path)) == is_made
        assert (ran.code != 0 or number > 3) and memory.doctor() == []


@pytest.mark.long
@pytest.mark.parametrize("layout", ["json", "folder"])
def test_a_kill_in_a_forget_for_all_agents_is_mended_by_running_it_again(tmp_path, layout):
    template, home = tmp_path / "template", tmp_path / "home"
    for agent in ("", "agents/coder"):
        path, value = template / "users/ann" / agent / "memory.json", document(GOUT)
        path.parent.mkdir(parents=True)
        create(path.parent, layout, value) if layout == "json" else HostFolder(path).create(value)

    def forget(target=-1):
        with spoiling(target.__eq__, lambda: os.kill(os.getpid(), signal.SIGKILL)):
            Home(home, user="ann", on_warning=lambda _: None).forget(word="gout")

    for target in itertools.count():
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(template, home)
        (victim := forking.Process(target=forget, args=[target])).start()
        victim.join()
        if victim.exitcode == 0:
            break
        forget()
        assert files_with(home, "Has gout") == []
        later = Memory.locate("ann", "later", home, on_warning=lambda _: None)
        assert later.import_facts(b'["Has gout again"]', dry_run=True).added == []
    assert target > 20
