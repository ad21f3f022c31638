"""For the tests that run when DEER_FLOW_SRC names a checkout: see docs/development.md."""

import os
from pathlib import Path

import pytest

from memcli import Memory
from tests.hosts.deerflow_hosts import USER, Host21, host_in
from tests.support import document, fact, save

CHECKOUT = os.environ.get("DEER_FLOW_SRC")
Host, FOLDERS = host_in(Path(CHECKOUT or ".").absolute())
IS_2_2 = any(Path(FOLDERS[0], "deerflow/agents/memory").rglob("markdown_storage.py"))
needs_host = pytest.mark.skipif(not CHECKOUT, reason="DEER_FLOW_SRC is not set")
needs_2_1 = pytest.mark.skipif(Host is not Host21, reason="DEER_FLOW_SRC names no deer-flow 2.1")
TOWN, POTS = "Lives in Exampleton", "Throws pots"


@pytest.fixture
def home(tmp_path, monkeypatch):
    for folder in FOLDERS:
        monkeypatch.syspath_prepend(folder)
    return tmp_path / "home"


@pytest.fixture
def ann(home):
    """A legacy file with two facts. 2.1 migrates it, unless `Storage` is in use."""
    (home / "users" / USER).mkdir(parents=True)
    save(home / "users" / USER / "memory.json", document(fact("town", TOWN), fact("pots", POTS)))
    return Memory.locate(USER, home=home)


@pytest.fixture(params=Host.ADAPTERS)
def adapter(request):
    return request.param


@pytest.fixture
def start(adapter, ann, home, monkeypatch):
    """Start deer-flow with the adapter and these settings."""

    def started(**settings):
        host = Host(home, monkeypatch, adapter, **settings)
        assert type(host.storage).__module__.startswith("memcli.") == bool(adapter)
        host.memory()
        return host

    return started


@pytest.fixture
def host(start):
    return start()
