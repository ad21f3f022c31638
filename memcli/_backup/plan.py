"""What a restore makes of a memory, given the one in the archive."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import filterfalse
from math import inf
from typing import Any, NamedTuple

from memcli._backup.coming_erasures import with_the_backups_erasures
from memcli._backup.common_past import CommonPast, time_of
from memcli._backup.corrections import renaming_those_made_there
from memcli._backup.learned_here import with_what_was_learned_here
from memcli._backup.saved import (
    Saved,
    forgets_since,
    missing_holds,
    origin_of,
    without_the_backups_forgets,
)
from memcli._core.changes.change import Change, State
from memcli._core.changes.draft import Draft
from memcli._core.diagnostics import Command, Message
from memcli._core.document import (
    ABOUT_THE_FILE,
    Document,
    entries_of,
    facts_of,
)
from memcli._core.erasure.scrubbing import Eraser
from memcli._core.errors import NOT_RESTORED, Notice
from memcli._core.facts import id_of
from memcli._core.history.record import Replacing, Skip, is_of_a_summary
from memcli._core.history.timeline import Timeline
from memcli._core.history.tombstone import is_clear
from memcli._core.history.tombstones import Tombstones
from memcli._core.merging.merge import with_present_versions
from memcli._core.merging.reconcile import restored_without
from memcli._core.summaries.sections import section_of, summaries_of, with_section
from memcli._core.times import parse_time
from memcli._disk import locate

# When each clear was made: by its batch if it was for all agents, and otherwise by its revision.
_Clears = Mapping[str | int, float]

# A move that succeeds is followed by an erasure at its source, which has the last copy.
_BARRED_BY_A_CLEAR = Notice(
    NOT_RESTORED,
    "not all of the backup is restored, since this memory was erased here. "
    "If you still want what stays out, keep the place that the backup is from.",
)


class UsersForgets(NamedTuple):
    """The default agent's forgets since the backup, and by revision when each was made."""

    tombstones: Tombstones
    times: Mapping[int, float]
    clears: _Clears

    @classmethod
    def of(cls, timeline: Timeline, saved: Saved) -> "UsersForgets":
        times = {r.revision: time_of(r) for r in timeline.records if r.tombstones}
        forgets = forgets_since(timeline.tombstones, saved)
        return cls(Tombstones(forgets.own, forgets.salt), times, _clears_in(timeline))

    def missed_by(self, agent: Timeline | None) -> Tombstones:
        """Those from when history knew no such agent, so that `--all-files` could not reach it."""
        records = agent.records if agent else []
        if agent and records and not agent.start.had(agent.agent):
            records = [r for r in records if r.is_this_agents and not r.is_start]
        known_since = time_of(records[0]) if records else inf
        return self.tombstones.where(lambda it: self.times.get(it.revision, 0) < known_since)


def put_back(
    state: State,
    saved: Saved,
    normalize: Callable[[Document, Document], Document],
    of_its_user: UsersForgets | None = None,
) -> Change:
    past = CommonPast(state, saved)
    if saved.document is None:
        clean = without_the_backups_forgets(state, saved)
        change = Change("restore", _wanted(state, clean, saved.has_its_summaries))
    else:
        in_backup = saved.document
        if past.is_of_another_memory:
            in_backup = renaming_those_made_there(state, saved, in_backup)
        change = _less_later_forgets(state, saved, past, in_backup, of_its_user)
        if past.is_of_another_memory:
            change = with_what_was_learned_here(state, saved, past, change)
        document = normalize(state.document, _with_present_times(state, change.document))
        change = change._replace(document=with_present_versions(state, document))
    change = with_the_backups_erasures(state, saved, past, change)
    holds = missing_holds(state, saved)
    if saved.tombstones.salt.value != state.salt.value:
        change = change._replace(kind=Replacing(lacks_its_log=True))
    if saved.tombstones.salt.value not in ("", *(salt.value for salt in state.salt.all)):
        message = "it cannot take the backup's log, so only the backup's holds come along"
        change = change._replace(notices=[*change.notices, Notice("log_not_restored", message)])
    change = change._replace(
        notices=[*change.notices, *_how_to_let_in(state, saved, change.skipped)]
    )
    details = {"holds": len({origin_of(it, saved.tombstones.salt) for it in holds})}
    return change._replace(details=details).recorded_if(holds)


def _less_later_forgets(
    state: State,
    saved: Saved,
    past: CommonPast,
    in_backup: Document,
    of_its_user: UsersForgets | None,
) -> Change:
    """The document `in_backup`, without what has been forgotten only here."""
    change = Change("restore", _wanted(state, in_backup, saved.has_its_summaries))
    missed = [of_its_user.missed_by(state.timeline)] if of_its_user else []
    clears = of_its_user.clears if of_its_user else {}
    is_move_barred = False
    for forgets in (forgets_since(state.tombstones, saved), *missed):
        erased_at = _when_all_was_erased(state, forgets, clears)
        # A backup from before that moment has nothing newer, whatever its facts' dates say.
        spared_after = erased_at if erased_at < saved.changed_at else inf
        passed = _passing(state, change.document, forgets, spared_after)
        change = passed._replace(skipped=[*change.skipped, *passed.skipped])
        is_from_elsewhere = past.is_of_another_memory or erased_at < saved.saved_at
        is_move_barred |= is_from_elsewhere and _has_a_clear_barred(forgets, passed.skipped)
    if is_move_barred:
        change = change._replace(notices=[*change.notices, _BARRED_BY_A_CLEAR])
    document = _with_twins_of_forgotten(state, in_backup, change)
    # The eraser has also cut the present summaries, which may not be this memory's to change.
    return change._replace(document=_wanted(state, document, saved.has_its_summaries))


def _has_a_clear_barred(forgets: Tombstones, skipped: Sequence[Skip]) -> bool:
    """The skip of a summary may have no revision, and then any of the `forgets` may be why."""
    clears = forgets.where(is_clear).revisions
    barred = (skip.get("revision") for skip in skipped if skip["reason"] == "forgotten")
    return bool(clears) and any(revision is None or revision in clears for revision in barred)


def _passing(state: State, document: Document, forgets: Tombstones, spared_after: float) -> Change:
    """A forget of everything spares the facts that were learned after it, on another server."""

    def is_spared(entry: Any) -> bool:
        return type(entry) is dict and (parse_time(entry.get("createdAt")) or 0) > spared_after

    if spared_after == inf:
        return _filtered(state, document, forgets)
    facts = entries_of(document)
    older = _filtered(state, {**document, "facts": list(filterfalse(is_spared, facts))}, forgets)
    newer = _filtered(
        state,
        {**state.document, "facts": list(filter(is_spared, facts))},
        forgets.where(lambda it: not is_clear(it)),
    )
    facts = [*entries_of(older.document), *entries_of(newer.document)]
    skipped = [*older.skipped, *newer.skipped]
    return older._replace(document={**older.document, "facts": facts}, skipped=skipped)


def _filtered(state: State, document: Document, forgets: Tombstones) -> Change:
    passed = restored_without(state, document, forgets)
    return passed._replace(document=Eraser(forgets, state.document).document(passed.document))


def _when_all_was_erased(state: State, forgets: Tombstones, users_clears: _Clears) -> float:
    """The time of the last forget of everything. Infinity if there is none, or it has no date."""
    clears = list(filter(is_clear, forgets.own))
    if not clears:
        return inf
    times = {**users_clears, **_clears_in(state.timeline)}
    return max(times.get(it.batch_name or it.revision, inf) for it in clears)


def _clears_in(timeline: Timeline) -> _Clears:
    made = ((it, record) for record in timeline.records for it in record.tombstones)
    return {it.batch_name or it.revision: time_of(record) for it, record in made if is_clear(it)}


def _wanted(state: State, coming: Document, with_summaries: bool) -> Document:
    present = state.document
    if not with_summaries:
        return {**present, "facts": entries_of(coming)}
    rest = {key: value for key, value in coming.items() if key not in ABOUT_THE_FILE}
    kept = {key: value for key, value in present.items() if key in rest or key in ABOUT_THE_FILE}
    return {**kept, **rest, "facts": entries_of(coming)}


def _with_twins_of_forgotten(state: State, in_backup: Document, change: Change) -> Document:
    """Keep a fact that a person has added again, while the backup's forgotten one stays out."""
    left_out = {skip["id"] for skip in change.skipped if skip["reason"] == "forgotten"}
    facts = [fact for fact in facts_of(in_backup) if id_of(fact) in left_out]
    if not facts:
        return change.document
    present, coming = Draft(state), Draft(state.with_document(change.document))
    for twin in filter(None, map(present.twin_of, facts)):
        if not (coming.has_id(id_of(twin)) or coming.twin_of(twin)):
            coming.put(None, twin)
    return coming.document()


def _how_to_let_in(state: State, saved: Saved, skipped: Sequence[Skip]) -> list[Notice]:
    """`status` does not list a forget whose hold has ended, such as a crew's `reset`."""
    forgets = {skip.get("revision") for skip in skipped if skip["reason"] == "forgotten"}
    if any(skip["reason"] == "forgotten" and is_of_a_summary(skip) for skip in skipped):
        forgets.update(_forgets_in_the_summaries(state, saved))
    advice = "To bring back what revision {} has erased, run {}, and restore again."
    return [
        Notice("skipped", Message(advice, revision, _release_of(state, revision)))
        for revision in sorted(state.tombstones.unreleased.revisions & forgets)
    ]


def _release_of(state: State, revision: int) -> Command:
    """A forget over all of a user's agents keeps a text out of their summaries until all end it."""
    home, place = locate.place_of(state.path or "")
    is_for_all = any(it.batch for it in state.tombstones.own if it.revision == revision)
    if is_for_all and place.user and place.agent is None:
        return Command("release", str(revision), options=["--user", place.user], home=home)
    return Command("release", str(revision))


def _forgets_in_the_summaries(state: State, saved: Saved) -> Iterator[int]:
    """The skip of a part of a summary does not say which revision has erased that."""
    texts = summaries_of(saved.document or {}).values()
    for tombstone in forgets_since(state.tombstones, saved).own:
        if any(map(Tombstones([tombstone], state.salt).is_mentioned_in, texts)):
            yield tombstone.revision


def _with_present_times(state: State, document: Document) -> Document:
    """A summary that says what it says now is no change."""
    present = summaries_of(state.document)
    for name, text in summaries_of(document).items():
        section = section_of(state.document, name)
        if text == present[name] and isinstance(section, dict) and section_of(document, name):
            document = with_section(document, name, section)
    return document
