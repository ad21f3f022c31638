"""A bad day on a real gateway. It needs DEER_FLOW_SRC (2.1) and its DEER_FLOW_PYTHON."""

import os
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
