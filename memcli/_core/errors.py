"""The one table of errors: each class is one code and one exit status."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from memcli._core.diagnostics import ArgumentName, Command, Message, about

FOUND = 1  # the exit status of a check that has found something, which is no error
NOT_SEARCHED = "not_searched"
NOT_RESTORED = "not_restored"


class MemcliError(Exception):
    """A failure whose message names the file, the cause and the next step."""

    code = "internal"
    exit_code = 70

    def __init__(self, problem: str, path: str | None = None, advice: str = "") -> None:
        """`advice` is given apart where some callers need only the `problem`."""
        super().__init__(problem)
        self.problem, self.path = problem, path
        self.cause: str = Message("{}. {}", problem, advice) if advice else problem

    @property
    def message(self) -> str:
        return about(self.path, self.cause) if self.path else self.cause

    def __str__(self) -> str:
        return str(self.message)


class InvalidError(MemcliError):
    """Bad usage or bad input."""

    code, exit_code = "invalid", 2


class SecretError(InvalidError):
    """A write that would store a password or a key."""


class NotFoundError(MemcliError):
    """No such fact or revision, or a file that has to exist is missing."""

    code, exit_code = "not_found", 3


class ConflictError(MemcliError):
    """A revision or base that the caller stated no longer holds."""

    code, exit_code = "conflict", 4


class BusyError(MemcliError):
    """No lock, or no quiet moment, within the timeout."""

    code, exit_code = "busy", 5


class UnreadableError(MemcliError):
    """The file is damaged, over a limit, or in an unsupported format."""

    code, exit_code = "unreadable", 6


class StorageError(MemcliError):
    """The disk is full, permission is missing, or I/O failed."""

    code, exit_code = "storage", 7


class UnsyncedError(StorageError):
    """The one error after which the change is made: it may not survive a power cut."""


class DamageError(UnreadableError):
    """Bytes that `repair` can work on. `kind` is the code under which `doctor` reports them."""

    action = "it is written anew"  # what `repair` does about it

    def __init__(self, what: str, kind: str = "syntax", line: int = 1, column: int = 1) -> None:
        self.what, self.kind, self.line, self.column = what, kind, line, column
        self.flaw = f"line {line}, column {column}: {what}"
        options = ["--encoding", "NAME"] if kind == "encoding" else []
        advice = Message("The file is untouched; run {}.", Command("repair", options=options))
        super().__init__(self.flaw, advice=advice)


class OtherFormatError(DamageError):
    """A sound file of another tool. `repair` works on it only if history shows a memory there."""

    def __init__(self, form: str) -> None:
        super().__init__(f"it is {form}, and not a memory file", "other_format")
        self.flaw = self.problem = self.what
        self.cause = f"{self.what}. It is untouched; `memcli import` reads it into a memory."


def bad_argument(name: str, problem: str, advice: str = "") -> InvalidError:
    """`problem` goes on from the argument's name: "is empty"."""
    return InvalidError(Message("{} {}", ArgumentName(name, "{}"), problem), advice=advice)


def bug(error: Exception, path: str | None = None) -> MemcliError:
    return MemcliError(f"memcli has a bug: {error!r}. Please report it.", path)


class at:
    """Say in an error which line or row of the input it is about."""

    def __init__(self, where: str) -> None:
        self.where = where

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.where and isinstance(error, MemcliError):
            error.problem = f"{self.where}: {error.problem}"
            error.cause = f"{self.where}: {error.cause}"  # its names are the input's, and no flags


class Notice(NamedTuple):
    """Something that the user should know, though nothing failed."""

    code: str
    message: str

    def about(self, path: str) -> "Notice":
        return Notice(self.code, about(path, self.message))


Warn = Callable[[Notice], None]


@contextmanager
def looking_in(path: str, warn: Warn) -> Iterator[None]:
    """Where a search cannot look, it says so, and goes on."""
    try:
        yield
    except FileNotFoundError:  # a temporary file has gone
        pass
    except OSError as error:
        warn(Notice(NOT_SEARCHED, about(path, f"not searched: {error.strerror}")))
    except MemcliError as error:
        warn(Notice(NOT_SEARCHED, about(path, Message("not searched: {}", error.cause))))
