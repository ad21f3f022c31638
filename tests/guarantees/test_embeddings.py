"""Embeddings lie in the sidecar. They follow their texts, and losing them never loses a fact.

`fixtures/format-3/vectors` has them in the facts: five records were saved, in revisions 1 to 5.
Then `owl` was deleted, `wren` was reworded, and a person added a fact.
"""

import json
import random
import shutil
import struct

import pytest

from memcli import Home, InvalidError, Memory
from memcli._core.embeddings import Embedding, in_field, with_field
from memcli._disk import vector_file
from tests.support import FIXTURES, fact, files_with, install, load, plus, save, sidecar, tree

pytestmark = pytest.mark.both_layouts


def vector(number, size=8):
    return Embedding(4, struct.pack(f"<{size}f", *(number + n / 7 for n in range(size))))


def bring(memory, *numbers, size=8, **options):
    facts = [with_field(fact(f"r{n}", f"Record {n}"), vector(n, size)) for n in numbers]
    return memory.import_facts(json.dumps({"facts": facts}).encode(), **options)


def embeddings(memory, **options):
    found = {it["id"]: in_field(it) for it in json.loads(memory.export(**options))["facts"]}
    return {fact_id: embedding for fact_id, embedding in found.items() if embedding}


def expected(*numbers):
    return {f"r{number}": vector(number) for number in numbers}


def is_on_disk(folder, embedding):
    encoded = with_field({"content": ""}, embedding)["embedding"].rpartition(":")[2].encode()
    files = (path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return any(embedding.data in raw or encoded in raw for raw in files)


@pytest.fixture
def store(path):
    return sidecar(path) / "vectors.bin"


def test_export_and_import_move_them_and_the_memory_has_none(memory, path, tmp_path):
    bring(memory, 1, 2)
    assert files_with(tmp_path, "embedding") == []
    for form in ("json", "jsonl"):
        other = Memory(tmp_path / f"{form}.json", on_warning=lambda _: None)
        other.add("Has the id first")
        other.import_facts(json.dumps([fact("r1", "Takes the id")]).encode())
        other.import_facts(memory.export(form))
        assert sorted(embeddings(other).values()) == sorted(expected(1, 2).values())
    assert not memory.import_facts(memory.export(), replace=True).changed


def test_a_save_only_appends(memory, store):
    bring(memory, 1)
    before, inode = store.read_bytes(), store.stat().st_ino
    bring(memory, 1, 2)
    assert store.read_bytes().startswith(before)
    assert store.stat().st_ino == inode
    assert store.stat().st_size == 2 * len(before)


def test_one_counts_only_for_its_text_and_comes_back_with_it(memory):
    bring(memory, 1, 2)
    memory.update("r1", content="Something else")
    memory.delete("r2")
    memory.forget(word="cello")
    assert embeddings(memory) == {}
    memory.undo(to=memory.log()[-1]["revision"])
    assert embeddings(memory) == expected(1, 2)


ERASURES = {
    "by id": lambda memory: memory.forget("r1"),
    "by word": lambda memory: memory.forget(match="Record 1"),
    "after a delete": lambda memory: (memory.delete("r1"), memory.forget("r1")),
    "an old wording": lambda it: (it.update("r1", content="Other"), it.forget(match="Record 1")),
    "pruned": lambda memory: (memory.delete("r1"), memory.prune("0s")),
    "a pruned wording": lambda memory: (memory.update("r1", content="Other"), memory.prune("0s")),
}


@pytest.mark.parametrize("erase", ERASURES.values(), ids=ERASURES)
def test_an_erasure_takes_it(memory, tmp_path, erase):
    bring(memory, 1, 2)
    assert is_on_disk(tmp_path, vector(1))
    erase(memory)
    assert not is_on_disk(tmp_path, vector(1))
    assert embeddings(memory) == expected(2)


def test_nothing_brings_back_that_of_a_forgotten_text(memory, path, tmp_path_factory, tmp_path):
    bring(memory, 1, 2)
    memory.backup(archive := tmp_path_factory.mktemp("backups") / "memory.tar")
    stale = memory.snapshot()
    memory.forget("r1")
    bring(memory, 1)
    memory.restore(archive)
    memory.merge(plus(stale, with_field(fact("again", "Record 1"), vector(1))))
    assert not is_on_disk(tmp_path, vector(1))
    assert embeddings(memory) == expected(2)


def test_forgetting_everything_leaves_no_file(memory, store):
    bring(memory, 1)
    memory.forget(everything=True)
    assert not store.exists()
    assert memory.trace(everything=True) == []


def test_an_erasure_takes_a_damaged_one_too(memory, store, tmp_path):
    bring(memory, 1, 2)
    store.write_bytes(b"\0" + store.read_bytes()[1:])
    memory.forget("r1")
    assert not is_on_disk(tmp_path, vector(1))


def test_one_goes_when_its_text_leaves_history(memory, short_history, tmp_path):
    bring(memory, 1, 2)
    memory.delete("r1")
    short_history(memory)
    assert not is_on_disk(tmp_path, vector(1))
    assert embeddings(memory) == expected(2)


def test_numbers_that_spell_a_word_are_not_taken_for_it(cli, memory):
    spelling = with_field(fact("r", "A record"), Embedding(4, b" the hush word  "))
    memory.import_facts(json.dumps({"facts": [spelling]}).encode())
    assert cli("forget", "--word", "hush", "--yes").code == 0
    assert memory.trace("hush") == []


@pytest.mark.json_only
def test_trace_finds_those_that_have_outlasted_their_memory(memory, path, store):
    bring(memory, 1)
    (sidecar(path) / "history.jsonl").unlink()
    save(path, {"facts": []})
    assert [it["file"] for it in memory.trace(everything=True)] == [str(store)]


def test_damage_costs_only_the_entries_that_it_touches(memory, store):
    bring(memory, 1, 2, 3)
    whole, facts = store.read_bytes(), memory.facts()
    size = len(whole) // 3
    for position in range(size, 2 * size):
        store.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        assert embeddings(memory) == expected(1, 3)
    for damaged in (b"", whole[: size + 20], whole[:-1], random.Random(0).randbytes(500)):
        store.write_bytes(damaged)
        assert memory.facts() == facts
        assert not bring(memory, 1, 2, 3).changed
        assert embeddings(memory) == expected(1, 2, 3)


def test_a_backup_carries_them(memory, store, tmp_path_factory):
    bring(memory, 1, 2)
    folder = tmp_path_factory.mktemp("elsewhere")
    memory.backup(archive := folder / "memory.tar")
    store.unlink()
    memory.restore(archive)
    assert embeddings(memory) == expected(1, 2)
    moved = Memory(folder / "memory.json", on_warning=lambda _: None)
    moved.restore(archive)
    assert embeddings(moved) == expected(1, 2)


def test_each_agent_keeps_its_own(tmp_path):
    home = shutil.copytree(FIXTURES / "home-2.1", tmp_path / "home")
    main, coder = (Memory.locate("ann", it, home, on_warning=print) for it in (None, "coder"))
    bring(main, 1)
    bring(coder, 2, 3)
    main.forget(everything=True)
    assert not is_on_disk(home, vector(1))
    assert embeddings(coder) == expected(2, 3)
    Home(home, user="ann", on_warning=print).forget(match="Record 2")
    assert not is_on_disk(home, vector(2))
    assert embeddings(coder) == expected(3)


def test_those_of_another_model_come_only_in_place_of_all(memory):
    bring(memory, 1, 2)
    with pytest.raises(InvalidError, match="4 and 8"):
        bring(memory, 3, size=4)
    bring(memory, 1, size=4, replace=True)
    assert embeddings(memory) == {"r1": vector(1, 4)}


def test_a_full_store_gives_up_those_of_deleted_facts_first(memory, store, monkeypatch):
    bring(memory, 1, 2)
    monkeypatch.setattr(vector_file, "MAX_FILE_BYTES", store.stat().st_size)
    with pytest.raises(InvalidError, match="over the limit"):
        bring(memory, 3)
    memory.delete("r1")
    bring(memory, 3)
    assert embeddings(memory) == expected(2, 3)


def test_a_dry_run_stores_none(memory, tmp_path):
    before = tree(tmp_path)
    bring(memory, 1, dry_run=True)
    assert tree(tmp_path) == before


def bird(number):
    return Embedding(2, struct.pack("<8e", *(1 + n if n == number else 0.25 for n in range(8))))


LIVE_BIRDS = {"falcon": bird(0), "heron": bird(1), "swift": bird(4)}


@pytest.mark.json_only
def test_a_file_with_embedded_ones_opens_whole(memory, path):
    install("format-3/vectors", path)
    before = tree(path.parent)
    assert embeddings(memory) == LIVE_BIRDS
    assert [it.id for it in memory.facts()] == [it["id"] for it in load(path)["facts"]]
    assert len(memory.log()) == 8
    assert memory.doctor() == []
    assert tree(path.parent) == before


@pytest.mark.json_only
@pytest.mark.parametrize("write", [Memory.sync, lambda memory: memory.add("Has a cat")])
def test_the_first_write_moves_them_out_and_changes_no_fact(memory, path, write):
    install("format-3/vectors", path)
    facts, log = memory.facts(), memory.log()
    write(memory)
    assert memory.log()[0]["updated"] == []
    assert files_with(path.parent, "embedding") == []
    assert memory.facts()[: len(facts)] == facts
    assert memory.log()[1:] == log
    assert embeddings(memory) == LIVE_BIRDS
    memory.undo(to=5)
    assert embeddings(memory) == LIVE_BIRDS | {"owl": bird(2), "wren": bird(3)}


@pytest.mark.json_only
def test_an_old_copy_of_that_file_brings_no_forgotten_one_back(memory, path):
    install("format-3/vectors", path)
    old = load(path)
    memory.forget("heron")
    assert not is_on_disk(path.parent, bird(1))
    save(path, plus(old, fact("cat", "Has a cat")))
    assert not memory.sync().updated
    assert not is_on_disk(path.parent, bird(1))
    assert embeddings(memory) == {"falcon": bird(0), "swift": bird(4)}


@pytest.mark.json_only
@pytest.mark.parametrize("has_history", [True, False])
def test_a_repair_of_that_file_keeps_them(memory, path, has_history):
    install("format-3/vectors", path)
    if not has_history:
        shutil.rmtree(sidecar(path))
    path.write_bytes(path.read_bytes().replace(b'"facts":', b', "facts":'))
    assert not memory.repair().updated
    assert "embedding" not in path.read_text()
    assert embeddings(memory) == LIVE_BIRDS


def test_those_that_another_program_writes_are_moved_out(memory, path, tmp_path):
    memory.sync()
    save(path, plus(load(path), with_field(fact("r1", "Record 1"), vector(1))))
    memory.add("Has a cat")
    assert files_with(tmp_path, "embedding") == []
    assert embeddings(memory) == expected(1)


def test_an_embedding_in_another_programs_form_stays_in_its_fact(memory, path):
    save(path, plus(load(path), fact("r1", "Record 1", embedding=[1, 2])))
    memory.add("Has a cat")
    assert memory.get("r1")["embedding"] == [1, 2]


@pytest.mark.parametrize("size", [8, 4])
def test_a_restore_brings_none_of_an_earlier_model(memory, tmp_path_factory, size):
    bring(memory, 1, 2)
    memory.backup(archive := tmp_path_factory.mktemp("backups") / "memory.tar")
    newer = with_field(fact("r1", "Record 1"), vector(100, size))
    memory.import_facts(json.dumps({"facts": [newer]}).encode(), replace=True)
    memory.prune("0s")
    memory.restore(archive)
    assert embeddings(memory) == {"r1": vector(100, size)}
