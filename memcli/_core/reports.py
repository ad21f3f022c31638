"""History and state as plain data: what `log`, `diff` and `status` say."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from math import inf
from typing import Any, NamedTuple, NotRequired, TypedDict, cast

from memcli._core.changes.change import State
from memcli._core.changes.draft import Draft
from memcli._core.changes.expectations import etag_of
from memcli._core.document import Document, entries_of, facts_of, is_bookkeeping
from memcli._core.facts import RawFact, as_text, has_erased_text, id_of
from memcli._core.history import delta as deltas
from memcli._core.history.delta import ABSENT, Delta
from memcli._core.history.record import (
    PRUNED,
    GoBack,
    Prune,
    Record,
    Release,
    Return,
    Rollback,
    Skip,
    Undo,
    WriterKind,
    is_by,
)
from memcli._core.history.timeline import Timeline
from memcli._core.history.tombstone import UNTIL_RELEASED, is_holding
from memcli._core.summaries.sections import summaries_of
from memcli._core.times import Point, format_time, parse_time

# How a report shows an erased text. It is never stored.
_ERASED = "⟦forgotten⟧"

_Span = TypedDict("_Span", {"from": int, "to": int})


class FieldChange(TypedDict):
    """One field that changed: of the fact `id`, or with None of the document."""

    id: str | None
    field: str
    before: NotRequired[Any]
    after: NotRequired[Any]


class Changes(TypedDict):
    """The facts that came, changed and went, and each field that changed."""

    added: list[RawFact]
    updated: list[RawFact]
    deleted: list[RawFact]
    changes: list[FieldChange]


class Diff(_Span, Changes):
    """What changed `from` one revision `to` another."""


class LogEntry(Changes):
    """One commit. One with `note` changed nothing, and only records what was skipped."""

    revision: int
    parent: int | None
    time: str
    command: str
    actor: str
    writer: WriterKind
    skipped: list[Skip]
    # The other agent through which it was made. Only its changes to the summaries are given.
    agent: NotRequired[str]
    base: NotRequired[int]
    file: NotRequired[str]  # in the log of a home
    undoes: NotRequired[int]
    reverses: NotRequired[list[int]]
    prunes: NotRequired[str]
    to: NotRequired[int]
    releases: NotRequired[int]
    note: NotRequired[bool]
    returned: NotRequired[list[Return]]


class LogFilter(NamedTuple):
    """Which entries of the log are wanted."""

    fact: str | None
    since: Point | None
    actor: str | None
    limit: int | None
    is_only_own: bool = False  # without the changes to the summaries through other agents


class HoldInfo(TypedDict):
    """The holds that one revision made. `until` is None if they last until `release`."""

    revision: int
    texts: int
    until: str | None
    conversations: int  # how many of the texts stay out of their own conversation until `release`


class Status(TypedDict):
    """A memory at a glance."""

    path: str
    revision: int
    etag: str  # for `if_match`
    facts: int
    categories: dict[str, int]
    summaries: int
    lastUpdated: str | None
    oldestRevision: int
    holds: list[HoldInfo]
    exists: bool


def log(state: State, wanted: LogFilter) -> list[LogEntry]:
    fact, limit = wanted.fact, wanted.limit
    if limit and fact is None and wanted.since is None:
        shown = _logged(state, state.outline, wanted)[-limit:]
        timeline = state.whole_from(shown[0].revision if shown else inf)
    else:
        timeline = state.timeline
    records = _logged(state, timeline, wanted)
    oldest = state.oldest_revision if timeline.is_pruned else -1
    entries = (_entry(record, oldest) for record in reversed(records))
    return list(islice(entries if fact is None else _about(state, fact, entries), limit))


def _logged(state: State, timeline: Timeline, wanted: LogFilter) -> list[Record]:
    records = [
        it
        for it in timeline.records
        if (it.is_this_agents if wanted.is_only_own else _concerns(it))
    ]
    if not wanted.is_only_own:
        records += _made_elsewhere(state, timeline, records)
    records = records if wanted.since is None else state.since(wanted.since, records)
    return [r for r in records if not r.is_start and is_by(wanted.actor, r)]


def diff(state: State, start: int | None, end: int | None) -> Diff:
    for revision in (start, end):
        if revision is not None:
            state.revision_at(Point(revision))
    end = state.revision if end is None else end
    if start is None:
        last = state.timeline.newest(lambda record: record.revision <= end and _concerns(record))
        start = end if last is None or last.is_start else _revision_before(state, last)
    state.require_texts_of(min(start, end))
    delta = deltas.diff(state.document_at(start), state.document_at(end))
    return {"from": start, "to": end, **described(delta)}


def status(state: State, path: str, exists: bool) -> Status:
    facts = facts_of(state.document)
    return {
        "path": path,
        "revision": state.stored_revision,
        "etag": etag_of(state.document),
        "facts": len(facts),
        "categories": dict(Counter(as_text(fact.get("category")) for fact in facts).most_common()),
        "summaries": sum(map(bool, summaries_of(state.document).values())),
        "lastUpdated": state.document.get("lastUpdated"),
        "oldestRevision": state.oldest_revision,
        "holds": _holds(state),
        "exists": exists,
    }


def as_it_was(state: State, point: Point) -> Document:
    """The memory at an earlier point, without what has been forgotten since."""
    revision = state.revision_at(point)
    document = state.as_it_really_was(revision)
    record = state.timeline.newest(lambda record: record.revision <= revision)
    facts = [entry for entry in entries_of(document) if not has_erased_text(entry)]
    time = record and record.time
    return {**document, "lastUpdated": time, "revision": revision, "facts": facts}


def described(delta: Delta, erased: str = _ERASED) -> Changes:
    def shown(entry: Any) -> Any:
        return {**entry, "content": erased} if has_erased_text(entry) else entry

    pairs = [(shown(old), shown(new)) for old, new in deltas.updated(delta)]
    versions = [(id_of(new) or "(no id)", old, new) for old, new in pairs]
    changes = [
        {"id": owner or None, "field": ".".join(path)}
        | {side: value for side, value in (("before", old), ("after", new)) if value is not ABSENT}
        for owner, before, after in [*versions, ("", delta["before"], delta["after"])]
        for path, old, new in deltas.changed_fields(before, after)
        if not is_bookkeeping(owner, path) and not (old is ABSENT and new == "")
    ]
    return {
        "added": list(map(shown, deltas.added(delta))),
        "updated": [new for _, new in pairs],
        "deleted": list(map(shown, deltas.deleted(delta))),
        "changes": cast(list[FieldChange], changes),
    }


def _holds(state: State) -> list[HoldInfo]:
    holds: dict[int, HoldInfo] = {}
    for tombstone in state.tombstones.own:
        revision, until = tombstone.revision, tombstone.until
        # A forgotten text stays out of every conversation, so its own is not worth telling.
        held = {} if tombstone.until == UNTIL_RELEASED else tombstone.named.conversations
        by_conversation = len(set(held.values()))
        texts = len(tombstone.named.texts) + bool(tombstone.selection)
        if not is_holding(tombstone, state.now):
            texts, until = by_conversation, UNTIL_RELEASED
        if texts:
            blank = HoldInfo(revision=revision, texts=0, until=None, conversations=0)
            hold = holds.setdefault(revision, blank)
            hold["texts"] += texts
            hold["until"] = None if isinstance(until, str) else format_time(until)
            hold["conversations"] += by_conversation
    return list(holds.values())


def _concerns(record: Record) -> bool:
    """Whether a record is this agent's, or is about the summaries that all agents share."""
    return record.is_this_agents or bool(record.skipped) or not deltas.is_empty(record.delta)


def _revision_before(state: State, record: Record) -> int:
    earlier = (r.revision for r in state.timeline.records if r.revision < record.revision)
    return max(earlier, default=record.parent or 0)


def _made_elsewhere(state: State, timeline: Timeline, told: list[Record]) -> list[Record]:
    """An entry for the present revision, if that changed only another agent's facts."""
    time = format_time(parse_time(state.document.get("lastUpdated")) or state.now)
    last = timeline.latest(state.revision, time)
    is_told = last.is_start or state.revision in (record.revision for record in told)
    return [] if is_told else [last._replace(command="elsewhere")]


def _entry(record: Record, oldest: int) -> LogEntry:
    changes = described(record.delta, PRUNED if record.revision <= oldest else _ERASED)
    entry = LogEntry(
        revision=record.revision,
        parent=record.parent,
        time=record.time,
        command=record.command,
        actor=record.actor,
        writer=record.writer,
        added=changes["added"],
        updated=changes["updated"],
        deleted=changes["deleted"],
        changes=changes["changes"],
        skipped=list(record.skipped),
    )
    match record.kind:
        case Undo(revision):
            entry["undoes"] = revision
        case GoBack(revision):
            entry["to"] = revision
        case Rollback(facts, summaries):
            entry["reverses"] = sorted({*facts, *summaries})
        case Prune(until):
            entry["prunes"] = until
        case Release(released) if released is not None:
            entry["releases"] = released
    if record.base is not None:
        entry["base"] = record.base
    if record.only_skips:
        entry["note"] = True
    if record.returned:
        entry["returned"] = list(record.returned)
    if not record.is_this_agents:
        entry["agent"] = record.agent
    return entry


def _about(state: State, fact: str, entries: Iterator[LogEntry]) -> Iterator[LogEntry]:
    draft = Draft(state)
    fact_id, is_known = draft.full_id(fact), False
    for entry in cast(Iterator[dict[str, Any]], entries):
        parts = ("added", "updated", "deleted", "changes", "skipped", "returned")
        own = {p: [it for it in entry[p] if id_of(it) == fact_id] for p in parts if p in entry}
        if any(own.values()):
            is_known = True
            yield cast(LogEntry, entry | own)
    if not (is_known or draft.has_id(fact_id) or draft.deleted_in(fact_id) is not None):
        raise draft.not_found(fact_id)
