"""crewAI's writes. Its worker changes single facts, which it read a model call earlier."""

from collections.abc import Sequence

from memcli._core.changes.change import Change, Returning, State, skip, stopped
from memcli._core.changes.draft import Draft
from memcli._core.changes.operations import Targets
from memcli._core.codec import same
from memcli._core.document import facts_of
from memcli._core.erasure.forgetting import forget
from memcli._core.errors import NotFoundError
from memcli._core.facts import RawFact, id_of, is_pinned, revised, scope_of, text_of
from memcli._core.history.mentions import still_mentioned
from memcli._core.history.record import Skip
from memcli._core.history.tombstone import DEFAULT_HOLD, Hold, Tombstone
from memcli._core.history.tombstones import Tombstones
from memcli._core.history.write_filter import MODEL, WriteFilter, filter_for
from memcli._core.merging.merge import Rules, merge, side_texts_dropped
from memcli._core.selectors import Selector, categories_in
from memcli._text.folding import Phrases, phrase_of


class Job:
    """One background save: the revision at which it began, what it was given, and what it read."""

    def __init__(self, base: int, by_agent: bool = False) -> None:
        self.base = base
        self.by_agent = by_agent  # otherwise the program has called `remember`, which is deliberate
        self.scope: str | None = None  # that it was given. The model may choose one below it
        self.recall_scope = "/"  # where its agent's recalls search
        self.originals: list[RawFact] = []
        self.read: dict[str, RawFact] = {}
        # Committed by this save, or by one ahead of it in its queue. What they drop may come again.
        self.own_revisions: set[int] = set()
        self.refusing: set[str] = set()  # the facts that are pinned, or whose new wording is held
        self.merged: set[str] = set()  # those that it has rewritten
        self.to_drop: list[str] = []  # once what replaces them is stored
        self.has_skipped = False

    def write_filter(self, state: State) -> WriteFilter:
        return filter_for(self._tombstones(state), self.base, MODEL, state.now)

    def stopping(self, write_filter: WriteFilter, fact: RawFact) -> Tombstone | None:
        """The tombstone that keeps this new fact out, if any."""
        filed_under = {**fact, "content": self._labels_of(fact)}
        return (
            write_filter.stopping(fact)
            or self.stopping_its_text(write_filter, fact)
            or write_filter.erased.matching(filed_under, by_id=False)
        )

    def stopping_its_text(self, write_filter: WriteFilter, fact: RawFact) -> Tombstone | None:
        tombstone = write_filter.stopping(fact, by_id=False)
        if self.by_agent:  # each agent has a scope of its own, and the model makes up more
            tombstone = tombstone or write_filter.stopping_around(fact, self.recall_scope)
        return tombstone

    def admit(self, state: State, facts: Sequence[RawFact]) -> list[Skip]:
        """Take on the new facts, but for those that are held. No model has seen them yet."""
        write_filter, skipped = self.write_filter(state), []
        for fact in facts:
            self.scope = scope_of(fact)  # they all have the same
            if tombstone := self.stopping(write_filter, fact):
                skipped.append(stopped(fact, tombstone))
            else:
                self.originals.append(fact)
        return skipped

    def obstacle(self, state: State, fact: RawFact) -> Skip | None:
        """Why a rewrite is void: something that the model saw, and may quote, is gone."""
        write_filter, alive = self.write_filter(state), set(map(id_of, facts_of(state.document)))
        gone = [seen for fact_id, seen in self.read.items() if fact_id not in alive]
        tombstones = [
            *(self.stopping(write_filter, original) for original in self.originals),
            *map(write_filter.stopping, gone),
        ]
        tombstone = next(filter(None, tombstones), None)
        return stopped(fact, tombstone) if tombstone else None

    def _labels_of(self, fact: RawFact) -> str:
        """Its categories, and the part of its scope that the model has chosen."""
        chosen = scope_of(fact).removeprefix(self.scope) if self.scope else ""
        return " ".join([*categories_in(fact), *chosen.split("/")])

    def _tombstones(self, state: State) -> Tombstones:
        """An agent obeys every hold. The program obeys only those of `--word` and `--match`."""
        of_others = state.tombstones.without(self.own_revisions)
        return of_others if self.by_agent else of_others.for_a_program(self.base)


def inserted(state: State, job: Job, facts: Sequence[RawFact], refused: Sequence[Skip]) -> Change:
    """Store new records, duplicates too: crewAI's own consolidation has ruled on those."""
    draft, write_filter, skipped = Draft(state), job.write_filter(state), list(refused)
    for given in facts:
        if tombstone := job.stopping(write_filter, given):
            skipped.append(stopped(given, tombstone))
            continue
        fact = write_filter.trimmed(given)
        skipped += side_texts_dropped(given, fact)
        if (position := draft.position_of(id_of(fact))) is None:
            draft.put(None, {**fact, "revision": 1})
        elif is_pinned(old := draft.entries[position]):
            skipped.append(skip("pinned", fact))
        else:
            draft.put(position, revised(fact, old, state.time))
    document = draft.document()
    return Change("remember", document, skipped, writer="model", returning=Returning.REVIVES)


def rewritten(state: State, job: Job, seen: RawFact, fields: RawFact) -> Change:
    """Store the model's new wording, unless someone has changed or deleted the fact meanwhile."""
    if obstacle := job.obstacle(state, {**seen, **fields}):
        return Change("consolidate", state.document, [obstacle], writer="model")
    current = next((f for f in facts_of(state.document) if id_of(f) == id_of(seen)), seen)
    if is_pinned(current) and job.originals:
        # The new text gets a record of its own. A `forget` of that one would miss it in this log.
        refused = skip("pinned", {"id": id_of(seen)})
        return Change("consolidate", state.document, [refused], writer="model")
    if text_of(current) != text_of(seen):
        lost = skip("conflict", {"id": id_of(seen)}, field="content", value=fields.get("content"))
        return Change("consolidate", state.document, [lost], writer="model")
    new, write_filter = {**seen, **fields}, job.write_filter(state)
    if fields and (tombstone := job.stopping_its_text(write_filter, new)):
        # As with a pin, the new text gets a record of its own.
        refused = stopped({"id": id_of(seen)}, tombstone, field="content")
        return Change("consolidate", state.document, [refused], writer="model")
    merged = merge({"facts": [seen]}, {"facts": [new]}, state.document, Rules(state, write_filter))
    return Change("consolidate", *merged, writer="model")


def dropped(state: State, job: Job, ids: Sequence[str]) -> Change:
    """Delete the facts that the model drops, unless they were corrected since it read them.

    They also stay if a part of the save was skipped: that may have been their replacement.
    """
    draft = Draft(state)
    skipped = []
    for fact_id in ids:
        if (position := draft.position_of(fact_id)) is None:
            continue
        fact = draft.entries[position]
        if is_pinned(fact):
            skipped.append(skip("pinned", fact))
        elif not same(fact, job.read.get(fact_id, fact)) or job.obstacle(state, fact):
            skipped.append(skip("conflict", fact))
        elif job.has_skipped:
            skipped.append(skip("not_replaced", fact))
        else:
            draft.remove(position)
    return Change("consolidate", draft.document(), skipped, writer="model")


def corrected(state: State, fact_id: str, fields: RawFact) -> Change:
    """A person's update: only the fields that they changed, on the fact as it is now."""
    draft = Draft(state)
    if (position := draft.position_of(fact_id)) is None:
        raise NotFoundError(f"{fact_id} has been deleted meanwhile. Remember it anew.")
    old = draft.entries[position]
    new = {**old, **fields}
    if not same(old, new):
        draft.put(position, revised(new, old, state.time))
    return Change("update", draft.document(), hold=DEFAULT_HOLD, returning=Returning.REVIVES)


def forgotten(
    state: State, ids: Sequence[str] | None, any_of: Sequence[Selector], hold: Hold
) -> Change:
    """One `forget` of what any selector takes, among `ids` if given. No id is short for another."""
    draft, total = Draft(state), Change("forget", state.document)
    known = [i for i in ids or () if i and (draft.has_id(i) or i in state.tombstones.by_id)]
    if ids is not None and not known:
        return total
    erased: list[RawFact] = []
    for selector in any_of:
        targets = Targets(known, selector, missing_ok=True, secrets=False)  # in no other scope
        part = forget(state.with_document(total.document), targets, hold=hold)
        erased += part.erased_texts
        taken = set(map(id_of, facts_of(total.document))) - set(map(id_of, facts_of(part.document)))
        total = part._replace(
            notices=list(dict.fromkeys([*total.notices, *part.notices])),
            tombstones=[*total.tombstones, *part.tombstones],
        )
        if known and not (known := [fact_id for fact_id in known if fact_id not in taken]):
            break
    texts = Phrases({phrase_of(text_of(version)) for version in erased})
    return total._replace(notices=[*total.notices, *still_mentioned(texts.any_in, total.document)])
