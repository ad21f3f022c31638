"""Going back: reversing one revision, or all of them since some moment."""

from collections.abc import Sequence
from typing import Literal

from memcli._core.changes.change import Change, Returning, State
from memcli._core.changes.expiry import unexpired
from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document
from memcli._core.errors import ConflictError, InvalidError, NotFoundError, Notice
from memcli._core.facts import id_of
from memcli._core.history import delta as deltas
from memcli._core.history.record import (
    EXPIRE,
    REWRITE,
    START,
    GoBack,
    Prune,
    Record,
    Rollback,
    Undo,
    is_move,
    is_of_a_summary,
)
from memcli._core.history.tombstone import how_to_name
from memcli._core.history.write_filter import PERSON
from memcli._core.merging.merge import Merged, differs, merge, rules_for
from memcli._core.messages import listed
from memcli._core.summaries import sections
from memcli._core.summaries.putting_back import put_back
from memcli._core.summaries.sections import changed_sections, summaries_of
from memcli._core.times import Point, format_time, local_time, parse_time


def undo(state: State, revision: int | None) -> Change:
    is_the_last = revision is None
    record = _last_command(state) if revision is None else state.record_of(revision)
    revision = record.revision
    if record.foreign == "facts":
        how = how_to_name(record.agent)
        raise NotFoundError(f"revision {revision} is about another agent's facts. {how}.")
    if record.erases:
        is_by_user = any(tombstone.is_a_users_delete for tombstone in record.tombstones)
        what = "a user's erasure in deer-flow" if is_by_user else "a forget"
        raise InvalidError(
            Message(
                "revision {} is {}, which cannot be undone. Add the fact again, or name another "
                "revision: {}.",
                revision,
                what,
                Command("undo", "REVISION"),
            )
        )
    if isinstance(record.kind, Prune):
        raise InvalidError(f"revision {revision} is a prune, which cannot be undone. Use a backup.")
    if is_move(record):
        raise InvalidError(
            Message(
                "revision {} is the restore that brought this memory here, with its history. "
                "To empty it, run {}. To undo an earlier revision, name it: {}.",
                revision,
                Command("clear"),
                Command("undo", "REVISION"),
            )
        )
    if record.is_start:
        raise NotFoundError(f"history starts at revision {revision}. Name a later one.")
    state.require_texts_of(revision - 1)
    notices = _passing_over(state, record) if is_the_last else []
    after = state.document_at(revision)
    before = deltas.replay(after, [record.delta], backwards=True)
    if record.mends:
        after, before = _around_later_sentences(state, after, before)
    document, skipped, _ = _reversed(state, after, before)
    for clash in skipped:
        # The fact comes back even if the summary has been rewritten since.
        is_a_mend = record.mends and is_of_a_summary(clash)
        if clash["reason"] in ("conflict", "deleted") and not is_a_mend:
            what = " ".join(filter(None, (clash["id"], clash.get("field"))))
            raise ConflictError(
                Message(
                    "revision {} cannot be undone: {} has changed since. Undo the later revision "
                    "first; {} shows it.",
                    revision,
                    what,
                    Command("log"),
                )
            )
    if record.command == EXPIRE:
        document = unexpired(document, state.now)
    # With nothing left to reverse, the default still has to get past this revision.
    change = Change("undo", document, skipped, notices, returning=Returning.REVIVES)
    change = change.recorded_if((skipped or is_the_last) and revision not in _undone(state))
    return change._replace(kind=Undo(revision), details={"undoes": revision})


def go_back(state: State, point: Point, with_summaries: bool = True) -> Change:
    revision = state.revision_at(point)
    then = state.as_it_really_was(revision)
    then = then if with_summaries else {**state.document, "facts": then["facts"]}
    document, skipped, _ = _reversed(state, state.document, then)
    notices, late = _same_second(state, point), state.timeline.logged_late(revision)
    if late and not late.is_certain:
        what = f"deer-flow's change in revision {late.record.revision} is reversed too"
        notices.append(Notice("undated", f"{what}, but may be older than revision {revision}."))
    change = Change("undo", document, skipped, notices, returning=Returning.REVIVES)
    moment = {"moments": {"to": format_time(point.time)}} if point.revision is None else {}
    return change._replace(kind=GoBack(revision), details={"to": revision, **moment})


def refuse_the_future(point: Point, now: float) -> None:
    if point.revision is None and point.time > now:
        raise InvalidError(f"{local_time(point.time)} has not come yet. Name an earlier moment.")


def undone_by(records: Sequence[Record], part: Literal["facts", "summaries"]) -> set[int]:
    """The revisions whose facts, or summaries, these records have reversed and not put back."""
    undone: set[int] = set()
    for record in reversed(records):
        if record.revision in undone or record.only_skips:
            continue
        if isinstance(record.kind, Undo):
            undone.add(record.kind.revision)
        elif isinstance(record.kind, Rollback) and part == "summaries":
            undone.update(record.kind.summaries)
        elif isinstance(record.kind, Rollback) and record.is_this_agents:
            undone.update(record.kind.facts)
    return undone


def _passing_over(state: State, command: Record) -> list[Notice]:
    """Name the changes after the last `command`. Raise if another program's met the same facts."""
    undone, own_ids = _undone(state), _ids_in(command)
    later = [
        record
        for record in state.timeline.after(command.revision)
        if (record.is_outside or record.command == EXPIRE)
        and not (record.revision in undone or deltas.is_empty(record.delta))
    ]
    for record in later:
        if record.is_outside and (ids := sorted(own_ids & _ids_in(record))):
            theirs, ours = record.revision, command.revision
            raise ConflictError(
                Message(
                    "the last command is revision {}, but another program has changed {} since, in "
                    "revision {}. Say which to reverse: {} or {}.",
                    ours,
                    listed(ids),
                    theirs,
                    Command("undo", str(theirs)),
                    Command("undo", str(ours)),
                )
            )
    names = [f"revision {record.revision} ({record.actor})" for record in later]
    message = f"this undoes the last command, revision {command.revision}, and not the later"
    return [Notice("passed_over", f"{message} {listed(names)}.")] if later else []


def _ids_in(record: Record) -> set[str]:
    """The facts that it added, changed or deleted. One that only moved is none of those."""
    delta = record.delta
    changed = (new for old, new in deltas.updated(delta) if differs(old, new))
    return set(map(id_of, (*deltas.added(delta), *deltas.deleted(delta), *changed))) - {""}


def _same_second(state: State, point: Point) -> list[Notice]:
    commits = (r for r in state.timeline.records if not r.is_start and not r.only_skips)
    times = ((str(record.revision), parse_time(record.time) or 0) for record in commits)
    revisions = [number for number, time in times if point.time <= time and point.includes(time)]
    message = (
        f"the revisions {listed(revisions)} were all made in that second, and the last one counts. "
        "For another, give its number to --to."
    )
    return [Notice("same_second", message)] if revisions[1:] else []


def _around_later_sentences(
    state: State, after: Document, before: Document
) -> tuple[Document, Document]:
    """The two, as they would be with what has changed in other sentences of the summaries since."""
    old, mended, present = map(summaries_of, (before, after, state.document))
    for name in changed_sections(before, after):
        if present[name] != mended[name] and (
            text := put_back(old[name], mended[name], present[name])
        ):
            after = sections.with_summaries(after, {name: present[name]}, None)
            before = sections.with_summaries(before, {name: text}, None)
    return after, before


def _reversed(state: State, after: Document, before: Document) -> Merged:
    """Merge `before` back in. No tombstone stops it: history no longer has what was forgotten."""
    rules = rules_for(state, state.revision, PERSON)._replace(undoing=True)
    return merge(after, before, state.document, rules)


def _undone(state: State) -> set[int]:
    return undone_by(state.timeline.records, "facts")


def _last_command(state: State) -> Record:
    undone = _undone(state)
    record = state.timeline.newest(
        lambda record: (
            record.is_this_agents
            and record.command not in (START, EXPIRE, REWRITE)
            and not (
                record.is_outside or isinstance(record.kind, Undo) or record.revision in undone
            )
            and (record.erases or is_move(record) or not deltas.is_empty(record.delta))
        )
    )
    if record is None:
        first = state.timeline.records[0]
        since = "" if first.is_start else f" since revision {first.revision}, where history begins"
        advice = Message("{} shows the history.", Command("log"))
        raise NotFoundError(f"there is no command to undo{since}", advice=advice)
    return record
