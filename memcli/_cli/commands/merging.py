"""snapshot, merge, edit, sync, watch."""

import gc
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from typing import Annotated

from typer import Argument, Option

from memcli import InvalidError, MemcliError, Notice, Result
from memcli._cli.changes import report
from memcli._cli.deeds import deeds_in, done
from memcli._cli.invocation import Invocation, input_name, read_input
from memcli._cli.options import AllFiles, Timeout
from memcli._core.errors import at
from memcli._core.fields import input_json, input_text
from memcli._core.history.skips import explain_skip
from memcli._core.messages import listed
from memcli._core.times import format_time
from memcli._store.request import WriteOptions


def snapshot(run: Invocation, timeout: Timeout = None) -> None:
    """Print the memory as JSON, for a slow writer to edit and hand to `merge`.

    \b
    Example:
      memcli snapshot | jq '.facts[0].confidence = 0.5' | memcli merge -
    """
    run.out.json(run.memory.snapshot(timeout=timeout))


def merge(
    run: Invocation,
    storing: WriteOptions,
    source: Annotated[str, Argument(metavar="FILE", help="A snapshot; - is standard input.")],
) -> None:
    """Commit an edited snapshot. Its changes go on top of what has happened since.

    \b
    Example:
      memcli merge edited.json
    """
    raw = read_input(source)
    with at(input_name(source)):
        document = input_json(input_text(raw))
    report(run.out, run.memory.merge(document, **storing), storing)


def edit(run: Invocation, storing: WriteOptions) -> None:
    """Edit the memory in $VISUAL or $EDITOR. Others may write meanwhile.

    \b
    Example:
      EDITOR=nano memcli edit
    """
    # A closed terminal ends it as Ctrl-C does, which keeps the edit and removes the draft.
    for name in {"SIGHUP", "SIGTERM"} & vars(signal).keys():
        signal.signal(getattr(signal, name), signal.default_int_handler)
    report(run.out, run.memory.edit(_run_editor, reopen=run.is_interactive, **storing), storing)


def sync(
    run: Invocation,
    storing: WriteOptions,
    accept: Annotated[bool, Option("--accept", help="Take the file as it is.")] = False,
    all_files: AllFiles = False,
) -> None:
    """Take in another program's write, and remove what it brought back.

    \b
    Example:
      memcli sync --all-files
    """
    if not all_files:
        return report(run.out, run.memory.sync(accept=accept, **storing), storing)
    run.naming.warn_of_all_users()
    run.say_reach()
    run.out.has_committed = not storing["dry_run"]
    sync_all = partial(run.all_files.sync, accept=accept, **storing)
    if run.out.as_json:
        with run.json_array() as add:
            sync_all(on_result=lambda path, result: add({"file": path, **result}))
    else:
        name = run.on_stdout.memory
        sync_all(on_result=lambda path, result: run.out.line(f"{name(path)}: {_event(result)}"))
    return run.finish()


def watch(run: Invocation, all_files: AllFiles = False) -> None:
    """Run `sync` whenever the file changes, until stopped. Prints one line an event.

    \b
    Example:
      memcli watch --all-files --home backend/.deer-flow
    """

    def warn(notice: Notice) -> None:
        if notice.code not in ("skipped", "duplicate"):  # the event's own line has those
            run.out.warn(notice)

    gc.enable()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    run.on_warning = warn
    watched = run.all_files if all_files else run.memory

    def say_ready() -> None:
        name = run.on_stderr.memory(watched.path)
        run.out.say(f"Watching {'every file under ' if all_files else ''}{name}.")
        if all_files:
            run.naming.warn_of_all_users()

    for path, outcome in watched.watch(stop, say_ready):
        now = format_time(time.time())
        if isinstance(outcome, MemcliError):
            run.out.error(outcome)
        elif run.out.as_json:
            run.out.json({"time": now, "file": path, **outcome}, one_line=True)
        else:
            run.out.line(f"{now[:19]}Z {run.on_stdout.memory(path)}: {_event(outcome)}")
        if run.out.is_closed:
            stop.set()


def _event(result: Result) -> str:
    if not result.changed:
        return "in step"
    overruled = f" ({listed(list(map(explain_skip, result.skipped)), 3)})" if result.skipped else ""
    return f"revision {result.revision}, {done(deeds_in(result))}{overruled}"


def _run_editor(path: str) -> None:
    usual = next(filter(shutil.which, ("editor", "nano", "vi", "notepad")), "vi")
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or usual
    quoted = f'"{path}"' if sys.platform == "win32" else shlex.quote(path)
    # As with git, the variable is a shell command: `code --wait` is a usual value.
    if status := subprocess.call(f"{editor} {quoted}", shell=True):
        raise InvalidError(f"the editor `{editor}` ended with {status}, so nothing is changed.")
