"""What a restore makes of a memory, given the one in the archive."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import inf
from typing import NamedTuple

from memcli._core.changes.change import Change, State
from memcli._core.changes.draft import Draft
from memcli._core.diagnostics import Command, Message
from memcli._core.document import (
    ABOUT_THE_FILE,
    Document,
    empty_document,
    entries_of,
    facts_of,
    secrets_in_memory,
)
from memcli._core.erasure.scrubbing import Eraser
from memcli._core.errors import Notice
from memcli._core.facts import id_of, ids_of, text_of
from memcli._core.history.digests import Salt
from memcli._core.history.record import Record, Replacing, Skip, is_of_a_summary
from memcli._core.history.timeline import Timeline
from memcli._core.history.tombstone import Erasure, Tombstone, is_clear, is_in_force
from memcli._core.history.tombstones import Tombstones
from memcli._core.merging.merge import with_present_versions
from memcli._core.merging.reconcile import restored_without
from memcli._core.messages import listed, shown_whole
from memcli._core.summaries.sections import section_of, summaries_of, with_section
from memcli._core.times import parse_time
from memcli._disk import locate

_Origin = tuple[str | None, int | None]  # a salt, and a revision in the history that has it


class Saved(NamedTuple):
    """One memory, as the archive has it."""

    document: Document | None  # None for an agent that was deleted, and has only its holds
    tombstones: Tombstones  # its salt is blank if it had no history
    has_its_summaries: bool = True  # False if the user's default agent brings them


class UsersForgets(NamedTuple):
    """The default agent's forgets since the backup, and by revision when each was made."""

    tombstones: Tombstones
    times: Mapping[int, float]

    @classmethod
    def of(cls, timeline: Timeline, saved: Saved) -> "UsersForgets":
        times = {r.revision: _time_of(r) for r in timeline.records if r.tombstones}
        forgets = forgets_since(timeline.tombstones, saved)
        return cls(Tombstones(forgets.own, forgets.salt), times)

    def missed_by(self, agent: Timeline | None) -> Tombstones:
        """Those from when history knew no such agent, so that `--all-files` could not reach it."""
        records = agent.records if agent else []
        if agent and records and not agent.start.had(agent.agent):
            records = [r for r in records if r.is_this_agents and not r.is_start]
        known_since = _time_of(records[0]) if records else inf
        return self.tombstones.where(lambda it: self.times.get(it.revision, 0) < known_since)


def put_back(
    state: State,
    saved: Saved,
    normalize: Callable[[Document, Document], Document],
    of_its_user: UsersForgets | None = None,
) -> Change:
    change = Change("restore", state.document)
    if saved.document is not None:
        change = change._replace(document=_wanted(state, saved.document, saved.has_its_summaries))
        missed = [of_its_user.missed_by(state.timeline)] if of_its_user else []
        for forgets in (forgets_since(state.tombstones, saved), *missed):
            passed = restored_without(state, change.document, forgets)
            document = Eraser(forgets, state.document).document(passed.document)
            change = passed._replace(document=document, skipped=[*change.skipped, *passed.skipped])
        document = _with_twins_of_forgotten(state, saved.document, change)
        # The eraser has also cut the present summaries, which may not be this memory's to change.
        document = _wanted(state, document, saved.has_its_summaries)
        document = normalize(state.document, _with_present_times(state, document))
        change = change._replace(document=with_present_versions(state, document))
    else:
        change = change._replace(document=_without_forgotten(state, saved))
    holds = missing_holds(state, saved)
    if saved.tombstones.salt.value != state.salt.value:
        change = change._replace(kind=Replacing(lacks_its_log=True))
    if saved.tombstones.salt.value not in ("", *(salt.value for salt in state.salt.all)):
        message = "it cannot take the backup's log, so only the backup's holds come along"
        change = change._replace(notices=[Notice("log_not_restored", message)])
    if any(hold.erasure for hold in holds):
        change = change._replace(notices=[*change.notices, *_erased_for_good(state, saved, change)])
    change = change._replace(
        notices=[*change.notices, *_how_to_let_in(state, saved, change.skipped)]
    )
    details = {"holds": len({_origin(it, saved.tombstones.salt) for it in holds})}
    return change._replace(details=details).recorded_if(holds)


def forgets_since(present: Tombstones, saved: Saved) -> Tombstones:
    """The memory's forgets that the backup knows nothing of, unless they were released."""
    is_known = _among(saved.tombstones.of_user.own, saved.tombstones.salt, present.salt)
    batches = {tombstone.batch_name for tombstone in saved.tombstones.own if tombstone.batch}
    return present.unreleased.where(lambda it: not (is_known(it) or it.batch_name in batches))


def missing_holds(state: State, saved: Saved) -> list[Tombstone]:
    """The backup's holds that the memory knows nothing of. One that it has released is known."""
    salt = saved.tombstones.salt
    is_known = _among(state.tombstones.own, state.salt, salt)
    missing = (t for t in saved.tombstones.own if is_in_force(t, state.now) and not is_known(t))
    return [tombstone.copied(salt.value) for tombstone in missing]


def _wanted(state: State, saved: Document, with_summaries: bool) -> Document:
    present = state.document
    if not with_summaries:
        return {**present, "facts": entries_of(saved)}
    rest = {key: value for key, value in saved.items() if key not in ABOUT_THE_FILE}
    kept = {key: value for key, value in present.items() if key in rest or key in ABOUT_THE_FILE}
    return {**kept, **rest, "facts": entries_of(saved)}


def _without_forgotten(state: State, saved: Saved) -> Document:
    """The present memory, less what the backup has forgotten without its knowing."""
    is_known = _among(state.tombstones.own, state.salt, saved.tombstones.salt)
    forgets = saved.tombstones.blocking_content.where(lambda it: not is_known(it))
    if not forgets.own:
        return state.document
    facts = [entry for entry in entries_of(state.document) if not forgets.matching(entry)]
    # A forget of everything has named its texts. It did not mean those that it never saw.
    eraser = Eraser(forgets.where(lambda it: not is_clear(it)), empty_document())
    clean = eraser.document({**state.document, "facts": facts})
    return _wanted(state, clean, saved.has_its_summaries)


def _with_twins_of_forgotten(state: State, saved: Document, change: Change) -> Document:
    """If the backup's fact stays out, the one stays that a person has added again since."""
    left_out = {skip["id"] for skip in change.skipped if skip["reason"] == "forgotten"}
    facts = [fact for fact in facts_of(saved) if id_of(fact) in left_out]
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


def _erased_for_good(state: State, saved: Saved, change: Change) -> list[Notice]:
    """The backup's forgets also erase what this memory has learned since, and no undo helps."""
    forgets, kept = saved.tombstones.blocking_content, ids_of(entries_of(change.document))
    going = (fact for fact in facts_of(state.document) if id_of(fact) not in kept)
    secrets = secrets_in_memory(state.document)
    texts = [f'"{shown_whole(text_of(it), secrets)}"' for it in going if forgets.matching(it)]
    message = f"a forget that comes with the backup erases these for good: {listed(texts, 20)}"
    return [Notice("lost", message)] if texts else []


def _with_present_times(state: State, document: Document) -> Document:
    """A summary that says what it says now is no change."""
    present = summaries_of(state.document)
    for name, text in summaries_of(document).items():
        section = section_of(state.document, name)
        if text == present[name] and isinstance(section, dict) and section_of(document, name):
            document = with_section(document, name, section)
    return document


def _time_of(record: Record) -> float:
    return parse_time(record.time) or 0


def _among(known: Iterable[Tombstone], salt: Salt, other: Salt) -> Callable[[Tombstone], bool]:
    """A test for whether a tombstone of the `other` history is one of these."""
    by_origin: dict[_Origin, list[Tombstone]] = {}
    for tombstone in known:
        by_origin.setdefault(_origin(tombstone, salt), []).append(tombstone)
    return lambda one: any(_is_alike(one, it) for it in by_origin.get(_origin(one, other), ()))


def _origin(tombstone: Tombstone, salt: Salt) -> _Origin:
    copy = tombstone.copied(salt.value)
    return copy.salt, copy.origin


def _is_alike(one: Tombstone, other: Tombstone) -> bool:
    """Two copies of a history can part, and use a number twice. And a revival takes digests off."""
    first, second = _digests_of(one), _digests_of(other)
    is_same_kind = one.selection == other.selection and bool(one.erasure) == bool(other.erasure)
    return is_same_kind and (first <= second or second <= first)


def _digests_of(tombstone: Tombstone) -> set[str]:
    named, erasure = tombstone.named, tombstone.erasure or Erasure()
    return {*named.ids, *named.texts, *erasure.reached, *erasure.phrases, *erasure.cuts}
