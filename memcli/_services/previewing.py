"""`preview`, and the warnings of `add`: finding out which deer-flow reads a memory.

Every `add` imports this module, so the model of the prompt is imported only where it is needed.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from memcli._disk import host_config, locate
from memcli._disk.detect import JSON_MARKER
from memcli._disk.folder.bucket import Bucket
from memcli._disk.json_file import JsonFile
from memcli._disk.locate import StrPath
from memcli._model.values.document import (
    Document,
    RawFact,
    as_text,
    confidence_of,
    entries_of,
    facts_of,
    summaries_of,
    text_of,
)
from memcli._model.values.errors import MemcliError, Notice
from memcli._store.sighting import Sighting
from memcli._store.store import Store

if TYPE_CHECKING:
    from memcli._model.prompt.report import Host, Preview

# What fits deer-flow's default limits beyond doubt, at a cautious two bytes for a token.
_FEW_FACTS, _FEW_BYTES, _FEW_CORRECTION_BYTES = 99, 3800, 1000
_BYTES_AROUND_A_FACT = 30


def preview(
    store: Store,
    *,
    host: str | None = None,
    max_tokens: int | None = None,
    max_facts: int | None = None,
    counting: str | None = None,
    config: StrPath | None = None,
) -> Preview:
    from memcli._model.damage.flaws import servable
    from memcli._model.prompt.report import preview_of
    from memcli._model.prompt.settings import checked_setting

    given = {
        "host": ("the host", "2.0" if host == "2.0.0" else host),
        "max_injection_tokens": ("the token budget", max_tokens),
        "max_facts": ("the limit on facts", max_facts),
        "token_counting": ("the counting", counting),
    }
    stated = {
        key: checked_setting(key, value, name)
        for key, (name, value) in given.items()
        if value is not None
    }
    with store.explained():
        seen = store.look(whole=True)
        store.require(seen)
        document = store.view(seen).document
    if config is None:
        config = host_config.find_config(locate.place_of(store.path)[0])
    wanted = _host(store, os.path.abspath(os.path.expanduser(config)) if config else None, stated)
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
        _warn_if_read_otherwise(store, seen, document)
    return preview_of(document, found)


def warn_of_new_facts(store: Store, document: Document, facts: Sequence[RawFact]) -> None:
    """Warn if deer-flow will not show `facts`, which are now in `document`, or soon evict them."""
    home, _ = locate.place_of(store.path)
    if home is None or not facts:
        return
    config = host_config.find_config(home)
    with suppress(MemcliError):  # the facts are in. `preview` says what is wrong with the config
        if _is_small(document, facts) and (not config or host_config.keeps_usual_limits(config)):
            return
        from memcli._model.prompt.advice import notices_for

        if (host := _host(store, config, {})).settings.is_deermem:
            for notice in notices_for(facts, document, _with_counter(host), store.path):
                store.warn(notice)


def _is_small(document: Document, new: Sequence[RawFact]) -> bool:
    """Whether there is clearly room for the new facts, and for all that can come before them."""
    if len(entries_of(document)) > _FEW_FACTS:
        return False
    least, total, corrections = min(map(confidence_of, new)), 0, 0
    for fact in facts_of(document):
        is_correction = fact.get("category") == "correction"
        if is_correction or confidence_of(fact) >= least:
            size = _size(text_of(fact) + as_text(fact.get("sourceError"))) + _BYTES_AROUND_A_FACT
            total, corrections = total + size, corrections + size * is_correction
    total += _size("".join(summaries_of(document).values()))
    return total <= _FEW_BYTES and corrections <= _FEW_CORRECTION_BYTES


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _host(store: Store, config: str | None, stated: dict[str, Any]) -> Host:
    """deer-flow as its config and the caller describe it. It counts by estimate so far."""
    from memcli._disk.folder.usage import usage_of
    from memcli._model.prompt.injection import estimate
    from memcli._model.prompt.report import Host
    from memcli._model.prompt.settings import host_of, settings_in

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
    with store.explained():
        usage = usage_of(bucket) if settings.is_hybrid else {}
    return Host(settings, config, estimate, usage, store.sources.clock())


def _with_counter(host: Host) -> Host:
    """Count with tiktoken if deer-flow does and it is at hand. Otherwise own up to `char`."""
    from memcli._disk.token_table import cached_encoder

    encode = cached_encoder() if host.settings.token_counting == "tiktoken" else None
    if encode is None:
        return host._replace(settings=host.settings._replace(token_counting="char"))

    def count(text: str) -> int:
        try:
            return len(encode(text))
        except ValueError:  # a special token such as <|endoftext|>: deer-flow estimates too
            return host.count(text)

    return host._replace(count=count)


def _warn_if_read_otherwise(store: Store, seen: Sighting, document: Document) -> None:
    """deer-flow's own storage reads what is on disk, and not memcli's view of it."""
    from memcli._model.damage.flaws import flaws_in

    stored = seen.document or {}
    if seen.reading.flaws() or (seen.exists and flaws_in(stored)):
        cause, command = "it has flaws, and deer-flow may inject less or nothing", "doctor"
    elif (facts_of(stored), summaries_of(stored)) != (facts_of(document), summaries_of(document)):
        cause, command = "deer-flow still sees an outside write that memcli overrules", "sync"
    else:
        return
    advice = f"Run `memcli {command} --file {shlex.quote(store.path)}`."
    store.warn(Notice("host_differs", f"{cause}. {advice}"))
