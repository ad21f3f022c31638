"""Writers that ignore the lock, as stock deer-flow 2.0.0 does."""

import json
import os
import shutil
import time
from datetime import UTC, datetime

import pytest

from memcli._disk import history
from tests.support import (
    FIXTURES,
    TEA,
    TOWN,
    changed,
    document,
    fact,
    load,
    plus,
    reasons,
    save,
    sidecar,
    texts,
    tree,
    without,
)

CAT = fact("cat", "Has a cat")


@pytest.mark.parametrize("touched", [True, False])
def test_a_stale_save_undoes_nothing_and_is_kept(cli, path, touched):
    if touched:
        cli("snapshot")
    stale = load(path)
    cli("delete", TOWN)
    cli("update", TEA, "--content", "Prefers cocoa")
    cli("add", "Keeps bees")
    save(path, plus(stale, CAT))
    expected = [
        "Prefers cocoa",
        *(f["content"] for f in stale["facts"][2:]),
        "Keeps bees",
        "Has a cat",
    ]
    before = tree(path.parent)
    listed = cli("list", "--json")
    assert [found["content"] for found in listed.json] == expected
    assert "overruled" in listed.err and tree(path.parent) == before
    assert sorted(reasons(cli("sync", "--json").json)) == ["deleted", "missing", "outdated"]
    assert texts(path) == expected
    assert cli("list").err == "" and not cli("sync", "--json").json["changed"]


def test_a_stale_save_of_a_file_that_was_missing(memory, path):
    path.unlink()
    wrong, gone = memory.add("Prefers tea"), memory.add("Lives in Exampleton")
    memory.delete(gone.id)
    memory.update(wrong.id, content="Prefers cocoa")
    memory.add("Keeps bees")
    save(path, document(CAT, fact("again", "Lives in Exampleton")))
    assert texts(memory) == ["Prefers cocoa", "Keeps bees", "Has a cat"]
    memory.sync()
    assert texts(path) == texts(memory)


@pytest.mark.parametrize("touched", [True, False])
def test_two_stale_saves_from_one_base(memory, path, touched):
    stale = memory.snapshot() if touched else load(path)
    memory.delete(TOWN)
    memory.update(TEA, content="Prefers cocoa")
    memory.add("Keeps bees")
    for extra in (CAT, fact("dog", "Has a dog")):
        save(path, plus(stale, extra))
        memory.sync()
    assert texts(path)[-3:] == ["Keeps bees", "Has a cat", "Has a dog"]
    assert texts(path)[0] == "Prefers cocoa"
    assert len(texts(path)) == 8


def test_any_write_reconciles_first_in_a_revision_of_its_own(memory, path):
    save(path, plus(without(memory.snapshot(), TEA), CAT))
    memory.add("Keeps bees")
    assert [(e["revision"], e["command"]) for e in memory.log()[:2]] == [(3, "add"), (2, "sync")]
    assert len(texts(path)) == 7


def test_a_deleted_text_from_a_newer_base_is_held(memory, path):
    memory.delete(TOWN)
    save(path, plus(load(path), fact("again", "lives in exampleton")))
    assert reasons(memory.sync()) == ["deleted"]
    assert len(texts(path)) == 5


def test_copying_a_fixture_back_gives_that_fixture(memory, path, notices):
    for _ in range(2):
        memory.delete(TOWN)
        memory.add("Keeps bees")
        shutil.copyfile(FIXTURES / "memory.json", path)
        assert json.loads(memory.export())["facts"] == load(FIXTURES / "memory.json")["facts"]
        assert notices[-1].code == "restored"
    assert memory.sync().revision == 6
    assert len(texts(path)) == 6


def test_a_restore_does_not_bring_back_what_was_forgotten(memory, path):
    memory.forget(TOWN)
    shutil.copyfile(FIXTURES / "memory.json", path)
    assert reasons(memory.sync()) == ["forgotten"]
    assert len(texts(path)) == 5


def test_deer_flows_clear_stays_clear(memory, path):
    memory.add("Keeps bees")
    stale = load(path)
    save(path, document())
    assert texts(memory) == []
    assert memory.sync().changed is True
    assert texts(path) == []
    save(path, plus(stale, CAT))
    assert texts(memory) == []


def test_a_replacement_is_accepted_with_a_warning_and_holds_apply(memory, path, notices):
    memory.delete(TOWN)
    notices.clear()
    save(path, document(CAT, fact("again", "Lives in Exampleton")))
    assert texts(memory) == ["Has a cat"]
    assert notices[0].code == "replaced"
    memory.undo(memory.sync().revision)
    assert len(texts(path)) == 5


@pytest.mark.parametrize("stamp", [{}, {"revisionId": "unknown"}], ids=["no stamp", "unknown"])
@pytest.mark.parametrize("new_id", ["", "-renamed"], ids=["same ids", "new ids"])
def test_an_old_copy_without_its_stamp_brings_back_no_manual_fact(memory, path, stamp, new_id):
    bees, hens = memory.add("Keeps bees"), memory.add("Keeps hens")
    stale = {"facts": load(path)["facts"], **stamp}
    stale["facts"][-2]["id"] += new_id
    memory.delete(bees.id)
    memory.update(hens.id, content="Keeps ducks")
    save(path, plus(stale, CAT))
    assert reasons(memory.sync()) == ["deleted", "deleted"]
    assert texts(path)[6:] == ["Keeps ducks", "Has a cat"]


def test_a_person_may_type_a_held_text_into_a_replacement(memory, path):
    memory.delete(memory.add("Keeps bees").id)
    now = datetime.now(UTC).isoformat()
    save(path, document(fact("typed", "Keeps bees", source="manual", createdAt=now)))
    assert texts(memory) == ["Keeps bees"]


def test_a_text_that_was_added_again_outlasts_an_old_copy_of_it(memory, path):
    bees = memory.add("Keeps bees")
    stale = {"facts": load(path)["facts"]}
    memory.delete(bees.id)
    memory.add("Keeps bees")
    save(path, stale)
    assert texts(memory).count("Keeps bees") == 1


def without_stamp(copy, kept):
    """As a program saves it that knows only some of the keys, and may set the time itself."""
    known = {key: value for key, value in copy.items() if key not in ("revisionId", "revision")}
    return known | {"lastUpdated": "2030-01-01T00:00:00Z"} | {key: copy[key] for key in kept}


@pytest.mark.parametrize("kept", [["revision"], ["lastUpdated"], ["revision", "lastUpdated"]])
def test_a_save_that_drops_the_stamp_is_merged(memory, path, notices, wait, kept):
    memory.add("Keeps hens")
    stale = without_stamp(load(path), kept)
    wait(1)
    memory.delete(TOWN)
    memory.add("Keeps bees")
    wait(7200)  # the hold has ended
    path.write_text(json.dumps(plus(without(stale, TEA), CAT)))
    os.utime(path, (time.time() + 7200,) * 2)
    memory.sync()
    assert texts(path)[4:] == ["Keeps hens", "Keeps bees", "Has a cat"]
    assert {TOWN, TEA}.isdisjoint(entry["id"] for entry in load(path)["facts"])
    assert [it.code for it in notices if "saved without 1 fact" in it.message] == ["replaced"]


def test_a_filtered_export_that_is_copied_over_the_file_gets_a_warning(memory, path, notices):
    memory.add("Keeps bees")
    path.write_bytes(memory.export(format="json", word="bees"))
    revision = memory.sync().revision
    assert texts(path) == ["Keeps bees"]
    assert any(f"undo {revision}" in notice.message for notice in notices)


@pytest.mark.parametrize("erasing", [False, True], ids=["kept", "erased since"])
def test_an_export_that_is_put_back_unchanged_takes_the_memorys_place(memory, path, wait, erasing):
    memory.set_summary("topOfMind", "Lives in Exampleton. Plans a trip.")
    wait(1)
    hens, export = memory.add("Keeps hens"), memory.export(format="json")
    wait(1)
    memory.update(hens.id, confidence=0.5)
    memory.add("Keeps bees")
    if erasing:
        memory.forget(TOWN)
    path.write_bytes(export)
    os.utime(path, (time.time() + 7200,) * 2)
    memory.sync()
    assert texts(path)[-1] == "Keeps hens"
    assert memory.get(hens.id).confidence == 1
    assert ("Exampleton" in path.read_text()) != erasing


def test_a_number_that_the_writer_has_raised_is_not_taken_for_its_base(memory, path, notices):
    memory.add("Keeps hens")
    stale = without_stamp(load(path), ["revision"])
    memory.add("Keeps bees")
    save(path, plus(stale, CAT) | {"revision": stale["revision"] + 1})
    os.utime(path, (time.time() + 7200,) * 2)
    memory.sync()
    assert "replaced" in [notice.code for notice in notices]


def test_another_memory_with_a_known_number_is_a_replacement(memory, path):
    memory.add("Keeps hens")
    memory.delete(TOWN)
    number = load(path)["revision"]
    memory.add("Keeps bees")
    save(path, document(CAT) | {"revision": number})
    assert texts(memory) == ["Has a cat"]


@pytest.mark.parametrize("how", ["in another scope", "as another fact's new wording"])
def test_a_restore_spares_no_other_use_of_a_forgotten_text(memory, path, how):
    hens, bees = memory.add("Keeps hens"), memory.add("Keeps bees")
    copy, before = path.read_bytes(), texts(memory)
    memory.forget(bees.id)
    if how == "in another scope":
        memory.add("Keeps bees", scope="/farm")
    else:
        memory.update(hens.id, content="Keeps bees")
    path.write_bytes(copy)
    assert texts(memory) == [text for text in before if text != "Keeps bees"]


def test_an_unstamped_save_after_an_hour_is_a_replacement(memory, path):
    stale = load(path)
    memory.add("Keeps bees")
    save(path, stale)
    os.utime(path, (time.time() + 3700,) * 2)
    assert "Keeps bees" not in texts(memory)


def test_accept_takes_the_file_as_it_is(memory, path):
    stale = memory.snapshot()
    memory.delete(TOWN)
    save(path, stale)
    memory.sync(accept=True)
    assert len(texts(path)) == 6
    assert memory.status()["holds"] == []


def test_sync_never_recreates_and_undo_can(memory, path):
    memory.add("Keeps bees")
    path.unlink()
    assert memory.sync().changed is False
    assert path.exists() is False
    assert texts(memory) == []
    memory.undo(2)
    assert len(texts(path)) == 7
    shutil.rmtree(path.parent)
    memory.sync()
    assert not path.parent.exists()


def test_tombstones_outlive_a_bounded_history(memory, path, wait, monkeypatch):
    monkeypatch.setattr(history, "KEPT_REVISIONS", 5)
    stale = memory.snapshot()
    memory.delete(TOWN)
    for number in range(30):
        memory.update(TEA, confidence=number / 100)
        assert min(number, 5) <= len(memory.log()) <= 11
    wait(7200)
    save(path, plus(stale, CAT))
    assert "Lives in Exampleton" not in texts(memory)
    assert "Has a cat" in texts(memory)


def test_history_costs_what_changed(memory, path):
    save(path, document(*(fact(f"id{n}", f"text {n}") for n in range(2000))))
    memory.snapshot()
    size = (sidecar(path) / "history.jsonl").stat().st_size
    memory.merge(changed(without(memory.snapshot(), "id3"), "id1990", content="other"))
    assert (sidecar(path) / "history.jsonl").stat().st_size - size < 2000


def test_a_writer_that_is_half_way_gets_to_finish(memory, path, monkeypatch):
    raw = json.dumps(plus(memory.snapshot(), CAT)).encode()
    stages = [raw, raw[:900], raw[:300], b""]
    path.write_bytes(b"")

    def go_on(_):
        path.write_bytes(stages.pop())
        os.utime(path, (time.time() - len(stages) / 10,) * 2)  # clocks can be coarse

    monkeypatch.setattr(time, "sleep", go_on)
    assert texts(memory)[-1] == "Has a cat"
