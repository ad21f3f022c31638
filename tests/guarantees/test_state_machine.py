from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from tests.guarantees.machine.rules import Promises


def test_the_promises_hold_in_any_order(monkeypatch):
    monkeypatch.setattr("memcli._disk.history.KEPT_REVISIONS", 10)  # so that it is compacted
    run_state_machine_as_test(Promises, settings=settings(max_examples=120, stateful_step_count=40))
