"""backup, restore."""

from functools import partial
from typing import Annotated

from typer import Argument

from memcli import NotFoundError, Notice, Result, StorageError, UnreadableError
from memcli._cli.all_files import Job, write_to_all
from memcli._cli.changes import report
from memcli._cli.deeds import Deed, deeds_in
from memcli._cli.invocation import Invocation
from memcli._cli.options import Timeout, Yes
from memcli._core.errors import FOUND, NOT_RESTORED
from memcli._core.history.mentions import STILL_MENTIONED
from memcli._core.messages import count_of, listed
from memcli._store.request import WriteOptions

Archive = Annotated[str, Argument(metavar="ARCHIVE", help="The tar file.")]


def backup(run: Invocation, archive: Archive, timeout: Timeout = None) -> None:
    """Save memories with their history in a tar file. All users, or one with --user or --file.

    \b
    Example:
      memcli backup memory.tar
    """
    if not run.has_file:
        run.name_people()
    run.fail_on("not_restorable", UnreadableError.exit_code)
    saved = (run.memory if run.has_file else run.all_files).backup(archive, timeout=timeout)
    run.out.has_committed = True
    if run.out.as_json:
        run.out.json(saved)
    what = f"{count_of(saved['memories'], 'memory')} of {count_of(saved['users'], 'user')}"
    run.out.say(f"Saved {what} in {run.on_stderr.path(saved['archive'])}.")
    if saved["missing"]:
        run.out.say(f"It is not complete: it lacks {listed(saved['missing'])}.")
    run.finish()


def restore(run: Invocation, writing: WriteOptions, archive: Archive, yes: Yes = False) -> None:
    """Put a backup back, as new revisions. What was forgotten stays out.

    Into an empty data folder it moves users, with their history.

    \b
    Examples:
      memcli restore memory.tar --user ann@example.com
      memcli restore memory.tar --home /srv/new/.deer-flow --yes
    """
    for code in (NOT_RESTORED, "summaries_left_out"):
        run.fail_on(code, NotFoundError.exit_code)
    run.fail_on(STILL_MENTIONED, FOUND)
    if run.has_file:
        run.fail_on("restoring_unfinished", StorageError.exit_code)
        write = partial(run.memory.restore, archive)
        run.agree_to("Restore it?", yes, write, writing, _restored)
        result = write(**writing)
        report(run.out, result, writing, _restored(result))
        return run.finish()
    usual = run.on_warning

    def warn(notice: Notice) -> None:
        if notice.code not in ("no_such_user", "created"):  # that is what a move is about
            usual(notice)

    run.on_warning = warn
    job = Job("Restore {}?", partial(run.all_files.restore, archive), _restored)
    return write_to_all(run, job, writing, yes)


def _restored(result: Result) -> list[Deed]:
    if result["moved"]:
        what = f"{count_of(len(result.added), 'fact')}, with history and holds"
        return [Deed("bring back", what, what)]
    holds = [Deed("take over", count_of(result["holds"], "hold"))] if result["holds"] else []
    return [*deeds_in(result), *holds]
