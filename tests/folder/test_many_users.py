"""A write to many folders: several workers share the search index, and open it once for many."""

import os
import shutil
import signal
import sys
from functools import partial

import pytest

from memcli import Home, Memory
from memcli._api.workers import FEW
from memcli._disk.folder import index
from tests.folder import stock
from tests.home.deployment import script
from tests.host_folder import HostFolder
from tests.support import FIXTURES, codes, document, fact, files_with, forking

USERS = [f"u{number:03}" for number in range(FEW + 3)]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    home = tmp_path_factory.mktemp("many")
    for user in USERS:
        value = document(fact("tea", "Likes tea"), fact("gout", f"Has gout, says {user}"))
        HostFolder(home / "users" / user / "memory.json").create(value)
    shutil.copytree(FIXTURES / "home-2.1/.retrieval", home / ".retrieval")
    Home(home).sync()
    return home


@pytest.fixture
def many(template, tmp_path):
    return shutil.copytree(template, tmp_path / "many")


def indexed(home):
    with stock.index(home) as database:
        query = "SELECT raw_content FROM memory_fts WHERE scope_user LIKE '\"u%'"
        return sorted(text for (text,) in database.execute(query))


IN_WORKERS = """
import os, sys, time
from memcli import Home
def sleep(seconds):
    if seconds >= 0.4:
        os.write(1, b"waited ")
time.sleep = sleep
home = Home(sys.argv[1], workers=3)
home.delete(word="gout")
home.import_facts(b'["Keeps bees"]')
"""


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux only")
def test_workers_keep_the_index_right_and_wait_only_for_a_host(many, template, tmp_path):
    right = sorted(["Keeps bees", "Likes tea"] * len(USERS))
    assert script(IN_WORKERS, many).split() == []
    assert [path.name for path in (many / ".retrieval").iterdir()] == ["memory-fts5.sqlite3"]
    assert indexed(many) == right
    with stock.index(hosted := shutil.copytree(template, tmp_path / "hosted")) as database:
        database.execute("SELECT count(*) FROM memory_fts")
        assert script(IN_WORKERS, hosted).split() == ["waited"] * len(USERS)
    assert indexed(hosted) == right


def test_the_index_is_opened_once_for_a_batch(many, monkeypatch):
    opened, openings = index._opened, []
    monkeypatch.setattr(index, "_opened", lambda path: openings.append(path) or opened(path))
    Home(many, workers=1).delete(word="gout")
    assert len(openings) < 5
    assert indexed(many) == ["Likes tea"] * len(USERS)


def test_a_host_that_starts_meanwhile_finds_each_later_delete_at_once(many, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    left = []
    with stock.index(many) as host:

        def look(path, result):
            if USERS[2] in path:
                host.execute("SELECT count(*) FROM memory_fts")
            elif USERS[3] in path:
                left.extend(indexed(many))

        Home(many, workers=1).delete(word="gout", on_result=look)
    assert f"Has gout, says {USERS[4]}" in left
    assert f"Has gout, says {USERS[3]}" not in left


def test_a_forget_that_comes_before_the_rows_have_caught_up_is_not_undone(many):
    def forget(path, result):
        if USERS[0] in path:
            Memory(path).forget(word="bees")

    home = Home(many, workers=1)
    home.import_facts(b'["Keeps bees"]', on_result=forget)
    assert indexed(many).count("Keeps bees") == len(USERS) - 1
    home.forget(word="bees")
    assert files_with(many, "Keeps bees") == []


def test_an_interrupted_run_leaves_no_row_of_what_it_has_deleted(many):
    def interrupt(path, result):
        if USERS[4] in path:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Home(many, workers=1).delete(word="gout", on_result=interrupt)
    assert sum("gout" in text for text in indexed(many)) == len(USERS) - 5


def test_rows_that_could_not_follow_are_told_of_and_a_sync_mends_them(many, notices, monkeypatch):
    def fail(*_):
        raise OSError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(index, "_delete", fail)
        Home(many, workers=1, on_warning=notices.append).delete(word="gout")
    assert set(codes(notices)) == {"tidying_unfinished"}
    assert f"`memcli sync --all-files --home {many}`" in notices[0].message
    Home(many).sync()
    assert indexed(many) == ["Likes tea"] * len(USERS)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.parametrize("mend", [Home.sync, lambda home: home.delete(word="gout")])
def test_after_a_kill_doctor_says_so_and_running_it_again_mends_the_rows(many, mend):
    def die(path, result):
        if USERS[4] in path:
            os.kill(os.getpid(), signal.SIGKILL)

    def problems():
        return {problem["code"] for _, found in Home(many).doctor() for problem in found}

    delete = partial(Home(many, workers=1).delete, word="gout", on_result=die)
    (victim := forking.Process(target=delete)).start()
    victim.join()
    assert f"Has gout, says {USERS[0]}" in indexed(many)
    Home(many).delete(word="gout", dry_run=True)
    Home(many, user=USERS[-1]).delete(word="gout")
    assert "index_behind" in problems()
    mend(Home(many, workers=1))
    assert f"Has gout, says {USERS[0]}" not in indexed(many)
    assert "index_behind" not in problems()
