"""Where one agent's memory lies within a user's folder."""

import os
import re
from hashlib import sha256
from typing import NamedTuple

DEFAULT_AGENT = "__default__"
# The host's temporary file has a name that is 41 characters longer.
FACT_ID = re.compile("[A-Za-z0-9_-]{1,200}")


class Bucket(NamedTuple):
    """One agent of one user. All agents share the manifest, the lock and the journal."""

    manifest: str
    agent: str = DEFAULT_AGENT

    @classmethod
    def at(cls, path: str) -> "Bucket":
        """The one whose address is `path`."""
        folder, name = os.path.split(path)
        above, agent = os.path.split(folder)
        if os.path.basename(above) != "agents":
            return cls(path)
        return cls(os.path.join(os.path.dirname(above), name), agent.lower())

    @property
    def root(self) -> str:
        """The user's folder, or without a user the home."""
        return os.path.dirname(self.manifest)

    @property
    def user_folder(self) -> str | None:
        above, name = os.path.split(self.root)
        return name if os.path.basename(above) == "users" else None

    @property
    def address(self) -> str:
        """The path by which memcli knows this memory: where its legacy file would be."""
        if self.agent == DEFAULT_AGENT:
            return self.manifest
        return os.path.join(self.agent_folder, os.path.basename(self.manifest))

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
        return os.path.dirname(os.path.dirname(self.root)) if self.user_folder else self.root

    @property
    def index_file(self) -> str:
        return os.path.join(self.home, ".retrieval", "memory-fts5.sqlite3")

    def has_open_index(self) -> bool:
        """The index has a write-ahead log only while some program has it open."""
        return os.path.exists(f"{self.index_file}-wal")

    def has_legacy_file(self) -> bool:
        return self.agent != DEFAULT_AGENT and os.path.exists(self.address)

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


def names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
