"""The folder beside a memory file: its history, writes under way, and kept copies."""

import os
from collections.abc import Callable

from memcli._disk import fs

STAGED, DISPLACED, KEPT = "staged-", "displaced-", "kept-"


class Sidecar:
    def __init__(self, memory_path: str) -> None:
        folder, name = os.path.split(memory_path)
        self.folder = os.path.join(folder, f".{name}.memcli")
        self.history = self.path_of("history.jsonl")

    def path_of(self, name: str) -> str:
        return f"{self.folder}{os.sep}{name}"

    def staged(self, stamp: str | None) -> str:
        """Where the commit with this stamp writes the memory file before the swap."""
        return self.path_of(f"{STAGED}{stamp}.tmp")

    def names(self) -> list[str]:
        try:
            return sorted(os.listdir(self.folder))
        except FileNotFoundError:
            return []

    def create(self, access: fs.Access) -> None:
        fs.make_folder(self.folder, access.for_folder())
        if not os.path.exists(ignore := self.path_of(".gitignore")):
            fs.rewrite(ignore, b"*\n", access.for_companion())

    def conform(self, access: fs.Access) -> None:
        """Follow a chmod or chown of the memory file."""
        fs.conform_path(self.folder, access.for_folder())
        for name in self.names():
            fs.conform_path(self.path_of(name), access.for_companion())

    def displace(self, stamp: str | None) -> None:
        """Set aside an outside write that the swap took out, until it is reconciled."""
        fs.move(self.staged(stamp), self.path_of(f"{DISPLACED}{stamp}.json"))

    def keep(self, name: str, raw: bytes, access: fs.Access) -> str:
        self.create(access)
        fs.rewrite(path := self.path_of(f"{KEPT}{name}.json"), raw, access.for_companion())
        return path

    def clean_copies(self, clean: Callable[[bytes], bytes | None], access: fs.Access) -> list[str]:
        """Rewrite each kept copy, or remove it if `clean` gives None. Returns those removed."""
        removed = []
        for name in self.names():
            path = self.path_of(name)
            if name.endswith(".tmp"):
                fs.remove(path)
            elif name.startswith(KEPT) and (file := fs.read(path)):
                if (raw := clean(file.raw)) is None:
                    fs.remove(path)
                    removed.append(path)
                elif raw != file.raw:
                    fs.rewrite(path, raw, access.for_companion())
        fs.sync_folder(self.folder)
        return removed
