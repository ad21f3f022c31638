"""Two costs that must not jump: forgetting many facts, and reading after many forgets."""

import shutil
import time

from memcli import Memory
from tests.benchmarks.measuring import counter, facts, in_turn, memory_file, row
from tests.support import fact, plus, save

SUMMARY_REVISIONS, NEW_FACTS = 200, 200


def opened(path):
    return Memory(path, on_warning=lambda _: None)


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def _forgetting(folder, count):
    """Each call forgets all the facts in a fresh copy of one memory."""
    template = memory_file(folder, count)
    sentences = [f"{entry['content']}." for entry in facts(SUMMARY_REVISIONS + 5)]
    for number in range(SUMMARY_REVISIONS):
        opened(template).set_summary("topOfMind", " ".join(sentences[number : number + 5]))

    def forget():
        copy = shutil.copytree(template.parent, folder / str(next(counter)))
        return cpu_seconds(lambda: opened(copy / template.name).forget(category="context"))

    return forget


def forgetting_many(folder, counts=(50, 167, 400, 500, 1500), rounds=3):
    for count in counts:
        many, few = in_turn(rounds, _forgetting(folder, 3 * count), _forgetting(folder, count))
        work = f"Forget {3 * count:,} facts, with {SUMMARY_REVISIONS} summary revisions (CPU)"
        row(work, many, f"{count:,} facts", few)


def _reading(folder, forgets):
    """Each call reads a file to which an outside writer has just added facts."""
    memory = opened(path := memory_file(folder, 100))
    for number in range(forgets):
        # Of many lengths, as names and addresses are.
        memory.forget(match=f"Name{number}" + "xyz street"[: number % 10] + "q" * (number % 31))
    news = (fact(f"new-{n}", entry["content"]) for n, entry in enumerate(facts(NEW_FACTS)))
    save(path, plus(memory.snapshot(), *news))
    assert len(memory.facts()) == 100 + NEW_FACTS
    return lambda: cpu_seconds(opened(path).facts)


def reading_after_forgets(folder, forgets=200, rounds=9):
    many, one = in_turn(rounds, _reading(folder, forgets), _reading(folder, 1))
    work = f"Read {NEW_FACTS} new outside facts after {forgets} `forget --match` (CPU)"
    row(work, many, "after one", one)
