"""Joining two branches of one memory: for git's merge driver, and for a conflict that git left."""

import re
from hashlib import sha256
from typing import Any, NamedTuple

from memcli._core.changes.change import State
from memcli._core.codec import dump_line, same
from memcli._core.document import DEFAULT_AGENT, Document, empty_document, entries_of, facts_of
from memcli._core.errors import Notice
from memcli._core.facts import FACT_BOOKKEEPING, as_text, id_of, revision_of
from memcli._core.history.delta import keyed
from memcli._core.history.digests import Salt
from memcli._core.history.timeline import Timeline
from memcli._core.history.write_filter import PERSON
from memcli._core.merging.merge import Merged, merge, rules_for
from memcli._core.summaries.sections import section_of, summaries_of, with_section, with_summaries
from memcli._core.times import parse_time
from memcli._repair.overlay import Past

# No line of valid JSON starts like this, because a text cannot span lines.
_MARKER = re.compile(r"^(<{7,}|\|{7,}|={7,}|>{7,})(?:[ \t][^\n]*)?\r?(?:\n|\Z)", re.MULTILINE)
_VERSION_AFTER = {"<": "ours", "|": "base", "=": "theirs", ">": None}


def merge_branches(base: Document, ours: Document, theirs: Document) -> Merged:
    """Where both changed one field, ours stays. The result depends on these three alone."""
    # People made both branches, so no hold or pin stands in the way of either.
    merged = merge(base, theirs, ours, rules_for(state_of_ours(ours, theirs), 0, PERSON))
    return merged._replace(document=_with_their_times(merged.document, ours, theirs))


def blank_base(ours: Document, theirs: Document, blank: Document | None = None) -> Document:
    """A base for sides with no ancestor. It has only keys that both have."""
    return {
        key: blank_base(ours[key], theirs[key], value) if isinstance(value, dict) else value
        for key, value in (blank or empty_document()).items()
        if type(ours.get(key)) is type(theirs.get(key)) is type(value)
    }


def state_of_ours(ours: Document, theirs: Document) -> State:
    """Our side as a state with no tombstones, whose clock stands at the later side's last write."""
    salt = Salt("")
    timeline = Timeline(DEFAULT_AGENT, salt, [], list, ours.copy)
    now = parse_time(_later_time(ours, theirs)) or 0
    return State(ours, revision_of(ours), salt, lambda: timeline, now, lambda digits: "0" * digits)


def restamped(merged: Document, ours: Document, theirs: Document) -> Document:
    """Make it a revision after both sides, with only the stamp keys that one of them has.

    The stamp is new, because either side's own would pass the merge off as an edit of that side.
    """
    stamp = {
        "lastUpdated": _later_time(ours, theirs),
        "revision": max(revision_of(ours), revision_of(theirs)) + 1,
        "revisionId": sha256(dump_line(merged)).hexdigest()[:24],
    }
    return merged | {key: value for key, value in stamp.items() if key in ours or key in theirs}


def _later_time(*sides: Document) -> str:
    times = (as_text(side.get("lastUpdated")) for side in sides)
    return max(times, key=lambda time: parse_time(time) or 0)


def _with_their_times(merged: Document, ours: Document, theirs: Document) -> Document:
    """What came whole from their side keeps its own revision and time, so that diffs stay small."""
    own, other = summaries_of(ours), summaries_of(theirs)
    for name, text in summaries_of(merged).items():
        if own[name] != text == other[name] and isinstance(section_of(theirs, name), dict):
            merged = with_section(merged, name, section_of(theirs, name))
    unset = dict.fromkeys(FACT_BOOKKEEPING)
    result, our_facts, their_facts = keyed(*map(entries_of, (merged, ours, theirs)))
    for key, fact in result.items():
        their = their_facts.get(key)
        is_changed = fact is not our_facts.get(key)
        if is_changed and isinstance(their, dict) and same(fact | unset, their | unset):
            result[key] = their
    return {**merged, "facts": list(result.values())}


class Conflict(NamedTuple):
    """The two sides of a merge that git could not finish."""

    ours: Document
    theirs: Document
    base: Document | None  # None if it is not known


def resolved(conflict: Conflict, past: Past | None = None) -> Merged:
    ours, theirs, base = conflict
    merged = merge_branches(base or _likely_base(ours, theirs, past or Past()), ours, theirs)
    if base is None:
        message = (
            "the conflict does not show what both sides started from, so a fact that only one "
            "side has is kept, though the other may have deleted it. Check with `git diff`."
        )
        merged.notices.append(Notice("no_base", message))
    merged = _with_both_wordings(merged, theirs)
    return merged._replace(document=restamped(merged.document, ours, theirs))


def _likely_base(ours: Document, theirs: Document, past: Past) -> Document:
    """A base of what is known to be older. The rest counts as a change by both sides."""
    own, other = keyed(entries_of(ours), entries_of(theirs))
    facts = [
        _older(fact, other[key], past) if key in own and key in other else fact
        for key, fact in (other | own).items()
        if (key in own and key in other) or id_of(fact) in past.deleted_ids
    ]
    texts = (item for side in (theirs, ours) for item in summaries_of(side).items())
    summaries = {name: text for name, text in texts if text and past.had("", name, text)}
    return {**with_summaries(blank_base(ours, theirs), summaries, None), "facts": facts}


def _older(ours: Any, theirs: Any, past: Past) -> Any:
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return ours
    first, second = sorted((ours, theirs), key=lambda fact: revision_of(fact, 1))
    if revision_of(first, 1) == 1 < revision_of(second, 1):  # one side has never edited it
        return first
    items, owner = (*second.items(), *first.items()), id_of(ours)
    return {k: v for k, v in items if ours.get(k) == theirs.get(k) or past.had(owner, k, v)}


def _with_both_wordings(merged: Merged, theirs: Document) -> Merged:
    """Nobody is there to choose between two rewordings, so theirs becomes a second fact."""
    conflicts = (skip for skip in merged.skipped if skip["reason"] == "conflict")
    clashes = [skip for skip in conflicts if skip.get("field") == "content"]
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


class Versions(NamedTuple):
    """The whole text, once for each side of its conflicts."""

    ours: str
    theirs: str
    base: str | None  # only the styles diff3 and zdiff3 show it
    line: int  # of the first marker


def versions_in(text: str) -> Versions | None:
    """The sides of the text's conflicts, if any. A stray marker is dropped."""
    parts: dict[str, list[str]] = {"ours": [], "theirs": [], "base": []}
    within: str | None = None
    opened = with_base = size = position = 0
    markers = list(_MARKER.finditer(text))
    for marker in (*markers, None):
        for version in [within] if within else parts:
            parts[version].append(text[position : marker.start() if marker else None])
        if marker is None:
            break
        position, sign = marker.end(), marker[1][0]
        if within is None and sign == "<":
            within, size, opened = "ours", len(marker[1]), opened + 1
        elif within and len(marker[1]) == size:  # longer ones are a conflict within the base
            within, with_base = _VERSION_AFTER[sign], with_base + (sign == "|")
    if not opened:
        return None
    ours, theirs, base = map("".join, parts.values())
    line = text.count("\n", 0, markers[0].start()) + 1
    return Versions(ours, theirs, base if with_base == opened else None, line)
