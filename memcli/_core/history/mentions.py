"""Where a memory or its history still has a text that was forgotten."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, entries_of, unknown_parts
from memcli._core.errors import Notice
from memcli._core.facts import id_of
from memcli._core.history.record import Record
from memcli._core.history.texts import Test, prose_of, sides_of, skipped_texts
from memcli._core.messages import listed
from memcli._core.side_texts import texts_in
from memcli._core.summaries.sections import summaries_of

STILL_MENTIONED = "still_mentioned"

# An edit of a fact or a summary would leave the text in history.
_FOR_A_FACT = Message("To erase it from a fact, run {} on that fact.", Command("forget", "ID"))
_FOR_A_SUMMARY = Message(
    "To erase it from a summary, run {} with those words.",
    Command("forget", options=["--match", "WORDS"]),
)
_FOR_A_KEY = Message("Remove such a key with {}, and forget the text again.", Command("edit"))


class _Holder(NamedTuple):
    name: str
    advice: Message


def still_mentioned(
    is_in: Test, document: Document, records: Sequence[Record] = (), with_summaries: bool = True
) -> list[Notice]:
    """Name the facts and summaries that have it. They were not chosen, so a person decides."""
    live = dict.fromkeys(_holders(is_in, document, with_summaries))
    past: dict[_Holder, None] = {}
    for record in records:
        for side in sides_of(record):
            past |= dict.fromkeys(_holders(is_in, side, with_summaries))
        for text in skipped_texts(record, is_in):
            if text.section is None:
                past[_fact(text.id)] = None
            elif with_summaries:
                past[_summary(text.section)] = None
    if not (live or past):
        return []
    names = [it.name for it in live] + [f"{it.name} (in history)" for it in past if it not in live]
    message = Message("the forgotten text also stands in {}.", listed(names, 20))
    for advice in dict.fromkeys(holder.advice for holder in (*live, *past)):
        message = Message("{} {}", message, advice)
    return [Notice(STILL_MENTIONED, message)]


def _holders(is_in: Test, document: Document, with_summaries: bool) -> Iterator[_Holder]:
    for entry in entries_of(document):
        if is_in(prose_of(entry)):
            yield _fact(id_of(entry))
    if with_summaries:
        yield from (_summary(name) for name, text in summaries_of(document).items() if is_in(text))
        for name, value in unknown_parts(document).items():
            if is_in("\0".join(texts_in(value))):
                yield _Holder(f"`{name}`", _FOR_A_KEY)


def _fact(fact_id: str | None) -> _Holder:
    return _Holder(fact_id or "a fact with no id", _FOR_A_FACT)


def _summary(section: str) -> _Holder:
    return _Holder(f"the summary {section}", _FOR_A_SUMMARY)
