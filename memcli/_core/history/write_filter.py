"""Which tombstones stand in the way of one write."""

from collections.abc import Iterator, Sequence
from itertools import chain, product
from typing import Any, NamedTuple

from memcli._core.facts import RawFact, id_of, in_each_scope_upward, is_manual, text_of
from memcli._core.history.record import WriterKind
from memcli._core.history.tombstone import Tombstone, clears_summaries, is_clear, is_holding
from memcli._core.history.tombstones import Tombstones
from memcli._core.times import parse_time
from memcli._text.folding import FULL_STOPS

_MARKS = (*FULL_STOPS, "!", "?")


class Writer(NamedTuple):
    """Who a late write comes from, and so which rules apply to it."""

    kind: WriterKind
    obeys_holds: bool
    obeys_pins: bool
    may_say_manual: bool = True  # a fact of its whose source is `manual` counts as a person's


PERSON = Writer("person", obeys_holds=False, obeys_pins=False)
UPDATER = Writer("unknown", obeys_holds=True, obeys_pins=True)
# A model that writes through tools, whatever source those give its facts.
MODEL = Writer("model", obeys_holds=True, obeys_pins=True, may_say_manual=False)
# A program's own save. Its base is when it was asked for, and it gets `Tombstones.for_a_program`.
QUEUED = Writer("unknown", obeys_holds=True, obeys_pins=True, may_say_manual=False)


class WriteFilter:
    """The tombstones that one write has to pass."""

    def __init__(
        self,
        later: Tombstones,
        earlier: Tombstones,
        writer: Writer,
        now: float,
        typed_after: float | None = None,
    ) -> None:
        """Tombstones `later` than the write's base stop any writer; `earlier` ones may hold.

        With `typed_after`, a `manual` fact that is not newer than that counts as an old copy.
        """
        self.later, self.writer, self._typed_after = later, writer, typed_after
        self._earlier = earlier if writer.obeys_holds else Tombstones([], earlier.salt)
        self._holding = self._earlier.where(lambda tombstone: is_holding(tombstone, now))
        # Whatever `forget` has to say about this write.
        self.erased = later.erasing + self._holding.erasing

    def stopping(self, entry: Any, by_id: bool = True) -> Tombstone | None:
        """The tombstone that keeps this fact out, if any. A forget's comes before a delete's."""
        if since_the_base := first_match(self.later, entry, by_id):
            return since_the_base
        if self._is_typed(entry):
            # A person may say a forgotten thing again, but that would have a new id.
            return self._holding.erasing.by_id.get(id_of(entry)) if by_id else None
        held = first_match(self._holding, entry, by_id)
        return held or self._earlier.matching_conversation(entry)

    def _is_typed(self, entry: Any) -> bool:
        """Whether a person has just typed this fact, which no hold forbids."""
        if not (is_manual(entry) and self.writer.may_say_manual):
            return False
        if self._typed_after is None:
            return True
        return (parse_time(entry.get("createdAt")) or 0) > self._typed_after

    def stopping_around(self, fact: RawFact, scope: str) -> Tombstone | None:
        """The tombstone that keeps its text out of this scope, or of one above or below it."""
        here = {**fact, "scope": scope}
        above = (self.stopping(it, by_id=False) for it in in_each_scope_upward(here))
        forms = product((self.later, self._holding), _with_and_without_a_stop(fact))
        below = (tombstones.matching_below(form, scope) for tombstones, form in forms)
        return next(filter(None, chain(above, below)), None)

    @property
    def revisions(self) -> set[int]:
        """Those whose deletes or corrections stand in its way."""
        return self.later.revisions | self._holding.revisions

    def trimmed(self, entry: Any, accepted: Sequence[Any] = ()) -> Any:
        return self.erased.trimmed(entry, accepted)

    def clearing(self) -> Tombstone | None:
        """A clear since the base that stops this write's summaries. One that erased comes first.

        A clear of one agent's facts stops those that a model has made of that agent's conversation.
        """
        clears = self.later.of_user.where(clears_summaries)
        if self.writer.kind != "person":
            clears += self.later.where(is_clear)
        return next(reversed(clears.own + clears.erasing.own), None)


def filter_for(tombstones: Tombstones, base: int, writer: Writer, now: float) -> WriteFilter:
    """The filter for a write that began at revision `base`."""
    earlier = tombstones.where(lambda tombstone: tombstone.revision <= base)
    return WriteFilter(tombstones.after(base), earlier, writer, now)


def first_match(tombstones: Tombstones, entry: Any, by_id: bool) -> Tombstone | None:
    """A tombstone for this fact, with or without a full stop. A forget's comes first."""
    if not tombstones.own:
        return None
    forms = list(_with_and_without_a_stop(entry))
    # To search for words is slow, and a form with a stop has all those of the one without.
    with_a_stop = [form for form in forms if text_of(form).rstrip().endswith(_MARKS)] or forms
    for some in (it for it in (tombstones.erasing, tombstones.not_erasing) if it.own):
        named = (some.naming(form, by_id) for form in forms)
        if found := next(filter(None, chain(named, map(some.selecting, with_a_stop))), None):
            return found
    return None


def _with_and_without_a_stop(entry: Any) -> Iterator[Any]:
    """A model ends the same text with a full stop one time, and without it the next."""
    yield entry
    text = text_of(entry).rstrip()
    if isinstance(entry, dict) and text:
        if text.endswith(FULL_STOPS):
            yield {**entry, "content": text[:-1]}
        else:
            yield from ({**entry, "content": text.rstrip("!?") + stop} for stop in FULL_STOPS)
