"""`Memory`, the public class. Each write checks its arguments and hands a plan to the store.

What only some methods need is imported in them, because start-up time is a feature.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

from memcli._api import arguments
from memcli._api.arguments import Facts, SelectingWrite
from memcli._api.reads import Reads, fact_in
from memcli._core.changes import operations
from memcli._core.changes.change import Change, State
from memcli._core.changes.draft import Draft
from memcli._core.changes.expectations import as_read
from memcli._core.changes.operations import Operation, checked_operation
from memcli._core.errors import MemcliError, Warn, at, bad_argument
from memcli._core.fields import checked_confidence, checked_revision, checked_text, numbered_changes
from memcli._core.history.delta import added
from memcli._core.selectors import Selectors
from memcli._core.times import Duration, Moment, When
from memcli._disk import locate
from memcli._disk.locate import StrPath
from memcli._disk.reach import Breadth, Reach, resolve
from memcli._store.commit import after_commit
from memcli._store.outcome import Outcome
from memcli._store.request import Options, WriteOptions, accepting, reconciling
from memcli._store.results import Fact, Result, result_of, with_moments
from memcli._store.store import DEFAULT_TIMEOUT, Store, log_notice

if TYPE_CHECKING:
    from concurrent.futures import Future

    from memcli._api.background import Background

_starting_worker = threading.Lock()


class Memory(Reads):
    """One user's or agent's memory. It holds nothing open, and may be shared between threads.

    `path` is the memory file. With `must_exist`, reading a missing one is an error. `timeout` is
    how long a write waits for others, and `actor` is the author in the log. `on_warning` gets each
    `Notice`. `user` is the user's id, which a first fact on deer-flow 2.1 needs.

    Every write takes `WriteOptions`. `if_fact_revision` makes it a ConflictError unless the fact is
    at that revision. `hold` is how long updaters may not add a removed text again (15 minutes).
    `only` spares every fact but those given, such as the `deleted` of a dry run. Unless
    `summaries` is False, each clause of a summary that says a removed text is cut or corrected.
    """

    def __init__(
        self,
        path: StrPath,
        *,
        must_exist: bool = False,
        timeout: Duration = DEFAULT_TIMEOUT,
        actor: str | None = None,
        on_warning: Warn | None = None,
        user: str | None = None,
    ) -> None:
        self.path = arguments.absolute(path)
        self._store = Store(self.path, must_exist, timeout, actor, on_warning, user)
        self._background: Background | None = None

    @classmethod
    def locate(
        cls,
        user: str | None = None,
        agent: str | None = None,
        home: StrPath | None = None,
        **options: Any,
    ) -> Self:
        """The memory of a `user` or an `agent` in a deer-flow `home`. `options` go to `Memory`."""
        warn = options.get("on_warning") or log_notice
        reach = resolve(locate.find_home(home), user, agent, Breadth.MEMORY, warn)
        return cls._within(reach, **options)

    @classmethod
    def _within(cls, reach: Reach, **options: Any) -> Self:
        memory = cls(reach.path, user=reach.user, **options)
        memory._store.reach = reach
        return memory

    def __repr__(self) -> str:
        return f"Memory({self.path!r})"

    def recall(
        self, query: str, *, limit: int | None = None, **selectors: Unpack[Selectors]
    ) -> list[Fact]:
        """Wait for this object's pending writes, then `search` with the `query` and `limit`."""
        self._worker().wait()
        return self.search(query, limit=limit, **selectors)

    def add(
        self,
        content: str,
        *,
        category: str | None = None,
        confidence: float | None = None,
        source: str | None = None,
        scope: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        pinned: bool | None = None,
        expires: Moment | None = None,
        **options: Unpack[WriteOptions],
    ) -> Fact:
        """Add a fact with this `content`. For a duplicate, return the one that is there.

        `category`, `confidence` (0 to 1) and `source` default to "context", 1 and "manual". `scope`
        is a path, and `metadata` any JSON. No updater may delete or reword a `pinned` fact.
        `expires` is a moment, an age from now such as "7d", or "never".

            memory.add("Prefers tea", category="preference", scope="/crew", pinned=True)
        """
        fields = _fields(category, confidence, source, scope, metadata, pinned)
        fields["expires"] = expires
        operation = checked_operation({"op": "add", "content": content, **fields})
        outcome = self._apply([operation], None, options)
        if steps := outcome.delta["facts"]:
            return Fact(steps[0]["after"])
        return Fact(as_read(outcome.state, Draft(outcome.state).twin_of(operation.fields) or {}))

    def update(
        self,
        fact_id: str,
        *,
        content: str | None = None,
        category: str | None = None,
        confidence: float | None = None,
        source: str | None = None,
        scope: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        pinned: bool | None = None,
        expires: Moment | None = None,
        if_fact_revision: int | None = None,
        hold: Duration | None = None,
        summaries: bool | None = None,
        **options: Unpack[WriteOptions],
    ) -> Fact:
        """Change the `content` of the fact `fact_id`, or any field that `add` takes.

        Metadata is set key by key, and `None` removes a key. With `summaries=True` and no field,
        the summaries follow the fact's last correction.

            memory.update("3f9a", content="Prefers green tea", if_fact_revision=2)
        """
        fields = _fields(category, confidence, source, scope, metadata, pinned)
        given: dict[str, Any] = {"op": "update", "id": fact_id}
        fields["expires"] = expires
        if if_fact_revision is not None:
            given["if_fact_revision"] = if_fact_revision
        operation = checked_operation({**given, "content": content, **fields}, "", bool(summaries))
        outcome = self._apply([operation], hold, options, summaries)
        if steps := outcome.delta["facts"]:
            return Fact(steps[0]["after"])
        return fact_in(outcome.state, fact_id)

    def apply(
        self,
        changes: Facts | bytes,
        *,
        hold: Duration | None = None,
        summaries: bool | None = None,
        name: str = "the input",
        **options: Unpack[WriteOptions],
    ) -> Result:
        """Make adds, updates and deletes, all or none, in one revision.

        `changes` are dicts, or the bytes of JSON Lines, which errors then call by this `name`.

            memory.apply([{"op": "add", "content": "Keeps bees"}, {"op": "delete", "id": "3f9a"}])
        """
        with at(name if isinstance(changes, bytes) else ""):
            numbered = numbered_changes(changes)
            checked = [checked_operation(it, where, bool(summaries)) for where, it in numbered]
        return result_of([self._apply(checked, hold, options, summaries)])

    def delete(
        self,
        *ids: str,
        missing_ok: bool = False,
        if_fact_revision: int | None = None,
        hold: Duration | None = None,
        summaries: bool = True,
        only: Facts | None = None,
        **given: Unpack[SelectingWrite],
    ) -> Result:
        """Delete the facts with these `ids`, or those that `Selectors` choose: all or none.

        History keeps them, for `undo`. With `missing_ok`, an id that never existed is no error.

            memory.delete(category="goal", older_than="90d", dry_run=True)
        """
        targets, options = arguments.targets_from(ids, given, only, missing_ok, if_fact_revision)
        targets, held = targets._replace(summaries=summaries), arguments.hold_from(hold)
        self._require_owner()
        result = self._store.run(lambda state: operations.delete(state, targets, held), options)
        return with_moments(result, targets.selector)

    def replace(
        self,
        old: str,
        new: str,
        *,
        hold: Duration | None = None,
        only: Facts | None = None,
        **given: Unpack[SelectingWrite],
    ) -> Result:
        """Put `new` in place of the whole word or phrase `old`, in facts and summaries.

        An `old` with no capital is found in any case. With `Selectors`, only those facts change,
        and the clauses that say them. `only` takes the `updated` of a dry run.

            memory.replace("Exampleton", "Lisbon")
        """
        from memcli._core.changes.replacing import Replacement, replace

        selector, options = arguments.selector_from(given)
        old, new = checked_text(old, "the old text"), checked_text(new, "the new text")
        wanted = Replacement(
            old, new, selector, arguments.hold_from(hold), arguments.shown_from(only)
        )
        self._require_owner()

        def plan(state: State) -> Change:
            return replace(state, wanted, self._store.reaches_summaries(state))

        return with_moments(self._store.run(plan, options), selector)

    def forget(
        self,
        *ids: str,
        everything: bool = False,
        missing_ok: bool = False,
        if_fact_revision: int | None = None,
        summaries: bool = True,
        secrets: bool = True,
        only: Facts | None = None,
        **given: Unpack[SelectingWrite],
    ) -> Result:
        """Delete facts, and erase their texts from history. This cannot be undone.

        It takes `ids`, `missing_ok` and `Selectors` as `delete` does, or else `everything`. The
        keys and passwords in those facts go in any wording, unless `secrets` is off. The result's
        `erased` has each `Loss` beyond the named facts, and in a dry run all of them.

            memory.forget(word="Exampleton")
        """
        from memcli._api.erasure import erase_memory
        from memcli._api.forgetting import ForgetJob, ForgetRequest

        targets, options = arguments.targets_from(
            ids, given, only, missing_ok, if_fact_revision, everything
        )
        wanted = ForgetRequest(
            targets._replace(summaries=summaries, secrets=secrets), everything, None
        )
        job = ForgetJob(wanted, options)
        self._require_owner(or_deleted=True)
        return erase_memory(job, self._store)

    def release(self, revision: int, **options: Unpack[WriteOptions]) -> Result:
        """End the holds that this `revision` made, so that its texts may come back.

        A forget over all of a user's agents ends in each of them, if `locate` was given no agent.
        """
        from memcli._api.releasing import release

        number = checked_revision(revision, "the revision") or 0
        self._require_owner(or_deleted=True)
        return release(self._store, number, options)

    def clear(
        self,
        *,
        hold: Duration | None = None,
        only: Facts | None = None,
        **options: Unpack[WriteOptions],
    ) -> Result:
        """Delete all facts and summaries. Those that a user's agents share stay, for one agent."""
        held, shown = arguments.hold_from(hold), arguments.shown_from(only)
        self._require_owner()

        def plan(state: State) -> Change:
            return operations.clear(state, held, shown, self._store.reaches_summaries(state))

        # A save that is under way may be about to create the file, and has to be stopped too.
        create = not self._store.must_exist and os.path.isdir(os.path.dirname(self.path))
        create = create or bool(self._background and self._background.pending())
        return self._store.run(plan, options, create=create)

    def dedupe(self, *, similar: float | None = None, **options: Unpack[WriteOptions]) -> Result:
        """Drop duplicates, and with `similar` (0.9 is 90% alike) near ones too. See `groups`."""
        from memcli._core.changes.duplicates import dedupe

        if similar is not None and not (similar := checked_confidence(similar, "similar")):
            raise bad_argument("similar", "is 0, which any two texts are. Try 0.9.")
        self._require_owner()
        return self._store.run(lambda state: dedupe(state, similar), options)

    def set_summary(self, section: str, text: str, **options: Unpack[WriteOptions]) -> Result:
        """Set the `text` of a `section`: one of the usual six, or another that is there."""
        name = checked_text(section, "the summary's name")
        text = checked_text(text, "the summary", may_be_empty=True)
        if text:  # which may begin a new user's memory
            self._require_agent()
        else:
            self._require_owner()
        plan = partial(operations.set_summary, section=name, text=text)
        return self._store.run(plan, options, create=True)

    def cut_from_summary(self, section: str, words: str, **options: Unpack[WriteOptions]) -> Result:
        """Cut from a `section` each clause or list item that has these `words`."""
        name, words = (
            checked_text(section, "the summary's name"),
            checked_text(words, "the text to cut"),
        )
        self._require_owner()
        return self._store.run(
            partial(operations.cut_from_summary, section=name, words=words), options
        )

    def import_facts(
        self,
        data: bytes | Mapping[str, bytes] | StrPath,
        *,
        format: str | None = None,
        encoding: str | None = None,
        replace: bool = False,
        seed: str | None = None,
        pin: bool = False,
        scope: str | None = None,
        from_user: str | None = None,
        only: Facts | None = None,
        name: str = "the input",
        **options: Unpack[WriteOptions],
    ) -> Result:
        """Add the facts in `data`, all or none. With `replace`, swap the whole memory.

        The `format` is detected unless given, also by the file's `name`. `encoding` is for data
        that is not Unicode. Several files are given by name. With a `seed`, the facts of that name
        are made equal to the data. `pin` pins them, and `scope` goes in front of their own scopes.
        Of rows of several users, `from_user` picks one's. For "lancedb", `data` is a folder's path.

            memory.import_facts(Path("notes.md").read_bytes(), format="markdown")
        """
        from memcli._api import importing

        imported = importing.read(data, format, encoding, name, from_user)
        job = importing.Import(imported, replace=replace, seed=seed, pin=pin, scope=scope)
        return job.run(self._store, arguments.shown_from(only), options)

    def snapshot(self, *, timeout: Duration | None = None) -> dict[str, Any]:
        """The stamped document, to edit and hand to `merge`. Stamping may wait `timeout`."""
        self._require_agent()
        return self._store.snapshot(timeout)

    def merge(self, document: Mapping[str, Any], **options: Unpack[WriteOptions]) -> Result:
        """Commit what was changed in a `document` from `snapshot`, on top of later changes."""
        from memcli._core.merging.late_writes import as_edit, merge_edit

        edit, create = as_edit(document), not self._store.must_exist
        self._require_named_owner()
        return self._store.run(lambda state: merge_edit(state, edit), options, create=create)

    def edit(
        self,
        editor: Callable[[str], object],
        *,
        reopen: bool = False,
        **options: Unpack[WriteOptions],
    ) -> Result:
        """Let `editor` change the file whose path it gets, again after a mistake if `reopen`."""
        from memcli._api.editing import edit

        self._require_named_owner()
        return edit(self._store, editor, reopen, options)

    def undo(
        self,
        revision: int | None = None,
        *,
        to: When | None = None,
        since: When | None = None,
        actor: str | None = None,
        **options: Unpack[WriteOptions],
    ) -> Result:
        """Reverse a `revision` (by default the last command not undone), or go back `to` one.

        With `since`, reverse the writes from then on: all, or those of an `actor`. Other changes
        stay, and what stands in their way is skipped.

            memory.undo(since="yesterday 14:00", actor="deer-flow")
        """
        revision = checked_revision(revision, "the revision")
        start, end = self._point(since, "since"), self._point(to, "to")
        plan = arguments.undo_plan(revision, start, end, actor, self._store.sources.clock())
        self._require_owner()
        result = arguments.undone(self._store, plan, options)
        arguments.require_actor(actor, result.get("actors", ()), self.path)
        return result

    def prune(
        self, older_than: Moment, *, only: Facts | None = None, **options: Unpack[WriteOptions]
    ) -> Result:
        """Erase from history the texts that left the memory before `older_than`, such as "30d".

        Holds go on holding. This cannot be undone. The result has `pruned` and `copies`. A dry
        run's has the texts in `erased`, and with those as `only`, no other text goes.
        """
        from memcli._api.erasure import erase_memory
        from memcli._api.pruning import PruneJob
        from memcli._core.erasure.pruning import moment_of

        moment_of(older_than, self._store.sources.clock())  # raises, before any file is opened
        self._require_something_to_check()
        job = PruneJob(older_than, None if only is None else {self.path: list(only)}, options)
        return erase_memory(job, self._store)

    def restore(self, archive: StrPath, **options: Unpack[WriteOptions]) -> Result:
        """Put the memory back as the `archive` has it, in a new revision. Forgets stay in force."""
        from memcli._backup.restoring import restore_one

        with self._store.explain_errors():
            return restore_one(self._store, arguments.absolute(archive), options)

    def sync(self, *, accept: bool = False, **options: Unpack[WriteOptions]) -> Result:
        """Reconcile a write that ignored the lock. With `accept`, take the file as it is."""
        self._require_owner(or_deleted=True)
        return self._store.sync(options, accepting if accept else reconciling).result()

    def watch(
        self, stop: threading.Event, on_ready: Callable[[], None] = lambda: None
    ) -> Iterator[tuple[str, Result | MemcliError]]:
        """Sync at every change until `stop` is set, and call `on_ready` once that has begun."""
        from memcli._api.watch import Watcher

        watcher = Watcher(lambda: [self.path], lambda _: self._store)
        return watcher.events(stop, on_ready)

    def repair(
        self,
        *,
        encoding: str | None = None,
        max_facts: int | None = None,
        **options: Unpack[WriteOptions],
    ) -> Result:
        """Mend the file, keeping the damaged bytes. The result has `mended` and `lost`.

        `encoding` is for a file that is not Unicode. `max_facts` also evicts as deer-flow would.
        """
        from memcli._repair.service import repair

        self._require_owner()
        return repair(self._store, encoding, max_facts, options)

    def accept(self, *ids: str, **options: Unpack[WriteOptions]) -> Result:
        """Silence what `audit` finds in the facts with these `ids`, until their texts change."""
        from memcli._audit.service import accept

        self._require_owner()
        return accept(self._store, ids, options)

    def serve_mcp(self, *, read_only: bool = False) -> None:
        """Serve an MCP client on standard input and output. `read_only` offers no writes."""
        from memcli._mcp.server import serve

        serve(self._store, read_only)

    def remember_many(
        self,
        texts: Iterable[str],
        *,
        category: str | None = None,
        confidence: float | None = None,
        source: str | None = None,
        scope: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        prepare: Callable[[list[str]], Iterable[str]] | None = None,
    ) -> Future[Result]:
        """Add `texts` in the background. Whatever is deleted from now on stays out.

        They get the fields that `add` takes. `prepare` runs in the background, and rewrites them.

            memory.remember_many(["Falcon ships on Friday"], scope="/crew", prepare=summarise)
        """
        from memcli._api.background import queued_save

        fields = _fields(category, confidence, source, scope, metadata, None)
        return self._worker().submit(queued_save(self._store, texts, fields, prepare))

    def drain_writes(self) -> None:
        """Wait for this object's pending writes, and raise what failed."""
        self._worker().drain()

    def _apply(
        self,
        changes: list[Operation],
        hold: Duration | None,
        options: Options,
        summaries: bool | None = None,
    ) -> Outcome:
        held = arguments.hold_from(hold)
        plan = partial(
            operations.apply, operations=changes, hold=held, summaries=summaries is not False
        )
        adds = any(change.op == "add" for change in changes)
        if not adds:
            self._require_owner()
        outcome = self._store.write(plan, options, create=adds).outcome
        if adds and not options.get("dry_run"):
            with after_commit(self._store.warn, "checking"):
                if (new := added(outcome.delta)) and locate.place_of(self.path)[0]:
                    from memcli._preview.service import warn_of_new_facts

                    warn_of_new_facts(self._store, outcome.change.document, new)
        return outcome

    def _require_owner(self, or_deleted: bool = False) -> None:
        """Before a write that only removes or changes: a mistyped name must not pass for done."""
        is_being_saved = self._background and self._background.pending()
        if self._store.reach and not is_being_saved:
            with self._store.explain_errors():
                self._store.reach.require_for_a_change(or_deleted)

    def _require_named_owner(self) -> None:
        """Before a write that may begin the default user's memory, but nobody else's."""
        if self._store.reach and not self._store.reach.is_default:
            self._require_owner()

    def _require_agent(self) -> None:
        """A folder for a mistyped agent would keep deer-flow from creating one of that name."""
        if self._store.reach and self._store.reach.custom_agent:
            self._require_owner()

    def _worker(self) -> Background:
        from memcli._api.background import Background

        with _starting_worker:
            if self._background is None or self._background.process != os.getpid():
                self._background = Background(self._store.warn)
            return self._background


def _fields(*values: Any) -> dict[str, Any]:
    names = ("category", "confidence", "source", "scope", "metadata", "pinned")
    return dict(zip(names, values, strict=True))
