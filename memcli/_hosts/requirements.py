"""The private names and signatures of deer-flow that each adapter relies on.

A name stands with the parameters that memcli passes or takes; those after `*` go by keyword. The
host may have further ones, if they are optional.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from typing import Any

from memcli._hosts import callers

Needs = Mapping[str, Mapping[str, str | None]]  # by module and name. None: it only has to be there

CORE = f"{callers.PACKAGE}backends.deermem.deermem.core"
CONTEXT_MIDDLEWARE = "deerflow.agents.middlewares.dynamic_context_middleware"
PROMPT = "deerflow.agents.lead_agent.prompt"
AGENT_STORES = {
    "deerflow.persistence.agents.file": "FileAgentStore",
    "deerflow.persistence.agents.sql": "SqlAgentStore",
}
_OWNER = "agent_name * user_id"
_STOCK = "FileMemoryStorage"
# `Storage` calls none of these, but knows by their names what a save means.
_CALLERS = (callers.CREATE, callers.UPDATE, callers.DELETE, callers.CLEAR, callers.IMPORT)
_INTERFACE = {
    "MemoryStorage.load": _OWNER,
    "MemoryStorage.reload": _OWNER,
    "MemoryStorage.save": f"memory_data {_OWNER}",
}
_QUEUED = "thread_id messages agent_name user_id"
_ANSWERED = "current_memory response_content thread_id agent_name user_id"

STORAGE: Needs = {
    f"{callers.PACKAGE}storage": {
        **_INTERFACE,
        "get_memory_storage": "",
        f"{_STOCK}._get_memory_file_path": _OWNER,
    },
    f"{callers.PACKAGE}updater": {
        **dict.fromkeys(_CALLERS),
        "_parse_memory_update_response": "response_content",
        "_strip_upload_mentions_from_memory": "memory_data",
        "MemoryUpdater._do_update_memory_sync": "messages * thread_id agent_name user_id",
        f"MemoryUpdater.{callers.EXTRACTION_PROMPT}": None,
        f"MemoryUpdater.{callers.EXTRACT}": _ANSWERED,
        "MemoryUpdater._apply_updates": "current_memory update_data thread_id",
    },
    f"{callers.PACKAGE}queue": {
        "get_memory_queue": "",
        "MemoryUpdateQueue.add": _QUEUED,
        "MemoryUpdateQueue.add_nowait": _QUEUED,
        "MemoryUpdateQueue._process_queue": None,
    },
    CONTEXT_MIDDLEWARE: {
        "is_dynamic_context_reminder": "message",
        "DynamicContextMiddleware._inject": "state",
    },
}
_UPDATER = {
    "__init__": "config storage llm * prompts_dir callbacks",
    "get_memory_data": _OWNER,
    "clear_all_memory_data": "* user_id",
    callers.CREATE: f"content category confidence {_OWNER}",
    callers.UPDATE: f"fact_id content category confidence {_OWNER}",
    callers.DELETE: f"fact_id {_OWNER}",
    callers.CLEAR: _OWNER,
    callers.IMPORT: f"memory_data {_OWNER}",
    callers.EXTRACT: _ANSWERED,
    callers.EXTRACTION_PROMPT: "messages agent_name signals user_id",
    "_do_update_memory_sync_impl": "messages * thread_id agent_name user_id bypass_watermark",
    "_apply_updates": "current_memory update_data thread_id",
    "_select_for_capacity": "facts * agent_name user_id",
    "_record_capacity_decision": "decision shadow_decision * agent_name user_id",
}
MANAGER: Needs = {
    **{module: {f"{name}.delete": "name * user_id"} for module, name in AGENT_STORES.items()},
    f"{callers.PACKAGE}tools": {"get_memory_tools": None},
    f"{CORE}.updater": {f"MemoryUpdater.{name}": given for name, given in _UPDATER.items()},
    f"{CORE}.queue": {
        "MemoryUpdateQueue.__init__": "config updater",
        "MemoryUpdateQueue.add": f"{_QUEUED} * signals",
        "MemoryUpdateQueue.add_nowait": _QUEUED,
    },
    f"{CORE}.storage": {
        **_INTERFACE,
        "MemoryStorageCorruption": None,
        "create_empty_memory": "",
        "_process_file_lock": "lock_path timeout_seconds",
        f"{_STOCK}.get_fact_usage": "* agent_name user_id",
        f"{_STOCK}.clear_fact_metadata": "* agent_name user_id fact_ids",
        f"{_STOCK}.clear_all": "* user_id",
        "DOCUMENT_VERSION": None,
        "_normalize_fact": "fact * scope",
        f"{_STOCK}.__init__": "config retrieval",
        f"{_STOCK}.close": "",
        f"{_STOCK}.list_facts": "* limit",
        f"{_STOCK}.search_facts": "query * scopes",
        f"{_STOCK}.rebuild_index": "scopes",
        f"{_STOCK}._get_memory_file_path": _OWNER,
        f"{_STOCK}._legacy_agent_memory_path": "path agent_name",
        f"{_STOCK}._global_json_needs_migration": "path",
        f"{_STOCK}._migrate_locked": f"path {_OWNER} include_global adopt_legacy_summaries",
        f"{_STOCK}._dispatch_retrieval_notifications": "notifications * user_id agent_name",
    },
}
# `Manager` reads or replaces these. Under another name, the stock part would go on working.
OF_THE_STOCK_MANAGER = ("_config", "_llm", "_storage", "_updater._storage", "_queue")
REFRESH: Needs = {
    PROMPT: {"_get_memory_context": _OWNER},
    CONTEXT_MIDDLEWARE: {"is_dynamic_context_reminder": "message"},
    "deerflow.runtime.user_context": {"resolve_runtime_user_id": "runtime"},
}


def unmet(needs: Needs, load: Callable[[str], Any]) -> Iterator[str]:
    """Each difference from what is needed, in words. `load` imports a module."""
    for module_name, names in needs.items():
        try:
            module = load(module_name)
        except ImportError:
            yield f"the module {module_name} is missing"
            continue
        for name, parameters in names.items():
            for difference in differences(module, name, parameters):
                yield f"{module_name}.{name} {difference}"


def differences(holder: Any, name: str, parameters: str | None = None) -> Iterator[str]:
    try:
        found = attrgetter(name)(holder)
    except AttributeError:
        yield "is missing"
    else:
        if parameters is not None:
            yield from (_in_signature(found, parameters))


def _in_signature(function: Any, parameters: str) -> Iterator[str]:
    by_position, _, by_keyword = (part.split() for part in parameters.partition("*"))
    found = [it for it in inspect.signature(function).parameters.values() if it.name != "self"]
    named = {it.name: it for it in found if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)}
    if missing := [name for name in (*by_position, *by_keyword) if name not in named]:
        yield f"no longer takes `{'`, `'.join(missing)}`"
    elif [it.name for it in found if it.kind != it.KEYWORD_ONLY][: len(by_position)] != by_position:
        yield "takes its arguments in another order"
    for name, parameter in named.items():
        if parameter.default is parameter.empty and name not in (*by_position, *by_keyword):
            yield f"requires `{name}`, which memcli does not know"
