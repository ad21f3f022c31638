"""Tombstones: what was deleted, in which revision, and what each one matches."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, NotRequired, TypedDict

from memcli._model.history.digests import Phrase, PhraseBook, Salt, old_fold
from memcli._model.values.document import RawFact, conversation_of, id_of, is_erased, text_of
from memcli._model.values.selectors import Selector, terms_of, within
from memcli._model.values.side_texts import side_texts_of, without_side_texts
from memcli._model.values.text import drop_sentences


class Hold(NamedTuple):
    """How a tombstone also stops extracted facts from writes that began after it."""

    seconds: float
    # Also until `release`, if the text comes again from the conversation that first gave it.
    by_conversation: bool = False


DEFAULT_HOLD = Hold(15 * 60.0, by_conversation=True)
NO_HOLD = Hold(0)


class Selection(TypedDict):
    """A selector with its texts digested. One with no conditions is a `clear`."""

    terms: list[str]
    bounds: dict[str, float]
    without: NotRequired[list[str]]
    literal: NotRequired[Phrase]
    words: NotRequired[bool]  # the literal counts only as whole words


class Tombstone(TypedDict):
    """What is kept of a delete. It has no text, only digests."""

    revision: int
    until: float | None  # when its hold ends; None: when it is released
    ids: NotRequired[list[str]]
    texts: NotRequired[list[str]]  # keys: see `Salt.key_of`
    conversations: NotRequired[dict[str, str]]  # a digest of a key and a conversation: that key
    selection: NotRequired[Selection]
    erased: NotRequired[bool]  # it comes from `forget`
    phrases: NotRequired[dict[str, Phrase]]  # by key, to find the text in summaries
    reached: NotRequired[list[str]]  # facts that stay, but lose a side text or an old wording


def tombstone_for(
    salt: Salt,
    gone: Iterable[Any],
    wordings: Sequence[Any],
    hold: Hold,
    now: float,
    any_name: bool = False,
) -> Tombstone:
    """For the ids of the facts that are `gone`, and the texts of these `wordings`."""
    keyed = [(salt.key_of(entry), entry) for entry in wordings if not is_erased(entry)]
    stone: Tombstone = {
        "revision": 0,  # the commit fills this in
        "until": now + hold.seconds if hold.seconds else 0,
        "ids": list(dict.fromkeys(filter(None, map(id_of, gone)))),
        "texts": list(dict.fromkeys(key for key, _ in keyed)),
    }
    told = [(key, conversation_of(entry, any_name)) for key, entry in keyed if hold.by_conversation]
    if conversations := {salt.of_text(key + by): key for key, by in told if by}:
        stone["conversations"] = conversations
    return stone


def digested(selector: Selector, salt: Salt) -> Selection:
    terms = sorted(map(salt.of_text, selector.terms))
    selection: Selection = {"terms": terms, "bounds": selector.bounds}
    if selector.without:
        selection["without"] = sorted(map(salt.of_text, selector.without))
    if needle := selector.needle:
        selection["literal"], selection["words"] = salt.of_phrase(needle.folded), needle.whole_words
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

    @cached_property
    def forgotten(self) -> "Graveyard":
        """The forgets that name something, and do not merely stop writes that were under way."""
        return self.erased.where(
            lambda s: (
                s["until"] != 0 if "selection" in s else s.keys() & {"ids", "texts", "reached"}
            )
        )

    def erased_for(self, base: int) -> "Graveyard":
        """The forgets that bear on what a writer brings from revision `base`."""
        return self.erased.where(lambda stone: stone["revision"] > base or stone["until"] != 0)

    def matching(self, entry: Any, by_id: bool = True) -> Tombstone | None:
        """A tombstone for this fact: by its id, by its text in its scope, or by a selection."""
        if not self.stones:
            return None
        if by_id and (stone := self.by_id.get(id_of(entry))):
            return stone
        for key in self.salt.keys_of(entry):
            if stone := self._by_key.get(key):
                return stone
        fact = entry if isinstance(entry, dict) else {"content": entry}
        return self._selecting(
            fact, [*self._with_literal_in(text_of(fact)), *self._without_literal]
        )

    def matching_conversation(self, entry: Any) -> Tombstone | None:
        """A tombstone for this text as it came from this conversation."""
        if not (self._by_conversation and (conversation := conversation_of(entry, True))):
            return None
        return self._by_conversation.get(self.salt.of_text(self.salt.key_of(entry) + conversation))

    @property
    def has_old_phrases(self) -> bool:
        return self._everything.has_old

    def has_literal_in(self, text: str) -> bool:
        return any(self._with_literal_in(text))

    def is_mentioned_in(self, text: str) -> bool:
        """Whether the text contains an erased text, or the literal of a `forget`."""
        return bool(self._everything.found_in(text))

    def cleaned(self, summary: str, spared: Container[str] = ()) -> str:
        """Without the sentences that mention something, unless they are `spared`."""
        book = self._everything
        summary = drop_sentences(summary, book.spans, spared=spared) if book else summary
        return drop_sentences(summary, book.spans, old_fold, spared) if book.has_old else summary

    def trimmed(self, entry: Any, accepted: Sequence[Any] = ()) -> Any:
        """Without the side texts that a `forget` selects, unless an `accepted` version has them."""
        if not self._literals:
            return entry
        spared = {text for version in accepted for text in side_texts_of(version)}
        return without_side_texts(
            entry,
            lambda text: text not in spared and self._selecting(entry, self._with_literal_in(text)),
        )

    @cached_property
    def _by_key(self) -> dict[str, Tombstone]:
        return {key: stone for stone in self.stones for key in stone.get("texts", ())}

    @cached_property
    def _by_conversation(self) -> dict[str, Tombstone]:
        return {key: stone for stone in self.stones for key in stone.get("conversations", ())}

    @cached_property
    def _without_literal(self) -> list[Tombstone]:
        selecting = (stone for stone in reversed(self.stones) if "selection" in stone)
        return [stone for stone in selecting if "literal" not in stone["selection"]]

    @cached_property
    def _by_literal(self) -> dict[str, list[Tombstone]]:
        found: dict[str, list[Tombstone]] = {}
        for stone in reversed(self.stones):
            if "selection" in stone and "literal" in stone["selection"]:
                found.setdefault(stone["selection"]["literal"][0], []).append(stone)
        return found

    @cached_property
    def _literals(self) -> PhraseBook:
        return PhraseBook(self.salt, self._literal_phrases())

    @cached_property
    def _everything(self) -> PhraseBook:
        texts = [(p, True) for stone in self.stones for p in stone.get("phrases", {}).values()]
        return PhraseBook(self.salt, [*texts, *self._literal_phrases()])

    def _literal_phrases(self) -> list[tuple[Phrase, bool]]:
        selections = (s["selection"] for stones in self._by_literal.values() for s in stones)
        return [(selection["literal"], selection.get("words", False)) for selection in selections]

    def _with_literal_in(self, text: str) -> Iterator[Tombstone]:
        for digest, is_whole in sorted(self._literals.found_in(text)) if self._literals else ():
            stones = self._by_literal[digest]
            yield from (s for s in stones if is_whole or not s["selection"].get("words"))

    def _selecting(self, fact: RawFact, stones: Iterable[Tombstone]) -> Tombstone | None:
        """The first of these whose conditions, other than its literal, the fact meets."""
        terms = None
        for stone in stones:
            terms = terms or set(map(self.salt.of_text, terms_of(fact)))
            selection = stone["selection"]
            if (
                terms.issuperset(selection["terms"])
                and terms.isdisjoint(selection.get("without", ()))
                and within(selection["bounds"], fact)
            ):
                return stone
        return None


def standing(
    stones: Iterable[Tombstone], revived: dict[str, int], released: set[int]
) -> list[Tombstone]:
    """What is left of tombstones after ids and keys were `revived`, and holds `released`."""
    left = []
    for stone in stones:
        if stone["revision"] in released:
            stone = {**stone, "until": 0}
            stone.pop("conversations", None)
        if not revived.keys().isdisjoint([*stone.get("ids", ()), *stone.get("texts", ())]):
            stone, before = _without_revived(stone, revived), stone
            left += _for_older_summaries(before, stone)
        if any(map(stone.get, ("ids", "texts", "reached", "selection", "phrases"))):
            left.append(stone)
    return left


def _for_older_summaries(before: Tombstone, after: Tombstone) -> list[Tombstone]:
    """To add a forgotten text again does not ask for the sentences that were erased with it."""
    lost = {key: p for key, p in before.get("phrases", {}).items() if key not in after["phrases"]}
    stone: Tombstone = {"revision": before["revision"], "until": 0, "erased": True, "phrases": lost}
    return [stone] if lost else []


def _without_revived(stone: Tombstone, revived: dict[str, int]) -> Tombstone:
    def stands(key: str) -> bool:
        return revived.get(key, -1) < stone["revision"]

    left = stone.copy()
    left["ids"] = list(filter(stands, stone.get("ids", ())))
    left["texts"] = list(filter(stands, stone.get("texts", ())))
    if "phrases" in stone:
        left["phrases"] = {key: phrase for key, phrase in stone["phrases"].items() if stands(key)}
    if "conversations" in stone:
        left["conversations"] = {by: k for by, k in stone["conversations"].items() if stands(k)}
    return left
