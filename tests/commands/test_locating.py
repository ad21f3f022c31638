import hashlib
import os

import pytest

from memcli import Memory
from tests.support import Terminal, document, fact, load, save, started, texts, tree


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("DEER_FLOW_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.mark.parametrize(
    ("flags", "folder"),
    [
        ([], "users/default"),
        (["--user", "Ann_1"], "users/Ann_1"),
        (["--user", "ann", "--agent", "Coder"], "users/ann/agents/coder"),
        (["--user", "../a@b"], f"users/---a-b-{hashlib.sha256(b'../a@b').hexdigest()[:16]}"),
    ],
)
def test_layout_before_and_after_the_command(cli, home, flags, folder):
    ran = cli(*flags, "add", "one")
    cli("add", "two", *flags)
    assert texts(home / folder / "memory.json") == ["one", "two"]
    assert "created a new memory file" in ran.err
    assert ("can hide" in ran.err) == ("--agent" in flags)


def test_the_nearest_home_upward_and_the_older_place(cli, tmp_path, monkeypatch):
    (home := tmp_path / "backend/.deer-flow").mkdir(parents=True)
    save(home / "memory.json", document(fact("a", "older")))
    (tmp_path / "deep/er").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "deep/er")
    assert cli("list", "--count").out == "1\n"
    assert cli("list", "--count", "--user", "default").out == "0\n"
    assert Memory.locate().path == str(home / "memory.json")


def test_a_flag_beats_any_variable(cli, path, home, monkeypatch):
    monkeypatch.setenv("MEMCLI_USER", "ann")
    assert cli("list", "--count", "--file", path).out == "6\n"
    assert cli("list", "--count", "--user", "bob").out == "0\n"
    assert cli("--file", path, "list", "--user", "bob").code == 2
    assert cli("list", "--agent", "../x").code == 2
    assert cli("list", "--file", "").code == 2


def test_a_missing_file(cli, tmp_path, home):
    for arguments in (["list"], ["doctor"], ["sync"], ["clear", "-y"], ["delete", "a"], ["undo"]):
        assert cli(*arguments, "--file", "gone/memory.json").code == 3
    for arguments in (["list"], ["doctor"], ["status"]):
        assert cli(*arguments).code == 0
    for arguments in (["sync"], ["clear", "-y"], ["dedupe"]):
        assert cli(*arguments).code == 3
    assert cli("add", "x", "--if-revision", "3").code == 4
    assert tree(tmp_path) == {}


@pytest.mark.parametrize(
    "arguments", [["snapshot"], ["summary", "topOfMind", "x"], ["forget", "--scope", "/a", "-y"]]
)
def test_commands_that_create_the_file(cli, tmp_path, arguments):
    assert "created" in cli(*arguments, "--file", "new/memory.json").err
    assert texts(tmp_path / "new/memory.json") == []


def test_all_files_names_each_and_goes_on_past_a_bad_one(cli, home):
    for user in ("ann", "bob", "cy"):
        cli("add", f"{user} likes tea", "--user", user)
    cli("add", "coder likes tea", "--user", "ann", "--agent", "coder")
    (home / "users/bob/memory.json").write_text("{oops")
    for command in (["list"], ["search", "tea"], ["sync"]):
        ran = cli(*command, "--all-files")
        assert ran.code == 6
        assert len(ran.out.splitlines()) == 3
        lines = ran.out.replace("\\\\", "\\").splitlines()  # a row doubles each backslash
        assert all(line.startswith(str(home)) for line in lines)
        assert str(home / "users/bob/memory.json") in ran.err
        assert len({row["file"] for row in cli(*command, "--all-files", "--json").json}) == 3
    doctor = cli("doctor", "--all-files", "--json")
    assert doctor.code == 1
    assert doctor.json["files"] == 4
    assert doctor.json["errors"] == 1
    assert [(f["user"], f["agent"], f["facts"]) for f in cli("files", "--json").json] == [
        ("ann", None, 1),
        ("ann", "coder", 1),
        ("bob", None, None),
        ("cy", None, 1),
    ]
    assert cli("list", "--all-files", "--user", "ann", "--count").out.count("\t1\n") == 2
    assert "0/4" in Terminal("doctor", "--all-files").finish()[1]


def test_a_closed_pipe_cuts_neither_a_sync_nor_a_check_short(cli, home):
    for user in ("ann", "bob"):
        cli("add", "Prefers tea", "--user", user)
    stale = load(last := home / "users/bob/memory.json")
    cli("clear", "--yes", "--user", "bob")
    save(last, stale)
    reader, writer = os.pipe()
    os.close(reader)
    assert started("doctor", "--all-files", "--max-facts", "0", stdout=writer).wait() == 1
    assert started("sync", "--all-files", stdout=writer).wait() == 0
    os.close(writer)
    assert texts(last) == []


def test_two_homes_in_one_project_have_to_be_told_apart(cli, tmp_path):
    for home in (".deer-flow", "backend/.deer-flow"):
        (tmp_path / home).mkdir(parents=True)
    assert cli("add", "Rows", "--home", "backend/.deer-flow").code == 0
    assert "Rows" in cli("list").out
    assert cli("add", "Naps", "--home", ".deer-flow").code == 0
    ran = cli("trace", "Rows", "--strict", "--all-files")
    assert ran.code == 2
    assert "two homes" in ran.err
    assert "Rows" in cli("list", "--home", "backend/.deer-flow").out
