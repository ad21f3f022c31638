"""2.0.0's queue, updater and memory prompt, wrapped for `Storage`.

That release has no setting for any of them, and does not change any more. Each wrapper does what
stock does unless `Storage` is the one in use.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial, wraps
from importlib import import_module
from typing import Any

from memcli._core.changes.change import State
from memcli._core.document import Document
from memcli._core.errors import MemcliError
from memcli._core.facts import RawFact
from memcli._hosts.callers import PACKAGE, module_of, stack
from memcli._hosts.extraction import ChangesSinceQueued
from memcli._hosts.model_call import sparing, without_stopped
from memcli._hosts.refreshing import NO_MEMORY, is_stale, renewed
from memcli._hosts.requirements import CONTEXT_MIDDLEWARE, PROMPT
from memcli._hosts.updates import REWRITE_THREAD, commit_answer, current_note
from memcli.deerflow import _host

_MEMORY_BLOCK = re.compile("<memory>.*</memory>", re.DOTALL)


@cache
def wrap_host(storage_class: type) -> None:
    queue = import_module(f"{PACKAGE}queue").MemoryUpdateQueue
    updater = import_module(f"{PACKAGE}updater").MemoryUpdater
    middleware = import_module(CONTEXT_MIDDLEWARE).DynamicContextMiddleware
    _wrap(storage_class, queue, "add", partial(_add, is_compaction=False))
    _wrap(storage_class, queue, "add_nowait", partial(_add, is_compaction=True))
    _wrap(storage_class, updater, "_do_update_memory_sync", _update)
    _wrap(storage_class, updater, "_prepare_update_prompt", _prompt)
    _wrap(storage_class, updater, "_finalize_update", _finalize)
    _wrap(storage_class, middleware, "_inject", _inject)


def queue_rewrite(agent: str | None, user: str | None) -> None:
    queue = import_module(f"{PACKAGE}queue").get_memory_queue()
    queue.add(REWRITE_THREAD, _host.no_conversation(), agent, user)


def start_update_anew() -> None:
    """2.0.0 makes its storage at first use, so an update may have begun before it was wrapped.

    That one is left with no messages, which ends it, and a copy of it joins the same batch.
    """
    if batch := _batch():
        context = batch["context"]
        batch["contexts_to_process"].append(replace(context, messages=list(context.messages)))
        context.messages.clear()


def _wrap(storage_class: type, owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    stock = getattr(owner, name)

    @wraps(stock)
    def method(self: Any, *arguments: Any, **given: Any) -> Any:
        storage = _host.storage.get_memory_storage()
        if not isinstance(storage, storage_class):
            return stock(self, *arguments, **given)
        return wrapper(storage, self, partial(stock, self), *arguments, **given)

    setattr(owner, name, method)


def _add(
    storage: Any,
    queue: Any,
    stock: Any,
    thread_id: str,
    messages: list[Any],
    agent_name: str | None = None,
    user_id: str | None = None,
    *arguments: Any,
    is_compaction: bool,
    **given: Any,
) -> Any:
    if thread_id != REWRITE_THREAD:
        with suppress(Exception):  # the agent's turn must not fail, and the update will say why
            target = storage.target(agent_name, user_id)
            storage.updates.queued(target, thread_id, _said(messages), is_compaction)
    return stock(thread_id, messages, agent_name, user_id, *arguments, **given)


def _update(storage: Any, updater: Any, stock: Any, messages: list[Any], **given: Any) -> Any:
    thread, batch = given.get("thread_id") or "", _batch()
    try:
        target = storage.target(given.get("agent_name"), given.get("user_id"))
    except Exception:  # the host's own method never raises either
        _host.logger.exception("the memory is not updated from thread %s", thread)
        return False
    # For a conversation that was queued before the queue was wrapped.
    queued_at = batch["context"].timestamp.timestamp() if batch else None
    ask = partial(stock, **given)
    return storage.updates.run(target, thread, _said(messages), ask, queued_at=queued_at)


def _prompt(storage: Any, updater: Any, stock: Any, *arguments: Any, **given: Any) -> Any:
    prepared = stock(*arguments, **given)
    if not (prepared and (note := current_note())):
        return prepared
    memory, prompt = prepared
    return memory, f"{prompt}\n\n{note}"


def _finalize(
    storage: Any,
    updater: Any,
    stock: Any,
    current_memory: Document,
    response_content: Any,
    thread_id: str | None,
    agent_name: str | None,
    user_id: str | None = None,
) -> bool:
    """The host applies its answer to the memory as it is under the lock, as with `Manager`."""
    host, target = import_module(f"{PACKAGE}updater"), storage.target(agent_name, user_id)
    given, form = host._parse_memory_update_response(response_content), target.memory.form

    def apply(state: State, since: ChangesSinceQueued) -> tuple[Document, list[RawFact]]:
        answer, refused = without_stopped(given, thread_id, since)
        answer["newFacts"] = [fact for fact in answer["newFacts"] if fact["content"]]
        as_the_host_does = partial(updater._apply_updates, update_data=answer, thread_id=thread_id)
        edit = sparing(since.facts, deepcopy(form.served(state.document)), as_the_host_does)
        return form.edit_of(state.document, host._strip_upload_mentions_from_memory(edit)), refused

    return commit_answer(target, current_memory, apply) is not None


def _inject(storage: Any, middleware: Any, stock: Any, state: Any) -> Any:
    """What `Refresh` does on later versions. Here, one message has the memory and the date."""
    update = stock(state)
    new = {message.id: message for message in (update or {}).get("messages", ())}
    reminders = filter(_is_a_reminder, (*state.get("messages", ()), *new.values()))
    memories = [message for message in reminders if _MEMORY_BLOCK.search(str(message.content))]
    if not memories:
        return update
    user = import_module("deerflow.runtime.user_context").get_effective_user_id()
    try:
        edited = storage.target(middleware._agent_name, user).memory.last_edit()
    except MemcliError as error:
        _host.logger.error("this thread goes on without its memory: %s", error)
        edited = None
    for message in (message for message in memories if is_stale(message, edited)):
        block = _memory_for(middleware) if edited else ""
        before, after = _MEMORY_BLOCK.split(message.content)
        new[message.id] = renewed(message, f"{before}{block or NO_MEMORY}{after}", edited)
    return {"messages": list(new.values())} if new else update


def _memory_for(middleware: Any) -> str:
    build = import_module(PROMPT)._get_memory_context
    return str(build(middleware._agent_name, app_config=middleware._app_config)).strip()


def _said(messages: list[Any]) -> list[Any]:
    """2.0.0 would show its model the memory that a thread began with, as the user's own words."""
    return [message for message in messages if not _is_a_reminder(message)]


def _is_a_reminder(message: Any) -> bool:
    return bool(import_module(CONTEXT_MIDDLEWARE).is_dynamic_context_reminder(message))


def _batch() -> dict[str, Any] | None:
    """The variables of the queue's loop, if that is the caller."""
    frames = (it for it in stack() if module_of(it) == f"{PACKAGE}queue")
    return next((it.f_locals for it in frames if it.f_code.co_name == "_process_queue"), None)
