"""How long `audit` takes."""

import subprocess

from tests.benchmarks.measuring import in_turn, memory_file, row, run
from tests.benchmarks.speed import MEMCLI
from tests.support import fact, load, plus, save


def auditing(path):
    def audit():
        ran = subprocess.run([MEMCLI, "audit", "-f", path], capture_output=True)
        assert ran.returncode in (0, 1), ran.stderr

    return audit


def audit_speed(folder):
    plain, worst = memory_file(folder, 500), memory_file(folder, 498)
    # These two make it load detect-secrets and ftfy.
    save(worst, plus(load(worst), fact("a", "AKIA" + "Q7ZK" * 4), fact("b", "Runs a cafÃ©")))
    ours, loaded, listing = in_turn(
        15, auditing(plain), auditing(worst), lambda: run(MEMCLI, "list", "-f", plain)
    )
    row("`audit`, 500 facts", ours, "`list`", listing)
    row("`audit`, 500 facts with a secret and mojibake", loaded, "`list`", listing)
    for count in (5000, 100_000):
        large, small = in_turn(3, *(auditing(memory_file(folder, n)) for n in (count, count // 10)))
        row(f"`audit`, {count:,} facts", large, f"{count // 10:,} facts", small)
