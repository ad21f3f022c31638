"""What holds with either adapter, on the real deer-flow."""

import gc
import json
import os
import runpy
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from memcli import Memory
from memcli._disk.detect import layout_at
from memcli._disk.folder.layout import Folder
from memcli._disk.history import KnownLines
from memcli._disk.states.base import Sources
from memcli._store.store import Store
from tests.hosts.deerflow_fixtures import *  # noqa: F403 - pytest finds fixtures by their names
from tests.hosts.deerflow_fixtures import FOLDERS, POTS, TOWN, Host, needs_2_1, needs_host
from tests.hosts.deerflow_hosts import LABELS, Host20, stated
from tests.support import (
    ROOT,
    document,
    fact,
    files_with,
    in_processes,
    load,
    next_line,
    real,
    save,
    started,
    texts,
)

pytestmark = needs_host
CAT, BEES = "Has a cat", "Keeps bees"
with_stock_too = pytest.mark.parametrize("adapter", [None, *Host.ADAPTERS])
only_storage = pytest.mark.skipif(Host is not Host20, reason="`Storage` is for 2.0.0")


def stored(memory):
    return sorted(texts(memory))


def fill(memory, count):
    for number in range(count):
        memory.add(f"Filler {number}", confidence=0.8)


def commands(memory):
    return [(entry["command"], entry["actor"]) for entry in memory.log()]


@pytest.mark.parametrize("who", ["the command", "deer-flow"])
def test_a_delete_and_an_add_during_the_model_call_hold(host, ann, who):
    def by_command():
        assert real("delete", "town", "-f", ann.path).code == 0
        assert real("add", BEES, "-f", ann.path).code == 0

    def by_host():
        host.delete("town")
        host.create(BEES)

    host.chat([CAT, TOWN], meanwhile=by_host if who == "deer-flow" else by_command)
    assert host.texts() == stored(ann) == [CAT, BEES, POTS]


@pytest.mark.parametrize("who", ["the command", "deer-flow"])
def test_a_queued_conversation_does_not_re_add_a_deleted_text(host, ann, who):
    host.will_answer([TOWN, CAT])
    host.enqueue()
    (ann.delete if who == "the command" else host.delete)("town")
    host.flush()
    assert host.texts() == stored(ann) == [CAT, POTS]


@pytest.mark.parametrize("agent", [None] if Host is Host20 else [None, "__default__"])
def test_a_clear_stops_the_update_under_way(host, ann, agent):
    host.chat([CAT], meanwhile=lambda: host.clear(agent))
    assert stored(ann) == []
    host.restore(document(fact("pots", POTS)))
    assert stored(ann) == [POTS]


def test_eight_processes_create_and_delete(host, ann, home, adapter, monkeypatch):
    pairs = [(writer, number) for writer in range(8) for number in range(25)]
    host.restore(document(*(fact(f"old-{w}-{n}", f"old {w} {n}") for w, n in pairs)))
    getattr(host.storage, "close", lambda: None)()  # SQLite does not survive a fork

    def work(writer):
        own = Host(home, monkeypatch, adapter)
        for number in range(25):
            assert own.create(f"new {writer} {number}")
            own.delete(f"old-{writer}-{number}")

    assert in_processes(work, 8) == [0] * 8
    assert stored(ann) == sorted(f"new {w} {n}" for w, n in pairs)


@pytest.mark.parametrize(
    "through", [lambda exported: exported, lambda e: json.loads(json.dumps(e))]
)
def test_the_clients_export_clear_and_import_restore_everything(host, ann, through):
    host.chat(summary="Moving house")
    exported = through(host.client.export_memory())
    host.client.clear_memory()
    host.client.import_memory(exported)
    assert stored(ann) == [TOWN, POTS]
    assert ann.summaries()["topOfMind"] == "Moving house"
    host.log_in("bob")
    host.client.import_memory(exported)
    assert host.texts() == [TOWN, POTS]


def test_an_import_brings_back_what_was_deleted_but_not_what_was_forgotten(host, ann):
    exported = host.gateway.get("/memory/export").json()
    host.delete("pots")
    ann.forget("town")
    assert host.gateway.post("/memory/import", json=exported).status_code == 200
    assert stored(ann) == [POTS]


def test_the_gateway_imports_an_export_of_stock_2_1(host, ann):
    exported = load(ROOT / "fixtures/hosts/gateway-2.1-export.json")
    assert host.gateway.post("/memory/import", json=exported).status_code == 200
    assert host.texts() == stored(ann) == sorted(entry["content"] for entry in exported["facts"])
    assert {entry.scope for entry in ann.facts()} == {"/"}


def test_a_scope_metadata_and_a_pin_survive_the_hosts_saves(host, ann):
    added = ann.add(BEES, scope="/ci", metadata={"hives": 3}, pinned=True).id
    assert host.gateway.patch(f"/memory/facts/{added}", json={"confidence": 0.4}).is_success
    host.chat([CAT])
    exported = host.gateway.get("/memory/export").json()
    assert host.gateway.post("/memory/import", json=exported).is_success
    kept = ann.get(added)
    assert kept.scope == "/ci"
    assert kept.metadata == {"hives": 3}
    assert kept["pinned"] is True
    assert kept.confidence == 0.4


@only_storage
def test_no_field_of_an_odd_type_takes_the_gateway_down(host, ann):
    odd = {"source": {"type": "manual"}, "topics": "bees", "status": 1, "sourceError": ["x"]}
    save(ann.path, document(fact("odd", BEES, **odd)))
    assert host.gateway.patch("/memory/facts/odd", json={"content": CAT}).status_code == 200
    assert ann.get("odd").items() >= {**odd, "content": CAT}.items()


@pytest.mark.parametrize("how", ["corrects it", "replaces it"])
def test_a_queued_chat_does_not_remove_a_correction(host, ann, how):
    host.enqueue()
    if how == "corrects it":
        newer = ann.update("town", content="Lives in Sampleby").id
    else:
        newer = ann.add("Lives in Sampleby").id
        ann.delete("town")
    host.will_answer([TOWN, CAT], removing=[newer, "pots"])
    host.flush()
    assert stored(ann) == [CAT, "Lives in Sampleby"]


def test_what_the_model_removed_a_later_chat_may_state_again(host, ann):
    host.chat(removing=["town"])
    host.chat([TOWN], thread="thread-2")
    host.delete("pots")
    assert stored(ann) == [TOWN]
    assert [command for command, actor in commands(ann) if actor == "deer-flow"] == [
        "delete",
        "merge",
        "merge",
    ]


def test_a_fact_that_is_raised_during_the_model_call_is_not_evicted(start, ann):
    host = start(max_facts=10)
    fill(ann, 8)
    ann.update("town", confidence=0.1)
    host.chat([CAT], meanwhile=lambda: ann.update("town", confidence=1.0))
    assert {TOWN, CAT} <= set(stored(ann))


def test_a_stale_summary_loses(host, ann):
    host.chat([CAT], summary="Stale", meanwhile=lambda: ann.set_summary("topOfMind", "Fresh"))
    assert ann.summaries()["topOfMind"] == "Fresh"
    assert CAT in stored(ann)


def test_a_summary_does_not_bring_back_a_text_that_was_deleted_meanwhile(host, ann):
    host.chat(summary=f"{TOWN}. Likes it.", meanwhile=lambda: ann.delete("town"))
    assert "Exampleton" not in host.prompt()


def test_a_change_in_deer_flow_reaches_the_summary_in_its_prompt(host, ann):
    ann.set_summary("topOfMind", "She is based in Exampleton and sings alto.")
    assert host.gateway.patch("/memory/facts/town", json={"content": "Lives in Lisbon"}).is_success
    assert "She is based in Lisbon and sings alto." in host.prompt()
    assert host.gateway.delete("/memory/facts/town").is_success
    assert "She sings alto." in host.prompt()
    assert "Lisbon" not in host.prompt()


@with_stock_too
@pytest.mark.parametrize("how", ["removal", "eviction", "rewording", "eviction by a create"])
def test_a_pin_holds(start, ann, adapter, how):
    host = start(max_facts=10, **{} if Host is Host20 else {"mode": "tool"})
    fill(ann, 8)
    ann.update("town", confidence=0.1, pinned=True)
    if how == "removal":
        host.chat(removing=["town"])
    elif how == "eviction":
        host.chat([CAT])
    elif how == "eviction by a create":
        host.create(CAT, confidence=0.9)
    elif Host is Host20:  # whose model rewords by a removal and a new fact
        host.chat(["Lives near Exampleton"], removing=["town"])
    else:
        answer = host.tool("update", fact_id="town", content="Lives near Exampleton")
        assert ("pinned" in answer.get("error", "")) == bool(adapter)
    if adapter is None:
        assert (TOWN in host.texts()) == ((Host, how) == (Host20, "eviction by a create"))
        ann.sync()
    assert TOWN in host.texts()
    assert TOWN in host.prompt() or Host is not Host20
    assert ann.get("town")["pinned"] is True
    assert (CAT in host.texts()) == how.startswith("eviction")


def test_a_person_may_change_a_pinned_fact_in_deer_flow(host, ann):
    ann.update("town", pinned=True)
    assert host.gateway.patch("/memory/facts/town", json={"content": BEES}).is_success
    assert ann.get("town").content == BEES
    assert ann.get("town")["pinned"] is True
    assert host.gateway.delete("/memory/facts/town").is_success
    assert stored(ann) == [POTS]


@needs_2_1
@pytest.mark.parametrize("what", ["deleted", "corrected", "forgotten", "pinned", "nothing"])
def test_a_consolidation_falls_with_any_of_its_sources(start, ann, what):
    host = start(consolidation_enabled=True, consolidation_min_facts=3)
    fill(ann, 2)
    merged = {"content": f"{TOWN} and throws pots", "confidence": 0.9, **LABELS}
    meanwhile, left = {
        "deleted": (lambda: ann.delete("town"), [POTS]),
        "corrected": (lambda: ann.update("town", content=BEES), [BEES, POTS]),
        "forgotten": (lambda: ann.forget("town"), [POTS]),
        "pinned": (lambda: ann.update("town", pinned=True), [TOWN, POTS]),
        "nothing": (lambda: None, [merged["content"]]),
    }[what]
    groups = [{"sourceIds": ["town", "pots"], "consolidated": merged}]
    host.chat([CAT], factsToConsolidate=groups, meanwhile=meanwhile)
    assert stored(ann) == ["Filler 0", "Filler 1", *[CAT] * (what != "forgotten"), *left]
    assert {skip["id"] for skip in ann.log()[0].get("skipped", ())} <= {"town", None}
    assert bool(ann.log()[0].get("skipped")) == (what != "nothing")


@needs_2_1
def test_tool_mode_puts_only_summaries_in_a_prompt(start, ann):
    host = start(mode="tool")
    ann.set_summary("topOfMind", "Moving house")
    for agent in (None, "coder"):
        assert "Moving house" in host.prompt(agent)
        assert TOWN not in host.prompt(agent)


@needs_2_1
def test_the_models_tools_are_held_and_a_person_is_not(start, ann):
    host = start(mode="tool")
    ann.forget(match="Exampleton")
    ann.update("pots", content=BEES)
    assert "forgotten" in host.tool("add", content="Moved to Exampleton")["error"]
    assert "deleted" in host.tool("add", content=POTS)["error"]
    assert "deleted" in host.tool("update", fact_id="pots", content=POTS, confidence=0.1)["error"]
    assert [(entry.content, entry.confidence) for entry in ann.facts()] == [(BEES, 0.9)]
    assert host.gateway.post("/memory/facts", json={"content": POTS}).is_success
    assert host.tool("delete", fact_id="pots")["status"] == "deleted"
    assert host.tool("add", content=BEES)["status"] == "added"
    assert stored(ann) == [BEES, POTS]


@needs_2_1
def test_search_is_the_hosts_own(host, ann):
    ann.add("Has a preference for green tea")
    assert host.search("tea preference") == ["Has a preference for green tea"]
    ann.delete(match="green tea")
    assert host.search("tea preference") == []


@needs_2_1
def test_the_model_is_told_which_facts_are_manual(host, ann):
    ann.add(BEES)
    host.chat([stated(CAT)])
    assert f"[MANUAL] {BEES}" in host.model.prompts[-1]
    assert [entry["source"] for entry in ann.facts(match=BEES)] == ["manual"]


@needs_2_1
def test_of_two_racing_creates_of_one_text_one_is_refused(host, ann, monkeypatch):
    """The other create lands after this one has begun, and before it has the lock."""
    locked = Folder.locked

    def overtaken(*arguments):
        monkeypatch.setattr(Folder, "locked", locked)
        ann.add(BEES)
        return locked(*arguments)

    monkeypatch.setattr(Folder, "locked", overtaken)
    assert host.gateway.post("/memory/facts", json={"content": BEES}).status_code == 409
    assert stored(ann) == [BEES, TOWN, POTS]


@needs_2_1
def test_manifest_filename_is_followed(start, home):
    (host := start(manifest_filename="index.json")).log_in("bob")
    host.create(BEES)
    assert host.texts() == [BEES]
    assert (home / "users/bob/memory.json").exists() is False
    assert texts(Memory(home / "users/bob/index.json")) == [BEES]


@needs_2_1
def test_a_home_that_storage_kept_on_2_1_moves_to_the_manager(ann, home, monkeypatch):
    """The steps of the changelog."""
    (home / ".retrieval").mkdir()
    (home / ".retrieval/memcli-uses-json").touch()
    coder = Memory.locate("ann", "coder", home=home)
    coder.add(BEES)
    coder.set_summary("workContext", "Codes.")
    ann.set_summary("topOfMind", "Naps.")
    ann.delete("town")
    with pytest.raises(Exception, match=r"memcli\.deerflow\.Manager"):
        Host(home, monkeypatch, "Storage")
    (host := Host(home, monkeypatch, "Manager")).chat([TOWN, CAT])
    assert "blocks_migration" in [problem["code"] for problem in coder.doctor()]
    ann.set_summary("workContext", coder.summaries()["workContext"])
    coder.set_summary("workContext", "")
    assert host.texts() == [CAT, POTS]
    assert host.texts("coder") == [BEES]
    assert "Codes." in host.prompt("coder") and "Naps." in host.prompt("coder")


@pytest.mark.skipif(Host is not Host20, reason="2.1's gateway saves in a thread")
def test_a_held_lock_does_not_stall_the_gateway_for_the_usual_wait(host, ann, caplog):
    ann.add(BEES)
    answers = []
    request = threading.Thread(target=lambda: answers.append(host.gateway.delete("/memory")))
    with layout_at(ann.path).locked(1, print):
        request.start()
        request.join()
    assert answers[0].status_code == 500
    assert len(stored(ann)) == 3
    assert " 2 s" in caplog.text


@with_stock_too
def test_the_check_fails_unless_an_adapter_is_in_use(host, adapter, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ":".join([str(ROOT), *FOLDERS]))
    done = subprocess.run([sys.executable, "-m", "memcli.deerflow"], capture_output=True, text=True)
    assert done.returncode == (0 if adapter else 1)
    assert f"memcli.deerflow.{adapter or Host.ADAPTERS[-1]}" in done.stdout + done.stderr


@pytest.mark.parametrize("adapter", [None])
def test_watch_heals_the_stock_host(host, ann, home):
    ann.delete("town")
    watch = started("watch", "--all-files", "--home", home)
    try:
        assert "Watching" in next_line(watch.stderr)
        host.chat([TOWN, CAT])
        assert "stays out" in next_line(watch.stdout)
    finally:
        watch.terminate()
    assert host.texts() == [CAT, POTS]


def test_the_command_finds_the_hosts_file_by_its_project_root(adapter, home, monkeypatch):
    home.mkdir()
    Host(home, monkeypatch, adapter, variable="DEER_FLOW_PROJECT_ROOT").create(BEES)
    assert real("add", CAT, "--user", "ann").code == 0
    assert stored(Memory.locate("ann", home=home / ".deer-flow")) == [CAT, BEES]


@only_storage
def test_holds_follow_a_file_that_the_hosts_script_has_moved(adapter, home, monkeypatch):
    from deerflow.config import paths

    home.mkdir()
    save(home / "memory.json", document(fact("town", TOWN), fact("pots", POTS)))
    Memory(home / "memory.json").delete("town")
    host = Host(home, monkeypatch, adapter)
    script = Path(FOLDERS[-1], "scripts/migrate_user_isolation.py")
    runpy.run_path(str(script))["migrate_memory"](paths.get_paths(), user_id="ann")
    moved = Memory.locate("ann", home=home)
    assert "stranded_sidecar" in [problem["code"] for problem in moved.doctor()]
    moved.repair()
    host.chat([TOWN, CAT])
    assert host.texts() == [CAT, POTS]
    assert moved.doctor() == []


def test_an_expired_fact_reaches_no_prompt_with_no_sync(host, ann, monkeypatch):
    ann.add("Is away this week", expires="1h")
    assert "Is away" in host.prompt()
    later = Sources(clock=lambda: time.time() + 3600, known_lines=KnownLines())
    for store in (it for it in gc.get_objects() if type(it) is Store):
        monkeypatch.setattr(store, "sources", later)
    monkeypatch.setattr("memcli._hosts.hosted._SOURCES", later)
    assert "Is away" not in host.prompt() and "Is away" not in str(host.memory())
    host.chat(["Keeps bees"])
    assert "Is away" not in str(host.model.prompts) and "Keeps bees" in host.texts()


def test_no_secret_is_stored_from_the_model_or_the_interface(host, ann, home):
    text = "The password is Clay2026"
    host.chat([text, BEES, "Her password is German"], summary=f"Rows. {text}.")
    assert host.gateway.post("/memory/facts", json={"content": text}).status_code == 400
    assert host.gateway.patch("/memory/facts/town", json={"content": text}).status_code == 400
    exported = host.gateway.get("/memory/export").json()
    exported["facts"].append({**exported["facts"][0], "id": "key", "content": text})
    assert host.gateway.post("/memory/import", json=exported).is_success
    assert host.texts() == ["Her password is German", BEES, TOWN, POTS]
    assert files_with(home, "Clay2026") == []


def test_a_fact_that_is_stopped_evicts_nothing_and_pins_keep_to_the_limit(start, ann):
    host = start(max_facts=10)
    ann.forget(match="cat")
    fill(ann, 8)
    ann.update("town", confidence=0.1, pinned=True)
    before = host.texts()
    host.chat([stated(CAT, 1.0)])
    assert host.texts() == before
    host.chat([stated(BEES, 1.0)])
    assert len(host.texts()) == 10
    assert {TOWN, BEES} <= set(host.texts())


def test_a_queued_conversation_loses_to_what_a_person_corrected_meanwhile(host, ann):
    host.will_answer([CAT], removing=["town"], summary="Stale")
    host.enqueue()
    ann.update("town", confidence=1.0)
    ann.set_summary("topOfMind", "Fresh")
    host.flush()
    assert stored(ann) == [CAT, TOWN, POTS]
    assert ann.summaries()["topOfMind"] == "Fresh"


@with_stock_too
def test_doctor_sees_a_host_that_writes_past_the_adapter_of_its_config(host, ann, home, adapter):
    config = home / "config.yaml"
    config.write_text(json.dumps(Host.config(Host.ADAPTERS[0], {})))
    os.utime(config, (time.time() - 60,) * 2)
    host.chat([CAT], summary="Has a cat.")
    del os.environ["DEER_FLOW_CONFIG_PATH"]
    for _ in ("before and", "after a sync"):
        assert [it["code"] for it in ann.doctor()] == ([] if adapter else ["adapter_unused"])
        ann.sync()
