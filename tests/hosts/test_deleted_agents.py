"""A user deletes an agent in deer-flow 2.1, whose memory may have been moved by `storage_path`."""

import shutil
from pathlib import Path

import pytest

from memcli import BusyError, Memory
from tests.hosts.deerflow_fixtures import *  # noqa: F403 - pytest finds fixtures by their names
from tests.hosts.deerflow_fixtures import POTS, TOWN, needs_2_1, needs_host
from tests.hosts.deerflow_hosts import USER
from tests.hosts.stand_in_adapter import Adapter, ErasingHost, chat
from tests.support import create, document, fact, files_with, plus, texts

SECRET = "Works for Hushcorp"
where = pytest.mark.parametrize("is_moved", [False, True], ids=["in the home", "moved"])


@pytest.fixture
def user(tmp_path):
    return Memory(create(tmp_path / "disk", "folder", document(fact("town", TOWN))))


@pytest.fixture
def coder(tmp_path, user):
    memory = Memory(tmp_path / "disk/users/ann/agents/coder/memory.json")
    memory.add(SECRET, pinned=True)
    return memory


@pytest.fixture
def hosts_folder(tmp_path, is_moved):
    return tmp_path / ("home" if is_moved else "disk") / "users/ann/agents/coder"


@where
def test_its_texts_are_erased_at_once(tmp_path, user, coder, hosts_folder):
    ErasingHost(coder).delete_agent(hosts_folder)
    assert files_with(tmp_path, "Hushcorp") == []
    assert not (tmp_path / "disk/users/ann/agents/coder").exists()
    assert texts(user) == [TOWN]


@where
def test_history_can_keep_its_texts(coder, hosts_folder):
    Adapter(coder).delete_agent(hosts_folder)
    assert texts(coder) == []
    assert [trace["place"] for trace in coder.trace("Hushcorp")] == ["history"]


@where
@pytest.mark.parametrize("when", ["in the queue", "during the call"])
@pytest.mark.parametrize("by", ["this worker", "another"])
def test_an_earlier_conversation_does_not_make_its_memory_again(coder, hosts_folder, when, by):
    def learn(text):
        return lambda memory: plus(memory, fact("new", text))

    (worker := ErasingHost(coder)).enqueue(chat("I keep bees."))
    deleting = worker if by == "this worker" else ErasingHost(coder)
    if when == "in the queue":
        deleting.delete_agent(hosts_folder)
        assert worker.flush(learn("Keeps bees")) == []
    else:
        worker.flush(learn("Keeps bees"), meanwhile=lambda: deleting.delete_agent(hosts_folder))
    assert texts(coder) == []
    assert not Path(coder.path).parent.exists()  # or deer-flow would refuse the name

    worker.enqueue(chat("I write Go."), "of a new agent with that name")
    worker.flush(learn("Writes Go"))
    assert texts(coder) == ["Writes Go"]


def test_its_facts_go_though_the_lock_is_held(tmp_path, coder):
    (worker := ErasingHost(coder)).hosted.store.timeout = 0
    with open(tmp_path / "disk/users/ann/.memory.lock") as lock:
        pytest.importorskip("fcntl").flock(lock, 2)  # exclusively
        with pytest.raises(BusyError):
            worker.delete_agent(tmp_path / "home/users/ann/agents/coder")
    assert texts(coder) == []
    coder.sync()
    assert files_with(tmp_path, "Hushcorp") == []


@needs_host
@needs_2_1
@where
def test_on_the_real_host(start, home, tmp_path, is_moved):
    from deerflow.persistence.agents import get_agent_store

    host = start(**({"storage_path": str(tmp_path / "disk")} if is_moved else {}))
    agents, default_facts = get_agent_store(), [] if is_moved else [TOWN, POTS]
    for name in ("coder", "cook", "idle"):
        agents.create(name, {"name": name}, "Helps.", user_id=USER)
    host.create(SECRET, "coder")
    host.create("Likes figs", "cook")
    assert host.search("Hushcorp", "coder")
    host.will_answer(["Deploys to Hushburg"])
    host.enqueue("coder")

    outcomes = [agents.delete(name, user_id=USER) for name in ("Coder", "idle", "nobody")]
    host.flush()
    assert outcomes == ["deleted", "deleted", "missing"]
    assert files_with(tmp_path, "Hush") == []
    agents.create("coder", {"name": "coder"}, "Helps again.", user_id=USER)
    assert [host.texts(it) for it in ("coder", "cook", None)] == [[], ["Likes figs"], default_facts]


@needs_host
@needs_2_1
def test_the_real_host_drops_its_queue_for_an_agent_that_another_worker_deleted(start, home):
    from deerflow.persistence.agents import get_agent_store

    host = start()
    get_agent_store().create("coder", {"name": "coder"}, "Helps.", user_id=USER)
    host.will_answer(["Deploys to Hushburg"])
    host.enqueue("coder")
    shutil.rmtree(folder := home / f"users/{USER}/agents/coder")
    host.flush()
    assert files_with(home, "Hush") == []
    assert not folder.exists()
