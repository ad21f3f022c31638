"""Erasing on a real gateway. It needs DEER_FLOW_SRC (2.1) and that checkout's DEER_FLOW_PYTHON."""

import os

import pytest

from tests.folder import real_host
from tests.home.gateway import Account, eventually, gateway
from tests.support import files_with, tree

PYTHON, SOURCE = os.environ.get("DEER_FLOW_PYTHON"), os.environ.get("DEER_FLOW_SRC")


@pytest.mark.skipif(not (PYTHON and real_host.IS_THERE), reason="needs deer-flow 2.1's gateway")
def test_one_users_topic_is_erased_and_trace_agrees_with_the_bytes(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("DEER_FLOW_PROJECT_ROOT", str(tmp_path))
    home = tmp_path / ".deer-flow"
    with gateway(PYTHON, SOURCE, tmp_path) as address:
        ann = Account(address, "ann@example.com", "initialize")
        bob = Account(address, "bob@example.com", "register")
        ann.call("/agents", name="coder", soul="Writes code.")
        threads = {
            ann.chat("Remember: Lives in Exampleton. Remember: Prefers tea."),
            ann.chat("Remember: Deploys to the Exampleton office.", "coder"),
        }
        bob.chat("Remember: Visits Exampleton often.")
        eventually(
            lambda: (tmp_path / "gateway.log").read_text().count("updated successfully") == 3
        )
        ann.call("/memory/facts", content="Collects Zembla stamps")
        anns, bobs = home / "users" / ann.id, tree(home / "users" / bob.id)

        def on_all(command, word, *flags):
            return cli(
                command, "--user", ann.email, "--all-files", "--word", word, "--json", *flags
            )

        # No conversation has had this word, so it can go from the whole home.
        assert on_all("trace", "Zembla", "--strict").code == 1 and files_with(home, "Zembla")
        assert on_all("forget", "Zembla", "--yes").code == 0
        assert on_all("trace", "Zembla", "--strict").code == 0
        assert files_with(home, "Zembla") == []

        before = {trace["place"] for trace in on_all("trace", "Exampleton").json}
        assert before >= {"fact", "summary", "index", "conversation"}
        assert [len(r["deleted"]) for r in on_all("forget", "Exampleton", "--yes").json] == [1, 1]
        assert files_with(anns, "Exampleton") == []
        assert tree(home / "users" / bob.id) == bobs
        after = on_all("trace", "Exampleton", "--strict")
        assert {(t["place"], t["id"]) for t in after.json} == {("conversation", t) for t in threads}
        assert after.code == 1 and files_with(home / "data", "Exampleton")
        assert [fact["content"] for fact in ann.call("/memory")["facts"]] == ["Prefers tea"]
        assert "Exampleton" not in str(ann.call("/memory"))
        assert "Visits Exampleton often" in str(bob.call("/memory"))
