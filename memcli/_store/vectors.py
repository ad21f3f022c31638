"""Keeping the sidecar's embeddings in step with the facts, under the lock."""

from memcli._core.document import facts_of
from memcli._core.embeddings import (
    Embedding,
    Embeddings,
    Wording,
    embeddings_of,
    in_field,
    wording_of,
)
from memcli._core.facts import id_of
from memcli._core.history.ledger import Ledger
from memcli._disk import fs, history, vector_file
from memcli._disk.history import HistoryFile
from memcli._disk.states.base import DiskState
from memcli._store.outcome import Outcome


def store_new(disk: DiskState, outcome: Outcome, access: fs.Access) -> None:
    """Before the commit point, so that no reader finds a fact before its embedding."""
    brought, embedded = outcome.change.embeddings, disk.reading.embedded
    if not (brought or embedded):
        return
    stored, facts = disk.stored_vectors, facts_of(outcome.change.document)
    # What the change has left out may be a forgotten text. Its embedding must not be kept either.
    ids = {fact_id for fact_id, _ in brought}
    taken = {wording_of(fact) for fact in facts if id_of(fact) in ids}
    new = {key: it for key, it in brought.items() if key in taken and stored.get(key) != it}
    if embedded:
        known = set(map(wording_of, (*facts_of(outcome.state.document), *facts)))
        new = _lacking(disk, {key: it for key, it in embedded.items() if key in known}) | new
    if new:
        disk.layout.sidecar.create(access)
        vector_file.append(
            disk.layout.sidecar.vectors, new, map(wording_of, facts), access.for_companion()
        )


def follow_history(disk: DiskState, old: HistoryFile, new: Ledger, access: fs.Access) -> None:
    """Before history is rewritten: keep the embeddings of the texts that it will still have."""
    path, access = disk.layout.sidecar.vectors, access.for_companion()
    if old.is_outdated:
        embedded = embeddings_of(history.facts_with_embeddings(old.path), in_field)
        if lacking := _lacking(disk, embedded):
            vector_file.append(path, lacking, map(wording_of, new.versions()), access)
    vector_file.keep_only(path, map(wording_of, new.versions()), access)


def _lacking(disk: DiskState, embeddings: Embeddings) -> dict[Wording, Embedding]:
    return {key: it for key, it in embeddings.items() if disk.stored_vectors.get(key) is None}
