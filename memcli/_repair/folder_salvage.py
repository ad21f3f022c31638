"""For `repair`: a whole document out of a folder that has damaged files."""

import re
from hashlib import sha256
from typing import Any

from memcli._core.document import Document, facts_of, with_all_sections
from memcli._core.errors import DamageError
from memcli._core.facts import UNKNOWN_CONFIDENCE, RawFact, id_of
from memcli._core.summaries.sections import summaries_of, with_summaries
from memcli._disk.folder import fact_file
from memcli._disk.folder.bucket import FACT_ID
from memcli._disk.folder.manifest import lasting_part
from memcli._disk.folder.reading import FolderReading, document_of, naming_file
from memcli._repair.fact_salvage import salvage_fact
from memcli._repair.salvage import Lost, Salvage, salvage

_ASSUMED = {"category": "context", "confidence": UNKNOWN_CONFIDENCE}


def salvage_folder(reading: FolderReading, encoding: str | None, last: Document) -> Salvage:
    """Read every file, and fill damaged ones in from `last`. A fact with no file was deleted."""
    facts = {fact["id"]: fact for fact in reading.facts()}
    known = {id_of(fact): fact for fact in facts_of(last)}
    top_level, lost = _top_level(reading, encoding, last)
    guessed: list[str] = []
    for name in reading.damaged:

        def base_for(stated_id: Any, name: str = name) -> RawFact:
            spare = f"fact_{sha256(ascii(name).encode()).hexdigest()[:8]}"
            ids = (i for i in (fact_file.stem_of(name), stated_id) if isinstance(i, str))
            fact_id = next((i for i in ids if FACT_ID.fullmatch(i) and i not in facts), spare)
            return known.get(fact_id, {"id": fact_id, **_ASSUMED})

        try:
            fact, guesses, unread = salvage_fact(reading.files.facts[name], encoding, base_for)
        except DamageError as damage:
            raise naming_file(damage, name) from None
        guessed += (f"in {name}, {guess}" for guess in guesses)
        lost += (Lost(f"{what} of {name}") for what in unread)
        if fact is None:
            lost.append(Lost(f"the file {name}"))
        elif fact["id"] != fact_file.stem_of(name) and _is_copy(fact, facts):
            continue
        else:
            facts[fact["id"]] = fact
    return Salvage(document_of(top_level, list(facts.values())), lost, True, True, None, guessed)


def _is_copy(fact: RawFact, facts: dict[str, RawFact]) -> bool:
    return any(other["content"] == fact["content"] for other in facts.values())


def _top_level(
    reading: FolderReading, encoding: str | None, last: Document
) -> tuple[Document, list[Lost]]:
    manifest = reading.manifest
    if manifest.damage is None:
        return manifest.fields, []
    # With a manifest's version, it would be refused as no memory file.
    found = salvage(re.sub(rb'("version"\W+)2', rb"\g<1>1", manifest.raw or b""), encoding)
    if found.is_whole and found.is_memory:
        return with_all_sections(lasting_part(found.document)), found.lost
    texts = {name: text for name, text in summaries_of(found.document).items() if text}
    whole = with_all_sections(lasting_part(last) or lasting_part(found.document))
    return with_summaries(whole, texts, None), found.lost
