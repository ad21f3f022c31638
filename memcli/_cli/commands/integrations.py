"""git-merge, mcp: commands that other programs run."""

import gc
from typing import Annotated

from typer import Argument, Option

import memcli
from memcli import ConflictError, Notice
from memcli._cli.changes import counts, report
from memcli._cli.invocation import Invocation
from memcli._core.facts import as_text
from memcli._core.messages import count_of, listed, secrets_of, shown_whole


def git_merge(
    run: Invocation,
    base: Annotated[str, Argument(metavar="BASE", help="The common ancestor: git's %O.")],
    ours: Annotated[str, Argument(metavar="OURS", help="Our side, and the result: git's %A.")],
    theirs: Annotated[str, Argument(metavar="THEIRS", help="Their side: git's %B.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Show the change; write nothing.")] = False,
) -> None:
    """Merge two branches of a memory file, as git's merge driver.

    Exit 4 if both changed one field. OURS then has our value, and every other change.

    \b
    Example:
      git config merge.memcli.driver 'memcli git-merge %O %A %B'
      echo 'memory.json merge=memcli' >> .gitattributes
    """
    result = memcli.git_merge(base, ours, theirs, dry_run=dry_run, on_warning=run.out.warn)
    report(run.out, result, {"dry_run": dry_run}, f"merged, {counts(result)}")
    clashes = {
        " ".join(filter(None, (skip["id"], skip["field"]))): as_text(skip["value"]) or "nothing"
        for skip in result.skipped
        if skip["reason"] == "conflict"
    }
    for field, value in clashes.items():
        text = shown_whole(value, secrets_of({field.rpartition(".")[2]: value}))
        run.out.warn(Notice("conflict", f"their side has for {field}: {text}"))
    if clashes:
        raise ConflictError(
            f"both sides changed {count_of(len(clashes), 'field')}: {listed(list(clashes))}. "
            "The file has our value, and every other change. Choose with `memcli update` or "
            "`memcli summary`, then `git add` the file."
        )


def mcp(
    run: Invocation,
    read_only: Annotated[
        bool, Option("--read-only", help="Offer only the tools that read.")
    ] = False,
) -> None:
    """Serve one memory to an MCP client, on standard input and output.

    It needs the extra memcli[mcp]. Holds and pins apply to what the model writes.

    \b
    Example:
      memcli mcp --file ~/memory.json
    """
    gc.enable()  # unlike other commands, this one runs for days
    run.memory.serve_mcp(read_only=read_only)
