"""Holds and erasure beside a host that knows of neither."""

import shutil
import signal
import threading
import time
from types import SimpleNamespace

import pytest

from memcli import Home
from memcli._disk.folder import index
from memcli._disk.states.base import Sources
from tests.folder import stock
from tests.folder.stock import SPACES
from tests.support import PATIENCE, TEA, TOWN, files_with, next_line, started, texts, tree


def test_a_hosts_commit_is_recorded_and_not_rewritten(root, ann):
    ann.add("Keeps bees")
    stock.extract(root, "cat", "Has a cat")
    before = tree(root / "agents"), stock.manifest(root)
    assert [fact["id"] for fact in ann.sync()["added"]] == ["cat"]
    assert (tree(root / "agents"), stock.manifest(root)) == before


def test_a_text_that_is_extracted_again_goes_with_sync(root, ann):
    ann.delete(TOWN)
    stock.extract(root, "again", "Lives in Exampleton")
    assert "Lives in Exampleton" not in texts(ann)
    ann.sync()
    assert "again" not in stock.stored(root)


def test_one_agents_forget_keeps_the_text_out_of_the_shared_summaries(home, root, ann, coder):
    ann.add("Keeps bees")
    coder.forget(match="Repairing")
    assert files_with(home, "Repairing") == []
    stock.raise_revision(root, top_of_mind="Repairing the roof. Buying clay.")
    ann.sync()
    assert stock.manifest(root)["user"]["topOfMind"]["summary"] == "Buying clay."


@pytest.mark.parametrize("how", [{"match": "Exampleton"}, {}], ids=["match", "id"])
def test_forget_reaches_every_copy(home, root, ann, how):
    text = "Exampleton" if how else "Lives in Exampleton"
    raw, suffix = stock.file_of(root, TOWN).read_bytes(), f"{'0' * 32}.tmp"
    (root / ".recovery/dead").mkdir(parents=True)
    for orphan in (
        root / f".recovery/dead/{TOWN}.md",
        root / f".memory.json.{suffix}",
        stock.file_of(root, TEA).with_name(f".{TOWN}.md.{suffix}"),
    ):
        orphan.write_bytes(raw)
    with stock.index(home) as host:
        # The host's own rewrites leave the words in its log, and in pages that it has freed.
        host.execute("PRAGMA secure_delete = OFF")
        host.execute("INSERT INTO memory_fts(content) VALUES (?)", [f"{text} " * 3000])
        host.execute("DELETE FROM memory_fts WHERE doc_id IS NULL")
        assert any(name.endswith("-wal") for name in files_with(home, text))
        ann.forget(**how) if how else ann.forget(TOWN)
        assert files_with(home, text) == []
        assert b"exampleton" not in (home / ".retrieval/memory-fts5.sqlite3").read_bytes()
        assert host.execute("SELECT 1 FROM memory_fts WHERE memory_fts MATCH 'tea'").fetchall()
    assert "Prefers tea" in (root / "memory.json.v1.bak").read_text()


def test_forget_reaches_an_earlier_wording_in_a_title(home, root, coder):
    coder.forget(match="with tabs")
    assert files_with(home, "with tabs") == []
    assert stock.stored(root, "coder")[SPACES]["title"] == "Indents code with four spaces"


def test_watch_follows_every_agent_and_brings_back_no_deleted_one(home, root, ann, coder):
    ann.delete(TOWN)
    coder.delete(SPACES)
    process = started("watch", "--all-files")
    try:
        assert "Watching" in next_line(process.stderr)
        stock.extract(root, "again", "Indents code with four spaces", "coder")
        assert coder.path in next_line(process.stdout)
        assert "again" not in stock.stored(root, "coder")
        with stock.locked(root):
            shutil.rmtree(root / "agents/coder")
            stock.extract(root, "again", "Lives in Exampleton")
        while ann.path not in next_line(process.stdout):
            pass  # it also erases the deleted agent
        assert "again" not in stock.stored(root) and not (root / "agents/coder").exists()
    finally:
        process.send_signal(signal.SIGTERM)
    assert process.wait(PATIENCE) == 0


def test_many_forgets_share_one_purge(home):
    kept_by = []
    Home(home).forget(match="cello", on_result=lambda *_: kept_by.append(files_with(home, "cello")))
    assert kept_by == [[str(home / ".retrieval/memory-fts5.sqlite3")]] * 3
    assert files_with(home, "cello") == []


@pytest.mark.parametrize("reuses_a_number", [False, True])
def test_many_forgets_find_a_row_that_came_meanwhile(home, reuses_a_number):
    def index_a_stale_row(path, _):
        with stock.index(home) as host:
            if "coder" in path and reuses_a_number:
                host.execute("DELETE FROM memory_fts WHERE doc_id = 'last'")
            if "coder" in path:
                host.execute(
                    "INSERT INTO memory_fts(doc_id, raw_content, scope_user, scope_agent) "
                    "VALUES ('stale', 'Keeps bees', ?, ?)",
                    [f'"{stock.BO}"', '"__default__"'],
                )

    with stock.index(home) as host:
        host.execute("INSERT INTO memory_fts(doc_id) VALUES ('last')")
    Home(home).forget(match="bees", on_result=index_a_stale_row)
    assert files_with(home, "Keeps bees") == []
    assert stock.hits(home, "tea") == ["Prefers tea to coffee"]


def test_a_purge_waits_for_another_checkpoint(home, monkeypatch):
    """A checkpoint that waits for a reader keeps others out, and SQLite does not wait for it."""

    def checkpoint():
        with stock.index(home) as other:
            while other.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                pass

    with stock.index(home) as reader, stock.index(home) as ours:
        ours.execute("PRAGMA busy_timeout = 0")
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM memory_fts").fetchall()
        ours.execute("DELETE FROM memory_fts WHERE memory_fts MATCH 'cello'")
        (other := threading.Thread(target=checkpoint)).start()
        while ours.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()[1] != -1:
            pass
        ending = SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: reader.rollback())
        monkeypatch.setattr(index, "time", ending)
        index._empty_log(ours)
        other.join()
        assert (home / ".retrieval/memory-fts5.sqlite3-wal").stat().st_size == 0


def test_a_deleted_text_stays_out_of_its_own_conversation_for_good(root, ann):
    ann.delete(TOWN)
    ann._store.sources = Sources(clock=lambda: time.time() + 16 * 60)
    for thread, lands in (("thread-1", False), ("thread-2", True)):
        source = {"type": "conversation", "threadId": thread}
        stock.put(root, thread, "Lives in Exampleton", source=source)
        stock.raise_revision(root)
        ann.sync()
        assert (thread in stock.stored(root)) == lands
