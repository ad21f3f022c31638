"""Embeddings: how they are stored in a fact, and made for facts that have none."""

import threading
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from itertools import islice

import numpy as np
from crewai.memory.storage.backend import EmbeddingDimensionMismatchError
from numpy.typing import NDArray

from memcli._core.document import RawFact, text_of

Vector = NDArray[np.float32]
Embed = Callable[[list[str]], list[list[float]]]


class Embeddings:
    """Gives each fact its vector. A text that has none stored is embedded once, and not written."""

    def __init__(self, embed: Embed | None) -> None:
        self._embed, self._embedding = embed, threading.Lock()
        self._made: dict[str, Vector] = {}

    def of(self, facts: list[RawFact], size: int) -> Iterator[tuple[RawFact, Vector]]:
        stored = [(fact, vector_of(fact)) for fact in facts]
        self._make({text_of(fact) for fact, vector in stored if vector is None})
        for fact, vector in stored:
            vector = self._made.get(text_of(fact)) if vector is None else vector
            if vector is not None and len(vector):
                _expect_one([len(vector), size])
                yield fact, vector

    def _make(self, texts: set[str]) -> None:
        if not (self._embed and texts):
            return
        with self._embedding:  # crewAI searches in several threads at once
            if missing := sorted(filter(str.strip, texts - self._made.keys())):
                vectors = (np.asarray(embedding, np.float32) for embedding in self._embed(missing))
                self._made.update(zip(missing, vectors, strict=True))


def packed(text: str, embedding: list[float]) -> str:
    """Half precision in base64: a ninth of the size of JSON numbers, and one value to merge."""
    kind = "f2" if max(map(abs, embedding)) < 60_000 else "f4"
    data = b64encode(np.asarray(embedding, f"<{kind}").tobytes()).decode()
    return f"{kind}:{_digest(text)}:{data}"


def vector_of(fact: RawFact) -> Vector | None:
    """The stored embedding, unless the text has changed since it was made."""
    try:
        kind, digest, data = str(fact.get("embedding")).split(":")
        if kind in ("f2", "f4") and digest == _digest(text_of(fact)):
            return np.frombuffer(b64decode(data), f"<{kind}").astype(np.float32)
    except ValueError:
        pass
    return None


def sizes_of(facts: Iterable[RawFact]) -> Iterator[int]:
    return (len(vector) for vector in map(vector_of, facts) if vector is not None)


def expect_size_of(stored: list[RawFact], sizes: Iterable[int]) -> None:
    """Vectors of different sizes cannot be compared, so one memory has only one size."""
    _expect_one([*islice(sizes_of(stored), 1), *sizes])


def _expect_one(sizes: list[int]) -> None:
    if others := [size for size in sizes if size != sizes[0]]:
        raise EmbeddingDimensionMismatchError(sizes[0], others[0])


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]
