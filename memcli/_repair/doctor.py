"""`doctor`: what is wrong with a memory, and the command that mends it."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from memcli._core.changes.change import State
from memcli._core.changes.duplicates import duplicate_groups
from memcli._core.diagnostics import Command, FilePath, Placeholder, ShellCommand
from memcli._core.document import Document, entries_of
from memcli._core.errors import DamageError, MemcliError, Notice, OtherFormatError, looking_in
from memcli._core.facts import id_of
from memcli._core.flaws import flaws_in
from memcli._core.history.record import Skip
from memcli._core.history.tombstone import is_holding
from memcli._core.lines import LineFinder
from memcli._core.messages import count_of, listed, secrets_of
from memcli._core.summaries.mending import mend
from memcli._core.summaries.removals import Removal, is_a_persons_removal, removals
from memcli._core.summaries.sections import summaries_of
from memcli._disk.folder.bucket import Bucket
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.locate import FILE_NAME, place_of
from memcli._disk.states.base import DiskState
from memcli._preview.service import host_of_memory
from memcli._repair import Problem, problem
from memcli._repair.bypassing import bypassed_adapter
from memcli._repair.owners import unknown_owners
from memcli._repair.permissions import problems_around
from memcli._store.erasure import copies_with_forgotten_text
from memcli._store.outcome import outcome_of, state_after
from memcli._store.store import Store

_STOP_A_WRITE = ("link", "mount", "not_writable")


def examine(
    store: Store, max_facts: int | None, accounts_of: Callable[[str], KnownAccounts]
) -> list[Problem]:
    """The problems, in an order in which their fixes can be run. `accounts_of` gets a home."""
    with store.explain_errors():
        disk = store.read_disk(whole=True)
        store.require(disk)
        home, place = place_of(store.path)
        problems = list(_Doctor(store, disk, home).check(max_facts))
        problems += problems_around(disk, store.path)
        problems.sort(key=lambda found: (found["code"] not in _STOP_A_WRITE, found["severity"]))
        if home:  # these come last, since their fix moves the memory
            problems += unknown_owners(disk, accounts_of(home), place)
    lines = LineFinder(disk.reading.whole_file)
    for found in (it for it in problems if it.get("id") and "line" not in it):
        if line := lines.line_of(found["id"]):
            found["line"] = line
    return problems


class _Doctor:
    """Examines what one memory holds."""

    def __init__(self, store: Store, disk: DiskState, home: str | None) -> None:
        self._store, self.path, self._warn, self.disk = store, store.path, store.warn, disk
        self._home = home

    def check(self, max_facts: int | None) -> Iterator[Problem]:
        disk = self.disk
        try:
            document = disk.document
        except DamageError as damage:
            document = None
            yield self._unreadable(damage)
        if disk.history_error:
            message = f"its history is unreadable ({disk.history_error})"
            yield problem("history_damaged", message, self._history_fix())
        if disk.history and disk.history.is_overlong:
            message = f"its history has {disk.history.size >> 20:,} MiB, and is over its bound"
            yield problem("long_history", message, self._fix("sync"))
        if disk.joined:
            for notice in disk.joined.notices:
                yield problem("history_damaged", notice.message, self._fix("sync"))
        if disk.reading.access is None and not disk.is_in_step:  # on the folder, the manifest
            message = "the file is gone, though history has what it held"
            yield problem(
                "missing_file", message, self._fix("undo", options=["--to", str(disk.revision)])
            )
        if document is None:
            return
        if outdated := disk.layout.in_the_way_of_migration():
            paths = listed(outdated)
            message = f"deer-flow 2.1 will refuse to migrate it, as it differs from {paths}"
            yield problem("blocks_migration", message, self._fix("repair"))
        if disk.layout.has_rival_summaries(document):
            advice = "Make each summary blank, or the same as the user's"
            message = f"deer-flow 2.1 will refuse to migrate it, as its summaries differ. {advice}"
            yield problem("blocks_migration", message, self._fix("edit"))
        if disk.reading.is_empty:
            yield problem("empty_file", "the file is empty", self._fix("snapshot"))
        yield from (_about(flaw, self._fix("repair")) for flaw in self._minded(document))
        for flaw in flaws_in(document):
            fact = {} if flaw.position is None else entries_of(document)[flaw.position]
            yield problem(flaw.code, flaw.message, self._fix("repair"), id=id_of(fact) or None)
        with suppress(MemcliError):  # `_crowding` tells of a config that cannot be read
            yield from bypassed_adapter(disk, document, self._home)
        if disk.history:
            if outside := disk.outside_write():
                yield from self._overruled(outside[1].skipped)
            state = state_after(outcome_of(*outside)) if outside else disk.state()
            document = state.document
            yield from self._echoes(state)
            yield from self._unerased(state)
        yield from self._crowding(document, max_facts)

    def _minded(self, document: Document) -> list[DamageError]:
        """The flaws of the files, but for those that this deer-flow is known to read past."""
        flaws = self.disk.reading.flaws()
        with suppress(MemcliError):
            return flaws and list(filter(host_of_memory(self._store, document, {}).minds, flaws))
        return flaws

    def _unreadable(self, damage: DamageError) -> Problem:
        """The problem of a damaged file. Its fix is found by trying to salvage the file."""
        from memcli._repair.branches import versions_in
        from memcli._repair.service import salvaged

        if isinstance(damage, OtherFormatError) and not self.disk.history:
            return self._other_format(damage)
        try:
            found = salvaged(self.disk, None)
        except DamageError as refusal:
            # A shell refuses the placeholder: only a person can know the encoding.
            advice = "Put its name for <NAME>, and check the texts with --dry-run first"
            fix = self._fix("repair", options=["--encoding", Placeholder("<NAME>")])
            return _about(refusal, fix, f"{refusal.flaw}. {advice}")
        texts = (raw.decode(errors="replace") for raw in self.disk.reading.originals())
        if versions := next(filter(None, map(versions_in, texts)), None):
            what = f"{damage.what}, because git has left conflict markers"
            damage = DamageError(what, "conflict_markers", versions.line)
        if found.is_memory or self.disk.history:
            return _about(damage, self._fix("repair"))
        set_aside = _setting_aside(self.disk.path)
        advice = "Nothing in it looks like memory: check the path, or set it aside and start anew"
        return _about(
            damage, ShellCommand(set_aside, self._fix("snapshot")), f"{damage.flaw}. {advice}"
        )

    def _other_format(self, damage: OtherFormatError) -> Problem:
        if found := re.fullmatch(r"(.*[/\\]agents[/\\][^/\\]+[/\\])facts[/\\].*\.md", self.path):
            message = "it is one fact's file, which can be checked only with its agent's others"
            agent = Bucket.at(found[1] + FILE_NAME).address
            return problem(damage.kind, message, Command("doctor", file=agent))
        memory = f"{os.path.splitext(self.path)[0]}.imported.json"
        message = f"{damage.what}. It is not checked, and `import` reads it into a memory"
        return problem(damage.kind, message, Command("import", self.path, file=memory))

    def _history_fix(self) -> str:
        history = self.disk.layout.sidecar.history
        if isinstance(self.disk.history_error, PermissionError):
            return ShellCommand(["chmod", "-R", "u+rwX", FilePath(self.disk.layout.sidecar.folder)])
        if isinstance(self.disk.history_error, OSError):
            return ShellCommand(_setting_aside(history))
        return self._fix("repair")

    def _overruled(self, skipped: Sequence[Skip]) -> Iterator[Problem]:
        back = [skip for skip in skipped if skip["reason"] in ("deleted", "forgotten")]
        for skip in back:
            what = " ".join(filter(None, (skip["id"], skip.get("field")))) or "a fact"
            message = f"an outside write has brought back {what}, which was {skip['reason']}"
            yield problem("resurrected", message, self._fix("sync"), id=skip["id"])
        if len(back) < len(skipped):
            message = "an outside write has undone changes, which the file lacks until a sync"
            yield problem("out_of_step", message, self._fix("sync"))

    def _unerased(self, state: State) -> Iterator[Problem]:
        places = list(copies_with_forgotten_text(self.disk.layout, state))
        forgotten = state.tombstones.blocking_content
        if forgotten.own:
            with looking_in("the search index", self._warn):
                texts = self.disk.reading.texts_only_in_index()
                if any(forgotten.matching(t) or forgotten.is_mentioned_in(t) for t in texts):
                    places.append("the search index")
        for place in places:
            message = f"{place} has a text that was forgotten"
            yield problem("erasure_unfinished", message, self._fix("sync"))

    def _echoes(self, state: State) -> Iterator[Problem]:
        tombstones, summaries = state.tombstones, summaries_of(state.document)
        if not any(summaries.values()):
            return
        if not (tombstones.own or any(it.command == "sync" for it in state.outline.records)):
            return
        # An outside write may be a person's delete or correction, by hand or in a stock deer-flow.
        records = (
            r for r in state.timeline.records if is_a_persons_removal(r) or r.command == "sync"
        )
        removed = {
            id_of(it.removed.fact): it.removed
            for it in removals(records, state.document)
            if not it.is_back and (tombstones.matching(it.removed.fact) or _is_an_outside_edit(it))
        }
        removed.pop("", None)
        # Once its hold is over, a user may have said again what they had deleted.
        barred = tombstones.blocking_content.where(
            lambda it: not it.is_a_users_delete or is_holding(it, state.now)
        )
        for section, text in summaries.items():
            if (kept := barred.cleaned(text)) != text:
                fix = ["edit"] if secrets_of(kept) else ["summary", section, kept]
                yield problem("in_summary", f"{section} repeats a forgotten text", self._fix(*fix))
        for section, (fact, correction) in mend(state.document, [*removed.values()], None).causes:
            fact_id = id_of(fact)
            what = (
                f"the old wording of {fact_id}" if correction else f"{fact_id}, which was deleted"
            )
            command, options = ("update", ["--summaries"]) if correction else ("delete", [])
            line = Command(command, fact_id, options=options, file=self.path)
            message = f"the summary {section} repeats {what}"
            yield problem("in_summary", message, line, id=fact_id)

    def _crowding(self, document: Document, max_facts: int | None) -> Iterator[Problem]:
        entries = entries_of(document)
        for group in duplicate_groups(entries):
            kept, *others = (id_of(entries[position]) or "a fact with no id" for position in group)
            message = f"{kept} is repeated by {listed(others)}"
            yield problem("duplicate", message, self._fix("dedupe"), id=others[0])
        try:
            stated = {} if max_facts is None else {"max_facts": max_facts}
            host = host_of_memory(self._store, document, stated)
        except MemcliError as error:
            self._warn(Notice("limit_unknown", f"its limit on facts was not checked: {error}"))
            return
        if ids := host.excess(document):
            limit = host.settings.max_facts
            origin = "as given" if max_facts is not None else host.config or "deer-flow's default"
            message = (
                f"it has {count_of(len(entries), 'fact')}, over the limit of {limit} ({origin}): "
                f"deer-flow's next update would evict {listed(ids)}"
            )
            if more := sorted(set(host.excess(document, spares_pins=True)).difference(ids)):
                message += f". To make room for pinned facts, the fix also deletes {listed(more)}"
            fix = self._fix("repair", options=["--max-facts", str(limit)])
            yield problem("too_many_facts", message, fix, ids=ids)

    def _fix(self, command: str, *arguments: str, options: Sequence[str] = ()) -> Command:
        return Command(command, *arguments, options=options, file=self.path)


def _setting_aside(path: str) -> list[str]:
    return ["mv", "-n", FilePath(path), FilePath(f"{path}.unreadable")]


def _about(damage: DamageError, fix: str, message: str | None = None) -> Problem:
    return problem(damage.kind, message or damage.flaw, fix, line=damage.line, column=damage.column)


def _is_an_outside_edit(removal: Removal) -> bool:
    """Such a correction leaves no tombstone."""
    return removal.record.command == "sync" and not removal.is_a_delete
