import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.guarantees.machine.agents import Agents
from tests.guarantees.machine.rules import Promises
from tests.guarantees.machine.servers import Servers

SHORT = [("json", 15), ("folder", 4), ("agent", 2)]
LONG = [pytest.param(layout, 20 * runs, marks=pytest.mark.long) for layout, runs in SHORT]


@pytest.mark.parametrize(("layout", "runs"), [*SHORT, *LONG])
def test_the_promises_hold_in_any_order(monkeypatch, layout, runs):
    monkeypatch.setattr("memcli._disk.history.KEPT_REVISIONS", 10)  # so that it is compacted
    # Shrinking a failure takes minutes. Leave `phases` out to get a short one.
    limits = settings(max_examples=runs, stateful_step_count=40, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Promises(layout), settings=limits)


@pytest.mark.parametrize("runs", [6, pytest.param(150, marks=pytest.mark.long)])
def test_three_agents_share_one_past(runs):
    limits = settings(max_examples=runs, stateful_step_count=30, phases=[Phase.generate])
    run_state_machine_as_test(Agents, settings=limits)


@pytest.mark.parametrize("runs", [4, pytest.param(100, marks=pytest.mark.long)])
def test_a_user_moves_between_two_servers(runs):
    limits = settings(max_examples=runs, stateful_step_count=20, phases=[Phase.generate])
    run_state_machine_as_test(Servers, settings=limits)
