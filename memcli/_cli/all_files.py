"""A write to many memories: a dry run, one question, and a line for each."""

import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any, NamedTuple

from memcli import InvalidError, Notice, Result, StorageError
from memcli._cli.changes import change_lines, say_moments
from memcli._cli.deeds import Deed, deeds_in, told, would
from memcli._cli.invocation import Invocation
from memcli._cli.output import Line
from memcli._core.errors import FOUND
from memcli._core.history.record import HARMLESS
from memcli._core.history.skips import explain_skip
from memcli._core.masking import with_masked_secrets
from memcli._core.messages import count_of
from memcli._core.times import format_time, is_age, parse_moment
from memcli._store.request import WriteOptions

_MOST_LINES_A_MEMORY = 8


class Job(NamedTuple):
    """What differs between the commands."""

    question: str  # with {} for how many memories
    write: Callable[..., Any]  # it takes `dry_run`, `timeout` and `on_result`
    describe: Callable[[Result], list[Deed]] = deeds_in
    shown_part: str = ""  # if it also takes `only`: the key of a result that has those facts
    is_a_check: bool = False  # a change that it would make is exit 1


def write_to_all(run: Invocation, job: Job, writing: WriteOptions, yes: bool) -> None:
    if (writing["if_revision"], writing["if_match"]) != (None, None):
        raise InvalidError("a revision or an etag belongs to one memory, and cannot go with all.")
    run.name_people()
    run.naming.refuse_empty_variables()
    run.naming.warn_of_all_users()
    options: dict[str, Any] = {"timeout": writing["timeout"], "dry_run": writing["dry_run"]}
    if not (yes or writing["dry_run"]):
        options |= _agreed(run, job, options)
    out, tally = run.out, _Tally(run)
    out.has_committed = not options["dry_run"]
    for code in ("erasing_unfinished", "restoring_unfinished"):
        run.fail_on(code, StorageError.exit_code)
    with run.json_array() if out.as_json else nullcontext(None) as add:

        def tell(path: str, result: Result) -> None:
            is_changed = tally.add(path, result)
            if add:
                add({"file": path, **with_masked_secrets(result)})
            elif is_changed:
                name = run.people.name_of(path, result.get("email"))
                out.line(f"{name}: {told(job.describe(result), options['dry_run'])}")
                out.lines(change_lines(result, "    ") if options["dry_run"] else ())

        try:
            job.write(on_result=tell, **options)
        except KeyboardInterrupt:
            if not options["dry_run"]:
                run.warn(Notice("interrupted", "not every memory is done. Run this again."))
            raise
    if writing["dry_run"]:
        out.say(f"Dry run, nothing written: it would change {tally}.")
    elif tally.seen or not run.exit_code:
        unchanged = f"Nothing to change in {count_of(tally.seen, 'memory')}{tally.skips}."
        out.say(f"Changed {tally}." if tally.changed else unchanged)
    if run.exit_code:
        out.say("Not every memory is done. Deal with what is said above, and run this again.")
    run.fail_later(FOUND if job.is_a_check and tally.changed else 0)
    run.finish()


def fixed(when: str | None) -> str | None:
    """An age as the instant that it is now, so that the write takes what the dry run showed."""
    return format_time(parse_moment(when, "age", time.time())) if when and is_age(when) else when


def _agreed(run: Invocation, job: Job, options: dict[str, Any]) -> dict[str, Any]:
    """Show what would change, and ask. Returns the options that the answer comes to."""
    tally, only = _Tally(run), {}

    def show(path: str, result: Result) -> None:
        if tally.add(path, result) and run.can_ask:
            name = run.people.name_of(path, result.get("email"))
            heading = f"{name}: {would(job.describe(result))}"
            run.out.show_doomed([], [("bold", heading), *_some(result)])
        if result.get(job.shown_part):
            only[path] = result[job.shown_part]

    with run.rehearsal():
        job.write(on_result=show, **{**options, "dry_run": True})
    if not tally.changed:
        return {"dry_run": True}  # nobody has agreed to whatever may come up meanwhile
    run.confirm(job.question.format(tally.reach), f"would change {tally.reach}", run.home)
    return {"only": only} if job.shown_part else {}


def _some(result: Result) -> Iterable[Line]:
    lines = list(change_lines(result, "    "))
    skips = (skip for skip in result.skipped if skip["reason"] not in HARMLESS)
    lines += [("cyan", f"    ! {explain_skip(skip)}") for skip in skips]
    if rest := lines[_MOST_LINES_A_MEMORY:]:
        return [*lines[:_MOST_LINES_A_MEMORY], ("dim", f"    … {len(rest):,} more: see --dry-run")]
    return lines


class _Tally:
    """How many memories, of how many users, a write has changed so far."""

    def __init__(self, run: Invocation) -> None:
        self._run, self._users = run, set[str | None]()
        self.seen = self.changed = self._skipped = 0

    def add(self, path: str, result: Result) -> bool:
        say_moments(self._run.out, result if not self.seen else {})
        self.seen += 1
        self._skipped += sum(skip["reason"] not in HARMLESS for skip in result.skipped)
        if result.changed:
            self.changed += 1
            self._users.add(self._run.people.whose(path).user)
        return result.changed

    @property
    def skips(self) -> str:
        return f"; {count_of(self._skipped, 'change')} skipped" if self._skipped else ""

    @property
    def reach(self) -> str:
        return f"{count_of(self.changed, 'memory')} of {count_of(len(self._users), 'user')}"

    def __str__(self) -> str:
        rest = f"; {self.seen - self.changed:,} unchanged" if self.seen > self.changed else ""
        return self.reach + rest + self.skips
