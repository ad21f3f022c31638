"""The note, the switches and unknown callers, on the real deer-flow with each adapter."""

import json
import os
import shutil
import subprocess
import sys
from types import FunctionType

import pytest

from tests.hosts.deerflow_fixtures import *  # noqa: F403 - pytest finds fixtures by their names
from tests.hosts.deerflow_fixtures import FOLDERS, POTS, TOWN, Host, needs_2_1, needs_host
from tests.hosts.deerflow_hosts import Host20, conversation
from tests.support import ROOT, files_with, real, texts

pytestmark = needs_host


@pytest.mark.parametrize("switch", ["", "0"])
def test_the_note_reaches_the_model_and_nothing_else(start, ann, home, monkeypatch, switch):
    monkeypatch.setenv("MEMCLI_TELL_MODEL", switch)
    (host := start()).delete("town")
    host.chat(["Has a cat"])
    assert (TOWN in host.model.prompts[-1]) == (switch != "0")
    assert TOWN not in str(host.memory()) + host.prompt()
    assert files_with(home, "removed_by_user") == []
    assert sorted(texts(ann)) == ["Has a cat", POTS]


def remove(host, call):
    fields = {"content": "Lives at sea"} if call == "update" else {}
    getattr(host, call)(*() if call == "clear" else ("town",), **fields)


@pytest.mark.parametrize("is_down", [False, True], ids=["model", "failing model"])
@pytest.mark.parametrize("call", ["delete", "update", "clear"])
def test_a_users_change_leaves_no_text_and_is_told_until_one_update_is_done(
    host, ann, home, call, is_down
):
    host.chat(summary=f"{TOWN}. Her home is a sleepy river port. Naps.")
    if hasattr(host, "search"):
        assert host.search("Exampleton") == [TOWN]
    remove(host, call)
    assert files_with(home, "Exampleton") == []
    host.model.is_down = is_down
    summary = "Lives at sea. Naps." if call == "update" else "Naps."
    host.will_answer(["Is a teapot"], summary=summary)
    is_told = call != "clear"
    assert [TOWN in prompt for prompt in host.prompts_of_a_flush()] == [True] * is_told
    host.model.is_down = False
    assert "Is a teapot" not in host.texts()
    host.chat([TOWN], summary=summary)
    assert (TOWN in host.model.prompts[-1]) == (is_told and is_down)
    host.chat()
    assert TOWN not in host.model.prompts[-1] + host.prompt()
    assert files_with(home, "Exampleton") == []
    assert "river port" not in host.prompt()


def test_a_paraphrase_that_the_rewrite_drops_is_erased(host, home):
    host.chat(summary="Her home is a sleepy river port. Naps.")
    host.delete("town")
    host.will_answer(summary="Naps.")
    host.flush()
    assert files_with(home, "river port") == []


def test_with_keep_a_users_delete_can_be_undone(start, ann, monkeypatch):
    monkeypatch.setenv("MEMCLI_HOST_DELETES", "keep")
    (host := start()).delete("town")
    ann.undo()
    assert host.texts() == [TOWN, POTS]


@pytest.mark.parametrize("removal", ["delete", "forget", "everything"])
def test_old_messages_bring_nothing_back_once_the_hold_is_over(host, ann, start, removal):
    threads = {name: conversation() for name in ("no uuid", "a second one")}
    for name, messages in threads.items():
        host.enqueue(thread=name, messages=messages)
    host.flush()
    if removal == "everything":
        ann.forget(everything=True)
    else:
        getattr(ann, removal)("town")
    ann.release(ann.status()["revision"])
    host = start()
    for name, messages in threads.items():
        host.enqueue(thread=name, messages=[*messages, *conversation("I keep bees.")])
    prompts = host.prompts_of_a_flush()
    assert [("bees" in it, "Exampleton, and" in it) for it in prompts] == [(True, False)] * 2


def test_a_conversation_that_was_queued_before_a_forget_is_not_read(host, ann):
    host.enqueue()
    ann.forget("town")
    assert host.prompts_of_a_flush() == []
    assert "went unread" in real("log", "--file", ann.path).out


@pytest.mark.skipif(Host is not Host20, reason="only 2.0.0 makes its storage at first use")
@pytest.mark.parametrize("is_forgotten", [False, True])
def test_an_update_that_began_before_the_storage_was_made(ann, home, is_forgotten):
    forget = "memcli.Memory(sys.argv[2]).forget('town')" if is_forgotten else ""
    config = home.with_name("config.yaml")
    config.write_text(json.dumps(Host.config("Storage", {"debounce_seconds": 300})))
    script = f"""
import memcli, sys
from deerflow.agents.memory import queue, updater
from deerflow.config.app_config import get_app_config
from tests.hosts.deerflow_hosts import Model, conversation
get_app_config()
model, said, waiting = Model(), conversation(), queue.get_memory_queue()
updater.MemoryUpdater._get_model = lambda _: model
waiting.add("one", list(said), user_id="ann")
{forget}
waiting.flush()
waiting.add("one", said + conversation("I keep bees."), user_id="ann")
waiting.flush()
print(["Exampleton, and" in prompt for prompt in model.prompts])
"""
    env = {"DEER_FLOW_HOME": str(home), "DEER_FLOW_CONFIG_PATH": str(config)}
    env["PYTHONPATH"] = os.pathsep.join([str(ROOT), *FOLDERS])
    command = [sys.executable, "-c", script, "", ann.path]
    printed = subprocess.run(command, env=env, capture_output=True, text=True).stdout
    assert printed.strip() == ("[False]" if is_forgotten else "[True, False]")


@needs_2_1
def test_a_clear_of_all_reaches_a_deleted_agent(start, home):
    (host := start()).create("Once had scurvy", "coder")
    assert host.search("scurvy", "coder")
    shutil.rmtree(home / "users/ann/agents/coder")
    host.clear()
    assert files_with(home, "scurvy") == []
    assert (home / "users/ann/agents/coder").exists() is False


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
