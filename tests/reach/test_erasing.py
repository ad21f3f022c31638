"""What cannot be undone is shown first, and the exit code says whether anything is left."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from memcli import Home
from tests.home.deployment import ANN, BOB
from tests.support import (
    COMMAND,
    Terminal,
    changed,
    fact,
    files_with,
    load,
    migrate,
    plus,
    real,
    reasons,
    save,
    texts,
    warnings_of,
)

pytestmark = pytest.mark.both_layouts
FOR_ANN = ("--user", ANN)


def test_piped_ids_need_a_yes(memory):
    ids = f"{memory.add('Has two children').id}\n"
    assert real("forget", "-", stdin=ids).code == 2
    assert "Has two children" in texts(memory)
    assert real("forget", "-", "--yes", stdin=ids).code == 0
    assert "Has two children" not in texts(memory)


def test_piped_ids_are_shown_and_asked_for_at_the_terminal(memory, monkeypatch):
    memory.add("Has two children")
    script = 'exec 0< "$(tty <&2)"; "$@" search "two children" | "$@" forget -'
    monkeypatch.setattr("tests.support.COMMAND", ["setsid", "-wc", "sh", "-c", script, "-"])
    terminal = Terminal(*COMMAND)
    assert "Has two children" in terminal.read_until("[y/N]")
    assert terminal.finish("n\n")[0] == 2
    assert "Has two children" in texts(memory)


def test_the_question_marks_a_hit_inside_a_longer_word(memory):
    memory.add("Leads the team")
    terminal = Terminal("forget", "--match", "tea", columns=200)
    question = terminal.read_until("[y/N]")
    assert "Leads the team  [inside a longer word: team]" in question
    assert "from the summary workContext: Runs a pottery studio and teaches" in question
    assert terminal.finish("n\n")[0] == 2


def test_a_fact_that_is_named_by_id_goes_without_a_question(memory):
    code, screen = Terminal("forget", memory.add("Keeps hens").id).finish()
    assert code == 0
    assert "[y/N]" not in screen


def test_what_goes_beyond_the_named_fact_is_quoted_also_with_yes(cli, memory):
    memory.set_summary("topOfMind", "Keeps hens and sells the eggs. Naps.")
    ran = cli("forget", memory.add("Keeps hens").id, "--yes")
    assert 'from the summary topOfMind: "Keeps hens and sells the eggs."' in ran.err


def test_prune_shows_each_text_and_spares_what_came_after_the_question(home, ann):
    ann.delete("town")
    terminal = Terminal("prune", "--older-than", "0s", *FOR_ANN)
    assert "Lives in Exampleton" in terminal.read_until("[y/N]")
    ann.delete("tea")
    terminal.finish("y\n")
    assert files_with(home / "users", "Lives in Exampleton") == []
    assert files_with(home / "users", "Prefers tea") != []


def test_what_comes_during_the_question_for_everything_is_told(ann, coder):
    terminal = Terminal("forget", "--everything", *FOR_ANN, columns=200)
    terminal.read_until("[y/N]")
    late = coder.add("Writes Go")
    ann.set_summary("recentMonths", "Owes money.")
    code, screen = terminal.finish("y\n")
    assert code == 1
    assert texts(coder) == ["Writes Go"]
    assert f"{late.id} came after the question" in screen
    assert 'Also erased, from the summary recentMonths: "Owes money."' in screen
    assert "Also erased, from the summary topOfMind" not in screen


@pytest.mark.parametrize(
    ("word", "text"),
    [
        ("migraine", "Gets migraines"),
        ("allergy", "Has two allergies"),
        ("Hushabel", "Drives Hushabel\u2019s car"),
        ("Muller", "Sees Dr Müller"),
    ],
)
def test_a_word_has_its_forms_in_selectors_traces_and_holds(cli, memory, path, word, text):
    memory.add(text)
    assert [found.content for found in memory.facts(word=word)] == [text]
    assert cli("trace", "--word", word, "--strict").code == 1
    assert cli("forget", "--word", word, "--yes").code == 0
    assert files_with(path.parent, text) == []
    again = plus(memory.snapshot(), fact("again", f"{text} often"))
    assert reasons(memory.merge(again)) == ["forgotten"]


def test_a_word_that_is_typed_with_accents_finds_only_that(memory):
    for text in ("Sees Dr Müller", "Sees Dr Muller"):
        memory.add(text)
    assert [found.content for found in memory.facts(word="Müller")] == ["Sees Dr Müller"]


def in_a_category(home, path):
    save(path, changed(load(path), "town", category="gout"))


def in_a_copy(home, path):
    Path(f"{path}.bak").write_text("Has gout")


def in_another_file_of_the_home(home, path):
    (folder := home / "memory-sample-backups").mkdir()
    (folder / "2026.json").write_text(json.dumps({"facts": [{"content": "Has gout"}]}))


def in_an_index_out_of_reach(home, path):
    config = {"memory": {"backend_config": {"retrieval_index_path": "$NOT_SET_HERE"}}}
    (home / "config.yaml").write_text(json.dumps(config))


@pytest.mark.parametrize(
    "leave", [in_a_category, in_a_copy, in_another_file_of_the_home, in_an_index_out_of_reach]
)
@pytest.mark.parametrize("how", [FOR_ANN, ["--all-files"]], ids=str)
def test_a_text_that_may_be_left_is_exit_1(cli, home, ann, leave, how):
    ann.add("Has gout")
    leave(home, Path(ann.path))
    for _ in range(2):
        assert cli("forget", "--word", "gout", *how, "--yes").code == 1
    assert "Has gout" not in texts(ann)


def test_the_receipt_searches_the_homes_other_files(cli, home):
    cli("forget", "--everything", *FOR_ANN, "--yes")
    in_another_file_of_the_home(home, None)
    ran = cli("trace", "--everything", *FOR_ANN, "--strict")
    assert ran.code == 1
    assert "memory-sample-backups" in ran.out


@pytest.mark.json_only
def test_prune_is_exit_1_with_the_text_in_the_hosts_own_backup(cli, home, bob):
    migrate(Path(bob.path))
    bob.delete("bees")
    prune = ("prune", "--older-than", "0s", "--user", BOB, "--yes")
    for _ in range(2):
        ran = cli(*prune)
        assert ran.code == 1
        assert ".v1.bak" in ran.err
    os.remove(f"{bob.path}.v1.bak")
    assert cli(*prune).code == 0


def test_a_conversation_is_named_though_it_lacks_the_full_stop(cli, home):
    with closing(sqlite3.connect(home / "data/deerflow.db")) as connection, connection:
        connection.execute("INSERT INTO runs VALUES ('chat-1', ?, 'I have gout, sadly', '')", [ANN])
    assert "chat-1" in cli("forget", "--match", "have gout.", *FOR_ANN, "--yes").err


def test_conversations_are_named_and_do_not_count(cli, home):
    with closing(sqlite3.connect(home / "data/deerflow.db")) as connection, connection:
        connection.execute("INSERT INTO runs VALUES ('chat-1', ?, 'I have gout', '')", [ANN])
    (folder := home / "users" / ANN / "threads/chat-2/user-data").mkdir(parents=True)
    (folder / "notes.txt").write_text("gout")
    ran = cli("forget", "--word", "gout", *FOR_ANN, "--yes", "--json")
    assert ran.code == 0
    assert warnings_of(ran) == ["in_conversation"]
    assert "chat-1" in ran.err and "chat-2" in ran.err


def test_a_seed_leaves_forgotten_text_out_until_it_is_released(cli, memory, path):
    Path("team.txt").write_text("Has gout\nRows\n")
    seed = ("import", "team.txt", "--seed", "team")
    cli(*seed)
    revision = memory.forget(word="gout").revision
    assert cli(*seed, "--check").code == 0
    assert "it was forgotten" in cli(*seed).err
    assert files_with(path.parent, "gout") == []
    memory.release(revision)
    assert cli(*seed, "--check").code == 1
    cli(*seed)
    assert "Has gout" in texts(memory)


@pytest.mark.parametrize("how", [["tea"], ["--word", "tea"], ["--everything"]], ids=str)
def test_a_mistaken_forget_is_mended_by_release_and_restore(cli, ann, coder, archive, how):
    cli("backup", archive)
    revision = cli("forget", *how, *FOR_ANN, "--yes", "--json").json["revision"]
    cli("restore", archive, "--yes")
    assert "Prefers tea" not in texts(ann)
    assert cli("release", revision, *FOR_ANN).code == 0
    cli("restore", archive, "--yes")
    assert {*texts(ann), *texts(coder)} == {"Lives in Exampleton", "Prefers tea", "Writes Rust"}
    assert ann.summaries()["topOfMind"] == "Plans a trip."


def test_an_interrupted_forget_says_who_is_erased(home, notices):
    def interrupt(path, result):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Home(home, on_warning=notices.append).forget(word="bees", on_result=interrupt)
    (said,) = (notice.message for notice in notices if notice.code == "interrupted")
    assert "Already erased: ann@example.com, ann@example.com/coder." in said
    assert files_with(home / "users" / BOB, "Keeps bees") != []


def test_advice_for_the_other_agents_does_not_drop_a_selector(cli, home, ann):
    ann.add("Reads about Rust")
    where = (*FOR_ANN, "--agent", "coder", "--yes")
    assert "<OTHER SELECTORS>" in cli("forget", "--word", "Rust", "--below", "1", *where).err
    shutil.rmtree(home / "data")
    assert "--everything" not in cli("forget", "--everything", *where).err


def test_a_second_forget_of_an_id_searches_as_the_first_did(cli, coder):
    (Path(coder.path).parent / "SOUL.md").write_text("She lives in Exampleton.")
    assert [cli("forget", "town", *FOR_ANN).code for _ in range(2)] == [1, 1]


def test_a_text_that_is_added_again_lets_no_import_bring_its_old_metadata(memory, path):
    first = memory.add("Has a doctor", metadata={"diagnosis": "Xyloma"})
    export = memory.export()
    memory.forget(first.id)
    again = memory.add("Has a doctor")
    memory.import_facts(export, replace=True)
    assert memory.get(again.id) == again
    assert files_with(path.parent, "Xyloma") == []


def test_a_restore_keeps_a_forgotten_text_that_a_person_has_added_again(ann, archive):
    ann.backup(archive)
    ann.forget(word="Exampleton")
    again = ann.add("Lives in Exampleton", pinned=True)
    ann.restore(archive)
    assert ann.get(again.id) == again


def test_a_restore_quotes_what_the_backups_forgets_erase(cli, home, ann, archive, tmp_path):
    other = shutil.copytree(home, tmp_path / "other")
    ann.forget(word="gout")
    cli("backup", archive)
    cli("add", "Has gout now", *FOR_ANN, "--home", other)
    ran = cli("restore", archive, "--home", other, "--dry-run")
    assert 'erases these for good: "Has gout now"' in ran.err
