import json

import pytest

from memcli import Memory


@pytest.fixture(autouse=True)
def _no_deployment(monkeypatch):
    for name in ("DEER_FLOW_CONFIG_PATH", "DEER_FLOW_PROJECT_ROOT"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def ann(tmp_path, monkeypatch, notices):
    """A user's memory in a checkout of deer-flow, where tiktoken has no table. Commands find it."""
    (folder := tmp_path / "backend/.deer-flow/users/ann").mkdir(parents=True)
    monkeypatch.setenv("MEMCLI_USER", "ann")
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "tiktoken"))
    return Memory(folder / "memory.json", on_warning=notices.append)


@pytest.fixture
def configure(tmp_path):
    """Write the checkout's config.yaml, with these keys under `memory`."""

    def write(**section):
        lines = [f"  {key}: {json.dumps(value)}\n" for key, value in section.items()]
        (config := tmp_path / "config.yaml").write_text("memory:\n" + "".join(lines))
        return config

    return write
