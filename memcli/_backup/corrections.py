"""Facts that one server has forgotten for a word, and that the other has corrected.

Such a forget also names the ids that it took. But a correction that no longer has the word is
nothing that anybody has asked to forget.
"""

from typing import Any

from memcli._backup.saved import Saved, origin_of
from memcli._core.changes.change import State
from memcli._core.document import Document, entries_of, facts_of
from memcli._core.facts import RawFact, duplicate_key, id_of
from memcli._core.history.tombstone import Tombstone, is_clear
from memcli._core.history.tombstones import Tombstones


def sparing_those_made_here(state: State, saved: Saved) -> Saved:
    """The backup, as if it had the present corrections, and had never forgotten their ids."""
    forgets = saved.tombstones.blocking_content
    corrected = _corrected_in(state.document, forgets)
    if not corrected:
        return saved
    by_words = {origin_of(it, forgets.salt) for it in _by_words(forgets).own}

    def sparing(tombstone: Tombstone) -> Tombstone:
        if tombstone.selection or origin_of(tombstone, forgets.salt) not in by_words:
            return tombstone
        ids = [it for it in tombstone.named.ids if it not in corrected]
        return tombstone._replace(stops=tombstone.named._replace(ids=ids))

    document = saved.document
    if document is not None:
        others = [it for it in entries_of(document) if id_of(it) not in corrected]
        texts = set(map(duplicate_key, others))
        lacking = (it for it in corrected.values() if duplicate_key(it) not in texts)
        document = {**document, "facts": [*others, *lacking]}
    own = list(map(sparing, saved.tombstones.own))
    tombstones = Tombstones(own, saved.tombstones.salt, saved.tombstones.others)
    return saved._replace(document=document, tombstones=tombstones)


def renaming_those_made_there(in_backup: Document, forgets: Tombstones) -> Document:
    """The backup's corrections get other ids, since the `forgets` here have erased theirs."""
    corrected = _corrected_in(in_backup, forgets)

    def renamed(entry: Any) -> Any:
        return {**entry, "id": f"{id_of(entry)}_corrected"} if id_of(entry) in corrected else entry

    return {**in_backup, "facts": list(map(renamed, entries_of(in_backup)))}


def _corrected_in(document: Document, forgets: Tombstones) -> dict[str, RawFact]:
    taken = _by_words(forgets).by_id
    if not taken:
        return {}
    facts = (fact for fact in facts_of(document) if id_of(fact) in taken)
    return {id_of(fact): fact for fact in facts if not forgets.matching(fact, by_id=False)}


def _by_words(forgets: Tombstones) -> Tombstones:
    """Each such forget has a tombstone for its selection, and one for the facts that it took."""
    selecting = (it for it in forgets.own if it.selection and not is_clear(it))
    origins = {origin_of(it, forgets.salt) for it in selecting}
    return forgets.where(lambda it: origin_of(it, forgets.salt) in origins)
