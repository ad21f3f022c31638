"""Which layout a memory has. It is asked on every call, since the host may migrate at any time."""

import os
import re
from contextlib import suppress
from enum import Enum, auto
from itertools import islice
from typing import TYPE_CHECKING

from memcli._core import codec
from memcli._core.document import has_summaries
from memcli._core.errors import UnreadableError
from memcli._disk import fs, locate
from memcli._disk.folder.bucket import Bucket
from memcli._disk.index_place import INDEX_FOLDER
from memcli._disk.json_file import JsonFile
from memcli._disk.layout import Layout

if TYPE_CHECKING:
    from memcli._disk.folder.index import IndexRun

# In a home that `Storage` has kept on JSON files under deer-flow 2.1, until `Manager` starts there.
JSON_MARKER = os.path.join(INDEX_FOLDER, "memcli-uses-json")
_FIRST_KEY = re.compile(rb'\A(?:\xef\xbb\xbf)?\s*\{\s*"version"\s*:\s*"(\d+\.\d+)"')
_HEAD_BYTES, _USERS_TO_ASK = 64, 20
_READ = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)  # a named pipe must not hang


class _Form(Enum):
    """What a user's memory.json is."""

    MISSING = auto()
    LEGACY = auto()
    MANIFEST = auto()
    UNCLEAR = auto()  # damaged, or with neither facts nor a version


def layout_at(path: str, user: str | None = None, index_run: "IndexRun | None" = None) -> Layout:
    """`user` is the raw id of the memory's user, if the caller named one."""
    # In a home, a link to a folder is not followed: the index lies above `users/`.
    bucket, real = Bucket.at(path), path
    if not bucket.user_folder or os.path.normpath(path) != path or os.path.islink(path):
        real = os.path.realpath(path)
        bucket = Bucket.at(real)
        named = Bucket.at(os.path.abspath(path)) if real != path else bucket
        bucket = named if _is_where_the_host_looks(named) else bucket
    if is_folder(bucket):
        if locate.is_misspelled(path):
            raise UnreadableError(
                "deer-flow reads an agent's folder only under a name in lower case, and so does "
                "memcli. Rename the folder, or move it out of the home."
            )
        from memcli._disk.folder.layout import Folder

        return Folder(bucket.address, user, index_run=index_run)
    if _is_known_to_2_1(bucket):
        from memcli._disk.folder.unmigrated import Unmigrated

        return Unmigrated(real, bucket, lambda: is_folder(bucket))
    return JsonFile(real)


def is_folder(bucket: Bucket) -> bool:
    """Whether the agent's facts are in fact files. An unknown layout raises."""
    if not bucket.is_on_folder():
        _refuse_if_both(bucket)
        return False
    form = _form_of(bucket.manifest)
    if form is _Form.MISSING:
        if not _is_memory_name(bucket):
            return False
        return _has_fact_folders(bucket) or _is_in_home_of_folders(bucket)
    if form is _Form.UNCLEAR:
        return _is_memory_name(bucket) and _has_fact_folders(bucket)
    return form is _Form.MANIFEST


def _is_where_the_host_looks(named: Bucket) -> bool:
    """Whether the facts lie beside this name of a link. A mere shortcut has none."""
    if not os.path.islink(named.address):
        return named.user_folder is not None
    is_in_a_home = named.user_folder is not None and _is_known_to_2_1(named)
    return _is_memory_name(named) and (is_in_a_home or _has_fact_folders(named))


def _form_of(path: str) -> _Form:
    try:
        fd = fs.opener(path, _READ)
        try:
            first_key = _FIRST_KEY.match(os.read(fd, _HEAD_BYTES))
        finally:
            os.close(fd)
        if first_key and first_key[1].startswith(b"1."):
            return _Form.LEGACY  # nearly every JSON file is known by this much
        found = fs.read(path)
    except FileNotFoundError:
        return _Form.MISSING
    except (OSError, UnreadableError):
        return _Form.UNCLEAR  # reading it will say what is wrong
    if found is None:
        return _Form.MISSING
    return _form_in(Bucket(path), found.raw, first_key and first_key[1].decode())


def _form_in(bucket: Bucket, raw: bytes, first_version: str | None) -> _Form:
    try:
        value = codec.parse(raw)
    except UnreadableError:
        if re.search(rb"(?m)^```memory-json", raw):
            raise UnreadableError(
                "this user's manifest is in Markdown, which memcli does not know. It is not "
                "damaged. Let deer-flow save this user's memory once: it writes JSON."
            ) from None
        if re.search(rb'"facts"\s*:', raw):
            return _Form.LEGACY
        if not (_is_memory_name(bucket) or b'"workContext"' in raw):
            return _Form.UNCLEAR
        value = {"version": first_version, "user": {}}
    if not isinstance(value, dict) or "facts" in value:
        return _Form.LEGACY if isinstance(value, dict) else _Form.UNCLEAR
    if not _may_be_a_manifest(bucket, value):
        return _Form.UNCLEAR
    if (version := str(value.get("version"))) in ("2.0", "2"):
        return _Form.MANIFEST
    if re.match(r"[2-9]|1\d", version):
        raise UnreadableError(
            f"this user's manifest has version {version}, and memcli knows only 2.0. "
            "It is not damaged, and memcli leaves it alone. Upgrade memcli."
        )
    return _Form.UNCLEAR


def _may_be_a_manifest(bucket: Bucket, value: dict[str, object]) -> bool:
    """Whether a file with a `version` is a manifest. The host uses only one name for it."""
    if _is_memory_name(bucket):
        return has_summaries(value) or _is_known_to_2_1(bucket) or _has_fact_folders(bucket)
    return has_summaries(value) and not os.path.lexists(bucket.path_of(locate.FILE_NAME))


def _is_memory_name(bucket: Bucket) -> bool:
    """Whether it has the usual name. Whatever else `--file` names is a plain JSON file."""
    return bucket.manifest_name == locate.FILE_NAME


def _has_fact_folders(bucket: Bucket) -> bool:
    return any(os.path.isdir(other.path_of(other.facts)) for other in bucket.agents())


def _is_known_to_2_1(bucket: Bucket) -> bool:
    return _is_memory_name(bucket) and (os.access(bucket.lock, os.F_OK) or bucket.has_index())


def _is_in_home_of_folders(bucket: Bucket) -> bool:
    if os.access(os.path.join(bucket.home, JSON_MARKER), os.F_OK):
        return False
    if _is_known_to_2_1(bucket):
        return True
    # A host with its search turned off makes no index. Some of the other users will tell.
    roots = [bucket.home]
    with suppress(OSError), os.scandir(os.path.join(bucket.home, "users")) as users:
        roots += [user.path for user in islice(users, _USERS_TO_ASK)]
    others = (Bucket(os.path.join(root, locate.FILE_NAME)) for root in roots)
    try:
        return any(_form_of(other.manifest) is _Form.MANIFEST for other in others)
    except UnreadableError:  # a manifest of a kind that only a newer host writes
        return True


def _refuse_if_both(bucket: Bucket) -> None:
    """Refuse an agent with both a legacy file and fact files, unless it is being migrated."""
    is_on_folder = bucket.has_fact_files() and _form_of(bucket.manifest) is _Form.MANIFEST
    if is_on_folder and not os.path.exists(bucket.journal) and bucket.has_legacy_file():
        raise UnreadableError(
            "this agent has both a legacy file and fact files, so neither is its whole memory. "
            "Move the legacy file out of the home, and give it to `memcli import` for this agent."
        )
