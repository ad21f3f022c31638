"""How far a JSON file goes as crewAI's store, beside LanceDB, with default-sized embeddings."""

import os
import tempfile

import numpy as np
from crewai.memory.storage.lancedb_storage import LanceDBStorage
from crewai.memory.types import MemoryRecord

from memcli.crewai import Backend
from tests.benchmarks.measuring import in_turn, megabytes, new_text, shown

DIMENSIONS = 3072
chance = np.random.default_rng(0)


def embedding():
    return (chance.normal(size=DIMENSIONS) / DIMENSIONS**0.5).tolist()


def records(count):
    return [MemoryRecord(content=new_text(), embedding=embedding()) for _ in range(count)]


def measure(folder, count):
    path = os.path.join(folder, "memory.json")
    ours, theirs = Backend(path), LanceDBStorage(os.path.join(folder, "lance"))
    for storage in (ours, theirs):
        storage.save(records(count))
    times = [
        *in_turn(5, lambda: ours.save(records(1)), lambda: theirs.save(records(1))),
        *in_turn(5, lambda: ours.search(embedding()), lambda: theirs.search(embedding())),
    ]
    print(f"| {count:,} | {megabytes(os.path.getsize(path))} | {' | '.join(map(shown, times))} |")


if __name__ == "__main__":
    print("\n| records | file | save | LanceDB's | search | LanceDB's |\n" + "| --- " * 6 + "|")
    for count in (100, 1000, 5000):
        with tempfile.TemporaryDirectory() as folder:
            measure(folder, count)
