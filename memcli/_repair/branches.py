"""Joining two branches of one memory: for git's merge driver, and for a conflict that git left."""

from hashlib import sha256

from memcli._core.changes.change import State
from memcli._core.codec import dump_line, same
from memcli._core.document import (
    FACT_BOOKKEEPING,
    Document,
    as_text,
    empty_document,
    entries_of,
    revision_of,
    section_of,
    summaries_of,
    with_section,
)
from memcli._core.history.delta import keyed
from memcli._core.history.digests import Salt
from memcli._core.history.timeline import Timeline
from memcli._core.history.tombstones import DEFAULT_AGENT
from memcli._core.history.write_filter import PERSON
from memcli._core.merging.merge import Merged, merge, rules_for
from memcli._core.times import parse_time


def joined(base: Document, ours: Document, theirs: Document) -> Merged:
    """Where both changed one field, ours stays. The result depends on these three alone."""
    # People made both branches, so no hold or pin stands in the way of either.
    merged = merge(base, theirs, ours, rules_for(without_history(ours, theirs), 0, PERSON))
    return merged._replace(document=_with_their_times(merged.document, ours, theirs))


def blank_base(ours: Document, theirs: Document, blank: Document | None = None) -> Document:
    """For sides with no ancestor. It has only keys that both have, so that neither deleted one."""
    return {
        key: blank_base(ours[key], theirs[key], value) if isinstance(value, dict) else value
        for key, value in (blank or empty_document()).items()
        if type(ours.get(key)) is type(theirs.get(key)) is type(value)
    }


def without_history(ours: Document, theirs: Document) -> State:
    """Our side as a state with no tombstones, whose clock stands at the later side's last write."""
    timeline = Timeline(DEFAULT_AGENT, salt := Salt(""), [], list, ours.copy)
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
