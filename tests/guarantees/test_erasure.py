"""How far `forget` reaches: to everything that it names, and to nothing else."""

import json
import shutil

import pytest

from memcli import InvalidError
from tests.support import (
    TEA,
    TOWN,
    changed,
    codes,
    fact,
    files_with,
    load,
    of_the_memory,
    plus,
    reasons,
    sidecar,
    summary_in,
    texts,
    told,
    with_summary,
    without,
)

pytestmark = pytest.mark.both_layouts

RUN = {"category": "goal", "source": "marathon-club", "scope": "/sport/outdoor"}
SIDE_TEXTS = {
    "sourceError": {"sourceError": "Said Hushburg by mistake"},
    "title": {"title": "From Hushburg"},
    "metadata key": {"metadata": {"Hushburg": "yes", "floor": "2"}},
    "metadata value": {"metadata": {"town": "Hushburg", "floor": "2"}},
    "value under the key id": {"metadata": {"id": "ann@Hushburg.org", "floor": "2"}},
    "nested value": {"metadata": {"past": [{"town": "Hushburg"}], "floor": "2"}},
}
each_side_text = pytest.mark.parametrize("side", SIDE_TEXTS.values(), ids=SIDE_TEXTS)
each_way_to_match = pytest.mark.parametrize("how", ["match", "word"])


def without_bookkeeping(found):
    return {key: value for key, value in found.items() if key not in ("revision", "updatedAt")}


def imported(memory, *facts):
    return memory.import_facts(json.dumps(facts).encode()).added


def assert_only_the_side_text_went(memory, path, side):
    left = memory.get("flat")
    assert left.content == "Rents a flat"
    assert left.category == "context"
    assert left.source == "thread-2"
    assert left.metadata.get("floor") == side.get("metadata", {}).get("floor")
    assert "⟦" not in json.dumps(left, ensure_ascii=False)
    assert files_with(path.parent, "Hushburg") == []


@pytest.mark.parametrize("literal", ["Al", "goal", "marathon", "outdoor", "fact_", "20", "T"])
def test_a_label_is_neither_matched_nor_erased(memory, literal):
    live, gone = memory.add("Runs 5 km", **RUN), memory.add("Runs 10 km", **RUN)
    deleted = memory.delete(gone.id).revision
    memory.forget(match=literal)
    assert memory.get(live.id) == live
    memory.undo(deleted)
    assert without_bookkeeping(memory.get(gone.id)) == without_bookkeeping(gone)


def test_a_label_stops_no_later_write(memory, updater):
    memory.forget(match="marathon")
    assert updater(plus(memory.snapshot(), fact("marathon", "Runs", **RUN))).skipped == []
    assert memory.get("marathon").source == "marathon-club"


def test_a_forgotten_text_that_is_also_a_label_leaves_the_label(memory):
    run = memory.add("Runs 10 km", **RUN)
    moved = memory.apply([{"op": "update", "id": run.id, "scope": "/indoor"}]).revision
    memory.forget(memory.add("Goal").id, memory.add("Sport").id)
    memory.undo(moved)
    assert without_bookkeeping(memory.get(run.id)) == without_bookkeeping(run)


def test_by_id_a_deleted_fact_that_contains_the_text_is_named_and_spared(memory, notices):
    short, long = memory.add("Python"), memory.add("Teaches Python at night school")
    deleted = memory.delete(long.id).revision
    memory.forget(short.id)
    assert long.id in told(notices, "still_mentioned")
    assert [found.content for found in memory.undo(deleted).added] == [long.content]


def test_by_id_an_earlier_wording_of_another_fact_is_spared(memory):
    short, long = memory.add("Python"), memory.add("Teaches Python")
    memory.update(long.id, content="Teaches Rust")
    reworded = memory.status()["revision"]
    memory.forget(short.id)
    memory.undo(reworded)
    assert memory.get(long.id).content == "Teaches Python"


def test_by_id_a_side_text_of_another_fact_is_named_and_spared(memory, notices):
    other = memory.add("Teaches", metadata={"subject": "Python"})
    memory.forget(memory.add("Python").id)
    assert memory.get(other.id) == other
    assert other.id in told(notices, "still_mentioned")


def test_by_id_a_live_twin_in_another_scope_is_spared(memory):
    twin = memory.add("Lives in Exampleton", scope="/b")
    memory.forget(TOWN)
    assert memory.get(twin.id) == twin
    memory.delete(twin.id)
    assert memory.undo().added[0].content == "Lives in Exampleton"


def test_by_id_a_deleted_fact_with_the_very_same_text_goes_too(memory, path):
    memory.delete(memory.add("Hides in Hushburg").id)
    memory.forget(memory.add("hides in HUSHBURG").id)
    assert files_with(path.parent, "Hushburg") == []


def test_by_id_a_later_fact_that_contains_the_text_lands(memory, updater):
    memory.forget(memory.add("Python").id)
    assert updater(plus(memory.snapshot(), fact("new", "Teaches Python"))).skipped == []
    assert "Teaches Python" in texts(memory)


@pytest.mark.parametrize(
    ("selector", "inside"),
    [
        ({"scope": "/a"}, {"scope": "/a/deep"}),
        ({"category": "goal"}, {"category": "goal"}),
        ({"source": "diary"}, {"source": "diary"}),
        ({"metadata": {"k": "v"}}, {"metadata": {"k": "v"}}),
        ({"below": 0.2}, {"confidence": 0.1}),
    ],
    ids=lambda value: next(iter(value)),
)
def test_a_match_never_reaches_a_fact_outside_its_other_selectors(memory, path, selector, inside):
    memory.add("mate at dawn", **inside)
    live = memory.add("Drinks at five", scope="/b", metadata={"what": "mate"})
    deleted = memory.delete(memory.add("mate at noon", scope="/b").id).revision
    assert len(memory.forget(match="mate", **selector).deleted) == 1
    assert memory.get(live.id) == live
    assert [found.content for found in memory.undo(deleted).added] == ["mate at noon"]
    later = fact("later", "mate at dusk", scope="/b", sourceError="Not mate at night")
    assert memory.merge(plus(memory.snapshot(), later)).skipped == []
    assert memory.get("later")["sourceError"] == later["sourceError"]
    assert files_with(path.parent, "at dawn") == []


def test_a_forget_in_one_scope_spares_the_same_text_deleted_in_another(memory):
    memory.add("mate at noon", scope="/a")
    deleted = memory.delete(memory.add("mate at noon", scope="/b").id).revision
    memory.forget(match="mate", scope="/a")
    assert [found.scope for found in memory.undo(deleted).added] == ["/b"]


def test_a_slow_rewording_lands_though_its_base_contains_a_forgotten_text(memory, updater):
    short, long = memory.add("Vegan"), memory.add("Cooks vegan food")
    snapshot = memory.snapshot()
    memory.update(long.id, confidence=0.5)
    memory.forget(short.id)
    updater(changed(snapshot, long.id, content="Cooks food from plants"))
    now = memory.get(long.id)
    assert now.content == "Cooks food from plants"
    assert now.confidence == 0.5


def test_a_slow_change_lands_though_its_base_had_a_forgotten_side_text(memory, path, updater):
    imported(memory, fact("flat", "Rents a flat", sourceError="Not Hushburg"))
    snapshot = memory.snapshot()
    memory.forget(match="Hushburg")
    updater(changed(snapshot, "flat", content="Owns a flat"))
    assert memory.get("flat").content == "Owns a flat"
    assert files_with(path.parent, "Hushburg") == []


def test_a_slow_summary_lands_though_its_base_had_a_forgotten_sentence(memory, path, updater):
    snapshot, summary = memory.snapshot(), summary_in(path)
    memory.forget(match="Exampleton")
    updater(with_summary(snapshot, f"{summary} Hiring an apprentice."))
    assert summary_in(path) == "Repairing the older kiln. Hiring an apprentice."


@pytest.mark.parametrize("how", ["merge", "cut"])
def test_an_untouched_old_copy_undoes_no_correction_whose_old_text_was_erased(memory, path, how):
    corrected, twin = memory.add("Has a wombat"), memory.add("Has a wombat", scope="/b")
    stale, raw = memory.snapshot(), path.read_bytes()
    memory.merge(changed(memory.snapshot(), corrected.id, content="Has a quoll"))
    memory.forget(twin.id)
    if how == "merge":
        memory.merge(stale)
    else:
        path.write_bytes(raw[:-2])
        memory.repair()
    assert memory.get(corrected.id).content == "Has a quoll"


@pytest.mark.parametrize("how", ["merge", "cut"])
def test_an_untouched_old_copy_adds_nothing_to_a_fact_that_was_imported_again(memory, path, how):
    export = memory.export()
    memory.update(TOWN, metadata={"street": "Hushburg Lane"}, pinned=True)
    stale, raw = memory.snapshot(), path.read_bytes()
    memory.release(memory.forget(TOWN).revision)
    (back,) = memory.import_facts(export).added
    if how == "merge":
        memory.merge(stale)
        assert files_with(path.parent, "Hushburg") == []
    else:
        path.write_bytes(raw[:-2])
        memory.repair()
    assert memory.get(TOWN) == back


def test_a_sentence_that_a_person_wrote_is_no_updaters_news(memory, path, updater):
    memory.forget(word="wombat")
    memory.set_summary("topOfMind", "Has a wombat. Has a yak.")
    snapshot = memory.snapshot()
    updater(with_summary(snapshot, "Has a wombat. Has a yak. Dozes."))
    memory.forget(word="yak")
    updater(snapshot)
    assert summary_in(path) == "Has a wombat. Dozes."


def test_a_text_that_looks_like_the_mark_of_an_erasure_is_a_text(memory, updater):
    odd = memory.add("⟦forgotten⟧")
    memory.delete(odd.id)
    assert memory.undo().added[0].content == "⟦forgotten⟧"
    updater(changed(memory.snapshot(), odd.id, content="Reworded"))
    assert memory.get(odd.id).content == "Reworded"
    updater(changed(memory.snapshot(), TEA, category="⟦forgotten⟧"))
    assert memory.get(TEA).category == "⟦forgotten⟧"


def test_no_undo_writes_a_mark_into_the_memory(memory, path):
    memory.update(TEA, content="Prefers tea from Hushburg", metadata={"shop": "Hushburg"})
    memory.update(TEA, content="Prefers cocoa", metadata={"shop": "market"})
    memory.forget(match="Hushburg")
    memory.undo(2)
    assert "⟦" not in json.dumps(load(path), ensure_ascii=False)
    assert memory.get(TEA).content == "Prefers cocoa"
    assert files_with(path.parent, "Hushburg") == []


@each_way_to_match
@each_side_text
def test_a_side_text_of_a_live_fact_goes(memory, path, side, how):
    imported(memory, fact("flat", "Rents a flat", **side))
    result = memory.forget(**{how: "hushburg"})
    assert result.deleted == []
    assert [found.id for found in result.updated] == ["flat"]
    assert_only_the_side_text_went(memory, path, side)


@each_side_text
def test_a_side_text_of_a_deleted_fact_goes(memory, path, side):
    imported(memory, fact("flat", "Rents a flat", **side))
    deleted = memory.delete("flat").revision
    memory.forget(match="hushburg")
    assert files_with(path.parent, "Hushburg") == []
    memory.undo(deleted)
    assert_only_the_side_text_went(memory, path, side)


@each_side_text
@pytest.mark.parametrize("fact_is", ["new", "there"])
def test_a_side_text_stays_out_of_later_writes(memory, path, updater, side, fact_is):
    if fact_is == "there":
        imported(memory, fact("flat", "Rents a flat"))
    memory.forget(match="hushburg")
    edited = plus(without(memory.snapshot(), "flat"), fact("flat", "Rents a flat", **side))
    assert "forgotten" in reasons(updater(edited))
    assert_only_the_side_text_went(memory, path, side)


@each_side_text
def test_a_side_text_does_not_get_into_the_log_with_a_skipped_write(memory, path, side):
    imported(memory, fact("flat", "Rents a flat"))
    snapshot = memory.snapshot()
    memory.merge(changed(snapshot, "flat", **dict.fromkeys(side.keys() - {"metadata"}, "Ours")))
    memory.update("flat", metadata=dict.fromkeys(side.get("metadata", {"floor": ""}), "ours"))
    memory.forget(match="hushburg")
    memory.merge(changed(snapshot, "flat", **side))
    assert files_with(path.parent, "Hushburg") == []


def test_a_side_text_does_not_get_in_with_a_background_save(memory, path):
    def forget_meanwhile(given):
        memory.forget(match="Hushburg")
        return given

    metadata = {"town": "Hushburg", "floor": "2"}
    saved = memory.remember_many(["Rents a flat"], metadata=metadata, prepare=forget_meanwhile)
    assert [found.metadata for found in saved.result().added] == [{"floor": "2"}]
    assert files_with(path.parent, "Hushburg") == []


@each_side_text
def test_delete_and_list_match_the_content_alone(memory, side):
    (flat,) = imported(memory, fact("flat", "Rents a flat", **side))
    assert memory.facts(match="Hushburg") == memory.delete(match="Hushburg").deleted == []
    assert memory.get("flat") == flat


def test_what_history_no_longer_has_cannot_be_looked_for(memory, notices, short_history):
    memory.set_summary("topOfMind", "Lives in Exampleton. Naps.")
    memory.delete(TOWN)
    short_history(memory)
    notices.clear()
    memory.forget(TOWN)
    said = [n.message for n in notices if n.code != "already_deleted" and TOWN in n.message]
    assert len(said) == 1 and ("--match" in said[0] or "--word" in said[0])


def test_what_history_still_has_is_looked_for_without_a_warning(memory, path, notices):
    memory.set_summary("topOfMind", "Lives in Exampleton. Naps.")
    memory.delete(TOWN)
    notices.clear()
    memory.forget(TOWN)
    assert summary_in(path) == "Naps."
    assert set(codes(of_the_memory(notices))) - {"already_deleted"} == set()


@pytest.mark.json_only
def test_a_copy_that_has_lost_its_stamp_is_not_kept_after_forgetting_everything(memory, path):
    secret = memory.add("Hides in Hushburg")
    copy = path.read_bytes()
    memory.delete(secret.id)
    memory.forget(everything=True)
    path.write_bytes(b"\n".join(copy.splitlines()[:-2]).replace(b"fact_", b"old_"))
    memory.repair()
    assert files_with(path.parent, "Hushburg") == []


class TestEverything:
    WORDS = ("tea to coffee", "Exampleton", "kiln", "pottery", "cocoa", "Hushburg", "爬山", "Dozes")

    @pytest.fixture(autouse=True)
    def _a_past(self, memory):
        self.older = memory.snapshot()
        memory.update(TEA, content="Prefers cocoa", metadata={"Hushburg": "Hushburg"})
        memory.merge(changed(self.older, TEA, content="Dozes after tea"))
        memory.set_summary("topOfMind", "Dozes.")
        memory.delete(TOWN)

    def assert_nothing_is_left(self, memory, path):
        assert texts(memory) == []
        assert set(memory.summaries().values()) == {""}
        assert [word for word in self.WORDS if files_with(path.parent, word)] == []

    @pytest.mark.parametrize("cleared_first", [False, True])
    def test_it_erases_facts_summaries_and_history(self, cli, memory, path, cleared_first):
        if cleared_first:
            memory.clear()
        assert cli("forget", "--everything", "--yes").code == 0
        self.assert_nothing_is_left(memory, path)
        assert {"update", "delete", "forget"} <= {entry["command"] for entry in memory.log()}
        assert cli("log").code == 0
        assert cli("diff", "1").code == 0
        assert memory.doctor() == []

    def test_it_erases_kept_copies(self, memory, path):
        shutil.copyfile(path, sidecar(path) / "kept-edit-1.json")
        (sidecar(path) / "kept-damaged-1.json").write_bytes(path.read_bytes()[:-200])
        memory.forget(everything=True)
        self.assert_nothing_is_left(memory, path)

    @pytest.mark.json_only  # the host of a folder has no older base
    def test_it_stops_older_writes(self, memory, path, updater, wait):
        memory.forget(everything=True)
        wait(86400)
        updater(with_summary(plus(self.older, fact("new", "Left Hushburg")), "Dozes daily."))
        self.assert_nothing_is_left(memory, path)

    @pytest.mark.json_only
    @pytest.mark.parametrize("how", ["merge", "restore", "restore after compaction", "cut"])
    def test_a_later_clear_does_not_weaken_it(self, memory, path, how, short_history):
        memory.set_summary("topOfMind", "Dozes daily.")
        backup, older = path.read_bytes(), memory.snapshot()
        memory.forget(everything=True)
        if how == "restore after compaction":
            short_history(memory)
        memory.clear()
        if how == "merge":
            memory.merge(with_summary(older, "Dozes daily in Hushburg."))
        else:
            path.write_bytes(backup[:-100] if how == "cut" else backup)
        memory.repair()
        self.assert_nothing_is_left(memory, path)

    @pytest.mark.parametrize("selector", [{"everything": True}, {"scope": "/"}], ids=str)
    def test_what_is_kept_long_after_it_keeps_its_texts(self, memory, path, wait, selector):
        memory.forget(**selector)
        wait(86400)
        bees, snapshot = memory.add("Keeps bees"), memory.snapshot()
        memory.update(bees.id, content="Keeps wasps")
        memory.merge(changed(snapshot, bees.id, content="Keeps hornets"))
        assert memory.log()[0]["skipped"][0]["value"] == "Keeps hornets"
        memory.set_summary("topOfMind", "Breeds moths.")
        path.write_bytes(path.read_bytes() + b"junk")
        memory.repair()
        (kept,) = sidecar(path).glob("kept-*")
        assert b"Breeds moths." in kept.read_bytes()

    @pytest.mark.json_only
    @pytest.mark.parametrize("selector", [{"everything": True}, {"scope": "/"}], ids=str)
    def test_a_damaged_copy_from_before_it_keeps_none(self, memory, path, wait, selector):
        memory.forget(**selector)
        wait(86400)
        path.write_bytes(json.dumps(self.older).encode()[:-100])
        memory.repair()
        assert texts(memory) == files_with(path.parent, "Lives in") == []
        assert files_with(path.parent, "tea to coffee") == []

    def test_it_holds_as_clear_does(self, memory, updater, wait):
        memory.forget(everything=True)
        again, new = fact("again", "Prefers cocoa"), fact("new", "Has a cat")
        result = updater(with_summary(plus(memory.snapshot(), again, new), "Cats."))
        assert len(result.skipped) == 1
        assert texts(memory) == ["Has a cat"]
        assert memory.summaries()["topOfMind"] == "Cats."
        wait(16 * 60)
        updater(plus(memory.snapshot(), fact("later", "Prefers cocoa")))
        assert "Prefers cocoa" in texts(memory)

    def test_no_undo_gets_behind_it(self, memory, path):
        last = memory.forget(everything=True).revision
        with pytest.raises(InvalidError, match="cannot be undone"):
            memory.undo(last)
        memory.undo(last - 1)
        memory.undo(to=1)
        self.assert_nothing_is_left(memory, path)

    def test_what_comes_after_it_has_its_history(self, memory):
        memory.forget(everything=True)
        memory.set_summary("topOfMind", "First.")
        second = memory.set_summary("topOfMind", "Second.").revision
        deleted = memory.delete(memory.add("Prefers cocoa").id).revision
        memory.forget(match="something else")
        memory.undo(deleted)
        memory.undo(second)
        assert texts(memory) == ["Prefers cocoa"]
        assert memory.summaries()["topOfMind"] == "First."

    @pytest.mark.parametrize(
        "more", [[], [TEA, "--yes"], ["--match", "tea", "--yes"], ["--scope", "/a", "--yes"]]
    )
    def test_it_needs_a_yes_and_takes_no_selector(self, cli, path, more):
        before = load(path)
        assert cli("forget", "--everything", *more).code == 2
        assert load(path) == before
        assert cli("forget", "--everything", "--dry-run").code == 0
        assert load(path) == before
