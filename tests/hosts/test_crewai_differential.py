"""The same seeded calls on crewAI's LanceDB storage and on the adapter give the same results.

The calls stay clear of the differences that docs/crewai.md lists, which are tested at the end.
Set MEMCLI_SEEDS to try more sequences.
"""

import copy
import json
import os
import random
from datetime import datetime

import pytest

from memcli import InvalidError
from tests.hosts.crewai_fakes import (
    KNOWN,
    Embedder,
    Memory,
    Stock,
    agent_with,
    checkpoint_of,
    contents,
    crew_with,
    fake_the_defaults,
    restored,
)

SEEDS, CALLS = int(os.environ.get("MEMCLI_SEEDS", 8)), 50

BIRDS = ["Falcon", "Heron", "Owl", "Wren", "鹤"]
DEEDS = [" flies", " FLIES", " flies ", " won’t nest", ' says "hi"\tthere', " flies at dusk"]
SCOPES = ["/crew", "/Crew", "/crew/it's", "/users/ann", "/users/bob", "/users/50%_é"]
CATEGORIES = ["plan", "US", "us", " us", "uncategorized", "", " ", "é", "e\u0301"]
KEYS = ["n", "N", "", "id", "content"]
VALUES = [
    *(7, "7", 1, 1.0, True, "true", 0, False, -0.0, None, "", "null", 0.1, 1e-7, 2**70, 2**70 + 1),
    *([1, 2], [1.0, 2], (1, 2), "[1,2]", [], {}, {"a": 1, "b": None}, {"b": None, "a": 1.0}),
    *({1: "one"}, {"1": "one"}, " padded ", float("inf"), float("nan")),
]
NOT_JSON = {"n": datetime(2026, 1, 1)}
SOURCES = [None, "ann", "crewai", "manual", " "]


class Side:
    """One storage under test. Calls name a record by its place, since ids and times differ."""

    def __init__(self, memory, folder):
        self.memory, self.folder = memory, folder

    def record(self, place):
        records = self.memory.list_records("/")
        return records[place % len(records)] if records else None

    def id(self, place):
        return record.id if (record := self.record(place)) else "missing"

    def time(self, place):
        return record.created_at if (record := self.record(place)) else datetime(2020, 1, 1)

    def become(self, memory):
        self.memory = memory

    def through_a_checkpoint(self, held_by_agent):
        crew = crew_with(self.memory) if held_by_agent else crew_with(crew_memory=self.memory)
        crew = restored(checkpoint_of(crew, self.folder / "checkpoints"))
        self.memory = (crew.agents[0] if held_by_agent else crew).memory

    def outcome(self, call):
        try:
            return plain(call(self))
        except (ValueError, TypeError, InvalidError):
            return "refused"
        finally:
            self.memory.drain_writes()


def plain(value):
    if isinstance(value, list):
        return list(map(plain, value))
    if hasattr(value, "score"):
        return plain(value.record), round(value.score, 6), value.match_reasons
    if hasattr(value, "record_count"):
        return value.model_dump(exclude={"oldest_record", "newest_record"})
    if hasattr(value, "embedding"):
        fields = value.model_dump(exclude={"id", "created_at", "last_accessed", "metadata"})
        return fields, json.dumps(value.metadata), value.embedding
    return value


def next_call(chance, has_root_records):
    """A description of a call, and the call."""
    pick, place = chance.choice, chance.randrange(100)
    bird, scope = pick(BIRDS), pick(SCOPES)
    parent = pick([None, "/", "/users", scope, f"{scope}/"])
    texts = [pick(BIRDS) + pick(DEEDS) for _ in range(chance.randint(1, 4))]
    unlike = list({text[0]: text for text in texts}.values())  # so no two merge into one record
    categories = chance.sample(CATEGORIES, chance.randint(0, 3))
    some = chance.sample(CATEGORIES, chance.randint(1, 2))
    metadata = {key: pick(VALUES) for key in chance.sample(KEYS, chance.randint(0, 3))}
    wanted = {pick(KEYS): pick([*VALUES, *NOT_JSON.values()])}
    fields = {
        "scope": pick([scope, scope, None]),
        "categories": pick([categories, categories, None]),
        "importance": pick([0, 0.25, 1 / 3, 1, None]),
        "metadata": metadata,
    }
    secret = {**KNOWN, "scope": "/private", "source": pick(SOURCES), "private": True}
    changes = {**fields, "content": pick([texts[0], None])}

    def like_a_stored_value(side):
        """A filter on a key that some record has, with a value that is equal or nearly so."""
        stored = record.metadata if (record := side.record(place)) else {}
        key, value = next(iter(stored.items()), ("n", None))
        near = [other for other in VALUES if other == value or str(other) == str(value)]
        return {key: near[place % len(near)] if near else value}

    calls = {
        "remember": lambda s: s.memory.remember(texts[0], **fields),
        "remember in a view": lambda s: s.memory.scope("/users").remember(texts[0], **fields),
        "remember privately": lambda s: s.memory.remember(f"Plover, private {place}", **secret),
        "batch": lambda s: s.memory.remember_many(unlike, **fields),
        "queued batches": lambda s: [s.memory.remember_many([t], **fields) for t in texts * 2],
        "update": lambda s: s.memory.update(s.id(place), **changes),
        "update badly": lambda s: s.memory.update(s.id(place), metadata=NOT_JSON),
        "recall": lambda s: s.memory.recall(bird, parent, limit=place % 5 + 1, depth="shallow"),
        "recall categories": lambda s: s.memory.recall(bird, parent, some, 99, "shallow"),
        "recall privately": lambda s: s.memory.recall("Plover", source=secret["source"]),
        "recall in a slice": lambda s: s.memory.slice([scope]).recall(bird, depth="shallow"),
        "list": lambda s: s.memory.list_records(parent, place % 5 - 1, place % 4 - 1),
        "describe": lambda s: [s.memory.info(parent), s.memory.list_scopes(parent)],
        "count": lambda s: [s.memory.tree(parent), s.memory.list_categories(parent)],
        "forget ids": lambda s: s.memory.forget(record_ids=[s.id(place), s.id(place + 1)[:8], ""]),
        "forget categories": lambda s: s.memory.forget(parent, some),
        "forget metadata": lambda s: s.memory.forget(scope, metadata_filter=wanted),
        "forget alike": lambda s: s.memory.forget(metadata_filter=like_a_stored_value(s)),
        "forget by all": lambda s: s.memory.forget(parent, some, s.time(place), wanted),
        "forget older": lambda s: s.memory.forget(older_than=s.time(-1 - place % 3)),
        "forget a scope": lambda s: None if has_root_records else s.memory.forget(scope),
        "reset": lambda s: s.memory.reset(scope if place % 4 else None),
        "copy the agent": lambda s: s.become(agent_with(s.memory).copy().memory),
        "copy the crew": lambda s: s.become(crew_with(crew_memory=s.memory).copy().memory),
        "copy": lambda s: s.become(pick_copy(s.memory)),
        "checkpoint": lambda s: s.through_a_checkpoint(held_by_agent=place % 2),
    }
    pick_copy = pick([copy.copy, lambda memory: type(memory)(**memory.model_dump())])
    name = pick([*calls, *["remember", "batch"] * 4, "update", "forget alike"])
    return (name, texts, changes, parent, some, wanted, place), calls[name]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_same_calls_give_the_same_results(tmp_path, monkeypatch, seed):
    fake_the_defaults(monkeypatch, tmp_path)
    stock = Stock(storage=str(tmp_path / "lance"), embedder={"name": "a"}, recency_weight=0)
    ours = Memory(path=tmp_path / "memory.json", embedder={"name": "b"}, recency_weight=0)
    stock, ours, chance, records = (
        Side(stock, tmp_path),
        Side(ours, tmp_path),
        random.Random(seed),
        [],
    )
    for _ in range(CALLS):
        description, call = next_call(chance, any(record.scope == "/" for record in records))
        assert ours.outcome(call) == stock.outcome(call), description
        records = stock.memory.list_records()
        assert plain(ours.memory.list_records()) == plain(records), description
    assert not (tmp_path / "default/memory").exists()


def ids_in(memory, scope):
    return [record.id for record in memory.list_records(scope)]


# A call, and which of the texts below are left after it: on LanceDB, and on the adapter.
DIFFERENCES = {
    "a scope is a whole name": (lambda m: m.forget("/ann", ["plan"]), "Owl", "Heron Owl"),
    "the root is in no scope": (lambda m: m.forget("/anna"), "Falcon", "Falcon Owl"),
    "no ids are no records": (lambda m: m.forget(record_ids=[]), "", "Falcon Heron Owl"),
    "a scope limits ids": (
        lambda m: m.forget("/ann", record_ids=ids_in(m, "/anna")),
        "Falcon Owl",
        "Falcon Heron Owl",
    ),
    "ids limit categories": (
        lambda m: m.forget(categories=["plan"], record_ids=ids_in(m, "/anna")),
        "",
        "Falcon Owl",
    ),
    "an age limits a scope": (
        lambda m: m.forget("/anna", older_than=datetime(2020, 1, 1)),
        "Falcon Owl",
        "Falcon Heron Owl",
    ),
    "a blank text is refused": (
        lambda m: m.remember_many([" "], **KNOWN),
        "Falcon Heron Owl _",
        "Falcon Heron Owl",
    ),
}


@pytest.mark.parametrize("name", DIFFERENCES)
def test_a_listed_difference(tmp_path, monkeypatch, name):
    fake_the_defaults(monkeypatch, tmp_path)
    call, *expected = DIFFERENCES[name]
    left = []
    for memory in (
        Stock(storage=str(tmp_path / "lance"), embedder=Embedder()),
        Memory(path=tmp_path / "memory.json", embedder=Embedder()),
    ):
        for text, scope in (("Falcon", "/ann"), ("Heron", "/anna"), ("Owl", "/")):
            memory.remember(text, **KNOWN | {"scope": scope})
        call(memory)
        memory.drain_writes()
        left.append(" ".join(sorted(text.replace(" ", "_") for text in contents(memory))))
    assert left == expected
