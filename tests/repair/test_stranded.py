"""A memory file that was moved without its sidecar, as deer-flow's migration to users does."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from memcli import Memory
from tests.repair.test_salvage import damage
from tests.support import (
    FIXTURES,
    TEA,
    TOWN,
    fact,
    files_with,
    load,
    plus,
    reasons,
    save,
    sidecar,
    texts,
    tree,
)


@pytest.fixture
def old(tmp_path):
    """From before deer-flow had users, with one fact deleted and one word forgotten."""
    (tmp_path / "home").mkdir()
    path = shutil.copyfile(FIXTURES / "memory.json", tmp_path / "home/memory.json")
    Memory(path).forget(match="cello")
    Memory(path).delete(TOWN)
    return path


def moved(old, to="users/default/memory.json"):
    (new := old.parent / to).parent.mkdir(parents=True, exist_ok=True)
    return old.rename(new)


def codes(path):
    return [problem["code"] for problem in Memory(path).doctor()]


def check_that_repair_brings_it_back(old, new):
    memory = Memory(new)
    assert codes(new) == ["stranded_sidecar"]
    before = tree(old.parent)
    assert memory.repair(dry_run=True).changed and tree(old.parent) == before
    assert memory.repair().changed
    assert codes(new) == []
    assert sidecar(old).exists() is False
    again = fact("town", "Lives in Exampleton"), fact("cello", "Owns a cello")
    assert reasons(memory.merge(plus(memory.snapshot(), *again))) == ["deleted", "forgotten"]
    assert {"delete", "forget"} <= {entry["command"] for entry in memory.log()}
    memory.forget(match="Exampleton")
    assert files_with(old.parent, "Exampleton") == []


@pytest.mark.parametrize("to", ["users/default/memory.json", "memory.legacy.json"])
def test_holds_and_forget_work_again(old, to):
    check_that_repair_brings_it_back(old, moved(old, to))


@pytest.mark.skipif("DEER_FLOW_SRC" not in os.environ, reason="needs deer-flow's source")
def test_after_the_real_migration_script(old):
    backend = f"{os.environ['DEER_FLOW_SRC']}/backend"
    packages = [f"{backend}/packages/{name}" for name in ("harness", "extension-api")]
    subprocess.run(
        [sys.executable, "-B", f"{backend}/scripts/migrate_user_isolation.py"],
        env={**os.environ, "DEER_FLOW_HOME": old.parent, "PYTHONPATH": os.pathsep.join(packages)},
        check=True,
    )
    check_that_repair_brings_it_back(old, old.parent / "users/default/memory.json")


@pytest.mark.parametrize("keeps_stamp", [True, False])
def test_what_came_back_meanwhile_goes_again(old, keeps_stamp):
    new = moved(old)
    expected = [*texts(new), "Has a cat"]
    saved = plus(load(new), fact("cello", "Owns a cello"), fact("cat", "Has a cat"))
    save(new, {key: saved[key] for key in saved if keeps_stamp or "revision" not in key})
    check_that_repair_brings_it_back(old, new)
    assert texts(new) == expected


def test_the_first_write_brings_it_along_if_the_stamp_is_there(old, notices):
    memory = Memory(new := moved(old), on_warning=notices.append)
    memory.forget(match="Exampleton")
    assert notices[0].code == "history_moved"
    assert codes(new) == []
    assert files_with(old.parent, "Exampleton") == []
    assert reasons(memory.merge(plus(memory.snapshot(), fact("x", "A cello")))) == ["forgotten"]


def test_a_file_that_is_also_damaged(old):
    expected = texts(new := moved(old))
    damage(new, new.read_text().replace("Prefers tea", "\0\0\0"))
    assert codes(new) == ["syntax", "stranded_sidecar"]
    Memory(new).repair()
    assert texts(new) == expected
    assert codes(new) == []


def test_an_interrupted_move_is_finished(old):
    shutil.copytree(sidecar(old), sidecar(new := moved(old)))
    check_that_repair_brings_it_back(old, new)


@contextmanager
def out_of_sight(old):
    """So that a second history is begun, as memcli 0.1 did after a move."""
    hidden = sidecar(old).rename(old.parent.parent / "hidden")
    yield
    hidden.rename(sidecar(old))


def test_the_deletes_of_a_second_history_go_on_holding(old):
    memory = Memory(new := moved(old))
    with out_of_sight(old):
        memory.add("Keeps bees")
        memory.delete(TEA)
    expected = texts(new)
    check_that_repair_brings_it_back(old, new)
    skipped = reasons(memory.merge(plus(memory.snapshot(), fact("x", "Prefers tea to coffee"))))
    assert texts(new) == expected
    assert skipped == ["deleted"]


def test_if_both_histories_have_forgets_the_newer_goes_on_and_says_so(old, notices):
    memory = Memory(moved(old), on_warning=notices.append)
    with out_of_sight(old):
        memory.forget(TEA)
    memory.repair()
    assert files_with(old.parent, "tea to coffee") == []
    again = fact("x", "Prefers tea to coffee"), fact("y", "Lives in Exampleton")
    assert reasons(memory.merge(plus(memory.snapshot(), *again))) == ["forgotten", "deleted"]
    assert any("run those forgets again" in notice.message for notice in notices)


def test_it_belongs_to_no_other_memory(old):
    Memory(bob := old.parent / "users/bob/memory.json").import_facts(old.read_bytes())
    (cy := old.parent / "users/cy/memory.json").parent.mkdir()
    shutil.copyfile(FIXTURES / "memory.json", cy)
    copy = shutil.copyfile(old, old.with_name("copy.json"))
    assert codes(copy) == []  # the original still has it
    new = moved(old)
    assert codes(bob) == []
    assert codes(cy) == []
    assert codes(new) == ["stranded_sidecar"]
