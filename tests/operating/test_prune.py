"""`prune`: old texts leave history, and nothing else changes."""

import os
import re
from datetime import UTC, datetime

import pytest

from memcli import Home, InvalidError, NotFoundError
from tests.hosts.test_note import note
from tests.support import (
    changed,
    fact,
    files_with,
    load,
    migrate,
    plus,
    reasons,
    save,
    shell,
    sidecar,
    texts,
    told,
    tree,
)

pytestmark = pytest.mark.both_layouts
TOWN = "Lives in Exampleton"


def test_every_kind_of_old_text_goes_and_newer_ones_stay(ann, home):
    ann.set_summary("topOfMind", "Quoll summary.")
    ann.update("tea", content="Quoll wording", metadata={"quollkey": "Quoll value"})
    ann.update("tea", content="Prefers coffee", metadata={"quollkey": None})
    ann.delete(ann.add("Quoll fact").id)
    ann.merge(plus(ann.snapshot(), fact("again", "Quoll fact")))  # skipped, and so in the log
    ann.set_summary("topOfMind", "Wombat summary.")
    then = datetime.now(UTC)
    deleted = ann.delete("town").revision
    ann.set_summary("topOfMind", "Present summary.")
    before, entries = ann.status(), len(ann.log())

    assert ann.prune(then, dry_run=True)["pruned"] > 4 and ann.status() == before
    ann.prune(then)
    assert files_with(home, "quoll") == [] and files_with(home, "Wombat summary")
    assert ann.status()["etag"] == before["etag"]
    assert ann.status()["holds"] == before["holds"]
    assert len(ann.log()) == entries + 1 and "⟦pruned⟧" in str(ann.log())
    files = tree(home / "users")
    assert not ann.prune(then).changed and tree(home / "users") == files
    ann.undo(deleted)
    assert TOWN in texts(ann)
    ann.undo(to=ann.status()["oldestRevision"])
    assert ann.summaries()["topOfMind"] == "Wombat summary."


def test_holds_and_tombstones_go_on_but_the_note_ends(ann):
    stale = ann.snapshot()
    ann.delete("town")
    ann.update("tea", content="Prefers coffee")
    ann.set_summary("topOfMind", "")
    ann.add("Rows")
    assert note(ann).count('\n- "') == 2
    ann.prune("0s")
    assert note(ann) == ""
    assert reasons(ann.merge(plus(ann.snapshot(), fact("again", TOWN)))) == ["deleted"]
    ann.merge(changed(plus(stale, fact("cat", "Has a cat")), "tea", confidence=0.1))
    assert set(texts(ann)) == {"Prefers coffee", "Rows", "Has a cat"}
    assert ann.summaries()["topOfMind"] == ""


def test_it_never_pretends_to_go_back_past_what_it_has_erased(ann):
    first = ann.add("Rows").revision and ann.status()["revision"]
    deleted = ann.delete("town").revision
    pruned = ann.prune("0s").revision
    assert ann.status()["oldestRevision"] == deleted
    for attempt in (
        ann.undo,
        lambda: ann.undo(deleted),
        lambda: ann.undo(to=first),
        lambda: ann.undo(since=first),
        lambda: ann.export(at=first),
        lambda: ann.diff(first),
    ):
        with pytest.raises(NotFoundError, match="`prune` has erased"):
            attempt()
    with pytest.raises(InvalidError, match="cannot be undone"):
        ann.undo(pruned)


def test_zero_seconds_takes_what_an_outside_writer_has_just_removed(ann, home):
    ann.sync()
    save(ann.path, {**load(ann.path), "facts": []})
    ann.prune("0s")
    assert files_with(home / "users", TOWN) == []


def test_it_keeps_to_one_agent_and_all_files_reaches_each(cli, home, ann, coder):
    ann.delete("town")
    deleted = coder.delete("rust").revision
    coder.set_summary("topOfMind", "Quoll.")
    coder.set_summary("topOfMind", "")
    ann.prune("0s")
    assert files_with(home, "Writes Rust") and not files_with(home / "users", TOWN)
    assert cli("prune", "--all-files", "--older-than", "0s").code == 2
    ran = cli("prune", "--all-files", "--older-than", "0s", "--yes")
    assert ran.code == 0 and ran.out.startswith("ann@example.com/coder: ")
    assert files_with(home, "Writes Rust") == files_with(home, "Quoll") == []
    assert deleted in [hold["revision"] for hold in coder.status()["holds"]]


@pytest.mark.json_only
def test_it_reaches_what_an_agent_had_as_a_json_file(home, ann, coder, notices):
    coder.set_summary("topOfMind", "Quoll.")
    coder.set_summary("topOfMind", "")
    coder.delete("rust")
    coder.add("Writes Go")
    for path in sorted(home.rglob("memory.json"), key=lambda path: len(path.parts)):
        migrate(path)
    Home(home, on_warning=notices.append).prune("0s")
    assert files_with(home, "Writes Rust") == files_with(home, "Quoll") == []
    assert texts(coder) == ["Writes Go"]
    assert told(notices, "copy_left") == ""


@pytest.mark.json_only
def test_it_leaves_the_history_of_a_missing_file(cli, ann):
    ann.add("Rows")
    os.remove(ann.path)
    ran = cli("prune", "--all-files", "--older-than", "0s", "--yes")
    assert ran.code == 3
    shell(re.search("`(memcli undo .*?)`", ran.err)[1])
    assert "Rows" in texts(ann)


def test_kept_copies_go_by_their_age(cli, ann, home):
    ann.sync()
    folder = sidecar(home / "users" / ann.path.split("/")[-2] / "memory.json")
    (old := folder / "kept-damaged-20200101T000000-abcd.json").write_text("Quoll")
    (new := folder / f"kept-edit-{datetime.now(UTC):%Y%m%dT%H%M%S}-abcd.json").write_text("Wombat")
    assert ann.prune("1d", dry_run=True)["copies"] == [str(old)] and old.exists()
    ran = cli("prune", "--older-than", "1d", "--file", ann.path, "--yes")
    assert (ran.code, old.exists(), new.exists()) == (0, False, True) and old.name in ran.err


@pytest.mark.json_only
@pytest.mark.parametrize("when", ["30", "2999-01-01", "soon"])
def test_an_unclear_moment_is_refused(cli, ann, when):
    ann.delete("town")
    assert cli("prune", "--older-than", when, "--all-files", "--yes").code == 2
    assert ann.undo().added
