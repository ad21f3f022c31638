import pytest

from memcli import ConflictError, InvalidError, NotFoundError
from tests.support import TEA, TOWN, fact, load, plus, save, texts

pytestmark = pytest.mark.both_layouts


def content_of(path):
    value = load(path)
    summaries = [s["summary"] for group in ("user", "history") for s in value[group].values()]
    return [(f["id"], f["content"], f["confidence"]) for f in value["facts"]], summaries


def test_log_says_who_when_what_and_why(cli, path, layout, monkeypatch):
    monkeypatch.setenv("MEMCLI_ACTOR", "ann")
    stale = load(path)
    cli("update", TEA, "--content", "Prefers coffee")
    cli("delete", TOWN)
    save(path, plus(stale, fact("new", "Has a cat")))
    cli("sync")
    last = 3 if layout == "json" else 4  # the host of a folder counts its own commit
    entries = cli("log", "--json").json
    assert [(e["revision"], e["actor"], e["command"]) for e in entries] == [
        (last, "outside writer", "sync"),
        (2, "ann", "delete"),
        (1, "ann", "update"),
    ]
    shown = cli("log").out
    assert f"~ {TEA}  content: Prefers tea to coffee → Prefers coffee" in shown
    assert f'! {TOWN} "Lives in Exampleton" stays out: it was deleted in revision 2' in shown
    assert [e["revision"] for e in cli("log", "--fact", "77c2", "--json").json] == [last, 2]
    assert cli("log", "--fact", "nowhere").code == 3


def test_diff(cli, path):
    cli("delete", TOWN)
    new = cli("add", "Has a cat").out.strip()
    assert cli("diff").out == f"+ {new}  Has a cat\n"
    assert cli("diff", "0").out == f"+ {new}  Has a cat\n- {TOWN}  Lives in Exampleton\n"
    assert cli("diff", "1", "0").out == f"+ {TOWN}  Lives in Exampleton\n"
    assert cli("diff", "9").code == 3


def test_undo_walks_back_through_commands_and_skips_reconciles(memory, path):
    states = [content_of(path)]
    for write in (
        lambda: memory.update(TEA, content="Prefers coffee", confidence=0.1),
        lambda: memory.delete(TOWN),
        lambda: memory.add("Has a cat"),
        memory.clear,
    ):
        write()
        states.append(content_of(path))
    save(path, load(path))
    for expected in reversed(states[:-1]):
        memory.undo()
        assert content_of(path) == expected
    with pytest.raises(NotFoundError):
        memory.undo()


def test_undo_refuses_to_destroy_later_work(memory):
    memory.update(TEA, content="second")
    memory.update(TEA, confidence=0.2)
    memory.update(TEA, content="third")
    with pytest.raises(ConflictError, match="has changed since"):
        memory.undo(1)
    assert memory.undo(2).updated[0].confidence == 0.95
    assert memory.get(TEA).content == "third"


def test_an_undone_delete_has_no_tombstone(memory):
    snapshot = memory.snapshot()
    memory.delete(TEA)
    memory.undo()
    assert memory.merge(snapshot).skipped == memory.status()["holds"] == []


def test_what_was_forgotten_cannot_be_undone_back(memory):
    memory.delete(TEA, TOWN)
    memory.forget(TOWN)
    with pytest.raises(InvalidError, match="cannot be undone"):
        memory.undo()
    assert [found.id for found in memory.undo(1).added] == [TEA]
    assert "Lives in Exampleton" not in texts(memory)


@pytest.mark.parametrize("edit", [{"content": "Keeps wasps"}, {"confidence": 0.2}], ids=str)
def test_undoing_an_add_that_was_edited_since_is_a_conflict(memory, edit):
    bees = memory.update(memory.add("Keeps bees").id, **edit)
    with pytest.raises(ConflictError, match=f"{bees.id} has changed since"):
        memory.undo(1)
    assert memory.get(bees.id) == bees
    memory.undo(2)
    assert [found.id for found in memory.undo(1).deleted] == [bees.id]
