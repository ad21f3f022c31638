"""add, update, replace, summary, apply."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from typer import Argument, Option

from memcli import InvalidError, Result
from memcli._cli import completion
from memcli._cli.changes import report, say_moments
from memcli._cli.deeds import deeds_in
from memcli._cli.invocation import Invocation, input_name, read_input
from memcli._cli.options import AllFiles, Hold, IfFactRevision, Summaries, Text, Yes
from memcli._core.errors import at
from memcli._core.fields import MAX_TEXT_BYTES, input_text, section_named
from memcli._core.selectors import Selectors
from memcli._store.request import WriteOptions


def add(
    run: Invocation,
    storing: WriteOptions,
    fields: dict[str, Any],
    text: Annotated[str, Argument(metavar="TEXT", help="The fact; - reads standard input.")],
) -> None:
    """Add a fact, and print its id. A duplicate prints the id that it already has.

    By default its category is context, its confidence 1 and its source manual.

    \b
    Example:
      memcli add "Prefers tea" --category preference
    """
    result = run.memory.apply([{"op": "add", "content": _text(text), **fields}], **storing)
    if run.out.as_json or storing["dry_run"]:
        report(run.out, result, storing)
    else:
        run.out.has_committed = True
        say_moments(run.out, result)
        run.out.line((result.added or result.updated or result.skipped)[0]["id"] or "")


def update(
    run: Invocation,
    storing: WriteOptions,
    fields: dict[str, Any],
    fact_id: Annotated[str, Argument(metavar="ID", autocompletion=completion.ids)],
    content: Annotated[Text, Option(metavar="TEXT", help="A new text; - reads it.")] = None,
    if_fact_revision: IfFactRevision = None,
    hold: Hold = None,
    summaries: Summaries = None,
) -> None:
    """Change a fact. Only the fields that you give change.

    A clause of a summary that says the old text is corrected, or else cut.

    \b
    Example:
      memcli update 3f9a --content "Prefers green tea"
    """
    change = {"op": "update", "id": fact_id, **fields}
    if if_fact_revision is not None:
        change["if_fact_revision"] = if_fact_revision
    change["content"] = content and _text(content)
    report(run.out, run.memory.apply([change], hold=hold, summaries=summaries, **storing), storing)


def replace(
    run: Invocation,
    storing: WriteOptions,
    selectors: Selectors,
    old: Annotated[str, Argument(metavar="OLD", help="A whole word or phrase.")],
    new: Annotated[str, Argument(metavar="NEW")],
    hold: Hold = None,
    all_files: AllFiles = False,
    yes: Yes = False,
) -> None:
    """Replace a word or a phrase, in all facts and summaries.

    OLD in lower case is found in any case. With a selector, only those facts change, and the
    clauses that say them.

    \b
    Example:
      memcli replace Exampleton Lisbon
    """
    if all_files:
        from memcli._cli.all_files import Job, write_to_all

        on_all = partial(run.all_files.replace, old, new, hold=hold, **selectors)
        return write_to_all(run, Job("Change {}?", on_all, shown_part="updated"), storing, yes)
    write: Callable[..., Result] = partial(run.memory.replace, old, new, hold=hold, **selectors)
    shown = run.agree_to("Replace it?", yes, write, storing, deeds_in, even_if_unchanged=False)
    if shown and not shown.changed:  # nobody has agreed to whatever may come up meanwhile
        return report(run.out, write(**storing | {"dry_run": True}), storing)
    return report(run.out, write(only=shown.updated if shown else None, **storing), storing)


def summary(
    run: Invocation,
    storing: WriteOptions,
    section: Annotated[
        Text,
        Argument(
            metavar="[SECTION]", help="Such as workContext.", autocompletion=completion.sections
        ),
    ] = None,
    text: Annotated[Text, Argument(metavar="[TEXT]", help="A new text; - reads it.")] = None,
    cut: Annotated[Text, Option(metavar="WORDS", help="Cut each clause that has these.")] = None,
) -> None:
    """Show or set deer-flow's summaries: its paragraphs about the user.

    \b
    Examples:
      memcli summary topOfMind "Repairing the hives and the shed"
      memcli summary topOfMind --cut "the shed"
    """
    if cut is not None:
        if section is None or text is not None:
            raise InvalidError(
                "--cut needs a section, and no new text. Give `SECTION --cut WORDS`."
            )
        return report(run.out, run.memory.cut_from_summary(section, cut, **storing), storing)
    if section is not None and text is not None:
        return report(run.out, run.memory.set_summary(section, _text(text), **storing), storing)
    summaries = run.memory.summaries()
    if section is not None:
        name = section_named(section, summaries)
        summaries = {name: summaries.get(name, "")}
    if run.out.as_json:
        return run.out.json(summaries)
    if section is None:
        return run.out.rows(("SECTION", "SUMMARY"), list(summaries.items()))
    return run.out.lines(("", line) for line in summaries[name].splitlines())


def apply(
    run: Invocation,
    storing: WriteOptions,
    source: Annotated[str, Argument(metavar="FILE", help="JSON Lines; - is standard input.")],
    hold: Hold = None,
    summaries: Summaries = None,
) -> None:
    """Make many changes in one revision. All are made, or none.

    \b
    Example:
      echo '{"op": "add", "content": "Keeps bees"}' | memcli apply -
    """
    changes, name = read_input(source), input_name(source)
    result = run.memory.apply(changes, hold=hold, summaries=summaries, name=name, **storing)
    report(run.out, result, storing)


def _text(given: str) -> str:
    if given != "-":
        return given
    raw = read_input("-", 4 * MAX_TEXT_BYTES)
    with at(input_name("-")):
        return input_text(raw)
