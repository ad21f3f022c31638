"""One agent's memory in a folder of deer-flow 2.1."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING

from memcli._core.document import DEFAULT_AGENT, Document
from memcli._core.erasure.scrubbing import Eraser
from memcli._core.errors import InvalidError, Notice, Warn
from memcli._disk import fs, index_place, ownership
from memcli._disk.folder import journal
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.derived import bring_in_line, orphans
from memcli._disk.folder.manifest import Manifest
from memcli._disk.folder.normalize import normalize
from memcli._disk.folder.reading import FolderReading, Parser, note_owner, read_files
from memcli._disk.history import agents_in
from memcli._disk.layout import Layout, Reading, Replacement, StartOverError, change_times
from memcli._disk.lock import is_held, locked
from memcli._disk.ownership import Obstacle, backup_of, names_in
from memcli._disk.sidecar import Sidecar

if TYPE_CHECKING:
    from memcli._disk.folder.index import Index, IndexRun

# The host tries for the lock every 50 ms, so writers that never pause would starve it.
_COMMITS_PER_TURN, _HOSTS_TURN = 5, 0.1
_WAIT_TO_INDEX = 5.0


class Folder(Layout):
    """The layout of one agent. `path` is the manifest, or where the agent's legacy file would be.

    `user` is the user's id as the host is given it. `beside_stock_host` is off for a host that
    reads and writes through memcli, and so needs no waiting for.
    """

    agent: str
    has_staleness_review = True

    def __init__(
        self,
        path: str,
        user: str | None = None,
        beside_stock_host: bool = True,
        index_run: IndexRun | None = None,
    ) -> None:
        self.bucket = Bucket.at(os.path.abspath(path))
        self.path, self.agent = self.bucket.address, self.bucket.agent
        self.sidecar = Sidecar(self.bucket.manifest, self.agent)
        self.is_default = self.agent == DEFAULT_AGENT
        self._user, self._beside_stock_host, self._index_run = user, beside_stock_host, index_run
        self._parser = Parser(self.bucket)

    @property
    def main_file(self) -> str:
        return self.bucket.manifest

    @property
    def facts_folder(self) -> str:
        return self.bucket.path_of(self.bucket.facts)

    @property
    def has_only_history(self) -> bool:
        return not (self.is_default or self.has_facts_folder())

    @property
    def search_index(self) -> str:
        return self.bucket.index_file

    def of(self, agent: str) -> Folder:
        path = self.bucket._replace(agent=agent).address
        return Folder(path, self._user, self._beside_stock_host, self._index_run)

    def agents(self) -> list[Folder]:
        """Each of the user's agents that has a folder, and is not still a JSON file."""
        return [self.of(bucket.agent) for bucket in self.bucket.agents() if bucket.is_on_folder()]

    def of_each_agent(self, also: Collection[str] = ()) -> dict[str, Folder]:
        found = {other.agent: other for other in self.agents()}
        return found | {agent: self.of(agent) for agent in also} | {self.agent: self}

    def own_sidecars(self) -> dict[str, Sidecar]:
        """The sidecars of single agents, which have yet to join the user's."""
        agents, name = self.bucket.path_of("agents"), os.path.basename(self.sidecar.folder)
        found = {}
        for agent in names_in(agents):  # every read and write comes here, so this is kept cheap
            if os.access(f"{agents}{os.sep}{agent}{os.sep}{name}", os.F_OK):
                bucket = self.bucket._replace(agent=agent)
                sidecar = Sidecar(bucket.address)
                if agent != DEFAULT_AGENT and sidecar.names() and bucket.is_on_folder():
                    found[agent] = sidecar
        return found

    def has_facts_folder(self) -> bool:
        """Whether the agent exists. The host leaves this folder after the last fact."""
        return os.path.isdir(self.bucket.path_of(self.bucket.facts))

    def was_removed(self, known_ids: list[str]) -> bool:
        """Whether the agent that had these facts was deleted. A new one may have its name."""
        if self.is_default:
            return False
        if not self.has_facts_folder():
            return True
        # When the host deletes a fact, it leaves that fact's subfolder.
        files = [self.bucket.path_of(self.bucket.name_of(fact_id)) for fact_id in known_ids]
        has_subfolders = all(os.path.isdir(os.path.dirname(file)) for file in files)
        return not (has_subfolders or any(map(os.path.exists, files)))

    def times_of_change(self) -> list[float]:
        paths = [self.bucket.manifest]
        for folder, _, names in os.walk(self.bucket.path_of(self.bucket.facts)):
            paths += [folder, *(os.path.join(folder, name) for name in names)]
        return change_times(paths)

    def doubts(self) -> list[Notice]:
        return index_place.of_unknown_home(self.bucket.home)

    def has_folder(self) -> bool:
        return super().has_folder() or self.agent in agents_in(self.sidecar.history)

    def was_migrated(self) -> bool:
        return os.path.exists(backup_of(self.path))

    def exists(self) -> bool:
        return fs.status(self.bucket.manifest) is not None or bool(read_files(self.bucket).facts)

    def read(self) -> FolderReading:
        return FolderReading(self.bucket, self._user, read_files(self.bucket), self._parser)

    def still_has(self, reading: Reading) -> bool:
        now = self.read()
        return (now.fingerprint, now.shared) == (reading.fingerprint, reading.shared)

    def make_folders(self, warn: Warn) -> None:
        self._refuse_lead_agent()
        ownership.make_folder(self.bucket.root)

    def make_room_for_facts(self, warn: Warn) -> None:
        folder = os.path.dirname(self.path)
        if not os.path.isdir(folder):
            manifest = fs.status(self.bucket.manifest)
            ownership.make_folder(folder, manifest and fs.Access.of(manifest))
            message = f"created the agent folder {folder}. Check the agent's name."
            warn(Notice("agent_folder_created", message))

    @contextmanager
    def locked(self, timeout: float, warn: Warn) -> Iterator[fs.Access]:
        self._refuse_lead_agent()
        with locked(self.bucket.manifest, timeout, warn, self.bucket.lock) as access:
            if not (pause := self._rest_of_hosts_turn()):
                yield access
                return
        time.sleep(pause)
        with locked(self.bucket.manifest, timeout, warn, self.bucket.lock) as access:
            yield access

    def normalize(self, before: Document, after: Document) -> Document:
        return normalize(before, after, self._parser.facts())

    def prepare(self, reading: Reading, document: Document, mending: bool = False) -> Replacement:
        from memcli._disk.folder.replacement import FolderCommit

        assert isinstance(reading, FolderReading)
        index, waits = self._index(reading), self._beside_stock_host
        return FolderCommit(reading, document, mending, index, waits, self._match_index)

    def sync(self) -> None:
        fs.sync_folder(self.bucket.root)
        fs.sync_folder(self.sidecar.folder)

    def lock_files(self) -> list[str]:
        return [self.bucket.lock]

    def obstacles(self) -> list[Obstacle]:
        recovery = ownership.links_among([self.bucket.recovery], is_worth_keeping=False)
        own_sidecar = [] if self.is_default else Sidecar(self.path).obstacles()
        return super().obstacles() + recovery + own_sidecar

    def obstacles_to_erasing(self) -> list[Obstacle]:
        found = []
        for other in self.of_each_agent().values():
            found += Sidecar(other.path).obstacles() + ownership.links_among(other.copies())
        return found

    def has_backup_newer_than(self, time: float) -> bool:
        backup = fs.status(backup_of(self.path))
        return backup is not None and backup.st_ctime >= time  # `cp -p` and `tar` keep its mtime

    def note_owner(self, reading: Reading, access: fs.Access) -> None:
        assert isinstance(reading, FolderReading)
        note_owner(self.bucket, reading.owner, access)

    def recover(self) -> None:
        if journal.recover(self.bucket) and self._manifest().is_legacy:
            raise StartOverError  # a migration was rolled back, so this is a JSON file again
        if self.bucket.has_legacy_file() and self.bucket.is_migrated():
            fs.remove(self.path)  # the host's last step of a migration
            fs.sync_folder(self.bucket.agent_folder)

    def unfinished_journal(self) -> str | None:
        path = self.bucket.journal
        is_left = os.path.exists(path) and not is_held(self.bucket.lock) and os.path.exists(path)
        return path if is_left else None

    def settle(self) -> None:
        # The host's cache is keyed by the manifest's time, and can hold a stale view under it.
        with suppress(OSError):
            history = fs.status(self.sidecar.history)
            is_as_committed = history and max(self.times_of_change(), default=0) <= history.st_mtime
            fs.touch(self.bucket.manifest)
            if is_as_committed:  # the touch must not pass for another program's save
                fs.touch(self.sidecar.history)
        self._bring_in_line()

    def erase(self, eraser: Eraser) -> list[str]:
        removed = super().erase(eraser)
        self._bring_in_line()
        if os.path.isdir(self.bucket.recovery):  # or a power cut brings the commit's copies back
            fs.sync_folder(self.bucket.recovery)
        return removed

    def leftovers(self) -> list[str]:
        """The paths of what crashes have left, which `settle` removes."""
        return orphans(self.bucket, read_files(self.bucket).temporary)

    def _bring_in_line(self) -> None:
        reading = self.read()
        bring_in_line(reading, reading.facts(), self._index(reading))

    def match_index_later(self) -> None:
        self._index(self.read()).postpone(set(), self._match_index)

    def _match_index(self) -> None:
        """Some time after a commit. Another may have come since, and may have erased something."""
        with locked(self.bucket.manifest, _WAIT_TO_INDEX, lambda notice: None, self.bucket.lock):
            reading = self.read()
            self._index(reading).match(reading.facts())

    def _index(self, reading: FolderReading) -> Index:
        from memcli._disk.folder.index import Index

        return Index(self.bucket, reading.owner, self._index_run)

    def _manifest(self) -> Manifest:
        file = fs.read(self.bucket.manifest)
        return Manifest(file.raw if file else None)

    def _rest_of_hosts_turn(self) -> float:
        """Every memcli writer leaves the lock alone for a moment after every few commits."""
        found = fs.status(self.bucket.manifest) if self._beside_stock_host else None
        rest = found.st_mtime + _HOSTS_TURN - time.time() if found else 0
        if not (0 < rest <= _HOSTS_TURN and self._manifest().revision % _COMMITS_PER_TURN == 0):
            return 0
        with self._index_run.turn() if self._index_run else nullcontext():
            return rest if index_place.is_open(self.search_index) else 0

    def _refuse_lead_agent(self) -> None:
        config = os.path.join(self.bucket.agent_folder, "config.yaml")
        if self.bucket.agent == "lead-agent" and not os.path.isfile(config):
            raise InvalidError(
                "deer-flow takes `lead-agent` for an old name of its default agent, and a file "
                "of memcli's there would make that one unreadable. Leave out --agent."
            )
