"""log, diff, undo."""

from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

from memcli import LogEntry
from memcli._cli import completion
from memcli._cli.changes import change_lines, counts, report
from memcli._cli.invocation import Invocation
from memcli._cli.options import Limit, Text
from memcli._cli.output import Line
from memcli._core.history.skips import explain_skip
from memcli._core.history.tombstones import DEFAULT_AGENT
from memcli._core.times import local_time, parse_time
from memcli._store.request import WriteOptions

_MOST_LINES_AN_ENTRY = 12


def log(
    run: Invocation,
    fact: Annotated[
        Text,
        Option(
            metavar="ID", help="Only what happened to this fact.", autocompletion=completion.ids
        ),
    ] = None,
    since: Annotated[
        Text, Option(metavar="WHEN", help="Only what came after this revision, age or date.")
    ] = None,
    limit: Limit = None,
) -> None:
    """Show who changed what and when, newest first. It also shows what was overruled.

    \b
    Example:
      memcli log --fact 3f9a
    """
    entries = run.memory.log(fact=fact, since=since, limit=limit)
    if run.out.as_json:
        run.out.json(entries)
    elif entries:
        run.out.lines(line for entry in entries for line in _entry_lines(entry))
    else:
        run.out.say("No changes are recorded.")


def diff(
    run: Invocation,
    start: Annotated[
        int | None, Argument(metavar="[A]", help="By default, the last but one.")
    ] = None,
    end: Annotated[int | None, Argument(metavar="[B]", help="By default, the last.")] = None,
) -> None:
    """Show what changed from revision A to revision B.

    \b
    Example:
      memcli diff 3 7
    """
    found = run.memory.diff(start, end)
    if run.out.as_json:
        run.out.json(found)
    else:
        run.out.lines(change_lines(found))
        run.out.say(f"From revision {found['from']} to {found['to']}: {counts(found)}.")


def undo(
    run: Invocation,
    writing: WriteOptions,
    revision: Annotated[
        int | None, Argument(metavar="[REVISION]", help="By default, the last command not undone.")
    ] = None,
    to: Annotated[
        Text, Option(metavar="WHEN", help="Go back to this revision, age (2h) or local time.")
    ] = None,
) -> None:
    """Reverse a revision, in a new one. What was forgotten stays out.

    \b
    Examples:
      memcli undo
      memcli undo --to 1d
    """
    result = run.memory.undo(revision, to=to, **writing)
    done = f"undid revision {result['undoes']}" if to is None else f"back at {result['to']}"
    report(run.out, result, writing, f"{done}, {counts(result)}")


def _entry_lines(entry: LogEntry) -> Iterator[Line]:
    when = local_time(parse_time(entry["time"]) or 0)
    what = " ".join(str(entry.get(k)) for k in ("command", "undoes", "releases") if k in entry)
    what += f" to revision {entry['to']}" if "to" in entry else ""
    what += f" from revision {entry['base']}" if "base" in entry else ""
    what += " (nothing was changed)" if entry.get("note") else ""
    what = "changed nothing in this memory" if entry["command"] == "elsewhere" else what
    if agent := entry.get("agent"):
        what += f", through the {'default agent' if agent == DEFAULT_AGENT else f'agent {agent}'}"
    yield "bold", f"{entry['revision']}  {when}  {entry['actor']}  {what}"
    changes = list(change_lines(entry, "    "))
    yield from changes[:_MOST_LINES_AN_ENTRY]
    if changes[_MOST_LINES_AN_ENTRY:]:
        span = f"{entry['parent']} {entry['revision']}"
        yield "dim", f"    … in all, {counts(entry)}: see `memcli diff {span}`"
    yield from (("cyan", f"    ! {explain_skip(skip)}") for skip in entry["skipped"])
    for back in entry.get("returned", ()):
        resembled = f"{back['of']}, which was deleted in revision {back['revision']}"
        yield "cyan", f"    ! {back['id']} has returned: it resembles {resembled}"
