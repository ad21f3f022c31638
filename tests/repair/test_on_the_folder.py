"""`doctor`'s fixes on deer-flow 2.1's folder. tests/folder has each kind of damage."""

import os
import shutil

import pytest

from memcli import Memory
from tests.folder import stock
from tests.repair.test_doctor import run_fixes
from tests.support import FIXTURES, TEA, TOWN, fact, plus, reasons, sidecar, texts


@pytest.fixture
def root(tmp_path, monkeypatch):
    home = shutil.copytree(FIXTURES / "home-2.1", tmp_path / "home")
    monkeypatch.setenv("DEER_FLOW_HOME", str(home))
    monkeypatch.setenv("MEMCLI_USER", "ann")
    return home / "users/ann"


def recode(root, memory):
    path = stock.file_of(root, TOWN)
    path.write_bytes(path.read_text().replace("Exampleton", "Köln").encode("cp1252"))


def cut_the_manifest(root, memory):
    (root / "memory.json").write_bytes((root / "memory.json").read_bytes()[:20])
    os.utime(root / "memory.json", (0, 0))


def leave_a_conflict(root, memory):
    text = (root / "memory.json").read_text()
    line = next(line for line in text.splitlines(True) if '"lastUpdated"' in line)
    (root / "memory.json").write_text(
        text.replace(line, f"<<<<<<<\n{line}=======\n{line}>>>>>>>\n")
    )
    os.utime(root / "memory.json", (0, 0))


def leave_an_orphan(root, memory):
    (orphan := root / ".recovery/0a1b").mkdir(parents=True)
    shutil.copy(stock.file_of(root, TOWN), orphan)
    os.utime(orphan, (0, 0))


def ruin_history(root, memory):
    history = sidecar(root / "memory.json") / "history.jsonl"
    history.write_bytes(history.read_bytes().replace(b'"delete"', b'"d3lete"'))


def bring_back(root, memory):
    stock.put(root, "again", "Prefers tea to coffee")
    stock.raise_revision(root)


CASES = {
    "encoding": recode,
    "syntax": cut_the_manifest,
    "conflict_markers": leave_a_conflict,
    "temporary_file": leave_an_orphan,
    "history_damaged": ruin_history,
    "resurrected": bring_back,
}


@pytest.mark.parametrize("code", CASES)
def test_each_fix_works_and_loses_nothing(cli, root, code):
    memory = Memory.locate("ann")
    memory.delete(TEA)
    ids, summaries = [fact.id for fact in memory.facts()], memory.summaries()
    CASES[code](root, memory)
    assert [problem["code"] for problem in memory.doctor()] == [code]
    run_fixes(cli)
    assert memory.doctor() == []
    assert sorted(stock.stored(root)) == ids
    assert memory.summaries() == summaries


def test_an_agent_which_has_no_file_of_its_own(cli, root, monkeypatch):
    monkeypatch.setenv("MEMCLI_AGENT", "coder")
    memory = Memory.locate("ann", "coder")
    memory.apply([{"op": "add", "content": f"Text {n}"} for n in range(3)])
    (sidecar(root / "memory.json") / "history.jsonl").chmod(0o444)
    assert [problem["code"] for problem in memory.doctor()] == ["not_writable"]
    run_fixes(cli)
    assert "+" not in "".join(
        line[0] for line in memory.repair(max_facts=1, dry_run=True)["diff"][2:]
    )
    memory.repair(max_facts=1)
    assert memory.doctor() == []
    assert len(texts(memory)) == 1
    assert not (root / "agents/coder/memory.json").exists()


def test_a_sidecar_that_was_stranded_before_the_host_migrated(cli, root):
    old = shutil.copyfile(FIXTURES / "memory.json", root.parent.parent / "memory.json")
    Memory(old).delete(TOWN)
    old.unlink()
    stock.file_of(root, TOWN).unlink()
    memory = Memory.locate("ann")
    assert [problem["code"] for problem in memory.doctor()] == ["stranded_sidecar"]
    run_fixes(cli)
    again = plus(memory.snapshot(), fact("x", "Lives in Exampleton"))
    assert reasons(memory.merge(again)) == ["deleted"]
    assert memory.doctor() == []
    assert len(texts(memory)) == 5
