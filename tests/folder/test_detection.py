"""Which layout a path has, with no flag."""

import json
import shutil
import subprocess
import sys

import pytest

from memcli import Memory
from tests.folder import stock
from tests.support import FIXTURES, TEA, TOWN, files_with, load, texts, tree


def test_file_may_name_the_manifest(root, cli):
    assert "Prefers tea" in cli("list", "--file", root / "memory.json").out
    assert cli("delete", TEA, "--file", root / "memory.json").code == 0
    assert TEA not in stock.stored(root)


@pytest.mark.parametrize("sign", ["the index", "another user"])
@pytest.mark.parametrize("agent", [None, "Writer"])
def test_a_new_user_gets_a_folder(home, agent, sign):
    shutil.rmtree(home / ("users" if sign == "the index" else ".retrieval"))
    for lock in home.rglob(".memory.lock"):
        lock.unlink()
    Memory.locate("cy", agent, home).add("Keeps bees")
    root = home / "users/cy"
    assert stock.stored_texts(root, "writer" if agent else stock.DEFAULT) == {"Keeps bees"}
    assert list(root.rglob("memory.json")) == [root / "memory.json"]
    assert "facts" not in stock.manifest(root)


def test_a_new_agent_shares_the_summaries_and_is_not_made_by_accident(root, cli):
    before = stock.manifest(root)["user"]
    for command in (["list"], ["sync"], ["doctor"], ["delete", TEA]):
        cli(*command, "--agent", "writer")
        assert not (root / "agents/writer").exists(), command
    assert "agent folder" in cli("add", "Keeps bees", "--agent", "writer").err
    assert stock.manifest(root)["user"] == before


def test_the_home_serves_where_there_is_no_user(home, root):
    shutil.copy(root / "memory.json", home)
    added = Memory(home / "memory.json").add("Keeps bees")
    assert stock.stored(home)[added.id]["user_id"] is None


def test_a_linked_user_folder_still_has_its_index(home, root, ann, tmp_path):
    root.symlink_to(root.rename(tmp_path / "elsewhere"))
    ann.add("Keeps bees")
    assert stock.hits(home, "bees") == ["Keeps bees"]


@pytest.mark.parametrize("where", ["users/cy", "users/ann/agents/writer"])
def test_a_file_that_is_not_yet_migrated_stays_json(home, where):
    (home / where).mkdir()
    path = shutil.copy(FIXTURES / "memory.json", home / where)
    shutil.copy(path, f"{path}.v1.bak")  # as a failed migration leaves it
    Memory(path).add("Keeps bees")
    assert load(path)["version"] == "1.0"
    assert texts(path)[-1] == "Keeps bees"
    assert not list((home / where).rglob("*.md")) and not list((home / where).glob("*.bak"))


def test_forget_reaches_the_folder_after_a_return_to_the_legacy_file(home, root, ann):
    shutil.copy(root / "memory.json.v1.bak", root / "memory.json")
    ann.forget(match="Exampleton")
    assert len(texts(root / "memory.json")) == 5 and files_with(home, "Exampleton") == []


def test_an_agent_with_both_forms_is_refused_and_the_advice_works(root, cli, tmp_path):
    legacy = shutil.copy(FIXTURES / "memory.json", root / "agents/coder")
    ran = cli("forget", TOWN, "--agent", "coder", "--yes")
    assert ran.code == 6 and "memcli import" in ran.err
    assert cli("import", shutil.move(legacy, tmp_path), "--agent", "coder").code == 0
    assert len(stock.stored(root, "coder")) == 8


@pytest.mark.parametrize("agent", [[], ["--agent", "coder"]], ids=["default", "named"])
@pytest.mark.parametrize("form", ["2.1", "3.0", "Markdown"])
def test_an_unknown_manifest_is_left_alone(home, root, cli, form, agent):
    text = json.dumps(stock.manifest(root) | ({} if form == "Markdown" else {"version": form}))
    if form == "Markdown":
        text = f"# Memory\n\n```memory-json\n{text}\n```\n"
    (root / "memory.json").write_text(text)
    before = tree(home)
    for command in (["list"], ["add", "Keeps bees"], ["repair"], ["sync"]):
        ran = cli(*command, *agent)
        assert ran.code == 6 and form in ran.err
    assert tree(home) == before


def test_nothing_is_left_where_it_would_break_the_default_agent(root, cli):
    assert cli("add", "Keeps bees", "--agent", "lead-agent").code == 2
    assert not (root / "agents/lead-agent").exists()


def test_a_json_file_loads_nothing_of_the_folder(path):
    code = (
        "import sys, memcli; memcli.Memory(sys.argv[1]).add('Keeps bees');"
        "print({'yaml', 'sqlite3', 'memcli._disk.folder.layout'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "set()\n"
