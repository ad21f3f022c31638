"""Settling a conflict that git left in a file, so that both sides' changes are kept."""

from hashlib import sha256
from typing import Any, NamedTuple

from memcli._core.codec import dump_line
from memcli._core.document import (
    Document,
    entries_of,
    facts_of,
    id_of,
    revision_of,
    summaries_of,
    with_summaries,
)
from memcli._core.errors import Notice
from memcli._core.history.delta import keyed
from memcli._core.merging.merge import Merged
from memcli._repair.branches import blank_base, joined, restamped
from memcli._repair.past import Past


class Conflict(NamedTuple):
    """The two sides of a merge that git could not finish."""

    ours: Document
    theirs: Document
    base: Document | None  # None if it is not known


def resolved(conflict: Conflict, past: Past | None = None) -> Merged:
    ours, theirs, base = conflict
    merged = joined(base or _likely_base(ours, theirs, past or Past()), ours, theirs)
    if base is None:
        message = (
            "the conflict does not show what both sides started from, so a fact that only one "
            "side has is kept, though the other may have deleted it. Check with `git diff`."
        )
        merged.notices.append(Notice("no_base", message))
    merged = _with_both_wordings(merged, theirs)
    return merged._replace(document=restamped(merged.document, ours, theirs))


def _likely_base(ours: Document, theirs: Document, past: Past) -> Document:
    """What is known to be older. Whatever is left out of it counts as a change by both sides."""
    own, other = keyed(entries_of(ours), entries_of(theirs))
    facts = [
        _older(fact, other[key], past) if key in own and key in other else fact
        for key, fact in (other | own).items()
        if (key in own and key in other) or id_of(fact) in past.deleted_ids
    ]
    summaries = {
        name: text
        for side in (theirs, ours)
        for name, text in summaries_of(side).items()
        if text and past.had("", name, text)
    }
    return {**with_summaries(blank_base(ours, theirs), summaries, None), "facts": facts}


def _older(ours: Any, theirs: Any, past: Past) -> Any:
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return ours
    first, second = sorted((ours, theirs), key=lambda fact: revision_of(fact, 1))
    if revision_of(first, 1) == 1 < revision_of(second, 1):  # one side has never edited it
        return first
    return {
        key: value
        for side in (second, first)
        for key, value in side.items()
        if ours.get(key) == theirs.get(key) or past.had(id_of(ours), key, value)
    }


def _with_both_wordings(merged: Merged, theirs: Document) -> Merged:
    """Nobody is there to choose between two rewordings, so theirs becomes a second fact."""
    clashes = [
        s for s in merged.skipped if (s["reason"], s.get("field")) == ("conflict", "content")
    ]
    clashing = {skip["id"] for skip in clashes}
    seconds = {id_of(fact): fact for fact in facts_of(theirs) if id_of(fact) in clashing}
    entries, notices = [], list(merged.notices)
    for entry in entries_of(merged.document):
        entries.append(entry)
        if second := seconds.pop(id_of(entry), None):
            new_id = f"fact_{sha256(dump_line(second)).hexdigest()[:8]}"
            entries.append({**second, "id": new_id})
            message = f"both sides reworded {id_of(entry)}, and their wording is now {new_id}."
            notices.append(Notice("both_kept", f"{message} Delete the one that is wrong."))
    skipped = [skip for skip in merged.skipped if skip not in clashes]
    return Merged({**merged.document, "facts": entries}, skipped, notices)
