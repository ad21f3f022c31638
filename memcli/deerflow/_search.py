"""For `Storage` on 2.1: the host's search, and the eviction scores that it feeds."""

import json
from abc import ABC, abstractmethod
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from memcli._core.document import facts_of, id_of, number_in, text_of
from memcli._core.times import format_time, parse_time
from memcli.deerflow import _host


class SearchMixin(ABC):
    """The scores are in the host's own files, under `.metadata`. They hold no text."""

    _config: Any

    @abstractmethod
    def load(self, agent_name: str | None = None, *, user_id: str | None = None) -> Any: ...

    def search_facts(
        self, query: str, *, scopes: list[dict[str, str | None]], **options: Any
    ) -> list[dict[str, Any]]:
        """The host's own ranking, on an index that lasts for one search."""
        if not self._config.retrieval_adapter:
            return []  # the host then looks for a substring
        records = [
            (fact, scope, "")
            for scope in scopes
            for fact in facts_of(self.load(scope["agentName"], user_id=scope["userId"]))
            if fact.get("id") and text_of(fact).strip()
        ]
        with closing(_host.deermem("deermem.core.retrieval").FTS5RetrievalAdapter()) as index:
            index.rebuild(records, scopes=None)
            return list(index.search(query, scopes=scopes, **options))

    def record_fact_accesses(
        self,
        fact_ids: list[str],
        *,
        agent_name: str,
        user_id: str | None = None,
        accessed_at: datetime | None = None,
    ) -> None:
        """The host's own method counts only facts that have a Markdown file."""
        now = (accessed_at or datetime.now(UTC)).timestamp()
        half_life = self._config.eviction_access_half_life_days * 86400
        alive = set(map(id_of, facts_of(self.load(agent_name, user_id=user_id))))
        manifest = _host.storage.memory_file_path(self._config, agent_name, user_id=user_id)
        path = _host.storage.agent_usage_path(manifest, agent_name)
        with _host.lock(manifest, self._config):
            found = self._stock._read_json_sidecar(path, expected_type=dict)
            usage = {key: old for key, old in found.items() if key in alive and type(old) is dict}
            for fact_id in alive.intersection(fact_ids):
                old = usage.get(fact_id, {})
                age = max(0, now - (parse_time(old.get("lastAccessedAt")) or 0))
                heat = (number_in(old.get("accessHeat")) or 0) * 0.5 ** (age / half_life)
                usage[fact_id] = {
                    "accessHeat": heat + 1,
                    "accessCount": int(number_in(old.get("accessCount")) or 0) + 1,
                    "lastAccessedAt": format_time(now),
                }
            _host.storage._atomic_write(path, json.dumps(usage, indent=2).encode())

    def get_fact_usage(self, **scope: Any) -> Any:
        return self._stock.get_fact_usage(**scope)

    def record_capacity_eviction(self, decision: Any, **details: Any) -> None:
        self._stock.record_capacity_eviction(decision, **details)

    def clear_fact_metadata(self, **which: Any) -> None:
        if self._stock is not None:
            with suppress(OSError):  # the facts are gone already, and these are only scores
                self._stock.clear_fact_metadata(**which)

    @cached_property
    def _stock(self) -> Any:
        stock = getattr(_host.storage, "FileMemoryStorage", None)
        return stock(self._config) if stock and self._config else None
