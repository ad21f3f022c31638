"""What `doctor` reports, and how the command that mends it is spelled."""

import shlex
from typing import Any, Literal, NotRequired, TypedDict, cast

# Any other code is an error.
_WARNINGS = frozenset(
    {
        "duplicate",
        "empty_file",
        "erasure_unfinished",
        "in_summary",
        "line_ends",
        "not_writable",
        "out_of_step",
        "temporary_file",
        "too_many_facts",
        "missing_file",
        "unknown_agent",
        "unknown_user",
    }
)


class Problem(TypedDict):
    """One thing that is wrong with a memory. docs/repair.md lists the codes."""

    code: str
    severity: Literal["error", "warning"]
    message: str
    fix: str  # a command for a POSIX shell
    line: NotRequired[int]
    column: NotRequired[int]
    id: NotRequired[str | None]
    ids: NotRequired[list[str]]
    file: NotRequired[str]  # only where several memories are examined together


def problem(code: str, message: str, fix: str, **where: Any) -> Problem:
    severity = "warning" if code in _WARNINGS else "error"
    return cast(Problem, dict(code=code, severity=severity, message=message, **where, fix=fix))


def memcli_line(command: str, path: str, *arguments: str) -> str:
    if any(argument.startswith("-") for argument in arguments):
        return f"memcli {command} {shell_line('--file', path, '--', *arguments)}"
    return f"memcli {command} {shell_line(*arguments, '--file', path)}"


def shell_line(*words: str) -> str:
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """On one line and without control characters, so that what is printed can be pasted."""
    if word.isprintable():
        return shlex.quote(word)
    spelled = "".join(
        char if char.isprintable() and char != "\\" else _in_octal(char) for char in word
    )
    return f'"$(printf %b {shlex.quote(spelled)})"'


def _in_octal(char: str) -> str:
    errors = "surrogateescape" if "\udc80" <= char <= "\udcff" else "replace"
    return "".join(f"\\0{byte:03o}" for byte in char.encode(errors=errors))
