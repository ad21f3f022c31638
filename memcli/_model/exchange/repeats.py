"""The limit on what an import copies into many facts, so that it cannot outgrow its input."""

from collections import Counter

from memcli._model.values.errors import InvalidError

_LONG, _MOST_COPIES = 1000, 10


class Repeats:
    """Counts how often each heading, lead-in or name has been put into a fact."""

    def __init__(self) -> None:
        self._copies = Counter[str]()

    def count(self, text: str, what: str) -> None:
        if len(text) > _LONG:
            self._copies[text] += 1
            if self._copies[text] > _MOST_COPIES:
                raise InvalidError(
                    f"{what} is over {_LONG:,} characters long, and would be copied into more "
                    f"than {_MOST_COPIES} facts, which is the limit. Shorten it."
                )
