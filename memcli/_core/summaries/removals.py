"""What has left a memory, by a delete or a correction."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memcli._core.document import Document, facts_of
from memcli._core.facts import RawFact, has_erased_text, id_of, text_of
from memcli._core.history import delta as deltas
from memcli._core.history.delta import Delta
from memcli._core.history.record import Record
from memcli._text.folding import fold, mentions, phrase_of


class Removed(NamedTuple):
    """A text that has left the memory."""

    fact: RawFact
    correction: str = ""  # what the fact says now, if it stays

    @property
    def is_still_true(self) -> bool:
        """Whether the correction only adds to the old text."""
        if not mentions(self.correction, phrase_of(text_of(self.fact))):
            return False
        from memcli._core.summaries.correcting import Correction
        from memcli._core.summaries.terms import Terms

        return not Correction(Terms(text_of(self.fact)), self.correction).lost


class Removal(NamedTuple):
    """A removed text, and the commit that removed it."""

    removed: Removed
    record: Record
    is_a_delete: bool
    is_back: bool  # a live fact has the very text


def is_a_persons_removal(record: Record) -> bool:
    """Whether what it removes is meant to be wrong. An MCP client acts for a person."""
    commands = ("delete", "update", "apply", "edit", "audit", "replace")
    return record.command in commands and not record.is_outside


def removed_by(delta: Delta) -> list[Removed]:
    corrected = (Removed(old, text_of(new)) for old, new in deltas.reworded(delta))
    return [*(Removed(old) for old in deltas.deleted(delta) if type(old) is dict), *corrected]


def removals(records: Iterable[Record], document: Document) -> Iterator[Removal]:
    """What the `records` removed, in their order, but for what is erased.

    A fact that the `document` has goes with its text there, however often it was corrected.
    """
    live: dict[str, str] | None = None
    for record in records:
        for old, correction in removed_by(record.delta):
            if live is None:
                live = {id_of(fact): text_of(fact) for fact in facts_of(document) if id_of(fact)}
                said = {fold(text_of(fact)) for fact in facts_of(document)}
            if not has_erased_text(old):
                removed = Removed(old, live.get(id_of(old), ""))
                yield Removal(removed, record, not correction, fold(text_of(old)) in said)
