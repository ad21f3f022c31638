"""One entry of the log, in a user's words."""

from collections.abc import Iterator

from memcli import LogEntry
from memcli._cli.changes import change_lines
from memcli._cli.deeds import deeds_in, did, done
from memcli._cli.output import Line, Names
from memcli._core.diagnostics import Command
from memcli._core.document import DEFAULT_AGENT
from memcli._core.history.record import ACTOR, EXPIRE, REWRITE
from memcli._core.history.skips import explain_skip
from memcli._core.messages import count_of
from memcli._core.times import local_time, parse_time

_MOST_LINES = 12
# What to say first of a command whose changes alone would not tell what it was.
_OCCASIONS = {
    "accept": "took the file as it was, with `sync --accept`",
    "audit": "dealt with findings of `audit`",
    "clear": "cleared the memory",
    "clear-all": "cleared all of the user's memories",
    "dedupe": "removed duplicates",
    "elsewhere": "changed nothing in this memory",
    "forget": "ran `forget`",
    "import": "ran an import",
    "prune": "erased old texts from history",
    "repair": "repaired the memory",
    "restore": "restored a saved state",
    "snapshot": "took a snapshot",
    REWRITE: "updated the summaries after a removal",
}


def entry_lines(entry: LogEntry, names: Names, whose: str = "") -> Iterator[Line]:
    when = local_time(parse_time(entry["time"]) or 0)
    yield "bold", f"{whose}{entry['revision']}  {when}  {entry['actor']}  {_what_happened(entry)}"
    changes = list(change_lines(entry, "    "))
    yield from changes[:_MOST_LINES]
    if len(changes) > _MOST_LINES:
        diff = Command("diff", str(entry["parent"]), str(entry["revision"]), file=entry.get("file"))
        yield "dim", f"    … in all, {done(deeds_in(entry))}: see {names.message(diff)}"
    for skip in entry["skipped"]:
        yield "cyan", f"    ! {explain_skip(skip)}"
    for back in entry.get("returned", ()):
        resembled = f"{back['of']}, which was deleted in revision {back['revision']}"
        yield "cyan", f"    ! {back['id']} has returned: it resembles {resembled}"


def _what_happened(entry: LogEntry) -> str:
    deeds = deeds_in(entry, removing="forget" if entry["command"] == "forget" else "delete")
    occasion = _occasion(entry)
    if entry["command"] == EXPIRE:
        what = f"{count_of(len(entry['deleted']), 'fact')} expired"
    elif occasion and deeds:
        link = "and so" if "undoes" in entry else "which"  # or it would be that revision's deeds
        what = f"{_who(entry)}{occasion}, {link} {did(deeds)}"
    else:
        what = _who(entry) + (occasion or did(deeds))
    if entry.get("note"):
        what += " (nothing was changed)"
    if agent := entry.get("agent"):
        what += ", through the " + ("default agent" if agent == DEFAULT_AGENT else f"agent {agent}")
    return what


def _occasion(entry: LogEntry) -> str | None:
    if "undoes" in entry:
        return f"undid revision {entry['undoes']}"
    if "reverses" in entry:
        return f"undid {count_of(len(entry['reverses']), 'write')}"
    if "to" in entry:
        return f"went back to revision {entry['to']}"
    if "releases" in entry:
        return f"ended the holds of revision {entry['releases']}"
    return _OCCASIONS.get(entry["command"])


def _who(entry: LogEntry) -> str:
    """An adapter has one name in the log, for the model and for the people who use its host."""
    if entry["command"] == "remember":  # in crewAI, a program calls that as well as an agent
        return ""
    if entry["writer"] == "model":
        return "the model "
    return "a person " if (entry["actor"], entry["writer"]) == (ACTOR, "person") else ""
