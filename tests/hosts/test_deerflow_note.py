"""The note, the switches and unknown callers, on the real deer-flow with each adapter."""

import shutil
from types import FunctionType

import pytest

from tests.hosts.deerflow_fixtures import *  # noqa: F403 - pytest finds fixtures by their names
from tests.hosts.deerflow_fixtures import POTS, TOWN, needs_2_1, needs_host
from tests.support import files_with, texts

pytestmark = needs_host


@pytest.mark.parametrize("switch", ["", "0"])
def test_the_note_reaches_the_model_and_nothing_else(start, ann, home, monkeypatch, switch):
    monkeypatch.setenv("MEMCLI_TELL_MODEL", switch)
    (host := start()).delete("town")
    host.chat(["Has a cat"])
    assert (TOWN in host.model.prompts[-1]) == (switch != "0")
    assert TOWN not in str(host.memory()) + host.prompt()
    assert (files_with(home, "removed_by_user"), sorted(texts(ann))) == ([], ["Has a cat", POTS])


@pytest.mark.parametrize("call", ["delete", "update", "clear"])
def test_with_erase_a_persons_change_leaves_no_text(start, home, monkeypatch, call):
    monkeypatch.setenv("MEMCLI_HOST_DELETES", "erase")
    host = start()
    if hasattr(host, "search"):
        assert host.search("Exampleton") == [TOWN]
    fields = {"content": "Lives at sea"} if call == "update" else {}
    getattr(host, call)(*() if call == "clear" else ("town",), **fields)
    host.chat([TOWN])
    assert (files_with(home, "Exampleton"), TOWN in host.model.prompts[-1]) == ([], False)


@needs_2_1
def test_with_erase_a_clear_of_all_reaches_a_deleted_agent(start, home, monkeypatch):
    monkeypatch.setenv("MEMCLI_HOST_DELETES", "erase")
    (host := start()).create("Once had scurvy", "coder")
    assert host.search("scurvy", "coder")
    shutil.rmtree(home / "users/ann/agents/coder")
    host.clear()
    assert (files_with(home, "scurvy"), (home / "users/ann/agents/coder").exists()) == ([], False)


@needs_2_1
def test_a_persons_correction_is_not_up_for_the_staleness_review(start):
    host = start(staleness_review_enabled=True, staleness_min_candidates=1, staleness_age_days=30)
    host.update("town", content="Lives at sea")
    host.chat(staleFactsToRemove=[{"id": name, "reason": "old"} for name in ("town", "pots")])
    assert host.texts() == ["Lives at sea"]


@needs_2_1
@pytest.mark.parametrize("caller", ["a module of deer-flow's", "a tool of one's own"])
def test_an_unknown_caller_gets_past_no_pin(host, ann, caller):
    from langchain_core.runnables import RunnableLambda

    def through(call):
        if caller == "a tool of one's own":
            return RunnableLambda(lambda _: call()).invoke(None)
        return FunctionType((lambda call: call()).__code__, {"__name__": "deerflow.new"})(call)

    ann.update("town", pinned=True)
    for call in (lambda: host.delete("town"), host.clear, lambda: host.restore({"facts": []})):
        with pytest.raises(ValueError, match=r"pinned|only a person"):
            through(call)
    assert host.texts() == [TOWN, POTS]
