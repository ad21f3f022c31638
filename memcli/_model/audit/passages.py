"""Every text of a memory, with where it stands and what is wrong with it."""

from collections.abc import Iterator
from typing import NamedTuple

from memcli._model.audit.flaws import Flaw, flaws_in
from memcli._model.values.acceptance import accepts_text
from memcli._model.values.credentials import secrets_by_key
from memcli._model.values.document import (
    Document,
    RawFact,
    facts_of,
    metadata_of,
    section_of,
    summaries_of,
    text_of,
)
from memcli._model.values.side_texts import side_texts_of


class Passage(NamedTuple):
    """A fact's content, one of its side texts, or a summary."""

    field: str  # content, sourceError, title, metadata, or the name of a summary
    text: str
    flaws: list[Flaw]
    fact: RawFact | None = None
    is_accepted: bool = False


def passages_of(document: Document) -> Iterator[Passage]:
    for fact in facts_of(document):
        yield from passages_in(fact)
    for section, text in summaries_of(document).items():
        is_accepted = accepts_text(section_of(document, section), text)
        yield Passage(section, text, flaws_in(text), None, is_accepted)


def passages_in(fact: RawFact) -> Iterator[Passage]:
    content = text_of(fact)
    is_accepted = accepts_text(fact, content)
    yield Passage("content", content, flaws_in(content), fact, is_accepted)
    by_key = {text: Flaw("secret", *secret) for text, secret in secrets_by_key(metadata_of(fact))}
    for text in dict.fromkeys(side_texts_of(fact)):
        field = next((key for key in ("sourceError", "title") if fact.get(key) == text), "metadata")
        if field == "title" and text in content:  # deer-flow 2.1 takes it from there
            continue
        flaws = flaws_in(text)
        if text in by_key and by_key[text] not in flaws:
            flaws.insert(0, by_key[text])
        yield Passage(field, text, flaws, fact, is_accepted and accepts_text(fact, text))
