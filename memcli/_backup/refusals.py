"""Why a restore leaves a user of the archive out."""

import os

from memcli._backup.arrival import Arrival
from memcli._core.diagnostics import Command, Message, about
from memcli._core.errors import NotFoundError, Notice, Warn
from memcli._core.times import parse_time
from memcli._disk import locate
from memcli._disk.accounts import has_folder
from memcli._disk.locate import Located
from memcli._store.store import Store


def is_anothers_id(arrival: Arrival, name: str | None, warn: Warn) -> bool:
    """Whether the id has another address now. Only naming it can say that it is the same person."""
    then, now = arrival.listed.identity.email, arrival.email
    if not (then and now) or then.casefold() == now.casefold():
        return False
    path, advice = arrival.path_of(None), f"If that is the same person, give --user {now}."
    cause = f"in the backup this id is {then}, and here it is {now}, so it is not restored."
    if name is None:
        warn(Notice("other_id", about(path, Message("{} {}", cause, advice))))
    elif name.casefold() == then.casefold():
        raise NotFoundError(f"{cause} {advice}", path)
    return name is None


def lack_of_an_account(arrival: Arrival, name: str | None, has_an_account: bool) -> Notice | None:
    """Under its old id, a memory would be out of reach of a `forget` by address."""
    address, root = arrival.listed.identity.email, os.path.dirname(arrival.path_of(None))
    is_named_by_id = name is not None and name.casefold() != (address or "").casefold()
    if not address or has_an_account or is_named_by_id or locate.may_exist(root):
        return None
    return Notice(
        "no_account",
        f"{address} is not restored, since memcli cannot match them to an account here. "
        f"Create one and restore again, or give --user {arrival.folder} to keep their old id.",
    )


def erasure_under_the_old_id(arrival: Arrival, saved_at: str) -> Notice | None:
    """The new id's memory knows nothing of it, so the erased texts would come back there."""
    old = arrival.old_folder
    if not (old and has_folder(arrival.home, old)):
        return None
    for place in locate.places_of(arrival.home, old, or_history=True):
        if advice := _way_past_an_erasure(place, arrival.home, saved_at):
            message = Message(
                "{} is not restored, since texts were erased under their old id {} after this "
                "backup. Run `backup` onto a copy of it, and restore the copy. {}",
                arrival.listed.identity.email,
                old,
                advice,
            )
            return Notice("other_id", message)
    return None


def _way_past_an_erasure(place: Located, home: str, saved_at: str) -> str | None:
    """None if nothing has been erased in this memory since the backup."""
    store, moment = Store(place.path, on_warning=lambda notice: None), parse_time(saved_at) or 0
    with store.explain_errors():
        disk = store.read_disk(whole=True)
        if disk.history is None:
            return (
                "Its history is damaged, so memcli has to assume that."
                if disk.history_error
                else None
            )
        timeline = disk.timeline()
    saved = timeline.newest(lambda record: (parse_time(record.time) or 0) <= moment)
    erasures = timeline.tombstones.unreleased.after(saved.revision if saved else -1).revisions
    if not erasures:
        return None
    options = ["--user", place.user or "", *(["--agent", place.agent] if place.agent else [])]
    release = Command("release", str(max(erasures)), options=options, home=home)
    return Message("If you want those texts back, run {} instead.", release)
