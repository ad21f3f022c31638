"""What concurrent writers lose: 8 processes each add 50 facts and delete 50."""

import contextlib
import json
import subprocess
from typing import NamedTuple

from memcli import Memory
from tests.support import document, fact, forking, in_processes, load, save

PAIRS = [(writer, number) for writer in range(8) for number in range(50)]
OLD = [fact(f"old-{w}-{n}", f"old {w} {n}") for w, n in PAIRS]


class Writer(NamedTuple):
    add: object
    delete: object
    facts: object


def count_losses(name, writer):
    failed = forking.Array("b", 2 * len(PAIRS))

    def work(own):
        for place, (w, n) in enumerate(PAIRS):
            for offset, write, value in (
                (0, writer.add, f"new {w} {n}"),
                (len(PAIRS), writer.delete, f"old-{w}-{n}"),
            ):
                if w == own:
                    failed[offset + place] = True
                    with contextlib.suppress(Exception):
                        write(value)
                        failed[offset + place] = False

    in_processes(work, 8)
    try:
        found = {entry["content"] for entry in writer.facts()}
    except ValueError:
        print(f"| {name} | {sum(failed)} | the file is corrupt | the file is corrupt |", flush=True)
        return
    lost = sum(f"new {w} {n}" not in found and not failed[i] for i, (w, n) in enumerate(PAIRS))
    back = sum(
        f"old {w} {n}" in found and not failed[len(PAIRS) + i] for i, (w, n) in enumerate(PAIRS)
    )
    print(f"| {name} | {sum(failed)} | {lost} | {back} |", flush=True)


def with_memcli(path):
    save(path, document(*OLD))
    memory = Memory(path)
    return Writer(memory.add, memory.delete, memory.facts)


def with_jq(path):
    save(path, document(*OLD))

    def jq(program):
        script = f'jq --arg x "$2" \'{program}\' "$1" > "$1.$$" && mv "$1.$$" "$1"'
        return lambda value: subprocess.run(["sh", "-c", script, "sh", path, value], check=True)

    add, delete = jq(".facts += [{id: $x, content: $x}]"), jq("del(.facts[] | select(.id == $x))")
    return Writer(add, delete, lambda: load(path)["facts"])


def with_tinydb(path):
    from tinydb import TinyDB, where

    path.write_text(json.dumps({"_default": dict(enumerate(OLD, 1))}))

    def using(change):
        def write(value=None):
            with TinyDB(path) as table:
                return change(table, value)

        return write

    return Writer(
        using(lambda table, text: table.insert(fact(text, text))),
        using(lambda table, fact_id: table.remove(where("id") == fact_id)),
        using(lambda table, _: table.all()),
    )
