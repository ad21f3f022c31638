"""`repair`: reading the memory in whatever state it is, and committing the mended one."""

import difflib
from contextlib import suppress
from typing import cast

from memcli._core import codec
from memcli._core.changes.change import Change, State
from memcli._core.document import as_document, empty_document
from memcli._core.embeddings import split_off
from memcli._core.errors import (
    DamageError,
    OtherFormatError,
    UnreadableError,
    bad_argument,
)
from memcli._disk import git
from memcli._disk.layout import StartOverError
from memcli._disk.states.base import DiskState
from memcli._preview.host import Host
from memcli._preview.service import host_of_memory
from memcli._repair.plan import mend, with_history, without_history
from memcli._repair.salvage import Salvage, salvage
from memcli._repair.unplaced import unplaced_texts
from memcli._store import moved_history
from memcli._store.request import Options, Step, Tidying, reconciling
from memcli._store.results import Result
from memcli._store.store import Store

# Comparing lines grows with their square.
_MOST_LINES_TO_ALIGN = 3000


def repair(store: Store, encoding: str | None, max_facts: int | None, options: Options) -> Result:
    if not (max_facts is None or (type(max_facts) is int and max_facts >= 0)):
        raise bad_argument("max_facts", f"is {max_facts!r}. Give a whole number, such as 100.")
    with store.explain_errors():
        limit = None if max_facts is None else host_of_memory(store, {}, {"max_facts": max_facts})
        job = _Repair(store, encoding, limit, dry=bool(options.get("dry_run")))
        job.note_left_behind(store.read_disk())  # now, since the write itself may bring it along
    receipt = store.write(job.plan, options, False, job.on_outside_write, Tidying.THOROUGH)
    result = receipt.result()
    if options.get("dry_run") and result.changed:
        before = job.original or codec.dump(receipt.outcome.state.document)
        after = codec.dump(receipt.outcome.change.document)
        result["diff"] = _difference(_lines(before), _lines(after))
    return result


def salvaged(disk: DiskState, encoding: str | None) -> Salvage:
    if disk.layout.facts_folder is None:
        return salvage(disk.reading.whole_file, encoding)
    from memcli._disk.folder.reading import FolderReading
    from memcli._repair.folder_salvage import salvage_folder

    last = disk.timeline().latest_document() if disk.history else {}
    return salvage_folder(cast(FolderReading, disk.reading), encoding, last)


class _Repair:
    """One repair. Its write may go round several times, and this keeps what each round found."""

    def __init__(self, store: Store, encoding: str | None, limit: Host | None, dry: bool) -> None:
        self._encoding = encoding and codec.encoding_of(b"", encoding)
        self._warn, self._limit, self._is_dry = store.warn, limit, dry
        self._file_flaws: list[str] = []
        self._history_flaws: dict[str, None] = {}  # in the order found, each once
        self.original: bytes | None = None  # if the memory is one file

    def note_left_behind(self, disk: DiskState) -> moved_history.LeftBehind | None:
        found = moved_history.find(disk)
        if found:
            self._history_flaws[
                f"its history was left behind in {found.sidecar.folder}: it is fetched"
            ] = None
        return found

    def on_outside_write(self, disk: DiskState) -> Step | None:
        """The change for a damaged file. A readable one takes the usual way, to `plan`."""
        reading = disk.reading
        if disk.history:
            disk.timeline()  # reads all of it: damage makes the write start over
        if (found := self.note_left_behind(disk)) and reading.access and not self._is_dry:
            moved_history.bring_along(disk, found, reading.access, self._warn)
            raise StartOverError
        if disk.history_error:
            self._history_flaws[
                f"its history is unreadable ({disk.history_error}): it starts anew"
            ] = None
        is_one_file = reading.originals() == [reading.fingerprint]
        self.original = reading.fingerprint if is_one_file else None
        try:
            disk.document  # noqa: B018 - raises if the file is damaged
        except DamageError as damage:
            return self._rescue(disk, damage)
        self._file_flaws = [f"{flaw.what}: {flaw.action}" for flaw in reading.flaws()]
        return reconciling(disk)

    def plan(self, state: State) -> Change:
        return self._mended(state, Change("repair", state.document))

    def _rescue(self, disk: DiskState, damage: DamageError) -> Step:
        if isinstance(damage, OtherFormatError) and not disk.history:
            raise damage
        found = _with_gits_base(salvaged(disk, self._encoding), disk.path)
        document, embeddings = split_off(found.document)
        found = found._replace(document=document)
        read = f"{damage.flaw}: it is rewritten with all that could be read"
        self._file_flaws = [
            "it has conflict markers: both sides are merged" if found.conflict else read
        ]
        self._file_flaws += found.guessed
        state = disk.state(stand_in=empty_document())
        if disk.history:
            arrival = disk.arrival(state, found.document)._replace(digest=None)
            change = with_history(state, found, arrival)
        elif found.is_memory:
            change = without_history(state, found)
            state = disk.state(stand_in=change.document)  # where history starts
        else:
            raise UnreadableError(
                "nothing in it looks like memory, and it has no history, so it is left as it is. "
                "Check the path, or put a backup in its place."
            )
        change = self._mended(state, change)
        texts = (self._decoded(raw) for raw in disk.reading.originals())
        details = dict(change.details or {})
        details["lost"] = list(
            dict.fromkeys([*details["lost"], *unplaced_texts(texts, state, change)])
        )
        return Step(
            state, change._replace(details=details, embeddings=embeddings), is_requested=True
        )

    def _decoded(self, raw: bytes) -> str:
        return raw.decode(codec.encoding_of(raw, self._encoding), "replace")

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
    before_part, after_part = before[start:end], after[start:end]
    lines = list(difflib.unified_diff(before_part, after_part, "now", "repaired", lineterm=""))
    if start or max(len(before), len(after)) > end:
        lines.append(f"(only lines {start + 1} to {end} are compared, and counted from there)")
    return lines
