"""A model's three writes. Each is an edit of the document, which the one merge lets in or not."""

from memcli._core.changes.change import Change, State
from memcli._core.changes.draft import Draft
from memcli._core.changes.operations import Targets, new_fact, take
from memcli._core.document import Document, RawFact, id_of, text_of
from memcli._core.history.timeline import Marks, Skip
from memcli._core.history.write_filter import MODEL
from memcli._core.merging.slow_writes import Base, merged_from
from memcli._core.selectors import EVERYTHING


def add(state: State, began_at: int, fields: RawFact) -> Change:
    draft = Draft(state)
    draft.put(None, new_fact(draft, fields))
    return _merged(state, Base(began_at, state.document), draft.document(), "add")


def update(state: State, began_at: int, fact_id: str, text: str, seen: dict[str, str]) -> Change:
    """`seen` has the texts that the model was shown. A rewording starts from that one."""
    draft = Draft(state)
    fact = draft.entries[position := draft.find(fact_id)]
    draft.put(position, {**fact, "content": seen.get(id_of(fact), text_of(fact))})
    base = {**state.document, "facts": list(draft.entries)}
    draft.put(position, {**fact, "content": text})
    change = _merged(state, Base(began_at, base), draft.document(), "update")
    return change._replace(details={"id": id_of(fact)})


def delete(state: State, began_at: int, fact_id: str) -> Change:
    draft = Draft(state)
    already_gone: list[Skip] = []
    take(draft, Targets([fact_id], EVERYTHING), already_gone)
    change = _merged(state, Base(began_at, state.document), draft.document(), "delete")
    return change._replace(skipped=[*already_gone, *change.skipped])


def _merged(state: State, base: Base, edit: Document, command: str) -> Change:
    change = merged_from(state, base, edit, command, MODEL)
    # With the mark of its base, a later merge from the same revision could overwrite it.
    marks = (change.marks or Marks()).copy()
    marks.pop("base", None)
    return change._replace(marks=marks)
