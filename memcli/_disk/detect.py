"""Which layout a memory has. It is asked on every call, since the host may migrate at any time."""

import os
import re
from enum import Enum, auto

from memcli._disk import fs, locate
from memcli._disk.folder.bucket import Bucket, names_in
from memcli._disk.json_file import JsonFile
from memcli._disk.layout import Layout
from memcli._model.values import codec
from memcli._model.values.errors import UnreadableError

# Left in a home by the storage class that keeps deer-flow 2.1 on JSON files.
JSON_MARKER = os.path.join(".retrieval", "memcli-uses-json")
_FIRST_KEY = rb'\A(?:\xef\xbb\xbf)?\s*\{\s*"version"\s*:\s*"(\d+\.\d+)"'
_HEAD_BYTES = 64


class _Form(Enum):
    """What a user's memory.json is."""

    MISSING = auto()
    LEGACY = auto()
    MANIFEST = auto()
    UNCLEAR = auto()  # damaged, or with neither facts nor a version


def layout_at(path: str, user: str | None = None) -> Layout:
    """`user` is the raw id of the memory's user, if the caller named one."""
    real, named = os.path.realpath(path), Bucket.at(os.path.abspath(path))
    # The index lies above `users/`, which a link may lead out of.
    bucket = named if named.user_folder and not os.path.islink(path) else Bucket.at(real)
    if is_folder(bucket):
        from memcli._disk.folder.layout import Folder

        return Folder(bucket.address, user)
    if _is_known_to_2_1(bucket):
        from memcli._disk.folder.unmigrated import Unmigrated

        return Unmigrated(real)
    return JsonFile(real)


def is_folder(bucket: Bucket) -> bool:
    """Raises for a layout that memcli does not know."""
    if bucket.has_legacy_file():
        _refuse_if_both(bucket)
        return False
    form = _form_of(bucket.manifest)
    if form is _Form.MISSING:
        return _is_memory_name(bucket) and (
            _has_fact_folders(bucket) or _is_in_home_of_folders(bucket)
        )
    if form is _Form.UNCLEAR:
        return _is_memory_name(bucket) and _has_fact_folders(bucket)
    return form is _Form.MANIFEST


def _form_of(path: str) -> _Form:
    try:
        if not os.path.isfile(path):
            return _Form.LEGACY if fs.status(path) else _Form.MISSING
        with open(path, "rb", buffering=0, opener=fs.opener) as file:
            first_key = re.match(_FIRST_KEY, file.read(_HEAD_BYTES))
        if first_key and first_key[1].startswith(b"1."):
            return _Form.LEGACY  # nearly every JSON file is known by this much
        found = fs.read(path)
    except (OSError, UnreadableError):
        return _Form.UNCLEAR  # reading it will say what is wrong
    return _form_in(found.raw, first_key and first_key[1].decode()) if found else _Form.MISSING


def _form_in(raw: bytes, first_version: str | None) -> _Form:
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
        value = {"version": first_version}
    if not isinstance(value, dict) or "facts" in value:
        return _Form.LEGACY if isinstance(value, dict) else _Form.UNCLEAR
    if (version := str(value.get("version"))) in ("2.0", "2"):
        return _Form.MANIFEST
    if re.match(r"[2-9]|1\d", version):
        raise UnreadableError(
            f"this user's manifest has version {version}, and memcli knows only 2.0. "
            "It is not damaged, and memcli leaves it alone. Upgrade memcli."
        )
    return _Form.UNCLEAR


def _is_memory_name(bucket: Bucket) -> bool:
    """Whatever else `--file` names in a home is a plain JSON file."""
    return os.path.basename(bucket.manifest) == locate.FILE_NAME


def _has_fact_folders(bucket: Bucket) -> bool:
    return any(os.path.isdir(other.path_of(other.facts)) for other in bucket.agents())


def _is_known_to_2_1(bucket: Bucket) -> bool:
    return _is_memory_name(bucket) and (
        os.access(bucket.lock, os.F_OK) or os.access(os.path.dirname(bucket.index_file), os.F_OK)
    )


def _is_in_home_of_folders(bucket: Bucket) -> bool:
    if os.access(os.path.join(bucket.home, JSON_MARKER), os.F_OK):
        return False
    users = os.path.join(bucket.home, "users")
    names = names_in(users) if os.access(users, os.R_OK) else []
    roots = [bucket.home, *(os.path.join(users, name) for name in names)]
    others = (Bucket(os.path.join(root, locate.FILE_NAME)) for root in roots)
    try:
        return _is_known_to_2_1(bucket) or any(
            _is_known_to_2_1(other) or _form_of(other.manifest) is _Form.MANIFEST
            for other in others
        )
    except UnreadableError:  # a manifest of a kind that only a newer host writes
        return True


def _refuse_if_both(bucket: Bucket) -> None:
    """A migration that is under way has both for a moment, and holds the lock meanwhile."""
    if (
        bucket.has_fact_files()
        and _form_of(bucket.manifest) is _Form.MANIFEST
        and not os.path.exists(bucket.journal)
        and bucket.has_legacy_file()
    ):
        raise UnreadableError(
            "this agent has both a legacy file and fact files, so neither is its whole memory. "
            "Move the legacy file out of the home, and give it to `memcli import` for this agent."
        )
