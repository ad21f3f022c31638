"""Where a memory or its history still has a text that was forgotten."""

from collections.abc import Iterator, Sequence

from memcli._core.document import Document, entries_of, unknown_parts
from memcli._core.errors import Notice
from memcli._core.facts import id_of
from memcli._core.history.record import Record
from memcli._core.history.texts import Test, prose_of, sides_of, skipped_texts
from memcli._core.messages import listed
from memcli._core.side_texts import texts_in
from memcli._core.summaries.sections import summaries_of

STILL_MENTIONED = "still_mentioned"


def still_mentioned(
    is_in: Test, document: Document, records: Sequence[Record] = (), with_summaries: bool = True
) -> list[Notice]:
    """Name the facts and summaries that have it. They were not chosen, so a person decides."""
    live = dict.fromkeys(_holders(is_in, document, with_summaries))
    past: dict[str, None] = {}
    for record in records:
        for side in sides_of(record):
            past |= dict.fromkeys(_holders(is_in, side, with_summaries))
        for text in skipped_texts(record, is_in):
            if text.section is None:
                past[text.id or "a fact with no id"] = None
            elif with_summaries:
                past[f"the summary {text.section}"] = None
    names = [*live, *(f"{name} (in history)" for name in past if name not in live)]
    message = (
        f"the forgotten text also stands in {listed(names, 20)}. "
        "Forget or edit those too, if it has to go entirely."
    )
    return [Notice(STILL_MENTIONED, message)] if names else []


def _holders(is_in: Test, document: Document, with_summaries: bool) -> Iterator[str]:
    for entry in entries_of(document):
        if is_in(prose_of(entry)):
            yield id_of(entry) or "a fact with no id"
    if with_summaries:
        yield from (f"the summary {n}" for n, text in summaries_of(document).items() if is_in(text))
        for name, value in unknown_parts(document).items():
            if is_in("\0".join(texts_in(value))):
                yield f"`{name}`"
