"""A tombstone: what is kept of a delete. It has no text, only ids and salted digests."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from math import inf
from typing import Any, Final, Literal, NamedTuple

from memcli._core.document import DEFAULT_AGENT
from memcli._core.history.digests import Phrase, Salt
from memcli._core.selectors import Selector
from memcli._text.folding import Span

NOT_HELD: Final = "not held"
UNTIL_RELEASED: Final = "released"  # as stored: the hold lasts until a `release`, which is to come
HoldEnd = float | Literal["not held", "released"]  # a Unix time, or one of those two

# For so long after a hold has run out, a model that has not been told of the delete still is.
TOLD_FOR = 30 * 86400.0


class Hold(NamedTuple):
    """How long a delete also keeps its texts out of writes that began after it."""

    seconds: float
    # Also until `release`, if the text comes again from the conversation that first gave it.
    by_conversation: bool = False

    def end(self, now: float) -> HoldEnd:
        if self.seconds == inf:
            return UNTIL_RELEASED
        return now + self.seconds if self.seconds else NOT_HELD


DEFAULT_HOLD = Hold(15 * 60.0, by_conversation=True)
LASTING_HOLD = Hold(inf, by_conversation=True)
NO_HOLD = Hold(0)


class Named(NamedTuple):
    """Facts, by their ids and their texts."""

    ids: Sequence[str] = ()
    texts: Sequence[str] = ()  # keys: see `Salt.key_of`
    conversations: Mapping[str, str] = {}  # a digest of a key and a conversation: that key
    # For each scope above a fact's, its `Salt.key_within` that scope: the fact's key.
    outer_scopes: Mapping[str, str] = {}


class Selection(NamedTuple):
    """Whatever a selector takes. Its texts are digested."""

    terms: Sequence[str] = ()
    without: Sequence[str] = ()
    bounds: Mapping[str, float] = {}
    literal: Phrase | None = None
    whole_words: bool = False
    plurals: Sequence[Phrase] = ()  # which count as the literal
    any_accents: bool = False

    @classmethod
    def of(cls, selector: Selector, salt: Salt) -> "Selection":
        terms = tuple(sorted(map(salt.of_text, selector.terms)))
        without = tuple(sorted(map(salt.of_text, selector.without)))
        selection = cls(terms, without, selector.bounds)
        if not (needle := selector.needle):
            return selection
        return selection._replace(
            literal=salt.of_phrase(needle.folded),
            whole_words=needle.whole_words,
            plurals=tuple(map(salt.of_phrase, needle.plurals)),
            any_accents=needle.ignores_accents,
        )


EVERYTHING = Selection()
_NOTHING = Named()


class Cause(Enum):
    """Why a text was erased."""

    FORGET = auto()
    USERS_DELETE = auto()  # a delete, a correction or a clear in deer-flow's own interface


class Batch(NamedTuple):
    """A forget over all of a user's agents, which leaves tombstones in each."""

    name: str
    for_later_agents: bool = False  # the tombstone also counts for each agent that has none
    until_for_others: HoldEnd | None = None  # if it is released, but not for those agents


class Erasure(NamedTuple):
    """That the texts go from history too, and how they are found there."""

    cause: Cause = Cause.FORGET
    phrases: Mapping[str, Phrase] = {}  # by key, to find the text in summaries
    cuts: Mapping[str, Sequence[Span]] = {}  # by a sentence's digest, the parts that go from it
    reached: Sequence[str] = ()  # facts that stay, but lose a side text or an old wording
    is_released: bool = False  # an import or a restore may bring the texts back
    batch: Batch | None = None
    others: Sequence[str] = ()  # digests of other people's names. A phrase after one of them stays


class Tombstone(NamedTuple):
    """It stops facts in writes that began before it, and during its hold in newer ones too."""

    stops: Named | Selection
    until: HoldEnd
    erasure: Erasure | None = None  # None: history keeps the texts
    spares_summaries: bool = False
    # The commit fills in these two.
    revision: int = 0
    agent: str = DEFAULT_AGENT
    # For one that was made in another history: its salt there, and its revision.
    salt: str | None = None
    origin: int | None = None

    @property
    def named(self) -> Named:
        return self.stops if isinstance(self.stops, Named) else _NOTHING

    @property
    def selection(self) -> Selection | None:
        return self.stops if isinstance(self.stops, Selection) else None

    @property
    def reached(self) -> Sequence[str]:
        return self.erasure.reached if self.erasure else ()

    @property
    def batch(self) -> Batch | None:
        return self.erasure.batch if self.erasure else None

    @property
    def batch_name(self) -> str | None:
        return self.batch.name if self.batch else None

    @property
    def is_released(self) -> bool:
        return self.erasure is not None and self.erasure.is_released

    @property
    def is_a_users_delete(self) -> bool:
        return self.erasure is not None and self.erasure.cause is Cause.USERS_DELETE

    @property
    def names_something(self) -> bool:
        erasure = self.erasure or Erasure()
        named = self.named.ids, self.named.texts, erasure.reached, erasure.phrases, erasure.cuts
        return self.selection is not None or any(named)

    def with_erasure(self, **changes: Any) -> "Tombstone":
        """This tombstone, which erases, with these fields of its `Erasure` changed."""
        assert self.erasure
        return self._replace(erasure=self.erasure._replace(**changes))

    def copied(self, salt: str) -> "Tombstone":
        """As another history keeps it, whose salt and revisions are not those of this one."""
        origin = self.revision if self.origin is None else self.origin
        return self._replace(salt=self.salt or salt, origin=origin)


def tombstone_of_clear(with_summaries: bool = True) -> Tombstone:
    return Tombstone(EVERYTHING, NOT_HELD, spares_summaries=not with_summaries)


def is_holding(tombstone: Tombstone, now: float) -> bool:
    until = tombstone.until
    return until == UNTIL_RELEASED if isinstance(until, str) else until > now


def is_in_force(tombstone: Tombstone, now: float) -> bool:
    """Whether it bears on new writes in any way, so that there is something to release."""
    return is_holding(tombstone, now - TOLD_FOR) or bool(tombstone.named.conversations)


def is_clear(tombstone: Tombstone) -> bool:
    return tombstone.selection == EVERYTHING


def clears_summaries(tombstone: Tombstone) -> bool:
    return is_clear(tombstone) and not tombstone.spares_summaries


def how_to_name(agent: str) -> str:
    return "Leave out --agent" if agent == DEFAULT_AGENT else f"Give --agent {agent}"
