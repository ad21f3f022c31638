"""`repair` where history knows what the damage took."""

import json

import pytest

from tests.repair.test_salvage import damage
from tests.support import TEA, TOWN, changed, fact, load, plus, texts, without


@pytest.mark.parametrize("cut", [0, 1, 400, 900, 1300, -60, -1])
def test_what_the_damage_took_comes_back(memory, path, cut):
    memory.delete(TOWN)
    before = load(path)
    damage(path, path.read_bytes()[:cut])
    result = memory.repair()
    after = load(path)
    assert [after[key] for key in ("facts", "user")] == [before[key] for key in ("facts", "user")]
    assert (result.revision, result["lost"], memory.doctor()) == (2, [], [])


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
    assert (texts(path)[0], len(texts(path))) == ("Prefers cocoa", 5)


def test_a_piece_missing_from_the_middle_comes_back(memory, path):
    memory.snapshot()
    before, text = load(path)["facts"], path.read_text()
    damage(path, text[: text.index("Lives in") - 6] + text[text.index("second studio") :])
    memory.repair()
    assert load(path)["facts"] == before
