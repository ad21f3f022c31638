"""The one three-way merge, behind `merge`, `edit`, `undo`, `repair` and reconciling."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from itertools import compress
from typing import Any, NamedTuple

from memcli._model.changes.change import skip, stopped
from memcli._model.history.delta import ABSENT, FieldPath, keyed
from memcli._model.history.timeline import Skip
from memcli._model.history.tombstones import Gate, Graveyard
from memcli._model.values.codec import same
from memcli._model.values.document import (
    FACT_BOOKKEEPING,
    SECTIONS,
    Document,
    duplicate_key,
    entries_of,
    folded_texts_of,
    id_of,
    is_bookkeeping,
    revised,
    summaries_of,
    text_of,
    with_section,
    with_summaries,
)
from memcli._model.values.errors import Notice
from memcli._model.values.text import ERASED, drop_sentences

Index = dict[Hashable, Any]
Place = tuple[str, FieldPath]  # a fact's id, or "" for the document, and a field within it


class Rules(NamedTuple):
    gate: Gate
    graveyard: Graveyard
    time: str
    # Fields last set by a merge from the same base. There the later value wins.
    yielding: Collection[Place] = ()
    # An undo puts back what was there, duplicates included, and must not destroy later work.
    undoing: bool = False


class Merged(NamedTuple):
    document: Document
    skipped: list[Skip]
    notices: list[Notice]


def merge(base: Document, edit: Document, current: Document, rules: Rules) -> Merged:
    """Make the changes from `base` to `edit` in `current`."""
    merger = _Merger(rules)
    document = merger.top_level(base, edit, current)
    document["facts"] = merger.facts(*keyed(*map(entries_of, (base, edit, current))))
    return Merged(document, merger.skipped, merger.notices)


def without_forgotten(
    edit: Document, erased: Graveyard, accepted: Iterable[Document] = ()
) -> tuple[Document, list[Skip]]:
    """Drop forgotten sentences from incoming summaries, unless memory already `accepted` them."""
    known = [summaries_of(document) for document in accepted]
    clean = {
        section: kept
        for section, text in summaries_of(edit).items()
        if all(text != summaries[section] for summaries in known)
        and (kept := drop_sentences(text, erased.find)) != text
    }
    skipped = [skip("forgotten", None, field=f"{SECTIONS[name]}.{name}.summary") for name in clean]
    return with_summaries(edit, clean, None), skipped


class _Merger:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.skipped: list[Skip] = []
        self.notices: list[Notice] = []

    def top_level(self, base: Document, edit: Document, current: Document) -> Document:
        edit, dropped = without_forgotten(edit, self.rules.gate.erased(), (base, current))
        self.skipped += dropped
        if stone := self.rules.gate.clearing():
            old = summaries_of(base)
            for name, text in summaries_of(edit).items():
                if text and text != old[name]:
                    field = f"{SECTIONS[name]}.{name}.summary"
                    self.skipped.append({**stopped(None, stone), "field": field, "value": text})
            edit = with_summaries(edit, old, None)
        merged: Document = self.value(base, edit, current, ("", ()))
        before = summaries_of(current)
        for name, text in summaries_of(merged).items():
            if text != before[name]:
                merged = with_section(merged, name, {"summary": text, "updatedAt": self.rules.time})
        return merged

    def facts(self, base: Index, edit: Index, current: Index) -> list[Any]:
        result = dict(current)
        self._delete(base, edit, result)
        new = []
        for key, theirs in edit.items():
            old = base.get(key, ABSENT)
            if same(old, theirs):
                continue
            if key in current:
                result[key] = self._update({} if old is ABSENT else old, theirs, current[key])
            elif old is ABSENT:
                new.append(key)
            elif text_of(old) != ERASED and _differs(old, theirs):
                self.skipped.append(stopped(theirs, self.rules.graveyard.by_id.get(id_of(old))))
        if new:
            self._add(new, base, edit, result)
        shared = [key for key in edit if key in base]
        reordered = shared != [key for key in base if key in edit]
        order = _weave(edit, current) if reordered else _weave(current, edit)
        return [result[key] for key in order if key in result]

    def value(self, old: Any, theirs: Any, ours: Any, place: Place) -> Any:
        owner, path = place
        if isinstance(ours, dict) and isinstance(theirs, dict):
            old = old if isinstance(old, dict) else {}
            merged = {}
            for key in {**ours, **theirs}:
                value = ours.get(key, ABSENT)
                if not is_bookkeeping(owner, (*path, key)):
                    versions = (old.get(key, ABSENT), theirs.get(key, ABSENT), value)
                    value = self.value(*versions, (owner, (*path, key)))
                if value is not ABSENT:
                    merged[key] = value
            return merged
        if same(theirs, old) or same(theirs, ours) or old == ERASED:
            return ours
        field = ".".join(path)
        if theirs == ERASED:
            self.skipped.append(skip("forgotten", {"id": owner}, field=field))
            return ours
        if same(ours, old):
            return theirs
        if place in self.rules.yielding:
            self._overwrote(f"{owner} {field}".strip(), "a later save from the same base replaced")
            return theirs
        lost = None if theirs is ABSENT else theirs
        self.skipped.append(skip("conflict", {"id": owner}, field=field, value=lost))
        return ours

    def _delete(self, base: Index, edit: Index, result: Index) -> None:
        dropped = [key for key in base if key not in edit and key in result]
        # Texts that this writer meant to keep, in a twin that another writer has dropped.
        relied_on = {duplicate_key(edit[key]) for key in base if key in edit and key not in result}
        left = Counter(map(duplicate_key, result.values())) if dropped and relied_on else Counter()
        for key in dropped:
            fact = result[key]
            changed = text_of(base[key]) != ERASED and _differs(base[key], fact)
            if relied_on and (text := duplicate_key(fact)) in relied_on:
                if left[text] == 1:
                    self.skipped.append(skip("last_twin", fact))
                    continue
                left[text] -= 1
            if changed and self.rules.undoing:
                self.skipped.append(skip("conflict", fact))
                continue
            if changed:
                self._overwrote(id_of(fact), "a delete won over")
            del result[key]

    def _update(self, old: Any, theirs: Any, ours: Any) -> Any:
        if not (isinstance(ours, dict) and isinstance(theirs, dict)):
            return ours
        reworded = text_of(theirs) not in (text_of(old), text_of(ours)) and text_of(old) != ERASED
        if reworded and (stone := self.rules.gate.stopping(theirs, by_id=False)):
            self.skipped.append({**stopped(theirs, stone), "field": "content"})
            theirs = {**theirs, "content": ours.get("content")}
        merged = self.value(old, theirs, ours, (id_of(ours) or "(no id)", ()))
        return ours if same(merged, ours) else revised(merged, ours, self.rules.time)

    def _add(self, keys: list[Hashable], base: Index, edit: Index, result: Index) -> None:
        undoing = self.rules.undoing
        others = [entry for key, entry in result.items() if not (undoing and key in base)]
        wanted = set(folded_texts_of([edit[key] for key in keys]))
        alike = compress(others, map(wanted.__contains__, folded_texts_of(others)))
        present = {duplicate_key(entry): entry for entry in alike}
        for key in keys:
            entry = edit[key]
            text = duplicate_key(entry)
            if text_of(entry) == ERASED:
                self.skipped.append(skip("forgotten", entry))
            elif stone := self.rules.gate.stopping(entry):
                self.skipped.append(stopped(entry, stone))
            elif text[0] and text in present:
                self.skipped.append(skip("duplicate", entry, of=id_of(present[text])))
            else:
                result[key] = entry
                if not undoing:
                    present[text] = entry

    def _overwrote(self, what: str, how: str) -> None:
        message = f"{how} a change to {what}. `memcli log` has the earlier value."
        self.notices.append(Notice("overwritten", message))


def _differs(left: Any, right: Any) -> bool:
    if isinstance(left, dict) and isinstance(right, dict):
        unset = dict.fromkeys(FACT_BOOKKEEPING)
        return not same(left | unset, right | unset)
    return not same(left, right)


def _weave(leading: Index, other: Index) -> list[Hashable]:
    """The order of `leading`, with each other key just before the shared key that followed it."""
    before: dict[Hashable, list[Hashable]] = {}
    waiting: list[Hashable] = []
    for key in other:
        if key not in leading:
            waiting.append(key)
        elif waiting:
            before[key], waiting = waiting, []
    return [key for anchor in leading for key in (*before.get(anchor, ()), anchor)] + waiting
