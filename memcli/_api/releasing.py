"""`release`: in one memory, and then in the other agents that the same forget has reached."""

from functools import partial

from memcli._core.changes import releasing
from memcli._core.history.record import Release
from memcli._disk import locate
from memcli._store.request import Options
from memcli._store.results import Result, result_of
from memcli._store.store import Store


def release(store: Store, revision: int, options: Options) -> Result:
    in_all_agents = store.reach is not None and store.reach.shared_summaries  # no agent is named
    plan = partial(releasing.release, revision=revision, in_all_agents=in_all_agents)
    outcomes = [store.write(plan, options, create=True).outcome]
    kind = outcomes[0].change.kind
    batches = list(kind.batches) if isinstance(kind, Release) else []
    if batches and not options.get("dry_run"):
        plan = partial(releasing.release_batches, batches=batches)
        for other in _other_agents(store):
            outcomes.insert(0, other.write(plan, {"timeout": options.get("timeout")}).outcome)
    return result_of(outcomes)


def _other_agents(store: Store) -> list[Store]:
    """Those that have a history to themselves. In a shared one, the first release was enough."""
    with store.explain_errors():
        home, place = locate.place_of(store.path)
        places = locate.places_of(home, place.user) if home else ()
        paths = [it.path for it in places if it.agent and locate.may_exist(it.path)]
    return [Store(path, False, store.timeout, store.actor, store.on_warning) for path in paths]
