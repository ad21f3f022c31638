"""The routes by which a deleted fact could reach a model again, on the real gateway."""

import json
import os
import queue
import re
import threading
import uuid
from contextlib import ExitStack
from http.server import ThreadingHTTPServer

import pytest

from memcli import Memory
from tests.home.gateway import eventually
from tests.hosts.deerflow_fixtures import needs_2_1, needs_host
from tests.hosts.deerflow_hosts import stated
from tests.hosts.test_deerflow_gateway import FakeModel, gateway
from tests.support import PATIENCE, sidecar, texts

pytestmark = [needs_host, needs_2_1]
SAYS_IT = "I live in Quollhaven."


class Rewording(FakeModel):
    """Extracts each of the user's sentences, never in the same words twice."""

    def answer_to(self, prompt):
        if "newFacts" not in prompt:
            self.server.prompts.append(prompt)
            return "That is good to know."
        read = re.search("<conversation>(.*)</conversation>", prompt)[1]
        self.server.read.put(read)
        said = re.findall(r"User: ([\w ]+)\.", read)
        facts = [stated(f"Said {uuid.uuid4().hex[:6]}: {text}") for text in said]
        return json.dumps({"user": {}, "history": {}, "newFacts": facts})


class Deployment:
    def __init__(self, home, model, stack):
        self.home, self.model, self._stack = home, model, stack
        self.memory = Memory.locate(home=home, on_warning=lambda _: None)
        self.start_worker()

    def start_worker(self):
        more = {
            "database": {"backend": "sqlite", "sqlite_dir": str(self.home / "data")},
            "run_events": {"backend": "db"},
            "title": {"enabled": False},
            "summarization": {"enabled": True, "trigger": [{"type": "messages", "value": 99}]},
            "agents_api": {"enabled": True},
            "extensions": {"middlewares": ["memcli.deerflow:Refresh"]},
        }
        started = gateway(self.home, self.model, "Manager", debounce=1, **more)
        self.ask = self._stack.enter_context(started)

    def restart(self):
        self._stack.close()
        self.start_worker()

    def run(self, thread, body):
        """One turn, until the model has read it and that is marked. Returns the messages."""
        marks = lambda: [it.read_bytes() for it in sidecar(self.path).glob("marks-*.bin")]  # noqa: E731
        before = marks()
        self.model.prompts.clear()
        messages = self.ask("POST", f"/threads/{thread}/runs/wait", body)["messages"]
        self.last_read = self.model.read.get(timeout=PATIENCE)
        eventually(lambda: marks() != before)
        return messages

    def say(self, thread, text, **more):
        said = {"role": "user", "content": text}
        return self.run(thread, {"input": {"messages": [said]}, **more})

    def prepared(self, thread, kind, **body):
        given = self.ask("POST", f"/threads/{thread}/runs/{kind}/prepare", body)
        return {key: given[key] for key in ("input", "checkpoint", "metadata")}

    def new_thread(self):
        return self.ask("POST", "/threads", {"metadata": {}})["thread_id"]

    @property
    def path(self):
        return self.home / "users/default/memory.json"


@pytest.fixture
def deployment(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Rewording) as model, ExitStack() as stack:
        model.prompts, model.read = [], queue.Queue()
        threading.Thread(target=model.serve_forever, daemon=True).start()
        os.makedirs(home := tmp_path / "home")
        yield Deployment(home, model, stack)
        stack.close()
        model.shutdown()


def last(messages, kind):
    return [message["id"] for message in messages if message["type"] == kind][-1]


def test_a_deleted_text_reaches_the_extractor_by_no_route(deployment):
    site, read = deployment, {}
    first = site.say(thread := site.new_thread(), SAYS_IT)
    assert len(site.memory.delete(match="Quollhaven").deleted) == 1

    def go_on(route, thread):
        messages = site.say(thread, f"My hobby number {len(read)} is new.")
        read[route] = site.last_read
        return messages

    again = site.prepared(thread, "regenerate", message_id=last(first, "ai"))
    site.ask("POST", f"/threads/{thread}/runs/wait", again)
    go_on("regenerate", thread)
    site.restart()
    go_on("restart", thread)
    site.start_worker()
    messages = go_on("second worker", thread)
    edit = {"human_message_id": last(messages, "human"), "replacement_text": "I row boats."}
    messages = site.run(thread, site.prepared(thread, "edit-regenerate", **edit))
    read["edit"] = site.last_read
    branch = site.ask("POST", f"/threads/{thread}/branches", {"message_id": last(messages, "ai")})
    go_on("branch", branch["thread_id"])
    keep = {"keep": {"type": "messages", "value": 2}}
    assert site.ask("POST", f"/threads/{thread}/compact", keep)["compacted"]
    go_on("compaction", thread)

    assert [route for route, text in read.items() if "Quollhaven" in text] == []
    assert [text.count("User: ") for text in read.values()] == [1] * 6
    assert len(texts(site.memory)) == 6
    assert site.model.read.empty() is True


@pytest.mark.parametrize("agent", [None, "coder"])
def test_an_open_thread_gets_a_persons_changes_and_not_the_models(deployment, agent):
    site, context = deployment, {"context": {"agent_name": agent}} if agent else {}
    site.ask("POST", "/memory/facts", {"content": "Is the default agent's"})
    if agent:
        site.ask("POST", "/agents", {"name": agent, "soul": "Writes code."})
    memory = Memory.locate(agent=agent, home=site.home, on_warning=lambda _: None)
    town, pots, bees = (memory.add(it).id for it in ("In Quollhaven", "Throws pots", "Keeps bees"))
    turns = iter(range(99))

    def shown(thread):
        messages = site.say(thread, f"My hobby number {next(turns)} is new.", **context)
        site.answer = last(messages, "ai")
        said = (message["content"] for message in json.loads(site.model.prompts[0]))
        return next(text for text in said if str(text).startswith("<memory>"))

    first = shown(thread := site.new_thread())
    assert "Quollhaven" in first
    assert ("default agent" in first) == (not agent)
    assert shown(thread) == first
    assert len(memory.facts(match="hobby")) == 2
    branch = site.ask("POST", f"/threads/{thread}/branches", {"message_id": site.answer})
    memory.delete(town)
    assert "Quollhaven" not in shown(thread) + shown(branch["thread_id"])
    memory.update(pots, content="Throws vases")
    assert "vases" in (now := shown(thread))
    assert "pots" not in now
    assert shown(thread) == now
    keep = {"keep": {"type": "messages", "value": 2}, "agent_name": agent}
    assert site.ask("POST", f"/threads/{thread}/compact", keep)["compacted"]
    memory.forget(bees)
    assert "vases" in (now := shown(thread))
    assert "bees" not in now
    memory.clear()
    assert shown(thread) == "<memory>\n</memory>"
