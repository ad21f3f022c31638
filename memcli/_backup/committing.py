"""Putting one saved memory back: a commit, and then the holds that history lacks."""

from collections.abc import Callable

from memcli._backup import corrections, plan
from memcli._backup.later_forgets import OtherForgets
from memcli._backup.saved import missing_holds
from memcli._backup.sources import Source
from memcli._core.changes.change import Change, Recording, State
from memcli._core.document import Document, empty_document, facts_of
from memcli._core.embeddings import are_of_one_model, embeddings_of
from memcli._core.errors import (
    DamageError,
    OtherFormatError,
)
from memcli._core.history.joining import with_holds
from memcli._core.history.record import Replacing, start_record
from memcli._core.history.tombstone import Tombstone
from memcli._disk.layout import StartOverError
from memcli._disk.states.base import DiskState
from memcli._store.commit import after_commit
from memcli._store.request import Options, Step, reconciling, unchanged
from memcli._store.results import Fact, Result, result_of
from memcli._store.sidecar_keeper import SidecarKeeper
from memcli._store.store import Store


class MemoryRestore:
    """If it `is_moved`, the memory has been given the backup's history, and has no files yet."""

    def __init__(self, store: Store, source: Source, others: OtherForgets, is_moved: bool) -> None:
        self._store, self._source, self._saved = store, source, source.saved
        self._other_forgets, self._is_moved = others, is_moved
        self._normalize: Callable[[Document, Document], Document] = store.layout().normalize
        self._holds: list[Tombstone] = []  # those of the backup that have yet to be added

    def run(self, options: Options, is_absent: bool) -> Result:
        store = self._store

        def planned(state: State) -> Change:
            return self._plan(state).recorded_if(is_absent and self._saved.document is not None)

        sources = store.sources
        store.sources = sources._replace(is_file_to_come=self._is_moved)
        try:
            outcome = store.write(planned, options, True, self._on_outside_write).outcome
        finally:
            store.sources = sources
        result = Result(result_of([outcome]), moved=self._is_moved)
        if self._is_moved:  # by its history it had these all along
            result["added"] = list(map(Fact, facts_of(outcome.change.document)))
        if result["holds"] and not options.get("dry_run"):
            with after_commit(store.warn, "restoring"):
                store.write(
                    unchanged, {"timeout": options.get("timeout")}, True, self._take_over_holds
                )
        return result

    def _plan(self, state: State) -> Change:
        wanted = self._saved._replace(is_moving=self._is_moved)
        wanted = corrections.sparing_those_made_here(state, wanted)
        self._holds = missing_holds(state, wanted)
        change = plan.put_back(state, wanted, self._normalize, self._other_forgets)
        facts = facts_of(change.document)
        saved = embeddings_of(facts, self._source.disk.embedding_of)
        if saved and are_of_one_model(saved, embeddings_of(facts, state.embedding_of)):
            change = change._replace(embeddings=saved)
        if self._is_moved:  # a dry run has no history yet
            return change._replace(kind=Replacing(is_move=True), notices=(), details={"holds": 0})
        return change

    def _on_outside_write(self, disk: DiskState) -> Step | None:
        """Files that are not there yet, or are damaged, give way to the last commit."""
        is_lacking = not (disk.is_in_step or disk.reading.fingerprint)
        if is_lacking and (self._is_moved or self._was_being_moved(disk)):
            self._is_moved = True
            state = disk.state()
            return Step(state, self._plan(state).recorded_if(True), is_requested=True)
        try:
            disk.document  # noqa: B018 - raises if it is damaged
        except DamageError as damage:
            if self._saved.document is None or isinstance(damage, OtherFormatError):
                raise
            state = disk.state(stand_in=empty_document())
            change = self._plan(state)._replace(recording=Recording.REWRITING_DAMAGE)
            return Step(state, change, is_requested=True)
        return reconciling(disk)

    def _was_being_moved(self, disk: DiskState) -> bool:
        """Whether it has the backup's history and no files, as an interrupted move leaves it."""
        saved = self._source.disk
        if not saved.history or (disk.exists and disk.restored_to != 0):
            return False
        ours, theirs = (
            it.timeline().newest(lambda record: record.is_this_agents) for it in (disk, saved)
        )
        return ours == theirs

    def _take_over_holds(self, disk: DiskState) -> None:
        """Under the lock: add the backup's holds to history. Those of forgets erase from it too."""
        assert disk.history and disk.reading.access
        if self._holds:
            ledger, revision = disk.history.ledger.with_checkpoint(), disk.history.head["revision"]
            holds = [it._replace(revision=revision) for it in self._holds]
            ledger = with_holds(ledger, holds, self._saved.tombstones.salt, disk.agent)
            made = start_record(revision, "", disk.agent)._replace(tombstones=holds)
            forgets = [made] if any(tombstone.erasure for tombstone in holds) else []
            SidecarKeeper(disk, disk.reading.access, self._store.warn).take_over(ledger, forgets)
            self._holds = []
            raise StartOverError
