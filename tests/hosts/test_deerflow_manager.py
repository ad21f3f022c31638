"""What only `Manager` gives, on the real deer-flow 2.1."""

import threading

import pytest

from memcli import BusyError, Memory
from memcli._disk.detect import layout_at
from memcli._disk.folder.layout import Folder
from tests.hosts.deerflow_fixtures import *  # noqa: F403 - pytest finds fixtures by their names
from tests.hosts.deerflow_fixtures import POTS, TOWN, Host, needs_2_1, needs_host
from tests.hosts.deerflow_hosts import USER, conversation, stated
from tests.support import PATIENCE, document, fact, files_with, save, texts

pytestmark = [needs_host, needs_2_1, pytest.mark.parametrize("adapter", ["Manager"])]
CAT, BEES = "Has a cat", "Keeps bees"


@pytest.fixture
def coder(home):
    return Memory.locate(USER, "coder", home=home)


def places_with(host, word, agent=None):
    views = (host.texts(agent), host.prompt(agent), host.search(word, agent))
    return [word in str(view) for view in views]


@pytest.mark.parametrize("agent", [None, "coder"])
def test_each_change_shows_in_load_prompt_and_search(host, home, agent):
    memory = Memory.locate(USER, agent, home=home)
    assert places_with(host, "bees", agent) == [False] * 3
    added = memory.add(BEES).id
    assert places_with(host, "bees", agent) == [True] * 3
    memory.update(added, content="Keeps hens")
    assert places_with(host, "bees", agent) == [False] * 3
    assert places_with(host, "hens", agent) == [True] * 3
    memory.delete(added)
    assert places_with(host, "hens", agent) == [False] * 3


def test_a_delete_that_races_reload_is_gone_40_times_of_40(host, ann, monkeypatch):
    """The delete lands just after a read of the files: to serve them, or to see if they changed."""
    read = Folder.read
    for number in range(40):
        added = ann.add(f"Keeps {number} bees").id
        if number % 2:
            host.reload()

        def overtaken(folder, added=added):
            reading = read(folder)
            monkeypatch.setattr(Folder, "read", read)
            ann.delete(added)
            return reading

        monkeypatch.setattr(Folder, "read", overtaken)
        host.reload()
        assert Folder.read == read
        assert places_with(host, "bees") == [False] * 3


def test_a_stock_sibling_cannot_bring_a_text_into_its_answers(host, ann, home, monkeypatch):
    ann.delete("town")
    assert places_with(host, "Exampleton") == [False] * 3
    (stock := Host(home, monkeypatch)).chat([TOWN])
    assert TOWN in stock.texts()
    assert places_with(host, "Exampleton") == [False] * 3
    stock.chat([CAT])
    assert places_with(host, "cat") == [True] * 3


def test_a_delete_with_no_hold_stops_only_what_was_queued_before_it(host, ann):
    host.will_answer([TOWN])
    host.enqueue(messages=(said := conversation()))
    ann.delete("town", hold=0)
    host.enqueue(messages=[*said, *conversation("I have a cat.")])
    host.flush()
    assert host.texts() == [POTS]
    host.chat([TOWN], thread="thread-2")
    assert host.texts() == [TOWN, POTS]


@pytest.mark.parametrize("is_queued_first", [True, False])
def test_a_removal_loses_to_a_change_made_since_it_was_queued(host, ann, is_queued_first):
    host.will_answer(removing=["town", "pots"])
    steps = [host.enqueue, lambda: ann.update("town", content=BEES)]
    for step in steps if is_queued_first else reversed(steps):
        step()
    host.flush()
    assert host.texts() == ([BEES] if is_queued_first else [])


@pytest.mark.parametrize("chatting", [None, "coder", "writer"])
@pytest.mark.parametrize("edited", [None, "coder"])
def test_a_queued_summary_loses_to_a_persons_in_any_agent(host, home, coder, chatting, edited):
    coder.add(BEES)
    host.will_answer([CAT], summary="Stale")
    host.enqueue(chatting)
    Memory.locate(USER, edited, home=home).set_summary("topOfMind", "Fresh")
    host.flush()
    assert coder.summaries()["topOfMind"] == "Fresh"
    assert CAT in host.texts(chatting)


def test_conversations_that_are_queued_together_all_land(host, ann, coder):
    coder.add(BEES)
    answers = [{"removing": ["town"], "summary": "One"}, {"summary": "Two"}]
    answers.append({"found": [TOWN], "summary": "Three"})

    def next_answer():
        host.will_answer(**answers.pop(0))
        host.model.meanwhile = next_answer

    host.model.meanwhile = next_answer
    for thread, agent in (("one", None), ("two", "coder"), ("three", None)):
        host.enqueue(agent, thread)
    host.flush()
    assert host.texts() == [TOWN, POTS]
    assert ann.summaries()["topOfMind"] == "Three"


def test_clearing_everything_stops_an_agents_very_first_update(host, ann, home):
    (legacy := home / "users" / USER / "agents/old").mkdir(parents=True)
    save(legacy / "memory.json", document(fact("bees", BEES)))
    host.will_answer([CAT], summary="Stale")
    host.enqueue("coder")
    host.clear()
    host.flush()
    assert [host.prompt(agent) for agent in (None, "coder", "old")] == ["", "", ""]
    host.chat([CAT], agent="coder")
    assert host.texts("coder") == [CAT]


def test_a_text_that_is_stopped_evicts_and_replaces_nothing(start, ann):
    host = start(max_facts=10)
    ann.forget(match="cat")
    for number in range(8):
        ann.add(f"Filler {number}", confidence=0.75)
    before = host.texts()
    host.chat([stated(CAT, 1.0)], removing=[{"id": "town", "replacementFactIndex": 0}])
    assert host.texts() == before


def test_eviction_passes_over_a_pin_and_keeps_to_the_limit(start, ann):
    host = start(max_facts=10, fact_eviction_policy="hybrid-v1")
    for number in range(8):
        ann.add(f"Filler {number}", confidence=0.7 + number / 100)
    ann.update("town", confidence=0.1, pinned=True)
    host.search("Filler 0")
    host.chat([CAT])
    assert len(host.texts()) == 10
    assert {TOWN, CAT} <= set(host.texts())


def test_forget_leaves_no_trace_in_the_running_hosts_home(host, ann, home):
    host.update("town", content="Lives near Exampleton")
    assert host.search("Exampleton")
    ann.forget(match="Exampleton")
    host.chat([TOWN], summary=f"{TOWN}. Likes it.")
    assert host.search("Exampleton") == []
    assert files_with(home, "Exampleton") == []


@pytest.mark.parametrize("scopes", [None, [{"userId": USER, "agentName": "__default__"}]], ids=str)
def test_a_rebuild_of_the_index_does_not_put_back_what_a_forget_removes(host, ann, home, scopes):
    """The forget comes after the host has read the facts, and before it has indexed them."""
    index, refused = host.storage._retrieval, []
    rebuild = index.rebuild

    def overtaken(*arguments, **given):
        try:
            ann.forget("town", timeout=0)
        except BusyError:
            refused.append(True)
        return rebuild(*arguments, **given)

    index.rebuild = overtaken
    host.storage.rebuild_index(scopes)
    assert bool(refused) == bool(scopes)
    if refused:
        ann.forget("town")
    assert files_with(home, "Exampleton") == []


def test_history_carries_over_when_the_host_migrates(start, ann):
    ann.delete("town")
    (host := start()).chat([TOWN, CAT])
    assert isinstance(layout_at(ann.path), Folder) is True
    assert host.texts() == [CAT, POTS]


def test_search_reaches_past_the_first_100_facts(host):
    host.restore(document(*(fact(f"f{n:03}", f"Owns item{n} outright") for n in range(120))))
    host.reload()
    assert len(host.search("outright owns")) == 120


def test_a_damaged_fact_fails_as_it_does_on_stock(start, home):
    host = start(mode="tool")
    host.chat(summary="Moving house")
    next(home.rglob("town.md")).write_text("---\nid: [\n")
    assert host.gateway.get("/memory").json() == {"detail": "Stored memory data is corrupted."}
    assert host.gateway.post("/memory/facts", json={"content": CAT}).status_code == 500
    assert "Moving house" in host.prompt()


def test_threads_contend_without_an_error(host, ann):
    def work(writer):
        for number in range(5):
            host.delete(host.create(f"gone {writer} {number}"))
            host.create(f"kept {writer} {number}")

    threads = [threading.Thread(target=work, args=(writer,)) for writer in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(PATIENCE)
    assert sorted(texts(ann))[2:] == [f"kept {w} {n}" for w in range(6) for n in range(5)]


def test_another_storage_class_is_refused(start, monkeypatch):
    from deerflow.agents.memory.backends.deermem.deermem.core.storage import FileMemoryStorage

    monkeypatch.setitem(globals(), "Other", type("Other", (FileMemoryStorage,), {}))
    with pytest.raises(ValueError, match="Remove `storage_class`"):
        start(storage_class="tests.hosts.test_deerflow_manager.Other")


def test_an_agent_with_the_defaults_former_name_is_left_to_the_host(host):
    host.create(BEES, "lead-agent")
    assert host.texts("lead-agent") == [BEES]
    assert host.texts() == [BEES, TOWN, POTS]
