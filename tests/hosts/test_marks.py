"""Which turns of a conversation the model reads. It needs no host."""

import os
import shutil
from pathlib import Path

import pytest

from memcli import Home, Memory
from memcli._core import marks as rules
from tests.hosts.stand_in_adapter import ErasingHost, chat
from tests.support import create, document, fact, files_with, in_processes, sidecar

LYON, DOG, BEES, TEA = "I live in Lyon.", "I have a dog.", "I keep bees.", "I like tea."


class Worker(ErasingHost):
    def __init__(self, path):
        super().__init__(Memory(path))

    def reads(self, messages, thread="thread-1", is_compaction=False, succeeds=True):
        self.enqueue(messages, thread, is_compaction)
        self.calls = self.flush() if succeeds else self.flush(None)
        return [text for call in self.calls for text in call.said]


@pytest.fixture
def path(tmp_path):
    return create(tmp_path, "folder", document(fact("lyon", "Lives in Lyon", source="thread-1")))


@pytest.mark.parametrize(
    ("messages", "how", "read"),
    [
        (chat(LYON, DOG, BEES), {}, [BEES]),
        (chat(LYON, DOG), {}, []),
        (chat(LYON, (f"id of {DOG}", TEA)), {}, [TEA]),
        (chat(LYON, TEA), {"thread": "branch"}, [TEA]),
        (chat(LYON, DOG, BEES)[:-1], {"is_compaction": True}, [BEES]),
        (chat(DOG, BEES), {}, [BEES]),
        (chat((f"id of {LYON}__user", LYON)), {}, []),
        (chat((f"id of {LYON}", [{"type": "text", "text": f"{LYON}\n"}])), {}, []),
        (chat(("another id", LYON)), {"thread": "new"}, [LYON]),
        (chat(BEES, DOG, TEA), {"thread": "ids used again"}, [TEA]),
    ],
    ids=[
        *("next turn", "regenerate", "edit", "branch", "compaction", "after a compaction"),
        *("renamed first message", "content in parts", "said again", "a client's own ids"),
    ],
)
def test_another_process_reads_only_what_is_new(path, memory, messages, how, read):
    assert Worker(path).reads(chat(LYON, DOG)) == [LYON, DOG]
    memory.delete("lyon")
    assert Worker(path).reads(messages, **how) == read


def test_a_failed_update_is_read_again_and_keeps_its_time(path, memory):
    (worker := Worker(path)).reads(chat(LYON), "new", succeeds=False)
    memory.delete("lyon")
    assert worker.reads(chat(LYON, DOG), "new") == [LYON, DOG]
    assert "The user's last message in the conversation came after" in worker.calls[0].note


def test_messages_with_no_id_go_by_their_thread_and_place(path):
    Worker(path).reads(chat((None, TEA)))
    assert Worker(path).reads(chat((None, TEA), (None, DOG), (None, TEA))) == [DOG, TEA]
    assert Worker(path).reads(chat((None, TEA)), "new") == [TEA]


@pytest.mark.parametrize(
    ("remove", "thread", "read"),
    [
        ("delete", "thread-1", [BEES]),
        ("delete", "thread-2", [BEES]),
        ("forget", "thread-1", [BEES]),
        ("forget", "thread-2", [BEES]),
        ("get", "thread-1", [LYON, DOG, BEES]),
    ],
)
def test_a_thread_from_before_the_marks(path, memory, remove, thread, read):
    getattr(memory, remove)("lyon")
    assert (first := Worker(path)).reads(chat(LYON, DOG, BEES), thread) == read
    assert Worker(path).reads(chat(LYON, DOG, BEES, TEA), thread) == [TEA]
    assert Worker(path).reads(chat(LYON, ("edit", TEA)), "branch") == [TEA]
    assert str(first.notices).count("is not given 2 earlier turns") == (read == [BEES])


def test_its_last_turn_may_be_regenerated_so_it_is_not_taken_for_new(path, memory):
    memory.delete("lyon")
    assert (worker := Worker(path)).reads(chat(LYON)) == [LYON]
    assert "Removed after every message" in worker.calls[0].note


def test_a_turn_that_waits_in_another_worker_is_not_lost(path, memory):
    memory.forget("lyon")
    (first := Worker(path)).enqueue(chat(DOG))
    assert Worker(path).reads(chat(DOG, BEES)) == [BEES]
    assert first.reads(chat(DOG)) == [DOG]


def test_marks_have_no_text_and_outlast_whatever_a_person_does(path, memory):
    Worker(path).reads(chat(LYON))
    assert files_with(sidecar(path), "lyon") == []
    memory.clear()
    memory.undo()
    memory.forget(everything=True)
    assert Worker(path).reads(chat(LYON)) == []
    assert memory.doctor() == []


def test_each_agent_has_its_own(path):
    Worker(path).reads(chat(LYON))
    assert Worker(path.parent / "agents/coder/memory.json").reads(chat(LYON)) == [LYON]
    assert not (path.parent / "agents/coder").exists()


def test_a_user_with_marks_and_no_memory_is_sound(tmp_path):
    (tmp_path / ".retrieval").mkdir()
    Worker(tmp_path / "users/ann/memory.json").reads(chat(DOG))
    ann = Memory.locate("ann", home=tmp_path)
    assert ann.facts() == []
    assert ann.doctor() == []
    assert ann.add("Keeps bees").content == "Keeps bees"


def test_they_are_bounded_and_a_thread_in_use_keeps_its_own(path, monkeypatch):
    monkeypatch.setattr(rules, "MOST_MARKS", 4)
    for said, thread in ((chat(LYON), "a"), (chat(DOG), "b"), (chat(LYON, BEES), "a")):
        Worker(path).reads(said, thread)
    Worker(path).reads(chat(TEA, "I row."), "c")
    assert (sidecar(path) / "marks-messages.bin").stat().st_size == 16 + 4 * 8
    assert Worker(path).reads(chat(LYON, BEES), "a", succeeds=False) == []
    assert Worker(path).reads(chat(DOG), "b") == [DOG]


@pytest.mark.parametrize("size", [0, 5, 27])
def test_a_damaged_file_loses_only_marks(path, size):
    Worker(path).reads(chat(LYON, DOG))
    os.truncate(sidecar(path) / "marks-messages.bin", size)
    assert Worker(path).reads(chat(LYON, DOG))[-1:] == [DOG]
    assert Worker(path).reads(chat(LYON, DOG)) == []


def test_workers_lose_none_of_each_others(path):
    said = [[f"Number {worker} {n}" for n in range(10)] for worker in range(4)]
    assert in_processes(lambda n: [Worker(path).reads(chat(it)) for it in said[n]], 4) == [0] * 4
    assert Worker(path).reads(chat(*(it for own in said for it in own))) == []


@pytest.fixture(params=["json", "folder"])
def two_agents(tmp_path, request):
    """The default agent, which has read a thread, and a worker for another one."""
    folder = tmp_path / "users/ann" if request.param == "json" else tmp_path
    folder.mkdir(parents=True, exist_ok=True)
    path = create(folder, request.param, document(fact("lyon", "Lives in Lyon", source="thread-1")))
    coder = Path(path).parent / "agents" / "coder"
    coder.mkdir(parents=True)
    (coder / "config.yaml").write_text("name: coder")
    assert Worker(path).reads(chat(LYON)) == [LYON]
    return Memory(path), Worker(coder / "memory.json")


@pytest.mark.parametrize(("is_deleted", "read"), [(True, [DOG]), (False, [LYON, DOG])])
def test_another_agent_does_not_learn_a_deleted_fact_from_the_thread(two_agents, is_deleted, read):
    first, second = two_agents
    if is_deleted:
        first.delete("lyon")
    assert second.reads(chat(LYON, DOG)) == read
    assert second.calls[0].is_reminded == is_deleted


def test_another_agent_does_not_learn_what_a_deleted_agent_has_read(two_agents):
    default, coder = two_agents
    assert coder.reads(chat(DOG), "other") == [DOG]
    shutil.rmtree(Path(default.path).parent / "agents" / "coder")
    assert Worker(default.path).reads(chat(DOG, BEES), "other") == [BEES]


@pytest.mark.parametrize("has_default_memory", [True, False])
def test_an_agents_marks_come_along_in_a_backup(tmp_path, has_default_memory):
    old, new = tmp_path / "old", tmp_path / "new"
    coder = Path("users/ann/agents/coder/memory.json")
    Memory(old / coder).add("Uses Go")
    if has_default_memory:
        Memory(old / "users/ann/memory.json").add("Has a cat")
    assert Worker(old / coder).reads(chat(DOG)) == [DOG]
    Home(old).backup(tmp_path / "backup.tar")
    Home(new).restore(tmp_path / "backup.tar")
    assert Worker(new / coder).reads(chat(DOG, BEES)) == [BEES]


def test_a_delete_from_another_agent_during_the_call_voids_the_answer(two_agents):
    first, second = two_agents
    second.enqueue(chat(LYON, DOG))
    calls = second.flush(meanwhile=lambda: first.delete("lyon"))
    assert [call.said for call in calls] == [[LYON, DOG], [DOG]]
