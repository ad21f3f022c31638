import shutil

import pytest

from tests.support import TEA, TOWN, fact, plus, reasons, save, sidecar, texts


@pytest.fixture
def log_file(memory, path):
    memory.delete(TOWN)
    memory.add("Keeps bees")
    return sidecar(path) / "history.jsonl"


def test_without_it_the_file_works_and_history_starts_anew(memory, path, log_file):
    shutil.rmtree(sidecar(path))
    assert len(texts(memory)) == 6
    assert memory.log() == []
    assert memory.delete(TEA).revision == 3


@pytest.mark.parametrize("damage", [b"", b"\0" * 999, b"junk\n", b'{"format": "x"}\n'])
def test_a_ruined_one_stops_neither_read_nor_write(cli, log_file, damage):
    log_file.write_bytes(damage)
    assert cli("list", "--count").out == "6\n"
    assert "history_damaged" in cli("doctor").out
    assert "starts anew" in cli("add", "more").err
    assert cli("doctor").code == 0
    assert cli("status", "--json").json["revision"] == 3


def test_any_one_damaged_line_loses_no_fact(memory, path, log_file):
    good, file = log_file.read_bytes().splitlines(keepends=True), path.read_bytes()
    for number, line in enumerate(good):
        log_file.write_bytes(
            b"".join([*good[:number], line.replace(b'"', b"?", 5), *good[number + 1 :]])
        )
        path.write_bytes(file)
        assert len(texts(memory)) == 6
        memory.log()
        again = memory.merge(plus(memory.snapshot(), fact("again", "Lives in Exampleton")))
        assert reasons(again) == ["deleted"] or b'"command":"delete"' in line
        assert memory.delete(TEA).changed and memory.doctor() == []


def test_a_long_history_is_replayed_both_ways(memory, path):
    """Batches large enough to be rebuilt rather than spliced, among many small commits."""
    stale = memory.snapshot()
    memory.apply([{"op": "add", "content": f"Batch {n}", "confidence": n % 2} for n in range(300)])
    for number in range(120):
        memory.update(TEA, confidence=number / 200)
    halfway, revision = memory.facts(), memory.status()["revision"]
    memory.apply(
        [{"op": "delete", "id": found.id} for found in memory.facts(below=0.1)]
        + [{"op": "update", "id": found.id, "category": "odd"} for found in halfway[7::6]]
        + [{"op": "add", "content": f"Late {n}"} for n in range(50)]
    )
    latest = memory.facts()
    save(path, plus(stale, cat := fact("cat", "Has a cat")))
    assert memory.facts() == [*latest, cat | {"revision": 0}]  # history alone has them now
    memory.undo(revision + 1)
    assert [(f.id, f.category) for f in memory.facts()[:-1]] == [
        (f.id, f.category) for f in halfway
    ]
    assert len(memory.diff(revision, 1)["deleted"]) == 300
