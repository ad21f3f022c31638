"""The same work on a home that deer-flow 2.1 wrote."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from memcli import Home, Memory
from tests.support import FIXTURES, files_with, tree


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("DEER_FLOW_HOME", str(home := tmp_path / "home"))
    return shutil.copytree(FIXTURES / "home-2.1", home)


def test_each_agent_is_listed_once_and_stays_listed_when_emptied(home):
    listed = [(file["agent"], file["facts"]) for file in Home(user="ann").files()]
    assert listed == [(None, 6), ("coder", len(Memory.locate("ann", "coder").facts()))]
    Memory.locate("ann", "coder").clear()
    assert Home(user="ann").files()[1]["facts"] == 0


def test_trace_agrees_with_the_bytes_before_and_after_a_forget(cli, home):
    coder = Memory.locate("ann", "coder")
    coder.add("Deploys to Exampleton")
    coder.delete(coder.add("Left Exampleton").id)
    orphan = home / "users/ann/.recovery/abc/fact_1.md"
    orphan.parent.mkdir(parents=True)
    orphan.write_text("Was born in Exampleton")
    (home / "users/ann/agents/idle").mkdir()
    before, bo = tree(home), tree(next((home / "users").glob("bo-*")))
    found = [trace["place"] for trace in Home(user="ann").trace(word="Exampleton")]
    assert sorted(found) == ["copy", "copy", "fact", "fact", "history", "index", "index", "summary"]
    alone = [trace["place"] for trace in coder.trace("Exampleton")]
    assert sorted(alone) == ["copy", "fact", "history", "index", "summary"]
    assert tree(home) == before

    everywhere = ("--all-files", "--user", "ann", "--word", "Exampleton")
    assert cli("forget", *everywhere, "--yes").code == 0
    assert cli("trace", *everywhere, "--strict").code == 0
    assert files_with(home, "Exampleton") == []
    assert tree(next((home / "users").glob("bo-*"))) == bo
    assert tree(home / "users/ann/agents/idle") == {}


def test_shared_summaries_are_no_news_of_another_agent(cli, home):
    Memory.locate("ann", "coder").add("Uses tabs")
    Memory.locate("ann").set_summary("topOfMind", "Misses Zembla.")
    default = ("--user", "ann", "--agent", "__default__", "--yes")
    assert "also in" not in cli("forget", "--word", "Zembla", *default).err
    assert "of coder" in cli("forget", "--word", "tabs", *default).err


def test_words_that_linger_in_the_index_are_found_and_erased(cli, home):
    with closing(sqlite3.connect(home / ".retrieval/memory-fts5.sqlite3")) as index:
        index.execute("PRAGMA secure_delete = OFF")
        for change in (
            "INSERT INTO memory_fts(content, raw_content) VALUES ('in Zembla', 'in Zembla now')",
            "DELETE FROM memory_fts WHERE content = 'in Zembla'",
        ):
            with index:
                index.execute(change)
    assert files_with(home, "Zembla")
    assert [(t["place"], t["id"]) for t in Home().trace(word="Zembla")] == [("index", None)]
    Home().forget(word="Zembla")
    assert list(Home().trace(word="Zembla")) == []
    assert files_with(home, "Zembla") == []


def test_a_new_users_facts_state_the_id_as_it_was_typed(cli, home):
    cli("add", "Is new here", "--user", "cy@example.org")
    (file,) = (home / "users").glob("cy-*/agents/__default__/facts/*/*.md")
    assert "user_id: cy@example.org" in file.read_text()


def test_the_index_rows_of_a_deleted_agent_go_too(home):
    for user in ("ann", "bo@example.org"):
        Memory.locate(user, "cook").add(f"{user} bakes Zembla bread")
    for folder in (home / "users").glob("*/agents/cook"):
        shutil.rmtree(folder)
    Home(user="ann").forget(word="Zembla")
    assert [(trace["place"], trace["text"]) for trace in Home().trace("Zembla")] == [
        (place, "bo@example.org bakes Zembla bread") for place in ("history", "index")
    ]
    assert files_with(home, "ann bakes") == []
