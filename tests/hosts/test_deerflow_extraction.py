"""The plan that both adapters make of the model's answer. It needs no host."""

import time

import pytest

from memcli import Memory
from memcli._core.history.record import ACTOR
from memcli._core.merging.late_writes import Base
from memcli._hosts.extraction import ChangesSinceQueued, extracted
from memcli._store.store import Store
from tests.support import changed, document, fact, plus, save, texts, with_summary, without

TOWN, POTS, BEES = "Lives in Exampleton", "Throws pots", "Keeps bees"
AGAIN = fact("again", TOWN)


@pytest.fixture
def ann(tmp_path):
    save(tmp_path / "memory.json", document(fact("town", TOWN), fact("pots", POTS)))
    return Memory(tmp_path / "memory.json")


def extract(memory, answer, queued_at=None, meanwhile=lambda: None):
    """Load, let `meanwhile` happen, and commit `answer` of what was loaded. Gives the skips."""
    loaded = memory.snapshot()
    base = Base(loaded["revision"], loaded)
    meanwhile()

    def plan(state):
        return extracted(state, base, answer(loaded), ChangesSinceQueued(state, base, queued_at))

    change = Store(str(memory.path), actor=ACTOR).write(plan).outcome.change
    return sorted(skip["reason"] for skip in change.skipped)


def test_a_removal_loses_to_a_change_during_the_model_call(ann):
    skipped = extract(
        ann,
        lambda loaded: without(loaded, "town", "pots"),
        meanwhile=lambda: ann.update("town", confidence=1),
    )
    assert texts(ann) == [TOWN]
    assert skipped == ["conflict"]


@pytest.mark.parametrize("is_queued_first", [True, False])
def test_so_do_a_removal_and_a_summary_to_a_change_since_they_were_queued(ann, is_queued_first):
    before = time.time() - 1
    ann.update("town", content=BEES)
    ann.set_summary("topOfMind", "A person's")
    queued_at = before if is_queued_first else time.time() + 1
    extract(ann, lambda loaded: with_summary(without(loaded, "town"), "The model's"), queued_at)
    expected = ([BEES, POTS], "A person's") if is_queued_first else ([POTS], "The model's")
    assert (texts(ann), ann.summaries()["topOfMind"]) == expected


def test_a_conversation_that_brings_a_corrected_text_cannot_remove_the_correction(ann):
    ann.update("town", content=BEES)
    skipped = extract(ann, lambda loaded: plus(without(loaded, "town", "pots"), AGAIN))
    assert texts(ann) == [BEES]
    assert skipped == ["conflict", "deleted"]


@pytest.mark.parametrize("who", ["a person", "the model"])
def test_only_a_persons_delete_stops_a_conversation_that_was_queued_before(ann, who):
    queued_at = time.time() - 1
    if who == "a person":
        ann.delete("town", hold=0)
    else:
        extract(ann, lambda loaded: without(loaded, "town"))
    extract(ann, lambda loaded: plus(loaded, AGAIN), queued_at)
    assert (TOWN in texts(ann)) == (who == "the model")


@pytest.mark.parametrize(
    ("meanwhile", "left"),
    [
        (lambda ann: ann.delete("town"), [POTS]),
        (lambda ann: ann.forget("town"), [POTS]),
        (lambda ann: ann.forget(match="potter"), [TOWN, POTS]),
        (lambda ann: ann.update("town", content=BEES), [BEES, POTS]),
        (lambda ann: ann.update("town", pinned=True), [TOWN, POTS]),
        (lambda ann: None, ["A potter in Exampleton"]),
    ],
)
def test_a_consolidation_stands_or_falls_whole(ann, meanwhile, left):
    merged = fact("both", "A potter in Exampleton", consolidatedFrom=["town", "pots"])
    skipped = extract(
        ann,
        lambda loaded: plus(without(loaded, "town", "pots"), merged),
        meanwhile=lambda: meanwhile(ann),
    )
    assert texts(ann) == left
    assert bool(skipped) == (merged["content"] not in left)


def test_a_paraphrase_does_not_raise_a_pinned_facts_confidence(ann):
    ann.update("town", pinned=True)
    raised = lambda it: changed(changed(it, "town", confidence=1), "pots", confidence=1)  # noqa: E731
    assert extract(ann, raised) == ["pinned"]
    assert [found.confidence for found in ann.facts()] == [0.9, 1]


def test_a_summary_that_repeats_a_text_deleted_meanwhile_is_left_out(ann):
    before = ann.summaries()
    skipped = extract(
        ann, lambda loaded: with_summary(loaded, f"{TOWN}."), meanwhile=lambda: ann.delete("town")
    )
    assert ann.summaries() == before
    assert skipped == ["outdated"]
