"""Writes that could drop something without a word."""

from pathlib import Path

import pytest

from memcli import ConflictError
from tests.hosts.stand_in_adapter import Adapter
from tests.support import TEA, TOWN, codes, fact, files_with, load, plus, save, texts, without

pytestmark = pytest.mark.both_layouts
IMPORTED = (
    b'[{"id": "a", "content": "A"}, {"id": "b", "content": "B"}, {"id": "c", "content": "C"}]'
)


def test_undo_refuses_to_pass_over_another_programs_change_of_the_same_facts(memory, path):
    revision = memory.import_facts(IMPORTED).revision
    save(path, without(load(path), "a", "b"))
    with pytest.raises(ConflictError, match=f"revision {revision + 1}"):
        memory.undo()
    assert "C" in texts(memory)


def test_undo_names_the_write_that_it_passes_over(memory, path, notices):
    revision = memory.import_facts(IMPORTED).revision
    save(path, without(load(path), TOWN))
    assert len(memory.undo().deleted) == 3
    assert codes(notices) == ["passed_over"]
    assert f"revision {revision + 1}" in notices[0].message


def test_rolling_back_the_outside_writer_keeps_what_a_person_typed(memory, path):
    since = memory.snapshot()["revision"]
    typed = fact("typed", "Keeps hens", source="manual")
    save(path, plus(load(path), typed, fact("junk", "Is a teapot")))
    undone = memory.undo(since=since, actor="outside writer")
    assert [found.id for found in undone.deleted] == ["junk"]


def test_log_and_undo_agree_on_what_the_model_did(memory):
    since, adapter = memory.snapshot()["revision"], Adapter(memory)
    adapter.extract(lambda document: plus(document, fact("junk", "Is a teapot")))
    adapter.delete(TEA)  # by a person, in deer-flow's interface
    logged = [entry["revision"] for entry in memory.log(actor="deer-flow")]
    assert logged == memory.undo(since=since, actor="deer-flow")["reverses"] == [since + 1]


def away(key, **fields):
    return fact(key, "Is away", **fields)


def test_dedupe_keeps_the_copy_that_lasts(memory, path):
    brief = away("brief", confidence=1.0, expiresAt="2999-01-01T00:00:00Z")
    save(path, plus(load(path), brief, away("lasting", confidence=0.1)))
    assert [found.id for found in memory.dedupe().deleted] == ["brief"]


def test_one_lasting_copy_stays_beside_a_pinned_one_that_expires(memory, path):
    pinned = away("pinned", pinned=True, expiresAt="2999-01-01T00:00:00Z")
    save(path, plus(load(path), pinned, away("lasting"), away("spare", confidence=0.1)))
    assert [found.id for found in memory.dedupe().deleted] == ["spare"]


def test_adding_a_duplicate_sets_what_is_given_and_nothing_else(memory, notices):
    tea = memory.add("prefers tea to coffee", category="goal", metadata={"cups": 2})
    assert tea.id == TEA
    assert tea.category == "goal"
    assert tea.metadata == {"cups": 2}
    assert tea.confidence == 0.95
    assert tea.source == "thread-1"
    assert codes(notices) == ["duplicate"]


def test_a_replacing_import_keeps_the_summaries_that_it_lacks(cli, memory):
    summaries = memory.summaries()
    Path("facts.csv").write_text("content\nKeeps hens\n")
    assert cli("import", "facts.csv", "--replace", "--yes").code == 0
    assert texts(memory) == ["Keeps hens"]
    assert memory.summaries() == summaries


def test_prune_takes_everything_after_the_clock_has_stepped_back(memory, path, wait):
    memory.delete(TOWN)
    wait(-3600)
    memory.prune("0s")
    assert files_with(path.parent, "Lives in Exampleton") == []


@pytest.mark.parametrize("steps_forward_again", [False, True])
def test_going_back_takes_a_recent_write_after_the_clock_has_stepped_back(
    memory, wait, steps_forward_again
):
    wait(-5 * 3600)
    memory.add("Old")
    wait(5 * 3600)
    memory.add("Before the step")
    wait(-3 * 3600)
    memory.add("After the step")
    wait(100 + 3 * 3600 * steps_forward_again)
    undone = memory.undo(to="1h")
    assert {found.content for found in undone.deleted} == {"Before the step", "After the step"}
