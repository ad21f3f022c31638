"""2.1's own storage, for `Manager`: it reads the folder through memcli, and commits plans."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import lru_cache, partial
from typing import Any

from memcli._core.changes.change import Plan
from memcli._core.changes.operations import identity
from memcli._core.errors import MemcliError
from memcli._core.facts import RawFact, id_of
from memcli._core.history import delta as deltas
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.derived import usage_of
from memcli._disk.folder.layout import Folder
from memcli._disk.folder.presence import Presence
from memcli._disk.history import agents_in
from memcli._disk.sidecar import Sidecar
from memcli._hosts import host_saves
from memcli._hosts.extraction import CLEAR_ALL
from memcli._hosts.hosted import HostedMemory
from memcli._hosts.indexing import corrected_afterwards
from memcli._hosts.refreshing import Edited
from memcli._hosts.switches import switches_in
from memcli._hosts.updates import Target, Updates
from memcli._store.outcome import Outcome
from memcli._store.store import DEFAULT_TIMEOUT
from memcli.deerflow import _host

Scope = dict[str, str | None]  # the host's name for a memory: its `userId` and `agentName`
_WAIT_TO_INDEX = 1.0
_FORMER_DEFAULT = "lead-agent"


class FolderStorage(_host.storage.FileMemoryStorage):  # type: ignore[misc]
    """The writing methods that it inherits are not used by `Manager`, and are outside writes."""

    def __init__(self, config: Any, retrieval: Any = None) -> None:
        super().__init__(config, retrieval)
        self.updates = Updates(switches_in(os.environ))
        self.queue_rewrite: Callable[[str, str | None], None] = lambda agent, user: None
        self.memory = lru_cache(maxsize=256)(self._open)
        self._indexed: dict[tuple[str | None, str | None], int] = {}  # a hash of the facts
        self.presence: Presence | None = None

    def close(self) -> None:
        super().close()
        if self.presence:
            self.presence.end()

    def load(self, agent_name: str | None = None, *, user_id: str | None = None) -> Any:
        self._let_host_migrate(agent_name, user_id)
        if agent_name is not None:
            with _host.errors():
                document = self.memory(agent_name, user_id).load()
            if document["revision"] > 0:  # the host, too, calls a missing memory "1.0"
                document["version"] = _host.storage.DOCUMENT_VERSION
            return document
        try:
            return {**self.load(_host.DEFAULT_AGENT, user_id=user_id), "facts": []}
        except _host.storage.MemoryStorageCorruption:
            return super().load(user_id=user_id)  # a damaged fact is no harm to the summaries

    def reload(
        self,
        agent_name: str | None = None,
        *,
        user_id: str | None = None,
        _rebuild_retrieval: bool = True,
    ) -> Any:
        """The index is rebuilt at the next search, so the host's last argument changes nothing."""
        self._indexed.pop((user_id, agent_name), None)
        return self.load(agent_name, user_id=user_id)

    @property
    def timeout(self) -> float | None:
        is_set = "file_lock_timeout_seconds" in self._config.model_fields_set
        return float(self._config.file_lock_timeout_seconds) if is_set else None

    def last_edit(self, agent: str, user: str | None) -> Edited:
        return self.migrated(agent, user).last_edit()

    def has_history(self, agent: str | None, user: str | None) -> bool:
        """Whether memcli can commit for this agent. Any other is left to the host's own code."""
        return agent is not None and not self._is_former_default(agent.lower(), user)

    def migrated(self, agent: str, user: str | None) -> HostedMemory:
        self._let_host_migrate(agent, user)
        return self.memory(agent, user)

    def target(self, agent: str, user: str | None) -> Target:
        write = partial(self.write, agent, user)
        queue_rewrite = partial(self.queue_rewrite, agent, user)
        return Target(
            self.migrated(agent, user), write, queue_rewrite, _host.no_conversation, self.timeout
        )

    def write(self, agent: str, user: str | None, plan: Plan) -> Outcome:
        memory = self.migrated(agent, user)
        with _host.errors():
            outcome = memory.write(plan, self.timeout)
        if not self._has_bundled_index():  # which the commit itself keeps right
            self._notify_index(memory, outcome, agent, user)
        return outcome

    def clear(self, agent: str, user: str | None, plan: Plan) -> None:
        _host.refuse_a_model()
        self.updates.edit(self.target(agent, user), plan)
        with suppress(OSError):  # the clear is made, and these are only scores
            self.clear_fact_metadata(agent_name=agent, user_id=user)

    def clear_all(self, *, user_id: str | None = None) -> Any:
        path = self._get_memory_file_path(user_id=user_id)
        # This comes first, since its record also stops the agents that have no facts yet.
        everything = partial(host_saves.cleared, summaries=True, command=CLEAR_ALL)
        self.clear(_host.DEFAULT_AGENT, user_id, everything)
        agents = []
        for bucket in Bucket(str(path)).agents()[1:]:
            if bucket.has_legacy_file():
                with _host.lock(path, self._config):
                    options = {"include_global": False, "adopt_legacy_summaries": False}
                    self._migrate_locked(path, bucket.agent, user_id=user_id, **options)
            if self.load(bucket.agent, user_id=user_id)["facts"]:
                agents.append(bucket.agent)
        if self.updates.switches.erases:  # history has the texts of emptied and deleted agents too
            agents += agents_in(Sidecar(str(path)).history)
        for agent in dict.fromkeys(agents):
            self.clear(agent, user_id, partial(host_saves.cleared, summaries=False))
        return self.load(_host.DEFAULT_AGENT, user_id=user_id)

    def agent_deleted(self, agent: str, user: str, removed_folder: str) -> None:
        if self.has_history(agent, user):
            self.updates.agent_deleted(self.memory(agent, user), removed_folder)
            self._indexed.pop((user, agent), None)

    def get_fact_usage(self, *, agent_name: str, user_id: str | None = None) -> Any:
        """Read usage without the host's lock: a plan asks for it while memcli holds that lock."""
        return usage_of(self._folder(agent_name, user_id).bucket)

    def list_facts(self, *, limit: int = sys.maxsize, **given: Any) -> Any:
        """The host rebuilds its index from this, and would stop at 100 facts."""
        return super().list_facts(limit=limit, **given)

    def search_facts(self, query: str, *, scopes: list[Scope], **options: Any) -> Any:
        """Other processes write to the index too, so a hit counts only if memcli shows it."""
        shown: set[tuple[str, str]] = set()
        for scope in scopes:
            facts = self.load(scope["agentName"], user_id=scope["userId"])["facts"]
            shown.update(map(identity, facts))
            if self._retrieval and scope["agentName"]:
                self._index(facts, scope["agentName"], scope["userId"])
        hits = super().search_facts(query, scopes=scopes, **options)
        return [hit for hit in hits if identity(hit.get("fact", hit)) in shown]

    def rebuild_index(self, scopes: list[Scope] | None = None) -> Any:
        """Under the lock, so that a `forget` cannot pass between the read and the indexing."""
        if not self._has_bundled_index():
            return super().rebuild_index(scopes)
        if scopes is None:
            home, name = self._config.storage_path, self._config.manifest_filename
            with corrected_afterwards(home, name, self.timeout or DEFAULT_TIMEOUT):
                return super().rebuild_index()
        owners = [(scope["agentName"], scope["userId"]) for scope in scopes]
        for agent, user in owners:
            self._let_host_migrate(agent, user)  # which takes the lock itself
        folders = [self._folder(agent, user) for agent, user in owners if agent]
        by_lock = {folder.bucket.lock: folder for folder in folders if folder.exists()}
        with ExitStack() as stack:
            try:
                for _, folder in sorted(by_lock.items()):
                    stack.enter_context(folder.locked(_WAIT_TO_INDEX, lambda notice: None))
            except (MemcliError, OSError):  # the host then looks for a substring
                return {"supported": True, "indexed": 0, "failed": 1}
            return super().rebuild_index(scopes)

    def _index(self, facts: list[RawFact], agent: str, user: str | None) -> None:
        """Have the host index what memcli shows, in its own way, if that has changed."""
        if self._indexed.get((user, agent)) == (version := hash(repr(facts))):
            return
        if not self.rebuild_index([{"userId": user, "agentName": agent}]).get("failed"):
            self._indexed[user, agent] = version

    def _notify_index(
        self, memory: HostedMemory, outcome: Outcome, agent: str, user: str | None
    ) -> None:
        folder, delta = self._folder(agent, user), outcome.delta
        notes: list[Any] = [("remove", id_of(old), None) for old in deltas.deleted(delta)]
        for fact in (*deltas.added(delta), *(new for _, new in deltas.updated(delta))):
            path = folder.bucket.path_of(folder.bucket.name_of(id_of(fact)))
            notes.append(("upsert", memory.form.to_host(fact), path))
        self._dispatch_retrieval_notifications(notes, user_id=user, agent_name=agent)

    def _has_bundled_index(self) -> bool:
        return bool(self._config.retrieval_adapter == "fts5" and self._config.storage_path)

    def _let_host_migrate(self, agent: str | None, user: str | None) -> None:
        """memcli never converts a file. The host does, as it loads one."""
        path = self._get_memory_file_path(agent, user_id=user)
        has_legacy_file = agent is not None and self._legacy_agent_memory_path(path, agent).exists()
        has_former_default = (
            agent == _host.DEFAULT_AGENT
            and (path.with_name("agents") / _FORMER_DEFAULT).exists()
            and self._is_former_default(_FORMER_DEFAULT, user)
        )
        if has_legacy_file or has_former_default or self._global_json_needs_migration(path):
            super().load(agent, user_id=user)

    def _is_former_default(self, agent: str, user: str | None) -> bool:
        """The host moves its facts to the default agent, and allows no other file beside them."""
        agents = self._get_memory_file_path(user_id=user).with_name("agents")
        return agent == _FORMER_DEFAULT and not (agents / agent / "config.yaml").is_file()

    def _folder(self, agent: str, user: str | None) -> Folder:
        manifest = os.path.abspath(self._get_memory_file_path(agent, user_id=user))
        return Folder(Bucket(manifest, agent.lower()).address, user, beside_stock_host=False)

    def _open(self, agent: str, user: str | None) -> HostedMemory:
        folder = self._folder(agent, user)
        form = _host.form(agent, user)
        return HostedMemory(folder.path, lambda: folder, form)
