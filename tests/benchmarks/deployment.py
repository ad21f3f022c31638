"""Work on a whole home. Each function prints rows of one table."""

import os
import shutil
import time
from functools import partial

from memcli import Home, Memory
from tests.benchmarks.measuring import (
    MEMCLI,
    counter,
    facts,
    in_turn,
    measured,
    megabytes,
    memory_file,
    new_text,
    row,
    run,
)
from tests.support import FIXTURES, create, document, fact


def forget_all(folder, sizes=(1000, 10_000)):
    """Each file has 100 facts and no history. One in 100 has the word."""
    seconds, peaks = [], []
    for size in sizes:
        for number in range(size):
            path = memory_file(folder / "home/users", 100)
            if number % 100 == 0:
                path.write_bytes(path.read_bytes().replace(b'"User ', b'"User zebra ', 1))
        in_home = ("--all-files", "--home", folder / "home")
        [doctor] = in_turn(3, partial(run, *MEMCLI, "doctor", *in_home))
        os.sync()
        taken, peak = measured("forget", "--yes", "--word", "zebra", *in_home)
        seconds.append(taken)
        peaks.append(peak)
        run(*MEMCLI, "trace", "--strict", "--word", "zebra", *in_home)
        shutil.rmtree(folder / "home")
    few, many = (f"{size:,} files" for size in sizes)
    row(f"`forget --all-files`, {many}", seconds[1], "`doctor --all-files`", doctor)
    row("the same", seconds[1], few, seconds[0])
    row("its peak memory", peaks[1], few, peaks[0], unit=megabytes)


def forget_on_the_folder(folder, count=1000):
    """Each round forgets another word, which one fact has. The folder has a search index."""
    words = [f"zebra{letter}x" for letter in "abcdef"]
    entries = [fact(word, f"Keeps a {word} in the garden") for word in words]
    value, contenders = document(*entries, *facts(count)[len(words) :]), []
    for layout in ("folder", "json"):
        home = folder / layout
        (user := home / "users/ann").mkdir(parents=True)
        create(user if layout == "json" else home, layout, value)
        if layout == "folder":
            shutil.copytree(FIXTURES / "home-2.1/.retrieval", home / ".retrieval")
        Home(home).sync()
        command = [*MEMCLI, "forget", "--yes", "--home", home, "--user", "ann", "--word"]
        contenders.append(partial(_run_with_next, command, iter(words)))
    on_folder, on_json = in_turn(len(words) - 1, *contenders)
    row(f"folder, {count:,} facts: `forget`", on_folder, "on a JSON file", on_json)


def _run_with_next(command, arguments):
    run(*command, next(arguments))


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


def memory_with_many_agents(folder):
    word = facts(20)[0]["content"].split()[-1]
    homes = [user_with_agents(folder, count) for count in (10, 100)]
    for command in (("forget", "--word", word), ("prune", "--older-than", "0s")):
        few, many = (measured(*command, "--all-files", "--yes", "--home", it)[1] for it in homes)
        row(f"peak memory of `{command[0]}`, 100 agents", many, "10 agents", few, unit=megabytes)


def memory_with_many_deletes(folder):
    memory = Memory(path := memory_file(folder, 100_000))
    memory.clear()
    memory.add(new_text())
    add = measured("add", new_text(), "--file", path)[1]
    for command in (["preview"], ["status"], ["log", "--limit", "1"]):
        work = f"peak memory of `{' '.join(command)}`, after 100,000 deletes"
        row(work, measured(*command, "--file", path)[1], "`add`", add, unit=megabytes)
