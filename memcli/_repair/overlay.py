"""Laying what is left of a damaged file over the last commit, when its base is unknown.

What the file lacks proves nothing then. So only what is new in it is taken.
"""

from typing import Any

from memcli._core.changes.change import Change, State, skip, stopped
from memcli._core.codec import same
from memcli._core.document import (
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
from memcli._core.history.delta import ABSENT
from memcli._core.history.timeline import Skip
from memcli._core.history.tombstones import Tombstone, is_clear, is_holding
from memcli._core.history.write_filter import QUEUED, WriteFilter
from memcli._core.merging.merge import Rules, merge, side_texts_dropped, summary_field
from memcli._repair.past import Past


def laid_over(state: State, found: Document) -> Change:
    overlay, current = _Overlay(state), state.document
    if tombstone := _erasure_that_may_be_later(state, found):
        names = [name for name, text in summaries_of(found).items() if text]
        skipped = [stopped(None, tombstone, field=summary_field(name)) for name in names]
        return Change("repair", current, skipped + [stopped(f, tombstone) for f in facts_of(found)])
    others = {
        key: value
        for key, value in found.items()
        if key not in (*GROUPS, *STAMP_KEYS) and not overlay.past.had("", key, value)
    }
    edit = with_summaries(current, overlay.new_summaries(found), None)
    edit = {**edit, **others, "facts": overlay.facts(found)}
    document, overruled, _ = merge(current, edit, current, Rules(state, overlay.write_filter))
    return Change("repair", document, overlay.skipped + overruled)


def _erasure_that_may_be_later(state: State, found: Document) -> Tombstone | None:
    """`forget --everything` leaves nothing to know an old text by. So a file counts as older than
    it, unless the file has something that was written since.
    """
    tombstone = next(filter(is_clear, reversed(state.tombstones.erased.own)), None)
    ours, theirs = (
        {*map(id_of, facts_of(document)), *summaries_of(document).values()} - {""}
        for document in (state.document, found)
    )
    return tombstone if ours.isdisjoint(theirs) else None


class _Overlay:
    """Tells what is new in the file from what a stale copy would have."""

    def __init__(self, state: State) -> None:
        self.state, self.past, tombstones = state, Past(state.timeline.records), state.tombstones
        # The file may be older than any delete. But a past `clear` must not stop every new fact.
        later = tombstones.where(
            lambda tombstone: "selection" not in tombstone or is_holding(tombstone, state.now)
        )
        self.write_filter = WriteFilter(later, tombstones.where(lambda _: False), QUEUED, state.now)
        self.skipped: list[Skip] = []

    def new_summaries(self, found: Document) -> dict[str, str]:
        current, news = summaries_of(self.state.document), {}
        for name, text in summaries_of(found).items():
            # History has its old summaries only without the sentences that were forgotten since.
            remains = self.state.tombstones.erased.cleaned(text)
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
            elif tombstone := self.state.tombstones.by_id.get(id_of(fact)):
                self.skipped.append(stopped(fact, tombstone))
            elif duplicate_key(fact) not in texts:
                entries.append({**fact, "id": None} if id_of(fact) in ids else fact)
        return entries

    def _updated(self, ours: RawFact, found: RawFact) -> RawFact:
        theirs = self.write_filter.trimmed(found, [ours])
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
