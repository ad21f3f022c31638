"""Salted digests: enough to know a text again, and not enough to read it."""

import unicodedata
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from hashlib import sha256
from itertools import starmap, zip_longest
from typing import Any, NamedTuple
from zlib import crc32

from memcli._core.document import DEFAULT_AGENT
from memcli._core.facts import text_in_scope, text_of
from memcli._core.summaries.cutting import cut
from memcli._text.folding import (
    Span,
    are_whole_words,
    fold,
    fold_untrimmed,
    splits_a_word,
    unaccented,
)

# The digest and length of a folded text, and a hint: see `Salt.hint`. Format 1 had no hints.
Phrase = tuple[str, int] | tuple[str, int, int]
# Marks a key from history format 1, which knew no scopes and folded texts in fewer ways.
OLD = "old:"
_HINTED, _NO_HINT = 3, -1


class Salt:
    """Makes the digests of one history, so that they cannot be looked up in a table."""

    def __init__(self, value: str, has_old_keys: bool = False, earlier: Sequence[str] = ()) -> None:
        self.value, self.has_old_keys = value, has_old_keys
        # This one, and those of the histories that this memory had before it joined this one.
        self.all: list[Salt] = [self, *(Salt(other) for other in earlier)]

    def of_text(self, text: str) -> str:
        return sha256((self.value + text).encode(errors="surrogatepass")).hexdigest()[:24]

    def key_of(self, entry: Any) -> str:
        """What a tombstone knows a fact by, under any id: its text in its scope."""
        text, scope = text_in_scope(entry)
        return self.of_text(f"{scope}\n{text}")

    def key_within(self, entry: Any, scope: str) -> str:
        """What it knows a fact by that lies anywhere below this scope."""
        return self.of_text(f"below {scope}\n{text_in_scope(entry)[0]}")

    def keys_of(self, entry: Any) -> list[str]:
        """The fact's key under each salt, and the keys that history format 1 would have made."""
        keys = [salt.key_of(entry) for salt in self.all]
        if self.has_old_keys:
            text = text_of(entry)
            forms = sorted({fold(text), old_fold(text.strip())})
            keys += (OLD + salt.of_text(form) for salt in self.all for form in forms)
        return keys

    def of_phrase(self, folded: str) -> Phrase:
        hint = self.hint(folded[:_HINTED]) if len(folded) >= _HINTED else _NO_HINT
        return self.of_text(folded), len(folded), hint

    def hint(self, start: str) -> int:
        """One byte about a phrase's first characters. It spares a search most of its digests."""
        return crc32((self.value + start).encode(errors="surrogatepass")) & 0xFF

    def of_bytes(self, raw: bytes) -> str:
        digest = sha256(self.value.encode())
        digest.update(raw)
        return digest.hexdigest()[:32]

    @property
    def lineage(self) -> str:
        """How every stamp of this history starts, so that a very old one is recognised."""
        return self.of_text("lineage")[:8]


class Salts(NamedTuple):
    """A history's own salt, and by agent those of the histories that have joined it."""

    main: str
    has_old_keys: bool = False
    joined: Mapping[str, list[str]] = {}

    def of(self, agent: str) -> Salt:
        """With the default agent's too, since its forgets can count for later agents."""
        earlier = [*self.joined.get(DEFAULT_AGENT, ()), *self.joined.get(agent, ())]
        return Salt(self.main, self.has_old_keys, list(dict.fromkeys(earlier)))

    def as_one(self) -> Salt:
        """With those of every agent."""
        return Salt(self.main, self.has_old_keys, [s for own in self.joined.values() for s in own])

    def with_those_of(self, other: Salt, agent: str) -> "Salts":
        """Add the salts of another history that the agent has had."""
        theirs = (salt.value for salt in other.all if salt.value != self.main)
        joined = {**self.joined, agent: list(dict.fromkeys([*self.joined.get(agent, ()), *theirs]))}
        return Salts(self.main, self.has_old_keys or other.has_old_keys, joined)


def old_fold(text: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFC", text).casefold())


class Sought(NamedTuple):
    """A digested phrase, and how it is looked for."""

    salt: str
    phrase: Phrase
    whole_words: bool
    any_accents: bool = False


class Hit(NamedTuple):
    """A phrase that a text has."""

    digest: str
    any_accents: bool  # it was looked for in the text without its accents
    is_whole: bool  # it stood there as whole words


class PhraseBook:
    """Finds digested phrases in a text. The cost hardly grows with their number."""

    def __init__(self, phrases: Iterable[Sought]) -> None:
        alike: dict[tuple[str, bool], list[tuple[Phrase, bool]]] = {}
        for salt, phrase, whole_words, any_accents in phrases:
            alike.setdefault((salt, any_accents), []).append((phrase, whole_words))
        self._pages = [(_PhrasePage(Salt(salt), own), bare) for (salt, bare), own in alike.items()]
        self.has_old = any(page.has_old for page, _ in self._pages)

    def __bool__(self) -> bool:
        return bool(self._pages)

    def found_in(self, text: str) -> set[Hit]:
        forms = {fold(text), old_fold(text)} if self.has_old else [fold(text)]
        return {
            Hit(digest, any_accents, is_whole)
            for page, any_accents in self._pages
            for form in forms
            for _, _, digest, is_whole in page.hits(unaccented(form) if any_accents else form)
        }

    def cut_from(
        self, text: str, spared: Container[str], stays: Callable[[str, int], bool] | None = None
    ) -> str:
        """The text without each clause that has one of the phrases, but for `spared` sentences.

        `stays` is asked of each place where a phrase begins in the folded text.
        """
        for page, any_accents in self._pages:
            find = partial(page.spans, stays=stays)
            text = cut(text, find, _bare if any_accents else fold_untrimmed, spared)
            if page.has_old:
                text = cut(text, find, old_fold, spared)
        return text


def _bare(sentence: str) -> str:
    return unaccented(fold_untrimmed(sentence))


class _PhrasePage:
    """The phrases that have one salt."""

    def __init__(self, salt: Salt, phrases: Iterable[tuple[Phrase, bool]]) -> None:
        self._salt = salt
        by_hint: dict[int, set[int]] = {}  # the phrases' lengths
        self._whole_words: dict[str, bool] = {}  # by digest
        self.has_old = False
        for (digest, length, *hint), whole_words in phrases:
            by_hint.setdefault(hint[0] if hint else _NO_HINT, set()).add(length)
            self._whole_words[digest] = whole_words and self._whole_words.get(digest, True)
            self.has_old |= not hint
        self._only_whole_words = all(self._whole_words.values())
        unhinted = by_hint.pop(_NO_HINT, set())
        by_hint = {hint: lengths | unhinted for hint, lengths in by_hint.items()}
        # The lengths of the phrases that may start with these characters.
        self._lengths_at = cache(lambda *ahead: by_hint.get(salt.hint("".join(ahead)), unhinted))

    def spans(self, folded: str, stays: Callable[[str, int], bool] | None) -> Iterator[Span]:
        for start, end, _, _ in self.hits(folded):
            if not (stays and stays(folded, start)):
                yield start, end

    def hits(self, folded: str) -> Iterator[tuple[int, int, str, bool]]:
        aheads = zip_longest(*(folded[skip:] for skip in range(_HINTED)), fillvalue="")
        for start, lengths in enumerate(starmap(self._lengths_at, aheads)):
            if not lengths or (self._only_whole_words and splits_a_word(folded, start)):
                continue
            for length in lengths:
                if (end := start + length) > len(folded):
                    continue
                if (digest := self._salt.of_text(folded[start:end])) in self._whole_words:
                    whole = are_whole_words(folded, start, end)
                    if whole or not self._whole_words[digest]:
                        yield start, end, digest, whole
