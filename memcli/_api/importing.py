"""One `import`, read once and then made on any number of memories."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from memcli._core.changes import importing
from memcli._core.changes.change import Change, State
from memcli._core.changes.importing import Imported, with_embeddings
from memcli._core.changes.operations import Shown
from memcli._core.changes.seeding import seed
from memcli._core.diagnostics import ArgumentName, Command, Message
from memcli._core.document import DEFAULT_AGENT, Document, entries_of
from memcli._core.embeddings import split_off
from memcli._core.errors import InvalidError, MemcliError, Notice, at
from memcli._core.facts import id_of
from memcli._core.fields import checked_text
from memcli._core.history import delta as deltas
from memcli._core.history.record import Skip
from memcli._core.history.standing import for_later_agents
from memcli._core.history.tombstone import is_clear
from memcli._core.history.tombstones import Tombstones
from memcli._core.merging.merge import with_present_versions
from memcli._core.messages import listed, quoted
from memcli._disk import config_places, locate
from memcli._disk.folder.bucket import Bucket
from memcli._disk.former_ids import FormerIds
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.locate import StrPath
from memcli._exchange import formats
from memcli._store.commit import after_commit
from memcli._store.request import Options
from memcli._store.results import Result, result_of
from memcli._store.store import Store

if TYPE_CHECKING:
    from memcli._backup.deleted_accounts import DeletedAccounts
    from memcli._backup.moving_by_import import MoveBack

Data = bytes | Mapping[str, bytes] | StrPath


def read(
    data: Data, form: str | None, encoding: str | None, name: str, from_user: str | None
) -> Imported:
    if isinstance(data, str | os.PathLike):
        imported, name = _of_a_store(os.fspath(data), form), os.fspath(data)
    else:
        files = data if isinstance(data, Mapping) else {name: data}
        imported, name = formats.read_imports(files, form, encoding), listed(list(files))
    with at(name):
        return importing.of_one_user(imported, from_user)


def _of_a_store(path: str, form: str | None) -> Imported:
    from memcli._disk.crewai_store import rows_in
    from memcli._exchange.crewai_records import imported_from

    if form != "lancedb":
        raise InvalidError("only the format lancedb is read from a path. Give the file's bytes.")
    with at(path):
        return imported_from(rows_in(path))


class Import:
    """Adds the facts, or makes the whole memory (`replace`) or one seed equal to them."""

    def __init__(
        self, imported: Imported, *, replace: bool, seed: str | None, pin: bool, scope: str | None
    ) -> None:
        if replace and seed is not None:
            raise InvalidError(
                Message(
                    "{} takes the whole memory, and {} a part. Give one.",
                    ArgumentName("replace"),
                    ArgumentName("seed"),
                )
            )
        if replace and scope is not None:
            raise InvalidError(
                Message(
                    "{} would also delete the facts outside that scope. To keep one part equal to "
                    "a file, give a {} instead.",
                    ArgumentName("replace"),
                    ArgumentName("seed"),
                )
            )
        if scope is not None:
            imported = importing.under_scope(imported, checked_text(scope, "the scope"))
        if pin:
            imported = imported._replace(facts=[{**it, "pinned": True} for it in imported.facts])
        document, self._embeddings = split_off({"facts": imported.facts})
        self._imported, self._replace = imported._replace(facts=document["facts"]), replace
        self._owner = max(imported.owners, default="")
        self._seed = None if seed is None else checked_text(seed, "the seed's name")
        # Each is read once, for all of a home's users.
        self._ids: FormerIds | None = None
        self._deleted_accounts: DeletedAccounts | None = None

    def expect_no_owner(self) -> None:
        """For an import into the memories of all users."""
        if self._owner:
            raise InvalidError(
                f"the rows are of the user {quoted(self._owner, 60)}, and would go to every user. "
                "If that is meant, name that user with --from-user. Else give --user."
            )

    def take_notices(self) -> Sequence[Notice]:
        """What there is to say of the input. No run says it again."""
        notices, self._imported = self._imported.notices, self._imported._replace(notices=())
        return notices

    def run(self, store: Store, shown: Shown, options: Options) -> Result:
        with store.explain_errors():
            move_back = self._as_a_move_back(store)

        def plan(state: State) -> Change:
            imported = importing.without_expired(self._imported, state.now)
            left_out: list[Skip] = []
            if move_back:
                with_summaries = self._replace and store.reaches_summaries(state)
                imported, left_out = move_back.passing(state, imported, with_summaries)
            for forgotten in (state.tombstones.blocking_imports, *_of_other_agents(store, state)):
                imported, skipped = importing.without_forgotten(state, imported, forgotten)
                left_out += skipped
            change = planned(state, imported)
            if self._embeddings:
                change = with_embeddings(state, change, self._embeddings, self._replace)
            return change._replace(skipped=[*left_out, *change.skipped])

        def planned(state: State, imported: Imported) -> Change:
            if not (self._replace or self._seed):
                return importing.add_imported(state, imported)
            if self._seed:
                change = seed(state, imported, self._seed)
            else:
                takes_summaries = store.reaches_summaries(state)
                change = importing.replace_with(state, imported, shown, takes_summaries)
            # What the layout would store anyway is no difference.
            stored = store.layout().normalize(state.document, change.document)
            stored = with_present_versions(state, stored)
            if deltas.is_empty(deltas.diff(state.document, stored)):
                return Change("import", state.document, change.skipped, change.notices)
            return change._replace(document=stored) if self._seed else change

        outcome = store.write(plan, options, create=True).outcome
        if deltas.added(outcome.delta):
            _warn_of_another_owner(store, self._owner)
            with after_commit(store.warn, "checking"):
                _warn_if_over_the_cap(store, outcome.change.document)
        return result_of([outcome])

    def _as_a_move_back(self, store: Store) -> "MoveBack | None":
        """None if it cannot be one: the facts have no ids, or no account here is gone."""
        home, place = locate.place_of(store.path)
        if not (home and place.user and any(map(id_of, self._imported.facts))):
            return None
        self._ids = self._ids or FormerIds(KnownAccounts(home))
        if not self._ids.may_have_been(place.user):
            return None
        from memcli._backup.deleted_accounts import DeletedAccounts
        from memcli._backup.moving_by_import import MoveBack

        self._deleted_accounts = self._deleted_accounts or DeletedAccounts(KnownAccounts(home))
        return MoveBack(place, self._imported, self._deleted_accounts, store.warn)


def _warn_of_another_owner(store: Store, owner: str) -> None:
    """Each tool has its own ids, so memcli cannot tell whether two of them are one person."""
    user = locate.place_of(store.path)[1].user
    if owner and user not in (None, locate.DEFAULT_USER, owner):
        what = f"the rows are of the user {quoted(owner, 60)}, and this memory is of {user}"
        store.warn(
            Notice(
                "another_user",
                Message("{}. If they are two people, run {}.", what, Command("undo")),
            )
        )


def _of_other_agents(store: Store, state: State) -> Iterator[Tombstones]:
    """What a `forget` of everything took from the user's other agents. The default one keeps it."""
    bucket, clears = Bucket.at(store.path), state.tombstones.unreleased.where(is_clear).own
    revisions = {it.batch_name: it.revision for it in clears if it.batch}
    if revisions and bucket.agent != DEFAULT_AGENT:
        kept = Store(bucket.manifest).read_disk(whole=True).timeline().tombstones
        texts = (it for it in for_later_agents(kept.own) if it.batch_name in revisions)
        own = [it._replace(revision=revisions[it.batch_name]) for it in texts]
        yield Tombstones(own, kept.salt).blocking_imports


def _warn_if_over_the_cap(store: Store, document: Document) -> None:
    with suppress(MemcliError):  # `preview` says what is wrong with the config
        if not (locate.place_of(store.path)[0] or config_places.find_config(None)):
            return
        from memcli._preview.service import host_of_memory

        host, total = host_of_memory(store, document, {}), len(entries_of(document))
        if host.evicts and total > (cap := host.settings.max_facts):
            message = Message(
                "it has {} facts, and deer-flow keeps {}: it will evict the rest at its next "
                "update. Raise its max_facts, or see which go with {}.",
                f"{total:,}",
                f"{cap:,}",
                Command("preview"),
            )
            store.warn(Notice("over_cap", message))
