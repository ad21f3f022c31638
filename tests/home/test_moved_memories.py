"""deer-flow's `storage_path`, with a home that still has the memories from before."""

import shlex
from contextlib import closing

import pytest

from tests.home import deployment
from tests.home.deployment import database
from tests.support import files_with, tree

ANN = ["--user", "ann"]


@pytest.fixture
def old(cli, tmp_path, monkeypatch):
    home = tmp_path / "project/backend/.deer-flow"
    cli("add", "Lives in Zembla", "--home", home, *ANN)
    database(home).close()
    monkeypatch.setenv("DEER_FLOW_HOME", str(home))
    monkeypatch.delenv("MEMCLI_FILE", raising=False)
    return home


def configure(tmp_path, memory):
    (tmp_path / "project/config.yaml").write_text(f"memory:\n  {memory}\n")


@pytest.fixture(params=["absolute", "relative", "by a variable"])
def moved(request, cli, old, tmp_path, monkeypatch):
    folder = old / "inside" if request.param == "relative" else tmp_path / "disk"
    cli("add", "Lives in Zembla", "--home", folder, *ANN)
    monkeypatch.setenv("DISK", str(folder))
    setting = {"absolute": folder, "relative": "inside", "by a variable": "$DISK"}[request.param]
    configure(tmp_path, f"backend_config:\n    storage_path: {setting}")
    return folder


@pytest.mark.parametrize(
    "command",
    [
        ["add", "Keeps bees", *ANN],
        ["list", *ANN],
        ["delete", "--word", "Zembla", "--yes", *ANN],
        ["delete", "--word", "Zembla", "--yes", "--all-files"],
        ["list", "--all-files"],
        ["doctor", "--all-files"],
        ["files"],
        ["watch", "--all-files"],
        ["backup", "all.tar"],
        ["restore", "all.tar", "--yes"],
    ],
    ids=" ".join,
)
def test_a_command_on_the_old_place_is_refused(cli, old, moved, command):
    before = tree(old)
    refused = cli(*command)
    assert refused.code == 2 and f"keeps the memory in {moved}" in refused.err
    assert tree(old) == before


def test_the_old_place_can_be_erased_but_gives_no_proof(cli, old, moved):
    forgot = cli("forget", "--word", "Zembla", "--yes", *ANN)
    assert forgot.code == 1 and str(moved) in forgot.err
    assert not files_with(old / "users", "Zembla")
    assert cli("trace", "Exampleton", "--strict", *ANN).code == 6


def test_a_prune_of_the_old_place_fails_though_it_has_nothing_to_erase(cli, moved):
    pruned = cli("prune", "--all-files", "--older-than", "0s", "--yes")
    assert pruned.code == 1 and str(moved) in pruned.err


def test_doctor_calls_no_agent_unknown_while_it_cannot_find_the_home(cli, tmp_path):
    cli("add", "Keeps bees", "--home", folder := tmp_path / "disk", *ANN, "--agent", "coder")
    (folder / ".retrieval").mkdir()
    assert "unknown_agent" not in cli("doctor", "--all-files", "--home", folder).out
    (folder / ".jwt_secret").touch()
    assert "unknown_agent" in cli("doctor", "--all-files", "--home", folder).out


def test_a_variable_may_name_the_moved_folder(cli, old, moved, tmp_path, monkeypatch):
    (old / "users/ann/USER.md").write_text("Keeps hens")
    monkeypatch.setenv("DEER_FLOW_HOME", str(moved))
    monkeypatch.chdir(tmp_path / "project")
    assert "USER.md" in cli("trace", "hens", *ANN).out


def test_a_dry_run_on_the_old_place_says_that_it_is_not_all(cli, moved):
    assert str(moved) in cli("forget", "--word", "Zembla", "--dry-run", *ANN).err


def test_the_advice_works(cli, moved, tmp_path, monkeypatch):
    monkeypatch.setenv("DEER_FLOW_PROJECT_ROOT", str(tmp_path / "project"))
    assert cli("forget", "--word", "Zembla", "--yes", "--home", moved, *ANN).code == 1
    assert cli("trace", "Zembla", "--strict", "--home", moved, *ANN).code == 1  # the old memory
    cli("forget", "--word", "Zembla", "--yes", *ANN)
    assert cli("forget", "--word", "Zembla", "--yes", "--home", moved, *ANN).code == 0
    traced = cli("trace", "Zembla", "--strict", "--home", moved, *ANN)
    assert (traced.code, traced.err.count("warning")) == (0, 0)


def test_one_file_for_all_users_leaves_the_custom_agents_in_the_home(cli, old, tmp_path):
    cli("add", "Lives in Zembla", "--file", shared := tmp_path / "shared.json")
    configure(tmp_path, f"storage_path: {shared}")
    refused = cli("delete", "--word", "Zembla", "--yes", *ANN)
    assert refused.code == 2 and "--file" in refused.err
    assert cli("add", "Keeps bees", *ANN, "--agent", "coder").code == 0
    (old / ".retrieval").mkdir()  # deer-flow 2.1 ignores a setting that names a file
    assert cli("list", *ANN).code == 0


def test_a_folder_that_has_the_homes_own_name(cli, old, tmp_path):
    cli("add", "Lives in Zembla", "--home", old / old.name, *ANN)
    configure(tmp_path, f"backend_config: {{storage_path: {old.name}}}")
    assert cli("list", *ANN).code == 2
    assert cli("list", "--home", old / old.name, *ANN).code == 0


def test_a_place_that_only_a_container_has_stops_only_the_proof(cli, old, tmp_path):
    configure(tmp_path, "backend_config: {storage_path: /app/backend/.deer-flow}")
    assert cli("add", "Keeps bees", *ANN).code == 0
    assert cli("trace", "Exampleton", "--strict", *ANN).code == 6


@pytest.mark.parametrize("setting", ["memory.json # as shipped", '""', "HOME", "."])
def test_a_setting_that_moves_nothing_changes_nothing(cli, old, tmp_path, setting):
    configure(tmp_path, f"storage_path: {setting.replace('HOME', str(old))}")
    assert cli("add", "Keeps bees", *ANN).code == 0
    assert cli("trace", "Exampleton", "--strict", *ANN).code == 0


@pytest.mark.parametrize("by", ["the variable", "a link to the database"])
def test_the_agents_of_a_moved_folder_are_configured_in_the_home(
    cli, old, moved, tmp_path, monkeypatch, by
):
    (old / "users/ann/agents/coder").mkdir(parents=True)
    (old / "users/ann/agents/coder/config.yaml").write_text("name: coder")
    (old / "users/ann/threads").mkdir()  # she comes through a chat app
    if by != "the variable":
        monkeypatch.delenv("DEER_FLOW_HOME")
        (moved / "data").symlink_to(old / "data")
    for agent in ("coder", "typo"):
        cli("add", "Keeps bees", "--home", moved, *ANN, "--agent", agent)
    said = cli("doctor", "--all-files", "--home", moved).out
    assert "the agent typo" in said and "the agent coder" not in said and "unknown_user" not in said


def test_with_one_file_for_all_users_a_backup_saves_the_rest(cli, old, tmp_path):
    cli("add", "Lives in Zembla", "--file", shared := tmp_path / "shared.json")
    configure(tmp_path, f"storage_path: {shared}")
    saved = cli("backup", "all.tar")
    assert saved.code == 0 and f"keeps the memory in {shared}" in saved.err


@pytest.mark.parametrize("named_by", ["the option", "the variable", "only the config"])
def test_a_search_of_the_moved_folder_also_takes_the_users_files_in_the_home(
    cli, old, moved, tmp_path, monkeypatch, named_by
):
    if named_by == "the variable":
        monkeypatch.setenv("DEER_FLOW_HOME", str(moved))
        monkeypatch.setenv("DEER_FLOW_PROJECT_ROOT", str(tmp_path / "project"))
    elif named_by == "only the config":
        monkeypatch.delenv("DEER_FLOW_HOME")
        monkeypatch.setenv("DEER_FLOW_CONFIG_PATH", str(tmp_path / "project/config.yaml"))
    cli("add", "Keeps bees", "--home", moved, *ANN, "--agent", "coder")
    (old / "users/ann/agents/coder").mkdir(parents=True)
    (old / "users/ann/agents/coder/SOUL.md").write_text("Knows Quuxville.")
    for agent in ([], ["--agent", "coder"]):
        traced = cli("trace", "Quuxville", "--strict", "--home", moved, *ANN, *agent)
        assert traced.code == 1 and "SOUL.md" in traced.out
    forgot = cli("forget", "--word", "Quuxville", "--yes", "--home", moved, *ANN)
    assert forgot.code == 1 and "also in this home" in forgot.err


def test_a_moved_folder_whose_home_is_unknown_gives_no_proof(cli, old, tmp_path, monkeypatch):
    (moved := tmp_path / "memories").mkdir()
    cli("add", "Keeps bees", "--home", moved, "--user", deployment.ANN, "--agent", "coder")
    (moved / ".retrieval").mkdir()
    config = f"database: {{sqlite_dir: {old}/data}}\nmemory: {{storage_path: {moved}}}"
    (tmp_path / "elsewhere.yaml").write_text(config)
    monkeypatch.setenv("DEER_FLOW_CONFIG_PATH", str(tmp_path / "elsewhere.yaml"))
    monkeypatch.setenv("DEER_FLOW_HOME", str(moved))
    tracing = ("trace", "Quuxville", "--strict", "--user", deployment.ANN)
    assert cli(*tracing).code == 6
    assert "unknown_agent" not in cli("doctor", "--all-files").out
    monkeypatch.setenv("DEER_FLOW_HOME", str(old))
    assert cli(*tracing, "--home", moved).code == 0


def test_doctor_advises_clearing_what_a_deleted_agent_has_left(cli, old, moved):
    (old / "users/ann/threads").mkdir()
    cli("add", "Keeps bees", "--home", moved, *ANN, "--agent", "coder")
    found = cli("doctor", "--all-files", "--home", moved, "--json").json["problems"]
    (fix,) = [problem["fix"] for problem in found if problem["code"] == "unknown_agent"]
    cli(*shlex.split(fix)[1:], "--yes")
    assert cli("list", "--home", moved, *ANN, "--agent", "coder").out == ""
    assert "unknown_agent" not in cli("doctor", "--all-files", "--home", moved).out


@pytest.fixture(params=["the memories", "the database", "both"])
def served(request, cli, tmp_path, monkeypatch):
    """The options that name the memories of a gateway which keeps its agents in its database."""
    home = tmp_path / "project/backend/.deer-flow"
    memories = home if request.param == "the database" else tmp_path / "disk"
    databases = home if request.param == "the memories" else tmp_path / "databases"
    with closing(database(home)) as from_before_the_move:
        from_before_the_move.execute("DELETE FROM users")
    with closing(database(databases)) as live:
        live.execute("CREATE TABLE agents (user_id, name)")
        live.execute("INSERT INTO agents VALUES (?, 'coder')", [deployment.ANN])
    config = f"database: {{sqlite_dir: {databases}/data}}\nmemory: {{storage_path: {memories}}}\n"
    (tmp_path / "project/config.yaml").write_text(config)
    (home / "users" / deployment.ANN / "threads").mkdir(parents=True)
    (memories / ".retrieval").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.delenv("MEMCLI_FILE", raising=False)
    where = ["--home", memories]
    assert cli("add", "Keeps bees", *where, "--user", deployment.ANN, "--agent", "coder").code == 0
    return where


def test_an_agent_that_the_gateways_database_has_is_no_deleted_one(cli, served):
    assert "unknown_" not in cli("doctor", "--all-files", *served).out


def test_the_gateways_accounts_count_for_every_command(cli, served):
    assert "ann@example.com" in cli("files", "--json", *served).out
    assert cli("add", "Keeps hens", *served, "--user", "bob@example.com").code == 0
    assert cli("add", "Keeps hens", *served).code == 2  # whose?
    assert cli("backup", "all.tar", *served).code == 0
    assert cli("restore", "all.tar", "--dry-run", *served, "--user", "ann@example.com").code == 0


def test_another_deployments_accounts_do_not_count(cli, served, tmp_path):
    with open(tmp_path / "project/config.yaml", "a") as config:
        config.write("config_version: 1\n")
    scratch = ["--home", tmp_path / "scratch"]
    assert cli("add", "Keeps hens", *scratch).code == 0
    assert cli("add", "Keeps hens", *scratch, "--user", deployment.ANN).code == 0
    assert "ann@example.com" not in cli("files", "--json", *scratch).out
    (tmp_path / "scratch/.retrieval").mkdir()
    assert cli("trace", "Zembla", "--strict", "--all-files", *scratch).code == 6


@pytest.mark.parametrize("has_old_database", [False, True])
def test_a_restore_finds_the_account_on_a_new_server(cli, served, tmp_path, has_old_database):
    cli("add", "Keeps hens", *served, "--user", deployment.ANN)
    cli("backup", archive := tmp_path / "ann.tar", *served, "--user", deployment.ANN)
    (home := tmp_path / "second/backend/.deer-flow").mkdir(parents=True)
    if has_old_database:
        database(home).close()
    with closing(database(tmp_path / "new")) as live:
        live.execute("UPDATE users SET id = 'new-' || id")
    (tmp_path / "second/config.yaml").write_text(f"database: {{sqlite_dir: {tmp_path}/new/data}}")
    assert cli("restore", archive, "--home", home, "--yes").code == 3  # for the agent, below
    assert [folder.name for folder in (home / "users").iterdir()] == [f"new-{deployment.ANN}"]
    assert not list(home.glob("users/*/agents/coder"))  # which this server does not have


def test_an_address_that_only_an_old_database_has_is_refused(cli, old, tmp_path):
    with closing(database(tmp_path / "new")) as live:
        live.execute("DELETE FROM users WHERE id = ?", [deployment.BOB])
    (tmp_path / "project/config.yaml").write_text(f"database: {{sqlite_dir: {tmp_path}/new/data}}")
    refused = cli("add", "Keeps hens", "--user", "bob@example.com")
    assert refused.code == 3 and deployment.BOB in refused.err
    assert cli("add", "Keeps hens", "--user", "ann@example.com").code == 0


def test_a_moved_folder_gives_no_proof_away_from_its_project(cli, tmp_path):
    cli("add", "Keeps bees", "--home", disk := tmp_path / "disk", *ANN)
    (disk / ".retrieval").mkdir()
    traced = cli("trace", "Zembla", "--strict", "--home", disk, *ANN)
    assert traced.code == 6 and "DEER_FLOW_PROJECT_ROOT" in traced.err
