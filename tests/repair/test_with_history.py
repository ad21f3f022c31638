"""`repair` where history knows what the damage took."""

import json

import pytest

from tests.repair.test_salvage import damage
from tests.support import (
    TEA,
    TOWN,
    changed,
    document,
    fact,
    files_with,
    load,
    plus,
    reasons,
    save,
    sidecar,
    texts,
    without,
)


@pytest.mark.parametrize("cut", [0, 1, 400, 900, 1300, -60, -1])
def test_what_the_damage_took_comes_back(memory, path, cut):
    memory.delete(TOWN)
    before = load(path)
    damage(path, path.read_bytes()[:cut])
    result = memory.repair()
    after = load(path)
    assert [after[key] for key in ("facts", "user")] == [before[key] for key in ("facts", "user")]
    assert result.revision == 2
    assert result["lost"] == []
    assert memory.doctor() == []


def test_a_fact_that_is_cut_within_its_id_is_not_said_to_be_lost_for_certain(memory, path):
    memory.sync()
    added = memory.add("Keeps bees")
    whole = path.read_bytes()
    damage(path, whole[: whole.index(added.id.encode()) + 7])
    assert memory.repair()["lost"] == [
        "the text of a fact (unless it is one of those from history)"
    ]
    assert "Keeps bees" in texts(path)


def test_a_cut_stale_copy_adds_its_news_and_undoes_nothing(memory, path, wait):
    stale = memory.snapshot()
    memory.delete(TOWN)
    memory.update(TEA, content="Prefers cocoa")
    memory.add("Keeps bees")
    expected = [*texts(path), "Has a cat"]
    wait(7200)
    text = json.dumps(
        plus(
            stale,
            fact("cat", "Has a cat"),
            fact("x", "Lives in Exampleton"),
            fact("dog", "Has a dog"),
        )
    )
    damage(path, text[: text.index("a dog")])
    assert memory.repair()["lost"] == ["the text of dog"]
    assert texts(path) == expected


def test_a_hand_edit_with_a_stray_comma_is_taken_whole(memory, path):
    edited = changed(without(memory.snapshot(), TOWN), TEA, content="Prefers cocoa")
    damage(path, json.dumps(edited).replace("}]", "},]"))
    memory.repair()
    assert list(load(path)) == list(edited)
    assert texts(path)[0] == "Prefers cocoa"
    assert len(texts(path)) == 5


def test_a_piece_missing_from_the_middle_comes_back(memory, path):
    memory.snapshot()
    before, text = load(path)["facts"], path.read_text()
    damage(path, text[: text.index("Lives in") - 6] + text[text.index("second studio") :])
    memory.repair()
    assert load(path)["facts"] == before


@pytest.mark.parametrize("sort_keys", [False, True])
def test_a_copy_that_lacks_its_last_lines_undoes_nothing(memory, path, sort_keys):
    memory.set_summary("topOfMind", "Hiring an apprentice.")
    lines = json.dumps(load(path), indent=2, sort_keys=sort_keys).splitlines(keepends=True)
    memory.delete(TOWN, hold=0)
    added = memory.add("Keeps bees")
    expected = texts(path), memory.summaries()
    for missing in range(1, 24):
        damage(path, "".join(lines[:-missing]))
        result = memory.repair()
        assert (texts(path), memory.summaries()) == expected, missing
        assert added.id in result["restored"], missing
        assert sort_keys or missing > 3 or "deleted" in reasons(result), missing


def test_a_damaged_file_of_unknown_origin_replaces_nothing(memory, path):
    memory.add("Keeps bees")
    expected = [*texts(path), "Has a cat"]
    damage(path, json.dumps(document(fact("cat", "Has a cat"))).replace("}]", "},]"))
    memory.repair()
    assert texts(path) == expected


def test_one_text_in_two_scopes_is_two_facts(memory, path):
    memory.add("Deploys on Fridays", scope="/a")
    memory.delete(memory.add("Uses make", scope="/a").id)
    news = [fact("b1", "Deploys on Fridays", scope="/b"), fact("b2", "Uses make", scope="/b")]
    news.append(fact("a3", "Uses make", scope="/a"))
    damage(path, json.dumps(document(*news))[:-2])
    memory.repair()
    assert memory.facts(scope="/b") == news[:2]
    assert len(memory.facts(scope="/a")) == 1


@pytest.mark.parametrize("end", ["", ",}"], ids=["cut", "whole"])
def test_a_damaged_file_cannot_touch_a_pinned_fact(memory, path, end):
    pinned = [memory.update(fact_id, pinned=True) for fact_id in (TEA, TOWN)]
    edited = changed(without(load(path), TOWN), TEA, content="Prefers cocoa", pinned=False)
    damage(path, json.dumps(edited)[:-1] + end)
    assert "pinned" in reasons(memory.repair())
    assert memory.facts()[:2] == pinned


def test_a_stale_copy_restores_neither_what_was_forgotten_nor_what_stood_beside_it(memory, path):
    memory.set_summary("topOfMind", "Moves to Exampleton. Fires the kiln.")
    save(path, changed(load(path), TEA, sourceError="Said Exampleton", confidence=0.3))
    memory.sync()
    stale = path.read_bytes()
    memory.update(TEA, confidence=0.8)
    memory.set_summary("topOfMind", "Hires an apprentice.")
    memory.forget(match="Exampleton")
    expected = memory.facts(), memory.summaries()
    damage(path, stale[:-60])
    memory.repair()
    assert (memory.facts(), memory.summaries()) == expected
    assert files_with(path.parent, "Exampleton") == []


def test_any_changed_byte_of_history_is_mended_and_holds_on_other_lines_stay(cli, memory, path):
    memory.add("Keeps bees")
    memory.add("Has a cat")
    memory.delete(TOWN)
    history, before = sidecar(path) / "history.jsonl", path.read_bytes()
    raw, found = history.read_bytes(), 0
    for place in range(0, raw.index(b"Has a cat"), 97):
        path.write_bytes(before)
        history.write_bytes(raw[:place] + b"#" + raw[place + 1 :])
        if codes := [problem["code"] for problem in memory.doctor()]:
            ran, found = cli("repair"), found + 1
            assert (codes, "Nothing to change" in ran.err) == (["history_damaged"], False), place
            assert (memory.doctor(), len(memory.status()["holds"])) == ([], 1), place
    assert found > 10


def test_after_forgetting_everything_only_a_copy_that_is_newer_has_news(memory, path):
    old = memory.snapshot()
    memory.forget(everything=True)
    memory.add("Keeps bees")
    new = load(path)
    for copy, expected in ((old, ["Keeps bees"]), (new, ["Keeps bees", "Has a cat"])):
        damage(path, json.dumps(plus(copy, fact("cat", "Has a cat")))[:-70])
        memory.repair()
        assert texts(path) == expected
        assert any(memory.summaries().values()) is False


def test_a_cut_stale_copy_brings_back_no_wording_that_history_has_lost(memory, path):
    memory.sync()
    stale, old = path.read_bytes(), memory.get(TEA).content
    memory.update(TEA, content="Prefers cocoa")
    memory.forget(memory.add(old).id)
    memory.add(old)
    damage(path, stale.rstrip()[:-1])
    memory.repair()
    assert memory.get(TEA).content == "Prefers cocoa"
