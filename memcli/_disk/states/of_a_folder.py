"""One agent of deer-flow 2.1's folder, and the history that it shares with its user's others."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from memcli._core import codec
from memcli._core.changes.change import State
from memcli._core.document import (
    Document,
    as_document,
    entries_of,
)
from memcli._core.embeddings import split_off
from memcli._core.errors import UnreadableError
from memcli._core.facts import ids_of
from memcli._core.history.ledger import Ledger
from memcli._core.history.record import Digests, SharedDigests
from memcli._disk import fs
from memcli._disk.folder.layout import Folder
from memcli._disk.folder.reading import FolderReading
from memcli._disk.history import (
    FolderHead,
    Head,
    HistoryDamageError,
)
from memcli._disk.layout import Replacement
from memcli._disk.ownership import backup_of
from memcli._disk.states.base import DiskState, PartlyReadError, Sources
from memcli._disk.states.joining import join_agents, with_other_agents

if TYPE_CHECKING:
    from memcli._core.merging.reconcile import Arrival


class FolderState(DiskState):
    """The folder stores no stamp, so this goes by digests and by the manifest's revision."""

    layout: Folder
    reading: FolderReading

    def __init__(self, layout: Folder, sources: Sources, whole: bool) -> None:
        super().__init__(layout, sources, whole)
        if isinstance(self.history_error, OSError):
            return
        try:
            self.joined = join_agents(layout, self.history, self.remains, self._now)
        except HistoryDamageError:
            if whole:
                raise
            raise PartlyReadError from None
        if self.joined:
            self.history = self.joined.history
            self.salt = self.history.salts.of(self.agent)

    @property
    def is_in_step(self) -> bool:
        if self.history is None:
            return True
        has_its_facts = self._has_facts_as_known(self.agent, self.reading.fingerprint)
        return has_its_facts and self._has_its_summaries() and self.restored_to is None

    @property
    def host_revision(self) -> int:
        return self.reading.shared.revision

    @property
    def restored_to(self) -> int | None:
        if self._has_gone_back():
            return self.host_revision
        head = self._folder_head
        return head["behind"].get(self.agent) if head else None

    def arrival(self, state: State, document: Document | None) -> "Arrival":
        from memcli._core.merging.reconcile import Arrival, FolderSigns, is_migrated_since

        signs = FolderSigns(
            self.host_revision,
            self.restored_to,
            None if self._has_its_summaries() else self._summaries_digest,
            is_agent_removed=self.layout.was_removed(ids_of(entries_of(state.document))),
            legacy=self._unseen_legacy_file(state) if is_migrated_since(state) else None,
        )
        return Arrival(document, self.digest, self.reading.written, folder=signs)

    def first_ledger(self, document: Document) -> Ledger:
        ledger = super().first_ledger(document)
        digests = Digests(self.digest, shared=SharedDigests(self._summaries_digest))
        ledger = ledger.with_records([ledger.records[0]._replace(digests=digests)])
        return ledger.with_facts(self.agent, document["facts"])

    def new_history(self, document: Document) -> tuple[Ledger, Head]:
        ledger, head = super().new_history(document)
        head["folder"]["counter"] = self.host_revision
        return with_other_agents(self.layout, ledger, head), head

    def digests_of(self, replacement: Replacement | None) -> Digests:
        shared = (replacement and replacement.shared) or self.reading.shared
        put_back = {}
        if self._has_gone_back():
            put_back = dict.fromkeys(self._others_put_back(), self.host_revision)
        digests = SharedDigests(self.salt.of_bytes(shared.fingerprint), put_back)
        return super().digests_of(replacement)._replace(shared=digests)

    def _with_stamp(self, document: Document, head: Head) -> Document:
        stamp = head["id"] and f"{head['id']}@{self.agent}"
        return {**document, "revision": self.revision, "revisionId": stamp}

    @property
    def _folder_head(self) -> FolderHead | None:
        return self.history.head.get("folder") if self.history else None

    @cached_property
    def _summaries_digest(self) -> str | None:
        return self.salt.of_bytes(self.reading.shared.fingerprint) if self.exists else None

    def _has_its_summaries(self) -> bool:
        head = self._folder_head
        return head is not None and head["summaries"] == self._summaries_digest

    def _has_facts_as_known(self, agent: str, fingerprint: bytes | None) -> bool:
        """Whether an agent has the facts that history last saw, if any."""
        assert self.history
        known = self.history.head["digests"].get(agent)
        return not fingerprint if known is None else known == self.salt.of_bytes(fingerprint or b"")

    def _has_gone_back(self) -> bool:
        """Whether the manifest's revision is lower than it was. Only a restore does that."""
        head = self._folder_head
        if head is None or self.reading.shared.is_damaged:
            return False
        return self.host_revision < head["counter"]

    def _others_put_back(self) -> Iterator[str]:
        """The other agents that a restore has changed. Only history can tell them later."""
        assert self.history
        for agent, other in self.layout.of_each_agent(self.history.head["digests"]).items():
            with suppress(UnreadableError, OSError):
                if agent == self.agent or self._has_facts_as_known(agent, other.read().fingerprint):
                    continue
            yield agent

    def _unseen_legacy_file(self, state: State) -> "Arrival | None":
        """The JSON file as the host found it, unless that is what memcli's last commit wrote."""
        from memcli._core.merging.reconcile import Arrival

        with suppress(UnreadableError):
            if backup := fs.read(backup_of(self.path)):
                digests = [salt.of_bytes(backup.raw) for salt in self.salt.all]
                last = state.timeline.newest(lambda record: not record.is_shared)
                if last and last.digests.after not in digests:
                    document, _ = split_off(as_document(codec.parse(backup.raw)))
                    return Arrival(document, digests[-1], backup.stat.st_mtime)
        return None
