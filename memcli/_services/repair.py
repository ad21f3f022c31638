"""`repair`: joining what is on disk, whatever its state, to the model's mending."""

import difflib
from collections.abc import Mapping
from typing import Any

from memcli._model.changes.change import Change, State
from memcli._model.damage.repairs import in_usual_shape, mend, restored
from memcli._model.values import codec
from memcli._model.values.errors import DamageError, UnreadableError
from memcli._services.results import Result, result_of
from memcli._store.request import Step, reconciling
from memcli._store.sighting import Sighting
from memcli._store.store import Store

# Comparing lines grows with their square.
_MOST_LINES_TO_ALIGN = 3000


def repair(store: Store, encoding: str | None, options: Mapping[str, Any]) -> Result:
    job = _Repair(encoding)
    receipt = store.write(job.plan, options, intake=job.intake)
    result = result_of([*receipt.reconciled, receipt.outcome])
    if options.get("dry_run") and result.changed:
        before = job.original.decode(codec.encoding_of(job.original), "backslashreplace")
        after = codec.dump(receipt.outcome.change.document).decode()
        result["diff"] = _difference(before.splitlines(), after.splitlines())
    return result


class _Repair:
    def __init__(self, encoding: str | None) -> None:
        self._encoding = encoding and codec.encoding_of(b"", encoding)
        self._file_flaws: list[str] = []
        self.original = b""

    def intake(self, seen: Sighting) -> Step | None:
        """The change for a damaged file. A readable one takes the usual way, to `plan`."""
        if seen.history:
            seen.history.timeline()  # reads all of it: damage makes the write start over
        self.original = b"".join(seen.reading.originals())
        try:
            seen.document  # noqa: B018 - raises if the file is damaged
            self._file_flaws = [flaw.what for flaw in seen.reading.flaws()]
            return reconciling(seen)
        except DamageError as error:
            damage = error
        last = seen.history.timeline().latest_document() if seen.history else None
        salvaged = seen.reading.salvaged(self._encoding, last)
        state = seen.state(stand_in=in_usual_shape(salvaged))
        if seen.history:
            found = restored(state, salvaged, seen.reading.written)
        elif salvaged.is_memory:
            found = Change("repair", state.document, details={"lost": salvaged.lost})
        else:
            raise UnreadableError(
                "nothing in it looks like memory, and it has no history, so it is left as it is. "
                "Check the path, or put a backup in its place."
            )
        return Step(state, mend(state, found, [damage.flaw]), is_requested=True)

    def plan(self, state: State) -> Change:
        return mend(state, Change("repair", state.document), self._file_flaws)


def _difference(before: list[str], after: list[str]) -> list[str]:
    pairs = zip(before, after, strict=False)
    start = next((n for n, (old, new) in enumerate(pairs) if old != new), 0)
    start = max(0, start - 3) if len(before) > _MOST_LINES_TO_ALIGN else 0
    end = start + _MOST_LINES_TO_ALIGN
    lines = list(
        difflib.unified_diff(before[start:end], after[start:end], "now", "repaired", lineterm="")
    )
    if start or max(len(before), len(after)) > end:
        lines.append(f"(only lines {start + 1} to {end} are compared, and counted from there)")
    return lines
