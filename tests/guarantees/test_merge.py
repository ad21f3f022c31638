"""Slow writers that use `snapshot` and `merge`."""

import json

import pytest

from memcli import ConflictError, InvalidError
from tests.support import (
    CELLO,
    GOAL,
    TEA,
    TOWN,
    changed,
    fact,
    load,
    plus,
    real,
    reasons,
    stored,
    texts,
    with_summary,
    without,
)

pytestmark = pytest.mark.both_layouts

TOWN_AGAIN = fact("again", " LIVES in Exampleton")


def test_an_updater_is_a_pipe(path):
    snapshot = real("snapshot").json
    real("delete", TOWN)
    real("update", TEA, "--content", "Prefers cocoa")
    work = changed(plus(without(snapshot, CELLO), {"content": "Has a cat"}), TEA, confidence=0.4)
    work = with_summary(work, "Cats") | {"model": "v2"}
    result = real("merge", "-", "--json", stdin=json.dumps(work)).json
    after = load(path)
    assert result["skipped"] == []
    assert after["model"] == "v2"
    assert after["user"]["topOfMind"]["summary"] == "Cats"
    assert [stored(path, TEA)[key] for key in ("content", "confidence", "revision")] == [
        "Prefers cocoa",
        0.4,
        3,
    ]
    assert len(after["facts"]) == 5
    assert "Has a cat" in texts(path)


def test_an_untouched_snapshot_writes_nothing(memory):
    snapshot = memory.snapshot()
    assert memory.snapshot() == snapshot
    memory.delete(TEA)
    assert not memory.merge(snapshot).changed


def test_a_delete_wins_over_an_edit_on_either_side(memory):
    snapshot = memory.snapshot()
    memory.delete(TEA)
    memory.update(TOWN, content="Moved")
    result = memory.merge(without(changed(snapshot, TEA, content="Prefers cocoa"), TOWN))
    assert reasons(result) == ["deleted"]
    assert not {TEA, TOWN} & {found.id for found in memory.facts()}


def test_two_writers_that_drop_different_twins_leave_one(memory):
    memory.update(GOAL, content="Lives in Exampleton")
    snapshot = memory.snapshot()
    memory.merge(without(snapshot, TOWN))
    assert reasons(memory.merge(without(snapshot, GOAL))) == ["last_twin"]
    assert texts(memory).count("Lives in Exampleton") == 1


def test_on_one_field_the_commit_stays_and_the_loser_is_logged(memory, notices):
    snapshot = memory.snapshot()
    memory.update(TEA, content="ours")
    result = memory.merge(changed(snapshot, TEA, content="theirs"))
    lost = [{"reason": "conflict", "id": TEA, "field": "content", "value": "theirs"}]
    assert result.skipped == memory.log()[0]["skipped"] == lost
    assert memory.get(TEA).content == "ours"
    assert notices[-1].code == "skipped"
    assert result.changed is False


def test_of_two_saves_from_one_base_the_later_wins(memory):
    snapshot = memory.snapshot()
    memory.merge(changed(snapshot, TEA, content="first save"))
    memory.merge(changed(snapshot, TEA, content="second save"))
    assert memory.get(TEA).content == "second save"


def test_a_base_must_be_known_and_whole(memory):
    snapshot = memory.snapshot()
    for stamp in ("from another copy", None):
        with pytest.raises(ConflictError):
            memory.merge({**snapshot, "revisionId": stamp})
    with pytest.raises(InvalidError, match="lost its `facts`"):
        memory.merge({"revisionId": snapshot["revisionId"]})
    with pytest.raises(InvalidError, match=r"fact \d: confidence"):
        memory.merge(changed(snapshot, TEA, confidence=7))


@pytest.mark.parametrize("remove", ["delete", "forget", "update", "clear"])
def test_a_deleted_text_under_a_new_id(memory, wait, remove):
    older = memory.snapshot()
    arguments = {"content": "Moved away"} if remove == "update" else {}
    getattr(memory, remove)(*([] if remove == "clear" else [TOWN]), **arguments)
    reason = ["forgotten" if remove == "forget" else "deleted"]
    assert reasons(memory.merge(plus(memory.snapshot(), TOWN_AGAIN))) == reason
    wait(16 * 60)
    assert reasons(memory.merge(plus(older, TOWN_AGAIN | {"source": "manual"}))) == reason
    if remove == "forget":
        assert reasons(memory.merge(plus(memory.snapshot(), TOWN_AGAIN))) == reason
        assert memory.release(2).changed and not memory.release(2).changed
    assert [found.id for found in memory.merge(plus(memory.snapshot(), TOWN_AGAIN)).added] == [
        "again"
    ]


def test_a_person_passes_a_hold(memory):
    memory.delete(TOWN, TEA)
    assert memory.merge(plus(memory.snapshot(), TOWN_AGAIN | {"source": "manual"})).changed
    memory.add("Prefers tea to coffee")
    assert len(texts(memory)) == 6


def test_the_hold_can_be_set(memory):
    memory.delete(TOWN, hold="0s")
    assert memory.merge(plus(memory.snapshot(), TOWN_AGAIN)).changed


def test_a_clear_stops_all_that_began_before_it(memory):
    snapshot = memory.snapshot()
    memory.clear()
    result = memory.merge(with_summary(plus(snapshot, fact("new", "unheard of")), "New"))
    assert reasons(result) == ["deleted"] * 2
    assert texts(memory) == []
    assert result.changed is False
