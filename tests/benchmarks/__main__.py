"""Measure memcli and its peers in turn, and print the tables of docs/performance.md."""

import argparse
import compileall
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import losses, speed
from tests.hosts.deerflow_hosts import Host21, host_in
from tests.support import ROOT

PARTS = (
    "small_add large_add library_add long_history batch scaling many_files terminal_list watching"
)

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
parser.add_argument("only", nargs="*", help=f"some of: {PARTS} losses")
parser.add_argument("--deer-flow", action="append", default=[], type=Path, metavar="CHECKOUT")
parser.add_argument("--deer-flow-python", default=sys.executable, metavar="PYTHON")
parser.add_argument("--crewai-python", metavar="PYTHON", help="one that has memcli[crewai]")
options = parser.parse_args()
compileall.compile_dir(ROOT / "memcli", quiet=1)  # as pip does for the peers


def deer_flow(job, checkout):
    with tempfile.TemporaryDirectory() as home:
        peer = [
            options.deer_flow_python,
            "-m",
            "tests.benchmarks.deerflow_peer",
            job,
            checkout,
            home,
        ]
        return subprocess.check_output(peer, text=True, stderr=subprocess.DEVNULL)


print(platform.machine(), f"{os.cpu_count()} cores", f"Python {platform.python_version()}\n")
print("| work | memcli | beside | takes | ratio | target |\n| --- | --- | --- | --- | --- | --- |")
for part in PARTS.split():
    if part in options.only or not options.only:
        newer = [c for c in options.deer_flow if host_in(c)[0] is Host21 and part == "library_add"]
        with tempfile.TemporaryDirectory() as folder:
            getattr(speed, part)(
                Path(folder), *(lambda c=c: float(deer_flow("create", c)) for c in newer[:1])
            )

if "losses" in options.only or not options.only:
    print("\n| writer | errors | adds lost | deletes undone |\n| --- | --- | --- | --- |")
    for name, writer in {
        "memcli": losses.with_memcli,
        "`jq` + `mv`": losses.with_jq,
        "TinyDB": losses.with_tinydb,
    }.items():
        with tempfile.TemporaryDirectory() as folder:
            losses.count_losses(name, writer(Path(folder) / "memory.json"))
    for checkout in options.deer_flow:
        print(deer_flow("losses", checkout), end="")

if options.crewai_python:
    sys.stdout.flush()
    subprocess.run([options.crewai_python, "-m", "tests.benchmarks.crewai_store"], check=True)
