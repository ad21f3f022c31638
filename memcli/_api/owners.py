"""Which of a user's agents an id belongs to, for a `forget` over all of them."""

from memcli._core.changes.change import State
from memcli._core.changes.draft import Draft
from memcli._core.changes.operations import Targets
from memcli._core.diagnostics import Command, Message
from memcli._core.erasure.forgetting import versions_named
from memcli._core.errors import InvalidError, MemcliError, NotFoundError
from memcli._core.facts import RawFact, text_of
from memcli._core.messages import listed, quoted
from memcli._disk.folder.bucket import Bucket
from memcli._store.store import Store
from memcli._text.folding import fold

_Found = dict[str, tuple[str, list[RawFact]]]  # by the id as given: the whole id, and its versions


def owners_of(targets: Targets, stores: list[Store]) -> tuple[dict[str, list[str]], list[RawFact]]:
    """By path, the ids that each memory knows; and every version of those facts."""
    found: dict[str, _Found] = {}
    errors: list[MemcliError] = []
    for store in stores:
        quiet = Store(store.path, on_warning=lambda notice: None, layout=store.layout)
        try:
            found[store.path] = quiet.read(lambda state: _known(state, targets), whole=True)
        except InvalidError:
            raise
        except MemcliError as error:
            errors.append(error)
    ids: dict[str, list[str]] = {}
    versions: list[RawFact] = []
    for given in dict.fromkeys(targets.ids):
        owners = {path: known[given] for path, known in found.items() if given in known}
        if not owners and errors:
            raise errors[0]  # it may be in the one that cannot be read
        if not (owners or targets.missing_ok):
            cause = f"no agent of this user has a fact {quoted(given, 200)}."
            raise NotFoundError(
                Message("{} {} shows the ids.", cause, Command("list")), stores[0].path
            )
        _refuse_if_unclear(given, owners)
        for path, (fact_id, own) in (owners or {stores[0].path: (given, [])}).items():
            ids.setdefault(path, []).append(fact_id)
            versions += own
    return ids, versions


def _known(state: State, targets: Targets) -> _Found:
    draft = Draft(state)
    whole = {given: draft.full_id(given) for given in targets.ids}
    known = [it for it in whole.values() if draft.has_id(it) or draft.deleted_in(it) is not None]
    versions = versions_named(state, known, targets.selector) if known else {}
    return {given: (it, versions.get(it, [])) for given, it in whole.items() if it in known}


def _refuse_if_unclear(given: str, owners: dict[str, tuple[str, list[RawFact]]]) -> None:
    """An import keeps ids, so several agents can have the same fact. But they may also differ."""
    ids = {fact_id for fact_id, _ in owners.values()}
    texts = {fold(text_of(versions[-1])) for _, versions in owners.values() if versions}
    if len(ids) > 1 or len(texts) > 1:
        agents = listed([Bucket.at(path).agent for path in owners])
        raise InvalidError(f"{quoted(given)} names different facts of {agents}. Give --agent.")
