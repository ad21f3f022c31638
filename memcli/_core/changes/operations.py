"""The changes that a person asks for: add, update, delete, clear, and set a summary."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from memcli._core.changes.change import Change, Returning, State, skip
from memcli._core.changes.draft import Draft
from memcli._core.changes.expiry import with_expiry
from memcli._core.changes.following import removed_earlier, with_mended_summaries
from memcli._core.codec import same
from memcli._core.diagnostics import ArgumentName, Command, Message
from memcli._core.document import Document, entries_of, facts_of
from memcli._core.errors import InvalidError, NotFoundError, Notice, at
from memcli._core.facts import EXPIRES_AT, RawFact, id_of, is_pinned, metadata_of, revised, text_of
from memcli._core.fields import checked_fields, checked_revision, completed, section_named
from memcli._core.history.record import Skip
from memcli._core.history.tombstone import (
    DEFAULT_HOLD,
    Hold,
    tombstone_of_clear,
)
from memcli._core.messages import MASK, listed, quoted, reveals, secrets_of
from memcli._core.selectors import EVERYTHING, TIME_BOUNDS, Selector
from memcli._core.summaries.cutting import cut
from memcli._core.summaries.removals import Removed
from memcli._core.summaries.sections import summaries_of, with_summaries, without_summaries
from memcli._core.summaries.showing import change_notices, changed_summaries
from memcli._core.times import parse_time
from memcli._text.folding import Needle, phrase_of

Identity = tuple[str, str]  # an id and a text
Shown = Collection[Identity] | None  # the facts that a person was shown when they agreed


class Operation(NamedTuple):
    """One add, update or delete of an `apply`."""

    op: str
    fields: RawFact
    id: Any = None
    if_fact_revision: int | None = None
    missing_ok: bool = False
    where: str = ""  # for error messages, such as "line 3"


class Targets(NamedTuple):
    """The facts that a delete or a forget is aimed at."""

    ids: Sequence[str]
    selector: Selector
    shown: Shown = None
    missing_ok: bool = False
    if_fact_revision: int | None = None
    summaries: bool = True  # also the clauses of the summaries that say them
    secrets: bool = True  # for a forget: also keep their secrets out, in any wording


def identity(entry: Any) -> Identity:
    return id_of(entry), text_of(entry)


def checked_operation(given: Any, where: str = "", summaries: bool = False) -> Operation:
    """With `summaries`, an update needs no field: it may be for the summaries alone."""
    with at(where):
        if not isinstance(given, Mapping) or given.get("op") not in ("add", "update", "delete"):
            raise InvalidError('give an object whose "op" is "add", "update" or "delete".')
        rest = dict(given)
        op = rest.pop("op")
        if op == "add":
            if rest.get("content") is None:
                raise InvalidError(
                    Message("an add needs {}. Give it a text.", ArgumentName("content"))
                )
            return Operation(op, checked_fields(rest), where=where)
        fact_id = rest.pop("id", None)
        if rest.get("if_fact_revision", 0) is None:  # as jq gives for a key that is not there
            raise InvalidError(
                Message(
                    "{} is null. A fact with no `revision` is at 1.",
                    ArgumentName("if_fact_revision"),
                )
            )
        expected = checked_revision(rest.pop("if_fact_revision", None), "if_fact_revision")
        missing_ok = op == "delete" and rest.pop("missing_ok", False) is True
        fields = checked_fields(rest)
        if fact_id is None:
            raise InvalidError(f"the {op} names no fact. Give it an `id`.")
        if op == "update" and not (fields or summaries):
            raise InvalidError("the update changes nothing. Give content, or another field.")
        if op == "delete" and fields:
            raise InvalidError(f"a delete takes no {min(fields)!r}. Name the fact by `id` alone.")
        return Operation(op, fields, fact_id, expected, missing_ok, where)


def apply(
    state: State, operations: Sequence[Operation], hold: Hold, summaries: bool = True
) -> Change:
    draft = Draft(state)
    skipped: list[Skip] = []
    notices: list[Notice] = []
    removed: list[Removed] = []
    details = None
    for operation in operations:
        with at(operation.where):
            operation = operation._replace(fields=with_expiry(operation.fields, state.now))
            if time := operation.fields.get(EXPIRES_AT):
                details = {"moments": {"expires": time}}
            if operation.op == "add":
                notices += _changes_to_twin(draft, operation.fields)
                skipped += _add(draft, operation.fields)
            elif operation.op == "update":
                notices += _update(draft, operation, removed)
            else:
                targets = Targets([operation.id], EVERYTHING, missing_ok=operation.missing_ok)
                targets = targets._replace(if_fact_revision=operation.if_fact_revision)
                removed += map(Removed, take(draft, targets, skipped))
    command = operations[0].op if len(operations) == 1 else "apply"
    if summaries:
        removed += removed_earlier(state, _named_again(draft, operations, removed, skipped))
    change = Change(command, draft.document(), skipped, notices, hold, returning=Returning.REVIVES)
    change = change._replace(stated_facts=draft.stated_facts, details=details)
    return with_mended_summaries(state, change, _as_they_end(draft, removed), summaries)


def _named_again(
    draft: Draft, operations: Sequence[Operation], removed: list[Removed], skipped: list[Skip]
) -> set[str]:
    """The facts whose earlier delete or correction is repeated, so that the summaries follow."""
    updates = (it for it in operations if it.op == "update" and it.fields.keys() <= {"content"})
    ids = {*(draft.full_id(it.id) for it in updates), *already_deleted(skipped)}
    return ids - {id_of(it.fact) for it in removed}


def _as_they_end(draft: Draft, removed: list[Removed]) -> list[Removed]:
    """One batch may correct a fact twice, or correct and then delete it."""

    def text_now(fact: RawFact) -> str:
        position = draft.position_of(id_of(fact))
        return "" if position is None else text_of(draft.entries[position])

    return [it._replace(correction=it.correction and text_now(it.fact)) for it in removed]


def delete(state: State, targets: Targets, hold: Hold) -> Change:
    """The commit makes the tombstone, from the difference and the `hold`: see `consequences`."""
    draft = Draft(state)
    skipped: list[Skip] = []
    gone = take(draft, targets, skipped)
    notices = inside_words(targets.selector.needle, gone, lambda fact: [text_of(fact)])
    notices += passed_over(draft, targets)
    change = Change("delete", draft.document(), skipped, notices, hold)
    change = change._replace(stated_facts=draft.stated_facts)

    removed = [Removed(fact) for fact in gone]
    if targets.summaries:  # to delete a fact a second time mends what the first has left
        removed += removed_earlier(state, already_deleted(skipped))
    return with_mended_summaries(state, change, removed, targets.summaries)


def clear(state: State, hold: Hold, shown: Shown = None, with_summaries: bool = True) -> Change:
    """Delete all facts, and maybe the summaries. It always commits: see `as_clear`."""
    document = {**state.document, "facts": unseen(state.document, shown)}
    if with_summaries:
        document = without_summaries(document, state.time)
    return as_clear(Change("clear", document), state, hold, with_summaries)


def set_summary(state: State, section: str, text: str) -> Change:
    name = section_named(section, summaries_of(state.document))
    return Change("summary", with_summaries(state.document, {name: text}, state.time))


def cut_from_summary(state: State, section: str, words: str) -> Change:
    summaries = summaries_of(state.document)
    name = section_named(section, summaries)
    rest = cut(summaries[name], Needle(phrase_of(words), whole_words=True).spans)
    if rest == summaries[name]:
        raise NotFoundError(
            Message(
                "the summary {} does not have those words. See {}.", name, Command("summary", name)
            )
        )
    document = with_summaries(state.document, {name: rest}, state.time)
    change = Change("summary", document, notices=change_notices(state.document, document))
    return change._replace(details=changed_summaries(state.document, document))


def as_clear(
    change: Change, state: State, hold: Hold = DEFAULT_HOLD, with_summaries: bool = True
) -> Change:
    """Make a change that replaces the whole memory stop every write that is under way."""
    tombstone = tombstone_of_clear(with_summaries)
    return change._replace(hold=hold, tombstones=[tombstone]).recorded_if(True)


def unseen(document: Document, shown: Shown) -> list[RawFact]:
    """The facts that arrived while a person was being asked, and that their answer spares."""
    entries = [] if shown is None else entries_of(document)
    return [e for e in entries if type(e) is dict and identity(e) not in (shown or ())]


def take(draft: Draft, targets: Targets, skipped: list[Skip]) -> list[RawFact]:
    """Remove the targets from the draft, and return them."""
    positions = [] if targets.ids else draft.positions()
    for fact_id in dict.fromkeys(map(draft.full_id, targets.ids)):
        if (position := draft.position_of(fact_id)) is not None:
            positions.append(position)
        elif (revision := draft.deleted_in(fact_id)) is not None:
            skipped.append(skip("already_deleted", {"id": fact_id}, revision=revision))
        elif targets.missing_ok:
            skipped.append(skip("not_found", {"id": fact_id}))
        else:
            raise draft.not_found(fact_id)
    taken = []
    for position in positions:
        fact = draft.entries[position]
        was_shown = targets.shown is None or identity(fact) in targets.shown
        if was_shown and targets.selector.selects(fact):
            draft.expect_revision(fact, targets.if_fact_revision)
            taken.append(fact)
            draft.remove(position)
    return taken


def already_deleted(skipped: Sequence[Skip]) -> list[str]:
    return [skip["id"] or "" for skip in skipped if skip["reason"] == "already_deleted"]


def inside_words(
    needle: Needle | None, holders: Iterable[Any], texts_of: Callable[[Any], Iterable[str]]
) -> list[Notice]:
    """Warn that `--match tea` also takes "team". `holders` are facts or texts."""
    if needle is None:
        return []
    found = [(h, w) for h in holders for text in texts_of(h) for w in needle.longer_words(text)]
    # A secret is often forgotten by a part of it.
    secrets = secrets_of(*{id(holder): holder for holder, _ in found}.values())
    hits = dict.fromkeys(word for _, word in found)
    is_plain = re.compile(r"\D+|\d+").fullmatch  # letters with digits may be one that nothing names
    safe = {word for word in hits if is_plain(word) and not reveals(word, secrets)}
    words = list(dict.fromkeys(quoted(w, 16, secrets) if w in safe else MASK for w in hits))
    message = (
        f"--match also hits inside longer words: {listed(words, 20)}. "
        "For whole words only, use --word instead."
    )
    return [Notice("inside_word", message)] if words else []


def passed_over(draft: Draft, targets: Targets) -> list[Notice]:
    """Warn of the facts that the caller may have meant, and that the selectors have left."""
    if not targets.ids:
        return _undated(draft.document(), targets)
    named = () if targets.selector.is_empty else dict.fromkeys(map(draft.full_id, targets.ids))
    ids = [fact_id for fact_id in named if draft.position_of(fact_id) is not None]
    message = f"left alone, since the selectors do not fit: {listed(ids, 20)}"
    return [Notice("not_selected", message)] if ids else []


def _undated(document: Document, targets: Targets) -> list[Notice]:
    bounds = targets.selector.bounds
    others = {name: bound for name, bound in bounds.items() if name not in TIME_BOUNDS}
    timeless = targets.selector._replace(bounds=others)
    ids = [
        id_of(fact) or "a fact with no id"
        for fact in (facts_of(document) if others != bounds else ())
        if parse_time(fact.get("createdAt")) is None and timeless.selects(fact)
    ]
    message = f"left alone, since `createdAt` does not say how old: {listed(ids, 20)}"
    return [Notice("undated", message)] if ids else []


def new_fact(draft: Draft, fields: RawFact) -> RawFact:
    return {**completed(_tidied(fields), draft.new_id(), draft.state.time), "revision": 1}


def _tidied(fact: RawFact) -> RawFact:
    """A fact that is not pinned, or never expires, does not say so."""
    tidy = dict(fact)
    if tidy.get("pinned") is False:
        del tidy["pinned"]
    if tidy.get(EXPIRES_AT) is None:
        tidy.pop(EXPIRES_AT, None)
    return tidy


def _with_fields(old: RawFact, fields: RawFact) -> RawFact:
    new = {**old, **fields}
    if fields.keys() & {"pinned", EXPIRES_AT}:
        new = _tidied(new)
    if "metadata" in fields:
        # Keys are set one by one, and null removes one.
        given = fields["metadata"]
        merged = {**metadata_of(old), **given}
        new["metadata"] = {k: v for k, v in merged.items() if v is not None or k not in given}
    return new


def _add(draft: Draft, fields: RawFact) -> list[Skip]:
    twin = draft.twin_of(fields)
    if twin is None:
        draft.put(None, new_fact(draft, fields))
        return []
    # Whoever gives a field relies on it, also if the text is there already.
    stated = {key: value for key, value in fields.items() if key not in ("content", "scope")}
    if not is_pinned(fields):
        stated.pop("pinned", None)
    new = _with_fields(twin, stated)
    if not same(new, twin):
        draft.put(draft.entries.index(twin), revised(new, twin, draft.state.time))
        return []
    if EXPIRES_AT in twin and EXPIRES_AT not in stated:
        return [skip("duplicate", twin, problem="it will expire. To keep it, give --expires never")]
    return [skip("duplicate", twin)]


def _changes_to_twin(draft: Draft, fields: RawFact) -> list[Notice]:
    """Say what an add changes in the fact that has its text already."""
    if (twin := draft.twin_of(fields)) is None:
        return []
    new, notices = _with_fields(twin, fields), []
    labels = ("category", "confidence", "source", "metadata")
    if changed := [key for key in labels if not same(new.get(key), twin.get(key))]:
        message = f"{id_of(twin)} had this text already, and now has the given {listed(changed)}"
        notices.append(Notice("duplicate", message))
    if fields.get(EXPIRES_AT) and not twin.get(EXPIRES_AT):
        message = f"{id_of(twin)} had this text already, and will now expire"
        notices.append(
            Notice("duplicate", f"{message}. To keep it, add it again with --expires never.")
        )
    return notices


def _update(draft: Draft, operation: Operation, removed: list[Removed]) -> list[Notice]:
    position = draft.find(operation.id)
    draft.expect_revision(draft.entries[position], operation.if_fact_revision)
    return put_update(draft, position, operation.fields, removed)


def put_update(
    draft: Draft, position: int, fields: RawFact, removed: list[Removed]
) -> list[Notice]:
    """Give a fact these fields. If it loses its text, that is added to `removed`."""
    old = draft.entries[position]
    new = _with_fields(old, fields)
    if same(old, new):
        return []
    if text_of(old) != text_of(new):
        removed.append(Removed(old, text_of(new)))
    twin = draft.twin_of(new) if fields.keys() & {"content", "scope"} else None
    draft.put(position, revised(new, old, draft.state.time))
    if twin is None or twin is old:
        return []
    return [
        Notice(
            "duplicate",
            Message("{} now repeats {}. See {}.", id_of(old), id_of(twin), Command("dedupe")),
        )
    ]
