"""log, diff, undo, prune."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from typing import Annotated

from typer import Argument, Option

from memcli import InvalidError, LogEntry, Result
from memcli._cli import completion
from memcli._cli.all_files import Job, fixed, write_to_all
from memcli._cli.changes import change_lines, report
from memcli._cli.deeds import Deed, deeds_in, done
from memcli._cli.invocation import Invocation
from memcli._cli.log_entries import entry_lines
from memcli._cli.options import AllFiles, Limit, Text, Yes
from memcli._core.messages import count_of
from memcli._store.request import WriteOptions

Actor = Annotated[
    Text, Option(metavar="NAME", help="Only this writer's changes, as `log` names it: deer-flow.")
]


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
    actor: Actor = None,
    limit: Limit = None,
    all_files: AllFiles = False,
) -> None:
    """Show who changed what and when, newest first. It also shows what was not taken.

    \b
    Examples:
      memcli log --fact 3f9a
      memcli log --all-files --actor deer-flow --since "yesterday 14:00"
    """
    if all_files:
        if fact is not None:
            raise InvalidError("an id belongs to one memory, and cannot go with --all-files.")
        return _log_of_all(run, run.all_files.log(since=since, actor=actor, limit=limit), actor)
    entries = run.memory.log(fact=fact, since=since, actor=actor, limit=limit)
    if run.out.as_json:
        run.out.json(entries)
    elif entries:
        run.out.lines(line for entry in entries for line in entry_lines(entry, run.on_stdout))
    else:
        run.out.say(_none_recorded(actor))
    return None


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
        run.out.say(f"From revision {found['from']} to {found['to']}: {done(deeds_in(found))}.")


def undo(
    run: Invocation,
    writing: WriteOptions,
    revision: Annotated[
        int | None, Argument(metavar="[REVISION]", help="By default, the last command not undone.")
    ] = None,
    to: Annotated[
        Text, Option(metavar="WHEN", help="Go back to this revision, age (2h) or local time.")
    ] = None,
    since: Annotated[
        Text, Option(metavar="WHEN", help="Reverse the writes since then, and keep the others.")
    ] = None,
    actor: Actor = None,
    all_files: AllFiles = False,
    yes: Yes = False,
) -> None:
    """Reverse the last change, or go back to an earlier time.

    The undo is a new revision, which `undo REVISION` reverses. What was forgotten stays out.
    With no REVISION, it passes over undos, and revisions that only delete expired facts.

    \b
    Examples:
      memcli undo
      memcli undo --to 1d
      memcli undo --all-files --actor deer-flow --since "yesterday 14:00"
    """
    if not all_files:
        result = run.memory.undo(revision, to=to, since=since, actor=actor, **writing)
        return report(run.out, result, writing, _undone(result))
    if revision is not None:
        raise InvalidError("a revision belongs to one memory. With --all-files, give --since.")
    write = partial(run.all_files.undo, since=fixed(since), to=fixed(to), actor=actor)
    return write_to_all(run, Job("Roll back {}?", write, _undone), writing, yes)


def prune(
    run: Invocation,
    writing: WriteOptions,
    older_than: Annotated[
        str, Option(metavar="WHEN", help="An age (30d) or a local time. 0s is everything.")
    ],
    all_files: AllFiles = False,
    yes: Yes = False,
) -> None:
    """Erase long-deleted texts from history. What is held stays held.

    It reaches all of the user's agents, unless you name one. Exit 1 means that a text is left.

    \b
    Example:
      memcli prune --older-than 30d --all-files --yes
    """
    from memcli._cli.erasing import Asking, ErasingCommand, erase

    if all_files:
        run.naming.warn_of_all_users()
    erasure = ErasingCommand(
        method="prune",
        arguments=(older_than,),
        keywords={},
        question="Prune {} for good?",
        count=lambda result: result["pruned"],
        noun="text",
        deed=_erasing,
        describe=_pruned,
        shown_part="erased",
    )
    erase(run, erasure, all_files, Asking.NEVER if yes else Asking.ALWAYS, writing)


def _undone(result: Result) -> list[Deed]:
    if "to" in result:
        going_back = Deed("go back to", f"revision {result['to']}", f"back at {result['to']}")
        return [going_back, *deeds_in(result)]
    if "reverses" in result:
        what = count_of(len(result["reverses"]), "write")
    else:
        what = f"revision {result['undoes']}"
    return [Deed("undo", what, f"undid {what}"), *deeds_in(result)]


def _erasing(texts: str) -> Deed:
    return Deed("erase", f"{texts} from history", f"{texts} erased from history")


def _pruned(result: Result) -> list[Deed]:
    deeds = [_erasing(count_of(result["pruned"], "text"))]
    if result["copies"]:
        deeds.append(Deed("remove", count_of(len(result["copies"]), "kept copy")))
    return deeds


def _none_recorded(actor: str | None, where: str = "") -> str:
    if actor is None:
        return f"No changes are recorded{where}."
    return f"No changes by {actor} are recorded{where}. Without --actor, `log` shows all names."


def _log_of_all(run: Invocation, entries: Iterator[LogEntry], actor: str | None) -> None:
    run.name_people()
    is_empty = True
    with run.json_array() if run.out.as_json else nullcontext(None) as add:
        for entry in entries:
            is_empty = False
            if add:
                add(entry)
            else:
                whose = f"{run.people.name_of(entry['file'])}  "
                run.out.lines(entry_lines(entry, run.on_stdout, whose))
            if run.out.is_closed:
                break
    if is_empty:
        run.out.say(_none_recorded(actor, " in what could be read" if run.exit_code else ""))
    run.finish()
