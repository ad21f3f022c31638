"""An update that deer-flow's model made of a conversation. A person's newer change wins over it."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

from memcli._core.changes.change import Change, State, skip, stopped
from memcli._core.changes.echoes import Removed, echoes_in
from memcli._core.document import (
    Document,
    RawFact,
    entries_of,
    facts_of,
    id_of,
    is_pinned,
    summaries_of,
    text_of,
    with_section,
)
from memcli._core.history.delta import keyed
from memcli._core.history.timeline import Skip
from memcli._core.merging.merge import summary_field
from memcli._core.merging.slow_writes import Base, merged_from
from memcli._hosts.since_queued import BY_MODEL, ChangesSinceQueued


def extracted(
    state: State,
    base: Base,
    edit: Document,
    since_queued: ChangesSinceQueued,
    refused: Sequence[RawFact] = (),
) -> Change:
    """`edit` is `base` with the model's answer applied, less the facts `refused` beforehand."""
    skipped: list[Skip] = []
    facts = _fresh_facts(state, base, edit, since_queued, refused, skipped)
    edit = _fresh_summaries(state, base, {**edit, "facts": facts}, since_queued, skipped)
    change = merged_from(state, base, edit, BY_MODEL, since_queued.writer)
    return change._replace(skipped=[*skipped, *change.skipped])


def _fresh_facts(
    state: State,
    base: Base,
    edit: Document,
    since_queued: ChangesSinceQueued,
    refused: Sequence[RawFact],
    skipped: list[Skip],
) -> list[Any]:
    old, new = keyed(entries_of(base.document), entries_of(edit))
    added = {key: entry for key, entry in new.items() if key not in old}
    stops = [
        (f, tombstone)
        for f in (*refused, *added.values())
        if (tombstone := since_queued.stopping(f))
    ]
    skipped += [stopped(fact, tombstone) for fact, tombstone in stops]
    newer = since_queued.facts | since_queued.facts_newer_than(tombstone for _, tombstone in stops)
    staying: set[Hashable] = set()
    for key, fact in added.items():
        # A consolidated text quotes all of its sources, so it stands or falls with each of them.
        sources = _sources_of(fact)
        if since_queued.stopping(fact) or newer.intersection(sources):
            del new[key]
            staying.update(sources)
    present = {id_of(fact): fact for fact in facts_of(state.document)}
    for key, entry in old.items():
        if key not in new and (fact_id := id_of(entry)) in newer:
            if fact_id in present:
                skipped.append(skip(_reason_to_keep(present[fact_id]), present[fact_id]))
                staying.add(key)
            elif key in staying:
                skipped.append(stopped({"id": fact_id}, state.tombstones.by_id.get(fact_id)))
    return _with_put_back(old, new, staying)


def _sources_of(fact: Any) -> list[str]:
    sources = fact.get("consolidatedFrom") if type(fact) is dict else None
    return sources if type(sources) is list else []


def _reason_to_keep(fact: RawFact) -> str:
    return "pinned" if is_pinned(fact) else "conflict"


def _with_put_back(
    old: dict[Hashable, Any], new: dict[Hashable, Any], staying: Collection[Hashable]
) -> list[Any]:
    if not staying:
        return list(new.values())
    return [entry for key, entry in (old | new).items() if key in new or key in staying]


def _fresh_summaries(
    state: State, base: Base, edit: Document, since_queued: ChangesSinceQueued, skipped: list[Skip]
) -> Document:
    texts = set(map(text_of, entries_of(state.document)))
    gone = [Removed(old) for old in since_queued.replaced if text_of(old) not in texts]
    stale = since_queued.sections | {echo.section for echo in echoes_in(edit, gone)}
    before = summaries_of(base.document)
    for section, text in summaries_of(edit).items():
        if section in stale and text != before[section]:
            skipped.append(skip("outdated", None, field=summary_field(section), value=text))
            edit = with_section(edit, section, {"summary": before[section]})
    return edit
