import json
import os
import re
from contextlib import closing

import pytest

from memcli import Home, InvalidError, Memory
from memcli._trace import related_files
from tests.home.deployment import ANN, BOB, database
from tests.support import Terminal, changed, load, save, sidecar, tree, with_summary


def places(found):
    return [(trace["place"], trace["id"] or trace["section"]) for trace in found]


def test_each_place_in_a_memory_and_who_wrote_it(cli, path):
    save(path, changed(load(path), "fact_3f9a10c4", sourceError="Said Zembla", note="in Zembla"))
    memory = Memory(path, actor="ann")
    live = memory.add("Was born in Zembla").id
    Memory(path, actor="bob").update(live, confidence=0.5)
    memory.delete(gone := memory.add("Left Zembla", category="zembla").id)
    memory.set_summary("topOfMind", "Misses Zembla.")
    memory.add("Cooks", category="zembla")
    (sidecar(path) / "kept-1.json").write_bytes('{"a": "ZEMBLA'.encode("utf-16"))
    path.with_name("memory.json.v1.bak").write_text('"one\\n\\u005aembla"')
    path.with_name("notes.txt").write_text("Zembla")
    before, ran = tree(path.parent), cli("trace", "--word", "zembla", "--json", "--strict")
    assert [
        (*place, t["revision"], t["actor"])
        for place, t in zip(places(ran.json), ran.json, strict=True)
    ] == [
        *[("side_text", "fact_3f9a10c4", None, memory.get("3f9a").source)] * 2,
        ("fact", live, 1, "ann"),
        ("summary", "topOfMind", 5, "ann"),
        ("history", gone, 3, "ann"),
        *[("copy", None, None, None)] * 2,
    ]
    assert ran.code == 1
    assert ran.err == ""
    assert tree(path.parent) == before
    assert ran.json == memory.trace(word="Zembla")
    assert list(ran.json[0]) == [
        "file",
        "place",
        "id",
        "section",
        "revision",
        "actor",
        "time",
        "text",
    ]
    assert cli("trace", "Zembla").code == 0
    assert f"fact {live} in revision 1 by ann at 20" in Terminal("trace", "Zembla").finish()[1]


def test_it_matches_as_forget_does(cli, memory):
    memory.add("Sails from Zembla\u2011on\u2011Sea")
    assert len(memory.trace("zembla-ON")) == 1 and len(memory.trace("embla")) == 1
    assert memory.trace(word="embla") == []
    memory.forget(match="zembla-on")
    assert cli("trace", "Zembla", "--strict") == (0, "", "Not found.\n")


def test_a_stale_write_counts_though_memcli_overrules_it(memory, path):
    stale = with_summary(memory.snapshot(), "Misses Exampleton.")
    memory.forget(word="Exampleton")
    save(path, stale)
    assert {("fact", "fact_77c2be01"), ("summary", "topOfMind")} <= set(
        places(memory.trace("Exampleton"))
    )


def test_a_damaged_history_is_searched_as_bytes(memory, path):
    memory.delete(memory.add("Left Zembla").id)
    history = sidecar(path) / "history.jsonl"
    history.write_bytes(history.read_bytes()[5:])
    assert [(t["file"], t["text"]) for t in memory.trace("Zembla")] == [
        (str(history), "Left Zembla")
    ]


def test_conversations_by_their_owner(cli, home):
    rows = {
        "threads_meta": [("t1", ANN, "2026-03-01 09:00:00"), ("t2", BOB, None), ("t3", ANN, None)],
        # The length of the first string reads as "A".
        "checkpoints": [("t1", "c", b"\xa7content\xd9AZembla is cold\xb1"), ("t2", "c", b"Zembla")],
        "writes": [("t1", b"Zembla"), ("t3", b"Zemblan"), ("ownerless", b"in Zembla")],
        "runs": [("deleted", ANN, json.dumps(json.dumps("Hello\nZembla")), "2026-03-02 09:00:00")],
    }
    connection = database(home)
    for table, own in rows.items():
        connection.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(own[0]))})", own)
    (upload := home / f"users/{ANN}/threads/t4/uploads/a.txt").parent.mkdir(parents=True)
    upload.write_text("A map of Zembla")
    for scope in ([], ["--all-files"]):
        ran = cli("trace", "--word", "Zembla", "--user", "ann@example.com", "--json", *scope)
        assert [(t["place"], t["id"]) for t in ran.json] == [
            ("conversation", thread) for thread in ("t4", "deleted", "t1", "ownerless")
        ]
        assert "cannot erase conversations, and 3 threads" in ran.err
    assert (
        ran.json[1]["time"] == "2026-03-02T09:00:00.000000Z"
        and ran.json[2]["text"] == "Zembla is cold"
    )
    connection.close()
    before = tree(home)
    assert "t2" in [trace["id"] for trace in Home().trace("Zembla")]
    assert list(Home().trace("hashword")) == [] and tree(home) == before


def test_it_says_where_it_could_not_look(cli, home):
    (home / "data/deerflow.db").write_text("no database")
    ran = cli("trace", "Zembla", "--user", ANN, "--strict")
    assert ran.code == 6 and "deerflow.db: not searched" in ran.err
    (home / "data/deerflow.db").unlink()
    (home / "config.yaml").unlink()
    ran = cli("trace", "Zembla", "--all-files", "--strict", "--json")
    assert ran.code == 0
    assert json.loads(ran.err)["warning"]["code"] == "no_conversations"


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
    monkeypatch.chdir(project)
    assert cli("trace", "Zembla", "--all-files", "--home", tmp_path / "far/away").code == 6


@pytest.mark.parametrize("env_file", [".env", "backend/.env"])
@pytest.mark.parametrize(
    "line", ["NAME=ROOT/prod.yaml", 'export NAME="ROOT/prod.yaml" # live', "NAME=../../prod.yaml"]
)
def test_the_config_that_deer_flows_env_file_names_counts(cli, tmp_path, env_file, line):
    home = tmp_path / "project/backend/.deer-flow"
    cli("add", "Keeps bees", "--home", home, "--user", ANN)
    database(home).close()
    with closing(database(tmp_path / "live")) as connection:
        connection.execute("INSERT INTO writes VALUES ('t9', 'In Zembla')")
    (tmp_path / "prod.yaml").write_text(f"database: {{sqlite_dir: {tmp_path}/live/data}}")
    line = line.replace("NAME", "DEER_FLOW_CONFIG_PATH").replace("ROOT", str(tmp_path))
    (tmp_path / "project" / env_file).write_text(f"SOME_KEY=1\n{line}\n")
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


@pytest.mark.parametrize("sign", [".jwt_secret", "threads", "users/x/threads", "an old database"])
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


def test_a_users_folder_that_was_set_aside_may_be_anyones(cli, home):
    cli("add", "Lives in Zembla", "--user", "mistyped")
    (home / "users/mistyped").rename(home / "users/.mistyped.set-aside")
    assert cli("forget", "--word", "Zembla", "--user", BOB, "--yes").code == 1
    cli("forget", "--everything", "--user", BOB, "--yes")
    assert cli("trace", "--everything", "--user", BOB, "--strict").code == 1


@pytest.mark.parametrize(("folder", "code"), [("/srv/db", 6), ("/app/backend/.deer-flow/data", 0)])
def test_a_database_that_is_out_of_reach_is_not_taken_for_searched(cli, home, folder, code):
    (home / "config.yaml").write_text(f"database: {{backend: sqlite, sqlite_dir: {folder}}}")
    assert cli("trace", "Zembla", "--user", ANN, "--strict").code == code


def test_the_proof_of_an_erasure_says_whose_and_when(cli, home):
    cli("forget", "--everything", "--user", BOB, "--yes")
    proof = cli("trace", "--everything", "--user", BOB, "--strict").err
    assert re.search(rf"No text was found\. .* the user {BOB} in .*, at \d{{4}}-", proof)


def test_a_damaged_memory_stops_no_other(cli, home):
    (path := home / f"users/{ANN}/memory.json").write_text('{"facts": ["Left Exampleton')
    os.utime(path, (0, 0))
    ran = cli("trace", "Exampleton", "--all-files", "--json")
    assert ran.code == 6
    assert [t["place"] for t in ran.json] == ["copy", "fact", "fact"]
    assert cli("trace", "Exampleton", "--user", ANN).code == 6


def test_it_reads_a_users_other_files_but_follows_no_link(home, tmp_path, monkeypatch):
    monkeypatch.setattr(related_files, "_CHUNK", 4)
    (soul := home / f"users/{ANN}/agents/idle/SOUL.md").write_text("Speaks of Zembla")
    (tmp_path / "elsewhere").write_text("Zembla")
    soul.with_name("link").symlink_to(tmp_path / "elsewhere")
    os.mkfifo(soul.with_name("pipe"))
    assert [trace["file"] for trace in Home().trace("Zembla")] == [str(soul)]


@pytest.mark.parametrize(
    "arguments", [[], [""], ["a", "--word", "b"], ["--word", "a", "--word", "b"]]
)
def test_bad_usage(cli, home, arguments):
    assert cli("trace", *arguments).code == cli("trace", "--all-files", *arguments).code == 2
    assert cli("trace", "x", "--file", "missing.json").code == 3
    with pytest.raises(InvalidError):
        Home().trace("\u200b")
