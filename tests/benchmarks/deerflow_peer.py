"""deer-flow with its own storage, in a process of its own: each version needs its own imports."""

import sys
from pathlib import Path

import pytest

from tests.benchmarks.losses import OLD, Writer, count_losses
from tests.benchmarks.measuring import facts, in_turn, new_text
from tests.hosts.deerflow_hosts import USER, Host20, host_in
from tests.support import document

if __name__ == "__main__":
    job, checkout, home = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    Host, sys.path[:0] = host_in(checkout)
    host = Host(home, pytest.MonkeyPatch(), storage_class=None)
    if job == "create":
        host.restore(document(*facts(95)))
        print(*in_turn(10, lambda: host.create(new_text())))
    else:
        host.restore(document(*OLD))
        agent, name = (
            (None, "deer-flow 2.0.0") if Host is Host20 else ("__default__", "deer-flow 2.1")
        )

        def stored():
            return host.storage.reload(agent, user_id=USER)["facts"]

        count_losses(name, Writer(host.create, host.delete, stored))
