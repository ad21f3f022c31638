"""A list of facts under change, with the look-ups that a batch of changes needs."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import count
from typing import Any

from memcli._core.changes.change import State
from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, entries_of
from memcli._core.errors import ConflictError, InvalidError, NotFoundError
from memcli._core.facts import (
    NO_REVISION,
    RawFact,
    duplicate_key,
    folded_texts_of,
    id_of,
    ids_of,
    revision_of,
    text_of,
)
from memcli._core.fields import checked_text
from memcli._core.history.delta import ABSENT
from memcli._core.messages import quoted
from memcli._text.folding import fold

_GENERATED_ID = r"fact_[0-9a-f]{8}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class Draft:
    """A copy of the facts to change. Positions stay fixed: a removed fact leaves a gap."""

    def __init__(self, state: State, document: Document | None = None) -> None:
        """It starts from the `document`, or else from the state's."""
        self.state, self._start = state, document or state.document
        self.entries = list(entries_of(self._start))
        self.stated_facts: list[str] = []  # the ids of those whose revision the caller stated
        self._removed_ids: set[str] = set()

    def document(self) -> Document:
        entries = self.entries
        if self._removed_ids:
            entries = [entry for entry in entries if entry is not ABSENT]
        return {**self._start, "facts": entries}

    def positions(self) -> list[int]:
        return [position for position, entry in enumerate(self.entries) if type(entry) is dict]

    def has_id(self, fact_id: str) -> bool:
        return fact_id in self._removed_ids or bool(self._by_id.get(fact_id))

    def new_id(self) -> str:
        return self.state.new_id(self.has_id)

    def twin_of(self, fact: RawFact) -> RawFact | None:
        key = duplicate_key(fact)
        entries = (self.entries[position] for position in self._by_text.get(key[0], ()))
        return next((e for e in entries if type(e) is dict and duplicate_key(e) == key), None)

    def put(self, position: int | None, fact: RawFact) -> None:
        """Replace the fact at `position`, or with None append one."""
        if position is None:
            position = len(self.entries)
            if "_by_id" in vars(self):
                self._by_id[id_of(fact)] = (*self._by_id.get(id_of(fact), ()), position)
            self.entries.append(fact)
        self.entries[position] = fact
        if "_by_text" in vars(self):
            text = fold(text_of(fact))
            self._by_text[text] = (*self._by_text.get(text, ()), position)

    def remove(self, position: int) -> None:
        self._removed_ids.add(id_of(self.entries[position]))
        self.entries[position] = ABSENT

    def expect_revision(self, fact: RawFact, expected: int | None) -> None:
        if expected is None:
            return
        if expected == NO_REVISION != revision_of(fact, 1):
            raise ConflictError(
                Message(
                    "memcli had not taken {} in, so its revision cannot be checked. "
                    "Read it again with {}; if that shows 0 too, run {}.",
                    id_of(fact),
                    Command("get", id_of(fact)),
                    Command("sync"),
                )
            )
        if (actual := revision_of(fact, 1)) != expected:
            raise ConflictError(
                Message(
                    "{} is at revision {}, not {}. Read it again with {}.",
                    id_of(fact),
                    actual,
                    expected,
                    Command("get", id_of(fact)),
                )
            )
        self.stated_facts.append(id_of(fact))

    def full_id(self, given: Any) -> str:
        """The live or deleted id that `given` is, or is short for; else `given` itself."""
        wanted = str(given) if type(given) is int else checked_text(given, "the id")
        if self.has_id(str(given)):
            return str(given)
        deleted = self.state.tombstones.by_id
        digits = wanted.lower().removeprefix("fact_")
        if self.has_id(wanted) or wanted in deleted or not re.fullmatch("[0-9a-f-]{4,}", digits):
            return wanted
        known = {*self._by_id, *self._removed_ids, *deleted}
        starting = (it for it in known if it.removeprefix("fact_").startswith(digits))
        found = sorted(it for it in starting if re.fullmatch(_GENERATED_ID, it))
        if len(found) > 1:
            raise InvalidError(f"{wanted} could be {' or '.join(found[:5])}. Give more of the id.")
        return found[0] if found else wanted

    def position_of(self, fact_id: str) -> int | None:
        positions = [p for p in self._by_id.get(fact_id, ()) if self.entries[p] is not ABSENT]
        if len(positions) > 1:
            raise InvalidError(
                Message(
                    "{} facts share the id {}. Run {} to give each its own.",
                    len(positions),
                    fact_id,
                    Command("repair"),
                )
            )
        return positions[0] if positions else None

    def deleted_in(self, fact_id: str) -> int | None:
        if fact_id in self._removed_ids:
            return self.state.revision + 1
        tombstone = self.state.tombstones.by_id.get(fact_id)
        return tombstone.revision if tombstone else None

    def find(self, given: Any) -> int:
        fact_id = self.full_id(given)
        if (position := self.position_of(fact_id)) is None:
            raise self.not_found(fact_id)
        return position

    def not_found(self, fact_id: str) -> NotFoundError:
        if (revision := self.deleted_in(fact_id)) is not None:
            advice = Message("See {}.", Command("log", options=["--fact", fact_id]))
            return NotFoundError(f"{fact_id} was deleted in revision {revision}", advice=advice)
        name = quoted(fact_id, 200)  # people give a fact's text for its id
        advice = Message("{} shows the ids.", Command("list"))
        return NotFoundError(f"there is no fact {name}", advice=advice)

    @cached_property
    def _by_id(self) -> dict[str, Sequence[int]]:
        return self._positions_by(ids_of)

    @cached_property
    def _by_text(self) -> dict[str, Sequence[int]]:
        return self._positions_by(folded_texts_of)

    def _positions_by(self, keys_of: Callable[[list[Any]], list[str]]) -> dict[str, Any]:
        entries, has_gaps = self.entries, self._removed_ids
        keys = keys_of([{} if it is ABSENT else it for it in entries] if has_gaps else entries)
        found: dict[str, Any] = dict(zip(keys, zip(count()), strict=False))
        if len(found) < len(keys):  # some have a key in common, so it takes the slow way
            found = {}
            for position, key in enumerate(keys):
                found.setdefault(key, []).append(position)
        return found
