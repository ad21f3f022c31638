"""The real crewAI, with only the model and the embedder faked. Skipped if it is not installed."""

import asyncio
import copy
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.hosts.crewai_fakes import (
    KNOWN,
    Backend,
    EmbeddingDimensionMismatchError,
    Memory,
    MemoryRecord,
    StorageBackend,
)
from tests.support import PATIENCE, files_with, load, real, texts

CANARY = {**KNOWN, "metadata": {"marker": "canary"}}


class Gate:
    """Stops the next call that passes it, until it is opened."""

    def __init__(self):
        self.is_armed, self.reached, self.opened = False, threading.Event(), threading.Event()

    def __call__(self):
        if self.is_armed:
            self.is_armed = False
            self.reached.set()
            assert self.opened.wait(PATIENCE)

    def during(self, slow, meanwhile):
        self.is_armed = True
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(slow)
            try:
                assert self.reached.wait(PATIENCE)
                meanwhile()
            finally:
                self.opened.set()
        return future


class Embedder:
    """Texts are alike if they start with the same letter."""

    def __init__(self):
        self.gate = Gate()

    def __call__(self, given):
        self.gate()
        places = [ord(text[0]) % 64 for text in given]
        return [[float(axis == place) for axis in range(64)] for place in places]


class Model:
    """Consolidates by rewriting, or deleting, the first record that it is shown."""

    def __init__(self):
        self.gate, self.action = Gate(), "update"

    def call(self, messages, **_):
        self.gate()
        record_id = re.search(r"- id=(\S+)", messages[-1]["content"])[1]
        action = {"action": self.action, "record_id": record_id, "new_content": "Falcon, merged"}
        return json.dumps({"actions": [action], "insert_new": self.action == "delete"})


@pytest.fixture
def crew(path):
    path.unlink()
    memory = Memory(path=path, llm=Model(), embedder=Embedder())
    yield memory
    memory.close()


@pytest.fixture(params=["this object", "a second object", "the command line"])
def forget(request, crew, path):
    other = crew if request.param == "this object" else Memory(path=path, llm=Model())

    def forget(record=None):
        if request.param == "the command line":
            selectors = ["--scope", "/crew", "--meta", "marker=canary", "--yes"]
            assert real("forget", *([record.id] if record else selectors)).code == 0
        elif record:
            assert other.forget(record_ids=[record.id]) == 1
        else:
            assert other.forget(scope="/crew", metadata_filter={"marker": "canary"}) == 0

    return forget


def recalled(crew, query="Falcon"):
    return [match.record.content for match in crew.recall(query, depth="shallow")]


def assert_gone_and_a_later_save_lands(crew, path):
    assert recalled(crew) == files_with(path.parent, "Falcon") == []
    crew.remember_many(["Falcon ships on Friday"], **CANARY)
    assert recalled(crew) == ["Falcon ships on Friday"]


def test_forget_after_remember_many(crew, path, forget):
    crew.embedder.gate.during(
        lambda: crew.remember_many(["Falcon ships on Friday"], **CANARY), forget
    )
    assert_gone_and_a_later_save_lands(crew, path)


def test_forget_while_consolidation_holds_the_record(crew, path, forget):
    record = crew.remember("Falcon ships on Friday", **KNOWN)
    crew.llm.gate.during(
        lambda: crew.remember("Falcon is late", **KNOWN), lambda: forget(record)
    ).result()
    assert_gone_and_a_later_save_lands(crew, path)


@pytest.mark.parametrize("action", ["update", "delete"])
@pytest.mark.parametrize("who", ["this object", "the command line"])
def test_update_during_consolidation(crew, path, who, action):
    record, crew.llm.action = crew.remember("Falcon ships on Friday", **KNOWN), action

    def correct():
        if who == "this object":
            crew.update(record.id, content="Falcon ships on Monday")
        else:
            real("update", record.id, "--content", "Falcon ships on Monday")

    crew.llm.gate.during(lambda: crew.remember("Falcon is late", **KNOWN), correct).result()
    assert texts(path)[0] == "Falcon ships on Monday"


def test_forget_while_update_is_embedding(crew, path, forget):
    record = crew.remember("Falcon ships on Friday", **KNOWN)
    updating = crew.embedder.gate.during(
        lambda: crew.update(record.id, content="Falcon is late"), lambda: forget(record)
    )
    with pytest.raises(ValueError, match="Record not found"):
        updating.result()
    assert_gone_and_a_later_save_lands(crew, path)


def test_a_forgotten_save_does_not_come_back_inside_another_record(crew, path, forget):
    crew.remember("Falcon exists", **KNOWN)
    crew.llm.gate.during(lambda: crew.remember("Falcon is secret", **CANARY), forget).result()
    assert texts(path) == ["Falcon exists"]


def test_undisturbed_consolidation_works_and_keeps_a_record_private(crew, path):
    crew.remember("Falcon ships", source="ann", private=True, **KNOWN)
    crew.remember("Falcon is late", source="ann", private=True, **KNOWN)
    (record,) = crew.list_records()
    assert record.content == "Falcon, merged"
    assert record.source == "ann"
    assert record.private is True
    crew.llm.action = "delete"
    new = crew.remember("Falcon, merged", source="ann", private=True, **KNOWN)
    assert [found.id for found in crew.list_records()] == [new.id]


def test_records_are_ordinary_facts_and_no_stale_embedding_ranks(crew, path):
    record = crew.remember("Falcon ships", **CANARY)
    crew.remember("Heron wades", **KNOWN)
    assert real("list", "--meta", "marker=canary").out == f"{record.id}\tplan\t0.5\tFalcon ships\n"
    assert real("doctor", "--strict").code == 0
    assert "embedding" not in load(path)["facts"][0]
    real("update", record.id[:8], "--content", "Owl hoots")
    real("add", "Wren sings")
    assert [recalled(crew, bird)[0] for bird in ("Owl", "Wren")] == ["Owl hoots", "Wren sings"]
    (falcon,) = crew.embedder(["Falcon"])
    assert max(score for _, score in crew._storage.search(falcon)) < 0.5
    alone = {found.content: score for found, score in Backend(path).search(falcon)}
    assert alone.keys() == {"Heron wades", "Owl hoots"}  # the search has stored its new embedding
    assert alone["Owl hoots"] < 0.5


def test_the_backend_is_complete(crew, path):
    backend = Backend(path)
    records = [
        MemoryRecord(
            content="one", scope="/a", categories=["x", "y"], metadata={"n": 1}, embedding=[1, 0]
        ),
        MemoryRecord(
            content="two", scope="/a/b/c", categories=["z"], source="ann", embedding=[0, 1]
        ),
        MemoryRecord(content="two", scope="/ab", importance=1, private=True, embedding=[0.5, 0.5]),
    ]
    asyncio.run(backend.asave(records))
    assert isinstance(backend, StorageBackend)
    assert [backend.get_record(record.id) for record in records] == records
    assert backend.list_records(limit=1, offset=1) == [records[1]]
    assert backend.count("/a") == 2
    assert backend.list_scopes() == ["/a", "/ab"]
    assert backend.list_scopes("/a") == ["/a/b"]
    assert backend.list_categories() == {"x": 1, "y": 1, "z": 1}
    assert backend.get_scope_info("/a").oldest_record == records[0].created_at
    assert asyncio.run(backend.asearch([1, 0], min_score=0.5)) == [
        (records[0], 1),
        (records[2], 1 / 1.5),
    ]
    assert backend.search([0, 1], categories=["y"], metadata_filter={"n": 1})[0][0] == records[0]
    with pytest.raises(EmbeddingDimensionMismatchError):
        backend.save([MemoryRecord(content="three", embedding=[1, 0, 0])])
    assert backend.delete(record_ids=[]) == backend.delete(older_than=records[0].created_at) == 0
    assert asyncio.run(backend.adelete(categories=["y", "z"])) == 2
    assert crew.tree() == "/ (1 records)\n  /ab (1 records)"
    copy.deepcopy(backend).reset()
    assert backend.count() == 0
