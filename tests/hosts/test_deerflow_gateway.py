"""deer-flow's real gateway, on loopback, with a fake model server."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from memcli import Home, Memory
from tests.home.gateway import eventually
from tests.hosts.deerflow_fixtures import FOLDERS, POTS, TOWN, Host, needs_2_1, needs_host
from tests.hosts.deerflow_hosts import LABELS, Host20, stated
from tests.support import PATIENCE, ROOT, files_with, texts

pytestmark = needs_host
BLANK = {"user": {}, "history": {}, "factsToRemove": []}
SERVE = """
import socket, sys, uvicorn
if sys.argv[2] == "uninstalled":
    sys.modules["memcli"] = None
server = uvicorn.Server(uvicorn.Config("app.gateway.app:app", log_level="warning"))
server.run([socket.socket(fileno=int(sys.argv[1]))])
"""
ONE_TURN = """
import sys
from deerflow.client import DeerFlowClient
DeerFlowClient(agent_name=sys.argv[1] or None).chat("Suggest a walk.", thread_id="walks")
"""


class FakeModel(BaseHTTPRequestHandler):
    """Extracts the same two facts from any conversation, and keeps what the agent is sent."""

    def answer_to(self, prompt):
        if "newFacts" in prompt:
            self.server.updates.append(prompt)
            return json.dumps(BLANK | self.server.answer(prompt))
        self.server.prompts.append(prompt)
        return "Noted, thanks."

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = self.answer_to(json.dumps(request["messages"]))
        part = "delta" if request.get("stream") else "message"
        choice = {"index": 0, part: {"role": "assistant", "content": text}, "finish_reason": "stop"}
        body = json.dumps({"id": os.urandom(8).hex(), "model": "fake", "choices": [choice]})
        self.send_response(200)
        self.send_header(
            "Content-Type", "text/event-stream" if part == "delta" else "application/json"
        )
        self.end_headers()
        self.wfile.write(
            (f"data: {body}\n\ndata: [DONE]\n\n" if part == "delta" else body).encode()
        )

    def log_message(self, *_):
        pass


@pytest.fixture
def model():
    with ThreadingHTTPServer(("127.0.0.1", 0), FakeModel) as server:
        server.prompts, server.updates = [], []
        server.answer = lambda prompt: {"newFacts": [stated(TOWN), stated("Has a cat")]}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def configured(home, model, adapter, debounce=300, **more):
    """Write deer-flow's config, and return the environment for a process that uses it."""
    config = Host.config(adapter, {"token_counting": "char", "debounce_seconds": debounce}) | more
    address = f"http://127.0.0.1:{model.server_port}/v1"
    fake = {"name": "fake", "use": "langchain_openai:ChatOpenAI", "model": "fake"}
    config["models"] = [fake | {"api_key": "none", "base_url": address}]
    (home.parent / "config.yaml").write_text(json.dumps(config))
    return {
        "PATH": os.environ["PATH"],
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONPATH": os.pathsep.join([*FOLDERS, *([str(ROOT)] if adapter else [])]),
        "DEER_FLOW_CONFIG_PATH": str(home.parent / "config.yaml"),
        "DEER_FLOW_HOME": str(home),
        "DEER_FLOW_AUTH_DISABLED": "1",
    }


@contextmanager
def gateway(home, model, adapter, **more):
    """Gives a function that makes requests. Leaving flushes the gateway's queue."""
    env = configured(home, model, adapter, **more)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        root, fd = f"http://127.0.0.1:{listener.getsockname()[1]}/api", listener.fileno()
        command = [sys.executable, "-c", SERVE, str(fd), adapter or "uninstalled"]
        server = subprocess.Popen(command, env=env, pass_fds=[fd])

    def ask(method, route, body=None):
        data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
        request = urllib.request.Request(root + route, data, headers, method=method)
        with opener.open(request, timeout=3 * PATIENCE) as answer:
            return json.load(answer)

    try:
        ask("GET", "/memory/config")  # two that start at once would both create the database
        yield ask
    finally:
        server.terminate()
        server.wait(PATIENCE)


def served(ask):
    return sorted(fact["content"] for fact in ask("GET", "/memory")["facts"])


def prompt_of_a_chat(ask, model):
    thread = ask("POST", "/threads", {"metadata": {}})["thread_id"]
    said = {"role": "user", "content": "I live in a small town, and I have a cat."}
    model.prompts.clear()
    ask("POST", f"/threads/{thread}/runs/wait", {"input": {"messages": [said]}})
    return model.prompts[0]


@needs_2_1
def test_the_gateway_serves_what_memcli_edited_with_manager_and_without_memcli(tmp_path, model):
    memory = Memory.locate(home=(home := tmp_path / "home"))
    with gateway(home, model, "Manager") as ask:
        for text in (TOWN, POTS):
            ask("POST", "/memory/facts", {"content": text})
        memory.delete(match=TOWN)
        memory.update(memory.facts()[0].id, content="Throws vases")
        memory.add("Keeps bees", scope="/garden", metadata={"hives": 3})
        assert served(ask) == ["Keeps bees", "Throws vases"]
        prompt = prompt_of_a_chat(ask, model)
        assert "Throws vases" in prompt
        assert "Keeps bees" in prompt
        assert TOWN not in prompt
    assert sorted(texts(memory)) == ["Has a cat", "Keeps bees", "Throws vases"]
    assert memory.log()[0]["actor"] == "deer-flow"

    with gateway(home, model, None) as ask:
        assert served(ask) == ["Has a cat", "Keeps bees", "Throws vases"]
        ask("POST", "/memory/facts", {"content": "Plays the cello"})
        assert "Keeps bees" in prompt_of_a_chat(ask, model)
    assert {"Plays the cello", "Keeps bees"} <= set(texts(memory))


def say(ask, model, thread, text):
    """Returns what the agent's model is sent."""
    model.prompts.clear()
    message = {"role": "user", "content": text}
    ask("POST", f"/threads/{thread}/runs/wait", {"input": {"messages": [message]}})
    return model.prompts[0]


def new_thread(ask):
    return ask("POST", "/threads", {"metadata": {}})["thread_id"]


def test_a_users_delete_is_private_with_two_workers_and_a_model_that_fails(tmp_path, model):
    """The slow worker has a conversation in its queue, and the quick one gets the delete."""
    memory = Memory.locate(home=(home := tmp_path / "home"))
    more = {} if Host is Host20 else {"plugins": [{"use": "memcli.deerflow:install"}]}
    is_slow_ones_turn, has_asked = threading.Event(), threading.Event()
    naps = {"topOfMind": {"summary": "Naps.", "shouldUpdate": True, **LABELS}}

    def answer(prompt):
        if len(model.updates) == 2:
            return {"this is": "no answer"}
        if "long walk" in prompt:
            has_asked.set()
            assert is_slow_ones_turn.wait(PATIENCE)
            return {"newFacts": [stated("Likes walks" if TOWN in note_in(prompt) else "Is back")]}
        return {"newFacts": [], "user": naps}

    def note_in(prompt):
        return prompt.partition("<removed_by_user>")[2]

    def files_that_have(text):
        return [path for path in files_with(home, text) if ".db" not in path]

    model.answer = answer
    with (
        gateway(home, model, Host.ADAPTERS[0], debounce=1, **more) as quick,
        gateway(home, model, Host.ADAPTERS[0], debounce=1, **more) as slow,
    ):
        quick("POST", "/memory/facts", {"content": TOWN})
        with pytest.raises(urllib.error.HTTPError) as refused:
            quick("POST", "/memory/facts", {"content": "The password is Clay2026"})
        assert "has a password or a key in it" in refused.value.read().decode()
        memory.set_summary("topOfMind", "Her home is a sleepy river port. Naps.")
        assert TOWN in say(slow, model, thread := new_thread(slow), "Suggest a long walk, please.")
        assert has_asked.wait(PATIENCE)

        quick("DELETE", f"/memory/facts/{memory.facts()[0].id}")
        assert files_that_have("Exampleton") == []
        eventually(lambda: len(model.updates) == 2)  # the rewrite, which fails
        say(quick, model, new_thread(quick), "Which tea should I try next?")
        eventually(lambda: files_that_have("river port") == [])
        eventually(lambda: len(model.updates) == 4)
        is_slow_ones_turn.set()
        eventually(lambda: texts(memory) == ["Likes walks"])
        assert [TOWN in note_in(prompt) for prompt in model.updates] == [False, *[True] * 4]

        assert not re.search("Exampleton|river port", say(slow, model, thread, "And a short one?"))
        say(quick, model, new_thread(quick), "Which coffee should I try next?")
        eventually(lambda: len(model.updates) == 7)
        assert not re.search("Exampleton|river port", str(model.updates[5:]))
    assert files_that_have("Exampleton") == files_that_have("river port") == []


def keeping_threads(tmp_path):
    return {"checkpointer": {"type": "sqlite", "connection_string": str(tmp_path / "threads.db")}}


def test_the_first_turn_after_a_restart_gets_the_corrected_memory(tmp_path, model):
    memory = Memory.locate(home=(home := tmp_path / "home"))
    model.answer = lambda prompt: {"newFacts": []}
    with gateway(home, model, Host.ADAPTERS[0], **keeping_threads(tmp_path)) as ask:
        for text in (TOWN, POTS):
            ask("POST", "/memory/facts", {"content": text})
        thread = new_thread(ask)
        assert TOWN in say(ask, model, thread, "Suggest a long walk.")
    memory.delete(match=TOWN)
    with gateway(home, model, Host.ADAPTERS[0], **keeping_threads(tmp_path)) as ask:
        prompt = say(ask, model, thread, "And a short one?")
    assert "a long walk" in prompt
    assert POTS in prompt
    assert TOWN not in prompt


@pytest.mark.parametrize("agent", [None, "guide"])
def test_a_script_that_goes_on_with_a_thread_gets_the_corrected_memory(tmp_path, model, agent):
    home = tmp_path / "home"
    (home / "users/default/agents/guide").mkdir(parents=True)
    (home / "users/default/agents/guide/config.yaml").write_text("name: guide")
    env = configured(home, model, Host.ADAPTERS[0], **keeping_threads(tmp_path))
    memory = Memory.locate("default", agent, home=home)
    for text in (TOWN, POTS):
        memory.add(text)

    def prompt_of_a_turn():
        model.prompts.clear()
        command = [sys.executable, "-c", ONE_TURN, agent or ""]
        subprocess.run(command, env=env, check=True, timeout=3 * PATIENCE)
        return model.prompts[0]

    assert TOWN in prompt_of_a_turn()
    memory.delete(match=TOWN)
    prompt = prompt_of_a_turn()
    assert prompt.count("Suggest a walk.") == 2
    assert POTS in prompt
    assert TOWN not in prompt


@needs_2_1
def test_trace_finds_the_conversations_of_a_script_that_ran_elsewhere(tmp_path, model):
    env = configured(home := tmp_path / "home", model, "Manager", database={"backend": "sqlite"})
    Memory.locate("default", home=home).add(TOWN)
    (scripts := tmp_path / "scripts").mkdir()
    command = [sys.executable, "-c", ONE_TURN, ""]
    subprocess.run(command, env=env, cwd=scripts, check=True, timeout=3 * PATIENCE)
    found = Home(home, on_warning=lambda notice: None).trace("Suggest a walk")
    assert [(it["place"], it["id"]) for it in found] == [("conversation", "walks")]
