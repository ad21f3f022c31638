"""`trace`: finding a text wherever it is kept."""

from typing import Literal, TypedDict

Place = Literal["fact", "side_text", "summary", "history", "copy", "index", "conversation"]


class Trace(TypedDict):
    """One place where a text is kept. What is not known of it is None."""

    file: str
    place: Place
    id: str | None  # of the fact, or of the thread
    section: str | None
    revision: int | None
    actor: str | None
    time: str | None
    text: str
