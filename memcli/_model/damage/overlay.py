"""Laying what is left of a damaged file over the last commit, when its base is unknown.

What the file lacks proves nothing then. So only what is new in it is taken.
"""

from typing import Any

from memcli._model.changes.change import Change, State, skip, stopped
from memcli._model.damage.past import Past
from memcli._model.history.delta import ABSENT
from memcli._model.history.gate import QUEUED, Gate
from memcli._model.history.timeline import Skip
from memcli._model.history.tombstones import Tombstone, is_clear, is_holding
from memcli._model.merging.merge import Rules, merge, side_texts_dropped
from memcli._model.merging.summaries import summary_field
from memcli._model.values.codec import same
from memcli._model.values.document import (
    FACT_BOOKKEEPING,
    GROUPS,
    STAMP_KEYS,
    Document,
    RawFact,
    duplicate_key,
    entries_of,
    facts_of,
    id_of,
    summaries_of,
    with_summaries,
)


def laid_over(state: State, found: Document) -> Change:
    overlay, current = _Overlay(state), state.document
    if stone := _erasure_that_may_be_later(state, found):
        names = [name for name, text in summaries_of(found).items() if text]
        skipped = [stopped(None, stone, field=summary_field(name)) for name in names]
        return Change("repair", current, skipped + [stopped(f, stone) for f in facts_of(found)])
    others = {
        key: value
        for key, value in found.items()
        if key not in (*GROUPS, *STAMP_KEYS) and not overlay.past.had("", key, value)
    }
    edit = with_summaries(current, overlay.new_summaries(found), None)
    edit = {**edit, **others, "facts": overlay.facts(found)}
    document, overruled, _ = merge(current, edit, current, Rules(state, overlay.gate))
    return Change("repair", document, overlay.skipped + overruled)


def _erasure_that_may_be_later(state: State, found: Document) -> Tombstone | None:
    """`forget --everything` leaves nothing to know an old text by. So a file counts as older than
    it, unless the file has something that was written since.
    """
    stone = next(filter(is_clear, reversed(state.graveyard.erased.stones)), None)
    ours, theirs = (
        {*map(id_of, facts_of(document)), *summaries_of(document).values()} - {""}
        for document in (state.document, found)
    )
    return stone if ours.isdisjoint(theirs) else None


class _Overlay:
    """Tells what is new in the file from what a stale copy would have."""

    def __init__(self, state: State) -> None:
        self.state, self.past, dead = state, Past(state.timeline.records), state.graveyard
        # The file may be older than any delete. But a past `clear` must not stop every new fact.
        later = dead.where(lambda stone: "selection" not in stone or is_holding(stone, state.now))
        self.gate = Gate(later, dead.where(lambda _: False), QUEUED, state.now)
        self.skipped: list[Skip] = []

    def new_summaries(self, found: Document) -> dict[str, str]:
        current, news = summaries_of(self.state.document), {}
        for name, text in summaries_of(found).items():
            # History has its old summaries only without the sentences that were forgotten since.
            remains = self.state.graveyard.erased.cleaned(text)
            if remains and not any(self.past.had("", name, form) for form in (text, remains)):
                news[name] = text
            elif text not in ("", current[name]):
                self.skipped.append(skip("outdated", None, field=summary_field(name)))
        return news

    def facts(self, found: Document) -> list[Any]:
        entries = list(entries_of(self.state.document))
        texts, ids = set(map(duplicate_key, entries)), set(map(id_of, entries))
        unmatched = {id_of(e) or duplicate_key(e): n for n, e in enumerate(entries)}
        for fact in facts_of(found):
            position = unmatched.pop(id_of(fact) or duplicate_key(fact), None)
            if position is not None and isinstance(entries[position], dict):
                entries[position] = self._updated(entries[position], fact)
            elif stone := self.state.graveyard.by_id.get(id_of(fact)):
                self.skipped.append(stopped(fact, stone))
            elif duplicate_key(fact) not in texts:
                entries.append({**fact, "id": None} if id_of(fact) in ids else fact)
        return entries

    def _updated(self, ours: RawFact, found: RawFact) -> RawFact:
        theirs = self.gate.trimmed(found, [ours])
        self.skipped += side_texts_dropped(found, theirs)
        differing = {
            key: value
            for key, value in theirs.items()
            if key not in FACT_BOOKKEEPING and not same(value, ours.get(key, ABSENT))
        }
        news = {k: v for k, v in differing.items() if not self.past.had(id_of(ours), k, v)}
        if len(news) < len(differing):
            self.skipped.append(skip("outdated", {"id": id_of(ours)}))
        return {**ours, **news}
