"""What the warnings of `add` cost in a deer-flow home, and `preview` beside `list`."""

from memcli import Memory
from tests.benchmarks.measuring import in_turn, memory_file, new_text, row, run
from tests.support import COMMAND

# As long as deer-flow's own, which is mostly comments.
CONFIG = "# A line of the example configuration\n" * 3400 + "memory:\n  max_facts: 100\n"


def in_a_home(folder, count):
    plain = memory_file(folder, count)
    (path := plain.parent / ".deer-flow/users/ann/memory.json").parent.mkdir(parents=True)
    (plain.parent / "config.yaml").write_text(CONFIG)
    return plain.rename(path)


def warnings_of_add(folder, sizes=((20, 15), (100, 15), (100_000, 5))):
    for count, rounds in sizes:
        paths = in_a_home(folder, count), memory_file(folder, count)
        memories = [Memory(path, on_warning=lambda _: None) for path in paths]
        for work, adders in (
            ("`add`", [lambda p=p: run(*COMMAND, "add", new_text(), "-f", p) for p in paths]),
            ("`Memory.add`", [lambda m=m: m.add(new_text()) for m in memories]),
        ):
            inside, outside = in_turn(rounds, *adders)
            row(f"{work} in a home, {count:,} facts", inside, "outside a home", outside)


def preview(folder, count=500):
    path = in_a_home(folder, count)
    previewing, listing = in_turn(
        9, lambda: run(*COMMAND, "preview", "-f", path), lambda: run(*COMMAND, "list", "-f", path)
    )
    row(f"`preview`, {count:,} facts", previewing, "`list`", listing)
