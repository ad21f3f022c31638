"""Where one agent's memory lies within a user's folder."""

import os
import re
from hashlib import sha256
from typing import NamedTuple

from memcli._core import codec
from memcli._core.document import DEFAULT_AGENT, as_document, entries_of
from memcli._core.errors import UnreadableError
from memcli._core.facts import ids_of
from memcli._disk import fs
from memcli._disk.index_place import INDEX_FOLDER, index_in
from memcli._disk.ownership import backup_of, names_in

# An empty file beside the search index, for as long as forgotten words may linger in it.
PURGE_FLAG = "memcli-purge-owed"
# The same, for as long as a write to many memories may have left some of their rows behind.
ROWS_FLAG = "memcli-rows-owed"
# The host's temporary file has a name that is 41 characters longer.
FACT_ID = re.compile("[A-Za-z0-9_-]{1,200}")


class Bucket(NamedTuple):
    """One agent of one user. All agents share the manifest, the lock and the journal."""

    manifest: str
    agent: str = DEFAULT_AGENT

    # Paths are absolute. They are split by hand, since every call on a JSON file comes here too.
    @classmethod
    def at(cls, path: str) -> "Bucket":
        """The bucket whose address is `path`."""
        parts = path.rsplit(os.sep, 3)
        if len(parts) < 4 or parts[1] != "agents":
            return cls(path)
        root, _, agent, name = parts
        return cls(f"{root}{os.sep}{name}", agent.lower())

    @property
    def root(self) -> str:
        """The user's folder, or without a user the home."""
        return self.manifest.rpartition(os.sep)[0] or os.sep

    @property
    def user_folder(self) -> str | None:
        parts = self.manifest.rsplit(os.sep, 3)
        return parts[2] if len(parts) == 4 and parts[1] == "users" else None

    @property
    def manifest_name(self) -> str:
        return self.manifest.rpartition(os.sep)[2]

    @property
    def address(self) -> str:
        """The path by which memcli knows this memory: where its legacy file would be."""
        if self.agent == DEFAULT_AGENT:
            return self.manifest
        return f"{self.agent_folder}{os.sep}{self.manifest_name}"

    @property
    def agent_folder(self) -> str:
        return self.path_of(f"agents/{self.agent}")

    @property
    def facts(self) -> str:
        return f"agents/{self.agent}/facts"

    @property
    def lock(self) -> str:
        return self.path_of(".memory.lock")

    @property
    def journal(self) -> str:
        return self.path_of(".memory.journal.json")

    @property
    def recovery(self) -> str:
        return self.path_of(".recovery")

    @property
    def home(self) -> str:
        return self.manifest.rsplit(os.sep, 3)[0] if self.user_folder else self.root

    @property
    def index_file(self) -> str:
        return index_in(self.home)

    def has_index(self) -> bool:
        return os.access(f"{self.home}{os.sep}{INDEX_FOLDER}", os.F_OK)

    def has_legacy_file(self) -> bool:
        return self.agent != DEFAULT_AGENT and os.path.exists(self.address)

    def is_on_folder(self) -> bool:
        return not self.has_legacy_file() or self.is_migrated()

    def is_migrated(self) -> bool:
        """Whether a migration has done all but remove the agent's legacy file.

        The host's backup then has the same bytes, and each of its facts has a file.
        """
        try:
            backup = fs.read(backup_of(self.address))
            if backup is None or not fs.has_bytes(self.address, backup.raw):
                return False
            ids = ids_of(entries_of(as_document(codec.parse(backup.raw))))
            journal = fs.read(self.journal)
        except UnreadableError:
            return False
        if journal and b'"committed"' not in journal.raw:
            return False
        return bool(ids) and all(os.path.exists(self.path_of(self.name_of(i))) for i in ids)

    def has_fact_files(self) -> bool:
        below = os.walk(self.path_of(self.facts))
        return any(name.endswith(".md") for _, _, names in below for name in names)

    def name_of(self, fact_id: str) -> str:
        """The fact's file, relative to the user's folder, as the journal names it."""
        return f"{self.facts}/{sha256(fact_id.encode()).hexdigest()[:2]}/{fact_id}.md"

    def path_of(self, name: str) -> str:
        return f"{self.root}{os.sep}{name.replace('/', os.sep)}"

    def agents(self) -> list["Bucket"]:
        """The default agent, and each of this user's agents that has a folder."""
        names = [n for n in names_in(self.path_of("agents")) if re.fullmatch("[a-z0-9-]+", n)]
        buckets = [Bucket(self.manifest, name) for name in names]
        return [Bucket(self.manifest), *(b for b in buckets if os.path.isdir(b.agent_folder))]


def purge_flags(index_folder: str) -> list[str]:
    names = (n for n in names_in(index_folder) if re.fullmatch(rf"{PURGE_FLAG}(-[0-9a-f]+)?", n))
    return [os.path.join(index_folder, name) for name in names]
