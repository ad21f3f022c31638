"""The backend keeps its vectors between searches, and finds what it would find without."""

import random
from pathlib import Path

import pytest
from filelock import FileLock

import memcli
from memcli._core.embeddings import Embedding
from tests.hosts.crewai_fakes import Backend, MemoryRecord
from tests.support import install, lock_of, sidecar, texts_held_by


def embed(texts):
    return [[float(len(text) % 5), 1.0, 0.0, 2.0] for text in texts]


def by_brute_force(backend, query, scope, limit):
    scored = []
    for record in sorted(backend.list_records(scope), key=lambda record: record.id):
        vector = record.embedding or embed([record.content])[0]
        distance = sum((a - b) ** 2 for a, b in zip(vector, query, strict=True))
        scored.append((record.id, pytest.approx(1 / (1 + distance), rel=1e-6)))
    return sorted(scored, key=lambda pair: -pair[1].expected)[:limit]


@pytest.mark.parametrize("offset", [0, 2000], ids=["near the origin", "where rounding is coarse"])
def test_each_search_sees_every_write_so_far(path, offset):
    path.unlink()
    chance, backend = random.Random(offset), Backend(path, embed)

    def vector():
        return [float(offset + chance.randrange(4)) for _ in range(4)]

    for number in range(80):
        writer = chance.choice([backend, backend, Backend(path)])
        fields = {"scope": chance.choice(["/a", "/b"]), "embedding": vector()}
        writer.save([MemoryRecord(id=f"r{number:03}", content=f"Text {number}", **fields)])
        record, kind = chance.choice(backend.list_records()), chance.randrange(6)
        if kind == 0:
            writer.delete(record_ids=[record.id])
        elif kind == 1:
            writer.update(record.model_copy(update={"embedding": vector()}))
        elif kind == 2:
            memcli.Memory(path).update(record.id, content=f"Reworded {number}")
        query, scope, limit = vector(), chance.choice([None, "/a"]), chance.choice([0, 1, 3, 200])
        found = [(it.id, score) for it, score in backend.search(query, scope, limit=limit)]
        assert found == by_brute_force(Backend(path), query, scope, limit)


@pytest.mark.parametrize("is_own", [True, False])
def test_a_forgotten_text_is_let_go(path, is_own):
    path.unlink()
    backend, other = Backend(path, embed), memcli.Memory(path)
    backend.save([MemoryRecord(id="stored", content="Secret one", embedding=[7.0] * 4)])
    ids = ["stored", other.add("Secret two").id]
    assert len(backend.search([0.0] * 4)) == 2 and texts_held_by(backend, "Secret")
    if is_own:
        backend.delete(record_ids=ids)
    else:
        other.forget(*ids)
        backend.count()
    assert not texts_held_by(backend, "Secret")
    assert not backend._vectors._table._matrix.any()
    assert backend._vectors.file.get(("stored", "Secret one")) is None


@pytest.fixture
def saved(path):
    """Three records, and the file of their embeddings."""
    path.unlink()
    texts = ["One", "Three", "Eleven"]
    Backend(path).save([MemoryRecord(id=it, content=it, embedding=embed([it])[0]) for it in texts])
    return sidecar(path) / "vectors.bin"


def found_by(backend):
    return [record.id for record, _ in backend.search(embed(["One"])[0])]


@pytest.mark.parametrize("lose", [Path.unlink, lambda it: it.write_bytes(it.read_bytes()[:-1])])
def test_lost_embeddings_are_made_again_once(path, saved, lose):
    asked = []
    running = Backend(path, lambda texts: asked.extend(texts) or embed(texts))
    before, revision = found_by(running), memcli.Memory(path).status()["revision"]
    lose(saved)
    assert found_by(running) == before
    assert "Eleven" in asked
    assert found_by(Backend(path)) == before
    assert memcli.Memory(path).status()["revision"] == revision


def test_a_backend_that_cannot_embed_says_what_it_cannot_find(path, saved, caplog):
    saved.unlink()
    assert found_by(Backend(path)) == []
    assert "cannot find 3 records" in caplog.text


def test_a_text_that_is_forgotten_while_it_is_embedded_gets_no_embedding(path, saved):
    def embed_during_a_forget(texts):
        memcli.Memory(path).forget("Eleven")
        return embed(texts)

    saved.unlink()
    found_by(Backend(path, embed_during_a_forget))
    assert Embedding.of(embed(["Eleven"])[0]).data not in saved.read_bytes()
    assert found_by(Backend(path)) == ["One", "Three"]


def test_a_search_does_not_wait_for_the_lock_to_store_them(path, saved):
    saved.unlink()
    with FileLock(lock_of(path)):
        assert len(found_by(Backend(path, embed))) == 3
    assert not saved.exists()


def test_a_file_with_embedded_vectors_is_searched_before_and_after_its_first_save(path):
    install("format-3/vectors", path)
    backend, query = Backend(path), [0.25, 2.0, *[0.25] * 6]
    before = [(record.id, score) for record, score in backend.search(query)]
    assert before[0] == ("heron", 1.0)
    backend.save([MemoryRecord(content="Far away", embedding=[100.0] * 8)])
    assert "embedding" not in path.read_text()
    for reader in (backend, Backend(path)):
        assert [(record.id, score) for record, score in reader.search(query)][:-1] == before


def test_records_that_an_undo_brings_back_from_another_embedder_are_embedded_again(path):
    path.unlink()
    Backend(path).save([MemoryRecord(id="Old", content="Old", embedding=[1.0, 2.0])])
    cleared = memcli.Memory(path).clear().revision
    Backend(path).save([MemoryRecord(id="Newer", content="Newer", embedding=embed(["Newer"])[0])])
    memcli.Memory(path).undo(cleared)
    assert found_by(Backend(path, embed)) == ["Old", "Newer"]


def test_a_forget_does_not_take_a_records_times_for_its_texts(path, saved):
    memory = memcli.Memory(path)
    memory.delete("Eleven")
    assert [loss["text"] for loss in memory.forget(word="Eleven", dry_run=True)["erased"]] == [
        "Eleven"
    ]
