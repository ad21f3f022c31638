"""A person in deer-flow's interface, under MEMCLI_HOST_DELETES=erase."""

from functools import partial

from memcli._core.merging.slow_writes import Base
from memcli._hosts import host_saves
from memcli._hosts.forms import of_2_0
from memcli._hosts.hosted import HostedMemory
from tests.support import changed, without


class ErasingHost:
    def __init__(self, memory):
        self._hosted = HostedMemory(memory.path, memory._store.layout, of_2_0(), erases=True)
        self._hosted.store.sources = memory._store.sources

    def delete(self, fact_id, by_model=False):
        self._edit(lambda document: without(document, fact_id), by_model)

    def correct(self, fact_id, text):
        self._edit(lambda document: changed(document, fact_id, content=text), by_model=False)

    def clear(self, summaries):
        self._hosted.write(partial(host_saves.cleared, summaries=summaries))

    def _edit(self, change, by_model):
        def plan(state):
            base = Base(state.revision, state.document)
            return host_saves.edited(state, base, change(state.document), by_model)

        self._hosted.write(plan)
