"""How long things take. Each function prints rows of one table."""

import fcntl
import json
import os
import shutil
import sys
import time
from pathlib import Path

import orjson

from memcli import Memory
from tests.benchmarks.measuring import (
    facts,
    in_turn,
    megabytes,
    memory_file,
    new_text,
    peak_bytes,
    row,
    run,
    shown,
)
from tests.support import Terminal, fact, load, next_line, plus, save, started, texts

MEMCLI, SQLITE_UTILS = (Path(sys.executable).with_name(name) for name in ("memcli", "sqlite-utils"))
JQ_ADD = """jq --arg x "$2" '.facts += [{id: $x, content: $x}]' "$1" > "$1~" && mv "$1~" "$1" """


def adding(path):
    return lambda: run(MEMCLI, "add", new_text(), "-f", path)


def adding_with_jq(path):
    return lambda: run("flock", f"{path}.lock", "sh", "-c", JQ_ADD, "sh", path, new_text())


def small_add(folder):
    insert = [SQLITE_UTILS, "insert", folder / "facts.db", "facts", "-"]
    run(*insert, stdin=orjson.dumps(facts(100)))
    ours, sqlite, jq = in_turn(
        40,
        adding(memory_file(folder, 100)),
        lambda: run(*insert, stdin=orjson.dumps(fact("x", new_text()))),
        adding_with_jq(memory_file(folder, 100)),
    )
    row("`memcli add`, 100 facts", ours, "`sqlite-utils insert`", sqlite)
    row("`memcli add`, 100 facts", ours, "`flock` + `jq` + `mv`", jq)


def large_add(folder):
    path = memory_file(folder, 100_000)
    ours, jq = in_turn(9, adding(path), adding_with_jq(memory_file(folder, 100_000)))
    untouched = [memory_file(folder, 100_000) for _ in range(4)]
    (first,) = in_turn(3, lambda: adding(untouched.pop())())
    size, peak = path.stat().st_size, peak_bytes(MEMCLI, "add", new_text(), "-f", path)
    work = f"`memcli add`, 100,000 facts ({size / 1e6:.0f} MB)"
    row(work, ours, "`flock` + `jq` + `mv`", jq)
    row("the first one, which starts history", first, "`flock` + `jq` + `mv`", jq)
    row("its peak memory", peak, "the file", size, megabytes)


def floor_add(path):
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        value = orjson.loads(path.read_bytes())
        value["facts"].append(fact("x", new_text()))
        with open(f"{path}.tmp", "wb", buffering=0) as file:
            file.write(orjson.dumps(value, option=orjson.OPT_INDENT_2))
            os.fsync(file.fileno())
        os.replace(f"{path}.tmp", path)
        os.fsync(parent := os.open(path.parent, os.O_RDONLY))
        os.close(parent)


def ten_adds(folder, add):
    """Seconds for an add to a file that is in use, and stays near 100 facts."""
    add(path := memory_file(folder, 95))
    start = time.perf_counter()
    for _ in range(10):
        add(path)
    return (time.perf_counter() - start) / 10


def library_add(folder, deer_flow_create=None):
    import tinydb

    def tiny_add(path):
        if not (database := path.with_name("tiny.json")).exists():
            database.write_bytes(
                orjson.dumps({"_default": {str(n): f for n, f in enumerate(facts(95), 1)}})
            )
        with tinydb.TinyDB(database) as table:
            table.insert(fact("x", new_text()))

    adds = (lambda path: Memory(path).add(new_text()), floor_add, tiny_add)
    ours, floor, tiny = in_turn(40, *(lambda add=add: ten_adds(folder, add) for add in adds))
    row("`Memory.add`, 100 facts", ours, "the floor", floor)
    row("`Memory.add`, 100 facts", ours, "TinyDB (no lock, writes in place)", tiny)
    if deer_flow_create:
        row("`Memory.add`, 100 facts", ours, "deer-flow 2.1's create", deer_flow_create())


def long_history(folder):
    aged, fresh = memory_file(folder, 100), memory_file(folder, 100)
    memory = Memory(aged)
    for _ in range(5000):
        memory.delete(memory.add(new_text()).id)
    for name, work in (("add", adding), ("list", lambda p: lambda: run(MEMCLI, "list", "-f", p))):
        old, new = in_turn(60, work(aged), work(fresh))
        row(f"`memcli {name}` after 10,000 revisions", old, "on a fresh file", new)
    old, new = in_turn(100, *(lambda p=p: Memory(p).add(new_text()) for p in (aged, fresh)))
    row("`Memory.add` after 10,000 revisions", old, "on a fresh file", new)


def batch(folder):
    for count in (1000, 100_000):

        def timed(*arguments, stdin=b"", count=count):
            Memory(path := memory_file(folder, count)).snapshot()
            start = time.perf_counter()
            run(MEMCLI, *arguments, "-f", path, stdin=stdin)
            seconds = time.perf_counter() - start
            shutil.rmtree(path.parent)
            return seconds

        ids = [entry["id"] for entry in facts(count)[:: count // 1000]]
        changes = [
            [
                {"op": "add", "content": new_text()},
                {"op": "update", "id": fact_id, "content": new_text()},
                {"op": "delete", "id": fact_id},
            ][number % 3]
            for number, fact_id in enumerate(ids)
        ]
        lines = "\n".join(map(json.dumps, changes)).encode()
        many, one = in_turn(
            15,
            lambda s=lines: timed("apply", "-", stdin=s),
            lambda: timed("add", "x"),
        )
        row(f"`apply`, 1,000 changes, {count:,} facts", many, "one `add`", one)


def scaling(folder):
    def merging(path):
        snapshot = Memory(path).snapshot()

        def merge():
            edited = orjson.dumps(
                {**snapshot, "facts": [*snapshot["facts"], {"content": new_text()}]}
            )
            start = time.perf_counter()
            run(MEMCLI, "merge", "-", "-f", path, stdin=edited)
            return time.perf_counter() - start

        return merge

    def running(*arguments):
        return lambda path: lambda: run(MEMCLI, *arguments, "-f", path)

    for name, work in {
        "list": running("list"),
        "search": running("search", "green tea"),
        "merge": merging,
        "doctor": running("doctor"),
        "dedupe": running("dedupe"),
        "dedupe --similar 0.9": running("dedupe", "--similar", "0.9"),
    }.items():
        large, small = in_turn(3, *(work(memory_file(folder, n)) for n in (100_000, 10_000)))
        row(f"`{name}`, 100,000 facts", large, "10,000 facts", small)


def many_files(folder):
    parse = (
        "import glob, orjson, sys\n"
        "for path in glob.glob(sys.argv[1] + '/users/*/memory.json'):\n"
        "    with open(path, 'rb') as file: orjson.loads(file.read())"
    )
    doctor, peaks = [MEMCLI, "doctor", "--all-files", "--home", folder], []
    for more in (1000, 9000):
        for _ in range(more):
            memory_file(folder / "users", 100)
        peaks.append(peak_bytes(*doctor))
    contenders = (lambda: run(*doctor), lambda: run(sys.executable, "-c", parse, folder))
    ours, floor = in_turn(3, *contenders)
    row("`doctor --all-files`, 10,000 files", ours, "parsing them with orjson", floor)
    row("its peak memory", peaks[1], "1,000 files", peaks[0], unit=megabytes)
    run(MEMCLI, "sync", "--all-files", "--home", folder)
    ours, floor = in_turn(3, *contenders)
    row("the same, when each has a history", ours, "parsing them with orjson", floor)


def terminal_list(folder):
    path = memory_file(folder, 10_000)
    drawn, piped = in_turn(
        5, lambda: Terminal("list", "-f", path).finish(), lambda: run(MEMCLI, "list", "-f", path)
    )
    row("`list` at a terminal, 10,000 facts", drawn, "into a pipe", piped)


def watching(folder):
    memory = Memory(path := memory_file(folder, 100))
    watch = started("watch", "-f", path)
    next_line(watch.stderr)
    delays = []
    for entry in facts(100)[:40]:
        stale = load(path)
        memory.delete(entry["id"])
        save(path, plus(stale))
        start = time.perf_counter()
        next_line(watch.stdout)
        delays.append(time.perf_counter() - start)
        assert entry["content"] not in texts(path)

    def cpu_seconds():
        fields = Path(f"/proc/{watch.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    before = cpu_seconds()
    time.sleep(10)
    idle = (cpu_seconds() - before) / 10
    watch.terminate()
    row("`watch` heals, slowest of 40", max(delays), "the promise", 0.2)
    print(f"| `watch` idle | {shown(idle)} of CPU a second | | | |")
