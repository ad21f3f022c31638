import shutil

import pytest

from memcli import Memory
from tests.support import FIXTURES


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A copy of a home that deer-flow 2.1 wrote. Commands find its user `ann`."""
    monkeypatch.setenv("DEER_FLOW_HOME", str(home := tmp_path / "home"))
    monkeypatch.setenv("MEMCLI_USER", "ann")
    return shutil.copytree(FIXTURES / "home-2.1", home)


@pytest.fixture
def root(home):
    return home / "users/ann"


@pytest.fixture
def ann(home, notices):
    return Memory.locate("ann", home=home, on_warning=notices.append)


@pytest.fixture
def coder(home, notices):
    return Memory.locate("ann", "coder", home, on_warning=notices.append)
