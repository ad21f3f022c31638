"""crewAI's records as ordinary facts, and back."""

from base64 import b64decode, b64encode
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

import numpy as np
from crewai.memory.types import MemoryRecord
from numpy.typing import NDArray

from memcli import Fact
from memcli._model.values.codec import adopt
from memcli._model.values.document import RawFact, categories_of, normal_scope, text_of
from memcli._model.values.fields import checked_fact
from memcli._model.values.times import format_time, parse_time

Vector = NDArray[np.float32]
# deer-flow's shape wants a text in both fields, where crewAI allows none.
_NO_CATEGORY, _NO_SOURCE = "uncategorized", "crewai"


def fact_of(record: MemoryRecord) -> RawFact:
    first, *others = record.categories or [_NO_CATEGORY]
    fact = {
        "id": record.id,
        "content": record.content,
        "category": first,
        "confidence": record.importance,
        "createdAt": format_time(parse_time(record.created_at) or 0),
        "source": record.source or _NO_SOURCE,
        "scope": normal_scope(record.scope),
        "metadata": adopt(record.metadata, "the metadata"),
        "otherCategories": others,
        "private": record.private,
        "lastAccessed": format_time(parse_time(record.last_accessed) or 0),
    }
    if record.embedding:
        fact["embedding"] = _packed(record.content, record.embedding)
    return checked_fact(fact)


def record_of(fact: Fact) -> MemoryRecord:
    vector = vector_of(fact)
    times = (fact.get(name) for name in ("lastAccessed", "updatedAt", "createdAt"))
    return MemoryRecord(
        id=fact.id,
        content=fact.content,
        scope=fact.scope,
        categories=categories_in(fact),
        metadata=fact.metadata,
        importance=min(1.0, max(0.0, fact.confidence)),
        created_at=created_at(fact),
        last_accessed=max(map(_naive, times)),
        embedding=None if vector is None else vector.tolist(),
        source=None if fact.source in ("", _NO_SOURCE) else fact.source,
        private=fact.get("private") is True,
    )


def categories_in(fact: Fact) -> list[str]:
    return [name for name in categories_of(fact) if name not in ("", _NO_CATEGORY)]


def created_at(fact: Fact) -> datetime:
    return _naive(fact.get("createdAt"))


def size_of(fact: RawFact) -> int:
    return 0 if (vector := vector_of(fact)) is None else len(vector)


def vector_of(fact: RawFact) -> Vector | None:
    """The stored embedding, unless the text has changed since it was made."""
    try:
        kind, digest, data = str(fact.get("embedding")).split(":")
        if kind in ("f2", "f4") and digest == _digest(text_of(fact)):
            return np.frombuffer(b64decode(data), f"<{kind}").astype(np.float32)
    except ValueError:
        pass
    return None


def _packed(text: str, embedding: list[float]) -> str:
    """Half precision in base64: a ninth of the size of JSON numbers, and one value to merge."""
    kind = "f2" if max(map(abs, embedding)) < 60_000 else "f4"
    data = b64encode(np.asarray(embedding, f"<{kind}").tobytes()).decode()
    return f"{kind}:{_digest(text)}:{data}"


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]


def _naive(value: Any) -> datetime:
    return datetime.fromtimestamp(parse_time(value) or 0, UTC).replace(tzinfo=None)
