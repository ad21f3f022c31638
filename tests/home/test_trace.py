import json
import os
import re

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
