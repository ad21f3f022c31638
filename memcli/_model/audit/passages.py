"""Every text of a memory, with where it stands and what is wrong with it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memcli._model.audit.flaws import Flaw, flaws_in
from memcli._model.values.acceptance import accepts_text
from memcli._model.values.credentials import secrets_by_key, secrets_in
from memcli._model.values.document import (
    FACT_KEYS,
    Document,
    RawFact,
    entries_of,
    facts_of,
    metadata_of,
    section_of,
    summaries_of,
    text_of,
    unknown_parts,
)
from memcli._model.values.side_texts import side_texts_of, texts_in


class Passage(NamedTuple):
    """A fact's content, one of its side texts, or a summary."""

    field: str  # content, sourceError, title, metadata, or the name of a summary
    text: str
    flaws: list[Flaw]
    fact: RawFact | None = None
    is_accepted: bool = False


def passages_of(document: Document) -> list[Passage]:
    """A text that repeats what another gives away as a secret has that secret too."""
    passages = list(_each_passage(document))
    open_flaws = (f for p in passages if not p.is_accepted for f in p.flaws if f.code == "secret")
    # A password such as "swordfish" or "2024" is also a plain word.
    known = {f.part: f for f in open_flaws if not (f.part.isalpha() or f.part.isdigit())}
    if not known:
        return passages
    find = re.compile("|".join(map(re.escape, sorted(known, key=len, reverse=True)))).findall
    for passage in passages:
        own = {flaw.part for flaw in passage.flaws}
        passage.flaws[:0] = [known[s] for s in dict.fromkeys(find(passage.text)) if s not in own]
    return passages


def secrets_under_unknown_keys(document: Document) -> Iterator[tuple[RawFact | None, str, Flaw]]:
    """Each with the fact that has it, if one does, and the name of its key."""
    bare = [entry for entry in entries_of(document) if type(entry) is not dict]
    holders: list[tuple[RawFact | None, Document]] = [
        (None, {**unknown_parts(document), "facts": bare})
    ]
    holders += (
        (fact, {key: fact[key] for key in fact if key not in FACT_KEYS})
        for fact in facts_of(document)
        if not (fact.keys() <= FACT_KEYS or accepts_text(fact, text_of(fact)))
    )
    for fact, values in holders:
        for key, value in values.items():
            found = [secret for text in texts_in(value) for secret in secrets_in(text)]
            found += (secret for _, secret in secrets_by_key({key: value}))
            yield from ((fact, key, Flaw("secret", *secret)) for secret in found[:1])


def _each_passage(document: Document) -> Iterator[Passage]:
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
