"""Driving a real checkout of deer-flow, of either version. Only the model is faked."""

import json
from types import SimpleNamespace

ADAPTER = "memcli.deerflow.Storage"
USER = "ann"


class Model:
    """Extracts the given texts. `meanwhile` runs during the call."""

    def __init__(self):
        self.texts, self.meanwhile, self.calls = [], lambda: None, 0

    def invoke(self, prompt, config=None):
        self.calls += 1
        self.meanwhile()
        labels = {"scope": "user", "durability": "durable", "authority": "descriptive"}
        facts = [
            {"content": t, "category": "context", "confidence": 0.9, **labels} for t in self.texts
        ]
        answer = {"user": {}, "history": {}, "newFacts": facts, "factsToRemove": []}
        return SimpleNamespace(content=json.dumps(answer))


def conversation():
    from langchain_core.messages import AIMessage, HumanMessage

    return [HumanMessage("I live in Exampleton and have a cat."), AIMessage("Noted, thank you.")]


class Host20:
    def __init__(self, home, monkeypatch, storage_class=ADAPTER):
        from deerflow.agents.memory import queue, storage, updater
        from deerflow.config import memory_config, paths

        chosen = {"storage_class": storage_class} if storage_class else {}
        config = memory_config.MemoryConfig(max_facts=500, debounce_seconds=300, **chosen)
        monkeypatch.setenv("DEER_FLOW_HOME", str(home))
        monkeypatch.setattr(paths, "_paths", None)
        monkeypatch.setattr(memory_config, "_memory_config", config)
        monkeypatch.setattr(storage, "_storage_instance", None)
        self.model, self._api, self._queue = Model(), updater, queue.MemoryUpdateQueue()
        monkeypatch.setattr(updater.MemoryUpdater, "_get_model", lambda _: self.model)
        self.storage = storage.get_memory_storage()

    def create(self, text):
        return self._api.create_memory_fact(text, user_id=USER)["facts"][-1]["id"]

    def delete(self, fact_id):
        self._api.delete_memory_fact(fact_id, user_id=USER)

    def clear(self, agent=None):
        self._api.clear_memory_data(user_id=USER)

    def restore(self, document):
        self._api.import_memory_data(document, user_id=USER)

    def enqueue(self):
        self._queue.add("thread-1", conversation(), user_id=USER)

    def flush(self):
        self._queue.flush()


class Host21:
    def __init__(self, home, monkeypatch, storage_class=ADAPTER):
        from deerflow.agents.memory.backends.deermem.deer_mem import DeerMem

        self.model = Model()
        config = {"storage_class": storage_class or "file", "storage_path": str(home)}
        config |= {"host_llm": self.model, "max_facts": 500, "debounce_seconds": 300}
        self._api = DeerMem.from_config(config)
        self.storage = self._api._storage

    def create(self, text):
        return self._api.create_fact(text, user_id=USER)[1]

    def delete(self, fact_id):
        self._api.delete_fact(fact_id, user_id=USER)

    def clear(self, agent=None):
        self._api.clear_memory(user_id=USER, agent_name=agent)

    def restore(self, document):
        self._api.import_memory(document, user_id=USER)

    def enqueue(self):
        self._api.add("thread-1", conversation(), user_id=USER)

    def flush(self):
        assert self._api.shutdown_flush(60)


def host_in(checkout):
    """The class that drives this checkout, and the folders to import it from."""
    packages = checkout / "backend/packages"
    is_2_1 = (packages / "harness/deerflow/agents/memory/backends").exists()
    return Host21 if is_2_1 else Host20, [
        str(packages / name) for name in ("harness", "extension-api")
    ]
