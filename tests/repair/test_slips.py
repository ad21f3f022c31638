"""`repair` drops no readable text, and says what it did to each value."""

import os

import pytest

from memcli import Memory
from tests.support import TEA, files_with, host_of, sidecar, stored, texts


@pytest.fixture(params=["no history", "history"])
def slip(request, memory, path):
    """Makes a hand edit in the file that has the tea, and repairs it."""
    if request.param == "history":
        memory.snapshot()

    def repaired(old, new):
        file = host.file_of(TEA) if (host := host_of(path)) else path
        assert old in file.read_text("utf-8")
        file.write_text(file.read_text("utf-8").replace(old, new, 1), "utf-8")
        os.utime(file, (0, 0))
        assert "error" in [problem["severity"] for problem in memory.doctor()]
        result = memory.repair()
        assert memory.doctor() == []
        return " ".join(result["mended"]), result["lost"]

    return repaired


on_the_folder = pytest.mark.parametrize("layout", ["folder"])


@pytest.mark.parametrize("key", ["contnet", "text", "Content"])
def test_a_text_under_another_key_is_kept(memory, slip, key):
    mended, lost = slip('"content"', f'"{key}"')
    assert memory.get(TEA).content == "Prefers tea to coffee"
    assert lost == []
    assert f"`{key}`" in mended
    assert key not in memory.get(TEA)


@pytest.mark.parametrize("key", ["facts", "user", "topOfMind", "summary", "confidence", "category"])
def test_a_key_in_the_wrong_case_is_renamed(memory, path, slip, key):
    before = texts(path), memory.summaries(), memory.get(TEA).confidence, memory.get(TEA).category
    mended, lost = slip(f'"{key}"', f'"{key.upper()}"')
    after = texts(path), memory.summaries(), memory.get(TEA).confidence, memory.get(TEA).category
    assert after == before
    assert lost == []
    assert key.upper() in mended


@pytest.mark.parametrize("new", ['{"text": "Has a dog"}', '"Has a dog"'])
def test_a_text_that_is_added_without_a_comma_becomes_a_fact(path, slip, new):
    slip('"facts": [', f'"facts": [{new}')
    assert "Has a dog" in texts(path)
    assert len(texts(path)) == 7


@pytest.mark.parametrize("text", [r"Works in C:\Users\ann\new\table", r"Files on \\nas\docs"])
def test_a_windows_path_keeps_its_backslashes(memory, slip, text):
    mended, _ = slip("Prefers tea to coffee", text)
    assert memory.get(TEA).content == text
    assert "it is read as" in mended


@pytest.mark.parametrize(("typed", "meant"), [("30", 0.3), ("7", 1.0), (".2", 0.2)])
def test_a_confidence_is_said_with_what_it_becomes(memory, slip, typed, meant):
    mended, _ = slip(": 0.95", f": {typed}")  # a time may have "0.95" in it too
    assert memory.get(TEA).confidence == meant
    assert str(meant) in mended


@pytest.mark.parametrize("pin", ['"pinned": "yes"', '"Pinned": true'])
def test_a_pin_that_would_have_no_effect(memory, slip, pin):
    slip('"category"', f'{pin}, "category"')
    assert memory.get(TEA).pinned


def test_words_that_belong_to_no_fact_are_quoted(slip):
    _, lost = slip('"facts": [', '"facts": [ // ask about the dog\n,')
    assert lost == ['the words "ask about the dog"']


def test_fields_that_a_pasted_fact_has_cut_off_are_named(path, slip):
    _, lost = slip('"Lives in Exampleton",', '"Lives in Exampleton", {"content": "Has a dog"},')
    assert {"Lives in Exampleton", "Has a dog"} <= set(texts(path))
    assert "`confidence` 0.9, which is in no fact" in lost


@on_the_folder
@pytest.mark.parametrize(
    ("old", "new", "key", "value"),
    [
        ("status: active", 'status: active\nnote: "C:\\Users\\ann"', "note", r"C:\Users\ann"),
        ("topics: []", "topics: [oolong, sencha", "topics", ["oolong", "sencha"]),
        ("status: active", "status: active\npinned:true", "pinned", True),
        ("confidence: 0.95", "confidence:0.2", "confidence", 0.2),
        ("  type", "\ttype", "source", "thread-1"),
        ("Z'\nsource", "Z\nsource", "createdAt", "2026-03-01T09:00:00Z"),
    ],
)
def test_a_slip_in_front_matter_loses_no_value(path, slip, old, new, key, value):
    mended, lost = slip(old, new)
    assert stored(path, TEA)[key] == value
    assert lost == []
    assert f"`{key}` is damaged: it is read as" in mended


@on_the_folder
def test_a_comment_in_a_file_that_is_written_anew_is_quoted(slip):
    assert "she said so twice" in slip(": 0.95", ": 95 # she said so twice")[0]


@on_the_folder
def test_a_line_above_the_front_matter_is_quoted(memory, slip):
    _, lost = slip("---", "Also likes cocoa\n---")
    assert memory.get(TEA).content == "Prefers tea to coffee"
    assert memory.get(TEA).confidence == 0.95
    assert lost == ['the words "Also likes cocoa"']


@on_the_folder
def test_a_rule_in_the_text_does_not_pass_for_the_closing_line(memory, slip):
    slip("---\n\n# Prefers tea to coffee\n\n", "\n# Tea\n\nLikes oolong\n---\n")
    assert memory.get(TEA).content == "Likes oolong\n---\nPrefers tea to coffee"


@on_the_folder
@pytest.mark.parametrize("how", [{"word": "tea"}, {"everything": True}], ids=str)
def test_a_damaged_file_is_kept_after_another_agents_forget(memory, path, slip, how):
    coder = Memory(path.parent / "agents/coder/memory.json")
    coder.forget(**how)
    slip("topics: []", "topics: [oolong")
    assert any("kept-" in name for name in files_with(sidecar(path), "[oolong"))


@pytest.mark.parametrize(("cut", "may_lack_facts"), [(1300, True), (100, True), (-2, False)])
def test_a_file_that_is_cut_short_says_whether_facts_may_be_lost(memory, path, cut, may_lack_facts):
    path.write_bytes(path.read_bytes()[:cut])
    os.utime(path, (0, 0))
    lost = memory.repair()["lost"]
    assert any("any facts after" in line for line in lost) == may_lack_facts
