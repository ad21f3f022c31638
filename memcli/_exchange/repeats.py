"""The limit on what an import copies into many facts, so that it cannot outgrow its input."""

from memcli._core.errors import InvalidError

_LONG, _OUT_OF_PROPORTION, _MOST_FACTS = 1000, 50, 10


class Repeats:
    """Counts the facts that are nearly all heading, lead-in or name."""

    def __init__(self) -> None:
        self._facts = 0

    def count(self, copied: int, own: int, what: str) -> None:
        """A fact gets so many `copied` characters, beside its `own`."""
        self._facts += copied > max(_LONG, _OUT_OF_PROPORTION * own)
        if self._facts > _MOST_FACTS:
            raise InvalidError(
                f"{what} would put over {_LONG:,} characters into each of more than {_MOST_FACTS} "
                "short facts, which is the limit. Shorten that."
            )
