"""Before the commit point memcli checks that it can read the result. After it, nothing raises."""

import errno
import json
import os
import warnings
from contextlib import suppress

import pytest

import memcli
from memcli import InvalidError, MemcliError, Memory
from memcli._disk import fs
from tests.support import (
    TEA,
    TOWN,
    changed,
    document,
    fact,
    files_with,
    load,
    plus,
    save,
    sidecar,
    texts,
)

pytestmark = pytest.mark.both_layouts


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def test_a_gateway_export_of_deer_flow_2_1_can_be_imported(cli, path, tmp_path):
    owner = {"userId": "ann", "agentName": "__default__"}
    bees = fact("fact_0000beef", "Keeps bees", schemaVersion=2, status="active", scope=owner)
    export = document(bees) | {"version": "2.0", "revision": 3}
    (tmp_path / "export.json").write_text(json.dumps(export))
    assert cli("import", "export.json", "--replace", "--yes").code == 0
    assert cli("list", "--ids").out == "fact_0000beef\n"
    assert cli("doctor").code == 0
    assert cli("undo").code == 0
    assert len(texts(path)) == 6


@pytest.mark.parametrize("version", ["2.0", "3.0"])
@pytest.mark.json_only
def test_a_merge_cannot_set_a_version_that_memcli_refuses(cli, memory, path, tmp_path, version):
    edited = plus(memory.snapshot(), fact("cat", "Has a cat")) | {"version": version}
    (tmp_path / "edited.json").write_text(json.dumps(edited))
    before = load(path)
    ran = cli("merge", "edited.json")
    assert ran.code == 2
    assert "version" in ran.err
    assert load(path) == before


@pytest.mark.parametrize("levels", range(194, 201))
@pytest.mark.parametrize("way", ["add", "import", "merge"])
def test_a_value_is_refused_or_else_can_be_read_back(memory, path, way, levels):
    deep = {"deep": nested(levels)}
    snapshot = memory.snapshot()
    writes = {
        "add": lambda: memory.add("Deep", metadata=deep),
        "import": lambda: memory.import_facts(json.dumps(fact("a", "Deep", **deep)).encode()),
        "merge": lambda: memory.merge(plus(snapshot, fact("a", "Deep", **deep))),
    }
    try:
        writes[way]()
    except InvalidError:
        assert levels > 195 and len(texts(memory)) == 6
    else:
        memory.delete(match="Deep")
        memory.undo()
        assert len(texts(memory)) == 7
        assert memory.doctor() == []


NOISY_WRITES = {
    "a delete that a summary repeats": lambda memory, stale: memory.delete(TOWN),
    "a forget that is still mentioned": lambda memory, stale: memory.forget(TOWN),
    "an update to a duplicate": lambda memory, stale: memory.update(TEA, content="Keeps bees"),
    "a merge with a skip": lambda memory, stale: memory.merge(
        plus(stale, fact("a", "Keeps bees"), fact("b", "Has a cat"))
    ),
}


@pytest.mark.parametrize("error", [RuntimeError, OSError, InvalidError, UserWarning])
@pytest.mark.parametrize("write", NOISY_WRITES.values(), ids=NOISY_WRITES)
def test_a_warning_handler_that_raises_fails_no_change_that_is_made(memory, path, write, error):
    stale, calls = memory.snapshot(), []
    memory.set_summary("topOfMind", "Lives in Exampleton.")
    memory.add("Says she lives in Exampleton")
    memory.add("Keeps bees")
    before = load(path)

    def on_warning(notice):
        calls.append(notice)
        raise error(notice.message)

    is_acknowledged = False
    with suppress(error, MemcliError), warnings.catch_warnings():
        warnings.simplefilter("error")
        write(Memory(path, on_warning=on_warning), stale)
        is_acknowledged = True
    assert calls and (load(path) != before) == is_acknowledged


def test_nor_does_it_fail_the_write_that_creates_the_file(tmp_path):
    path, is_acknowledged = tmp_path / "memory.json", False
    with suppress(ZeroDivisionError):
        Memory(path, on_warning=lambda _: 1 / 0).add("Keeps bees")
        is_acknowledged = True
    assert path.exists() == is_acknowledged


@pytest.mark.parametrize("name", ["kept-old", "old.tmp", "staged-old.tmp", "displaced-old.json"])
def test_a_stray_folder_in_the_sidecar_fails_nothing(memory, path, name):
    memory.snapshot()
    (sidecar(path) / name).mkdir()
    (sidecar(path) / name / "notes.txt").write_text("Somebody's notes")
    memory.forget(TOWN)
    memory.add("Keeps bees")
    assert len(texts(path)) == 6
    assert files_with(path.parent, "Lives in Exampleton") == []


@pytest.mark.parametrize("error", [MemoryError, RecursionError, ValueError])
def test_trouble_while_erasing_is_a_warning_and_the_next_write_finishes(
    memory, path, notices, monkeypatch, error
):
    def fail(*_, **__):
        raise error

    memory.snapshot()
    with monkeypatch.context() as patch:
        patch.setattr(fs, "rewrite", fail)
        assert len(memory.forget(TOWN).deleted) == 1
    assert "erasing_unfinished" in [notice.code for notice in notices]
    memory.sync()
    assert files_with(path.parent, "Lives in Exampleton") == []


def test_the_one_error_after_a_change_has_its_own_class(memory, path, monkeypatch):
    memory.snapshot()
    sync_folder = fs.sync_folder

    def fail_once_it_is_made(folder):
        if len(memory.facts()) == 7:
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        sync_folder(folder)

    monkeypatch.setattr(fs, "sync_folder", fail_once_it_is_made)
    with pytest.raises(memcli.StorageError) as caught:
        memory.add("Keeps bees")
    assert type(caught.value) is memcli.UnsyncedError
    assert caught.value.exit_code == 7
    assert "UnsyncedError" in memcli.__all__


def test_an_unsynced_reconcile_is_not_that_error_since_the_change_is_not_made(
    memory, path, monkeypatch
):
    def fail(_):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    save(path, changed(memory.snapshot(), TEA, confidence=0.5))
    with monkeypatch.context() as patch:
        patch.setattr(fs, "sync_folder", fail)
        with pytest.raises(memcli.StorageError) as caught:
            memory.add("Keeps bees")
    assert not isinstance(caught.value, memcli.UnsyncedError)
    assert "Keeps bees" not in texts(memory)
