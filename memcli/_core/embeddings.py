"""The vectors that crewAI searches by. They follow from the texts, and are no part of a document.

An export, or a file of an earlier release, has each in its fact, under the key `embedding`.
"""

import re
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from memcli._core.document import Document, entries_of
from memcli._core.facts import RawFact, id_of, text_of

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

FIELD = "embedding"
# The bytes of each number, a digest of the text, and then base64.
_START_OF_FIELD = re.compile("f([24]):([0-9a-f]{12}):")
_LARGEST_HALF = 60_000


class Embedding(NamedTuple):
    """A vector of little-endian floats."""

    width: int  # the bytes of each number: 2 or 4
    data: bytes

    @classmethod
    def of(
        cls, numbers: "Sequence[float] | NDArray[np.float32]", is_exact: bool = False
    ) -> "Embedding":
        import numpy as np

        vector = np.asarray(numbers)
        width = 2 if not is_exact and np.abs(vector).max() < _LARGEST_HALF else 4
        return cls(width, vector.astype(f"<f{width}").tobytes())

    @property
    def size(self) -> int:
        return len(self.data) // self.width

    def as_vector(self) -> "NDArray[np.float32]":
        import numpy as np

        return np.frombuffer(self.data, f"<f{self.width}").astype(np.float32)


Wording = tuple[str, str]  # a fact's id and its text. An embedding counts only for these two
Embeddings = Mapping[Wording, Embedding]
EmbeddingOf = Callable[[RawFact], Embedding | None]
NO_EMBEDDINGS: Embeddings = MappingProxyType({})


def wording_of(fact: RawFact) -> Wording:
    return id_of(fact), text_of(fact)


def embeddings_of(facts: Iterable[RawFact], embedding_of: EmbeddingOf) -> Embeddings:
    found = ((fact, embedding_of(fact)) for fact in facts)
    return {wording_of(fact): embedding for fact, embedding in found if embedding}


def are_of_one_model(some: Embeddings, others: Embeddings) -> bool:
    """As far as can be told: they have one size, and agree on each fact that both have."""
    if not (some and others):
        return True
    sizes = {embedding.size for embedding in (*some.values(), *others.values())}
    return len(sizes) == 1 and all(some[key] == others[key] for key in some.keys() & others.keys())


def with_field(fact: RawFact, embedding: Embedding | None) -> RawFact:
    """The fact as it is exported. Another program's `embedding` stays as it is."""
    if embedding is None or FIELD in fact:
        return fact
    data = b2a_base64(embedding.data, newline=False).decode()
    return {**fact, FIELD: f"f{embedding.width}:{_digest(text_of(fact))}:{data}"}


def has_field(entry: Any) -> bool:
    if type(entry) is not dict or FIELD not in entry:
        return False
    return isinstance(entry[FIELD], str) and _START_OF_FIELD.match(entry[FIELD]) is not None


def in_field(fact: RawFact) -> Embedding | None:
    """The embedding that a fact has in it, unless its text has changed since that was made."""
    start = _START_OF_FIELD.match(fact[FIELD]) if has_field(fact) else None
    if start and start[2] == _digest(text_of(fact)):
        with suppress(ValueError):
            found = Embedding(int(start[1]), a2b_base64(fact[FIELD][start.end() :]))
            if found.data and len(found.data) % found.width == 0:
                return found
    return None


def split_off(document: Document) -> tuple[Document, Embeddings]:
    """The document without the embeddings that its facts have in them, and those."""
    entries = entries_of(document)
    holders = [entry for entry in entries if type(entry) is dict and FIELD in entry]
    if not any(map(has_field, holders)):
        return document, {}
    return {**document, "facts": list(map(_bare, entries))}, embeddings_of(holders, in_field)


def _bare(entry: Any) -> Any:
    return {key: it for key, it in entry.items() if key != FIELD} if has_field(entry) else entry


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]
