"""Finding the revision that another program had read before it saved the file."""

from memcli._core.changes.change import State
from memcli._core.document import Document, entries_of, is_blank, stamp_of
from memcli._core.facts import has_erased_text, id_of, revision_of, text_of
from memcli._core.history import delta as deltas
from memcli._core.history.record import Record
from memcli._core.merging.late_writes import Base
from memcli._core.times import parse_time

# How long after the first stamp a writer may still hold the file as it was without one.
UNSTAMPED_WINDOW = 3600.0


def base_of_save(state: State, document: Document, written: float) -> Base | None:
    """The revision that the writer had read, if that can be told."""
    if stamp := stamp_of(document):
        record = state.timeline.record_with_stamp(stamp)
        return _base_at(state, record) if record else None
    if record := _record_by_last_updated(state, document):
        base = _base_at(state, record)
        # With no change at all, it is an export that a person has put back.
        is_a_save = _stems_from(state, base, document) and _is_edited(state, base, document)
        return base if is_a_save else None
    return _base_by_number(state, document) or _before_the_first_stamp(state, document, written)


def _record_by_last_updated(state: State, document: Document) -> Record | None:
    """memcli writes `lastUpdated` to the microsecond, so that names a revision too."""
    time = document.get("lastUpdated")
    records = (it for it in state.timeline.records if not (it.is_start or it.only_skips))
    found = [record for record in records if record.time == time]
    return found[0] if len(found) == 1 else None  # a coarse clock gives two commits one time


def _base_by_number(state: State, document: Document) -> Base | None:
    """The revision that the document names. The facts have to agree with that number."""
    number = revision_of(document)
    if state.is_shared or not number:  # deer-flow 2.1 numbers a file anew when it migrates it
        return None
    record = state.timeline.newest(lambda it: it.revision == number and it.id is not None)
    if record is None:
        return None
    base = _base_at(state, record)
    # If it is closer to the revision before, the writer has either raised the number itself or
    # reversed this commit. There is no telling which.
    earlier = deltas.replay(base.document, [record.delta], backwards=True)
    if _distance(earlier, document) < _distance(base.document, document):
        return None
    return base if _stems_from(state, base, document) else None


def _before_the_first_stamp(state: State, document: Document, written: float) -> Base | None:
    """The file as it was before memcli stamped it, if the writer plainly started from that."""
    origin = state.timeline.newest(lambda record: record.is_unstamped)
    if origin is None:
        return None
    # The first stamp came with the commit that took the file in, or else with the next one.
    since = state.timeline.after(origin.revision)
    stamping = next(iter(since), None) if origin.is_start else origin
    if stamping is None or abs(written - (parse_time(stamping.time) or 0)) > UNSTAMPED_WINDOW:
        return None
    base = _base_at(state, origin)
    return base if _stems_from(state, base, document) else None


def _base_at(state: State, record: Record) -> Base:
    return Base(record.revision, state.document_at(record.revision))


def _stems_from(state: State, base: Base, document: Document) -> bool:
    """Whether the document has a fact of the base, and none that memcli has added since."""
    old_facts, their_facts = _names_in(base.document), _names_in(document)
    has_an_old_fact = bool(old_facts & their_facts) if old_facts else not is_blank(document)
    commands = [record for record in state.timeline.after(base.revision) if not record.is_outside]
    added_since = {id_of(entry) for record in commands for entry in deltas.added(record.delta)}
    has_a_new_fact = bool((added_since - old_facts) & their_facts)
    return has_an_old_fact and not has_a_new_fact


def _names_in(document: Document) -> set[str]:
    return {id_of(entry) or text_of(entry) for entry in entries_of(document)}


def _is_edited(state: State, base: Base, document: Document) -> bool:
    """What has been erased from the base since then differs too, but is no edit of the writer's."""
    delta = deltas.diff(base.document, document)
    if any(not has_erased_text(step.get("before")) for step in delta["facts"]):
        return True
    is_erased_since = any(it.owes_an_erasure for it in state.timeline.after(base.revision))
    return not (is_erased_since or deltas.is_empty(deltas.without_facts(delta)))


def _distance(before: Document, after: Document) -> int:
    """How many facts only one of them has, plus how many other values differ."""
    delta = deltas.diff(before, after)
    pairs = [(delta["before"], delta["after"]), *deltas.updated(delta)]
    fields = [field for old, new in pairs for field in deltas.changed_fields(old, new)]
    return len(deltas.added(delta)) + len(deltas.deleted(delta)) + len(fields)
