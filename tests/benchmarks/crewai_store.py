"""How far a JSON file goes as crewAI's store, with embeddings of its default size."""

import os
import tempfile

import numpy as np
from crewai.memory.types import MemoryRecord

from memcli.crewai import Backend
from tests.benchmarks.measuring import in_turn, megabytes, new_text, shown

DIMENSIONS = 3072
chance = np.random.default_rng(0)


def embedding():
    return (chance.normal(size=DIMENSIONS) / DIMENSIONS**0.5).tolist()


def records(count):
    return [MemoryRecord(content=new_text(), embedding=embedding()) for _ in range(count)]


def measure(path, count):
    backend = Backend(path)
    backend.save(records(count))
    save, search = in_turn(5, lambda: backend.save(records(1)), lambda: backend.search(embedding()))
    print(f"| {count:,} | {megabytes(os.path.getsize(path))} | {shown(save)} | {shown(search)} |")


if __name__ == "__main__":
    print("\n| records | file | save | search |\n| --- | --- | --- | --- |")
    for count in (100, 1000, 5000):
        with tempfile.TemporaryDirectory() as folder:
            measure(os.path.join(folder, "memory.json"), count)
