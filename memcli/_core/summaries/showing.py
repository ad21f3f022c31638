"""Showing a person how the summaries have changed."""

from collections.abc import Collection, Iterator
from typing import Any

from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, secrets_in_memory
from memcli._core.errors import Notice
from memcli._core.messages import count_of, shorten, shown_whole
from memcli._core.summaries.sections import bare_sentences, changed_sections, summaries_of

SUMMARY_MENDED = "summary_mended"
_MOST_SHOWN, _LONGEST = 20, 4000


def changed_summaries(before: Document, after: Document) -> dict[str, Any]:
    """For the result of a write that changes a part of them."""
    old, new, names = summaries_of(before), summaries_of(after), changed_sections(before, after)
    return {"summaries": [{"section": it, "before": old[it], "after": new[it]} for it in names]}


def change_notices(
    before: Document, after: Document, secrets: Collection[str] | None = None
) -> list[Notice]:
    """Each changed sentence, before and after. `secrets` are masked: by default the memory's."""
    changes = list(_changed_sentences(before, after))
    if secrets is None:
        secrets = secrets_in_memory(before) if changes else ()
    messages = []
    for section, old, new in changes[:_MOST_SHOWN]:
        old, new = (shorten(shown_whole(it, secrets), _LONGEST) for it in (old, new))
        what = f'"{old}" becomes "{new}"' if new else f'"{old}" is cut'
        messages.append(f"in the summary {section}, {what}")
    if rest := changes[_MOST_SHOWN:]:
        messages.append(
            Message("so it goes in {}. See {}.", count_of(len(rest), "more place"), Command("diff"))
        )
    return [Notice(SUMMARY_MENDED, message) for message in messages]


def _changed_sentences(before: Document, after: Document) -> Iterator[tuple[str, str, str]]:
    """Each run of changed sentences, with what stands there now."""
    for section in changed_sections(before, after):
        old, new = (bare_sentences(summaries_of(it)[section]) for it in (before, after))
        unchanged, place = set(old) & set(new), 0
        gone: list[str] = []
        for sentence in [*old, ""]:
            if sentence and sentence not in unchanged:
                gone.append(sentence)
                continue
            start = place
            while place < len(new) and new[place] not in unchanged:
                place += 1
            if gone:
                yield section, " ".join(gone), " ".join(new[start:place])
            gone, place = [], place + 1
