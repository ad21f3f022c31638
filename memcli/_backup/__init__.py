"""`backup` and `restore`: a home's memories in one tar file, and putting them back."""

from typing import TypedDict


class Backup(TypedDict):
    """What a backup wrote."""

    archive: str
    users: int
    memories: int
    bytes: int
    missing: list[str]  # the folders, within the home, that could not be read
