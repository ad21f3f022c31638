import json
import re
import shlex
import shutil
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from rich.cells import cell_len

from memcli import Memory
from memcli._preview import token_table
from tests.preview.memories import RECORDED, lay_out
from tests.support import FIXTURES, Terminal, document, fact, load, plus, save, tree, with_summary


def ranked(count, **fields):
    """Facts of falling confidence, each of 11 tokens by estimate."""
    return [
        fact(f"f{n:02}", f"Remembers thing number {n:02}", confidence=0.99 - n / 100, **fields)
        for n in range(count)
    ]


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["about"])
def test_what_the_real_hosts_gave(cli, tmp_path, case):
    lay_out(tmp_path / ".deer-flow", case["memory"], case["settings"], case["usage"], case["host"])
    ran = cli("preview", "--user", "ann", "--json")
    assert ran.json["host"] == case["host"]
    assert ran.json["text"] == case["text"]
    assert sorted(ran.json["evictedNext"]) == case["evicted"]
    assert cli("preview", "--user", "ann").out == case["text"] + "\n"


def test_it_says_what_is_left_out_and_evicted_and_marks_pins(cli, ann, tmp_path):
    facts = ranked(12)
    for number in (0, 11):
        facts[number]["pinned"] = True
    save(ann.path, document(*facts))
    before = tree(tmp_path)
    flags = ("--max-tokens", 105, "--max-facts", 10, "--counting", "char")
    found = cli("preview", *flags, "--json").json
    assert found["omitted"] == ["f09", "f10", "f11"]
    assert found["evictedNext"] == ["f10"]
    assert found["keptByPin"] == ["f11"]
    assert len(found["included"]) == 9
    assert found["budget"] == 105
    assert cli("preview", *flags).err.splitlines() == [
        "deer-flow 2.0: 9 of 12 facts, in 102 of 105 tokens (an estimate)",
        "Config: none found",
        "In the prompt and pinned: f00",
        "Left out, 3 facts: the budget is used up (max_injection_tokens)",
        "  f09  0.90  Remembers thing number 09",
        "  f10  0.89  Remembers thing number 10",
        "  f11  0.88  [pinned] Remembers thing number 11",
        "Evicted next, at the next update (12 facts, max_facts 10)",
        "  f10  0.89  Remembers thing number 10",
        "Kept from eviction by a pin",
        "  f11  0.88  [pinned] Remembers thing number 11",
    ]
    assert tree(tmp_path) == before


def test_eviction_starts_at_the_limit(ann):
    save(ann.path, document(*ranked(12)))
    evicted = [ann.preview(max_facts=most)["evictedNext"] for most in (13, 12, 11, 10)]
    assert evicted == [[], ["f11"], ["f11"], ["f11", "f10"]]


@pytest.mark.parametrize(("days", "evicted"), [(85, "created"), (95, "confirmed")])
def test_a_confirmation_is_worth_a_new_fact_after_its_half_life(ann, configure, days, evicted):
    now = datetime.now(UTC)
    confirmed = fact("confirmed", "a", lastConfirmedAt=(now - timedelta(days)).isoformat())
    save(ann.path, document(confirmed, fact("created", "b", createdAt=now.isoformat())))
    configure(backend_config={"fact_eviction_policy": "hybrid-v1"})
    assert ann.preview(max_facts=1)["evictedNext"] == [evicted]


@pytest.mark.parametrize(
    ("section", "text", "reason"),
    [
        ({"enabled": False}, "", "disabled"),
        ({"injection_enabled": "no"}, "", "disabled"),
        ({"mode": "tool"}, "User Context:\n- Current Focus: Busy", "tool_mode"),
    ],
)
def test_switches(cli, ann, configure, section, text, reason):
    save(ann.path, with_summary(document(*ranked(1)), "Busy"))
    configure(**section)
    found = ann.preview()
    assert found["text"] == text
    assert found["facts"][0]["reason"] == reason
    assert "Left out, 1 fact" in cli("preview").err


def test_the_adapter_serves_the_file_in_the_hosts_form_and_mended(ann, configure):
    facts = fact("b", "Bees", confidence=0.5, category="hobby"), fact("a", "Tea", confidence=None)
    save(ann.path, document(*facts))
    configure(backend_config={"storage_class": "memcli.deerflow.Storage"})
    assert ann.preview()["text"] == "Facts:\n- [context | 0.50] Tea\n- [other | 0.50] Bees"


def test_memclis_manager_evicts_an_unpinned_fact_instead(ann, configure):
    facts = ranked(12)
    save(ann.path, document(*facts[:11], facts[11] | {"pinned": True}))
    configure(manager_class="memcli.deerflow.Manager")
    assert ann.preview(max_facts=10)["evictedNext"] == ["f10", "f09"]


def test_on_the_folder_of_2_1(cli, tmp_path, notices):
    home = shutil.copytree(FIXTURES / "home-2.1", tmp_path / "home")
    coder = Memory.locate("ann", "coder", home, on_warning=notices.append)
    coder.set_summary("topOfMind", "R&D")
    coder.add("Sails <often>", category="hobby", confidence=0.25)
    found = coder.preview(counting="char")
    assert found["host"] == "2.1"
    assert notices == []
    assert "- Current Focus: R&amp;D\n" in found["text"]
    assert found["text"].endswith("\n- [other | 0.25] Sails &lt;often&gt;")

    (tmp_path / "config.yaml").write_text("memory:\n  max_facts: 1")
    added = coder.add("Weak", confidence=0.1)
    (advice,) = re.findall("`memcli (.*?)`", notices[0].message)
    assert cli(*shlex.split(advice)).code == 0
    assert coder.preview()["keptByPin"] == [added.id]


def test_where_the_config_is_found(ann, tmp_path, monkeypatch):
    def budget_after(name, tokens):
        (config := tmp_path / name).parent.mkdir(exist_ok=True)
        config.write_text(f"\ufeffmemory:\r\n  max_injection_tokens: {tokens}\r\n")
        return ann.preview()["budget"]

    assert ann.preview()["budget"] == 2000
    assert ann.preview()["config"] is None
    assert budget_after("config.yaml", 100) == 100
    assert budget_after("backend/config.yaml", 200) == 200
    monkeypatch.setenv("DEER_FLOW_PROJECT_ROOT", str(tmp_path / "root"))
    assert budget_after("root/config.yaml", 300) == 300
    monkeypatch.setenv("DEER_FLOW_CONFIG_PATH", "mine.yaml")
    monkeypatch.setenv("BUDGET", "400")
    assert budget_after("mine.yaml", "$BUDGET") == 400
    assert ann.preview(config=tmp_path / "config.yaml")["budget"] == 100
    assert ann.preview(config="config.yaml", max_tokens=7)["budget"] == 7


@pytest.mark.parametrize(
    ("config", "flags", "code", "cause"),
    [
        ('api_key: "hunter2\nmemory: [', [], 2, "config.yaml: line "),
        ("memory: 7", [], 2, "config.yaml: it has no `memory` section"),
        ("memory: {max_facts: many}", [], 2, "config.yaml: max_facts is 'many'"),
        ("memory: {max_facts: $NOT_SET}", [], 2, "config.yaml: max_facts is $NOT_SET"),
        ("", ["--config", "gone.yaml"], 3, "gone.yaml: there is no such file"),
        ("", ["--config", "."], 2, "cannot be read"),
        ("", ["--host", "3"], 2, "2.0 or 2.1"),
        ("", ["--max-tokens", "0"], 2, "from 1"),
        ("", ["--counting", "words"], 2, "char or tiktoken"),
    ],
)
def test_bad_settings(cli, ann, tmp_path, config, flags, code, cause):
    (tmp_path / "config.yaml").write_text(config)
    ran = cli("preview", *flags)
    assert (ran.code, cause in ran.err, "hunter2" in ran.err) == (code, True, False), ran.err


def test_it_warns_if_deer_flow_may_see_something_else(ann, configure, notices):
    def codes():
        notices.clear()
        ann.preview(counting="char")
        return [notice.code for notice in notices]

    save(ann.path, document(*ranked(2)))
    stale = ann.snapshot()
    ann.delete("f00")
    assert codes() == []
    save(ann.path, plus(stale, fact("new", "New")))
    assert "host_differs" in codes()
    ann.sync()
    assert codes() == []
    Path(ann.path).write_text(json.dumps(load(ann.path)), "utf-8-sig")
    assert codes() == ["host_differs"]
    configure(manager_class="mem0")
    assert "other_backend" in codes()


@pytest.mark.parametrize("table", [None, b"damaged", b"sound"])
def test_tiktoken_is_used_only_with_a_sound_cached_table(
    ann, tmp_path, monkeypatch, notices, table
):
    """Without one it would download, so then it is not even asked."""
    asked = []

    def get_encoding(name):
        asked.append(name)
        return SimpleNamespace(encode=str.split)

    monkeypatch.setitem(sys.modules, "tiktoken", SimpleNamespace(get_encoding=get_encoding))
    monkeypatch.setattr(token_table, "_SHA256", token_table.sha256(b"sound").hexdigest())
    if table:
        (tmp_path / "tiktoken").mkdir()
        (tmp_path / "tiktoken" / token_table._CACHED_NAME).write_bytes(table)
    save(ann.path, document(*ranked(1)))
    found = ann.preview()
    seen = found["counting"], found["tokens"], asked, [notice.code for notice in notices]
    exact, estimated = ("tiktoken", 9, ["cl100k_base"], []), ("char", 12, [], ["estimated"])
    assert seen == (exact if table == b"sound" else estimated)


def test_at_a_narrow_terminal(ann):
    facts = [fact(f"fact_{n:08}", f"\x1b[2J用户喜欢绿茶{n}" * 12) for n in range(12)]
    save(ann.path, with_summary(document(*facts), "正在修理蜂箱。" * 40))
    flags = ("--max-tokens", 400, "--counting", "char")
    code, screen = Terminal("preview", *flags, columns=80, NO_COLOR="1").finish()
    told = screen[screen.index("deer-flow 2.0") :].splitlines()
    assert code == 0
    assert "\x1b" not in screen
    assert max(map(cell_len, told)) == 80
    assert re.fullmatch("█{27}▒+░+", told[1]), told[1]
    assert "and 3 more" in told[-1]
