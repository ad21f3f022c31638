"""delete, forget, release, clear, dedupe."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from memcli import InvalidError
from memcli._cli import completion
from memcli._cli.changes import report
from memcli._cli.deeds import Deed, deeds_in
from memcli._cli.invocation import Invocation, input_name, read_input
from memcli._cli.options import AllFiles, Hold, IfFactRevision, Summaries, Texts, Yes
from memcli._core.errors import at
from memcli._core.facts import id_of, text_of
from memcli._core.fields import input_text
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
    summaries: Summaries = None,
    all_files: AllFiles = False,
    yes: Yes = False,
) -> None:
    """Delete facts. History keeps them, so `undo` can bring them back.

    A clause of a summary that says the same is cut. To erase a text from history too, use `forget`.

    \b
    Examples:
      memcli delete 3f9a 77c2
      memcli delete --below 0.5 --older-than 90d --yes
      memcli list --word tea | memcli delete -
    """
    summaries = summaries is not False
    if all_files:
        from memcli._cli.all_files import Job, write_to_all

        if ids or if_fact_revision is not None:
            raise InvalidError("an id belongs to one memory. With --all-files, give a selector.")
        on_all = partial(run.all_files.delete, hold=hold, summaries=summaries, **selectors)
        job = Job("Delete these from {}?", on_all, shown_part="deleted")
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
    summaries: Summaries = None,
    secrets: Annotated[
        bool,
        Option(
            "--secrets/--no-secrets", help="Also take their keys and passwords, in any wording."
        ),
    ] = True,
    all_files: AllFiles = False,
    yes: Yes = False,
) -> None:
    """Delete facts for good, from history too. This cannot be undone.

    It reaches all of the user's agents, unless you name one. The summaries lose the clauses
    that say it. --word and --match also keep a model from storing that text again.
    Exit 1 means that the text is left.

    \b
    Examples:
      memcli forget 3f9a
      memcli forget --word Exampleton --yes
      memcli forget --word Exampleton --user ann@example.com
    """
    from memcli._cli.erasing import Asking, ErasingCommand, erase

    asking = Asking.IF_MORE_GOES if ids else Asking.ALWAYS
    if ids and "-" in ids:  # nobody has seen which facts those are
        asking, run.has_read_a_pipe = Asking.ALWAYS, True
        if not (ids := _with_piped(ids)):
            return report(run.out, run.memory.apply([], **writing), writing)
    keywords = {"everything": everything, "secrets": secrets, **selectors}
    keywords["summaries"] = summaries is not False
    erasure = ErasingCommand(
        method="forget",
        arguments=tuple(ids or ()),
        keywords={**keywords, "missing_ok": missing_ok, "if_fact_revision": if_fact_revision},
        question=f"Forget {{}}{' and all else shown' if everything else ''} for good?",
        count=lambda result: len(result.deleted),
        noun="fact",
        deed=partial(Deed, "forget"),
        describe=partial(deeds_in, removing="forget"),
        shown_part="deleted",
        match=selectors["match"],
    )
    return erase(run, erasure, all_files, Asking.NEVER if yes else asking, writing)


def release(
    run: Invocation, writing: WriteOptions, revision: Annotated[int, Argument(metavar="REVISION")]
) -> None:
    """Let a model learn again what a revision deleted. `status` lists what is held.

    \b
    Example:
      memcli release 12
    """
    result = run.memory.release(revision, **writing)
    where = ", in all of this user's agents" if result.get("allAgents") else ""
    holds = f"the holds of revision {revision}"
    report(run.out, result, writing, [Deed("end", holds + where, f"{holds} have ended{where}")])


def clear(run: Invocation, writing: WriteOptions, hold: Hold = None, yes: Yes = False) -> None:
    """Delete all facts and summaries. `undo` can bring them back.

    With --agent, the summaries that a user's agents share stay.

    \b
    Example:
      memcli clear --yes
    """
    write = partial(run.memory.clear, hold=hold)
    report(run.out, run.confirmed("Delete {}?", yes, write, writing), writing)


def dedupe(
    run: Invocation,
    writing: WriteOptions,
    similar: Annotated[
        float | None, Option(metavar="X", help="Also near duplicates: 0.9 is 90% alike.")
    ] = None,
) -> None:
    """Delete duplicates, keeping the most lasting and confident of each group.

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


def _with_piped(ids: list[str]) -> list[str]:
    """The first column counts, so that the rows of `list` and `search` can be piped in."""
    if "-" not in ids:
        return ids
    raw = read_input("-")
    with at(input_name("-")):
        lines = input_text(raw).splitlines()
    piped = [line.partition("\t")[0].strip().replace("\\\\", "\\") for line in lines]
    return [fact_id for fact_id in ids if fact_id != "-"] + list(filter(None, piped))
