"""What the five tools do, and what they tell the model. Each write goes through the one merge."""

import copy
import re
import threading
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from zlib import crc32

from memcli._core.changes.change import Change, State, skip
from memcli._core.changes.draft import Draft
from memcli._core.changes.following import with_mended_summaries
from memcli._core.changes.operations import Targets, new_fact, take
from memcli._core.document import Document, facts_of
from memcli._core.errors import InvalidError, MemcliError, NotFoundError
from memcli._core.facts import RawFact, as_text, confidence_of, id_of, is_pinned, scope_of, text_of
from memcli._core.fields import checked_fields, checked_text
from memcli._core.history import delta as deltas
from memcli._core.history.record import HARMLESS, PLAIN_EDIT, Skip
from memcli._core.history.write_filter import MODEL
from memcli._core.masking import known_secrets, with_masked_secrets
from memcli._core.merging.late_writes import Base, merged_from
from memcli._core.messages import MASK, secrets_of, shorten
from memcli._core.searching import search
from memcli._core.selectors import EVERYTHING
from memcli._store.outcome import Outcome
from memcli._store.store import Store
from memcli._store.switches import refuses_secrets

# The confidence is what deer-flow's own `memory_add` tool gives, so a person's facts outrank these.
_NEW_FACT = {"confidence": 0.7, "source": "mcp"}
_WHY = {
    "deleted": "this was deleted or corrected on purpose, and stays out. Do not store it again, "
    "in these words or in others.",
    "forgotten": "a person had this erased, and it stays out. Do not store it again, in these "
    "words or in others.",
    "pinned": "a person has pinned this fact, and only a person can change or delete it.",
    "secret": "this has a password or a key in it, which is never stored. Leave that out.",
    "conflict": "the fact was changed after you last saw it. Try again if your change still holds.",
}
_MAY_BE_A_SECRET = (
    "this may have a password or a key in it, which every later prompt would show. "
    "If so, tell the user, who can erase it with `memcli audit`."
)

# Set once the client has cancelled the call that is being answered.
CANCELLED: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


class RefusalError(MemcliError):
    """A call that changed nothing, in words that are meant for the model."""


@dataclass
class ShownFact:
    """A fact, without the bookkeeping that would only cost tokens."""

    id: str
    content: str
    category: str
    confidence: float
    scope: str
    pinned: bool


@dataclass
class Facts:
    """What a read found."""

    facts: list[ShownFact]


@dataclass
class ShownSentence:
    """A sentence of one of the paragraphs about the user."""

    section: str
    text: str


@dataclass
class Hits(Facts):
    """What a search found."""

    summaries: list[ShownSentence]


@dataclass
class Page(Facts):
    """Some of all the facts."""

    total: int
    nextCursor: str | None


@dataclass
class Written:
    """What a write did."""

    status: str  # added, updated, deleted; or, if it was already so: duplicate, unchanged, ...
    revision: int
    fact: ShownFact | None
    warning: str | None = None


@dataclass
class MendedSummary:
    """A paragraph about the user, which said the old fact too."""

    section: str
    before: str
    after: str


@dataclass
class Removing(Written):
    """What an update or a delete did."""

    summaries: list[MendedSummary] = field(default_factory=list)
    left: list[ShownSentence] = field(default_factory=list)  # these may still say the old fact
    twins: list[str] = field(default_factory=list)  # the ids of the facts that do


class Tools:
    """One client's use of one memory."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._seen: dict[str, str] = {}  # each fact's text, as the model was last shown it
        self._secrets: set[str] = set()  # those of the memory, as it was last read

    def search(self, query: str, limit: int) -> Hits:
        query = checked_text(query, "the query")
        if limit < 1:
            raise InvalidError(f"the limit is {limit}. Give 1 or more.")
        document = self._document()
        facts, sentences = search(document, _public(document), query)
        shown = [ShownSentence(_whole(name), self._prose(text)) for name, text in sentences[:limit]]
        return Hits(list(map(self._shown, facts[:limit])), shown)

    def page(self, limit: int | None, cursor: str | None) -> Page:
        """Pages go by id, so that a write between two of them makes no other fact slip through."""
        if limit is not None and limit < 1:
            raise InvalidError(f"the limit is {limit}. Give 1 or more.")
        if cursor and not re.fullmatch(r"(?s).*#[0-9a-f]{8}", cursor):
            raise InvalidError("that is no cursor. Give the `nextCursor` of the page before.")
        facts = rest = _public(self._document())
        if limit or cursor:
            rest = sorted((it for it in facts if _place(it) > _order(cursor or "")), key=_place)
        following = "#".join(_place(rest[limit - 1])) if limit and rest[limit:] else None
        return Page(list(map(self._shown, rest[:limit])), len(facts), following)

    def add(self, client: str | None, content: str, category: str) -> Written:
        fields = checked_fields({"content": content, "category": category, **_NEW_FACT})
        outcome = self._write(client, lambda state, base: _plan_add(state, base, fields), True)
        if skipped := outcome.change.skipped:
            _refuse_unless_harmless(skipped)
            return self._written("duplicate", outcome, skipped[0].get("of"))
        return self._written("added", outcome, id_of(deltas.added(outcome.delta)[0]))

    def update(self, client: str | None, fact_id: str, content: str) -> Removing:
        text, seen = checked_text(content, "content"), dict(self._seen)
        outcome = self._write(client, lambda s, base: _plan_update(s, base, fact_id, text, seen))
        status = "updated" if outcome.changed else "unchanged"
        written = self._written(status, outcome, (outcome.change.details or {})["id"])
        # deer-flow 2.1's folder stores every kind of line break as a newline.
        if written.fact and written.fact.content.splitlines() != text.splitlines():
            reason = next((it["reason"] for it in outcome.change.skipped), "conflict")
            raise _refusal(reason, f" It says: {written.fact.content}")
        return self._with_mends(written, outcome)

    def delete(self, client: str | None, fact_id: str) -> Removing:
        seen = dict(self._seen)
        outcome = self._write(client, lambda state, base: _plan_delete(state, base, fact_id, seen))
        if corrected := (outcome.change.details or {}).get("corrected"):
            raise _refusal("conflict", f" It says: {self._shown(corrected).content}")
        _refuse_unless_harmless(outcome.change.skipped)
        if gone := deltas.deleted(outcome.delta):
            return self._with_mends(
                Written("deleted", outcome.revision, self._shown(gone[0])), outcome
            )
        return Removing("already_deleted", outcome.revision, None)

    def _write(
        self, client: str | None, plan: Callable[[State, int], Change], create: bool = False
    ) -> Outcome:
        store = copy.copy(self._store)  # calls run side by side, and each names its client
        store.actor = f"{shorten(_whole(client or '').strip()) or 'unnamed client'} (MCP)"
        began_at = store.revision()

        def unless_cancelled(state: State) -> Change:
            change, self._secrets = plan(state, began_at), known_secrets(state.document)
            cancelled = CANCELLED.get()
            if cancelled and cancelled.is_set():  # while it waited for the lock
                raise RefusalError("the call was cancelled, and nothing was changed.")
            return change

        try:
            return store.write(unless_cancelled, {}, create=create).outcome
        except NotFoundError as error:
            # The error's own advice is for a person's shell.
            raise RefusalError(f"{error.problem}. `list_facts` shows the ids.") from None

    def _written(self, status: str, outcome: Outcome, fact_id: object) -> Written:
        fact = next((it for it in _public(outcome.change.document) if id_of(it) == fact_id), None)
        warning = _MAY_BE_A_SECRET if fact and outcome.changed and secrets_of(fact) else None
        return Written(status, outcome.revision, self._shown(fact) if fact else None, warning)

    def _with_mends(self, written: Written, outcome: Outcome) -> Removing:
        details = outcome.change.details or {}
        public = set(map(id_of, _public(outcome.change.document))) - {""}
        return Removing(
            **vars(written),
            summaries=[
                MendedSummary(*map(self._prose, it.values())) for it in details.get("summaries", ())
            ],
            left=[
                ShownSentence(_whole(it["section"]), self._prose(it["text"]))
                for it in details.get("left", ())
            ],
            twins=[_whole(it["id"]) for it in details.get("twins", ()) if it["id"] in public],
        )

    def _prose(self, text: str) -> str:
        """A stored text, as the model may see it."""
        return _whole(with_masked_secrets(text, self._secrets) if refuses_secrets() else text)

    def _document(self) -> Document:
        document = self._store.read(lambda state: state.document)
        self._secrets = known_secrets(document)
        return document

    def _shown(self, fact: RawFact) -> ShownFact:
        self._seen[id_of(fact)] = text_of(fact)
        return ShownFact(
            id=_whole(id_of(fact)),
            content=self._prose(text_of(fact)),
            category=self._prose(as_text(fact.get("category"))),
            confidence=confidence_of(fact),
            scope=_whole(scope_of(fact)),
            pinned=is_pinned(fact),
        )


def _place(fact: RawFact) -> tuple[str, str]:
    """A fact with no id goes by its text."""
    own = "" if id_of(fact) else text_of(fact)
    return _whole(id_of(fact)), f"{crc32(own.encode(errors='replace')):08x}"


def _order(cursor: str) -> tuple[str, str]:
    fact_id, _, digest = cursor.rpartition("#")
    return fact_id, digest


def _refuse_unless_harmless(skipped: Iterable[Skip]) -> None:
    for item in skipped:
        if item["reason"] not in HARMLESS:
            raise _refusal(item["reason"])


def _refusal(reason: str, more: str = "") -> RefusalError:
    return RefusalError(f"skipped ({reason}): {_WHY.get(reason, 'memcli overruled it.')}{more}")


def _whole(text: str) -> str:
    """Half a character, which a hand-edited file can have, cannot be sent as UTF-8."""
    return text.encode(errors="replace").decode()


def _public(document: Document) -> list[RawFact]:
    """crewAI shows a private record only to its source, which an MCP client is not."""
    return [fact for fact in facts_of(document) if fact.get("private") is not True]


def _as_public(state: State) -> State:
    return state.with_document({**state.document, "facts": _public(state.document)})


def _plan_add(state: State, began_at: int, fields: RawFact) -> Change:
    draft = Draft(state)
    draft.put(None, new_fact(draft, fields))
    return _merged(state, Base(began_at, state.document), draft.document(), "add")


def _plan_update(state: State, base: int, fact_id: str, text: str, seen: dict[str, str]) -> Change:
    """`seen` has the texts that the model was shown. A rewording starts from that one."""
    draft = Draft(state)
    public = Draft(_as_public(state))
    position = draft.find(id_of(public.entries[public.find(fact_id)]))
    fact = draft.entries[position]
    if MASK in text and MASK not in text_of(fact):
        raise RefusalError(f"{MASK} hides a secret, which that text would replace. Leave it as is.")
    draft.put(position, {**fact, "content": seen.get(id_of(fact), text_of(fact))})
    as_seen = {**state.document, "facts": list(draft.entries)}
    draft.put(position, {**fact, "content": text})
    change = _merged(state, Base(base, as_seen), draft.document(), "update")
    return change._replace(details={**(change.details or {}), "id": id_of(fact)})


def _plan_delete(state: State, began_at: int, fact_id: str, seen: dict[str, str]) -> Change:
    """What the model has judged is the text that it has `seen`, so another one stays."""
    draft = Draft(state)
    already_gone: list[Skip] = []
    for fact in take(Draft(_as_public(state)), Targets([fact_id], EVERYTHING), already_gone):
        draft.remove(draft.find(id_of(fact)))
        if seen.get(id_of(fact), text_of(fact)) != text_of(fact):
            refused = Change("delete", state.document, [skip("conflict", fact)], writer="model")
            return refused._replace(details={"corrected": fact})
    change = _merged(state, Base(began_at, state.document), draft.document(), "delete")
    return change._replace(skipped=[*already_gone, *change.skipped])


def _merged(state: State, base: Base, edit: Document, command: str) -> Change:
    change = merged_from(state, base, edit, command, MODEL)
    # If it named its base, a later merge from the same revision could overwrite it.
    change = change._replace(kind=PLAIN_EDIT)
    # The warnings quote texts for a person's shell. The model is told in the answer instead.
    return with_mended_summaries(state, change)._replace(notices=change.notices)
