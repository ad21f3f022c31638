"""Finding out which deer-flow reads a memory: for `preview`, `doctor`, and `add`'s warnings."""

import os
from contextlib import suppress
from typing import Any

from memcli._core.document import Document, facts_of
from memcli._core.errors import MemcliError, Notice
from memcli._core.facts import RawFact
from memcli._core.flaws import flaws_in, servable
from memcli._core.messages import memcli_line
from memcli._core.summaries import summaries_of
from memcli._disk import locate
from memcli._disk.detect import JSON_MARKER
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.derived import usage_of
from memcli._disk.json_file import JsonFile
from memcli._disk.locate import StrPath
from memcli._preview import Preview, host_config
from memcli._preview.advice import advice_on
from memcli._preview.host import Host, preview_of
from memcli._preview.host_config import cached_encoder
from memcli._preview.injection import estimate
from memcli._preview.settings import host_of, settings_in
from memcli._store.disk_state import DiskState
from memcli._store.store import Store


def preview(store: Store, stated: dict[str, Any], config: StrPath | None) -> Preview:
    with store.explain_errors():
        disk = store.read_disk(whole=True)
        store.require(disk)
        document = store.view(disk).document
    wanted = host_of_memory(store, document, stated, config)
    found = _with_counter(wanted)
    if found.settings != wanted.settings:
        message = (
            "the count is an estimate: deer-flow uses tiktoken, which is not installed here with "
            "its table. Where the budget runs out may differ."
        )
        store.warn(Notice("estimated", message))
    if not found.settings.is_deermem:
        message = f"deer-flow is set to use {found.settings.manager_class}, and may not read this."
        store.warn(Notice("other_backend", message))
    if found.settings.has_memcli_storage:
        document = servable(document)
    elif not found.settings.has_memcli_manager:
        _warn_if_read_otherwise(store, disk, document)
    return preview_of(document, found)


def warn_of_new_facts(store: Store, document: Document, facts: list[RawFact]) -> None:
    """Warn if deer-flow will not show `facts`, which are now in `document`, or soon evict them."""
    with suppress(MemcliError):  # the facts are in. `preview` says what is wrong with the config
        if (host := host_of_memory(store, document, {})).settings.is_deermem:
            for notice in advice_on(facts, document, _with_counter(host), store.path):
                store.warn(notice)


def host_of_memory(
    store: Store, document: Document, stated: dict[str, Any], stated_config: StrPath | None = None
) -> Host:
    """deer-flow as its config and the `stated` settings describe it. It estimates tokens."""
    home = locate.place_of(store.path)[0]
    config = host_config.find_config(home) if stated_config is None else stated_config
    config = os.path.abspath(os.path.expanduser(config)) if config else None
    section = host_config.memory_section(config) if config else {}
    bucket = Bucket.at(store.path)
    if not config and os.path.exists(os.path.join(bucket.home, JSON_MARKER)):
        section = {"storage_class": "memcli.deerflow.Storage"}
    is_known_to_2_1 = type(store.layout()) is not JsonFile
    version = stated.get("host") or ("2.1" if is_known_to_2_1 else host_of(section))
    try:
        settings = settings_in(section, version, os.environ)._replace(**stated)
    except MemcliError as error:
        error.path = config
        raise
    with store.explain_errors():
        usage = usage_of(bucket) if settings.is_hybrid else {}
    is_deer_flows = home or stated_config or not any(map(_is_from_another_host, facts_of(document)))
    evicts = "max_facts" in stated or bool(is_deer_flows and settings.is_deermem)
    return Host(settings, config, estimate, usage, store.sources.clock(), evicts)


def _is_from_another_host(fact: RawFact) -> bool:
    """Only crewAI's records have `lastAccessed`, and only MCP's that source."""
    return "lastAccessed" in fact or fact.get("source") == "mcp"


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


def _warn_if_read_otherwise(store: Store, disk: DiskState, document: Document) -> None:
    """deer-flow's own storage reads what is on disk, and not memcli's view of it."""

    stored = disk.document or {}
    if disk.reading.flaws() or (disk.exists and flaws_in(stored)):
        cause, command = "it has flaws, and deer-flow may inject less or nothing", "doctor"
    elif (facts_of(stored), summaries_of(stored)) != (facts_of(document), summaries_of(document)):
        cause, command = "deer-flow still sees an outside write that memcli overrules", "sync"
    else:
        return
    advice = f"Run `{memcli_line(command, store.path)}`."
    store.warn(Notice("host_differs", f"{cause}. {advice}"))
