"""Finding the facts that are nearest to a query, without decoding every embedding each time."""

import threading
from bisect import insort
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from memcli._core.embeddings import EmbeddingOf, Wording, wording_of
from memcli._core.facts import RawFact, text_of
from memcli._disk.vector_file import VectorFile
from memcli.crewai._records import Embed, Vector, expect_one_size

# The most by which a distance from one product of matrices is off, relative to the squared lengths.
_ROUNDING = 1e-3


class Found(NamedTuple):
    """What one search came to."""

    nearest: list[tuple[RawFact, float]]  # with their squared distances
    # The wanted facts that have no stored embedding, each with the vector that was made, if any.
    lacking: list[tuple[RawFact, Vector | None]]


class Vectors:
    """The vectors of one memory's facts. A text that has none is embedded once."""

    def __init__(self, embed: Embed | None) -> None:
        self._embed, self._embedding, self._guard = embed, threading.Lock(), threading.Lock()
        self.file, self._generation = VectorFile(), 0
        self._made: dict[str, Vector] = {}
        self._table = _Table(0)

    def keep_only(self, facts: list[RawFact]) -> None:
        """Drop all that is known of any other text, which may be a forgotten one."""
        with self._guard:
            self._table.keep_only(facts)
            if self._made:
                texts = set(map(text_of, facts))
                self._made = {text: it for text, it in self._made.items() if text in texts}

    def search(
        self,
        facts: list[RawFact],
        embedding_of: EmbeddingOf,
        query: Vector,
        is_wanted: Callable[[RawFact], bool],
        limit: int,
    ) -> Found:
        """Of two facts that are equally near, the earlier comes first."""
        with self._guard:  # crewAI searches in several threads at once
            if (self._table.size, self._generation) != (len(query), self.file.generation):
                self._table, self._generation = _Table(len(query)), self.file.generation
            best, others = self._table.nearest(facts, embedding_of, query, is_wanted, limit)
        stored = {n: embedding_of(facts[n]) for n in others if is_wanted(facts[n])}
        stored = {n: it if it and it.size == len(query) else None for n, it in stored.items()}
        made = self._make({text_of(facts[n]) for n, it in stored.items() if it is None})
        for position, embedding in stored.items():
            vector = embedding.as_vector() if embedding else made.get(text_of(facts[position]))
            if vector is not None and len(vector):
                expect_one_size([len(vector), len(query)])
                _rank(best, vector, query, position)
        lacking = [facts[position] for position, it in stored.items() if it is None]
        return Found(
            [(facts[position], distance) for distance, position in best[:limit]],
            [(fact, made.get(text_of(fact))) for fact in lacking],
        )

    def _make(self, texts: set[str]) -> dict[str, Vector]:
        if not (self._embed and texts):
            return {}
        with self._embedding:
            made = self._made
            if missing := sorted(filter(str.strip, texts - made.keys())):
                vectors = (np.asarray(embedding, np.float32) for embedding in self._embed(missing))
                self._made = made = made | dict(zip(missing, vectors, strict=True))
            return made


class _Table:
    """The stored vectors of one size, as the rows of a matrix. Row 0 stands for no such vector."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._matrix, self._squares = np.zeros((1, size), np.float32), np.zeros(1, np.float32)
        self._rows: dict[Wording, int] = {}
        self._free: list[int] = []
        self._used = 1
        self._facts: list[RawFact] = []
        self._keys: list[Wording] = []

    def keep_only(self, facts: list[RawFact]) -> None:
        if facts == self._facts:  # quick where they are the same objects
            self._facts = facts
            return
        self._facts = facts
        self._keys = list(map(wording_of, facts))
        old = self._rows
        self._rows = {key: old.pop(key) for key in self._keys if key in old}
        freed = list(old.values())
        self._matrix[freed] = self._squares[freed] = 0
        self._free += freed

    def nearest(
        self,
        facts: list[RawFact],
        embedding_of: EmbeddingOf,
        query: Vector,
        is_wanted: Callable[[RawFact], bool],
        limit: int,
    ) -> tuple[list[tuple[float, int]], list[int]]:
        """Distances and positions, nearest first; and the positions of the facts with no row."""
        self.keep_only(facts)
        rows = self._rows_in_order(embedding_of)
        with np.errstate(all="ignore"):
            lengths = self._squares[rows] + query @ query
            least = lengths * (1 - _ROUNDING) - 2 * (self._matrix[: self._used] @ query)[rows]
        least[~np.isfinite(least)] = 0
        best: list[tuple[float, int]] = []
        for position in map(int, np.argsort(least) if limit else ()):
            if len(best) >= limit and least[position] > best[limit - 1][0]:
                break
            if rows[position] and is_wanted(facts[position]):
                _rank(best, self._matrix[rows[position]], query, position)
        return best, np.flatnonzero(rows == 0).tolist()

    def _rows_in_order(
        self, embedding_of: EmbeddingOf
    ) -> np.ndarray[tuple[int], np.dtype[np.intp]]:
        rows = list(map(self._rows.get, self._keys))
        new = [position for position, row in enumerate(rows) if row is None]
        self._make_room(len(new))
        for position in new:
            key, embedding = self._keys[position], embedding_of(self._facts[position])
            if key not in self._rows and embedding and embedding.size == self.size:
                self._rows[key] = self._add(embedding.as_vector())
            rows[position] = self._rows.get(key, 0)
        return np.array(rows, np.intp)

    def _make_room(self, count: int) -> None:
        if (needed := self._used + count - len(self._free)) > len(self._matrix):
            more = needed + needed // 4 - len(self._matrix)
            self._matrix = np.pad(self._matrix, ((0, more), (0, 0)))
            self._squares = np.pad(self._squares, (0, more))

    def _add(self, vector: Vector) -> int:
        if not self._free:
            self._free, self._used = [self._used], self._used + 1
        row = self._free.pop()
        with np.errstate(all="ignore"):
            self._matrix[row], self._squares[row] = vector, vector @ vector
        return row


def _rank(best: list[tuple[float, int]], vector: Vector, query: Vector, position: int) -> None:
    gap = vector - query
    distance = float(gap @ gap)
    if not np.isnan(distance):
        insort(best, (distance, position))
