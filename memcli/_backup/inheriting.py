"""Giving a user's new account the forgets of their deleted one, so that its model is held too."""

from collections.abc import Hashable

from memcli._backup.committing import MemoryRestore
from memcli._backup.corrections import renaming_those_made_there
from memcli._backup.later_forgets import AccountsForgets, OtherForgets, barred_by_an_account
from memcli._backup.saved import Saved, missing_holds, origin_of
from memcli._backup.sources import Source
from memcli._core.changes.change import State
from memcli._core.document import Document, facts_of
from memcli._core.history.tombstone import Tombstone, is_clear
from memcli._core.history.tombstones import Tombstones
from memcli._core.summaries.sections import summaries_of
from memcli._store.request import Options
from memcli._store.store import Store


def inherit(store: Store, source: Source, account: AccountsForgets, options: Options) -> None:
    """In a revision of their own, before the restore, so that a `release` ends only these."""
    forgets = store.read(lambda state: _to_inherit(state, account.tombstones), whole=True)
    if not forgets.own:
        return
    holds = Saved(None, forgets, source.saved.has_its_summaries)
    job = MemoryRestore(store, source._replace(saved=holds), OtherForgets(), is_moved=False)
    job.run(options, is_absent=False)
    coming = renaming_those_made_there(source.saved.document or {}, forgets)
    if not source.saved.has_its_summaries:
        coming = {"facts": facts_of(coming)}
    if _bear_on(coming, forgets):
        store.warn(barred_by_an_account(account.user))


def _to_inherit(state: State, forgets: Tombstones) -> Tombstones:
    """None that would erase something here: only the facts say whose account that was.

    Nor a forget of everything, which has most often only tidied up after the user's move.
    """
    by_forget: dict[Hashable, list[Tombstone]] = {}
    for tombstone in forgets.own:
        by_forget.setdefault(origin_of(tombstone, forgets.salt), []).append(tombstone)
    may_erase = _bear_on(state.document, Tombstones(forgets.own, forgets.salt))
    harmless: list[Tombstone] = []
    for own in (it for it in by_forget.values() if not any(map(is_clear, it))):
        if not (may_erase and _bear_on(state.document, Tombstones(own, forgets.salt))):
            harmless += own
    missing = missing_holds(state, Saved(None, Tombstones(harmless, forgets.salt)))
    return Tombstones(missing, forgets.salt)


def _bear_on(document: Document, forgets: Tombstones) -> bool:
    if any(map(forgets.bear_on, facts_of(document))):
        return True
    return any(map(forgets.is_mentioned_in, summaries_of(document).values()))
