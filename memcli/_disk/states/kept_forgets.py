"""Forgets that have to outlast an agent's JSON file, or to reach one that is not there yet.

On JSON files an agent's history lies in its own folder, which deer-flow deletes with the agent. So
its forgets are copied to the user's sidecar, and so are the user's forgets for later agents. A
history that begins in an agent's folder takes both over. On the folder they share a history anyway.
"""

import os
from collections.abc import Iterator

from memcli._core import codec
from memcli._core.document import DEFAULT_AGENT
from memcli._core.errors import UnreadableError
from memcli._core.history.digests import Salt, Salts
from memcli._core.history.ledger import Ledger
from memcli._core.history.standing import as_released, for_later_agents
from memcli._core.history.tombstone import Tombstone
from memcli._disk import fs, locate, upgrade
from memcli._disk.folder.bucket import Bucket
from memcli._disk.history import Remains
from memcli._disk.sidecar import Sidecar
from memcli._disk.stored_tombstones import as_json, from_json


def keep(path: str, ledger: Ledger, access: fs.Access) -> None:
    """Under the lock of the JSON file at `path`: copy its forgets to its user's sidecar."""
    bucket = Bucket.at(path)
    forgets = ledger.tombstones_of(DEFAULT_AGENT).erasing.own
    if bucket.agent == DEFAULT_AGENT:
        forgets = for_later_agents(forgets)
    sidecar = Sidecar(bucket.manifest, bucket.agent)
    if not (forgets or os.path.exists(sidecar.forgets)) or locate.place_of(path)[0] is None:
        return
    raw = codec.dump_line([as_json(it.copied(ledger.salts.main)) for it in forgets])
    if not fs.has_bytes(sidecar.forgets, raw):
        sidecar.create(access)
        fs.rewrite(sidecar.forgets, raw, access.for_companion())


def inherited_by(path: str, salts: Salts) -> Remains:
    """What a new history with these `salts` starts with, for the JSON file at `path`."""
    bucket = Bucket.at(path)
    if bucket.agent == DEFAULT_AGENT:
        return Remains(salts, [], 0)
    of_user = list(_kept_for(Bucket(bucket.manifest)))
    # A release for all agents has not reached one that was deleted at the time.
    ended = {tombstone.batch_name for tombstone in of_user if tombstone.is_released}
    own = [as_released(it) if it.batch_name in ended else it for it in _kept_for(bucket)]
    own += for_later_agents(of_user, known=own)
    # Each forget gets a number of its own, below the history's first, for `release` to name.
    numbers: dict[tuple[str | None, int | None], int] = {}
    numbered = []
    for tombstone in own:
        revision = numbers.setdefault((tombstone.salt, tombstone.origin), len(numbers) + 1)
        numbered.append(tombstone._replace(revision=revision))
        has_old_keys = upgrade.has_old_keys(tombstone)
        salts = salts.with_those_of(Salt(tombstone.salt or "", has_old_keys), DEFAULT_AGENT)
    return Remains(salts, numbered, len(numbers))


def deleted_agents(home: str, folder: str) -> list[str]:
    """Those of a user's agents of which nothing is left but their forgets."""
    agents = Sidecar(locate.path_in(home, folder, None)).agents_with_forgets()
    present = {(place.agent or DEFAULT_AGENT).lower() for place in locate.places_of(home, folder)}
    return [agent for agent in agents if agent not in present]


def _kept_for(bucket: Bucket) -> Iterator[Tombstone]:
    path = Sidecar(bucket.manifest, bucket.agent).forgets
    if file := fs.read(path):
        try:
            for tombstone in codec.parse(file.raw):
                yield from_json(tombstone)._replace(agent=DEFAULT_AGENT)
        except (UnreadableError, TypeError, KeyError, AttributeError):
            advice = "Remove it, and run that `forget` again."
            raise UnreadableError(f"this record of forgets is damaged. {advice}", path) from None
