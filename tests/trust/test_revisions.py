"""A stated revision or etag passes only if nothing has changed since it was read."""

import json
import os

import pytest

from memcli import ConflictError, InvalidError, Memory
from tests.support import (
    CELLO,
    TEA,
    TOWN,
    changed,
    codes,
    fact,
    host_of,
    load,
    plus,
    real,
    save,
    sidecar,
    texts,
    tree,
    warnings_of,
    with_summary,
)

pytestmark = pytest.mark.both_layouts


def add_outside(path, text):
    save(path, plus(load(path), fact(text.replace(" ", "-"), text)))


def reword_by_hand(path, old, new):
    """No revision rises, on either layout."""
    file = host.file_of(TEA) if (host := host_of(path)) else path
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize("has_history", [False, True])
def test_an_etag_needs_no_history(cli, memory, path, has_history):
    if has_history:
        memory.delete(CELLO)
    add_outside(path, "Has a cat")
    etag = cli("status", "--json").json["etag"]
    add_outside(path, "Has a dog")
    assert cli("clear", "--yes", "--if-match", etag).code == 4
    assert {"Has a cat", "Has a dog"} <= set(texts(path))
    ran = cli("clear", "--yes", "--json", "--if-match", memory.status()["etag"])
    assert ran.code == 0
    assert warnings_of(ran) == []
    assert texts(path) == []


def test_an_etag_outlasts_the_taking_in_of_what_it_saw(memory, path):
    stale = memory.snapshot()
    memory.delete(TOWN)
    save(path, with_summary(changed(stale, TEA, content="Prefers chai"), "Moving house."))
    etag = memory.status()["etag"]
    memory.sync()
    assert memory.status()["etag"] == etag
    memory.set_summary("topOfMind", "Has moved.", if_match=etag)
    assert memory.status()["etag"] != etag


@pytest.mark.parametrize("etag", ["", "null", 7])
def test_an_unset_etag_is_bad_usage(memory, etag):
    with pytest.raises(InvalidError):
        memory.clear(if_match=etag)


def test_every_write_takes_an_etag(cli, memory, path, tmp_path, monkeypatch):
    monkeypatch.setenv("EDITOR", "true")
    (snapshot := tmp_path / "snapshot.json").write_text(json.dumps(memory.snapshot()))
    (changes := tmp_path / "changes").write_text('{"op": "add", "content": "x"}')
    revision, before = memory.delete(CELLO).revision, tree(path.parent)
    for command in (
        *(["add", "x"], ["update", TEA, "--pin"], ["summary", "topOfMind", "x"], ["delete", TEA]),
        *(["apply", changes], ["forget", TEA], ["release", revision], ["clear", "-y"], ["dedupe"]),
        *(["undo"], ["merge", snapshot], ["sync"], ["sync", "--accept"], ["import", snapshot]),
        *(["repair"], ["audit", "--accept", TEA]),
    ):
        assert cli(*command, "--if-match", "0" * 32).code == 4, command
    assert real("edit", "--if-match", "0" * 32).code == 4
    assert tree(path.parent) == before


def read_and_state(cli, what):
    """The option that states the present number of the memory, or of the tea."""
    if what == "memory":
        return "--if-revision", cli("status", "--json").json["revision"]
    return "--if-fact-revision", cli("get", TEA, "--json").json.get("revision", 1)


each_number = pytest.mark.parametrize("what", ["memory", "fact"])


@each_number
@pytest.mark.parametrize("between", [[], ["sync"], ["add", "Keeps bees"]], ids=str)
def test_with_no_history_a_number_overwrites_no_edit(cli, path, what, between):
    stated = read_and_state(cli, what)
    reword_by_hand(path, "Prefers tea", "Prefers chai")
    if between:
        cli(*between)
    update = ("update", TEA, "--content", "Prefers mate")
    for options in (["--dry-run"], [], []):
        assert cli(*update, *stated, *options).code == 4
    assert "Prefers chai to coffee" in texts(path)
    assert cli(*update, *read_and_state(cli, what)).code == 0


@each_number
def test_a_number_that_cannot_be_checked_is_refused_once(cli, path, what):
    before = texts(path)
    assert cli("delete", TEA, *read_and_state(cli, what)).code == 4
    assert texts(path) == before
    assert cli("delete", TEA, *read_and_state(cli, what)).code == 0


@each_number
def test_a_hand_edit_after_the_hosts_commit_that_another_command_takes_in(cli, path, what):
    cli("delete", CELLO)
    save(path, changed(load(path), TEA, content="Prefers chai"))
    stated = read_and_state(cli, what)
    reword_by_hand(path, "Prefers chai", "Prefers mate")
    cli("sync")
    assert cli("delete", TEA, *stated).code == 4


def test_a_new_fact_whose_edit_another_command_takes_in(memory, path):
    memory.delete(CELLO)
    add_outside(path, "Has a cat")
    revision = memory.get("Has-a-cat").revision
    file = host.file_of("Has-a-cat") if (host := host_of(path)) else path
    file.write_text(file.read_text().replace("Has a cat", "Has two cats"))
    memory.sync()
    with pytest.raises(ConflictError):
        memory.delete("Has-a-cat", if_fact_revision=revision)


@each_number
def test_an_edit_that_puts_back_the_bytes_of_the_last_commit(cli, path, what):
    cli("delete", CELLO)
    reword_by_hand(path, "Prefers tea", "Prefers chai")
    stated = read_and_state(cli, what)
    written_at = (sidecar(path) / "history.jsonl").stat().st_mtime - 1  # file times are coarse
    os.utime(sidecar(path) / "history.jsonl", (written_at, written_at))
    reword_by_hand(path, "Prefers chai", "Prefers tea")
    assert cli("delete", TEA, *stated).code == 4
    assert cli("delete", TEA, *read_and_state(cli, what)).code == 0


@pytest.mark.parametrize("then_synced", [False, True])
@pytest.mark.parametrize("write", ["add", "reword"])
def test_two_outside_writes_do_not_share_a_revision(cli, memory, path, write, then_synced):
    def outside(old, new):
        add_outside(path, new) if write == "add" else reword_by_hand(path, old, new)

    memory.delete(CELLO)
    outside("Prefers tea", "Prefers chai")
    revision = memory.status()["revision"]
    outside("Prefers chai", "Prefers mate")
    if then_synced:
        memory.sync()
    for _ in range(2):  # to try again without reading is no better
        assert cli("clear", "--yes", "--if-revision", revision).code == 4
    assert "Prefers mate" in " ".join(texts(path))
    assert cli("clear", "--yes", "--if-revision", memory.status()["revision"]).code == 0


@pytest.mark.parametrize("then_synced", [False, True])
def test_nor_a_revision_of_a_fact(memory, path, then_synced):
    memory.delete(CELLO)
    reword_by_hand(path, "Prefers tea", "Prefers chai")
    revision = memory.get(TEA).revision
    reword_by_hand(path, "Prefers chai", "Prefers mate")
    if then_synced:
        memory.sync()
    for _ in range(2):
        with pytest.raises(ConflictError):
            memory.delete(TEA, if_fact_revision=revision)
    assert memory.delete(TEA, if_fact_revision=memory.get(TEA).revision).changed


def test_a_new_fact_that_is_edited_before_memcli_sees_it(memory, path):
    memory.delete(CELLO)
    add_outside(path, "Has a cat")
    revision = memory.get("Has-a-cat").revision
    save(path, changed(load(path), "Has-a-cat", content="Has two cats"))
    with pytest.raises(ConflictError):
        memory.forget("Has-a-cat", if_fact_revision=revision)


def test_an_outside_write_to_another_fact_does_not_stand_in_the_way(memory, path, notices):
    memory.delete(CELLO)
    add_outside(path, "Has a cat")
    assert memory.delete(TEA, if_fact_revision=1).changed and codes(notices) == []


@pytest.mark.json_only
@pytest.mark.parametrize("how", ["import", "outside"])
def test_a_number_that_a_fact_has_had_twice_is_refused_once(memory, path, how):
    other = changed(load(path), TEA, content="Prefers chai")
    memory.delete(CELLO)
    if how == "import":
        memory.import_facts(json.dumps(other).encode(), replace=True)
    else:
        save(path, other | {"revisionId": "of another history"})
        memory.sync()
    with pytest.raises(ConflictError):
        memory.delete(TEA, if_fact_revision=1, dry_run=True)
    with pytest.raises(ConflictError):
        memory.delete(TEA, if_fact_revision=1)
    assert memory.delete(TEA, if_fact_revision=memory.get(TEA).revision).changed


def test_a_refusal_before_the_question_or_the_editor_takes_the_write_in(cli, memory, path):
    memory.delete(CELLO)
    add_outside(path, "Has a cat")
    assert cli("clear", "--if-revision", memory.status()["revision"]).code == 4
    assert cli("clear", "--if-revision", memory.status()["revision"]).code == 2  # it would ask
    add_outside(path, "Has a dog")
    with pytest.raises(ConflictError):
        memory.edit(pytest.fail, if_revision=memory.status()["revision"])
    memory.edit(lambda _: None, if_revision=memory.status()["revision"])


def test_a_write_during_an_edit_outdates_its_revision(memory, path):
    revision = memory.status()["revision"]
    with pytest.raises(ConflictError):
        memory.edit(lambda _: Memory(path).add("Has a cat"), if_revision=revision)


def test_a_refused_accept_accepts_nothing(memory, path):
    stale = memory.snapshot()
    memory.delete(TOWN)
    save(path, plus(stale, fact("cat", "Has a cat")))
    with pytest.raises(ConflictError):
        memory.sync(accept=True, if_revision=99)
    assert "Lives in Exampleton" not in texts(memory)
    memory.sync(accept=True, if_match=memory.status()["etag"])
    assert "Lives in Exampleton" in texts(memory)


def test_one_refusal_is_enough_where_an_outside_write_meets_a_used_number(memory, path):
    export = memory.export()
    memory.update(TEA, category="before")  # its revision 2
    memory.import_facts(export, replace=True)
    save(path, changed(load(path), TEA, category="after"))
    with pytest.raises(ConflictError):
        memory.update(TEA, confidence=0.1, if_fact_revision=memory.get(TEA).revision)
    assert memory.update(TEA, confidence=0.1, if_fact_revision=memory.get(TEA).revision)


def test_a_number_that_the_file_came_with_is_refused_once(memory, path):
    """As in a fresh clone, where jq reads the number."""
    save(path, changed(load(path), TEA, content="Prefers chai", revision=2))
    reword_by_hand(path, "Prefers chai", "Prefers mate")
    memory.add("Keeps bees")
    with pytest.raises(ConflictError):
        memory.delete(TEA, if_fact_revision=2)
    assert memory.delete(TEA, if_fact_revision=memory.get(TEA).revision).changed


def test_a_number_does_not_pass_for_another_fact_with_a_forgotten_id(memory):
    memory.forget(TEA)
    memory.import_facts(json.dumps([{"id": TEA, "content": "Keeps bees"}]).encode())
    with pytest.raises(ConflictError):
        memory.delete(TEA, if_fact_revision=1)
    assert memory.delete(TEA, if_fact_revision=memory.get(TEA).revision).changed


def test_a_null_does_not_turn_the_check_off(memory):
    with pytest.raises(InvalidError, match="null"):
        memory.apply([{"op": "delete", "id": TEA, "if_fact_revision": None}])
