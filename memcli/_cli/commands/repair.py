"""doctor, repair, git-merge."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import memcli
from memcli import ConflictError, InvalidError, MemcliError, Memory, NotFoundError, Notice, Result
from memcli._cli.all_files import Job, write_to_all
from memcli._cli.changes import report
from memcli._cli.checks import Files, Format, annotation, is_for_github, on_files
from memcli._cli.deeds import Deed, deeds_in
from memcli._cli.invocation import Invocation, input_name, read_input
from memcli._cli.options import AllFiles, Encoding, Yes
from memcli._cli.output import COMMAND, Line, Names
from memcli._core.diagnostics import Command, Message, Placeholder, Renderer, about
from memcli._core.errors import FOUND
from memcli._core.facts import as_text
from memcli._core.fields import empty_input
from memcli._core.masking import with_masked_secrets
from memcli._core.messages import count_of, listed, secrets_of, shown_whole
from memcli._disk.detect import is_folder
from memcli._disk.folder.bucket import Bucket
from memcli._repair import Problem
from memcli._store.request import WriteOptions


def doctor(
    run: Invocation,
    paths: Files = None,
    strict: Annotated[bool, Option("--strict", help="Exit 1 on warnings too.")] = False,
    max_facts: Annotated[
        int | None, Option(metavar="N", min=0, help="In place of the config's max_facts (100).")
    ] = None,
    form: Format = "text",
    all_files: AllFiles = False,
) -> None:
    """Find damage and other problems of the file, each with its fix. It changes nothing.

    \b
    Examples:
      memcli doctor --all-files --strict
      memcli doctor memory.json --format github
    """
    totals, listing, files = Counter[str](), [], 0
    run.fail_on("limit_unknown", FOUND if strict else 0)
    if strict and not all_files:
        run.fail_on("no_files", NotFoundError.exit_code)
    for_github = is_for_github(form, run)
    if paths:
        examined = on_files(run, paths, all_files, lambda it: _examine(run, it, max_facts))
    elif all_files:
        examined = run.all_files.doctor(max_facts=max_facts)
    else:
        examined = iter([(run.memory.path, run.memory.doctor(max_facts=max_facts))])
    for path, problems in examined:
        files += 1
        if not problems:
            continue
        totals.update(problem["severity"] for problem in problems)
        if run.out.as_json:
            listing += [{**problem, "file": path} for problem in problems]
        elif for_github:
            for it in problems:
                message = f"{it['message']}\nfix: {it['fix']}"
                run.out.data(annotation(it["severity"], it["code"], message, path, it.get("line")))
        else:
            run.out.lines(_problem_lines(run.on_stdout, path, problems))
    errors, warnings = totals["error"], totals["warning"]
    if run.out.as_json:
        run.out.json({"problems": listing, "files": files, "errors": errors, "warnings": warnings})
    found = f"{count_of(errors, 'error')} and {count_of(warnings, 'warning')}"
    where = count_of(files, "file") if all_files or paths else run.memory.path
    run.out.say(run.verdict(found if totals else "No problems", where, files))
    if errors or (strict and warnings):
        run.fail_later(FOUND)
    run.finish()


def _examine(run: Invocation, file: str, max_facts: int | None) -> list[Problem]:
    if file != "-":
        return Memory(file, must_exist=True, on_warning=run.warn).doctor(max_facts=max_facts)
    from tempfile import TemporaryDirectory

    data = read_input(file)
    if not data.strip():  # in a pipe, that is no new memory but a failure
        raise empty_input(input_name(file))
    with TemporaryDirectory() as folder:
        path = Path(folder, "input.json")
        path.write_bytes(data)
        os.utime(path, (0, 0))  # or memcli waits for the rest of a file that is cut short
        try:
            if is_folder(Bucket(str(path))):
                raise InvalidError("its facts are in other files. Give its path, and no pipe.")
            problems = Memory(path, on_warning=lambda _: None).doctor(max_facts=max_facts)
        except MemcliError as error:
            error.path = input_name(file)
            raise
    return [{**it, "fix": _WithoutAFile(str(path)).fix(it["fix"])} for it in problems]


class _WithoutAFile(Renderer):
    """Piped input was checked in a temporary file, so there is none that a fix could name."""

    def __init__(self, temporary: str) -> None:
        self._temporary = temporary

    def path(self, path: str) -> str:
        return Placeholder(path.replace(self._temporary, "<FILE>"))

    def command(self, command: Command, memory: str | None) -> str:
        arguments = (self.path(it) if it == self._temporary else it for it in command.arguments)
        unplaced = Command(command.name, *arguments, options=command.options)
        is_its_own = command.file == self._temporary
        return unplaced.with_place(["--file", Placeholder("<FILE>" if is_its_own else "<MEMORY>")])


def repair(
    run: Invocation,
    writing: WriteOptions,
    encoding: Encoding = None,
    max_facts: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Also delete the facts beyond N, as deer-flow would."),
    ] = None,
    all_files: AllFiles = False,
    yes: Yes = False,
) -> None:
    """Mend what `doctor` calls errors. The damaged bytes are kept.

    \b
    Example:
      memcli repair --dry-run
    """
    if all_files:
        write = partial(run.all_files.repair, encoding=encoding, max_facts=max_facts)
        return write_to_all(run, Job("Repair {}?", write, _repaired), writing, yes)
    result = run.memory.repair(encoding=encoding, max_facts=max_facts, **writing)
    for mended in with_masked_secrets(result["mended"]):
        run.out.say(f"{'To mend' if writing['dry_run'] else 'Mended'}: {mended}.")
    if result.get("restored"):
        run.out.say(f"From history: {listed(result['restored'])}.")
    for lost in result["lost"]:
        run.out.warn(Notice("lost", about(run.memory.path, f"{lost} could not be saved")))
    styles = {"+": "green", "-": "red", "@": "cyan"}
    shown = [(styles.get(line[0], ""), line) for line in result.get("diff", ())]
    return report(run.out, result, writing, [_repairing(result)], shown)


def _repairing(result: Result, details: str = "") -> Deed:
    facts = f"with {count_of(result['facts'], 'fact')}{details}"
    return Deed("repair", f"it, {facts}", f"repaired, {facts}")


def _repaired(result: Result) -> list[Deed]:
    lost = f"; could not be saved: {listed(result['lost'])}" if result["lost"] else ""
    mended = f" (mended: {listed(result['mended'])})" if result["mended"] else ""
    return [_repairing(result, mended + lost)]


def _problem_lines(names: Names, path: str, problems: list[Problem]) -> Iterator[Line]:
    for problem, following in zip(problems, [*problems[1:], None], strict=True):
        style = "red" if problem["severity"] == "error" else "yellow"
        message = names.message(problem["message"], None if path == input_name("-") else path)
        yield style, f"{names.memory(path)}: {problem['severity']} {problem['code']}: {message}"
        if following is None or following["fix"] != problem["fix"]:
            yield COMMAND, f"    fix: {names.fix(problem['fix'])}"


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
    report(
        run.out,
        result,
        {"dry_run": dry_run},
        [Deed("merge", "the branches", "merged"), *deeds_in(result)],
    )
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
            Message(
                "both sides changed {}: {}. The file has our value, and every other change. Choose "
                "with {} or {}, then `git add` the file.",
                count_of(len(clashes), "field"),
                listed(list(clashes)),
                Command("update"),
                Command("summary"),
            )
        )
