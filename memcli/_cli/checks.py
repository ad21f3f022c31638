"""Files as arguments, and the annotations for GitHub Actions that `doctor` and `audit` print."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, TypeVar

from typer import Argument, Option

from memcli import InvalidError, MemcliError, Notice
from memcli._api.arguments import absolute
from memcli._cli.invocation import Invocation, input_name
from memcli._cli.terminal import harmless
from memcli._core.messages import listed

T = TypeVar("T")
Files = Annotated[
    list[str] | None, Argument(metavar="[FILE]...", help="Files to check; - is standard input.")
]
Format = Annotated[
    str, Option("--format", metavar="NAME", help="text, or github for annotations in Actions.")
]


def is_for_github(form: str, run: Invocation) -> bool:
    if form not in ("text", "github") or (form == "github" and run.out.as_json):
        raise InvalidError(f"--format is {form!r}. Give text or github, and then no --json.")
    return form == "github"


def on_files(
    run: Invocation, files: list[str], all_files: bool, check: Callable[[str], T]
) -> Iterator[tuple[str, T]]:
    """One that fails stops no other, and sets the exit code."""
    flags = run.naming.flags
    if all_files or (flags.file, flags.user, flags.agent) != (None,) * 3:
        raise InvalidError("FILE cannot go with --file, --user, --agent or --all-files.")
    for file in dict.fromkeys(files):
        try:
            run.checked.add(absolute(file))
            yield input_name(file), check(file)
        except MemcliError as error:
            run.fail_later(run.out.error(error))


def files_at(sources: list[str], run: Invocation) -> list[str]:
    """Of a folder, the notes at any depth. Of what is hidden, only notes are worth a mention."""
    paths, others, hidden = list[str](), list[str](), list[str]()
    for source in sources:
        if source == "-" or not os.path.isdir(source):
            paths.append(source)
            continue
        below = sorted(it.relative_to(source) for it in Path(source).rglob("*") if it.is_file())
        for name in below:
            is_a_note = name.suffix.lower() in (".md", ".markdown", ".txt")
            if not any(part[0] == "." for part in name.parts):
                (paths if is_a_note else others).append(os.path.join(source, name))
            elif is_a_note:
                hidden.append(os.path.join(source, name))
    if hidden:
        run.warn(Notice("left_out", f"left out, since they are hidden: {listed(hidden)}"))
    if others:
        run.warn(Notice("left_out", f"left out, since they are no notes: {listed(others)}"))
    return paths


def annotation(level: str, code: str, message: str, path: str, line: int | None) -> bytes:
    """GitHub wants the path from the repository's root, where a step runs."""
    inside = path.removeprefix(os.path.join(os.getcwd(), ""))
    where = {"file": inside, "line": line, "title": f"memcli: {code}"}
    escaped = (_escaped(str(it)).replace(":", "%3A").replace(",", "%2C") for it in where.values())
    fields = (f"{name}={text}" for name, text in zip(where, escaped, strict=True) if where[name])
    return f"::{level} {','.join(fields)}::{_escaped(message)}\n".encode()


def _escaped(text: str) -> str:
    return "%0A".join(harmless(line).replace("%", "%25") for line in text.split("\n"))
