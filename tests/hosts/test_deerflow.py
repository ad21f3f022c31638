"""The real deer-flow. These run when DEER_FLOW_SRC names a checkout: see docs/development.md."""

import os
from pathlib import Path

import pytest

from memcli import Memory
from tests.hosts.deerflow_hosts import USER, Host20, host_in
from tests.support import document, fact, in_processes, next_line, real, save, started, texts

CHECKOUT = os.environ.get("DEER_FLOW_SRC")
Host, FOLDERS = host_in(Path(CHECKOUT or ".").absolute())
pytestmark = pytest.mark.skipif(not CHECKOUT, reason="DEER_FLOW_SRC is not set")


@pytest.fixture
def ann(tmp_path, monkeypatch):
    for folder in FOLDERS:
        monkeypatch.syspath_prepend(folder)
    (tmp_path / "users" / USER).mkdir(parents=True)
    memory = Memory.locate(USER, home=tmp_path)
    save(memory.path, document(fact("town", "Lives in Exampleton"), fact("pots", "Throws pots")))
    return memory


@pytest.fixture
def host(ann, tmp_path, monkeypatch):
    host = Host(tmp_path, monkeypatch)
    assert type(host.storage).__module__ == "memcli.deerflow"
    return host


def extract(host, found, meanwhile):
    host.model.texts, host.model.meanwhile = found, meanwhile
    host.enqueue()
    host.flush()
    assert host.model.calls == 1


def by_command(ann):
    assert (
        real("delete", "town", "-f", ann.path).code
        == real("add", "Keeps bees", "-f", ann.path).code
        == 0
    )


@pytest.mark.parametrize("who", ["the command", "deer-flow"])
def test_a_delete_and_an_add_during_the_model_call_hold(host, ann, who):
    def meanwhile():
        by_command(ann) if who == "the command" else (
            host.delete("town"),
            host.create("Keeps bees"),
        )

    extract(host, ["Has a cat"], meanwhile)
    assert texts(ann.path) == ["Throws pots", "Keeps bees", "Has a cat"]


@pytest.mark.parametrize("who", ["the command", "deer-flow"])
def test_a_queued_conversation_does_not_re_add_a_deleted_text(host, ann, who):
    host.model.texts = ["Lives in Exampleton", "Has a cat"]
    host.enqueue()
    (ann.delete if who == "the command" else host.delete)("town")
    host.flush()
    assert texts(ann.path) == ["Throws pots", "Has a cat"]


@pytest.mark.parametrize("agent", [None, "__default__"])
def test_a_clear_stops_the_update_under_way(host, ann, agent):
    extract(host, ["Has a cat"], lambda: host.clear(agent))
    assert texts(ann.path) == []
    host.restore(document(fact("pots", "Throws pots")))
    assert texts(ann.path) == ["Throws pots"]


def test_eight_processes_create_and_delete(host, ann):
    pairs = [(writer, number) for writer in range(8) for number in range(25)]
    save(ann.path, document(*(fact(f"old-{w}-{n}", f"old {w} {n}") for w, n in pairs)))

    def work(writer):
        for number in range(25):
            host.create(f"new {writer} {number}")
            host.delete(f"old-{writer}-{number}")

    assert in_processes(work, 8) == [0] * 8
    assert sorted(texts(ann.path)) == sorted(f"new {w} {n}" for w, n in pairs)


def test_watch_heals_the_stock_storage_of_2_0(ann, tmp_path, monkeypatch):
    if Host is not Host20:
        pytest.skip("2.1's own storage has no legacy file")
    watch = started("watch", "--all-files", "--home", tmp_path)
    try:
        assert "Watching" in next_line(watch.stderr)
        extract(
            Host(tmp_path, monkeypatch, storage_class=None), ["Has a cat"], lambda: by_command(ann)
        )
        assert "stays out" in next_line(watch.stdout)
    finally:
        watch.terminate()
    assert texts(ann.path) == ["Throws pots", "Keeps bees", "Has a cat"]


def test_a_folder_that_2_1_has_migrated_is_refused(ann, tmp_path, monkeypatch):
    if Host is Host20:
        pytest.skip("only 2.1 migrates")
    Host(tmp_path, monkeypatch, storage_class=None).create("Has a cat")
    with pytest.raises(Exception, match="memcli import"):
        Host(tmp_path, monkeypatch).create("Keeps bees")
