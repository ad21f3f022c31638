"""Taking forgotten texts out of what is kept: history, skips, and copies of the file.

It works from tombstones alone, never from the texts, so that a later process can finish an
erasure that was interrupted.
"""

import re
from collections.abc import Callable, Collection
from functools import cache, cached_property
from typing import Any

from memcli._core import codec
from memcli._core.acceptance import KEY as ACCEPTED
from memcli._core.acceptance import without_stale_mark
from memcli._core.document import (
    DOCUMENT_KEYS,
    FACT_KEYS,
    GROUPS,
    SECTION_KEYS,
    WORDING,
    Document,
    Erased,
    entries_of,
    id_of,
    is_erased,
    place_of_section,
    section_of,
    side_texts_of,
    summaries_of,
    text_of,
    texts_in,
    with_summaries,
    without_side_texts,
)
from memcli._core.errors import UnreadableError
from memcli._core.history.broken_copies import BrokenCopies
from memcli._core.history.delta import FactStep, added
from memcli._core.history.timeline import Record, Skip, Timeline
from memcli._core.history.tombstones import Tombstone, Tombstones, is_clear
from memcli._text.folding import fold


def unmarked(holder: Any) -> Any:
    """Without the mark of `audit --accept`, if that has the check of a text which is gone."""
    texts = [text_of(holder), *side_texts_of(holder)]
    return type(holder)(without_stale_mark(holder, texts)) if ACCEPTED in holder else holder


def with_clean_summaries(keys: Document, clean: Callable[[str], str], time: str | None) -> Document:
    for name, text in summaries_of(keys).items():
        if text and (kept := clean(text)) != text:
            keys = with_summaries(keys, {name: kept}, time)
            section_of(keys, name).pop(ACCEPTED, None)  # a new dict, which nobody else has yet
    return keys


class SummaryEraser:
    """Erases from what a user's agents share: the summaries, and unknown keys beside them."""

    def __init__(self, tombstones: Tombstones, live: Document) -> None:
        self.erased, self._live = tombstones.erased.of_user, live
        self._keys = _UnknownKeys(self.erased)
        self.takes_everything = self._keys.takes_everything
        self.text = cache(self._text)

    def top_level(self, keys: Document) -> Document:
        clean = with_clean_summaries(keys, self.text, None)
        clean = self._keys.cleaned(clean, self._live, DOCUMENT_KEYS)
        known = [place_of_section(name)[1] for name in summaries_of(clean)]
        for name in GROUPS:
            if isinstance(group := clean.get(name), dict):
                live = now if isinstance(now := self._live.get(name), dict) else {}
                group = {
                    key: self._keys.cleaned(value, live.get(key), SECTION_KEYS)
                    for key, value in self._keys.cleaned(group, live, known).items()
                }
                clean = {**clean, name: group}
        return clean

    def _text(self, text: str) -> str:
        return "" if self.takes_everything else self.erased.cleaned(text)


class Eraser:
    """Erases what one agent's `forget` tombstones name, and spares what its `live` memory has."""

    def __init__(
        self, tombstones: Tombstones, live: Document, summaries: SummaryEraser | None = None
    ) -> None:
        """Several agents' erasers can share one for the `summaries`, which remembers its work."""
        self._erased, self._live = tombstones.erased, live
        self._summaries = summaries or SummaryEraser(tombstones, live)
        self._keys = _UnknownKeys(self._erased)
        self._takes_everything = self._keys.takes_everything
        self.is_mentioned_in = cache(self._erased.is_mentioned_in)

    def record(self, record: Record) -> Record:
        delta = record["delta"]
        clean = record.copy()
        clean["delta"] = {
            "facts": list(map(self._step, delta["facts"])) if self._erased.own else delta["facts"],
            "before": self._summaries.top_level(delta["before"]),
            "after": self._summaries.top_level(delta["after"]),
        }
        if "skipped" in record:
            clean["skipped"] = list(map(self.skip, record["skipped"]))
        return clean

    def skip(self, skipped: Skip) -> Skip:
        clean = skipped.copy()
        value = skipped.get("value")
        is_summary = skipped["id"] is None and skipped.get("field", "").startswith(GROUPS)
        if is_summary and isinstance(value, str):
            clean["value"] = self._summaries.text(value)
            return clean
        texts = [skipped.get("content", ""), *texts_in(value)]
        if self._takes_everything or skipped["id"] in self._erased.by_id or self._has_any(texts):
            clean.pop("content", None)
            clean.pop("value", None)
        if (field := skipped.get("field", "")).startswith("metadata.") and (
            self._takes_everything or self._erased.has_literal_in(field.partition(".")[2])
        ):
            clean["field"] = "metadata"  # its key is a side text too
        return clean

    def document(self, document: Document) -> Document:
        """A copy of the memory. What was erased is left out, as if it had been deleted."""
        clean = self._summaries.top_level(document)
        if not isinstance(document.get("facts"), list):
            return clean
        entries = map(self._entry_of_copy, entries_of(document))
        kept = (entry for entry in entries if not is_erased(entry))
        return {**clean, "facts": list(map(self._without_unknown_keys, kept))}

    def copy(self, raw: bytes) -> bytes | None:
        """A kept file without the forgotten texts; None if that cannot be made sure of."""
        if not self._erased.of_user.own:
            return raw
        if self._takes_everything:
            return None
        try:
            document = codec.parse(raw)
        except UnreadableError:
            document = None
        if not isinstance(document, dict) or not document.keys() & {"facts", *GROUPS}:
            return None if self._summaries.takes_everything else self._broken_copies.cleaned(raw)
        clean = self.document(document)
        return raw if codec.same(clean, document) else codec.dump(clean)

    def _step(self, step: FactStep) -> FactStep:
        clean = step.copy()
        for side in ("before", "after"):
            if side in step:
                clean[side] = self._without_unknown_keys(self._version(step[side]))
        return clean

    def _version(self, entry: Any) -> Any:
        """A fact as history has it. `forget` has named the facts that it reaches."""
        fact_id = id_of(entry)
        if not self._is_live(entry) and (
            self._takes_everything
            or fact_id in self._erased.by_id
            or (not fact_id and self._erased.matching(entry))
        ):
            return Erased(id=entry["id"]) if fact_id else Erased()
        # Format 1 did not name them, so an erasure that it left unfinished reaches them all.
        if fact_id not in self._reached and not self._erased.has_old_phrases:
            return entry if fact_id else self._erased.trimmed(entry)
        entry = without_side_texts(entry, self._erased.has_literal_in)
        if self._is_live(entry) or not self._has_any([text_of(entry)]):
            return unmarked(entry)
        return unmarked(Erased({key: value for key, value in entry.items() if key not in WORDING}))

    def _entry_of_copy(self, entry: Any) -> Any:
        """A copy may have facts that history never saw, so the tombstones have to match them."""
        if self._is_live(entry) or not self._erased.matching(entry):
            return self._erased.trimmed(entry)
        return self._live_by_id.get(id_of(entry), Erased())

    def _without_unknown_keys(self, entry: Any) -> Any:
        return self._keys.cleaned(entry, self._live_by_id.get(id_of(entry)), FACT_KEYS)

    def _has_any(self, texts: list[str]) -> bool:
        """Whether one of these is a forgotten text, or has a forgotten literal in it."""
        return any(
            self._erased.is_erased_text(text) or self._erased.has_literal_in(text)
            for text in filter(None, texts if self._erased.own else ())
        )

    def _is_live(self, entry: Any) -> bool:
        return fold(text_of(entry)) in map(fold, self._live_texts.get(id_of(entry), ()))

    @cached_property
    def _live_texts(self) -> dict[str, list[str]]:
        texts: dict[str, list[str]] = {}
        for entry in entries_of(self._live):
            texts.setdefault(id_of(entry), []).append(text_of(entry))
        return texts

    @cached_property
    def _live_by_id(self) -> dict[str, Any]:
        return {id_of(entry): entry for entry in entries_of(self._live) if id_of(entry)}

    @cached_property
    def _reached(self) -> set[str]:
        return {
            fact_id for tombstone in self._erased.own for fact_id in tombstone.get("reached", ())
        }

    @cached_property
    def _broken_copies(self) -> BrokenCopies:
        doomed = {*self._erased.by_id, *self._reached}
        texts = {text for versions in self._live_texts.values() for text in versions}
        return BrokenCopies(doomed, self._live_by_id, texts, self.is_mentioned_in)


class _UnknownKeys:
    """Erases from the keys that memcli gives no meaning to."""

    def __init__(self, erased: Tombstones) -> None:
        def names_only_a_text(tombstone: Tombstone) -> bool:
            selection: Any = tombstone.get("selection", {})
            is_narrowed = any(map(selection.get, ("terms", "bounds", "without")))
            return "literal" in selection and not is_narrowed

        self.takes_everything = any(map(is_clear, erased.own))
        self._texts = erased.where(names_only_a_text)

    def cleaned(self, holder: Any, live: Any, known: Collection[str]) -> Any:
        """Drop each unknown key that has a forgotten text, unless the live memory has it too."""
        if not isinstance(holder, dict) or not (self.takes_everything or self._texts.own):
            return holder
        now = live if isinstance(live, dict) else {}
        unwanted = [
            key
            for key, value in holder.items()
            if key not in known and not codec.same(value, now.get(key))
            if self.takes_everything or any(map(self._texts.has_literal_in, texts_in(value)))
        ]
        kept = {key: value for key, value in holder.items() if key not in unwanted}
        return type(holder)(kept) if unwanted else holder


def age_of(raw: bytes, timeline: Timeline) -> int:
    """The revision that a copy stems from: by its stamp, or else the earliest that it can be."""
    found = re.findall(rb'(?:"id"|"revisionId"|(?m:^id))\s*:\s*"?([^"\s]+)', raw)
    names = {name.decode(errors="replace") for name in found}
    if stamped := timeline.newest(lambda record: record["id"] in names):
        return stamped["revision"]
    if not names and (counted := re.search(rb'"revision"\s*:\s*(\d{1,18})', raw)):
        return int(counted[1])  # it has no facts, so this is the document's own
    first_added = {
        id_of(entry): record["revision"]
        for record in reversed(timeline.records)
        for entry in added(record["delta"])
    }
    return max((first_added[name] for name in names & first_added.keys()), default=-1)
