"""Work on a whole home. Each function prints rows of one table."""

import shutil
import sys
import time

from memcli import Home, Memory
from tests.benchmarks.measuring import (
    counter,
    facts,
    in_turn,
    megabytes,
    memory_file,
    new_text,
    peak_bytes,
    row,
    run,
)
from tests.support import FIXTURES

MEMCLI = [sys.executable, "-m", "memcli"]


def forget_all(folder, sizes=(1000, 10_000)):
    """Each file has 100 facts and no history, and loses some. A second run gives the memory."""
    first, second = (fact["content"].split()[-1] for fact in facts(100)[:2])
    seconds, peaks = [], []
    for size in sizes:
        for _ in range(size):
            memory_file(folder / "home/users", 100)
        forget = [*MEMCLI, "forget", "--all-files", "--yes", "--json", "--home", folder / "home"]
        start = time.perf_counter()
        run(*forget, "--word", first)
        seconds.append(time.perf_counter() - start)
        peaks.append(peak_bytes(*forget, "--word", second))
        run(*MEMCLI, "trace", "--all-files", "--strict", "--home", folder / "home", "--word", first)
        shutil.rmtree(folder / "home")
    few, many = (f"{size:,} files" for size in sizes)
    row(f"`forget --all-files`, {many}", seconds[1], few, seconds[0])
    row("its peak memory", peaks[1], few, peaks[0], unit=megabytes)


def user_with_agents(folder, count):
    """A user on deer-flow 2.1's folder. Each agent has 20 facts, and 10 commits in history."""
    home = shutil.copytree(FIXTURES / "home-2.1", folder / str(next(counter)))
    shutil.rmtree(home / "users/ann/agents/coder")
    for number in range(count):
        agent = Memory.locate("ann", f"agent-{number}", home, on_warning=lambda notice: None)
        for pair in zip(facts(20)[::2], facts(20)[1::2], strict=True):
            agent.apply([{"op": "add", "content": own["content"]} for own in pair])
    return home


def many_agents(folder):
    """The word is in one fact of each agent."""
    word = facts(20)[0]["content"].split()[-1]
    homes = {count: user_with_agents(folder, count) for count in (1, 3, 30)}

    def forget(count):
        home = shutil.copytree(homes[count], folder / str(next(counter)))
        start = time.perf_counter()
        results = Home(home, on_warning=lambda notice: None).forget(word=word)
        assert sum(bool(result.deleted) for result in results.values()) == count
        return time.perf_counter() - start

    few, many = in_turn(5, lambda: forget(3), lambda: forget(30))
    row("`Home.forget`, one user with 30 agents", many, "3 agents", few)

    def add(count):
        Memory.locate("ann", "agent-0", homes[count], on_warning=lambda _: None).add(new_text())

    alone, among = in_turn(40, lambda: add(1), lambda: add(30))
    row("`Memory.add` by one of 30 agents", among, "by a single agent", alone)
