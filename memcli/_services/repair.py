"""`repair`: joining what is on disk, whatever its state, to the model's mending."""

import difflib
from collections.abc import Mapping
from typing import Any

from memcli._model.changes.change import Change, State
from memcli._model.damage.repairs import in_usual_shape, mend, restored
from memcli._model.damage.salvage import salvage
from memcli._model.values import codec
from memcli._model.values.errors import DamageError, UnreadableError
from memcli._services.doctor import file_flaws
from memcli._services.results import Result, result_of
from memcli._store.sighting import Sighting
from memcli._store.store import Receipt

# Comparing lines grows with their square.
_MOST_LINES_TO_ALIGN = 3000


class Repair:
    def __init__(self, encoding: str | None) -> None:
        self._encoding = encoding and codec.encoding_of(b"", encoding)
        self._file_flaws: list[str] = []
        self._original = b""

    def rescue(self, seen: Sighting) -> tuple[State, Change] | None:
        """The change for a damaged file. A readable one takes the usual way, to `plan`."""
        self._original = seen.raw or b""
        try:
            self._file_flaws = [flaw.what for flaw in file_flaws(seen)]
            seen.document  # noqa: B018 - raises if the file is damaged
            return None
        except DamageError as error:
            damage = error
        assert seen.file
        salvaged = salvage(seen.file.raw, self._encoding)
        state = seen.state(stand_in=in_usual_shape(salvaged))
        if seen.history:
            found = restored(state, salvaged, seen.file.stat.st_mtime)
        elif salvaged.is_memory:
            found = Change("repair", state.document, details={"lost": salvaged.lost})
        else:
            raise UnreadableError(
                "nothing in it looks like memory, and it has no history, so it is left as it is. "
                "Check the path, or put a backup in its place."
            )
        return state, mend(state, found, [damage.flaw])

    def plan(self, state: State) -> Change:
        return mend(state, Change("repair", state.document), self._file_flaws)

    def result(self, receipt: Receipt, options: Mapping[str, Any]) -> Result:
        result = result_of([*receipt.reconciled, receipt.outcome])
        if options.get("dry_run") and result.changed:
            before = self._original.decode(codec.encoding_of(self._original), "backslashreplace")
            after = codec.dump(receipt.outcome.change.document).decode()
            result["diff"] = _difference(before.splitlines(), after.splitlines())
        return result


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
