"""A delete waits for a stock deer-flow's reads, unless it is plain that none is running."""

import shutil

import pytest

from memcli._disk.folder.journal import Journal
from tests.folder import stock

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
