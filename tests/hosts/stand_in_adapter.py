"""deer-flow's model and its interface, writing through the adapters' own plans."""

from functools import partial

from memcli._core.merging.slow_writes import Base
from memcli._hosts import host_saves
from memcli._hosts.extraction import ChangesSinceQueued, extracted
from memcli._hosts.forms import of_2_0
from memcli._hosts.hosted import HostedMemory
from tests.support import changed, plus, without


class Adapter:
    erases = False

    def __init__(self, memory):
        self._hosted = HostedMemory(memory.path, memory._store.layout, of_2_0(), self.erases)
        self._hosted.store.sources = memory._store.sources
        self._hosted.store.on_warning = lambda notice: None

    def extract(self, change):
        """The model makes `change` to the document."""

        def plan(state):
            base = Base(state.revision, state.document)
            return extracted(state, base, change(state.document), ChangesSinceQueued(state, base))

        return self._hosted.write(plan).revision

    def create(self, fact):
        self._edit(lambda document: plus(document, fact), False, host_saves.created)

    def delete(self, fact_id, by_model=False):
        self._edit(lambda document: without(document, fact_id), by_model)

    def correct(self, fact_id, text):
        self._edit(lambda document: changed(document, fact_id, content=text), by_model=False)

    def clear(self, summaries):
        self._hosted.write(partial(host_saves.cleared, summaries=summaries))

    def note(self):
        return [removal.text for removal in self._hosted.removals()]

    def _edit(self, change, by_model, meaning=host_saves.edited):
        def plan(state):
            base = Base(state.revision, state.document)
            return meaning(state, base, change(state.document), by_model)

        self._hosted.write(plan)


class ErasingHost(Adapter):
    """Under MEMCLI_HOST_DELETES=erase."""

    erases = True
