"""export, import."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from memcli._cli.changes import report
from memcli._cli.invocation import Invocation, input_name, read_input
from memcli._cli.options import Encoding, Text, Yes
from memcli._model.values.selectors import Selectors
from memcli._store.request import WriteOptions


def export(
    run: Invocation,
    selectors: Selectors,
    form: Annotated[
        str, Option("--format", metavar="NAME", help="json, jsonl, csv or markdown.")
    ] = "json",
) -> None:
    """Print facts for another memory, a spreadsheet or a reader.

    \b
    Example:
      memcli export --user ann --category goal | memcli import - --user bob
    """
    run.out.document(run.memory.export(form.lower(), **selectors))


def import_(
    run: Invocation,
    writing: WriteOptions,
    source: Annotated[str, Argument(metavar="FILE", help="An export; - is standard input.")],
    form: Annotated[
        Text, Option("--format", metavar="NAME", help="json, jsonl or csv. By default, detected.")
    ] = None,
    encoding: Encoding = None,
    replace: Annotated[bool, Option("--replace", help="Swap the whole memory.")] = False,
    yes: Yes = False,
) -> None:
    """Add the facts of an export, all or none. Ids are kept, and duplicates skipped.

    \b
    Example:
      memcli import facts.csv
    """
    write = partial(
        run.memory.import_facts,
        read_input(source),
        format=form and form.lower(),
        encoding=encoding,
        replace=replace,
        name=input_name(source),
    )
    question = "Replace the memory, and delete {}?"
    report(run.out, run.confirmed(question, yes or not replace, write, writing), writing)
