"""What marks, the note and `Refresh` cost on the real deer-flow 2.1. It needs that environment:

DEER_FLOW_SRC=CHECKOUT python -m tests.benchmarks.adapters
"""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from memcli import Memory
from memcli._hosts.feeding import turns_of
from tests.benchmarks.measuring import facts, in_turn, new_text, row
from tests.hosts.deerflow_fixtures import FOLDERS, Host
from tests.hosts.deerflow_hosts import conversation
from tests.support import document, sidecar

ROUNDS = 20


def well_used(home):
    """100 facts, 1,000 revisions, 50,000 marks, and a note of 20 entries."""
    host = Host(home, pytest.MonkeyPatch(), "Manager", max_facts=100)
    host.restore(document(*facts(100)))
    memory = Memory.locate("ann", home=home, on_warning=lambda _: None)
    for _ in range(480):
        host.chat([new_text()], summary=new_text())
        host.chat([new_text()])
    for _ in range(20):
        host.delete(memory.facts()[0].id)
        host.create(new_text())
    (sidecar(Path(memory.path)) / "marks-messages.bin").write_bytes(os.urandom(16 + 8 * 50_000))
    return host, memory


def cpu_of(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(home):
    from deerflow.agents.middlewares.dynamic_context_middleware import DynamicContextMiddleware
    from langgraph.graph.message import add_messages

    from memcli.deerflow import Refresh

    host, memory = well_used(home)
    messages, runtime = [], SimpleNamespace(context={"user_id": "ann"})
    thread = {"messages": conversation()[:1]}

    def extract():
        messages.extend(conversation())
        host.will_answer([new_text()], summary=new_text())
        host.enqueue(messages=list(messages))
        return cpu_of(host.flush)

    def turn(middleware=Refresh()):  # noqa: B008
        start = time.perf_counter()
        update = middleware.before_agent(thread, runtime) or {"messages": []}
        seconds = time.perf_counter() - start
        thread["messages"] = add_messages(thread["messages"], update["messages"])
        return seconds

    def turn_after_a_correction():
        host.update(memory.facts()[0].id, content=new_text())
        return turn()

    def mark_and_note():
        hosted = host.storage.memory("__default__", "ann")
        feed, removals = hosted.to_feed(turns_of(messages + conversation(), "t"), "t", True)
        assert len(removals) == 20
        hosted.mark(feed, None)

    def stock_extract():
        stock.will_answer([new_text()], summary=new_text())
        stock.enqueue()
        return cpu_of(stock.flush)

    turn(DynamicContextMiddleware())
    extraction, usual, own = in_turn(ROUNDS, extract, turn, partial(cpu_of, mark_and_note))
    [renewing] = in_turn(ROUNDS, turn_after_a_correction)
    stock = Host(home.with_name("stock"), pytest.MonkeyPatch(), max_facts=100)
    stock.restore(document(*facts(100)))
    [theirs] = in_turn(ROUNDS, stock_extract)
    row("`Manager`: an extraction, but for the model (CPU)", extraction, "deer-flow 2.1", theirs)
    row("of that, the marks and the note (CPU)", own, "the target", 0.05)
    row("`Refresh`: a turn, after a write by the model", usual, "the target", 0.01)
    row("`Refresh`: the turn after a correction", renewing, "the target", 0.01)


if __name__ == "__main__":
    sys.path[:0] = FOLDERS
    with tempfile.TemporaryDirectory() as temporary:
        measure(Path(temporary, "home"))
