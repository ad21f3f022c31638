"""Crashes of the host, and reads that meet a commit."""

import json

import pytest

from memcli import BusyError, UnreadableError
from memcli._disk import fs, index_place
from memcli._disk.folder import replacement, unmigrated
from tests.folder import stock
from tests.support import FIXTURES, TEA, TOWN, texts, tree


def crash_the_host(root):
    stock.begin_commit(root, [TEA, TOWN], ["cat"])
    stock.file_of(root, TEA).unlink()
    stock.put(root, TOWN, "Lives in Newtown", revision=2)
    stock.put(root, "cat", "Has a cat")
    stock.raise_revision(root, top_of_mind="Moving.")


def test_a_read_sees_through_a_prepared_journal_and_a_write_rolls_it_back(home, root, ann):
    facts, summaries, files = ann.facts(), ann.summaries(), stock.stored(root)
    crash_the_host(root)
    crashed = tree(home)
    assert ann.facts() == facts
    assert ann.summaries() == summaries
    assert tree(home) == crashed
    added = ann.add("Keeps bees")
    assert stock.stored(root) == files | {added.id: stock.stored(root)[added.id]}
    assert ann.summaries() == summaries and not tree(root / ".recovery")


def test_another_agents_write_rolls_it_back_too(root, coder):
    files = stock.stored(root)
    crash_the_host(root)
    coder.add("Writes tests first")
    assert stock.stored(root) == files


def test_a_committed_journal_is_only_tidied(root, ann):
    crash_the_host(root)
    journal = root / ".memory.journal.json"
    journal.write_text(journal.read_text().replace("prepared", "committed"))
    assert "Has a cat" in texts(ann)
    ann.sync()
    assert "Has a cat" in stock.stored_texts(root) and not journal.exists()


def test_a_migration_that_crashed_is_rolled_back_to_the_legacy_file(root, ann):
    manifest = (root / "memory.json").read_bytes()
    (root / "memory.json").write_text(json.dumps({"revision": 0}))
    stock.begin_commit(root, [], list(stock.stored(root)))
    (root / ".recovery/0123abcd/memory.json").write_bytes((FIXTURES / "memory.json").read_bytes())
    (root / "memory.json").write_bytes(manifest)
    assert len(texts(ann)) == 6
    ann.add("Keeps bees")
    assert len(texts(root / "memory.json")) == 7 and stock.stored(root) == {}


@pytest.mark.parametrize("change", [{"state": "later"}, {"oldEntries": {"a": {"path": "../x"}}}])
def test_a_journal_that_is_not_understood_changes_nothing(home, root, ann, change):
    crash_the_host(root)
    journal = root / ".memory.journal.json"
    journal.write_text(json.dumps(json.loads(journal.read_text()) | change))
    before = tree(home)
    with pytest.raises(UnreadableError, match="not a journal"):
        ann.add("Keeps bees")
    assert tree(home) == before


@pytest.mark.parametrize("after_files", range(9))
def test_a_read_never_sees_half_a_commit(root, ann, monkeypatch, after_files):
    old, read, count = set(texts(ann)), fs.read, iter(range(100))

    def read_with_a_commit_in_between(path):
        if next(count, None) == after_files:
            for fact_id in stock.stored(root):
                stock.put(root, fact_id, f"New {fact_id}")
            stock.raise_revision(root)
        return read(path)

    monkeypatch.setattr(fs, "read", read_with_a_commit_in_between)
    assert set(texts(ann)) in (old, stock.stored_texts(root))


def test_only_a_change_that_a_reader_could_undo_waits_for_readers(root, ann, monkeypatch):
    waits = []
    monkeypatch.setattr(index_place, "is_open", lambda _: True)

    def sleep(seconds):
        assert TEA in stock.stored(root) and (root / ".memory.journal.json").exists()
        waits.append(seconds)

    monkeypatch.setattr(replacement, "time", type("Time", (), {"sleep": sleep}))
    ann.add("Keeps bees")
    ann.set_summary("topOfMind", "Bees.")
    ann.delete(TEA)
    assert list(map(bool, waits)) == [False, True, True]


def test_a_write_that_waits_for_a_migration_lands_in_the_folder(root, ann, monkeypatch):
    manifest, locked = (root / "memory.json").read_bytes(), unmigrated.locked
    (root / "memory.json").write_bytes((FIXTURES / "memory.json").read_bytes())
    with stock.locked(root), pytest.raises(BusyError):
        ann.add("Keeps hens", timeout=0)

    def migrate_first(*arguments):
        (root / "memory.json").write_bytes(manifest)
        return locked(*arguments)

    monkeypatch.setattr(unmigrated, "locked", migrate_first)
    ann.add("Keeps bees")
    assert "Keeps bees" in stock.stored_texts(root) and "facts" not in stock.manifest(root)
