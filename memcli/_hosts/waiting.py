"""What a gateway's worker knows of the updates that wait in its queue. None of it is stored.

A user's delete leaves no text on disk. So a worker keeps the facts that it has seen, for as long as
a queued conversation or a rewrite of the summaries may need them.
"""

import threading
from collections import OrderedDict
from collections.abc import Collection, Iterable
from contextlib import suppress

from memcli._core.errors import MemcliError
from memcli._core.facts import RawFact, id_of, scope_of, text_of
from memcli._disk.accounts import is_deleted_agent
from memcli._hosts.feeding import Turn
from memcli._store.store import Store

_MOST_MEMORIES, _MOST_TURNS = 1000, 500


class Waiting:
    """That knowledge, for one memory."""

    def __init__(self) -> None:
        self._arrivals: dict[tuple[str, str], float] = {}  # by thread and turn
        self._facts: dict[tuple[str, str], RawFact] = {}  # by id and text
        self._threads: set[str] = set()
        self.told_at: dict[str, float] = {}  # by an edit's mark, when this worker has set that
        self.agent_deleted_at = 0.0  # a new agent may have taken its name since
        self._had_its_agent = False
        self._guard = threading.Lock()

    def add(self, thread: str, ending: list[Turn], now: float) -> None:
        """A conversation is queued. A turn keeps its first time, also after a failed update."""
        with self._guard:
            self._threads.add(thread)
            for turn in ending:
                self._arrivals.setdefault((thread, turn.name), now)
            if len(self._arrivals) > _MOST_TURNS:
                del self._arrivals[next(iter(self._arrivals))]

    def note_agent_deleted(self, now: float) -> None:
        self.agent_deleted_at, self._had_its_agent = now, False

    def look_for_the_agent(self, store: Store) -> None:
        """Another worker may have deleted it. One that was never there may be a script's."""
        with suppress(MemcliError):
            if not is_deleted_agent(store.path):
                self._had_its_agent = True
            elif self._had_its_agent:
                self.note_agent_deleted(store.sources.clock())

    def take(self, thread: str) -> bool:
        """A conversation leaves the queue. Returns whether it was known to be there."""
        with self._guard:
            was_queued = thread in self._threads
            self._threads.discard(thread)
        return was_queued

    def dated(self, thread: str, turns: list[Turn]) -> list[Turn]:
        return [turn._replace(arrived=self._arrivals.get((thread, turn.name))) for turn in turns]

    def see(self, facts: Iterable[RawFact]) -> None:
        seen = [{"id": id_of(it), "content": text_of(it), "scope": scope_of(it)} for it in facts]
        with self._guard:
            self._facts |= {(fact["id"], fact["content"]): fact for fact in seen}

    @property
    def facts(self) -> list[RawFact]:
        with self._guard:
            return list(self._facts.values())

    def let_go(self, facts: Collection[RawFact]) -> None:
        """Drop these, unless a conversation still waits, or they have been seen again."""
        with self._guard:
            if not self._threads:
                gone, self.told_at = set(map(id, facts)), {}
                self._facts = {key: it for key, it in self._facts.items() if id(it) not in gone}


class WaitingByMemory:
    """The memories that were used last. What is dropped here is as after a restart."""

    def __init__(self) -> None:
        self._by_path: OrderedDict[str, Waiting] = OrderedDict()
        self._guard = threading.Lock()

    def __getitem__(self, path: str) -> Waiting:
        with self._guard:
            waiting = self._by_path.setdefault(path, Waiting())
            self._by_path.move_to_end(path)
            if len(self._by_path) > _MOST_MEMORIES:
                self._by_path.popitem(last=False)
        return waiting
