"""The backend keeps its vectors between searches, and finds what it would find without."""

import random

import pytest

import memcli
from tests.hosts.crewai_fakes import Backend, MemoryRecord
from tests.support import texts_held_by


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
