"""One user who has another id on each of two servers, and is moved back and forth.

Every text is said once. A summary speaks only of facts, so it must not outlast one.
"""

import itertools
import re
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from memcli import Home, Memory
from tests.guarantees.machine.rules import PICK, pick
from tests.home.deployment import ANN, configure, create_agent, database
from tests.support import FIXTURES, files_with, texts

ADDRESS = "ann@example.com"
SECOND_ID, THIRD_ID = (f"0000000{n}-0000-4000-8000-000000000000" for n in (2, 3))
NAMES = (None, "coder")
AGENT, SIDE = st.sampled_from(NAMES), st.sampled_from([0, 1])


def give_her_account(home, user):
    with closing(database(home)) as accounts:
        accounts.execute("DELETE FROM users WHERE email = ?", [ADDRESS])
        accounts.execute("INSERT INTO users VALUES (?, ?, '')", [user, ADDRESS])
    configure(home)
    create_agent(home, user, "coder")


class Server:
    """A home, and what the model knows of it."""

    def __init__(self, path, layout, user):
        self.path, self.user = path, user
        give_her_account(path, user)
        if layout == "folder":
            shutil.copytree(FIXTURES / "home-2.1/.retrieval", path / ".retrieval")
        self.facts = {name: set() for name in NAMES}
        self.gone, self.forgotten = set(), set()
        self.was_told = set()  # the words that it has ever had
        self.before_an_erasure = set()  # what was said on either server by then

    def home(self, agent=None):
        return Home(self.path, user=ADDRESS, agent=agent, on_warning=lambda _: None)

    def memory(self, agent):
        return Memory.locate(ADDRESS, agent, self.path, on_warning=lambda _: None)

    def in_summary(self, agent):
        return set(re.findall(r"Quoll\d+x", self.memory(agent).summaries()["topOfMind"]))

    def remove(self, agent, words):
        self.gone |= words
        self.facts[agent] = self.facts[agent] - words


class Servers(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.said = Path(tempfile.mkdtemp()), set()
        self.words = (f"Quoll{number}x" for number in itertools.count())

    def teardown(self):
        shutil.rmtree(self.folder)

    @initialize(layout=st.sampled_from(["json", "folder"]))
    def begin(self, layout):
        users = (ANN, SECOND_ID)
        self.servers = [Server(self.folder / user, layout, user) for user in users]
        for agent in NAMES:
            self.learn(0, agent)

    @rule(side=SIDE, agent=AGENT)
    def learn(self, side, agent):
        server, word = self.servers[side], next(self.words)
        memory = server.memory(agent)
        memory.add(word)
        memory.set_summary("topOfMind", f"{memory.summaries()['topOfMind']} {word} today.".strip())
        server.facts[agent].add(word)
        server.was_told.add(word)
        self.said.add(word)

    @rule(side=SIDE, agent=AGENT, number=PICK, is_for_good=st.booleans())
    def remove(self, side, agent, number, is_for_good):
        server = self.servers[side]
        if server.facts[agent]:
            word = pick(sorted(server.facts[agent]), number)
            if is_for_good:
                server.home().forget(word=word)
                server.forgotten.add(word)
            else:
                server.memory(agent).delete(word=word, hold=0)
            server.remove(agent, {word})

    @rule(side=SIDE)
    def erase(self, side):
        server = self.servers[side]
        server.home().forget(everything=True)
        server.before_an_erasure |= self.said
        for agent in NAMES:
            server.forgotten |= server.facts[agent]
            server.remove(agent, server.facts[agent])

    @rule(side=SIDE)
    def prune(self, side):
        self.servers[side].home().prune("0s")

    @rule(side=SIDE, only=AGENT)
    def move(self, side, only):
        source, target = self.servers[side], self.servers[1 - side]
        if not source.facts[only]:
            return
        source.home().backup(archive := self.folder / f"{side}.tar")
        said = {agent: target.in_summary(agent) for agent in NAMES}
        target.home(only).restore(archive)
        in_doubt = source.before_an_erasure | target.before_an_erasure
        for agent in [only] if only else NAMES:
            found, had = set(texts(target.memory(agent))), target.facts[agent]
            wanted = (source.facts[agent] - target.forgotten) | (had - source.gone)
            assert wanted - in_doubt <= found <= wanted
            assert had - source.gone - source.before_an_erasure <= found
            if not source.before_an_erasure:
                assert (said[agent] & had) - source.was_told <= target.in_summary(agent)
            target.remove(agent, had - found)
            target.facts[agent], target.gone = found, target.gone - found
        target.was_told |= source.was_told
        if not only:
            target.forgotten |= source.forgotten
            target.before_an_erasure |= source.before_an_erasure
        assert not any(it.changed for it in target.home(only).restore(archive).values())

    @rule(side=SIDE, agent=AGENT, number=PICK)
    def move_to_a_new_account(self, side, agent, number):
        """On a copy of the other server, where she has forgotten a fact and lost her account."""
        source, target = self.servers[side], self.servers[1 - side]
        if not source.facts[None]:
            return
        shutil.copytree(target.path, copy := self.folder / "copy")
        forgotten = set(target.forgotten)
        if in_both := sorted(source.facts[agent] & target.facts[agent]):
            forgotten.add(word := pick(in_both, number))
            Home(copy, user=ADDRESS, on_warning=lambda _: None).forget(word=word)
        give_her_account(copy, THIRD_ID)
        source.home().backup(archive := self.folder / f"{side}.tar")
        for _ in range(2):
            Home(copy, user=source.user, on_warning=lambda _: None).restore(archive)
            for name in NAMES:
                found = set(texts(Memory.locate(THIRD_ID, name, copy, on_warning=lambda _: None)))
                wanted = source.facts[name] - forgotten
                assert wanted - target.before_an_erasure <= found <= wanted
            for word in forgotten:
                assert files_with(copy / "users", word) == []
        shutil.rmtree(copy)

    @invariant()
    def nothing_outlasts_its_removal(self):
        for server in self.servers:
            for agent in NAMES:
                assert set(texts(server.memory(agent))) == server.facts[agent]
                assert not server.in_summary(agent) & server.gone
            for word in server.forgotten:
                assert files_with(server.path / "users", word) == []
