"""`audit`: finding bad content, such as secrets and contradictions. Start at service.py."""

from typing import TypedDict

# The gravest comes first.
CODES = ("secret", "injection", "junk", "garbled", "repeat", "conflict", "returned")


class Finding(TypedDict):
    """One piece of bad content. No field has a secret in it whole."""

    code: str
    ids: list[str]  # none for a summary
    section: str | None  # the summary's name
    message: str
    fix: str  # a command for a POSIX shell
    file: str
