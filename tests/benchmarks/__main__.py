"""Measure memcli and its peers in turn, and print the figures for docs/performance.md."""

import argparse
import compileall
import os
import platform
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.benchmarks import (
    auditing,
    deployment,
    erasure,
    hostile,
    losses,
    mending,
    operating,
    previewing,
    speed,
)
from tests.hosts.deerflow_hosts import Host21, host_in
from tests.support import ROOT


def in_deer_flow(checkout, module, *arguments):
    """Each version needs its own imports, and so a process of its own."""
    python = options.deer_flow_python[
        options.deer_flow.index(checkout) % len(options.deer_flow_python)
    ]
    command = [python, "-m", f"tests.benchmarks.{module}", *arguments]
    env = {**os.environ, "DEER_FLOW_SRC": str(checkout)}
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, env=env)


def library_add(folder):
    def create(checkout):
        return float(in_deer_flow(checkout, "deerflow_peer", "create", checkout, folder))

    speed.library_add(folder, *(partial(create, checkout) for checkout in newer))


def on_the_folder(_):
    for checkout in newer:
        print(in_deer_flow(checkout, "folder"), end="")


def adapters(_):
    for checkout in newer:
        print(in_deer_flow(checkout, "adapters"), end="")


def lost_writes(folder):
    print("\n| writer | errors | adds lost | deletes undone |\n| --- | --- | --- | --- |")
    writers = {
        "memcli": losses.with_memcli,
        "`jq` + `mv`": losses.with_jq,
        "TinyDB": losses.with_tinydb,
    }
    for name, writer in writers.items():
        losses.count_losses(name, writer(Path(tempfile.mkdtemp(dir=folder)) / "memory.json"))
    for checkout in options.deer_flow:
        home = tempfile.mkdtemp(dir=folder)
        print(in_deer_flow(checkout, "deerflow_peer", "losses", checkout, home), end="")


def crewai(_):
    if options.crewai_python:
        subprocess.run([options.crewai_python, "-m", "tests.benchmarks.crewai_store"], check=True)


PARTS = {
    part.__name__: part
    for part in (
        *(speed.small_add, speed.large_add, library_add, speed.long_history, speed.batch),
        *(speed.scaling, speed.terminal_list, speed.watching, on_the_folder, adapters),
        *(erasure.forgetting_many, erasure.reading_after_forgets, mending.mending_summaries),
        *(
            auditing.audit_speed,
            auditing.check_of_secrets,
            previewing.preview,
            previewing.warnings_of_add,
        ),
        *(hostile.hostile_inputs, speed.many_files, deployment.forget_all),
        *(
            deployment.many_agents,
            deployment.forget_on_the_folder,
            deployment.memory_with_many_agents,
            deployment.memory_with_many_deletes,
            operating.whole_home,
            crewai,
            lost_writes,
        ),
    )
}

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
parser.add_argument("only", nargs="*", help=f"some of: {' '.join(PARTS)}")
parser.add_argument("--deer-flow", action="append", default=[], type=Path, metavar="CHECKOUT")
parser.add_argument(
    "--deer-flow-python", action="append", metavar="PYTHON", help="for each, or all"
)
parser.add_argument("--crewai-python", metavar="PYTHON", help="one that has memcli[crewai]")
options = parser.parse_args()
options.deer_flow_python = options.deer_flow_python or [sys.executable]
newer = [checkout for checkout in options.deer_flow if host_in(checkout)[0] is Host21][:1]
compileall.compile_dir(ROOT / "memcli", quiet=1)  # as pip does for the peers

print(platform.machine(), f"{os.cpu_count()} cores", f"Python {platform.python_version()}\n")
print("| work | memcli | beside | takes | ratio |\n| --- | --- | --- | --- | --- |")
for name in options.only or PARTS:
    sys.stdout.flush()
    with tempfile.TemporaryDirectory() as folder:
        PARTS[name](Path(folder))
