"""list, get, search, status, files."""

import os
from collections.abc import Callable
from datetime import date
from math import inf
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from memcli import Fact, HoldInfo, InvalidError, Memory
from memcli._cli import completion
from memcli._cli.invocation import Invocation
from memcli._cli.options import AllFiles, Limit, Text
from memcli._cli.output import FACT_HEADINGS, Names, fact_row
from memcli._core.changes.expiry import expiry_of
from memcli._core.diagnostics import Command
from memcli._core.errors import FOUND
from memcli._core.facts import as_text, is_pinned
from memcli._core.messages import count_of
from memcli._core.selectors import Selectors
from memcli._core.summaries.sections import SECTIONS
from memcli._core.times import local_time, parse_time
from memcli._disk.accounts import short_names
from memcli._disk.detect import layout_at
from memcli._disk.locate import user_folders

if TYPE_CHECKING:
    from memcli import FileInfo


def list_(
    run: Invocation,
    selectors: Selectors,
    sort: Annotated[
        Text,
        Option(
            metavar="KEY",
            help="created, updated or confidence (highest first); category, content or id. "
            "-KEY reverses.",
        ),
    ] = None,
    limit: Limit = None,
    ids: Annotated[bool, Option("--ids", help="Print only the ids.")] = False,
    count: Annotated[bool, Option("--count", help="Print only how many there are.")] = False,
    all_files: AllFiles = False,
) -> None:
    """List facts.

    \b
    Example:
      memcli list --category preference --sort confidence
    """
    if ids and count:
        raise InvalidError("--ids cannot go with --count. Give one or the other.")

    def find(memory: Memory) -> list[Fact]:
        return memory.facts(sort=sort, limit=limit, **selectors)

    if count:
        _show_values(run, all_files, "count", lambda memory: [len(find(memory))])
    elif ids:
        _show_values(run, all_files, "id", lambda memory: [f.id for f in find(memory) if f.id])
    else:
        by_date = run.out.is_terminal and not run.out.as_json and sort is None
        _show_facts(run, all_files, find, by_date)
    run.finish()


def get(
    run: Invocation, fact_id: Annotated[str, Argument(metavar="ID", autocompletion=completion.ids)]
) -> None:
    """Show one fact. The four characters after `fact_` are enough of its id.

    \b
    Example:
      memcli get 3f9a --json
    """
    fact = run.memory.get(fact_id)
    if run.out.as_json:
        run.out.json(fact)
    elif run.out.is_terminal:
        run.out.rows(
            ("FIELD", "VALUE"), [(key, as_text(value)) for key, value in fact.items()], whole=True
        )
    else:
        run.out.rows(FACT_HEADINGS, [fact_row(fact)])


def search(
    run: Invocation,
    selectors: Selectors,
    query: Annotated[list[str], Argument(metavar="QUERY")],
    limit: Limit = None,
    strict: Annotated[bool, Option("--strict", help="Exit 1 if nothing is found.")] = False,
    all_files: AllFiles = False,
) -> None:
    """Find facts by their words, best first.

    Other forms of a word, longer words and typos come after the exact hits. Sentences of the
    summaries go to standard error.

    \b
    Example:
      memcli search "green tea" --limit 5
    """
    from memcli._core.searching import SUMMARY_MATCHES

    def find(memory: Memory) -> list[Fact]:
        return memory.search(" ".join(query), limit=limit, **selectors)

    has_facts = _show_facts(run, all_files, find)
    # No selector applies to a summary, so with one only facts count.
    has_selector = any(value is not None for value in selectors.values())
    if strict and not has_facts and (has_selector or not run.has_warned_of(SUMMARY_MATCHES)):
        run.fail_later(FOUND)
    run.finish()


def status(run: Invocation) -> None:
    """Show the revision, the counts, and what is held.

    A hold keeps a model from adding the very text that was deleted or corrected.

    \b
    Example:
      memcli status --json
    """
    found = run.memory.status()
    if run.out.as_json:
        return run.out.json(found)
    categories = ", ".join(f"{n:,} {name or 'none'}" for name, n in found["categories"].items())
    path = run.on_stdout.path(found["path"])
    rows = [
        ("path", path + ("" if found["exists"] else " (not created yet)")),
        ("revision", str(found["revision"])),
        ("etag", found["etag"]),
        ("facts", str(found["facts"])),
        ("categories", categories or "none"),
        ("summaries", f"{found['summaries']} of {max(found['summaries'], len(SECTIONS))}"),
        ("history", f"from revision {found['oldestRevision']}"),
    ]
    if not run.out.is_terminal:
        holds = [("hold", _described(it, run.on_stdout)) for it in found["holds"]]
        return run.out.plain(rows + holds)
    run.out.rows(("FIELD", "VALUE"), rows)
    if found["holds"]:
        from memcli._cli.holds import hold_lines

        run.out.lines(hold_lines(run, found["holds"]))
    return None


def files(
    run: Invocation,
    sort: Annotated[
        Text, Option(metavar="KEY", help="facts, tokens or updated; the highest first.")
    ] = None,
) -> None:
    """List the users' and agents' memories in deer-flow's data folder.

    \b
    Example:
      memcli files --home backend/.deer-flow
    """
    found = run.all_files.files(sort=sort)
    if run.out.as_json:
        run.out.json(found)
        return run.finish()
    names = ["user", "agent", "revision", "facts", "path"]
    if run.out.is_terminal:
        names[2:] = ["rev", "facts", "tokens", "updated"]
    if any(file["email"] for file in found):
        names.append("email")
    shown: list[Any] = found
    if run.out.is_terminal and found:
        short = short_names(user_folders(run.home))
        shown = [{**_for_a_person(file), "user": short.get(file["user"] or "")} for file in found]
        run.out.say(f"In {run.on_stderr.path(run.home)}:")
    rows = [[as_text(file.get(name)) or "-" for name in names] for file in shown]
    run.out.rows([name.upper() for name in names], rows)
    return run.finish()


def _for_a_person(file: "FileInfo") -> dict[str, Any]:
    facts = f"{file['facts']}/{file['maxFacts']}" if file["maxFacts"] else file["facts"]
    time = parse_time(file["lastUpdated"])
    day, clock, _ = local_time(time).split() if time else ("", "", "")
    updated = clock[:5] if day == date.today().isoformat() else day
    return {**file, "rev": file["revision"], "facts": facts, "updated": updated}


def _described(hold: HoldInfo, names: Names) -> str:
    release = names.message(Command("release", str(hold["revision"])))
    texts = count_of(hold["texts"], "text")
    told = f"revision {hold['revision']}: {texts}, until {hold['until'] or release}"
    if not hold["conversations"]:
        return told
    if not hold["until"]:
        return f"{told}, in the conversation that gave each"
    return f"{told}; {hold['conversations']:,} also in its own conversation, until {release}"


def _show_facts(
    run: Invocation, all_files: bool, find: Callable[[Memory], list[Fact]], by_date: bool = False
) -> bool:
    """Returns whether there were any."""
    out, each, is_empty = run.out, run.on_each(all_files, find), True
    if out.as_json and all_files:
        with run.json_array() as add:
            for path, facts in each:
                add(*(fact | {"file": path} for fact in facts))
                is_empty &= not facts
        return not is_empty
    if out.as_json:
        facts = next(each)[1]
        out.json(facts)
        return bool(facts)
    for path, facts in each:
        headings, rows = list(FACT_HEADINGS), list(map(fact_row, facts))
        if out.is_terminal and facts:
            headings, rows = _table_for_a_person(facts, layout_at(path).is_shared, by_date)
        if all_files and rows and out.is_terminal:
            out.lines([("bold", run.people.name_of(path))])
        elif all_files:
            rows = [[path, *row] for row in rows]
        out.rows(headings, rows)
        is_empty &= not rows
        if out.is_closed:  # only a listing may stop here: a sync or a check has to finish
            break
    if is_empty and out.is_terminal:
        where = run.on_stderr.path(run.home if all_files else run.memory.path)
        out.say(f"No facts found in {where}.")
        if not (run.has_file or os.path.isdir(run.home)):
            out.say("Name a memory with --file, or deer-flow's data folder with --home.")
    return not is_empty


def _table_for_a_person(
    facts: list[Fact], is_folder: bool, by_date: bool
) -> tuple[list[str], list[list[str]]]:
    """The folder keeps facts in the order of their random ids, so there the date has to tell."""

    def created(fact: Fact) -> float:
        return parse_time(fact.get("createdAt")) or inf

    def shown(time: float, length: int) -> str:
        return local_time(time)[:length] if time < inf else ""

    facts = sorted(facts, key=created) if is_folder and by_date else facts
    more = {
        "ADDED": [shown(created(fact), 10) if is_folder else "" for fact in facts],
        "PIN": ["pinned" if is_pinned(fact) else "" for fact in facts],
        "EXPIRES": [shown(expiry_of(dict(fact)), 16) for fact in facts],
    }
    headings, rows = list(FACT_HEADINGS), list(map(fact_row, facts))
    for heading, cells in more.items():
        if any(cells):
            for row, cell in zip([headings, *rows], [heading, *cells], strict=True):
                row.insert(-1, cell)
    return headings, rows


def _show_values(
    run: Invocation, all_files: bool, name: str, find: Callable[[Memory], list[int] | list[str]]
) -> None:
    found = [(path, value) for path, values in run.on_each(all_files, find) for value in values]
    if not run.out.as_json:
        run.out.plain([(path, str(value))[0 if all_files else 1 :] for path, value in found])
    elif all_files:
        run.out.json([{"file": path, name: value} for path, value in found])
    else:
        run.out.json(found[0][1] if name == "count" else [value for _, value in found])
