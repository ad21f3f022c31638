"""`Refresh`: a thread keeps the memory that it began with, until a person changes that memory."""

import asyncio
import inspect
from importlib import import_module
from typing import Any

from memcli._core.errors import MemcliError
from memcli._hosts.feeding import text_of_message
from memcli._hosts.refreshing import NO_MEMORY, is_stale, renewed
from memcli._hosts.requirements import CONTEXT_MIDDLEWARE, PROMPT
from memcli.deerflow import _host
from memcli.deerflow._databases import note_the_database

_Middleware: Any = import_module("langchain.agents.middleware").AgentMiddleware
_context, _prompt = import_module(CONTEXT_MIDDLEWARE), import_module(PROMPT)
_users = import_module("deerflow.runtime.user_context")


class Refresh(_Middleware):  # type: ignore[misc]
    """memcli adds this to each agent that uses `Manager`."""

    __module__ = "memcli.deerflow"
    _has_run = False

    def before_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        """Replace the memory in the `state`'s messages if it is stale, for the `runtime`'s user."""
        if not self._has_run:  # a script makes its database only after it has built the agent
            self._has_run = True
            note_the_database()
        messages = state.get("messages", [])
        places = [number for number, message in enumerate(messages) if _is_memory(message)]
        if not places:
            return None
        agent, user = _agent_of(runtime), _users.resolve_runtime_user_id(runtime)
        try:
            # Before the memory is read, so that a change in between is caught at the next turn.
            as_of = _storage().last_edit((agent or _host.DEFAULT_AGENT).lower(), user)
        except MemcliError as error:
            _host.logger.error("this thread goes on without its memory: %s", error)
            return {"messages": [renewed(messages[n], NO_MEMORY, None) for n in places]}
        stale = [n for n in places if is_stale(messages[n], as_of)]
        if not stale:
            return None
        memory = _memory_for(agent, user, question=messages[stale[0] + 1 :][:1])
        return {"messages": [renewed(messages[n], memory or NO_MEMORY, as_of) for n in stale]}

    async def abefore_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        """`before_agent` on this `state` and `runtime`, off the event loop."""
        return await asyncio.to_thread(self.before_agent, state, runtime)


def _is_memory(message: Any) -> bool:
    return str(message.id).endswith("__memory") and _context.is_dynamic_context_reminder(message)


def _agent_of(runtime: Any) -> Any:
    """As deer-flow finds it when it builds the agent: in the context, or else in the config."""
    context = runtime.context
    if isinstance(context, dict) and "agent_name" in context:
        return context["agent_name"]
    config = import_module("langchain_core.runnables").ensure_config()
    return config.get("configurable", {}).get("agent_name")


def _storage() -> Any:
    storage = getattr(
        import_module("deerflow.agents.memory").get_memory_manager(), "_storage", None
    )
    if not hasattr(storage, "last_edit"):
        raise ValueError(
            "memcli.deerflow.Refresh cannot tell a person's changes from the model's without an "
            "adapter. Set `memory.manager_class` to memcli.deerflow.Manager, or take Refresh out."
        )
    return storage


def _memory_for(agent: str | None, user: str, question: list[Any]) -> str:
    """2.2 can rank the facts by the thread's first question."""
    build = _prompt._get_memory_context
    is_asked = question and "query" in inspect.signature(build).parameters
    query = {"query": text_of_message(question[0])[:1000]} if is_asked else {}
    return str(build(agent, user_id=user, **query)).strip()
