"""`watch`: reconciling memory files whenever they change."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from math import inf

import watchfiles

from memcli._core.errors import BusyError, MemcliError
from memcli._disk import fs
from memcli._disk.detect import is_folder
from memcli._disk.folder.bucket import Bucket
from memcli._disk.locate import has_memory
from memcli._store.results import Result
from memcli._store.store import Store

# One stuck lock must not hold up the other files for long.
_LOCK_PATIENCE = 1.0
_STEP_MS, _QUIET_MS = 40, 120

# By the real path of a file, the memories that a change to it may affect.
Targets = dict[str, set[str]]


Event = tuple[str, Result | MemcliError]  # a path, and a sync that changed something or failed


class Watcher:
    """Watches folders, not files: an atomic save replaces the file, and a new one has no inode yet.

    `places` lists the paths where a memory file is or may appear. `store_at` opens one.
    """

    def __init__(self, places: Callable[[], list[str]], store_at: Callable[[str], Store]):
        self._places, self._store_at = places, store_at
        self._expiries: dict[str, float] = {}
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
                paths = self._affected(targets, changed) | self._busy | self._expired()
                # What came just before the watch began raised no event.
                yield from self._sync_all(paths if turn else paths | self._unseen(targets), stop)
                if not is_ready:
                    on_ready()
                    is_ready = True
                has_new_folders = not turn and _folders_for(self._targets()) != folders
                if has_new_folders or any(_reshapes(path, folders) for path in changed):
                    break

    def _targets(self) -> Targets:
        targets: Targets = {}
        for path in self._places():
            for file in (path, Bucket.at(path).manifest):
                targets.setdefault(os.path.realpath(file), set()).add(path)
        return targets

    def _affected(self, targets: Targets, changed: set[str]) -> set[str]:
        """A sync touches a manifest, so there an event counts only if the bytes have changed."""
        pairs = ((file, path) for file in changed & targets.keys() for path in targets[file])
        return {path for file, path in pairs if self._is_unseen(path) or _is_json_file(path, file)}

    def _expired(self) -> set[str]:
        now = time.time()
        return {path for path, moment in self._expiries.items() if moment <= now}

    def _unseen(self, targets: Targets) -> set[str]:
        return set(filter(self._is_unseen, set().union(*targets.values())))

    def _is_unseen(self, path: str) -> bool:
        return _signature(path) != self._synced.get(path)

    def _sync_all(self, paths: set[str], stop: threading.Event) -> Iterator[Event]:
        for path in sorted(paths):
            if not stop.is_set():
                yield from self._sync(path)

    def _sync(self, path: str) -> Iterator[Event]:
        self._busy.discard(path)
        self._expiries.pop(path, None)
        self._synced[path] = _signature(path)
        is_agent = Bucket.at(path).manifest != path
        if is_agent and not (os.path.isdir(os.path.dirname(path)) or has_memory(path, True)):
            return  # it has been deleted, and its history with it
        try:
            store = self._store_at(path)
            result = store.sync({"timeout": _LOCK_PATIENCE}).result()
        except MemcliError as error:
            if isinstance(error, BusyError):
                self._busy.add(path)
            if self._failures.get(path) != error.cause:
                yield path, error
            self._failures[path] = error.cause
        else:
            self._failures.pop(path, None)
            if (moment := store.next_expiry()) < inf:
                self._expiries[path] = moment
            if result.changed:
                yield path, result


def _signature(path: str) -> object:
    try:
        if _is_folder(path):  # every commit to a folder changes its manifest
            manifest = fs.read(Bucket.at(path).manifest)
            # Deleting an agent is no commit.
            return manifest and (hash(manifest.raw), os.path.isdir(os.path.dirname(path)))
        return fs.signature(path)
    except (OSError, MemcliError) as error:
        return error  # equal to nothing, so a sync follows and reports it


def _is_json_file(path: str, file: str) -> bool:
    return file == os.path.realpath(path) and not _is_folder(path)


def _is_folder(path: str) -> bool:
    return is_folder(Bucket.at(path))


def _folders_for(targets: Targets) -> set[str]:
    """Each file's folder, and those above it in which users and agents come and go."""
    folders = set()
    for path in set(targets).union(*targets.values()):
        folder = os.path.dirname(path)
        folders |= {folder, os.path.join(folder, "users"), os.path.join(folder, "agents")}
        while not os.path.isdir(folder):
            folder = os.path.dirname(folder)
            folders.add(folder)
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
