"""Beside the stock deer-flow 2.1. These run when DEER_FLOW_SRC names a checkout of it."""

import itertools
import json
import os
import shutil
import signal
import sys
import threading
import time
from pathlib import Path

import pytest

from memcli import Memory
from tests.faults.disk import intercepted
from tests.folder import real_host, stock
from tests.folder.real_host import Host
from tests.folder.test_repair import DAMAGED, GONE, READABLE, spoil
from tests.hosts.deerflow_fixtures import IS_2_2
from tests.support import (
    FIXTURES,
    PATIENCE,
    TEA,
    TOWN,
    fact,
    files_with,
    forking,
    next_line,
    real,
    started,
    texts,
)

pytestmark = pytest.mark.skipif(not real_host.IS_THERE, reason="DEER_FLOW_SRC is no deer-flow 2.1")
EVERYWHERE, NOWHERE = [True] * 3, [False] * 3
LIVES = "Lives in Exampleton"


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    for folder in real_host.FOLDERS:
        monkeypatch.syspath_prepend(folder)


@pytest.fixture
def host(home):
    return Host(home)


@pytest.fixture
def storage():
    from deerflow.agents.memory.backends.deermem.deermem.core import storage

    return storage


@pytest.mark.parametrize("agent", [None, "coder", "writer"])
@pytest.mark.parametrize("user", ["ann", stock.BO, "cy@example.org"])
def test_each_change_shows_at_once(home, user, agent):
    host, memory = Host(home, user, agent), Memory.locate(user, agent, home)
    assert host.shows("Keeps bees") == NOWHERE
    added = memory.add("Keeps bees")
    assert host.shows("Keeps bees") == EVERYWHERE
    memory.update(added.id, content="Raises hens")
    assert host.shows("Keeps bees") == NOWHERE
    assert host.shows("Raises hens") == EVERYWHERE
    memory.delete(added.id)
    assert host.shows("Raises hens") == NOWHERE
    memory.set_summary("topOfMind", "A new coop.")
    assert "A new coop." in host.get_context()


def test_scopes_metadata_and_unknown_keys_survive_the_hosts_saves(host, ann):
    fields = {"scope": "/garden", "metadata": {"hives": 2}, "pinned": True, "mood": "calm"}
    edit = ann.snapshot()
    edit["facts"].append({"id": "bees", "content": "Keeps bees", "category": "hobby", **fields})
    ann.merge(edit)
    host.update_fact("bees", confidence=0.4)
    host.extract("Has a cat")
    assert ann.get("bees").items() >= (fields | {"confidence": 0.4, "category": "hobby"}).items()
    assert "Has a cat" in texts(ann)


def test_a_delete_that_races_reload_is_gone_40_times_of_40(host, root, ann):
    for number in range(50):
        stock.extract(root, f"filler{number}", f"Filler number {number}")
    gone = 0
    for number in range(40):
        added, stop = ann.add(text := f"Secret{number} word"), threading.Event()

        def reload(stop=stop):
            while not stop.is_set():
                host.reload_memory()

        (reader := threading.Thread(target=reload)).start()
        # The last reload has to be the one that overlaps the delete: a later one would cure it.
        deleting = started("delete", added.id)
        while deleting.poll() is None and stock.file_of(root, added.id).exists():
            time.sleep(0.001)
        stop.set()
        reader.join()
        assert deleting.wait(PATIENCE) == 0
        gone += host.shows(text) == NOWHERE
    assert gone == 40


def test_a_text_that_is_extracted_again_is_gone_after_sync(host, ann):
    ann.delete(TOWN)
    host.extract(LIVES)
    assert host.shows(LIVES) == EVERYWHERE and LIVES not in texts(ann)
    assert real("sync").code == 0
    assert host.shows(LIVES) == NOWHERE


@pytest.mark.parametrize("agent", [None, "coder"])
def test_watch_follows_a_migration(home, root, agent):
    shutil.rmtree(root)
    memory = Memory.locate("ann", agent, home)
    os.makedirs(os.path.dirname(memory.path))
    shutil.copy(FIXTURES / "memory.json", memory.path)
    memory.delete(TOWN)
    process, host = started("watch", "--all-files"), Host(home, agent=agent)
    try:
        assert "Watching" in next_line(process.stderr)
        host.extract(LIVES)
        while "skipped" not in next_line(process.stdout):
            pass
        assert host.shows(LIVES) == NOWHERE and len(stock.stored(root, agent or "__default__")) == 5
    finally:
        process.send_signal(signal.SIGTERM)
    assert process.wait(PATIENCE) == 0


@pytest.mark.parametrize("agent", [None, "coder"])
def test_history_holds_and_scopes_carry_over_a_migration(home, root, agent, notices):
    shutil.rmtree(root)
    memory = Memory.locate("ann", agent, home, on_warning=notices.append)
    os.makedirs(os.path.dirname(memory.path))
    shutil.copy(FIXTURES / "memory.json", memory.path)
    memory.add("Keeps bees", scope="/garden")
    deleted = memory.delete(TEA)
    memory.forget(match="cello")
    facts, host = sorted(memory.facts(), key=lambda fact: fact["id"]), Host(home, agent=agent)
    notices.clear()
    assert host.texts() == set(texts(memory)) and stock.manifest(root)["version"] == "2.0"
    assert [f.get("scope") for f in memory.facts()] == [f.get("scope") for f in facts]
    memory.sync()
    assert notices == []
    host.extract("Plays the cello")
    host.extract("Prefers tea to coffee")
    memory.sync()
    assert host.texts() == {fact["content"] for fact in facts}
    memory.undo(deleted.revision)
    assert host.shows("Prefers tea to coffee") == EVERYWHERE
    memory.forget(match="Exampleton")
    assert files_with(home, "Exampleton") == files_with(home, "cello") == []


def killed(work):
    (victim := forking.Process(target=work)).start()
    victim.join(PATIENCE)
    return victim.exitcode == -signal.SIGKILL


def dying_at(step):
    steps = itertools.count()
    return lambda *_: next(steps) == step and os.kill(os.getpid(), signal.SIGKILL)


def replace_two(memory):
    edit = memory.snapshot()
    edit["facts"] = [f for f in edit["facts"] if f["id"] != TEA] + [{"content": "Keeps bees"}]
    next(f for f in edit["facts"] if f["id"] == TOWN)["content"] = "Lives in Newtown"
    return edit


def test_the_host_recovers_each_crash_of_memcli(home, root, ann, tmp_path):
    edit, old, outcomes = replace_two(ann), set(texts(ann)), set()
    new = {fact["content"] for fact in edit["facts"]}
    shutil.copytree(home, tmp_path / "start")
    for step in itertools.count():

        def merge(step=step):
            with intercepted(dying_at(step)):
                ann.merge(edit)

        shutil.rmtree(home)
        shutil.copytree(tmp_path / "start", home)
        if not killed(merge):
            break
        seen, host = set(texts(ann)), Host(home)
        assert host.texts() == seen and seen in (old, new)
        host.create_fact("Has a cat")
        host.api.close()
        ann.sync()
        assert set(texts(ann)) == seen | {"Has a cat"} and ann.doctor() == []
        assert ("merge" in [entry["command"] for entry in ann.log()]) == (seen == new)
        outcomes.add(seen == new)
    assert outcomes == {False, True}


def test_memcli_recovers_each_crash_of_the_host(home, ann, tmp_path, storage):
    edit, old, outcomes = replace_two(ann), set(texts(ann)), set()
    new = {fact["content"] for fact in edit["facts"]}
    edit["facts"][-1]["id"] = "bees"
    shutil.copytree(home, tmp_path / "start")
    for step in itertools.count():

        def save(step=step):
            host, die, fsync = Host(home), dying_at(step), os.fsync
            storage.os.fsync = lambda fd: die() or fsync(fd)
            host.api._storage.save(edit, "__default__", user_id="ann")

        shutil.rmtree(home)
        shutil.copytree(tmp_path / "start", home)
        if not killed(save):
            break
        seen = set(texts(ann))
        ann.add("Has a cat")
        assert not (home / "users/ann/.memory.journal.json").exists()
        host = Host(home)
        assert host.texts() == seen | {"Has a cat"} and seen in (old, new)
        host.api.close()
        outcomes.add(seen == new)
    assert outcomes == {False, True}


def test_the_host_gets_its_turn_beside_writers_that_never_pause(host, ann):
    def write():
        for number in itertools.count():
            ann.set_summary("topOfMind", f"Number {number} of {os.getpid()}.")

    host.api._config.file_lock_timeout_seconds = 5
    writers = [forking.Process(target=write) for _ in range(3)]
    for writer in writers:
        writer.start()
    try:
        while not ann.summaries()["topOfMind"].startswith("Number"):
            assert all(writer.is_alive() for writer in writers)
        for _ in range(10):
            assert host.api._storage.get_fact(TEA, user_id="ann", agent_name="__default__")
    finally:
        for writer in writers:
            writer.kill()


@pytest.mark.parametrize("name", [*READABLE, *DAMAGED, *GONE])
def test_doctor_agrees_with_the_host_and_repair_satisfies_it(home, root, ann, name):
    ann.sync()
    old = set(texts(ann))
    spoil(
        stock.file_of(root, TOWN), READABLE[name][1] if name in READABLE else (DAMAGED | GONE)[name]
    )
    if name == "crlf" or (name == "bom" and IS_2_2):
        assert Host(home).texts() == old
    else:
        with pytest.raises(Exception, match=TOWN if name not in ("deep", "endless") else None):
            Host(home).texts()
    assert ann.doctor()
    ann.repair()
    assert Host(home).texts() == old


@pytest.mark.parametrize("accept", [False, True])
def test_it_migrates_again_after_a_return_to_the_legacy_file(home, root, ann, accept):
    earlier = (root / "memory.json.v1.bak").read_bytes()
    ann.update(TOWN, content="Lives in Zembla")
    ann.forget(word="tea")
    (root / "memory.json").write_bytes(earlier)
    ann.sync(accept=accept)
    expected = set(texts(ann))
    assert Host(home).texts() == expected


def test_a_forgotten_text_that_it_extracts_again_leaves_the_index(home, host, ann):
    ann.forget(word="Exampleton")
    host.extract("Misses Exampleton")
    assert host.shows("Misses Exampleton") == EVERYWHERE
    ann.sync()
    assert files_with(home, "Exampleton") == []


def test_a_forgotten_text_in_a_stale_save_leaves_the_backup_of_the_migration(home):
    (path := home / "users/cy/memory.json").parent.mkdir()
    shutil.copy(FIXTURES / "memory.json", path)
    stale = json.dumps((memory := Memory(path)).snapshot())
    memory.forget(word="Exampleton")
    path.write_text(stale)
    assert LIVES in Host(home, "cy").texts()
    memory.sync()
    assert files_with(path.parent, "Exampleton") == []


def test_a_forget_after_it_died_in_the_migration_of_an_agent(home, root, monkeypatch):
    (path := root / "agents/writer/memory.json").parent.mkdir()
    path.write_text(json.dumps({"version": "1.0", "facts": [fact("dog", "Has a dog")]}))

    def die_at_the_journal(file, missing_ok=False, unlink=Path.unlink):
        if file.name == ".memory.journal.json":
            raise KeyboardInterrupt
        unlink(file, missing_ok)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "unlink", die_at_the_journal)
        Host(home, "ann", "writer").texts()
    Memory(path).forget("dog")
    assert Host(home, "ann", "writer").texts() == set() and files_with(home, "Has a dog") == []


def test_it_reads_a_user_after_a_clear_and_an_undo_by_the_folders_name(home):
    (root,) = (home / "users").glob("bo-*")
    (memory := Memory.locate(root.name, home=home)).clear()
    memory.undo()
    assert Host(home, stock.BO).texts() == {"周末喜欢在河边跑步"}


def test_it_sees_an_add_beside_a_linked_manifest(home, root, ann, tmp_path):
    (root / "memory.json").symlink_to((root / "memory.json").rename(tmp_path / "memory.json"))
    ann.add("Keeps bees")
    assert Host(home).texts() == set(texts(ann)) and len(texts(ann)) == 7


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists who holds a lock")
def test_a_delete_does_not_wait_for_a_manager_and_reaches_all_that_it_shows(tmp_path, monkeypatch):
    manager = Host(home := tmp_path / "managed", with_manager=True)
    manager.create_fact("Lives in Exampleton")
    assert all(manager.shows("Lives in Exampleton"))
    pauses = []
    monkeypatch.setattr("time.sleep", pauses.append)
    Memory.locate("ann", home=home).delete(word="Exampleton")
    assert sum(pauses) == 0
    assert not any(manager.shows("Lives in Exampleton"))

    manager.api.close()
    stock_host = Host(home)
    stock_host.create_fact("Keeps bees")
    Memory.locate("ann", home=home).delete(word="bees")
    assert sum(pauses) >= 0.4
    stock_host.api.close()
