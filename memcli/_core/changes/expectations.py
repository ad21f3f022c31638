"""Compare-and-swap: a write that states a revision or an etag is made only if that still holds.

An etag is a digest, so it needs nothing but the memory. A revision is a number, which a program
that ignores memcli does not raise. So a number counts only if a commit of memcli's has
given it to these very contents. A write that states any other is refused, and takes the memory in
under a new number, so that the next try can be checked.
"""

from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256
from typing import NamedTuple

from memcli._core import codec
from memcli._core.changes.change import Change, State
from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, entries_of, facts_of, is_blank
from memcli._core.errors import ConflictError
from memcli._core.facts import (
    NO_REVISION,
    RawFact,
    has_erased_text,
    id_of,
    revised,
    revision_of,
    without_bookkeeping,
)
from memcli._core.history.delta import Delta, is_empty, updated
from memcli._core.history.record import Outside
from memcli._core.summaries.sections import summaries_of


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
                Message(
                    "its facts or summaries have changed: the etag is {}, not {}. "
                    "Read them again, and try with the etag from {}.",
                    actual,
                    self.etag,
                    Command("status"),
                )
            )

    def check_revision(self, actual: int, outside: Sequence[Delta]) -> None:
        """Raise unless the revision holds. `outside` has the outside writes found on the way."""
        is_overtaken = self.revision != actual or not all(map(is_empty, outside))
        if self.revision is not None and outside and is_overtaken:
            raise _outdated(f"revision {self.revision}")
        if self.revision not in (None, actual):
            raise ConflictError(
                Message(
                    "it is at revision {}, not {}. See what changed with {}, and try again.",
                    actual,
                    self.revision,
                    Command("log"),
                )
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


def as_read(state: State, fact: RawFact) -> RawFact:
    """The fact as a read shows it: with its own revision only once memcli has taken it in."""
    is_taken_in = state.has_history and id_of(fact) not in state.waiting
    return fact if is_taken_in else {**fact, "revision": NO_REVISION}


def check_facts(ids: Collection[str], outside: Sequence[Delta]) -> None:
    """Raise if an `outside` write has touched a fact whose revision the caller stated."""
    for delta in outside:
        for step in delta["facts"]:
            if (fact_id := id_of(step.get("after"))) in ids:
                raise _outdated(f"the stated revision of {fact_id}")


def renumbered(state: State, ids: Collection[str]) -> Change | None:
    """Give a fact a new revision if its number has stood for other contents too.

    That happens after a restore or an import, and may have before history began. Such a number
    cannot say which version was read.
    """
    facts = {id_of(fact): fact for fact in facts_of(state.document) if id_of(fact) in ids}
    highest = {fact_id: revision_of(fact, 1) for fact_id, fact in facts.items()}
    unclear = {it for it in facts if highest[it] == NO_REVISION or not state.has_history}
    unclear |= _numbered_before_history(state, facts)
    for old, replaced_in in _earlier_versions(state, facts):
        fact_id = id_of(old)
        fact, number = facts[fact_id], revision_of(old, 1)
        if has_erased_text(old):  # its number went with it, and was at most that of the commit
            number = max(replaced_in, number)
            unclear |= {fact_id} if revision_of(fact, 1) <= number else set()
        highest[fact_id] = max(number, highest[fact_id])
        is_other = not codec.same(without_bookkeeping(old), without_bookkeeping(fact))
        if number == revision_of(fact, 1) and is_other:
            unclear.add(fact_id)
    entries = list(entries_of(state.document))
    for position, entry in enumerate(entries):
        if id_of(entry) in unclear:
            entries[position] = revised(entry, {"revision": highest[id_of(entry)]}, state.time)
    document = {**state.document, "facts": entries}
    return taking_in(document) if unclear else None


def taking_in(document: Document) -> Change:
    """A commit that gives the memory a number of memcli's own."""
    return Change("sync", document, kind=Outside()).recorded_if(True)


def is_number_sure(state: State) -> bool:
    """Whether the memory's revision can have been read with these contents only."""
    if is_blank(state.document):  # there is nothing to overwrite
        return True
    last = state.timeline.records[-1]
    is_memclis = not last.is_start and last.is_numbered_by_memcli
    is_latest = last.revision == state.revision and not last.only_skips
    return is_memclis and is_latest and not state.was_saved_again()


def _numbered_before_history(state: State, facts: dict[str, RawFact]) -> set[str]:
    """Those that came with a number, as from a fresh clone, and have not been written since."""
    numbered = {fact_id for fact_id, fact in facts.items() if "revision" in fact}
    if not numbered or not state.timeline.records[0].is_start:
        return set()
    steps = (step for record in state.timeline.records for step in record.delta["facts"])
    return numbered - {id_of(step.get("after")) for step in steps}


def _earlier_versions(state: State, ids: Collection[str]) -> Iterator[tuple[Document, int]]:
    """Each with the revision that replaced it."""
    for record in state.timeline.records:
        for step in record.delta["facts"]:
            if id_of(step.get("before")) in ids:
                yield step["before"], record.revision


def _outdated(what: str) -> ConflictError:
    return ConflictError(
        Message(
            "another program may have written to it, so {} may be out of date. Read it again, "
            "and try again. An etag from {} can be checked in any case.",
            what,
            Command("status"),
        )
    )
