"""trace."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import groupby, islice
from time import time
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from memcli import Memory, UnreadableError
from memcli._cli.invocation import Invocation
from memcli._cli.options import AllFiles, Text, once
from memcli._cli.output import Line
from memcli._core.errors import FOUND, NOT_SEARCHED
from memcli._core.facts import as_text
from memcli._core.masking import with_masked_secrets
from memcli._core.messages import count_of
from memcli._core.times import local_time, parse_time
from memcli._trace import Trace

if TYPE_CHECKING:
    from memcli import Home


def trace(
    run: Invocation,
    text: Annotated[Text, Argument(metavar="[TEXT]")] = None,
    word: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Only this whole word, or its plural.")
    ] = None,
    everything: Annotated[
        bool, Option("--everything", help="Show every text that is still stored.")
    ] = False,
    strict: Annotated[bool, Option("--strict", help="Exit 1 if it is found.")] = False,
    all_files: AllFiles = False,
) -> None:
    """Find a text in history, copies and conversations too, and say who wrote it.

    It searches all of the user's agents, unless you name one.

    \b
    Examples:
      memcli trace Exampleton
      memcli trace --word Exampleton --user ann@example.com --strict
      memcli trace --everything --user ann@example.com --strict
    """
    run.fail_on(NOT_SEARCHED, UnreadableError.exit_code)
    searched, count = run.all_files if all_files else run.all_agents, 0
    found = searched.trace(text, word=once("--word", word), everything=everything)
    with run.json_array() if run.out.as_json else nullcontext(None) as add:
        for file, traces in _by_file(found):
            count, traces = count + len(traces), with_masked_secrets(traces)
            if add:
                add(*traces)
            elif run.out.is_terminal:
                name = run.on_stdout.path(file)
                if traces[0]["place"] in ("fact", "side_text", "summary", "history"):
                    is_one = isinstance(searched, Memory)
                    name = run.on_stdout.memory(file) if is_one else run.people.name_of(file)
                run.out.lines([("bold", name), *_lines(traces)])
            else:
                run.out.plain([[as_text(value) or "-" for value in t.values()] for t in traces])
    verdict = f"Found in {count_of(count, 'place')}" if count else "Not found"
    if everything:
        verdict = f"Found {count_of(count, 'text')}" if count else "No text was found"
    if run.exit_code:
        verdict += ", but not everything could be searched"
    elif everything and not count:  # people keep this as proof of an erasure
        verdict += f". memcli searched {_what_was_searched(searched)}, at {local_time(time())}"
    run.out.say(f"{verdict}.")
    if word and not count and run.out.tells_a_person:
        run.out.say("--word finds no longer word. Leave it out to look inside those too.")
    if strict and count:
        run.fail_later(FOUND)
    run.finish()


def _what_was_searched(searched: "Memory | Home") -> str:
    if isinstance(searched, Memory):
        return searched.path
    reach = searched._reach
    whose = f"the user {reach.user}" if reach.user else "the memory that has no user"
    if reach.user_as_named and "@" in reach.user_as_named and reach.user_as_named != reach.user:
        whose += f" ({reach.user_as_named})"  # once the account is gone, the id names nobody
    if reach.every_user:
        whose = "all users"
    agent = f"the agent {reach.agent} of " if reach.agent else ""
    return f"{agent}{whose} in {reach.home}"


def _by_file(found: Iterable[Trace]) -> Iterator[tuple[str, list[Trace]]]:
    """In pieces, since the search index has the texts of all users."""
    for file, group in groupby(found, key=lambda trace: trace["file"]):
        while traces := list(islice(group, 1000)):
            yield file, traces


def _lines(traces: list[Trace]) -> Iterator[Line]:
    for trace in traces:
        parts = (
            trace["place"].replace("side_text", "metadata or title").replace("_", " "),
            trace["id"] or trace["section"],
            trace["revision"] is not None and f"in revision {trace['revision']}",
            trace["actor"] and f"by {trace['actor']}",
            (when := parse_time(trace["time"])) is not None and f"at {local_time(when)}",
        )
        yield "cyan", "  " + " ".join(part for part in parts if part)
        yield "", f"    {trace['text']}"
