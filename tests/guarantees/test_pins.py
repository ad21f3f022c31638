"""A pinned fact yields to a person, and to no updater."""

import json
import shlex
import sys

import pytest

from memcli import InvalidError
from tests.support import (
    GOAL,
    TEA,
    TOWN,
    changed,
    document,
    fact,
    load,
    plus,
    reasons,
    save,
    texts,
    without,
)

pytestmark = pytest.mark.both_layouts

CAT = fact("cat", "Has a cat")


def unpinned(value):
    facts = [{key: v for key, v in found.items() if key != "pinned"} for found in value["facts"]]
    return {**value, "facts": facts}


ATTEMPTS = {
    "delete": lambda value: without(value, TEA),
    "reword": lambda value: changed(value, TEA, content="Prefers coffee"),
    "reword as manual": lambda value: changed(value, TEA, content="Coffee", source="manual"),
    "set false": lambda value: changed(value, TEA, pinned=False),
    "drop the key": unpinned,
    "unpin and reword": lambda value: changed(value, TEA, content="Coffee", pinned=False),
    "evict all": lambda value: {**value, "facts": []},
}


def assert_pinned_as_before(path):
    (tea,) = (found for found in load(path)["facts"] if found["id"] == TEA)
    assert tea["content"] == "Prefers tea to coffee"
    assert tea["pinned"] is True


def test_the_flags_set_select_and_remove_a_pin(cli, path):
    bees = cli("add", "Keeps bees", "--pin").out.strip()
    assert cli("update", TEA, "--pin").code == 0
    assert_pinned_as_before(path)
    assert set(cli("list", "--pinned", "--ids").out.split()) == {TEA, bees}
    assert cli("update", TEA, "--pin", "--json").json["changed"] is False
    assert cli("update", bees, "--confidence", "0.5", "--json").json["updated"][0]["pinned"] is True
    assert cli("update", bees, "--no-pin").code == 0
    assert cli("list", "--pinned", "--ids").out.split() == [TEA]
    assert cli("update", GOAL, "--no-pin", "--json").json["changed"] is False


def test_the_library_sets_and_selects_pins(memory):
    bees = memory.add("Keeps bees", pinned=True)
    assert bees["pinned"] is True
    assert memory.facts(pinned=True) == [bees]
    assert len(memory.facts(pinned=False)) == 6
    assert "pinned" not in memory.add("Has a cat")
    assert not memory.update(bees.id, pinned=False).get("pinned")
    memory.apply([{"op": "update", "id": TEA, "pinned": True}])
    assert [found.id for found in memory.delete(pinned=True).deleted] == [TEA]
    with pytest.raises(InvalidError, match="pinned"):
        memory.update(TOWN, pinned="no")


def test_adding_a_text_that_is_there_with_a_pin_pins_it(cli, path):
    assert cli("add", "Prefers tea to coffee", "--pin").out.strip() == TEA
    assert_pinned_as_before(path)


@pytest.mark.parametrize("attempt", ATTEMPTS.values(), ids=ATTEMPTS)
def test_an_updater_is_overruled_and_the_rest_of_its_write_lands(memory, path, updater, attempt):
    memory.update(TEA, pinned=True)
    result = updater(plus(attempt(memory.snapshot()), CAT))
    assert {(skip["reason"], skip["id"]) for skip in result.skipped} == {("pinned", TEA)}
    assert_pinned_as_before(path)
    assert "Has a cat" in texts(path)
    assert "pinned" in reasons(memory.log()[0])


@pytest.mark.parametrize("attempt", ["delete", "reword", "evict all"])
def test_a_pin_stops_a_write_that_began_before_it(memory, path, updater, attempt):
    snapshot = memory.snapshot()
    memory.update(TEA, pinned=True)
    assert "pinned" in reasons(updater(ATTEMPTS[attempt](snapshot)))
    assert_pinned_as_before(path)


def test_the_warning_quotes_the_refused_text_as_the_one_that_stays_out(memory, path, notices):
    memory.update(TEA, pinned=True)
    save(path, changed(load(path), TEA, content="Prefers coffee"))
    memory.sync()
    assert '"Prefers coffee" stays out: the fact is pinned' in notices[-1].message


def test_a_read_shows_a_pinned_fact_that_the_file_has_lost(memory, path, notices):
    memory.update(TEA, pinned=True)
    save(path, without(load(path), TEA))
    assert memory.get(TEA)["pinned"] is True
    assert notices[-1].code == "overruled"
    assert memory.doctor() != []


@pytest.mark.parametrize("facts", [[], [CAT], [fact(TEA, "Prefers coffee")]], ids=len)
def test_a_pin_outlives_a_replacement(memory, path, facts):
    memory.update(TEA, pinned=True)
    save(path, document(*facts))
    assert "pinned" in reasons(memory.sync())
    assert_pinned_as_before(path)


def test_an_updater_may_change_the_other_fields(memory, updater):
    memory.update(TEA, pinned=True)
    assert updater(changed(memory.snapshot(), TEA, confidence=0.4)).skipped == []
    assert memory.get(TEA).confidence == 0.4
    assert memory.get(TEA)["pinned"] is True


def test_an_updater_may_delete_what_is_no_longer_pinned(memory, updater):
    memory.update(TEA, pinned=True)
    memory.update(TEA, pinned=False)
    assert [found.id for found in updater(without(memory.snapshot(), TEA)).deleted] == [TEA]


def test_an_updater_cannot_swap_a_pinned_fact_for_a_twin(memory, path, updater):
    memory.update(TEA, pinned=True)
    updater(plus(without(memory.snapshot(), TEA), fact("twin", "Prefers tea to coffee")))
    assert_pinned_as_before(path)
    assert texts(path).count("Prefers tea to coffee") == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["delete", TEA],
        ["forget", TEA],
        ["forget", "--word", "tea", "--yes"],
        ["forget", "--everything", "--yes"],
        ["clear", "--yes"],
        ["update", TEA, "--content", "Prefers cocoa"],
        ["import", "other.json", "--replace", "--yes"],
    ],
    ids=" ".join,
)
def test_a_person_passes_a_pin(cli, path, tmp_path, arguments):
    (tmp_path / "other.json").write_text(json.dumps([CAT]))
    assert cli("update", TEA, "--pin").code == 0
    stale = load(path)
    assert cli(*arguments).code == 0
    assert "Prefers tea to coffee" not in texts(path)
    save(path, plus(stale, fact("dog", "Has a dog")))
    assert "Prefers tea to coffee" not in cli("list").out


def test_undo_passes_a_pin(memory):
    memory.add("Keeps bees", pinned=True)
    memory.update(TEA, pinned=True)
    memory.undo()
    memory.undo()
    assert memory.facts(pinned=True) == []
    assert len(texts(memory)) == 6


def test_edit_passes_a_pin(cli, memory, monkeypatch):
    memory.update(TEA, pinned=True)
    script = "import pathlib, sys; p = pathlib.Path(sys.argv[1]); "
    script += "p.write_bytes(p.read_bytes().replace(b'tea to', b'cocoa to'))"
    monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-c", script]))
    assert cli("edit").code == 0
    assert memory.get(TEA).content == "Prefers cocoa to coffee"


def test_dedupe_keeps_the_pinned_twin(memory):
    memory.update(GOAL, content="Prefers tea to coffee", confidence=0.1, pinned=True)
    assert [found.id for found in memory.dedupe().deleted] == [TEA]


def test_a_pin_does_not_save_a_forgotten_side_text(memory):
    memory.update(TEA, pinned=True, metadata={"shop": "Hushburg"})
    memory.forget(match="Hushburg")
    assert memory.get(TEA).metadata == {}
    assert memory.get(TEA)["pinned"] is True


def test_an_updater_gets_past_no_hold_by_pinning(memory, updater):
    memory.delete(TOWN)
    updater(plus(memory.snapshot(), fact("again", "Lives in Exampleton", pinned=True)))
    assert "Lives in Exampleton" not in texts(memory)
