"""export, import, mcp."""

import gc
import signal
from functools import partial
from typing import Annotated, Any

from typer import Argument, Option

from memcli import InvalidError
from memcli._cli.all_files import Job, write_to_all
from memcli._cli.changes import report
from memcli._cli.checks import files_at
from memcli._cli.invocation import Invocation, input_name, read_input
from memcli._cli.options import AllFiles, Encoding, Text, Yes
from memcli._core.errors import FOUND
from memcli._core.selectors import Selectors
from memcli._store.request import WriteOptions


def export(
    run: Invocation,
    selectors: Selectors,
    form: Annotated[
        str, Option("--format", metavar="NAME", help="json, jsonl, csv or markdown.")
    ] = "json",
    at: Annotated[
        Text, Option(metavar="WHEN", help="As it was at a revision, an age (1d) or a date.")
    ] = None,
    all_files: AllFiles = False,
) -> None:
    """Print facts for another memory, a spreadsheet or a reader.

    With a selector it prints only those facts, and no summary.

    \b
    Examples:
      memcli export --user ann --category goal | memcli import - --user bob
      memcli export --user ann --all-files
    """
    if not all_files:
        return run.out.document(run.memory.export(form.lower(), at=at, **selectors))
    if form.lower() != "json":
        raise InvalidError("--all-files prints one JSON array. Leave out --format.")
    exports = run.all_files.export(at=at, **selectors)
    with run.json_array() as add:
        for exported in exports:
            add(exported)
    return run.finish()


def import_(
    run: Invocation,
    storing: WriteOptions,
    sources: Annotated[
        list[str],
        Argument(metavar="PATH...", help="Exports, notes or their folder; - is standard input."),
    ],
    form: Annotated[
        Text,
        Option(
            "--format",
            metavar="NAME",
            help="json, jsonl, csv, mem0, mcp, lancedb, lines or markdown. By default, "
            "detected; the last two only by a .txt or .md name.",
        ),
    ] = None,
    encoding: Encoding = None,
    replace: Annotated[bool, Option("--replace", help="Swap the whole memory.")] = False,
    seed: Annotated[
        Text, Option(metavar="NAME", help="Make the facts of this seed equal to the input.")
    ] = None,
    check: Annotated[
        bool, Option("--check", help="With --seed: write nothing, and exit 1 if they differ.")
    ] = False,
    pin: Annotated[
        bool, Option("--pin", help="Pin what it brings, so that no model may change it.")
    ] = False,
    scope: Annotated[
        Text, Option(metavar="PATH", help="Put what it brings under this scope.")
    ] = None,
    from_user: Annotated[
        Text, Option(metavar="ID", help="Of rows of several users, take this one's.")
    ] = None,
    all_files: AllFiles = False,
    yes: Yes = False,
) -> None:
    """Add the facts of an export or of notes, all or none. Duplicates are skipped.

    A seed is a named set of facts that is kept equal to a file.
    In notes, a heading goes in front of each fact under it.

    \b
    Example:
      memcli import facts.csv
      memcli import MEMORY.md --dry-run
      memcli import team.md --seed team --pin
      memcli import mem0.json --from-user ann
    """
    if check and seed is None:
        raise InvalidError("--check compares a seed. Give --seed NAME, or else use --dry-run.")
    storing = {**storing, "dry_run": storing["dry_run"] or check}
    if check:  # memcli may look past a hand edit, but other programs read the file as it is
        run.fail_on("overruled", FOUND)
    into: Any = run.all_files if all_files else run.memory
    data, form = _input_at(sources, form and form.lower(), run)
    write = partial(into.import_facts, data, format=form, encoding=encoding, from_user=from_user)
    write = partial(write, seed=seed, pin=pin, replace=replace, scope=scope)
    if all_files:
        job = Job("Import into {}?", write)
        if replace:
            job = Job("Replace {}?", write, shown_part="deleted")
        return write_to_all(run, job._replace(is_a_check=check), storing, yes)
    question = "Replace the memory, and delete {}?"
    result = run.confirmed(question, yes or not replace, write, storing)
    report(run.out, result, storing)
    if check and (result.changed or run.exit_code):
        run.out.say("The memory differs from the seed. Run this without --check.")
        run.fail_later(FOUND)
    return run.finish()


def _input_at(
    sources: list[str], form: str | None, run: Invocation
) -> tuple[dict[str, bytes] | str, str | None]:
    """The files' bytes, or the path of crewAI's store; and the format."""
    from memcli._disk.crewai_store import store_at

    if form == "lancedb" or (form is None and any(map(store_at, sources))):
        if sources[1:]:
            raise InvalidError("crewAI's store is imported by itself. Give only its folder.")
        return sources[0], "lancedb"
    return {input_name(path): read_input(path) for path in files_at(sources, run)}, form


def mcp(
    run: Invocation,
    read_only: Annotated[
        bool, Option("--read-only", help="Offer only the tools that read.")
    ] = False,
) -> None:
    """Serve one memory to an MCP client, on standard input and output.

    It needs the package mcp. The model cannot change a pinned fact, or add a held one.

    \b
    Example:
      memcli mcp --file ~/memory.json
    """
    gc.enable()  # unlike other commands, this one runs for days
    # Python's own handler would wait for the thread that reads the input. A write survives a kill.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    run.memory.serve_mcp(read_only=read_only)
