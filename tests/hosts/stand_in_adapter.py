"""deer-flow's model, queue and interface, writing through the adapters' own rules."""

import os
import shutil
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

from memcli._core.merging.late_writes import Base
from memcli._hosts import host_saves
from memcli._hosts.extraction import ChangesSinceQueued, extracted
from memcli._hosts.forms import of_2_0
from memcli._hosts.hosted import HostedMemory
from memcli._hosts.note import REMINDER
from memcli._hosts.switches import Switches
from memcli._hosts.updates import REWRITE_THREAD, Target, Updates, commit_answer, current_note
from tests.support import changed, plus, without


def chat(*said):
    """Each text is a user's message, with an answer. A pair also gives its id."""
    messages = []
    for text in said:
        name, text = text if isinstance(text, tuple) else (f"id of {text}", text)
        messages.append(SimpleNamespace(type="human", id=name, content=text))
        messages.append(SimpleNamespace(type="ai", id=os.urandom(4).hex(), content="Noted."))
    return messages


class Adapter:
    """One worker of a gateway, under MEMCLI_HOST_DELETES=keep."""

    erases = False

    def __init__(self, memory, tells_model=True):
        self.hosted = HostedMemory(memory.path, memory._store.layout, of_2_0())
        self.hosted.store.sources = memory._store.sources
        self.hosted.store.on_warning = (notices := []).append
        self.notices, self._queue = notices, {}
        self._updates = Updates(Switches(tells_model, self.erases))
        queue_rewrite = partial(self._queue.setdefault, REWRITE_THREAD, ([], False))
        self._target = Target(self.hosted, self.hosted.write, queue_rewrite, list)

    def extract(self, change):
        """The model makes `change` to the document, with no queue."""

        def plan(state):
            base = Base(state.revision, state.document)
            return extracted(state, base, change(state.document), ChangesSinceQueued(state, base))

        return self.hosted.write(plan).revision

    def create(self, fact):
        self.hosted.write(_plan(host_saves.created, lambda document: plus(document, fact), False))

    def delete(self, fact_id, by_model=False):
        plan = _plan(host_saves.edited, lambda document: without(document, fact_id), by_model)
        self.hosted.write(plan) if by_model else self._updates.edit(self._target, plan)

    def correct(self, fact_id, text):
        plan = _plan(host_saves.edited, lambda it: changed(it, fact_id, content=text), False)
        self._updates.edit(self._target, plan)

    def clear(self, summaries):
        self._updates.edit(self._target, partial(host_saves.cleared, summaries=summaries))

    def restore(self, document):
        self.hosted.write(lambda state: host_saves.imported(state, document))

    def delete_agent(self, hosts_folder):
        """With `storage_path`, deer-flow's folder for the agent is not the one with its facts."""
        shutil.rmtree(hosts_folder, ignore_errors=True)
        self._updates.agent_deleted(self.hosted, str(hosts_folder))

    def enqueue(self, messages, thread="thread-1", is_compaction=False):
        self._updates.queued(self._target, thread, messages, is_compaction)
        self._queue[thread] = messages, is_compaction

    def flush(self, answer=lambda document: document, meanwhile=lambda: None, times=1):
        """Work off the queue, and return each call: what it `said`, and its `note`.

        With no `answer`, the model fails. `meanwhile` runs during its first calls, `times` of them.
        """
        calls = []

        def ask(messages):
            said = [message.content for message in messages if message.type == "human"]
            note = current_note().replace(REMINDER, "")
            calls.append(SimpleNamespace(said=said, note=note, is_reminded=note != current_note()))
            shown = self.hosted.load()
            if len(calls) <= times:
                meanwhile()
            with suppress(TimeoutError):
                return bool(
                    answer
                    and commit_answer(self._target, shown, lambda it, _: (answer(it.document), []))
                )
            return False

        batch = dict(self._queue)
        self._queue.clear()
        for thread, (messages, is_compaction) in batch.items():
            self._updates.run(self._target, thread, messages, ask, is_compaction)
        return calls

    def next_note(self):
        """The note that goes with a new conversation."""
        name = os.urandom(4).hex()
        self.enqueue(chat((name, "Hello.")), name)
        return self.flush()[-1].note


class ErasingHost(Adapter):
    """With the default settings."""

    erases = True


def _plan(meaning, change, by_model):
    def plan(state):
        base = Base(state.revision, state.document)
        return meaning(state, base, change(state.document), by_model)

    return plan
