"""`replace`: a renamed town or project, in facts and summaries at once."""

import pytest

from memcli import InvalidError
from tests.support import Terminal, fact, plus, posix_only, texts, told

pytestmark = pytest.mark.both_layouts
SUMMARY = "Leads project Kestrel at the mill. Kestrel ships on Mondays."


@pytest.fixture(autouse=True)
def _kestrel(memory):
    memory.clear()
    memory.add("Kestrel ships on Mondays", scope="/kestrel", category="plan")
    memory.add("Kestrel's database is Postgres", scope="/Kestrel", pinned=True)
    memory.set_summary("workContext", SUMMARY)


def test_two_facts_and_the_summary_change_in_one_revision(cli, memory):
    revision = memory.status()["revision"]
    found = cli("replace", "Kestrel", "Osprey", "--yes", "--json").json
    assert found["revision"] == revision + 1
    assert len(found["updated"]) == 2
    assert found["summaries"][0]["after"] == SUMMARY.replace("Kestrel", "Osprey")
    assert sorted(texts(memory)) == ["Osprey ships on Mondays", "Osprey's database is Postgres"]
    assert {it.scope for it in memory.facts()} == {"/kestrel", "/Kestrel"}


@pytest.mark.parametrize(
    ("old", "new", "text", "right"),
    [
        ("Bath", "York", "Bath has a bath, BATH a Bathurst", "York has a bath, YORK a Bathurst"),
        ("tea", "cocoa", "Tea and tea, no team", "Cocoa and cocoa, no team"),
        ("York", "New York", "York is not New York", "New York is not New York"),
        ("Mill Lane", "Quay 2", "At Mill\u00a0Lane.", "At Quay 2."),
        ("Málaga", "Cádiz", "In Ma\u0301laga", "In Cádiz"),
        ("3", "4", "Has 3 cats, 3.5 kg each", "Has 4 cats, 3.5 kg each"),
        ("C", "Go", "Writes C, C++ and C#", "Writes Go, C++ and C#"),
        ("acme", "Initech", "At Acme, as jo@acme.com", "At Initech, as jo@acme.com"),
        ("a.b", r"\1", "Runs a.b, not axb", r"Runs \1, not axb"),
        ("杭州", "苏州", "用户住在杭州市", "用户住在苏州市"),
    ],
)
def test_it_takes_whole_words_as_they_are_written(memory, old, new, text, right):
    added = memory.add(text)
    memory.replace(old, new)
    assert memory.get(added.id).content == right
    assert not memory.replace(old, new).changed


def test_another_spelling_is_named(memory, notices):
    added = memory.add("Saw two kestrels")
    memory.replace("Kestrel", "Osprey")
    assert f'{added.id} "Saw two kestrels"' in told(notices, "other_forms")


def test_with_a_selector_only_the_clauses_of_those_facts_follow(memory, notices):
    memory.replace("Kestrel", "Osprey", category="plan")
    assert "Kestrel's database is Postgres" in texts(memory)
    right = "Leads project Kestrel at the mill. Osprey ships on Mondays."
    assert memory.summaries()["workContext"] == right


def test_a_stale_writer_cannot_bring_the_old_name_back(memory, updater):
    stale = memory.snapshot()
    memory.replace("Kestrel", "Osprey")
    updater(plus(stale, fact("again", "Kestrel ships on Mondays", scope="/kestrel")))
    assert "Kestrel" not in str([texts(memory), memory.summaries()])


def test_with_no_terminal_it_needs_yes(cli, memory):
    assert cli("replace", "Kestrel", "Osprey").code == 2
    assert "Osprey ships" in cli("replace", "Kestrel", "Osprey", "--dry-run").out
    assert memory.summaries()["workContext"] == SUMMARY


@posix_only
def test_the_answer_covers_only_the_facts_shown(memory):
    terminal = Terminal("replace", "Kestrel", "Osprey", columns=200)
    assert "Kestrel ships on Mondays → Osprey ships on Mondays" in terminal.read_until("[y/N]")
    memory.add("Kestrel is late")
    assert terminal.finish("y\n")[0] == 0
    assert [text for text in texts(memory) if "Kestrel" in text] == ["Kestrel is late"]


def test_a_word_that_nothing_has_is_no_question(cli):
    ran = cli("replace", "Heron", "Egret")
    assert ran.code == 0
    assert "Nothing to change" in ran.err


@pytest.mark.parametrize("words", [("", "Osprey"), ("Kestrel", " ")])
def test_neither_text_may_be_empty(memory, words):
    with pytest.raises(InvalidError, match="empty"):
        memory.replace(*words)
