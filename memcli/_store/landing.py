"""Telling whether a commit that was never marked as done got past its commit point."""

from memcli._disk import fs
from memcli._disk.sidecar import Sidecar
from memcli._model.history.digests import Salt
from memcli._model.history.timeline import Record


def has_left_staging(sidecar: Sidecar, salt: Salt, record: Record) -> bool:
    """Only the commit point takes a commit's staged file away."""
    staged = fs.read(sidecar.staged(record["id"]))
    return staged is None or salt.of_bytes(staged.raw) != record.get("staged", record["digest"])
