"""A mistyped name is an error, and a write to many files says whom it reaches."""

import shlex
import shutil

import pytest

from memcli import Home, Memory, NotFoundError
from tests.folder import stock
from tests.home.deployment import configure, database
from tests.support import (
    FIXTURES,
    files_with,
    of_the_memory,
    shell,
    texts,
    tree,
    warnings_of,
)

CHECKS = [["doctor"], ["audit"], ["trace", "Exampleton"], ["forget", "--word", "Exampleton", "-y"]]


@pytest.fixture
def accounts(home):
    connection = database(home)
    configure(home)
    rows = [("ann", "a@example.com"), (stock.BO, stock.BO), ("cy", "cy@example.com")]
    connection.executemany("INSERT INTO users VALUES (?, ?, '')", rows)
    connection.executescript(
        "CREATE TABLE agents (user_id, name);"
        "INSERT INTO agents VALUES ('ann', 'writer'), ('ann', 'coder')"
    )
    connection.close()


@pytest.mark.parametrize("reach", [[], ["--all-files"]], ids=["one file", "all files"])
@pytest.mark.parametrize("command", CHECKS, ids=lambda command: command[0])
def test_a_name_that_is_nobodys(cli, home, command, reach):
    before = tree(home)
    for name in (["--user", "anne"], ["--user", "ann", "--agent", "codr"]):
        ran = cli(*command, *reach, *name)
        assert ran.code == 3 and name[-1] in ran.err and "Not found." not in ran.err
    assert tree(home) == before


@pytest.mark.parametrize("command", CHECKS, ids=lambda command: command[0])
def test_a_home_that_is_none(cli, tmp_path, command):
    (tmp_path / "site/users/views").mkdir(parents=True)
    for folder in ("nothere", "site"):
        assert cli(*command, "--all-files", "--home", tmp_path / folder).code == 3


def test_the_library_is_as_strict(home):
    for call in ("doctor", "audit"):
        for searched in (Home(home, user="anne"), Memory.locate("anne", home=home)):
            with pytest.raises(NotFoundError):
                getattr(searched, call)()
    with pytest.raises(NotFoundError):
        Home(home / "nothere").trace("x")


def test_a_gate_does_not_pass_where_there_is_no_memory(cli):
    for check in (["doctor"], ["doctor", "missing.json"], ["audit", "missing.json"]):
        assert "Nothing was checked" in cli(*check).err
    assert [cli(*gate).code for gate in (["doctor", "--strict"], ["audit"], ["trace", "x"])] == [
        3
    ] * 3


def test_an_audit_for_no_kind_is_refused(cli, path):
    assert cli("audit", "--only", "secret", "--ignore", "secret").code == 2


@pytest.mark.parametrize("command", CHECKS, ids=lambda command: command[0])
def test_whom_the_database_knows_is_somebody(cli, accounts, command):
    for name in (["--user", "cy@example.com"], ["--user", "cy"], ["--agent", "writer"]):
        assert cli(*command, "--all-files", *name).code == 0


def test_a_mistyped_agents_path(cli, root):
    before, path = tree(root), root / "agents/codr/memory.json"
    for command in (["list"], ["status"], ["doctor"], ["preview"], ["clear", "-y"], ["sync"]):
        assert cli(*command, "--file", path).code == 3, command
    assert tree(root) == before
    assert warnings_of(cli("list", "--agent", "codr", "--json")) == ["no_such_agent"]


def test_no_folder_is_made_for_an_address_with_no_account(cli, home, accounts):
    before = tree(home)
    for command in (["import", FIXTURES / "memory.json"], ["add", "x", "--dry-run"], ["snapshot"]):
        assert cli(*command, "--user", "u99@example.com").code == 3
    assert tree(home) == before
    assert cli("add", "x", "--user", "cy@example.com").code == 0


@pytest.mark.parametrize(
    ("name", "code"), [(["--user", "u99"], "unknown_user"), (["--agent", "codr"], "unknown_agent")]
)
def test_doctor_names_a_folder_that_deer_flow_does_not_know(
    cli, home, accounts, monkeypatch, name, code
):
    cli("add", "Likes Zembla", *name)
    for known in (["--agent", "writer"], ["--agent", "coder"], ["--user", "cy"]):
        cli("add", "Keeps bees", *known)
    monkeypatch.delenv("MEMCLI_USER")
    (problem,) = cli("doctor", "--all-files", "--json").json["problems"]
    assert problem["code"] == code and name[1] in problem["message"]
    shell(problem["fix"])
    assert cli("doctor", "--all-files", "--strict").code == 0
    assert "copy" in {trace["place"] for trace in Home(home).trace("Zembla")}


def test_a_file_in_a_variable_does_not_narrow_all_files(cli, home, monkeypatch, no_user_named):
    monkeypatch.setenv("MEMCLI_FILE", "ann")
    before = tree(home)
    for command in ("forget --everything", "forget --word tea", "prune --older-than 0s"):
        ran = cli(*command.split(), "--all-files", "--yes")
        assert (ran.code, tree(home)) == (2, before) and "MEMCLI_FILE" in ran.err
    assert warnings_of(cli("sync", "--all-files", "--json"))[0] == "all_users"


def test_it_says_how_many_users_it_reaches_before_it_asks(cli, home, no_user_named):
    ran = cli("forget", "--word", "tea", "--all-files")
    assert ran.err.index("This reaches 2 users.") < ran.err.index("no terminal to ask")
    assert "reaches 1 user." in cli("sync", "--all-files", "--user", "ann").err


def test_forgetting_everything_names_the_other_agents(cli, home, ann, coder, notices):
    ann.forget(everything=True)
    last = of_the_memory(notices)[-1]
    assert last.code == "in_other_agent" and "coder" in last.message
    assert cli(*shlex.split(last.message.rpartition(": memcli ")[2]), "--yes").code == 0
    assert texts(coder) == [] and files_with(home, "周末") != []
    ran = cli("forget", "--everything", "--yes", "--json")
    assert warnings_of(ran) == ["no_conversations"]


def test_the_advice_for_a_memory_with_no_user_reaches_no_user(tmp_path, notices):
    (home := tmp_path / ".deer-flow/agents/coder").mkdir(parents=True)
    for folder in (home, home.parent.parent):
        shutil.copy(FIXTURES / "memory.json", folder)
    Memory(home / "memory.json", on_warning=notices.append).forget(everything=True)
    advice = of_the_memory(notices)[-1].message
    assert "--all-files" not in advice and "--file" in advice


@pytest.mark.parametrize("option", ["--user", "--agent", "--home", "--file"])
def test_a_second_target_does_not_replace_the_first(cli, home, option):
    assert cli("trace", "Exampleton", option, "ann", option, "bo").code == 2


def test_an_agents_folder_with_a_capital_is_not_passed_over(cli, root):
    (root / "agents/coder").rename(root / "agents/Coder")
    for command in CHECKS:
        ran = cli(*command, "--all-files", "--user", "ann")
        assert ran.code == 6 and "agents/Coder" in ran.err
    assert not (root / "agents/coder").exists()


def test_a_selector_that_cannot_fit_is_told(cli, path):
    assert cli("forget", "--word", "M\udcfcller", "--yes").code == 2
    assert warnings_of(cli("forget", "77c2", "--match", "tea", "--json")) == ["not_selected"]
