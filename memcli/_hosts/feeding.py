"""Which turns of a conversation the model gets to read.

deer-flow hands over the whole conversation each time. Its own record of what was read does not
survive a restart, a second worker, a regenerate, an edit, a branch or a compaction. A deleted fact
would come back from the message that first gave it, in words that no tombstone knows.
"""

from collections.abc import Callable, Collection, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from memcli._core.history.tombstone import NOT_HELD
from memcli._core.history.tombstones import Tombstones
from memcli._core.marks import MessageMarks


class Turn(NamedTuple):
    """One message of the user, and the answers to it."""

    name: str  # the same in every thread and process that has this message
    messages: list[Any]
    arrived: float | None = None  # when it was first queued, if that is known


class Feed(NamedTuple):
    """The turns for the model, and the marks to set once its answer is saved."""

    turns: list[Turn]
    marks: list[str]
    passed_over: int  # how many turns are left unread, for the first time
    may_repeat_an_old_turn: bool = False  # as when an answer is regenerated
    follows_a_removal: bool = False  # from another agent, which has had this thread

    @property
    def messages(self) -> list[Any]:
        return [message for turn in self.turns for message in turn.messages]

    @property
    def queued_at(self) -> float | None:
        return min((turn.arrived for turn in self.turns if turn.arrived), default=None)

    def after(self, time: float) -> "Feed":
        """Without the turns that were queued by then. They are marked all the same."""
        return self._replace(turns=[it for it in self.turns if not it.arrived or it.arrived > time])

    def newer_than(self, time: float) -> int:
        """How many of the last turns are known to have been written after `time`."""
        if self.may_repeat_an_old_turn:
            return 0
        is_newer = [(turn.arrived or 0) > time for turn in reversed(self.turns)]
        return [*is_newer, False].index(False)


def turns_of(messages: Sequence[Any], thread: str) -> list[Turn]:
    """Split LangChain's messages into turns. What precedes the user's first goes with that one."""
    starts = [number for number, message in enumerate(messages) if message.type == "human"]
    cuts = [0, *starts[1:], len(messages)]
    return [
        Turn(_name_of(messages[start], f"{thread} {start}"), list(messages[cuts[n] : cuts[n + 1]]))
        for n, start in enumerate(starts)
    ]


def feed_of(
    turns: list[Turn],
    known: MessageMarks,
    tombstones: Tombstones,
    thread: str,
    read_elsewhere: Callable[[list[Turn]], set[str]],
) -> Feed:
    """The turns that have no mark, unless they may be older than a person's delete.

    `read_elsewhere` names those that were read for another agent which has such a delete.
    """
    marks = known.among([*(turn.name for turn in turns), *map(_as_passed_over, turns)])
    unread = [turn for turn in turns if turn.name not in marks]
    # Such a turn may still wait in another worker's queue. That one knows its age, and feeds it.
    undated = {turn.name for turn in unread if not turn.arrived}
    elsewhere = read_elsewhere(turns) if unread else set()
    left = elsewhere.difference(marks) | (undated if has_removals(tombstones) else set())
    return Feed(
        turns=[turn for turn in unread if turn.name not in left],
        marks=[_as_passed_over(turn) if turn.name in left else turn.name for turn in turns],
        passed_over=sum(it.name in left and _as_passed_over(it) not in marks for it in unread),
        may_repeat_an_old_turn=not marks and tombstones.has_one_from(thread),
        follows_a_removal=bool(elsewhere),
    )


def has_removals(tombstones: Tombstones) -> bool:
    """Whether a person has ever deleted or corrected a fact."""
    return any(tombstone.until != NOT_HELD for tombstone in tombstones.own)


def marked_among(turns: Collection[Turn], known: MessageMarks) -> set[str]:
    """The names of the turns that were read or passed over."""
    names = {mark: turn.name for turn in turns for mark in (turn.name, _as_passed_over(turn))}
    return {names[mark] for mark in known.among(names)}


def text_of_message(message: Any) -> str:
    parts = message.content if isinstance(message.content, list) else [message.content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return " ".join(word for text in texts if isinstance(text, str) for word in text.split())


def _as_passed_over(turn: Turn) -> str:
    return f"passed over {turn.name}"


def _name_of(message: Any, place: str) -> str:
    """By id and text: an edit may keep the id, and a client may use one id in many threads."""
    # deer-flow renames the message before which it puts the memory or the date.
    message_id = str(message.id or place).removesuffix("__user")
    name = f"{message_id}\n{text_of_message(message)}"
    return sha256(name.encode(errors="surrogatepass")).hexdigest()
