"""deer-flow 2.1's folder at 500 facts, beside the host. It needs the host's environment:

DEER_FLOW_SRC=CHECKOUT python -m tests.benchmarks.folder
"""

import signal
import sys
import tempfile
import time
from pathlib import Path

from memcli import Memory
from tests.benchmarks.measuring import facts, in_turn, new_text, row
from tests.folder import real_host
from tests.folder.real_host import Host
from tests.support import document, next_line, started

PEER = "deer-flow 2.1"
# The host's `max_facts` ends at 500, so this leaves room for what the rounds add.
FACTS, ROUNDS = 489, 10


def filled(home, count, with_manager=False):
    host = Host(home, with_manager=with_manager)
    host.import_memory(document(*facts(count)))
    memory = Memory.locate("ann", home=home)
    memory.sync()
    return host, memory


def reading_and_adding(folder):
    host, memory = filled(folder / "read", 500)

    def cold_load():
        host.api._storage._memory_cache.clear()
        host.api._storage.load("__default__", user_id="ann")

    ours, theirs = in_turn(ROUNDS, lambda: Memory(memory.path).facts(), cold_load)
    row("folder, 500 facts: read", ours, f"{PEER}, cold load", theirs)

    (host, _), (beside, memory) = filled(folder / "theirs", FACTS), filled(folder / "ours", FACTS)
    ours, theirs = in_turn(
        ROUNDS, lambda: memory.add(new_text()), lambda: host.create_fact(new_text())
    )
    row("folder, 500 facts: add", ours, f"{PEER}, create", theirs)

    manager, managed = filled(folder / "managed", FACTS, with_manager=True)
    ids = [iter([fact["id"] for fact in facts(FACTS)]) for _ in range(3)]
    beside_stock, beside_manager, theirs = in_turn(
        ROUNDS,
        lambda: memory.delete(next(ids[0])),
        lambda: Memory(managed.path).delete(next(ids[1])),
        lambda: host.delete_fact(next(ids[2])),
    )
    row("folder, 500 facts: delete, beside a stock host", beside_stock, f"{PEER}, delete", theirs)
    row("folder, 500 facts: delete, beside `Manager`", beside_manager, f"{PEER}, delete", theirs)
    beside.api.close()
    manager.api.close()


def with_no_host(folder):
    for count in (100, FACTS):
        host, memory = filled(folder / f"alone-{count}", count)
        host.api.close()
        ids = iter(fact["id"] for fact in facts(count))
        delete, add = in_turn(
            ROUNDS, lambda m=memory, i=ids: m.delete(next(i)), lambda m=memory: m.add(new_text())
        )
        row(f"folder, {round(count, -2)} facts: delete, with no host running", delete, "add", add)


def watching(folder):
    """From the host's commit of a deleted text until it is out of load, prompt and search."""
    for count in (100, FACTS):
        host, memory = filled(folder / f"watch-{count}", count)
        memory.delete(memory.add(text := "Lives in Exampleton").id)
        watch = started("watch", "--file", memory.path)
        next_line(watch.stderr)

        def extract(host=host, watch=watch, text=text):
            time.sleep(0.5)
            host.extract(text)
            start = time.perf_counter()
            next_line(watch.stdout)
            seconds = time.perf_counter() - start
            assert not any(host.shows(text))
            return seconds

        [seconds] = in_turn(5, extract)
        watch.send_signal(signal.SIGTERM)
        watch.wait()
        work = f"folder, {round(count, -2)} facts: `watch` removes a re-extracted text"
        row(work, seconds, "one second", 1.0)


if __name__ == "__main__":
    sys.path[:0] = real_host.FOLDERS
    with tempfile.TemporaryDirectory() as temporary:
        reading_and_adding(Path(temporary))
        with_no_host(Path(temporary))
        watching(Path(temporary))
