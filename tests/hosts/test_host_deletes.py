"""A user's delete in deer-flow is erased and still holds, by the rules of both adapters."""

from pathlib import Path

import pytest

from memcli import InvalidError
from tests.hosts.stand_in_adapter import ErasingHost
from tests.support import (
    TEA,
    TOWN,
    changed,
    fact,
    files_with,
    plus,
    reasons,
    texts,
    with_summary,
    without,
)

pytestmark = pytest.mark.both_layouts
LIVES = "Lives in Exampleton"


@pytest.fixture
def host(memory):
    memory.update(TOWN, content="Lives in Olderton")
    memory.update(TOWN, content=LIVES)
    memory.set_summary("topOfMind", f"{LIVES}. Naps.")
    return ErasingHost(memory)


def left(memory, *words):
    return [word for word in words if files_with(Path(memory.path).parent, word)]


@pytest.mark.parametrize("correction", [None, "Lives at sea"])
def test_no_wording_is_left_and_the_hold_ends_as_usual(memory, host, wait, correction):
    stale = memory.snapshot()
    host.correct(TOWN, correction) if correction else host.delete(TOWN)
    assert left(memory, LIVES, "Olderton") == []
    assert memory.summaries()["topOfMind"] == (f"{correction}. Naps." if correction else "Naps.")
    assert (correction in texts(memory), memory.doctor()) == (bool(correction), [])
    with pytest.raises(InvalidError, match="cannot be undone"):
        memory.undo(memory.status()["revision"])
    for base in (stale, memory.snapshot()):
        assert set(reasons(memory.merge(plus(base, fact("again", LIVES))))) == {"forgotten"}
    assert left(memory, LIVES) == []
    wait(1000)
    anew = plus(memory.snapshot(), fact("anew", LIVES, source="another thread"))
    memory.merge(with_summary(anew, f"{LIVES}."))
    assert LIVES in texts(memory)
    assert memory.doctor() == []


def test_a_short_text_is_not_logged_when_its_write_is_refused_for_another_reason(memory, host):
    host.delete(memory.add("Is ill").id)
    stale = memory.snapshot()
    memory.delete(TEA)
    assert reasons(memory.merge(changed(stale, TEA, content="Is ill"))) == ["deleted"]
    assert left(memory, "Is ill") == []


def test_a_correction_that_only_adds_keeps_what_is_still_true(memory, host):
    host.correct(TOWN, f"{LIVES}, by the river")
    assert left(memory, "Olderton") == []
    assert memory.summaries()["topOfMind"] == f"{LIVES}. Naps."


@pytest.mark.parametrize("summaries", [False, True])
def test_a_clear_also_takes_what_was_deleted_before(memory, host, summaries):
    memory.delete(TEA)
    host.clear(summaries)
    assert left(memory, "tea to", "Olderton", "Naps") == ([] if summaries else ["Naps"])


def test_what_the_model_removes_can_still_be_undone(memory, host):
    host.delete(TOWN, by_model=True)
    memory.undo(memory.status()["revision"])
    assert LIVES in texts(memory)


def test_what_the_model_had_reworded_or_consolidated_goes_too(memory, host):
    def replaced(old, new):
        host.extract(lambda document: plus(without(document, *old), new))

    replaced([], fact("a", "Has gout"))
    replaced(["a"], fact("b", "The user has gout."))
    replaced([], fact("c", "Avoids offal"))
    replaced(["b", "c"], fact("d", "Has gout, so watches their diet", consolidatedFrom=["b", "c"]))
    replaced([TEA], fact("e", "Drinks cocoa"))
    host.delete("d")
    assert left(memory, "gout", "offal", "tea to coffee") == ["tea to coffee"]


def test_a_fact_that_stays_keeps_its_clause(memory, host):
    memory.add(f"{LIVES} with her sister")
    memory.set_summary("topOfMind", summary := f"{LIVES} with her sister. Naps.")
    host.delete(TOWN)
    assert memory.summaries()["topOfMind"] == summary


def test_only_what_is_certain_is_cut(memory, host):
    added = memory.add("Plays the viola in a quartet").id
    memory.set_summary("topOfMind", summary := "She plays baroque viola, and naps.")
    assert memory.delete(added, dry_run=True)["summaries"]
    host.delete(added)
    assert memory.summaries()["topOfMind"] == summary


def test_earlier_summaries_that_may_say_it_go_from_history(memory, host):
    memory.set_summary("workContext", "She commutes from Exampleton by tram. She sings alto.")
    memory.set_summary("workContext", "Bakes.")
    host.delete(TOWN)
    assert left(memory, "Exampleton", "sings alto") == ["sings alto"]


@pytest.mark.parametrize("removal", ["delete", "clear"])
def test_the_user_may_import_it_again_and_an_operator_after_a_release(memory, host, removal):
    exported, raw = memory.snapshot(), memory.export()
    host.delete(TOWN) if removal == "delete" else host.clear(summaries=True)
    revision = memory.status()["revision"]
    assert "forgotten" in reasons(memory.import_facts(raw, dry_run=True))
    host.restore(exported)
    assert LIVES in texts(memory)
    assert memory.summaries()["topOfMind"] == f"{LIVES}. Naps."
    assert memory.doctor() == []
    host.delete(TOWN)
    for hold in (revision, memory.status()["revision"]):
        memory.release(hold)
    memory.import_facts(raw)
    assert LIVES in texts(memory)


@pytest.mark.json_only
@pytest.mark.parametrize(
    ("text", "summary"),
    [
        ("Uses C", "She uses C++ at work. She uses C# for games."),
        ("Go", "She likes to go hiking. Her children go to school in Leeds."),
        ("Python", "She keeps a python named Monty."),
        ("Is 42", "Her shoe size is 42."),
        ("Has a son", "She has a son-in-law."),
        ("猫", "用户喜欢熊猫。用户在天猫工作。"),
    ],
)
def test_a_short_fact_takes_no_sentence_that_merely_has_its_words(memory, host, text, summary):
    added = memory.add(text).id
    memory.set_summary("topOfMind", summary)
    host.delete(added)
    host.extract(lambda document: with_summary(document, summary, "workContext"))
    assert [memory.summaries()[name] for name in ("topOfMind", "workContext")] == [summary] * 2


@pytest.mark.parametrize("correction", [None, "Has asthma"])
def test_a_short_fact_is_erased_all_the_same(memory, host, correction):
    added = memory.add("Has gout").id
    memory.set_summary("topOfMind", "She has gout and naps.")
    host.correct(added, correction) if correction else host.delete(added)
    assert left(memory, "gout") == []


def test_a_correction_takes_the_mistake_that_has_the_old_value(memory, host):
    new = fact("a", "Works at Errcorp", sourceError="Forgot that she works at Errcorp")
    host.extract(lambda it: plus(it, new, fact("b", "Rows daily", sourceError="Said she swims")))
    memory.update("a", confidence=1)
    host.correct("a", "Works at Newcorp")
    host.correct("b", "Rows weekly")
    assert left(memory, "Errcorp") == []
    assert memory.get("b")["sourceError"] == "Said she swims"


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ("Is allergic to peanuts", "Her son is allergic to peanuts"),
        ("Python", "Maintains the Python library Fooblib"),
        ("用户喜欢猫", "用户喜欢猫眼石首饰"),
        ("Has a dog", "Sister has a dog"),
    ],
)
def test_an_earlier_fact_that_says_more_can_still_come_back(memory, host, own, other):
    memory.merge(plus(memory.snapshot(), fact("own", own), fact("other", other)))
    revision = memory.delete("other").revision
    host.delete("own")
    memory.undo(revision)
    assert own not in texts(memory)
    assert other in texts(memory)


def test_a_longer_wording_that_the_model_replaced_goes(memory, host):
    host.extract(lambda document: plus(document, fact("a", "Has gout in the left foot")))
    host.extract(lambda document: plus(without(document, "a"), fact("b", "Has gout")))
    host.delete("b")
    assert left(memory, "gout") == []


def test_the_password_of_a_deleted_fact_goes_from_the_summaries(memory, host):
    added = memory.add("The bank password is Mud2027yq", allow_secrets=True).id
    summary = "She logs in using Mud2027yq each Friday. She naps."
    memory.set_summary("topOfMind", summary, allow_secrets=True)
    host.delete(added)
    assert left(memory, "Mud2027yq", "She naps") == ["She naps"]
    assert memory.doctor() == []


def test_a_correction_that_keeps_its_password_is_not_masked(memory, host):
    added = memory.add("The bank password is Mud2027yq", allow_secrets=True).id
    host.correct(added, "The shop password is Mud2027yq")
    assert memory.get(added).content == "The shop password is Mud2027yq"
