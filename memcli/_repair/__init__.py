"""`doctor`, `repair` and `git-merge`: finding damage, and mending it."""

from typing import Any, Literal, NotRequired, TypedDict, cast

# Any other code is an error.
_WARNINGS = {
    *("duplicate", "empty_file", "erasure_unfinished", "in_summary", "line_ends", "missing_file"),
    *("not_writable", "out_of_step", "temporary_file", "too_many_facts"),
    *("adapter_unused", "index_behind", "long_history", "unknown_agent", "unknown_user"),
}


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
