"""Every text of a memory, with where it stands and what is wrong with it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memcli._audit.defects import Defect, defects_in
from memcli._core.acceptance import accepts_text
from memcli._core.document import (
    FACT_KEYS,
    Document,
    RawFact,
    entries_of,
    facts_of,
    metadata_of,
    section_of,
    side_texts_of,
    summaries_of,
    text_of,
    texts_in,
    unknown_parts,
)
from memcli._text.credentials import secrets_by_key, secrets_in


class AuditedText(NamedTuple):
    """A fact's content, one of its side texts, or a summary."""

    field: str  # content, sourceError, title, metadata, or the name of a summary
    text: str
    defects: list[Defect]
    fact: RawFact | None = None
    is_accepted: bool = False


def audited_texts(document: Document) -> list[AuditedText]:
    """A text that repeats what another gives away as a secret has that secret too."""
    texts = list(_each_text(document))
    open_secrets = (f for p in texts if not p.is_accepted for f in p.defects if f.code == "secret")
    # A password such as "swordfish" or "2024" is also a plain word.
    known = {f.part: f for f in open_secrets if not (f.part.isalpha() or f.part.isdigit())}
    if not known:
        return texts
    find = re.compile("|".join(map(re.escape, sorted(known, key=len, reverse=True)))).findall
    for audited in texts:
        own = {defect.part for defect in audited.defects}
        audited.defects[:0] = [known[s] for s in dict.fromkeys(find(audited.text)) if s not in own]
    return texts


def secrets_under_unknown_keys(document: Document) -> Iterator[tuple[RawFact | None, str, Defect]]:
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
            yield from ((fact, key, Defect("secret", *secret)) for secret in found[:1])


def _each_text(document: Document) -> Iterator[AuditedText]:
    for fact in facts_of(document):
        yield from texts_of_fact(fact)
    for section, text in summaries_of(document).items():
        is_accepted = accepts_text(section_of(document, section), text)
        yield AuditedText(section, text, defects_in(text), None, is_accepted)


def texts_of_fact(fact: RawFact) -> Iterator[AuditedText]:
    content = text_of(fact)
    is_accepted = accepts_text(fact, content)
    yield AuditedText("content", content, defects_in(content), fact, is_accepted)
    by_key = {text: Defect("secret", *secret) for text, secret in secrets_by_key(metadata_of(fact))}
    for text in dict.fromkeys(side_texts_of(fact)):
        field = next((key for key in ("sourceError", "title") if fact.get(key) == text), "metadata")
        if field == "title" and text in content:  # deer-flow 2.1 takes it from there
            continue
        defects = defects_in(text)
        if text in by_key and by_key[text] not in defects:
            defects.insert(0, by_key[text])
        yield AuditedText(field, text, defects, fact, is_accepted and accepts_text(fact, text))
