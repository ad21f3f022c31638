"""`restore`: deciding how each of a user's memories arrives, and in which layout.

A memory that is not there at all gets the archive's history first, so that it moves whole.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from functools import cache, partial

from memcli._backup import archive
from memcli._backup.absent_agents import NO_SUCH_AGENT, AbsentAgents, erase_if_absent
from memcli._backup.archive import Contents, Listed
from memcli._backup.committing import MemoryRestore
from memcli._backup.common_past import CommonPast
from memcli._backup.deleted_accounts import DeletedAccounts, EarlierAccounts
from memcli._backup.inheriting import inherit
from memcli._backup.later_forgets import OtherForgets, UsersForgets
from memcli._backup.placement import Placement, Turn
from memcli._backup.saved import NO_TOMBSTONES, THE_NAMED_USER, Saved, Whose, forgets_since
from memcli._backup.sources import Source, read_source, unpacked
from memcli._backup.workspace import workspace
from memcli._core.document import DEFAULT_AGENT, entries_of, is_blank
from memcli._core.errors import (
    BusyError,
    InvalidError,
    MemcliError,
    NotFoundError,
    Notice,
    Warn,
)
from memcli._core.history.digests import Salts
from memcli._core.history.standing import for_later_agents, for_one_agent
from memcli._core.history.tombstone import is_clear
from memcli._core.history.tombstones import Tombstones
from memcli._core.summaries.sections import sentences_in_summaries
from memcli._disk import fs, history, locate, ownership
from memcli._disk.arriving import ArrivingUser
from memcli._disk.folder.bucket import Bucket
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.layout import Layout
from memcli._disk.locate import Located
from memcli._disk.marks_file import copy_marks
from memcli._disk.sidecar import FORGETS, MARKS
from memcli._disk.states import kept_forgets
from memcli._store.erasure import without_what_is_owed
from memcli._store.request import Options
from memcli._store.results import Result
from memcli._store.store import Store

_FORGETS_UNKNOWN = Notice(
    "forgets_unknown",
    "this agent is gone. If an older memcli forgot something in it after the backup, that is back. "
    "Run any such `forget` again.",
)
_SUMMARIES_LEFT_OUT = Notice(
    "summaries_left_out",
    "here an agent has its user's summaries, so its own in the backup are left out. To keep "
    "them, read them where the backup is from, and add them to the user's with `summary`.",
)


class UserRestore:
    """Restores one user's memories, the default agent's before the other saved ones.

    Unless they are `all_of_them`, a history that the user's agents share cannot come along.
    """

    def __init__(
        self,
        contents: Contents,
        user: Listed,
        saved: list[Located],
        options: Options,
        known: KnownAccounts,
        all_of_them: bool,
        whose: Whose = THE_NAMED_USER,
    ) -> None:
        self._saved, self._options, self._all_of_them = saved, options, all_of_them
        self._user, self._whose = ArrivingUser(), whose
        self._absent = AbsentAgents(known, self._user, contents.path)
        self._has_shared_history = False
        self.source = cache(partial(read_source, contents=contents, user=user, whose=whose))
        self._earlier_accounts = EarlierAccounts()
        self._may_bring_history = True

    def heed_deleted_accounts(
        self, of_the_home: DeletedAccounts, placement: Placement, warn: Warn
    ) -> None:
        """Keep out what the user has erased under one of them. The backup's history has it too."""
        earlier = of_the_home.for_a_restore(placement, self._readable, warn)
        self._earlier_accounts = earlier
        if earlier.tidying:
            forgets = (earlier.forgets_for(agent, saved) for agent, saved in self._readable())
            self._may_bring_history = not any(forgets)

    def refuse_an_erasure_unasked(
        self, turns: list[Turn], store_at: Callable[[str], Store]
    ) -> None:
        """Raise if one of the `turns` would be refused, so that none of them is begun.

        Once one memory has taken an erasure over, the others would take it for their own.
        """
        if self._whose.is_named:
            return
        if not any(saved and self._has_a_new_clear(saved, path, store_at) for saved, path in turns):
            return
        rehearsal = copy(self)
        rehearsal._options = {**self._options, "dry_run": True}
        for saved, path in turns:
            try:
                rehearsal.take_turn(store_at(path), saved)
            except InvalidError:
                raise
            except MemcliError:
                pass  # the real turn will tell

    def take_turn(self, store: Store, saved: Located | None) -> Result | None:
        """Restore one of several memories from what is `saved` for it, if anything."""
        if saved is None:
            return self._pass_forgets_on(store, None)
        source, result = self.source(saved), None
        if source.saved.document is None and locate.has_memory(store.path):
            return self._pass_forgets_on(store, source)
        if self._all_of_them and self._is_skipped(store, source):
            store.warn(self._absent.notice_of_skipping(saved, _has_nothing_of_its_own(source)))
        else:
            result = self.memory(store, source)
        if self._has_shared_history and not self._options.get("dry_run"):
            erase_if_absent(store, self._options)
        return result

    def memory(self, store: Store, source: Source) -> Result | None:
        """None if the archive has only the past of a deleted agent, and no more is needed."""
        with store.explain_errors():
            if self._is_skipped(store, source):
                raise NotFoundError(f"{NO_SUCH_AGENT} Create it there first, and restore again.")
            layout, is_dry = self._layout(store, source), self._options.get("dry_run")
            is_agent = locate.is_agent_folder(os.path.dirname(store.path))
            is_shared = is_agent and (layout.is_shared or source.is_shared)
            has_summaries = not is_shared and store.reaches_summaries(layout)
            saved = source.saved._replace(has_its_summaries=has_summaries)
            is_absent = _is_absent(layout)
            forgets = self._users_forgets(store) if is_agent else None
            may_begin = is_absent and not (forgets or _has_later_forgets(store.path, saved))
            may_begin &= self._may_bring_history
            is_moved = self._is_moved(layout, source, may_begin)
            if saved.document is None and (is_moved or not layout.is_shared):
                return None
            for notice in source.trouble:
                store.warn(notice)
            is_gone = is_agent and is_absent and not (layout.is_shared or self._user.is_new)
            if is_gone and source.disk.history and source.disk.history.is_outdated:
                store.warn(_FORGETS_UNKNOWN)
            if is_shared and not source.is_shared and _has_other_summaries(source, layout):
                store.warn(_SUMMARIES_LEFT_OUT)
            if not is_dry:
                self._absent.make_folders(store, self._agents_to_come(store))
            if not is_dry and is_agent and layout.is_shared and saved.document is not None:
                _make_facts_folder(store.path)
            if not is_dry and is_absent:
                wait = store.timeout_from(self._options)
                _begin(store, layout, source, wait, with_history=is_moved)
            accounts = self._earlier_accounts.forgets_for(source.agent, saved)
        source = source._replace(saved=saved)
        if not is_dry and saved.document is not None:
            for account in accounts:
                inherit(store, source, account, self._options)
        job = MemoryRestore(store, source, OtherForgets(forgets, accounts), is_moved)
        result = job.run(self._options, is_absent)
        if self._all_of_them and not (is_dry or is_agent or layout.is_shared):
            with store.explain_errors():
                _bring_agents_forgets(layout, source)
        return result if result.changed or saved.document is not None else None

    def _readable(self) -> Iterator[tuple[str | None, Saved]]:
        """Each saved memory, by its agent."""
        for place in self._saved:
            with suppress(MemcliError):  # its turn will tell
                yield place.agent, self.source(place).saved

    def _has_a_new_clear(self, place: Located, path: str, store_at: Callable[[str], Store]) -> bool:
        """Whether the backup has a forget of everything that the memory at `path` lacks."""
        try:
            saved = self.source(place).saved
            return any(map(is_clear, saved.tombstones.unreleased.own)) and store_at(path).read(
                lambda state: bool(CommonPast(state, saved).erasures_of_everything), whole=True
            )
        except MemcliError:
            return False  # its turn will tell

    def _is_skipped(self, store: Store, source: Source) -> bool:
        with store.explain_errors():
            self._layout(store, source)  # which finds out whether the user is new
            return source.saved.document is not None and self._absent.is_skipped(store.path)

    def _agents_to_come(self, store: Store) -> Iterator[str]:
        own = Bucket.at(store.path).agent
        for path, _, agent in self._saved:
            is_wanted = self._all_of_them or agent == own
            if agent and is_wanted and os.path.isdir(os.path.dirname(path)):
                yield agent

    def _pass_forgets_on(self, store: Store, past: Source | None) -> Result | None:
        """Give an agent that the archive lacks what its user has forgotten for all agents.

        If the archive has its `past`, as a deleted agent's, the holds of that come along too.
        """
        users = next((self.source(it) for it in self._saved if it.agent is None), None)
        if not (source := past or users):
            return None
        with store.explain_errors():
            has_summaries = not store.layout().is_shared
        known = store.read(lambda state: state.tombstones.own, whole=True)
        forgets = for_later_agents(users.saved.tombstones.unreleased.own, known) if users else []
        holds = [*forgets, *(past.saved.tombstones.own if past else ())]
        if not holds:
            return None
        tombstones = Tombstones(list(map(for_one_agent, holds)), source.saved.tombstones.salt)
        source = source._replace(
            saved=Saved(None, tombstones, has_summaries, whose=source.saved.whose)
        )
        job = MemoryRestore(store, source, OtherForgets(), is_moved=False)
        result = job.run(self._options, is_absent=False)
        return result if result.changed else None

    def _users_forgets(self, agents: Store) -> UsersForgets | None:
        disk = Store(Bucket.at(agents.path).manifest).read_disk(whole=True)
        if not (disk.history and disk.timeline().tombstones.erasing.own):
            return None
        saved = Saved(None, NO_TOMBSTONES)
        for place in (place for place in self._saved if place.agent is None):
            with suppress(MemcliError):  # it has been told, and then every forget counts
                saved = self.source(place).saved
        forgets = UsersForgets.of(disk.timeline(), saved)
        return forgets if forgets.tombstones.own else None

    def _layout(self, store: Store, source: Source) -> Layout:
        found = store.layout()
        if other := self._user.layout_for(store.path, store.user, found, source.disk.layout):
            store.layout = other
            return other()
        return found

    def _is_moved(self, layout: Layout, source: Source, may_begin: bool) -> bool:
        """Whether it arrives with its history. A shared one comes with the default agent."""
        if not source.disk.history or layout.is_shared != source.is_shared:
            return False
        if not layout.is_shared:
            return may_begin
        if Bucket.at(layout.path).agent != source.disk.agent:
            return False
        if source.disk.agent == DEFAULT_AGENT:
            self._has_shared_history = may_begin and self._all_of_them
        return self._has_shared_history


def restore_one(store: Store, path: str, options: Options) -> Result:
    """Restore a memory from the same user's and agent's, or from an archive's only user."""
    contents, (home, place) = archive.check(path), locate.place_of(store.path)
    wanted = f"users/{place.user}" if place.user else ""
    users = [user for user in contents.users if user.folder == wanted]
    if not (place.user or users or contents.users[1:]):
        users = contents.users
    bucket = Bucket.at(store.path)
    agent, known = bucket.agent, KnownAccounts(bucket.home)
    for user in users:
        with workspace() as temporary, unpacked(contents, user, temporary) as places:
            for found in (it for it in places if (it.agent or DEFAULT_AGENT).lower() == agent):
                job = UserRestore(contents, user, places, options, known, not places[1:])
                if home and place.user:
                    deleted = DeletedAccounts(known, {it.user for it in contents.users})
                    placement = Placement(user, home, place.user, None, None, None)
                    job.heed_deleted_accounts(deleted, placement, store.warn)
                source = job.source(found)
                if source.saved.document is not None and (result := job.memory(store, source)):
                    return result
    raise NotFoundError(f"it has no backup of {store.path}. `tar -tf` lists what it has.", path)


def _has_nothing_of_its_own(agent: Source) -> bool:
    document = agent.saved.document or {}
    return not entries_of(document) if agent.is_shared else is_blank(document)


def _has_other_summaries(source: Source, layout: Layout) -> bool:
    present = sentences_in_summaries(layout.read().beside_the_facts())
    return bool(sentences_in_summaries(source.saved.document or {}) - present - {""})


def _has_later_forgets(path: str, saved: Saved) -> bool:
    """Whether the user has kept forgets for this agent, of which the backup knows nothing."""
    salts, tombstones, _ = kept_forgets.inherited_by(path, Salts(""))
    return bool(forgets_since(Tombstones(tombstones, salts.of(DEFAULT_AGENT)), saved).own)


def _bring_agents_forgets(layout: Layout, source: Source) -> None:
    """Of a deleted agent, the archive has nothing else. Forgets that are here already are newer."""
    saved, status = source.disk.layout.sidecar, fs.status(layout.path)
    for name in saved.names():
        target = layout.sidecar.path_of(name)
        is_missing = name.startswith(FORGETS) and not os.path.lexists(target)
        if status and is_missing and (file := fs.read(saved.path_of(name))):
            access = fs.Access.of(status)
            layout.sidecar.create(access)
            fs.rewrite(target, file.raw, access.for_companion())


def _make_facts_folder(path: str) -> None:
    """It tells an agent with no facts from one that was deleted."""
    bucket = Bucket.at(path)
    manifest = fs.status(bucket.manifest)
    ownership.make_folder(bucket.path_of(bucket.facts), manifest and fs.Access.of(manifest))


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
        if with_history and (history_file := source.disk.history):
            layout.sidecar.create(access)
            saved = source.disk.layout.sidecar
            for name in saved.names():
                if name.startswith((MARKS, FORGETS)) and (file := fs.read(saved.path_of(name))):
                    fs.rewrite(layout.sidecar.path_of(name), file.raw, access.for_companion())
            copy_marks(source.disk.layout, layout, access)
            ledger = without_what_is_owed(history_file)
            history.write(layout.sidecar.history, ledger, history_file.head, access.for_companion())


def _no_more_readable(access: fs.Access, saved: fs.Access | None) -> fs.Access:
    closed = [mask for mask in (0o070, 0o007) if saved and not saved.mode & mask]
    return access._replace(mode=access.mode & ~sum(closed))
