"""On the real crewAI: an agent does not save again what a person has removed."""

import json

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


@pytest.mark.parametrize("method", ["delete", "forget"])
@pytest.mark.parametrize(
    ("scope", "is_held"),
    [("/crew/x", True), ("/crew/x/agent/writer/people", True), ("/crew/y/people", False)],
)
def test_a_hold_covers_all_that_the_agent_recalls_and_no_more(memory, method, scope, is_held):
    file = memcli.Memory(memory.path)
    getattr(file, method)(file.add(LEARNT, scope=scope).id)
    run_a_task(Memory(path=memory.path, root_scope="/crew/x", llm=Model(), embedder=Embedder()))
    assert texts(memory.path) == ([] if is_held else [LEARNT])
    if is_held and method == "forget":
        assert files_with(memory.path.parent, LEARNT) == []


def test_a_hold_does_not_reach_another_users_view(memory):
    file = memcli.Memory(memory.path)
    file.forget(file.add("Falcon ships", scope="/users/ann/work").id)
    RememberTool(memory=memory.scope("/users/bob")).run(contents=["Falcon ships"])
    assert texts(memory.path) == ["Falcon ships"]


def test_a_text_that_a_person_adds_again_is_no_longer_held(memory):
    file = memcli.Memory(memory.path)
    for hold in ("15m", 0):
        file.delete(file.add(LEARNT, scope="/people/ann").id, hold=hold)
    run_a_task(memory)
    assert texts(memory.path) == [LEARNT]


@pytest.mark.parametrize(
    "choice", [{"suggested_scope": "/places/zembla"}, {"categories": ["Zembla"]}]
)
def test_the_model_cannot_file_a_text_under_a_forgotten_word(memory, monkeypatch, choice):
    memory.remember("Kestrel hovers", **KNOWN)
    memcli.Memory(memory.path).forget(word="Zembla")
    monkeypatch.setattr(
        Model, "call", lambda *_, **__: json.dumps({"suggested_scope": "/", **choice})
    )
    assert memory.remember("Falcon lives on an island") is None
    assert files_with(memory.path.parent, "embla") == []


@pytest.mark.parametrize("method", ["delete", "forget"])
@pytest.mark.parametrize("scope", ["/", "/crew"])
def test_a_text_does_not_come_back_by_being_saved_below_its_scope(memory, method, scope):
    file = memcli.Memory(memory.path)
    getattr(file, method)(file.add(LEARNT, scope=scope).id)
    run_a_task(Memory(path=memory.path, root_scope="/crew/x", llm=Model(), embedder=Embedder()))
    assert texts(memory.path) == []


@pytest.mark.parametrize("method", ["delete", "forget"])
@pytest.mark.parametrize("scope", ["/", "/a", "/a/c", "/b"])
def test_a_merge_does_not_bring_a_held_text_into_another_scope(memory, method, scope):
    memory = Memory(path=memory.path, llm=Model(action="update"), embedder=Embedder())
    memory.remember("Falcon is blue", **KNOWN | {"scope": scope})
    file = memcli.Memory(memory.path)
    revision = getattr(file, method)(file.add("Falcon ships, merged", scope="/a").id).revision
    RememberTool(memory=memory).run(contents=["Falcon ships"])
    assert texts(memory.path) == ["Falcon is blue", "Falcon ships"]
    if method == "forget":
        assert files_with(memory.path.parent, "ships, merged") == []
    file.release(revision)
    RememberTool(memory=memory).run(contents=["Falcon ships"])
    assert "Falcon ships, merged" in texts(memory.path)


@pytest.mark.parametrize("seed", [[], ["--seed", "team", "--pin"]])
def test_an_import_brings_back_what_a_reset_has_erased(memory, cli, tmp_path, seed):
    (notes := tmp_path / "team.md").write_text("- Falcon ships on Mondays\n")
    importing = ["import", notes, "--file", memory.path, *seed]
    cli(*importing)
    memory.reset()
    assert files_with(memory.path.parent, "Mondays") == []
    if seed:
        assert cli(*importing, "--check").code == 1
    assert cli(*importing).code == 0
    assert texts(memory.path) == ["Falcon ships on Mondays"]


def test_a_restore_leaves_out_what_a_reset_has_erased_until_a_release(memory, cli, tmp_path):
    memory.remember("Falcon ships", **KNOWN)
    assert cli("backup", tmp_path / "b.tar", "--file", memory.path).code == 0
    memory.reset()
    file = memcli.Memory(memory.path)
    revision = file.log()[0]["revision"]
    restoring = ["restore", tmp_path / "b.tar", "--file", memory.path, "--yes"]
    assert f"memcli release {revision}" in cli(*restoring).err
    assert texts(memory.path) == []
    file.release(revision)
    assert cli(*restoring).code == 0
    assert texts(memory.path) == ["Falcon ships"]


def test_the_log_does_not_take_the_programs_save_for_the_models(memory, cli):
    memory.remember("Falcon ships", **KNOWN)
    assert "crewai  added 1 fact" in cli("log", "--file", memory.path).out
