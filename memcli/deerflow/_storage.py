"""`Storage`: one JSON file for each user and agent, on 2.0.0 and 2.1."""

import asyncio
import json
import os
import time
from abc import ABC, abstractmethod
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from memcli._core import codec
from memcli._core.changes.change import Change, State
from memcli._core.document import Document, entries_of, facts_of, is_blank, stamp_of
from memcli._core.errors import InvalidError, MemcliError, UnreadableError
from memcli._core.facts import id_of, number_in, text_of
from memcli._core.history import delta as deltas
from memcli._core.times import format_time, parse_time
from memcli._disk import locate
from memcli._disk.detect import JSON_MARKER
from memcli._disk.json_file import JsonFile
from memcli._hosts import callers, forms, host_saves, note, requirements
from memcli._hosts.extraction import ChangesSinceQueued, extracted
from memcli._hosts.hosted import HostedMemory
from memcli._hosts.refreshing import Edited
from memcli._hosts.switches import Switches, switches_in
from memcli.deerflow import _host

# 2.0.0's gateway saves on its event loop, so every other request waits as long as a save does.
_WAIT_ON_EVENT_LOOP = 2.0
# The host shows its model the whole document, so a key of it can carry the note.
_NOTE = "noteFromTheUser"


class SearchMixin(ABC):
    """On 2.1: the host's search, and the scores and watermarks that it keeps under `.metadata`."""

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

    def get_extraction_watermark(self, thread_id: str, **scope: Any) -> Any:
        """Only 2.2 calls this and the next."""
        return self._stock.get_extraction_watermark(thread_id, **scope)

    def set_extraction_watermark(self, thread_id: str, watermark: Any, **scope: Any) -> None:
        self._stock.set_extraction_watermark(thread_id, watermark, **scope)

    def clear_fact_metadata(self, **which: Any) -> None:
        if self._stock is not None:
            with suppress(OSError):  # the facts are gone already, and these are only scores
                self._stock.clear_fact_metadata(**which)

    @cached_property
    def _stock(self) -> Any:
        stock = getattr(_host.storage, "FileMemoryStorage", None)
        return stock(self._config) if stock and self._config else None


class Storage(SearchMixin, _host.storage.MemoryStorage):  # type: ignore[misc]
    """deer-flow's storage on JSON files. deer-flow makes it, and 2.1 passes its `config`.

    `save` merges from the stamp that `load` gave out, so no concurrent change is lost.
    """

    __module__ = "memcli.deerflow"

    def __init__(self, config: Any = None) -> None:
        self._config = config  # 2.0.0 passes none
        self._opened = lru_cache(maxsize=256)(self._open)
        try:
            self._switches  # noqa: B018 - raises for a host or a setting that is unknown
        except (ImportError, ValueError) as error:
            if _host.IS_2_1:
                raise
            # 2.0.0 would go on with its own storage, which has no lock. So each call is refused.
            _host.logger.error("%s", error)
            return
        if config is not None:
            self._mark_home()
        _host.logger.info("deer-flow's memory is stored through memcli")

    def load(self, agent_name: str | None = None, *, user_id: str | None = None) -> dict[str, Any]:
        try:
            document = self._memory(agent_name, user_id).load()
            if _host.IS_2_1 and agent_name not in (None, _host.DEFAULT_AGENT):
                users = self._memory(None, user_id).load()
                document = forms.with_borrowed_summaries(document, users)
        except UnreadableError as error:
            if corruption := getattr(_host.storage, "MemoryStorageCorruption", None):
                raise corruption(str(error)) from error
            raise
        function = _host.current_call().function
        # In tool mode, 2.1 names no agent for a prompt, and means the summaries alone.
        if agent_name is None and function == callers.PROMPT:
            document["facts"] = []
        if function == callers.EXTRACTION_PROMPT and self._switches.tells_model:
            removals = self._memory(agent_name, user_id).removals()
            lines = note.note_of(removals, note.guessing_from_age(time.time()))
            document |= {_NOTE: lines} if lines else {}
        return document

    def reload(self, agent_name: str | None = None, *, user_id: str | None = None) -> Document:
        return self.load(agent_name, user_id=user_id)

    def save(
        self,
        memory_data: dict[str, Any],
        agent_name: str | None = None,
        *,
        user_id: str | None = None,
        expected_revision: int | None = None,  # the stamp says the same, and is merged from
    ) -> bool:
        call = _host.current_call()
        if call.function in (callers.CLEAR, callers.IMPORT):
            _host.refuse_a_model()
        try:
            memory = self._memory(agent_name, user_id)
            plan = partial(self._planned, memory, call, _checked(memory_data, memory))
            outcome = memory.write(plan, _WAIT_ON_EVENT_LOOP if _is_on_event_loop() else None)
        except MemcliError as error:
            _host.logger.error("memory was not saved: %s", error)
            return False
        if call.by_model and call.function != callers.EXTRACT:
            _host.tell_model(outcome)
        if call.function in (callers.CREATE, callers.UPDATE, callers.DELETE, callers.CLEAR):
            with suppress(Exception):  # these answer with the dict that they saved
                memory_data.update(self.load(agent_name, user_id=user_id))
        if agent_name and (gone := list(map(id_of, deltas.deleted(outcome.delta)))):
            self.clear_fact_metadata(agent_name=agent_name, user_id=user_id, fact_ids=gone)
        return True

    def clear_all(self, *, user_id: str | None = None) -> dict[str, Any]:
        """2.1: clear a user's memory, and that of each of their agents."""
        _host.refuse_a_model()
        own = Path(self._memory(None, user_id).path)
        agents = [path.parent.name for path in own.parent.glob(f"agents/*/{own.name}")]
        for agent in (*agents, _host.DEFAULT_AGENT):
            with _host.errors():
                self._memory(agent, user_id).write(partial(host_saves.cleared, summaries=True))
            self.clear_fact_metadata(agent_name=agent, user_id=user_id)
        return self.load(user_id=user_id)

    def last_edit(self, agent: str, user: str | None) -> Edited:
        """For `Refresh`. An `agent` also sees the summaries of its `user`."""
        own = self._memory(agent, user).last_edit()
        users = own if agent == _host.DEFAULT_AGENT else self._memory(None, user).last_edit()
        return Edited(f"{own.name}, {users.name}", own.revision + users.revision)

    @cached_property
    def _switches(self) -> Switches:
        if not _host.has_only_the_interface():
            needs = requirements.STORAGE_ON_2_1 if _host.IS_2_1 else requirements.STORAGE_ON_2_0
            _host.require("Storage", needs)
        return switches_in(os.environ)

    def _mark_home(self) -> None:
        """Mark it where the command would infer Markdown: from the host's index, or its lock."""
        marker = Path(self._home(), JSON_MARKER)
        with suppress(OSError):
            if hasattr(_host.storage.MemoryStorage, "get_extraction_watermark"):
                marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()

    def _planned(
        self, memory: HostedMemory, call: callers.Call, given: Document, state: State
    ) -> Change:
        if call.function == callers.IMPORT:
            return host_saves.imported(
                state, memory.form.taken(given), _host.import_replaces_summaries()
            )
        if call.function == callers.CLEAR:
            return host_saves.cleared(state, summaries=not _host.IS_2_1)
        if stamp_of(given) is None:
            if is_blank(given):  # which is taken as a clear
                _host.refuse_a_model()
            return host_saves.replaced_by(state, memory.form.taken(given))
        base = memory.base_of(state, given)
        edit = memory.form.edit_of(base.document, given)
        if call.function == callers.CREATE:
            if _host.IS_2_1:
                _refuse_duplicate(state, base.document, edit)
            return host_saves.created(state, base, edit, call.by_model)
        if call.function in (callers.UPDATE, callers.DELETE):
            return host_saves.edited(state, base, edit, call.by_model)
        if call.function == callers.EXTRACT or call.by_model:
            return extracted(state, base, edit, ChangesSinceQueued(state, base))
        return host_saves.saved_from(state, base, edit)

    def _memory(self, agent: str | None, user: str | None) -> HostedMemory:
        self._switches  # noqa: B018 - on 2.0.0, this is where an unknown host is refused
        agent = None if agent == _host.DEFAULT_AGENT else agent
        if self._config is None:
            return self._opened(_path_in_2_0(agent, user), agent, user)
        # The host's own check of the names, and of its `strict_user_scope`.
        if manifest_path := getattr(_host.storage, "memory_file_path", None):
            manifest_path(self._config, agent, user_id=user)
        home, name = self._home(), getattr(self._config, "manifest_filename", locate.FILE_NAME)
        path = os.path.join(os.path.dirname(_path(home, agent, user)), name)
        return self._opened(path, agent, user)

    def _home(self) -> str:
        usual = os.environ.get("DEERMEM_DATA_DIR") or "~/.deermem"
        return locate.find_home(self._config.storage_path or usual)

    def _open(self, path: str, agent: str | None, user: str | None) -> HostedMemory:
        form, erases = forms.of_2_0(), self._switches.erases
        if self._config is not None:
            _refuse_markdown(Path(_path(self._home(), None, user)).parent)
            form = _host.form(agent or _host.DEFAULT_AGENT, user)
        layout = _ReviewedFile if _host.IS_2_1 else JsonFile
        return HostedMemory(path, lambda: layout(os.path.realpath(path)), form, erases)


class _ReviewedFile(JsonFile):
    """A JSON file that 2.1 or later reads."""

    has_staleness_review = True


def _refuse_markdown(user_folder: Path) -> None:
    if any(user_folder.glob("agents/*/facts/*/*.md")):
        raise UnreadableError(
            "deer-flow 2.1 has moved its facts to Markdown files. Remove `storage_class` from "
            "its config.yaml, and set `memory.manager_class` to memcli.deerflow.Manager.",
            str(user_folder),
        )


def _checked(given: Any, memory: HostedMemory) -> Document:
    if not isinstance(given, dict) or not isinstance(given.get("facts"), list):
        cause = "the document to save has no list of `facts`, so it would wipe the memory."
        raise InvalidError(f"{cause} Check where it came from.", memory.path)
    document: Document = codec.adopt(given, "the document")
    document.pop(_NOTE, None)
    return forms.without_borrowed_summaries(document)


def _refuse_duplicate(state: State, base: Document, edit: Document) -> None:
    """2.1 checks this before it saves, so two creates of one text can both pass its check."""
    seen, saved, present = (
        {text_of(entry).strip().casefold() for entry in entries_of(document)}
        for document in (base, edit, state.document)
    )
    if (saved - seen) & present:
        raise ValueError("Duplicate fact")  # the gateway knows these words, and answers 409


def _is_on_event_loop() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


def _path(home: str, agent: str | None, user: str | None) -> str:
    """No user means the place from before users, unless only the newer one exists."""
    newer = locate.memory_path(home, user, agent)
    older = locate.path_in(home, None, agent)
    return older if user is None and (os.path.exists(older) or not os.path.exists(newer)) else newer


def _path_in_2_0(agent: str | None, user: str | None) -> str:
    stock = getattr(_host.storage, "FileMemoryStorage", None)
    if not hasattr(stock, "_get_memory_file_path"):
        return _path(locate.find_home(), agent, user)
    # deer-flow's own answer follows its `storage_path` setting and its idea of the home.
    path = str(_host.storage.FileMemoryStorage()._get_memory_file_path(agent, user_id=user))
    home = path.removesuffix(locate.path_in(os.sep, None, agent)) if user is None else path
    return path if home == path else _path(home, agent, user)
