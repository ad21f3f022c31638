"""An erasure is owed until it is done, however the text came back."""

import json
import shutil

import pytest

from memcli import Home
from memcli._disk.folder import index
from tests.folder import stock
from tests.support import FIXTURES, TOWN, files_with, reasons, save, told, with_summary

NEXT = {"sync": lambda memory: memory.sync(), "add": lambda memory: memory.add("Keeps bees")}


def problems(memory):
    return {problem["code"] for problem in memory.doctor()}


def index_as_the_host_does(home, fact_id, text):
    with stock.index(home) as database:
        database.execute(
            "INSERT INTO memory_fts(content, raw_content, scope_user, scope_agent, fact_json) "
            "VALUES (?, ?, '\"ann\"', '\"__default__\"', ?)",
            (text, text, json.dumps({"id": fact_id, "content": text})),
        )


@pytest.mark.parametrize("write", NEXT)
def test_a_text_that_the_host_extracts_again(home, root, ann, write):
    ann.forget(word="Exampleton")
    stock.extract(root, "again", "Misses Exampleton")
    index_as_the_host_does(home, "again", "Misses Exampleton")
    assert problems(ann) == {"resurrected"}
    NEXT[write](ann)
    assert files_with(home, "Exampleton") == []
    assert problems(ann) == set()


def test_and_if_that_erasure_is_interrupted(home, root, ann, notices, monkeypatch):
    ann.forget(word="Exampleton")
    stock.extract(root, "again", "Misses Exampleton")
    index_as_the_host_does(home, "again", "Misses Exampleton")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(index, "purge", interrupt)
        ann.sync()
    assert problems(ann) == {"erasure_unfinished"}
    ann.add("Keeps bees")
    assert files_with(home, "Exampleton") == []
    assert problems(ann) == set()


@pytest.mark.parametrize("write", NEXT)
def test_an_index_that_comes_back(home, ann, write):
    ann.forget(word="Exampleton")
    shutil.copytree(FIXTURES / "home-2.1/.retrieval", home / ".retrieval", dirs_exist_ok=True)
    assert problems(ann) == {"erasure_unfinished"}
    NEXT[write](ann)
    assert files_with(home, "Exampleton") == []
    assert problems(ann) == set()


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("write", NEXT)
def test_a_backup_that_comes_back(home, root, ann, write):
    ann.forget(word="Exampleton")
    ann.add("Has a cat")
    shutil.copy2(FIXTURES / "home-2.1/users/ann/memory.json.v1.bak", root)
    assert problems(ann) == {"erasure_unfinished"}
    NEXT[write](ann)
    assert files_with(home, "Exampleton") == []
    assert problems(ann) == set()
    assert "Prefers tea" in (root / "memory.json.v1.bak").read_text()


@pytest.mark.parametrize("write", NEXT)
def test_a_forget_on_all_files_that_never_reached_the_index(home, ann, monkeypatch, write):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(index, "purge_flags", lambda folder: interrupt())
        Home(home).forget(word="Exampleton")
    assert files_with(home, "Exampleton") != [] and problems(ann) == {"erasure_unfinished"}
    NEXT[write](ann)
    assert files_with(home, "Exampleton") == []
    assert problems(ann) == set()


@pytest.mark.both_layouts
def test_adding_a_text_again_does_not_bring_its_old_sentence_back(memory, updater):
    secret = "Has diabetes."
    first = memory.add("Has diabetes")
    memory.set_summary("topOfMind", secret)
    stale = memory.snapshot()
    memory.forget(first.id)
    memory.add("Has diabetes")
    result = memory.merge(with_summary(stale, f"{secret} Keeps bees."))
    assert memory.summaries()["topOfMind"] == "Keeps bees."
    assert reasons(result) == ["forgotten"]
    updater(with_summary(memory.snapshot(), "Has diabetes."))
    assert memory.summaries()["topOfMind"] == "Has diabetes." and memory.doctor() == []


def test_one_file_that_trips_a_bug_stops_no_other(cli, home, monkeypatch, no_user_named):
    from memcli._disk.folder import fact_file

    def parse(bucket, name, raw, usual=fact_file.parse):
        return 1 / 0 if TOWN in name else usual(bucket, name, raw)

    monkeypatch.setattr(fact_file, "parse", parse)
    ran = cli("forget", "--match", "河边", "--all-files", "--yes")
    assert (ran.code, files_with(home, "河边")) == (70, []) and "users/ann/memory.json" in ran.err


def test_accepting_a_forgotten_text_is_told(memory, path, notices):
    stale = memory.snapshot()
    memory.forget(TOWN)
    save(path, stale)
    memory.sync(accept=True)
    assert TOWN in told(notices, "was_forgotten")
