"""`undo --since`: reversing one actor's writes, and keeping everyone else's."""

from collections.abc import Callable
from itertools import groupby, takewhile
from typing import Literal, NamedTuple

from memcli._core.changes.change import Change, Returning, State, stopped
from memcli._core.diagnostics import Command, Message, joined
from memcli._core.document import Document, entries_of
from memcli._core.errors import NotFoundError, Notice
from memcli._core.facts import id_of, ids_of, is_manual, text_of
from memcli._core.history import delta as deltas
from memcli._core.history.delta import Delta, keyed
from memcli._core.history.record import (
    ACTOR,
    OUTSIDE_WRITER,
    GoBack,
    Record,
    Replacing,
    Rollback,
    Skip,
    Undo,
    is_by,
)
from memcli._core.history.tombstone import is_clear
from memcli._core.history.vouching import vouched_for
from memcli._core.history.write_filter import PERSON, filter_for
from memcli._core.merging.merge import Rules, differs, merge, with_present_versions
from memcli._core.merging.returns import flagged
from memcli._core.merging.undoing import undone_by
from memcli._core.messages import count_of, listed
from memcli._core.summaries.removals import Removed, removals
from memcli._core.summaries.sections import changed_sections, summaries_of
from memcli._core.summaries.sections import with_summaries as with_texts
from memcli._core.summaries.showing import SUMMARY_MENDED
from memcli._core.summaries.stale import without_removed
from memcli._core.times import Point, format_time, local_time, parse_time

CANNOT_TELL = "cannot_tell"
Part = Literal["facts", "summaries"]
# Facts and summaries are reversed apart, since a user's agents share only the second.
_PARTS: dict[Part, Callable[[Delta], Delta]] = {
    "facts": deltas.only_facts,
    "summaries": deltas.without_facts,
}


class Writes(NamedTuple):
    """The writes since a point: of one actor, or with None of all."""

    since: Point
    actor: str | None = None

    def includes(self, record: Record) -> bool:
        return is_by(self.actor, record)


def roll_back(state: State, writes: Writes, with_summaries: bool = True) -> Change:
    window = _commits_since(state, writes.since)
    wanted = list(filter(writes.includes, window))
    unknown = doubts(state, writes, with_summaries)
    if unknown and not any(_changes_something(record, with_summaries) for record in wanted):
        raise NotFoundError(joined(" Also, ", unknown))
    rollback = _Rollback(state, window, [record for record in wanted if not record.erases])
    reverses = Rollback(rollback.reverse("facts"), summaries=[])
    if with_summaries:
        reverses = reverses._replace(summaries=rollback.reverse("summaries"))
    records = state.since(writes.since, state.timeline.records)
    # An add that changed nothing is taken back too, if it is one of these writes.
    records = [it for it in records if not (it.only_skips and writes.includes(it))]
    kept = rollback.keep_what_people_added_too(records)
    dropped = kept + rollback.leave_out_what_people_removed()
    if writes.actor is not None:
        dropped += rollback.keep_what_people_typed()

    notices = [Notice(CANNOT_TELL, doubt) for doubt in unknown]
    notices += [*dropped, *_forgets_stay(wanted), *_of_outside_writes(state, writes, wanted)]
    details = {
        "reverses": sorted({*reverses.facts, *reverses.summaries}),
        "actors": sorted({record.actor for record in state.timeline.records} - {""}),
    }
    moment = {"moments": {"since": format_time(writes.since.time)}}
    document = with_present_versions(state, rollback.document)
    change = Change("undo", document, rollback.skipped(), notices, returning=Returning.REVIVES)
    change = change._replace(details=details | (moment if writes.since.revision is None else {}))
    return flagged(state, change._replace(kind=reverses), but=rollback.revisions)


def doubts(state: State, writes: Writes, with_summaries: bool = True) -> list[str]:
    """What keeps history from showing all of these writes."""
    since, found = writes.since, []
    if writes.actor in (None, ACTOR, OUTSIDE_WRITER) and _is_written_before_history(state, since):
        found.append(
            f"it may have been written since {local_time(since.time)}, and before its history "
            "began. memcli cannot tell what changed then: compare it with a backup."
        )
    window = _commits_since(state, since)
    unlogged = (r for r in window if isinstance(r.kind, Replacing) and r.kind.lacks_its_log)
    restores = [str(record.revision) for record in unlogged if record.delta["facts"]]
    if restores and writes.actor in (ACTOR, OUTSIDE_WRITER):
        found.append(
            f"revision {listed(restores)} restored a backup without its log, so memcli cannot "
            "tell who wrote those facts. Roll back where the backup was made."
        )
    outside = (record for record in window if record.is_outside)
    revisions = [str(r.revision) for r in outside if _changes_something(r, with_summaries)]
    if writes.actor == ACTOR and revisions:
        when = format_time(since.time) if since.revision is None else str(since.revision)
        line = Command(
            "undo", options=["--since", when, "--actor", OUTSIDE_WRITER], file=state.path
        )
        found.append(
            Message(
                "no adapter made revision {}, so memcli cannot tell the model's changes in it from "
                "a person's. To reverse both, run {}.",
                listed(revisions),
                line,
            )
        )
    return found


class _Rollback:
    """The memory, while the `chosen` among a `window` of commits are reversed in it."""

    def __init__(self, state: State, window: list[Record], chosen: list[Record]) -> None:
        self._state, self._window, self._chosen = state, window, set(map(id, chosen))
        self._others = [record for record in window if id(record) not in self._chosen]
        # Their deletes say nothing of what a person wants. Nor do those of an earlier rollback.
        rollbacks = {record.revision for record in window if isinstance(record.kind, Rollback)}
        redone = {
            r.revision for r in window if isinstance(r.kind, Undo) and r.kind.revision in rollbacks
        }
        self.revisions = {record.revision for record in chosen} | rollbacks | redone
        self.revisions |= _clears_taken_back(window)
        self.document = state.document
        self._skipped: list[Skip] = []

    def reverse(self, part: Part) -> list[int]:
        """Reverse each unbroken run of chosen commits, newest first. Returns their revisions."""
        # Going back to an earlier state may have brought back what had been reversed.
        newest_first = reversed(self._others)
        recent = takewhile(
            lambda r: r.command != "restore" and not isinstance(r.kind, GoBack), newest_first
        )
        undone, of = undone_by(list(recent)[::-1], part), _PARTS[part]
        records = [record for record in self._window if not deltas.is_empty(of(record.delta))]

        def is_due(record: Record) -> bool:
            return id(record) in self._chosen and record.revision not in undone

        revisions = [record.revision for record in records if is_due(record)]
        if revisions:
            self._state.require_texts_of(revisions[0] - 1)
        after = self._state.document
        for is_wanted, group in groupby(reversed(records), is_due):
            run = list(group)[::-1]
            before = deltas.replay(after, [of(record.delta) for record in run], backwards=True)
            if is_wanted:
                ours = self._without_mends(run, after) if part == "summaries" else self.document
                self.document, skipped, _ = merge(after, before, ours, self._rules(run))
                self._skipped += skipped
            after = before
        return revisions

    def leave_out_what_people_removed(self) -> list[Notice]:
        """No tombstone knows the sources of a consolidated fact, or a summary's words for one."""
        state, removed = self._state, self._removed_by_people()
        present = set(ids_of(entries_of(state.document)))
        merged = [it.fact for it in removed if type(it.fact.get("consolidatedFrom")) is list]
        sources = {str(key): fact for fact in merged for key in fact["consolidatedFrom"]}
        facts = []
        for entry in entries_of(self.document):
            if (fact_id := id_of(entry)) in sources and fact_id not in present:
                self._skipped.append(stopped(entry, state.tombstones.matching(sources[fact_id])))
            else:
                facts.append(entry)
        before = {**self.document, "facts": facts}
        self.document = without_removed(before, removed, state.document)
        names = changed_sections(before, self.document)
        message = f"the summary {listed(names)} comes back without what people have removed since"
        return [Notice(SUMMARY_MENDED, message)] if names else []

    def keep_what_people_added_too(self, records: list[Record]) -> list[Notice]:
        """Such an add changed nothing, so it is among the `records`, but is no commit."""
        undone = undone_by(self._others, "facts") - self.revisions
        undone |= {
            r.revision
            for r in self._others
            if isinstance(r.kind, Undo) and r.kind.revision in undone
        }
        standing = (r for r in records if r.only_skips or r.revision not in undone)
        vouched = {id_of(fact): fact for fact in vouched_for(standing, self._chosen)}
        if not vouched:
            return []
        result = {id_of(entry): entry for entry in entries_of(self.document)}
        missing = [fact for key, fact in vouched.items() if key not in result]
        reworded = {
            key: fact
            for key, fact in vouched.items()
            if key in result and text_of(result[key]) != text_of(fact)
        }
        if not (missing or reworded):
            return []
        facts = [reworded.get(id_of(entry), entry) for entry in entries_of(self.document)]
        self.document = {**self.document, "facts": [*facts, *missing]}
        names = listed([*reworded, *map(id_of, missing)])
        return [Notice("skipped", f"a person added {names} too, so that stays")]

    def keep_what_people_typed(self) -> list[Notice]:
        """An outside write mixes a model's work with a person's. Only `manual` facts show whose."""
        typed: set[str] = set()
        for record in self._window:
            if id(record) in self._chosen and record.is_outside:
                delta = record.delta
                written = [*deltas.added(delta), *(new for _, new in deltas.reworded(delta))]
                typed.update(id_of(fact) for fact in written if is_manual(fact))
        if not typed:
            return []
        present, result = keyed(entries_of(self._state.document), entries_of(self.document))
        kept = {key: it for key, it in present.items() if id_of(it) in typed and is_manual(it)}
        spared = [id_of(fact) for key, fact in kept.items() if differs(fact, result.get(key))]
        self.document = {**self.document, "facts": list({**result, **kept}.values())}
        message = f"a person wrote {listed(spared)}, by its source `manual`, so that stays"
        return [Notice("skipped", message)] if spared else []

    def skipped(self) -> list[Skip]:
        """Each once, though several runs may have met it."""
        return list({(s["id"], s.get("field"), s["reason"]): s for s in self._skipped}.values())

    def _rules(self, run: list[Record]) -> Rules:
        state, tombstones = self._state, self._state.tombstones.without(self.revisions)
        # A pin is a person's approval of the text as the model left it.
        writer = PERSON._replace(obeys_pins=all(record.writer == "model" for record in run))
        write_filter = filter_for(tombstones, run[0].revision - 1, writer, state.now)
        return Rules(state, write_filter, undoing=True)

    def _removed_by_people(self) -> list[Removed]:
        """And by MCP clients, if the summaries followed."""
        records = (it for it in self._others if it.writer == "person" or it.mends)
        standing = (record for record in records if record.revision not in self.revisions)
        return [it.removed for it in removals(standing, self.document) if not it.is_back]

    def _without_mends(self, run: list[Record], after: Document) -> Document:
        """To mend a summary is not to approve of the rest. It is reversed, and mended again."""
        later = [it for it in self._others if it.revision > run[-1].revision]
        mended = {name for it in later if it.mends for name in _sections_in(it)}
        mended -= {name for it in later if not it.mends for name in _sections_in(it)}
        mended &= {name for record in run for name in _sections_in(record)}
        return with_texts(self.document, {name: summaries_of(after)[name] for name in mended}, None)


def _sections_in(record: Record) -> list[str]:
    return changed_sections(record.delta["before"], record.delta["after"])


def _clears_taken_back(window: list[Record]) -> set[int]:
    """A clear stops every older text, but not once an undo or a restore has reversed it."""
    revisions, brought_back, undone = set(), set[str](), undone_by(window, "summaries")
    for record in reversed(window):
        delta = record.delta
        if record.command in ("undo", "restore"):
            brought_back.update(map(id_of, deltas.added(delta)))
        elif any(is_clear(it) and not it.erasure for it in record.tombstones):
            is_undone = record.revision in undone
            if is_undone or not brought_back.isdisjoint(map(id_of, deltas.deleted(delta))):
                revisions.add(record.revision)
    return revisions


def _commits_since(state: State, since: Point) -> list[Record]:
    records = state.since(since, state.timeline.records)
    return [record for record in records if not record.is_start and not record.only_skips]


def _changes_something(record: Record, with_summaries: bool) -> bool:
    delta = record.delta
    return not deltas.is_empty(delta) if with_summaries else bool(delta["facts"])


def _is_written_before_history(state: State, since: Point) -> bool:
    first, agent = state.timeline.records[0], state.timeline.agent
    if since.revision is not None or not state.timeline.start.had(agent):
        return False
    times = (parse_time(state.timeline.start.last_updated), parse_time(first.time))
    return all(time is None or time >= since.time for time in times)


def _forgets_stay(wanted: list[Record]) -> list[Notice]:
    revisions = [str(record.revision) for record in wanted if record.erases]
    message = f"an erasure cannot be undone, so revision {listed(revisions)} stays"
    return [Notice("skipped", message)] if revisions else []


def _of_outside_writes(state: State, writes: Writes, wanted: list[Record]) -> list[Notice]:
    """An outside write is all that happened between two of memcli's looks."""
    outside = [r for r in wanted if r.is_outside and not deltas.is_empty(r.delta)]
    notices = []
    if outside and writes.actor:
        message = (
            f"this reverses {count_of(len(outside), 'write')} that did not use memcli, with "
            "whatever a person deleted or changed in them, unless its source is `manual`."
        )
        notices.append(Notice(CANNOT_TELL, message))
    first = next(
        filter(lambda record: record.is_this_agents, _commits_since(state, writes.since)), None
    )
    if writes.since.revision is None and first and any(record is first for record in outside):
        what = f"the outside write in revision {first.revision} is reversed"
        when = local_time(writes.since.time)
        notices.append(Notice("undated", f"{what}, but some of it may be older than {when}."))
    return notices
