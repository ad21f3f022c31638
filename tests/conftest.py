import os
import shutil
import time

import pytest
from hypothesis import HealthCheck, settings

from memcli import Memory
from memcli._cli.main import execute
from memcli._store.sighting import Sources
from tests.support import FIXTURES, ROOT, Ran, save

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith("MEMCLI_") or name in ("DEER_FLOW_HOME", "NO_COLOR", "VISUAL", "EDITOR"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A copy of fixtures/memory.json that memcli has never touched. Commands find it."""
    (tmp_path / "data").mkdir()
    monkeypatch.setenv("MEMCLI_FILE", str(path := tmp_path / "data/memory.json"))
    return shutil.copyfile(FIXTURES / "memory.json", path)


@pytest.fixture
def notices():
    return []


@pytest.fixture
def memory(path, notices):
    return Memory(path, on_warning=notices.append)


@pytest.fixture
def wait(memory):
    """Move the clock of `memory` forward by so many seconds."""
    waited = []
    memory._store.sources = Sources(clock=lambda: time.time() + sum(waited))
    return waited.append


@pytest.fixture
def cli(capfd):
    """The command, in this process. `support.real` runs it in its own."""

    def run(*arguments):
        capfd.readouterr()
        code = execute(list(map(str, arguments)))
        return Ran(code, *capfd.readouterr())

    return run


@pytest.fixture
def short_history(monkeypatch):
    """History keeps five revisions, not a thousand. Call it to push the present ones out."""
    monkeypatch.setattr("memcli._disk.history.KEPT_REVISIONS", 5)

    def outlive(memory):
        for number in range(12):
            memory.set_summary("earlierContext", f"Filler number {number}")

    return outlive


@pytest.fixture(params=["merge", "outside write"])
def updater(request, memory, path):
    """Hands in an edited snapshot, in each of the ways that a model's updater has."""

    def write_outside(edited):
        save(path, edited)
        return memory.sync()

    return memory.merge if request.param == "merge" else write_outside
