"""`undo --to`, `export --at` and `log --since`."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from memcli import InvalidError, NotFoundError
from tests.support import (
    CELLO,
    TEA,
    TOWN,
    fact,
    files_with,
    load,
    plus,
    reasons,
    save,
    texts,
    with_summary,
    without,
)

pytestmark = pytest.mark.both_layouts

HOUR = 3600


def meaning_of(value):
    """A document without the times and revisions that any write moves."""
    facts = {
        found["id"]: {k: v for k, v in found.items() if k not in ("revision", "updatedAt")}
        for found in value["facts"]
    }
    return facts, [
        part["summary"] for group in ("user", "history") for part in value[group].values()
    ]


@pytest.fixture
def states(memory, path, wait):
    """The memory at each of the revisions 0 to 6. They are an hour apart, and so is now."""

    def write_outside():
        save(path, with_summary(plus(without(load(path), CELLO), fact("cat", "Has a cat")), "Cats"))
        memory.sync()

    found = [meaning_of(load(path))]
    wait(-6 * HOUR)
    for write in (
        lambda: memory.update(TEA, content="Prefers cocoa", metadata={"cups": 2}),
        lambda: memory.delete(TOWN),
        write_outside,
        lambda: memory.update(TEA, content="Prefers water", pinned=True),
        memory.clear,
        lambda: memory.add("Keeps bees"),
    ):
        write()
        found.append(meaning_of(load(path)))
        wait(HOUR)
    return found


@pytest.mark.parametrize("revision", range(6))
def test_undo_to_is_one_revision_that_can_be_undone(cli, path, states, revision):
    result = cli("undo", "--to", revision, "--json").json
    assert result["revision"] == 7
    assert result["skipped"] == []
    assert meaning_of(load(path)) == states[revision]
    assert cli("undo", "7").code == 0
    assert meaning_of(load(path)) == states[6]


def test_a_plain_undo_reverses_it(memory, path, states):
    memory.undo(to=2)
    memory.undo()
    assert meaning_of(load(path)) == states[6]


def test_export_at_reads_each_state_and_writes_nothing(cli, memory, path, states):
    before = load(path)
    assert [meaning_of(cli("export", "--at", n).json) for n in range(7)] == states
    (line,) = memory.export("jsonl", at=1, match="cocoa").splitlines()
    assert json.loads(line)["id"] == TEA
    assert load(path) == before


def test_an_age_or_a_date_means_the_state_at_that_moment(cli, memory, path, states):
    age = timedelta(minutes=270)  # between the revisions 2 and 3
    for when in ("270m", (datetime.now(UTC) - age).isoformat()):
        assert meaning_of(cli("export", "--at", when).json) == states[2]
        assert [e["revision"] for e in cli("log", "--since", when, "--json").json] == [6, 5, 4, 3]
    assert meaning_of(json.loads(memory.export(at=age))) == states[2]
    assert memory.log(since="1m") == []
    assert cli("undo", "--to", "270m").code == 0
    assert meaning_of(load(path)) == states[2]


def test_log_since_a_revision_is_what_undo_to_it_would_reverse(cli, memory, states):
    assert [entry["revision"] for entry in cli("log", "--since", "4", "--json").json] == [6, 5]
    assert [entry["revision"] for entry in memory.log(since=1, fact=TEA)] == [5, 4]
    assert [entry["revision"] for entry in memory.log(since=1, limit=1)] == [6]


def test_what_was_forgotten_stays_out(memory, path):
    memory.update(TEA, metadata={"shop": "Exampleton", "cups": "2"})
    memory.delete(TEA, CELLO)
    memory.forget(match="Exampleton")
    memory.forget(CELLO)
    shown = memory.export(at=1)
    assert not [word for word in ("Exampleton", "cello", "⟦") if word.encode() in shown]
    assert len(json.loads(shown)["facts"]) == 4
    assert set(reasons(memory.undo(to=1))) == {"forgotten"}
    assert meaning_of(load(path)) == meaning_of(json.loads(shown))
    assert memory.get(TEA).metadata == {"cups": "2"}
    assert files_with(path.parent, "Exampleton") == files_with(path.parent, "cello") == []


def test_what_it_brings_back_is_not_held_and_what_it_removes_stays_out(memory, path):
    memory.delete(TOWN)
    memory.add("Keeps bees")
    stale = memory.snapshot()
    memory.undo(to=0)
    memory.merge(plus(stale, fact("again", "keeps bees")))
    assert 1 not in [hold["revision"] for hold in memory.status()["holds"]]
    assert "Lives in Exampleton" in texts(memory)
    assert memory.facts(match="bees") == []


def test_it_takes_the_options_of_a_write(cli, path, states):
    before = load(path)
    assert "Prefers cocoa" in cli("undo", "--to", "1", "--dry-run").out
    assert cli("undo", "--to", "1", "--if-revision", "5").code == 4
    assert cli("undo", "--to", "6", "--json").json["changed"] is False
    assert load(path) == before


@pytest.mark.parametrize(
    ("when", "code"), [("99", 3), ("2001-01-01", 3), ("soon", 2), ("", 2), ("1.5", 2)]
)
def test_a_moment_that_history_does_not_have(cli, path, states, when, code):
    before = load(path)
    assert cli("undo", "--to", when).code == code
    assert cli("export", "--at", when).code == code
    assert load(path) == before


def test_a_revision_and_a_moment_exclude_each_other(memory, states):
    with pytest.raises(InvalidError):
        memory.undo(2, to=1)


def test_a_revision_that_has_left_history(memory, short_history):
    short_history(memory)
    with pytest.raises(NotFoundError):
        memory.undo(to=1)
    oldest = memory.status()["oldestRevision"]
    memory.undo(to=oldest)
    assert memory.summaries()["earlierContext"] == f"Filler number {oldest - 1}"
