"""The `user_id` of a user's facts. One file with another id makes its agent unreadable.

It is the id as the host is given it, which the name of the user's folder may not show.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from memcli._core import codec
from memcli._core.errors import DamageError, InvalidError, UnreadableError
from memcli._disk import fs, locate
from memcli._disk.folder import fact_file
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.files import read_files
from memcli._disk.sidecar import Sidecar


def owner_of(bucket: Bucket, stated: Iterable[Any], named: str | None) -> str | None:
    """Follow the ids `stated` in this agent's files, else in the others', else the `named` user."""
    folder = bucket.user_folder
    if folder is None and bucket.has_index():
        return None  # the home itself
    if folder and not re.search(r"-[0-9a-f]{16}\Z", folder):
        return folder  # only a name that ends in a digest can stand for another id
    own = Counter(user for user in stated if isinstance(user, str | None))
    known = chain((user for user, _ in own.most_common()), _stated_by_others(bucket))
    if folder is None:  # a home with no index, or a user's folder that was copied elsewhere
        return next((user for user in known if isinstance(user, str | None)), None)
    ids = (user for user in chain(known, _noted(bucket), [named]) if user and isinstance(user, str))
    return next((user for user in ids if locate.user_folder(user) == folder), None)


def note_owner(bucket: Bucket, owner: str | None, access: fs.Access) -> None:
    """Once the last fact is deleted, only this note shows an id that the folder's name does not."""
    path, raw = Sidecar(bucket.manifest).user_id, codec.dump_line(owner)
    if (
        bucket.user_folder
        and owner not in (None, bucket.user_folder)
        and not fs.has_bytes(path, raw)
    ):
        fs.rewrite(path, raw, access.for_companion())


def checked_owner(bucket: Bucket, owner: str | None) -> str | None:
    if owner is None and bucket.user_folder:
        raise InvalidError(
            "each fact has to state its user's id, and no file here shows it. "
            "Name the user with --user, as deer-flow knows them."
        )
    return owner


def _noted(bucket: Bucket) -> Iterator[Any]:
    with suppress(UnreadableError, OSError):
        if file := fs.read(Sidecar(bucket.manifest).user_id):
            yield codec.parse(file.raw)


def _stated_by_others(bucket: Bucket) -> Iterator[Any]:
    for other in bucket.agents():
        for name, raw in read_files(other).facts.items() if other != bucket else ():
            with suppress(DamageError):
                yield fact_file.parse(other, name, raw).user
