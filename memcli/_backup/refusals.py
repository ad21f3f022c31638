"""Why a restore leaves a user of the archive out."""

import os
from typing import NamedTuple

from memcli._backup.placement import Placement
from memcli._core.diagnostics import Command, Message, about
from memcli._core.errors import NOT_RESTORED, NotFoundError, Notice, Warn
from memcli._core.times import parse_time
from memcli._disk import locate
from memcli._disk.accounts import has_folder
from memcli._disk.locate import Located
from memcli._store.store import Store


class _Erased(NamedTuple):
    place: Located
    revisions: set[int] | None  # of its unreleased erasures. None if its history is too damaged


def is_anothers_id(placement: Placement, name: str | None, warn: Warn) -> bool:
    """Whether the id has another address now. Only naming it can say that it is the same person."""
    then, now = placement.listed.identity.email, placement.email
    if not (then and now) or then.casefold() == now.casefold():
        return False
    path, advice = placement.path_of(None), f"If that is the same person, give --user {now}."
    cause = f"in the backup this id is {then}, and here it is {now}, so it is not restored."
    if name is None:
        warn(Notice(NOT_RESTORED, about(path, Message("{} {}", cause, advice))))
    elif name.casefold() == then.casefold():
        raise NotFoundError(f"{cause} {advice}", path)
    return name is None


def lack_of_an_account(placement: Placement, name: str | None, archive: str) -> Notice | None:
    """Under its old id, a memory would be out of reach of a `forget` by address."""
    address, root = placement.listed.identity.email, os.path.dirname(placement.path_of(None))
    is_not_by_address = name is not None and name.casefold() != (address or "").casefold()
    if not address or is_not_by_address or locate.may_exist(root):
        return None
    message = Message(
        "{} is not restored, since memcli cannot match them to an account here. "
        "Create one, and run {}. If you run that without an account, they keep their old id.",
        address,
        Command(
            "restore", archive, options=["--user", placement.folder or ""], home=placement.home
        ),
    )
    return Notice("no_account" if placement.was_deleted else NOT_RESTORED, message)


def two_memories(placement: Placement, lost: Placement, archive: str) -> Notice | None:
    """The archive also has this user under a `lost` id, and the operator may mean that one.

    Restoring the new id would then take away what the user has gained since the backup.
    """
    is_new_id = placement.folder == lost.present_folder == placement.listed.user
    places = locate.places_of(placement.home, placement.folder) if is_new_id else []
    if not any(locate.has_memory(place.path) for place in places):
        return None
    old = lost.listed.user or ""
    message = Message(
        "{} is not restored, since the backup has two memories of theirs. To add the one from "
        "before the database was lost, run {}, unless you have done that. To take their present "
        "memory back to the time of the backup, give --user {} instead.",
        placement.listed.identity.email,
        Command("restore", archive, options=["--user", old], home=placement.home),
        placement.folder,
    )
    return Notice(NOT_RESTORED, message)


def erasure_under_an_old_id(placement: Placement, saved_at: str) -> Notice | None:
    """The new id's memory knows nothing of it, so the erased texts would come back there."""
    if not placement.old_folder:
        return None
    for old in filter(None, (placement.old_folder, placement.moved_to_before)):
        erased = _erased_under(placement.home, old, since=parse_time(saved_at) or 0)
        if erased is None:
            continue
        advice = _way_past(erased, placement.home)
        if old == placement.old_folder:
            advice = Message("Run `backup` onto a copy of it, and restore the copy. {}", advice)
        message = Message(
            "{} is not restored, since texts were erased under their old id {} after this "
            "backup. {}",
            placement.listed.identity.email,
            old,
            advice,
        )
        return Notice(NOT_RESTORED, message)
    return None


def has_no_place(placement: Placement) -> bool:
    """Whether a former id must get no folder here, though its address has an account.

    A deleted account may have been erased. And what the present id has erased would be back.
    """
    home, present = placement.home, placement.present_folder or ""
    if not placement.stays_behind or has_folder(home, placement.folder or ""):
        return False
    return placement.may_be_anothers or _erased_under(home, present) is not None


def _way_past(erased: _Erased, home: str) -> str:
    (_, folder, agent), revisions = erased
    if revisions is None:
        return "Its history is damaged, so memcli has to assume that."
    options = ["--user", folder or "", *(["--agent", agent] if agent else [])]
    release = Command("release", str(max(revisions)), options=options, home=home)
    return Message("If you want those texts back, run {}, and restore again.", release)


def _erased_under(home: str, folder: str, since: float = 0) -> _Erased | None:
    """The first of an id's memories that has erased something, or is too damaged to tell."""
    if not has_folder(home, folder):
        return None
    for place in locate.places_of(home, folder, or_history=True):
        revisions = _erasures_since(place, since)
        if revisions is None or revisions:
            return _Erased(place, revisions)
    return None


def _erasures_since(place: Located, moment: float) -> set[int] | None:
    store = Store(place.path, on_warning=lambda notice: None)
    with store.explain_errors():
        disk = store.read_disk(whole=True)
        if disk.history is None:
            return None if disk.history_error else set()
        timeline = disk.timeline()
    saved = timeline.newest(lambda record: (parse_time(record.time) or 0) <= moment)
    return timeline.tombstones.unreleased.after(saved.revision if saved else -1).revisions
