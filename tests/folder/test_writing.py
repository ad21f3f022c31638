"""What a change leaves in the folder, as the host will read it."""

import json
import os
import shutil
from pathlib import Path

import pytest

from memcli import InvalidError, Memory
from tests.folder import stock
from tests.folder.stock import BO, MESSAGES, SPACES
from tests.support import FIXTURES, STUDIO, TEA, TOWN, load, sidecar, texts, tree


def test_it_reads_as_the_legacy_file_did_and_writes_nothing(home, ann):
    before, legacy = tree(home), load(FIXTURES / "memory.json")
    unnumbered = [fact | {"revision": 0} for fact in legacy["facts"]]
    assert ann.facts() == sorted(unnumbered, key=lambda fact: fact["id"])
    assert ann.summaries()["workContext"] == legacy["user"]["workContext"]["summary"]
    assert tree(home) == before


def test_a_title_shows_only_where_it_is_stale_and_is_written_anew(root, coder):
    assert coder.get(SPACES)["title"] == "Indents code with tabs"
    assert "title" not in coder.get(MESSAGES)
    coder.update(SPACES, confidence=0.5)
    assert stock.stored(root, "coder")[SPACES]["title"] == "Indents code with tabs"
    coder.update(SPACES, content="Lets the formatter indent")
    found = stock.stored(root, "coder")[SPACES]
    assert found["title"] == "Lets the formatter indent"
    assert found["revision"] == 4


def test_only_the_named_fact_and_the_manifest_are_written(root, ann):
    path = stock.file_of(root, TEA)
    path.write_text(path.read_text().replace("---\n", "---\n# a remark\n", 1))
    before, revision = tree(root / "agents"), stock.manifest(root)["revision"]
    ann.update(TOWN, content="Lives in Newtown")
    after = tree(root / "agents")
    assert [name for name in after if after[name] != before[name]] == [
        str(stock.file_of(root, TOWN))
    ]
    assert list(stock.manifest(root)) == ["version", "revision", "lastUpdated", "user", "history"]
    assert stock.manifest(root)["version"] == "2.0"
    assert stock.manifest(root)["revision"] == revision + 1
    assert not (root / ".memory.journal.json").exists() and not tree(root / ".recovery")


def test_what_the_host_would_overwrite_goes_under_other_keys(root, ann):
    fields = {"category": "hobby", "scope": "/garden", "metadata": {"hives": 2, "no": "no"}}
    added = ann.add("Keeps bees", confidence=0.00001, **fields)
    found = stock.stored(root)[added.id]
    assert found["category"] == "hobby"
    assert "categoryExtension" not in found
    assert found["memcliScope"] == "/garden"
    assert found["confidence"] == 0.00001
    assert found["user_id"] == "ann"
    assert found["agent_name"] == "__default__"
    assert found["source"] == {"type": "manual", "threadId": None}
    assert ann.get(added.id).items() >= fields.items()
    ann.update(STUDIO, category="goal")
    assert "categoryExtension" not in stock.stored(root)[STUDIO]


@pytest.mark.parametrize(
    "text",
    ["---", "# Heading\n\nbody", "a\n---\nb: c", "a\r\nb\u2028c\x85d", "x" * 200, "\ufeffa\0b 🙂"],
    ids=ascii,
)
def test_any_text_reads_back_as_history_has_it(ann, notices, text):
    added = ann.add(text, metadata={"note": text, text: [1.5, None, "2026-03-01"]})
    assert ann.get(added.id) == added
    assert ann.get(added.id)["content"] == "\n".join(text.splitlines())
    assert ann.get(added.id)["metadata"] == {"note": text, text: [1.5, None, "2026-03-01"]}
    assert not ann.sync().changed and ann.doctor() == notices == []


def test_keys_that_the_host_refuses_are_kept_in_a_form_that_it_takes(root, ann):
    odd = {"status": "archived", "user_id": "u1", "topics": "bees", "mood": {"a": [1]}}
    edit = ann.snapshot()
    edit["facts"].append({"id": "odd", "content": "Keeps bees", **odd})
    ann.merge(edit)
    assert ann.get("odd").items() >= (odd | {"topics": ["bees"]}).items()
    found = stock.stored(root)["odd"]
    assert found["status"] == "active"
    assert found["user_id"] == "ann"
    assert found["topics"] == ["bees"]


@pytest.mark.parametrize("fact_id", ["../up", "a.b", "名", "x" * 201], ids=lambda i: ascii(i[:9]))
def test_an_id_that_cannot_name_a_file_is_refused(home, ann, fact_id):
    edit = ann.snapshot()
    before = tree(home)
    edit["facts"].append({"id": fact_id, "content": "Keeps bees"})
    with pytest.raises(InvalidError, match="names a file after"):
        ann.merge(edit)
    assert tree(home) == before


def test_the_index_follows_each_change_and_keeps_the_hosts_rows(home, ann):
    with stock.index(home) as database:
        database.execute(
            "UPDATE memory_fts SET content = 'segmented' WHERE raw_content LIKE '%tea%'"
        )
    ann.add("Keeps bees")
    ann.add("正在学习普通话")
    ann.update(TOWN, content="Lives in Newtown")
    ann.delete(STUDIO)
    assert stock.hits(home, "bees") == ["Keeps bees"]
    assert stock.hits(home, "普通话") == stock.hits(home, "正在学习普通话") == ["正在学习普通话"]
    assert stock.hits(home, "Newtown") == ["Lives in Newtown"]
    assert stock.hits(home, "Exampleton") == stock.hits(home, "kilns") == []
    assert stock.hits(home, "segmented") == ["Prefers tea to coffee"]
    assert stock.hits(home, "spaces", agent="coder") == ["Indents code with four spaces"]


def test_sync_cures_a_stale_index_and_a_stale_cache(home, root, ann):
    with stock.index(home) as database:
        row = database.execute("SELECT * FROM memory_fts WHERE memory_fts MATCH 'tea'").fetchone()
        ann.delete(TEA)
        database.execute(f"INSERT INTO memory_fts VALUES ({','.join('?' * 10)})", row)
    os.utime(root / "memory.json", (0, 0))
    assert not ann.sync().changed
    assert stock.hits(home, "tea") == [] and (root / "memory.json").stat().st_mtime > 0


def test_a_damaged_index_stops_no_write(home, ann, notices):
    (home / ".retrieval/memory-fts5.sqlite3").write_bytes(b"Exampleton " * 500)
    assert ann.add("Keeps bees") and not ann.sync().changed and notices == []
    ann.forget(match="Exampleton")
    assert not tree(home / ".retrieval") and "not_kept" in [n.code for n in notices]


def test_a_delete_drops_the_facts_usage(root, ann):
    usage = root / "agents/__default__/.metadata/fact-usage.json"
    evicted = [{"factId": TEA}, {"factId": "other"}]
    (audit := usage.with_name("eviction-audit.json")).write_text(json.dumps([{"evicted": evicted}]))
    assert TEA in load(usage)
    ann.delete(TEA)
    assert load(usage) == {}
    assert load(audit) == [{"evicted": evicted[1:]}]


def test_each_agent_has_its_own_facts_and_history(root, ann, coder):
    ann.add("Keeps bees")
    coder.add("Writes tests first")
    coder.set_summary("topOfMind", "A release.")
    assert "Keeps bees" not in texts(coder) and "Writes tests first" not in texts(ann)
    assert ann.summaries()["topOfMind"] == "A release."
    ann.undo(next(entry["revision"] for entry in ann.log() if entry["command"] == "add"))
    assert "Keeps bees" not in stock.stored_texts(root)
    assert "Writes tests first" in stock.stored_texts(root, "coder")
    assert not (root / "agents/coder/memory.json").exists()


def test_the_user_id_is_the_raw_one(home):
    [root] = (home / "users").glob("bo-*")
    by_path = Memory(root / "agents/coder/memory.json").add("Runs by the river")
    assert stock.stored(root, "coder")[by_path.id]["user_id"] == BO
    new = Memory.locate("cy@example.org", home=home)
    added = new.add("Keeps bees")
    assert stock.stored(Path(new.path).parent)[added.id]["user_id"] == "cy@example.org"
    new.clear()
    shutil.rmtree(sidecar(Path(new.path)))  # which has a note of the id
    with pytest.raises(InvalidError, match="--user"):
        Memory(new.path).add("Keeps hens")


def test_a_user_id_of_digits_stays_text(home):
    added = Memory.locate("0123", home=home).add("Keeps bees")
    assert stock.stored(home / "users/0123")[added.id]["user_id"] == "0123"
