"""Bringing a user's agents into the one history that they share on deer-flow 2.1's folder.

An agent has a sidecar of its own while it is a JSON file. Once deer-flow has migrated it, a read
joins that history to the user's in RAM, and the next write stores the result.
"""

import os
from contextlib import suppress

from memcli._core import codec
from memcli._core.document import DEFAULT_AGENT, Document, entries_of
from memcli._core.errors import Notice, UnreadableError
from memcli._core.history import joining
from memcli._core.history.digests import Salt
from memcli._core.history.ledger import Ledger
from memcli._core.history.record import Start, start_record
from memcli._disk import fs, history
from memcli._disk.folder.layout import Folder
from memcli._disk.folder.manifest import fingerprint_of
from memcli._disk.history import FolderHead, Head, HistoryDamageError, HistoryFile, Remains
from memcli._disk.sidecar import KEPT, Sidecar
from memcli._disk.states.base import Joined


def join_agents(
    folder: Folder, shared: HistoryFile | None, remains: Remains, now: str
) -> Joined | None:
    """Add the agents' histories to the `shared` one, or to the `remains`. None if all are in."""
    own = folder.own_sidecars()
    if not (own or (shared and _lacks_an_agent(shared.head, folder))):
        return None
    join = _Join(folder, shared, remains, now)
    for agent, sidecar in own.items():
        try:
            join.add_sidecar(agent, sidecar)
        except (UnreadableError, OSError):
            if agent == folder.agent:  # it is for a command on that agent to report
                raise
    is_needed = join.sidecars or not shared or _lacks_an_agent(shared.head, folder)
    return join.result() if is_needed else None


def with_other_agents(folder: Folder, ledger: Ledger, head: Head) -> Ledger:
    """For a history that begins now: every agent's facts, so that all can go back to its start."""
    existing = []
    for other in folder.agents():
        if other.agent != folder.agent:
            ledger = _with_present_facts(other, ledger, head)
        if other.has_facts_folder() or other.is_default:
            existing.append(other.agent)
    start = ledger.records[0]
    assert isinstance(start.kind, Start)
    kind = start.kind._replace(agents=existing if folder.exists() else [])
    return ledger.with_records([start._replace(kind=kind)])


def _lacks_an_agent(head: Head, folder: Folder) -> bool:
    """Whether history may have missed facts that are older than it."""
    return "folder" not in head or (folder.agent not in head["digests"] and folder.was_migrated())


def _with_present_facts(folder: Folder, ledger: Ledger, head: Head) -> Ledger:
    if not (folder.has_facts_folder() or folder.is_default):
        return ledger
    facts, digest = [], ""
    # What cannot be read now arrives as an outside write, once it can.
    with suppress(UnreadableError, OSError):
        reading = folder.read()
        facts = sorted(reading.facts(), key=lambda fact: fact["id"])
        if not reading.damaged:
            digest = ledger.salts.of(folder.agent).of_bytes(reading.fingerprint or b"")
    head["digests"][folder.agent] = digest
    return ledger.with_facts(folder.agent, facts)


class _Join:
    """The shared history while others are added to it."""

    def __init__(
        self, folder: Folder, shared: HistoryFile | None, remains: Remains, time: str
    ) -> None:
        self._folder, self._time = folder, time
        self.sidecars: dict[str, tuple[Sidecar, bool]] = {}
        self._notices: list[Notice] = []
        self._may_owe = shared.may_owe_an_erasure() if shared else []
        # The agents whose digests are of an older kind, or from a JSON file.
        self._undigested = [DEFAULT_AGENT] if shared and "folder" not in shared.head else []
        self._counter = 0
        if shared:
            self._ledger = shared.ledger.with_checkpoint()
            self._head: Head = {**shared.head, "digests": dict(shared.head["digests"])}
            if "folder" in shared.head:
                self._counter = shared.head["folder"]["counter"]
            elif (last := shared.ledger.records[-1]).is_shared:
                self._counter = last.revision
        else:
            manifest = folder.read().manifest
            document: Document = {**manifest.fields, "version": "1.0", "facts": []}
            start = start_record(max(manifest.revision, remains.revision), time, DEFAULT_AGENT)
            self._ledger = Ledger(remains.salts, [start], 1, remains.tombstones, document.copy)
            self._head = history.head_after(None, start)
            self._ledger = _with_present_facts(folder.of(DEFAULT_AGENT), self._ledger, self._head)
            self._counter = manifest.revision

    def add_sidecar(self, agent: str, sidecar: Sidecar) -> None:
        try:
            history_file = HistoryFile.open(sidecar.history, whole=True)
            is_readable = True
        except HistoryDamageError:
            history_file, is_readable = None, False
        is_known = agent in self._head["digests"]
        if history_file and history_file.salts.main in self._ledger.salts.joined.get(agent, ()):
            self.sidecars[agent] = sidecar, False  # a crash or a backup has left it
            return
        self.sidecars[agent] = sidecar, bool(history_file) or not (is_known and is_readable)
        if (
            history_file
            and history_file.pending
            and sidecar.has_left_staging(history_file.pending[0], history_file.salts.of(agent))
        ):
            history_file.count_pending()
        if history_file and not is_known:
            self._ledger = joining.with_history_of(self._ledger, history_file.ledger, agent)
            self._may_owe += [
                record._replace(owner=agent) for record in history_file.may_owe_an_erasure()
            ]
            self._head["digests"][agent] = history_file.head["digests"][DEFAULT_AGENT]
            last = history_file.ledger.records[-1]
            if last.is_shared:
                self._counter = max(self._counter, last.revision)
                self._undigested.append(agent)
        elif history_file:
            self._add_tombstones(agent, history_file.ledger, "has had a second history")
        elif not is_readable:
            remains = history.salvage(sidecar.history) or Remains(self._ledger.salts, [], 0)
            saved = Ledger(remains.salts, [], 0, remains.tombstones, dict)
            self._add_tombstones(agent, saved, "has a damaged history")

    def result(self) -> Joined:
        folder, head = self._folder, self._head
        for other in folder.agents():
            if other.agent in self._undigested:
                self._digest_anew(other)
            elif other.agent not in head["digests"] and other.has_facts_folder():
                self._ledger = _with_present_facts(other, self._ledger, head)
                revision = self._ledger.records[-1].revision
                start = start_record(revision, self._time, other.agent)
                self._ledger = joining.appended(self._ledger, start)
        if folder.agent not in head["digests"] and folder.was_migrated():
            head["digests"][folder.agent] = None
        ledger, last = self._ledger, self._ledger.records[-1]
        summaries = Salt(ledger.salts.main).of_bytes(fingerprint_of(ledger.load_document()))
        behind = head["folder"]["behind"] if "folder" in head else {}
        head["folder"] = FolderHead(counter=self._counter, summaries=summaries, behind=behind)
        head["revision"], head["id"] = last.revision, last.id
        head["erasing"] = bool(self._may_owe)
        history_file = HistoryFile(folder.sidecar.history, history.FORMAT, ledger.salts, head)
        history_file.ledger = ledger
        return Joined(history_file, self._may_owe, self.sidecars, self._notices)

    def _add_tombstones(self, agent: str, own: Ledger, cause: str) -> None:
        """Take only the holds of a history whose records do not fit in with the others."""
        count = len(self._ledger.tombstones)
        latest = self._ledger.records[-1].revision
        self._ledger = joining.with_tombstones_of(self._ledger, own, agent, latest)
        for tombstone in self._ledger.tombstones[count:]:
            owing = start_record(tombstone.revision, self._time, agent)
            if tombstone.erasure:
                self._may_owe.append(owing._replace(tombstones=[tombstone]))
        message = f"the agent {agent} {cause}. Its holds go on, but that log cannot be kept"
        self._notices.append(Notice("lost", message))

    def _digest_anew(self, folder: Folder) -> None:
        """Digest an agent's facts alone: earlier formats had one digest for the summaries too."""
        last = self._ledger.timeline(folder.agent).records
        with suppress(UnreadableError, OSError):
            reading = folder.read()
            facts = sorted(reading.facts(), key=lambda fact: fact["id"])
            known = entries_of(self._ledger.latest_document(folder.agent))
            was_on_folder = next(r for r in reversed(last) if r.is_this_agents).is_shared
            if was_on_folder and not reading.damaged and codec.same(facts, known):
                salt = self._ledger.salts.of(folder.agent)
                self._head["digests"][folder.agent] = salt.of_bytes(reading.fingerprint or b"")


def take_over_copies(joined: Joined, shared: Sidecar, access: fs.Access) -> None:
    """Move the agents' kept files first, so that an erasure that is owed reaches them."""
    for agent, (sidecar, has_own_copies) in joined.sidecars.items():
        if has_own_copies:
            for path in [*sidecar.copies(), *sidecar.displaced()]:
                if file := fs.read(path):
                    name = os.path.relpath(path, sidecar.folder).replace(os.sep, "-")
                    name = name.removeprefix(KEPT).removesuffix(".json")
                    shared.of(agent).keep(name, file.raw, access)
        if note := fs.read(sidecar.user_id):
            fs.rewrite(shared.user_id, note.raw, access.for_companion())
