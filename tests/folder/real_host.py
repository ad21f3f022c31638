"""The real deer-flow 2.1 with its own storage, from the checkout that DEER_FLOW_SRC names."""

import os
from pathlib import Path

from tests.hosts.deerflow_hosts import Model, conversation, stated

PACKAGES = Path(os.environ.get("DEER_FLOW_SRC", "."), "backend/packages").absolute()
FOLDERS = [str(PACKAGES / name) for name in ("harness", "extension-api")]
IS_THERE = (PACKAGES / "harness/deerflow/agents/memory/backends").exists()


class Host:
    """One user's view of it. Only the model is faked."""

    def __init__(self, home, user="ann", agent=None, with_manager=False):
        from deerflow.agents.memory.backends.deermem.deer_mem import DeerMem

        if with_manager:
            from memcli.deerflow import Manager as DeerMem

        self.model, self.scope = Model(), {"user_id": user, "agent_name": agent}
        config = {"storage_path": str(home), "host_llm": self.model, "token_counting": "char"}
        self.api = DeerMem.from_config(config | {"max_facts": 500, "debounce_seconds": 300})
        self.api.warm_retrieval()  # as the gateway does: no search rebuilds the index after this

    def __getattr__(self, name):
        return lambda *given, **named: getattr(self.api, name)(*given, **named, **self.scope)

    def texts(self):
        return {fact["content"] for fact in self.get_memory()["facts"]}

    def shows(self, text):
        """Whether the text is in the loaded memory, in the prompt and in the index."""
        hits = self._fts5_search(text, top_k=5, category=None)
        return [text in self.texts(), text in self.get_context(), text in str(hits)]

    def extract(self, text):
        self.model.answer = {"newFacts": [stated(text)]}
        self.add(f"thread-{len(self.model.prompts)}", conversation())
        self.api._queue.flush()
