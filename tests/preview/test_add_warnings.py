import re
import shlex

import pytest

from memcli import Memory
from tests.support import document, fact, save, with_summary


def filled(memory, count, text="Remembers thing", summary="", **fields):
    facts = [fact(f"f{n}", f"{text} {n}", **fields) for n in range(count)]
    save(memory.path, with_summary(document(*facts), summary))


def follow(cli, notice):
    """Run each command that a warning advises."""
    commands = re.findall("`memcli (.*?)`", notice.message)
    assert [cli(*shlex.split(command)).code for command in commands] == [0]


@pytest.mark.parametrize("count", [99, 100, 1500])
def test_a_fact_that_is_evicted_next_is_saved_by_the_advice(cli, ann, configure, notices, count):
    configure(max_injection_tokens=8000)
    filled(ann, count)
    added = ann.add("Weak", confidence=0.9)
    assert [notice.code for notice in notices] == ["evicted_next"]
    assert added.id in ann.preview()["evictedNext"]
    follow(cli, notices[0])
    assert added.id not in ann.preview()["evictedNext"]


@pytest.mark.parametrize(("count", "confidence"), [(0, 0.1), (98, 0.1), (100, 1), (1500, 1)])
def test_a_safe_fact_gets_no_warning(ann, notices, count, confidence):
    filled(ann, count)
    ann.add("Safe", confidence=confidence)
    assert notices == []


def test_a_fact_that_ranks_too_low_gets_in_by_either_remedy(cli, ann, notices):
    filled(ann, 60, "Remembers a long thing " * 8)
    added = ann.add("Weak", confidence=0.5)
    (notice,) = notices
    enough = int(re.search(r"set max_injection_tokens to (\d+)", notice.message)[1])
    assert notice.code == "not_in_prompt"
    assert added.id in ann.preview(max_tokens=enough)["included"]
    assert added.id in ann.preview(max_tokens=enough - 100)["omitted"]
    follow(cli, notice)
    assert added.id in ann.preview()["included"]


def test_summaries_that_fill_the_budget_are_named(cli, ann, notices):
    filled(ann, 1, summary="正在修理蜂箱" * 700)
    added = ann.add("Strong")
    assert "summary topOfMind" in notices[0].message
    follow(cli, notices[0])
    ann.set_summary("topOfMind", "Short")
    assert added.id in ann.preview()["included"]


@pytest.mark.parametrize(
    ("section", "text", "advice"),
    [
        ({"max_injection_tokens": 100}, "long " * 100, "shorten it, or set max_injection_tokens"),
        ({"max_facts": 10}, "short", "--pin"),
        ({"injection_enabled": False}, "short", "injection_enabled is false"),
        ({"backend_config": {"guaranteed_token_budget": 50}}, "short", "guaranteed_token_budget"),
    ],
)
def test_a_small_memory_under_a_strict_config(cli, ann, configure, section, text, advice):
    configure(**section)
    filled(ann, 9, category="correction")
    ran = cli("add", text, "--category", "correction", "--confidence", 0.5)
    assert (ran.code, ran.out.startswith("fact_"), advice in ran.err) == (0, True, True), ran.err


@pytest.mark.parametrize("section", [{"mode": "tool"}, {"manager_class": "mem0"}, {"mode": 7}])
def test_configs_with_nothing_to_say(ann, configure, notices, section):
    configure(**section)
    filled(ann, 1, summary="long " * 2000)
    ann.add("Strong")
    assert notices == []


def test_outside_a_home_nothing_is_said(tmp_path, notices):
    filled(memory := Memory(tmp_path / "memory.json", on_warning=notices.append), 200)
    memory.add("Weak", confidence=0.1)
    assert notices == []
