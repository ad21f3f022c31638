"""What `doctor` reports, and how the command that mends it is spelled."""

import shlex
from typing import Literal, NotRequired, TypedDict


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
