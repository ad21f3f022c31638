"""The adapter against a stand-in for deer-flow's interface."""

import abc
import importlib
import sys
from importlib import metadata
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace

import pytest

from memcli import Memory, UnreadableError
from memcli._disk import fs
from tests.support import (
    changed,
    document,
    fact,
    load,
    plus,
    save,
    texts,
    tree,
    with_summary,
    without,
)

MODULES = {
    "2.0.0": "deerflow.agents.memory.storage",
    "2.1": "deerflow.agents.memory.backends.deermem.deermem.core.storage",
}
CAT = fact("cat", "Has a cat")


class MemoryStorage(abc.ABC):
    @abc.abstractmethod
    def load(self, agent_name=None, *, user_id=None): ...

    @abc.abstractmethod
    def reload(self, agent_name=None, *, user_id=None): ...

    @abc.abstractmethod
    def save(self, memory_data, agent_name=None, *, user_id=None): ...


def adapter_with(monkeypatch, module_name):
    for name in [name for name in sys.modules if name.startswith(("deerflow", "memcli.deerflow"))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "deerflow", None)
    if module_name:
        (module := ModuleType(module_name)).MemoryStorage = MemoryStorage
        monkeypatch.setitem(sys.modules, module_name, module)
    try:
        return importlib.import_module("memcli.deerflow")
    finally:
        for name in [name for name in sys.modules if name.startswith("memcli.deerflow")]:
            del sys.modules[name]


def within(function, call, module="updater"):
    """Make the call from a function that has the name of one of deer-flow's."""
    code = (lambda call: call()).__code__.replace(co_name=function)
    return FunctionType(code, {"__name__": f"deerflow.agents.memory.{module}"})(call)


def saved(storage, function, given):
    return within(function, lambda: storage.save(given, user_id="ann"))


def by_tool(storage, function, given):
    return within("memory_tool", lambda: saved(storage, function, given), "tools")


@pytest.fixture
def storage(tmp_path, monkeypatch):
    monkeypatch.setenv("DEER_FLOW_HOME", str(tmp_path))
    return adapter_with(monkeypatch, MODULES["2.0.0"]).Storage()


@pytest.fixture(params=["unstamped", "stamped"])
def ann(request, storage, tmp_path):
    (tmp_path / "users/ann").mkdir(parents=True)
    save(tmp_path / "users/ann/memory.json", document(fact("a", "Old news"), fact("b", "Stays")))
    if request.param == "stamped":
        Memory.locate("ann").snapshot()
    return Memory.locate("ann")


def test_without_the_host_the_error_says_what_to_install(monkeypatch):
    with pytest.raises(ImportError, match="Install memcli into the environment of deer-flow"):
        adapter_with(monkeypatch, None)
    monkeypatch.setitem(sys.modules, "crewai.memory.unified_memory", None)
    monkeypatch.delitem(sys.modules, "memcli.crewai", raising=False)
    with pytest.raises(ImportError, match="pip install 'crewai>="):
        importlib.import_module("memcli.crewai")


@pytest.mark.parametrize(
    ("agent", "user"), [(None, "a@b"), ("Coder", "ann"), (None, None), ("coder", None)]
)
def test_it_uses_the_files_that_the_command_finds(storage, tmp_path, agent, user):
    loaded = storage.load(agent, user_id=user)
    assert loaded["facts"] == []
    assert tree(tmp_path) == {}
    assert storage.save(plus(loaded, CAT), agent, user_id=user)
    assert texts(Memory.locate(user, agent)) == ["Has a cat"]


def test_a_save_is_a_merge(storage, ann):
    loaded = storage.load(user_id="ann")
    ann.delete("a")
    ann.add("Keeps bees")
    assert storage.save(with_summary(plus(loaded, CAT), "Cats"), user_id="ann")
    assert texts(ann.path) == ["Stays", "Keeps bees", "Has a cat"]
    assert ann.summaries()["topOfMind"] == "Cats"


def test_loading_writes_nothing_and_hands_out_copies(storage, ann, tmp_path, monkeypatch):
    before = tree(tmp_path)
    storage.load(user_id="ann")["facts"].clear()
    with monkeypatch.context() as patch:
        patch.setattr(fs, "read", None)  # an unchanged file is only compared
        assert len(storage.reload(user_id="ann")["facts"]) == 2
    assert tree(tmp_path) == before
    stale = load(ann.path)
    ann.delete("a")
    save(ann.path, stale)
    assert [entry["id"] for entry in storage.load(user_id="ann")["facts"]] == ["b"]


def test_the_hosts_own_delete_and_correction_are_held(storage, ann):
    assert storage.save(without(storage.load(user_id="ann"), "a"), user_id="ann")
    assert storage.save(changed(storage.load(user_id="ann"), "b", content="New"), user_id="ann")
    queued = plus(storage.load(user_id="ann"), fact("x", "Old news"), fact("y", "Stays"), CAT)
    assert storage.save(queued, user_id="ann")
    assert texts(ann) == ["New", "Has a cat"]
    assert storage.save(changed(storage.load(user_id="ann"), "b", content="Stays"), user_id="ann")
    assert texts(ann) == ["Stays", "Has a cat"]


def test_a_clear_stops_updates_under_way_but_not_an_import(storage, ann):
    loaded = storage.load(user_id="ann")
    ann.delete("a")
    assert storage.save(document(), user_id="ann")
    assert storage.save(with_summary(plus(loaded, CAT), "Cats"), user_id="ann")
    assert texts(ann.path) == []
    assert ann.summaries()["topOfMind"] == ""
    assert storage.save(document(*loaded["facts"]), user_id="ann")
    assert texts(ann.path) == ["Stays"]


def test_flaws_that_would_break_the_host_are_not_served(storage, ann):
    save(ann.path, {"facts": [fact("a", "Old news", confidence=None)]})
    loaded = storage.load(user_id="ann")
    assert loaded["facts"][0]["confidence"] == 0.5
    assert storage.save(with_summary(loaded, "Cats"), user_id="ann")
    assert ann.summaries()["topOfMind"] == "Cats"


def test_damage_is_neither_served_nor_overwritten(storage, ann, caplog):
    loaded = storage.load(user_id="ann")
    assert not storage.save({"detail": "an error reply"}, user_id="ann")
    with open(ann.path, "a") as file:
        file.write(",")
    with pytest.raises(UnreadableError):
        storage.load(user_id="ann")
    assert not storage.save(plus(loaded, CAT), user_id="ann")
    assert not storage.save(document(), user_id="ann")
    assert "memcli repair" in caplog.text
    assert Path(ann.path).read_text().endswith(",")


def test_a_storage_failure_is_false_and_logged(storage, ann, caplog, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(fs, "_write_all", full)
    assert not storage.save(plus(storage.load(user_id="ann"), CAT), user_id="ann")
    assert "the disk is full" in caplog.text


def test_on_2_1_it_refuses_to_start_and_names_the_manager(tmp_path, monkeypatch):
    with pytest.raises(ImportError, match=r"set `memory.manager_class` to memcli.deerflow.Manager"):
        adapter_with(monkeypatch, MODULES["2.1"]).Storage(SimpleNamespace(storage_path=tmp_path))
    assert tree(tmp_path) == {}


def test_the_extension_has_one_entry_point(monkeypatch):
    (entry,) = metadata.distribution("memcli").entry_points.select(group="deerflow.extensions")
    adapter, registered = adapter_with(monkeypatch, MODULES["2.1"]), []
    getattr(adapter, entry.attr)(SimpleNamespace(middlewares=registered.append), {})
    assert entry.module == adapter.__name__
    assert [hasattr(it, "contribute_middlewares") for it in registered] == [True]


@pytest.mark.parametrize("is_cleared", [False, True])
def test_an_import_leaves_out_only_what_was_forgotten(storage, ann, is_cleared):
    ann.add("Keeps bees", scope="/ci", pinned=True)
    exported = {**storage.load(user_id="ann"), "version": "2.0"}
    exported["facts"] = [fact(f["id"], f["content"]) for f in exported["facts"]]
    ann.forget("a")
    ann.delete("b")
    assert not is_cleared or saved(storage, "clear_memory_data", document())
    assert saved(storage, "import_memory_data", exported)
    assert [(f.content, f.scope, f.get("pinned")) for f in ann.facts()] == [
        ("Stays", "/", None),
        ("Keeps bees", "/", None) if is_cleared else ("Keeps bees", "/ci", True),
    ]
    assert load(ann.path)["version"] == "1.0"


def test_the_same_removal_is_held_from_a_person_and_not_from_the_model(storage, ann):
    assert saved(storage, "_finalize_update", without(storage.load(user_id="ann"), "a"))
    assert saved(storage, "delete_memory_fact", without(storage.load(user_id="ann"), "b"))
    again = plus(storage.load(user_id="ann"), fact("x", "Old news"), fact("y", "Stays"))
    assert saved(storage, "_finalize_update", again)
    assert texts(ann) == ["Old news"]
    assert [entry["command"] for entry in ann.log()][:3] == ["merge", "delete", "merge"]


def test_a_tool_is_told_what_stops_it_and_a_person_is_not_stopped(storage, ann):
    ann.update("b", pinned=True)
    ann.forget(match="cat")
    with_cat = plus(storage.load(user_id="ann"), {**CAT, "source": "manual"})
    with pytest.raises(ValueError, match="forgotten"):
        by_tool(storage, "create_memory_fact", with_cat)
    with pytest.raises(ValueError, match="pinned"):
        by_tool(storage, "delete_memory_fact", without(storage.load(user_id="ann"), "b"))
    assert saved(storage, "create_memory_fact", without(with_cat, "a", "b"))  # which it evicts
    assert texts(ann) == ["Stays", "Has a cat"]


def test_a_file_that_replaces_a_saved_one_is_served(storage, tmp_path):
    assert storage.save(with_summary(document(), "Saved"), user_id="bob")
    save(tmp_path / "users/bob/memory.json", with_summary(document(), "By hand"))
    assert storage.reload(user_id="bob")["user"]["topOfMind"]["summary"] == "By hand"


@pytest.mark.parametrize("fields", [None, {"content": "Reworded"}, {"pinned": False}], ids=str)
def test_a_save_by_an_unknown_caller_does_not_get_past_a_pin(storage, ann, fields):
    ann.update("a", pinned=True)
    loaded = storage.load(user_id="ann")
    edit = without(loaded, "a") if fields is None else changed(loaded, "a", **fields)
    assert storage.save(edit, user_id="ann")
    assert ann.get("a").content == "Old news"
    assert ann.get("a").pinned is True
    assert [skip["reason"] for skip in ann.log()[0]["skipped"]] == ["pinned"]
