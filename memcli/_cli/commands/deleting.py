"""delete, forget, release, clear, dedupe."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from memcli._cli.changes import counts, report
from memcli._cli.invocation import Invocation
from memcli._cli.options import Hold, IfFactRevision, Yes
from memcli._model.values.document import id_of, text_of
from memcli._model.values.selectors import Selectors
from memcli._store.request import WriteOptions

Ids = Annotated[list[str] | None, Argument(metavar="[ID]...")]
MissingOk = Annotated[bool, Option("--missing-ok", help="An id that never existed is no error.")]


def delete(
    run: Invocation,
    writing: WriteOptions,
    selectors: Selectors,
    ids: Ids = None,
    missing_ok: MissingOk = False,
    if_fact_revision: IfFactRevision = None,
    hold: Hold = None,
    yes: Yes = False,
) -> None:
    """Delete facts, all or none. History keeps them, so `undo` can bring them back.

    \b
    Examples:
      memcli delete 3f9a 77c2
      memcli delete --below 0.5 --older-than 90d --yes
    """
    write = partial(
        run.memory.delete,
        *ids or (),
        missing_ok=missing_ok,
        if_fact_revision=if_fact_revision,
        hold=hold,
        **selectors,
    )
    report(run.out, run.confirmed("Delete {}?", yes or bool(ids), write, writing), writing)


def forget(
    run: Invocation,
    writing: WriteOptions,
    selectors: Selectors,
    ids: Ids = None,
    missing_ok: MissingOk = False,
    if_fact_revision: IfFactRevision = None,
    yes: Yes = False,
) -> None:
    """Delete facts, erase them from history, and keep them out. This cannot be undone.

    \b
    Examples:
      memcli forget 3f9a
      memcli forget --match Exampleton --yes
    """
    write = partial(
        run.memory.forget,
        *ids or (),
        missing_ok=missing_ok,
        if_fact_revision=if_fact_revision,
        **selectors,
    )
    result = run.confirmed("Forget {} for good?", yes or bool(ids), write, writing)
    report(run.out, result, writing, counts(result).replace(" deleted", " forgotten"))


def release(
    run: Invocation, writing: WriteOptions, revision: Annotated[int, Argument(metavar="REVISION")]
) -> None:
    """End the holds that a revision made. An updater may then learn those texts again.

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
    lines = [
        (style, f"{verb} {id_of(fact)}  {text_of(fact)}")
        for group in result["groups"]
        for style, verb, facts in (
            ("green", "keep", [group["kept"]]),
            ("red", "  drop", group["deleted"]),
        )
        for fact in facts
    ]
    report(run.out, result, writing, shown=lines)
