"""Which tombstones stand in the way of one write."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from memcli._model.history.tombstones import Graveyard, Tombstone, is_clear, is_holding
from memcli._model.values.document import id_of, source_of


class Writer(NamedTuple):
    """Who a slow write comes from. A tombstone that is later than its base stops any writer."""

    is_held: bool  # holds stop its facts
    obeys_pins: bool
    may_say_manual: bool = True  # a fact of its whose source is `manual` counts as a person's


PERSON = Writer(is_held=False, obeys_pins=False)
UPDATER = Writer(is_held=True, obeys_pins=True)
# A model that writes through tools, whatever source those give its facts.
MODEL = Writer(is_held=True, obeys_pins=True, may_say_manual=False)
# An updater whose base is the moment at which its input was submitted, so that it needs no holds.
QUEUED = Writer(is_held=False, obeys_pins=True)


class Gate:
    """The tombstones that one write has to pass."""

    def __init__(
        self, later: Graveyard, earlier: Graveyard, writer: Writer, base: int, now: float
    ) -> None:
        """Those that are `later` than the write's base stop any fact. The `earlier` may hold."""
        self.later, self.writer, self._base, self._now = later, writer, base, now
        self._earlier = earlier.where(lambda _: writer.is_held)
        self._holding = self._earlier.where(lambda stone: is_holding(stone, now))
        # Whatever `forget` has to say about this write.
        self.erased = Graveyard(later.erased.stones + self._holding.erased.stones, later.salt)

    def stopping(self, entry: Any, by_id: bool = True) -> Tombstone | None:
        later, holding = self.later, self._holding
        if stone := later.erased.matching(entry, by_id) or later.matching(entry, by_id):
            return stone
        if self.writer.may_say_manual and isinstance(entry, dict) and source_of(entry) == "manual":
            # A person may say a forgotten thing again, but that would have a new id.
            return holding.erased.by_id.get(id_of(entry)) if by_id else None
        stone = holding.erased.matching(entry, by_id) or holding.matching(entry, by_id)
        return stone or self._earlier.matching_conversation(entry)

    def trimmed(self, entry: Any, accepted: Sequence[Any] = ()) -> Any:
        return self.erased.trimmed(entry, accepted)

    def clearing(self) -> Tombstone | None:
        """A clear since the base: one that erased, if there is any."""
        return next(filter(is_clear, reversed(self.later.stones + self.later.erased.stones)), None)

    def in_another(self, graveyard: Graveyard) -> "Gate":
        """The same write's gate among what another agent has forgotten."""
        return gate_for(graveyard.erased, self._base, self.writer, self._now)


def gate_for(graveyard: Graveyard, base: int, writer: Writer, now: float) -> Gate:
    """The gate for a write that began at revision `base`."""
    later = graveyard.where(lambda stone: stone["revision"] > base)
    earlier = graveyard.where(lambda stone: stone["revision"] <= base)
    return Gate(later, earlier, writer, base, now)
