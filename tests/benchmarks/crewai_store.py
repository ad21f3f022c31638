"""How far a JSON file goes as crewAI's store, beside LanceDB, with default-sized embeddings."""

import os
import tempfile
import time
from functools import partial

import numpy as np
from crewai.memory.storage.lancedb_storage import LanceDBStorage
from crewai.memory.types import MemoryRecord

from memcli.crewai import Backend
from tests.benchmarks.measuring import in_turn, new_text, row

DIMENSIONS = 3072
chance = np.random.default_rng(0)


def embedding():
    return (chance.normal(size=DIMENSIONS) / DIMENSIONS**0.5).tolist()


def records(count):
    return [MemoryRecord(content=new_text(), embedding=embedding()) for _ in range(count)]


def seconds_of(call, argument):
    start = time.perf_counter()
    call(argument)
    return time.perf_counter() - start


def save(storage):
    return seconds_of(storage.save, records(1))


def search(storage):
    return seconds_of(storage.search, embedding())


def after_a_save(storage):
    save(storage)
    return search(storage)


def measure(folder, count):
    path = os.path.join(folder, "memory.json")
    ours, theirs = Backend(path), LanceDBStorage(os.path.join(folder, "lance"))
    for storage in (ours, theirs):
        storage.save(records(count))
    size = f"{count:,} records"
    for work, timed in (("save", save), ("search", search), ("search after a save", after_a_save)):
        own, other = in_turn(15, partial(timed, ours), partial(timed, theirs))
        row(f"crewAI {work}, {size}", own, "LanceDB", other)

    def after_anothers_save():
        Backend(path).save(records(1))
        return search(ours)

    own, other = in_turn(5, after_anothers_save, partial(after_a_save, theirs))
    row(f"crewAI search after another writer's save, {size}", own, "LanceDB", other)


if __name__ == "__main__":
    for count in (1000, 5000):
        with tempfile.TemporaryDirectory() as folder:
            measure(folder, count)
