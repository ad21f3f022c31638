"""audit."""

import sys
from collections.abc import Iterable
from typing import Annotated, Any

from typer import Option

from memcli import InvalidError, Memory, Result
from memcli._api.memory import Facts
from memcli._audit import Finding, service
from memcli._audit.decisions import Decision, apply_decisions
from memcli._cli import completion
from memcli._cli.changes import counts, report
from memcli._cli.invocation import Invocation
from memcli._cli.options import AllFiles, Texts
from memcli._core.errors import FOUND
from memcli._core.messages import count_of, listed
from memcli._store.request import WriteOptions
from memcli._store.store import Store


def audit(
    run: Invocation,
    writing: WriteOptions,
    only: Annotated[Texts, Option(metavar="CODE", help="Look only for this kind.")] = None,
    ignore: Annotated[Texts, Option(metavar="CODE", help="Do not look for this kind.")] = None,
    accept: Annotated[
        Texts,
        Option(
            metavar="ID",
            autocompletion=completion.ids,
            help="Silence a fact or a summary until its text changes.",
        ),
    ] = None,
    interactive: Annotated[
        bool, Option("--interactive", "-i", help="Decide on the findings one by one.")
    ] = False,
    all_files: AllFiles = False,
) -> None:
    """Find bad content, each with the command that mends it. Exit 1 if there is any.

    The kinds are secret, injection, junk, garbled, repeat, conflict and returned.

    \b
    Examples:
      memcli audit --only secret --all-files
      memcli audit --accept 3f9a
    """
    codes = service.wanted_codes(only, ignore)  # a wrong one is an error even if there is no file
    if accept:
        if interactive or all_files or only or ignore:
            raise InvalidError(
                "--accept silences all findings of one memory's facts. "
                "Leave out --interactive, --all-files, --only and --ignore."
            )
        result = run.memory.accept(*accept, **writing)
        return report(run.out, result, writing, f"accepted {listed(accept)}")
    if interactive:
        return _review(run, all_files, codes, writing)
    return _list(run, all_files, codes)


def _list(run: Invocation, all_files: bool, codes: set[str]) -> None:
    findings, files = list[Finding](), 0
    for _, found in _audited(run, all_files, codes):
        files += 1
        findings += found
        for finding in [] if run.out.as_json else found:
            _show(run, finding, all_files)
    if run.out.as_json:
        run.out.json({"findings": findings, "files": files})
    where = count_of(files, "file") if all_files else run.memory.path
    advice = " If one is fine as it is, run `memcli audit --accept ID`." if findings else ""
    run.out.say(run.verdict(_counted(findings), where) + advice)
    if findings:
        run.fail_later(FOUND)
    run.finish()


def _review(run: Invocation, all_files: bool, codes: set[str], writing: WriteOptions) -> None:
    from memcli._cli.review import Review

    if run.out.as_json or not (run.is_interactive and sys.stderr.isatty()):
        raise InvalidError(
            "--interactive needs a terminal, and gives no JSON. Run the fixes that `memcli audit` "
            "prints instead."
        )
    if all_files:
        run.warn_of_all_users()
        run.say_reach()
    for path, found in list(_audited(run, all_files, codes)):
        run.out.say(f"{_counted(found)} in {path}.")
        if not found:
            continue
        store = Store(path, on_warning=run.out.warn)
        auditor, cases = service.find_cases(store, codes)
        review = Review(auditor, cases)
        is_finished = review.walk()
        if review.decisions:
            _carry_out(run, store, review.decisions, auditor.facts, writing)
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
    tell(result, counts(result))
    forgets = [decision for decision in decisions if decision.action == "forget"]
    rest: WriteOptions = {**writing, "if_revision": None, "if_match": None}
    if ids := [decision.name for decision in forgets if not decision.phrase]:
        result = memory.forget(*ids, only=shown, missing_ok=True, **rest)
        tell(result, f"{count_of(len(result.deleted), 'fact')} forgotten")
    for phrase in filter(None, (decision.phrase for decision in forgets)):
        tell(memory.forget(match=phrase, only=shown, **rest), "a secret forgotten")


def _audited(run: Invocation, all_files: bool, codes: set[str]) -> Iterable[tuple[str, list[Any]]]:
    if all_files:
        return run.all_files.audit(only=codes)
    return [(run.memory.path, run.memory.audit(only=codes))]


def _counted(findings: list[Finding]) -> str:
    return count_of(len(findings), "finding") if findings else "No findings"


def _show(run: Invocation, finding: Finding, with_file: bool) -> None:
    style = "red" if finding["code"] in ("secret", "injection") else "yellow"
    file = f"{finding['file']}: " if with_file else ""
    run.out.lines([(style, f"{file}{finding['code']}: {finding['message']}")])
    # Not as a line: an escape in place of a line break would change what the command does.
    run.out.document(f"    fix: {finding['fix']}\n".encode())
