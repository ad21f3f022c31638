"""`repair`: joining what is on disk, whatever its state, to the model's mending."""

import difflib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

from memcli._disk import git
from memcli._disk.layout import StartOverError
from memcli._model.changes.change import Change, State
from memcli._model.damage.repairs import mend, with_history, without_history
from memcli._model.damage.salvage import Salvage, salvage
from memcli._model.prompt.report import Host
from memcli._model.values import codec
from memcli._model.values.document import as_document, empty_document
from memcli._model.values.errors import DamageError, InvalidError, OtherFormatError, UnreadableError
from memcli._services.previewing import host_of_memory
from memcli._services.results import Result, result_of
from memcli._store import stranded
from memcli._store.request import Step, Tidying, reconciling
from memcli._store.sighting import Sighting
from memcli._store.store import Store

# Comparing lines grows with their square.
_MOST_LINES_TO_ALIGN = 3000


def repair(
    store: Store, encoding: str | None, max_facts: int | None, options: Mapping[str, Any]
) -> Result:
    if not (max_facts is None or (type(max_facts) is int and max_facts >= 0)):
        raise InvalidError(f"max_facts is {max_facts!r}. Give a whole number, such as 100.")
    with store.explained():
        limit = None if max_facts is None else host_of_memory(store, {}, {"max_facts": max_facts})
        job = _Repair(store, encoding, limit, is_dry=bool(options.get("dry_run")))
        job.note_stranded(store.look())  # the write itself may bring it along before `intake`
    receipt = store.write(job.plan, options, intake=job.intake, tidying=Tidying.THOROUGH)
    result = result_of([*receipt.reconciled, receipt.outcome])
    if options.get("dry_run") and result.changed:
        before = job.original or codec.dump(receipt.outcome.state.document)
        after = codec.dump(receipt.outcome.change.document)
        result["diff"] = _difference(_lines(before), _lines(after))
    return result


def salvaged(seen: Sighting, encoding: str | None) -> Salvage:
    if seen.layout.agent is None:
        return salvage(seen.reading.fingerprint or b"", encoding)
    from memcli._disk.folder.reading import FolderReading
    from memcli._disk.folder.salvaging import salvage_folder

    last = seen.timeline().latest_document() if seen.history else {}
    return salvage_folder(cast(FolderReading, seen.reading), encoding, last)


class _Repair:
    """One repair. Its write may go round several times, and this keeps what each round found."""

    def __init__(
        self, store: Store, encoding: str | None, limit: Host | None, is_dry: bool
    ) -> None:
        self._encoding = encoding and codec.encoding_of(b"", encoding)
        self._warn, self._limit, self._is_dry = store.warn, limit, is_dry
        self._file_flaws: list[str] = []
        self._history_flaws: dict[str, None] = {}  # in the order found, each once
        self.original: bytes | None = None  # if the memory is one file

    def note_stranded(self, seen: Sighting) -> stranded.Stranded | None:
        found = stranded.find(seen)
        if found:
            self._history_flaws[f"its history was left behind in {found.sidecar.folder}"] = None
        return found

    def intake(self, seen: Sighting) -> Step | None:
        """The change for a damaged file. A readable one takes the usual way, to `plan`."""
        reading = seen.reading
        if seen.history:
            seen.timeline()  # reads all of it: damage makes the write start over
        if (found := self.note_stranded(seen)) and reading.access and not self._is_dry:
            stranded.bring_along(seen, found, reading.access, self._warn)
            raise StartOverError
        if seen.history_error:
            self._history_flaws[f"its history is unreadable ({seen.history_error})"] = None
        self.original = (
            reading.fingerprint if reading.originals() == [reading.fingerprint] else None
        )
        try:
            seen.document  # noqa: B018 - raises if the file is damaged
        except DamageError as damage:
            return self._rescue(seen, damage)
        self._file_flaws = [flaw.what for flaw in reading.flaws()]
        return reconciling(seen)

    def plan(self, state: State) -> Change:
        return self._mended(state, Change("repair", state.document))

    def _rescue(self, seen: Sighting, damage: DamageError) -> Step:
        if isinstance(damage, OtherFormatError) and not seen.history:
            raise damage
        found = _with_gits_base(salvaged(seen, self._encoding), seen.path)
        self._file_flaws = ["it has conflict markers" if found.conflict else damage.flaw]
        state = seen.state(stand_in=empty_document())
        if seen.history:
            arrival = seen.arrival(state, found.document)._replace(digest=None)
            change = with_history(state, found, arrival)
        elif found.is_memory:
            change = without_history(state, found)
            state = seen.state(stand_in=change.document)  # where history starts
        else:
            raise UnreadableError(
                "nothing in it looks like memory, and it has no history, so it is left as it is. "
                "Check the path, or put a backup in its place."
            )
        return Step(state, self._mended(state, change), is_requested=True)

    def _mended(self, state: State, change: Change) -> Change:
        return mend(state, change, self._file_flaws, list(self._history_flaws), self._limit)


def _with_gits_base(found: Salvage, path: str) -> Salvage:
    """Until a conflict is resolved, git's index has what both sides started from."""
    if found.conflict and found.is_whole and (raw := git.blob(path, ":1")):
        with suppress(UnreadableError):
            base = as_document(codec.parse(raw))
            return found._replace(conflict=found.conflict._replace(base=base))
    return found


def _lines(raw: bytes) -> list[str]:
    return raw.decode(codec.encoding_of(raw), "backslashreplace").splitlines()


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
