"""In a folder each agent has its own facts and history, and all share their user's summaries."""

import pytest

from memcli import Memory
from tests.support import (
    TOWN,
    fact,
    files_with,
    host_of,
    load,
    plus,
    summary_in,
    texts,
    with_summary,
)


@pytest.fixture
def layout():
    return "folder"


@pytest.fixture
def coder(path, notices):
    host = host_of(address := path.parent / "agents/coder/memory.json")
    host.save(plus(host.load(), fact("tabs", "Indents with tabs")))
    return Memory(address, on_warning=notices.append)


@pytest.fixture(params=["default forgets", "named forgets"])
def agents(request, memory, coder):
    """The one that forgets, and the other."""
    return (memory, coder) if request.param == "default forgets" else (coder, memory)


@pytest.mark.parametrize("has_history", [False, True])
def test_the_host_cannot_bring_a_forgotten_word_in_through_another_agent(path, agents, has_history):
    one, other = agents
    if has_history:
        other.add("Keeps bees")
    one.forget(word="Hushburg")
    host = host_of(other.path)
    host.save(with_summary(host.load(), "Moved to Hushburg. Dozes."))
    assert other.summaries()["topOfMind"] == "Dozes."
    other.add("Has a cat")
    assert (summary_in(path), files_with(path.parent, "Hushburg")) == ("Dozes.", [])


def test_nor_can_a_merge_until_it_is_released(path, agents):
    one, other = agents
    older = other.snapshot()
    revision = one.forget(word="Hushburg").revision
    for base in (older, other.snapshot()):
        other.merge(with_summary(base, "Moved to Hushburg. Dozes."))
        assert (summary_in(path), files_with(path.parent, "Hushburg")) == ("Dozes.", [])
    one.release(revision)
    other.merge(with_summary(other.snapshot(), "Moved to Hushburg."))
    assert summary_in(path) == "Moved to Hushburg."


@pytest.mark.parametrize("how", [{"word": "Hushburg"}, {"everything": True}], ids=str)
def test_a_forget_erases_the_summaries_in_the_other_agents_history(path, agents, how):
    one, other = agents
    first = other.set_summary("topOfMind", "Moved to Hushburg. Dozes.").revision
    other.set_summary("topOfMind", "Pots.")
    facts = texts(other)
    one.forget(**how)
    assert files_with(path.parent, "Hushburg") == []
    other.undo(to=first)
    assert (files_with(path.parent, "Hushburg"), texts(other)) == ([], facts)


def test_a_hold_on_a_fact_is_the_agents_own(memory, coder):
    memory.forget(match="Exampleton")
    coder.merge(plus(coder.snapshot(), fact(TOWN, "Lives in Exampleton")))
    assert ("Lives in Exampleton" in texts(coder), memory.facts(match="Exampleton")) == (True, [])


def test_an_undo_leaves_the_other_agents_work(path, memory, coder):
    deleted = memory.delete(TOWN).revision
    coder.add("Writes Rust")
    coder.set_summary("topOfMind", "Learning Rust.")
    memory.undo(deleted)
    assert (len(texts(path)), len(texts(coder.path))) == (6, 2)
    assert summary_in(path) == "Learning Rust."
    assert memory.status()["revision"] == coder.status()["revision"] == load(path)["revision"]


@pytest.mark.parametrize("restores", [1, 2])
def test_holds_apply_to_the_hosts_commits_after_a_restore(memory, path, restores):
    memory.delete(TOWN)
    backup = (host := host_of(path)).files()
    for number in range(3):
        memory.set_summary("topOfMind", f"Thought {number}.")
    for _ in range(restores):
        for file, raw in backup.items():
            file.write_bytes(raw)
        memory.sync()
    assert load(path)["revision"] == memory.status()["revision"]
    host.save(plus(host.load(), fact("again", "Lives in Exampleton")))
    assert "Lives in Exampleton" not in texts(memory)
