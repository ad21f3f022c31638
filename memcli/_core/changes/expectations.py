"""Compare-and-swap: a write that states a revision or an etag is made only if that still holds.

An etag is a digest, so it needs nothing but the memory. A revision is a number, which a program
that ignores memcli does not raise. So a number counts only where history can vouch for it.
"""

from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256
from typing import NamedTuple

from memcli._core import codec
from memcli._core.changes.change import Change, State
from memcli._core.document import Document, entries_of, facts_of
from memcli._core.errors import ConflictError, Notice
from memcli._core.facts import id_of, is_erased, revised, revision_of, without_bookkeeping
from memcli._core.history.delta import Delta, is_empty, updated
from memcli._core.history.timeline import START
from memcli._core.summaries import summaries_of

UNVERIFIED = Notice(
    "revision_unverified",
    "the revision is the stated one, but history cannot show that no other program has written "
    "since it was read. To be sure, give --if-match with the etag from `memcli status`.",
)


class Expected(NamedTuple):
    """The revision or etag that the caller has read, and relies on."""

    revision: int | None = None
    etag: str | None = None

    @property
    def has_only_a_number(self) -> bool:
        return self.revision is not None and self.etag is None

    def check_etag(self, document: Document) -> None:
        if self.etag is not None and self.etag != (actual := etag_of(document)):
            raise ConflictError(
                f"its facts or summaries have changed: the etag is {actual}, not {self.etag}. "
                "Read them again, and try with the etag from `memcli status`."
            )

    def check_revision(self, actual: int, outside: Sequence[Delta]) -> None:
        """Raise unless the revision holds. `outside` has the outside writes found on the way."""
        if self.revision is not None and not all(map(is_empty, outside)):
            raise _outdated(f"revision {self.revision}")
        if self.revision not in (None, actual):
            raise ConflictError(
                f"it is at revision {actual}, not {self.revision}. "
                "See what changed with `memcli log`, and try again."
            )


def etag_of(document: Document) -> str:
    """A digest of the facts and summaries, without their order, times of change and revisions."""
    facts = sorted(codec.dump_sorted(without_bookkeeping(entry)) for entry in entries_of(document))
    summaries = {name: text for name, text in summaries_of(document).items() if text}
    return sha256(b"\n".join([codec.dump_sorted(summaries), *facts])).hexdigest()[:32]


def with_stored_numbers(state: State, revision: int, waiting: Delta) -> State:
    """What a reader sees of an outside write that is `waiting`: its data, under the old numbers.

    A second outside write would get the same new numbers as the first. Whoever had been shown those
    would state them, and pass, without having seen the second.
    """
    old = {id(new): revision_of(was, 1) for was, new in updated(waiting) if type(was) is dict}
    facts = [
        {**entry, "revision": old[id(entry)]}
        if id(entry) in old and revision_of(entry, 1) > old[id(entry)]
        else entry
        for entry in entries_of(state.document)
    ]
    shown = state.with_document({**state.document, "revision": revision, "facts": facts})
    shown.stored_revision = revision
    return shown


def check_facts(ids: Collection[str], outside: Sequence[Delta]) -> None:
    """Raise if an `outside` write has touched a fact whose revision the caller stated."""
    for delta in outside:
        for step in delta["facts"]:
            if (fact_id := id_of(step.get("after"))) in ids:
                raise _outdated(f"the stated revision of {fact_id}")


def renumbered(state: State, ids: Collection[str]) -> Change | None:
    """Give a fact a new revision if its number has stood for other contents too.

    That happens after a restore or an import. Such a number cannot say which version was read.
    """
    facts = {id_of(fact): fact for fact in facts_of(state.document) if id_of(fact) in ids}
    highest: dict[str, int] = {}
    unclear = set()
    for old in _earlier_versions(state, facts):
        fact, number = facts[fact_id := id_of(old)], revision_of(old, 1)
        highest[fact_id] = max(number, highest.get(fact_id, revision_of(fact, 1)))
        is_other = not codec.same(without_bookkeeping(old), without_bookkeeping(fact))
        if number == revision_of(fact, 1) and is_other:
            unclear.add(fact_id)
    entries = list(entries_of(state.document))
    for position, entry in enumerate(entries):
        if id_of(entry) in unclear:
            entries[position] = revised(entry, {"revision": highest[id_of(entry)]}, state.time)
    document = {**state.document, "facts": entries}
    return Change("sync", document, marks={"outside": True}) if unclear else None


def is_unverified(state: State) -> bool:
    """Whether history has yet to see a commit. Till then, the file may have changed at any time."""
    return state.timeline.newest(lambda record: record["command"] != START) is None


def _earlier_versions(state: State, ids: Collection[str]) -> Iterator[Document]:
    for record in state.timeline.records:
        for step in record["delta"]["facts"]:
            if id_of(old := step.get("before")) in ids and not is_erased(old):
                yield step["before"]


def _outdated(what: str) -> ConflictError:
    return ConflictError(
        f"another program has written to it, so {what} may be out of date. "
        "See what changed with `memcli log`, read it again, and try again."
    )
