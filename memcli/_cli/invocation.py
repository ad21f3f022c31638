"""One run of a command: which file it is about, its input, and asking the person."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeVar

import typer

from memcli import InvalidError, MemcliError, Memory, NotFoundError, Notice, Result
from memcli._cli.changes import field_lines
from memcli._cli.output import Output
from memcli._disk import locate
from memcli._model.values.codec import MAX_FILE_BYTES
from memcli._model.values.text import count_of
from memcli._store.request import WriteOptions

T = TypeVar("T")


class Invocation:
    def __init__(
        self,
        file: str | None,
        home: str | None,
        user: str | None,
        agent: str | None,
        as_json: bool,
    ) -> None:
        self.file, self._home, self.user, self.agent = file, home, user, agent
        self.out = Output(as_json)
        self.exit_code = 0

    @cached_property
    def home(self) -> str:
        return locate.find_home(self._home)

    @cached_property
    def memory(self) -> Memory:
        if self.file is not None and (self.user, self.agent) != (None, None):
            raise InvalidError("--file cannot go with --user or --agent. Give one or the other.")
        file = self.file
        if (file, self._home, self.user, self.agent) == (None,) * 4:  # a flag beats any variable
            file = _variable("MEMCLI_FILE")
        if file is not None:
            return Memory(file, must_exist=True, on_warning=self.out.warn)
        user = _variable("MEMCLI_USER") if self.user is None else self.user
        agent = _variable("MEMCLI_AGENT") if self.agent is None else self.agent
        return self.open(locate.memory_path(self.home, user, agent))

    def open(self, path: str) -> Memory:
        return Memory(path, on_warning=self.out.warn)

    def places(self, existing: bool = True) -> list[locate.Located]:
        """The files under the home, narrowed by --user and --agent."""
        if self.file is not None:
            raise InvalidError("--file names one file, but this runs on all. Give --home instead.")
        return locate.places(self.home, self.user, self.agent, existing)

    def on_each(self, all_files: bool, work: Callable[[Memory], T]) -> Iterator[tuple[str, T]]:
        """Do the work on the one file, or on all: there a failure is told and the rest go on."""
        if not all_files:
            yield self.memory.path, work(self.memory)
            return
        paths = [place.path for place in self.places()]
        if not paths:
            self.out.warn(Notice("no_files", f"{self.home}: no memory files. Check --home."))
        for path in self.out.progress(paths):
            try:
                found = work(self.open(path))
            except InvalidError:
                raise
            except MemcliError as error:
                self.fail_later(self.out.error(error))
            else:
                yield path, found

    def fail_later(self, exit_code: int) -> None:
        self.exit_code = max(self.exit_code, exit_code)

    def finish(self) -> None:
        raise typer.Exit(self.exit_code)

    def confirmed(
        self, question: str, yes: bool, write: Callable[..., Result], writing: WriteOptions
    ) -> Result:
        """Ask, with no lock held, and then write. The answer covers only the facts shown."""
        if yes or writing["dry_run"]:
            return write(**writing)
        with self.out.muted():
            rehearsed = write(**{**writing, "dry_run": True})
        doomed = rehearsed.deleted
        if not (self.is_interactive and sys.stderr.isatty()):
            raise InvalidError(
                f"this would delete {count_of(len(doomed), 'fact')}, and there is no terminal to "
                "ask. Add --yes, or see them with --dry-run.",
                self.memory.path,
            )
        self.out.show_doomed(doomed, field_lines(rehearsed["changes"]))
        if not typer.confirm(question.format(count_of(len(doomed), "fact")), err=True):
            raise InvalidError("cancelled: nothing was changed.", self.memory.path)
        return write(only=doomed, **writing)

    @property
    def is_interactive(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty()


def read_input(name: str, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with open(0 if name == "-" else name, "rb", closefd=name != "-") as file:
            data, is_too_large = bytearray(), os.fstat(file.fileno()).st_size > limit
            while not is_too_large and (part := file.read(1 << 20)):
                data += part
                is_too_large = len(data) > limit
    except FileNotFoundError:
        raise NotFoundError("there is no such file. Check the path.", name) from None
    except OSError as error:
        raise InvalidError(f"it cannot be read ({error.strerror}). Check the path.", name) from None
    if is_too_large:
        raise InvalidError("it is over the size limit. Split it up.", input_name(name))
    return bytes(data)


def input_name(name: str) -> str:
    return "standard input" if name == "-" else name


def _variable(name: str) -> str | None:
    return os.environ.get(name) or None
