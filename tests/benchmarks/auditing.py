"""How long `audit` takes."""

import subprocess
import sys

from tests.benchmarks.measuring import in_turn, memory_file, new_text, row, run
from tests.benchmarks.speed import MEMCLI
from tests.support import fact, load, plus, save


def auditing(path):
    def audit():
        ran = subprocess.run([MEMCLI, "audit", "-f", path], capture_output=True)
        assert ran.returncode in (0, 1), ran.stderr

    return audit


def audit_speed(folder):
    plain, worst = memory_file(folder, 500), memory_file(folder, 498)
    # These two make it compile the vendors' patterns, and load ftfy.
    save(worst, plus(load(worst), fact("a", "AKIA" + "Q7ZK" * 4), fact("b", "Runs a cafÃ©")))
    ours, loaded, listing = in_turn(
        15, auditing(plain), auditing(worst), lambda: run(MEMCLI, "list", "-f", plain)
    )
    row("`audit`, 500 facts", ours, "`list`", listing)
    row("`audit`, 500 facts with a secret and mojibake", loaded, "`list`", listing)
    for count in (5000, 100_000):
        large, small = in_turn(3, *(auditing(memory_file(folder, n)) for n in (count, count // 10)))
        row(f"`audit`, {count:,} facts", large, f"{count // 10:,} facts", small)


def check_of_secrets(folder):
    """`add`, beside itself with the check taken out."""
    path, start = memory_file(folder, 100), "from memcli.__main__ import start; start()"
    without = "import memcli._store.commit as it; it.screened = lambda _, change, *rest: change; "
    loaded = "import memcli._store.commit; "

    def adding(prelude, text):
        command = sys.executable, "-c", f"import gc; gc.disable(); {prelude}{start}"
        return lambda: run(*command, "add", f"{text} {new_text()}", "-f", path)

    for name, text in (
        ("a plain text", ""),
        ("a text that says `key`", "Keeps the key by the door"),
        ("a text that says `password`", "The password is long, and is"),
        ("a text with a path", "Works on src/Billing2/invoice_totals.py"),
        ("a Chinese text", "用户喜欢喝绿茶——每天早上都喝"),
        ("a Russian text", "Любит зелёный чай"),
    ):
        ours, bare = in_turn(60, adding(loaded, text), adding(without, text))
        row(f"`add` of {name}", ours, "with no check of secrets", bare)
