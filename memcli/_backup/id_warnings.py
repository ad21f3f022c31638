"""What a restore says of a user whose id or address differs between the archive and the home."""

from collections.abc import Iterator

from memcli._backup.archive import Contents
from memcli._backup.matching import Matching
from memcli._backup.placement import Placement, is_named_by_id
from memcli._core.diagnostics import Command, Message, about
from memcli._core.errors import NOT_RESTORED, Notice, Warn
from memcli._disk import locate
from memcli._disk.accounts import has_folder
from memcli._disk.former_ids import has_contents, only_under


def of_former_ids(
    left: list[Placement],
    without_place: list[Placement],
    matching: Matching,
    name: str | None,
    contents: Contents,
) -> Iterator[Notice]:
    """For those that are `left` apart from their users' present ids. Some fail the restore."""
    failed = {it.listed.folder for it in without_place if not it.was_deleted}
    for lost in matching.lost_ids.values():
        if not is_named_by_id(name, lost.present_folder):  # then only the new id's memory is meant
            failed.add(lost.listed.folder)
    for user in left:
        advice = about(contents.path, how_to_add(user, contents))
        if user.listed.folder in failed:
            yield Notice(NOT_RESTORED, advice)
        elif not _is_emptied(user.home, user.folder or ""):
            yield Notice("other_id", advice)


def _is_emptied(home: str, folder: str) -> bool:
    """As after the last step of a recovery. A restore of that id would be refused."""
    return has_folder(home, folder) and not has_contents(home, folder)


def how_to_add(placement: Placement, contents: Contents) -> Message:
    """For a former id, whose memory does not go to the present one."""
    old = placement.listed.user or ""
    if placement.may_be_anothers:
        text = (
            "{} was the address of {}, which has no account here. Somebody else may have it now, "
            "so that memory does not go to the new account. If that is the same person, run {}."
        )
    else:
        text = (
            "it also has the memory of {}'s former id {}. To add that to their present one, "
            "run {}. Add --agent to take only one agent's."
        )
    restore = Command("restore", contents.path, options=["--user", old], home=placement.home)
    return Message(text, placement.listed.identity.email, old, restore)


def before_restoring(placement: Placement, lacks_an_account: bool, warn: Warn) -> None:
    path, then, now = placement.path_of(None), placement.listed.identity.email, placement.email
    is_known = placement.user_id or placement.stays_behind
    if old := placement.old_folder:
        message = f"by their email address, this is the backup's user {old}"
        warn(Notice("other_id", about(path, message)))
    elif then and now and then.casefold() != now.casefold():
        warn(Notice("other_id", about(path, f"in the backup, this id belongs to {then}")))
    elif placement.folder and lacks_an_account and not is_known and not locate.has_memory(path):
        message = (
            "memcli finds no account with this id here. Without one, nobody can log in as them"
        )
        warn(Notice("no_account", about(path, message)))


def after_restoring(placement: Placement, warn: Warn) -> None:
    """It advises erasing the old id only if that loses nothing."""
    home, old = placement.home, placement.old_folder
    if not (old and placement.folder and has_folder(home, old)):
        return
    options = ["--everything", "--user", old]
    if lacking := only_under(home, old, placement.folder):
        message = Message(
            "their old id has {} that the new one lacks. Before you erase it, look at its texts "
            "with {}. To bring over what is newer than this archive, run `backup` onto a copy of "
            "the archive, and restore the copy.",
            lacking,
            Command("trace", options=options, home=home),
        )
    else:
        message = Message(
            "all of their old id's memory has come over. To erase it there, run {}.",
            Command("forget", options=options, home=home),
        )
    warn(Notice("other_id", about(placement.path_of(None), message)))
