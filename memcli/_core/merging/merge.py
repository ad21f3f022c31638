"""The one three-way merge, behind `merge`, `edit`, `undo`, `repair` and reconciling."""

from collections import Counter
from collections.abc import Collection, Hashable
from itertools import compress
from typing import Any, NamedTuple

from memcli._core.changes.change import State, skip, stopped
from memcli._core.codec import same
from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, entries_of, is_bookkeeping
from memcli._core.errors import Notice
from memcli._core.facts import (
    EXPIRES_AT,
    WORDING,
    RawFact,
    duplicate_key,
    folded_texts_of,
    has_erased_text,
    id_of,
    is_pinned,
    is_wholly_erased,
    revised,
    scope_of,
    source_of,
    text_of,
    without_bookkeeping,
)
from memcli._core.history.delta import ABSENT, FieldPath, keyed
from memcli._core.history.record import Skip
from memcli._core.history.write_filter import WriteFilter, Writer, filter_for
from memcli._core.merging.late_summaries import admitted_summaries
from memcli._core.summaries.sections import (
    summaries_of,
    with_section,
)

Index = dict[Hashable, Any]
Field = tuple[str, FieldPath]  # a fact's id, or "" for the document, and a field within it


class Rules(NamedTuple):
    """What a merge needs to know beyond its three documents."""

    state: State
    write_filter: WriteFilter
    # Fields last set by a merge from the same base. There the later value wins.
    yielding: Collection[Field] = ()
    # An undo puts back what was there, duplicates included, and must not destroy later work.
    undoing: bool = False


def rules_for(state: State, base: int, writer: Writer) -> Rules:
    return Rules(state, filter_for(state.tombstones, base, writer, state.now))


class Merged(NamedTuple):
    """The merged document, and what did not get into it."""

    document: Document
    skipped: list[Skip]
    notices: list[Notice]


def merge(base: Document, edit: Document, current: Document, rules: Rules) -> Merged:
    """Make the changes from `base` to `edit` in `current`."""
    merger = _Merger(rules)
    document = merger.top_level(base, edit, current)
    document["facts"] = merger.facts(*keyed(*map(entries_of, (base, edit, current))))
    return Merged(document, merger.skipped, merger.notices)


class _Merger:
    """Of each value, `old` is the base's, `theirs` the edit's, and `ours` the current one."""

    def __init__(self, rules: Rules) -> None:
        self.rules, self.write_filter, self.time = rules, rules.write_filter, rules.state.time
        self.skipped: list[Skip] = []
        self.notices: list[Notice] = []

    def top_level(self, base: Document, edit: Document, current: Document) -> Document:
        edit, dropped = admitted_summaries(self.rules.state, self.write_filter, base, edit)
        self.skipped += dropped
        merged: Document = self.value(base, edit, current, ("", ()))
        before = summaries_of(current)
        for name, text in summaries_of(merged).items():
            if text != before[name]:
                merged = with_section(merged, name, {"summary": text, "updatedAt": self.time})
        return merged

    def facts(self, base: Index, edit: Index, current: Index) -> list[Any]:
        result = dict(current)
        self._delete(base, edit, result)
        new = []
        for key, theirs in edit.items():
            old = base.get(key, ABSENT)
            if same(old, theirs):
                continue  # the writer has not touched it, so a delete since then stands
            if key in current:
                result[key] = self._update({} if old is ABSENT else old, theirs, current[key])
            elif old is ABSENT:
                new.append(key)
            elif not has_erased_text(old) and differs(
                old, self.write_filter.trimmed(theirs, [old])
            ):
                # The writer has changed a fact that was deleted meanwhile. The delete wins.
                tombstone = self.rules.state.tombstones.by_id.get(id_of(old))
                self.skipped.append(stopped(theirs, tombstone))
        if new:
            self._add(new, base, edit, result)
        return [result[key] for key in _order_of(base, edit, current) if key in result]

    def value(self, old: Any, theirs: Any, ours: Any, field: Field) -> Any:
        """Merge one value, and an object key by key.

        If both sides changed it, ours stays, unless the field is one of the `yielding` ones.
        """
        owner, path = field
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
        if same(theirs, old) or same(theirs, ours):
            return ours
        if same(ours, old):
            return theirs
        name = ".".join(path)
        if field in self.rules.yielding:
            self._overwrote(f"{owner} {name}".strip(), "a later save from the same base replaced")
            return theirs
        lost = None if theirs is ABSENT else theirs
        self.skipped.append(skip("conflict", {"id": owner}, field=name, value=lost))
        return ours

    def _delete(self, base: Index, edit: Index, result: Index) -> None:
        dropped = [key for key in base if key not in edit and key in result]
        # Texts that this writer meant to keep, in a twin that another writer has dropped.
        relied_on = {duplicate_key(edit[key]) for key in base if key in edit and key not in result}
        left = Counter(map(duplicate_key, result.values())) if dropped and relied_on else Counter()
        for key in dropped:
            fact = result[key]
            if self._is_pinned(fact):
                self.skipped.append(skip("pinned", fact))
                continue
            if relied_on and (text := duplicate_key(fact)) in relied_on:
                if left[text] == 1:
                    self.skipped.append(skip("last_twin", fact))
                    continue
                left[text] -= 1
            if differs(base[key], fact):
                if self.rules.undoing:
                    self.skipped.append(skip("conflict", fact))
                    continue
                self._overwrote(id_of(fact), "a delete won over")
            del result[key]

    def _update(self, old: Any, theirs: Any, ours: Any) -> Any:
        if not (isinstance(ours, dict) and isinstance(theirs, dict)):
            return ours
        if is_wholly_erased(old) or is_wholly_erased(theirs):
            # There is no base to merge from: it was pruned, or forgotten and brought back.
            reason = "outdated" if self.rules.state.timeline.is_pruned else "forgotten"
            if differs(theirs, ours):
                self.skipped.append(skip(reason, ours))
            return ours
        if refusal := self._refusal_of_wording(old, theirs, ours):
            self.skipped.append({**refusal, "field": "content"})
            theirs = with_keys_of(ours, theirs, WORDING)
        if self._is_pinned(ours):
            theirs = self._within_the_pin(old, theirs, ours)
        theirs = self._trimmed(theirs, old, ours)
        merged = self.value(old, theirs, ours, (id_of(ours) or "(no id)", ()))
        is_moved = scope_of(merged) != scope_of(ours)
        if is_moved and (tombstone := self.write_filter.stopping(merged, by_id=False)):
            self.skipped.append(stopped(merged, tombstone, field="scope"))
            merged = with_keys_of(ours, merged, ["scope"])
        return ours if same(merged, ours) else revised(merged, ours, self.time)

    def _within_the_pin(self, old: RawFact, theirs: RawFact, ours: RawFact) -> RawFact:
        """Their version, without the changes that no updater may make to a pinned fact."""
        if is_pinned(old) and not is_pinned(theirs):
            self.skipped.append(skip("pinned", ours, field="pinned"))
            theirs = {**theirs, "pinned": ours["pinned"]}
        if theirs.get(EXPIRES_AT) not in (None, old.get(EXPIRES_AT)):
            self.skipped.append(skip("pinned", ours, field=EXPIRES_AT))
            theirs = with_keys_of(old, theirs, [EXPIRES_AT])
        # deer-flow 2.2 hands a fact over to the conversation that says it more confidently.
        if source_of(theirs) not in (source_of(old), source_of(ours)):
            self.skipped.append(skip("pinned", ours, field="source"))
            theirs = with_keys_of(old, theirs, ["source", "confidence"])
        return theirs

    def _refusal_of_wording(self, old: Any, theirs: RawFact, ours: RawFact) -> Skip | None:
        if has_erased_text(theirs):
            return None if has_erased_text(old) else skip("forgotten", theirs)
        if text_of(theirs) in (text_of(old), text_of(ours)):
            return None
        if tombstone := self.write_filter.stopping(theirs, by_id=False):
            return stopped(theirs, tombstone)
        if has_erased_text(old):  # whatever it said, the fact has been reworded since
            return skip("conflict", {"id": id_of(ours)}, value=text_of(theirs))
        return skip("pinned", theirs) if self._is_pinned(ours) else None

    def _add(self, keys: list[Hashable], base: Index, edit: Index, result: Index) -> None:
        undoing = self.rules.undoing
        others = [entry for key, entry in result.items() if not (undoing and key in base)]
        wanted = set(folded_texts_of([edit[key] for key in keys]))
        alike = compress(others, map(wanted.__contains__, folded_texts_of(others)))
        present = {duplicate_key(entry): entry for entry in alike}
        for key in keys:
            entry = edit[key]
            text = duplicate_key(entry)
            if has_erased_text(entry):
                self.skipped.append(skip("forgotten", entry))
            elif tombstone := self.write_filter.stopping(entry):
                self.skipped.append(stopped(entry, tombstone))
            elif text[0] and text in present:
                self.skipped.append(skip("duplicate", entry, of=id_of(present[text])))
            else:
                result[key] = self._trimmed(entry)
                if not undoing:
                    present[text] = entry

    def _trimmed(self, theirs: Any, *accepted: Any) -> Any:
        clean = self.write_filter.trimmed(theirs, accepted)
        self.skipped += side_texts_dropped(theirs, clean)
        return clean

    def _is_pinned(self, fact: Any) -> bool:
        return self.write_filter.writer.obeys_pins and is_pinned(fact)

    def _overwrote(self, what: str, how: str) -> None:
        message = Message("{} a change to {}. {} has the earlier value.", how, what, Command("log"))
        self.notices.append(Notice("overwritten", message))


def side_texts_dropped(entry: Any, clean: Any) -> list[Skip]:
    fields = [] if clean is entry else [k for k in entry if entry[k] != clean.get(k, ABSENT)]
    return [skip("forgotten", entry, field=field) for field in fields]


def with_keys_of(source: RawFact, fact: RawFact, keys: Collection[str]) -> RawFact:
    kept = {key: value for key, value in fact.items() if key not in keys}
    return kept | {key: source[key] for key in keys if key in source}


def differs(left: Any, right: Any) -> bool:
    """Whether two versions of a fact differ in more than their revision and time."""
    return not same(without_bookkeeping(left), without_bookkeeping(right))


def with_present_versions(state: State, document: Document) -> Document:
    """For an older `document`: an unchanged fact stays as it is, and any other is revised."""
    present, older = keyed(entries_of(state.document), entries_of(document))

    def version(entry: Any, now: Any) -> Any:
        if not (type(entry) is type(now) is dict):
            return entry
        return revised(entry, now, state.time) if differs(entry, now) else now

    return {**document, "facts": [version(it, present.get(key)) for key, it in older.items()]}


def _order_of(base: Index, edit: Index, current: Index) -> list[Hashable]:
    """The present order, unless the writer has moved facts."""
    has_moved = [key for key in edit if key in base] != [key for key in base if key in edit]
    return _weave(edit, current) if has_moved else _weave(current, edit)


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
