"""Laying what is left of a damaged file over the last commit, when its base is unknown.

What the file lacks proves nothing then. So only what is new in it is taken.
"""

from collections.abc import Iterable
from typing import Any

from memcli._core.changes.change import Change, State, skip, stopped
from memcli._core.codec import dump_line, same
from memcli._core.document import STAMP_KEYS, Document, entries_of, facts_of
from memcli._core.facts import (
    WORDING,
    RawFact,
    duplicate_key,
    has_erased_text,
    id_of,
    is_wholly_erased,
    without_bookkeeping,
)
from memcli._core.history import delta as deltas
from memcli._core.history.delta import ABSENT
from memcli._core.history.record import Record, Skip
from memcli._core.history.tombstone import Tombstone, is_clear, is_holding
from memcli._core.history.write_filter import QUEUED, WriteFilter
from memcli._core.merging.merge import Rules, merge, side_texts_dropped
from memcli._core.summaries.sections import GROUPS, summaries_of, summary_field, with_summaries


class Past:
    """What history knows to be out of date: the values that records changed, and deleted facts."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.deleted_ids: set[str] = set()
        self._values: set[tuple[str, str, bytes]] = set()
        self._unknown: set[str] = set()  # facts that were forgotten, so may have had any value
        self._unworded: set[str] = set()  # and those of which only a wording was
        for record in records:
            delta = record.delta
            self._note("", {**delta["before"], **summaries_of(delta["before"])})
            for old in (*deltas.deleted(delta), *(old for old, _ in deltas.updated(delta))):
                self._note(id_of(old), old if isinstance(old, dict) else {})
                if has_erased_text(old):
                    (self._unknown if is_wholly_erased(old) else self._unworded).add(id_of(old))
            self.deleted_ids.update(filter(None, map(id_of, deltas.deleted(delta))))
            self.deleted_ids.difference_update(map(id_of, deltas.added(delta)))

    def had(self, owner: str, key: str, value: Any) -> bool:
        """`owner` is a fact's id, or "" for a summary or another key of the document."""
        is_unknown = owner in self._unknown or (key in WORDING and owner in self._unworded)
        return (bool(owner) and is_unknown) or (owner, key, dump_line(value)) in self._values

    def _note(self, owner: str, values: dict[str, Any]) -> None:
        self._values.update((owner, key, dump_line(value)) for key, value in values.items())


def laid_over(state: State, found: Document) -> Change:
    overlay, current = _Overlay(state), state.document
    if tombstone := _erasure_that_may_be_later(state, found):
        names = [name for name, text in summaries_of(found).items() if text]
        skipped = [stopped(None, tombstone, field=summary_field(name)) for name in names]
        return Change("repair", current, skipped + [stopped(f, tombstone) for f in facts_of(found)])
    keys = (key for key in found if key not in (*GROUPS, *STAMP_KEYS))
    others = {key: found[key] for key in keys if not overlay.past.had("", key, found[key])}
    edit = with_summaries(current, overlay.new_summaries(found), None)
    edit = {**edit, **others, "facts": overlay.facts(found)}
    document, overruled, _ = merge(current, edit, current, Rules(state, overlay.write_filter))
    return Change("repair", document, overlay.skipped + overruled)


def _erasure_that_may_be_later(state: State, found: Document) -> Tombstone | None:
    """A `forget --everything`, unless the file has something that was written since.

    That forget leaves nothing to know an old text by, so any other file counts as older than it.
    """
    tombstone = next(filter(is_clear, reversed(state.tombstones.erasing.own)), None)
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
        later = tombstones.where(lambda it: not it.selection or is_holding(it, state.now))
        self.write_filter = WriteFilter(later, tombstones.where(lambda _: False), QUEUED, state.now)
        self.skipped: list[Skip] = []

    def new_summaries(self, found: Document) -> dict[str, str]:
        current, news = summaries_of(self.state.document), {}
        for name, text in summaries_of(found).items():
            # History has its old summaries only without the sentences that were forgotten since.
            remains = self.state.tombstones.erasing.cleaned(text)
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
        fields = without_bookkeeping(theirs).items()
        differing = {key: value for key, value in fields if not same(value, ours.get(key, ABSENT))}
        news = {k: v for k, v in differing.items() if not self.past.had(id_of(ours), k, v)}
        if len(news) < len(differing):
            self.skipped.append(skip("outdated", {"id": id_of(ours)}))
        return {**ours, **news}
