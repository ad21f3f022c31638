"""`watch`: reconciling memory files whenever they change."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import watchfiles

from memcli._disk import fs
from memcli._model.values.errors import BusyError, MemcliError
from memcli._services.memory import Memory
from memcli._services.results import Result

# One stuck lock must not hold up the other files for long.
_LOCK_PATIENCE = 1.0
_STEP_MS, _QUIET_MS = 40, 120


class Event(NamedTuple):
    path: str
    outcome: Result | MemcliError


class Watcher:
    """Watches folders, not files: an atomic save replaces the file, and a new one has no inode yet.

    `places` lists the paths where a memory file is or may appear.
    """

    def __init__(self, places: Callable[[], list[str]], open_memory: Callable[[str], Memory]):
        self._places, self._open = places, open_memory
        self._failures: dict[str, str] = {}
        self._synced: dict[str, object] = {}
        self._busy: set[str] = set()

    def events(self, stop: threading.Event, on_ready: Callable[[], None]) -> Iterator[Event]:
        is_ready = False
        while not stop.is_set():
            targets = self._targets()
            yield from self._sync_all(self._unseen(targets), stop)
            folders = _folders_for(targets)
            for turn, changed in enumerate(_changes(folders, stop)):
                paths = {targets[path] for path in changed & targets.keys()} | self._busy
                # What came just before the watch began raised no event.
                yield from self._sync_all(paths if turn else paths | self._unseen(targets), stop)
                if not is_ready:
                    on_ready()
                    is_ready = True
                if any(_reshapes(path, folders) for path in changed) or (
                    not turn and _folders_for(self._targets()) != folders
                ):
                    break

    def _targets(self) -> dict[str, str]:
        return {os.path.realpath(path): path for path in self._places()}

    def _unseen(self, targets: dict[str, str]) -> set[str]:
        return {path for path in targets.values() if _signature(path) != self._synced.get(path)}

    def _sync_all(self, paths: set[str], stop: threading.Event) -> Iterator[Event]:
        for path in sorted(paths):
            if not stop.is_set():
                yield from self._sync(path)

    def _sync(self, path: str) -> Iterator[Event]:
        self._busy.discard(path)
        self._synced[path] = _signature(path)
        try:
            result = self._open(path).sync(timeout=_LOCK_PATIENCE)
        except MemcliError as error:
            if isinstance(error, BusyError):
                self._busy.add(path)
            if self._failures.get(path) != error.cause:
                yield Event(path, error)
            self._failures[path] = error.cause
        else:
            self._failures.pop(path, None)
            if result.changed:
                yield Event(path, result)


def _signature(path: str) -> object:
    try:
        return fs.signature(path)
    except OSError as error:
        return error  # equal to nothing, so a sync follows and reports it


def _folders_for(targets: dict[str, str]) -> set[str]:
    """Each file's folder, and those above it in which users and agents come and go."""
    folders = set()
    for path in (*targets, *targets.values()):
        folder = os.path.dirname(path)
        folders |= {folder, os.path.join(folder, "users"), os.path.join(folder, "agents")}
        while not os.path.isdir(folder):
            folders.add(folder := os.path.dirname(folder))
    return {os.path.realpath(folder) for folder in folders if os.path.isdir(folder)}


def _reshapes(path: str, folders: set[str]) -> bool:
    is_new = os.path.isdir(path) and not path.endswith(".memcli")
    return is_new or path in folders or os.path.islink(path)


def _changes(folders: set[str], stop: threading.Event) -> Iterator[set[str]]:
    """Paths that changed. In a quiet moment an empty set, which shows that the watch is on."""
    try:
        with suppress(FileNotFoundError):  # a folder went away: the caller starts again
            for changes in watchfiles.watch(
                *folders,
                watch_filter=None,
                debounce=_STEP_MS,
                step=_STEP_MS,
                stop_event=stop,
                rust_timeout=_QUIET_MS,
                yield_on_timeout=True,
                recursive=False,
                ignore_permission_denied=True,
            ):
                yield {path for _, path in changes}
    except OSError as error:
        raise fs.explain(error) from error
