"""deer-flow itself, in a process of its own: each version needs its own imports."""

import sys
from functools import cache
from pathlib import Path

import pytest

from tests.benchmarks.losses import OLD, Writer, count_losses
from tests.benchmarks.measuring import facts, in_turn, new_text
from tests.hosts.deerflow_hosts import host_in
from tests.support import document, in_processes


def losses(Host, home, adapter):
    # Each process starts its own host, as a gateway's workers do: SQLite does not survive a fork.
    host = cache(lambda: Host(home, pytest.MonkeyPatch(), adapter))
    in_processes(lambda _: host().restore(document(*OLD)), 1)
    writer = Writer(
        lambda text: host().create(text),
        lambda fact_id: host().delete(fact_id),
        lambda: host().reload()["facts"],
    )
    count_losses(Host.NAME + (f" with `{adapter}`" if adapter else ""), writer)


if __name__ == "__main__":
    job, checkout, folder = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    Host, sys.path[:0] = host_in(checkout)
    if job == "create":
        host = Host(folder / "home", pytest.MonkeyPatch())
        host.restore(document(*facts(95)))
        print(*in_turn(10, lambda: host.create(new_text())))
    else:
        losses(Host, folder / "stock", None)
        losses(Host, folder / "adapted", Host.ADAPTERS[-1])
