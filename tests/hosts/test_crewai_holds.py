"""On the real crewAI: an agent does not save again what a person has removed."""

import pytest

import memcli
from tests.hosts.crewai_fakes import KNOWN, Embedder, Memory, Model, crew_with, fake_the_defaults
from tests.support import files_with, texts

RememberTool = pytest.importorskip("crewai.tools.memory_tools").RememberTool

LEARNT = "Task is done"  # what the fake model extracts from every task


@pytest.fixture
def memory(tmp_path, monkeypatch):
    fake_the_defaults(monkeypatch, tmp_path)
    memory = Memory(path=tmp_path / "crew/memory.json", llm=Model(), embedder=Embedder())
    yield memory
    memory.close()


def run_a_task(memory):
    crew_with(crew_memory=memory).kickoff({"bird": "wren"})
    memory.drain_writes()


@pytest.fixture
def learnt(memory):
    run_a_task(memory)
    (record,) = memory.list_records()
    assert record.content == LEARNT
    return record


@pytest.mark.parametrize("method", ["delete", "forget"])
def test_a_crew_does_not_learn_a_held_text_until_it_is_released(memory, learnt, method):
    file = memcli.Memory(memory.path)
    revision = getattr(file, method)(learnt.id).revision
    run_a_task(memory)
    assert texts(memory.path) == []
    if method == "forget":
        assert files_with(memory.path.parent, LEARNT) == []
    file.release(revision)
    run_a_task(memory)
    assert texts(memory.path) == [LEARNT]


def test_the_program_can_still_remember_it(memory, learnt):
    memcli.Memory(memory.path).forget(learnt.id)
    assert memory.remember(LEARNT, **KNOWN | {"scope": learnt.scope}).content == LEARNT


def test_a_crew_learns_it_anew_after_a_reset(memory, learnt):
    memory.reset()
    run_a_task(memory)
    assert texts(memory.path) == [LEARNT]


@pytest.mark.parametrize(("by_id", "later"), [(True, []), (False, [LEARNT])])
def test_crewais_forget_holds_for_good_only_by_id(memory, learnt, by_id, later):
    memory.forget(**{"record_ids": [learnt.id]} if by_id else {"scope": learnt.scope})
    run_a_task(memory)
    assert texts(memory.path) == []
    store = memory._backend._store
    in_an_hour = store.sources.clock() + 3600
    store.sources = store.sources._replace(clock=lambda: in_an_hour)
    run_a_task(memory)
    assert texts(memory.path) == later


def test_the_tool_tells_its_model_that_the_text_was_not_saved(memory):
    file = memcli.Memory(memory.path)
    file.delete(file.add("Falcon ships").id)
    with pytest.raises(ValueError, match="not saved"):
        RememberTool(memory=memory).run(contents=["Falcon ships"])
    assert texts(memory.path) == []


def test_a_held_text_is_not_merged_into_a_record_and_stops_no_other(memory):
    memory = Memory(path=memory.path, llm=Model(action="update"), embedder=Embedder())
    for text in ("Falcon is blue", "Kestrel hovers"):
        memory.remember(text, **KNOWN)
    file = memcli.Memory(memory.path)
    file.delete(file.add("Falcon ships", scope=KNOWN["scope"]).id)
    memory.embedder.texts.clear()
    RememberTool(memory=memory).run(contents=["Falcon ships", "Kestrel dives"])
    memory.drain_writes()
    assert texts(memory.path) == ["Falcon is blue", "Kestrel dives, merged"]
    assert "Falcon ships" not in memory.embedder.texts
