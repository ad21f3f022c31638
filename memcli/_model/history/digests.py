"""Salted digests: enough to know a text again, and not enough to read it."""

import unicodedata
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Any
from zlib import crc32

from memcli._model.values.document import duplicate_key, text_of
from memcli._model.values.text import fold, splits_a_word

# The digest and length of a folded text, and a hint: see `Salt.hint`. Format 1 had no hints.
Phrase = tuple[str, int] | tuple[str, int, int]
# Marks a key from history format 1, which knew no scopes and folded texts in fewer ways.
OLD = "old:"
_HINTED, _NO_HINT = 3, -1


class Salt:
    """Makes the digests of one history, so that they cannot be looked up in a table."""

    def __init__(self, value: str, has_old_keys: bool = False) -> None:
        self.value, self.has_old_keys = value, has_old_keys

    def of_text(self, text: str) -> str:
        return sha256((self.value + text).encode(errors="surrogatepass")).hexdigest()[:24]

    def key_of(self, entry: Any) -> str:
        """What a tombstone knows a fact by, under any id: its text in its scope."""
        text, scope = duplicate_key(entry)
        return self.of_text(f"{scope}\n{text}")

    def keys_of(self, entry: Any) -> list[str]:
        """That key, and those that format 1 would have made."""
        if not self.has_old_keys:
            return [self.key_of(entry)]
        forms = {fold(text := text_of(entry)), old_fold(text.strip())}
        return [self.key_of(entry), *(OLD + self.of_text(form) for form in sorted(forms))]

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


def old_fold(text: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFC", text).casefold())


class PhraseBook:
    """Finds digested phrases in a text. The cost hardly grows with their number."""

    def __init__(self, salt: Salt, phrases: Iterable[tuple[Phrase, bool]]) -> None:
        """Each phrase comes with whether it counts only as whole words."""
        self._salt = salt
        self._lengths: dict[int, set[int]] = {}  # by hint
        self._lengths_at: dict[str, set[int]] = {}  # by a text's next characters
        self._whole_words: dict[str, bool] = {}  # by digest
        self.has_old = False
        for (digest, length, *hint), whole_words in phrases:
            self._lengths.setdefault(hint[0] if hint else _NO_HINT, set()).add(length)
            self._whole_words[digest] = whole_words and self._whole_words.get(digest, True)
            self.has_old |= not hint
        self._only_whole_words = all(self._whole_words.values())

    def __bool__(self) -> bool:
        return bool(self._whole_words)

    def spans(self, folded: str) -> Iterator[tuple[int, int]]:
        return ((start, end) for start, end, _, _ in self._hits(folded))

    def found_in(self, text: str) -> set[tuple[str, bool]]:
        """The digest of each phrase in the text, and whether it stood there as whole words."""
        forms = {fold(text), old_fold(text)} if self.has_old else [fold(text)]
        return {(digest, whole) for form in forms for _, _, digest, whole in self._hits(form)}

    def _hits(self, folded: str) -> Iterator[tuple[int, int, str, bool]]:
        for start in range(len(folded) if self else 0):
            lengths = self._lengths_at.get(ahead := folded[start : start + _HINTED])
            if lengths is None:
                hints = (self._salt.hint(ahead), _NO_HINT)
                lengths = {length for hint in hints for length in self._lengths.get(hint, ())}
                self._lengths_at[ahead] = lengths
            if not lengths or (self._only_whole_words and splits_a_word(folded, start)):
                continue
            for length in lengths:
                if (end := start + length) > len(folded):
                    continue
                if (digest := self._salt.of_text(folded[start:end])) in self._whole_words:
                    whole = not (splits_a_word(folded, start) or splits_a_word(folded, end))
                    if whole or not self._whole_words[digest]:
                        yield start, end, digest, whole
