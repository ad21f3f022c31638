"""delete, forget, release, clear, dedupe."""

from contextlib import nullcontext
from functools import partial
from typing import Annotated

from typer import Argument, Option

from memcli import InvalidError, Result, StorageError
from memcli._cli import completion
from memcli._cli.all_files import Job, write_to_all
from memcli._cli.changes import change_lines, counts, report, say_moments
from memcli._cli.invocation import Invocation, input_name, read_input
from memcli._cli.options import AllFiles, Hold, IfFactRevision, Summaries, Texts, Yes
from memcli._core.errors import at
from memcli._core.facts import id_of, text_of
from memcli._core.fields import input_text
from memcli._core.messages import count_of
from memcli._core.selectors import Selectors
from memcli._store.request import WriteOptions

_PIPED = "- reads them from standard input, one a line."
Ids = Annotated[Texts, Argument(metavar="[ID]...", help=_PIPED, autocompletion=completion.ids)]
MissingOk = Annotated[bool, Option("--missing-ok", help="An id that never existed is no error.")]


def delete(
    run: Invocation,
    writing: WriteOptions,
    selectors: Selectors,
    ids: Ids = None,
    missing_ok: MissingOk = False,
    if_fact_revision: IfFactRevision = None,
    hold: Hold = None,
    summaries: Summaries = False,
    all_files: AllFiles = False,
    yes: Yes = False,
) -> None:
    """Delete facts. History keeps them, so `undo` can bring them back.

    To erase a text from history too, use `forget`.

    \b
    Examples:
      memcli delete 3f9a 77c2
      memcli delete --below 0.5 --older-than 90d --yes
      memcli search tea | memcli delete -
    """
    if all_files:
        if ids or if_fact_revision is not None:
            raise InvalidError("an id belongs to one memory. With --all-files, give a selector.")
        on_all = partial(run.all_files.delete, hold=hold, summaries=summaries, **selectors)
        job = Job("Delete these from {}?", on_all, spares_unseen=True)
        return write_to_all(run, job, writing, yes)
    if ids and not (ids := _with_piped(ids)):
        return report(run.out, run.memory.apply([], **writing), writing)
    write = partial(run.memory.delete, *ids or (), hold=hold, summaries=summaries, **selectors)
    write = partial(write, missing_ok=missing_ok, if_fact_revision=if_fact_revision)
    return report(run.out, run.confirmed("Delete {}?", yes or bool(ids), write, writing), writing)


def forget(
    run: Invocation,
    writing: WriteOptions,
    selectors: Selectors,
    ids: Ids = None,
    missing_ok: MissingOk = False,
    if_fact_revision: IfFactRevision = None,
    everything: Annotated[
        bool, Option("--everything", help="All facts, summaries and texts in history.")
    ] = False,
    summaries: Summaries = False,
    secrets: Annotated[
        bool, Option("--secrets", help="Also keep their keys and passwords out, in any wording.")
    ] = False,
    all_files: AllFiles = False,
    yes: Yes = False,
) -> None:
    """Delete facts for good, from history too. This cannot be undone.

    --word and --match also erase summary sentences, and keep a model from storing that text again.
    `trace` shows what is left.

    \b
    Examples:
      memcli forget 3f9a
      memcli forget --word Exampleton --yes
      memcli forget --word Exampleton --all-files --user ann@example.com
    """
    question = f"Forget {{}}{', all summaries and all history' if everything else ''} for good?"
    if all_files:
        if ids or (if_fact_revision, writing["if_revision"], writing["if_match"]) != (None,) * 3:
            raise InvalidError(
                "an id, a revision or an etag belongs to one file, and cannot go with --all-files. "
                "Name the text with --word."
            )
        if flag := "--summaries" if summaries else "--secrets" * secrets:
            raise InvalidError(f"{flag} cannot go with --all-files. Name the text with --word.")
        return _forget_in_all(run, writing, selectors, everything, "" if yes else question)
    if ids and not (ids := _with_piped(ids)):
        return report(run.out, run.memory.apply([], **writing), writing)
    write = partial(run.memory.forget, *ids or (), everything=everything, **selectors)
    write = partial(write, missing_ok=missing_ok, if_fact_revision=if_fact_revision)
    write = partial(write, summaries=summaries, secrets=secrets)
    with run.telling_last("in_other_agent"):
        result = run.confirmed(question, yes or bool(ids), write, writing)
        return report(run.out, result, writing, _forgotten(result))


def release(
    run: Invocation, writing: WriteOptions, revision: Annotated[int, Argument(metavar="REVISION")]
) -> None:
    """Let a model learn again what a revision deleted. `status` lists what is held.

    \b
    Example:
      memcli release 12
    """
    result = run.memory.release(revision, **writing)
    report(run.out, result, writing, f"the holds of revision {revision} have ended")


def clear(run: Invocation, writing: WriteOptions, hold: Hold = None, yes: Yes = False) -> None:
    """Delete all facts and summaries. `undo` can bring them back.

    \b
    Example:
      memcli clear --yes
    """
    write = partial(run.memory.clear, hold=hold)
    report(run.out, run.confirmed("Delete {} and all summaries?", yes, write, writing), writing)


def dedupe(
    run: Invocation,
    writing: WriteOptions,
    similar: Annotated[
        float | None, Option(metavar="X", help="Also near duplicates: 0.9 is 90% alike.")
    ] = None,
) -> None:
    """Delete duplicates, keeping the most confident of each group.

    \b
    Example:
      memcli dedupe --similar 0.9 --dry-run
    """
    result = run.memory.dedupe(similar=similar, **writing)
    lines = []
    for group in result["groups"]:
        lines.append(("green", f"keep {id_of(group['kept'])}  {text_of(group['kept'])}"))
        lines += [("red", f"  drop {id_of(fact)}  {text_of(fact)}") for fact in group["deleted"]]
    report(run.out, result, writing, shown=lines)


def _forget_in_all(
    run: Invocation, writing: WriteOptions, selectors: Selectors, everything: bool, question: str
) -> None:
    out, is_dry = run.out, writing["dry_run"]
    forget = partial(
        run.all_files.forget, everything=everything, timeout=writing["timeout"], **selectors
    )
    run.warn_of_all_users(refuse=everything)
    run.say_reach()
    only, facts, files = None, 0, 0
    if question and not is_dry:
        touched: dict[str, Result] = {}

        def note(path: str, result: Result) -> None:
            nonlocal files
            files += 1
            if result.deleted or result["changes"]:
                touched[path] = result

        with run.rehearsal():
            forget(dry_run=True, on_result=note)
        if files or run.exit_code:
            run.ask(f"{question[:-1]}, in {count_of(files, 'file')}?", touched, run.home)
        only, files = {path: result.deleted for path, result in touched.items()}, 0
    out.has_committed = not is_dry
    run.fail_on("erasing_unfinished", StorageError.exit_code)
    with run.json_array() if out.as_json else nullcontext(None) as add:

        def tell(path: str, result: Result) -> None:
            nonlocal facts, files
            facts, files = facts + len(result.deleted), files + 1
            say_moments(out, result if files == 1 else {})
            if add:
                add({"file": path, **result})
            elif result.deleted or result["changes"]:
                name = run.people.name_of(path) if out.is_terminal else path
                out.line(f"{name}: {_forgotten(result)}")
                out.lines(change_lines(result, "    ") if is_dry else ())

        forget(only=only, dry_run=is_dry, on_result=tell)
    done = f"{count_of(facts, 'fact')} forgotten, in {count_of(files, 'file')}."
    out.say(f"Dry run, nothing written: {done}" if is_dry else done)
    if run.exit_code and not is_dry:
        out.say("Not every file is done. Deal with what is said above, and run this again.")
    run.finish()


def _forgotten(result: Result) -> str:
    return counts(result).replace(" deleted", " forgotten")


def _with_piped(ids: list[str]) -> list[str]:
    """The first column counts, so that the rows of `list` and `search` can be piped in."""
    if "-" not in ids:
        return ids
    raw = read_input("-")
    with at(input_name("-")):
        lines = input_text(raw).splitlines()
    piped = [line.partition("\t")[0].strip().replace("\\\\", "\\") for line in lines]
    return [fact_id for fact_id in ids if fact_id != "-"] + list(filter(None, piped))
