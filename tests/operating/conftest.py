import shutil

import pytest

from memcli import Memory
from tests.home.deployment import ANN, BOB, configure, create_agent, database, sign_up_again
from tests.host_folder import HostFolder
from tests.operating.moves import NEW, quiet
from tests.support import FIXTURES, create, document, fact, with_summary


@pytest.fixture
def home(layout, tmp_path, monkeypatch):
    """Ann, her agent coder, and Bob. On the folder the home has a search index."""
    monkeypatch.setenv("DEER_FLOW_HOME", str(home := tmp_path / "home"))
    memories = {
        (ANN, None): [fact("town", "Lives in Exampleton"), fact("tea", "Prefers tea")],
        (ANN, "coder"): [fact("rust", "Writes Rust")],
        (BOB, None): [fact("bees", "Keeps bees")],
    }
    for (user, agent), facts in memories.items():
        path = home / "users" / user / (f"agents/{agent}" if agent else "") / "memory.json"
        value = with_summary(document(*facts), "Plans a trip.")
        if layout == "json":
            path.parent.mkdir(parents=True)
            create(path.parent, layout, value)
        else:
            HostFolder(path).create(value)
    if layout != "json":
        shutil.copytree(FIXTURES / "home-2.1/.retrieval", home / ".retrieval")
    database(home).close()
    configure(home)
    return home


@pytest.fixture(autouse=True)
def _no_waiting_for_readers(monkeypatch):
    monkeypatch.setattr("memcli._disk.folder.host_readers._WAIT_PER_FACT", 0)


@pytest.fixture
def ann(home, notices):
    return Memory.locate(ANN, home=home, on_warning=notices.append)


@pytest.fixture
def coder(home, notices):
    return Memory.locate(ANN, "coder", home, on_warning=notices.append)


@pytest.fixture
def bob(home, notices):
    return Memory.locate(BOB, home=home, on_warning=notices.append)


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "memory.tar"


@pytest.fixture
def other(home, archive, tmp_path):
    """A server on which Ann has another id. Her backup is ready."""
    sign_up_again(server := tmp_path / "other")
    if (home / ".retrieval").exists():  # by which a new memory gets the same layout
        shutil.copytree(FIXTURES / "home-2.1/.retrieval", server / ".retrieval")
    create_agent(server, NEW, "coder")
    quiet(home).sync()
    quiet(home).backup(archive)
    return server
