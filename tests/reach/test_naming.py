"""What a flag, a variable or no name at all stands for."""

import json
import re
import shutil
import sqlite3
import tarfile
from contextlib import closing

import pytest

from memcli import Home, Memory
from memcli._disk.index_place import note_setting
from tests.home.deployment import ANN, BOB
from tests.support import (
    FIXTURES,
    document,
    files_with,
    shell,
    texts,
    tree,
    warnings_of,
    with_summary,
)

pytestmark = pytest.mark.both_layouts
TRIP = "Plans a trip."


@pytest.mark.parametrize("agent", ["coder", "__default__"])
@pytest.mark.parametrize(
    "line", ["forget --everything -y", "clear -y", "import other.json --replace -y", "undo --to 0"]
)
@pytest.mark.parametrize("layout", ["folder"])
@pytest.mark.json_only
def test_naming_an_agent_leaves_the_shared_summaries(cli, tmp_path, ann, coder, agent, line):
    (tmp_path / "other.json").write_text(json.dumps(with_summary(document(), "Elsewhere.")))
    for memory in (coder, ann):
        memory.add("Keeps hens")
    ann.set_summary("topOfMind", "Packs.")
    assert cli(*line.split(), "--user", ANN, "--agent", agent).code == 0
    assert "Keeps hens" not in texts(coder if agent == "coder" else ann)
    assert "Keeps hens" in texts(ann if agent == "coder" else coder)
    assert ann.summaries()["topOfMind"] == "Packs."
    assert TRIP in str(ann.log())


def test_a_variable_narrows_forget_backup_and_restore(cli, home, ann, bob, archive, monkeypatch):
    cli("backup", archive)
    bob.add("Prefers tea too")
    bobs = tree(home / "users" / BOB)
    monkeypatch.setenv("MEMCLI_USER", "ann@example.com")
    assert cli("forget", "--word", "tea", "--all-files", "--yes").code == 0
    assert cli("restore", archive, "--yes").code == 0
    assert cli("backup", "ann.tar").code == 0
    assert texts(ann) == ["Lives in Exampleton"]
    assert tree(home / "users" / BOB) == bobs
    with tarfile.open("ann.tar") as saved:
        assert not any(BOB in name for name in saved.getnames())


@pytest.mark.parametrize("variable", ["MEMCLI_USER", "MEMCLI_AGENT"])
@pytest.mark.parametrize("line", ["forget --word tea --all-files", "restore memory.tar"])
def test_an_empty_variable_does_not_stand_for_everyone(cli, home, monkeypatch, variable, line):
    cli("backup", "memory.tar")
    before = tree(home)
    monkeypatch.setenv(variable, "")
    assert cli(*line.split(), "--yes").code == 2
    assert tree(home) == before


def test_two_users_are_refused_on_either_side_of_the_command(cli, home):
    before = tree(home)
    assert cli("--user", ANN, "forget", "--word", "bees", "--user", BOB, "--yes").code == 2
    assert tree(home) == before


def test_with_several_accounts_a_user_has_to_be_named(cli, home):
    for command in (["add", "Keeps hens"], ["list"], ["preview"]):
        ran = cli(*command)
        assert ran.code == 2
        assert "ann@example.com" in ran.err
    assert not (home / "users/default").exists()


def test_the_only_account_is_meant_and_named(cli, home, ann):
    with closing(sqlite3.connect(home / "data/deerflow.db")) as connection, connection:
        connection.execute("DELETE FROM users WHERE id = ?", [BOB])
    assert "this is ann@example.com" in cli("add", "Keeps hens").err
    assert "Keeps hens" in texts(ann)
    assert "Keeps hens" in cli("list").out
    assert not (home / "users/default").exists()


def test_a_default_user_beside_accounts_is_pointed_out(cli, home):
    cli("add", "Keeps hens", "--user", "default")
    assert warnings_of(cli("list", "--json")) == ["default_user"]


@pytest.mark.parametrize("name", [["--user", "anne"], ["--user", ANN, "--agent", "codr"]], ids=str)
@pytest.mark.parametrize(
    "line", ["delete --word tea -y", "clear -y", "dedupe", "undo --to 1h", "sync", "edit"]
)
def test_a_mistyped_name_is_not_found(cli, home, monkeypatch, name, line):
    monkeypatch.setenv("EDITOR", "true")
    before = tree(home)
    assert cli(*line.split(), *name).code == 3
    assert tree(home) == before


@pytest.mark.parametrize(
    "file", ["anne/memory.json", f"{ANN}/agents/codr/memory.json", f"{ANN}/memroy.json"]
)
def test_a_forget_at_a_mistyped_path_is_not_found(cli, home, file):
    before = tree(home)
    assert cli("forget", "--word", "tea", "--yes", "--file", home / "users" / file).code == 3
    assert tree(home) == before


@pytest.mark.parametrize("form", ["json", "markdown"])
def test_an_export_with_a_selector_has_no_summary(cli, home, form):
    export = ("export", "--user", ANN, "--format", form)
    selected = cli(*export, "--word", "tea").out
    assert "Prefers tea" in selected
    assert TRIP not in selected
    assert TRIP in cli(*export).out


def test_an_export_of_all_files_names_each_memory(cli, home):
    found = cli("export", "--all-files", "--user", "ann@example.com").json
    assert [(it["user"], it["agent"], len(it["facts"])) for it in found] == [
        (ANN, None, 2),
        (ANN, "coder", 1),
    ]
    assert found[0]["summaries"]["topOfMind"] == TRIP
    assert len(list(Home(home).export())) == 3


def home_with_a_moved_index(tmp_path):
    live = shutil.copytree(FIXTURES / "home-2.2", tmp_path / "live")
    index = (live / "index").rename(tmp_path / "index")
    config = {"memory": {"backend_config": {"retrieval_index_path": str(index)}}}
    (live / "config.yaml").write_text(json.dumps(config))
    return live, index


def test_a_copy_of_a_home_leaves_the_live_index_alone(cli, tmp_path):
    live, index = home_with_a_moved_index(tmp_path)
    note_setting(str(live), str(index))
    copy, before = shutil.copytree(live, tmp_path / "copy"), tree(index)
    Memory.locate("ann", home=copy).add("Keeps hens")
    forget = ("forget", "--word", "quinine", "--user", "ann", "--yes", "--home")
    assert cli(*forget, copy).code == 0
    assert tree(index) == before
    assert cli(*forget, live).code == 0
    assert tree(index) != before


def test_an_index_that_may_be_another_homes_has_to_be_claimed(cli, tmp_path, monkeypatch):
    live, index = home_with_a_moved_index(tmp_path)
    births = lambda path: 2.0 if path == str(live) else 1.0  # noqa: E731
    monkeypatch.setattr("memcli._disk.systems.birth_time", births)
    forget = ("forget", "--word", "quinine", "--user", "ann", "--yes", "--home", live)
    before, ran = tree(index), cli(*forget)
    assert ran.code == 1
    assert tree(index) == before
    shell(re.search("`(echo .*?)`", ran.err)[1])
    assert cli(*forget).code == 0
    assert files_with(index, "quinine") == []
