"""The damage that a backup can see in passing: what a crash leaves of a file."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from math import inf

from memcli._backup.archive import HISTORY, Member
from memcli._core import codec
from memcli._core.diagnostics import Command, Message, about
from memcli._core.document import DEFAULT_AGENT
from memcli._core.errors import Notice, UnreadableError
from memcli._disk.folder.bucket import Bucket
from memcli._disk.history import is_sound
from memcli._disk.locate import FILE_NAME

SAVED_DAMAGED, NOT_RESTORABLE = "saved_damaged", "not_restorable"
_LONGEST_COMMIT = 1.0
_VALUE = r"(?:\w[\w .@-]*|'[^'\n]*'|\[\])"
_FIELD = rf"\w+:(?: {_VALUE}\n|\n(?:  \w+: {_VALUE}\n)+|\n(?:- {_VALUE}\n)+)"
# A fact's file with only simple values, as deer-flow writes most.
_PLAINLY_SOUND = re.compile(rf"---\n(?:{_FIELD})++---\n\n# .*\n\n\S")


def damage_in(members: list[Member], own_path: str) -> Iterator[Notice]:
    """Among one user's files. `own_path` is that of their default agent's memory."""
    times = {member.name: member.written for member in members}

    def notice(code: str, name: str, what: str) -> Notice:
        path = own_path if name == FILE_NAME else os.path.join(os.path.dirname(own_path), name)
        return Notice(code, about(path, Message("{}. See {}.", what, Command("doctor"))))

    def damaged(name: str, history: str, which: str = "it") -> Notice:
        if history in times:
            return notice(SAVED_DAMAGED, name, f"{which} is damaged, and is saved as it is")
        what = "is empty or damaged, and has no history, so this backup cannot bring it back"
        return notice(NOT_RESTORABLE, name, f"{which} {what}")

    for name, raw, _, written in members:
        if raw is None:
            continue
        if name.endswith(".md"):
            if _is_damaged_fact(name, raw, own_path, has_history=HISTORY in times):
                agent = name.split("/")[1]
                memory = FILE_NAME if agent == DEFAULT_AGENT else f"agents/{agent}/{FILE_NAME}"
                yield damaged(memory, HISTORY, os.path.basename(name))
        elif name.endswith(HISTORY):
            prefix = name.removesuffix(HISTORY)
            if not is_sound(raw):
                what = "its history is damaged, so this backup cannot bring back all of its holds"
                yield notice(NOT_RESTORABLE, prefix + FILE_NAME, what)
            elif prefix + FILE_NAME not in times and f"{prefix}facts" not in times:
                what = "it is missing, and only its history is saved"
                yield notice(SAVED_DAMAGED, prefix + FILE_NAME, what)
        elif name.endswith(FILE_NAME):
            history = name.removesuffix(FILE_NAME) + HISTORY
            # A commit ends by writing history, and leaves a file that memcli can read.
            is_as_committed = 0 < times.get(history, -inf) - written < _LONGEST_COMMIT
            if not raw or not (is_as_committed or _is_json(raw)):
                yield damaged(name, history)


def _is_json(raw: bytes) -> bool:
    try:
        codec.parse(raw)
    except UnreadableError:
        return False
    return bool(raw.strip())


def _is_damaged_fact(name: str, raw: bytes, manifest: str, has_history: bool) -> bool:
    """To parse them all would take far longer than the backup, so it goes by their looks first.

    With history a slip is no loss, since the last commit can be restored.
    """
    if has_history and b"\n---\n" in raw and raw.endswith(b"\n"):
        return False
    with suppress(UnicodeDecodeError):
        if _PLAINLY_SOUND.match(raw.decode()) and b"\0" not in raw:
            return False
    from memcli._disk.folder import fact_file

    try:
        fact_file.parse(Bucket(manifest, name.split("/")[1]), name, raw)
    except UnreadableError:
        return True
    return False
