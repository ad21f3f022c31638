"""Taking forgotten texts out of what is kept: history, skips, and copies of the file.

It works from tombstones alone, never from the texts, so that a later process can finish an
erasure that was interrupted.
"""

from collections.abc import Collection, Iterator
from functools import cache, cached_property
from typing import Any

from memcli._core import codec
from memcli._core.acceptance import KEY as ACCEPTED
from memcli._core.acceptance import accepting_only
from memcli._core.document import DEFAULT_AGENT, DOCUMENT_KEYS, Document, entries_of, facts_of
from memcli._core.erasure.copies import BrokenCopies, is_a_facts_file
from memcli._core.errors import UnreadableError
from memcli._core.facts import (
    FACT_KEYS,
    MISTAKE,
    WORDING,
    ErasedVersion,
    has_erased_text,
    id_of,
    text_of,
)
from memcli._core.history.delta import Delta, FactStep
from memcli._core.history.record import Record, Skip, is_of_a_summary
from memcli._core.history.tombstone import Tombstone, clears_summaries, is_clear
from memcli._core.history.tombstones import Tombstones
from memcli._core.side_texts import side_texts_of, texts_in, without_side_texts
from memcli._core.summaries.removals import Removed
from memcli._core.summaries.sections import (
    GROUPS,
    SECTION_KEYS,
    place_of_section,
    summaries_of,
    with_clean_summaries,
)
from memcli._core.summaries.stale import without_removed
from memcli._text.folding import fold


def without_stale_acceptance(holder: Any) -> Any:
    """Remove a fact's `accepted` key if it holds a hash of erased text."""
    texts = [text_of(holder), *side_texts_of(holder)]
    return type(holder)(accepting_only(holder, texts)) if ACCEPTED in holder else holder


class SummaryEraser:
    """Erases from what a user's agents share: the summaries, and unknown keys beside them."""

    def __init__(self, tombstones: Tombstones, live: Document) -> None:
        self.erased, self._live = tombstones.erasing.of_user, live
        self.takes_everything = any(map(clears_summaries, self.erased.own))
        self._keys = _UnknownKeys(self.erased, self.takes_everything)
        self.text = cache(self._text)

    def top_level(self, keys: Document) -> Document:
        clean: Document = with_clean_summaries(keys, self.text, None)
        clean = self._keys.cleaned(clean, self._live, DOCUMENT_KEYS)
        known = [place_of_section(name)[1] for name in summaries_of(clean)]
        for name in GROUPS:
            group, now = clean.get(name), self._live.get(name)
            if isinstance(group, dict):
                live = now if isinstance(now, dict) else {}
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
        """The erasers of a user's agents can share one for the `summaries`, to spare work."""
        self._erased, self._live = tombstones.erasing, live
        self._summaries = summaries or SummaryEraser(tombstones, live)
        self._takes_everything = any(map(is_clear, self._erased.own))
        self._keys = _UnknownKeys(self._erased, self._takes_everything)
        self.is_mentioned_in = cache(self._erased.is_mentioned_in)

    def record(self, record: Record) -> Record:
        """The record without the erased texts."""
        summaries = self._summaries if record.is_shared else self._summaries_of_json_file
        steps = record.delta["facts"]
        delta: Delta = {
            "facts": list(map(self._step, steps)) if self._erased.own else steps,
            "before": summaries.top_level(record.delta["before"]),
            "after": summaries.top_level(record.delta["after"]),
        }
        skipped = [self.skip(skip, summaries) for skip in record.skipped]
        return record._replace(delta=delta, skipped=skipped or ())

    def summary(self, text: str) -> str:
        return self._summaries.text(text)

    def skip(self, skipped: Skip, summaries: SummaryEraser | None = None) -> Skip:
        clean = skipped.copy()
        value = skipped.get("value")
        if is_of_a_summary(skipped) and isinstance(value, str):
            clean["value"] = (summaries or self._summaries).text(value)
            return clean
        texts = [skipped.get("content", ""), *texts_in(value)]
        if self._takes_everything or self._is_named(skipped) or self._has_any(texts):
            clean.pop("content", None)
            clean.pop("value", None)
        field = skipped.get("field", "")
        if field.startswith("metadata.") and (
            self._takes_everything or self._erased.has_literal_in(field.partition(".")[2])
        ):
            clean["field"] = "metadata"  # its key is a side text too
        return clean

    def document(self, document: Document) -> Document:
        """A copy of the memory, without what was erased, as if that had been deleted."""
        clean = self._summaries.top_level(document)
        if not isinstance(document.get("facts"), list):
            return clean
        clean = without_removed(clean, list(self._removed_from_copy(document)), self._live)
        entries = map(self._entry_of_copy, entries_of(document))
        kept = (entry for entry in entries if not has_erased_text(entry))
        return {**clean, "facts": list(map(self._without_unknown_keys, kept))}

    def cleaned_copy(self, raw: bytes) -> bytes | None:
        """A kept file without the forgotten texts; None if that cannot be made sure of."""
        if not self._erased.of_user.own:
            return raw
        if self._takes_everything:
            return None
        if self._erased.others and is_a_facts_file(raw):  # so no other agent's forget is about it
            return Eraser(Tombstones(self._erased.own, self._erased.salt), self._live).cleaned_copy(
                raw
            )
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
        """Erase from one version of a fact in history. `forget` has named those it reaches."""
        fact_id = id_of(entry)
        is_named = fact_id in self._erased.by_id if fact_id else self._erased.matching(entry)
        if (self._takes_everything or is_named) and not self._is_live(entry):
            return ErasedVersion(id=entry["id"]) if fact_id else ErasedVersion()
        if fact_id not in self._erased.by_reached and not self._erased.may_lack_ids:
            return entry if fact_id else self._erased.trimmed(entry)
        entry = without_side_texts(entry, self._erased.has_literal_in)
        is_held = any(key in self._erased.by_text for key in self._erased.salt.keys_of(entry))
        if self._is_live(entry) or not (is_held or self._has_any([text_of(entry)])):
            return without_stale_acceptance(entry)
        # The mistake that a wording corrects goes with it, unless the fact still has that.
        live = self._live_by_id.get(fact_id) or {}
        gone = WORDING if entry.get(MISTAKE) == live.get(MISTAKE) else (*WORDING, MISTAKE)
        return without_stale_acceptance(
            ErasedVersion({key: value for key, value in entry.items() if key not in gone})
        )

    def _entry_of_copy(self, entry: Any) -> Any:
        """Erase from a fact of a copy, by matching, since history may never have seen it."""
        if self._is_live(entry) or not self._erased.matching(entry):
            return self._erased.trimmed(entry)
        return self._live_by_id.get(id_of(entry), ErasedVersion())

    def _removed_from_copy(self, document: Document) -> Iterator[Removed]:
        """A copy's summaries may say these in words that history has never seen."""
        for fact in facts_of(document):
            tombstone = None if self._is_live(fact) else self._erased.matching(fact)
            if tombstone and not tombstone.spares_summaries:
                yield Removed(fact)

    def _without_unknown_keys(self, entry: Any) -> Any:
        return self._keys.cleaned(entry, self._live_by_id.get(id_of(entry)), FACT_KEYS)

    def _is_named(self, skipped: Skip) -> bool:
        """By its id, or by its whole text. That also finds one too short to be searched for."""
        erased = self._erased
        if skipped["id"] in erased.by_id:
            return True
        keys = erased.salt.keys_of(skipped) if erased.by_text and "content" in skipped else ()
        return any(key in erased.by_text for key in keys)

    def _has_any(self, texts: list[str]) -> bool:
        """Whether one of these is a forgotten text, or has a forgotten literal in it."""
        erased, texts = self._erased, list(filter(None, texts if self._erased.own else ()))
        return any(erased.is_erased_text(text) or erased.has_literal_in(text) for text in texts)

    def _is_live(self, entry: Any) -> bool:
        text, live = text_of(entry), self._live_texts.get(id_of(entry), ())
        return text in live or fold(text) in map(fold, live)

    @cached_property
    def _summaries_of_json_file(self) -> SummaryEraser:
        """While a custom agent was a JSON file its summaries were its own, so they go with it."""
        clears = (it for it in self._erased.own if is_clear(it) and it.agent != DEFAULT_AGENT)
        whole = [tombstone._replace(spares_summaries=False) for tombstone in clears]
        if not whole:
            return self._summaries
        return SummaryEraser(Tombstones(whole, self._erased.salt), self._live)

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
    def _broken_copies(self) -> BrokenCopies:
        doomed = {*self._erased.by_id, *self._erased.by_reached}
        texts = {text for versions in self._live_texts.values() for text in versions}
        return BrokenCopies(doomed, self._live_by_id, texts, self.is_mentioned_in)


class _UnknownKeys:
    """Erases from the keys that memcli gives no meaning to."""

    def __init__(self, erased: Tombstones, takes_everything: bool) -> None:
        def names_only_a_text(tombstone: Tombstone) -> bool:
            if not (selection := tombstone.selection):
                return False
            is_narrowed = selection.terms or selection.bounds or selection.without
            return bool(selection.literal) and not is_narrowed

        self.takes_everything = takes_everything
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
