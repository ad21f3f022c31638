"""deer-flow's conversations, which memcli can search and name, but not erase."""

from collections.abc import Callable, Iterator

from memcli._core.errors import Notice, Warn
from memcli._core.messages import count_of, listed
from memcli._core.times import format_time, parse_time
from memcli._disk import databases, locate
from memcli._disk.reach import Reach
from memcli._trace import Trace
from memcli._trace.matching import found_at


def threads_with(
    database: str, reaches: list[Reach], sample: Callable[[bytes], str | None], or_all: bool = False
) -> Iterator[Trace]:
    """Each of their users' threads in which `sample` finds a text. `or_all` adds the others."""
    users = {reach.user_folder for reach in reaches}
    found: set[str] = set()
    others: dict[str, str | None] = {}

    def is_wanted(thread: str, owner: str | None) -> bool:
        # A thread with no owner may be anyone's.
        if None not in users and owner and locate.user_folder(owner) not in users:
            return False
        return thread not in found

    for thread, time, raw in databases.conversation_values(database, is_wanted):
        if thread not in found and (text := sample(raw)) is not None:
            found.add(thread)
            yield found_at(database, "conversation", text, id=thread, time=_in_utc(time))
        elif or_all:
            others.setdefault(thread, time)
    for thread in (thread for thread in others if thread not in found):
        yield found_at(database, "conversation", "", id=thread, time=_in_utc(others[thread]))


def warn_of(threads: list[str], where: str, is_for_a_text: bool, warn: Warn) -> None:
    if not threads:
        return
    count = count_of(len(threads), "thread")
    if is_for_a_text:
        has = "has" if len(threads) == 1 else "have"
        message = f"memcli cannot erase conversations, and {count} still {has} the text"
    else:
        message = f"memcli cannot erase conversations, and deer-flow still has {count}"
    advice = "Delete them in deer-flow. If you already have, docs/erasing.md has the next step."
    warn(Notice("in_conversation", f"{where}: {message}: {listed(threads, 20)}. {advice}"))


def _in_utc(stored: str | None) -> str | None:
    seconds = parse_time(stored)
    return None if seconds is None else format_time(seconds)
