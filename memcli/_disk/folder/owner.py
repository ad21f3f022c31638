"""The `user_id` of a user's facts. One file with another id makes its agent unreadable.

It is the id as the host is given it, which the name of the user's folder may not show.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from memcli._disk import locate
from memcli._disk.folder import fact_file
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.files import read_files
from memcli._model.values.errors import DamageError, InvalidError


def owner_of(bucket: Bucket, stated: Iterable[Any], named: str | None) -> str | None:
    """Follow the ids `stated` in this agent's files, else in the others', else the `named` user."""
    folder = bucket.user_folder
    if folder is None:  # the home itself, or a user's folder that was copied elsewhere
        return next((user for user in stated if isinstance(user, str | None)), None)
    is_sanitised = re.search(r"-[0-9a-f]{16}\Z", folder)
    for user in chain(stated, _stated_by_others(bucket) if is_sanitised else (), [named]):
        if isinstance(user, str) and user and locate.user_folder(user) == folder:
            return user
    return None if is_sanitised else folder


def checked_owner(bucket: Bucket, owner: str | None) -> str | None:
    if owner is None and bucket.user_folder:
        raise InvalidError(
            "each fact has to state its user's id, and no file here shows it. "
            "Name the user with --user, as deer-flow knows them."
        )
    return owner


def _stated_by_others(bucket: Bucket) -> Iterator[Any]:
    for other in bucket.agents():
        for name, raw in read_files(other).facts.items() if other != bucket else ():
            with suppress(DamageError):
                yield fact_file.parse(other, name, raw).user
