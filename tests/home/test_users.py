import json

import pytest

from memcli import Memory
from tests.home.deployment import ANN, BOB, database, put
from tests.support import Terminal, fact, tree


@pytest.mark.parametrize(
    "name", [ANN, "1bcb01bb", "1BCB01BB-5e", "1bcb01bb5eaf", "ann@example.com", "Ann@Example.com"]
)
def test_a_user_by_id_prefix_or_email(cli, home, name):
    before = tree(home)
    assert cli("list", "--count", "--user", name) == (0, "2\n", "")
    assert cli("list", "--ids", "--user", name, "--all-files").out.count(ANN) == 3
    assert Memory.locate(name, "coder").path == str(home / f"users/{ANN}/agents/coder/memory.json")
    assert tree(home) == before


def test_an_ambiguous_prefix_is_refused_and_an_exact_folder_wins(cli, home):
    put(home, twin := "1bcb01bb-0000-4000-8000-000000000000", None)
    ran = cli("add", "x", "--user", "1bcb01bb")
    assert ran.code == 2 and ANN in ran.err and twin in ran.err
    assert cli("list", "--count", "--user", "1bcb01bb-5").out == "2\n"
    put(home, "1bcb01bb", None, fact("a", "one"))
    assert cli("list", "--count", "--user", "1bcb01bb").out == "1\n"


@pytest.mark.parametrize(
    ("flags", "nearest"),
    [
        (["--user", "bop@example.com"], "bob@example.com"),
        (["--user", "752b10b"], "752b10b5"),
        (["--user", "752b10b6", "--all-files"], "752b10b5"),
    ],
)
def test_a_user_with_no_folder_is_told_the_nearest(cli, home, flags, nearest):
    ran = cli("list", "--json", *flags)
    warning = json.loads(ran.err.splitlines()[0])["warning"]
    assert ran.code == 0
    assert ran.json == []
    assert warning["code"] == "no_such_user"
    assert f"Nearest: {nearest}" in warning["message"]


def test_but_one_who_has_an_account_is_not_mistyped(cli, home):
    (connection := database(home)).execute("INSERT INTO users VALUES ('cy', 'cy@example.com', '')")
    ran = cli("list", "--user", "cy@example.com")
    connection.close()
    assert "no memory yet" in ran.err
    assert "Nearest" not in ran.err


def test_an_email_is_read_from_a_database_in_use(cli, home):
    (connection := database(home)).execute("INSERT INTO users VALUES ('cy', 'cy@example.com', '')")
    cli("add", "Is new here", "--user", "cy@example.com")
    connection.close()
    assert (home / "users/cy/memory.json").exists()


def test_a_damaged_database_never_makes_an_email_a_new_user(cli, home):
    (home / "data/deerflow.db").write_text("no database")
    before, ran = tree(home), cli("add", "x", "--user", "ann@example.com")
    assert (ran.code, tree(home)) == (6, before) and "by id instead" in ran.err
    ran = cli("files")
    assert (ran.code, len(ran.out.splitlines())) == (0, 3) and "cannot be read" in ran.err


def test_files_shows_emails_within_80_columns(cli, home):
    assert [
        (f["user"], f["agent"], f["email"], f["facts"]) for f in cli("files", "--json").json
    ] == [
        (ANN, None, "ann@example.com", 2),
        (ANN, "coder", "ann@example.com", 1),
        (BOB, None, "bob@example.com", 1),
    ]
    row = f"{BOB}\t-\t0\t1\t{home}/users/{BOB}/memory.json\tbob@example.com"
    assert cli("files").out.splitlines()[2] == row
    last = Terminal("files", columns=80, NO_COLOR="1").finish()[1].splitlines()[-1]
    assert last.split()[:5] == ["752b10b5", "-", "0", "1/100", "12"] and "bob@example.com" in last
    assert len(last) <= 80


def test_the_project_root_leads_where_it_leads_the_host(cli, tmp_path, monkeypatch):
    (tmp_path / ".deer-flow").mkdir()
    monkeypatch.setenv("DEER_FLOW_PROJECT_ROOT", str(root := tmp_path / "root"))
    assert cli("add", "x").code == 2
    root.mkdir()
    assert Memory.locate().path == str(root / ".deer-flow/users/default/memory.json")
    (root / "backend/.deer-flow").mkdir(parents=True)
    assert Memory.locate().path == str(root / "backend/.deer-flow/users/default/memory.json")
    monkeypatch.setenv("DEER_FLOW_HOME", str(tmp_path / "home"))
    assert Memory.locate().path == str(tmp_path / "home/users/default/memory.json")
