"""Finding a text in a memory, in its history, and in bytes of any other kind."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from memcli._core.document import Document, entries_of, unknown_parts
from memcli._core.facts import FACT_KEYS, id_of, source_of, text_of
from memcli._core.history.timeline import Record
from memcli._core.side_texts import side_texts_of
from memcli._core.spellings import readings_of
from memcli._core.summaries import section_of, summaries_of
from memcli._text.folding import Needle
from memcli._trace import Place, Trace

Test = Callable[[str], bool]

EXCERPT = 160


class _Text(NamedTuple):
    """A text of a document, and what it belongs to."""

    place: Place
    id: str | None
    section: str | None
    text: str


def found_at(file: str, place: Place, text: str, **known: Any) -> Trace:
    blank: Any = dict.fromkeys(Trace.__annotations__)
    trace: Trace = blank | {"file": file, "place": place, "text": text} | known
    return trace


def in_memory(
    file: str, is_wanted: Test, documents: list[Document], records: list[Record]
) -> list[Trace]:
    """Each wanted text once, with the revision that wrote it. Those in `documents` are live."""
    live = {text: fact for document in documents for text, fact in _matches(is_wanted, document)}
    written: dict[_Text, Record] = {}
    removed: dict[_Text, Record] = {}
    for record in records:
        before, after = (dict(_matches(is_wanted, _side(record, s))) for s in ("before", "after"))
        written |= dict.fromkeys((text for text in after if text not in before), record)
        removed |= dict.fromkeys((*before, *_skipped(is_wanted, record)), record)
    traces = []
    for text in {**live, **written, **removed}:
        if by := written.get(text) or (text not in live and removed[text]):
            author = {"revision": by["revision"], "actor": by["actor"], "time": by["time"]}
        else:  # it is older than history
            fact = live[text] if isinstance(live[text], dict) else {}
            time = fact.get("updatedAt") or fact.get("createdAt")
            author = {"actor": source_of(fact) or None, "time": time and str(time)}
        place = text.place if text in live else "history"
        traces.append(found_at(file, place, text.text, id=text.id, section=text.section, **author))
    return traces


def excerpt(needle: Needle, raw: bytes) -> str | None:
    """The text with a few words around it, if these bytes have it: plain, in JSON, or packed."""
    may_have_accents = needle.ignores_accents or not needle.folded.isascii()
    text = next(filter(needle.is_in, readings_of(raw, may_have_accents)), None)
    if text is None:
        return None
    for piece in re.split(r'[\0-\x1f\ufffd"]+|(?<=[.!?。])\s', text):
        if len(piece) <= EXCERPT and needle.is_in(piece):
            return piece.strip()
    start, end = next(iter(needle.spans(folded := needle.form_of(text))))
    return folded[max(0, start - EXCERPT // 4) : end + EXCERPT // 4]


def _matches(is_wanted: Test, document: Document) -> Iterator[tuple[_Text, Any]]:
    """Each text that matches, with the fact or the section that has it."""
    for entry in entries_of(document):
        fact_id = id_of(entry) or None
        if is_wanted(content := text_of(entry)):
            yield _Text("fact", fact_id, None, content), entry
        if isinstance(entry, dict):
            others = _strings([value for key, value in entry.items() if key not in FACT_KEYS])
            for text in filter(is_wanted, (*side_texts_of(entry), *others)):
                if text not in content:  # as a title is
                    yield _Text("side_text", fact_id, None, text), entry
    for name, text in summaries_of(document).items():
        if is_wanted(text):
            yield _Text("summary", None, name, text), section_of(document, name)
    for key, value in unknown_parts(document).items():
        for text in filter(is_wanted, _strings(value)):
            yield _Text("side_text", None, key, text), None


def _side(record: Record, side: Literal["before", "after"]) -> Document:
    """What a commit changed, before or after, in the shape of a document."""
    delta = record["delta"]
    return {**delta[side], "facts": [step[side] for step in delta["facts"] if side in step]}


def _skipped(is_wanted: Test, record: Record) -> Iterator[_Text]:
    for skip in record.get("skipped", ()):
        for text in filter(is_wanted, _strings([skip.get("content"), skip.get("value")])):
            yield _Text("fact", skip["id"], None, text)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
