"""What a search says of the ids that a user has had before, or may have had."""

from collections.abc import Iterable

from memcli._core.diagnostics import Command, Message, Placeholder, about
from memcli._core.errors import NOT_SEARCHED, Notice, Warn
from memcli._core.messages import listed
from memcli._disk.reach import Reach


def found_under(former: Reach) -> Notice:
    message = (
        f"some of this is under {former.user}, which was this user's id before a restore. "
        "To erase its memory, give that id to `forget` as --user. "
        "Other files of that id, such as an agent's SOUL.md, you have to remove yourself."
    )
    return Notice("other_id", about(former.home, message))


def left_under(former: Reach, code: str, is_everything: bool) -> Notice:
    """The old id may have facts that never came over, so no more is advised than was asked."""
    agent = ["--agent", former.agent] if former.agent else []
    options = ["--everything", "--user", former.user or "", *agent]
    advice = "Run the same command with that id as --user."
    if is_everything:
        advice = Message("Run {}.", Command("forget", options=options, home=former.home))
    message = Message(
        "this user had the id {} before a restore, and the text is still kept under that. {}",
        former.user,
        advice,
    )
    return Notice(code, about(former.home, message))


def in_unclaimed_threads(reach: Reach, ids: list[str]) -> Notice:
    message = (
        f"conversations of ids that have no account also have such a text: {listed(ids)}. "
        "If one of them was this user's, `trace` with that id as --user lists its threads."
    )
    return Notice("in_conversation", about(reach.home, message))


def warn_of_unclaimed(
    reach: Reach, with_the_text: Iterable[Reach], is_any_text: bool, warn: Warn
) -> None:
    """They may be other people's, so they are only named, and no erasure is advised."""
    if ids := [it.user or "" for it in with_the_text]:
        options = ["--user", reach.user_as_named or "", "--dry-run"]
        message = Message(
            "{} kept under ids that have no account: {}. memcli cannot tell "
            "whether one of them was this user's. A backup from that time can: run {}. "
            "If it shows that an id was theirs, run this again with that id as --user.",
            "texts are also" if is_any_text else "such a text is also",
            listed(ids),
            Command("restore", Placeholder("<ARCHIVE>"), options=options, home=reach.home),
        )
        warn(Notice(NOT_SEARCHED, about(reach.home, message)))
