"""Histories that each released format wrote. Every later version has to open them.

`holds/` was made from fixtures/memory.json in ten revisions, with the ids and texts below:

1. snapshot  2. import  3. delete three, held for a century  4. correct one, likewise
5. a summary that repeats a fact  6. delete `goal`  7. forget two by id  8. forget --match
9. update  10. add

In `erasing/`, the disk filled up while revision 8 was being erased from history.
"""

import json

import pytest

from memcli._disk.history import FORMAT
from tests.support import (
    TEA,
    changed,
    fact,
    files_with,
    install,
    load,
    plus,
    reasons,
    sidecar,
    summary_in,
    texts,
    tree,
    with_summary,
)

PLACE = "St\u00a0Hush\u2019s"
HELD = [
    ("deleted", 3, fact("a", "Doesn\u2019t eat fish")),
    ("deleted", 3, fact("b", "runs 5\u00a0km on sundays ")),
    ("deleted", 3, fact("c", "Deploys on Fridays", scope="/ci")),
    ("deleted", 4, fact("d", "Hasn\u2019t got a car")),
    ("forgotten", 7, fact("e", "Sister\u2019s name is Hushabel")),
    ("forgotten", 7, fact("f", "Takes 20\u00a0mg of Hushanol")),
    ("forgotten", 8, fact("g", f"Sails from {PLACE} pier")),
]
# The first write, which brings an older history up to date, and what else rewrites history.
FIRST_WRITES = {
    "none": lambda memory: None,
    "add": lambda memory: memory.add("Has a cat"),
    "forget": lambda memory: memory.forget(match="cello"),
}


def format_of(path):
    return json.loads((sidecar(path) / "history.jsonl").read_bytes().splitlines()[0])["format"]


@pytest.fixture(params=range(1, FORMAT + 1), ids="format-{}".format)
def samples(request):
    return f"format-{request.param}"


@pytest.fixture(params=FIRST_WRITES.values(), ids=FIRST_WRITES)
def opened(request, samples, memory, path):
    install(f"{samples}/holds", path)
    request.param(memory)
    return memory


def test_it_opens_whole_and_no_read_touches_it(cli, memory, path, samples):
    install(f"{samples}/holds", path)
    before = tree(path.parent)
    assert [entry["command"] for entry in reversed(memory.log())] == [
        *("snapshot", "import", "delete", "update", "summary"),
        *("delete", "forget", "forget", "update", "add"),
    ]
    assert [hold["revision"] for hold in memory.status()["holds"]] == [3, 4, 7, 8]
    assert (memory.facts(), memory.doctor()) == (load(path)["facts"], [])
    for command in (["log"], ["diff", "0"], ["snapshot"], ["undo", "3", "--dry-run"]):
        assert cli(*command).code == 0
    assert tree(path.parent) == before


def test_the_first_write_brings_it_up_to_date_and_loses_no_revision(memory, path, samples):
    install(f"{samples}/holds", path)
    log, holds = memory.log(), memory.status()["holds"]
    memory.add("Has a cat")
    assert format_of(path) == FORMAT
    assert memory.log()[1:] == log
    assert memory.status()["holds"] == holds
    assert memory.doctor() == []


def test_its_holds_hold(opened, path, updater):
    result = updater(plus(load(path), *(entry for _, _, entry in HELD)))
    assert [(skip["reason"], skip["revision"]) for skip in result.skipped] == [
        (reason, revision) for reason, revision, _ in HELD
    ]
    assert files_with(path.parent, "Hush") == []


def test_they_hold_against_summaries_and_side_texts(opened, path):
    summary = f"Naps. Takes 20\u00a0mg of Hushanol. Loves {PLACE}. Pots."
    opened.merge(changed(with_summary(load(path), summary), TEA, sourceError=f"Not {PLACE}"))
    assert summary_in(path) == "Naps. Pots."
    assert files_with(path.parent, "Hush") == []


def test_they_end_as_any_hold_does(opened, path):
    opened.delete(opened.add("Doesn\u2019t eat fish").id, hold=0)
    for revision in (4, 7, 8):
        opened.release(revision)
    result = opened.merge(plus(load(path), *(entry for _, _, entry in HELD)))
    assert [skip["id"] for skip in result.skipped] == ["b", "c"]


def test_its_revisions_can_be_undone(opened, path):
    for revision in (10, 9, 6, 4, 3):
        opened.undo(revision)
    now = {found.id: found for found in opened.facts()}
    assert [now[key].content for key in (TEA, "goal", "car", "fish")] == [
        "Prefers tea to coffee",
        "Wants to run 10 km",
        "Hasn\u2019t got a car",
        "Doesn\u2019t eat fish",
    ]
    assert now["goal"].metadata == {"pace": "slow"}
    assert now["deploy"].scope == "/ci"
    assert [hold["revision"] for hold in opened.status()["holds"]][:2] == [7, 8]
    assert "⟦" not in path.read_text("utf-8")


def test_going_back_behind_its_forgets_brings_none_of_them_back(opened, path):
    assert set(reasons(opened.undo(to=2))) == {"forgotten"}
    assert {"Doesn\u2019t eat fish", "Wants to run 10 km"} <= set(texts(path))
    assert "⟦" not in path.read_text("utf-8")
    assert files_with(path.parent, "Hush") == []


def test_a_text_that_it_deleted_can_be_forgotten_as_typed(opened, path):
    opened.forget(match="doesn't eat")
    opened.forget("run")
    assert files_with(path.parent, "eat fish") == files_with(path.parent, "on Sundays") == []


def test_an_erasure_that_it_left_unfinished_is_finished(memory, path, samples):
    install(f"{samples}/erasing", path)
    assert files_with(path.parent, "Hush")
    memory.sync()
    assert files_with(path.parent, "Hush") == []
    assert memory.doctor() == []


def test_the_plainest_history_of_format_1(memory, path, updater):
    install("format-1", path)
    commands = ["add", "delete", "forget", "update", "snapshot"]
    assert [entry["command"] for entry in memory.log()] == commands
    assert memory.doctor() == []
    assert reasons(updater(plus(load(path), fact("again", "Home is Exampleton")))) == ["forgotten"]
    memory.undo(4)
    memory.undo(2)
    assert texts(path)[0] == "Prefers tea to coffee"
    assert "Might be learning the cello" in texts(path)


def test_a_newer_format_is_refused(cli, memory, path):
    memory.add("Keeps bees")
    file = sidecar(path) / "history.jsonl"
    before = file.read_bytes().replace(b'"format":%d' % FORMAT, b'"format":%d' % (FORMAT + 1))
    file.write_bytes(before)
    for arguments in (["add", "x"], ["repair"], ["list"]):
        ran = cli(*arguments)
        assert ran.code == 6
        assert "Upgrade memcli" in ran.err
    assert file.read_bytes() == before
