import pytest

from tests.folder.conftest import ann, coder, home, root

__all__ = ["ann", "coder", "home", "root"]


@pytest.fixture
def no_user_named(home, monkeypatch):
    monkeypatch.delenv("MEMCLI_USER")
