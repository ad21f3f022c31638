"""`delete`, `import` and `repair` on all files, `files --sort`, and `trace --everything`."""

import os
import re
from contextlib import closing
from pathlib import Path

import pytest

from memcli import Home, Memory
from tests.home.deployment import ANN, BOB, database
from tests.support import Terminal, host_of, shell, sidecar, texts, tree, warnings_of

pytestmark = pytest.mark.both_layouts


def damage(memory, fact_id):
    host = host_of(memory.path)
    file = host.file_of(fact_id) if host else Path(memory.path)
    file.write_bytes(file.read_bytes()[:60])
    for saved in (file, memory.path):
        os.utime(saved, (0, 0))


def test_a_damaged_file_stops_no_other_and_a_rerun_finishes(cli, home, ann, coder, bob):
    Home(home).sync()
    damage(ann, "town")
    delete = "delete", "--all-files", "--match", "e", "--yes"
    ran = cli(*delete)
    assert ran.code == 6
    assert texts(coder) == []
    assert texts(bob) == []
    assert "error: ann@example.com (" in ran.err and "Not every memory is done" in ran.err
    assert ran.out == "ann@example.com/coder: 1 fact deleted\nbob@example.com: 1 fact deleted\n"
    shell(re.search("`(memcli repair.*?)`", ran.err)[1])
    assert cli(*delete).code == 0
    assert texts(ann) == []


def test_a_fact_that_arrives_during_the_question_is_spared(home, ann, bob):
    terminal = Terminal("delete", "--all-files", "--word", "tea")
    assert "Prefers tea" in terminal.read_until("[y/N]")
    bob.add("Grows tea")
    assert terminal.finish("y\n")[0] == 0
    assert "Prefers tea" not in texts(ann) and "Grows tea" in texts(bob)


def test_repair(cli, home, ann, bob):
    Home(home).sync()
    damage(ann, "town")
    damage(bob, "bees")
    assert cli("repair", "--all-files").code == 2
    ran = cli("repair", "--all-files", "--yes", "--json")
    assert [result["changed"] for result in ran.json] == [True, False, True]
    assert ran.code == 0
    assert texts(bob) == ["Keeps bees"]


def test_import_reaches_whom_only_the_database_knows(cli, home, tmp_path):
    with closing(database(home)) as accounts:
        accounts.execute("INSERT INTO users VALUES ('cat.1', 'cat@example.com', '')")
    (notes := tmp_path / "notes.txt").write_text("Works at Example Ltd\n")
    files = tree(home / "users")
    assert "4 memories of 3 users" in cli("import", notes, "--all-files").err
    assert tree(home / "users") == files
    ran = cli("import", notes, "--all-files", "--yes", "--json")
    assert ran.code == 0
    assert [len(result["added"]) for result in ran.json] == [1] * 4
    assert texts(Memory.locate("cat@example.com", home=home)) == ["Works at Example Ltd"]
    assert "Nothing to change" in cli("import", notes, "--all-files").err


@pytest.mark.json_only
@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (("delete", "town"), 2),
        (("delete",), 2),
        (("delete", "--word", "tea", "--if-revision", 0), 2),
        (("delete", "--word", "tea", "--user", "nobody"), 3),
        (("repair", "--agent", "nobody"), 3),
        (("undo", 1), 2),
        (("undo", "--since", "1h", "--home", "nowhere"), 3),
        (("prune", "--older-than", "0s", "--user", "nobody"), 3),
    ],
)
def test_what_must_write_nothing(cli, home, arguments, code):
    files = tree(home / "users")
    assert cli(*arguments, "--all-files", "--yes").code == code
    assert tree(home / "users") == files


def test_files_by_size_and_time(cli, home, ann, coder, bob):
    (home.parent / "config.yaml").write_text("memory: {max_facts: 7, token_counting: char}")
    bob.add("Long " * 200)

    def by(key):
        return cli("files", "--sort", key, "--json").json

    assert [file["path"] for file in by("facts")] == [ann.path, bob.path, coder.path]
    largest = by("tokens")[0]
    assert largest["tokens"] == bob.preview()["tokens"]
    assert largest["maxFacts"] == 7
    assert by("updated")[0]["lastUpdated"] == bob.status()["lastUpdated"]
    assert cli("files", "--sort", "colour").code == 2


def receipt(cli, user=ANN):
    return cli("trace", "--everything", "--strict", "--all-files", "--user", user, "--json")


def test_the_receipt_of_an_erased_user(cli, layout, home, ann, coder):
    Home(home).sync()
    ann.update("tea", metadata={"note": "Green"})
    coder.delete("rust")
    with closing(database(home)) as threads:
        for thread, user, text in (("t1", ANN, "Hello there"), ("t2", ANN, "x"), ("t3", BOB, "Hi")):
            threads.execute("INSERT INTO runs VALUES (?, ?, ?, NULL)", [thread, user, text])
    places = {"fact", "side_text", "summary", "history", "conversation"}
    assert {t["place"] for t in receipt(cli).json} == places | (
        {"index"} if host_of(ann.path) else set()
    )

    assert cli("forget", "--everything", "--all-files", "--user", ANN, "--yes").code == 0
    ran = receipt(cli)
    assert [(t["place"], t["id"]) for t in ran.json] == [("conversation", t) for t in ("t1", "t2")]
    assert ran.code == 1 and "in_conversation" in warnings_of(ran) and "t1, t2" in ran.err
    with closing(database(home)) as threads:
        threads.execute("DELETE FROM runs WHERE user_id = ?", [ANN])
    assert receipt(cli).code == 0
    assert receipt(cli).json == []
    assert receipt(cli, BOB).code == 1


@pytest.mark.parametrize(
    "name",
    [
        "memory.json.v1.bak",
        "agents/coder/SOUL.md",
        "threads/t1/upload.bin",
        ".memory.json.memcli/kept-edit-1.json",
        ".memory.json.memcli/history.jsonl",
    ],
)
def test_no_leftover_passes_for_nothing(cli, home, ann, name):
    Home(home, user=ANN).forget(everything=True)
    assert receipt(cli).code == 0
    (file := sidecar(Path(ann.path)).parent / name).parent.mkdir(parents=True, exist_ok=True)
    with open(file, "ab") as leftover:
        leftover.write(b"Exampleton")
    assert {trace["file"] for trace in receipt(cli).json} == {str(file)}
