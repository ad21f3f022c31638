"""Why a restore leaves a user of the archive out."""

import os
from functools import partial, reduce

from memcli._backup.erased_under_id import ErasedUnderId
from memcli._backup.placement import Placement
from memcli._core.diagnostics import Command, FilePath, Message, about
from memcli._core.errors import NOT_RESTORED, NotFoundError, Notice, Warn
from memcli._core.times import parse_time
from memcli._disk import locate
from memcli._disk.accounts import has_folder
from memcli._disk.known_accounts import KnownAccounts

_SET_THE_VARIABLES = (
    "set DEER_FLOW_PROJECT_ROOT and DEER_FLOW_HOME to those of the server that you restore to"
)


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


def refuse_the_old_servers_accounts(known: KnownAccounts, origin: str) -> None:
    """With those, each user would keep an id that the new server does not have."""
    if origin and known.are_borrowed_from(origin):
        cause = Message(
            "the only accounts that memcli finds lie in {}, which the backup is from. If this home "
            "is another server's, {}. If it is the same server's, make its `data` a link to the "
            "one there. Then restore again.",
            FilePath(origin),
            _SET_THE_VARIABLES,
        )
        raise NotFoundError(cause, known.home)


def lack_of_an_account(
    placement: Placement, name: str | None, archive: str, has_a_database: bool
) -> Notice | None:
    """Under its old id, a memory would be out of reach of a `forget` by address."""
    address, root = placement.listed.identity.email, os.path.dirname(placement.path_of(None))
    is_not_by_address = name is not None and name.casefold() != (address or "").casefold()
    if not address or is_not_by_address or locate.may_exist(root):
        return None
    options = ["--user", placement.folder or ""]
    by_id = Command("restore", archive, options=options, home=placement.home)
    if has_a_database:
        advice = Message(
            "Create one, and run {}. If you run that without an account, they keep their old id.",
            by_id,
        )
    else:
        advice = Message(
            "It finds no database: {}, and restore again. {} would keep their old id, even if "
            "they have an account with another.",
            _SET_THE_VARIABLES,
            by_id,
        )
    message = Message(
        "{} is not restored, since memcli cannot match them to an account here. {}", address, advice
    )
    return Notice("no_account" if placement.was_deleted else NOT_RESTORED, message)


def two_accounts(placement: Placement, other_id: str, archive: str) -> Notice | None:
    """Two databases give the address two ids. The one that memcli takes may be another server's."""
    if placement.old_folder or has_folder(placement.home, placement.folder or ""):
        return None
    message = Message(
        "{} is not restored, since one database gives them the id {}, and another {}. If one of "
        "those is another server's, {}. If the first id is right, run {}.",
        placement.listed.identity.email,
        placement.folder,
        other_id,
        _SET_THE_VARIABLES,
        Command(
            "restore", archive, options=["--user", placement.folder or ""], home=placement.home
        ),
    )
    return Notice(NOT_RESTORED, message)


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
    """One that is later than the backup. A newer backup would have it, and is the better source.

    Of an earlier one, only another server's backup can be unaware, and no newer one would help.
    So `DeletedAccounts` lets that memory in, without the erased texts.
    """
    if not placement.old_folder:
        return None
    for old in filter(None, (placement.old_folder, placement.moved_to_before)):
        erased = ErasedUnderId.read(placement.home, old)
        advice = _way_past(erased, parse_time(saved_at) or 0) if erased else None
        if advice is None:
            continue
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
    return placement.may_be_anothers or ErasedUnderId.read(home, present) is not None


def _way_past(erased: ErasedUnderId, moment: float) -> str | None:
    """None if nothing was erased after that moment."""
    if erased.is_damaged:
        return "Its history is damaged, so memcli has to assume that."
    if releases := erased.releases_since(moment):
        commands = reduce(partial(Message, "{} and {}"), releases)
        return Message("If you want those texts back, run {}, and restore again.", commands)
    return None
