"""Every text that a memory and its history have, and which of them an erasure takes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from memcli._core.document import Document, entries_of, unknown_parts
from memcli._core.facts import (
    EXPIRES_AT,
    FACT_BOOKKEEPING,
    FACT_KEYS,
    LABELS,
    SOURCE_KINDS,
    id_of,
    source_of,
    text_of,
)
from memcli._core.history.delta import is_empty
from memcli._core.history.record import PRUNED, Record, is_of_a_summary
from memcli._core.host_facts import HOST_CATEGORIES, USUAL_CATEGORIES
from memcli._core.side_texts import side_texts_of, texts_in
from memcli._core.summaries.sections import bare_sentences, section_of, summaries_of
from memcli._text.folding import sentences_of

Test = Callable[[str], bool]
Side = Literal["before", "after"]
SIDES: tuple[Side, Side] = ("before", "after")

# Keys and labels in which a forgotten text is a coincidence.
_NOT_PROSE = {
    *("id", "createdAt", "lastConfirmedAt", EXPIRES_AT, *FACT_BOOKKEEPING),
    *("confidence", "embedding", "accepted", "consolidatedFrom", "lastAccessed"),
}
_USUAL_LABELS = (*HOST_CATEGORIES, *USUAL_CATEGORIES, *SOURCE_KINDS)


class Text(NamedTuple):
    """A text of a document, and what it belongs to."""

    place: Literal["fact", "side_text", "summary"]
    id: str | None
    section: str | None
    text: str


class Loss(TypedDict):
    """A text that a `forget` or a `prune` takes for good. Its `place` is as `trace` names it."""

    place: Literal["fact", "side_text", "summary", "history", "copy"]
    id: str | None
    section: str | None
    text: str  # of a summary, one sentence; of a copy that is removed, its path
    rest: NotRequired[str]  # what stays of that sentence, if only a part of it goes
    secrets: NotRequired[list[str]]  # its words that another text of the memory calls a password
    named: bool  # the caller named it, or the fact that it is a part of


def is_text(text: str) -> bool:
    return text.strip() not in ("", PRUNED)


def texts_of(document: Document, is_wanted: Test = is_text) -> Iterator[tuple[Text, Any]]:
    """Each wanted text, with the fact or the section that has it."""
    for entry in entries_of(document):
        fact_id = id_of(entry) or None
        content = text_of(entry)
        if is_wanted(content):
            yield Text("fact", fact_id, None, content), entry
        if isinstance(entry, dict):
            others = strings_in([value for key, value in entry.items() if key not in FACT_KEYS])
            for text in filter(is_wanted, (*side_texts_of(entry), *others)):
                if text not in content:  # as a title is
                    yield Text("side_text", fact_id, None, text), entry
    for name, text in summaries_of(document).items():
        if is_wanted(text):
            yield Text("summary", None, name, text), section_of(document, name)
    for key, value in unknown_parts(document).items():
        for text in filter(is_wanted, strings_in(value)):
            yield Text("side_text", None, key, text), None


def prose_of(entry: Any) -> str:
    """All of a fact that someone has worded, as one text. An unusual category or source counts."""
    if not isinstance(entry, dict):
        return text_of(entry)
    values = {key: value for key, value in entry.items() if key not in _NOT_PROSE}
    values["source"] = source_of(entry)
    own = (it for key, it in values.items() if key not in LABELS or it not in _USUAL_LABELS)
    return "\0".join(texts_in([*own, *(entry.keys() - FACT_KEYS)]))


def side_of(record: Record, side: Side) -> Document:
    """What a commit changed, before or after, in the shape of a document."""
    delta = record.delta
    return {**delta[side], "facts": [step[side] for step in delta["facts"] if side in step]}


def sides_of(record: Record) -> list[Document]:
    """Both, unless it changed nothing. With many agents, that is how each sees most records."""
    return [] if is_empty(record.delta) else [side_of(record, side) for side in SIDES]


def skipped_texts(record: Record, is_wanted: Test = is_text) -> Iterator[Text]:
    for skip in record.skipped:
        for text in filter(is_wanted, strings_in([skip.get("content"), skip.get("value")])):
            if is_of_a_summary(skip):
                yield Text(
                    "summary", None, skip["field"].removesuffix(".summary").partition(".")[2], text
                )
            else:
                yield Text("fact", skip["id"], None, text)


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def sentences_in(documents: Iterable[Document], records: Iterable[Record] = ()) -> Iterator[Text]:
    """All their texts, with each summary split into its sentences."""
    texts = [text for document in documents for text, _ in texts_of(document)]
    for record in records:
        texts += (text for side in sides_of(record) for text, _ in texts_of(side))
        texts += skipped_texts(record)
    for text in dict.fromkeys(texts):
        if text.place == "summary":
            parts = filter(None, map(str.strip, sentences_of(text.text)))
            yield from (text._replace(text=part) for part in parts)
        else:
            yield text


def summary_sentences_in(document: Document, records: Sequence[Record]) -> set[str]:
    """Those of `sentences_in` that are from a summary. It spares reading the facts."""
    sides = (record.delta[side] for record in records for side in SIDES)
    texts = {text for side in (document, *sides) if side for text in summaries_of(side).values()}
    skipped = (text for record in records for text in skipped_texts(record))
    texts.update(it.text for it in skipped if it.place == "summary")
    return {sentence for text in filter(is_text, texts) for sentence in bare_sentences(text)}


def lost_between(
    records: Sequence[Record], erased: Sequence[Record], live: Document
) -> dict[Text, int]:
    """The texts of the `records` that neither their `erased` versions nor the `live` memory has.

    Each comes with the position of the last record that had it. This compares the real erasure's
    result with its input, so what a person is shown cannot differ from what goes.
    """
    lost: dict[Text, int] = {}
    for position, (record, clean) in enumerate(zip(records, erased, strict=True)):
        if clean != record:
            lost |= dict.fromkeys(sentences_in([], [record]), position)
    if lost:
        for text in sentences_in([_about(lost, live)], erased):
            lost.pop(text, None)
    return lost


def as_loss(text: Text, is_live: bool, is_named: bool) -> Loss:
    place = text.place if is_live else "history"
    return Loss(place=place, id=text.id, section=text.section, text=text.text, named=is_named)


def _about(texts: Iterable[Text], document: Document) -> Document:
    """The document without the facts that none of these texts belongs to."""
    ids = {text.id or "" for text in texts}
    return {**document, "facts": [entry for entry in entries_of(document) if id_of(entry) in ids]}
