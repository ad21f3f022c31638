"""Commands, slow merges and outside writes in any order, against a model that knows only texts."""

import itertools
import random
import shutil
import tempfile
import time
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from memcli import Memory
from memcli._store.sighting import Sources
from tests.support import fact, files_with, load, plus, save, texts, without

TEXTS = st.sampled_from([f"likes {word}" for word in ("apples", "boats", "cacti", "drums", "eels")])
PICK = st.integers(0, 9)
HOLD = 900


class Model:
    def __init__(self):
        self.facts = {}  # id -> text
        self.step = self.now = 0
        self.stops = []  # (text or None for any, step, end of the hold)

    def stop(self, text, hold):
        self.step += 1
        self.stops.append((text, self.step, self.now + hold))

    def say(self, fact_id, text):
        self.facts[fact_id] = text
        self.stops = [stop for stop in self.stops if stop[0] != text]

    def land(self, began, dropped, fact_id, text):
        is_stopped = any(
            stopped in (text, None) and (step > began or until > self.now)
            for stopped, step, until in self.stops
        )
        if dropped in self.facts:
            self.stop(self.facts.pop(dropped), 0)
        if not is_stopped and text not in self.facts.values():
            self.facts[fact_id] = text


class Promises(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.model, self.writers, self.numbers = Model(), [], itertools.count()
        self.folder = Path(tempfile.mkdtemp())
        self.path = self.folder / "memory.json"
        self.memory = Memory(self.path, on_warning=lambda _: None)
        start, chance = time.time(), random.Random(0)
        self.memory._store.sources = Sources(
            lambda: start + self.model.now, lambda digits: chance.randbytes(digits // 2).hex()
        )
        self.revision = self.memory.snapshot()["revision"]

    def teardown(self):
        shutil.rmtree(self.folder)

    def pick(self, number):
        return sorted(self.model.facts)[number % len(self.model.facts)]

    @rule(text=TEXTS)
    def add(self, text):
        added = self.memory.add(text)
        if text not in self.model.facts.values():
            self.model.say(added.id, text)

    @precondition(lambda self: self.model.facts)
    @rule(number=PICK)
    def delete(self, number):
        self.memory.delete(fact_id := self.pick(number))
        self.model.stop(self.model.facts.pop(fact_id), HOLD)

    @precondition(lambda self: self.model.facts)
    @rule(number=PICK)
    def correct(self, number):
        text = f"corrected {next(self.numbers)}."
        self.memory.update(fact_id := self.pick(number), content=text)
        self.model.stop(self.model.facts[fact_id], HOLD)
        self.model.say(fact_id, text)

    @rule()
    def forget_a_secret(self):
        text = f"secret {next(self.numbers)}."
        added = self.memory.add(text)
        self.begin_slow_write()
        self.writers[-1][1][added.id] = text
        self.memory.forget(added.id)

    @rule()
    def clear(self):
        self.memory.clear()
        for text in self.model.facts.values():
            self.model.stop(text, HOLD)
        self.model.stop(None, 0)
        self.model.facts = {}

    @rule()
    def begin_slow_write(self):
        self.writers.append((self.model.step, dict(self.model.facts), self.memory.snapshot()))

    @precondition(lambda self: self.writers)
    @rule(number=PICK, text=TEXTS, drop=st.none() | PICK, ignores_lock=st.booleans())
    def finish_slow_write(self, number, text, drop, ignores_lock):
        began, saw, snapshot = self.writers[number % len(self.writers)]
        dropped = sorted(saw)[drop % len(saw)] if saw and drop is not None else None
        new_id = f"slow-{next(self.numbers)}"
        edited = plus(without(snapshot, dropped), fact(new_id, text))
        if ignores_lock:
            self.sync()  # or it would overwrite an outside write that memcli has not seen
            save(self.path, edited)
        else:
            self.memory.merge(edited)
        self.model.land(began, dropped, new_id, text)

    @rule(minutes=st.sampled_from([1, 16]))
    def time_passes(self, minutes):
        self.sync()
        self.model.now += 60 * minutes + 0.1

    @rule()
    def sync(self):
        self.memory.sync()
        assert sorted(texts(self.path)) == sorted(self.model.facts.values())
        assert files_with(self.folder, "secret") == []
        assert load(self.path)["revision"] >= self.revision
        self.revision = load(self.path)["revision"]

    @invariant()
    def memory_is_what_the_model_says(self):
        assert {found.id: found.content for found in self.memory.facts()} == self.model.facts


TestPromises = Promises.TestCase
TestPromises.settings = settings(max_examples=120, stateful_step_count=40)
