"""`prune`'s part in the path of an erasure. It also removes the copies that memcli had kept."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from memcli._api.erasure import ErasureJob
from memcli._core.changes.change import Change, State
from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document
from memcli._core.erasure import pruning
from memcli._core.errors import NotFoundError, Warn
from memcli._core.history.texts import sentences_in
from memcli._core.times import Moment, parse_time
from memcli._disk import fs
from memcli._disk.reach import Reach
from memcli._disk.sidecar import KEPT
from memcli._disk.states.base import DiskState
from memcli._store.commit import after_commit
from memcli._store.request import Options, Tidying
from memcli._store.results import Result, result_of
from memcli._store.store import Store
from memcli._text.folding import Phrases, phrase_of
from memcli._trace import leftovers
from memcli._trace.leftovers import COPY_LEFT, Sought

Losses = Iterable[Mapping[str, Any]]


class PruneJob(ErasureJob):
    """With `only`, it erases no text but those that it has by path, as a dry run gave them."""

    def __init__(
        self,
        older_than: Moment,
        only: Mapping[str, Losses] | None,
        options: Options,
        batch: str | None = None,
    ) -> None:
        super().__init__(options, batch)
        self._older_than, self._only = older_than, only
        self._moments: dict[str, float] = {}  # by path

    def commit(self, store: Store, options: Options, tidying: Tidying) -> Result:
        shown = None
        if self._only is not None:
            shown = {loss["text"] for loss in self._only.get(store.path, ())}

        def plan(state: State) -> Change:
            with_summaries = store.reaches_summaries(state)
            return pruning.prune(state, self._older_than, with_summaries, shown, self.batch)

        _refuse_a_missing_file(store)
        # An agent that was deleted has no folder, and its history is pruned all the same.
        outcome = store.write(plan, options, create=True, tidying=tidying).outcome
        result = Result(result_of([outcome]), copies=[])
        moment = self._moments[store.path] = parse_time(result["moments"]["older_than"]) or 0
        self.texts.phrases.update(phrase_of(loss["text"]) for loss in result["erased"])
        if not self.is_dry:
            # They were named by their age, and the log of a nightly run must not get them.
            result["erased"] = []
        with after_commit(store.warn, "erasing"):
            result["copies"] = self._remove_kept_copies(store, moment)
        return result

    def search(self, store: Store, disk: DiskState) -> None:
        """What the memory or its history still has was not pruned, wherever else it stands."""
        if not disk.exists:
            return
        state = disk.state()
        with_summaries, moment = store.reaches_summaries(state), self._moments[store.path]
        kept = {phrase_of(it.text) for it in sentences_in([state.document], state.timeline.records)}
        pruned = Phrases(self.texts.phrases)
        self.texts.phrases.difference_update([it for text in kept for it in pruned.found_in(text)])

        def is_outdated(path: str, copy: Document) -> bool:
            # Each of its texts left the memory after the copy was made, if it did.
            if os.path.getmtime(path) > moment:
                return False
            places = ("fact", "summary") if with_summaries or state.is_custom_agent else ("fact",)
            texts = (it.text for it in sentences_in([copy]) if it.place in places)
            return not kept.issuperset(map(phrase_of, texts))

        sought = Sought(self.texts.test(), COPY_LEFT, is_outdated)
        leftovers.beside_memory(disk, store.path, sought, store.on_warning)

    def search_home(self, reach: Reach, warn: Warn) -> None:
        if not self.texts:
            return
        leftovers.in_home(reach, Sought(self.texts.test(), COPY_LEFT), warn)
        if not reach.every_user:  # a nightly run must not read every conversation
            leftovers.in_conversations(reach, self.texts.test(), warn)

    def _remove_kept_copies(self, store: Store, moment: float) -> list[str]:
        sidecar = store.layout().sidecar
        kept = (path for path in sidecar.copies() if os.path.basename(path).startswith(KEPT))
        old = [path for path in kept if _kept_at(path, store.sources.clock()) <= moment]
        if not self.is_dry:
            for path in old:
                fs.remove(path)
                fs.sync_folder(sidecar.folder)
        return old


def _refuse_a_missing_file(store: Store) -> None:
    if not store.layout().exists() and (disk := store.read_disk()).history:
        raise NotFoundError(
            Message(
                "the file is missing, so only its history has its facts. Bring it back with {}, or "
                "run {}.",
                Command("undo", options=["--to", str(disk.revision)]),
                Command("forget", options=["--everything"]),
            )
        )


def _kept_at(path: str, now: float) -> float:
    """By its name, since a `forget` writes it anew."""
    named = re.search(r"\d{4}-?\d\d-?\d\dT\d{6}", os.path.basename(path))
    return min(parse_time(named and named[0]) or os.path.getmtime(path), now)
