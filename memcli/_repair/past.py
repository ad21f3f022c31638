"""What history knows to be out of date, for repairing a file whose base is unknown."""

from collections.abc import Iterable
from typing import Any

from memcli._core.codec import dump_line
from memcli._core.document import id_of, is_forgotten, summaries_of
from memcli._core.history import delta as deltas
from memcli._core.history.timeline import Record


class Past:
    """The values that these records changed, and the facts that they deleted."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.deleted_ids: set[str] = set()
        self._values: set[tuple[str, str, bytes]] = set()
        self._unknown: set[str] = set()  # facts that were forgotten, so may have had any value
        for record in records:
            delta = record["delta"]
            self._note("", {**delta["before"], **summaries_of(delta["before"])})
            for old in (*deltas.deleted(delta), *(old for old, _ in deltas.updated(delta))):
                self._note(id_of(old), old if isinstance(old, dict) else {})
                if is_forgotten(old):
                    self._unknown.add(id_of(old))
            self.deleted_ids.update(filter(None, map(id_of, deltas.deleted(delta))))
            self.deleted_ids.difference_update(map(id_of, deltas.added(delta)))

    def had(self, owner: str, key: str, value: Any) -> bool:
        """`owner` is a fact's id, or "" for a summary or another key of the document."""
        is_unknown = bool(owner) and owner in self._unknown
        return is_unknown or (owner, key, dump_line(value)) in self._values

    def _note(self, owner: str, values: dict[str, Any]) -> None:
        self._values.update((owner, key, dump_line(value)) for key, value in values.items())
