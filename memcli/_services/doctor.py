"""`doctor`: what is wrong with a memory file, and the command that mends it."""

import os
import shlex
import stat
import time
from collections.abc import Iterator, Sequence
from typing import Any

from memcli._disk import fs
from memcli._model.changes.change import State
from memcli._model.changes.duplicates import duplicate_groups
from memcli._model.changes.operations import echoes_in
from memcli._model.damage.flaws import flaws_in
from memcli._model.history import delta as deltas
from memcli._model.history.timeline import Skip
from memcli._model.values.document import (
    Document,
    confidence_of,
    entries_of,
    facts_of,
    id_of,
    is_erased,
    summaries_of,
    text_of,
)
from memcli._model.values.errors import DamageError
from memcli._model.values.text import count_of, fold, listed
from memcli._store.outcome import outcome_of, state_after
from memcli._store.request import missing_file
from memcli._store.sighting import Sighting
from memcli._store.store import Store

Problem = dict[str, Any]
# A younger temporary file may belong to a write that is under way.
_ABANDONED_AFTER = 2.0


def examine(store: Store, max_facts: int) -> list[Problem]:
    with store.explained():
        seen = store.look(whole=True)
        if not seen.exists and store.must_exist:
            raise missing_file()
        doctor = _Doctor(store.path, seen)
        return [*doctor.contents(max_facts), *doctor.surroundings()]


class _Doctor:
    def __init__(self, path: str, seen: Sighting) -> None:
        self.path, self.seen = path, seen

    def contents(self, max_facts: int) -> Iterator[Problem]:
        seen = self.seen
        if seen.history_error:
            message = f"its history is unreadable ({seen.history_error})"
            yield self._error("history_damaged", message, "repair")
        try:
            document = seen.document
        except DamageError as damage:
            yield self._damage(damage, damage.remedy)
            return
        if document is None:
            return
        if seen.reading.is_empty:
            yield self._warning("empty_file", "the file is empty", "snapshot")
        yield from (self._damage(flaw, "repair") for flaw in seen.reading.flaws())
        for flaw in flaws_in(document):
            fact = {} if flaw.place is None else entries_of(document)[flaw.place]
            yield self._error(flaw.code, flaw.message, "repair", id=id_of(fact) or None)
        if seen.history:
            state = seen.state()
            if outside := seen.outside_write():
                yield from self._outside_write(outside[1].skipped)
                state = state_after(outcome_of(*outside))
            document = state.document
            yield from self._echoes(state)
        yield from self._crowding(document, max_facts)

    def surroundings(self) -> Iterator[Problem]:
        seen = self.seen
        if (own := fs.status(seen.path)) is None:
            return
        folder, name = os.path.split(seen.path)
        beside = os.listdir(folder)
        stem = name.partition(".")[0]
        leftovers = [
            os.path.join(folder, other)
            for other in beside
            if other.endswith(".tmp") and other.lstrip(".").startswith(f"{stem}.")
        ]
        for path in leftovers:
            yield self._leftover(path) | {"fix": f"rm {shlex.quote(path)}"}
        companions = [f"{seen.path}.lock"] if f"{name}.lock" in beside else []
        if seen.history or seen.history_error:
            companions += [seen.layout.sidecar.folder, seen.layout.sidecar.history]
            staged = (
                seen.layout.sidecar.path_of(n)
                for n in seen.layout.sidecar.names()
                if n.endswith(".tmp")
            )
            yield from map(self._leftover, filter(_is_abandoned, staged))
        if seen.history and seen.history.head["erasing"]:
            yield self._warning("erasure_unfinished", "a forget was interrupted", "sync")
        for path in (seen.path, folder, *companions):
            status = own if path == seen.path else fs.status(path)
            if status and (fix := _to_make_writable(status, own)):
                problem = self._warning("not_writable", f"the owner cannot write {path}", "")
                yield problem | {"fix": f"{fix} {shlex.quote(path)}"}

    def _outside_write(self, skipped: Sequence[Skip]) -> Iterator[Problem]:
        back = [skip for skip in skipped if skip["reason"] in ("deleted", "forgotten")]
        for skip in back:
            what = skip["id"] or skip.get("field") or "a fact"
            message = f"an outside write has brought back {what}, which was {skip['reason']}"
            yield self._error("resurrected", message, "sync", id=skip["id"])
        if len(back) < len(skipped):
            message = "an outside write has undone changes, which the file lacks until a sync"
            yield self._warning("out_of_step", message, "sync")

    def _echoes(self, state: State) -> Iterator[Problem]:
        if not any((summaries := summaries_of(state.document)).values()):
            return
        dead = state.graveyard
        gone = {
            fact_id: fact
            for record in state.timeline.records
            for fact in deltas.deleted(record["delta"])
            if (fact_id := id_of(fact)) in dead.by_id and not is_erased(fact)
        }
        alive = {fold(text_of(fact)) for fact in facts_of(state.document)} if gone else set()
        for section, fact in echoes_in(state.document, list(gone.values())):
            if fold(text_of(fact)) not in alive:
                message = f"the summary {section} repeats {id_of(fact)}, which was deleted"
                fix = f"forget {shlex.quote(id_of(fact))}"
                yield self._warning("in_summary", message, fix, id=id_of(fact))
        for section, text in summaries.items():
            if (clean := dead.erased.cleaned(text)) != text:
                fix = f"summary {section} {shlex.quote(clean)}"
                yield self._warning("in_summary", f"{section} repeats a forgotten text", fix)

    def _crowding(self, document: Document, max_facts: int) -> Iterator[Problem]:
        entries = entries_of(document)
        for group in duplicate_groups(entries):
            kept, *others = (id_of(entries[place]) or "a fact with no id" for place in group)
            message = f"{kept} is repeated by {listed(others)}"
            yield self._warning("duplicate", message, "dedupe", id=others[0])
        if len(entries) > max_facts:
            by_confidence = sorted(facts_of(document), key=confidence_of, reverse=True)
            ids = list(filter(None, map(id_of, by_confidence[max_facts:])))
            message = (
                f"it has {count_of(len(entries), 'fact')}, over the limit of {max_facts}: "
                f"deer-flow's next update would evict {listed(ids)}"
            )
            fix = f"delete {shlex.join(ids)}" if len(ids) <= 100 else "list --sort confidence"
            yield self._warning("too_many_facts", message, fix, ids=ids)

    def _leftover(self, path: str) -> Problem:
        return self._warning("temporary_file", f"{path} is left from an interrupted write", "sync")

    def _damage(self, damage: DamageError, fix: str) -> Problem:
        return self._error(damage.kind, damage.flaw, fix, line=damage.line, column=damage.column)

    def _error(self, code: str, message: str, fix: str, **place: Any) -> Problem:
        return self._warning(code, message, fix, **place) | {"severity": "error"}

    def _warning(self, code: str, message: str, fix: str, **place: Any) -> Problem:
        command = f"memcli {fix} --file {shlex.quote(self.path)}"
        return {"code": code, "severity": "warning", "message": message, **place, "fix": command}


def _is_abandoned(path: str) -> bool:
    status = fs.status(path)
    return status is not None and abs(time.time() - status.st_mtime) > _ABANDONED_AFTER


def _to_make_writable(status: os.stat_result, memory: os.stat_result) -> str | None:
    if status.st_uid == memory.st_uid:
        return None if status.st_mode & stat.S_IWUSR else "chmod u+w"
    bit = stat.S_IWGRP if status.st_gid == memory.st_gid else stat.S_IWOTH
    return None if memory.st_uid == 0 or status.st_mode & bit else f"chown {memory.st_uid}"
