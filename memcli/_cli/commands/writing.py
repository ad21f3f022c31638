"""add, update, summary, apply."""

from typing import Annotated, Any

from typer import Argument, Option

from memcli._cli import completion
from memcli._cli.changes import report, say_moments
from memcli._cli.invocation import Invocation, input_name, read_input
from memcli._cli.options import Hold, IfFactRevision, Summaries, Text
from memcli._core.errors import at
from memcli._core.fields import MAX_TEXT_BYTES, input_text, section_named
from memcli._store.request import WriteOptions


def add(
    run: Invocation,
    writing: WriteOptions,
    fields: dict[str, Any],
    text: Annotated[str, Argument(metavar="TEXT", help="The fact; - reads standard input.")],
) -> None:
    """Add a fact, and print its id. A duplicate prints the id that it already has.

    By default its category is context, its confidence 1 and its source manual.

    \b
    Example:
      memcli add "Prefers tea" --category preference
    """
    result = run.memory.apply([{"op": "add", "content": _text(text), **fields}], **writing)
    if run.out.as_json or writing["dry_run"]:
        report(run.out, result, writing)
    else:
        run.out.has_committed = True
        say_moments(run.out, result)
        run.out.line((result.added or result.updated or result.skipped)[0]["id"] or "")


def update(
    run: Invocation,
    writing: WriteOptions,
    fields: dict[str, Any],
    fact_id: Annotated[str, Argument(metavar="ID", autocompletion=completion.ids)],
    content: Annotated[Text, Option(metavar="TEXT", help="A new text; - reads it.")] = None,
    if_fact_revision: IfFactRevision = None,
    hold: Hold = None,
    summaries: Summaries = False,
) -> None:
    """Change a fact. Only the fields that you give change.

    \b
    Example:
      memcli update 3f9a --content "Prefers green tea"
    """
    change = {"op": "update", "id": fact_id, **fields}
    if if_fact_revision is not None:
        change["if_fact_revision"] = if_fact_revision
    change["content"] = content and _text(content)
    report(run.out, run.memory.apply([change], hold=hold, summaries=summaries, **writing), writing)


def summary(
    run: Invocation,
    writing: WriteOptions,
    section: Annotated[
        Text,
        Argument(
            metavar="[SECTION]", help="Such as workContext.", autocompletion=completion.sections
        ),
    ] = None,
    text: Annotated[Text, Argument(metavar="[TEXT]", help="A new text; - reads it.")] = None,
) -> None:
    """Show or set deer-flow's summaries: its paragraphs about the user.

    \b
    Example:
      memcli summary topOfMind "Repairing the hives"
    """
    if section is not None and text is not None:
        return report(run.out, run.memory.set_summary(section, _text(text), **writing), writing)
    summaries = run.memory.summaries()
    if section is not None:
        summaries = {(name := section_named(section, summaries)): summaries.get(name, "")}
    if run.out.as_json:
        return run.out.json(summaries)
    if section is None:
        return run.out.rows(("SECTION", "SUMMARY"), list(summaries.items()))
    return run.out.lines(("", line) for line in summaries[name].splitlines())


def apply(
    run: Invocation,
    writing: WriteOptions,
    source: Annotated[str, Argument(metavar="FILE", help="JSON Lines; - is standard input.")],
    hold: Hold = None,
) -> None:
    """Make many changes in one revision. All are made, or none.

    \b
    Example:
      echo '{"op": "add", "content": "Keeps bees"}' | memcli apply -
    """
    result = run.memory.apply(read_input(source), hold=hold, name=input_name(source), **writing)
    report(run.out, result, writing)


def _text(given: str) -> str:
    if given != "-":
        return given
    raw = read_input("-", 4 * MAX_TEXT_BYTES)
    with at(input_name("-")):
        return input_text(raw)
