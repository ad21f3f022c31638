"""Tombstones: what was deleted, in which revision, and which later writes that stops."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple, NotRequired, TypedDict

from memcli._model.values.document import RawFact, id_of, source_of, text_of
from memcli._model.values.selectors import Selector, terms_of, within
from memcli._model.values.text import Span, fold, windows

DEFAULT_HOLD = 15 * 60.0
_MOST_PHRASES_TO_SCAN_FOR = 500
Phrase = tuple[str, int]  # a digest and a length: enough to find a text again, not to read it


class Salt:
    """Makes the digests of one history, so that they cannot be looked up in a table."""

    def __init__(self, value: str) -> None:
        self.value = value
        # The write that forgets a phrase still has it, and can search for it far faster.
        self.phrases: dict[str, str] = {}

    def of_text(self, text: str) -> str:
        return sha256((self.value + text).encode(errors="surrogatepass")).hexdigest()[:24]

    def of_content(self, entry: Any) -> str:
        return self.of_text(fold(text_of(entry)))

    def of_phrase(self, folded: str) -> Phrase:
        self.phrases[digest := self.of_text(folded)] = folded
        return digest, len(folded)

    def of_bytes(self, raw: bytes) -> str:
        digest = sha256(self.value.encode())
        digest.update(raw)
        return digest.hexdigest()[:32]

    @property
    def lineage(self) -> str:
        """How every `revisionId` of this history starts, so that a very old one is recognised."""
        return self.of_text("lineage")[:8]


class Selection(TypedDict):
    """A selector with its texts digested. One with no conditions is a `clear`."""

    terms: list[str]
    bounds: dict[str, float]
    literal: NotRequired[Phrase]


class Tombstone(TypedDict):
    revision: int
    until: float | None  # when its hold ends; None: when it is released
    ids: NotRequired[list[str]]
    texts: NotRequired[list[str]]
    selection: NotRequired[Selection]
    erased: NotRequired[bool]
    phrases: NotRequired[dict[str, Phrase]]  # by the digest of the erased text


def digested(selector: Selector, salt: Salt) -> Selection:
    terms = sorted(map(salt.of_text, selector.terms))
    selection: Selection = {"terms": terms, "bounds": selector.bounds}
    if selector.literal:
        selection["literal"] = salt.of_phrase(selector.literal)
    return selection


def is_holding(stone: Tombstone, now: float) -> bool:
    return stone["until"] is None or stone["until"] > now


def is_clear(stone: Tombstone) -> bool:
    return stone.get("selection") == {"terms": [], "bounds": {}}


class Graveyard:
    """A set of tombstones, indexed for asking."""

    def __init__(self, stones: list[Tombstone], salt: Salt) -> None:
        self.stones, self.salt = stones, salt

    def where(self, wanted: Callable[[Tombstone], Any]) -> "Graveyard":
        return Graveyard(list(filter(wanted, self.stones)), self.salt)

    @cached_property
    def by_id(self) -> dict[str, Tombstone]:
        return {fact_id: stone for stone in self.stones for fact_id in stone.get("ids", ())}

    @cached_property
    def erased(self) -> "Graveyard":
        return self.where(lambda stone: stone.get("erased"))

    def matching(self, entry: Any, by_id: bool = True) -> Tombstone | None:
        if not self.stones:
            return None
        stone = self.by_id.get(id_of(entry)) if by_id else None
        stone = stone or self._by_text.get(self.salt.of_content(entry))
        if stone or not self._selecting:
            return stone
        fact = entry if isinstance(entry, dict) else {"content": entry}
        terms = set(map(self.salt.of_text, terms_of(fact)))
        selecting = (s for s in self._selecting if self._selects(s["selection"], fact, terms))
        return next(selecting, None)

    def find(self, folded: str) -> Iterator[Span]:
        """Where an erased text, or the literal of a `forget --match`, stands in a folded text."""
        for phrases, whole_words in self._phrases:
            yield from self._find(folded, phrases, whole_words)

    def is_mentioned_in(self, text: str) -> bool:
        return any(self.find(fold(text)))

    @cached_property
    def _by_text(self) -> dict[str, Tombstone]:
        return {digest: stone for stone in self.stones for digest in stone.get("texts", ())}

    @cached_property
    def _selecting(self) -> list[Tombstone]:
        return [stone for stone in reversed(self.stones) if "selection" in stone]

    @cached_property
    def _phrases(self) -> list[tuple[dict[int, set[str]], bool]]:
        texts = [phrase for stone in self.stones for phrase in stone.get("phrases", {}).values()]
        selections = (stone["selection"] for stone in self._selecting)
        literals = [selection["literal"] for selection in selections if "literal" in selection]
        kinds = ((_by_length(texts), True), (_by_length(literals), False))
        return [(phrases, whole_words) for phrases, whole_words in kinds if phrases]

    def _find(self, folded: str, phrases: dict[int, set[str]], whole_words: bool) -> Iterator[Span]:
        known = self.salt.phrases
        if 0 < len(known) <= _MOST_PHRASES_TO_SCAN_FOR and all(
            digest in known and known[digest] not in folded
            for digests in phrases.values()
            for digest in digests
        ):
            return
        for start, end in windows(folded, phrases, whole_words):
            if self.salt.of_text(folded[start:end]) in phrases[end - start]:
                yield start, end

    def _selects(self, selection: Selection, fact: RawFact, terms: set[str]) -> bool:
        if not terms.issuperset(selection["terms"]) or not within(selection["bounds"], fact):
            return False
        return "literal" not in selection or any(
            self._find(fold(text_of(fact)), _by_length([selection["literal"]]), False)
        )


def _by_length(phrases: Iterable[Phrase]) -> dict[int, set[str]]:
    grouped: dict[int, set[str]] = {}
    for digest, length in phrases:
        grouped.setdefault(length, set()).add(digest)
    return grouped


class Gate(NamedTuple):
    """The tombstones that one write has to pass."""

    barring: Graveyard  # stop any fact
    holding: Graveyard  # stop extracted facts

    def stopping(self, entry: Any, by_id: bool = True) -> Tombstone | None:
        stone = self.barring.erased.matching(entry, by_id) or self.barring.matching(entry, by_id)
        if stone is None and not (isinstance(entry, dict) and source_of(entry) == "manual"):
            return self.holding.erased.matching(entry, by_id) or self.holding.matching(entry, by_id)
        # A person may say a forgotten thing again, but that would have a new id.
        return stone or (self.holding.erased.by_id.get(id_of(entry)) if by_id else None)

    def erased(self) -> Graveyard:
        return Graveyard(self.barring.erased.stones + self.holding.erased.stones, self.barring.salt)

    def clearing(self) -> Tombstone | None:
        return next(filter(is_clear, reversed(self.barring.stones)), None)


def gate_for(graveyard: Graveyard, base: int, now: float | None) -> Gate:
    """The gate for a write that began at revision `base`. With no `now`, holds do not apply."""
    return Gate(
        graveyard.where(lambda stone: stone["revision"] > base),
        graveyard.where(lambda s: now is not None and s["revision"] <= base and is_holding(s, now)),
    )


def standing(
    stones: Iterable[Tombstone], revived: dict[str, int], released: set[int]
) -> list[Tombstone]:
    """What is left of tombstones after ids and texts were `revived`, and holds `released`."""
    left = []
    for stone in stones:
        revision = stone["revision"]
        if revision in released:
            stone = {**stone, "until": 0}
        ids, texts = stone.get("ids", []), stone.get("texts", [])
        if not revived.keys().isdisjoint([*ids, *texts]):
            ids = [key for key in ids if revived.get(key, -1) < revision]
            texts = [key for key in texts if revived.get(key, -1) < revision]
            stone = {**stone, "ids": ids, "texts": texts}
            if phrases := stone.get("phrases"):
                stone["phrases"] = {key: phrases[key] for key in texts if key in phrases}
        if ids or texts or "selection" in stone:
            left.append(stone)
    return left
