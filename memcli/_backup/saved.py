"""One memory as an archive has it, and which of its tombstones the present memory shares."""

from collections.abc import Callable, Container, Iterable
from typing import NamedTuple

from memcli._core.changes.change import State
from memcli._core.document import Document, empty_document, entries_of
from memcli._core.erasure.scrubbing import Eraser
from memcli._core.history.digests import Salt
from memcli._core.history.tombstone import Erasure, Tombstone, is_clear, is_in_force
from memcli._core.history.tombstones import Tombstones

_Origin = tuple[str | None, int | None]  # a salt, and a revision in the history that has it


class Saved(NamedTuple):
    """One memory, as the archive has it."""

    document: Document | None  # None for an agent that was deleted, and has only its holds
    tombstones: Tombstones  # its salt is blank if it had no history
    has_its_summaries: bool = True  # False if the user's default agent brings them
    changed_at: float = 0  # when it was last written
    recorded_ids: Container[str] = ()  # of its facts, now and at its last commit
    is_of_another_id: bool = False  # the user has a different one in the home that is restored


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


def without_what_it_forgot(state: State, saved: Saved) -> Document:
    """The present memory, less what the backup has forgotten without its knowing."""
    is_known = _among(state.tombstones.own, state.salt, saved.tombstones.salt)
    forgets = saved.tombstones.blocking_content.where(lambda it: not is_known(it))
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
