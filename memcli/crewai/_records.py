"""crewAI's records as ordinary facts and back, with their embeddings, and its filters."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from crewai.memory.storage.backend import EmbeddingDimensionMismatchError
from crewai.memory.types import MemoryRecord
from numpy.typing import NDArray

from memcli._core.changes.change import State
from memcli._core.changes.screening import has_a_secret
from memcli._core.codec import adopt, dump_line
from memcli._core.document import entries_of
from memcli._core.embeddings import Embedding, Embeddings
from memcli._core.errors import InvalidError, SecretError
from memcli._core.facts import (
    RawFact,
    confidence_of,
    id_of,
    metadata_of,
    normal_scope,
    scope_of,
    source_of,
    text_of,
)
from memcli._core.fields import checked_confidence, checked_text
from memcli._core.selectors import (
    Selector,
    build_selector,
    categories_in,
    category_term,
    metadata_terms,
)
from memcli._core.times import parse_time
from memcli._exchange import crewai_records
from memcli._exchange.crewai_records import NO_SOURCE
from memcli._store.switches import refuses_secrets

Vector = NDArray[np.float32]
Embed = Callable[[list[str]], list[list[float]]]


class _NotJsonError(InvalidError, TypeError):
    """Code written for crewAI's own storage expects a TypeError."""


def fact_of(record: MemoryRecord) -> RawFact:
    return crewai_records.fact_of({**vars(record), "metadata": _plain(record.metadata)})


def embeddings_in(records: Iterable[MemoryRecord]) -> Embeddings:
    return {(it.id, it.content): Embedding.of(it.embedding) for it in records if it.embedding}


def checked(fields: RawFact) -> RawFact:
    """Refuse only what memcli will not keep. crewAI allows more than the command line does."""
    if "content" in fields:
        checked_text(fields["content"], "content")
    if "confidence" in fields:
        checked_confidence(fields["confidence"], "importance")
    for name in ("category", "source", "scope"):
        checked_text(fields.get(name, ""), name, may_be_empty=True)
    for name in fields.get("otherCategories", ()):
        checked_text(name, "a category", may_be_empty=True)
    for key, value in metadata_of(fields).items():
        if isinstance(value, str):
            checked_text(value, f"metadata {key!r}", may_be_empty=True)
    if refuses_secrets() and has_a_secret(fields):
        raise SecretError(
            "it has a password or a key in it. Leave that out, or set MEMCLI_SECRETS=allow."
        )
    return fields


def record_of(
    fact: RawFact, embedding: Embedding | None = None, recalled: datetime = datetime.min
) -> MemoryRecord:
    accessed = fact.get("lastAccessed") or fact.get("updatedAt") or fact.get("createdAt")
    return MemoryRecord(
        id=id_of(fact),
        content=text_of(fact),
        scope=scope_of(fact),
        categories=categories_in(fact),
        metadata=json.loads(dump_line(metadata_of(fact))),  # a long integer is an int again
        importance=min(1.0, max(0.0, confidence_of(fact))),
        created_at=created_at(fact),
        last_accessed=max(_naive(accessed), recalled),
        embedding=embedding.as_vector().tolist() if embedding else None,
        source=_source_in(fact),
        private=fact.get("private") is True,
    )


def created_at(fact: RawFact) -> datetime:
    return _naive(fact.get("createdAt"))


def selectors_for(
    scope: str | None,
    categories: Sequence[str] | None = None,
    metadata: Mapping[str, Any] | None = None,
    older_than: datetime | None = None,
) -> list[Selector]:
    """A record is meant if any of these selects it: one for each category."""
    if isinstance(older_than, datetime) and older_than.tzinfo is None:
        older_than = older_than.replace(tzinfo=UTC)  # crewAI's times are in UTC, and do not say so
    usual = build_selector({"scope": normal_scope(scope or "/"), "older_than": older_than}, 0)
    terms, without = metadata_terms(metadata or {})
    shared = usual._replace(terms=usual.terms | terms, without=without)
    names = dict.fromkeys(categories or ())
    return [shared._replace(terms=shared.terms | {category_term(n)}) for n in names] or [shared]


def _plain(metadata: dict[str, Any]) -> Any:
    try:
        return adopt(metadata, "the metadata")
    except InvalidError as error:
        raise _NotJsonError(error.cause) from None


def _naive(value: Any) -> datetime:
    return datetime.fromtimestamp(parse_time(value) or 0, UTC).replace(tzinfo=None)


def expect_size_of(state: State, sizes: Iterable[int]) -> None:
    """Vectors of different sizes cannot be compared, so a memory is of one embedder.

    An `undo` can bring back records from before a change of that. They are embedded again.
    """
    given = list(sizes)
    expect_one_size(given)
    facts = (entry for entry in entries_of(state.document) if type(entry) is dict)
    other = None
    for stored in filter(None, map(state.embedding_of, facts)):
        if not given or stored.size == given[0]:
            return
        other = stored.size
    if other:
        raise EmbeddingDimensionMismatchError(other, given[0])


def expect_one_size(sizes: list[int]) -> None:
    if others := [size for size in sizes if size != sizes[0]]:
        raise EmbeddingDimensionMismatchError(sizes[0], others[0])


def is_from_a_person(fact: RawFact) -> bool:
    """Whether it was added or seeded with memcli. Each of crewAI's own records has this key."""
    return "lastAccessed" not in fact


class Audience(NamedTuple):
    """Who can recall a record: everybody, or only its source."""

    is_private: bool = False
    source: str | None = None

    @classmethod
    def of(cls, is_private: bool, source: str | None) -> "Audience":
        return cls(True, source) if is_private else cls()


def audience_of(fact: RawFact) -> Audience:
    return Audience.of(fact.get("private") is True, _source_in(fact))


def _source_in(fact: RawFact) -> str | None:
    source = source_of(fact)
    return source if source not in ("", NO_SOURCE) or fact.get("hasSource") else None
