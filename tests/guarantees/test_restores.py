"""Backups, exports and git: an older state comes back, but not what was forgotten."""

import json
import os
import re
import shutil
import subprocess

import pytest

from tests.support import (
    TEA,
    TOWN,
    changed,
    codes,
    document,
    fact,
    files_with,
    load,
    plus,
    reasons,
    save,
    texts,
)

FORGETS = {
    "id": lambda memory: memory.forget(memory.facts(match="Hushburg")[0].id),
    "match": lambda memory: memory.forget(match="hushburg"),
    "word": lambda memory: memory.forget(word="hushburg"),
    "scope": lambda memory: memory.forget(scope="/secret"),
    "everything": lambda memory: memory.forget(everything=True),
}
each_forget = pytest.mark.parametrize("forget", FORGETS.values(), ids=FORGETS)


@pytest.fixture
def secret(memory):
    memory.set_summary("topOfMind", "Hides in Hushburg. Naps.")
    return memory.add("Hides in Hushburg", scope="/secret")


@each_forget
@pytest.mark.parametrize("between", ["sync", "add", "compaction"])
def test_a_backup_never_brings_it_back(memory, path, secret, short_history, forget, between):
    backup = path.read_bytes()
    forget(memory)
    for turn in range(3):
        path.write_bytes(backup)
        assert memory.facts(match="Hushburg") == []
        memory.sync() if between == "sync" else memory.add(f"Turn {turn}")
        if between == "compaction":
            short_history(memory)
        assert files_with(path.parent, "Hushburg") == []


def test_nor_does_a_backup_from_before_memcli_knew_the_file(memory, path):
    backup = path.read_bytes()
    memory.forget(TOWN)
    for _ in range(3):
        path.write_bytes(backup)
        memory.sync()
        assert len(texts(path)) == 5
        assert files_with(path.parent, "Lives in") == []


def test_nor_does_a_backup_of_an_outside_write(memory, path):
    save(path, plus(memory.snapshot(), fact("hide", "Hides in Hushburg")))
    backup = path.read_bytes()
    memory.forget("hide")
    for _ in range(3):
        path.write_bytes(backup)
        memory.sync()
        assert files_with(path.parent, "Hushburg") == []


def test_a_forgotten_side_text_stays_out_of_a_backup(memory, path):
    memory.update(TEA, metadata={"shop": "Hushburg", "cups": "2"})
    backup = path.read_bytes()
    memory.forget(match="Hushburg")
    for _ in range(3):
        path.write_bytes(backup)
        memory.sync()
        assert memory.get(TEA).metadata == {"cups": "2"}
        assert files_with(path.parent, "Hushburg") == []


@each_forget
@pytest.mark.parametrize("replace", [False, True])
def test_an_import_brings_it_back_only_after_a_release(
    memory, path, notices, secret, forget, replace
):
    export = memory.export()
    revision = forget(memory).revision
    assert "forgotten" in reasons(memory.import_facts(export, replace=replace))
    assert f"memcli release {revision}" in " ".join(notice.message for notice in notices)
    assert files_with(path.parent, "Hushburg") == []
    memory.release(revision)
    memory.import_facts(export, replace=replace)
    memory.merge(changed(memory.snapshot(), secret.id, confidence=0.5))
    assert memory.get(secret.id).content == secret.content
    assert memory.get(secret.id).confidence == 0.5


@each_forget
def test_what_was_imported_again_has_a_history_again(memory, secret, forget):
    export = memory.export()
    memory.release(forget(memory).revision)
    memory.import_facts(export)
    deleted = memory.delete(secret.id).revision
    memory.forget(match="something else")
    assert [found.content for found in memory.undo(deleted).added] == [secret.content]


def test_an_import_of_what_was_only_deleted_has_no_warning(memory, notices):
    export = memory.export()
    memory.delete(TOWN)
    memory.forget(match="something else")
    memory.import_facts(export)
    assert "was_forgotten" not in codes(notices)


@pytest.mark.parametrize("teller", ["sync", "list", "add"])
@pytest.mark.parametrize("revision", [0, 2, 50])
def test_the_undo_that_a_warning_names_works(cli, path, revision, teller):
    cli("add", "Keeps bees")
    before = texts(path)
    save(path, document(fact("cat", "Has a cat")) | {"revision": revision, "revisionId": "foreign"})
    warning = cli(teller, *["Has a dog"] * (teller == "add")).err
    assert cli(*re.search(r"`memcli (undo \d+)`", warning)[1].split()).code == 0
    assert sorted(texts(path)) == sorted(before + ["Has a dog"] * (teller == "add"))


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
class TestInGit:
    @pytest.fixture(autouse=True)
    def _a_branch_with_changes(self, memory, path, monkeypatch):
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        self.folder = path.parent.parent
        self.git("init", "--initial-branch", "main")
        memory.add("Keeps bees")
        self.commit()
        self.git("checkout", "-b", "branch")
        memory.add("Only on the branch")
        memory.delete(TOWN)
        self.commit()

    def git(self, *arguments):
        author = ["-c", "user.name=Ann", "-c", "user.email=ann@example.org"]
        subprocess.run(["git", *author, *arguments], cwd=self.folder, check=True)

    def commit(self):
        self.git("add", "data/memory.json")
        self.git("commit", "-m", "Change the memory")

    def pull_a_hand_edit_into_main(self, path):
        self.git("checkout", "main")
        path.write_text(json.dumps(changed(load(path), TEA, content="Prefers cocoa"), indent=2))
        self.commit()

    def test_the_file_at_head_is_a_deliberate_restore(self, memory, path):
        self.pull_a_hand_edit_into_main(path)
        on_main = texts(path)
        assert texts(memory) == on_main
        assert memory.doctor() == []
        memory.add("Has a cat")
        assert texts(path) == [*on_main, "Has a cat"]

    def test_what_was_forgotten_stays_out_of_it(self, memory, path):
        memory.forget(TOWN)
        self.commit()
        self.pull_a_hand_edit_into_main(path)
        memory.sync()
        assert {"Lives in Exampleton", "Only on the branch"}.isdisjoint(texts(path))

    def test_a_stale_save_that_git_does_not_have_is_still_merged(self, memory, path):
        stale = load(path)
        memory.delete(TEA)
        save(path, plus(stale, fact("cat", "Has a cat")))
        assert "Has a cat" in texts(memory)
        assert memory.facts(match="coffee") == []

    def test_without_the_git_program_the_file_still_works(self, memory, path, monkeypatch):
        self.pull_a_hand_edit_into_main(path)
        monkeypatch.setenv("PATH", "")
        memory.add("Has a cat")
        assert {"Prefers cocoa", "Has a cat"} <= set(texts(path))
