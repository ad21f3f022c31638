"""Finding out which deer-flow reads a memory: for `preview`, `doctor`, and `add`'s warnings."""

import os
from contextlib import suppress
from typing import Any

from memcli._core.changes.expiry import next_expiry
from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, entries_of, facts_of
from memcli._core.errors import MemcliError, Notice
from memcli._core.facts import RawFact, id_of
from memcli._core.flaws import flaws_in, servable
from memcli._core.host_facts import filed_as_in_2_1
from memcli._core.summaries.sections import COGNITIVE_STYLE, summaries_of
from memcli._disk import config_places, host_config, locate
from memcli._disk.detect import JSON_MARKER
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.derived import has_watermarks, usage_of
from memcli._disk.locate import StrPath
from memcli._disk.states.base import DiskState
from memcli._preview import Preview
from memcli._preview.advice import advice_on
from memcli._preview.host import Host, preview_of
from memcli._preview.injection import estimate
from memcli._preview.settings import host_of, settings_in
from memcli._preview.token_table import cached_encoder
from memcli._store.store import Store


def preview(store: Store, stated: dict[str, Any], config: StrPath | None) -> Preview:
    disk, document = store.read_with_disk(lambda state: state.document)
    wanted = host_of_memory(store, document, stated, config)
    found = _with_counter(wanted)
    if not (config or locate.place_of(store.path)[0]) and _is_another_hosts(document):
        message = (
            "this shows what deer-flow would put in a prompt, but crewAI or an MCP client wrote "
            "this memory. Those search it for each task, and have no such prompt."
        )
        store.warn(Notice("other_host", message))
    if found.settings != wanted.settings:
        message = (
            "the count is an estimate: deer-flow uses tiktoken, which is not installed here with "
            "its table. Where the budget runs out may differ."
        )
        store.warn(Notice("estimated", message))
    if not found.settings.is_deermem:
        message = f"deer-flow is set to use {found.settings.manager_class}, and may not read this."
        store.warn(Notice("other_backend", message))
    if found.settings.retrieval_relevance_enabled:
        message = (
            "`retrieval_relevance_enabled` ranks the facts by each thread's first question. This "
            "is the order with no question, so others may be the ones that are left out."
        )
        store.warn(Notice("depends_on_question", message))
    if found.settings.has_memcli_storage:
        document = servable(document)
    elif not found.settings.has_memcli_manager:
        _warn_if_read_otherwise(store, disk, document, found)
        document = _as_filed(document, disk.reading.ids_filed_under_other())
    return preview_of(document, found)


def size_of(store: Store) -> dict[str, Any]:
    """For `files`. What depends on deer-flow's config is left out if that cannot be read."""
    state = store.read(lambda state: state)
    document, time = state.document, state.document.get("lastUpdated")
    size = {"revision": state.stored_revision, "facts": len(facts_of(document))}
    with suppress(MemcliError):  # `preview` says what is wrong with it
        shown = preview_of(servable(document), _with_counter(host_of_memory(store, document, {})))
        size |= {"maxFacts": shown["maxFacts"], "tokens": shown["tokens"]}
    return {**size, "lastUpdated": time if time and isinstance(time, str) else None}


def warn_of_new_facts(store: Store, document: Document, facts: list[RawFact]) -> None:
    """Warn if deer-flow will not show `facts`, which are now in `document`, or soon evict them."""
    with suppress(MemcliError):  # the facts are in. `preview` says what is wrong with the config
        host = host_of_memory(store, document, {})
        if host.settings.is_deermem:
            for notice in advice_on(facts, document, _with_counter(host), store.path):
                store.warn(notice)


def host_of_memory(
    store: Store, document: Document, stated: dict[str, Any], stated_config: StrPath | None = None
) -> Host:
    """deer-flow as its config and the `stated` settings describe it. It estimates tokens."""
    home = locate.place_of(store.path)[0]
    config = config_places.find_config(home) if stated_config is None else stated_config
    config = os.path.abspath(os.path.expanduser(config)) if config else None
    section = host_config.memory_section(config) if config else {}
    bucket = Bucket.at(store.path)
    if not config and os.path.exists(os.path.join(bucket.home, JSON_MARKER)):
        section = {"storage_class": "memcli.deerflow.Storage"}
    is_enabled = host_config.is_memory_enabled(bucket.home, bucket.root, bucket.agent)
    signs = [host_of(section, host_config.version_of(config) if config else 0)]
    if store.layout().has_staleness_review:
        signs.append("2.1")
    is_from_2_2 = COGNITIVE_STYLE in summaries_of(document) or has_watermarks(bucket)
    if is_from_2_2 or is_enabled is not None:
        signs.append("2.2")
    version = stated.get("host") or max(signs)
    try:
        settings = settings_in(section, version, os.environ)._replace(**stated)
    except MemcliError as error:
        error.path = config
        raise
    settings = settings._replace(memory_enabled=is_enabled is not False or version != "2.2")
    with store.explain_errors():
        usage = usage_of(bucket) if settings.is_hybrid else {}
    is_deer_flows = home or stated_config or not _is_another_hosts(document)
    evicts = "max_facts" in stated or bool(is_deer_flows and settings.is_deermem)
    return Host(settings, config, estimate, usage, store.sources.clock(), evicts)


def _is_another_hosts(document: Document) -> bool:
    """Only crewAI's records have `lastAccessed`, and only MCP's that source."""
    return any("lastAccessed" in it or it.get("source") == "mcp" for it in facts_of(document))


def _with_counter(host: Host) -> Host:
    """Count with tiktoken if deer-flow does and it is at hand. Otherwise say `char`."""
    encode = cached_encoder() if host.settings.token_counting == "tiktoken" else None
    if encode is None:
        return host._replace(settings=host.settings._replace(token_counting="char"))

    def count(text: str) -> int:
        try:
            return len(encode(text))
        except ValueError:  # a special token such as <|endoftext|>: deer-flow estimates too
            return host.count(text)

    return host._replace(count=count)


def _as_filed(document: Document, ids: set[str]) -> Document:
    """A fact that 2.1 has filed under `other` stays there in 2.2, until it is written again."""
    facts = [filed_as_in_2_1(it) if id_of(it) in ids else it for it in entries_of(document)]
    return {**document, "facts": facts} if ids else document


def _warn_if_read_otherwise(store: Store, disk: DiskState, document: Document, host: Host) -> None:
    """deer-flow's own storage reads what is on disk, and not memcli's view of it."""
    stored = disk.document or {}
    if any(map(host.minds, disk.reading.flaws())) or (disk.exists and flaws_in(stored)):
        cause, command = "it has flaws, and deer-flow may inject less or nothing", "doctor"
    elif (facts_of(stored), summaries_of(stored)) != (facts_of(document), summaries_of(document)):
        cause, command = "deer-flow still sees an outside write that memcli overrules", "sync"
        if next_expiry(stored) < next_expiry(document):
            cause = "deer-flow still sees a fact that has expired"
    else:
        return
    advice = Message("Run {}.", Command(command, file=store.path))
    store.warn(Notice("host_differs", Message("{}. {}", cause, advice)))
