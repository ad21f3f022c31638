import copy
import os
import shutil
import signal
import time

import pytest
from hypothesis import HealthCheck, settings

from memcli import Memory
from memcli._cli.main import execute
from memcli._disk.states.base import Sources
from tests.support import FIXTURES, ROOT, Ran, create, host_of, load, save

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
    # No test can see a real sync, and they take most of the time. tests/faults has a disk of its
    # own that notes each one, and commands in a process of their own still make them.
    monkeypatch.setattr(os, "fsync", os.fstat)


@pytest.fixture
def stored_secrets(monkeypatch):
    """For the tests of what happens to a secret once a memory has one."""
    monkeypatch.setenv("MEMCLI_SECRETS", "allow")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also the runs that take minutes")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("long"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


def pytest_terminal_summary(terminalreporter):
    if not os.environ.get("DEER_FLOW_SRC"):
        message = "The tests on the real deer-flow were skipped: DEER_FLOW_SRC is not set."
        terminalreporter.write_line(message, yellow=True)


def pytest_configure(config):
    config.addinivalue_line("markers", "long: run only with --long")
    # A shell's background job ignores SIGINT, and so would every command that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "both_layouts: run on a JSON file and on a 2.1 folder")
    config.addinivalue_line("markers", "json_only: an exception to the module's `both_layouts`")


def pytest_generate_tests(metafunc):
    marks = {mark.name for mark in metafunc.definition.iter_markers()}
    if "layout" in metafunc.fixturenames and "both_layouts" in marks and "json_only" not in marks:
        metafunc.parametrize("layout", ["json", "folder"])


@pytest.fixture
def layout():
    return "json"


@pytest.fixture
def path(layout, tmp_path, monkeypatch):
    """A copy of fixtures/memory.json that memcli has never touched. Commands find it."""
    (folder := tmp_path / "data").mkdir()
    if layout == "json":
        path = shutil.copyfile(FIXTURES / "memory.json", folder / "memory.json")
    else:
        path = create(folder, layout, load(FIXTURES / "memory.json"))
    monkeypatch.setenv("MEMCLI_FILE", str(path))
    return path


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
def updater(request, memory, path, monkeypatch):
    """Hands in an edited snapshot, in each of the ways that a model's updater has."""
    snapshot, bases = memory.snapshot, {}

    def remembered(**options):
        base = snapshot(**options)
        bases[base["revisionId"]] = copy.deepcopy(base)
        return base

    def write_outside(edited):
        if host := host_of(path):
            host.apply(bases[edited["revisionId"]], edited)
        else:
            save(path, edited)
        return memory.sync()

    monkeypatch.setattr(memory, "snapshot", remembered)
    return memory.merge if request.param == "merge" else write_outside
