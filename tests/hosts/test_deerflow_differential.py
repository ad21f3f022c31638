"""The same random calls, with no race, on deer-flow's own storage and on an adapter.

The only differences that are let through are those that docs/adapters.md lists.
"""

import copy
import os
import random
import re
from difflib import unified_diff
from pprint import pformat

import pytest

from tests.hosts.deerflow_fixtures import *  # noqa: F403 - pytest finds fixtures by their names
from tests.hosts.deerflow_fixtures import Host, needs_host
from tests.hosts.deerflow_hosts import LABELS, Host20, stated

pytestmark = needs_host
SEEDS = range(int(os.environ.get("DEER_FLOW_SEEDS", "6")))
STEPS = 70
SUBJECTS = ["green tea", "the cello", "hill walks", "Rust", "<b>bees</b> & co", "绿茶", "a: b # c"]
TEXTS = [
    f"{verb} {subject}"
    for verb in ("Likes", "Avoids", "Studies", "Sells", "Writes on\ntwo lines about", "Fears")
    for subject in SUBJECTS
]
TIMES = ("createdAt", "updatedAt", "lastUpdated", "consolidatedAt", "lastConfirmedAt")


class Session:
    """Picks each call from the seed and from what the host has answered so far."""

    def __init__(self, host, seed, adapter, mode):
        self.host, self.adapter, self.mode = host, adapter, mode
        self.random, self.names = random.Random(seed), {}
        # No two are equal, since ties are broken by an order that differs.
        self.confidences = [n / 1000 for n in self.random.sample(range(600, 1000), 400)]
        self.held, self.ever, self.exported, self.agent = set(), set(), None, None
        self.weighs_confirmations = Host is not Host20 and seed % 2

    def trace(self):
        calls = [self.create] * 4 + [self.update, self.delete, self.look] * 2
        calls += [self.chat if self.mode == "middleware" else self.use_tool] * 7
        calls += [self.export, self.restore, self.switch]
        for step in range(STEPS):
            call = self.clear if step % 45 == 44 else self.random.choice(calls)
            before = self.all_texts()
            try:
                answer = call(self.random.choice(["direct", "client", "gateway"]))
            except (ValueError, KeyError) as error:
                answer = type(error).__name__
            self.ever |= before
            if call == self.clear:  # which also holds what the model had removed before it
                self.held |= self.ever
            if call not in (self.chat, self.use_tool, self.switch):
                self.held |= before - self.all_texts()
            memory = self.compared(self.host.memory(self.agent))
            yield step, call.__name__, self.compared(answer), memory

    def compared(self, value):
        if hasattr(value, "status_code"):
            return value.status_code, self.compared(value.json())
        if isinstance(value, list):
            return sorted(map(self.compared, value), key=repr)
        if isinstance(value, str):
            return re.sub("fact_[0-9a-f]{8}", lambda found: self.names[found[0]], value)
        if not isinstance(value, dict):
            return value
        if "id" in value:  # ids are random, so a fact goes by what it first was
            self.names.setdefault(value["id"], f"{value['content']} at {value['confidence']}")
        ignored = {*TIMES, "revision", "revisionId", "title"}
        if value.get("category") != "other":
            ignored.add("categoryExtension")  # which stock keeps after the category has changed
        return {key: self.compared(value[key]) for key in sorted(value) if key not in ignored}

    def all_texts(self):
        memories = [self.host.memory(agent) for agent in (None, "coder")]
        return {(f["id"], f["content"].casefold()) for memory in memories for f in memory["facts"]}

    def some_id(self):
        facts = sorted(self.host.memory(self.agent)["facts"], key=lambda f: f["confidence"])
        return self.random.choice([*(fact["id"] for fact in facts), "fact_unknown"])

    def some_text(self, by_model=False):
        held = {text for _, text in self.held} if by_model else ()
        text = self.random.choice([text for text in TEXTS if text.casefold() not in held])
        return self.random.choice([text, text, text, f" {text} ", text.upper()])

    def some_fields(self, by_model=False):
        categories = ["context", "context", "context", "goal", "correction", "hobby"]
        fields = {
            "content": self.some_text(by_model),
            "category": self.random.choice(categories),
            "confidence": self.confidences.pop(),
        }
        return fields | self.random.choice([{}] * 18 + [{"content": " "}, {"confidence": 7.0}])

    def some_changes(self, by_model=False):
        fields = self.some_fields(by_model)
        if Host is not Host20:
            fields["category"] = "goal"
        if self.weighs_confirmations and not by_model:
            del fields["content"]  # with an adapter, a person's correction is one
        return {key: fields[key] for key in self.random.sample(sorted(fields), 2)}

    def switch(self, _):
        self.agent = self.random.choice([None, None, "coder"])
        self.host.log_in(self.random.choice(["ann", "ann", "bob"]))

    def create(self, way):
        fields = self.some_fields()
        if way == "direct" or self.agent:
            return self.host.create(fields.pop("content"), self.agent, **fields)
        if way == "client":
            return self.host.client.create_memory_fact(**fields)
        return self.host.gateway.post("/memory/facts", json=fields)

    def update(self, way):
        fact_id, fields = self.some_id(), self.some_changes()
        if way == "direct" or self.agent:
            return self.host.update(fact_id, self.agent, **fields)
        if way == "client":
            return self.host.client.update_memory_fact(fact_id, **fields)
        return self.host.gateway.patch(f"/memory/facts/{fact_id}", json=fields)

    def delete(self, way):
        if way == "direct" or self.agent:
            return self.host.delete(self.some_id(), self.agent)
        if way == "client":
            return self.host.client.delete_memory_fact(self.some_id())
        return self.host.gateway.delete(f"/memory/facts/{self.some_id()}")

    def clear(self, way):
        if way == "direct" or self.agent:
            return self.host.clear(self.agent)
        return self.host.client.clear_memory() if way == "client" else self.gateway("DELETE")

    def export(self, way):
        gateway = way == "gateway"
        found = self.gateway("GET", "/export").json() if gateway else self.host.client.get_memory()
        self.exported = copy.deepcopy(found)

    def restore(self, way):
        if self.exported is None or self.agent:
            return None
        if Host is not Host20 and not self.has_none_of_the_export():
            self.held |= self.ever
            self.host.clear("__default__")  # stock refuses to take a fact back to an older revision
        exported = copy.deepcopy(self.exported)
        if way == "gateway":
            return self.gateway("POST", "/import", json=exported)
        return (self.host.client.import_memory if way == "client" else self.host.restore)(exported)

    def has_none_of_the_export(self):
        ids = {fact["id"] for fact in self.exported["facts"]}
        return ids.isdisjoint(fact["id"] for fact in self.host.memory()["facts"])

    def look(self, way):
        seen = [self.host.reload(self.agent), self.gateway("POST", "/reload")]
        seen.append(self.host.prompt(self.agent))
        if Host is not Host20:
            query = f"{self.random.choice(SUBJECTS)} {self.random.choice(['', 'likes', 'zzz'])}"
            seen.append(self.host.search(query, self.agent))
        return {"seen": dict(enumerate(seen))}

    def chat(self, _):
        count = self.random.randrange(4)
        found = [stated(self.some_text(True), self.confidences.pop()) for _ in range(count)]
        removing = [self.some_id() for _ in range(self.random.choice([0, 0, 1, 2]))]
        summary = self.random.choice([None, f"Week {self.random.randrange(50)} went well."])
        more = {}
        if Host is not Host20:
            if found and removing:
                removing[0] = {"id": removing[0], "replacementFactIndex": 0}
            merged = {"content": f"Sums up {self.confidences.pop()}", **LABELS}
            group = {"sourceIds": [self.some_id(), self.some_id()], "consolidated": merged}
            more = {"factsToConsolidate": [group | {"consolidated": merged | self.sure()}]}
        thread = f"thread-{self.random.randrange(3)}"
        self.host.chat(found, removing, summary, agent=self.agent, thread=thread, **more)

    def sure(self):
        return {"confidence": self.confidences.pop()}

    def use_tool(self, _):
        name = self.random.choice(["add", "add", "add", "update", "delete", "search"])
        arguments = {
            "add": lambda: self.some_fields(by_model=True),
            "update": lambda: {"fact_id": self.some_id(), **self.some_changes(by_model=True)},
            "delete": lambda: {"fact_id": self.some_id()},
            "search": lambda: {"query": self.random.choice(SUBJECTS), "limit": 50},
        }[name]()
        return self.host.tool(name, self.agent, **arguments)

    def gateway(self, method, route="", **options):
        return self.host.gateway.request(method, f"/memory{route}", **options)


def difference(*steps):
    return "\n".join(unified_diff(*(pformat(step).splitlines() for step in steps), lineterm=""))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("mode", ["middleware"] if Host is Host20 else ["middleware", "tool"])
def test_an_adapter_answers_as_the_host_does(adapter, mode, seed, home, monkeypatch):
    settings = {"max_facts": 10}
    if Host is not Host20:
        settings |= {"mode": mode, "consolidation_enabled": True, "consolidation_min_facts": 3}
    if Host is not Host20 and seed % 2:
        settings["fact_eviction_policy"] = "hybrid-v1"

    def session(name):
        host = Host(home.with_name(f"home-{name}"), monkeypatch, name, **settings)
        return Session(host, seed, adapter, mode).trace()

    stock = list(session(None))
    assert any(memory["facts"] for *_, memory in stock)
    for ours, theirs in zip(session(adapter), stock, strict=True):
        assert ours == theirs, difference(theirs, ours)
