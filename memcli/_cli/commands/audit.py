"""audit."""

import os
import sys
from collections.abc import Iterable
from functools import partial
from typing import Annotated

from typer import Option

from memcli import InvalidError, Memory, Result, UnreadableError
from memcli._api.arguments import Facts
from memcli._audit import Finding, service
from memcli._audit.decisions import Decision, apply_decisions
from memcli._cli import completion
from memcli._cli.changes import report
from memcli._cli.checks import Files, Format, annotation, files_at, is_for_github, on_files
from memcli._cli.deeds import Deed, deeds_in, done
from memcli._cli.invocation import Invocation, input_name, read_input
from memcli._cli.options import AllFiles, Texts
from memcli._core.diagnostics import Command, Message
from memcli._core.errors import FOUND
from memcli._core.messages import count_of, listed
from memcli._disk.sidecar import Sidecar
from memcli._store.request import WriteOptions
from memcli._store.store import Store

_Audited = Iterable[tuple[str, list[Finding]]]


def audit(
    run: Invocation,
    writing: WriteOptions,
    files: Files = None,
    only: Annotated[Texts, Option(metavar="CODE", help="Look only for this kind.")] = None,
    ignore: Annotated[Texts, Option(metavar="CODE", help="Do not look for this kind.")] = None,
    accept: Annotated[
        Texts,
        Option(
            metavar="ID",
            autocompletion=completion.ids,
            help="Let a fact or a summary stay, until its text changes.",
        ),
    ] = None,
    interactive: Annotated[
        bool, Option("--interactive", "-i", help="Decide on the findings one by one.")
    ] = False,
    strict: Annotated[bool, Option("--strict", help="Exit 1 on hints too.")] = False,
    history: Annotated[
        bool | None,
        Option("--history/--no-history", help="Look for secrets there too (the default)."),
    ] = None,
    form: Format = "text",
    all_files: AllFiles = False,
) -> None:
    """Find secrets, contradictions and other bad content, each with its fix.

    The kinds are secret, injection, junk, garbled, conflict, repeat, returned (like a deleted
    fact) and stale; in notes also dead_link and orphan (in no index).
    An error is exit 1. A mere hint is not, unless --only names its kind.
    For notes on standard input, give --format markdown or --format lines.

    \b
    Examples:
      memcli audit --only secret --all-files
      memcli audit MEMORY.md --format github
      memcli audit --accept 3f9a
    """
    codes = service.wanted_codes(only, ignore)  # a wrong one is an error even if there is no file
    # Standard input has no name to tell its format by.
    read_as = form if files and form in ("markdown", "lines") else None
    for_github = not read_as and is_for_github(form, run)
    if (accept or interactive) and (files or history):
        raise InvalidError("--accept and --interactive take no FILE or --history. Give --file.")
    if accept:
        if interactive or all_files or only or ignore:
            raise InvalidError(
                "--accept silences all findings of one memory's facts. "
                "Leave out --interactive, --all-files, --only and --ignore."
            )
        result = run.memory.accept(*accept, **writing)
        return report(
            run.out, result, writing, [Deed("accept", listed(accept), f"accepted {listed(accept)}")]
        )
    if interactive:
        return _review(run, all_files, codes, writing)
    audited: _Audited
    if files:
        if not (paths := files_at(files, run)):
            raise InvalidError("there are no notes in that folder. Check the path.")
        check = partial(_audit_file, run, codes=codes, history=history is not False, form=read_as)
        audited = _with_links(on_files(run, paths, all_files, check), paths, files, codes)
    else:
        audited = _audited(run, all_files, codes, history is not False)
    return _list(run, audited, strict or bool(only), not (files or all_files), for_github)


def _list(
    run: Invocation, audited: _Audited, fails_on_hints: bool, is_one: bool, for_github: bool
) -> None:
    findings, files = list[Finding](), 0
    for _, found in audited:
        files += 1
        findings += found
        if not run.out.as_json:
            for finding in found:
                _annotate(run, finding) if for_github else _show(run, finding, not is_one)
    if run.out.as_json:
        run.out.json({"findings": findings, "files": files})
    where = run.memory.path if is_one else count_of(files, "file")
    verdict = run.verdict(_counted(findings), where, files)
    if is_one and any(isinstance(finding["fix"], Command) for finding in findings):
        review = Command("audit", options=["--interactive"])
        verdict += f" To decide on each, run {run.on_stderr.message(review, where)}."
    run.out.say(verdict)
    if any(finding["level"] == "error" or fails_on_hints for finding in findings):
        run.fail_later(FOUND)
    run.finish()


def _with_links(audited: _Audited, paths: list[str], given: list[str], codes: set[str]) -> _Audited:
    from memcli._audit.links import link_findings

    by_file: dict[str, list[Finding]] = {}
    for finding in link_findings(paths, folders=list(filter(os.path.isdir, given))):
        if finding["code"] in codes:
            by_file.setdefault(finding["file"], []).append(finding)
    return ((name, found + by_file.get(name, [])) for name, found in audited)


def _audit_file(
    run: Invocation, file: str, codes: set[str], history: bool, form: str | None
) -> list[Finding]:
    """A memory has fixes of its own, and a history. Anything else is read as `import` reads it."""
    from memcli import audit_data

    if file != "-" and not form:
        memory = Memory(file, must_exist=True, on_warning=run.warn)
        try:
            return memory.audit(only=codes, history=history)
        except UnreadableError:
            if os.path.exists(Sidecar(memory.path).history):
                raise
    data, name = read_input(file), input_name(file)
    findings = audit_data(data, name, format=form, only=codes, on_warning=run.warn)
    if file == "-":
        for finding in findings:
            finding["fix"] = "# edit the file that the input came from"
    return findings


def _review(run: Invocation, all_files: bool, codes: set[str], writing: WriteOptions) -> None:
    from memcli._cli.review import Review

    if run.out.as_json or not (run.is_interactive and sys.stderr.isatty()):
        raise InvalidError(
            Message(
                "--interactive needs a terminal, and gives no JSON. Without one, `delete` or "
                "`update` the facts that {} names, or let them stay with --accept.",
                Command("audit"),
            )
        )
    if all_files:
        run.naming.warn_of_all_users()
        run.say_reach()
    for path, found in list(_audited(run, all_files, codes)):
        run.out.say(f"{_counted(found)} in {run.on_stderr.memory(path)}.")
        if not found:
            continue
        store = Store(path, on_warning=run.out.warn)
        auditor, cases = service.find_cases(store, codes)
        review = Review(auditor, cases, bool(writing["dry_run"]))
        is_finished = review.walk()
        if review.declined:
            run.out.say(f"Not forgotten: {listed(review.declined)}.")
        if review.decisions:
            _carry_out(run, store, review.decisions, auditor.facts, writing)
        if not writing["dry_run"]:
            quiet = Store(path, on_warning=lambda _: None)
            _, left = service.find_cases(quiet, codes, history=True)
            run.out.say(f"{count_of(len(left), 'finding')} left.")
        if not is_finished:
            break
    run.finish()


def _carry_out(
    run: Invocation, store: Store, decisions: list[Decision], shown: Facts, writing: WriteOptions
) -> None:
    """One revision for all that `undo` can reverse, then the forgets. It quotes no text."""
    memory = Memory(store.path, on_warning=run.warn)

    def tell(result: Result, done: str) -> None:
        if writing["dry_run"]:
            run.out.say(f"Dry run, nothing written: {done}.")
        elif result.changed:
            run.out.say(f"Revision {result.revision}: {done}.")

    result = store.run(lambda state: apply_decisions(state, decisions), writing)
    tell(result, done(deeds_in(result)))
    forgets = [decision for decision in decisions if decision.action == "forget"]
    rest: WriteOptions = {**writing, "if_revision": None, "if_match": None}
    if ids := [decision.name for decision in forgets if not decision.phrase]:
        result = memory.forget(*ids, only=shown, missing_ok=True, **rest)
        tell(result, f"{count_of(len(result.deleted), 'fact')} forgotten")
    for phrase in filter(None, (decision.phrase for decision in forgets)):
        tell(memory.forget(match=phrase, only=shown, **rest), "a secret forgotten")


def _audited(run: Invocation, all_files: bool, codes: set[str], history: bool = False) -> _Audited:
    if all_files:
        return run.all_files.audit(only=codes, history=history)
    return [(run.memory.path, run.memory.audit(only=codes, history=history))]


def _counted(findings: list[Finding]) -> str:
    hints = sum(finding["level"] == "hint" for finding in findings)
    of_them = f" ({count_of(hints, 'hint')})" if hints else ""
    return count_of(len(findings), "finding") + of_them if findings else "No findings"


def _annotate(run: Invocation, finding: Finding) -> None:
    level = "error" if finding["level"] == "error" else "notice"
    message = f"{finding['message']}\nfix: {finding['fix']}"
    run.out.data(annotation(level, finding["code"], message, finding["file"], finding.get("line")))


def _show(run: Invocation, finding: Finding, with_file: bool) -> None:
    style, kind = ("red", "") if finding["level"] == "error" else ("yellow", " (hint)")
    file = f"{run.on_stdout.memory(finding['file'])}: " if with_file else ""
    run.out.lines([(style, f"{file}{finding['code']}{kind}: {finding['message']}")])
    # Not as a line: an escape in place of a line break would change what the command does.
    run.out.document(f"    fix: {run.on_stdout.fix(finding['fix'])}\n".encode())
