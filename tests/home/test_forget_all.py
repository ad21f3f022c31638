import os
import shlex

import pytest

from memcli import Home, Memory
from tests.home.deployment import ANN, BOB, put
from tests.support import Terminal, fact, files_with, real, texts, tree

FORGET = ("forget", "--all-files", "--word", "Exampleton")


def test_it_erases_one_users_memories_and_makes_no_new_one(cli, home):
    cli("delete", "c0de", "--user", ANN, "--agent", "coder")
    bob = tree(home / "users" / BOB)
    ran = cli(*FORGET, "--user", "ann@example.com", "--yes", "--json")
    assert [(os.path.relpath(r["file"], home), len(r["deleted"])) for r in ran.json] == [
        (f"users/{ANN}/memory.json", 1),
        (f"users/{ANN}/agents/coder/memory.json", 0),
    ]
    assert ran.code == 0
    assert files_with(home / "users" / ANN, "Exampleton") == []
    assert tree(home / "users" / BOB) == bob
    assert tree(home / f"users/{ANN}/agents/idle") == {}
    assert not (home / "memory.json").exists()


def test_history_is_erased_even_if_its_file_has_gone(cli, home):
    cli("add", "Was born in Exampleton", "--user", BOB)
    (home / f"users/{BOB}/memory.json").unlink()
    cli(*FORGET, "--yes")
    assert files_with(home, "Exampleton") == []


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (FORGET, 2),
        ((*FORGET, "--dry-run"), 0),
        ((*FORGET, "--user", "nobody"), 3),
        ((*FORGET, "--yes", "--if-revision", "0"), 2),
        ((*FORGET, "--yes", "--match", "tea"), 2),
        (("forget", "77c2", "--all-files"), 2),
        (("forget", "--all-files", "--yes"), 2),
    ],
)
def test_what_must_write_nothing(cli, home, arguments, code):
    before = {name: raw for name, raw in tree(home).items() if raw}
    ran = cli(*arguments)
    assert ran.code == code
    assert {name: raw for name, raw in tree(home).items() if raw} == before
    assert ran.err.count("error:") == bool(code)


def test_a_bad_file_stops_no_other_and_a_rerun_finishes(cli, home):
    good = (path := home / f"users/{ANN}/memory.json").read_bytes()
    path.write_bytes(good[:-5])
    os.utime(path, (0, 0))
    ran = cli(*FORGET, "--yes")
    assert ran.code == 6
    assert files_with(home, "Exampleton") == [str(path)]
    assert "run this again" in ran.err
    path.write_bytes(good)
    assert cli(*FORGET, "--yes").code == 0
    assert files_with(home, "Exampleton") == []


def test_a_rerun_finishes_an_erasure_that_was_cut_short(cli, home, monkeypatch):
    cli("add", "Was born in Exampleton", "--user", ANN)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr("memcli._store.erasure.erase", interrupt)
        assert cli(*FORGET, "--yes").code == 130
    assert any("history" in name for name in files_with(home, "born in Exampleton"))
    assert cli(*FORGET, "--yes").code == 0
    assert files_with(home, "Exampleton") == []


def test_it_asks_once_and_the_answer_covers_only_what_was_shown(home):
    terminal = Terminal("forget", "--all-files", "--match", "Example")
    asked = terminal.read_until("[y/N]")
    assert "Forget 3 facts for good, in 3 files?" in asked and "Visits Exampleton often" in asked
    assert asked.count("--word") == 3
    (bob := Memory.locate(BOB)).add("Sells Example soap")
    code, screen = terminal.finish("y\n")
    assert code == 1
    assert screen.count("[y/N]") == 1
    assert screen.count("--word") == 3
    assert texts(bob) == ["Sells Example soap"]


@pytest.mark.parametrize("command", ["delete", "forget"])
def test_a_hit_inside_a_word_is_told_once_before_the_question(cli, path, memory, command):
    memory.add("Leads the platform team")
    assert cli(command, "--match", "tea", "--yes", "--dry-run").err.count("--word") == 1
    terminal = Terminal(command, "--match", "tea")
    assert "--word" in terminal.read_until("[y/N]")
    assert terminal.finish("y\n")[1].count("--word") == 1


def test_everything(cli, home):
    cli("clear", "--yes", "--user", ANN)
    assert cli("forget", "--everything", "--user", ANN).code == 2
    assert cli("forget", "--everything", "--user", ANN, "--yes").code == 0
    assert files_with(home, "Prefers tea") == []
    assert len(Home(user="bob@example.com").forget(everything=True)) == 1
    assert files_with(home, "Exampleton") == []


def test_a_forget_for_one_agent_names_the_others_and_its_advice_works(cli, home):
    ran = cli("forget", "--word", "Exampleton", "--user", ANN, "--agent", "__default__", "--yes")
    assert "also in the memory of coder" in ran.err
    assert cli(*shlex.split(ran.err.rpartition(": memcli ")[2]), "--yes").code == 0
    assert "also in" not in cli("forget", "--word", "Exampleton", "--user", ANN, "--yes").err
    put(home, ANN, "cook", fact("fact_c00c0001", "Prefers tea"))
    assert "of the default agent" in cli("forget", "c00c", "--user", ANN, "--agent", "cook").err


def test_delete_reads_ids(path, memory):
    count = len(memory.facts())
    assert real("delete", "-", "--below", "1", stdin="\n").code == 0
    assert real("delete", "-", stdin="3f9a\nfact_00000000\n").code == 3
    assert len(memory.facts()) == count
    assert (
        real("delete", "-", "19de", stdin="\ufeff3f9a\r\n\r\nfact_77c2be01\tcontext\tx").code == 0
    )
    assert len(memory.facts()) == count - 3


def test_an_erasure_that_could_not_be_finished_sets_the_exit_code(cli, home, monkeypatch):
    def fail(*arguments):
        raise OSError("the disk failed")

    monkeypatch.setattr("memcli._store.erasure.erase", fail)
    ran = cli(*FORGET, "--yes", "--user", BOB)
    assert ran.code == 1 and "Not everything is known to be erased" in ran.err
