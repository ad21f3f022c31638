"""One memory as an archive has it, and which of its tombstones the present memory shares."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from memcli._core.changes.change import State
from memcli._core.document import Document, empty_document, entries_of
from memcli._core.erasure.scrubbing import Eraser
from memcli._core.facts import ids_of
from memcli._core.history.digests import Salt
from memcli._core.history.timeline import Timeline
from memcli._core.history.tombstone import Erasure, Tombstone, is_clear, is_in_force
from memcli._core.history.tombstones import Tombstones

_Origin = tuple[str | None, int | None]  # a salt, and a revision in the history that has it


class Whose(NamedTuple):
    """How the archive's user stands to the one whose memory is restored."""

    has_other_id: bool
    is_named: bool  # False in a restore of everyone, which may not erase a user


THE_NAMED_USER = Whose(has_other_id=False, is_named=True)
NO_TOMBSTONES = Tombstones([], Salt(""))  # those of a memory with no history


class Saved(NamedTuple):
    """One memory, as the archive has it."""

    document: Document | None  # None for an agent that was deleted, and has only its holds
    tombstones: Tombstones  # its salt is blank if it had no history
    has_its_summaries: bool = True  # False if the user's default agent brings them
    changed_at: float = 0  # when it was last written
    saved_at: float = 0  # when the backup was made
    load_timeline: Callable[[], Timeline | None] = lambda: None  # None if it had no history
    whose: Whose = THE_NAMED_USER
    birthmark: str | None = None  # only if it had no history
    is_moving: bool = False  # it arrives with its history, so nothing has been learned here yet

    def fact_ids(self) -> set[str]:
        """Those that it has or had. One that deer-flow has just removed has no tombstone yet."""
        history = self.load_timeline()
        documents = self.document or {}, history.latest_document() if history else {}
        latest = (it for document in documents for it in ids_of(entries_of(document)))
        return {*latest, *self.tombstones.by_id}


def forgets_since(present: Tombstones, saved: Saved) -> Tombstones:
    """The memory's forgets that the backup knows nothing of, unless they were released."""
    is_known = _among(saved.tombstones.of_user.own, saved.tombstones.salt, present.salt)
    batches = {tombstone.batch_name for tombstone in saved.tombstones.own if tombstone.batch}
    return present.unreleased.where(lambda it: not (is_known(it) or it.batch_name in batches))


def tombstones_new_to(state: State, saved: Tombstones) -> Tombstones:
    """Those of a backup's that the memory knows nothing of."""
    if not saved.of_user.own:
        return saved
    is_known = _among(state.tombstones.own, state.salt, saved.salt)
    return saved.where(lambda it: not is_known(it))


def missing_holds(state: State, saved: Saved) -> list[Tombstone]:
    """The backup's holds, of deletes and of forgets, that the memory has never had."""
    in_force = saved.tombstones.where(lambda it: is_in_force(it, state.now))
    return [it.copied(in_force.salt.value) for it in tombstones_new_to(state, in_force).own]


def without_the_backups_forgets(state: State, saved: Saved) -> Document:
    """The present memory, less what has been forgotten only in the backup."""
    forgets = tombstones_new_to(state, saved.tombstones.blocking_content)
    if not forgets.own:
        return state.document
    facts = [entry for entry in entries_of(state.document) if not forgets.matching(entry)]
    # A forget of everything has named its texts. It did not mean those that it never saw.
    eraser = Eraser(forgets.where(lambda it: not is_clear(it)), empty_document())
    return eraser.document({**state.document, "facts": facts})


def origin_of(tombstone: Tombstone, salt: Salt) -> _Origin:
    copy = tombstone.copied(salt.value)
    return copy.salt, copy.origin


def _among(known: Iterable[Tombstone], salt: Salt, other: Salt) -> Callable[[Tombstone], bool]:
    """A test for whether a tombstone of the `other` history is one of these."""
    by_origin: dict[_Origin, list[Tombstone]] = {}
    for tombstone in known:
        by_origin.setdefault(origin_of(tombstone, salt), []).append(tombstone)
    return lambda one: any(_is_alike(one, it) for it in by_origin.get(origin_of(one, other), ()))


def _is_alike(one: Tombstone, other: Tombstone) -> bool:
    """Two copies of a history can part, and use a number twice. And a revival takes digests off."""
    first, second = _digests_of(one), _digests_of(other)
    is_same_kind = one.selection == other.selection and bool(one.erasure) == bool(other.erasure)
    return is_same_kind and (first <= second or second <= first)


def _digests_of(tombstone: Tombstone) -> set[str]:
    named, erasure = tombstone.named, tombstone.erasure or Erasure()
    return {*named.ids, *named.texts, *erasure.reached, *erasure.phrases, *erasure.cuts}
