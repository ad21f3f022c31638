"""`release`: ending the holds that a revision has made."""

from memcli._core.changes.change import Change, State
from memcli._core.errors import NotFoundError
from memcli._core.history.record import Release
from memcli._core.history.standing import released_part_of
from memcli._core.history.tombstone import (
    Tombstone,
    how_to_name,
    is_in_force,
)


def release(state: State, revision: int, in_all_agents: bool) -> Change:
    """End the holds that a revision made in this agent, or with `in_all_agents` in any."""
    made = state.tombstones.where(lambda tombstone: tombstone.revision == revision)
    agent, tombstones = state.timeline.agent, made.own
    if not tombstones:
        # An agent that had a JSON file also has numbers of its own, which are not meant here.
        makers = {r.agent for r in state.timeline.records if r.revision == revision}
        tombstones = [other for other in made.others if not makers or other.agent in makers]
        if tombstones and not in_all_agents:
            how = how_to_name(tombstones[0].agent)
            raise NotFoundError(f"revision {revision} made a hold for another agent. {how}.")
    if not tombstones and not 0 < revision <= state.revision:
        state.record_of(revision)
    holding = [tombstone for tombstone in tombstones if _can_be_released(tombstone, state.now)]
    batches = sorted({tombstone.batch.name for tombstone in tombstones if tombstone.batch})
    change = Change("release", state.document, kind=Release(revision)).recorded_if(holding)
    if holding and holding[0].agent != agent:
        if not in_all_agents:  # it is the user's hold for later agents, and stays for the others
            return change._replace(tombstones=list(map(released_part_of, batches)))
        change = change._replace(kind=Release(revision, holder=holding[0].agent))
    if in_all_agents and batches:
        return release_batches(state, batches)._replace(kind=Release(revision, batches))
    return change


def release_batches(state: State, batches: list[str]) -> Change:
    """End what forgets over all of a user's agents hold, as far as this history has them."""
    parts = (it for it in state.tombstones.erasing.of_user.own if it.batch_name in batches)
    is_holding = any(not it.is_released or (it.batch and it.batch.until_for_others) for it in parts)
    change = Change("release", state.document, details={"allAgents": True})
    return change._replace(kind=Release(batches=batches)).recorded_if(is_holding)


def _can_be_released(tombstone: Tombstone, now: float) -> bool:
    """A forget that holds nothing still keeps its texts out of an import and a restore."""
    if tombstone.erasure:
        return not tombstone.is_released
    return is_in_force(tombstone, now)
