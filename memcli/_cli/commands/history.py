"""log, diff, undo."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

from typer import Argument, Option

from memcli._cli.changes import change_lines, counts, report
from memcli._cli.invocation import Invocation
from memcli._cli.options import Limit, Text
from memcli._cli.output import Line
from memcli._model.history.skips import explained
from memcli._model.values.times import parse_time
from memcli._services.arguments import WriteOptions

_MOST_LINES_AN_ENTRY = 12


def log(
    run: Invocation,
    fact: Annotated[Text, Option(metavar="ID", help="Only what happened to this fact.")] = None,
    limit: Limit = None,
) -> None:
    """Show who changed what and when, newest first. It also shows what was overruled.

    \b
    Example:
      memcli log --fact 3f9a
    """
    entries = run.memory.log(fact=fact, limit=limit)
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
) -> None:
    """Reverse a revision, in a new one.

    \b
    Example:
      memcli undo
    """
    result = run.memory.undo(revision, **writing)
    report(run.out, result, writing, f"undid revision {result['undoes']}, {counts(result)}")


def _entry_lines(entry: dict[str, Any]) -> Iterator[Line]:
    when = datetime.fromtimestamp(parse_time(entry["time"]) or 0).astimezone()
    what = " ".join(str(entry[key]) for key in ("command", "undoes", "releases") if key in entry)
    what += f" from revision {entry['base']}" if "base" in entry else ""
    what += " (nothing was changed)" if entry.get("note") else ""
    yield "bold", f"{entry['revision']}  {when:%Y-%m-%d %H:%M:%S %Z}  {entry['actor']}  {what}"
    changes = list(change_lines(entry, "    "))
    yield from changes[:_MOST_LINES_AN_ENTRY]
    if changes[_MOST_LINES_AN_ENTRY:]:
        span = f"{entry['parent']} {entry['revision']}"
        yield "dim", f"    … in all, {counts(entry)}: see `memcli diff {span}`"
    yield from (("cyan", f"    ! {explained(skip)}") for skip in entry["skipped"])
