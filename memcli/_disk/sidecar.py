"""The folder beside a memory: its history, writes under way, and copies that memcli keeps."""

import os
from collections.abc import Callable

from memcli._disk import fs, ownership
from memcli._disk.copies import clean_copies
from memcli._disk.ownership import Obstacle, entries_in

STAGED, DISPLACED, KEPT, DRAFT = "staged-", "displaced-", "kept-", "draft-"


class Sidecar:
    """Knows the names in that folder. Whatever else someone puts there is left alone."""

    def __init__(self, memory_path: str) -> None:
        folder, name = os.path.split(memory_path)
        self.folder = os.path.join(folder, f".{name}.memcli")
        self.history, self.user_id = self.path_of("history.jsonl"), self.path_of("user-id")

    def path_of(self, name: str) -> str:
        return f"{self.folder}{os.sep}{name}"

    def staged(self, stamp: str | None) -> str:
        """Where the commit with this stamp writes its staged file."""
        return self.path_of(f"{STAGED}{stamp}.tmp")

    def names(self) -> list[str]:
        return ownership.sidecar_files(self.folder)

    def obstacles(self) -> list[Obstacle]:
        links = [path for path in (self.folder, self.history) if os.path.islink(path)]
        return ownership.links_among(links[:1], bool(links) and os.path.exists(self.history))

    def copies(self) -> list[str]:
        """The paths of kept files, and of whatever an editor has written beside a draft."""
        paths = [self.path_of(name) for name in self.names() if name.startswith(KEPT)]
        for entry in entries_in(self.folder):
            if entry.name.startswith(DRAFT) and entry.is_dir(follow_symlinks=False):
                paths += [
                    e.path for e in entries_in(entry.path) if e.is_file(follow_symlinks=False)
                ]
        return paths

    def create(self, access: fs.Access) -> None:
        ownership.refuse(self.obstacles())
        ownership.make_folder(self.folder, access)
        if not os.path.exists(ignore := self.path_of(".gitignore")):
            fs.rewrite(ignore, b"*\n", access.for_companion())

    def conform(self, access: fs.Access) -> None:
        """Follow a chmod or chown of the memory file."""
        ownership.give(self.folder, access.for_folder())
        for name in self.names():
            ownership.give(self.path_of(name), access.for_companion())

    def displace(self, stamp: str | None) -> None:
        """Set aside an outside write that the swap took out, until it is reconciled."""
        fs.move(self.staged(stamp), self.path_of(f"{DISPLACED}{stamp}.json"))

    def sweep(self) -> list[str]:
        """Remove what interrupted writes left. Returns the paths of the displaced writes."""
        names = self.names()
        for name in names:
            if name.endswith(".tmp"):
                fs.remove(self.path_of(name))
        return [self.path_of(name) for name in names if name.startswith(DISPLACED)]

    def keep(self, name: str, raw: bytes, access: fs.Access) -> str:
        self.create(access)
        fs.rewrite(path := self.path_of(f"{KEPT}{name}.json"), raw, access.for_companion())
        return path

    def clean_copies(self, clean: Callable[[bytes], bytes | None]) -> list[str]:
        """Rewrite each copy, or remove it if `clean` gives None. Returns those removed."""
        self.sweep()
        removed = clean_copies(self.copies(), clean)
        fs.sync_folder(self.folder)
        return removed
