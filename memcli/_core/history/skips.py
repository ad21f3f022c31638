"""Saying in words what was skipped, and why."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, secrets_in_memory
from memcli._core.errors import Notice
from memcli._core.history.record import HARMLESS, Skip
from memcli._core.messages import count_of, listed, quoted

_WHY = {
    "duplicate": "is there already",
    "already_deleted": "was already deleted",
    "not_found": "does not exist",
    "deleted": "stays out: it was deleted",
    "forgotten": "stays out: it was forgotten",
    "not_read": "went unread, being older than what was removed",
    "in_part": "comes without what it said of a removed fact",
    "conflict": "was changed meanwhile, and that change stays",
    "not_replaced": "stays: what was to replace it was not stored",
    "last_twin": "stays: its duplicate was dropped meanwhile",
    "pinned": "stays as it is: it is pinned",
    "secret": "stays out: it has a secret",
    "invalid": "could not be stored",
    "missing": "stays: the writer's copy was older than it",
    "outdated": "keeps its newer value: the writer's copy was older",
}
_MOST_TOLD = 10


def explain_skip(skip: Mapping[str, Any], secrets: Collection[str] = ()) -> str:
    text = f'"{quoted(skip["content"], 40, secrets)}"' if skip.get("content") else None
    what = " ".join(filter(None, (skip["id"], skip.get("field"), text))) or "a new fact"
    when = f" in revision {skip['revision']}" if "revision" in skip else ""
    twin = f", as {skip['of']}" if skip.get("of") else ""
    why = _WHY.get(skip["reason"], skip["reason"])
    if skip["reason"] == "pinned" and skip.get("field") == "content":  # the text is the new one
        why = "stays out: the fact is pinned"
    if skip["reason"] == "forgotten" and not (skip["id"] or when) and "field" in skip:
        why = "had forgotten text, which stays out"  # the rest of a summary may have come
    told = f"{what} {why}{when}{twin}"
    return Message("{}: {}", told, skip["problem"]) if "problem" in skip else told


def skip_notices(skipped: Sequence[Skip], document: Document) -> list[Notice]:
    """A warning for each skip. Words that the `document` calls passwords are masked."""
    has_text = any("content" in skip for skip in skipped[:_MOST_TOLD])
    secrets = secrets_in_memory(document) if has_text else set()
    notices = []
    for skip in skipped[:_MOST_TOLD]:
        code = skip["reason"] if skip["reason"] in HARMLESS else "skipped"
        notices.append(Notice(code, explain_skip(skip, secrets)))
    if rest := skipped[_MOST_TOLD:]:
        notices.append(Notice("skipped", f"{len(rest):,} more were skipped. --json lists them."))
    return notices


def overruled_notice(skipped: Sequence[Skip]) -> Notice:
    names = list(dict.fromkeys(item["id"] or item.get("field") or "a fact" for item in skipped))
    return Notice(
        "overruled",
        Message(
            "an outside write differs from memory in {} that memcli overrules ({}). Run {} to "
            "put the file right.",
            count_of(len(names), "place"),
            listed(names, 3),
            Command("sync"),
        ),
    )
