"""Checking what callers pass to `Memory`, before any file is touched."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from memcli._core.changes.change import Change, State
from memcli._core.changes.operations import Shown, Targets, identity
from memcli._core.diagnostics import ArgumentName, Command, Message
from memcli._core.errors import InvalidError, NotFoundError
from memcli._core.facts import RawFact, as_text, confidence_of, id_of, text_of
from memcli._core.fields import checked_revision
from memcli._core.history.record import ACTOR, OUTSIDE_WRITER
from memcli._core.history.tombstone import DEFAULT_HOLD, Hold
from memcli._core.messages import listed
from memcli._core.selectors import Selector, Selectors, build_selector
from memcli._core.times import Duration, Point, parse_duration, parse_time
from memcli._disk.locate import StrPath
from memcli._store.request import Options, WriteOptions
from memcli._store.results import Result
from memcli._store.store import Store
from memcli._text.folding import fold

Facts = Iterable[Mapping[str, Any]]
UndoPlan = Callable[..., Change]  # it takes a `State`, and `with_summaries`

# Each key sorts the way people usually want it; a leading "-" reverses that.
_ORDERS: dict[str, Callable[[RawFact], Any]] = {
    "created": lambda fact: -(parse_time(fact.get("createdAt")) or 0),
    "updated": lambda fact: -(parse_time(fact.get("updatedAt") or fact.get("createdAt")) or 0),
    "confidence": lambda fact: -confidence_of(fact),
    "category": lambda fact: fold(as_text(fact.get("category"))),
    "content": lambda fact: fold(text_of(fact)),
    "id": id_of,
}


class SelectingWrite(Selectors, WriteOptions, total=False):
    """What `delete`, `forget` and `replace` take."""


def absolute(path: StrPath) -> str:
    if not os.fspath(path) or "\0" in os.fspath(path):
        raise InvalidError("the path is empty or has a NUL. Name the memory file.")
    given = os.path.expanduser(path)
    whole = given if os.path.isabs(given) else os.path.join(os.getcwd(), given)
    folder, name = os.path.split(whole)
    plain = os.path.normpath(folder)
    # `normpath` takes `link/..` for the folder that holds the link.
    is_the_same = plain == folder or os.path.realpath(plain) == os.path.realpath(folder)
    return os.path.join(plain, name) if is_the_same else whole


def selector_from(given: Mapping[str, Any]) -> tuple[Selector, dict[str, Any]]:
    """The selectors among `given`, and the write options."""
    options = {key: given[key] for key in given if key in WriteOptions.__annotations__}
    selectors = {key: given[key] for key in given if key not in options}
    return build_selector(selectors, time.time()), options


def targets_from(
    ids: Sequence[str],
    given: Mapping[str, Any],
    only: Iterable[Mapping[str, Any]] | None,
    missing_ok: bool,
    if_fact_revision: int | None,
    everything: bool = False,
) -> tuple[Targets, dict[str, Any]]:
    """The facts that a delete or forget is aimed at, and the write options among `given`."""
    selector, options = selector_from(given)
    if_fact_revision = checked_revision(if_fact_revision, "if_fact_revision")
    if everything and (ids or not selector.is_empty or if_fact_revision is not None):
        raise InvalidError(
            Message(
                "{} takes no id and no selector. Give one or the other.", ArgumentName("everything")
            )
        )
    if not (ids or everything) and selector.is_empty:
        raise InvalidError("no fact is named. Give an id or a selector; `clear` takes them all.")
    if any(isinstance(fact_id, str) and not fact_id.strip() for fact_id in ids):
        raise InvalidError(Message("an id is empty. {} shows the ids.", Command("list")))
    return Targets(ids, selector, shown_from(only), missing_ok, if_fact_revision), options


def undo_plan(
    revision: int | None, since: Point | None, to: Point | None, actor: str | None, now: float
) -> UndoPlan:
    """The plan for one of the three kinds of `undo`."""
    from memcli._core.merging import undoing

    if sum(given is not None for given in (revision, since, to)) > 1:
        raise InvalidError(
            Message(
                "a revision, {} and {} cannot go together. Give one of them.",
                ArgumentName("since"),
                ArgumentName("to"),
            )
        )
    if actor is not None and since is None:
        raise InvalidError(
            Message("{} goes with {}. Give that too.", ArgumentName("actor"), ArgumentName("since"))
        )
    if point := since or to:
        undoing.refuse_the_future(point, now)
    if since:
        from memcli._core.merging.rolling_back import Writes, roll_back

        return partial(roll_back, writes=Writes(since, actor))
    if to:
        return partial(undoing.go_back, point=to)
    return lambda state, with_summaries: undoing.undo(state, revision)  # a revision goes whole


def undone(store: Store, plan: UndoPlan, options: Options) -> Result:
    def within_reach(state: State) -> Change:
        return plan(state, with_summaries=store.reaches_summaries(state))

    return store.run(within_reach, options, create=True)


def require_actor(actor: str | None, known: Collection[str], where: str) -> None:
    """After a rollback that found nothing to do: a mistyped name must not pass for that."""
    if actor not in (None, ACTOR, OUTSIDE_WRITER, *known):
        names = listed(sorted({ACTOR, OUTSIDE_WRITER, *known}), 10)
        raise NotFoundError(f"history has no write by {actor}. Give one of: {names}.", where)


def shown_from(only: Iterable[Mapping[str, Any]] | None) -> Shown:
    return None if only is None else {identity(dict(fact)) for fact in only}


def hold_from(hold: Duration | None) -> Hold:
    return DEFAULT_HOLD if hold is None else Hold(parse_duration(hold, "the hold"))


def checked_limit(limit: int | None) -> int | None:
    if limit is not None and not (isinstance(limit, int) and 0 <= limit < 2**62):
        raise InvalidError(f"the limit is {limit!r}. Give a count, from 0 up.")
    return limit


def in_order(facts: list[RawFact], sort: str | None) -> list[RawFact]:
    if sort is None:
        return facts
    key = _ORDERS.get(sort.lower().removeprefix("-").removesuffix("at"))
    if key is None:
        raise InvalidError(f"facts cannot be sorted by {sort!r}. Use {', '.join(_ORDERS)}.")
    return sorted(facts, key=key, reverse=sort.startswith("-"))
