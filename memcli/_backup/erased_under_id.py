"""What has been erased under one id of a home, for a memory that goes to another id."""

import os
import re
import shlex
from collections.abc import Collection, Hashable
from functools import cached_property
from itertools import starmap
from typing import Any

from memcli._backup.common_past import time_of
from memcli._backup.later_forgets import AccountsForgets, Clears, clears_in
from memcli._backup.saved import Saved, forgets_since, origin_of
from memcli._backup.sources import tombstones_of
from memcli._core.diagnostics import Command, Message
from memcli._core.document import DEFAULT_AGENT, entries_of
from memcli._core.facts import id_of, ids_of
from memcli._core.history import delta as deltas
from memcli._core.history.record import Record
from memcli._core.history.tombstone import Tombstone, is_clear
from memcli._disk import locate
from memcli._disk.accounts import has_folder
from memcli._disk.states import kept_forgets
from memcli._store.store import Store


class _AgentsPart:
    """What one agent's history says."""

    def __init__(self, path: str) -> None:
        store = Store(path, on_warning=lambda notice: None)
        with store.explain_errors():
            disk = store.read_disk(whole=True)
        self.is_shared, self.is_damaged = disk.layout.is_shared, disk.history_error is not None
        self.tombstones = tombstones_of(disk)
        self._timeline = disk.timeline() if disk.history else None

    @cached_property
    def fact_ids(self) -> set[str]:
        """All that it has had."""
        latest = entries_of(self._timeline.latest_document()) if self._timeline else []
        return {*self.tombstones.by_id, *ids_of(latest)} - {""}

    @property
    def ids_from_files(self) -> set[str]:
        """Those that an import's input has brought along, or may have."""
        records = self._timeline.records if self._timeline else []
        imports = (record for record in records if record.command == "import")
        added = ((fact, record) for record in imports for fact in deltas.added(record.delta))
        return {id_of(fact) for fact, record in added if not _is_made_by(record, fact)}

    @property
    def clears(self) -> Clears:
        return clears_in(self._timeline) if self._timeline else {}

    def forgets_after(self, moment: float) -> list[Tombstone]:
        """Those of a deleted agent have no date, and are not among them."""
        if not self._timeline:
            return []
        last = self._timeline.newest(lambda record: time_of(record) <= moment)
        return self._timeline.tombstones.unreleased.after(last.revision if last else -1).own

    def name_of(self, forget: Tombstone) -> Hashable:
        """The same for all the tombstones of one forget."""
        return forget.batch_name or origin_of(forget, self.tombstones.salt)

    def forgets_of(self, fact_ids: Collection[str]) -> set[Hashable]:
        had = self.fact_ids.intersection(fact_ids)
        forgets = self.tombstones.erasing.own if had else []
        return {self.name_of(it) for it in forgets if is_clear(it) or had & set(it.named.ids)}


class ErasedUnderId:
    """The forgets of all of that id's agents, the deleted ones too."""

    def __init__(self, home: str, folder: str) -> None:
        self._home, self.folder = home, folder
        places = locate.places_of(home, folder, or_history=True)
        self._parts = {place.agent: _AgentsPart(place.path) for place in places}
        self._deleted_agents = kept_forgets.deleted_agents(home, folder)
        for agent in self._deleted_agents:
            self._parts[agent] = _AgentsPart(locate.path_in(home, folder, agent))
        self.is_damaged = any(it.is_damaged for it in self._parts.values())

    @classmethod
    def read(cls, home: str, folder: str) -> "ErasedUnderId | None":
        """None if it is certain that the id has no forget in force."""
        if not has_folder(home, folder):
            return None
        erased = cls(home, folder)
        has_forgets = any(it.tombstones.unreleased.own for it in erased._parts.values())
        return erased if has_forgets or erased.is_damaged else None

    @cached_property
    def own_ids(self) -> set[str]:
        """Those of all the facts that it has had, but for any that other users may have got too."""
        return {
            fact_id for it in self._parts.values() for fact_id in it.fact_ids - it.ids_from_files
        }

    def forgets_of(self, fact_ids: Collection[str]) -> set[Hashable]:
        """The names of those that have erased one of these facts."""
        return {name for it in self._parts.values() for name in it.forgets_of(fact_ids)}

    def releases_since(self, moment: float) -> list[str]:
        """What to run to end each forget that was made after that moment."""
        later = (
            (it, agent) for agent, part in self._parts.items() for it in part.forgets_after(moment)
        )
        return list(dict.fromkeys(starmap(self._release_of, later)))

    def forgets_for(
        self, agent: str | None, saved: Saved, but_for: Collection[Hashable]
    ) -> AccountsForgets:
        """Those that the backup does not know. An agent that it never had has its user's."""
        path = locate.path_in(self._home, self.folder, agent)
        part = self._parts.get(agent) or _AgentsPart(path)
        forgets = forgets_since(part.tombstones, saved)
        forgets = forgets.where(lambda it: part.name_of(it) not in but_for)
        releases = {
            it.revision: self._release_of(it, it.agent if part.is_shared else agent)
            for it in forgets.of_user.own
        }
        clears = {**self._parts[None].clears, **part.clears}
        return AccountsForgets(self.folder, forgets, clears, releases)

    def _release_of(self, forget: Tombstone, agent: str | None) -> str:
        """One over all agents is released as the default agent's, since the others may be gone."""
        options = ["--user", self.folder]
        if revision := self._revisions_of_batches.get(forget.batch_name):
            return Command("release", str(revision), options=options, home=self._home)
        options += ["--agent", agent or DEFAULT_AGENT]
        release = Command("release", str(forget.revision), options=options, home=self._home)
        if agent not in self._deleted_agents:
            return release
        folder = os.path.dirname(locate.path_in(self._home, self.folder, agent))
        return Message("`mkdir -p {}` and {}", shlex.quote(folder), release)

    @cached_property
    def _revisions_of_batches(self) -> dict[str | None, int]:
        forgets = self._parts[None].tombstones.unreleased.own
        return {it.batch_name: it.revision for it in forgets if it.batch}


def _is_made_by(record: Record, fact: Any) -> bool:
    """Whether the import gave the fact its id and its date, as it does for a line of notes."""
    has_a_random_id = bool(re.fullmatch("fact_[0-9a-f]{8}", id_of(fact)))
    return has_a_random_id and fact.get("createdAt") == record.time
