"""Keeping out of a restore what has been forgotten here, and not where the backup is from."""

from collections.abc import Mapping, Sequence
from itertools import filterfalse
from math import inf
from typing import Any, NamedTuple

from memcli._backup.common_past import CommonPast, time_of
from memcli._backup.saved import Saved, forgets_since, tombstones_new_to
from memcli._core.changes.change import Change, State
from memcli._core.changes.draft import Draft
from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, entries_of, facts_of
from memcli._core.erasure.scrubbing import Eraser
from memcli._core.errors import NOT_RESTORED, Notice
from memcli._core.facts import id_of
from memcli._core.history.record import Skip, is_of_a_summary
from memcli._core.history.timeline import Timeline
from memcli._core.history.tombstone import Tombstone, is_clear
from memcli._core.history.tombstones import Tombstones
from memcli._core.merging.reconcile import restored_without
from memcli._core.summaries.sections import summaries_of
from memcli._core.times import parse_time
from memcli._disk import locate
from memcli._disk.folder.bucket import Bucket

# When each clear was made: by its batch if it was for all agents, and otherwise by its revision.
Clears = Mapping[str | int, float]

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
    clears: Clears

    @classmethod
    def of(cls, timeline: Timeline, saved: Saved) -> "UsersForgets":
        times = {r.revision: time_of(r) for r in timeline.records if r.tombstones}
        forgets = forgets_since(timeline.tombstones, saved)
        return cls(Tombstones(forgets.own, forgets.salt), times, clears_in(timeline))

    def missed_by(self, agent: Timeline | None) -> Tombstones:
        """Those from when history knew no such agent, so that `--all-files` could not reach it."""
        records = agent.records if agent else []
        if agent and records and not agent.start.had(agent.agent):
            records = [r for r in records if r.is_this_agents and not r.is_start]
        known_since = time_of(records[0]) if records else inf
        return self.tombstones.where(lambda it: self.times.get(it.revision, 0) < known_since)


class AccountsForgets(NamedTuple):
    """Those of the same agent, under an earlier account of its user."""

    user: str
    tombstones: Tombstones
    clears: Clears
    releases: Mapping[int, str]  # by revision, what to run


class OtherForgets(NamedTuple):
    """Those that count for a memory, though its own history does not have them."""

    of_its_user: UsersForgets | None = None
    of_deleted_accounts: Sequence[AccountsForgets] = ()


def without_later_forgets(
    state: State, saved: Saved, past: CommonPast, coming: Document, others: OtherForgets
) -> Change:
    """The `coming` document as it passes those forgets, with advice on how to let in the rest."""
    change = _passing_its_own(state, saved, past, coming, others.of_its_user)
    for account in others.of_deleted_accounts:
        change = passing_an_accounts(state, saved, change, account)
    return change._replace(document=_with_twins_of_forgotten(state, coming, change))


def passing_an_accounts(
    state: State, saved: Saved, change: Change, account: AccountsForgets
) -> Change:
    """It is no success if that keeps anything out: only the facts say whose account that was."""
    forgets = _not_inherited(state, account.tombstones)
    erased_at = _when_all_was_erased(forgets, account.clears)
    passed = _passing(state, saved, change.document, forgets, erased_at)
    notices = list(change.notices)
    if passed.skipped:
        notices.append(barred_by_an_account(account.user))
    barring = sorted(_revisions_behind(passed.skipped, forgets, saved))
    for release in dict.fromkeys(account.releases[revision] for revision in barring):
        notices.append(_how_to_let_in("was erased under that id", release))
    skipped = [*change.skipped, *map(_without_its_revision, passed.skipped)]
    return passed._replace(skipped=skipped, notices=notices)


def barred_by_an_account(user: str) -> Notice:
    message = (
        f"some texts stay out, because of an erasure here under the id {user}. That account is "
        "gone. It had some of these very facts, so memcli takes it for this user's. "
        "If you want the texts, keep their source."
    )
    return Notice(NOT_RESTORED, message)


def clears_in(timeline: Timeline) -> Clears:
    made = ((it, record) for record in timeline.records for it in record.tombstones)
    return {it.batch_name or it.revision: time_of(record) for it, record in made if is_clear(it)}


def _passing_its_own(
    state: State, saved: Saved, past: CommonPast, coming: Document, of_its_user: UsersForgets | None
) -> Change:
    own, change = forgets_since(state.tombstones, saved), Change("restore", coming)
    missed = of_its_user.missed_by(state.timeline) if of_its_user else None
    is_move_barred, releases = False, {}
    for forgets in filter(None, (own, missed)):
        erased_at = inf
        if any(map(is_clear, forgets.own)):
            users_clears = of_its_user.clears if of_its_user else {}
            erased_at = _when_all_was_erased(forgets, {**users_clears, **clears_in(state.timeline)})
        passed = _passing(state, saved, change.document, forgets, erased_at)
        change = passed._replace(skipped=[*change.skipped, *passed.skipped])
        is_from_elsewhere = past.is_of_another_memory or erased_at < saved.saved_at
        is_move_barred |= is_from_elsewhere and _has_a_clear_barred(forgets, passed.skipped)
        barring = _revisions_behind(passed.skipped, forgets, saved)
        for forget in (it for it in forgets.own if it.revision in barring):
            release = _release_of(state, forget, missed)
            erased = f"revision {release.arguments[0]} has erased"
            releases[release] = _how_to_let_in(erased, release)
    notices = [_BARRED_BY_A_CLEAR] if is_move_barred else []
    return change._replace(notices=[*notices, *releases.values()])


def _not_inherited(state: State, forgets: Tombstones) -> Tombstones:
    """The rest are this memory's own by now, or another agent's. A `release` there ends them."""
    here = Saved(None, state.tombstones)
    others = forgets_since(Tombstones(list(forgets.others), forgets.salt), here)
    return Tombstones(tombstones_new_to(state, forgets).own, forgets.salt, others.own)


def _without_its_revision(skipped: Skip) -> Skip:
    """In this memory's log, that number would stand for another change."""
    copy = skipped.copy()
    copy.pop("revision", None)
    return copy


def _when_all_was_erased(forgets: Tombstones, clears: Clears) -> float:
    """The time of the last forget of everything. Infinity if there is none, or it has no date."""
    times = (clears.get(it.batch_name or it.revision, inf) for it in forgets.own if is_clear(it))
    return max(times, default=inf)


def _passing(
    state: State, saved: Saved, document: Document, forgets: Tombstones, erased_at: float
) -> Change:
    """A forget of everything spares the facts that were learned after it, on another server."""

    def is_spared(entry: Any) -> bool:
        return type(entry) is dict and (parse_time(entry.get("createdAt")) or 0) > erased_at

    # A backup from before that moment has nothing newer, whatever its facts' dates say.
    if erased_at >= saved.changed_at:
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


def _has_a_clear_barred(forgets: Tombstones, skipped: Sequence[Skip]) -> bool:
    """The skip of a summary may have no revision, and then any of the `forgets` may be why."""
    clears = forgets.where(is_clear).revisions
    barred = (skip.get("revision") for skip in skipped if skip["reason"] == "forgotten")
    return bool(clears) and any(revision is None or revision in clears for revision in barred)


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


def _revisions_behind(skipped: Sequence[Skip], forgets: Tombstones, saved: Saved) -> set[int]:
    """The skip of a part of a summary does not say which revision has erased that."""
    forgotten = [skip for skip in skipped if skip["reason"] == "forgotten"]
    revisions = {skip["revision"] for skip in forgotten if "revision" in skip}
    if any(map(is_of_a_summary, forgotten)):
        texts = summaries_of(saved.document or {}).values()
        for tombstone in forgets.of_user.own:
            if any(map(Tombstones([tombstone], forgets.salt).is_mentioned_in, texts)):
                revisions.add(tombstone.revision)
    return revisions


def _how_to_let_in(erased: str, release: str) -> Notice:
    """`status` does not list a forget whose hold has ended, such as a crew's `reset`."""
    advice = "To bring back what {}, run {}, and then this again."
    return Notice("skipped", Message(advice, erased, release))


def _release_of(state: State, forget: Tombstone, missed: Tombstones | None) -> Command:
    """A forget over all of a user's agents keeps a text out of their summaries until all end it.

    One that this agent has `missed` is the default agent's to end.
    """
    home, place = locate.place_of(state.path or "")
    users = missed.own if missed else []
    of_its_batch = (it for it in users if it.batch and it.batch_name == forget.batch_name)
    of_its_user = forget if forget in users else next(of_its_batch, None)
    revision = str((of_its_user or forget).revision)
    if place.user and (of_its_user or (forget.batch and place.agent is None)):
        return Command("release", revision, options=["--user", place.user], home=home)
    if of_its_user:
        return Command("release", revision, file=Bucket.at(place.path).manifest)
    return Command("release", revision)
