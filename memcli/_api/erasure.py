"""The one path of what cannot be undone: commit in each memory, erase, and search for what is left.

`forget` and `prune` take it, on one memory and on a whole home.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from memcli._api.workers import free_cycles
from memcli._core.errors import MemcliError, Warn
from memcli._core.history.record import BatchForget, Prune
from memcli._core.history.tombstones import Tombstones
from memcli._disk import moved_memories
from memcli._disk.history import KnownLines
from memcli._disk.reach import Reach, reach_of_file
from memcli._disk.states.base import DiskState
from memcli._store.commit import after_commit
from memcli._store.request import Options, Tidying
from memcli._store.results import Result
from memcli._store.store import Store
from memcli._text.folding import Phrases

Attempt = Callable[[str], AbstractContextManager[None]]  # catches what goes wrong with one memory


@dataclass
class ErasedTexts:
    """What the search has to look for."""

    phrases: set[str] = field(default_factory=set)  # folded
    digests: list[Tombstones] = field(default_factory=list)  # of what an earlier run has erased

    def __bool__(self) -> bool:
        return bool(self.phrases or self.digests)

    def add(self, other: "ErasedTexts") -> None:
        self.phrases |= other.phrases
        self.digests += other.digests

    def test(self) -> Callable[[str], bool]:
        tests = [Phrases(self.phrases).any_in, *(it.is_mentioned_in for it in self.digests)]
        return lambda text: any(is_in(text) for is_in in tests)


class ErasureResult(NamedTuple):
    """What an erasure did in one memory."""

    result: Result
    texts: ErasedTexts  # to look for in the rest of the home


class ErasureJob(ABC):
    """The steps of `forget` or of `prune`, on one user's memories."""

    def __init__(self, options: Options, batch: str | None) -> None:
        """`batch` names an erasure of several memories, in the record of each."""
        self.options, self.batch = options, batch
        self.is_dry = bool(options.get("dry_run"))
        self.texts = ErasedTexts()

    @property
    def is_conditional(self) -> bool:
        """Whether it states a revision or an etag. That is about the first memory in its order."""
        return any(self.options.get(key) is not None for key in ("if_revision", "if_match"))

    def begin(self, stores: list[Store]) -> list[Store]:
        """Look at a user's memories, the default one first. Returns the order to commit in."""
        return stores

    @abstractmethod
    def commit(self, store: Store, options: Options, tidying: Tidying) -> Result:
        """Commit to one memory, and add what it erases to `texts`."""

    @abstractmethod
    def search(self, store: Store, disk: DiskState) -> None:
        """Warn of what is left in and beside one memory, once all are erased."""

    @abstractmethod
    def search_home(self, reach: Reach, warn: Warn) -> None:
        """Warn of what is left of the `texts` outside the memories."""


def erase_memory(job: ErasureJob, store: Store) -> Result:
    """Run the whole path on one memory."""
    erased = erase_user(job, [store], Tidying.USUAL, lambda path: nullcontext())
    with nullcontext() if job.is_dry else after_commit(store.warn, "checking"):
        if reach := store.reach or reach_of_file(store.path, store.user):
            check_home(job, reach, store.on_warning)
    return erased[store.path].result


def check_home(job: ErasureJob, reach: Reach, warn: Warn) -> None:
    """The last step. Even a dry run says so if deer-flow keeps the memories somewhere else."""
    for notice in moved_memories.out_of_reach(reach.home, reach.custom_agent):
        warn(notice)
    if not job.is_dry:
        job.search_home(reach, warn)


def erase_user(
    job: ErasureJob, stores: list[Store], tidying: Tidying, attempt: Attempt
) -> dict[str, ErasureResult]:
    """Commit to each of one user's memories, erase, and search them. The results are by path.

    Erasing rewrites all of a history, so one that the agents share is erased once, at the end.
    """
    results: dict[str, Result] = {}
    options = job.options
    unconditional = {**options, "if_revision": None, "if_match": None}
    last_sharing: Store | None = None
    known_lines = KnownLines()  # each agent reads all of a shared history
    for store in job.begin(stores):
        with attempt(store.path), store.explain_errors():
            if len(stores) > 1 and store.layout().is_shared:
                store.sources = store.sources._replace(known_lines=known_lines)
                results[store.path] = job.commit(store, options, Tidying.NONE)
                last_sharing = store
            else:
                results[store.path] = job.commit(store, options, tidying)
        if job.is_conditional and not results:
            return {}  # what was stated does not hold, or could not be checked
        options = unconditional
        free_cycles()  # each has read all of a shared history
    done = [store for store in stores if store.path in results]
    if not job.is_dry:
        if last_sharing:
            with after_commit(last_sharing.warn, "erasing"):
                last_sharing.finish_erasure(unconditional, tidying)
        for store in done:
            with after_commit(store.warn, "checking"):
                _search(job, store)
            free_cycles()
    # The texts belong to the user, so only the first result carries them.
    return {
        store.path: ErasureResult(results[store.path], ErasedTexts() if index else job.texts)
        for index, store in enumerate(done)
    }


def _search(job: ErasureJob, store: Store) -> None:
    disk = store.read_disk(whole=True)
    if not (disk.history and disk.history.head["erasing"]):  # else that warning says it all
        job.search(store, disk)


def is_finished(store: Store, batch: str, began: float) -> bool | None:
    """After an interruption: whether a batch has erased this memory. None if it has not begun."""
    with suppress(MemcliError, OSError):
        if os.path.getmtime(store.layout().sidecar.history) < began - 2:  # file times can be coarse
            return None
        disk = store.read_disk(whole=True)
        records = disk.history.ledger.records if disk.history else []
        kinds = (record.kind for record in records if record.agent == disk.agent)
        if disk.history and any(
            isinstance(it, BatchForget | Prune) and it.batch == batch for it in kinds
        ):
            return not disk.history.head["erasing"]
    return None
