"""`preview` beside the real deer-flow. These run when DEER_FLOW_SRC names a checkout."""

import json
import os
from pathlib import Path

import pytest

from memcli import Memory
from memcli._preview.token_table import cached_encoder
from tests.hosts.deerflow_fixtures import IS_2_2
from tests.preview.memories import RECORDED, lay_out, random_case

CHECKOUT = os.environ.get("DEER_FLOW_SRC")
PACKAGES = Path(CHECKOUT or ".").absolute() / "backend/packages"
IS_2_1 = (PACKAGES / "harness/deerflow/agents/memory/backends").exists()
VERSION = "2.2" if IS_2_2 else "2.1" if IS_2_1 else "2.0"
pytestmark = pytest.mark.skipif(not CHECKOUT, reason="DEER_FLOW_SRC is not set")

LABELS = {"scope": "user", "durability": "durable", "authority": "descriptive"}


class Real20:
    def __init__(self, home, settings, monkeypatch):
        from deerflow.agents.memory import storage
        from deerflow.config import memory_config, paths

        self.config = memory_config.MemoryConfig(**settings)
        monkeypatch.setenv("DEER_FLOW_HOME", str(home))
        monkeypatch.setattr(paths, "_paths", None)
        monkeypatch.setattr(memory_config, "_memory_config", self.config)
        self.memory = storage.FileMemoryStorage().load(user_id="ann")

    def text(self):
        from deerflow.agents.memory import format_memory_for_injection

        is_exact = self.config.token_counting == "tiktoken"
        budget = self.config.max_injection_tokens
        return format_memory_for_injection(self.memory, budget, use_tiktoken=is_exact)

    def updated(self, update):
        from deerflow.agents.memory.updater import MemoryUpdater

        return MemoryUpdater()._apply_updates(self.memory, update)


class Real21:
    def __init__(self, home, settings, monkeypatch):
        from deerflow.agents.memory.backends.deermem.deer_mem import DeerMem

        own = {"storage_path": str(home), "retrieval_adapter": ""}
        monkeypatch.setattr(os, "fsync", lambda _: None)
        self.manager = DeerMem.from_config(settings | own)

    def text(self):
        return self.manager.get_context("ann")

    def updated(self, update):
        updater, whose = self.manager._updater, {"agent_name": "__default__", "user_id": "ann"}
        return updater._apply_updates(updater.get_memory_data(**whose), update, **whose)


@pytest.fixture
def real(tmp_path, monkeypatch):
    """Gives the host's text, and the ids that its next eviction takes."""
    for name in ("harness", "extension-api"):
        monkeypatch.syspath_prepend(PACKAGES / name)

    def ask(memory, settings):
        host = (Real21 if IS_2_1 else Real20)(tmp_path / ".deer-flow", settings, monkeypatch)
        text, ids = host.text(), {fact["id"] for fact in memory["facts"]}
        newcomer = {"content": "Strongest", "category": "identity", "confidence": 1.0, **LABELS}
        arriving = [newcomer] if len(ids) <= settings.get("max_facts", 100) else []
        kept = {fact["id"] for fact in host.updated({"newFacts": arriving})["facts"]}
        return text, sorted(ids - kept)

    return ask


@pytest.mark.parametrize("counting", ["char", "tiktoken"])
def test_the_text_and_the_eviction_are_the_hosts(real, tmp_path, counting):
    if counting == "tiktoken" and cached_encoder() is None:
        pytest.skip("tiktoken has no cached table, and deer-flow would download one")
    home, reasons, evictions = tmp_path / ".deer-flow", set(), 0
    ann = Memory(home / "users/ann/memory.json", on_warning=lambda _: None)
    for seed in range(1000):
        memory, settings, usage = random_case(seed, VERSION)
        settings["token_counting"] = counting
        lay_out(home, memory, settings, usage, VERSION)
        preview = ann.preview()
        assert (preview["text"], sorted(preview["evictedNext"])) == real(memory, settings), seed
        # By now 2.1 has migrated the file to its folder, which is to make no difference.
        assert ann.preview() == preview, seed
        reasons |= {fact["reason"] for fact in preview["facts"]}
        evictions += bool(preview["evictedNext"])
    assert evictions > 300
    assert reasons >= {None, "budget", "guaranteed_budget" if IS_2_1 else "no_text"}
    assert IS_2_1 or counting == "tiktoken" or "cut" in reasons


@pytest.mark.skipif(not IS_2_1, reason="only 2.1 takes a manager")
def test_under_memclis_manager_an_unpinned_fact_goes_instead(real, tmp_path):
    from memcli.deerflow import Manager

    home, evictions = tmp_path / ".deer-flow", 0
    ann = Memory(home / "users/ann/memory.json", on_warning=lambda _: None)
    for seed in range(40):
        memory, settings, usage = random_case(seed, VERSION)
        for fact in memory["facts"][::4]:
            fact["pinned"] = True
        settings |= {"token_counting": "char", "retrieval_adapter": ""}
        lay_out(home, memory, settings, usage, VERSION)
        section = {"manager_class": "memcli.deerflow.Manager", "backend_config": settings}
        config = json.loads((tmp_path / "config.yaml").read_text()) | {"memory": section}
        (tmp_path / "config.yaml").write_text(json.dumps(config))
        manager = Manager.from_config(settings | {"storage_path": str(home)})
        text, preview = manager.get_context("ann"), ann.preview()
        assert preview["text"] == text, seed
        if len(memory["facts"]) == settings["max_facts"]:
            manager.create_fact("Strongest", confidence=1.0, user_id="ann")
            gone = {fact["id"] for fact in memory["facts"]} - {fact.id for fact in ann.facts()}
            assert set(preview["evictedNext"]) == gone, seed
            evictions += 1
    assert evictions > 1


@pytest.mark.skipif(IS_2_2, reason="no case is recorded from 2.2")
def test_the_recorded_cases_are_the_hosts(real, tmp_path):
    for case in (case for case in RECORDED if case["host"] == VERSION):
        lay_out(tmp_path / ".deer-flow", case["memory"], case["settings"], case["usage"], VERSION)
        assert real(case["memory"], case["settings"]) == (case["text"], case["evicted"])
