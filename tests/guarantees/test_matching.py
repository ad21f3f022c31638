"""Texts are compared as a reader sees them, and `--word` takes only whole words."""

import json

import pytest

from memcli import InvalidError
from tests.support import (
    Terminal,
    codes,
    fact,
    files_with,
    load,
    plus,
    reasons,
    summary_in,
    texts,
    told,
    with_summary,
)

pytestmark = pytest.mark.both_layouts

# What a person types, and what a model writes.
SPELLINGS = {
    "no-break hyphen": ("Hushburg-on-Sea", "Hushburg\u2011on\u2011Sea"),
    "hyphen": ("Hushburg-on-Sea", "Hushburg\u2010on\u2010Sea"),
    "dashes": ("Hushburg 9-5 - daily", "Hushburg 9\u20135 \u2014 daily"),
    "apostrophe": ("Hushburg's 'Inn'", "Hushburg\u2019s \u2018Inn\u2019"),
    "quotes": ('the "Hushburg" inn', "the \u201cHushburg\u201d inn"),
    "no-break space": ("Hushburg West 5 km", "Hushburg\u00a0West 5\u202fkm"),
    "repeated spaces": ("Hushburg West End", "Hushburg   West \u00a0End"),
    "full-width": ("Hushburg B12 (old)", "Hushburg\u3000Ｂ１２ （ｏｌｄ）"),
    "zero-width": ("Hushburg Westend", "Hushburg W\u200be\u200ds\u2060t\ufeffend"),
    "dotted I": ("Hushburg istanbul", "Hushburg İstanbul"),
}
each_spelling = pytest.mark.parametrize(("typed", "written"), SPELLINGS.values(), ids=SPELLINGS)


@each_spelling
def test_either_spelling_selects_and_repeats_the_other(memory, typed, written):
    for scope, (stored, asked) in {"/a": (written, typed), "/b": (typed, written)}.items():
        added = memory.add(f"Near {stored} now", scope=scope)
        assert added.content == f"Near {stored} now"
        assert memory.facts(match=asked, scope=scope) == [added]
        assert memory.add(f"Near {asked} now", scope=scope) == added
        assert memory.facts(word=asked, scope=scope) == [added]


@each_spelling
def test_forget_finds_it_everywhere_and_keeps_it_out(memory, path, typed, written):
    memory.delete(memory.add(f"Was in {written}").id)
    memory.add(f"Lives in {written}")
    memory.add("Rents a flat", metadata={"where": written})
    memory.set_summary("topOfMind", f"It\u2019s  cold\u200b. Moving to {written} soon. Naps.")
    assert len(memory.forget(match=typed).deleted) == 1
    assert summary_in(path) == "It\u2019s  cold\u200b. Naps."
    later = with_summary(plus(memory.snapshot(), fact("new", f"Likes {written}")), written)
    assert reasons(memory.merge(later)) == ["forgotten"] * 2
    assert files_with(path.parent, "Hushburg") == []


@each_spelling
def test_a_hold_stops_the_other_spelling(memory, typed, written):
    memory.delete(memory.add(typed).id)
    assert reasons(memory.merge(plus(memory.snapshot(), fact("new", written)))) == ["deleted"]


@each_spelling
def test_forget_by_id_finds_the_other_spelling_in_a_summary(memory, path, typed, written):
    memory.set_summary("topOfMind", f"Naps. Lives in {written}. Pots.")
    memory.forget(memory.add(f"Lives in {typed}").id)
    assert summary_in(path) == "Naps. Pots."
    assert files_with(path.parent, "Hushburg") == []


@pytest.mark.parametrize(
    ("one", "other"), [("resume", "résumé"), ("a b", "ab"), ("re-sign", "resign")]
)
def test_what_a_reader_tells_apart_stays_apart(memory, one, other):
    assert memory.add(one).id != memory.add(other).id


@pytest.mark.parametrize("invisible", ["\u200b", "\u00a0\u200d", "\ufeff "])
@pytest.mark.parametrize("selector", ["--match", "--word"])
def test_an_invisible_text_does_not_select_everything(cli, path, selector, invisible):
    before = load(path)
    assert cli("forget", selector, invisible, "--yes").code == 2
    assert load(path) == before


@pytest.mark.parametrize(
    ("word", "text", "is_found"),
    [
        ("mate", "Drinks mate", True),
        ("mate", "MATE, always", True),
        ("mate", "A mate-drinker", True),
        ("mate", "Her mate\u2019s cup", True),
        ("mate", "A teammate who drinks mate", True),
        ("mate", "喜欢mate茶", True),
        ("mate", "A teammate", False),
        ("mate", "Buys material", False),
        ("mate", "Is mate2", False),
        ("mate", "Ein Matebecher", False),
        ("mate", "A mate\u200brial", False),
        ("caf", "At the café", False),
        ("iced mate", "Iced\u00a0mate", True),
        ("iced mate", "Spiced mate", False),
        ("c++", "Writes C++ daily", True),
        (".net", "Writes ASP.NET", True),
        ("a.b", "aXb", False),
        ("绿茶", "用户喜欢绿茶和咖啡", True),
        ("ชา", "ชอบชาเขียว", True),
    ],
)
def test_whole_words(cli, memory, word, text, is_found):
    added = memory.add(text)
    assert cli("list", "--word", word, "--ids").out.split() == [added.id] * is_found
    memory.forget(word=word)
    assert (text in texts(memory)) != is_found
    later = memory.merge(plus(memory.snapshot(), fact("later", f"{text} !")))
    assert reasons(later) == ["forgotten"] * is_found


def test_word_and_match_narrow_each_other(memory):
    both = memory.add("mate with a teammate")
    memory.add("mate alone")
    memory.add("a teammate alone")
    assert memory.facts(word="mate", match="team") == [both]
    with pytest.raises(InvalidError):  # which of the two would it take out of the summaries?
        memory.forget(word="mate", match="team")
    assert memory.delete(word="mate", match="team").deleted == [both]


def test_forgetting_a_word_spares_longer_words_everywhere(memory, path, notices, updater):
    spared = memory.add("Has a job", metadata={"role": "team lead"})
    deleted = memory.delete(memory.add("Left a team").id).revision
    memory.set_summary("topOfMind", "Leads the platform team. Drinks tea.")
    memory.forget(word="tea")
    assert summary_in(path) == "Leads the platform team."
    assert memory.get(spared.id) == spared
    assert "inside_word" not in codes(notices)
    assert memory.undo(deleted).added[0].content == "Left a team"
    later = plus(memory.snapshot(), fact("a", "Joined the security team"), fact("b", "Buys tea"))
    assert reasons(updater(later)) == ["forgotten"]
    assert "Joined the security team" in texts(memory)


@pytest.mark.parametrize(
    ("command", "where"),
    [("delete", "fact"), ("forget", "fact"), ("forget", "summary"), ("forget", "side text")],
)
@pytest.mark.parametrize("flag", ["--yes", "--dry-run"])
def test_a_match_inside_a_longer_word_is_warned_of(cli, memory, command, where, flag):
    text = "Leads a team and a steamboat"
    if where == "summary":
        memory.set_summary("topOfMind", text)
    else:
        memory.add(text if where == "fact" else "Has a job", metadata={"role": text})
    ran = cli(command, "--match", "tea", flag, "--json")
    warnings = [json.loads(line)["warning"] for line in ran.err.splitlines()]
    (message,) = (warning["message"] for warning in warnings if warning["code"] == "inside_word")
    assert ran.code == 0
    assert all(part in message for part in ("team", "steamboat", "--word"))


@pytest.mark.parametrize("command", ["delete", "forget"])
def test_at_a_terminal_the_warning_comes_before_the_question(memory, path, command):
    memory.add("Leads a team")
    terminal = Terminal(command, "--match", "tea")
    screen = terminal.read_until("[y/N]")
    assert terminal.finish("n\n")[0] == 2
    assert "--word" in screen
    assert len(texts(path)) == 7


def test_there_is_no_such_warning_without_cause(memory, notices):
    memory.add("Leads a cellophane team", scope="/other")
    memory.delete(match="爬山")
    memory.delete(match="second studio")
    memory.forget(match="cello", category="behavior")
    memory.facts(match="tea")
    assert told(notices, "inside_word") == ""


def test_forget_names_the_other_forms_of_a_word_that_it_leaves(cli, memory):
    memory.add("Has a bakery, and bakes each morning")
    assert "another form of the word: baked" not in cli("forget", "--word", "cello", "--yes").err
    memory.add("Painted the shed")
    assert "another form of the word: painted." in cli("forget", "--word", "paint", "--yes").err
