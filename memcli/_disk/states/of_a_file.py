"""A JSON file and its history. The file's stamp tells which revision a writer had read."""

from typing import TYPE_CHECKING

from memcli._core.changes.change import State
from memcli._core.document import (
    DEFAULT_AGENT,
    Document,
    empty_document,
)
from memcli._core.errors import UnreadableError
from memcli._core.history.ledger import Ledger
from memcli._core.history.record import Digests, Record, Start
from memcli._disk import fs, history
from memcli._disk.history import HistoryFile, Remains
from memcli._disk.layout import Layout
from memcli._disk.states import kept_forgets
from memcli._disk.states.base import DiskState, Joined, Sources

if TYPE_CHECKING:
    from memcli._core.merging.reconcile import Arrival


class FileState(DiskState):
    """It has its history to itself."""

    def __init__(self, layout: Layout, sources: Sources, whole: bool) -> None:
        super().__init__(layout, sources, whole)
        if self.remains.tombstones and not self.history_error:
            self._begin_before_the_file()

    @property
    def is_in_step(self) -> bool:
        return (
            self.history is None or self.history.head["digests"].get(DEFAULT_AGENT) == self.digest
        )

    def arrival(self, state: State, document: Document | None) -> "Arrival":
        from memcli._core.merging.reconcile import Arrival

        is_checked_out = self.exists and self.reading.is_checked_out()
        return Arrival(document, self.digest, self.reading.written, is_checked_out)

    def keep_forgets(self, ledger: Ledger, access: fs.Access) -> None:
        kept_forgets.keep(self.path, ledger, access)

    def _remains(self) -> Remains:
        remains = super()._remains()
        if self.history or self.history_error:
            return remains
        return kept_forgets.inherited_by(self.path, remains.salts)

    def _has_landed(self, record: Record) -> bool:
        if not record.is_shared:
            if self.digest in (record.digests.after, record.digests.before):
                return self.digest == record.digests.after
            if record.id and record.id.encode() in (self.reading.fingerprint or b""):
                return True  # an outside writer has read the file with this stamp in it
        return super()._has_landed(record)

    def _begin_before_the_file(self) -> None:
        """If a new agent's file has what its user has forgotten, take it as an outside write."""
        from memcli._core.merging.reconcile import replaced

        try:
            document = self.document
        except UnreadableError:
            return
        if not (document and replaced(self._first_state(empty_document()), document).skipped):
            return
        ledger = self.first_ledger(empty_document())
        start = ledger.records[0]._replace(digests=Digests(), kind=Start([], is_unstamped=True))
        head = history.head_after(None, start)
        self.history = HistoryFile(self.layout.sidecar.history, history.FORMAT, ledger.salts, head)
        self.history.ledger = ledger.with_records([start])
        self.joined = Joined(self.history, [], {}, [])
