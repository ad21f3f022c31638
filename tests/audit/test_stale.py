"""Relative dates that have run out, and appointments that are past."""

import shlex
import time

import pytest

from memcli._audit.staleness import stale_in
from memcli._core.times import parse_time
from tests.audit.test_audit import run_fixes
from tests.support import document, fact, save, texts, with_summary

WRITTEN = "2025-02-11T12:00:00Z"  # a Tuesday, in all but the farthest time zones
NOW = parse_time("2026-06-01T12:00:00Z")


def stale(text, now=NOW, **fields):
    return stale_in(fact("a", text, **{"createdAt": WRITTEN, **fields}), [], now)


@pytest.mark.parametrize(
    ("text", "wording", "is_over"),
    [
        ("Sees the vet tomorrow at 3pm", "Sees the vet on 2025-02-12 at 3pm", True),
        ("Tomorrow she sails", "On 2025-02-12 she sails", False),
        ("Needs the rope by tomorrow", "Needs the rope by 2025-02-12", False),
        ("Broke her arm yesterday", "Broke her arm on 2025-02-10", False),
        ("Got a dog two weeks ago", "Got a dog around 2025-01-28", False),
        ("Moved last month", "Moved in January 2025", False),
        ("Retired last year", "Retired in 2024", False),
        ("Flies to Graz next week", "Flies to Graz in the week of 2025-02-17", True),
        ("Has an exam in 3 days", "Has an exam on 2025-02-14", True),
        ("Has a test next Friday", "Has a test next Friday (as of 2025-02-11)", False),
        ("明天下午去看牙", "2025年2月12日下午去看牙", False),
        ("下周要去示例市出差", "2025年2月17日那一周要去示例市出差", True),
        ("下周三有面试", "2025年2月19日有面试", True),
        ("上个月搬了家", "2025年1月搬了家", False),
        ("三天前养了一只猫", "2025年2月8日养了一只猫", False),
    ],
)
def test_a_relative_date_gets_the_real_one(text, wording, is_over):
    found = stale(text)
    assert found.wording == wording
    assert found.is_over == is_over
    again = stale(wording)
    assert (again is not None and again.is_over, again and again.wording) in [
        (is_over, ""),
        (False, None),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Has a review scheduled for 2025-03-04",
        "Has a dentist appointment on March 4",
        "The report is due 4 March 2025",
        "Is planning a trip in August 2025",
        "将于2025年3月4日参加考试",
        "3月4日要去医院复查",
    ],
)
def test_an_appointment_that_is_past(text):
    assert stale(text).is_over
    assert stale(text, now=parse_time("2025-03-01T12:00:00Z")) is None
    assert stale(text, pinned=True) is stale(text, expiresAt="2027-01-01T00:00:00Z") is None


@pytest.mark.parametrize(
    "text",
    [
        "Wants today's news every morning",
        "Always asks what to do tomorrow",
        'Her favourite song is "Yesterday"',
        "Her favourite song is Yesterday",
        "Reads USA Today",
        "Wants the report to show yesterday's sales by default",
        "用户希望报表默认展示上个月的销售额",
        "Watches Last Week Tonight",
        "Tends to put things off until tomorrow",
        "The dashboard shows yesterday's sales",
        "用户认为能力是后天培养的",
        "用户最喜欢的歌是明天会更好",
        "Calls `date.today()` in the tests",
        "Can learn a song in two days",
        "Is busy in the last week of a quarter",
        "Her birthday is on March 4",
        "Started at the mill on 2024-03-04",
        "The meeting on 2025-03-04 was cancelled",
        "Has a review scheduled for 2099-03-04",
        "Works at the mill from 2025-03-01",
        "Fix (deployed 2025-03-04): The plugin will not update",
        "The pipeline is running (built 2025-03-04)",
        "2025年3月4日，她整理了重要的笔记",
        "Keeps the log in notes/2025-03-04.md",
        "On 2025-02-11 she said that she sails tomorrow",
        "每天晚上整理今天的工作",
        "喜欢在线下周边逛街",
        "需要说明天气的影响",
    ],
)
def test_nothing_has_run_out(text):
    assert stale(text) is None


@pytest.mark.parametrize(
    "text",
    [
        "Is allergic to penicillin and sees the doctor tomorrow",
        "用户对青霉素过敏，明天去复诊",
        "Starts at Acme next week as an engineer",
        "Is getting married on 2025-03-04",
        "Has an exam on 2025-03-04. She is dyslexic.",
    ],
)
def test_what_still_matters_afterwards_gets_no_expiry(text):
    assert not stale(text).is_over


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="needs TZ")
def test_a_bare_date_is_that_day_in_any_zone(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "PST8")
        time.tzset()
        found = stale("Sails tomorrow", createdAt="2025-02-11")
    time.tzset()
    assert found.wording == "Sails on 2025-02-12"


@pytest.mark.parametrize("text", ["Sails tomorrow", "Sails this week", "下个月搬家"])
def test_on_the_day_it_was_written_it_is_right(text):
    assert stale(text, now=parse_time(WRITTEN) + 60) is None


@pytest.mark.parametrize("written", [None, "", "soon", "0001-01-01", "9999-12-31"])
def test_with_no_usable_date_only_an_announcement_counts(written):
    assert stale("Sails tomorrow", createdAt=written) is None
    assert stale("Has a review scheduled for 2025-03-04", createdAt=written).is_over


def test_the_fixes_delete_nothing_and_can_be_undone(cli, memory, path):
    lines = ["Sees the vet tomorrow", "Has a review scheduled for 2025-03-04", "Moved last year"]
    save(path, document(*(fact(f"id{n}", it, createdAt=WRITTEN) for n, it in enumerate(lines))))
    assert [(it["level"], it["code"]) for it in memory.audit()] == [("hint", "stale")] * 3
    run_fixes(cli)
    assert texts(memory) == ["Sees the vet on 2025-02-12", lines[1], "Moved in 2024"]
    expiries = [parse_time(it.get("expiresAt")) for it in memory.facts()]
    assert min(expiries[:2]) > time.time() + 29 * 86400
    assert expiries[2] is None
    memory.undo()
    assert texts(memory)[2] == lines[2]


def test_a_text_counts_from_the_update_that_wrote_it(memory, path, wait):
    save(path, document(fact("a", "Sails", createdAt=WRITTEN)))
    memory.update("a", content="Sails tomorrow")
    assert memory.audit() == []
    wait(3 * 86400)
    memory.update("a", confidence=0.5)
    (finding,) = memory.audit()
    tomorrow = time.strftime("%Y-%m-%d", time.localtime(time.time() + 86400))
    assert f"Sails on {tomorrow}" in shlex.split(finding["fix"])


def test_if_that_update_is_not_known_no_date_is_made_up(memory, path):
    updated = {"createdAt": WRITTEN, "updatedAt": "2025-06-01T12:00:00Z", "revision": 2}
    save(path, document(fact("a", "Sails tomorrow", **updated)))
    (finding,) = memory.audit()
    assert finding["fix"].startswith("memcli audit --accept a ")


def test_the_fix_also_dates_a_summary(cli, memory, path):
    interview = fact("a", "Has a job interview tomorrow", createdAt=WRITTEN)
    save(path, with_summary(document(interview), "Tomorrow she has a job interview. She naps."))
    run_fixes(cli)
    assert memory.summaries()["topOfMind"] == "On 2025-02-12 she has a job interview. She naps."
