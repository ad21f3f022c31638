"""Inputs that are built to be slow, each at two sizes."""

import gc
import json
import shutil
from contextlib import suppress

from memcli import MemcliError, Memory
from tests.benchmarks.measuring import counter, in_turn, row
from tests.folder.stock import file_of
from tests.support import FIXTURES, TEA, document, save, with_summary


def items(count, indent=""):
    return "".join(f"{indent}- fact {number}\n" for number in range(count))


def entity(size):
    observations = [f"fact {number}" for number in range(size)]
    return json.dumps({"name": "n" * size, "observations": observations})


def table(columns):
    return ",".join(["content", *(f"c{n}" for n in range(columns))]) + "\n" + "x," * columns + "x\n"


# For each, the smaller size, the format, and the text.
IMPORTS = {
    "a Markdown item of `a (`, bytes": (
        6000,
        "markdown",
        lambda n: f"## Facts: x\n- {'a (' * (n // 3)})",
    ),
    "unclosed `<!--`, lines": (2000, "markdown", lambda n: "<!-- a.\n" * n),
    "a heading, characters and items": (2000, "markdown", lambda n: f"## {'h' * n}\n{items(n)}"),
    "a lead-in, characters and items": (
        2000,
        "markdown",
        lambda n: f"- {'h' * n}:\n{items(n, '  ')}",
    ),
    "an entity's name, characters and items": (2000, "mcp", entity),
    "a CSV, columns": (850, "csv", table),
    "combining marks in a row": (3000, "lines", lambda n: "a" + "\u0315\u0300" * (n // 2)),
}
FRONT_MATTERS = {
    "aliases of a long text, bytes": (
        2000,
        lambda n: f"a: &a {'x' * (n // 2)}\nb: [{'*a, ' * (n // 8)}]",
    ),
    "a base-60 float, parts": (200, lambda n: "x: " + "59:" * n + "0.5"),
    "a hex number, digits": (4000, lambda n: "x: 0x" + "f" * n),
}


def hostile_inputs(folder):
    def new_path():
        return folder / f"{next(counter)}.json"

    def importing(form, text):
        memory = Memory(new_path(), on_warning=lambda _: None)
        return lambda: memory.import_facts(text.encode(), format=form, dry_run=True)

    def auditing(count):
        uploads = " ".join(f"Read /mnt/user-data/uploads/f{n}.pdf today." for n in range(count))
        save(path := new_path(), with_summary(document(), uploads))
        return Memory(path).audit

    def reading(front_matter):
        root = shutil.copytree(FIXTURES / "home-2.1", new_path()) / "users/ann"
        file = file_of(root, TEA)
        file.write_text(file.read_text().replace("\n---\n", f"\n{front_matter}\n---\n", 1))
        return Memory(root / "memory.json").facts

    compare("`audit` on a summary, upload paths", 80, auditing)
    for name, (size, form, text) in IMPORTS.items():
        compare(f"`import` of {name}", size, lambda n, f=form, t=text: importing(f, t(n)))
    for name, (size, text) in FRONT_MATTERS.items():
        compare(f"front matter with {name}", size, lambda n, t=text: reading(t(n)))


def compare(name, size, prepared):
    large, small = Attempt(prepared(10 * size)), Attempt(prepared(size))
    gc.disable()  # as the command does
    times = in_turn(7, large, small)
    gc.enable()
    row(f"{name}: {10 * size:,}{large.verdict}", times[0], f"{size:,}{small.verdict}", times[1])


class Attempt:
    def __init__(self, work):
        self.work, self.verdict = work, " (refused)"

    def __call__(self):
        with suppress(MemcliError):
            self.work()
            self.verdict = ""
