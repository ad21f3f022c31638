"""Finding that deer-flow writes by itself, though its config names an adapter.

2.0.0 does so if it cannot import the adapter, and any version until it is restarted.
"""

import os
from collections.abc import Iterator

from memcli._core.diagnostics import shell_line
from memcli._core.document import Document
from memcli._core.facts import conversation_of
from memcli._core.history import delta as deltas
from memcli._core.history.delta import Delta
from memcli._core.history.record import ACTOR
from memcli._core.summaries.sections import changed_sections, updated_at
from memcli._core.times import local_time, parse_time
from memcli._disk import config_places, host_config
from memcli._disk.states.base import DiskState
from memcli._repair import Problem, problem


def bypassed_adapter(disk: DiskState, document: Document, home: str | None) -> Iterator[Problem]:
    config = home and config_places.find_config(home)
    if not (config and host_config.mentions(config, "memcli.deerflow")):
        return
    section = host_config.memory_section(config)
    classes = (str(section.get(key)) for key in ("manager_class", "storage_class"))
    if not any(name.startswith("memcli.") for name in classes):
        return
    if (last := max(_writes_past_memcli(disk, document), default=0)) > os.path.getmtime(config):
        message = (
            f"{config} names an adapter, but deer-flow wrote this without it, at "
            f"{local_time(last)}. Restart deer-flow. The fix checks the install, and dates the "
            "config anew, which ends this warning"
        )
        backend = os.path.join(os.path.dirname(config).removesuffix(f"{os.sep}backend"), "backend")
        check = f"cd {shell_line(backend)} && uv run --no-sync python -m memcli.deerflow"
        yield problem("adapter_unused", message, f"({check}) && {shell_line('touch', config)}")


def _writes_past_memcli(disk: DiskState, document: Document) -> Iterator[float]:
    """When deer-flow has written by itself, since an adapter last did."""
    if not disk.history:
        yield from _times_in(deltas.diff({}, document))
        return
    if not disk.is_in_step:
        committed = disk.state().document
        waiting = deltas.diff(committed, document)
        yield from _times_in(waiting)
        # An editor leaves this date alone.
        if waiting["facts"] and _last_updated(document) > _last_updated(committed):
            yield _last_updated(document)
    for record in reversed(disk.timeline().records):
        if record.actor == ACTOR:
            return
        if record.is_outside:
            yield from _times_in(record.delta)
        elif record.is_start:
            yield from _times_in(deltas.diff({}, disk.state().document_at(record.revision)))


def _times_in(delta: Delta) -> Iterator[float]:
    """Those of the facts that were extracted from a conversation, and of the new summaries."""
    for fact in deltas.added(delta):
        if conversation_of(fact, any_name=True):
            yield parse_time(fact.get("createdAt")) or 0
    for section in changed_sections(delta["before"], delta["after"]):
        yield updated_at(delta["after"], section) or 0


def _last_updated(document: Document) -> float:
    return parse_time(document.get("lastUpdated")) or 0
