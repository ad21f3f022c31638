"""Writes to single facts by a slow writer that read them earlier, as crewAI's worker makes them."""

from collections.abc import Sequence

from memcli._model.changes.change import Change, State, skip, stopped
from memcli._model.changes.draft import Draft
from memcli._model.history.gate import QUEUED, Gate, gate_for
from memcli._model.history.timeline import Skip
from memcli._model.history.tombstones import DEFAULT_HOLD
from memcli._model.merging.merge import Rules, merge
from memcli._model.values.codec import same
from memcli._model.values.document import RawFact, facts_of, id_of, revised, text_of


class Job:
    """One slow save. It gathers what it was given, what it read, and what it has committed."""

    def __init__(self, base: int) -> None:
        self.base = base
        self.originals: list[RawFact] = []
        self.read: dict[str, RawFact] = {}
        self.revisions: set[int] = set()

    def gate(self, state: State) -> Gate:
        others = state.graveyard.where(lambda stone: stone["revision"] not in self.revisions)
        return gate_for(others, self.base, QUEUED, state.now)

    def obstacle(self, state: State, fact: RawFact) -> Skip | None:
        """A rewrite may quote anything that the model saw. If any of that is gone, it is void."""
        gate, alive = self.gate(state), set(map(id_of, facts_of(state.document)))
        gone = [seen for fact_id, seen in self.read.items() if fact_id not in alive]
        stone = next(filter(None, map(gate.stopping, [*self.originals, *gone])), None)
        return stopped(fact, stone) if stone else None


def inserted(state: State, job: Job, facts: Sequence[RawFact]) -> Change:
    """Equal texts are no duplicates here: they may be private to different sources."""
    draft, gate = Draft(state), job.gate(state)
    skipped = []
    for fact in facts:
        if stone := gate.stopping(fact):
            skipped.append(stopped(fact, stone))
        elif (place := draft.position_of(id_of(fact))) is None:
            draft.put(None, {**fact, "revision": 1})
        else:
            draft.put(place, revised(fact, draft.entries[place], state.time))
    return Change("remember", draft.document(), skipped, revives=True)


def rewritten(state: State, job: Job, seen: RawFact, fields: RawFact) -> Change:
    """The model's new wording counts only if nobody has changed or deleted the fact meanwhile."""
    if obstacle := job.obstacle(state, {**seen, **fields}):
        return Change("consolidate", state.document, [obstacle])
    current = next((f for f in facts_of(state.document) if id_of(f) == id_of(seen)), seen)
    if text_of(current) != text_of(seen):
        lost = skip("conflict", {"id": id_of(seen)}, field="content", value=fields.get("content"))
        return Change("consolidate", state.document, [lost])
    rules = Rules(state, job.gate(state))
    base, edit = {"facts": [seen]}, {"facts": [{**seen, **fields}]}
    document, skipped, notices = merge(base, edit, state.document, rules)
    return Change("consolidate", document, skipped, notices)


def dropped(state: State, job: Job, ids: Sequence[str]) -> Change:
    """The model judged what it read. A fact that has been corrected since is not its to drop."""
    draft = Draft(state)
    skipped = []
    for fact_id in ids:
        if (place := draft.position_of(fact_id)) is None:
            continue
        fact = draft.entries[place]
        if not same(fact, job.read.get(fact_id, fact)) or job.obstacle(state, fact):
            skipped.append(skip("conflict", fact))
        else:
            draft.remove(place)
    return Change("consolidate", draft.document(), skipped)


def corrected(state: State, fact_id: str, fields: RawFact) -> Change:
    """A person's update: only the fields that they changed, on the fact as it is now."""
    draft = Draft(state)
    old = draft.entries[place := draft.find(fact_id)]
    if not same(old, new := {**old, **fields}):
        draft.put(place, revised(new, old, state.time))
    return Change("update", draft.document(), hold=DEFAULT_HOLD, revives=True)
