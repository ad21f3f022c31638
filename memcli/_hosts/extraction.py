"""An update that deer-flow's model made of a conversation. A person's newer change wins over it."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from memcli._core.changes.change import Change, State, skip, stopped
from memcli._core.document import Document, entries_of, facts_of
from memcli._core.facts import id_of, is_pinned
from memcli._core.history import delta as deltas
from memcli._core.history.delta import keyed
from memcli._core.history.record import Record, Skip
from memcli._core.history.tombstone import (
    DEFAULT_HOLD,
    Tombstone,
    clears_summaries,
    is_clear,
    tombstone_of_clear,
)
from memcli._core.history.write_filter import MODEL, Writer, filter_for
from memcli._core.merging.late_writes import Base, merged_from
from memcli._core.merging.merge import Index, with_keys_of
from memcli._core.summaries.removals import removed_by
from memcli._core.summaries.sections import (
    changed_sections,
    summaries_of,
    summary_field,
    with_section,
)
from memcli._core.summaries.stale import without_removed
from memcli._core.times import parse_time

# How the log names a write by deer-flow's model, and the clear of all of a user's agents.
BY_MODEL, CLEAR_ALL = "merge", "clear-all"


class ChangesSinceQueued:
    """The facts and summaries that are newer than a conversation, and the deletes that stop it.

    `seen` is what the model was shown. `queued_at` is when the conversation was queued, if the
    host tells.
    """

    def __init__(
        self, state: State, seen: Base, queued_at: float | None = None, writer: Writer = MODEL
    ) -> None:
        self._state, self.writer = state, writer
        since = _since(state.timeline.records, queued_at)
        own = [record for record in since if record.is_this_agents]
        unseen = deltas.diff(seen.document, state.document)
        changes = [unseen, *(record.delta for record in own)]
        self.removed = [it for delta in changes for it in removed_by(delta)]
        self.facts = _ids_in(changes) | set(map(id_of, filter(is_pinned, facts_of(state.document))))
        commands = [record for record in since if not record.is_outside]
        self.sections = _sections_in([unseen, *(record.delta for record in commands)])
        clears = state.tombstones.of_user.where(clears_summaries).revisions
        clears |= state.tombstones.where(is_clear).revisions
        if any(record.revision in clears for record in commands):
            self.sections |= summaries_of(state.document).keys()
        others = (record for record in since if not record.is_this_agents)
        self._cleared = next((r for r in others if r.command == CLEAR_ALL), None)
        # What the model removed, a later conversation may state again.
        removals = {
            r.revision for r in state.timeline.records if r.is_this_agents and _is_by_model(r)
        }
        base = min([seen.revision, *(record.revision - 1 for record in own)])
        self._filter = filter_for(state.tombstones.without(removals), base, writer, state.now)

    def stopping(self, fact: Any) -> Tombstone | None:
        if self._cleared:
            return tombstone_of_clear()._replace(revision=self._cleared.revision)
        return self._filter.stopping(fact)

    def facts_newer_than(self, tombstones: Iterable[Tombstone]) -> set[str]:
        """The ids of facts that took the place of these deleted texts, or are recent."""
        revisions = {tombstone.revision for tombstone in tombstones}
        records = self._state.timeline.records if revisions else []
        recent = _since(records, self._state.now - DEFAULT_HOLD.seconds)
        corrections = [record for record in records if record.revision in revisions]
        commands = (record for record in (*recent, *corrections) if not record.is_outside)
        return _ids_in(record.delta for record in commands)


def _is_by_model(record: Record) -> bool:
    return record.writer == "model" and not record.only_skips


def _since(records: Sequence[Record], time: float | None) -> list[Record]:
    """The commits after `time` that the model did not make."""
    if time is None:
        return []
    commits = (r for r in records if not r.is_start and not r.only_skips)
    return [r for r in commits if not _is_by_model(r) and (parse_time(r.time) or 0) > time]


def _ids_in(changes: Iterable[deltas.Delta]) -> set[str]:
    return {id_of(e) for delta in changes for e in (*deltas.added(delta), *_replaced_in(delta))}


def _replaced_in(delta: deltas.Delta) -> list[Any]:
    return [*deltas.deleted(delta), *(old for old, _ in deltas.updated(delta))]


def _sections_in(changes: Iterable[deltas.Delta]) -> set[str]:
    return {name for delta in changes for name in changed_sections(delta["before"], delta["after"])}


def extracted(
    state: State, base: Base, edit: Document, since: ChangesSinceQueued, refused: Sequence[Any] = ()
) -> Change:
    """`edit` is `base` with the model's answer applied, less the facts `refused` beforehand."""
    old, new = keyed(entries_of(base.document), entries_of(edit))
    facts, skipped = _fresh_facts(state, old, new, since, refused)
    edit = _fresh_summaries(state, base, {**edit, "facts": facts}, since, skipped)
    change = merged_from(state, base, edit, BY_MODEL, since.writer)
    return change._replace(skipped=[*skipped, *change.skipped])


def _fresh_facts(
    state: State, old: Index, new: Index, since: ChangesSinceQueued, refused: Sequence[Any]
) -> tuple[list[Any], list[Skip]]:
    added = {key: entry for key, entry in new.items() if key not in old}
    checked = ((fact, since.stopping(fact)) for fact in (*refused, *added.values()))
    stops = [(fact, tombstone) for fact, tombstone in checked if tombstone]
    skipped = [stopped(fact, tombstone) for fact, tombstone in stops]
    newer = since.facts | since.facts_newer_than(tombstone for _, tombstone in stops)
    staying: set[Hashable] = set()
    for key, fact in added.items():
        # A consolidated text quotes all of its sources, so it stands or falls with each of them.
        sources = sources_of(fact)
        if since.stopping(fact) or newer.intersection(sources):
            del new[key]
            staying.update(sources)
    present = {id_of(fact): fact for fact in facts_of(state.document)}
    for key, entry in old.items():
        if key not in new and (fact_id := id_of(entry)) in newer:
            if kept := present.get(fact_id):
                skipped.append(skip("pinned" if is_pinned(kept) else "conflict", kept))
                staying.add(key)
            elif key in staying:
                skipped.append(stopped({"id": fact_id}, state.tombstones.by_id.get(fact_id)))
    if since.writer == MODEL:
        skipped += _restore_weights(old, new, since.facts)
    order = old | new if staying else new
    return [entry for key, entry in order.items() if key in new or key in staying], skipped


def _restore_weights(old: Index, new: Index, ids: set[str]) -> list[Skip]:
    """With 2.2's `fact_dedup_enabled`, a paraphrase gives a fact its own confidence and source."""
    skipped = []
    for key, fact in old.items():
        if key in new and id_of(fact) in ids:
            given, new[key] = new[key], with_keys_of(fact, new[key], ["confidence", "source"])
            reason = "pinned" if is_pinned(fact) else "conflict"
            if given != new[key]:
                skipped.append(skip(reason, fact, field="confidence"))
    return skipped


def sources_of(fact: Any) -> list[str]:
    sources = fact.get("consolidatedFrom") if type(fact) is dict else None
    return [it for it in sources if type(it) is str] if type(sources) is list else []


def _fresh_summaries(
    state: State, base: Base, edit: Document, since: ChangesSinceQueued, skipped: list[Skip]
) -> Document:
    before = summaries_of(base.document)
    mended = summaries_of(without_removed(edit, since.removed, state.document))
    for section, text in summaries_of(edit).items():
        kept = before[section] if section in since.sections else mended[section]
        if text not in (kept, before[section]):
            skipped.append(skip("outdated", None, field=summary_field(section), value=text))
            edit = with_section(edit, section, {"summary": kept})
    return edit
