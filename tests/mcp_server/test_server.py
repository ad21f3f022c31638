"""`memcli mcp`, driven by the SDK's own client."""

import asyncio
import re
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock

from memcli import Memory
from memcli._store.store import Store
from tests.mcp_server.clients import clients
from tests.support import (
    CELLO,
    COMMAND,
    FIXTURES,
    PATIENCE,
    TEA,
    TOWN,
    changed,
    fact,
    files_with,
    load,
    lock_of,
    next_line,
    plus,
    real,
    save,
    texts,
    tree,
)


@pytest.fixture
def connect():
    with clients() as connect:
        yield connect


@pytest.fixture
def serving(connect):
    from memcli._mcp.server import server_for

    def serve(path, name="desk", read_only=False):
        return connect(name, server_for(Store(str(path), must_exist=True), read_only))

    return serve


@pytest.fixture
def client(serving, path):
    return serving(path)


def test_the_five_tools_take_no_path_and_say_what_they_do(client):
    tools = client.tools()
    assert {name: list(tool["inputSchema"]["properties"]) for name, tool in tools.items()} == {
        "search_memory": ["query", "limit"],
        "list_facts": ["limit", "cursor"],
        "add_fact": ["content", "category"],
        "update_fact": ["id", "content"],
        "delete_fact": ["id"],
    }
    hints = [tool["annotations"]["readOnlyHint"] for tool in tools.values()]
    assert hints == [True, True, False, False, False]


def test_writes_are_logged_under_the_client_and_undone(client, memory, path):
    before = texts(path)
    added = client.call("add_fact", content="Keeps bees", category="goal")["fact"]
    found = client.call("search_memory", query="bee keeping", limit=1)
    assert found == {"facts": [added], "summaries": []}
    assert memory.get(added["id"]).source == "mcp"
    assert added["category"] == "goal"
    assert client.call("update_fact", id=TEA, content="Cocoa")["status"] == "updated"
    assert client.call("delete_fact", id=TOWN)["fact"]["content"] == "Lives in Exampleton"
    assert [fact["content"] for fact in client.call("list_facts")["facts"]] == texts(path)
    assert [(entry["command"], entry["actor"]) for entry in memory.log(limit=3)] == [
        (command, "desk (MCP)") for command in ("delete", "update", "add")
    ]
    for _ in range(3):
        memory.undo()
    assert texts(path) == before


def test_the_summaries_follow_a_client_and_are_searched(client, memory):
    memory.set_summary("personalContext", before := "She lives in Exampleton and rows.")
    found = client.call("search_memory", query="rowing")["summaries"]
    assert found == [{"section": "personalContext", "text": before}]
    updated = client.call("update_fact", id=TOWN, content="Lives in Lisbon")
    after = "She lives in Lisbon and rows."
    assert updated["summaries"] == [
        {"section": "personalContext", "before": before, "after": after}
    ]
    assert updated["left"] == [
        {"section": "topOfMind", "text": "Finding a workshop in Exampleton."}
    ]
    assert client.call("delete_fact", id=TOWN)["summaries"][0]["after"] == "She rows."
    memory.undo()
    assert memory.summaries()["personalContext"] == after


def test_a_call_is_safe_to_repeat(client, memory):
    calls = [
        ("add_fact", {"content": "Keeps bees"}, "duplicate"),
        ("update_fact", {"id": TEA, "content": "Cocoa"}, "unchanged"),
        ("delete_fact", {"id": TOWN}, "already_deleted"),
    ]
    for tool, arguments, status in calls:
        first, again = client.call(tool, **arguments), client.call(tool, **arguments)
        assert again["status"] == status
        assert again["revision"] == first["revision"]
        assert again["fact"] == (None if tool == "delete_fact" else first["fact"])


def test_what_a_person_removed_stays_out_and_the_model_is_told(client, memory, path):
    deleted = memory.delete(TOWN).revision
    memory.update(TEA, content="Prefers cocoa")
    memory.forget(match="cello")
    before = texts(path)
    for text, reason in [
        ("lives in Exampleton", "deleted"),
        ("Prefers tea to coffee", "deleted"),
        ("Owns a cello", "forgotten"),
    ]:
        assert f"skipped ({reason})" in client.refused("add_fact", content=text)
        assert f"skipped ({reason})" in client.refused("update_fact", id=TEA, content=text)
    assert "was deleted" in client.refused("update_fact", id=TOWN, content="Has moved")
    assert texts(path) == before
    assert files_with(path.parent, "cello") == []
    assert memory.log(limit=1)[0]["skipped"][0]["reason"] == "forgotten"
    memory.release(deleted)
    assert client.call("add_fact", content="Lives in Exampleton")["status"] == "added"


def test_a_models_own_delete_holds_nothing(client):
    client.call("delete_fact", id=TOWN)
    assert client.call("add_fact", content="Lives in Exampleton")["status"] == "added"


def test_a_pinned_fact_is_beyond_the_model(client, memory):
    pinned = memory.update(TEA, pinned=True)
    assert client.call("list_facts")["facts"][0]["pinned"]
    assert "skipped (pinned)" in client.refused("update_fact", id=TEA, content="Cocoa")
    assert "skipped (pinned)" in client.refused("delete_fact", id=TEA)
    assert memory.get(TEA) == pinned


def test_a_rewording_never_overwrites_one_that_the_model_has_not_seen(serving, path):
    first, second = serving(path, "first"), serving(path, "second")
    first.call("list_facts"), second.call("list_facts")
    first.call("update_fact", id=TEA, content="Prefers green tea")
    told = second.refused("update_fact", id=TEA, content="Prefers tea with milk")
    assert "skipped (conflict)" in told and told.endswith("It says: Prefers green tea")
    second.call("update_fact", id=TEA, content="Prefers green tea with milk")
    assert texts(path)[0] == "Prefers green tea with milk"


def test_a_delete_stops_a_call_that_began_before_it(client, memory, monkeypatch):
    write = Store.write

    def delete_first(*arguments, **options):
        monkeypatch.setattr(Store, "write", write)
        memory.delete(TOWN, hold=0)
        return write(*arguments, **options)

    monkeypatch.setattr(Store, "write", delete_first)
    assert "skipped (deleted)" in client.refused("add_fact", content="Lives in Exampleton")


def test_the_models_writes_survive_a_stale_writer(client, memory, path):
    stale = memory.snapshot()
    client.call("update_fact", id=TEA, content="Cocoa")
    client.call("delete_fact", id=CELLO)
    expected = texts(path)
    save(path, changed(stale, TEA, content="Mate"))
    assert texts(memory) == expected


def test_bad_input_and_a_damaged_file_are_told_and_stop_nothing(client, memory, path):
    before = tree(path.parent)
    assert "content is empty" in client.refused("add_fact", content=" ")
    assert "64 KiB" in client.refused("add_fact", content="x" * 70_000)
    assert "1 or more" in client.refused("search_memory", query="tea", limit=-1)
    assert "`list_facts` shows" in client.refused("delete_fact", id="../other/memory.json")
    assert path.read_bytes() == before[str(path)]
    path.write_text(path.read_text().replace("coffee", "\\ud83d", 1)[:-3])
    assert "memcli repair" in client.refused("list_facts")
    path.write_text(path.read_text() + "]}")
    assert len(client.call("list_facts")["facts"]) == 6


def test_pages_miss_no_fact_though_others_come_and_go(client, memory):
    ids, first = {fact.id for fact in memory.facts()}, client.call("list_facts", limit=4)
    assert len(first["facts"]) == 4
    assert first["total"] == 6
    memory.delete(first["facts"][0]["id"], first["facts"][-1]["id"])
    rest = client.call("list_facts", limit=2, cursor=first["nextCursor"])
    assert {fact["id"] for fact in first["facts"] + rest["facts"]} == ids
    assert rest["total"] == 4
    assert rest["nextCursor"] is None
    assert "no cursor" in client.refused("list_facts", cursor="2")


def test_a_secret_gets_a_warning_or_is_refused(client, path):
    assert client.call("add_fact", content="Keeps bees")["warning"] is None
    assert "password" in client.call("add_fact", content="The password is swordfish")["warning"]
    assert "(secret)" in client.refused("add_fact", content="The password is Clay2026")
    assert "(secret)" in client.refused("update_fact", id=TEA, content="The password is Clay2026")
    assert files_with(path.parent, "Clay2026") == []


def test_a_stored_secret_is_not_sent_to_the_model(client, memory):
    added = memory.add("The wifi password is Clay2026", allow_secrets=True).id
    memory.set_summary("topOfMind", "Her wifi password is Clay2026.", allow_secrets=True)
    memory.add("Wrote Clay2026 on the fridge")
    answers = [client.call("list_facts"), client.call("search_memory", query="wifi")]
    assert "hides a secret" in client.refused("update_fact", id=added, content="Wifi: ••••")
    answers.append(client.call("delete_fact", id=added))
    assert ["password is ••••" in str(answer) for answer in answers] == [True] * 3
    assert "Clay2026" not in str(answers)


def test_a_private_record_is_out_of_reach(client, memory):
    private = fact("fact_0badcafe", "Prefers tea to coffee at the bank", private=True)
    memory.merge(plus(memory.snapshot(), private))
    answers = [client.call("list_facts"), client.call("search_memory", query="bank")]
    answers.append(client.refused("update_fact", id="0bad", content="Rows"))
    answers.append(client.refused("delete_fact", id="0badca"))
    answers.append(client.call("delete_fact", id=TEA))
    assert not re.search("bank|0badcafe", str(answers))
    assert memory.get("fact_0badcafe").content == private["content"]


def test_a_new_memory_is_empty_until_the_first_add(serving, tmp_path):
    client = serving(path := tmp_path / "new/memory.json")
    assert client.call("list_facts")["facts"] == [] and not path.parent.exists()
    client.call("add_fact", content='["a list", "that is a text"]')
    assert texts(path) == ['["a list", "that is a text"]']


def test_an_agent_in_the_folder_of_deer_flow_2_1(serving, tmp_path):
    root = shutil.copytree(FIXTURES / "home-2.1", tmp_path / "home") / "users/ann"
    client = serving(path := root / "agents/coder/memory.json")
    added = client.call("add_fact", content="Uses make", category="tooling")["fact"]
    assert client.call("update_fact", id=added["id"], content="Uses just")["status"] == "updated"
    Memory(path).delete(added["id"])
    assert "skipped (deleted)" in client.refused("add_fact", content="Uses just")
    assert "was deleted" in client.refused("update_fact", id=added["id"], content="Uses make")
    assert "no fact" in client.refused("delete_fact", id=TEA) and not path.exists()


def test_read_only_offers_no_write(serving, path):
    before, client = tree(path.parent), serving(path, read_only=True)
    assert list(client.tools()) == ["search_memory", "list_facts"]
    assert client.call("search_memory", query="tea")["facts"][0]["id"] == TEA
    assert "add_fact" in client.refused("add_fact", content="Keeps bees")
    assert tree(path.parent) == before


def test_without_the_sdk_the_command_says_what_to_install(cli, path, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("memcli._mcp.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "mcp.types", None)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # it runs in the tests' own process
    ran = cli("mcp")
    assert ran.code == 2
    assert ran.out == ""
    assert "pip install 'mcp>=1.27,<3'" in ran.err


def test_four_servers_and_the_command_line_lose_nothing(connect, memory, path):
    expected, together = set(texts(path)), threading.Barrier(5)

    def model(name):
        client = connect(name, ["--file", path])
        together.wait(PATIENCE)
        for number in range(10):
            fact = client.call("add_fact", content=f"{name} drafts {number}")["fact"]
            if number % 2:
                client.call("delete_fact", id=fact["id"])
            else:
                client.call("update_fact", id=fact["id"], content=f"{name} keeps {number}")

    def person(name):
        together.wait(PATIENCE)
        for number in range(0, 10, 2):
            assert real("add", f"{name} keeps {number}").code == 0

    names = ["a", "b", "c", "d", "person"]
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda name: (person if name == "person" else model)(name), names))
    expected |= {f"{name} keeps {number}" for name in names for number in range(0, 10, 2)}
    assert (sorted(texts(path)), load(path)["revision"]) == (sorted(expected), 4 * 20 + 5)
    assert {f"{name} (MCP)" for name in names[:4]} < {entry["actor"] for entry in memory.log()}


def test_a_rewording_of_a_deleted_fact_is_flagged_in_the_log(client, memory):
    gone = memory.add("Keeps three bee hives in the garden")
    memory.delete(gone.id)
    client.call("add_fact", content="In the garden, keeps three hives of bees")
    assert [back["of"] for back in memory.log()[0].get("returned", ())] == [gone.id]


def test_a_delete_spares_a_fact_that_a_person_has_corrected_since(client, memory):
    meeting = memory.add("Meets on Tuesday")
    client.call("search_memory", query="Tuesday")
    memory.update(meeting.id, content="Meets on Thursday")
    assert "It says: Meets on Thursday" in client.refused("delete_fact", id=meeting.id)
    assert "Meets on Thursday" in texts(memory)
    assert client.call("delete_fact", id=meeting.id)["status"] == "deleted"


def test_a_write_that_is_cancelled_while_it_waits_does_not_land(path):
    from memcli._mcp.server import _answer
    from memcli._mcp.tools import Tools

    has_begun, tools = threading.Event(), Tools(Store(str(path)))

    def add():
        has_begun.set()
        return tools.add("desk", "Keeps bees", "context")

    async def cancel_it():
        with FileLock(lock_of(path), preserve_lock_file=True):
            call = asyncio.create_task(_answer(add))
            await asyncio.to_thread(has_begun.wait, PATIENCE)
            call.cancel()
            await asyncio.gather(call, return_exceptions=True)

    asyncio.run(cancel_it())  # it ends by waiting for the write's thread
    assert "Keeps bees" not in texts(path)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
def test_one_ctrl_c_stops_the_server(path):
    command, pipe = [*COMMAND, "mcp", "--file", path], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as server:
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert '"id":1' in next_line(server.stdout)
        server.send_signal(signal.SIGINT)
        assert server.wait(PATIENCE) == -signal.SIGINT
