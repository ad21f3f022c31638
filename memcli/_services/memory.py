"""`Memory`, the public class. Each method checks its arguments and hands a plan to the store.

What only some methods need is imported in them, because start-up time is a feature.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Self, Unpack

from memcli._disk import locate
from memcli._disk.locate import StrPath
from memcli._model.changes import operations
from memcli._model.changes.change import Change, Plan, State
from memcli._model.changes.draft import Draft
from memcli._model.changes.operations import Operation, checked_operation
from memcli._model.exchange.inputs import changes_in, numbered
from memcli._model.history.timeline import HARMLESS
from memcli._model.values.document import (
    Document,
    RawFact,
    facts_of,
    section_named,
    stamp_of,
    summaries_of,
)
from memcli._model.values.errors import InvalidError, MemcliError, Notice, at
from memcli._model.values.fields import checked_confidence, checked_fields, checked_text
from memcli._model.values.selectors import Selectors
from memcli._model.values.times import Duration, parse_duration
from memcli._services import arguments
from memcli._services.arguments import SelectingWrite, WriteOptions
from memcli._services.results import Fact, Result, result_of
from memcli._store.store import Receipt, Store, Write, unchanged

if TYPE_CHECKING:
    from concurrent.futures import Future

    from memcli._services.background import Background

DEFAULT_TIMEOUT = 30.0
_starting_worker = threading.Lock()
Facts = Iterable[Mapping[str, Any]]


class Memory:
    """One memory file. It holds nothing open, and may be shared between threads."""

    def __init__(
        self,
        path: StrPath,
        *,
        must_exist: bool = False,
        timeout: Duration = DEFAULT_TIMEOUT,
        actor: str | None = None,
        on_warning: Callable[[Notice], None] | None = None,
    ) -> None:
        if not os.fspath(path) or "\0" in os.fspath(path):
            raise InvalidError("the path is empty or has a NUL. Name the memory file.")
        given = os.path.expanduser(path)
        # Not `abspath`, which takes `link/..` for the folder that holds the link.
        self.path = given if os.path.isabs(given) else os.path.join(os.getcwd(), given)
        self._timeout = parse_duration(timeout, "the timeout")
        self._store = Store(self.path, must_exist, actor or _login(), on_warning or _log)
        self._background: Background | None = None

    @classmethod
    def locate(
        cls,
        user: str | None = None,
        agent: str | None = None,
        home: StrPath | None = None,
        **options: Any,
    ) -> Self:
        """The memory of a user or an agent in deer-flow's layout."""
        return cls(locate.memory_path(locate.find_home(home), user, agent), **options)

    def __repr__(self) -> str:
        return f"Memory({self.path!r})"

    def facts(
        self, *, sort: str | None = None, limit: int | None = None, **selectors: Unpack[Selectors]
    ) -> list[Fact]:
        """The selected facts, in the file's order unless sorted."""
        facts = arguments.in_order(self._selected(selectors)[1], sort)
        return list(map(Fact, facts[: arguments.checked_limit(limit)]))

    def get(self, fact_id: str) -> Fact:
        """One fact, by its id or by four or more of its hex digits."""
        return self._store.read(lambda state: _fact_in(state, fact_id))

    def search(
        self, query: str, *, limit: int | None = None, **selectors: Unpack[Selectors]
    ) -> list[Fact]:
        """The facts that fit the query, best first."""
        from memcli._model.queries.search import ranked

        query = checked_text(query, "the query")
        facts = ranked(self._selected(selectors)[1], query)
        return list(map(Fact, facts[: arguments.checked_limit(limit)]))

    def recall(
        self, query: str, *, limit: int | None = None, **selectors: Unpack[Selectors]
    ) -> list[Fact]:
        """Wait for this object's pending writes, then search."""
        self._worker().wait()
        return self.search(query, limit=limit, **selectors)

    def summaries(self) -> dict[str, str]:
        """The six summaries, by name."""
        return self._store.read(lambda state: summaries_of(state.document))

    def status(self) -> dict[str, Any]:
        """The path, the revision, counts and holds."""
        from memcli._model.queries.reports import status

        found = self._store.read(status, whole=True)
        return {"path": self.path, **found, "exists": os.path.exists(self.path)}

    def log(self, *, fact: str | None = None, limit: int | None = None) -> list[dict[str, Any]]:
        """Who changed what and when, newest first."""
        from memcli._model.queries.reports import log

        limit = arguments.checked_limit(limit)
        return self._store.read(lambda state: log(state, fact, limit), whole=True)

    def diff(self, start: int | None = None, end: int | None = None) -> dict[str, Any]:
        """What changed between two revisions: by default, in the last one."""
        from memcli._model.queries.reports import diff

        return self._store.read(lambda state: diff(state, start, end), whole=True)

    def export(self, format: str = "json", **selectors: Unpack[Selectors]) -> bytes:
        """The selected facts as `json`, `jsonl`, `csv` or `markdown`, in UTF-8."""
        from memcli._model.exchange.formats import exported

        return exported(*self._selected(selectors), format)

    def doctor(self, *, max_facts: int = 100) -> list[dict[str, Any]]:
        """The file's problems. Touches nothing."""
        from memcli._services.doctor import examine

        return examine(self._store, max_facts)

    def add(
        self,
        content: str,
        *,
        category: str | None = None,
        confidence: float | None = None,
        source: str | None = None,
        scope: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        **options: Unpack[WriteOptions],
    ) -> Fact:
        """Add a fact. For a duplicate, return the one that is there."""
        fields = _fields(content, category, confidence, source, scope, metadata)
        operation = checked_operation({"op": "add", **fields})
        outcome = self._apply([operation], None, options).outcome
        if steps := outcome.delta["facts"]:
            return Fact(steps[0]["after"])
        return Fact(Draft(outcome.state).twin_of(operation.fields) or {})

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
        if_fact_revision: int | None = None,
        hold: Duration | None = None,
        **options: Unpack[WriteOptions],
    ) -> Fact:
        """Change some fields of a fact. Metadata is set key by key, and `None` removes a key."""
        fields = _fields(content, category, confidence, source, scope, metadata)
        given = {"op": "update", "id": fact_id, "if_fact_revision": if_fact_revision, **fields}
        outcome = self._apply([checked_operation(given)], hold, options).outcome
        if steps := outcome.delta["facts"]:
            return Fact(steps[0]["after"])
        return _fact_in(outcome.state, fact_id)

    def apply(
        self,
        changes: Facts | bytes,
        *,
        hold: Duration | None = None,
        name: str = "the input",
        **options: Unpack[WriteOptions],
    ) -> Result:
        """Make adds, updates and deletes, all or none, in one revision. Bytes are JSON Lines."""
        with at(name if isinstance(changes, bytes) else ""):
            placed = changes_in(changes) if isinstance(changes, bytes) else numbered(changes)
            checked = [checked_operation(change, place) for place, change in placed]
        return result_of([self._apply(checked, hold, options).outcome])

    def delete(
        self,
        *ids: str,
        missing_ok: bool = False,
        if_fact_revision: int | None = None,
        hold: Duration | None = None,
        only: Facts | None = None,
        **given: Unpack[SelectingWrite],
    ) -> Result:
        """Delete facts, all or none. With `only`, spare any that are not among those facts."""
        targets, options = arguments.targets_from(ids, given, only, missing_ok, if_fact_revision)
        seconds = arguments.hold_from(hold)
        return self._commit(lambda state: operations.delete(state, targets, seconds), options)

    def forget(
        self,
        *ids: str,
        missing_ok: bool = False,
        if_fact_revision: int | None = None,
        only: Facts | None = None,
        **given: Unpack[SelectingWrite],
    ) -> Result:
        """Delete facts, and erase their texts from history. This cannot be undone."""
        from memcli._model.changes.forgetting import forget

        targets, options = arguments.targets_from(ids, given, only, missing_ok, if_fact_revision)
        return self._commit(lambda state: forget(state, targets), options, create=True)

    def release(self, revision: int, **options: Unpack[WriteOptions]) -> Result:
        """End the holds that a revision made."""
        return self._commit(lambda s: operations.release(s, revision), options, create=True)

    def clear(
        self,
        *,
        hold: Duration | None = None,
        only: Facts | None = None,
        **options: Unpack[WriteOptions],
    ) -> Result:
        """Delete all facts and summaries."""
        seconds, shown = arguments.hold_from(hold), arguments.shown_from(only)
        # A save that is under way may be about to create the file, and has to be stopped too.
        create = not self._store.must_exist and os.path.isdir(os.path.dirname(self.path))
        create = create or bool(self._background and self._background.pending())
        return self._commit(lambda s: operations.clear(s, seconds, shown), options, create=create)

    def dedupe(self, *, similar: float | None = None, **options: Unpack[WriteOptions]) -> Result:
        """Drop duplicates, keeping the most confident. The result has `groups`."""
        from memcli._model.changes.duplicates import dedupe

        if similar is not None and not (similar := checked_confidence(similar, "similar")):
            raise InvalidError("similar is 0, which any two texts are. Try 0.9.")
        return self._commit(lambda state: dedupe(state, similar), options)

    def set_summary(self, section: str, text: str, **options: Unpack[WriteOptions]) -> Result:
        """Set one of the six summaries."""
        name, text = section_named(section), checked_text(text, "the summary", may_be_empty=True)
        return self._commit(lambda s: operations.set_summary(s, name, text), options, create=True)

    def import_facts(
        self,
        data: bytes,
        *,
        format: str | None = None,
        encoding: str | None = None,
        replace: bool = False,
        only: Facts | None = None,
        name: str = "the input",
        **options: Unpack[WriteOptions],
    ) -> Result:
        """Add the facts of an export, all or none. With `replace`, swap the whole memory."""
        from memcli._model.changes import importing
        from memcli._model.exchange import formats

        with at(name):
            imported = formats.read_import(data, format, encoding)
        shown = arguments.shown_from(only)

        def plan(state: State) -> Change:
            if replace:
                return importing.replace_with(state, imported, shown)
            return importing.add_imported(state, imported)

        return self._commit(plan, options, create=True)

    def snapshot(self, *, timeout: Duration | None = None) -> dict[str, Any]:
        """The stamped document, to be edited and handed to `merge`."""
        with self._store.explained():
            if document := self._store.look().settled_document():
                return document

        def stamp(state: State) -> Change:
            return Change("snapshot", state.document, force=stamp_of(state.document) is None)

        receipt = self._write(stamp, {"timeout": timeout}, create=True, watch_from_here=True)
        return receipt.outcome.change.document

    def merge(self, document: Mapping[str, Any], **options: Unpack[WriteOptions]) -> Result:
        """Commit what was changed in a snapshot, on top of what has happened since."""
        from memcli._model.merging.slow_writes import as_edit, merge_edit

        edit, create = as_edit(document), not self._store.must_exist
        return self._commit(lambda state: merge_edit(state, edit), options, create=create)

    def undo(self, revision: int | None = None, **options: Unpack[WriteOptions]) -> Result:
        """Reverse a revision in a new one: by default, the newest command not yet undone."""
        from memcli._model.merging.slow_writes import undo

        return self._commit(lambda state: undo(state, revision), options, create=True)

    def sync(self, *, accept: bool = False, **options: Unpack[WriteOptions]) -> Result:
        """Reconcile a write that ignored the lock. With `accept`, take the file as it is."""
        receipt = self._write(unchanged, options, accept=accept, watch_from_here=True)
        return result_of([*receipt.reconciled, receipt.outcome])

    def repair(self, *, encoding: str | None = None, **options: Unpack[WriteOptions]) -> Result:
        """Mend the file, keeping the damaged bytes. The result has `mended` and `lost`."""
        from memcli._services.repair import Repair

        repair = Repair(encoding)
        return repair.result(self._write(repair.plan, options, rescue=repair.rescue), options)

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
        """Add facts in the background. Whatever is deleted from now on stays out of them."""
        from memcli._model.merging.slow_writes import Queued, remember

        shared = checked_fields(_fields(None, category, confidence, source, scope, metadata))
        originals = _with_texts(shared, texts)
        base: int | MemcliError
        try:
            base = self._store.revision()
        except MemcliError as error:
            base = error  # trouble with the file always comes through the future

        def save() -> Result:
            if isinstance(base, MemcliError):
                raise base
            facts = originals
            if prepare:
                facts = _with_texts(shared, prepare([fact["content"] for fact in originals]))
            queued = Queued(base, facts, originals)
            return self._commit(lambda state: remember(state, queued), {}, create=True)

        return self._worker().submit(save)

    def drain_writes(self) -> None:
        """Wait for this object's pending writes, and raise what failed."""
        self._worker().drain()

    def _selected(self, selectors: Mapping[str, Any]) -> tuple[Document, list[RawFact]]:
        selector = arguments.selector_from(selectors)
        document = self._store.read(lambda state: state.document)
        facts = facts_of(document)
        return document, facts if selector.is_empty else list(filter(selector.selects, facts))

    def _apply(
        self, changes: list[Operation], hold: Duration | None, options: Mapping[str, Any]
    ) -> Receipt:
        seconds, adds = arguments.hold_from(hold), any(change.op == "add" for change in changes)
        return self._write(lambda s: operations.apply(s, changes, seconds), options, create=adds)

    def _commit(self, plan: Plan, options: Mapping[str, Any], create: bool = False) -> Result:
        return result_of([self._write(plan, options, create=create).outcome])

    def _write(self, plan: Plan, options: Mapping[str, Any], **how: Any) -> Receipt:
        if unknown := options.keys() - WriteOptions.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        timeout = options.get("timeout")
        timeout = self._timeout if timeout is None else parse_duration(timeout, "the timeout")
        return self._store.write(Write(plan, **{**options, "timeout": timeout}, **how))

    def _worker(self) -> Background:
        from memcli._services.background import Background

        with _starting_worker:
            if self._background is None or self._background.process != os.getpid():
                self._background = Background(self._store.warn)
            return self._background


def _fields(*values: Any) -> dict[str, Any]:
    names = ("content", "category", "confidence", "source", "scope", "metadata")
    return dict(zip(names, values, strict=True))


def _with_texts(fields: RawFact, texts: Iterable[str]) -> list[RawFact]:
    if isinstance(texts, str) or not isinstance(texts, Iterable):
        raise InvalidError(f"the texts are a {type(texts).__name__}. Give a list of texts.")
    return [{"content": checked_text(text, "a text"), **fields} for text in texts]


def _fact_in(state: State, fact_id: str) -> Fact:
    draft = Draft(state)
    return Fact(draft.entries[draft.find(fact_id)])


def _login() -> str:
    return os.environ.get("MEMCLI_ACTOR") or os.environ.get("SUDO_USER") or _account()


@cache
def _account() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def _log(notice: Notice) -> None:
    import logging

    level = logging.INFO if notice.code in ("created", *HARMLESS) else logging.WARNING
    logging.getLogger("memcli").log(level, "%s", notice.message)
