"""The folder beside a memory: its history, writes under way, and copies that memcli keeps."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from memcli._core.document import DEFAULT_AGENT
from memcli._core.history.digests import Salt
from memcli._core.history.record import Record
from memcli._disk import fs, ownership
from memcli._disk.ownership import Obstacle, entries_in

STAGED, DISPLACED, KEPT, DRAFT, MARKS = "staged-", "displaced-", "kept-", "draft-", "marks-"
FORGETS, VECTORS = "forgets-", "vectors.bin"


class Sidecar:
    """Knows the names in that folder. Whatever else someone puts there is left alone."""

    def __init__(self, memory_path: str, agent: str = DEFAULT_AGENT) -> None:
        """On deer-flow 2.1's folder, a user's agents share the one beside their manifest."""
        self._memory_path, self.agent = memory_path, agent
        folder, name = os.path.split(memory_path)
        self.folder = os.path.join(folder, f".{name}.memcli")
        self.history, self.user_id = self.path_of("history.jsonl"), self.path_of("user-id")

    def of(self, agent: str) -> "Sidecar":
        return Sidecar(self._memory_path, agent)

    def prefix(self, kind: str) -> str:
        """How the names of this agent's kept files or drafts start."""
        return kind if self.agent == DEFAULT_AGENT else f"{kind}{self.agent}@"

    def path_of(self, name: str) -> str:
        return f"{self.folder}{os.sep}{name}"

    @property
    def marks(self) -> str:
        return self.path_of(f"{self.prefix(MARKS)}messages.bin")

    def agents_with_marks(self) -> list[str]:
        found = (re.fullmatch(rf"{MARKS}(?:(.+)@)?messages\.bin", name) for name in self.names())
        return [named[1] or DEFAULT_AGENT for named in found if named]

    @property
    def vectors(self) -> str:
        return self.path_of(VECTORS)

    @property
    def forgets(self) -> str:
        """In a user's sidecar: the copy of this agent's forgets, while it is a JSON file."""
        return self.path_of(f"{FORGETS}{self.agent}.json")

    def agents_with_forgets(self) -> list[str]:
        found = (re.fullmatch(rf"{FORGETS}(.+)\.json", name) for name in self.names())
        return [named[1] for named in found if named]

    def staged(self, stamp: str | None) -> str:
        """Where the commit with this stamp writes its staged file."""
        return self.path_of(f"{STAGED}{stamp}.tmp")

    def has_left_staging(self, record: Record, salt: Salt) -> bool:
        """Whether a commit got past its commit point, which takes its staged file away."""
        staged = fs.read(self.staged(record.id))
        expected = record.digests.staged or record.digests.after
        return staged is None or salt.of_bytes(staged.raw) != expected

    def names(self) -> list[str]:
        return ownership.sidecar_files(self.folder)

    def obstacles(self) -> list[Obstacle]:
        links = list(filter(os.path.islink, (self.folder, self.history, self.vectors)))
        return ownership.links_among(links[:1], bool(links) and os.path.exists(self.history))

    def copies(self) -> list[str]:
        return [path for agent, path in self.copies_by_agent() if agent == self.agent]

    def copies_by_agent(self) -> Iterator[tuple[str, str]]:
        """The paths of kept files, and of whatever an editor has written beside a draft."""
        for entry in entries_in(self.folder):
            named = re.match(rf"(?:{KEPT}|{DRAFT})([^@]+)@", entry.name)
            files = [entry] if entry.name.startswith(KEPT) else []
            if entry.name.startswith(DRAFT):
                files += entries_in(entry.path)
            for file in files:
                if file.is_file(follow_symlinks=False):
                    yield named[1] if named else DEFAULT_AGENT, file.path

    def create(self, access: fs.Access) -> None:
        ownership.refuse(self.obstacles())
        ownership.make_folder(self.folder, access)
        ignore = self.path_of(".gitignore")
        if not os.path.exists(ignore):
            fs.rewrite(ignore, b"*\n", access.for_companion())

    def set_owner_and_mode(self, access: fs.Access) -> None:
        """Follow a chmod or chown of the memory file."""
        ownership.give(self.folder, access.for_folder())
        for name in self.names():
            ownership.give(self.path_of(name), access.for_companion())

    def displace(self, stamp: str | None) -> None:
        """Set aside an outside write that the swap took out, until it is reconciled."""
        fs.move(self.staged(stamp), self.path_of(f"{DISPLACED}{stamp}.json"))

    def displaced(self, sweep: bool = False) -> list[str]:
        """The outside writes that a commit swapped out. `sweep` removes what crashes have left."""
        names = self.names()
        if sweep:
            for name in names:
                if name.endswith(".tmp"):
                    fs.remove(self.path_of(name))
        is_its_own = self.agent == DEFAULT_AGENT  # only a JSON file has any
        return [self.path_of(name) for name in names if is_its_own and name.startswith(DISPLACED)]

    def keep(self, name: str, raw: bytes, access: fs.Access) -> str:
        self.create(access)
        path = self.path_of(f"{self.prefix(KEPT)}{name}.json")
        fs.rewrite(path, raw, access.for_companion())
        return path

    def remove(self) -> None:
        """Remove memcli's files, history last, so that a rerun finds the rest."""
        drafts = [e.path for e in entries_in(self.folder) if e.name.startswith(DRAFT)]
        paths = [*self.copies(), *map(self.path_of, self.names())]
        for path in sorted(paths, key=self.history.__eq__):
            fs.remove(path)
        fs.sync_folder(self.folder)
        for folder in (*drafts, self.folder):
            with suppress(OSError):
                fs.remove_folder(folder)
