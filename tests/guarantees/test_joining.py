"""A user with three agents, as each format stored them. In format 2 each had a history to itself.

`agents/` was made in these revisions, with every hold set to a century:

cook, as a JSON file: 1. delete `nuts`  2. forget --word Hushwell
coder 3. pin `rust`   default 4. delete the town   5. a summary   6, 7. cook is migrated
coder 8. delete `tabs`  9. forget `key`   cook 10. correct `soup`
default 11. a summary  12. forget --word cello  13. pin the tea   coder 14. correct `vim`
"""

import json
import shutil
from pathlib import Path

import pytest

from memcli import Home, Memory
from tests.support import (
    FIXTURES,
    TEA,
    back_up,
    fact,
    files_with,
    host_of,
    install,
    install_agents,
    migrate,
    plus,
    put_back,
    reasons,
    sidecar,
    texts,
    told,
    tree,
    with_summary,
    without,
)

AGENTS = (None, "coder", "cook")
OWN_COMMANDS = {
    None: {4: "delete", 5: "summary", 11: "summary", 12: "forget", 13: "update"},
    "coder": {3: "update", 8: "delete", 9: "forget", 14: "update"},
    "cook": {1: "delete", 2: "forget", 10: "update"},
}
HELD = {
    None: {"Lives in Exampleton": "deleted", "Tunes a cello": "forgotten"},
    "coder": {"Indents with tabs": "deleted", "Works for Hushcorp": "forgotten"},
    "cook": {"Avoids walnuts": "deleted", "Likes leek soup": "deleted", "At Hushwell": "forgotten"},
}


def opened(home, agent, notices=None):
    return Memory.locate(
        "ann", agent, home, on_warning=(notices if notices is not None else []).append
    )


def check_that_the_agents_are_whole(home):
    for agent in AGENTS:
        memory = opened(home, agent)
        log = {
            e["revision"]: e["command"]
            for e in memory.log()
            if e["writer"] == "person" and "agent" not in e
        }
        assert log.items() >= OWN_COMMANDS[agent].items()
        holds = {hold["revision"] for hold in memory.status()["holds"]}
        assert holds >= {None: {4, 12}, "coder": {8, 9}, "cook": {1, 2, 10}}[agent]
        assert [p for p in memory.doctor() if p["severity"] == "error"] == []


@pytest.fixture(params=["format-2", "format-3"])
def home(request, tmp_path):
    install_agents(request.param, tmp_path / "home")
    return tmp_path / "home"


@pytest.fixture
def old_home(tmp_path):
    install_agents("format-2", tmp_path / "home")
    return tmp_path / "home"


@pytest.fixture(params=AGENTS, ids="first write by {}".format)
def joined(request, home):
    opened(home, request.param).add("Keeps bees")
    return home


def test_it_opens_whole_and_no_read_touches_it(home):
    before = tree(home)
    check_that_the_agents_are_whole(home)
    assert [f.scope for f in opened(home, "cook").facts(match="Salts")] == ["/kitchen"]
    assert {opened(home, agent).status()["revision"] for agent in AGENTS} == {14}
    assert not any(result.changed for result in Home(home).sync(dry_run=True).values())
    assert tree(home) == before


def test_one_write_leaves_one_history_that_has_it_all(joined):
    check_that_the_agents_are_whole(joined)
    assert [p.parent.parent.name for p in joined.rglob(".*memcli/history.jsonl")] == ["ann"]
    assert not any(result.changed for result in Home(joined).sync().values())


@pytest.mark.parametrize("agent", AGENTS)
def test_holds_hold(joined, agent):
    memory, again = opened(joined, agent), HELD[agent]
    stale = with_summary(memory.snapshot(), "Works for Hushcorp. Naps. Saw a cello. At Hushwell.")
    result = memory.merge(plus(stale, *(fact(f"n{n}", text) for n, text in enumerate(again))))
    assert reasons(result) == ["forgotten", *again.values()]
    assert memory.summaries()["topOfMind"] == "Naps."
    assert files_with(joined, "Hush") == []


def test_pins_hold(joined):
    for agent, key in ((None, TEA), ("coder", "rust")):
        memory = opened(joined, agent)
        assert reasons(memory.merge(without(memory.snapshot(), key))) == ["pinned"]


def test_holds_end_as_any_do(joined):
    default, coder, cook = (opened(joined, agent) for agent in AGENTS)
    assert default.release(8).changed and cook.release(10).changed and cook.release(2).changed
    cook.delete(cook.add("Avoids walnuts").id, hold=0)
    assert reasons(coder.merge(plus(coder.snapshot(), fact("x", "Indents with tabs")))) == []
    again = (fact(f"n{n}", text) for n, text in enumerate(HELD["cook"]))
    assert reasons(cook.merge(plus(cook.snapshot(), *again))) == []


def test_revisions_can_be_read_and_undone(joined):
    default, coder, cook = (opened(joined, agent) for agent in AGENTS)
    for memory, revision in ((coder, 14), (coder, 8), (cook, 10), (cook, 1), (default, 4)):
        memory.undo(revision)
    assert {"Edits in vim", "Indents with tabs"} <= set(texts(coder))
    assert {"Likes leek soup", "Avoids walnuts"} <= set(texts(cook))
    assert "Lives in Exampleton" in texts(default)
    # coder's own history learned of this summary only two revisions later.
    for revision, summary in ((5, "Glazes bowls."), (11, "Fires the kiln.")):
        assert json.loads(coder.export(at=revision))["user"]["topOfMind"]["summary"] == summary
    cook.undo(to=0)
    assert sorted(texts(cook)) == ["Avoids walnuts", "Likes leek soup", "Salts late"]
    assert files_with(joined, "Hush") == []


def test_what_an_agent_deleted_long_ago_can_be_forgotten(joined):
    Home(joined).forget(word="walnuts")
    opened(joined, "coder").forget("tabs")
    assert files_with(joined, "walnuts") == files_with(joined, "with tabs") == []


def test_an_agents_old_sidecar_that_a_backup_brings_back_is_not_joined_twice(old_home):
    backup = back_up(old_home / "users/ann/agents/coder/.memory.json.memcli", with_dots=True)
    (coder := opened(old_home, "coder")).forget("tabs")
    log = coder.log()
    put_back(backup)
    assert coder.trace("with tabs") and not coder.sync().changed
    assert coder.log() == log
    assert files_with(old_home, "with tabs") == []


def test_only_the_agents_had_histories(old_home):
    shutil.rmtree(sidecar(old_home / "users/ann/memory.json"))
    before = texts(default := opened(old_home, None))
    opened(old_home, "coder").undo(8)
    assert texts(default) == before
    assert default.sync().changed is False
    assert reasons(default.merge(with_summary(default.snapshot(), "At Hushwell."))) == ["forgotten"]


def test_a_damaged_history_of_one_agent_keeps_its_intact_holds(old_home, notices):
    file = sidecar(old_home / "users/ann/agents/coder/memory.json") / "history.jsonl"
    file.write_bytes(file.read_bytes().replace(b'"command":"update"', b'"command":"?"', 1))
    assert "history_damaged" in [found["code"] for found in opened(old_home, "coder").doctor()]
    opened(old_home, "coder", notices).log()
    assert "coder has a damaged history" in told(notices, "history_damaged")
    opened(old_home, None, notices).add("Keeps bees")
    assert "coder has a damaged history" in told(notices, "lost")
    coder = opened(old_home, "coder")
    assert reasons(coder.merge(plus(coder.snapshot(), fact("x", "Indents with tabs")))) == [
        "deleted"
    ]
    assert len(texts(coder)) == 2


def test_a_damaged_history_of_the_user_takes_no_agents_along(old_home, notices):
    (sidecar(old_home / "users/ann/memory.json") / "history.jsonl").write_text("junk")
    opened(old_home, "coder", notices).undo(8)
    assert "starts anew" in told(notices, "history_damaged")
    assert [problems for _, problems in Home(old_home).doctor()] == [[], [], []]


@pytest.mark.parametrize("form", [1, 2, 3])
@pytest.mark.parametrize("sample", ["holds", "erasing"])
def test_an_agents_json_file_of_any_format_joins_when_the_host_migrates_it(home, form, sample):
    (file := home / "users/ann/agents/poet/memory.json").parent.mkdir()
    install(f"format-{form}/{sample}", file)
    poet = opened(home, "poet")
    log, holds, before = poet.log(), poet.status()["holds"], texts(poet)
    migrate(file)
    opened(home, None).add("Has a cat")
    poet.sync()
    assert (poet.log()[-len(log) :] == log or sample == "erasing") is True
    assert poet.status()["holds"] == holds
    assert (sorted(texts(poet)), files_with(home, "Hush")) == (sorted(before), [])
    host = host_of(file)
    host.save(plus(host.load(), fact("a", "Doesn\u2019t eat fish")))
    assert reasons(poet.sync()) == ["deleted"]
    poet.undo(3)
    assert "Doesn\u2019t eat fish" in texts(poet)
    check_that_the_agents_are_whole(home)


def test_a_second_history_of_an_agent_gives_its_holds(home, notices):
    """As when an agent's folder is copied in from a home that has JSON files."""
    (coder := opened(home, "coder", notices)).sync()
    shutil.copytree(
        FIXTURES / "format-2/agents/users/ann/agents/cook" / sidecar(home / "memory.json").name,
        sidecar(home / "users/ann/agents/coder/memory.json"),
    )
    coder.sync()
    assert "second history" in told(notices, "lost")
    again = fact("x", "Avoids walnuts"), fact("y", "Indents with tabs")
    assert reasons(coder.merge(plus(coder.snapshot(), *again))) == ["deleted", "deleted"]


def test_an_agent_that_the_host_migrates_late_has_no_known_past(home, cli):
    opened(home, None).add("Keeps bees")
    (file := home / "users/ann/agents/poet/memory.json").parent.mkdir()
    shutil.copyfile(FIXTURES / "memory.json", file)
    migrate(file)
    assert cli("undo", "--to", "14", "--file", file).code == 3
    assert len(texts(opened(home, "poet"))) == 6


def test_compaction_keeps_every_agents_facts_and_holds(joined, short_history):
    before = [texts(opened(joined, agent)) for agent in AGENTS]
    short_history(opened(joined, "coder"))
    assert files_with(joined, "walnuts") == []
    for agent, facts in zip(AGENTS, before, strict=True):
        host = host_of((memory := opened(joined, agent)).path)
        host.save(plus(host.load(), *(fact(f"n{n}", t) for n, t in enumerate(HELD[agent]))))
        assert texts(memory) == facts


def test_a_forget_in_a_second_history_is_erased_from_the_shared_one(home):
    (coder := opened(home, "coder")).delete(coder.add("Lunches at Hushwell").id)
    shutil.copytree(
        FIXTURES / "format-2/agents/users/ann/agents/cook" / sidecar(home / "memory.json").name,
        sidecar(home / "users/ann/agents/coder/memory.json"),
    )
    coder.sync()
    assert files_with(home, "Hushwell") == []


@pytest.fixture
def poet(home):
    """An agent that is still a JSON file, with the same summaries as its user."""
    manifest = json.loads((home / "users/ann/memory.json").read_bytes())
    (file := home / "users/ann/agents/poet/memory.json").parent.mkdir()
    (home / "users/ann/.memory.lock").touch()  # as the host leaves it
    shared = {name: manifest[name] for name in ("user", "history")}
    file.write_text(json.dumps({"version": "1.0", **shared, "facts": [fact("p", "Rhymes")]}))
    return opened(home, "poet")


def test_a_forget_leaves_a_json_agent_that_the_host_can_migrate(home, poet):
    Home(home).forget(word="pottery")
    own, users = (json.loads(Path(m.path).read_bytes()) for m in (poet, opened(home, None)))
    assert own["user"] == users["user"]
    assert poet.doctor() == []
    assert "pottery" not in str(own)


def test_doctor_names_summaries_that_stop_an_agents_migration(poet):
    poet.set_summary("topOfMind", "Sonnets.")
    assert [found["code"] for found in poet.doctor()] == ["blocks_migration"]
    poet.undo()
    assert poet.doctor() == []
