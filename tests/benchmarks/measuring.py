"""Test data, and timing contenders in turn so that a noisy moment costs them all alike."""

import itertools
import random
import statistics
import subprocess
import sys
import time
from functools import cache

import orjson

from tests.support import document, fact

counter = itertools.count()
MEMCLI = [sys.executable, "-m", "memcli"]
# Through a small process in between: a child starts with its parent's peak of memory.
_MEASURED = (
    "import resource, subprocess, sys, time; start = time.perf_counter();"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@cache
def facts(count):
    """About 300 bytes each in the file. Words follow Zipf's law, as they do in prose."""
    chance = random.Random(count)
    words = [
        "".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(3, 8))) for _ in range(20_000)
    ]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    words[50:52] = "green", "tea"
    return [
        fact(
            f"fact_{number:08x}",
            "User " + " ".join(chance.choices(words, cum_weights=weights, k=14)),
            confidence=chance.randint(50, 100) / 100,
            source="11111111-2222-4333-8444-555555555555",
        )
        for number in range(count)
    ]


@cache
def _raw(count):
    return orjson.dumps(document(*facts(count)), option=orjson.OPT_INDENT_2)


def memory_file(folder, count):
    (path := folder / str(next(counter)) / "memory.json").parent.mkdir(parents=True)
    path.write_bytes(_raw(count))
    return path


def new_text():
    return f"A new fact, number {next(counter)}"


def run(*command, stdin=b""):
    subprocess.run(
        list(map(str, command)),
        input=stdin,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=True,
    )


def peak_bytes(*command):
    """Through a small process in between: a child starts with its parent's peak."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return 1024 * int(subprocess.check_output([sys.executable, "-c", measure, *map(str, command)]))


def measured(*arguments):
    """The seconds and the peak bytes of a command of memcli's."""
    command = [sys.executable, "-c", _MEASURED, *MEMCLI, *map(str, arguments)]
    seconds, peak = subprocess.check_output(command, stderr=subprocess.DEVNULL).split()
    return float(seconds), 1024 * int(peak)


def in_turn(rounds, *contenders):
    """The median seconds of each, after one round to warm up. One may return its own time."""
    times = [[] for _ in contenders]
    for _ in range(rounds + 1):
        for own, contender in zip(times, contenders, strict=True):
            start = time.perf_counter()
            stated = contender()
            own.append(stated if type(stated) is float else time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in times]


def shown(seconds):
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{0 if seconds >= 0.01 else 2}f} ms"


def megabytes(size):
    return f"{size / 1e6:.0f} MB"


def row(work, ours, peer, theirs, unit=shown):
    print(f"| {work} | {unit(ours)} | {peer} | {unit(theirs)} | {ours / theirs:.3g} |", flush=True)
