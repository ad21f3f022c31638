"""History is bounded by bytes, and a question about holds or dates does not load its facts."""

import json
import tracemalloc

import pytest

from memcli import Memory
from memcli._disk import fs, history
from tests.support import TEA, TOWN, fact, plus, reasons, sidecar, texts

KEPT = 40_000


def many(count):
    return json.dumps([fact(f"n{n}", f"Note number {n}") for n in range(count)]).encode()


def size_of(path):
    return (sidecar(path) / "history.jsonl").stat().st_size


@pytest.fixture
def small_bound(monkeypatch):
    monkeypatch.setattr(history, "KEPT_BYTES", KEPT)


@pytest.mark.both_layouts
def test_it_stops_growing_and_keeps_the_holds_and_the_last_write(memory, path, small_bound):
    stale = memory.snapshot()
    memory.forget(TOWN)
    memory.import_facts(many(40))
    before, sizes = texts(memory), []
    for _ in range(12):
        memory.clear()
        memory.undo()
        sizes.append(size_of(path))
    assert texts(memory) == before
    assert max(sizes) < 3 * KEPT
    again = [it for it in stale["facts"] if it["id"] == TOWN]
    assert reasons(memory.merge(plus(memory.snapshot(), *again))) == ["forgotten"]


def test_a_write_that_is_over_the_bound_alone_can_be_undone(memory, path, small_bound):
    memory.import_facts(many(1000))
    before = texts(memory)
    revision = memory.clear().revision
    inode = (sidecar(path) / "history.jsonl").stat().st_ino
    memory.add("Has a cat")
    assert (sidecar(path) / "history.jsonl").stat().st_ino == inode  # it is not rewritten each time
    memory.forget(word="cat")
    memory.undo(revision)
    assert texts(memory) == before


def test_doctor_names_one_that_an_earlier_release_let_grow(memory, path, monkeypatch):
    memory.import_facts(many(40))
    for _ in range(12):
        memory.clear()
        memory.undo()
    monkeypatch.setattr(history, "KEPT_BYTES", KEPT)
    assert [(it["code"], it["fix"].split()[1]) for it in memory.doctor()] == [
        ("long_history", "sync")
    ]
    memory.sync()
    assert size_of(path) < 3 * KEPT
    assert memory.doctor() == []


def test_a_backup_takes_a_history_that_is_larger_than_a_memory_may_be(
    memory, path, tmp_path, monkeypatch
):
    for _ in range(5):
        memory.clear()
        memory.undo()
    monkeypatch.setattr(fs, "MAX_FILE_BYTES", size_of(path) // 2)
    memory.backup(tmp_path / "memory.tar")
    moved = Memory(tmp_path / "moved.json")
    moved.restore(tmp_path / "memory.tar")
    assert moved.log()[1:] == memory.log()


QUESTIONS = {
    "preview": lambda memory: memory.preview(),
    "status": lambda memory: memory.status(),
    "log": lambda memory: memory.log(limit=2),
    "import": lambda memory: memory.import_facts(b'["Lives in Exampleton", "Has a cat"]').skipped,
}


@pytest.mark.parametrize("question", QUESTIONS.values(), ids=QUESTIONS)
def test_a_question_that_needs_no_old_facts_does_not_load_them(memory, path, question, monkeypatch):
    memory.forget(TOWN)
    # A value that looks like the end of a record's facts must not cut the record short.
    memory.update(TEA, metadata={"facts": [], "before": {}})
    for number in range(10):
        bulky = fact("bulky", "A note", metadata={"numbers": [[] for _ in range(3000)]})
        memory.import_facts(json.dumps({"facts": [bulky]}).encode())
        memory.delete("bulky")
        memory.add(f"Note number {number}")
    memory.add("Keeps bees")

    def answer_and_peak(large):
        monkeypatch.setattr(history, "_LARGE", large)
        tracemalloc.start()
        answer, (_, peak) = question(memory), tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return answer, peak

    question(memory)
    (answer, peak), (expected, _) = answer_and_peak(0), answer_and_peak(1 << 30)
    assert answer == expected
    assert peak < 750_000  # the facts of its records would take over 3 MB
