"""Finding a text in a memory, in its history, and in bytes of any other kind."""

import re
from typing import Any

from memcli._core.document import Document
from memcli._core.facts import source_of
from memcli._core.history.record import Record
from memcli._core.history.texts import SIDES, Test, Text, side_of, skipped_texts, texts_of
from memcli._core.spellings import readings_of
from memcli._text.folding import Needle
from memcli._trace import Place, Trace

EXCERPT = 160


def found_at(file: str, place: Place, text: str, **known: Any) -> Trace:
    blank: Any = dict.fromkeys(Trace.__annotations__)
    trace: Trace = blank | {"file": file, "place": place, "text": text} | known
    return trace


def in_memory(
    file: str, is_wanted: Test, documents: list[Document], records: list[Record]
) -> list[Trace]:
    """Each wanted text once, with the revision that wrote it. Those in `documents` are live."""
    live = {text: fact for document in documents for text, fact in texts_of(document, is_wanted)}
    written: dict[Text, Record] = {}
    removed: dict[Text, Record] = {}
    for record in records:
        before, after = (dict(texts_of(side_of(record, side), is_wanted)) for side in SIDES)
        written |= dict.fromkeys((text for text in after if text not in before), record)
        removed |= dict.fromkeys((*before, *skipped_texts(record, is_wanted)), record)
    traces = []
    for text in {**live, **written, **removed}:
        if by := written.get(text) or (text not in live and removed[text]):
            author = {"revision": by.revision, "actor": by.actor, "time": by.time}
        else:  # it is older than history
            fact = live[text] if isinstance(live[text], dict) else {}
            time = fact.get("updatedAt") or fact.get("createdAt")
            author = {"actor": source_of(fact) or None, "time": time and str(time)}
        place: Place = text.place if text in live else "history"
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
    folded = needle.form_of(text)
    start, end = next(iter(needle.spans(folded)))
    return folded[max(0, start - EXCERPT // 4) : end + EXCERPT // 4]
