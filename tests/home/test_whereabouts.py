"""Finding the home and the conversations from deer-flow's config and its `.env`."""

import errno
import shutil
import sqlite3
from contextlib import closing
from unittest.mock import Mock

import pytest

from memcli._disk import database_places, env_file, host_config, noted_databases
from tests.home.deployment import ANN, BOB, database
from tests.support import Terminal, files_with


@pytest.mark.parametrize(
    "setting", ["database: {backend: postgres}", "checkpointer: {type: postgres}"]
)
def test_conversations_in_postgres_are_not_taken_for_searched(cli, home, setting):
    (home / "config.yaml").write_text(setting)
    forgot = cli("forget", "--word", "Exampleton", "--user", ANN, "--yes")
    assert forgot.code == 0
    assert "PostgreSQL, which memcli cannot search" in forgot.err
    traced = cli("trace", "Exampleton", "--user", ANN, "--strict")
    assert traced.code == 6
    assert "Not found, but not everything could be searched" in traced.err


@pytest.mark.parametrize("config", [None, "database: {backend: sqlite}"])
def test_forget_says_so_if_there_is_no_database(cli, home, config):
    (home / "config.yaml").unlink()
    if config:
        (home / "config.yaml").write_text(config)
    (home / "data/deerflow.db").unlink()
    forgot = cli("forget", "--word", "Exampleton", "--user", ANN, "--yes")
    assert forgot.code == 0
    assert "conversations were not searched" in forgot.err


@pytest.mark.parametrize(
    ("setting", "place"),
    [
        ("database: {backend: sqlite, sqlite_dir: ROOT/db}", "db/deerflow.db"),
        ("database: {backend: sqlite, sqlite_dir: $DATA}", "db/deerflow.db"),
        ("database: {backend: sqlite, sqlite_dir: db}", "project/backend/db/deerflow.db"),
        ("database: {backend: sqlite}", "project/backend/.deer-flow/data/deerflow.db"),
        ("checkpointer: {type: sqlite, connection_string: ROOT/old.db}", "old.db"),
        ("database: {sqlite_dir: ROOT/db}", "db/deerflow.db"),
        ("database: {sqlite_dir: HOME/other}", "HOME/other/deerflow.db"),
        ("checkpointer: {type: sqlite}", "HOME/store.db"),
        ("", "HOME/checkpoints.db"),
    ],
)
def test_conversations_are_searched_wherever_the_config_keeps_them(
    cli, home, tmp_path, monkeypatch, setting, place
):
    (tmp_path / "project/backend").mkdir(parents=True)
    config = tmp_path / "project/config.yaml"
    config.write_text(setting.replace("ROOT", str(tmp_path)).replace("HOME", str(home)))
    monkeypatch.setenv("DEER_FLOW_CONFIG_PATH", str(config))
    monkeypatch.setenv("DATA", str(tmp_path / "db"))
    (moved := tmp_path / place.replace("HOME", str(home))).parent.mkdir(parents=True, exist_ok=True)
    with closing(database(tmp_path / "project")) as connection:
        connection.execute("INSERT INTO writes VALUES ('t9', 'In Zembla')")
    (tmp_path / "project/data/deerflow.db").rename(moved)
    traced = cli("trace", "Zembla", "--user", ANN, "--strict", "--json")
    assert traced.code == 1
    assert [(it["place"], it["id"]) for it in traced.json] == [("conversation", "t9")]
    forgot = cli("forget", "--word", "Zembla", "--user", ANN, "--yes")
    assert forgot.code == 0
    assert "still has the text: t9" in forgot.err


def test_each_config_that_deer_flow_may_use_counts(cli, tmp_path, monkeypatch):
    project = tmp_path / "project"
    for home in (project / "backend/.deer-flow", tmp_path / "far/away"):
        assert cli("add", "Keeps bees", "--home", home, "--user", ANN).code == 0
    (project / "backend/config.yaml").write_text("config_version: 1")
    (project / "config.yaml").write_text("{config_version: 1, database: {backend: postgres}}")
    assert cli("trace", "Zembla", "--all-files", "--home", project / "backend/.deer-flow").code == 6
    (project / "docs").mkdir()
    for start in (project, project / "docs"):
        monkeypatch.chdir(start)
        assert cli("trace", "Zembla", "--all-files", "--home", tmp_path / "far/away").code == 6


@pytest.mark.parametrize("name", [".env", "backend/.env"])
@pytest.mark.parametrize(
    "line", ["NAME=ROOT/prod.yaml", 'export NAME="ROOT/prod.yaml" # live', "NAME=../../prod.yaml"]
)
def test_the_config_that_deer_flows_env_file_names_counts(cli, tmp_path, name, line):
    home = tmp_path / "project/backend/.deer-flow"
    cli("add", "Keeps bees", "--home", home, "--user", ANN)
    database(home).close()
    with closing(database(tmp_path / "live")) as connection:
        connection.execute("INSERT INTO writes VALUES ('t9', 'In Zembla')")
    (tmp_path / "prod.yaml").write_text(f"database: {{sqlite_dir: {tmp_path}/live/data}}")
    line = line.replace("NAME", "DEER_FLOW_CONFIG_PATH").replace("ROOT", str(tmp_path))
    (tmp_path / "project" / name).write_text(f"SOME_KEY=1\n{line}\n")
    tracing = ["trace", "Zembla", "--home", home, "--user", ANN, "--strict", "--json"]
    assert [trace["id"] for trace in cli(*tracing).json] == ["t9"]
    (tmp_path / "prod.yaml").unlink()
    assert cli(*tracing).code == 6
    assert cli("add", "Keeps hens", "--home", home, "--user", ANN).code == 0


def test_nothing_of_an_env_file_is_printed(cli, tmp_path):
    home = tmp_path / "project/backend/.deer-flow"
    cli("add", "Keeps bees", "--home", home, "--user", ANN)
    lines = "source ~/more\nDEER_FLOW_CONFIG_PATH=/etc/prod.yamlSOME_KEY=hunter22\n"
    (tmp_path / "project/.env").write_text(lines)
    code, shown = Terminal("trace", "Zembla", "--home", home, "--user", ANN).finish()
    assert code == 6
    assert "hunter22" not in shown and "dotenv" not in shown


def test_the_project_that_an_env_file_names_counts(cli, tmp_path):
    home = tmp_path / "project/backend/.deer-flow"
    cli("add", "Keeps bees", "--home", home, "--user", ANN)
    (tmp_path / "config.yaml").write_text("database: {backend: postgres}")
    (tmp_path / "project/.env").write_text(f"DEER_FLOW_PROJECT_ROOT={tmp_path}")
    assert "PostgreSQL" in cli("trace", "Zembla", "--home", home, "--user", ANN).err


@pytest.mark.parametrize(
    "sign", [".jwt_secret", "channels", "threads", "users/x/threads", "an old database"]
)
def test_a_served_home_gives_no_proof_until_its_project_is_known(cli, tmp_path, monkeypatch, sign):
    home = tmp_path / "far/away"
    cli("add", "Keeps bees", "--home", home, "--user", ANN)
    if sign == "an old database":
        database(home).close()
    else:
        (home / sign).mkdir(parents=True)
    with closing(database(tmp_path / "project/backend/.deer-flow")) as connection:
        connection.execute("INSERT INTO writes VALUES ('t9', 'In Zembla')")
    (config := tmp_path / "etc/config.yaml").parent.mkdir()
    config.write_text("database: {backend: sqlite, sqlite_dir: .deer-flow/data}")
    tracing = ["trace", "Zembla", "--home", home, "--user", ANN, "--strict", "--json"]

    for variable, value in {"CONFIG_PATH": config, "PROJECT_ROOT": tmp_path / "project"}.items():
        traced = cli(*tracing)
        assert traced.code == 6 and f"DEER_FLOW_{variable}" in traced.err
        monkeypatch.setenv(f"DEER_FLOW_{variable}", str(value))
    assert [trace["id"] for trace in cli(*tracing).json] == ["t9"]


@pytest.mark.parametrize("folder", [".deer-flow", "elsewhere"])
def test_a_deer_flow_that_runs_outside_a_checkout_is_searched(cli, tmp_path, folder):
    project = tmp_path / "project"
    cli("add", "Keeps bees", "--home", project / ".deer-flow", "--user", ANN)
    (project / "config.yaml").write_text(f"database: {{sqlite_dir: {folder}/data}}")
    with closing(database(project / folder)) as connection:
        connection.execute("INSERT INTO writes VALUES ('t9', 'In Zembla')")
    ann = ["--home", project / ".deer-flow", "--user", ANN, "--strict", "--json"]
    traced = cli("trace", "Zembla", *ann)
    assert traced.code == 1 and [trace["id"] for trace in traced.json] == ["t9"]
    assert cli("trace", "Exampleton", *ann).code == 0


def test_an_absolute_sqlite_dir_settles_where_the_conversations_are(cli, tmp_path, monkeypatch):
    project = tmp_path / "project"
    ann = ["--home", project / ".deer-flow", "--user", ANN]
    cli("add", "Keeps bees", *ann)
    (project / ".deer-flow/.jwt_secret").touch()
    (project / "config.yaml").write_text("database: {sqlite_dir: .deer-flow/data}")
    monkeypatch.setenv("DEER_FLOW_PROJECT_ROOT", str(project))
    with closing(database(tmp_path / "started/here/.deer-flow")) as connection:
        connection.execute("INSERT INTO writes VALUES ('t9', 'In Zembla')")
    traced = cli("trace", "Zembla", *ann, "--strict")
    assert traced.code == 6 and "`sqlite_dir` an absolute path" in traced.err

    absolute = tmp_path / "started/here/.deer-flow/data"
    (project / "config.yaml").write_text(f"database: {{sqlite_dir: {absolute}}}")
    traced = cli("trace", "Zembla", *ann, "--strict", "--json")
    assert traced.code == 1 and [trace["id"] for trace in traced.json] == ["t9"]


@pytest.mark.parametrize(("backend", "code"), [("sqlite", 6), ("memory", 0)])
def test_a_served_home_gives_no_proof_while_the_usual_database_is_missing(
    cli, tmp_path, backend, code
):
    home = tmp_path / "project/backend/.deer-flow"
    cli("add", "Keeps bees", "--home", home, "--user", ANN)
    (home / ".jwt_secret").touch()
    (tmp_path / "project/config.yaml").write_text(f"database: {{backend: {backend}}}")
    assert cli("trace", "Zembla", "--home", home, "--user", ANN, "--strict").code == code


@pytest.mark.parametrize("start", ["project", "project/backend"])
def test_the_home_that_an_env_file_names_is_the_one_that_is_meant(
    cli, tmp_path, monkeypatch, start
):
    for variable in ("DEER_FLOW_HOME", "MEMCLI_FILE"):
        monkeypatch.delenv(variable, raising=False)
    moved, usual = tmp_path / "disk/data", tmp_path / "project/backend/.deer-flow"
    cli("add", "Lives in Zembla", "--home", moved, "--user", ANN)
    usual.mkdir(parents=True)
    (tmp_path / "project/.env").write_text(f"DEER_FLOW_HOME={moved}")
    monkeypatch.chdir(tmp_path / start)
    assert cli("trace", "Zembla", "--user", ANN, "--strict").code == 1

    cli("add", "Keeps bees", "--home", usual, "--user", ANN)
    traced = cli("trace", "Zembla", "--user", ANN, "--strict")
    assert traced.code == 2 and "two homes" in traced.err
    (tmp_path / "project/.env").write_text("DEER_FLOW_HOME=.deer-flow")
    assert cli("trace", "bees", "--user", ANN, "--strict").code == 1


@pytest.mark.parametrize("has_backend", [True, False])
@pytest.mark.parametrize(
    "lines",
    [
        "DEER_FLOW_HOME=$HOME/disk/.deer-flow",
        "DATA=ROOT/disk\nDEER_FLOW_HOME=$DATA/.deer-flow",
        'DEER_FLOW_HOME="$PWD/../disk/.deer-flow"',
        "DEER_FLOW_HOME=../disk/.deer-flow",
        "DEER_FLOW_PROJECT_ROOT=ROOT/disk",
    ],
)
def test_an_env_file_is_read_as_the_start_scripts_read_it(
    cli, tmp_path, monkeypatch, lines, has_backend
):
    for variable in ("DEER_FLOW_HOME", "MEMCLI_FILE"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    cli("add", "Lives in Zembla", "--home", tmp_path / "disk/.deer-flow", "--user", ANN)
    (project := tmp_path / "project").mkdir()
    (project / "config.yaml").write_text("config_version: 1")
    if has_backend:
        (project / "backend/.deer-flow").mkdir(parents=True)
    (project / ".env").write_text(lines.replace("ROOT/", f"{tmp_path}/"))
    monkeypatch.chdir(project)
    assert cli("trace", "Zembla", "--user", ANN, "--strict").code == 1


@pytest.mark.parametrize("named", ["$(pwd)/../disk", "$NOT_SET_HERE/disk", "../still-empty"])
def test_an_old_home_is_not_taken_for_the_one_that_an_env_file_names(
    cli, tmp_path, monkeypatch, named
):
    for variable in ("DEER_FLOW_HOME", "MEMCLI_FILE"):
        monkeypatch.delenv(variable, raising=False)
    old = tmp_path / "project/backend/.deer-flow"
    cli("add", "Lives in Zembla", "--home", old, "--user", ANN)
    (tmp_path / "still-empty").mkdir()
    (tmp_path / "project/.env").write_text(f"DEER_FLOW_HOME={named}")
    monkeypatch.chdir(tmp_path / "project")
    forgetting = ["forget", "--word", "Zembla", "--user", ANN, "--yes"]
    refused = cli(*forgetting)
    assert refused.code == 2 and "--home" in refused.err
    assert files_with(old, "Zembla")
    assert cli(*forgetting, "--home", old).code == 0


@pytest.mark.parametrize("config", ["project/config.yaml", "etc/config.yaml"])
def test_a_projects_database_is_searched_though_its_home_lies_elsewhere(
    cli, tmp_path, monkeypatch, config
):
    cli("add", "Keeps bees", "--home", tmp_path / "far/away", "--user", ANN)
    with closing(database(tmp_path / "project/.deer-flow")) as connection:
        connection.execute("INSERT INTO writes VALUES ('t9', 'In Zembla')")
    (tmp_path / config).parent.mkdir(exist_ok=True)
    (tmp_path / config).write_text("database: {sqlite_dir: .deer-flow/data}")
    monkeypatch.setenv("DEER_FLOW_PROJECT_ROOT", str(tmp_path / "project"))
    monkeypatch.setenv("DEER_FLOW_CONFIG_PATH", str(tmp_path / config))
    ann = ["--home", tmp_path / "far/away", "--user", ANN, "--strict", "--json"]
    assert [trace["id"] for trace in cli("trace", "Zembla", *ann).json] == ["t9"]


def test_an_address_is_not_called_unknown_while_there_is_no_database(cli, tmp_path):
    cli("add", "Keeps bees", "--home", home := tmp_path / "far/away", "--user", ANN)
    database(tmp_path / "project").close()
    tracing = ["trace", "bees", "--home", home, "--user", "ann@example.com"]
    refused = cli(*tracing)
    assert refused.code == 3 and "make `data` a link" in refused.err
    (home / "data").symlink_to(tmp_path / "project/data")
    assert "Keeps bees" in cli(*tracing).out


def test_an_env_file_that_cannot_be_read_is_not_passed_over(cli, tmp_path, monkeypatch):
    def refuse(path, mode):
        raise PermissionError(errno.EACCES, "Permission denied", path)

    for variable in ("DEER_FLOW_HOME", "MEMCLI_FILE"):
        monkeypatch.delenv(variable, raising=False)
    usual = tmp_path / "project/backend/.deer-flow"
    cli("add", "Lives in Zembla", "--home", usual, "--user", ANN)
    (tmp_path / "project/.env").write_text(f"DEER_FLOW_HOME={tmp_path}/disk")
    monkeypatch.setattr(env_file, "open", refuse, raising=False)  # root can read any file
    monkeypatch.chdir(tmp_path / "project")

    refused = cli("add", "Keeps bees", "--user", ANN)
    assert refused.code == 2 and "may set DEER_FLOW_HOME" in refused.err
    assert not files_with(usual, "Keeps bees")

    monkeypatch.setenv("DEER_FLOW_HOME", str(usual))
    assert cli("delete", "--word", "Zembla", "--user", ANN, "--yes").code == 0
    refused = cli("preview", "--user", ANN)
    assert refused.code == 2 and "may set DEER_FLOW_CONFIG_PATH" in refused.err

    (config := tmp_path / "project/config.yaml").write_text("config_version: 1")
    monkeypatch.setenv("DEER_FLOW_CONFIG_PATH", str(config))
    assert cli("preview", "--user", ANN).code == 0


@pytest.mark.parametrize(
    "line", ["source ../other.env", ". ../other.env", "export A=1 DEER_FLOW_HOME=../disk"]
)
def test_an_env_file_that_needs_a_shell_is_not_passed_over(cli, tmp_path, monkeypatch, line):
    for variable in ("DEER_FLOW_HOME", "MEMCLI_FILE"):
        monkeypatch.delenv(variable, raising=False)
    cli("add", "Keeps bees", "--home", tmp_path / "project/backend/.deer-flow", "--user", ANN)
    monkeypatch.chdir(tmp_path / "project")
    (tmp_path / "project/.env").write_text(f"SOME_KEY=1\n{line}\n")
    refused = cli("trace", "Zembla", "--all-files", "--strict")
    assert refused.code == 2 and "may set DEER_FLOW_HOME" in refused.err
    (tmp_path / "project/.env").write_text(f"SOME_KEY=1\n# {line}\n")
    assert cli("trace", "Zembla", "--all-files", "--strict").code == 0


@pytest.fixture
def usual_home(cli, tmp_path):
    """A checkout with deer-flow's own setting, which is relative to the current folder."""
    home = tmp_path / "project/backend/.deer-flow"
    cli("add", "Keeps bees", "--home", home, "--user", ANN)
    database(home).close()
    (tmp_path / "project/config.yaml").write_text("database: {sqlite_dir: .deer-flow/data}")
    with closing(database(tmp_path / "scripts/.deer-flow")) as connection:
        connection.execute("INSERT INTO writes VALUES ('t9', 'In Zembla')")
    return home


def threads_found(cli, home):
    traced = cli("trace", "Zembla", "--home", home, "--user", ANN, "--json")
    assert traced.code == 0
    return [trace["id"] for trace in traced.json]


def test_a_database_that_the_adapter_has_noted_is_searched(cli, usual_home, tmp_path):
    scripts = tmp_path / "scripts/.deer-flow"
    for folder in (usual_home, tmp_path / "never made", scripts, scripts):
        noted_databases.note(str(usual_home), str(folder / "data/deerflow.db"))
    assert len(noted_databases.noted_in(str(usual_home))) == 1
    assert threads_found(cli, usual_home) == ["t9"]


def test_so_is_one_in_the_current_folder_but_not_another_homes(cli, usual_home, monkeypatch):
    monkeypatch.chdir("scripts")
    assert threads_found(cli, usual_home) == ["t9"]
    cli("add", "Keeps hens", "--home", ".deer-flow", "--user", "bob")
    assert threads_found(cli, usual_home) == []


def test_a_noted_database_that_has_gone_gives_no_proof(cli, usual_home, tmp_path):
    noted_databases.note(str(usual_home), str(tmp_path / "scripts/.deer-flow/data/deerflow.db"))
    (tmp_path / "scripts").rename(tmp_path / "renamed")
    tracing = ["trace", "Zembla", "--home", usual_home, "--user", ANN, "--strict"]
    traced = cli(*tracing)
    assert traced.code == 6 and ".memcli-databases" in traced.err
    note = usual_home / ".memcli-databases"
    note.write_text(note.read_text().replace("scripts/", "renamed/"))
    assert cli(*tracing).code == 1


@pytest.mark.parametrize("command", [["add", "Keeps hens"], ["list"], ["trace", "bees"]])
def test_an_address_makes_no_user_while_the_accounts_are_elsewhere(cli, tmp_path, command):
    cli("add", "Keeps bees", "--home", home := tmp_path / "far/away", "--user", ANN)
    refused = cli(*command, "--home", home, "--user", "ann@example.com")
    assert refused.code == 3 and "make `data` a link" in refused.err
    assert [folder.name for folder in (home / "users").iterdir()] == [ANN]


def test_an_account_beats_a_folder_that_was_made_for_its_address(cli, tmp_path):
    ann = ["--home", home := tmp_path / "new", "--user", "ann@example.com"]
    assert cli("add", "Keeps hens", *ann).code == 0  # deer-flow has not run yet
    cli("add", "Keeps bees", "--home", home, "--user", ANN)
    assert cli("trace", "bees", *ann, "--strict").code == 3
    database(home).close()
    assert "Keeps bees" in cli("list", *ann).out


def test_a_chat_apps_user_may_have_an_id_like_an_address(cli, tmp_path):
    bob = ["--home", home := tmp_path / "new", "--user", "bob@im.example"]
    cli("add", "Keeps hens", *bob)
    (next((home / "users").iterdir()) / "threads").mkdir()
    assert "Keeps hens" in cli("list", *bob).out


def test_a_proof_names_the_address_that_was_given(cli, usual_home):
    ann = ["--home", usual_home, "--user", "ann@example.com"]
    cli("forget", "--everything", "--yes", *ann)
    with closing(sqlite3.connect(usual_home / "data/deerflow.db")) as connection, connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        for (table,) in tables.fetchall():
            if table != "users":
                connection.execute(f"DELETE FROM {table}")
    assert f"searched the user {ANN} (ann@example.com)" in cli("trace", "--everything", *ann).err


@pytest.mark.parametrize("by", ["the adapter's note", "the config", "one that `.env` names"])
def test_an_old_database_in_the_home_does_not_answer_alone_for_an_address(
    cli, usual_home, tmp_path, monkeypatch, by
):
    moved = usual_home.rename(tmp_path / "moved")
    with closing(database(usual_home)) as live:  # a new one, with new accounts
        live.execute("UPDATE users SET id = 'new-' || id")
    if by == "the adapter's note":
        noted_databases.note(str(moved), str(usual_home / "data/deerflow.db"))
    else:
        monkeypatch.setenv("DEER_FLOW_PROJECT_ROOT", str(tmp_path / "project"))
    if by == "one that `.env` names":
        config = (tmp_path / "project/config.yaml").rename(tmp_path / "other.yaml")
        (tmp_path / "project/.env").write_text(f"DEER_FLOW_CONFIG_PATH={config}\n")
    for user in (ANN, BOB):
        (moved / f"users/new-{user}").mkdir()
        assert cli("add", "Keeps hens", "--home", moved, "--user", f"new-{user}").code == 0
    tracing = ["trace", "hens", "--home", moved, "--user", "ann@example.com", "--strict"]
    refused = cli(*tracing)
    assert refused.code == 2 and f"new-{ANN}" in refused.err
    assert "unknown_user" not in cli("doctor", "--all-files", "--home", moved).out
    (moved / "data/deerflow.db").unlink()
    assert "Keeps hens" in cli(*tracing).out


@pytest.mark.parametrize(
    ("more", "databases"),
    [
        ("", [".deer-flow/data/deerflow.db"]),
        ("2", [".deer-flow/data2/deerflow.db"]),
        ("\ncheckpointer: {type: sqlite}", [".deer-flow/data/deerflow.db", "/home/store.db"]),
    ],
)
def test_a_setting_that_only_begins_like_the_stock_one(tmp_path, more, databases):
    config = tmp_path / "config.yaml"
    config.write_text(f"database:\n  backend: sqlite\n  sqlite_dir: .deer-flow/data{more}\n")
    assert host_config.sqlite_databases(str(config), "/home") == databases


def test_a_damaged_database_that_is_not_the_gateways_stops_only_the_proof(cli, usual_home):
    (usual_home / "checkpoints.db").write_text("This is no database. " * 10)
    cli("forget", "--word", "bees", "--all-files", "--yes", "--home", usual_home)
    listed = cli("list", "--home", usual_home, "--user", "ann@example.com")
    assert (listed.code, listed.out) == (0, "")
    assert cli("trace", "bees", "--all-files", "--strict", "--home", usual_home).code == 6


def test_doctor_finds_a_mistyped_user_by_a_database_outside_the_home(
    cli, usual_home, tmp_path, monkeypatch
):
    (usual_home / "data").rename(tmp_path / "db")
    (tmp_path / "project/config.yaml").write_text(f"database: {{sqlite_dir: {tmp_path / 'db'}}}")
    for user in (BOB, "typo"):
        assert cli("add", "Keeps hens", "--home", usual_home, "--user", user).code == 0
    search = Mock(wraps=database_places.whereabouts_of)
    monkeypatch.setattr(database_places, "whereabouts_of", search)
    (problem,) = cli("doctor", "--all-files", "--home", usual_home, "--json").json["problems"]
    assert problem["code"] == "unknown_user" and "typo" in problem["message"]
    assert search.call_count == 1


@pytest.mark.parametrize("setting", ["backend: postgres", "sqlite_dir: /nowhere"])
def test_doctor_calls_nobody_unknown_by_an_old_database(cli, usual_home, tmp_path, setting):
    (tmp_path / "project/config.yaml").write_text(f"database: {{{setting}}}")
    assert cli("add", "Keeps hens", "--home", usual_home, "--user", "newcomer").code == 0
    assert cli("doctor", "--all-files", "--strict", "--home", usual_home).code == 0


def test_an_old_database_does_not_answer_for_postgres(cli, usual_home, tmp_path):
    (tmp_path / "project/config.yaml").write_text("database: {backend: postgres}")
    refused = cli("add", "Keeps hens", "--home", usual_home, "--user", "ann@example.com")
    assert refused.code == 3 and "Give the user's id" in refused.err


def test_a_variable_does_not_give_a_home_to_a_checkout_that_has_its_own(
    cli, usual_home, tmp_path, monkeypatch
):
    (tmp_path / "project/config.yaml").write_text("config_version: 1")
    cli("add", "Keeps hens", "--home", other := tmp_path / "other", "--user", "other-id")
    (other / ".jwt_secret").touch()
    monkeypatch.setenv("DEER_FLOW_HOME", str(other))
    monkeypatch.chdir(tmp_path / "project")
    assert cli("forget", "--word", "hens", "--yes", "--user", "ann@example.com").code == 3
    assert cli("trace", "Zembla", "--strict", "--user", "other-id").code == 6
    shutil.rmtree(usual_home / "users")
    assert cli("trace", "Zembla", "--strict", "--user", "other-id").code == 0
