"""`restore`: reading one user from an archive, and committing each memory as a new revision.

A memory that is not there at all gets the archive's history first, so that it moves whole.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from tempfile import TemporaryDirectory
from typing import NamedTuple, cast

from memcli._backup import archive, plan
from memcli._backup.archive import Contents, Listed
from memcli._backup.plan import Saved, UsersForgets
from memcli._core.changes.change import Change, Recording, State
from memcli._core.document import Document, empty_document, facts_of
from memcli._core.errors import (
    BusyError,
    DamageError,
    MemcliError,
    NotFoundError,
    Notice,
    OtherFormatError,
)
from memcli._core.history.digests import Salt
from memcli._core.history.joining import with_holds
from memcli._core.history.ledger import Ledger
from memcli._core.history.timeline import Record, is_own, start_record
from memcli._core.history.tombstones import DEFAULT_AGENT, Tombstone, Tombstones
from memcli._core.summaries import summaries_of
from memcli._disk import fs, history, locate, ownership
from memcli._disk.detect import JSON_MARKER
from memcli._disk.folder.bucket import Bucket
from memcli._disk.folder.layout import Folder
from memcli._disk.folder.reading import FolderReading
from memcli._disk.json_file import JsonFile
from memcli._disk.layout import Layout, StartOverError
from memcli._disk.locate import Located
from memcli._disk.sidecar import MARKS, Sidecar
from memcli._store.cleanup import SidecarCleanup
from memcli._store.commit import after_commit
from memcli._store.disk_state import DiskState
from memcli._store.erasing import without_what_is_owed
from memcli._store.request import Options, Step, reconciling, unchanged
from memcli._store.results import Fact, Result, result_of
from memcli._store.store import Store

_FORGETS_UNKNOWN = Notice(
    "forgets_unknown",
    "this agent is gone, and with it the record of what it forgot after the backup. "
    "Run any such `forget` again.",
)
_SUMMARIES_LEFT_OUT = Notice(
    "summaries_left_out",
    "here an agent has its user's summaries, so its own in the backup are left out.",
)


class Source(NamedTuple):
    """One memory of an archive, as it was read."""

    disk: DiskState
    saved: Saved
    trouble: list[Notice]

    @property
    def is_on_folder(self) -> bool:
        return self.disk.layout.agent is not None

    @property
    def user_id(self) -> str | None:
        reading = self.disk.reading
        return reading.owner if isinstance(reading, FolderReading) else None


@contextmanager
def unpacked(contents: Contents, user: Listed) -> Iterator[list[Located]]:
    """One user's memories, in a private folder that lasts as long as this block."""
    with TemporaryDirectory(prefix="memcli-restore-") as temporary:
        archive.unpack(contents.path, user, home := os.path.join(temporary, "home"))
        places = locate.places_of(home, user.folder.removeprefix("users/") or None, True)
        yield [place for place in places if locate.has_memory(place.path, or_history=True)]


def read_source(place: Located, contents: Contents) -> Source:
    store, trouble = Store(place.path, on_warning=lambda notice: None), []
    try:
        with store.explain_errors():
            disk = store.read_disk(whole=True)
            document, is_whole = _saved_document(store, disk)
    except MemcliError as error:
        name = place.path.partition(f"{os.sep}home{os.sep}")[2]
        what = error.flaw if isinstance(error, DamageError) else error.cause.partition(". ")[0]
        error.cause = f"{name} cannot be read: {what}. Take it out with tar, and mend it there."
        error.path = contents.path
        raise
    if not is_whole:
        message = "its file is damaged or missing in the backup, so history has filled in for it"
        trouble.append(Notice("saved_damaged", message))
    if disk.history_error:
        message = "its history is damaged in the backup, and only its intact holds come along"
        trouble.append(Notice("saved_damaged", message))
    is_deleted = disk.agent != DEFAULT_AGENT and not cast(Folder, disk.layout).has_facts_folder()
    return Source(disk, Saved(None if is_deleted else document, _tombstones_of(disk)), trouble)


class UserRestore:
    """Restores one user's memories, the default agent's first.

    Unless they are `all_of_them`, a history that the user's agents share cannot come along.
    """

    def __init__(
        self, contents: Contents, saved: list[Located], options: Options, all_of_them: bool
    ) -> None:
        self._saved = saved
        self._options, self._all_of_them = options, all_of_them
        self._is_new_user: bool | None = None
        self._has_shared_history = False
        self._had_a_folder = False
        self.source = cache(partial(read_source, contents=contents))

    def memory(self, store: Store, source: Source) -> Result | None:
        """None if the archive has only the past of a deleted agent, and no more is needed."""
        with store.explain_errors():
            layout = self._layout(store, source)
            is_agent = locate.is_agent_folder(os.path.dirname(store.path))
            is_shared = is_agent and bool(layout.agent or source.is_on_folder)
            saved = source.saved._replace(has_its_summaries=not is_shared)
            is_absent = _is_absent(layout)
            forgets = self._users_forgets(store) if is_agent else None
            is_moved = self._is_moved(layout, source, is_absent and not forgets)
            if saved.document is None and (is_moved or not layout.agent):
                return None
            for notice in source.trouble:
                store.warn(notice)
            if is_agent and is_absent and self._had_a_folder and not layout.agent:
                store.warn(_FORGETS_UNKNOWN)
            if is_shared and not source.is_on_folder and _has_other_summaries(source, layout):
                store.warn(_SUMMARIES_LEFT_OUT)
            if is_absent and not self._options.get("dry_run"):
                _begin(
                    store, layout, source, store.timeout_from(self._options), with_history=is_moved
                )
        job = _Job(store, source._replace(saved=saved), forgets, is_moved)
        result = job.run(self._options, is_absent)
        return result if result.changed or saved.document is not None else None

    def _users_forgets(self, agents: Store) -> UsersForgets | None:
        disk = Store(Bucket.at(agents.path).manifest).read_disk(whole=True)
        if not (disk.history and disk.timeline().tombstones.erased.own):
            return None
        saved = Saved(None, Tombstones([], Salt("")))
        for place in (place for place in self._saved if place.agent is None):
            with suppress(MemcliError):  # it has been told, and then every forget counts
                saved = self.source(place).saved
        forgets = UsersForgets.of(disk.timeline(), saved)
        return forgets if forgets.tombstones.own else None

    def _layout(self, store: Store, source: Source) -> Layout:
        """A user who is new here keeps their layout. deer-flow migrates JSON files itself."""
        bucket, layout = Bucket.at(store.path), store.layout()
        is_missing = not any(map(locate.has_memory, (it.address for it in bucket.agents())))
        if self._is_new_user is None:
            self._had_a_folder = os.path.isdir(bucket.root)
            self._is_new_user = is_missing and not Sidecar(bucket.manifest).names()
        takes_json = os.path.exists(os.path.join(bucket.home, JSON_MARKER))
        if bucket.manifest_name != locate.FILE_NAME or takes_json:
            return layout
        if source.is_on_folder and not layout.agent and (is_missing or self._is_new_user):
            store.layout = partial(Folder, store.path, store.user)
        elif layout.agent and not source.is_on_folder and self._is_new_user:
            store.layout = partial(JsonFile, store.path)
        return store.layout()

    def _is_moved(self, layout: Layout, source: Source, may_begin: bool) -> bool:
        if not source.disk.history or layout.agent != source.disk.layout.agent:
            return False
        if layout.agent == DEFAULT_AGENT:
            self._has_shared_history = may_begin and self._all_of_them
        return self._has_shared_history if layout.agent else may_begin


class _Job:
    """The commit for one memory, and then the holds that it lacks."""

    def __init__(
        self, store: Store, source: Source, of_its_user: UsersForgets | None, is_moved: bool
    ) -> None:
        self._store, self._source, self._saved = store, source, source.saved
        self._of_its_user, self._is_moved = of_its_user, is_moved
        self._normalize: Callable[[Document, Document], Document] = store.layout().normalize
        self._holds: list[Tombstone] = []  # those of the backup that have yet to be added

    def run(self, options: Options, is_absent: bool) -> Result:
        store = self._store

        def planned(state: State) -> Change:
            return self._plan(state).recorded_if(is_absent and self._saved.document is not None)

        outcome = store.write(planned, options, True, self._on_outside_write).outcome
        result = Result(result_of([outcome]), moved=self._is_moved)
        if self._is_moved:  # by its history it had these all along
            result["added"] = list(map(Fact, facts_of(outcome.change.document)))
        if result["holds"] and not options.get("dry_run"):
            with after_commit(store.warn, "restoring"):
                store.write(unchanged, {"timeout": options.get("timeout")}, True, self._hold)
        return result

    def _plan(self, state: State) -> Change:
        self._holds = plan.missing_holds(state, self._saved)
        change = plan.put_back(state, self._saved, self._normalize, self._of_its_user)
        if self._is_moved:  # a dry run has no history yet
            return change._replace(notices=(), details={"holds": 0})
        return change

    def _on_outside_write(self, disk: DiskState) -> Step | None:
        """Files that are not there yet, or are damaged, give way to the last commit."""
        is_lacking = not (disk.is_in_step or disk.reading.fingerprint)
        if is_lacking and (self._is_moved or self._was_being_moved(disk)):
            self._is_moved = True
            state = disk.state()
            return Step(state, self._plan(state).recorded_if(True), is_requested=True)
        try:
            disk.document  # noqa: B018 - raises if it is damaged
        except DamageError as damage:
            if self._saved.document is None or isinstance(damage, OtherFormatError):
                raise
            state = disk.state(stand_in=empty_document())
            change = self._plan(state)._replace(recording=Recording.REWRITING_DAMAGE)
            return Step(state, change, is_requested=True)
        return reconciling(disk)

    def _was_being_moved(self, disk: DiskState) -> bool:
        """Whether it has the backup's history and no files, as an interrupted move leaves it."""
        saved = self._source.disk
        if not saved.history or (disk.exists and disk.restored_to != 0):
            return False
        return disk.timeline().newest(is_own) == saved.timeline().newest(is_own)

    def _hold(self, disk: DiskState) -> None:
        """Under the lock: add the backup's holds to history, and erase what it had forgotten."""
        assert disk.history and disk.reading.access
        if self._holds:
            ledger, revision = disk.history.ledger.with_checkpoint(), disk.history.head["revision"]
            holds: list[Tombstone] = [{**it, "revision": revision} for it in self._holds]
            ledger = with_holds(ledger, holds, self._saved.tombstones.salt, disk.agent)
            made: Record = {**start_record(revision, "", disk.agent), "tombstones": holds}
            forgets = [made] if any(tombstone.get("erased") for tombstone in holds) else []
            SidecarCleanup(disk, disk.reading.access, self._store.warn).take_over(ledger, forgets)
            self._holds = []
            raise StartOverError


def restore_one(store: Store, path: str, options: Options) -> Result:
    """Restore a memory from the same user's and agent's, or from an archive's only user."""
    contents, place = archive.check(path), locate.place_of(store.path)[1]
    wanted = f"users/{place.user}" if place.user else ""
    users = [user for user in contents.users if user.folder == wanted]
    if not (place.user or users or contents.users[1:]):
        users = contents.users
    agent = Bucket.at(store.path).agent
    for user in users:
        with unpacked(contents, user) as places:
            for found in (it for it in places if (it.agent or DEFAULT_AGENT).lower() == agent):
                job = UserRestore(contents, places, options, all_of_them=not places[1:])
                if (source := job.source(found)).saved.document is not None and (
                    result := job.memory(store, source)
                ):
                    return result
    raise NotFoundError(f"it has no backup of {store.path}. `tar -tf` lists what it has.", path)


def _saved_document(store: Store, disk: DiskState) -> tuple[Document, bool]:
    """What the memory says, and whether that is from its own files and not from its last commit."""
    try:
        document = store.view(disk).document
    except DamageError:
        if not disk.history:
            raise
        return disk.state().document, False
    if disk.reading.access or not disk.history:
        return document, True
    # On the folder only the manifest may be missing.
    return disk.state().document | ({"facts": document["facts"]} if disk.exists else {}), False


def _tombstones_of(disk: DiskState) -> Tombstones:
    if disk.history:
        return disk.history.ledger.tombstones_of(disk.agent)
    salts, tombstones, _ = disk.remains
    saved = Ledger(salts, [], 0, tombstones, dict).tombstones_of(disk.agent)
    return saved if tombstones else Tombstones([], Salt(""))


def _has_other_summaries(source: Source, layout: Layout) -> bool:
    present = summaries_of(cast(FolderReading, layout.read()).manifest.fields)
    saved = summaries_of(source.saved.document or {})
    return any(text not in ("", present[name]) for name, text in saved.items())


def _is_absent(layout: Layout) -> bool:
    return not (layout.exists() or os.path.lexists(layout.sidecar.history))


def _begin(store: Store, layout: Layout, source: Source, wait: float, with_history: bool) -> None:
    """Prepare for a memory's first commit: who may read it, and its history."""
    ownership.refuse(layout.obstacles())
    layout.make_folders(store.warn)
    with layout.locked(wait, store.warn) as access:
        if not _is_absent(layout):
            raise BusyError("it was created while it was being restored. Run this again.")
        access = _no_more_readable(access, source.disk.reading.access)
        for lock in layout.lock_files():  # a new memory takes the mode of its lock
            ownership.give(lock, access)
        if with_history and (log := source.disk.history):
            layout.sidecar.create(access)
            saved = source.disk.layout.sidecar
            for name in saved.names():
                if name.startswith(MARKS) and (file := fs.read(saved.path_of(name))):
                    fs.rewrite(layout.sidecar.path_of(name), file.raw, access.for_companion())
            ledger = without_what_is_owed(log)
            history.write(layout.sidecar.history, ledger, log.head, access.for_companion())


def _no_more_readable(access: fs.Access, saved: fs.Access | None) -> fs.Access:
    closed = [mask for mask in (0o070, 0o007) if saved and not saved.mode & mask]
    return access._replace(mode=access.mode & ~sum(closed))
