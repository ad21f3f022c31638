"""A checkpoint comes back on its memcli file, or it does not come back.

A program that has not imported the adapter would restore a crew that saves nothing, or that saves
to LanceDB, and crewAI would not tell it. So a checkpoint gives our memories a kind that crewAI
rejects, with an error that quotes it. The adapter takes that mark off before crewAI reads it.
"""

import json
import re
from contextvars import ContextVar
from typing import Any

from crewai.events.event_bus import crewai_event_bus
from crewai.flow.runtime import Flow
from crewai.state.runtime import RuntimeState

from memcli.crewai._views import IMPORT_FIRST, Scope, Slice

_MARK = f"{IMPORT_FIRST}checkpoint>"
_MARKED_KIND = re.compile(rf'("memory_kind": ?"){re.escape(_MARK)}')
_FLOW: Any = Flow
_STATE: Any = RuntimeState

# While a flow is restored, the flows of the checkpoint.
_saved_flows: ContextVar[list[Any]] = ContextVar("saved_flows")


def mark_what_is_written() -> None:
    dump, dump_json = _STATE.model_dump, _STATE.model_dump_json

    def model_dump(self: RuntimeState, **given: Any) -> Any:
        return _marked(dump(self, **given))

    def model_dump_json(self: RuntimeState, **given: Any) -> str:
        text: str = dump_json(self, **given)
        if IMPORT_FIRST not in text:
            return text
        return json.dumps(_marked(json.loads(text)), indent=given.get("indent"))

    _STATE.model_dump, _STATE.model_dump_json = model_dump, model_dump_json


def _marked(dumped: Any) -> Any:
    """Changes `dumped` itself, which is a new copy of the checkpoint."""
    for memory in _our_memories_in(dumped):
        memory["memory_kind"] = _MARK + memory["memory_kind"]
    return dumped


def _our_memories_in(dumped: Any) -> list[dict[str, Any]]:
    if isinstance(dumped, list):
        return [memory for item in dumped for memory in _our_memories_in(item)]
    if not isinstance(dumped, dict):
        return []
    if "memory_kind" in dumped:
        places = [dumped.get(field) for field in ("storage", "root_path", "scopes")]
        if IMPORT_FIRST in str(places):
            return [dumped]
    return _our_memories_in(list(dumped.values()))


def unmark_what_is_read() -> None:
    original = _STATE.model_validate_json.__func__

    def model_validate_json(cls: type, /, json_data: str | bytes, **given: Any) -> Any:
        text = json_data if isinstance(json_data, str) else json_data.decode()
        state = original(cls, _MARKED_KIND.sub(r"\1", text), **given)
        _saved_flows.get([]).extend(it for it in state.root if isinstance(it, _FLOW))
        return state

    _STATE.model_validate_json = classmethod(model_validate_json)


def keep_the_memory_of_flows() -> None:
    """crewAI restores a flow by making its class anew, which gets a LanceDB memory."""
    original = vars(_FLOW)["from_checkpoint"].__func__

    def from_checkpoint(cls: type, /, *arguments: Any, **given: Any) -> Any:
        flows: list[Any] = []
        token = _saved_flows.set(flows)
        try:
            flow = original(cls, *arguments, **given)
        finally:
            _saved_flows.reset(token)
        saved = _source_of(flow, flows).memory
        if _is_on_a_file(saved) and not _is_on_a_file(flow.memory):
            flow.memory = saved.bind(None) if isinstance(saved, Scope | Slice) else saved
        return flow

    _FLOW.from_checkpoint = classmethod(from_checkpoint)


def _source_of(flow: Any, saved_flows: list[Any]) -> Any:
    """The saved flow that `flow` resumes: itself, or the one that it has replaced, or the first."""
    state: Any = crewai_event_bus.runtime_state
    others = {id(entity) for entity in state.root if entity is not flow}
    return next((it for it in saved_flows if id(it) not in others), saved_flows[0])


def _is_on_a_file(memory: Any) -> bool:
    return isinstance(memory, Scope | Slice) or hasattr(memory, "_backend")
