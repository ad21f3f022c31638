"""What crewAI's own storage does, the adapter does too: copies, batches, filters and embeddings."""

import copy
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import memcli
from tests.hosts.crewai_fakes import (
    KNOWN,
    Backend,
    CheckpointConfig,
    Embedder,
    EmbeddingDimensionMismatchError,
    Memory,
    MemoryRecord,
    MemorySaveFailedEvent,
    Model,
    Stock,
    agent_with,
    checkpoint_of,
    contents,
    crew_with,
    crewai_event_bus,
    fake_the_defaults,
    restored,
    set_memory_storage_factory,
)
from tests.support import PATIENCE, files_with, texts, tree

HUGE = "x" * (64 * 1024 + 1)


@pytest.fixture
def crew(path, tmp_path, monkeypatch):
    path.unlink()
    fake_the_defaults(monkeypatch, tmp_path)
    memory = Memory(path=path)
    yield memory
    memory.close()


@pytest.fixture
def failures():
    """Gives the errors of the failure events so far."""
    errors = []

    def note(source, event):
        errors.append(event.error)

    crewai_event_bus.on(MemorySaveFailedEvent)(note)
    yield lambda: crewai_event_bus.flush() and errors
    crewai_event_bus.off(MemorySaveFailedEvent, note)


def held_back(memory):
    """Keep the memory's saves queued until the result is called."""
    opened = threading.Event()
    memory._save_pool.submit(opened.wait, PATIENCE)
    return lambda: (opened.set(), memory.drain_writes())


def other_stores(tmp_path):
    return list(tmp_path.rglob("*.lance")) + list(tmp_path.glob("memcli"))


COPIES = {
    "agent": lambda memory, _: agent_with(memory).copy().memory,
    "crew": lambda memory, _: crew_with(memory).copy().agents[0].memory,
    "checkpoint": lambda m, folder: (
        restored(checkpoint_of(crew_with(crew_memory=m), folder)).memory
    ),
    "dump": lambda memory, _: Memory.model_validate_json(memory.model_dump_json()),
    "model copy": lambda memory, _: memory.model_copy(),
}


@pytest.mark.parametrize("how", COPIES)
def test_a_copy_has_the_same_file_and_the_same_promises(crew, path, tmp_path, how):
    crew.remember("Falcon ships", **KNOWN)
    other = COPIES[how](crew, tmp_path / "checkpoints")
    other.remember("Heron wades", **KNOWN)
    assert contents(other) == texts(path) == ["Falcon ships", "Heron wades"]
    finish = held_back(other)
    other.remember_many(["Owl hoots"], **KNOWN)
    assert crew.forget("/crew") == 2
    finish()
    assert texts(path) == other_stores(tmp_path) == []


def test_kickoff_for_each_remembers_in_the_file(crew, path, tmp_path):
    crew_with(crew).kickoff_for_each([{"bird": "Falcon"}, {"bird": "Heron"}])
    assert texts(path)[0].startswith("Task is done") and other_stores(tmp_path) == []


def test_a_restored_view_uses_the_memory_of_its_crew(crew, path, tmp_path):
    back = restored(checkpoint_of(crew_with(crew.scope("/scout"), crew), tmp_path / "checkpoints"))
    back.agents[0].memory.remember("Falcon ships", **KNOWN)
    assert [record.scope for record in crew.list_records()] == ["/scout/crew"]


def test_a_copy_finds_a_relative_path_from_another_folder(crew, tmp_path, monkeypatch):
    agent = agent_with(Memory(path="relative.json"))
    monkeypatch.chdir(tmp_path / "data")
    agent.copy().memory.remember("Falcon ships", **KNOWN)
    assert texts(tmp_path / "relative.json") == ["Falcon ships"]


def test_an_applications_storage_factory_gets_its_own_memories_only(crew, path, tmp_path):
    set_memory_storage_factory(lambda name: Backend(tmp_path / "theirs.json"))
    try:
        agent_with(crew).copy().memory.remember("Falcon ships", **KNOWN)
        Stock().remember("Heron wades", **KNOWN)
    finally:
        set_memory_storage_factory(None)
    assert texts(path) == ["Falcon ships"]
    assert texts(tmp_path / "theirs.json") == ["Heron wades"]


def checkpoint_of_a_run(crew, folder):
    crew.checkpoint = CheckpointConfig(location=str(folder), on_events=["task_started"])
    try:
        crew.kickoff({"bird": "Falcon"})
        crewai_event_bus.flush()
    finally:
        crewai_event_bus.reset_runtime_state()
    return str(max(folder.rglob("*.json")))


def test_the_checkpoint_of_a_run_comes_back_on_the_file(crew, path, tmp_path):
    back = restored(checkpoint_of_a_run(crew_with(crew_memory=crew), tmp_path / "checkpoints"))
    back.memory.remember("Heron wades", **KNOWN)
    assert "Heron wades" in texts(path)
    assert other_stores(tmp_path) == []


@pytest.mark.parametrize(
    ("whose", "save"),
    [("crew", checkpoint_of), ("view", checkpoint_of), ("crew", checkpoint_of_a_run)],
)
def test_restoring_without_the_adapter_fails_loudly(crew, tmp_path, whose, save):
    saved = crew_with(crew_memory=crew) if whose == "crew" else crew_with(crew.scope("/scout"))
    checkpoint = save(saved, tmp_path / "checkpoints")
    script = (
        "import sys, crewai; from crewai.state.checkpoint_config import CheckpointConfig;"
        "crewai.Crew.from_checkpoint(CheckpointConfig(restore_from=sys.argv[1]))"
    )
    before = os.listdir(tmp_path)
    done = subprocess.run(
        [sys.executable, "-c", script, checkpoint], capture_output=True, text=True
    )
    assert done.returncode == 1 and "import memcli.crewai" in done.stderr
    assert set(os.listdir(tmp_path)) - {"default"} == set(before) - {"default"}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [("", "is empty"), (" ", "is empty"), (HUGE, "64 KiB")],
    ids=["empty", "blank", "huge"],
)
def test_one_bad_text_does_not_spoil_its_batch(crew, path, failures, caplog, bad, cause):
    crew.remember_many(["one", bad, "two"], **KNOWN)
    crew.drain_writes()
    assert texts(path) == ["one", "two"]
    assert [cause in error for error in failures()] == [True] and cause in caplog.text
    with pytest.raises(memcli.InvalidError, match=cause):
        crew.remember(bad, **KNOWN)


def test_the_backend_stores_the_good_records_of_a_batch(crew, path, caplog):
    good, bad = MemoryRecord(content="one"), MemoryRecord(content="two", metadata={"k": HUGE})
    Backend(path).save([bad, good])
    assert texts(path) == ["one"] and bad.id in caplog.text
    assert [skip["reason"] for skip in memcli.Memory(path).log()[0]["skipped"]] == ["invalid"]
    with pytest.raises(memcli.InvalidError, match="64 KiB"):
        Backend(path).save([bad])


@pytest.mark.parametrize(
    "bad", [{"content": "F" + HUGE}, {"metadata": {"k": HUGE}}], ids=["text", "value"]
)
def test_a_record_is_not_dropped_for_one_that_cannot_be_stored(crew, path, bad):
    memory = Memory(path=path, llm=Model(action="delete"))
    memory.remember("Falcon ships", **KNOWN)
    with pytest.raises(memcli.InvalidError):
        memory.remember(**{"content": "Falcon is late", **KNOWN, **bad})
    assert texts(path) == ["Falcon ships"]


def test_a_rewrite_that_is_too_long_does_not_spoil_its_batch(crew, path, caplog):
    memory = Memory(path=path, llm=Model(action="update"))
    memory.remember("Falcon ships", **KNOWN)
    memory.remember_many(["F" + HUGE[2:], "Heron wades"], **KNOWN)
    memory.drain_writes()
    assert texts(path) == ["Falcon ships", "Heron wades"] and "64 KiB" in caplog.text


@pytest.mark.parametrize("categories", [[""], [" ", "plan"], ["uncategorized"], ["plan", ""]])
def test_any_categories_come_back_as_given(crew, cli, categories):
    crew.remember("Falcon ships", **KNOWN | {"categories": categories})
    assert crew.list_records()[0].categories == categories
    assert cli("doctor", "--strict").code == 0


@pytest.mark.parametrize(
    ("stored", "wanted", "is_selected"),
    [
        (7, "7", False),
        ("", None, False),
        (None, None, True),
        (1, 1.0, True),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, True),
        ("US", "us", False),
    ],
)
def test_forget_selects_by_equality_also_among_queued_saves(
    crew, path, stored, wanted, is_selected
):
    crew.remember("Falcon ships", metadata={"k": stored}, **KNOWN)
    finish = held_back(crew)
    crew.remember_many(["Heron wades"], metadata={"k": stored}, **KNOWN)
    assert crew.forget(metadata_filter={"k": wanted}) == is_selected
    finish()
    assert texts(path) == ([] if is_selected else ["Falcon ships", "Heron wades"])


def test_forget_by_categories_minds_case_and_is_one_revision(crew, path):
    for text, category in (("Falcon", "US"), ("Heron", "us"), ("Owl", "EU")):
        crew.remember(text, **KNOWN | {"categories": [category]})
    assert crew.forget(categories=["US", "EU"]) == 2
    assert texts(path) == ["Heron"]
    assert len(memcli.Memory(path).log()) == 4
    assert files_with(path.parent, "Falcon") == files_with(path.parent, 'Owl"') == []


def test_the_start_of_an_id_is_not_that_id(crew):
    record = crew.remember("Falcon ships", **KNOWN)
    assert crew.forget(record_ids=[record.id[:8]]) == 0


def test_forgetting_one_scope_spares_an_equal_text_queued_for_another(crew):
    crew.remember("Likes tea", **KNOWN | {"scope": "/users/ann"})
    finish = held_back(crew)
    crew.remember_many(["Likes tea"], **KNOWN | {"scope": "/users/bob"})
    assert crew.forget("/users/ann") == 1
    finish()
    assert [record.scope for record in crew.list_records()] == ["/users/bob"]


def test_a_consolidation_does_not_stop_the_saves_queued_behind_it(crew, path):
    memory = Memory(path=path, llm=Model(action="delete"))
    memory.remember("Falcon is on time", **KNOWN)
    finish = held_back(memory)
    for text in ("Falcon is late", "Falcon is on time"):
        memory.remember_many([text], **KNOWN)
    finish()
    assert texts(path) == ["Falcon is on time"]


def test_an_update_with_an_embedding_of_another_size_is_refused(crew, path):
    record = crew.remember("Falcon ships", **KNOWN)
    with pytest.raises(EmbeddingDimensionMismatchError):
        Memory(path=path, embedder=Embedder(size=8)).update(record.id, content="Falcon is late")
    assert crew.recall("Falcon", depth="shallow")[0].record.content == "Falcon ships"


def test_parallel_searches_embed_each_fact_once(crew, path):
    memcli.Memory(path).apply([{"op": "add", "content": f"Fact {n}"} for n in range(300)])
    embedder, searches, begun, all_have_begun = Embedder(), 8, set(), threading.Event()

    def embed_once_all_have_read(given):
        assert all_have_begun.wait(PATIENCE)
        return embedder(given)

    class Query(list):
        def __len__(self):  # a search asks this after it has read the file
            begun.add(id(self))
            if len(begun) == searches:
                all_have_begun.set()
            return 32

    backend = Backend(path, embed_once_all_have_read)
    with ThreadPoolExecutor(searches) as pool:
        found = list(pool.map(backend.search, [Query([0.0] * 32) for _ in range(searches)]))
    assert len(embedder.texts) == 300
    assert set(map(len, found)) == {10}
    assert copy.deepcopy(backend) is backend


@pytest.mark.parametrize("action", ["update", "delete"])
def test_a_pin_holds_against_consolidation_but_not_against_a_person(crew, path, cli, action):
    memory = Memory(path=path, llm=Model(action=action))
    record = memory.remember("Falcon ships", **KNOWN)
    assert cli("update", record.id, "--pin").code == 0
    assert memory.remember("Falcon is late", **KNOWN).content == "Falcon is late"
    assert texts(path) == ["Falcon ships", "Falcon is late"]
    skipped = [skip for entry in cli("log", "--json").json for skip in entry.get("skipped", ())]
    assert [skip["reason"] for skip in skipped] == ["pinned"]
    assert memory.update(record.id, content="Falcon sails").content == texts(path)[0]
    assert memory.forget(record_ids=[record.id]) == 1


@pytest.fixture
def model(monkeypatch):
    """It answers with its `plan`, after doing what is to happen `meanwhile`."""
    script = SimpleNamespace(plan=[], meanwhile=lambda: None)

    def call(*_, **__):
        script.meanwhile()
        steps = [{"action": a, "record_id": r.id, "new_content": it} for a, r, it in script.plan]
        return json.dumps({"actions": steps, "insert_new": not steps})

    monkeypatch.setattr(Model, "call", call)
    return script


def test_a_refused_merge_drops_no_record_that_it_was_to_replace(crew, path, cli, model):
    memory = Memory(path=path, llm=Model())
    ships, blue = (memory.remember(it, **KNOWN) for it in ("Falcon ships", "Falcon is blue"))
    cli("update", ships.id, "--pin")
    model.plan = [("update", ships, "Falcon ships, is blue and costs 5"), ("delete", blue, None)]
    for _ in range(2):
        costs = memory.remember("Falcon costs 5", **KNOWN)
        assert texts(path) == ["Falcon ships", "Falcon is blue", "Falcon costs 5"]
    assert "what was to replace it was not stored" in cli("log").out
    assert cli("forget", costs.id).code == 0
    assert files_with(path.parent, "costs 5") == []


@pytest.mark.parametrize("action", ["update", "keep"])
@pytest.mark.parametrize("method", ["delete", "forget"])
def test_remember_returns_no_record_that_is_not_stored(crew, path, model, action, method):
    memory = Memory(path=path, llm=Model())
    ships = memory.remember("Falcon ships", **KNOWN)
    model.plan = [(action, ships, "Falcon ships late")]
    model.meanwhile = lambda: getattr(memcli.Memory(path), method)(ships.id)
    assert memory.remember("Falcon is late", **KNOWN) is None
    assert texts(path) == []


def test_a_text_is_stored_if_the_record_that_was_to_go_for_it_is_pinned(crew, path, cli, model):
    memory = Memory(path=path, llm=Model())
    ships = memory.remember("Falcon ships", **KNOWN)
    cli("update", ships.id, "--pin")
    model.plan = [("delete", ships, None)]
    assert memory.remember("Falcon is late", **KNOWN).content == "Falcon is late"
    assert texts(path) == ["Falcon ships", "Falcon is late"]


def test_the_second_of_two_merges_into_one_record_is_not_lost(crew, path, model):
    vectors = {"ships": [1, 0, 0], "is late": [1, 0.3, 0], "is blue": [1, 0, 0.3]}

    def embed(given):
        return [vectors.get(text.removeprefix("Falcon "), [1, 0, 0]) for text in given]

    memory = Memory(path=path, llm=Model(), embedder=embed)
    ships = memory.remember("Falcon ships", **KNOWN)
    model.plan = [("update", ships, "Falcon ships late")]
    memory.remember_many(["Falcon is late", "Falcon is blue"], **KNOWN)
    memory.drain_writes()
    assert texts(path) == ["Falcon ships late", "Falcon is blue"]


@pytest.mark.parametrize("first_is_private", [False, True])
def test_a_private_and_a_public_text_are_never_merged(crew, path, first_is_private):
    memory = Memory(path=path, llm=Model(action="update"))
    memory.remember("Falcon ships", source="ann", private=first_is_private, **KNOWN)
    memory.remember("Falcon is late", source="bob", private=not first_is_private, **KNOWN)
    assert texts(path) == ["Falcon ships", "Falcon is late"]


def test_a_forgotten_word_stays_out_of_later_saves_until_it_is_released(crew, path):
    crew.remember("Kestrel flies", **KNOWN)
    revision = memcli.Memory(path).forget(word="Exampleton").revision
    assert crew.remember("Falcon ships to Exampleton", **KNOWN) is None
    assert files_with(path.parent, "Exampleton") == []
    memcli.Memory(path).release(revision)
    assert crew.remember("Falcon ships to Exampleton", **KNOWN) is not None


@pytest.mark.parametrize("action", ["update", "delete"])
def test_a_pin_holds_under_crewais_own_memory_class_too(crew, path, cli, action):
    memory = Stock(storage=Backend(path), llm=Model(action=action))
    cli("update", memory.remember("Falcon ships", **KNOWN).id, "--pin")
    memory.remember("Falcon is late", **KNOWN)
    assert texts(path)[0] == "Falcon ships"


def test_a_word_that_is_forgotten_meanwhile_stays_out_of_a_queued_saves_metadata(crew, path):
    finish = held_back(crew)
    crew.remember_many(["Falcon ships"], metadata={"town": "Exampleton", "n": 1}, **KNOWN)
    memcli.Memory(path).forget(match="Exampleton")
    finish()
    assert [record.metadata for record in crew.list_records()] == [{"n": 1}]
    assert files_with(path.parent, "Exampleton") == []


def test_access_times_move_and_a_recall_writes_nothing(crew, path):
    record = crew.remember("Falcon ships", **KNOWN)
    updated = crew.update(record.id, importance=1)
    assert Backend(path).get_record(record.id) == updated
    before = tree(path.parent)
    crew.recall("Falcon", depth="shallow")
    assert crew.list_records()[0].last_accessed > updated.last_accessed > record.last_accessed
    assert tree(path.parent) == before


def test_metadata_that_is_not_json_is_a_type_error_as_on_lancedb(crew, path):
    with pytest.raises(TypeError, match="not JSON serializable") as raised:
        crew.remember("Falcon ships", metadata={"k": {1, 2}}, **KNOWN)
    assert isinstance(raised.value, memcli.InvalidError) and raised.value.path == str(path)


@pytest.mark.parametrize(("old", "new"), [(1, 1.0), (2**70, 2**70 + 1)])
def test_an_update_stores_metadata_that_is_nearly_the_same(crew, old, new):
    record = crew.remember("Falcon ships", metadata={"n": old}, **KNOWN)
    crew.update(record.id, metadata={"n": new})
    assert repr(crew.list_records()[0].metadata["n"]) == repr(new)


def test_a_consolidation_can_be_undone(crew, path):
    memory = Memory(path=path, llm=Model(action="update"))
    first = memory.remember("Falcon ships", **KNOWN)
    memory.remember("Falcon is late", **KNOWN)
    memcli.Memory(path).undo()
    assert [(r.content, r.embedding) for r in memory.list_records()] == [
        (first.content, first.embedding)
    ]


def test_a_pinned_record_keeps_its_embedding(crew, path, cli):
    memory = Memory(path=path, llm=Model(action="update"))
    first = memory.remember("Falcon ships", **KNOWN)
    cli("update", first.id, "--pin")
    memory.remember("Falcon is late", **KNOWN)
    assert memory.list_records()[-1].embedding == first.embedding
