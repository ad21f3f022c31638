"""A time is read as it is printed."""

import re
import time
from datetime import UTC, datetime

import pytest

from memcli import InvalidError
from memcli._disk.states.base import Sources
from tests.support import IS_POSIX, changed, codes, load, save, texts

pytestmark = pytest.mark.skipif(not IS_POSIX, reason="needs POSIX")
NOON = datetime(2026, 7, 1, 12, tzinfo=UTC).timestamp()
BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"


@pytest.fixture
def zone(monkeypatch):
    def use(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield use
    monkeypatch.undo()
    time.tzset()


def at(memory, seconds):
    memory._store.sources = Sources(clock=lambda: seconds)
    return memory


@pytest.mark.parametrize("with_zone", [False, True])
@pytest.mark.parametrize(
    "name", [BERLIN, "EST5EDT,M3.2.0,M11.1.0", "<+0545>-5:45", "UTC0", "UTC+3"]
)
def test_a_time_from_the_log_goes_back_to_that_revision(cli, memory, zone, name, with_zone):
    zone(name)
    for number, text in enumerate(["One", "Two", "Three"]):
        at(memory, NOON + 600 * number + 0.7).add(text)
    printed = re.search(r"^2  (\S+ \S+) (\S+)", cli("log").out, re.MULTILINE)
    pasted = printed[0][3:] if with_zone else printed[1]
    assert [fact["content"] for fact in cli("list", "--since", pasted, "--json").json] == [
        "Two",
        "Three",
    ]
    ran = cli("undo", "--to", pasted)
    assert f"Taking --to as {printed[0][3:]}." in ran.err and texts(memory)[-2:] == ["One", "Two"]
    assert printed[0][3:] in cli("delete", "--since", pasted, "--yes").err
    assert texts(memory)[-1] == "One"


@pytest.mark.parametrize(
    ("typed", "instant"),
    [
        ("today", "2026-06-30T22:00:00"),
        ("Yesterday", "2026-06-29T22:00:00"),
        ("9:30", "2026-07-01T07:30:00"),
        ("yesterday 14:00", "2026-06-30T12:00:00"),
        ("2026-06-30", "2026-06-29T22:00:00"),
        ("2026-06-30T14:00:00Z", "2026-06-30T14:00:00"),
        ("2026-06-30 14:00 UTC", "2026-06-30T14:00:00"),
        ("2026-06-30 14:00:00 -03", "2026-06-30T17:00:00"),
        (datetime(2026, 6, 30, 14), "2026-06-30T12:00:00"),
        ("2h", "2026-07-01T10:00:00"),
    ],
)
def test_the_instant_is_in_the_result(memory, zone, monkeypatch, typed, instant):
    zone(BERLIN)
    at(memory, NOON - 9e6).add("Keeps bees")
    monkeypatch.setattr(time, "time", lambda: NOON)
    expected = f"{instant}.000000Z"
    assert at(memory, NOON).undo(to=typed, dry_run=True)["moments"] == {"to": expected}
    assert memory.forget(since=typed, dry_run=True)["moments"] == {"since": expected}


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("2025-10-26 02:30", "2025-10-26 02:30:00 CEST or 2025-10-26 02:30:00 CET"),
        ("2026-06-30 14:00:00 EDT", "EDT is not the local zone"),
        ("25:00", "Give a revision"),
        ("2026-03-01+02:00", "Give a revision"),
        ("1M", "30d for a month"),
        ("2999-01-01", "has not come yet"),
    ],
)
def test_a_doubtful_time_is_refused(memory, zone, typed, cause):
    zone(BERLIN)
    memory.add("Keeps bees")
    with pytest.raises(InvalidError, match=cause):
        memory.undo(to=typed)


def test_two_revisions_in_one_second_are_named(memory, zone, notices):
    zone("UTC0")
    for number, seconds in enumerate([0.1, 0.6, 5]):
        at(memory, NOON + seconds).add(f"Fact {number}")
    assert memory.undo(to="2026-07-01 12:00:00")["to"] == 2 and codes(notices) == ["same_second"]


def test_a_fact_of_unknown_age_is_named(memory, path, notices):
    save(path, changed(load(path), "fact_3f9a10c4", createdAt="last spring"))
    memory.forget(older_than="1d")
    assert texts(path) == ["Prefers tea to coffee"] and "undated" in codes(notices)
