"""`doctor` and `repair` after a merge that git made without the driver."""

import json
import shutil

import pytest

from tests.git.repository import Repository
from tests.repair.test_salvage import damage
from tests.support import CELLO, GOAL, TEA, TOWN, files_with, load, reasons, sidecar, texts


@pytest.fixture
def conflict(path):
    def merge(repository, style, history=True, index=True):
        repository.commit()
        repository.git("-c", f"merge.conflictStyle={style}", "merge", "theirs", succeeds=False)
        if not index:
            repository.commit()
        if not history:
            shutil.rmtree(sidecar(path))
        damage(path, path.read_bytes())

    return merge


@pytest.mark.parametrize("history", [True, False], ids=["history", "no history"])
@pytest.mark.parametrize(
    ("style", "index"), [("merge", True), ("merge", False), ("diff3", False), ("zdiff3", False)]
)
def test_both_sides_changes_are_kept(cli, memory, path, conflict, style, index, history):
    repository = Repository(path)
    with repository.branch("theirs"):
        memory.add("Has a dog")
        memory.delete(TOWN)
        memory.update(GOAL, confidence=0.1)
        memory.set_summary("topOfMind", "Theirs.")
    memory.add("Has a cat")
    memory.update(GOAL, content="Wants a third studio")
    expected = {*texts(path), "Has a dog"} - {"Lives in Exampleton"}
    conflict(repository, style, history, index)
    (problem,) = memory.doctor()
    assert path.read_text().splitlines()[problem["line"] - 1].startswith("<<<<<<<")
    assert problem["code"] == "conflict_markers"
    assert cli("list").code == 6
    assert cli("repair").code == 0
    assert (sorted(texts(path)), memory.get(GOAL).confidence) == (sorted(expected), 0.1)
    assert memory.summaries()["topOfMind"] == "Theirs."
    assert memory.doctor() == []


@pytest.mark.parametrize(
    ("style", "index", "history"),
    [("merge", True, False), ("diff3", False, False), ("merge", False, True)],
    ids=["by the index", "by the markers", "by history"],
)
def test_a_delete_within_a_conflict_stays(memory, path, conflict, style, index, history):
    repository = Repository(path)
    with repository.branch("theirs"):
        memory.update(CELLO, confidence=0.1)
        memory.add("Has a dog")
    memory.delete(CELLO)
    expected = [*texts(path), "Has a dog"]
    conflict(repository, style, history, index)
    memory.repair()
    assert texts(path) == expected


@pytest.mark.parametrize("history", [True, False])
def test_two_rewordings_both_stay_and_another_clash_is_told(memory, path, conflict, history):
    repository = Repository(path)
    with repository.branch("theirs"):
        memory.update(TEA, content="Prefers mate", confidence=0.2)
    memory.update(TEA, content="Prefers cocoa", confidence=0.3)
    conflict(repository, "merge", history)
    result = memory.repair()
    assert [text for text in texts(path) if "Prefers" in text] == ["Prefers cocoa", "Prefers mate"]
    assert [(skip["field"], skip["value"]) for skip in result["skipped"]] == [("confidence", 0.2)]
    assert memory.doctor() == []


def test_their_side_brings_back_nothing_that_was_forgotten(memory, path, conflict):
    repository = Repository(path)
    with repository.branch("theirs"):
        memory.add("Breeds axolotls")
    memory.add("Has a cat")
    memory.forget(match="axolotl")
    conflict(repository, "merge")
    assert reasons(memory.repair()) == ["forgotten"]
    assert "Has a cat" in texts(path) and files_with(sidecar(path), "axolotl") == []


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_one_line_file_and_a_text_that_looks_like_a_marker(memory, path, line_end):
    sides = [
        json.dumps({**load(path), "facts": [{"id": name, "content": f"{name}\n=======\n"}]})
        for name in "ab"
    ]
    damage(path, line_end.join(["<<<<<<< HEAD", sides[0], "=======", sides[1], ">>>>>>> b", ""]))
    memory.repair()
    assert texts(path) == ["a\n=======\n", "b\n=======\n"]


def test_a_checkout_passes_doctor_whatever_was_done_on_another_branch(cli, memory, path):
    memory.snapshot()
    with Repository(path).branch("theirs"):
        memory.add("Has a dog")
        memory.set_summary("topOfMind", "Lives in Exampleton.")
        memory.delete(TOWN)
    assert cli("doctor", "--strict").code == 0
    assert "Lives in Exampleton" in texts(memory)


def test_a_switch_of_branches_advises_no_undo(cli, memory, path):
    memory.snapshot()
    with Repository(path).branch("theirs"):
        memory.add("Has a dog")
    assert "what git has at HEAD" in (said := cli("list").err) and "undo" not in said
