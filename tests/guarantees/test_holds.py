"""A tombstone knows its scope, and the conversation that gave its text."""

import json
import re

import pytest

from tests.support import (
    TEA,
    TOWN,
    changed,
    fact,
    load,
    plus,
    reasons,
    sidecar,
    texts,
)

pytestmark = pytest.mark.both_layouts

CHAT, OTHER_CHAT = (f"{digit * 8}-2222-4333-8444-555555555555" for digit in "1a")
DOG, A_YEAR = "Has a dog", 365 * 86400
REMOVALS = {
    "delete": lambda memory, **hold: memory.delete("dog", **hold),
    "delete by selector": lambda memory, **hold: memory.delete(match="dog", **hold),
    "correction": lambda memory, **hold: memory.update("dog", content="Has a cat", **hold),
    "apply": lambda memory, **hold: memory.apply([{"op": "delete", "id": "dog"}], **hold),
    "clear": lambda memory, **hold: memory.clear(**hold),
}
each_removal = pytest.mark.parametrize("remove", REMOVALS.values(), ids=REMOVALS)


def thread(thread_id):
    return {"type": "conversation", "threadId": thread_id}


def extract(memory, source, fact_id="dog", write=None, **fields):
    """What the updater does with a conversation: read the memory now, and add what it heard."""
    return (write or memory.merge)(
        plus(memory.snapshot(), fact(fact_id, DOG, source=source, **fields))
    )


@pytest.mark.parametrize("remove", ["delete", "forget"])
def test_adding_a_text_in_one_scope_does_not_free_it_in_another(memory, updater, remove):
    first = memory.add(DOG, scope="/a")
    snapshot = memory.snapshot()
    getattr(memory, remove)(first.id)
    memory.add(DOG, scope="/b")
    updater(plus(snapshot, fact("again", DOG, scope="/a")))
    updater(plus(memory.snapshot(), fact("held", DOG, scope="/a")))
    assert [found.scope for found in memory.facts(match=DOG)] == ["/b"]


@pytest.mark.parametrize("remove", ["delete", "forget"])
@pytest.mark.parametrize("scope", ["/b", "/a/deep", "/"])
def test_a_tombstone_stops_a_text_only_in_its_own_scope(memory, updater, remove, scope):
    first = memory.add(DOG, scope="/a")
    snapshot = memory.snapshot()
    getattr(memory, remove)(first.id)
    updater(plus(snapshot, fact("other", DOG, scope=scope)))
    assert [found.scope for found in memory.facts(match=DOG)] == [scope]


def test_a_background_save_to_another_scope_lands(memory):
    memory.add(DOG, scope="/users/ann")

    def forget_meanwhile(given):
        memory.forget(scope="/users/ann")
        return given

    saved = memory.remember_many([DOG], scope="/users/bob", prepare=forget_meanwhile)
    assert [found.scope for found in saved.result().added] == ["/users/bob"]


def test_a_held_text_cannot_be_moved_into_its_scope(memory, updater):
    memory.delete(memory.add(DOG, scope="/a").id)
    extract(memory, CHAT, scope="/b")
    updater(changed(memory.snapshot(), "dog", scope="/a"))
    assert memory.facts(scope="/a") == []


def test_a_tombstone_stops_a_rewording_and_lets_the_other_fields_in(memory, updater):
    memory.delete(TOWN)
    edited = changed(memory.snapshot(), TEA, content="Lives in Exampleton", confidence=0.4)
    (skipped,) = updater(edited).skipped
    assert skipped.items() >= {"reason": "deleted", "id": TEA, "field": "content"}.items()
    assert memory.get(TEA).content == "Prefers tea to coffee"
    assert memory.get(TEA).confidence == 0.4


@each_removal
def test_the_conversation_that_gave_a_text_cannot_give_it_again(memory, updater, wait, remove):
    extract(memory, CHAT)
    remove(memory)
    revision = memory.status()["revision"]
    wait(A_YEAR)
    assert reasons(extract(memory, CHAT, "again", updater)) == ["deleted"]
    assert DOG not in texts(memory)
    assert memory.release(revision).changed
    assert extract(memory, CHAT, "freed", updater).skipped == []
    assert DOG in texts(memory)


@pytest.mark.parametrize(
    ("first", "second", "is_held"),
    [
        (thread("thread-ann-1"), thread("thread-ann-1"), True),
        (thread(CHAT), CHAT, True),
        (CHAT, thread(CHAT), True),
        (CHAT, OTHER_CHAT, False),
        (thread("thread-ann-1"), thread("thread-ann-2"), False),
        ("unknown", "unknown", False),
        (thread(None), thread(None), False),
    ],
    ids=json.dumps,
)
def test_what_counts_as_the_same_conversation(memory, wait, first, second, is_held):
    extract(memory, first)
    memory.delete("dog")
    wait(16 * 60)
    assert reasons(extract(memory, second, "again")) == ["deleted"] * is_held


def test_any_other_source_is_a_conversation_only_in_a_folder(memory, wait, layout):
    """deer-flow 2.1 stores every such name as a `threadId`."""
    extract(memory, "nightly")
    memory.delete("dog")
    wait(16 * 60)
    assert reasons(extract(memory, "nightly", "again")) == ["deleted"] * (layout == "folder")


@each_removal
def test_a_stated_hold_is_the_whole_hold(memory, wait, remove):
    extract(memory, CHAT)
    remove(memory, hold="1h")
    wait(3500)
    assert reasons(extract(memory, CHAT, "early")) == ["deleted"]
    wait(200)
    assert extract(memory, CHAT, "late").skipped == []


def test_each_text_of_one_delete_is_held_for_its_own_conversation(memory, wait):
    pets = fact("dog", DOG, source=CHAT), fact("cat", "Has a cat", source=OTHER_CHAT)
    memory.merge(plus(memory.snapshot(), *pets))
    memory.delete("dog", "cat")
    wait(A_YEAR)
    again = (pet | {"id": f"{pet['id']}2", "source": CHAT} for pet in pets)
    assert [found.id for found in memory.merge(plus(memory.snapshot(), *again)).added] == ["cat2"]


def test_a_text_deleted_twice_is_held_for_both_conversations(memory, wait):
    for number, chat in enumerate((CHAT, OTHER_CHAT)):
        memory.delete(extract(memory, chat, f"dog{number}").added[0].id)
        wait(A_YEAR)
    for chat in (CHAT, OTHER_CHAT):
        assert reasons(extract(memory, chat, "again")) == ["deleted"]


def test_a_hold_by_conversation_keeps_to_its_scope(memory, wait):
    extract(memory, CHAT, scope="/a")
    memory.delete("dog")
    wait(A_YEAR)
    assert reasons(extract(memory, CHAT, "again", scope="/a")) == ["deleted"]
    assert extract(memory, CHAT, "other", scope="/b").skipped == []


def test_it_outlives_history_and_can_still_be_released(memory, wait, short_history):
    extract(memory, CHAT)
    revision = memory.delete("dog").revision
    wait(A_YEAR)
    short_history(memory)
    assert reasons(extract(memory, CHAT, "again")) == ["deleted"]
    assert [hold["revision"] for hold in memory.status()["holds"]] == [revision]
    memory.release(revision)
    short_history(memory)
    assert extract(memory, CHAT, "freed").skipped == []
    assert memory.status()["holds"] == []


def test_an_updater_that_drops_a_fact_may_state_it_again(memory):
    before = memory.snapshot()
    extract(memory, CHAT)
    memory.merge({**memory.snapshot(), "facts": before["facts"]})
    assert extract(memory, CHAT, "again").skipped == []


def test_undoing_the_delete_ends_the_hold(memory):
    extract(memory, CHAT)
    memory.delete("dog")
    memory.undo()
    assert memory.status()["holds"] == []


def test_the_release_command(cli, memory, path):
    revision = cli("forget", "--match", "dog", "--yes", "--json").json["revision"]
    before = load(path)
    assert "would end the holds" in cli("release", revision, "--dry-run").err
    assert load(path) == before
    assert len(memory.status()["holds"]) == 1
    assert cli("release", revision, "--if-revision", "9").code == 4
    assert cli("release", "9").code == 3
    ran = cli("release", revision)
    assert ran.code == 0
    assert f"the holds of revision {revision} have ended" in ran.err
    assert memory.status()["holds"] == []
    assert memory.log()[0]["releases"] == revision
    assert cli("release", revision, "--json").json["changed"] is False
    assert extract(memory, CHAT).skipped == []


@pytest.mark.parametrize(
    ("deleted", "again"),
    [(DOG, f"{DOG}."), (f"{DOG}.", DOG), ("用户养了一只狗", "用户养了一只狗。")],
)
@pytest.mark.parametrize("command", ["delete", "forget"])
def test_a_full_stop_does_not_get_a_text_past_its_hold(memory, updater, command, deleted, again):
    getattr(memory, command)(memory.add(deleted).id)
    updater(plus(memory.snapshot(), fact("again", again)))
    assert again not in texts(memory)


@pytest.mark.parametrize(("depth", "digests"), [(0, 0), (2, 2), (5000, 16)])
def test_a_tombstone_knows_only_the_outermost_scopes_above_its_fact(memory, path, depth, digests):
    memory.delete(memory.add("Keeps bees", scope="/a" * depth or "/").id)
    history = (sidecar(path) / "history.jsonl").read_text()
    stored = re.search(r'"outerScopes":({.*?})', history)
    assert len(json.loads(stored[1]) if stored else {}) == digests
