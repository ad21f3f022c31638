"""The shape that each version of deer-flow expects of a fact.

Its gateway answers 500 to every request if a single fact has a field of the wrong type.
"""

from functools import partial

from memcli._core.document import RawFact, source_of
from memcli._core.host_facts import from_api, to_api
from memcli._hosts.forms import Form

_TEXT_FIELDS = ("sourceError", "categoryExtension", "consolidatedAt")


def of_2_0() -> Form:
    return Form(_to_2_0, lambda fact: fact, is_in_id_order=False)


def of_2_1(agent: str, user: str | None) -> Form:
    """As its own storage loads facts, whichever layout they are in."""
    owner = {"userId": user, "agentName": agent}
    return Form(partial(_to_2_1, owner), _from_2_1, is_in_id_order=True)


def _to_2_0(fact: RawFact) -> RawFact:
    return _typed({**fact, "source": source_of(fact)} if "source" in fact else fact)


def _to_2_1(owner: dict[str, str | None], fact: RawFact) -> RawFact:
    return _typed(to_api(owner, fact))


def _from_2_1(fact: RawFact) -> RawFact:
    return from_api(fact) if "id" in fact else fact


def _typed(fact: RawFact) -> RawFact:
    odd = [key for key in _TEXT_FIELDS if not isinstance(fact.get(key), str | None)]
    return {key: value for key, value in fact.items() if key not in odd} if odd else fact
