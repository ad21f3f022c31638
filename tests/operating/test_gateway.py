"""A bad day on a real gateway. It needs DEER_FLOW_SRC (2.1) and its DEER_FLOW_PYTHON."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.folder import real_host
from tests.home.gateway import Account, eventually, gateway
from tests.support import files_with, real

PYTHON, SOURCE = os.environ.get("DEER_FLOW_PYTHON"), os.environ.get("DEER_FLOW_SRC")
MANAGER = {"manager_class": "memcli.deerflow.Manager"}


def shown(account):
    """What the gateway itself serves."""
    memory = account.call("/memory")
    return {fact["content"] for fact in memory["facts"]}, memory["user"]["topOfMind"]["summary"]


@pytest.mark.skipif(not (PYTHON and real_host.IS_THERE), reason="needs deer-flow 2.1's gateway")
def test_each_job_is_one_command(tmp_path):
    for server in (old := tmp_path / "old", new := tmp_path / "new"):
        server.mkdir()
    home, archive = old / ".deer-flow", tmp_path / "memory.tar"

    def memcli(*arguments, home=home, code=0):
        ran = real(*arguments, "--home", home)
        print(arguments, ran.out, ran.err)
        assert ran.code == code
        return ran

    def all_chat(accounts, text):
        """Every fourth one has an agent, and talks to that too."""
        chats = [(it, agent) for it in accounts for agent in (None, "coder")[: 1 + (it in coders)]]
        before = (old / "gateway.log").read_text().count("updated successfully")
        for account, agent in chats:
            account.chat(f"Remember: {text} {account.email.split('@')[0]}.", agent)
        done = before + len(chats)
        eventually(lambda: (old / "gateway.log").read_text().count("updated successfully") == done)

    with gateway(PYTHON, SOURCE, old, **MANAGER) as address:
        users = [Account(address, "u0@example.com", "initialize")]
        users += [Account(address, f"u{n}@example.com", "register") for n in range(1, 20)]
        ann, bob, *_ = users
        for account in (coders := users[::4]):
            account.call("/agents", name="coder", soul="Writes code.")
        all_chat(users, "Good")
        doomed = bob.call("/memory/facts", content="Keeps bees")["facts"]
        good = [shown(account) for account in users]

        since = datetime.now(UTC).isoformat()
        late = Account(address, "late@example.com", "register")
        all_chat([*users, late], "Bad")
        ann.call("/memory/facts", content="Typed by hand")
        bees = next(fact["id"] for fact in doomed if fact["content"] == "Keeps bees")
        bob.call(f"/memory/facts/{bees}", "DELETE")
        # The delete has the model rewrite bob's summaries. That must not land after the undo.
        eventually(lambda: shown(bob)[1] == ".")
        good[0][0].add("Typed by hand")
        good[1][0].remove("Keeps bees")
        bad = "--all-files", "--actor", "deer-flow", "--since", since
        assert "late@example.com" in memcli("log", *bad).out
        assert "warning" not in memcli("undo", *bad, "--yes").err
        assert [shown(account) for account in [*users, late]] == [*good, (set(), "")]
        assert memcli("list", "--all-files", "--word", "Bad").out == ""

        with ThreadPoolExecutor(4) as pool:

            def write(account):
                for number in range(15):
                    account.call("/memory/facts", content=f"Count {number}")

            writes = [pool.submit(write, account) for account in users[4:8]]
            assert "26 memories of 21 users" in memcli("backup", archive).err
            assert not all(future.done() for future in writes)
        assert [future.result() for future in writes] == [None] * 4

        memcli("forget", "--word", "Typed", "--user", ann.email, "--yes")
        ann.call("/memory", "DELETE")
        cleared = memcli("restore", archive, "--user", ann.email, "--yes").err
        assert shown(ann) == (set(), "")  # her clear has erased it
        for agent, revision in re.findall(r"(/coder)?: fact_\w+ stays out: .* (\d+)", cleared)[1:]:
            memcli("release", revision, "--user", ann.email, "--agent", agent[1:] or "__default__")
        memcli("restore", archive, "--user", ann.email, "--yes")
        assert shown(ann) == ({"Good u0"}, "Good u0.")
        assert memcli("list", "--user", ann.email, "--agent", "coder", "--count").out == "1\n"

        with gateway(PYTHON, SOURCE, new, **MANAGER) as other:
            moved = Account(other, bob.email, "initialize")
            assert shown(moved) == (set(), "")
            memcli("restore", archive, "--user", bob.email, "--yes", home=new / ".deer-flow")
            assert shown(moved) == good[1] and moved.id != bob.id
            moved.chat("Remember: Keeps bees. Remember: Rows.")
            eventually(lambda: "Rows" in shown(moved)[0])
            assert "Keeps bees" not in shown(moved)[0]  # the hold has come along

        whose = "--everything", "--all-files", "--user", bob.email
        memcli("forget", *whose, "--yes")
        left = memcli("trace", *whose, "--strict", "--json", code=1).json
        assert [trace["place"] for trace in left] == ["conversation"] * 2
        assert shown(bob) == (set(), "") and files_with(home / "users" / bob.id, "u1") == []
        memcli("prune", "--all-files", "--older-than", "0s", "--yes")
        assert files_with(home / "users", "Bad u") == files_with(home / ".retrieval", "Bad u") == []
        memcli("doctor", "--all-files")


@pytest.mark.skipif(not (PYTHON and real_host.IS_THERE), reason="needs deer-flow 2.1's gateway")
@pytest.mark.parametrize("settings", [{}, MANAGER], ids=["stock", "Manager"])
def test_an_agent_is_deleted_erased_made_again_and_restored(tmp_path, settings):
    home, archive = tmp_path / ".deer-flow", tmp_path / "memory.tar"

    def memcli(*arguments, code=0):
        ran = real(*arguments, "--home", home)
        assert ran.code == code, ran
        return ran

    def agents():
        return [agent["name"] for agent in ann.call("/agents")["agents"]]

    def facts_of_coder():
        return [fact["content"] for fact in memcli("list", "--json", *coder).json]

    def learn(text, agent):
        before = (tmp_path / "gateway.log").read_text().count("updated successfully")
        ann.chat(f"Remember: {text}.", agent)
        log = tmp_path / "gateway.log"
        eventually(lambda: log.read_text().count("updated successfully") > before)

    with gateway(PYTHON, SOURCE, tmp_path, **settings) as address:
        ann = Account(address, "ann@example.com", "initialize")
        coder = ("--user", ann.email, "--agent", "coder")
        ann.call("/agents", name="coder", soul="Writes code.")
        learn("Works for Hushcorp", "coder")
        learn("Plans a trip", None)
        memcli("add", "Deploys to Hushburg", "--pin", *coder)
        memcli("backup", archive)
        own = shown(ann)
        assert own == ({"Plans a trip"}, "Plans a trip.")

        ann.call("/agents/coder", "DELETE")
        assert "Create it there, and then run" in memcli("restore", archive, "--yes", code=3).err
        memcli("forget", "--everything", "--yes", *coder)
        left = memcli("trace", "--everything", "--json", *coder).json
        assert {trace["place"] for trace in left} == {"conversation"}
        assert shown(ann) == own
        assert agents() == []

        ann.call("/agents", name="coder", soul="Writes code again.")
        learn("Writes Go", "coder")
        assert facts_of_coder() == ["Writes Go"]
        assert agents() == ["coder"]
        memcli("restore", archive, "--yes")
        assert facts_of_coder() == []
        assert shown(ann) == own
        assert agents() == ["coder"]
        assert files_with(home / "users", "Hushburg") == []
        assert files_with(home / ".retrieval", "Hush") == []
        memcli("doctor", "--all-files", "--strict")

        ann.call("/agents/coder", "DELETE")
        assert shown(ann) == own
        assert agents() == []
        ann.call("/agents", name="coder", soul="Writes code once more.")
        assert agents() == ["coder"]


@pytest.mark.skipif(not (PYTHON and real_host.IS_THERE), reason="needs deer-flow 2.1's gateway")
@pytest.mark.parametrize("settings", [{}, MANAGER], ids=["stock", "Manager"])
def test_the_steps_after_a_lost_database(tmp_path, settings):
    home, archive = tmp_path / ".deer-flow", tmp_path / "memory.tar"
    by_address = "--user", "ann@example.com"

    def memcli(*arguments, code=0):
        ran = real(*arguments, "--home", home)
        assert ran.code == code, ran
        return ran

    with gateway(PYTHON, SOURCE, tmp_path, **settings) as address:
        before = Account(address, "ann@example.com", "initialize")
        before.call("/agents", name="coder", soul="Writes code.")
        before.call("/memory/facts", content="Keeps bees")
        memcli("add", "Writes Rust", *by_address, "--agent", "coder")
        memcli("backup", archive)
        before.call("/memory/facts", content="Has a kayak")
    shutil.rmtree(home / "data")
    memcli("backup", copy := shutil.copy(archive, tmp_path / "copy.tar"))

    with gateway(PYTHON, SOURCE, tmp_path, **settings) as address:
        ann = Account(address, "ann@example.com", "initialize")
        ann.call("/agents", name="coder", soul="Writes code again.")
        assert before.id in memcli("trace", "kayak", *by_address, "--strict", code=6).err
        ann.call("/memory/facts", content="Rows")
        memcli("restore", copy, *by_address, "--yes")
        assert shown(ann)[0] == {"Keeps bees", "Has a kayak", "Rows"}
        assert "Writes Rust" in memcli("list", *by_address, "--agent", "coder").out

        assert before.id in memcli("forget", "--word", "kayak", *by_address, "--yes", code=1).err
        memcli("forget", "--everything", "--user", before.id, "--yes")
        memcli("trace", "kayak", *by_address, "--strict")
        assert shown(ann)[0] == {"Keeps bees", "Rows"} and files_with(home, "kayak") == []
