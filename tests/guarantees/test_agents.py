"""On the folder each agent has its own facts. All share one revision, summaries and history."""

import shutil
import time
from datetime import datetime
from pathlib import Path

import pytest

from memcli import ConflictError, Home, InvalidError, Memory, NotFoundError
from tests.support import (
    FIXTURES,
    TEA,
    TOWN,
    back_up,
    codes,
    fact,
    files_with,
    host_of,
    load,
    migrate,
    of_the_memory,
    plus,
    put_back,
    reasons,
    save,
    shell,
    sidecar,
    summary_in,
    texts,
    with_summary,
)


@pytest.fixture
def layout():
    return "folder"


@pytest.fixture
def coder(path, notices):
    host = host_of(address := path.parent / "agents/coder/memory.json")
    host.save(plus(host.load(), fact("tabs", "Indents with tabs")))
    return Memory(address, on_warning=notices.append)


@pytest.fixture(params=["default forgets", "named forgets"])
def agents(request, memory, coder):
    """The one that forgets, and the other."""
    return (memory, coder) if request.param == "default forgets" else (coder, memory)


@pytest.mark.parametrize("has_history", [False, True])
def test_the_host_cannot_bring_a_forgotten_word_in_through_another_agent(path, agents, has_history):
    one, other = agents
    if has_history:
        other.add("Keeps bees")
    one.forget(word="Hushburg")
    host = host_of(other.path)
    host.save(with_summary(host.load(), "Moved to Hushburg. Dozes."))
    assert other.summaries()["topOfMind"] == "Dozes."
    other.add("Has a cat")
    assert summary_in(path) == "Dozes."
    assert files_with(path.parent, "Hushburg") == []


def test_nor_can_a_merge_until_it_is_released(path, agents):
    one, other = agents
    older = other.snapshot()
    revision = one.forget(word="Hushburg").revision
    for base in (older, other.snapshot()):
        other.merge(with_summary(base, "Moved to Hushburg. Dozes."))
        assert summary_in(path) == "Dozes."
        assert files_with(path.parent, "Hushburg") == []
    one.release(revision)
    other.merge(with_summary(other.snapshot(), "Moved to Hushburg."))
    assert summary_in(path) == "Moved to Hushburg."


@pytest.mark.parametrize(
    ("forgets", "how"),
    [(0, {"word": "Hushburg"}), (1, {"word": "Hushburg"}), (0, {"everything": True})],
    ids=str,
)
def test_a_forget_erases_the_summaries_in_the_other_agents_history(
    path, memory, coder, forgets, how
):
    one, other = (coder, memory) if forgets else (memory, coder)
    first = other.set_summary("topOfMind", "Moved to Hushburg. Dozes.").revision
    other.set_summary("topOfMind", "Pots.")
    facts = texts(other)
    one.forget(**how)
    assert files_with(path.parent, "Hushburg") == []
    other.undo(to=first)
    assert files_with(path.parent, "Hushburg") == []
    assert texts(other) == facts


def test_a_hold_on_a_fact_is_the_agents_own(memory, coder):
    memory.forget(match="Exampleton")
    coder.merge(plus(coder.snapshot(), fact(TOWN, "Lives in Exampleton")))
    assert "Lives in Exampleton" in texts(coder)
    assert memory.facts(match="Exampleton") == []


def test_an_undo_leaves_the_other_agents_work(path, memory, coder):
    deleted = memory.delete(TOWN).revision
    coder.add("Writes Rust")
    coder.set_summary("topOfMind", "Learning Rust.")
    memory.undo(deleted)
    assert len(texts(path)) == 6
    assert len(texts(coder.path)) == 2
    assert summary_in(path) == "Learning Rust."
    assert memory.status()["revision"] == coder.status()["revision"] == load(path)["revision"]


@pytest.mark.parametrize("restores", [1, 2])
def test_holds_apply_to_the_hosts_commits_after_a_restore(memory, path, restores):
    memory.delete(TOWN)
    backup = (host := host_of(path)).files()
    for number in range(3):
        memory.set_summary("topOfMind", f"Thought {number}.")
    for _ in range(restores):
        for file, raw in backup.items():
            file.write_bytes(raw)
        memory.sync()
    assert load(path)["revision"] == memory.status()["revision"]
    host.save(plus(host.load(), fact("again", "Lives in Exampleton")))
    assert "Lives in Exampleton" not in texts(memory)


def host_adds(memory, fact_id="cat", text="Has a cat"):
    host = host_of(memory.path)
    host.save(plus(host.load(), fact(fact_id, text)))


def sync_all(path):
    return Home(path.parents[2]).sync()


def instant():
    time.sleep(0.002)
    moment = datetime.now()
    time.sleep(0.002)
    return moment


@pytest.mark.parametrize("how", [{"word": "tabs"}, {"everything": True}, "id"], ids=str)
@pytest.mark.parametrize("later_writes", [0, 3])
@pytest.mark.parametrize("hosts_commits", [0, 1, 5])
def test_a_restore_brings_nothing_forgotten_back(
    path, memory, coder, how, later_writes, hosts_commits
):
    if how != {"everything": True}:  # which leaves the summaries to the other agents
        coder.set_summary("topOfMind", "Indents with tabs.")
    coder.sync()
    backup = back_up(path.parent)
    coder.forget("tabs") if how == "id" else coder.forget(**how)
    for number in range(later_writes):
        (memory, coder)[number % 2].add(f"Fact {number}")
    put_back(backup)
    for number in range(hosts_commits):
        host_adds(memory, f"new-{number}", f"News {number}")
    assert "with tabs" not in str([texts(coder), memory.summaries()])
    sync_all(path)
    assert files_with(path.parents[2], "with tabs") == []
    assert {f"News {number}" for number in range(hosts_commits)} <= set(texts(path))


def test_a_restore_reaches_every_agent_whichever_sees_it_first(path, memory, coder, agents):
    memory.sync()
    backup = back_up(path.parent)
    coder.delete("tabs")
    memory.delete(TOWN)
    put_back(backup)
    first, second = agents
    first.add("Keeps bees")
    assert {"Indents with tabs", "Lives in Exampleton"} <= {*texts(memory), *texts(coder)}
    second.sync()
    assert second.log(limit=1)[0]["command"] == "restore"


def test_a_restore_that_left_an_agent_alone_does_not_lift_its_holds(path, memory, coder):
    coder.delete("tabs")
    backup = back_up(path.parent)
    memory.delete(TOWN)
    put_back(backup)
    memory.sync()
    host_adds(coder, "again", "Indents with tabs")
    assert texts(coder) == []


def test_what_the_host_extracts_again_after_a_restore_is_no_part_of_it(path, memory, coder):
    coder.sync()
    backup = back_up(path.parent)
    coder.delete("tabs")
    coder.delete(coder.add("Writes Rust").id)
    put_back(backup)
    memory.sync()
    host_adds(coder, "again", "Writes Rust")
    assert reasons(coder.sync()) == ["deleted"]
    assert texts(coder) == ["Indents with tabs"]


@pytest.mark.parametrize("later_commits", [0, 1])
def test_going_back_keeps_the_summary_that_was_there_then(path, memory, coder, later_commits):
    coder.add("Writes Rust")
    revision = memory.set_summary("topOfMind", "Glazing.").revision
    for _ in range(later_commits):
        memory.add("Keeps bees")
    coder.add("Writes Go")
    assert b"Glazing." in coder.export(at=revision)
    coder.undo(to=revision)
    assert summary_in(path) == "Glazing."
    assert "Writes Go" not in texts(coder)


def test_a_clear_stops_the_summary_of_another_agents_older_write(path, memory, coder):
    stale = coder.snapshot()
    memory.clear()
    result = coder.merge(plus(with_summary(stale, "Glazing."), fact("cat", "Has a cat")))
    assert summary_in(path) == ""
    assert reasons(result) == ["deleted"]
    assert "Has a cat" in texts(coder)


@pytest.mark.parametrize("how", ["clear", "forget"])
def test_emptying_a_custom_agent_stops_no_summary(path, memory, coder, how):
    stale = memory.snapshot()
    coder.clear() if how == "clear" else coder.forget(everything=True)
    assert reasons(memory.merge(with_summary(stale, "Glazing."))) == []
    assert summary_in(path) == "Glazing."


@pytest.mark.parametrize("names_the_agent", [False, True])
def test_a_hold_is_released_through_its_agent_or_its_user(path, agents, names_the_agent):
    one, other = agents
    revision = one.delete(one.add("Keeps bees", source="thread-1").id).revision
    with pytest.raises(NotFoundError, match="another agent"):
        other.release(revision)
    through = one if names_the_agent else Memory.locate("ann", home=path.parents[2])
    assert through.release(revision).changed and one.status()["holds"] == []
    host_adds(one, "again", "Keeps bees")
    assert "Keeps bees" in texts(one)


def test_the_log_names_whoever_changed_a_summary_through_another_agent(path, coder):
    coder.add("Writes Rust")
    Memory(path, actor="kim").set_summary("topOfMind", "Glazing.")
    entry = coder.log()[0]
    assert [entry[key] for key in ("command", "actor", "writer", "agent")] == [
        *("summary", "kim", "person", "__default__")
    ]
    assert coder.sync().changed is False


@pytest.mark.parametrize("by_host", [False, True])
def test_the_log_has_the_revision_that_status_shows(cli, memory, coder, by_host):
    memory.add("Keeps bees")
    host_adds(coder) if by_host else coder.add("Has a cat")
    newest, own = memory.log()
    assert newest["revision"] == memory.status()["revision"]
    assert newest["command"] == "elsewhere"
    assert newest["added"] == []
    assert own["command"] == "add"
    assert "changed nothing in this memory" in cli("log").out
    assert [found["content"] for found in memory.diff()["added"]] == ["Keeps bees"]


def test_another_agents_facts_are_not_undone_from_here(memory, coder):
    memory.add("Keeps bees")
    revision = coder.add("Writes Rust") and coder.status()["revision"]
    with pytest.raises(NotFoundError, match="--agent coder"):
        memory.undo(revision)
    memory.undo()
    assert "Keeps bees" not in texts(memory)
    assert "Writes Rust" in texts(coder)


@pytest.mark.parametrize("has_history", [False, True])
@pytest.mark.parametrize("by_host", [False, True])
def test_a_new_agent_goes_back_to_nothing(path, memory, has_history, by_host):
    cook = Memory(path.parent / "agents/cook/memory.json")
    if has_history or by_host:
        memory.sync()
    moment = instant()
    host_adds(cook) if by_host else cook.add("Has a cat")
    cook.set_summary("topOfMind", "Shared.")
    cook.undo(to=moment)
    assert texts(cook) == []
    assert summary_in(path) == "Shared."
    assert len(texts(memory)) == 6


@pytest.mark.parametrize("place", ["users/cy/memory.json", "users/cy/agents/cook/memory.json"])
def test_a_new_user_goes_back_to_nothing(path, place):
    moment, new = instant(), Memory(path.parents[2] / place)
    new.add("Has a cat")
    new.set_summary("topOfMind", "Nonsense.")
    new.undo(to=moment)
    assert texts(new) == []
    assert any(new.summaries().values()) == ("cook" in place)


def test_what_was_there_before_history_cannot_be_gone_back_to(path, memory, coder):
    moment = instant()
    host = host_of(path)
    later = {"summary": "Nonsense.", "updatedAt": datetime.now().astimezone().isoformat()}
    host.save({**(now := host.load()), "user": {**now["user"], "topOfMind": later}})
    (cook := Memory(path.parent / "agents/cook/memory.json")).add("Has a cat")
    for agent in (memory, coder, cook):
        with pytest.raises(NotFoundError, match="reaches back only"):
            agent.undo(to=moment)


@pytest.fixture
def deleted(path, coder):
    """deer-flow has deleted the agent, which had a pin and a hold."""
    coder.add("Works for Hushcorp", pinned=True)
    coder.delete("tabs")
    shutil.rmtree(path.parent / "agents/coder")
    return coder


def test_a_deleted_agent_can_keep_its_history_and_holds(path, deleted, monkeypatch):
    monkeypatch.setenv("MEMCLI_HOST_DELETES", "keep")
    assert texts(deleted) == []
    assert [hold["texts"] for hold in deleted.status()["holds"]] == [1]
    deleted.sync()
    assert [entry["command"] for entry in deleted.log()] == ["sync", "delete", "add"]
    assert not (path.parent / "agents/coder").exists()
    host_adds(deleted, "again", "Indents with tabs")
    assert texts(deleted) == []


def test_a_mistyped_wish_to_keep_a_deleted_agents_history_erases_nothing(deleted, monkeypatch):
    monkeypatch.setenv("MEMCLI_HOST_DELETES", "kep")
    with pytest.raises(InvalidError, match="Set it to erase or keep"):
        deleted.sync()
    assert deleted.trace("Hushcorp")


@pytest.mark.parametrize("where", [["--all-files"], ["--agent", "coder"]], ids=" ".join)
def test_a_deleted_agents_texts_are_traced_and_forgotten(cli, path, deleted, where):
    where = [*where, "--home", path.parents[2], "--user", "ann"]
    found = cli("trace", "Hushcorp", "--strict", "--json", *where)
    assert found.code == 1
    assert [trace["place"] for trace in found.json] == ["history"]
    assert cli("forget", "--word", "Hushcorp", "--yes", *where).code == 0
    assert cli("trace", "Hushcorp", "--strict", *where).code == 0
    assert files_with(path.parent, "Hushcorp") == []
    assert not (path.parent / "agents/coder").exists()


def test_a_forget_names_a_deleted_agent_that_has_the_text(memory, deleted, notices):
    memory.forget(word="Hushcorp")
    assert of_the_memory(notices)[-1].code == "in_other_agent"


def test_one_agents_search_does_not_stumble_on_anothers_facts(memory, coder, notices):
    coder.add("Deploys to Exampleton")
    assert memory.trace("with tabs") == []
    assert coder.trace("Prefers tea") == []
    notices.clear()
    memory.forget(word="Exampleton")
    assert [notice.code for notice in of_the_memory(notices)] == ["in_other_agent"]


@pytest.mark.parametrize("agent", ["", "agents/cook"])
def test_a_stale_save_just_before_the_hosts_migration(tmp_path, path, agent):
    (file := path.parents[1] / "cy" / agent / "memory.json").parent.mkdir(parents=True)
    save(file, load(path) | {"version": "1.0"})
    stale = (memory := Memory(file)).snapshot()
    memory.add("Keeps bees")
    memory.update(TEA, content="Prefers cocoa")
    save(file, plus(stale, fact("cat", "Has a cat")))
    migrate(file)
    assert set(reasons(memory.sync())) == {"missing", "outdated"}
    assert {"Keeps bees", "Prefers cocoa", "Has a cat"} <= set(texts(file))
    assert sidecar(file).exists() == (not agent)


@pytest.mark.parametrize("last_writer", [0, 1])
def test_a_snapshot_is_merged_only_into_its_own_agent(agents, last_writer):
    one, other = agents
    other.sync()
    agents[last_writer].add("Keeps bees")
    snapshot, before = one.snapshot(), texts(other)
    with pytest.raises(ConflictError, match="another agent"):
        other.merge(snapshot)
    other.add("Sails")
    assert texts(other) != before != texts(one)
    assert [found.content for found in one.merge(plus(snapshot, fact("c", "Has a cat"))).added] == [
        "Has a cat"
    ]


@pytest.mark.parametrize("later_commits", [1, 2])
def test_going_back_keeps_what_the_host_had_added_by_then(memory, coder, later_commits, notices):
    memory.sync()
    host = host_of(Path(coder.path))
    host.save(plus(host.load(), fact("go", "Writes Go")))
    revisions = [coder.status()["revision"]]
    for number in range(later_commits):
        revisions.append(memory.apply([{"op": "add", "content": f"Text {number}"}]).revision)
    for revision in revisions:
        assert b"Writes Go" in coder.export(at=revision)
        assert coder.undo(to=revision).deleted == []
    assert "undated" not in codes(notices)
    assert [found.id for found in coder.undo(to=revisions[0] - 1).deleted] == ["go"]


def test_going_back_says_so_if_the_hosts_commit_may_be_older(path, memory, coder, notices):
    memory.sync()
    for address, new in ((Path(coder.path), "go"), (path, "cat")):
        host = host_of(address)
        host.save(plus(host.load(), fact(new, f"Likes {new}")))
        memory.add(f"After {new}")
    between = next(e["revision"] for e in memory.log() if "After go" in str(e["added"]))
    assert [found.id for found in coder.undo(to=between).deleted] == ["go"]
    assert "undated" in codes(notices)


def test_advice_names_the_agent_that_was_given(cli, tmp_path):
    home = shutil.copytree(FIXTURES / "home-2.1", tmp_path / "home")
    where = ("--home", home, "--user", "ann", "--agent", "coder")
    revision = Memory.locate("ann", "coder", home).forget(word="walrus").revision
    options = " ".join(map(str, where))
    assert f"`memcli release {revision} {options}`" in cli("status", *where).out
    assert f"`memcli list {options}`" in cli("get", "none", *where).err


def test_doctor_misses_no_manifest(path, memory):
    memory.set_summary("topOfMind", "Glazing.")
    path.unlink()
    (found,) = (found for found in memory.doctor() if found["code"] == "missing_file")
    shell(found["fix"])
    assert summary_in(path) == "Glazing."
