"""Summary sentences that say what a removed fact said, and `--summaries`."""

import re
from pathlib import Path

import pytest

from memcli import Memory
from tests.support import TOWN, files_with, shell, texts, with_summary

pytestmark = pytest.mark.both_layouts
BASED, HOME, OTHER = (
    "She is based in Exampleton.",
    "Her home is Exampleton.",
    "Sells in Exampleton.",
)
COMMANDS = {"delete": [], "update": ["--content", "Lives at sea"], "forget": []}


@pytest.fixture(autouse=True)
def _summary(memory):
    memory.set_summary("topOfMind", f"{BASED} {OTHER} {HOME}")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_is_quoted_with_a_command_that_drops_it(cli, memory, path, monkeypatch, command):
    monkeypatch.delenv("MEMCLI_FILE")
    said = cli(command, TOWN, *COMMANDS[command], "--file", path).err
    assert (BASED in said, HOME in said, OTHER in said) == (True, True, False)
    for advised in re.findall("`(memcli .*?)`", said):
        shell(advised)
    assert memory.summaries()["topOfMind"] == OTHER
    assert bool(files_with(path.parent, BASED)) == (command != "forget")
    assert ("Lives at sea" in texts(memory)) == (command == "update")


@pytest.mark.parametrize("command", COMMANDS)
def test_the_flag_drops_them_in_the_same_revision(cli, memory, path, command):
    stale = memory.snapshot()
    ran = cli(command, TOWN, *COMMANDS[command], "--summaries", "--json")
    assert (ran.json["revision"], memory.summaries()["topOfMind"]) == (stale["revision"] + 1, OTHER)
    assert ("sentence_dropped" in ran.err, "in_summary" in ran.err) == (True, False)
    memory.merge(with_summary(stale, f"{BASED} {OTHER} {HOME} Naps."))
    assert BASED not in memory.summaries()["topOfMind"]
    if command == "forget":
        assert files_with(path.parent, BASED) == []
    else:
        memory.undo(ran.json["revision"])
        assert memory.summaries()["topOfMind"] == f"{BASED} {OTHER} {HOME}"


def test_a_sentence_that_has_the_correction_stays(memory):
    memory.set_summary("topOfMind", text := "Once based in Exampleton, she now lives in Portsea.")
    memory.update(TOWN, content="Lives in Portsea", summaries=True)
    assert memory.summaries()["topOfMind"] == text


def test_a_title_does_not_end_a_sentence(memory):
    memory.set_summary("topOfMind", "She is seeing Dr. Patel weekly about her back. She rows.")
    memory.delete(memory.add("Sees Dr. Patel weekly about her back").id, summaries=True)
    assert memory.summaries()["topOfMind"] == "She rows."


def test_forget_also_erases_a_sentence_that_only_history_has(memory, path):
    memory.set_summary("topOfMind", "Naps.")
    memory.forget(TOWN, summaries=True)
    assert [bool(files_with(path.parent, it)) for it in (BASED, OTHER)] == [False, True]


def test_after_a_forget_it_says_that_it_cannot_compare(cli):
    cli("forget", TOWN)
    assert "no longer has the text" in cli("forget", TOWN, "--summaries").err


def test_a_dry_run_shows_it_and_a_selector_works(cli, memory):
    ran = cli("delete", "--match", "Lives in", "--summaries", "--dry-run")
    assert (f"→ {OTHER}" in ran.out, BASED in memory.summaries()["topOfMind"]) == (True, True)


def test_the_advice_of_forget_gives_no_secret_away(cli, memory):
    memory.add("The wifi password is hunter22")
    memory.set_summary("topOfMind", "Based in Exampleton, and types hunter22.")
    said = cli("forget", TOWN).err
    assert ("seems to repeat" in said, "hunter22" in said) == (True, False)


@pytest.mark.parametrize("layout", ["folder"], ids=["an agent"])
@pytest.mark.json_only
def test_through_an_agent_it_reaches_the_summaries_that_all_share(memory, layout):
    coder = Memory(Path(memory.path).parent / "agents/coder/memory.json", on_warning=lambda _: None)
    coder.delete(coder.add("Lives in Exampleton").id, summaries=True)
    assert (memory.summaries()["topOfMind"], len(memory.facts())) == (OTHER, 6)
