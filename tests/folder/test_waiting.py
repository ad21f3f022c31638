"""A delete waits for a stock deer-flow's reads, unless it is plain that none is running."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from memcli._disk.folder import presence
from memcli._disk.folder.journal import Journal
from tests.folder import stock
from tests.support import next_line

TOWN = "fact_77c2be01"


@pytest.fixture
def waited(monkeypatch, ann):
    def delete():
        pauses = []
        monkeypatch.setattr("time.sleep", pauses.append)
        assert ann.delete(TOWN).changed
        return sum(pauses)

    return delete


def test_it_does_not_wait_beside_an_index_that_nobody_has_open(home, waited):
    (home / "config.yaml").write_text("memory:\n  backend_config: {retrieval_adapter: fts5}\n")
    assert waited() == 0


def test_it_waits_for_a_host_that_starts_just_before_the_journal_stands(home, waited, monkeypatch):
    prepare = Journal.prepare
    with stock.index(home) as database:

        def start_the_host(*arguments):
            database.execute("SELECT count(*) FROM memory_fts")
            prepare(*arguments)

        monkeypatch.setattr(Journal, "prepare", start_the_host)
        assert waited() >= 0.4


@pytest.mark.parametrize(
    "setting", ["retrieval_adapter: ''", "storage_class: my.Storage", "retrieval_adapter: [}"]
)
def test_it_waits_if_a_host_may_run_without_the_index(home, waited, setting):
    (home / "config.yaml").write_text(f"memory:\n  backend_config:\n    {setting}\n")
    assert waited() > 0


def test_it_waits_if_there_is_no_index(home, waited):
    shutil.rmtree(home / ".retrieval")
    assert waited() > 0


def test_it_waits_if_an_open_index_would_not_show(home, waited):
    with stock.index(home) as database:
        database.execute("PRAGMA journal_mode = DELETE")
    assert waited() > 0


def test_it_waits_if_each_machine_may_have_its_own_index(home, waited, tmp_path):
    moved = shutil.move(home / ".retrieval", tmp_path / "index")
    (home / "config.yaml").write_text(f"memory:\n  retrieval_index_path: {moved}\n")
    assert waited() > 0


HOST = """
import sqlite3, sys
from memcli._disk.folder.presence import Presence
index = sqlite3.connect(sys.argv[1])
index.execute("SELECT count(*) FROM memory_fts")
presence = Presence(sys.argv[1]) if sys.argv[2] == "manager" else None
print("running", flush=True)
sys.stdin.read()
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists who holds a lock")


@contextmanager
def running(home, kind):
    """A process that has the index open, as each host does."""
    command = [sys.executable, "-c", HOST, home / ".retrieval/memory-fts5.sqlite3", kind]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        next_line(host.stdout)
        yield host


@on_linux
def test_it_does_not_wait_for_managers(home, waited):
    with running(home, "manager"), running(home, "manager"):
        assert waited() == 0


@on_linux
def test_it_waits_for_a_stock_host_beside_a_manager(home, waited):
    with running(home, "manager"), running(home, "stock"):
        assert waited() >= 0.4


@on_linux
def test_a_manager_that_was_killed_speaks_for_no_later_host(home, waited):
    with running(home, "manager") as manager:
        manager.kill()
    with running(home, "stock"):
        assert waited() >= 0.4


@pytest.mark.parametrize("locks", ["", None], ids=["in another container", "on another system"])
def test_it_waits_if_it_cannot_see_who_is_running(home, waited, locks, tmp_path, monkeypatch):
    monkeypatch.setattr(presence, "_LOCKS", listing := tmp_path / "locks")
    if locks is not None:
        listing.write_text(locks)
    with running(home, "manager"):
        assert waited() >= 0.4
