"""The half of `Memory` that changes nothing. Each method asks the store a question."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from typing import Unpack

from memcli._api import arguments
from memcli._audit import Finding
from memcli._backup import Backup
from memcli._core import reports
from memcli._core.changes.change import State
from memcli._core.changes.draft import Draft
from memcli._core.changes.expectations import as_read
from memcli._core.document import ABOUT_THE_FILE, facts_of
from memcli._core.embeddings import with_field
from memcli._core.errors import Notice
from memcli._core.facts import RawFact
from memcli._core.fields import checked_revision, checked_text
from memcli._core.masking import known_secrets, with_masked_secrets
from memcli._core.reports import Diff, LogEntry, LogFilter, Status
from memcli._core.selectors import Selectors, build_selector
from memcli._core.summaries.sections import summaries_of
from memcli._core.times import Duration, Point, When, parse_point
from memcli._disk import locate
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.locate import StrPath
from memcli._preview import Preview
from memcli._repair import Problem
from memcli._store.request import missing_file
from memcli._store.results import Fact
from memcli._store.store import Store
from memcli._trace import Trace


class Reads:
    """Reads take no lock, and show the memory as it will be once it is reconciled."""

    path: str
    _store: Store

    def facts(
        self, *, sort: str | None = None, limit: int | None = None, **selectors: Unpack[Selectors]
    ) -> list[Fact]:
        """At most `limit` of the facts that `Selectors` choose, in the file's order or by `sort`.

        That is created, updated, confidence, category, content or id. A leading "-" reverses it.
        """
        state, facts = self._selected(selectors)
        wanted = arguments.in_order(facts, sort)[: arguments.checked_limit(limit)]
        return [Fact(as_read(state, fact)) for fact in wanted]

    def get(self, fact_id: str) -> Fact:
        """One fact. `fact_id` is its id, or four or more of its hex digits."""
        return self._store.read(lambda state: fact_in(state, fact_id))

    def search(
        self, query: str, *, limit: int | None = None, **selectors: Unpack[Selectors]
    ) -> list[Fact]:
        """At most `limit` of the facts that share words with the `query`, best first.

        Each summary sentence that matches is a `summary_matches` notice.
        """
        from memcli._core.searching import search, sentence_notices

        query, limit = checked_text(query, "the query"), arguments.checked_limit(limit)
        state, facts = self._selected(selectors)
        found = search(state.document, facts, query)
        for notice in sentence_notices(found.sentences, state.document):
            self._store.warn(notice)
        return [Fact(as_read(state, fact)) for fact in found.facts[:limit]]

    def summaries(self) -> dict[str, str]:
        """The summaries by name: the usual six, and any other that the memory has."""
        return self._store.read(lambda state: dict(summaries_of(state.document)))

    def status(self) -> Status:
        """The path, the revision, counts and holds."""
        store = self._store
        return store.read(lambda s: reports.status(s, self.path, store.layout().exists()))

    def log(
        self,
        *,
        fact: str | None = None,
        since: When | None = None,
        actor: str | None = None,
        limit: int | None = None,
    ) -> list[LogEntry]:
        """Who changed what and when, newest first. Secrets are masked, as they are in `diff`.

        `fact` (an id), `since` (a revision or a moment), `actor` and `limit` narrow it down.
        """
        limit, point = arguments.checked_limit(limit), self._point(since, "since")
        return self._log(LogFilter(fact, point, actor, limit), with_doubts=actor is not None)

    def diff(self, start: int | None = None, end: int | None = None) -> Diff:
        """What changed from the revision `start` to `end`: by default, in the last one."""
        start, end = checked_revision(start, "start"), checked_revision(end, "end")

        def question(state: State) -> Diff:
            return with_masked_secrets(
                reports.diff(state, start, end), known_secrets(state.document)
            )

        return self._store.read(question, whole=True)

    def export(
        self, format: str = "json", *, at: When | None = None, **selectors: Unpack[Selectors]
    ) -> bytes:
        """The memory now or `at` an earlier point, in the `format` json, jsonl, csv or markdown.

        With `Selectors`, it has only the facts that they choose, and no summary.
        """
        from memcli._exchange.formats import exported

        state, facts = self._selected(selectors, self._point(at, "at"))
        document = state.document
        if any(value is not None for value in selectors.values()):
            document = {key: document[key] for key in ABOUT_THE_FILE if key in document}
        if format in ("json", "jsonl"):
            with self._store.explain_errors():
                facts = [with_field(fact, state.embedding_of(fact)) for fact in facts]
        return exported(document, facts, format)

    def preview(
        self,
        *,
        host: str | None = None,
        max_tokens: int | None = None,
        max_facts: int | None = None,
        counting: str | None = None,
        config: StrPath | None = None,
    ) -> Preview:
        """What deer-flow puts in the prompt, what it leaves out, and what it evicts next.

        `config` is its config.yaml. `host` ("2.0" to "2.2"), `max_tokens`, `max_facts` and
        `counting` ("char" or "tiktoken") override what that says.

            memory.preview(host="2.1", max_tokens=1000)["omitted"]
        """
        from memcli._preview.service import preview
        from memcli._preview.settings import overrides

        return preview(self._store, overrides(host, max_tokens, max_facts, counting), config)

    def audit(
        self, *, only: Iterable[str] = (), ignore: Iterable[str] = (), history: bool = True
    ) -> list[Finding]:
        """Bad content, such as secrets. `only` and `ignore` take the codes of findings.

        It also looks for secrets in history, unless `history` is off.
        """
        from memcli._audit.service import audit

        self._require_something_to_check()
        return audit(self._store, only, ignore, history)

    def trace(
        self, text: str | None = None, *, word: str | None = None, everything: bool = False
    ) -> list[Trace]:
        """Every place that has this `text`, this whole `word`, or with `everything` any text."""
        from memcli._trace.service import needle_from, trace

        needle = needle_from(text, word, everything)
        self._require_something_to_check()
        return trace(self._store, needle)

    def doctor(self, *, max_facts: int | None = None) -> list[Problem]:
        """The file's problems. Touches nothing. `max_facts` overrides deer-flow's setting."""
        return self._doctor(max_facts, KnownAccounts)

    def backup(self, archive: StrPath, *, timeout: Duration | None = None) -> Backup:
        """Write it and its history to the tar file `archive`, with its user's other agents."""
        from memcli._backup import identities, saving

        store = self._store
        with store.explain_errors():
            if not locate.has_memory(self.path, or_history=True):
                raise missing_file()
            user = saving.UserFiles.around(self.path)
        packed = saving.pack(user, store.timeout_from({"timeout": timeout}), store.on_warning)
        path = arguments.absolute(archive)
        who = identities.Identities()
        return saving.save(path, [user], lambda add: (add(it) for it in [packed]), who)

    def _doctor(
        self, max_facts: int | None, accounts_of: Callable[[str], KnownAccounts]
    ) -> list[Problem]:
        from memcli._repair.doctor import examine

        self._require_something_to_check(unless_unnamed=True)
        return examine(self._store, max_facts, accounts_of)

    def _log(self, wanted: LogFilter, with_doubts: bool) -> list[LogEntry]:
        """`with_doubts`, also warn of the writes that history may not show."""

        def question(state: State) -> list[LogEntry]:
            entries = reports.log(state, wanted)
            if with_doubts and wanted.since:
                from memcli._core.merging.rolling_back import CANNOT_TELL, Writes, doubts

                for doubt in doubts(state, Writes(wanted.since, wanted.actor)):
                    self._store.warn(Notice(CANNOT_TELL, doubt))
            return with_masked_secrets(entries, known_secrets(state.document))

        return self._store.read(question, whole=wanted.limit is None)

    def _require_something_to_check(self, unless_unnamed: bool = False) -> None:
        """Raise or warn if there is no memory: finding nothing would mislead."""
        store = self._store
        if store.must_exist or locate.has_memory(self.path, or_history=True):
            return
        if store.reach and not (unless_unnamed and store.reach.is_default):
            with store.explain_errors():
                store.reach.require(or_deleted=True)
        store.warn(Notice("no_files", "there is no memory here yet."))

    def _selected(
        self, selectors: Selectors, point: Point | None = None
    ) -> tuple[State, list[RawFact]]:
        def question(state: State) -> State:
            return state.with_document(reports.as_it_was(state, point)) if point else state

        selector, state = build_selector(selectors, time.time()), self._store.read(question)
        facts = facts_of(state.document)
        return state, facts if selector.is_empty else list(filter(selector.selects, facts))

    def _point(self, when: When | None, name: str) -> Point | None:
        return None if when is None else parse_point(when, name, self._store.sources.clock())


def fact_in(state: State, fact_id: str) -> Fact:
    draft = Draft(state)
    return Fact(as_read(state, draft.entries[draft.find(fact_id)]))
